//! A call on an object whose type was inferred does not bind. The project's kernels count too.

use super::context::Break;
use super::{Context, Rule, binding};
use crate::analysis::{UseKind, refusing_keyword};
use crate::finding::{Finding, Level};
use crate::signatures::Exception;

pub(super) static RULE: Rule = Rule { name: "bad-method-call", level: Level::Error, check };

fn check(context: &Context) -> Vec<Finding> {
    let mut findings = binding::check(context, &RULE, |symbol| symbol.is_member);
    for at in context.uses() {
        let UseKind::KernelKeyword(keyword) = &at.kind else { continue };
        let fault = Break::new(&RULE, at, refusing_keyword(context.timeline, keyword))
            .raising(Exception::Type);
        findings.extend(context.report(&fault, |finding| {
            finding.symbol = "cutlass.cute.kernel".into();
            finding.message = format!("a kernel does not take the keyword `{keyword}`");
        }));
    }
    findings
}
