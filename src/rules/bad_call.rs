//! A call to a name that is reached through a module or a class does not bind.

use super::{Rule, binding};
use crate::finding::Level;

pub(super) static RULE: Rule = Rule {
    name: "bad-call",
    level: Level::Error,
    check: |context| binding::check(context, &RULE, |symbol| !symbol.is_member),
};
