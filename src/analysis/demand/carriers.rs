//! Follows what the users pass on to files that never name the packages themselves.
//!
//! A **carrier** is a global that holds a part of the packages, or the answer of a guard, or code
//! that gives either.
//!
//! ```python
//! # prelude.py is a user
//! import cutlass.cute as cute
//! # features.py passes `LEGACY` on, but not `log`
//! from .prelude import cute
//! LEGACY, log = hasattr(cute, "make_fragment"), get_logger()
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_text_size::TextSize;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Exploration;
use super::carrying::{Carrier, Carrying, inherits_from_packages};
use super::spellers::{Places, Viewer, spelling_of};
use crate::analysis::value::Atom;
use crate::analysis::{Node, Record};
use crate::closure::PostOrder;
use crate::project::{Import, ModuleId};
use crate::syntax::{occurrences, scan_imports};

#[derive(Default)]
struct Progress {
    carrying: Carrying,
    /// The carriers that have been passed on to the importers.
    passed: FxHashSet<Carrier>,
    /// Each module, with the carriers among the members of its own classes.
    members: FxHashSet<Viewer>,
    /// The modules that raise on purpose when they are imported.
    refusing: FxHashSet<ModuleId>,
    /// The modules whose globals are to be looked at again.
    changed: BTreeSet<ModuleId>,
    /// The functions that are handed something which tells of the packages, and are still to run.
    handed: Vec<Node>,
}

impl Progress {
    fn note(&mut self, record: &Record) {
        self.carrying.note(record);
        self.handed.extend(&record.handed);
        self.changed
            .extend(record.deciding.iter().map(|function| function.module).chain(record.loaded));
    }

    fn is_settled(&self) -> bool {
        self.changed.is_empty() && self.handed.is_empty()
    }
}

impl Exploration<'_> {
    /// Runs the functions that spell a carrier, until no new one turns up.
    pub(in crate::analysis) fn follow_carriers(&mut self) {
        let (project, mut progress) = (self.project(), Progress::default());
        self.records().for_each(|record| progress.note(record));
        // A getter may hand on a user itself, and with it all of its carriers.
        let imports = self.program.seeds.importers(project);
        let mut wave = imports.filter(|it| it.holds_module()).map(imported).collect_vec();
        // A module waits until those that it imports have shown their carriers, so little runs twice.
        let mut order =
            PostOrder::new(|module| project.imports_of(module).iter().map(|it| it.target));
        let mut waiting: BTreeMap<usize, Vec<Carrier>> = BTreeMap::new();
        while !progress.is_settled() || !waiting.is_empty() {
            let handed = take(&mut progress.handed);
            self.program.knowing.extend(handed.iter().map(|node| node.module));
            let functions = handed.iter().filter_map(|node| self.program.function_at(*node));
            self.run_functions(&functions.collect_vec(), |record| progress.note(record));
            for module in take(&mut progress.changed) {
                self.run_methods(module, &mut progress);
                wave.extend(self.carriers_from(module, &mut progress));
            }
            let arrivals = self.pass_on(take(&mut wave), &mut progress);
            let due = arrivals.iter().filter(|it| it.member.is_none()).map(|it| it.module);
            self.program.parse_tops(&due.collect_vec());
            for arrival in arrivals {
                waiting.entry(order.rank(arrival.module)).or_default().push(arrival);
            }
            if let Some(next) = waiting.first_entry().filter(|_| progress.is_settled()) {
                self.receive(&next.remove(), &mut progress);
            }
        }
    }

    /// The carriers that a loaded module has to pass on.
    fn carriers_from(&self, module: ModuleId, progress: &mut Progress) -> Vec<Carrier> {
        let (project, seeds) = (self.project(), self.program.seeds);
        let is_seen = !seeds.is_whole(module)
            || project.importers_of(module).any(|it| !seeds.is_whole(it.importer));
        if !is_seen && !self.refuses_import(module) {
            return Vec::new();
        }
        let mut found = progress.carrying.globals(&self.program, module);
        // A module's `__getattr__` stands for whatever is taken from the module.
        if found.iter().any(|carrier| carrier.word == "__getattr__") {
            let imports = project.importers_of(module);
            found.extend(
                imports.filter(|it| it.name.is_some() && !it.takes_any_name()).map(imported),
            );
        }
        if self.refuses_import(module) && progress.refusing.insert(module) {
            found.extend(project.imports_running(module).map(imported));
        }
        found
    }

    /// Follows carriers through the imports. Returns those that are new where functions are still
    /// to run.
    fn pass_on(&self, mut wave: Vec<Carrier>, progress: &mut Progress) -> Vec<Carrier> {
        let mut arrivals = Vec::new();
        while let Some(carrier) = wave.pop() {
            if progress.passed.insert(carrier.clone()) {
                let imports = self.project().importers_of_name(carrier.module, &carrier.word);
                wave.extend(imports.filter_map(|import| {
                    let word = spelling_of(import, &carrier.word)?;
                    Some(Carrier { module: import.importer, word, member: carrier.member.clone() })
                }));
                arrivals.extend(Some(carrier).filter(|it| !self.program.seeds.is_whole(it.module)));
            }
        }
        arrivals.sort_by_key(|carrier| carrier.module);
        arrivals
    }

    /// Runs the code that spells some carriers, which have all come to one module.
    fn receive(&mut self, carriers: &[Carrier], progress: &mut Progress) {
        let module = carriers[0].module;
        let mut found = Vec::new();
        for alike in
            carriers.iter().sorted_unstable().collect_vec().chunk_by(|a, b| a.word == b.word)
        {
            let mut places = self.search(module, &alike[0].word);
            if let Some(members) =
                alike.iter().map(|it| it.member.as_ref()).collect::<Option<Vec<_>>>()
            {
                self.keep_beside(&members, module, &mut places);
                if places.as_ref().is_some_and(Vec::is_empty) {
                    continue;
                }
            }
            found.push((module, places));
        }
        if !found.is_empty() {
            self.program.knowing.insert(module);
            self.program.load(module);
            progress.changed.insert(module);
            self.run_anew_at(&found, |record| progress.note(record));
        }
    }

    /// Of the places that spell a class, keeps those in a function that spells one of its members
    /// too. A top level may make an object or a subclass of it, so it needs no more than the class.
    fn keep_beside(&self, members: &[&Name], module: ModuleId, places: &mut Places) {
        let file = self.project().file(module);
        let (text, imports) = (&file.source.text, scan_imports(&file.source.text));
        let mut verdicts = FxHashMap::default();
        let has_member =
            |code: &str| members.iter().any(|it| occurrences(code, it).next().is_some());
        let matters = |place: &TextSize| match file.tree.outline().function_around(text, *place) {
            Some((range, _)) => *verdicts.entry(range).or_insert_with(|| has_member(&text[range])),
            None => !imports.iter().any(|import| import.span.contains(&usize::from(*place))),
        };
        if let Some(places) = places {
            places.retain(matters);
        }
    }

    /// Runs the methods that may get at a carrier through `self`, and so spell no global for it.
    fn run_methods(&mut self, module: ModuleId, progress: &mut Progress) {
        let program = &self.program;
        let summary = program.summary(module).filter(|_| !program.seeds.is_whole(module));
        let (mut methods, mut words) = (Vec::new(), Vec::new());
        for value in summary.into_iter().flat_map(|summary| summary.globals.values()) {
            let Some(&Atom::Class(id)) = value.one() else { continue };
            let Some(class) = program.class(id).filter(|it| it.node.module == module) else {
                continue;
            };
            if inherits_from_packages(program, id) {
                methods.extend(class.members.values().filter_map(|it| it.one()?.function()));
            }
            words.extend(
                progress
                    .carrying
                    .members(program, id)
                    .into_iter()
                    .map(|name| (module, name.clone())),
            );
        }
        methods.sort_unstable_by_key(|id| program[*id].node);
        words.retain(|word| progress.members.insert(word.clone()));
        words.sort_unstable();
        if !methods.is_empty() || !words.is_empty() {
            self.program.knowing.insert(module);
            self.run_functions(&methods, |record| progress.note(record));
            self.run_spellers(&words, |record| progress.note(record));
        }
    }

    /// Whether a module raises on purpose in some environments, which guards all that imports it.
    fn refuses_import(&self, module: ModuleId) -> bool {
        let summary = self.program.summary(module);
        summary.is_some_and(|summary| {
            !summary.completes.is_all() && !summary.completes.is_empty()
                || !summary.doubted.is_empty()
        })
    }
}

/// The word under which a file has what it imports.
fn imported(import: &Import) -> Carrier {
    Carrier::whole(import.importer, &import.spelling)
}
