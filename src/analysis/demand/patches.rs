//! Whether a monkeypatch has run before a break depends on all the ways to both.

use std::collections::VecDeque;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::callers::Search;
use crate::analysis::{Node, Use, UseKind};
use crate::packages::Package;

/// How many files are searched for those ways, the nearest first.
const SEARCH_LIMIT: usize = 256;

impl Search<'_, '_> {
    /// Runs the code that leads to each patch that may cure a break, and to that break.
    pub(super) fn follow_patches(&mut self) {
        let mut work = self.patches_and_breaks();
        let mut seen: FxHashSet<Node> = work.iter().copied().collect();
        let mut room = SEARCH_LIMIT;
        while let Some(node) = work.pop_front() {
            while room > 0 && self.search_next_file(node) {
                room -= 1;
            }
            let container = self.graph.container(node);
            let referrers = self.graph.vertex(node).referrers.iter().map(|(from, _)| *from);
            work.extend(referrers.chain(container).filter(|node| seen.insert(*node)));
        }
    }

    fn patches_and_breaks(&self) -> VecDeque<Node> {
        let timeline = self.exploration.program.timeline;
        let is_patch = |at: &&Use| matches!(at.kind, UseKind::Patch);
        let uses = self.exploration.records().flat_map(|record| &record.uses);
        let patches = uses.clone().filter(is_patch).collect_vec();
        if patches.is_empty() {
            return VecDeque::new();
        }
        let assigned: FxHashSet<&str> =
            patches.iter().map(|at| timeline[at.symbol].name()).collect();
        let (mut cured, mut breaks) = (FxHashSet::default(), Vec::new());
        let uses = uses.filter(|at| !is_patch(at));
        // Most symbols are used thousands of times, and have nothing to do with any patch.
        let mut is_concerned = FxHashMap::default();
        for at in uses.filter(|at| {
            *is_concerned.entry(at.symbol).or_insert_with(|| {
                assigned.contains(timeline[at.symbol].name())
                    || timeline.entry(at.symbol) != Package::DSL
            }) && self.exploration.project().file(at.site.node.module).is_reported
        }) {
            let shape = at.call().map(|call| &call.shape);
            let symbols =
                timeline.breaking_symbols(at.symbol, shape, &self.exploration.program.focus);
            let names = symbols.into_iter().map(|symbol| timeline[symbol].name());
            let names = names.filter(|name| assigned.contains(name)).collect_vec();
            breaks.extend((!names.is_empty()).then_some(at.site.node));
            cured.extend(names);
        }
        let curing = patches.iter().filter(|at| cured.contains(timeline[at.symbol].name()));
        curing.map(|at| at.site.node).chain(breaks).unique().collect()
    }
}
