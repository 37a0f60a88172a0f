//! A call to a name that is reached through a module or a class does not bind.

use super::Context;
use super::binding;
use crate::finding::{Finding, Rule};

pub(super) fn check(context: &Context) -> Vec<Finding> {
    binding::check(context, Rule::BadCall, |symbol| !symbol.is_member)
}
