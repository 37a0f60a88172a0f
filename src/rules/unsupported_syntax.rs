//! The release's preprocessor fails on this code.

use super::context::Break;
use super::{Context, Rule};
use crate::analysis::UseKind;
use crate::finding::{Finding, Level};

pub(super) static RULE: Rule = Rule { name: "unsupported-syntax", level: Level::Error, check };

fn check(context: &Context) -> Vec<Finding> {
    let clauses = context.uses().filter(|at| matches!(at.kind, UseKind::ComputedHandler));
    let report = |at| {
        let failing = context.timeline.witness("except-any-expression").1;
        context.report(&Break::new(&RULE, at, failing), |finding| {
            finding.symbol = "cutlass.cute.jit".into();
            finding.message =
                "the preprocessor crashes on a top-level `except` that is not one bare name".into();
            finding.label = "no function in this file can be traced".into();
            finding.help = Some(
                "write one `except` clause for each class, or move the `try` to another file"
                    .into(),
            );
        })
    };
    clauses.flat_map(report).collect()
}
