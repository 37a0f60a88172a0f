//! Resolves names and evaluates guards, to find each use of the packages and where it can run.
//!
//! One pass serves every environment: the interpreter in [`run`] carries the set of environments
//! that reach the current line, and values that may differ between them. [`demand`] chooses
//! the code that it runs, and [`reach`] joins the results.

mod chunks;
mod definitions;
mod demand;
mod inline_hints;
mod loading;
mod model;
mod program;
mod protection;
mod reach;
mod run;
mod scope;
mod seeds;
mod targeting;
mod uses;
mod value;

use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use memchr::memmem::Finder;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use model::dsl::front_end::{Match, Pattern, Proviso};
pub(crate) use model::dsl::{Construct, refusing_keyword};
pub(crate) use reach::{Extent, Reach};
pub(crate) use seeds::Seeds;
pub(crate) use targeting::{Comparison, TargetRefusal, Targeting};
pub(crate) use uses::{
    Argument, Call, Definition, DoubtSource, Edge, Node, Reason, Record, Replacement, Site, Use,
    UseKind,
};

use self::demand::Exploration;
use self::targeting::PlainResult;
use crate::api::Timeline;
use crate::arch::{self, cuda::Scan};
use crate::gpu::Arch;
use crate::memo::Memo;
use crate::packages::{EnvSet, Package, covered};
use crate::project::{ModuleId, Project};
use crate::snapshots::Exception;
use crate::source::Location;

pub(crate) struct Analysis {
    pub(crate) record: Record,
    pub(crate) reach: Reach,
    /// The modules whose import fails somewhere.
    pub(crate) import_failures: FxHashMap<ModuleId, EnvSet>,
    /// The architectures that Python code is declared for.
    architectures: Vec<Arch>,
    /// The modules that have seeds, and all the nodes that have run.
    seeded: Vec<ModuleId>,
    explored: Vec<Node>,
    /// What holds for each architecture, once [`Self::add_architectures`] has worked it out.
    pub(crate) targeting: Option<Targeting>,
    pub(crate) cuda: Scan,
    dead_features: Vec<protection::DeadFeature>,
    tracing: OnceLock<protection::Tracing>,
    /// For an exception, where code runs with no caller that catches it.
    uncaught: Memo<Exception, Arc<OnceLock<FxHashMap<Node, Extent>>>>,
}

impl Analysis {
    /// Whether any code, in Python or in CUDA, is declared for an architecture.
    pub(crate) fn has_targets(&self) -> bool {
        !self.architectures.is_empty() || self.cuda.is_declared
    }

    /// Makes the second pass, if Python code is declared for an architecture. Returns whether it
    /// did. `envs` are checked, and `findings` are the places of what was found in them so far.
    pub(crate) fn add_architectures<'f>(
        &mut self,
        project: &Project,
        timeline: &Timeline,
        envs: &EnvSet,
        findings: impl Iterator<Item = &'f Location>,
    ) -> bool {
        if self.architectures.is_empty() {
            return false;
        }
        let modules: FxHashMap<_, _> =
            project.files().map(|(id, it)| (&it.source.path, id)).collect();
        let places =
            findings.filter_map(|at| Some((*modules.get(&at.source.path)?, at.range.start())));
        let plain = PlainResult { envs, places: places.collect() };
        let targeting = Targeting::run(project, timeline, self, &plain);
        self.record.uses.iter_mut().for_each(|one| targeting.narrow(one, &self.reach));
        self.targeting = Some(targeting);
        true
    }

    /// The imports of a package that some environment reaches.
    pub(crate) fn imports(
        &self,
        timeline: &Timeline,
        package: Package,
    ) -> impl Iterator<Item = &Use> {
        let roots = package.modules().map(|module| timeline.root(module)).collect_vec();
        let uses = self.record.uses.iter();
        let imports = uses
            .filter(move |one| matches!(one.kind, UseKind::Import) && roots.contains(&one.symbol));
        imports.filter(|one| !self.reach.of(&one.site).possible.is_empty())
    }

    /// The uses that some environment reaches, and with which the code needs a package to be
    /// installed: an import of it, or an option that makes the DSL import it.
    pub(crate) fn needs(&self, timeline: &Timeline) -> impl Iterator<Item = (Package, &Use)> {
        let needs = self.record.uses.iter().filter_map(|one| {
            let package = match one.kind {
                UseKind::Import if timeline[one.symbol].parent.is_none() => {
                    timeline[one.symbol].package()
                }
                UseKind::Option(option) => Package::from_name(&option.package)?,
                _ => return None,
            };
            Some((package, one))
        });
        needs.filter(|(_, one)| !self.reach.of(&one.site).possible.is_empty())
    }
}

/// Finds the uses in the files that were asked about, and runs what it takes to judge them in the
/// environments of `focus`. In others, a handler in another file may be overlooked.
pub(crate) fn analyse(project: &Project, timeline: &Timeline, focus: &EnvSet) -> Analysis {
    analyse_from(project, timeline, &Seeds::of_users(project), focus)
}

/// Runs the seeds, and what it takes to judge them.
pub(crate) fn analyse_from(
    project: &Project,
    timeline: &Timeline,
    seeds: &Seeds,
    focus: &EnvSet,
) -> Analysis {
    let mut exploration = Exploration::new(project, timeline, seeds, focus);
    exploration.run_seeds();
    let follow = || {
        exploration.follow_handlers();
        exploration.follow_carriers();
        exploration.follow_guards();
        if run_with_flags(&mut exploration) {
            exploration.follow_guards();
        }
    };
    rayon::join(follow, || seeds.validate_others(project));
    let explored = exploration.nodes();

    let failing = |module: ModuleId| {
        Some((module, covered(&exploration.program.summary(module)?.raises).non_empty()?))
    };
    let import_failures = project.ids().filter_map(failing).collect();
    let mut record = exploration.finish();
    let ((reach, dead), cuda) = rayon::join(
        || solve_reach(project, &mut record),
        || {
            drop(exploration);
            Scan::of(project)
        },
    );
    Analysis {
        reach,
        dead_features: dead,
        uncaught: Memo::default(),
        record,
        tracing: OnceLock::new(),
        architectures: arch::declared(project),
        seeded: seeds.modules().to_vec(),
        explored,
        targeting: None,
        cuda,
        import_failures,
    }
}

/// Settles what only the whole record can, and works out where each node runs.
fn solve_reach(project: &Project, record: &mut Record) -> (Reach, Vec<protection::DeadFeature>) {
    record.drop_called_partials();
    record.drop_filled_calls();
    record.drop_table_edges();
    protection::doubt_aliases(project, record);
    let mut reach = Reach::with_outside_callers(project, record, |_| Extent::ALL);
    let dead = protection::dead_features(project, record, &reach);
    if protection::reopen_imports(record, &dead) {
        reach = Reach::with_outside_callers(project, record, |_| Extent::ALL);
    }
    (reach, dead)
}

/// Runs again the code that gets a guard's answer in a parameter or an attribute, now knowing that.
/// Returns whether there was any.
fn run_with_flags(exploration: &mut Exploration) -> bool {
    let records = exploration.records();
    let flags: FxHashSet<_> =
        records.clone().flat_map(|record| record.flags.iter().cloned()).collect();
    let stored = records.flat_map(|record| &record.flag_attributes).unique();
    let attributes = stored.map(|(writer, name)| (name.clone(), *writer)).into_group_map();
    let finders =
        attributes.keys().map(|name| (name.clone(), Finder::new(&format!(".{name}")).into_owned()));
    let finders = finders.collect_vec();
    let flagged: FxHashSet<ModuleId> = flags.iter().map(|(function, _)| function.module).collect();
    exploration.program.learn_flags(flags, attributes);

    let program = &exploration.program;
    let is_affected = |module: &ModuleId| {
        let text = program.project.file(*module).source.text.as_bytes();
        flagged.contains(module)
            || finders.iter().any(|(name, finder)| {
                let is_own = program.project.is_assigned_elsewhere(*module, name);
                (is_own || finder.find(text).is_some()) && program.is_flag_attribute(*module, name)
            })
    };
    let functions = || exploration.functions().map(|(node, _)| node);
    let modules = functions().map(|node| node.module).dedup().collect_vec();
    let modules: FxHashSet<_> = modules.into_par_iter().filter(is_affected).collect();
    let affected = functions().filter(|node| modules.contains(&node.module)).collect_vec();
    exploration.run_again(&affected);
    !affected.is_empty()
}
