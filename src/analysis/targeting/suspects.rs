//! Chooses the code for which it matters what architectures reach it. Gates are looked for only on
//! the ways to that.

use itertools::Itertools;
use ruff_text_size::TextSize;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Node, Record, Site, Use};
use crate::api::{SymbolId, Timeline};
use crate::arch::admitting;
use crate::packages::{EnvSet, Package, covered};
use crate::project::{ModuleId, Project};
use crate::snapshots::instructions::TABLE;

/// What the check found before it looked at architectures.
pub(in crate::analysis) struct PlainResult<'a> {
    /// The environments that are checked.
    pub(in crate::analysis) envs: &'a EnvSet,
    /// Where the findings start. A gate may keep every declared architecture away from one.
    pub(in crate::analysis) places: FxHashSet<(ModuleId, TextSize)>,
}

/// The nodes that have a finding, or something that a declared architecture may refuse, in order.
pub(super) fn suspects(
    project: &Project,
    timeline: &Timeline,
    records: &[&Record],
    plain: &PlainResult,
) -> Vec<Node> {
    let (universe, targets) = (timeline.universe(), timeline.targets());
    let targetable = admitting(universe, &targets);
    let is_checked = |envs: &EnvSet| universe.project(envs).intersects(plain.envs);
    let is_limited = |symbol: SymbolId| {
        let limits = timeline.admissions(symbol);
        limits.iter().any(|limit| {
            is_checked(&(&limit.0 - &admitting(universe, std::slice::from_ref(limit))))
        })
    };
    let mut verdicts = FxHashMap::default();
    let mut may_be_refused = |symbol: SymbolId| {
        *verdicts.entry(symbol).or_insert_with(|| {
            is_limited(symbol)
                || TABLE.assemblers.iter().any(|name| name == timeline[symbol].name())
                || timeline.entry(symbol) != Package::DSL
                    && timeline.inner_calls(symbol).iter().any(|inner| is_limited(inner.symbol))
        })
    };
    let uses = records.iter().flat_map(|record| &record.uses).filter(|at: &&Use| {
        plain.places.contains(&(at.site.node.module, at.site.range.start()))
            || at.call().is_some() && may_be_refused(at.symbol)
    });

    let refuses_all_code = is_checked(&(covered(&targets) - &targetable));
    let others = records.iter().map(|record| &record.gates).flat_map(|gates| {
        let traced = gates.traced.iter().filter(move |_| refuses_all_code);
        let pins = gates.pins.iter().map(|pin| &pin.site);
        traced.chain(pins).chain(gates.refusals.iter().map(|refusal| &refusal.site))
    });
    let nodes = uses.map(|at| &at.site).chain(others).map(|site: &Site| site.node).dedup();
    nodes.filter(|node| project.file(node.module).is_reported).sorted_unstable().dedup().collect()
}
