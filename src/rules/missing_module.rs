//! A module is absent, or raises on import by design.

use super::Context;
use super::absence::{self, Thing};
use super::generated_module;
use crate::finding::{Finding, Rule};

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let mut findings = absence::check(context, Rule::MissingModule, &Thing::Module);
    findings.extend(generated_module::missing_or_stale(context, Rule::MissingModule));
    findings
}
