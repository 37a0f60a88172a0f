//! Runs the top levels of modules as they are asked for.

use std::sync::PoisonError;

use itertools::Itertools;
use rayon::prelude::*;
use ruff_text_size::TextSize;
use rustc_hash::FxHashSet;

use super::definitions::{Function, FunctionId};
use super::program::Program;
use super::run::Interpreter;
use super::value::{Atom, Value};
use super::{Node, Record};
use crate::project::ModuleId;
use crate::syntax::words;

/// A re-export is followed through this many modules.
pub(super) const REEXPORT_DEPTH: usize = 16;

impl Program<'_> {
    /// Runs the packages around a module and then the module, as far as they have not run.
    pub(super) fn load(&self, module: ModuleId) {
        if !self.is_loaded(module) {
            self.project.import_order(module).for_each(|module| Interpreter::load(self, module));
        }
    }

    /// Loads modules one after the other, while another thread parses those that will be next.
    pub(super) fn load_all(&self, modules: &[ModuleId]) {
        let parse_ahead = || {
            let (mut work, mut seen) =
                (modules.iter().rev().copied().collect_vec(), FxHashSet::default());
            while let Some(module) = work.pop() {
                if self.is_loaded(module) || !seen.insert(module) {
                    continue;
                }
                for module in self.project.import_order(module).filter(|it| !self.is_loaded(*it)) {
                    self.project[module].file.iter().for_each(|file| file.tree.prepare());
                }
                if self.seeds.has_any_in(module) {
                    let imports = self.seeds.needed_imports(self.project, module);
                    work.extend(imports.rev().map(|import| import.target));
                }
            }
        };
        rayon::join(|| modules.iter().for_each(|module| self.load(*module)), parse_ahead);
    }

    /// Parses modules that will be loaded later, in parallel.
    pub(super) fn parse_tops(&self, modules: &[ModuleId]) {
        let due = modules.par_iter().filter(|module| !self.is_loaded(**module));
        due.filter_map(|it| self.project[*it].file.as_ref()).for_each(|file| file.tree.prepare());
    }

    /// Parses the modules that a function will load when it runs, as far as its words tell.
    pub(super) fn parse_ahead_of(&self, function: FunctionId) {
        let Function { node, range, .. } = &self[function];
        let imports = self.project.imports_of(node.module).iter();
        let mut unloaded = imports.filter(|import| !self.is_loaded(import.target)).peekable();
        if unloaded.peek().is_some() {
            let spelled: FxHashSet<&str> =
                words(&self.project.file(node.module).source.text[*range]).collect();
            let read = unloaded.filter(|import| spelled.contains(import.spelling.as_str()));
            read.flat_map(|it| &self.project[it.target].file).for_each(|file| file.tree.prepare());
        }
    }

    /// The users that the import of a module would run, and that nobody has asked about yet. Only
    /// once they are loaded is it known whether the module is fragile.
    pub(super) fn take_users_below(&self, module: ModuleId) -> Vec<ModuleId> {
        let mut unexamined = self.unexamined.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut work, mut users) = (vec![module], Vec::new());
        while let Some(module) = work.pop() {
            if !unexamined.remove(&module) {
                continue;
            }
            if self.project.eager_users().binary_search(&module).is_ok() {
                users.push(module);
            } else {
                let imports = self.project.imports_of(module).iter().filter(|it| it.is_eager);
                work.extend(imports.rev().flat_map(|it| self.project.ancestry(it.target)));
            }
        }
        users
    }

    pub(super) fn knows_packages(&self, module: ModuleId) -> bool {
        self.seeds.has_any_in(module) || self.knowing.contains(&module)
    }

    /// Notes that importing a module may fail, and so may importing all that import it at once.
    pub(super) fn mark_fragile(&self, module: ModuleId) {
        let mut fragile = self.fragile.lock().unwrap_or_else(PoisonError::into_inner);
        let mut work = vec![module];
        while let Some(module) = work.pop() {
            if fragile.insert(module) {
                let imports = self.project.imports_running(module).filter(|import| import.is_eager);
                work.extend(imports.map(|import| import.importer));
            }
        }
    }

    pub(super) fn is_fragile(&self, module: ModuleId) -> bool {
        self.fragile.lock().unwrap_or_else(PoisonError::into_inner).contains(&module)
    }

    /// Loads the modules that have seeds, and all that those may come to read.
    pub(super) fn load_seeds(&self) {
        let modules = self.seeds.modules();
        self.load_all(modules);
        let imports = || modules.iter().flat_map(|it| self.seeds.needed_imports(self.project, *it));
        self.load_all(&imports().map(|it| it.target).sorted_unstable().dedup().collect_vec());

        let load = |module: ModuleId, name: &str| {
            let value = self.follow_reexports(module, name, |module| self.load(module))?;
            if let Some(Atom::Module(module)) = value.one() {
                self.load(*module);
            }
            Some(value)
        };
        // A call from a seed into another module's helper reads that module's imports too.
        let outward = imports().filter(|import| !self.seeds.is_whole(import.target));
        let values = outward.filter_map(|import| load(import.target, import.name.as_ref()?));
        let helpers = values.filter_map(|value| value.one()?.function()).unique();
        let helpers = helpers.filter(|helper| !self.is_too_long(*helper)).collect_vec();
        let parse_ahead = || {
            let plain = helpers.iter().filter(|it| self[**it].tracing.is_none() && !self.is_large);
            plain.rev().for_each(|helper| _ = self.syntax(*helper, None));
        };
        let examine = |helper: &FunctionId| _ = self.inline_hints(*helper, &load, None, true);
        rayon::join(|| helpers.iter().for_each(examine), parse_ahead);
    }

    /// A global of a finished module, from the module that defines it. `visit` is told of each
    /// module on the way before it is read.
    pub(super) fn follow_reexports(
        &self,
        module: ModuleId,
        name: &str,
        visit: impl Fn(ModuleId),
    ) -> Option<Value> {
        let global = |module, name: &str| {
            visit(module);
            self.summary(module)?.globals.get(name).filter(|value| **value != Value::UNBOUND)
        };
        let chain = std::iter::successors(global(module, name), |value| match value.one()? {
            Atom::Pending(module, name) => global(*module, name),
            _ => None,
        });
        chain.take(REEXPORT_DEPTH).last().cloned()
    }

    /// What the top levels did that have finished since this was last asked.
    pub(super) fn take_top_records(&mut self) -> Vec<Record> {
        std::mem::take(self.top_records.get_mut().unwrap_or_else(PoisonError::into_inner))
    }

    /// The functions and methods that a module's top level defines, in the order of the source.
    pub(super) fn functions_of(&self, module: ModuleId) -> &[FunctionId] {
        self.summary(module).map_or(&[], |summary| &summary.functions)
    }

    /// The one of those that a node is or lies in.
    pub(super) fn function_at(&self, node: Node) -> Option<FunctionId> {
        self.function_around(node.module, node.start?)
    }

    /// The one of those that holds an offset.
    pub(super) fn function_around(&self, module: ModuleId, offset: TextSize) -> Option<FunctionId> {
        let functions = self.functions_of(module);
        let index = functions.partition_point(|id| self[*id].range.end() <= offset);
        functions.get(index).copied().filter(|id| self[*id].range.contains(offset))
    }
}
