//! Chooses the code that is run. Most of a large project has nothing to do with the packages, and
//! is neither parsed nor interpreted.
//!
//! 1. The [`Seeds`] run. They are in the **users**, the files which name one of the packages.
//! 2. [`carriers`] follows what the users pass on, to the uses and guards in other files.
//! 3. [`handlers`] finds the `try` statements in other files that may catch a user's failure.
//! 4. [`callers`] follows each guard to the code behind it, and looks for ways around the guard.
//!
//! A module is **loaded** when its top level has run. The first step runs in parallel, on modules
//! that were loaded for it. The others run one function at a time, and load what it reads. So the
//! result does not depend on the number of threads.

mod call_graph;
mod callers;
mod carriers;
mod carrying;
mod handlers;
mod offers;
mod patches;
mod spellers;

use std::collections::BTreeMap;
use std::mem::take;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use self::callers::GATE_DISTANCE;
use self::offers::Offers;
use super::definitions::FunctionId;
use super::program::Program;
use super::run::Interpreter;
use super::{Definition, Node, Record, Seeds};
use crate::api::Timeline;
use crate::packages::EnvSet;
use crate::project::{ModuleId, Project};

/// Functions differ a thousandfold in length, so threads take only a few at a time.
const FUNCTIONS_PER_TASK: usize = 8;

/// The code that has been run so far, and what it did.
pub(super) struct Exploration<'a> {
    pub(super) program: Program<'a>,
    /// What the top levels did, in the order in which they finished.
    tops: Vec<Record>,
    /// What each function did that has run.
    bodies: BTreeMap<Node, Record>,
    offers: Offers,
    /// The nodes of which every referrer has run.
    fully_searched: FxHashSet<Node>,
    /// The modules of which every function has run.
    exhausted: FxHashSet<ModuleId>,
    /// How often each module's text has been searched.
    searches: FxHashMap<ModuleId, usize>,
}

impl<'a> Exploration<'a> {
    /// Loads the modules of the seeds, and what their code can ask for.
    pub(super) fn new(
        project: &'a Project,
        timeline: &'a Timeline,
        seeds: &'a Seeds,
        focus: &EnvSet,
    ) -> Self {
        let mut exploration = Self {
            program: Program::new(project, timeline, seeds, focus),
            tops: Vec::new(),
            bodies: BTreeMap::new(),
            offers: Offers::default(),
            fully_searched: FxHashSet::default(),
            exhausted: FxHashSet::default(),
            searches: FxHashMap::default(),
        };
        exploration.program.load_seeds();
        exploration.collect_tops(|_| {});
        exploration
    }

    fn project(&self) -> &'a Project {
        self.program.project
    }

    pub(super) fn run_seeds(&mut self) {
        let seeds = self.program.seeds;
        self.exhausted.extend(seeds.modules().iter().filter(|module| seeds.is_whole(**module)));
        let functions = seeds.modules().iter().flat_map(|it| self.program.functions_of(*it));
        let functions = functions.map(|id| self.program[*id].node);
        let mut due = functions.filter(|node| seeds.contains(*node)).collect_vec();
        // A guard around `package.module.function()` must be seen to lead there.
        while !due.is_empty() {
            self.run_again(&due);
            let missed = self
                .bodies
                .iter_mut()
                .flat_map(|(node, record)| record.unloaded.drain(..).map(|module| (*node, module)));
            let (readers, missed): (Vec<_>, Vec<_>) = missed.unzip();
            self.program.load_all(&missed);
            due = readers.into_iter().dedup().collect();
        }
    }

    /// Replaces what these functions did, in parallel.
    pub(super) fn run_again(&mut self, functions: &[Node]) {
        self.program.may_load = false;
        let program = &self.program;
        let run = |node: &Node| {
            Some((*node, Interpreter::run_body(program, program.function_at(*node)?)))
        };
        let records: Vec<_> =
            functions.par_iter().with_max_len(FUNCTIONS_PER_TASK).filter_map(run).collect();
        self.bodies.extend(records);
        self.program.may_load = true;
        self.collect_tops(|_| {});
    }

    /// Runs those functions that have not run yet, one after the other. `note` gets what each did,
    /// and what the modules did that were loaded since the last call.
    fn run_functions(&mut self, functions: &[FunctionId], mut note: impl FnMut(&Record)) {
        let program = &self.program;
        let fresh = functions.iter().copied().unique();
        let fresh = fresh.filter(|id| !self.has_run(program[*id].node)).collect_vec();
        let run = |id: &FunctionId| (program[*id].node, Interpreter::run_body(program, *id));
        let (records, ()) = rayon::join(
            || fresh.iter().map(run).collect_vec(),
            || fresh.iter().for_each(|id| program.parse_ahead_of(*id)),
        );
        self.collect_tops(&mut note);
        records.iter().map(|(_, record)| record).for_each(note);
        self.bodies.extend(records);
    }

    fn has_run(&self, function: Node) -> bool {
        self.bodies.contains_key(&function)
    }

    /// Takes over what the modules did that were loaded since the last call.
    fn collect_tops(&mut self, mut note: impl FnMut(&Record)) {
        let mut tops = self.program.take_top_records();
        let offered = self.offers.settle(&self.program, &mut tops);
        tops.extend(offered);
        tops.iter().for_each(&mut note);
        self.tops.append(&mut tops);
    }

    /// Runs the code that an earlier exploration found to know of the packages.
    pub(super) fn run_nodes(&mut self, nodes: &[Node]) {
        self.program
            .knowing
            .extend(nodes.iter().filter(|node| node.start.is_some()).map(|node| node.module));
        self.program.load_all(&nodes.iter().map(|node| node.module).dedup().collect_vec());
        let functions = nodes.iter().filter_map(|node| self.program.function_at(*node));
        self.run_functions(&functions.collect_vec(), |_| {});
    }

    /// The top levels and functions that have run, in order.
    pub(super) fn nodes(&self) -> Vec<Node> {
        let loaded = self.project().ids().filter(|id| self.program.is_loaded(*id));
        loaded.map(Node::top).merge(self.bodies.keys().copied()).collect()
    }

    /// The functions that have run, in order, each with what it did.
    pub(super) fn functions(&self) -> impl Iterator<Item = (Node, &Record)> {
        self.bodies.iter().map(|(node, record)| (*node, record))
    }

    pub(super) fn records(&self) -> impl Iterator<Item = &Record> + Clone {
        self.tops.iter().chain(self.bodies.values())
    }

    /// The definitions about which something can be asked. Most functions of a loaded module never
    /// run, and so hold no place that was recorded.
    pub(super) fn definitions(&self) -> Vec<&Definition> {
        let outer = self.tops.iter().flat_map(|top| {
            let has_uses = top.uses.iter().next().is_some();
            let is_needed = move |it: &&Definition| {
                has_uses || it.is_class || it.is_traced || self.has_run(it.node)
            };
            top.definitions.iter().filter(is_needed)
        });
        outer.chain(self.bodies.values().flat_map(|record| &record.definitions)).collect()
    }

    /// All that was recorded. A file that turned out not to parse has no uses.
    pub(super) fn finish(&mut self) -> Record {
        let project = self.project();
        let definitions = self.definitions().into_iter().cloned().collect();
        let mut all = Record { definitions, ..Record::default() };
        all.edges.reserve_exact(self.records().map(|record| record.edges.len()).sum());
        for record in take(&mut self.tops).into_iter().chain(take(&mut self.bodies).into_values()) {
            all.append(record);
        }
        if project.files().any(|(_, file)| file.tree.problem().is_some()) {
            all.uses.retain(|at| project.file(at.site.node.module).tree.problem().is_none());
        }
        all
    }
}
