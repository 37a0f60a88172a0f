//! A handler hides a break, and nothing takes the failed code's place.
//!
//! The other rules find the break. [`super::Context::report`] hands it to this one.

use super::refused_release;
use crate::finding::{Finding, Rule};

/// Makes another rule's finding one of this rule. `None` if it is not to be reported.
pub(super) fn claim(finding: &mut Finding) -> Option<()> {
    finding.rule = Rule::SwallowedBreak;
    finding.help.get_or_insert_with(|| {
        "add a fallback, or say what this code needs with `# dslcheck: requires`".into()
    });
    (!refused_release::is_generated(&finding.location.source)).then_some(())
}
