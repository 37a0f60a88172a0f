//! A positional argument binds to different parameters within the range.

use itertools::Itertools;

use super::Context;
use super::context::Break;
use crate::analysis::Call;
use crate::finding::{Finding, Rule};
use crate::snapshots::{CallShape, Signature};

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let mut findings = Vec::new();
    let may_shift = |id, call: &Call| {
        let signatures = context.callables(id).filter_map(|(_, one)| one.signature.as_ref());
        let mut pairs = signatures.collect_vec().into_iter().array_combinations();
        pairs.any(|[a, b]| moved(a, b, call.shape.positional).is_some())
    };
    for (at, call) in context.calls(may_shift) {
        let judged = context.judged(at);
        let mut bindings = context.bindings(at, call, |callable| callable.overloads.is_empty());
        // A call that binds only with the help of `**kwargs` or a later call is `bad-call`'s to judge.
        let visible = CallShape { star: false, double_star: false, ..call.shape.clone() };
        bindings.retain(|bound| {
            bound.envs.intersects(&judged) && bound.callable.bind(&visible).is_ok()
        });
        let symbol = &context.timeline[at.symbol];
        let universe = context.timeline.universe();
        let newest = bindings.iter().max_by_key(|bound| {
            let envs = &bound.envs & &judged;
            (
                universe.releases_in(symbol.package(), &envs).pop(),
                universe.indexes(&envs).next_back(),
            )
        });
        let Some(newest) = newest.map(|bound| bound.signature) else { continue };
        for bound in &bindings {
            let Some((position, older, newer)) =
                moved(bound.signature, newest, call.shape.positional)
            else {
                continue;
            };
            let fault = Break::new(Rule::MovedParameter, at, bound.envs.clone());
            findings.extend(context.report(&fault, |finding| {
                finding.message = format!(
                    "argument {} of `{}` is `{older}`, but later it is `{newer}`",
                    position + 1,
                    symbol.short_path()
                );
                finding.help = Some("pass it, and the arguments after it, by keyword".into());
            }));
        }
    }
    findings
}

/// The first of `count` positions whose parameter stands elsewhere in the other signature, with its
/// two names. A parameter that only got another name has not moved.
fn moved<'a>(
    a: &'a Signature,
    b: &'a Signature,
    count: usize,
) -> Option<(usize, &'a str, &'a str)> {
    let names = a.positional().zip(b.positional()).map(|(x, y)| (&*x.name, &*y.name));
    let mut differing = names.take(count).enumerate().filter(|(_, (x, y))| x != y);
    let found = differing.find(|(_, (x, y))| b.parameter(x).is_some() || a.parameter(y).is_some());
    found.map(|(position, (x, y))| (position, x, y))
}
