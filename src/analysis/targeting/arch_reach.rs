//! Works out which declared architectures each module, class and function is compiled for.
//!
//! Gates narrow all code. Code under the project's general declaration is also narrowed by the
//! declarations of the code that leads to it, and code with no declaration has those of its callers.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::helpers::device_helpers;
use crate::analysis::demand::Exploration;
use crate::analysis::reach::{Entry, Extent, is_outsider};
use crate::analysis::uses::{DoubtSource, Reason};
use crate::analysis::{Edge, Node, Reach, Record, Site};
use crate::arch::{Declaration, Declarations, names};
use crate::packages::{EnvSet, Universe};
use crate::project::{ModuleId, Project};
use crate::snapshots::Exception;

pub(super) struct ArchReach {
    declarations: Declarations,
    /// As gates alone narrow it.
    pub(super) gated: Reach,
    declared: Reach,
    /// The modules that code with a declaration of its own imports.
    shared: FxHashSet<ModuleId>,
    helpers: FxHashSet<Node>,
    /// The functions that declared code calls, directly or not.
    called: FxHashMap<Node, Extent>,
}

impl ArchReach {
    pub(super) fn new(exploration: &Exploration) -> Self {
        let (program, records) = (&exploration.program, &exploration.records().collect_vec());
        let (project, universe) = (program.project, program.timeline.universe());
        let definitions = &exploration.definitions();
        let declarations = Declarations::new(project, universe);
        let unpinned = &unpinned(universe, records);
        let (gated, helpers) = rayon::join(
            || Reach::solve(project, records, definitions, unpinned, |_| Entry::Plain),
            || device_helpers(program, records, definitions),
        );

        let at = |site: &Site| declarations.at(site.node.module, site.range.start());
        let imports = records.iter().flat_map(|record| &record.edges);
        let imports = imports.filter(|edge| {
            edge.target.start.is_none() && at(&edge.site).is_some_and(|own| own.is_specific)
        });
        let shared: FxHashSet<_> = imports.map(|edge| edge.target.module).collect();
        let passed = |edge: &Edge| {
            // A package is imported on the way to its modules, whatever they are for.
            let is_package =
                edge.target.start.is_none() && project[edge.target.module].is_package();
            let from = edge.site.node;
            // To export a device helper, or to list it in a table, compiles it for no GPU.
            let is_listing = !edge.runs && from.start.is_none() && helpers.contains(&edge.target);
            match at(&edge.site).filter(|_| !is_package) {
                Some(own) if !own.is_specific && is_listing => {
                    Extent { certain: EnvSet::EMPTY, ..unpinned(edge).within(&own.envs) }
                }
                Some(own)
                    if !own.is_specific
                        && (shared.contains(&from.module) || helpers.contains(&from)) =>
                {
                    up_to_callers(unpinned(edge).within(&own.envs), &edge.site)
                }
                Some(own) => unpinned(edge).within(&own.envs),
                None => unpinned(edge),
            }
        };
        let declared = Reach::solve(project, records, definitions, passed, |node| {
            match declarations.at(node.module, node.start.unwrap_or_default()) {
                Some(own) if own.is_specific => Entry::Granted(gated.of_node(node)),
                // Kernels of different families share the module, and each takes what suits it.
                _ if node.start.is_some() && shared.contains(&node.module) => Entry::Doubted,
                _ if helpers.contains(&node) => Entry::Doubted,
                _ => Entry::Plain,
            }
        });
        let mut reach =
            Self { declarations, gated, declared, shared, helpers, called: FxHashMap::default() };
        reach.follow_calls(project, records);
        reach
    }

    fn follow_calls(&mut self, project: &Project, records: &[&Record]) {
        let is_followed = |edge: &&Edge| {
            let Node { module, start } = edge.target;
            edge.runs
                && project.binds(edge.site.node.module, module)
                && start.is_some_and(|at| self.declarations.at(module, at).is_none())
        };
        let calls =
            records.iter().flat_map(|record| &record.edges).filter(is_followed).collect_vec();
        let by_caller = calls.iter().copied().into_group_map_by(|edge| edge.site.node);
        let mut work = calls;
        while let Some(edge) = work.pop() {
            let extent = self.of(&edge.site);
            let known = self.called.entry(edge.target).or_default();
            let grown = extent.or(known);
            if grown != *known {
                *known = grown;
                work.extend(by_caller.get(&edge.target).into_iter().flatten());
            }
        }
    }

    pub(super) fn is_helper(&self, node: Node) -> bool {
        self.helpers.contains(&node)
    }

    pub(super) fn declaration(&self, site: &Site) -> Option<&Declaration> {
        self.declarations.at(site.node.module, site.range.start())
    }

    pub(super) fn of(&self, site: &Site) -> Extent {
        match self.declaration(site) {
            Some(Declaration { envs, is_specific: true }) => self.gated.of(site).within(envs),
            Some(Declaration { envs, .. })
                if self.shared.contains(&site.node.module) || self.is_helper(site.node) =>
            {
                up_to_callers(self.declared.of(site).within(envs), site)
            }
            Some(Declaration { envs, .. }) => self.declared.of(site).within(envs),
            None => {
                let called = self.called.get(&site.node).cloned().unwrap_or_default();
                up_to_callers(called.and(&Extent::of(site)), site)
            }
        }
    }

    /// Where a site may run, counting undeclared code as being for any architecture.
    pub(super) fn possible(&self, site: &Site) -> EnvSet {
        let is_declared = self.declaration(site).is_some();
        let extent = if is_declared { self.of(site) } else { self.declared.of(site) };
        extent.possible
    }
}

/// Where gates let code run if others import the public modules directly. A gate before one import
/// says nothing of what else the module is for, unless its name does.
///
/// ```python
/// if major == 9:
///     from library.attention import hopper_forward   # beside `blackwell_forward`
/// ```
pub(super) fn with_outside_importers(exploration: &Exploration) -> Reach {
    let (program, records) = (&exploration.program, &exploration.records().collect_vec());
    let project = program.project;
    let edges = records.iter().flat_map(|record| &record.edges);
    let imports = edges.filter(|edge| {
        edge.target.start.is_none() && !is_outsider(project, edge.site.node, edge.target)
    });
    let imports: FxHashMap<Node, &Site> = imports.map(|edge| (edge.target, &edge.site)).collect();
    let is_general = |module| {
        let mut path = project.ancestry(module).take_while(|it| project.is_in_package(*it));
        project.is_public(module) && !path.any(|it| names::mentions_hardware(&project[it].name))
    };
    let passed = unpinned(program.timeline.universe(), records);
    Reach::solve(project, records, &exploration.definitions(), passed, |node| {
        match imports.get(&node).filter(|_| is_general(node.module)) {
            Some(site) => {
                let (module, range) = (site.node.module, site.range);
                let test = DoubtSource { module, range, reason: Reason::OutsideImporter };
                Entry::Granted(Extent::doubted(test))
            }
            None => Entry::Plain,
        }
    })
}

/// What each edge lets through. A kernel that is compiled for a target of its own runs only there.
fn unpinned(universe: &Universe, records: &[&Record]) -> impl Fn(&Edge) -> Extent + use<> {
    let mut pinned: FxHashMap<(Node, Node), EnvSet> = FxHashMap::default();
    for pin in records.iter().flat_map(|record| &record.gates.pins) {
        let running = universe.with_targets(|gpu| pin.target.runs_on(gpu));
        if let Some(kernel) = pin.kernel {
            *pinned.entry((pin.site.node, kernel)).or_default() |= &running;
        }
    }
    move |edge| match pinned.get(&(edge.site.node, edge.target)) {
        Some(running) => attempted(&edge.site).within(running),
        None => attempted(&edge.site),
    }
}

/// To try a kernel, and fall back if it does not compile, is a gate too.
fn attempted(site: &Site) -> Extent {
    if !site.caught.contains(Exception::Other) {
        return Extent::ALL;
    }
    let test = DoubtSource { module: site.node.module, range: site.range, reason: Reason::Caught };
    Extent { possible: EnvSet::ALL, certain: EnvSet::EMPTY, doubted_by: Some(test) }
}

/// Which way a shared helper's condition goes is up to each of its callers.
fn up_to_callers(mut extent: Extent, site: &Site) -> Extent {
    extent.certain -= &site.conditional;
    extent
}
