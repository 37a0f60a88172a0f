//! Runs the top levels of modules as they are asked for.

use std::sync::PoisonError;

use itertools::Itertools;
use ruff_text_size::TextSize;

use super::Record;
use super::definitions::FunctionId;
use super::program::Program;
use super::run::Interpreter;
use super::value::{Atom, Value};
use crate::project::ModuleId;

/// A re-export is followed through this many modules.
pub(super) const REEXPORT_DEPTH: usize = 16;

impl Program<'_> {
    /// Runs the packages around a module and then the module, as far as they have not run.
    pub(super) fn load(&self, module: ModuleId) {
        if self.summary(module).is_some() {
            return;
        }
        let outward = self.project.ancestry(module);
        let modules = outward.filter(|id| *id == module || self.project[*id].is_package());
        for module in modules.collect_vec().into_iter().rev() {
            Interpreter::load(self, module);
        }
    }

    pub(super) fn knows_packages(&self, module: ModuleId) -> bool {
        self.is_seed(module) || self.knowing.contains(&module)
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

    /// Loads what a call from the seeds into another module's helper may come to read.
    pub(super) fn load_helpers(&self) {
        let imports = self.seeds.iter().flat_map(|module| self.project.imports_of(*module));
        let load = |module: ModuleId, name: &str| {
            let value = self.follow_reexports(module, name, |module| self.load(module))?;
            if let Some(Atom::Module(module)) = value.one() {
                self.load(*module);
            }
            Some(value)
        };
        for import in imports.filter(|import| !self.is_seed(import.target)) {
            let value = import.name.as_ref().and_then(|name| load(import.target, name));
            if let Some(helper) = value.and_then(|value| value.one()?.function()) {
                self.inline_hints(helper, &load, None, true);
            }
        }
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

    /// The one of those that holds an offset.
    pub(super) fn function_around(&self, module: ModuleId, offset: TextSize) -> Option<FunctionId> {
        let functions = self.functions_of(module);
        let index = functions.partition_point(|id| self[*id].range.end() <= offset);
        functions.get(index).copied().filter(|id| self[*id].range.contains(offset))
    }
}
