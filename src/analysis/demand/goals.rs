//! What the rules will ask about the ways to the code that has run.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::Exploration;
use crate::analysis::{Node, Reason, Use, UseKind};

/// What must be known of a node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::analysis) enum Goal {
    /// Where it runs.
    Reach,
    /// That, and every place that refers to it.
    Referrers,
    /// Every way to it from an entry point.
    Ways,
}

pub(in crate::analysis) fn of(exploration: &Exploration) -> Vec<(Node, Goal)> {
    let (project, timeline) = (exploration.program.project, exploration.program.timeline);
    let uses = || exploration.records().flat_map(|record| &record.uses);
    let is_patch = |at: &&Use| matches!(at.kind, UseKind::Patch | UseKind::UnknownPatch);
    let patches = uses().filter(is_patch).collect_vec();

    // Whether a patch has run before a break depends on all the ways to both.
    let patched: FxHashSet<&str> = patches.iter().map(|at| timeline[at.symbol].name()).collect();
    let mut cured = FxHashSet::default();
    let mut may_be_cured = |at: &Use| {
        let breaks = timeline.breaking_symbols(at.symbol, at.call().map(|call| &call.shape));
        let names = breaks.into_iter().map(|symbol| timeline[symbol].name());
        let names = names.filter(|name| patched.contains(name)).collect_vec();
        cured.extend(names.iter().copied());
        !names.is_empty()
    };
    // Code that is declared for some architectures passes those on to all that it leads to.
    let needs_all_ways = timeline.universe().spans_targets()
        && project.files().any(|(_, file)| file.has_own_architectures || !file.targeted.is_empty());

    let mut goals = Vec::new();
    for at in uses().filter(|at| project.file(at.site.node.module).is_reported && !is_patch(at)) {
        let may_be_patched = !patched.is_empty()
            && (patched.contains(timeline[at.symbol].name())
                || timeline.is_reached_through_quack(at.symbol));
        let goal = if needs_all_ways || may_be_patched && may_be_cured(at) {
            Goal::Ways
        } else if at.site.doubt.test.is_some_and(|test| test.reason == Reason::EmptyKeywords) {
            Goal::Referrers
        } else {
            Goal::Reach
        };
        if goals.last() != Some(&(at.site.node, goal)) {
            goals.push((at.site.node, goal));
        }
    }
    goals.extend(patches.iter().map(|at| {
        let is_needed = cured.contains(timeline[at.symbol].name());
        (at.site.node, if is_needed { Goal::Ways } else { Goal::Referrers })
    }));
    let dead_ends = exploration.records().flat_map(|record| &record.dead_ends);
    goals.extend(dead_ends.map(|end| (end.site.node, Goal::Reach)));
    goals.into_iter().sorted_unstable().dedup().collect()
}
