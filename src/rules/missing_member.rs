//! An attribute is absent from an object whose type was inferred.

use super::Context;
use super::absence::{self, Thing};
use crate::finding::{Finding, Rule};

pub(super) fn check(context: &Context) -> Vec<Finding> {
    absence::check(context, Rule::MissingMember, &Thing::Member)
}
