//! No environment can be installed.

use super::{Context, Rule};
use crate::finding::{Finding, Level, Role};
use crate::range::Conflict;

pub(super) static RULE: Rule = Rule { name: "unsatisfiable-range", level: Level::Error, check };

fn check(context: &Context) -> Vec<Finding> {
    let Some(Conflict::Between { requirements, reason }) = context.conflict else {
        return Vec::new();
    };
    let Some((first, others)) = requirements.split_first() else { return Vec::new() };
    let mut finding = Finding::new(RULE.name, RULE.level, first.location.clone(), reason.clone());
    finding.symbol = first.package.name().into();
    finding.related = others.first().map(|other| (other.location.clone(), Role::Conflict));
    vec![finding]
}
