//! What every check produces.

mod rule;

use std::fmt;

pub(crate) use rule::Rule;

use crate::gpu::Arch;
use crate::packages::{EnvSet, Package};
use crate::source::Location;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Level {
    Error,
    Warning,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::Error { "error" } else { "warning" })
    }
}

/// One cause at one site.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) rule: Rule,
    pub(crate) level: Level,
    pub(crate) location: Location,
    pub(crate) symbol: String,
    /// Findings with one rule, symbol and message have one cause.
    pub(crate) message: String,
    /// A title under which the report gathers several causes.
    pub(crate) family: Option<String>,
    /// Where it happens, within the range.
    pub(crate) environments: EnvSet,
    /// Where its cause holds, whatever the range. Empty if the rule does not say.
    pub(crate) everywhere: EnvSet,
    /// The targets that it happens for, if that matters.
    pub(crate) architectures: Vec<Arch>,
    /// The package whose releases decide that.
    pub(crate) package: Package,
    /// Other releases would avoid it. A typo is not like that.
    pub(crate) curable: bool,
    /// Shown under the site.
    pub(crate) label: String,
    pub(crate) related: Option<(Location, Role)>,
    pub(crate) notes: Vec<String>,
    pub(crate) help: Option<String>,
    /// What the help says to run. They are never wrapped, so that they can be pasted.
    pub(crate) commands: Vec<String>,
}

/// What a second place has to do with a finding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// A guard that lets the break through, with what its test gives.
    Guard(Option<bool>),
    /// A plain `if`, both of whose branches are traced.
    TracedTest,
    Conflict,
}

impl Finding {
    /// How the note starts that lists the calls from a use to a break inside a package.
    pub(crate) const WAY_THERE: &str = "the way there";

    /// A finding that is free of doubt.
    pub(crate) fn new(rule: Rule, location: Location, message: String) -> Self {
        Self::at_level(rule, rule.level(), location, message)
    }

    pub(crate) fn at_level(rule: Rule, level: Level, location: Location, message: String) -> Self {
        Self {
            rule,
            level,
            location,
            symbol: String::new(),
            message,
            family: None,
            environments: EnvSet::EMPTY,
            everywhere: EnvSet::EMPTY,
            architectures: Vec::new(),
            package: Package::DSL,
            curable: false,
            label: String::new(),
            related: None,
            notes: Vec::new(),
            help: None,
            commands: Vec::new(),
        }
    }

    /// The further packages in range on whose releases it depends.
    pub(crate) fn further(&self) -> impl Iterator<Item = Package> {
        let in_range = self.environments.further();
        self.everywhere.further().iter().copied().filter(|package| in_range.contains(package))
    }

    /// Whether one package fails with a release of another, and a further package has a part in it.
    pub(crate) fn is_break_in_stack(&self) -> bool {
        self.rule == Rule::BrokenDependency && self.further().next().is_some()
    }

    pub(crate) fn title(&self) -> &str {
        self.family.as_ref().unwrap_or(&self.message)
    }

    /// The help with its commands, on one line.
    pub(crate) fn whole_help(&self) -> Option<String> {
        let help = self.help.clone()?;
        Some(if self.commands.is_empty() {
            help
        } else {
            format!("{help} `{}`", self.commands.join(" && "))
        })
    }

    pub(crate) fn is_error(&self) -> bool {
        self.level == Level::Error
    }
}
