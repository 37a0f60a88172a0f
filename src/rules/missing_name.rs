//! A name that is reached through a module or a class is absent.

use super::Context;
use super::absence::{self, Thing};
use super::generated_module;
use crate::finding::{Finding, Rule};

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let mut findings = absence::check(context, Rule::MissingName, &Thing::Name);
    findings.extend(generated_module::missing_adapters(context, Rule::MissingName));
    findings
}
