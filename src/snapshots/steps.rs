//! What a package's own code does with the other packages, stored so that any release of those can
//! be judged.

use std::fmt;

use itertools::Itertools;

use super::{CallShape, Catches, Key};
use crate::packages::Spans;

/// The key under which the steps of a function, or of a module's top level, are filed.
pub(crate) fn body_key(definition: &str) -> String {
    let separator = if definition.contains(':') { ' ' } else { ':' };
    format!("{definition}{separator}<body>")
}

/// One thing that a module or function of a package does.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Step {
    pub(crate) action: Action,
    /// All must hold for the step to run.
    pub(crate) conditions: Vec<Condition>,
    pub(crate) caught: Catches,
    /// It also depends on arguments or state that the analysis cannot see.
    pub(crate) maybe: bool,
}

/// The names of other packages are routes, as [`super::Timeline::follow`] reads them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    /// `from module import name`, which raises `ImportError`, not `AttributeError`.
    Imports(Box<str>),
    Reads(Box<str>),
    Calls(Box<str>, CallShape),
    /// Imports another of its own modules, calls another of its functions, or passes an option.
    Runs(Key),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Condition {
    Has(Box<str>),
    Lacks(Box<str>),
    /// DSL builds, for a test of a version.
    On(Box<str>),
}

impl Step {
    /// Whether every failure of another, different step is a failure of this one too.
    pub(crate) fn implies(&self, other: &Self) -> bool {
        let leads_through = |route: &str, start: &str| {
            route.strip_prefix(start).is_some_and(|rest| {
                !rest.starts_with(|next: char| next.is_alphanumeric() || next == '_')
            })
        };
        let covers = match (&self.action, &other.action) {
            (Action::Reads(route) | Action::Calls(route, _), Action::Reads(start))
            | (Action::Imports(route), Action::Imports(start)) => leads_through(route, start),
            (own, other) => own == other,
        };
        covers
            && self != other
            && self.conditions == other.conditions
            && self.caught == other.caught
            && self.maybe <= other.maybe
    }

    pub(super) fn parse(kind: &str, fields: &[&str], key: impl Fn(&str) -> Key) -> Option<Self> {
        let (action, rest) = match (kind, fields) {
            ("imports", [route, rest @ ..]) => (Action::Imports((*route).into()), rest),
            ("reads", [route, rest @ ..]) => (Action::Reads((*route).into()), rest),
            ("calls", [route, shape, rest @ ..]) => {
                (Action::Calls((*route).into(), CallShape::parse(shape.split(' '))?), rest)
            }
            ("runs", [target, rest @ ..]) => (Action::Runs(key(target)), rest),
            _ => return None,
        };
        let mut step = Self { action, conditions: vec![], caught: Catches::NOTHING, maybe: false };
        for field in rest {
            match field.split_once(' ').unwrap_or((field, "")) {
                ("maybe", "") => step.maybe = true,
                ("has", route) => step.conditions.push(Condition::Has(route.into())),
                ("lacks", route) => step.conditions.push(Condition::Lacks(route.into())),
                ("on", spans) if Spans::parse(spans).is_ok() => {
                    step.conditions.push(Condition::On(spans.into()));
                }
                ("catching", names) => {
                    let handlers = names.split(' ').map(Catches::handler);
                    step.caught = handlers.fold(step.caught, |all, one| all | one);
                }
                _ => return None,
            }
        }
        Some(step)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.action {
            Action::Imports(route) => write!(f, "imports\t{route}"),
            Action::Reads(route) => write!(f, "reads\t{route}"),
            Action::Calls(route, shape) => write!(f, "calls\t{route}\t{shape}"),
            Action::Runs(key) => write!(f, "runs\t{key}"),
        }?;
        for condition in &self.conditions {
            match condition {
                Condition::Has(route) => write!(f, "\thas {route}"),
                Condition::Lacks(route) => write!(f, "\tlacks {route}"),
                Condition::On(spans) => write!(f, "\ton {spans}"),
            }?;
        }
        if !self.caught.names().is_empty() {
            write!(f, "\tcatching {}", self.caught.names().iter().join(" "))?;
        }
        f.write_str(if self.maybe { "\tmaybe" } else { "" })
    }
}
