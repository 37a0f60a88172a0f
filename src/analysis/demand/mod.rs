//! Chooses the code that is run. Most of a large project has nothing to do with the packages, and
//! is neither parsed nor interpreted.
//!
//! 1. Every function of a **user** runs. That is a file which names one of the packages.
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
mod handlers;
mod offers;
mod patches;
mod spellers;

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::offers::Offers;
use super::definitions::FunctionId;
use super::program::Program;
use super::run::Interpreter;
use super::{Node, Record};
use crate::api::Timeline;
use crate::project::{ModuleId, Project};

/// Only a module with many functions is worth sharing among threads.
const FUNCTIONS_PER_TASK: usize = 32;

/// How many top levels are parsed ahead of the one that runs.
const MODULES_PER_BATCH: usize = 32;

/// The code that has been run so far, and what it did.
pub(super) struct Exploration<'a> {
    pub(super) program: Program<'a>,
    /// What the top levels did, in the order in which they finished.
    tops: Vec<Record>,
    /// What the functions of each module did.
    bodies: BTreeMap<ModuleId, Vec<Record>>,
    offers: Offers,
    has_run: FxHashSet<Node>,
    /// The nodes of which every referrer has run.
    fully_searched: FxHashSet<Node>,
    /// The modules of which every function has run.
    exhausted: FxHashSet<ModuleId>,
    /// How often each module's text has been searched.
    searches: FxHashMap<ModuleId, usize>,
}

impl<'a> Exploration<'a> {
    /// Loads the **seeds**, whose functions will all run, and what their code can ask for. They
    /// must be in order.
    pub(super) fn new(project: &'a Project, timeline: &'a Timeline, seeds: &[ModuleId]) -> Self {
        let mut exploration = Self {
            program: Program::new(project, timeline, seeds),
            tops: Vec::new(),
            bodies: BTreeMap::new(),
            offers: Offers::default(),
            has_run: FxHashSet::default(),
            fully_searched: FxHashSet::default(),
            exhausted: FxHashSet::default(),
            searches: FxHashMap::default(),
        };
        project.eager_users().iter().for_each(|user| exploration.program.mark_fragile(*user));
        exploration.load_all(seeds);
        let imported = seeds.iter().flat_map(|seed| project.imports_of(*seed));
        exploration.load_all(
            &imported.map(|import| import.target).sorted_unstable().dedup().collect_vec(),
        );
        exploration.program.load_helpers();
        exploration
    }

    fn project(&self) -> &'a Project {
        self.program.project
    }

    /// Top levels run one after the other, while other threads parse the next ones.
    pub(super) fn load_all(&mut self, modules: &[ModuleId]) {
        let program = &self.program;
        let prepare = |modules: &[ModuleId]| {
            let due = modules.par_iter().filter(|module| program.summary(**module).is_none());
            due.filter_map(|module| program.project[*module].file.as_ref())
                .for_each(|file| file.tree.prepare());
        };
        let mut batches = modules.chunks(MODULES_PER_BATCH).peekable();
        prepare(batches.peek().copied().unwrap_or_default());
        while let Some(batch) = batches.next() {
            let next = batches.peek().copied().unwrap_or_default();
            rayon::join(|| batch.iter().for_each(|module| program.load(*module)), || prepare(next));
        }
    }

    /// Runs every function of the seeds.
    pub(super) fn run_seeds(&mut self) {
        let modules = &self.program.seeds.clone();
        for module in modules {
            self.exhausted.insert(*module);
            let functions = self.program.functions_of(*module).iter();
            self.has_run.extend(functions.map(|id| self.program[*id].node));
        }
        self.run_again(modules);
        // A guard around `package.module.function()` must be seen to lead there.
        loop {
            let missed = self.bodies.iter_mut().flat_map(|(module, records)| {
                records
                    .iter_mut()
                    .flat_map(|record| record.unloaded.drain(..))
                    .map(|it| (*module, it))
            });
            let (readers, missed): (Vec<_>, Vec<_>) = missed.unzip();
            if missed.is_empty() {
                break;
            }
            self.load_all(&missed);
            self.run_again(&readers.into_iter().dedup().collect_vec());
        }
    }

    /// Replaces what the functions of these modules did, in parallel.
    pub(super) fn run_again(&mut self, modules: &[ModuleId]) {
        self.program.may_load = false;
        let (program, has_run) = (&self.program, &self.has_run);
        let run_module = |module: &ModuleId| {
            let functions =
                program.functions_of(*module).par_iter().with_min_len(FUNCTIONS_PER_TASK);
            let records = functions
                .filter(|id| has_run.contains(&program[**id].node))
                .fold(Record::default, |record, id| Interpreter::run_body(program, *id, record));
            (*module, records.map(Record::shrunk).collect())
        };
        let records: Vec<_> = modules.par_iter().with_max_len(1).map(run_module).collect();
        self.bodies.extend(records);
        self.program.may_load = true;
        self.collect_tops(|_| {});
    }

    /// Runs those of a module's functions that have not run yet. `note` gets what each did, and
    /// what the modules did that were loaded since the last call.
    fn run_functions(
        &mut self,
        module: ModuleId,
        functions: Vec<FunctionId>,
        mut note: impl FnMut(&Record),
    ) {
        let fresh = functions.into_iter().filter(|id| self.has_run.insert(self.program[*id].node));
        let fresh = fresh.collect_vec();
        let run = |record, id: &FunctionId| Interpreter::run_body(&self.program, *id, record);
        let record = fresh.iter().fold(Record::default(), run);
        self.collect_tops(&mut note);
        if !fresh.is_empty() {
            note(&record);
            self.bodies.entry(module).or_default().push(record);
        }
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
        for (module, nodes) in &nodes.iter().chunk_by(|node| node.module) {
            self.program.load(module);
            let starts = nodes.filter_map(|node| node.start);
            let functions = starts.filter_map(|start| self.program.function_around(module, start));
            self.run_functions(module, functions.collect(), |_| {});
        }
    }

    /// The top levels and functions that have run, in order.
    pub(super) fn nodes(&self) -> Vec<Node> {
        let loaded = self.project().ids().filter(|id| self.program.summary(*id).is_some());
        loaded.map(Node::top).chain(self.has_run.iter().copied()).sorted_unstable().collect()
    }

    /// The modules of which some function has run.
    pub(super) fn modules(&self) -> Vec<ModuleId> {
        self.bodies.keys().copied().collect()
    }

    pub(super) fn records(&self) -> impl Iterator<Item = &Record> + Clone {
        self.tops.iter().chain(self.bodies.values().flatten())
    }

    /// All that was recorded. A file that turned out not to parse has no uses.
    pub(super) fn finish(self) -> Record {
        let project = self.project();
        let mut all = Record::default();
        all.edges.reserve_exact(self.records().map(|record| record.edges.len()).sum());
        for record in self.tops.into_iter().chain(self.bodies.into_values().flatten()) {
            all.append(record);
        }
        if project.files().any(|(_, file)| file.tree.problem().is_some()) {
            all.uses.retain(|at| project.file(at.site.node.module).tree.problem().is_none());
        }
        all
    }
}
