//! What an adapter is for. That and the range decide its code, so it can be made again.
//!
//! An adapter is either a **chain**, which binds a name to the first of several that can be
//! imported, or a function with a **branch** for each way in which the releases want to be called.

pub(super) mod convention;
mod hand_edits;
pub(super) mod inline;
pub(super) mod module;
mod render;
pub(super) mod template;

use itertools::Itertools;

use self::convention::{Callee, Convention, Supply};
use self::template::Rewrite;
use super::coverage::Coverage;
use super::plan::Refusal;
use crate::api::{SymbolId, Timeline};
use crate::check::Checked;
use crate::packages::{EnvSet, restricted};
use crate::snapshots::{Parameter, Signature};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Adapter {
    pub(super) name: String,
    /// The dotted name that it stands for.
    pub(super) path: String,
    /// The parameters that it names, if it is a function and not only another name.
    pub(super) parameters: Option<Vec<Parameter>>,
    /// Traced code calls it in place of an MLIR operation, whose operands the DSL would convert.
    pub(super) lowers: bool,
}

/// What an adapter must do within the range.
pub(super) enum Resolved {
    Chain(Vec<SymbolId>),
    Call(Vec<Branch>),
}

pub(super) struct Branch {
    pub(super) envs: EnvSet,
    pub(super) test: Test,
    pub(super) callee: SymbolId,
    /// The callee's parameters, each with what it gets. The first `positional` go without a name.
    pub(super) passed: Vec<(Box<str>, Supply)>,
    pub(super) positional: usize,
}

/// How a branch is recognised in the installed release.
pub(super) enum Test {
    /// The callee's signature has these parameters.
    Takes(Vec<Box<str>>),
    Exists,
}

/// Whether a default, as a snapshot spells it, is Python that needs no import.
pub(super) fn is_literal(default: &str) -> bool {
    ["None", "True", "False"].contains(&default)
        || default.starts_with('\'')
        || default.starts_with(|first: char| first.is_ascii_digit())
            && default.parse::<f64>().is_ok()
}

impl Branch {
    fn of(callee: SymbolId, convention: Convention) -> Self {
        let Convention { envs, passed, positional, .. } = convention;
        let test = Test::Takes(passed.iter().map(|(name, _)| name.clone()).collect());
        Self { envs, test, callee, passed, positional }
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = &str> {
        self.passed.iter().map(|(name, _)| &**name)
    }

    /// Where the branch's test is true.
    fn holds(&self, timeline: &Timeline) -> EnvSet {
        let Test::Takes(names) = &self.test else { return timeline[self.callee].present.clone() };
        let fitting = timeline.callables(self.callee).iter().filter(|(_, callable)| {
            let takes = |signature: &Signature| {
                names.iter().all(|name| signature.parameter(name).is_some())
            };
            callable.signature.as_ref().is_some_and(takes)
        });
        EnvSet::union_of(fitting.map(|(envs, _)| envs))
    }
}

impl Adapter {
    pub(super) fn for_name(path: &str) -> Self {
        Self { name: String::new(), path: path.into(), parameters: None, lowers: false }
    }

    pub(super) fn for_call(path: &str, parameters: Vec<Parameter>, lowers: bool) -> Self {
        Self { parameters: Some(parameters), lowers, ..Self::for_name(path) }
    }

    pub(super) fn resolve(
        &self,
        checked: &Checked,
        coverage: &Coverage,
    ) -> Result<Resolved, Refusal> {
        let (timeline, symbol) = (&checked.timeline, checked.timeline.dotted(&self.path));
        let required = coverage.required(checked, symbol);
        let narrow = self.resolve_in(checked, &required)?;
        let Some(further) = (coverage.desired(checked, symbol) - &required).non_empty() else {
            return Ok(narrow);
        };
        let possible = self
            .variants(timeline)
            .into_iter()
            .filter(|envs| envs.intersects(&further) && self.resolve_in(checked, envs).is_ok());
        let widest = possible.fold(required, |all, envs| all | &(envs & &further));
        Ok(self.resolve_in(checked, &widest).unwrap_or(narrow))
    }

    /// Sets of environments, each of which the adapter would serve in a single way.
    fn variants(&self, timeline: &Timeline) -> Vec<EnvSet> {
        let symbol = timeline.dotted(&self.path);
        if self.parameters.is_some() {
            let own = timeline.callables(symbol).iter().map(|(envs, _)| envs.clone());
            let rewritten = Rewrite::all(timeline, symbol)
                .map(|rewrite| rewrite.available - &timeline[symbol].present);
            return own.chain(rewritten).filter(|envs| !envs.is_empty()).collect();
        }
        let others = timeline.candidates(symbol, &EnvSet::ALL).flatten().collect_vec();
        others.into_iter().chain([symbol]).map(|id| timeline[id].present.clone()).collect()
    }

    fn resolve_in(&self, checked: &Checked, envs: &EnvSet) -> Result<Resolved, Refusal> {
        let symbol = checked.timeline.dotted(&self.path);
        match &self.parameters {
            None => chain(checked, symbol, envs).map(Resolved::Chain),
            Some(parameters) => branches(checked, symbol, parameters, envs).map(Resolved::Call),
        }
    }
}

/// The names to try in turn, newest first, so that each of `envs` finds one.
fn chain(checked: &Checked, old: SymbolId, envs: &EnvSet) -> Result<Vec<SymbolId>, Refusal> {
    let (timeline, universe) = (&checked.timeline, checked.timeline.universe());
    let is_everywhere = envs.is_subset(&timeline[old].present);
    let mut choices = match timeline.substitutes(old, envs) {
        Err(why) if !is_everywhere => return Err(why),
        found => found.unwrap_or_default(),
    };
    choices.insert(if is_everywhere { 0 } else { choices.len() }, old);
    let (mut chain, mut missing) = (Vec::new(), envs.clone());
    while let Some(newest) = universe.indexes(&missing).next_back() {
        let having = choices.iter().copied().filter(|id| timeline[*id].present.contains(newest));
        let rank = |id: &SymbolId| {
            (
                timeline.deprecated_in(*id).contains(newest),
                universe.count(&(&missing - &timeline[*id].present)),
            )
        };
        let Some(best) = having.min_by_key(rank) else {
            let lacking =
                missing - &EnvSet::union_of(choices.iter().map(|id| &timeline[*id].present));
            let judged = envs | &checked.envs;
            let releases =
                crate::range::describe(universe, &lacking, &judged, timeline[old].package());
            return Err(format!("it has no counterpart on {releases}"));
        };
        missing -= &timeline[best].present;
        chain.push(best);
    }
    Ok(chain)
}

fn branches(
    checked: &Checked,
    symbol: SymbolId,
    parameters: &[Parameter],
    envs: &EnvSet,
) -> Result<Vec<Branch>, Refusal> {
    let timeline = &checked.timeline;
    let fits = |signature: &Signature| {
        let mut leading = parameters.iter().take_while(|own| own.is_positional()).enumerate();
        let is_named = |name: &str| parameters.iter().any(|own| *own.name == *name);
        leading.all(|(at, own)| {
            signature.parameters.get(at).is_some_and(|theirs| theirs.name == own.name)
        }) && parameters.iter().all(|own| signature.parameter(&own.name).is_some())
            && signature.parameters.iter().all(|theirs| {
                theirs.default.is_some() || !theirs.is_positional() || is_named(&theirs.name)
            })
    };
    let callee = Callee::find(timeline, symbol, &checked.envs, fits)
        .ok_or("no release has these parameters")?;

    // A template serves where the function is gone, or has this form only as a deprecated overload.
    let overloaded = restricted(timeline.callables(symbol), envs)
        .filter(|(_, callable)| !callable.overloads.is_empty());
    let outdated = overloaded.fold(envs - &timeline[symbol].present, |all, (envs, _)| all | &envs);
    let mut rewrites =
        Rewrite::all(timeline, symbol).filter(|rewrite| outdated.is_subset(&rewrite.available));
    let rewritten = rewrites
        .find_map(|rewrite| rewrite.branch(timeline, parameters, outdated.clone().non_empty()?));
    let direct = if rewritten.is_some() { envs - &outdated } else { envs.clone() };
    if !direct.is_subset(&timeline[symbol].present) {
        return Err("some releases lack it altogether, so an adapter could not be imported".into());
    }
    let given = parameters.iter().map(|parameter| &*parameter.name).collect_vec();
    let conventions = callee.conventions(&given, &direct)?.into_iter();
    let mut branches = conventions.map(|convention| Branch::of(symbol, convention)).collect_vec();
    if let (Some(_), [only]) =
        (rewritten.as_ref().filter(|branch| branch.callee != symbol), &mut branches[..])
    {
        only.test = Test::Exists;
    }
    branches.extend(rewritten);

    // At import, the first branch whose test is true is taken, and no test may itself fail.
    let mut undecided = envs.clone();
    let is_clear = branches.iter().all(|branch| {
        let can_test = matches!(branch.test, Test::Exists)
            || undecided.is_subset(&timeline[branch.callee].present);
        let taken = branch.holds(timeline) & &undecided;
        undecided -= &taken;
        can_test && taken == branch.envs
    });
    if branches.len() > 1 && !is_clear {
        return Err(
            "the releases' signatures cannot be told apart by their parameters' names".into()
        );
    }
    Ok(branches)
}
