//! A name that is reached through a module or a class is absent.

use super::absence::{self, Thing};
use super::{Rule, generated_module};
use crate::finding::Level;

pub(super) static RULE: Rule = Rule {
    name: "missing-name",
    level: Level::Error,
    check: |context| {
        let mut findings = absence::check(context, &RULE, &Thing::Name);
        findings.extend(generated_module::missing_adapters(context, &RULE));
        findings
    },
};
