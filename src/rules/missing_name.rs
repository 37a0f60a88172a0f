//! A name that is reached through a module or a class is absent.

use super::Rule;
use super::absence::{self, Thing};
use crate::finding::Level;

pub(super) static RULE: Rule = Rule {
    name: "missing-name",
    level: Level::Error,
    check: |context| absence::check(context, &RULE, &Thing::Name),
};
