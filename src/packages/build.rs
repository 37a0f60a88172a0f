//! The forms in which a release can be installed.

use std::fmt;
use std::str::FromStr;

use pep440_rs::Version;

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

/// One installable form of a release. Most packages have no flavors.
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
