//! The built-in exceptions that a missing or changed name leads to, and their hierarchy.

use std::fmt;
use std::ops::BitOr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Exception {
    ModuleNotFound,
    Import,
    Attribute,
    Type,
    NotImplemented,
    Runtime,
    Value,
    Key,
    Name,
    Assertion,
    /// Any other subclass of `Exception`.
    Other,
    /// `SystemExit`, and pytest's skips.
    Exit,
}

const NAMES: [(Exception, &str); 12] = [
    (Exception::ModuleNotFound, "ModuleNotFoundError"),
    (Exception::Import, "ImportError"),
    (Exception::Attribute, "AttributeError"),
    (Exception::Type, "TypeError"),
    (Exception::NotImplemented, "NotImplementedError"),
    (Exception::Runtime, "RuntimeError"),
    (Exception::Value, "ValueError"),
    (Exception::Key, "KeyError"),
    (Exception::Name, "NameError"),
    (Exception::Assertion, "AssertionError"),
    (Exception::Other, "Exception"),
    (Exception::Exit, "SystemExit"),
];

impl Exception {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        NAMES.into_iter().map(|(exception, _)| exception)
    }

    pub(crate) fn from_name(name: &str) -> Self {
        let known = NAMES.iter().find(|(_, known)| *known == name);
        known.map_or(Self::Other, |(exception, _)| *exception)
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(NAMES[*self as usize].1)
    }
}

/// The exceptions that some handlers catch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Catches(u16);

impl Catches {
    pub(crate) const NOTHING: Self = Self(0);
    pub(crate) const EVERYTHING: Self = Self((1 << NAMES.len()) - 1);

    fn of(exceptions: &[Exception]) -> Self {
        Self(exceptions.iter().fold(0, |bits, exception| bits | 1 << *exception as u16))
    }

    /// What `except NAME:` catches, for a built-in name.
    pub(crate) fn handler(name: &str) -> Self {
        use Exception::{Exit, Import, Key, ModuleNotFound, NotImplemented, Other, Runtime};
        match (name, Exception::from_name(name)) {
            ("BaseException", _) => Self::EVERYTHING,
            ("Exception", _) => Self::EVERYTHING.without(Self::of(&[Exit])),
            ("LookupError", _) => Self::of(&[Key, Other]),
            (_, Import) => Self::of(&[Import, ModuleNotFound]),
            (_, Runtime) => Self::of(&[Runtime, NotImplemented]),
            (_, exception) => Self::of(&[exception]),
        }
    }

    pub(crate) fn contains(self, exception: Exception) -> bool {
        self.0 >> exception as u16 & 1 == 1
    }

    pub(crate) fn is_any(self) -> bool {
        self != Self::NOTHING
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Handler names that together catch the same breaks.
    pub(super) fn names(self) -> Vec<&'static str> {
        if Self::handler("Exception").without(self) == Self::NOTHING {
            return vec!["Exception"];
        }
        let caught = NAMES
            .iter()
            .filter(|(exception, _)| self.contains(*exception) && *exception < Exception::Other);
        caught.map(|(_, name)| *name).collect()
    }
}

impl From<Exception> for Catches {
    fn from(exception: Exception) -> Self {
        Self::of(&[exception])
    }
}

impl BitOr for Catches {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
