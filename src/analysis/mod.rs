//! Resolves names and evaluates guards, to find each use of the packages and where it can run.
//!
//! One pass serves every environment: the interpreter in [`run`] carries the set of environments
//! that reach the current line, and values that may differ between them. Top levels run first,
//! in import order. Function bodies then run in parallel, and [`reach`] joins the results.

mod chunks;
mod definitions;
mod inline_hints;
mod model;
mod program;
mod protection;
mod reach;
mod run;
mod scope;
mod targeting;
mod uses;
mod value;

use std::sync::Arc;

use itertools::Itertools;
use memchr::memmem::Finder;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use model::dsl::{Construct, refusing_keyword};
pub(crate) use reach::Reach;
pub(crate) use targeting::{Comparison, Targeting};
pub(crate) use uses::{
    Argument, Call, Definition, Edge, Node, Reason, Record, Replacement, Site, Use, UseKind,
};

use self::program::Program;
use self::reach::Extent;
use self::run::Interpreter;
use crate::env_set::{EnvSet, covered};
use crate::memo::Memo;
use crate::project::{File, ModuleId, Project};
use crate::signatures::{Exception, Package, Timeline};
use crate::targets::cuda::Scan;

/// Only a module with many functions is worth sharing among threads.
const FUNCTIONS_PER_TASK: usize = 32;

pub(crate) struct Analysis {
    pub(crate) record: Record,
    pub(crate) reach: Reach,
    /// The modules whose import fails somewhere.
    pub(crate) import_failures: FxHashMap<ModuleId, EnvSet>,
    /// What holds for each declared architecture, if Python code has any.
    pub(crate) targeting: Option<Targeting>,
    pub(crate) cuda: Scan,
    dead_features: Vec<protection::DeadFeature>,
    /// For an exception, where code runs with no caller that catches it.
    uncaught: Memo<Exception, Option<Arc<Reach>>>,
}

impl Analysis {
    /// Whether any code, in Python or in CUDA, is declared for an architecture.
    pub(crate) fn has_targets(&self) -> bool {
        self.targeting.is_some() || self.cuda.is_declared
    }

    /// The imports of a package that some environment reaches.
    pub(crate) fn imports(
        &self,
        timeline: &Timeline,
        package: Package,
    ) -> impl Iterator<Item = &Use> {
        let root = timeline.root(package.module());
        let imports = self
            .record
            .uses
            .iter()
            .filter(move |one| one.symbol == root && matches!(one.kind, UseKind::Import));
        imports.filter(|one| !self.reach.of(&one.site).possible.is_empty())
    }
}

pub(crate) fn analyse(project: &Project, timeline: &Timeline) -> Analysis {
    let mut program = Program::new(project, timeline);
    let mut record = Interpreter::run_top_levels(&program);

    let modules = project.files().map(|(id, _)| id).collect_vec();
    let mut bodies = run_bodies(&program, &modules);
    // Code that gets a guard's answer in a parameter or an attribute runs again, now knowing that.
    let records = || bodies.iter().map(|(_, body)| body).chain([&record]);
    let flags: FxHashSet<_> = records().flat_map(|one| one.flags.iter().cloned()).collect();
    let stored: FxHashSet<_> = records().flat_map(|one| &one.flag_attributes).collect();
    let stored = stored.into_iter().map(|(writer, name)| (name, *writer)).into_group_map();
    let finders = stored
        .iter()
        .map(|(name, writers)| (*name, writers, Finder::new(&format!(".{name}")).into_owned()))
        .collect_vec();
    let read_in = |module: &ModuleId| {
        let text = project.file(*module).source.text.as_bytes();
        let read = finders.iter().filter(|(_, writers, finder)| {
            finder.find(text).is_some()
                && writers.iter().any(|writer| project.can_affect(*writer, *module))
        });
        let names: FxHashSet<_> = read.map(|(name, ..)| (*name).clone()).collect();
        (!names.is_empty()).then_some((*module, names))
    };
    let attributes: FxHashMap<_, _> = modules.par_iter().filter_map(read_in).collect();
    let affected =
        flags.iter().map(|(function, _)| function.module).chain(attributes.keys().copied());
    let affected = affected.sorted().dedup().collect_vec();
    program.learn_flags(flags, attributes);
    run_again(&program, &mut bodies, &affected);

    let failing = |module: &ModuleId| {
        Some((*module, covered(&program.summary(*module)?.raises).non_empty()?))
    };
    let import_failures = modules.iter().filter_map(failing).collect();
    // What follows can use its memory.
    drop(program);

    record.edges.reserve_exact(bodies.iter().map(|(_, body)| body.edges.len()).sum());
    for (_, body) in bodies {
        record.append(body);
    }
    record.drop_called_partials();
    record.drop_filled_calls();
    record.drop_table_edges();
    let targeting = Targeting::run(project, timeline);
    if let Some(targeting) = &targeting {
        record.uses.iter_mut().for_each(|one| targeting.narrow(one));
    }
    let mut reach = Reach::with_outside_callers(project, &record, |_| Extent::ALL);
    let dead = protection::dead_features(project, &record, &reach);
    if protection::reopen_imports(&mut record, &dead) {
        reach = Reach::with_outside_callers(project, &record, |_| Extent::ALL);
    }
    Analysis {
        reach,
        dead_features: dead,
        uncaught: Memo::default(),
        record,
        targeting,
        cuda: Scan::of(project),
        import_failures,
    }
}

fn run_again(program: &Program, bodies: &mut Vec<(ModuleId, Record)>, modules: &[ModuleId]) {
    bodies.retain(|(module, _)| modules.binary_search(module).is_err());
    bodies.extend(run_bodies(program, modules));
    bodies.sort_by_key(|(module, _)| *module);
}

/// One record for each module that has functions.
fn run_bodies(program: &Program, modules: &[ModuleId]) -> Vec<(ModuleId, Record)> {
    let run_module = |module: &ModuleId| {
        let functions =
            &program.summary(*module).filter(|one| !one.functions.is_empty())?.functions;
        let File { tree, source, .. } = program.project.file(*module);
        let mut record = tree.with_whole(&source.text, |body| {
            let run =
                |record, id: &_| Interpreter::run_body(program, Some((*module, body)), *id, record);
            let parts =
                functions.par_iter().with_min_len(FUNCTIONS_PER_TASK).fold(Record::default, run);
            parts.reduce_with(|mut all, next| {
                all.append(next);
                all
            })
        })?;
        record.uses.close();
        record.edges.shrink_to_fit();
        Some((*module, record))
    };
    modules.par_iter().with_max_len(1).filter_map(run_module).collect()
}
