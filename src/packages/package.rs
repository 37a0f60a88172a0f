//! The packages that have a timeline, and their builds.

use std::fmt;
use std::str::FromStr;

use pep440_rs::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Package {
    Dsl,
    Quack,
}

impl Package {
    pub(crate) const ALL: [Self; 2] = [Self::Dsl, Self::Quack];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Dsl => "nvidia-cutlass-dsl",
            Self::Quack => "quack-kernels",
        }
    }

    /// The name that Python imports.
    pub(crate) fn module(self) -> &'static str {
        match self {
            Self::Dsl => "cutlass",
            Self::Quack => "quack",
        }
    }

    /// The DSL's earliest uploads only held the name.
    pub(crate) fn has_timeline_for(self, version: &Version) -> bool {
        self == Self::Quack || version.release() >= &[4][..]
    }

    /// Accepts every spelling that installers do.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let name = Self::normalize(name);
        Self::ALL.into_iter().find(|package| package.name() == name)
    }

    /// A distribution's name as PEP 503 compares it.
    pub(crate) fn normalize(name: &str) -> String {
        let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
    }

    /// The package that a dotted name or key belongs to.
    pub(crate) fn from_path(path: &str) -> Option<Self> {
        let root = path.split(['.', ':']).next()?;
        Self::ALL.into_iter().find(|package| package.module() == root)
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The CUDA major version that a DSL build is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Flavor {
    Cu12,
    Cu13,
}

impl Flavor {
    pub(crate) const ALL: [Self; 2] = [Self::Cu12, Self::Cu13];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cu12 => "cu12",
            Self::Cu13 => "cu13",
        }
    }
}

impl FromStr for Flavor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|flavor| flavor.name() == text.trim());
        known.ok_or_else(|| format!("`{text}` is not a flavor; expected `cu12` or `cu13`"))
    }
}

impl fmt::Display for Flavor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One installable form of a release. quack has no flavors.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Build {
    pub(crate) version: Version,
    pub(crate) flavor: Option<Flavor>,
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.flavor {
            Some(flavor) => write!(f, "{}/{flavor}", self.version),
            None => self.version.fmt(f),
        }
    }
}
