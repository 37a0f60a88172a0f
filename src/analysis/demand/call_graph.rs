//! Who refers to whom, in the code that has been run so far.

use std::cell::RefCell;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::spellers::{Viewer, viewers_of_class, viewers_of_global};
use crate::analysis::reach::{Extent, is_outsider};
use crate::analysis::{Node, Record};
use crate::project::Project;

pub(super) struct CallGraph<'a> {
    project: &'a Project,
    vertices: FxHashMap<Node, Vertex>,
    class_viewers: RefCell<FxHashMap<Viewer, Vec<Viewer>>>,
    /// The nodes that a guard has been seen to lead to or to hold back, and that nobody has taken yet.
    pub(super) guarded: Vec<Node>,
    /// The nodes that have gained a referrer, likewise.
    pub(super) referred: Vec<Node>,
}

#[derive(Default)]
pub(super) struct Vertex {
    name: Option<Name>,
    container: Option<Node>,
    is_function: bool,
    /// Something other than the edges into it keeps it from running everywhere.
    pub(super) is_narrowed: bool,
    /// The nodes that refer to it, each with whether it does so under no guard.
    pub(super) referrers: Vec<(Node, bool)>,
    /// The nodes that it refers to or defines.
    pub(super) successors: Vec<Node>,
}

impl<'a> CallGraph<'a> {
    pub(super) fn new<'r>(
        project: &'a Project,
        records: impl Iterator<Item = &'r Record> + Clone,
    ) -> Self {
        let room = records.clone().map(|record| record.definitions.len() + 1).sum();
        let mut graph = Self {
            project,
            vertices: FxHashMap::with_capacity_and_hasher(room, FxBuildHasher),
            class_viewers: RefCell::default(),
            guarded: Vec::new(),
            referred: Vec::new(),
        };
        records.for_each(|record| graph.add(record));
        graph.referred.clear();
        graph
    }

    pub(super) fn vertex(&mut self, node: Node) -> &mut Vertex {
        self.vertices.entry(node).or_default()
    }

    pub(super) fn add(&mut self, record: &Record) {
        for definition in &record.definitions {
            let vertex = self.vertex(definition.node);
            (vertex.name, vertex.container) =
                (Some(definition.name.clone()), Some(definition.site.node));
            vertex.is_function = !definition.is_class;
            self.vertex(definition.site.node).successors.push(definition.node);
            if Extent::of(&definition.site) != Extent::ALL {
                self.narrow(definition.node);
            }
        }
        let modules = record.completions.iter().map(|(module, ..)| module);
        let modules = modules.chain(record.uncollected.iter().map(|(module, _)| module));
        let classes = record.gates.presumptions.iter().map(|(node, _)| *node);
        let pinned = record.gates.pins.iter().filter_map(|pin| pin.kernel);
        let rows = record.table_rows.iter().copied();
        for node in
            modules.map(|module| Node::top(*module)).chain(classes).chain(pinned).chain(rows)
        {
            self.narrow(node);
        }
        for edge in &record.edges {
            let (from, to, site) = (edge.site.node, edge.target, &edge.site);
            // A handler that did not narrow the edge counts only around traced code.
            let is_caught = site.caught.is_any()
                && self.project[to.module].file.as_ref().is_some_and(|file| file.is_user);
            let is_unguarded = site.reach.is_all() && site.doubt.envs.is_empty() && !is_caught;
            let referrer = (from, is_unguarded);
            if is_outsider(self.project, from, to)
                || self.vertex(to).referrers.last() == Some(&referrer)
            {
                continue;
            }
            self.vertex(to).referrers.push(referrer);
            self.vertex(from).successors.push(to);
            self.referred.push(to);
            self.guarded.extend((!referrer.1).then_some(to));
        }
    }

    fn narrow(&mut self, node: Node) {
        self.vertex(node).is_narrowed = true;
        self.guarded.push(node);
    }

    pub(super) fn container(&self, node: Node) -> Option<Node> {
        if node.start.is_some() {
            return self.vertices.get(&node)?.container;
        }
        let mut above = self.project.ancestry(node.module).skip(1);
        above.find(|module| self.project[*module].is_package()).map(Node::top)
    }

    pub(super) fn is_within(&self, node: Node, outer: Node) -> bool {
        std::iter::successors(Some(node), |node| self.container(*node)).contains(&outer)
    }

    /// Whether a node is a method that is called by its own name.
    pub(super) fn is_plain_method(&self, node: Node) -> bool {
        let name = self.vertices.get(&node).and_then(|vertex| vertex.name.as_ref());
        let container = self.container(node).and_then(|container| self.vertices.get(&container));
        name.is_some_and(|name| !name.starts_with("__"))
            && container.is_some_and(|class| class.name.is_some() && !class.is_function)
    }

    /// The files whose code may refer to a node, and the words that it would use.
    pub(super) fn viewers(&self, node: Node) -> Vec<Viewer> {
        let project = self.project;
        let Some(Vertex { name: Some(name), container: Some(container), .. }) =
            self.vertices.get(&node)
        else {
            let imports = project.imports_running(node.module);
            return imports.map(|import| (import.importer, import.spelling.clone())).collect();
        };
        let Some(Vertex { name: Some(class), is_function, .. }) = self.vertices.get(container)
        else {
            return viewers_of_global(project, node.module, name);
        };
        if *is_function {
            return Vec::new();
        }
        // A special method is called through the name of its class. Any other is called on an
        // object that may have come from anything in the module.
        let key = (node.module, class.clone());
        let search = || viewers_of_class(project, node.module, class);
        let mut viewers = self.class_viewers.borrow_mut().entry(key).or_insert_with(search).clone();
        if name.starts_with("__") {
            viewers.push((node.module, name.clone()));
            return viewers;
        }
        let importers = project.importers_of(node.module).map(|import| import.importer);
        let files = viewers.iter().map(|(file, _)| *file).chain(importers);
        let callers = files.unique().map(|file| (file, name.clone())).collect_vec();
        // Code that spells the class may hand an object of it to a caller that is out of sight.
        [callers, viewers].concat()
    }
}
