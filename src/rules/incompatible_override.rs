//! An override does not accept what the base class passes it.

use super::Context;
use super::context::Break;
use crate::analysis::{Replacement, UseKind};
use crate::finding::{Finding, Rule};

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let mut findings = Vec::new();
    for at in context.uses() {
        let UseKind::Override(replacement) = &at.kind else { continue };
        let Replacement { signature, siblings } = &**replacement;
        let method = &context.timeline[at.symbol];
        for (envs, (caller, shape)) in context.timeline.calls_on_self(at.symbol) {
            let is_replaced = siblings.iter().any(|name| **name == *caller);
            let (Err(mismatch), false) = (signature.bind(&shape), is_replaced) else { continue };
            findings.extend(context.report(
                &Break::new(Rule::IncompatibleOverride, at, envs),
                |finding| {
                    finding.message = format!(
                        "this override of `{}` fails when the inherited `{caller}` calls it",
                        method.short_path()
                    );
                    finding.label = format!("it {mismatch}");
                    let inherited = context
                        .timeline
                        .callables(at.symbol)
                        .iter()
                        .find(|(envs, _)| envs.intersects(&finding.environments));
                    let inherited = inherited.and_then(|(_, callable)| callable.signature.as_ref());
                    finding.help = inherited.map(|signature| {
                        format!("accept `{}`", signature.abridged(usize::MAX, &[]))
                    });
                },
            ));
        }
    }
    findings
}
