//! Judges the handlers that can be understood only once the whole project has run.

use std::sync::Arc;

use itertools::Itertools;
use ruff_text_size::TextRange;
use rustc_hash::FxHashSet;

use super::reach::Extent;
use super::uses::{DoubtSource, Reason};
use super::{Analysis, Edge, Node, Reach, Record, Site};
use crate::packages::EnvSet;
use crate::project::{ModuleId, Project};
use crate::snapshots::Exception;

/// An optional import whose failure other code turns into an exception.
///
/// ```python
/// try: from cutlass.cute.core import ThrMma; HAS_CUTE = True
/// except ImportError: HAS_CUTE = False
/// def gemm():
///     if not HAS_CUTE: raise ImportError("pip install nvidia-cutlass-dsl")
/// ```
pub(super) struct DeadFeature {
    module: ModuleId,
    body: TextRange,
    envs: EnvSet,
    /// The code that raises.
    raised_at: DoubtSource,
}

impl DeadFeature {
    fn holds(&self, site: &Site) -> bool {
        site.node == Node::top(self.module) && self.body.contains_range(site.range)
    }
}

pub(super) fn dead_features(project: &Project, record: &Record, reach: &Reach) -> Vec<DeadFeature> {
    let mut found = Vec::new();
    for import in &record.optional_imports {
        let mut rest = import.failing.clone();
        // A top level that raises is a refused release, and is reported as that.
        let ends = record
            .dead_ends
            .iter()
            .filter(|end| end.site.node.start.is_some() && import.names.contains(&end.name));
        for end in ends {
            let module = end.site.node.module;
            let is_own = module == import.module
                || !project.is_auxiliary(module) && project.imports_directly(module, import.module);
            if let Some(envs) = (reach.of(&end.site).certain & &rest).non_empty().filter(|_| is_own)
            {
                rest -= &envs;
                let raised_at =
                    DoubtSource { module, range: end.site.range, reason: Reason::Swallowed };
                found.push(DeadFeature {
                    module: import.module,
                    body: import.body,
                    envs,
                    raised_at,
                });
            }
        }
    }
    found
}

/// Lets the dead features' imports lead to their modules again, so that the breaks in those are
/// reported. Returns whether there was such an import.
pub(super) fn reopen_imports(record: &mut Record, dead: &[DeadFeature]) -> bool {
    let mut reopened = Vec::new();
    for feature in dead {
        for edge in record
            .edges
            .iter()
            .filter(|edge| edge.target.start.is_none() && feature.holds(&edge.site))
        {
            let mut edge = edge.clone();
            edge.site.reach = feature.envs.clone();
            let import = DoubtSource {
                module: feature.module,
                range: edge.site.range,
                reason: Reason::Swallowed,
            };
            edge.site.doubt.raise(&feature.envs, import);
            reopened.push(edge);
        }
    }
    let has_any = !reopened.is_empty();
    record.edges.append(&mut reopened);
    has_any
}

/// The functions that have such an edge, and those that call one of them, directly or not.
fn callers_of(record: &Record, is_meant: impl Fn(&Edge) -> bool) -> FxHashSet<Node> {
    let edges = || record.edges.iter().filter(|edge| edge.site.node.start.is_some());
    let calls = edges().filter(|edge| edge.runs).map(|edge| (edge.target, edge.site.node));
    let mut callers = calls.into_group_map();
    let mut work = edges().filter(|edge| is_meant(edge)).map(|edge| edge.site.node).collect_vec();
    let mut found = FxHashSet::default();
    while let Some(node) = work.pop() {
        work.extend(callers.remove(&node).into_iter().flatten());
        found.insert(node);
    }
    found
}

impl Analysis {
    /// Where the handler around a site leaves a feature dead, and a place at which that shows.
    pub(crate) fn dead_feature(&self, site: &Site) -> Option<(EnvSet, DoubtSource)> {
        let features = || self.dead_features.iter().filter(|feature| feature.holds(site));
        Some((
            EnvSet::union_of(features().map(|feature| &feature.envs)),
            features().next()?.raised_at,
        ))
    }

    /// Where a site runs with no handler for an exception around the traced code that leads to it.
    ///
    /// ```python
    /// try: return cute.compile(_launch)
    /// except AttributeError: return None
    /// ```
    pub(crate) fn uncaught(
        &self,
        project: &Project,
        site: &Site,
        exception: Option<Exception>,
    ) -> Extent {
        let reach = exception.and_then(|exception| {
            self.uncaught.get(&exception, || exception, || self.solve_uncaught(project, exception))
        });
        reach.as_deref().unwrap_or(&self.reach).of(site)
    }

    /// `None` if no handler around traced code catches the exception.
    fn solve_uncaught(&self, project: &Project, exception: Exception) -> Option<Arc<Reach>> {
        let record = &self.record;
        record.edges.iter().find(|edge| edge.site.caught.contains(exception))?;
        let traced: FxHashSet<Node> =
            record.definitions.iter().filter(|one| one.is_traced).map(|one| one.node).collect();
        // `cute.compile(Kernel())` leads to the class, whose `__call__` it compiles.
        let mut compiled: FxHashSet<Node> = record.compiled.iter().copied().collect();
        let methods = record
            .definitions
            .iter()
            .filter(|one| one.name == "__call__" && compiled.contains(&one.node));
        let classes: Vec<Node> = methods.map(|one| one.site.node).collect();
        compiled.extend(classes);
        let runs_traced = |edge: &Edge| {
            edge.runs && traced.contains(&edge.target) || compiled.contains(&edge.target)
        };
        let tracers = callers_of(record, runs_traced);
        let is_caught = |edge: &Edge| {
            edge.site.caught.contains(exception)
                && (runs_traced(edge) || edge.runs && tracers.contains(&edge.target))
        };
        let passed = |edge: &Edge| {
            let site = &edge.site;
            // A catch-all around a whole helper is as often a harness that reports and goes on.
            let is_meant = || runs_traced(edge) || !site.caught.contains(Exception::Other);
            if !is_caught(edge) {
                return Extent::ALL;
            } else if !site.unrecovered.contains(exception) && is_meant() {
                return Extent::default();
            }
            let reason =
                if site.swallowed.contains(exception) { Reason::Swallowed } else { Reason::Caught };
            Extent::doubted(DoubtSource { module: site.node.module, range: site.range, reason })
        };
        record
            .edges
            .iter()
            .any(is_caught)
            .then(|| Arc::new(Reach::with_outside_callers(project, record, passed)))
    }
}
