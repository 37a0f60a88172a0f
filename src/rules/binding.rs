//! What the rules about calls share.

use super::context::Break;
use super::{Context, Rule};
use crate::analysis::{Call, Use};
use crate::env_set::EnvSet;
use crate::finding::Finding;
use crate::signatures::{Callable, Exception, Signature, Symbol};

/// How much of a signature fits under a line of code.
const SIGNATURE_WIDTH: usize = 24;

/// A call that fits its callee, in some environments.
pub(super) struct Bound<'a> {
    pub(super) envs: EnvSet,
    pub(super) callable: &'a Callable,
    pub(super) signature: &'a Signature,
}

impl<'a> Context<'a> {
    pub(super) fn calls(&self) -> impl Iterator<Item = (&'a Use, &'a Call)> {
        self.uses().filter_map(|at| Some((at, at.call()?)))
    }

    /// The ways in which a call binds within the range, among the callables that are `wanted`.
    pub(super) fn bindings(
        &self,
        at: &Use,
        call: &Call,
        wanted: impl Fn(&Callable) -> bool,
    ) -> Vec<Bound<'a>> {
        let callables = self.timeline.callables(at.symbol).iter();
        let relevant =
            callables.filter(|(envs, callable)| envs.intersects(self.envs) && wanted(callable));
        let bound = relevant.filter_map(|(envs, callable)| {
            let signature = callable.bind(&call.shape).ok()??;
            Some(Bound { envs: envs - &self.patches.of(at), callable, signature })
        });
        bound.collect()
    }
}

pub(super) fn check(
    context: &Context,
    rule: &Rule,
    applies: impl Fn(&Symbol) -> bool,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (at, call) in context.calls().filter(|(at, _)| applies(&context.timeline[at.symbol])) {
        let symbol = &context.timeline[at.symbol];
        let rejected = context.timeline.rejecting(at.symbol, &call.shape);
        let owner = symbol.parent.as_ref().map(|(owner, _)| *owner);
        let may_be_replaced = owner.is_some_and(|owner| context.timeline.is_declared(owner))
            && context.added_members.contains(symbol.name());
        if !rejected.intersects(context.envs) || may_be_replaced {
            continue;
        }
        let rejected = rejected - &context.patches.of(at);
        let callables = context.timeline.callables(at.symbol);
        let accepted = callables
            .iter()
            .filter_map(|(envs, callable)| Some((envs, callable.bind(&call.shape).ok()?)));
        let accepted: Vec<_> = accepted.collect();
        for (envs, callable) in callables {
            let Err((signature, mismatch)) = callable.bind(&call.shape) else { continue };
            let fault = Break::new(rule, at, envs & &rejected).raising(Exception::Type);
            findings.extend(context.report(&fault, |finding| {
                finding.message = format!("`{}` {mismatch}", symbol.short_path());
                finding.curable = !accepted.is_empty() || at.site.guard.is_some();
                let nearest = accepted.iter().max_by_key(|(envs, _)| envs.intersects(context.envs));
                let show = |signature: &Signature| {
                    format!(
                        "{}{}",
                        symbol.name(),
                        signature.abridged(SIGNATURE_WIDTH, mismatch.names())
                    )
                };
                finding.label = format!("here it is {}", show(signature));
                if let Some((_, Some(other))) = nearest {
                    finding.notes.push(format!("the call was written for {}", show(other)));
                }
            }));
        }
    }
    findings
}
