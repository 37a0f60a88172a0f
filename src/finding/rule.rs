//! The rules of the check, by which findings are named, configured and repaired.

use std::fmt;

use super::Level;

/// Declares each rule once, with its name and the level of a finding that is free of doubt.
macro_rules! rules {
    ($($rule:ident => $name:literal, $level:ident;)*) => {
        /// They sort as their names do.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Rule {
            $($rule,)*
        }

        impl Rule {
            pub(crate) const ALL: &[Self] = &[$(Self::$rule,)*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$rule => $name,)*
                }
            }

            /// The level of a finding that is free of doubt.
            pub(crate) fn level(self) -> Level {
                match self {
                    $(Self::$rule => Level::$level,)*
                }
            }
        }
    };
}

rules! {
    ArchFamilyGap => "arch-family-gap", Warning;
    BadArgument => "bad-argument", Error;
    BadCall => "bad-call", Error;
    BadMethodCall => "bad-method-call", Error;
    BrokenDependency => "broken-dependency", Error;
    BrokenInstall => "broken-install", Error;
    ChangedDefault => "changed-default", Warning;
    Deprecated => "deprecated", Warning;
    IncompatibleOverride => "incompatible-override", Warning;
    LockOutsideRange => "lock-outside-range", Warning;
    MissingMember => "missing-member", Error;
    MissingModule => "missing-module", Error;
    MissingName => "missing-name", Error;
    MovedParameter => "moved-parameter", Warning;
    RefusedRelease => "refused-release", Error;
    SwallowedBreak => "swallowed-break", Warning;
    SyntaxError => "syntax-error", Error;
    UncheckedCode => "unchecked-code", Warning;
    UndeclaredDependency => "undeclared-dependency", Warning;
    UnknownRelease => "unknown-release", Warning;
    UnsatisfiableRange => "unsatisfiable-range", Error;
    UnsupportedArch => "unsupported-arch", Error;
    UnsupportedSyntax => "unsupported-syntax", Error;
    UnusedIgnore => "unused-ignore", Warning;
}

impl Rule {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }

    pub(crate) fn names() -> Vec<&'static str> {
        Self::ALL.iter().map(|rule| rule.name()).collect()
    }

    /// Whether its findings are about a range, rather than about a file.
    pub(crate) fn is_about_range(self) -> bool {
        use Rule::{BrokenInstall, LockOutsideRange, UnknownRelease, UnsatisfiableRange};
        matches!(self, BrokenInstall | LockOutsideRange | UnknownRelease | UnsatisfiableRange)
    }

    /// One finding means that nothing was checked, so hiding it would make that look like a pass.
    pub(crate) fn can_be_hidden(self) -> bool {
        self != Self::UnsatisfiableRange
    }

    /// Whether it reports something that a release lacks.
    pub(crate) fn is_absence(self) -> bool {
        matches!(self, Self::MissingMember | Self::MissingModule | Self::MissingName)
    }

    /// Whether `compat` has edits for its findings.
    pub(crate) fn has_repairs(self) -> bool {
        matches!(
            self,
            Self::BadArgument
                | Self::BadCall
                | Self::BadMethodCall
                | Self::Deprecated
                | Self::MissingModule
                | Self::MissingName
                | Self::UnsupportedSyntax
        )
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
