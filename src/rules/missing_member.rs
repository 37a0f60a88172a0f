//! An attribute is absent from an object whose type was inferred.

use super::Rule;
use super::absence::{self, Thing};
use crate::finding::Level;

pub(super) static RULE: Rule = Rule {
    name: "missing-member",
    level: Level::Error,
    check: |context| absence::check(context, &RULE, &Thing::Member),
};
