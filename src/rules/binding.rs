//! What the rules about calls share.

use rustc_hash::FxHashMap;

use super::Context;
use super::context::Break;
use crate::analysis::{Call, Use};
use crate::api::{Callable, Symbol, SymbolId};
use crate::finding::{Finding, Rule};
use crate::packages::EnvSet;
use crate::snapshots::{Exception, Signature};

/// How much of a signature fits under a line of code.
const SIGNATURE_WIDTH: usize = 24;

/// A call that fits its callee, in some environments.
pub(super) struct Bound<'a> {
    pub(super) envs: EnvSet,
    pub(super) callable: &'a Callable,
    pub(super) signature: &'a Signature,
}

/// Calls with one symbol and one form, in the order of their first ones.
pub(super) type CallGroups<'a> = Vec<Vec<(&'a Use, &'a Call)>>;

pub(super) fn group_calls<'a>(uses: impl Iterator<Item = &'a Use>) -> CallGroups<'a> {
    let (mut groups, mut places) = (CallGroups::new(), FxHashMap::default());
    for (at, call) in uses.filter_map(|at| Some((at, at.call()?))) {
        let place = *places.entry((at.symbol, std::ptr::from_ref(call))).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push((at, call));
    }
    groups
}

impl<'a> Context<'a> {
    /// The calls in the files that were asked about, of those forms that are `wanted`. That is
    /// asked only once for each symbol and form.
    pub(super) fn calls(
        &self,
        wanted: impl Fn(SymbolId, &Call) -> bool,
    ) -> impl Iterator<Item = (&'a Use, &'a Call)> {
        let groups = self.calls.iter().filter(move |group| wanted(group[0].0.symbol, group[0].1));
        groups.flatten().copied()
    }

    /// The callables that a symbol is within the range.
    pub(super) fn callables(&self, id: SymbolId) -> impl Iterator<Item = &'a (EnvSet, Callable)> {
        self.timeline.callables(id).iter().filter(|(envs, _)| envs.intersects(self.envs))
    }

    /// The ways in which a call binds within the range, among the callables that are `wanted`.
    pub(super) fn bindings(
        &self,
        at: &Use,
        call: &Call,
        wanted: impl Fn(&Callable) -> bool,
    ) -> Vec<Bound<'a>> {
        let relevant = self.callables(at.symbol).filter(|(_, callable)| wanted(callable));
        let bound = relevant.filter_map(|(envs, callable)| {
            let signature = callable.bind(&call.shape).ok()??;
            Some(Bound { envs: envs - &self.patches.of(at), callable, signature })
        });
        bound.collect()
    }
}

pub(super) fn check(
    context: &Context,
    rule: Rule,
    applies: impl Fn(&Symbol) -> bool,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let is_rejected = |id, call: &Call| {
        applies(&context.timeline[id])
            && context.timeline.rejecting(id, &call.shape).intersects(context.envs)
    };
    for (at, call) in context.calls(is_rejected) {
        let symbol = &context.timeline[at.symbol];
        let rejected = context.timeline.rejecting(at.symbol, &call.shape);
        let owner = symbol.parent.as_ref().map(|(owner, _)| *owner);
        let may_be_replaced = owner.is_some_and(|owner| context.timeline.is_declared(owner))
            && context.may_add_member(at);
        if may_be_replaced {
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
