//! A call on an object whose type was inferred does not bind. The project's kernels count too.

use super::context::Break;
use super::{Context, binding};
use crate::analysis::{UseKind, refusing_keyword};
use crate::finding::{Finding, Rule};
use crate::snapshots::Exception;

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let mut findings = binding::check(context, Rule::BadMethodCall, |symbol| symbol.is_member);
    for at in context.uses() {
        let UseKind::KernelKeyword(keyword) = &at.kind else { continue };
        let fault =
            Break::new(Rule::BadMethodCall, at, refusing_keyword(context.timeline, keyword))
                .raising(Exception::Type);
        findings.extend(context.report(&fault, |finding| {
            finding.symbol = "cutlass.cute.kernel".into();
            finding.message = format!("a kernel does not take the keyword `{keyword}`");
        }));
    }
    findings
}
