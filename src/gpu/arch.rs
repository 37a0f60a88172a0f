//! A target that code is compiled for, such as `sm_90a`.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Arch {
    /// The compute capability, as in the name: 90 is 9.0.
    pub(crate) number: u32,
    pub(crate) suffix: Suffix,
}

/// Which GPUs beyond the named one the code may run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Suffix {
    None,
    /// `a`: no other.
    Specific,
    /// `f`: the later members of its family.
    Family,
}

/// Jetson Thor, which CUDA 12 called `sm_101` and CUDA 13 calls `sm_110`.
const THOR: (u32, u32) = (101, 110);

impl Arch {
    pub(crate) const fn plain(number: u32) -> Self {
        Self { number, suffix: Suffix::None }
    }

    /// `None` if the number cannot be a compute capability.
    pub(crate) fn numbered(number: u64, suffix: Suffix) -> Option<Self> {
        let number = u32::try_from(number).ok().filter(|number| (10..1000).contains(number))?;
        Some(Self { number, suffix })
    }

    /// The compute capability of the GPU that this names, as it is numbered today.
    pub(crate) fn capability(self) -> u32 {
        if self.number == THOR.0 { THOR.1 } else { self.number }
    }

    /// If this is a target for Jetson Thor: CUDA 12's name for it, and CUDA 13's.
    pub(crate) fn names_of_thor(self) -> Option<[Self; 2]> {
        (self.capability() == THOR.1)
            .then(|| [THOR.0, THOR.1].map(|number| Self { number, ..self }))
    }

    /// GPUs of one family run each other's machine code, from the older to the newer.
    pub(crate) fn family(self) -> u32 {
        self.capability() / 10
    }

    pub(crate) fn oldest_of_family(self) -> Self {
        Self::plain(self.family() * 10)
    }

    /// The GPUs of Jetson boards.
    pub(crate) fn is_tegra(self) -> bool {
        matches!(self.capability(), 32 | 53 | 62 | 72 | 87 | 110)
    }

    /// Whether machine code that is built for this target runs on `gpu`, whose suffix is ignored.
    pub(crate) fn runs_on(self, gpu: Self) -> bool {
        match self.suffix {
            Suffix::Specific => self.capability() == gpu.capability(),
            Suffix::None | Suffix::Family => {
                self.family() == gpu.family() && self.capability() <= gpu.capability()
            }
        }
    }

    /// Whether a driver can compile PTX that is written for this target for `gpu`.
    pub(crate) fn compiles_for(self, gpu: Self) -> bool {
        match self.suffix {
            Suffix::None => self.number <= gpu.capability(),
            Suffix::Specific | Suffix::Family => self.runs_on(gpu),
        }
    }
}

impl FromStr for Arch {
    type Err = String;

    /// Takes `sm_90a`, `sm90a`, `90a` and `9.0a`, in any letter case.
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let bare = lower.strip_prefix("sm_").or_else(|| lower.strip_prefix("sm")).unwrap_or(&lower);
        let (digits, suffix) = match (bare.strip_suffix('a'), bare.strip_suffix('f')) {
            (Some(digits), _) => (digits, Suffix::Specific),
            (_, Some(digits)) => (digits, Suffix::Family),
            _ => (bare, Suffix::None),
        };
        let digits = match digits.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => [major, minor].concat(),
            _ => digits.into(),
        };
        digits.parse().ok().and_then(|number| Self::numbered(number, suffix)).ok_or_else(|| {
            format!("`{text}` is not an architecture; expected one such as `sm_90a`")
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let suffix = match self.suffix {
            Suffix::None => "",
            Suffix::Specific => "a",
            Suffix::Family => "f",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}
