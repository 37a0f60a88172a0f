//! CUDA releases: which driver and PTX version go with each, and what each can build for.

use std::fmt;
use std::str::FromStr;

use super::Arch;

/// A CUDA release, such as 12.8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Cuda(pub(crate) u16, pub(crate) u16);

/// The first driver branch of each release. Windows drivers are numbered a little higher.
const BRANCHES: [(u16, Cuda); 28] = [
    (410, Cuda(10, 0)),
    (418, Cuda(10, 1)),
    (440, Cuda(10, 2)),
    (450, Cuda(11, 0)),
    (455, Cuda(11, 1)),
    (460, Cuda(11, 2)),
    (465, Cuda(11, 3)),
    (470, Cuda(11, 4)),
    (495, Cuda(11, 5)),
    (510, Cuda(11, 6)),
    (515, Cuda(11, 7)),
    (520, Cuda(11, 8)),
    (525, Cuda(12, 0)),
    (530, Cuda(12, 1)),
    (535, Cuda(12, 2)),
    (545, Cuda(12, 3)),
    (550, Cuda(12, 4)),
    (555, Cuda(12, 5)),
    (560, Cuda(12, 6)),
    (565, Cuda(12, 7)),
    (570, Cuda(12, 8)),
    (575, Cuda(12, 9)),
    (580, Cuda(13, 0)),
    (590, Cuda(13, 1)),
    (595, Cuda(13, 2)),
    (610, Cuda(13, 3)),
    (615, Cuda(13, 4)),
    (620, Cuda(13, 5)),
];

/// The first branch that is past the table.
const UNLISTED_BRANCH: u16 = 625;

/// The first release that builds for a target, for those that CUDA 10 could not.
const FIRST_BUILT: [(u32, Cuda); 13] = [
    (80, Cuda(11, 0)),
    (86, Cuda(11, 1)),
    (87, Cuda(11, 4)),
    (88, Cuda(13, 0)),
    (89, Cuda(11, 8)),
    (90, Cuda(11, 8)),
    (100, Cuda(12, 8)),
    (101, Cuda(12, 8)),
    (103, Cuda(12, 9)),
    (107, Cuda(13, 4)),
    (110, Cuda(13, 0)),
    (120, Cuda(12, 8)),
    (121, Cuda(12, 9)),
];

impl Cuda {
    /// The first release whose driver compiles PTX of this ISA version.
    pub(super) fn for_ptx(major: u16, minor: u16) -> Self {
        match (major, minor) {
            (6, 3..) => Self(10, minor - 3),
            (6, _) => Self(9, minor),
            // 12.5 and 12.6 share ISA 8.5.
            (8, 6..) => Self(12, minor.saturating_add(1)),
            _ => Self(major.saturating_add(4), minor),
        }
    }

    /// The first release that builds for exactly this GPU, if that is recent and known.
    pub(crate) fn first_for(gpu: Arch) -> Option<Self> {
        let row = FIRST_BUILT.iter().find(|(number, _)| *number == gpu.number);
        row.map(|(_, first)| *first)
    }

    /// The first release that builds any machine code that this GPU runs.
    pub(crate) fn first_to_cover(gpu: Arch) -> Option<Self> {
        // The oldest of a family runs on the rest, Jetson boards apart.
        Self::first_for(if gpu.is_tegra() { gpu } else { gpu.oldest_of_family() })
    }

    /// The major release that stopped building for this GPU.
    pub(crate) fn major_without(gpu: Arch) -> Option<u16> {
        match gpu.number {
            ..50 => Some(12),
            50..75 => Some(13),
            _ => None,
        }
    }

    /// The oldest driver that goes with this release, in words.
    pub(crate) fn driver(self) -> String {
        match BRANCHES.iter().find(|(_, cuda)| *cuda == self) {
            Some((branch, _)) => format!("driver {branch} (CUDA {self})"),
            None => format!("a driver for CUDA {self}"),
        }
    }
}

impl fmt::Display for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl FromStr for Cuda {
    type Err = std::num::ParseIntError;

    /// Takes `12`, `12.4` and `12.4.131`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split('.').map(str::parse).collect::<Result<Vec<u16>, _>>()?;
        Ok(Self(numbers[0], numbers.get(1).copied().unwrap_or(0)))
    }
}

/// An installed driver, by the newest release that it supports.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Driver {
    pub(crate) cuda: Cuda,
    /// Otherwise its branch is newer than any that is known, and `cuda` is a lower bound.
    pub(super) is_exact: bool,
}

impl Driver {
    /// Whether it compiles PTX that needs this release. `None` if that is not known.
    pub(super) fn supports(self, needed: Cuda) -> Option<bool> {
        let is_enough = needed <= self.cuda;
        (is_enough || self.is_exact).then_some(is_enough)
    }

    /// Whether it is too old for the runtime of this toolkit, whatever the images are.
    pub(crate) fn predates(self, toolkit: Cuda) -> bool {
        self.is_exact && self.cuda.0 < toolkit.0
    }
}

impl FromStr for Driver {
    type Err = String;

    /// Takes a driver's version (`550.54.14`, `R550`) or the release that it supports (`12.4`).
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let bare = lower.trim_start_matches("cuda").trim_start_matches(['r', ' ', '-']);
        let driver = match bare.parse() {
            Ok(cuda @ Cuda(9..30, _)) => Some(Self { cuda, is_exact: true }),
            // Jetson keeps one branch for JetPack 6, whose driver moved on from CUDA 12.2 within it.
            Ok(Cuda(540, 4..)) => Some(Self { cuda: Cuda(12, 6), is_exact: true }),
            Ok(Cuda(number, _)) => BRANCHES
                .iter()
                .rfind(|(branch, _)| *branch <= number)
                .map(|(_, cuda)| Self { cuda: *cuda, is_exact: number < UNLISTED_BRANCH }),
            Err(_) => None,
        };
        driver.ok_or_else(|| {
            format!(
                "`{text}` is not a driver; expected its version, such as 550.54, or the CUDA \
                 version that nvidia-smi shows, such as 12.4"
            )
        })
    }
}
