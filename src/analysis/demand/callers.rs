//! Goes from a use back towards the entry points, and runs the code on the way.
//!
//! A node is **open** if it runs in every environment. One unguarded way from an entry point shows
//! that, so the search stops at the first. For any other node, every way to it is followed.
//!
//! ```python
//! def forward(x): return _launch(x)   # opens `_launch`: other files need not be searched for it
//! def fast(x):
//!     if NEW: return _fused(x)        # `_fused` may have unguarded callers elsewhere
//! ```

use std::collections::VecDeque;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Exploration;
use super::goals::Goal;
use super::spellers::{Viewer, viewers_of_global};
use crate::analysis::reach::{Extent, is_outsider};
use crate::analysis::{Node, Record};
use crate::project::Project;

/// The part of the project's call graph that has been run.
struct Graph<'a> {
    project: &'a Project,
    vertices: FxHashMap<Node, Vertex>,
    /// The nodes that were taken for entry points, and have been referred to since.
    is_stale: bool,
}

#[derive(Default)]
struct Vertex {
    name: Option<Name>,
    container: Option<Node>,
    is_function: bool,
    /// Something other than the edges into it keeps it from running everywhere.
    is_narrowed: bool,
    /// The nodes that refer to it, each with whether it does so under no guard.
    referrers: Vec<(Node, bool)>,
    /// The files that are still to be searched for referrers, once that has begun.
    unsearched: Option<VecDeque<Viewer>>,
    is_open: Option<bool>,
    is_entry: bool,
    has_all_ways: bool,
}

impl Graph<'_> {
    fn vertex(&mut self, node: Node) -> &mut Vertex {
        self.vertices.entry(node).or_default()
    }

    fn add(&mut self, record: &Record) {
        for definition in &record.definitions {
            let vertex = self.vertex(definition.node);
            (vertex.name, vertex.container) =
                (Some(definition.name.clone()), Some(definition.site.node));
            vertex.is_function = !definition.is_class;
            vertex.is_narrowed |= Extent::of(&definition.site) != Extent::ALL;
        }
        let modules = record.completions.iter().map(|(module, ..)| module);
        let modules = modules.chain(record.uncollected.iter().map(|(module, _)| module));
        let classes = record.gates.presumptions.iter().map(|(node, _)| *node);
        let pinned = record.gates.pins.iter().filter_map(|pin| pin.kernel);
        for node in modules.map(|module| Node::top(*module)).chain(classes).chain(pinned) {
            self.vertex(node).is_narrowed = true;
        }
        for node in &record.table_rows {
            self.vertex(*node).is_narrowed = true;
        }
        for edge in &record.edges {
            let (from, to) = (edge.site.node, edge.target);
            if is_outsider(self.project, from, to) {
                continue;
            }
            let referrer =
                (from, Extent::of(&edge.site) == Extent::ALL && !edge.site.caught.is_any());
            let vertex = self.vertices.entry(to).or_default();
            if vertex.referrers.last() != Some(&referrer) {
                vertex.referrers.push(referrer);
                self.is_stale |= vertex.is_entry;
            }
        }
    }

    fn container(&self, node: Node) -> Option<Node> {
        if node.start.is_some() {
            return self.vertices.get(&node)?.container;
        }
        let mut above = self.project.ancestry(node.module).skip(1);
        above.find(|module| self.project[*module].is_package()).map(Node::top)
    }

    fn is_within(&self, node: Node, outer: Node) -> bool {
        std::iter::successors(Some(node), |node| self.container(*node)).contains(&outer)
    }

    /// The files whose code may refer to a node, and the words that it would use.
    fn viewers(&self, node: Node) -> Vec<Viewer> {
        let project = self.project;
        let Some(Vertex { name: Some(name), container: Some(container), .. }) =
            self.vertices.get(&node)
        else {
            let inside = project.descendants(node.module).into_iter();
            let imports = inside.flat_map(|module| project.importers_of(module));
            let imports =
                imports.filter(|it| !project.ancestry(it.importer).contains(&node.module));
            return imports.map(|import| (import.importer, import.spelling.clone())).collect();
        };
        let Some(Vertex { name: Some(class), is_function, .. }) = self.vertices.get(container)
        else {
            return viewers_of_global(project, node.module, name);
        };
        if *is_function {
            return Vec::new();
        }
        // A special method is called through the name of its class, and any other through its own,
        // on an object that may have come from anything in the module.
        let mut viewers = viewers_of_global(project, node.module, class);
        if !name.starts_with("__") {
            let importers = project.importers_of(node.module).map(|import| import.importer);
            let files = viewers.iter().map(|(file, _)| *file).chain(importers);
            viewers = files.unique().map(|file| (file, name.clone())).collect();
        } else {
            viewers.push((node.module, name.clone()));
        }
        viewers
    }
}

/// One search, with what it has learned.
struct Search<'s, 'a> {
    exploration: &'s mut Exploration<'a>,
    graph: Graph<'a>,
}

impl Exploration<'_> {
    /// Runs as much code as it takes to meet the goals. Returns whether any was needed.
    pub(in crate::analysis) fn find_callers(&mut self, goals: &[(Node, Goal)]) -> bool {
        let before = (self.has_run.len(), self.tops.len());
        let mut graph =
            Graph { project: self.project(), vertices: FxHashMap::default(), is_stale: true };
        self.records().for_each(|record| graph.add(record));
        let mut search = Search { exploration: self, graph };
        while std::mem::take(&mut search.graph.is_stale) {
            for vertex in search.graph.vertices.values_mut() {
                (vertex.is_open, vertex.is_entry, vertex.has_all_ways) = (None, false, false);
            }
            for &(node, goal) in goals {
                search.meet(node, goal);
            }
        }
        before != (self.has_run.len(), self.tops.len())
    }
}

impl Search<'_, '_> {
    fn meet(&mut self, node: Node, goal: Goal) {
        match goal {
            Goal::Reach => {}
            Goal::Referrers => while self.search_next_file(node) {},
            Goal::Ways => self.find_all_ways(node),
        }
        self.is_open(node);
    }

    fn find_all_ways(&mut self, start: Node) {
        let mut work = vec![start];
        while let Some(node) = work.pop() {
            if !std::mem::replace(&mut self.graph.vertex(node).has_all_ways, true) {
                while self.search_next_file(node) {}
                work.extend(self.graph.vertex(node).referrers.iter().map(|(from, _)| *from));
                work.extend(self.graph.container(node));
            }
        }
    }

    fn is_open(&mut self, node: Node) -> bool {
        if let Some(known) = self.graph.vertex(node).is_open {
            return known;
        }
        // A cycle opens nothing. Its members are searched further than they may need.
        self.graph.vertex(node).is_open = Some(false);
        let is_defined = self.graph.container(node).is_none_or(|container| self.is_open(container));
        let is_open = self.has_open_way(node) && is_defined && !self.graph.vertex(node).is_narrowed;
        self.graph.vertex(node).is_open = Some(is_open);
        is_open
    }

    /// Whether nothing refers to the node, or an open node does so under no guard.
    fn has_open_way(&mut self, node: Node) -> bool {
        let (mut tried, mut guarded, mut is_entry) = (0, Vec::new(), true);
        let may_stop = !self.graph.vertex(node).is_narrowed || node.start.is_none();
        loop {
            while let Some(&(from, is_unguarded)) = self.graph.vertex(node).referrers.get(tried) {
                tried += 1;
                if self.graph.is_within(from, node) {
                    continue;
                }
                is_entry = false;
                if !is_unguarded {
                    guarded.push(from);
                } else if self.is_open(from) && may_stop {
                    return true;
                }
            }
            if !self.search_next_file(node) {
                break;
            }
        }
        self.graph.vertex(node).is_entry = is_entry;
        for from in guarded {
            self.is_open(from);
        }
        is_entry
    }

    /// Runs the code of one more file that may refer to a node. Returns whether there was one.
    fn search_next_file(&mut self, node: Node) -> bool {
        if self.graph.vertex(node).unsearched.is_none() {
            self.exploration.program.load(node.module);
            self.exploration
                .run_functions(node.module, Vec::new(), |record| self.graph.add(record));
            self.graph.vertex(node).unsearched = Some(self.files_to_search(node));
        }
        let Some((file, word)) =
            self.graph.vertex(node).unsearched.as_mut().and_then(VecDeque::pop_front)
        else {
            return false;
        };
        let spellers = self.exploration.spellers(file, &word);
        self.exploration.run_functions(file, spellers, |record| self.graph.add(record));
        true
    }

    /// The cheapest come first.
    fn files_to_search(&self, node: Node) -> VecDeque<Viewer> {
        let Exploration { program, exhausted, .. } = &self.exploration;
        let mut seen = FxHashSet::default();
        let viewers = self.graph.viewers(node).into_iter().filter(|viewer| {
            !exhausted.contains(&viewer.0)
                && !is_outsider(program.project, Node::top(viewer.0), node)
                && seen.insert(viewer.clone())
        });
        let cost = |(file, _): &Viewer| {
            (program.summary(*file).is_none(), program.project.file(*file).size)
        };
        viewers.sorted_by_key(cost).collect()
    }
}
