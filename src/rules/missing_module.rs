//! A module is absent, or raises on import by design.

use super::Rule;
use super::absence::{self, Thing};
use crate::finding::Level;

pub(super) static RULE: Rule = Rule {
    name: "missing-module",
    level: Level::Error,
    check: |context| absence::check(context, &RULE, &Thing::Module),
};
