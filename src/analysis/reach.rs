//! Works out where each module, class and function can run, from the code that leads to it.
//!
//! Whatever nothing in the project refers to is an entry point, and runs wherever its container
//! does. The rest runs only where it is imported or mentioned, so one guard can protect a module.

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::uses::{Doubt, DoubtSource, Reason, Visibility};
use super::{Definition, Edge, Node, Record, Site};
use crate::packages::EnvSet;
use crate::project::Project;

/// How many of a node's latest edges a new one is compared with.
const RECENT_EDGES: usize = 8;

pub(crate) struct Reach {
    indexes: FxHashMap<Node, usize>,
    vertices: Vec<Vertex>,
}

/// Where something can run, and the part of that which is free of doubt.
#[derive(Clone, Default)]
pub(crate) struct Extent {
    pub(crate) possible: EnvSet,
    pub(crate) certain: EnvSet,
    /// A test that casts the doubt.
    pub(crate) doubted_by: Option<DoubtSource>,
}

/// How code outside the project gets to a node.
pub(super) enum Entry {
    /// Everywhere, if nothing in the project leads to it.
    Plain,
    /// Likewise, but in doubt.
    Doubted,
    /// Here, whatever leads to it.
    Granted(Extent),
}

#[derive(Default)]
struct Vertex {
    container: Option<usize>,
    /// Where its container gets to define it.
    defined: Extent,
    contents: Vec<usize>,
    edges: Vec<(usize, Extent)>,
    /// Where it runs as an entry point, if that is not everywhere.
    as_entry: Option<Box<Extent>>,
    /// What entry points and edges have brought so far. `None` until something leads here.
    incoming: Option<Extent>,
    extent: Option<Extent>,
}

impl Extent {
    pub(super) const ALL: Self =
        Self { possible: EnvSet::ALL, certain: EnvSet::ALL, doubted_by: None };

    /// Everywhere, but nowhere for certain.
    pub(super) fn doubted(test: DoubtSource) -> Self {
        Self { possible: EnvSet::ALL, certain: EnvSet::EMPTY, doubted_by: Some(test) }
    }

    fn new(reach: &EnvSet, doubt: &Doubt) -> Self {
        Self { possible: reach.clone(), certain: reach - &doubt.envs, doubted_by: doubt.test }
    }

    pub(super) fn of(site: &Site) -> Self {
        Self::new(&site.reach, &site.doubt)
    }

    pub(super) fn within(self, envs: &EnvSet) -> Self {
        Self { possible: self.possible & envs, certain: self.certain & envs, ..self }
    }

    pub(super) fn and(&self, inner: &Self) -> Self {
        let doubted_by = inner.doubt().or(self.doubt());
        Self {
            possible: &self.possible & &inner.possible,
            certain: &self.certain & &inner.certain,
            doubted_by,
        }
    }

    pub(super) fn or(&self, other: &Self) -> Self {
        let doubted_by = self.doubt().or(other.doubt());
        Self {
            possible: &self.possible | &other.possible,
            certain: &self.certain | &other.certain,
            doubted_by,
        }
    }

    fn doubt(&self) -> Option<DoubtSource> {
        self.doubted_by.filter(|_| self.possible != self.certain)
    }
}

impl PartialEq for Extent {
    fn eq(&self, other: &Self) -> bool {
        self.possible == other.possible && self.certain == other.certain
    }
}

/// Whether an edge comes from a test, or from another library. Their guards bind nobody else.
pub(super) fn is_outsider(project: &Project, from: Node, to: Node) -> bool {
    from.module != to.module
        && (!project.binds(from.module, to.module)
            || to.start.is_none()
                && project.is_top_package(to.module)
                && project.is_in_package(from.module))
}

impl Reach {
    /// `passed` narrows each edge.
    pub(super) fn solve(
        project: &Project,
        records: &[&Record],
        definitions: &[&Definition],
        passed: impl Fn(&Edge) -> Extent,
        entry: impl Fn(Node) -> Entry,
    ) -> Self {
        // To grow the list of vertices by even one would hold it in memory twice.
        let receivers: usize = records.iter().map(|it| it.hidden_methods.len()).sum();
        let room = project.ids().count() + definitions.len() + receivers;
        let indexes = FxHashMap::with_capacity_and_hasher(room, FxBuildHasher);
        let mut reach = Self { indexes, vertices: Vec::with_capacity(room) };
        reach.add_containers(project, records, definitions);
        for (node, doubt) in records.iter().flat_map(|record| &record.gates.presumptions) {
            if let Some(at) = reach.indexes.get(node) {
                reach.vertices[*at].as_entry = Some(Extent::new(&EnvSet::ALL, doubt).into());
            }
        }
        let mut entries = reach.add_edges(project, records, passed);
        let mut granted = Vec::new();
        for (node, at) in &reach.indexes {
            match entry(*node) {
                Entry::Plain => {}
                Entry::Doubted => {
                    reach.vertices[*at].as_entry =
                        Some(Extent { certain: EnvSet::EMPTY, ..Extent::ALL }.into());
                }
                Entry::Granted(extent) => {
                    reach.vertices[*at].as_entry = Some(extent.into());
                    granted.push(*at);
                }
            }
        }
        entries.extend(granted.into_iter().sorted_unstable());
        reach.add_receivers(records, &entries);
        reach.enter(entries);
        // What is left is referred to only from cycles that nothing else leads into.
        while let entries @ [_, ..] = &reach.unreached_sources()[..] {
            reach.enter(entries.to_vec());
        }
        reach
    }

    /// The same for the whole project. A function that other code can call may also run where the
    /// project's own callers are kept away by their guards.
    pub(super) fn with_outside_callers(
        project: &Project,
        record: &Record,
        passed: impl Fn(&Edge) -> Extent,
    ) -> Self {
        let definitions = record.definitions.iter().collect_vec();
        let mut reach = Self::solve(project, &[record], &definitions, passed, |_| Entry::Plain);
        reach.open_to_others(record, |definition| {
            let module = definition.node.module;
            let is_open = match definition.visibility {
                Visibility::Private => false,
                Visibility::Public => {
                    project.is_public(module)
                        || project.is_exported_lazily(module, &definition.name)
                }
                Visibility::Registered => !project.is_auxiliary(module),
            };
            is_open.then_some(EnvSet::ALL)
        });
        let mut callable: FxHashMap<Node, EnvSet> = FxHashMap::default();
        for (site, target) in &record.possible_calls {
            if !is_outsider(project, site.node, *target) {
                *callable.entry(*target).or_default() |= &reach.of(site).possible;
            }
        }
        reach.open_to_others(record, |definition| {
            let is_public = definition.visibility == Visibility::Public;
            let class = || callable.get(&definition.site.node).filter(|_| is_public);
            callable.get(&definition.node).or_else(class).cloned()
        });
        reach
    }

    /// Lets the definitions that guards have narrowed run in more environments, but in doubt.
    fn open_to_others(&mut self, record: &Record, also: impl Fn(&Definition) -> Option<EnvSet>) {
        let mut opened = Vec::new();
        for definition in &record.definitions {
            let Some(&at) = self.indexes.get(&definition.node) else { continue };
            if let Some(incoming) = &mut self.vertices[at].incoming
                && !incoming.possible.is_all()
                && let Some(envs) = also(definition)
            {
                let (module, range) = (definition.node.module, definition.site.range);
                let test = DoubtSource { module, range, reason: Reason::OutsideCaller };
                *incoming = incoming.or(&Extent::doubted(test).within(&envs));
                opened.push(at);
            }
        }
        self.spread(opened);
    }

    /// Where the program gets to a site.
    pub(crate) fn of(&self, site: &Site) -> Extent {
        self.of_node(site.node).and(&Extent::of(site))
    }

    pub(super) fn of_node(&self, node: Node) -> Extent {
        self.indexes.get(&node).and_then(|at| self.vertices[*at].extent.clone()).unwrap_or_default()
    }

    /// The nodes that run elsewhere than in another solution, each with where it runs in this one.
    pub(super) fn differences(&self, other: &Self) -> FxHashMap<Node, Extent> {
        let extents = self.indexes.keys().map(|node| (*node, self.of_node(*node)));
        extents.filter(|(node, extent)| *extent != other.of_node(*node)).collect()
    }

    fn index(&mut self, node: Node) -> usize {
        *self.indexes.entry(node).or_insert_with(|| {
            self.vertices.push(Vertex::default());
            self.vertices.len() - 1
        })
    }

    fn contain(&mut self, container: Option<Node>, node: Node, defined: &Extent) {
        let (container, at) = (container.map(|node| self.index(node)), self.index(node));
        self.vertices[at].defined = self.vertices[at].defined.or(defined);
        if let (Some(container), None) = (container, self.vertices[at].container) {
            self.vertices[at].container = Some(container);
            self.vertices[container].contents.push(at);
        }
    }

    fn add_containers(
        &mut self,
        project: &Project,
        records: &[&Record],
        definitions: &[&Definition],
    ) {
        let completions = records
            .iter()
            .flat_map(|record| &record.completions)
            .map(|(module, envs, doubt)| (*module, Extent::new(envs, doubt)));
        let completions: FxHashMap<_, _> = completions.collect();
        let completed = |module| completions.get(&module).cloned().unwrap_or(Extent::ALL);
        let mut uncollected: FxHashMap<_, EnvSet> = FxHashMap::default();
        for (module, envs) in records.iter().flat_map(|record| &record.uncollected) {
            *uncollected.entry(*module).or_default() |= envs;
        }
        for (module, _) in project.files() {
            let collected = uncollected.get(&module).map_or(EnvSet::ALL, |envs| !envs);
            let package =
                project.ancestry(module).skip(1).find(|above| project[*above].is_package());
            self.contain(
                package.map(Node::top),
                Node::top(module),
                &package.map_or(Extent::ALL, completed).within(&collected),
            );
        }
        for definition in definitions {
            let defined = Extent::of(&definition.site).and(&completed(definition.node.module));
            self.contain(Some(definition.site.node), definition.node, &defined);
        }
    }

    /// Returns the entry points.
    fn add_edges(
        &mut self,
        project: &Project,
        records: &[&Record],
        passed: impl Fn(&Edge) -> Extent,
    ) -> Vec<usize> {
        let mut is_entry = vec![true; self.vertices.len()];
        let runs =
            records.iter().flat_map(|it| it.edges.chunk_by(|a, b| a.site.node == b.site.node));
        for edges in runs {
            let source = edges[0].site.node;
            let Some(&from) = self.indexes.get(&source) else { continue };
            for edge in edges {
                let Some(&to) = self.indexes.get(&edge.target) else { continue };
                let mut outward =
                    std::iter::successors(Some(from), |at| self.vertices[*at].container);
                if is_outsider(project, source, edge.target) || outward.contains(&to) {
                    continue;
                }
                let extent = Extent::of(&edge.site).and(&passed(edge));
                let known = &mut self.vertices[from].edges;
                let mut latest = known.iter().rev().take(RECENT_EDGES);
                if !latest.any(|(target, way)| *target == to && *way == extent) {
                    known.push((to, extent));
                }
                is_entry[to] = false;
            }
        }
        is_entry.into_iter().positions(|is_entry| is_entry).collect()
    }

    /// Puts a vertex between a class and each method that a subclass hides. It stands for the objects
    /// that have the method, so all leads to it that leads to the class, except those subclasses.
    fn add_receivers(&mut self, records: &[&Record], entries: &[usize]) {
        let hidden =
            records.iter().flat_map(|record| &record.hidden_methods).filter_map(|hidden| {
                let at = |node| self.indexes.get(&node).copied();
                Some(((at(hidden.base)?, at(hidden.method)?), at(hidden.subclass)?))
            });
        let hidden = hidden.into_group_map();
        let bases: FxHashSet<usize> = hidden.keys().map(|(base, _)| *base).collect();
        let edges = self.vertices.iter().enumerate().flat_map(|(from, vertex)| {
            let to_bases = vertex.edges.iter().filter(|(to, _)| bases.contains(to));
            to_bases.map(move |(to, extent)| (*to, (from, extent.clone())))
        });
        let ways = edges.into_group_map();
        let entered: FxHashSet<usize> =
            entries.iter().copied().filter(|entry| bases.contains(entry)).collect();
        for ((base, method), subclasses) in hidden.into_iter().sorted() {
            let others = ways.get(&base).into_iter().flatten();
            let others = others.filter(|(from, _)| !subclasses.contains(from)).collect_vec();
            // Code outside the project may use a class that the project only inherits from.
            if others.is_empty() || entered.contains(&base) {
                continue;
            }
            let receiver = self.vertices.len();
            self.vertices.push(Vertex {
                container: Some(base),
                defined: Extent::ALL,
                contents: vec![method],
                ..Vertex::default()
            });
            self.vertices[base].contents.push(receiver);
            self.vertices[method].container = Some(receiver);
            for (from, extent) in others {
                self.vertices[*from].edges.push((receiver, extent.clone()));
            }
        }
    }

    fn enter(&mut self, work: Vec<usize>) {
        for &entry in &work {
            let vertex = &mut self.vertices[entry];
            vertex.incoming = Some(vertex.as_entry.as_deref().cloned().unwrap_or(Extent::ALL));
        }
        self.spread(work);
    }

    /// Passes on what has come into these vertices, until nothing more changes.
    fn spread(&mut self, mut work: Vec<usize>) {
        while let Some(at) = work.pop() {
            let vertex = &self.vertices[at];
            let container =
                vertex.container.map_or(Some(&Extent::ALL), |at| self.vertices[at].extent.as_ref());
            let (Some(container), Some(incoming)) = (container, &vertex.incoming) else { continue };
            let extent = container.and(&vertex.defined).and(incoming);
            if vertex.extent.as_ref() == Some(&extent) {
                continue;
            }
            work.extend(&vertex.contents);
            let edges = std::mem::take(&mut self.vertices[at].edges);
            for (target, edge) in &edges {
                let known = &mut self.vertices[*target].incoming;
                let grown = Some(extent.and(edge).or(&known.clone().unwrap_or_default()));
                if *known != grown {
                    *known = grown;
                    work.push(*target);
                }
            }
            self.vertices[at].edges = edges;
            self.vertices[at].extent = Some(extent);
        }
    }

    /// The outermost members of each unreached cycle that no other unreached code leads into.
    fn unreached_sources(&self) -> Vec<usize> {
        let is_unreached = |at: &usize| self.vertices[*at].extent.is_none();
        let mut graph = DiGraph::<usize, ()>::new();
        let nodes: FxHashMap<usize, NodeIndex> = (0..self.vertices.len())
            .filter(is_unreached)
            .map(|at| (at, graph.add_node(at)))
            .collect();
        for (at, from) in &nodes {
            let vertex = &self.vertices[*at];
            let targets = vertex.edges.iter().map(|(target, _)| target).chain(&vertex.contents);
            graph
                .extend_with_edges(targets.filter_map(|target| Some((*from, *nodes.get(target)?))));
        }
        let cycles = kosaraju_scc(&graph);
        let mut cycle_of = vec![0; graph.node_count()];
        for (number, cycle) in cycles.iter().enumerate() {
            for node in cycle {
                cycle_of[node.index()] = number;
            }
        }
        let mut is_source = vec![true; cycles.len()];
        for edge in graph.raw_edges() {
            let (from, to) = (cycle_of[edge.source().index()], cycle_of[edge.target().index()]);
            is_source[to] &= from == to;
        }
        let members = cycles
            .iter()
            .zip(is_source)
            .filter(|(_, is_source)| *is_source)
            .flat_map(|(cycle, _)| cycle);
        let is_outermost =
            |at: &usize| self.vertices[*at].container.is_none_or(|outer| !is_unreached(&outer));
        members.map(|node| graph[*node]).filter(is_outermost).collect()
    }
}
