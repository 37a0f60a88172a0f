//! A module is absent, or raises on import by design.

use super::absence::{self, Thing};
use super::{Rule, generated_module};
use crate::finding::Level;

pub(super) static RULE: Rule = Rule {
    name: "missing-module",
    level: Level::Error,
    check: |context| {
        let mut findings = absence::check(context, &RULE, &Thing::Module);
        findings.extend(generated_module::missing_or_stale(context, &RULE));
        findings
    },
};
