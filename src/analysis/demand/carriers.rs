//! Follows what the users pass on to files that never name the packages themselves.
//!
//! A **carrier** is a global that holds a part of the packages, or the answer of a guard, or code
//! that gives either. Whatever a user defines is taken to be one.
//!
//! ```python
//! # prelude.py is a user
//! import cutlass.cute as cute
//! # features.py passes `LEGACY` on, but not `log`
//! from .prelude import cute
//! LEGACY, log = hasattr(cute, "make_fragment"), get_logger()
//! ```

use std::collections::BTreeMap;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Exploration;
use super::spellers::spelling_of;
use crate::analysis::value::{Atom, Value};
use crate::analysis::{Node, Record};
use crate::project::ModuleId;

/// What is known so far of the files that are not users.
#[derive(Default)]
struct Carriers {
    /// The words in each file that stand for a carrier.
    words: FxHashMap<ModuleId, FxHashSet<Name>>,
    /// The functions in which the packages decide something.
    deciding: FxHashSet<Node>,
    /// The functions that are handed a part of the packages, or the answer of a guard.
    handed: Vec<Node>,
}

impl Carriers {
    fn note(&mut self, record: &Record) {
        self.deciding.extend(&record.deciding);
        self.handed.extend(&record.handed);
    }
}

impl Exploration<'_> {
    /// Runs the functions that spell a carrier, wave after wave, until no new one turns up.
    pub(in crate::analysis) fn follow_carriers(&mut self) {
        let (project, mut carriers) = (self.project(), Carriers::default());
        self.records().for_each(|record| carriers.note(record));
        let imports = self.program.seeds.iter().flat_map(|seed| project.importers_of(*seed));
        let mut wave =
            imports.map(|import| (import.importer, import.spelling.clone())).collect_vec();
        // What a user defines has no list of names to look for.
        for (module, _) in wave.extract_if(.., |(_, word)| word == "*").collect_vec() {
            let globals = project.imports_of(module).iter().filter(|import| import.spelling == "*");
            let globals = globals.filter_map(|import| self.program.summary(import.target));
            wave.extend(
                globals
                    .flat_map(|it| it.globals.keys())
                    .sorted()
                    .map(|name| (module, name.clone())),
            );
        }
        while !wave.is_empty() || !carriers.handed.is_empty() {
            for Node { module, start } in std::mem::take(&mut carriers.handed) {
                let function = start.and_then(|start| self.program.function_around(module, start));
                self.run_functions(module, function.into_iter().collect(), |it| carriers.note(it));
            }
            let mut arrivals: BTreeMap<ModuleId, Vec<Name>> = BTreeMap::new();
            for (module, word) in
                wave.drain(..).filter(|(module, _)| !self.program.is_seed(*module))
            {
                if carriers.words.entry(module).or_default().insert(word.clone()) {
                    arrivals.entry(module).or_default().push(word);
                }
            }
            self.load_all(arrivals.keys().copied().collect());
            for (module, words) in arrivals {
                for word in &words {
                    let spellers = self.spellers(module, word);
                    self.run_functions(module, spellers, |record| carriers.note(record));
                    let imports = project.importers_of_name(module, word);
                    wave.extend(
                        imports.filter_map(|it| Some((it.importer, spelling_of(it, word)?))),
                    );
                }
                wave.extend(
                    self.new_carriers(module, &carriers).into_iter().map(|name| (module, name)),
                );
            }
        }
    }

    /// The globals of a module that have turned out to be carriers.
    fn new_carriers(&self, module: ModuleId, carriers: &Carriers) -> Vec<Name> {
        let Some(summary) = self.program.summary(module) else { return Vec::new() };
        let rebound = &self.project().file(module).tree.outline().rebound;
        let is_set_by_guard = |name: &Name| {
            let setters = rebound.get(name).into_iter().flatten();
            let mut setters = setters.filter_map(|at| self.program.function_around(module, *at));
            setters.any(|id| carriers.deciding.contains(&self.program[id].node))
        };
        let globals = summary.globals.iter().filter(|(_, value)| self.carries(value, carriers));
        let names =
            globals.map(|(name, _)| name).chain(rebound.keys().filter(|it| is_set_by_guard(it)));
        names.filter(|name| !carriers.words[&module].contains(*name)).sorted().cloned().collect()
    }

    fn carries(&self, value: &Value, carriers: &Carriers) -> bool {
        let decides = |atom: &Atom| {
            atom.function().is_some_and(|id| carriers.deciding.contains(&self.program[id].node))
        };
        value.tells_of_packages()
            || value.any(|atom| match atom {
                Atom::Class(id) | Atom::Instance(id) => self.program.lineage(*id).any(|class| {
                    self.program.is_seed(class.node.module)
                        || class.has_base_in_packages()
                        || class
                            .members
                            .values()
                            .any(|member| member.tells_of_packages() || member.any(decides))
                }),
                other => decides(other),
            })
    }
}
