//! No environment can be installed.

use super::Context;
use crate::finding::{Finding, Role, Rule};
use crate::range::Conflict;

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let Some(Conflict::Between { requirements, reason }) = context.conflict else {
        return Vec::new();
    };
    let Some((first, others)) = requirements.split_first() else { return Vec::new() };
    let mut finding =
        Finding::new(Rule::UnsatisfiableRange, first.location.clone(), reason.clone());
    finding.symbol = first.package.name().into();
    finding.related = others.first().map(|other| (other.location.clone(), Role::Conflict));
    vec![finding]
}
