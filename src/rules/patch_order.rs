//! Works out which code runs after a monkeypatch, from the order of imports and calls.
//!
//! ```python
//! from . import ops      # its top level runs too early; its functions are called later
//! from . import compat   # patches `cute.core.ThrMma`
//! from . import gemm     # all of it runs after the patch
//! ```

use std::collections::HashMap;

use itertools::Itertools;
use ruff_python_ast::StmtIf;
use ruff_text_size::{Ranged, TextRange, TextSize};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Edge, Node, Record, Site};
use crate::closure::closure;
use crate::project::{ModuleId, Project};
use crate::syntax::{self, Surroundings};

/// Parts of the words in a test that only skips a patch which is in place, or which no kernel needs.
const NO_OPTION: [&str; 9] = [
    "attr",
    "patched",
    "applied",
    "installed",
    "none",
    "available",
    "cuda",
    "type_checking",
    "__name__",
];

/// The project's edges and definitions, by their ends.
pub(super) struct CallGraph {
    outgoing: HashMap<Node, Vec<Step>>,
    incoming: HashMap<Node, Vec<Step>>,
    containers: FxHashMap<Node, Node>,
    contents: HashMap<Node, Vec<Node>>,
}

/// An edge, with the place in its source at which it is taken.
#[derive(PartialEq)]
struct Step {
    source: Node,
    start: TextSize,
    target: Node,
}

impl Step {
    fn of(edge: &Edge) -> Self {
        Self { source: edge.site.node, start: edge.site.range.start(), target: edge.target }
    }
}

/// The code that one patch precedes.
#[derive(Default)]
pub(super) struct AfterPatch {
    /// The nodes that run the patch, each with the place from which it has run.
    from: FxHashMap<Node, TextSize>,
    /// The nodes that start after it.
    whole: FxHashSet<Node>,
    /// The modules whose functions are called after it, though their top levels may run before.
    loaded: FxHashSet<ModuleId>,
    /// Some code in the project imports or calls the code that patches.
    pub(super) is_ever_run: bool,
}

impl AfterPatch {
    pub(super) fn covers(&self, site: &Site) -> bool {
        self.covers_place(site.node, site.range.start())
    }

    fn covers_place(&self, node: Node, place: TextSize) -> bool {
        self.from.get(&node).is_some_and(|start| *start < place)
            || self.whole.contains(&node)
            || node.start.is_some() && self.loaded.contains(&node.module)
    }
}

impl CallGraph {
    pub(super) fn new(project: &Project, record: &Record) -> Self {
        let edges = || {
            record
                .edges
                .iter()
                .filter(|edge| project.binds(edge.site.node.module, edge.target.module))
        };
        Self {
            outgoing: edges().map(Step::of).into_group_map_by(|edge| edge.source),
            incoming: record
                .edges
                .iter()
                .filter(|edge| edge.runs)
                .map(Step::of)
                .into_group_map_by(|edge| edge.target),
            containers: record.definitions.iter().map(|one| (one.node, one.site.node)).collect(),
            contents: record
                .definitions
                .iter()
                .map(|one| (one.site.node, one.node))
                .into_group_map(),
        }
    }

    pub(super) fn after(&self, project: &Project, record: &Record, patch: &Site) -> AfterPatch {
        let imports = record.edges.iter().filter(|edge| {
            edge.target == patch.node
                && edge.target.start.is_none()
                && edge.site.node.start.is_none()
        });
        let optional =
            imports.filter(|edge| optional_branch(project, record, &edge.site).is_some());
        let from = self.runners(patch, &optional.map(Step::of).collect_vec());
        let tops = from.keys().filter(|node| node.start.is_none()).copied().collect_vec();
        let edges_from = |node: &Node| self.outgoing.get(node).into_iter().flatten();
        let early = from
            .iter()
            .flat_map(|(node, start)| edges_from(node).filter(|edge| edge.start < *start));
        let early = self.imported_by(
            early
                .map(|edge| edge.target)
                .filter(|node| node.start.is_none() && !from.contains_key(node))
                .collect(),
        );
        let mut work = Vec::new();
        for (node, start) in &from {
            work.extend(
                edges_from(node).filter(|edge| edge.start > *start).map(|edge| edge.target),
            );
            work.extend(self.contents.get(node).into_iter().flatten());
            // What one method of a class sets up, the others use.
            work.extend(self.containers.get(node).filter(|container| container.start.is_some()));
        }
        // A package runs before its modules, and a `conftest.py` before the tests beside it.
        let folders: FxHashSet<ModuleId> = tops
            .iter()
            .filter_map(|top| {
                let module = &project[top.module];
                if module.name == "conftest" {
                    module.parent
                } else {
                    module.is_package().then_some(top.module)
                }
            })
            .collect();
        let inside = project
            .files()
            .map(|(module, _)| module)
            .filter(|module| project.ancestry(*module).any(|above| folders.contains(&above)));
        work.extend(inside.map(Node::top));
        let mut whole = FxHashSet::default();
        while let Some(node) = work.pop() {
            let has_begun =
                node.start.is_none() && (from.contains_key(&node) || early.contains(&node));
            if !has_begun && node != patch.node && whole.insert(node) {
                work.extend(edges_from(&node).map(|edge| edge.target));
                work.extend(self.contents.get(&node).into_iter().flatten());
            }
        }
        let loaded = self.imported_by(tops).into_iter().map(|node| node.module).collect();
        let mut calls = self.incoming.get(&patch.node).into_iter().flatten();
        let is_ever_run = calls.any(|call| call.source != patch.node);
        let mut after = AfterPatch { from, whole, loaded, is_ever_run };
        self.drop_bypassed(project, &mut after);
        after
    }

    /// Takes out the functions that some other function calls without having run the patch.
    fn drop_bypassed(&self, project: &Project, after: &mut AfterPatch) {
        let mut work = after.whole.iter().copied().filter(|it| it.start.is_some()).collect_vec();
        while let Some(node) = work.pop() {
            let mut calls = self.incoming.get(&node).into_iter().flatten();
            let is_bypassed = calls.any(|call| {
                call.source.start.is_some()
                    && project.binds(call.source.module, node.module)
                    && !after.covers_place(call.source, call.start)
            });
            if is_bypassed && after.whole.remove(&node) {
                let callees = self.outgoing.get(&node).into_iter().flatten().map(|it| it.target);
                work.extend(callees.filter(|callee| callee.start.is_some()));
            }
        }
    }

    /// The nodes that import or call the patch, directly or not, with the first place that does.
    fn runners(&self, patch: &Site, optional: &[Step]) -> FxHashMap<Node, TextSize> {
        let mut from = FxHashMap::from_iter([(patch.node, patch.range.end())]);
        let mut work = vec![patch.node];
        while let Some(node) = work.pop() {
            for edge in self
                .incoming
                .get(&node)
                .into_iter()
                .flatten()
                .filter(|edge| edge.source != patch.node && !optional.contains(edge))
            {
                let start = from.entry(edge.source).or_insert_with(|| {
                    work.push(edge.source);
                    edge.start
                });
                *start = edge.start.min(*start);
            }
        }
        from
    }

    /// These top levels, and all that they import.
    fn imported_by(&self, tops: Vec<Node>) -> FxHashSet<Node> {
        closure(tops, |node| {
            let targets = self.outgoing.get(&node).into_iter().flatten().map(|edge| edge.target);
            targets.filter(|target| target.start.is_none())
        })
    }
}

/// The branch that holds a site, if an ordinary condition can skip that.
///
/// ```python
/// if os.environ.get("PATCH_DSL"): cute.make_fragment = cute.make_rmem_tensor
/// ```
pub(super) fn optional_branch(
    project: &Project,
    record: &Record,
    site: &Site,
) -> Option<TextRange> {
    if site.conditional.is_empty() {
        return None;
    }
    let (module, file) = (site.node.module, project.file(site.node.module));
    let around = Surroundings::of(file.body(), site.range);
    let own = around.statements.iter().rev().take_while(|it| !it.is_function_def_stmt());
    let is_ordinary = |branch: &&StmtIf| {
        let test = branch.test.range();
        let is_guard = record.tests.iter().any(|it| it.module == module && it.range == test);
        let mut words = syntax::words(&file.source.text[test]);
        !is_guard && !words.any(|word| NO_OPTION.iter().any(|it| word.to_lowercase().contains(it)))
    };
    own.filter_map(|statement| statement.as_if_stmt()).find(is_ordinary).map(Ranged::range)
}
