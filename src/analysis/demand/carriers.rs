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
use rustc_hash::FxHashSet;

use super::Exploration;
use super::spellers::{Viewer, spelling_of};
use crate::analysis::definitions::{Class, Tracing};
use crate::analysis::value::{Atom, Value};
use crate::analysis::{Node, Record};
use crate::closure::PostOrder;
use crate::project::ModuleId;

#[derive(Default)]
struct Carriers {
    /// Each module, with a word in it that stands for a carrier.
    words: FxHashSet<Viewer>,
    /// The functions whose result or effect tells of the packages.
    deciding: FxHashSet<Node>,
    /// The modules that raise on purpose when they are imported.
    refusing: FxHashSet<ModuleId>,
    /// The modules whose globals are to be looked at again.
    changed: BTreeSet<ModuleId>,
    /// The functions that are handed something which tells of the packages, and are still to run.
    handed: Vec<Node>,
}

impl Carriers {
    fn note(&mut self, record: &Record) {
        self.deciding.extend(&record.deciding);
        self.handed.extend(&record.handed);
        self.changed
            .extend(record.deciding.iter().map(|function| function.module).chain(record.loaded));
    }
}

impl Exploration<'_> {
    /// Runs the functions that spell a carrier, until no new one turns up.
    pub(in crate::analysis) fn follow_carriers(&mut self) {
        let (project, mut carriers) = (self.project(), Carriers::default());
        self.records().for_each(|record| carriers.note(record));
        // A getter may hand on a user itself, and with it all of its carriers.
        let imports = self.program.seeds.iter().flat_map(|seed| project.importers_of(*seed));
        let held = imports.filter(|import| import.holds_module());
        let mut wave = held.map(|it| (it.importer, it.spelling.clone())).collect_vec();
        // A module waits until those that it imports have shown their carriers, so little runs twice.
        let mut order =
            PostOrder::new(|module| project.imports_of(module).iter().map(|it| it.target));
        let mut waiting: BTreeMap<usize, Vec<Viewer>> = BTreeMap::new();
        while !carriers.changed.is_empty() || !carriers.handed.is_empty() || !waiting.is_empty() {
            let handed = take(&mut carriers.handed);
            self.program.knowing.extend(handed.iter().map(|node| node.module));
            let functions = handed.iter().filter_map(|node| self.program.function_at(*node));
            self.run_functions(&functions.collect_vec(), |record| carriers.note(record));
            for module in take(&mut carriers.changed) {
                for name in self.new_carriers(module, &carriers) {
                    carriers.handed.extend(self.methods_of(module, &name));
                    // A module's `__getattr__` stands for whatever is taken from the module.
                    if name == "__getattr__" {
                        let taken = project
                            .importers_of(module)
                            .filter(|it| it.name.is_some() && !it.takes_any_name());
                        wave.extend(taken.map(|import| (import.importer, import.spelling.clone())));
                    }
                    wave.push((module, name));
                }
                if self.refuses_import(module) && carriers.refusing.insert(module) {
                    let imports = project.imports_running(module);
                    wave.extend(imports.map(|import| (import.importer, import.spelling.clone())));
                }
            }
            let arrivals = self.pass_on(take(&mut wave), &mut carriers);
            self.program.parse_tops(&arrivals.iter().map(|(module, _)| *module).collect_vec());
            for arrival in arrivals {
                waiting.entry(order.rank(arrival.0)).or_default().push(arrival);
            }
            if let Some(next) = waiting.first_entry().filter(|_| carriers.handed.is_empty()) {
                let viewers = next.remove();
                self.program.knowing.insert(viewers[0].0);
                self.program.load(viewers[0].0);
                self.run_spellers_anew(&viewers, |record| carriers.note(record));
            }
        }
    }

    /// Follows carriers through the imports. Returns the words that are new outside the seeds.
    fn pass_on(&self, mut wave: Vec<Viewer>, carriers: &mut Carriers) -> Vec<Viewer> {
        let mut arrivals = Vec::new();
        while let Some((module, word)) = wave.pop() {
            if carriers.words.insert((module, word.clone())) {
                let imports = self.project().importers_of_name(module, &word);
                wave.extend(imports.filter_map(|it| Some((it.importer, spelling_of(it, &word)?))));
                if !self.program.is_seed(module) {
                    arrivals.push((module, word));
                }
            }
        }
        arrivals.sort_by_key(|(module, _)| *module);
        arrivals
    }

    /// The methods of a class that a module defines. They reach what it inherits through `self`,
    /// and spell no carrier.
    fn methods_of(&self, module: ModuleId, name: &str) -> Vec<Node> {
        let value = self.program.summary(module).and_then(|summary| summary.globals.get(name));
        let Some(Atom::Class(id)) = value.and_then(Value::one) else { return Vec::new() };
        let class = self.program.class(*id).filter(|class| class.node.module == module);
        let members = class.into_iter().flat_map(|class| class.members.values());
        let methods = members.filter_map(|member| member.one()?.function());
        let nodes = methods.map(|id| self.program[id].node);
        nodes.filter(|node| !self.has_run(*node)).sorted_unstable().collect()
    }

    /// Whether a module raises on purpose in some environments, which guards all that imports it.
    fn refuses_import(&self, module: ModuleId) -> bool {
        let summary = self.program.summary(module);
        summary.is_some_and(|summary| {
            !summary.completes.is_all() && !summary.completes.is_empty()
                || !summary.doubted.is_empty()
        })
    }

    /// The globals of a module that have turned out to be carriers.
    fn new_carriers(&self, module: ModuleId, carriers: &Carriers) -> Vec<Name> {
        let project = self.project();
        let is_seen = !self.program.is_seed(module)
            || project.importers_of(module).any(|it| !self.program.is_seed(it.importer));
        let Some(summary) = self.program.summary(module).filter(|_| is_seen) else {
            return Vec::new();
        };
        let rebound = &project.file(module).tree.outline().rebound;
        let is_set_by_guard = |name: &Name| {
            let setters = rebound.get(name).into_iter().flatten();
            let mut setters = setters.filter_map(|at| self.program.function_around(module, *at));
            setters.any(|id| carriers.deciding.contains(&self.program[id].node))
        };
        let globals = summary.globals.iter().filter(|(_, value)| self.carries(value, carriers));
        let names =
            globals.map(|(name, _)| name).chain(rebound.keys().filter(|it| is_set_by_guard(it)));
        names
            .filter(|name| !carriers.words.contains(&(module, (*name).clone())))
            .sorted()
            .cloned()
            .collect()
    }

    fn carries(&self, value: &Value, carriers: &Carriers) -> bool {
        // Only the DSL's wrapper can take some of the keywords that a kernel is called with.
        let is_carrier = |atom: &Atom| {
            let function = atom.function().map(|id| &self.program[id]);
            function.is_some_and(|it| {
                carriers.deciding.contains(&it.node) || it.tracing == Some(Tracing::Kernel)
            })
        };
        let has_carrier = |class: &Class| {
            class.has_base_in_packages()
                || class.declared.values().any(Value::tells_of_packages)
                || class
                    .members
                    .values()
                    .any(|member| member.tells_of_packages() || member.any(is_carrier))
        };
        value.tells_of_packages()
            || value.any(|atom| match atom {
                Atom::Class(id) | Atom::Instance(id) => self.program.lineage(*id).any(has_carrier),
                other => is_carrier(other),
            })
    }
}
