//! The release's preprocessor fails on this code.

use super::Context;
use super::context::Break;
use crate::analysis::{Construct, Use, UseKind};
use crate::finding::{Finding, Rule};

pub(super) fn check(context: &Context) -> Vec<Finding> {
    context
        .uses()
        .flat_map(|at| {
            if let UseKind::Unreadable(construct) = at.kind {
                judge(context, at, construct)
            } else {
                Vec::new()
            }
        })
        .collect()
}

fn judge(context: &Context, at: &Use, construct: Construct) -> Vec<Finding> {
    let (what, help) = match construct {
        Construct::ComputedHandler => (
            "`except` that is not one bare name",
            "write one `except` clause for each class, or move the `try` to another file",
        ),
        Construct::BareDots => {
            ("`from . import`", "name the package in full, or import from the module itself")
        }
    };
    context.report(
        &Break::new(Rule::UnsupportedSyntax, at, construct.failing(context.timeline)),
        |finding| {
            finding.symbol = "cutlass.cute.jit".into();
            finding.message = format!("the preprocessor crashes on a top-level {what}");
            finding.label = "no function in this file can be traced".into();
            finding.help = Some(help.into());
        },
    )
}
