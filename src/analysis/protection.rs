//! Judges the handlers that can be understood only once the whole project has run.

use std::sync::Arc;

use itertools::Itertools;
use ruff_text_size::TextRange;
use rustc_hash::{FxHashMap, FxHashSet};

use super::reach::Extent;
use super::uses::{DoubtSource, Reason};
use super::{Analysis, Edge, Node, Reach, Record, Site};
use crate::closure::closure;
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

/// Where a function gets a second name and is called by that under a guard or a handler, the line
/// that names it does not show that it runs elsewhere.
///
/// ```python
/// _run = kernels.softmax
/// def softmax(x):
///     if OLD: return _run(x)
/// ```
pub(super) fn doubt_aliases(project: &Project, record: &mut Record) {
    let spelling = |site: &Site| {
        let text = &project.file(site.node.module).source.text[site.range];
        text.rsplit('.').next().unwrap_or(text)
    };
    let to_functions = record.edges.iter().filter(|edge| edge.target.start.is_some());
    let guarded = to_functions.filter(|edge| edge.runs && !edge.site.reach.is_all());
    let calls = guarded.map(|edge| ((edge.site.node.module, edge.target), edge.site.clone()));
    let calls = calls.into_group_map();
    let guarded: FxHashSet<Node> = calls.keys().map(|(_, target)| *target).collect();
    let mentions =
        record.edges.iter_mut().filter(|edge| !edge.runs && guarded.contains(&edge.target));
    for Edge { site, target, .. } in mentions.filter(|edge| !edge.site.range.is_empty()) {
        for call in calls.get(&(site.node.module, *target)).into_iter().flatten() {
            let is_in_scope = site.node == call.node || site.node.start.is_none();
            if is_in_scope && spelling(call) != spelling(site) {
                let (module, range) = (site.node.module, site.range);
                let source = DoubtSource { module, range, reason: Reason::OutsideCaller };
                site.doubt.raise(&!&call.reach, source);
            }
        }
    }
}

/// The project's code that the DSL traces, and the code that has it traced.
pub(super) struct Tracing {
    traced: FxHashSet<Node>,
    compiled: FxHashSet<Node>,
    /// The functions that call or compile traced code, directly or not.
    callers: FxHashSet<Node>,
}

impl Tracing {
    fn new(record: &Record) -> Self {
        let definitions = || record.definitions.iter();
        let traced = definitions().filter(|one| one.is_traced).map(|one| one.node).collect();
        let mut compiled: FxHashSet<Node> = record.compiled.iter().copied().collect();
        // `cute.compile(Kernel())` leads to the class, whose `__call__` it compiles.
        let methods =
            definitions().filter(|it| it.name == "__call__" && compiled.contains(&it.node));
        let classes = methods.map(|method| method.site.node).collect_vec();
        compiled.extend(classes);

        let mut tracing = Self { traced, compiled, callers: FxHashSet::default() };
        let edges = || record.edges.iter().filter(|edge| edge.site.node.start.is_some());
        let calls = edges().filter(|edge| edge.runs).map(|edge| (edge.target, edge.site.node));
        let mut callers = calls.into_group_map();
        let starts = edges().filter(|edge| tracing.starts_at(edge)).map(|edge| edge.site.node);
        tracing.callers = closure(starts, |node| callers.remove(&node).into_iter().flatten());
        tracing
    }

    fn starts_at(&self, edge: &Edge) -> bool {
        edge.runs && self.traced.contains(&edge.target) || self.compiled.contains(&edge.target)
    }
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
        let narrowed = exception.and_then(|exception| {
            let known = self.uncaught.get(&exception, || exception, Arc::default);
            let solve = || self.solve_uncaught(project, exception).unwrap_or_default();
            known.get_or_init(solve).get(&site.node).cloned()
        });
        narrowed.map_or_else(|| self.reach.of(site), |node| node.and(&Extent::of(site)))
    }

    /// The nodes that such handlers narrow. `None` if none catches the exception.
    fn solve_uncaught(
        &self,
        project: &Project,
        exception: Exception,
    ) -> Option<FxHashMap<Node, Extent>> {
        let record = &self.record;
        record.edges.iter().find(|edge| edge.site.caught.contains(exception))?;
        let tracing = self.tracing.get_or_init(|| Tracing::new(record));
        let is_caught = |edge: &Edge| {
            edge.site.caught.contains(exception)
                && (tracing.starts_at(edge) || edge.runs && tracing.callers.contains(&edge.target))
        };
        let passed = |edge: &Edge| {
            let site = &edge.site;
            // A catch-all around a whole helper is as often a harness that reports and goes on.
            let is_meant = || tracing.starts_at(edge) || !site.caught.contains(Exception::Other);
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
            .then(|| Reach::with_outside_callers(project, record, passed).differences(&self.reach))
    }
}
