//! Imports: of the packages, of the project's own modules, and of the libraries guards use.

use std::sync::Arc;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_python_ast::{Alias, Stmt, StmtImport, StmtImportFrom};
use ruff_text_size::{Ranged, TextRange};

use super::frame::{Frame, Kind};
use super::{Interpreter, Phase, Reading};
use crate::analysis::program::Summary;
use crate::analysis::uses::{Guard, Offer};
use crate::analysis::value::{Atom, Value};
use crate::analysis::{Node, UseKind, model};
use crate::api::{Link, SymbolId};
use crate::packages::{EnvSet, Package, add_to, covered};
use crate::project::ModuleId;
use crate::snapshots::Exception;

/// Past this many nested imports, a module is left to be run later.
const IMPORT_DEPTH: usize = 200;

/// The global that lists the packages' modules from which everything was imported.
const STARS: &str = "*";

impl<'a> Interpreter<'a> {
    /// Runs a module's top level, unless that has begun already. Returns whether it did.
    pub(super) fn run_module(&mut self, module: ModuleId) -> bool {
        let Some(file) = &self.program.project[module].file else { return false };
        if !self.program.may_load
            || self.globals_of(module).is_some()
            || self.importers.len() > IMPORT_DEPTH
        {
            return false;
        }
        file.tree.with_top(|top| self.run_top_level(module, top));
        true
    }

    fn run_top_level(&mut self, module: ModuleId, top: &[Stmt]) {
        self.program.note_constructs(module, top);
        let mut inner = Interpreter::new(self.program, None, Phase::TopLevels);
        inner.importers = std::mem::take(&mut self.importers);
        let mut waiting = self.frames.first_mut().filter(|frame| frame.kind == Kind::Module);
        inner
            .importers
            .extend(waiting.as_mut().map(|top| (top.node.module, std::mem::take(&mut top.scope))));

        inner.frames.push(Frame::new(Kind::Module, Node::top(module)));
        inner.block(top);
        inner.summarise();

        self.importers = inner.importers;
        if let Some(top) = waiting {
            top.scope = self.importers.pop().map(|(_, scope)| scope).unwrap_or_default();
        }
    }

    /// Loads a module whose name or attribute is being read. Returns whether it did.
    pub(super) fn load_for_reading(&mut self, module: ModuleId) -> bool {
        if self.program.may_load {
            // Annotations name classes from all over a project, and no top level depends on them.
            let is_needed = self.phase != Phase::TopLevels
                || matches!(self.reading, Reading::Code | Reading::Helper);
            return is_needed && self.run_module(module);
        }
        let is_missing =
            self.program.summary(module).is_none() && self.program.project[module].file.is_some();
        if is_missing && self.reading == Reading::Code && self.is_guarded() {
            self.record.unloaded.push(module);
        }
        false
    }

    fn is_guarded(&self) -> bool {
        self.flow.guard.is_some() || !self.try_frames.is_empty()
    }

    /// Whether an import here loads its module at once, rather than when a name from it is read.
    fn imports_eagerly(&self, module: ModuleId) -> bool {
        self.is_guarded() || self.program.seeds.may_read(self.module(), module)
    }

    fn summarise(&mut self) {
        let (module, completes) = (self.module(), self.flow.reach.clone());
        self.record_refusals(&completes);
        self.note_uncollected();
        let listed =
            self.frame().scope.get("__all__").and_then(|all| all.one()?.items().map(<[_]>::to_vec));
        for name in listed.iter().flatten().filter_map(Atom::as_text) {
            let value = self.frame().scope.get(name).cloned().unwrap_or(Value::UNKNOWN);
            self.offer(&self.resolve_pending(&value), TextRange::default());
        }
        let globals = std::mem::take(&mut self.frame_mut().scope.names);
        let skipped = globals.get("pytestmark").map(|marks| marks.select(model::skips));
        let tested = &completes - &skipped.unwrap_or_default();
        if !tested.is_all() || !self.frame().doubted.envs.is_empty() {
            self.record.completions.push((module, tested, self.frames[0].doubted.clone()));
        }
        let mut raises = std::mem::take(&mut self.breaks);
        for (envs, exception) in std::mem::take(&mut self.raises) {
            let certain = envs - &completes - &covered(&raises);
            add_to(&mut raises, certain, exception);
        }
        let (mut functions, doubted) =
            (std::mem::take(&mut self.defined), self.frame().doubted.envs.clone());
        functions.sort_by_key(|id| self.program[*id].node);
        let lacks_package = self.lacks_package.clone();
        let summary = Summary { globals, raises, lacks_package, completes, doubted, functions };
        self.record.loaded = Some(module);
        self.program.finish_module(module, summary, std::mem::take(&mut self.record));
    }

    pub(super) fn import_statement(&mut self, node: &'a StmtImport) {
        for Alias { name, asname, .. } in &node.names {
            let (first, last) = self.import(0, name, name.range);
            match asname {
                Some(asname) => self.bind(&asname.id, last.into()),
                None => self.bind(&Name::new(name.split('.').next().unwrap_or(name)), first.into()),
            }
        }
    }

    /// Imports each module along a dotted path, and returns the first and the last.
    pub(super) fn import(&mut self, level: u32, path: &str, range: TextRange) -> (Atom, Atom) {
        let (project, from) = (self.program.project, self.module());
        let mut names = path.split('.').filter(|name| !name.is_empty());
        let top = if level == 0 { names.next().unwrap_or("") } else { "" };
        let own =
            if level == 0 { project.top_level(from, top) } else { project.relative(from, level) };
        let module = self.tracked_module(path).filter(|_| level == 0);
        if let (Some(first), None) = (own, module) {
            let modules =
                std::iter::successors(Some(first), |module| project[*module].child(names.next()?));
            modules.for_each(|module| self.import_own(module, range));
            return (
                Atom::Module(first),
                project.imported(from, level, path).map_or(Atom::Unknown, Atom::Module),
            );
        }
        let Some(module) = module else {
            return (
                model::library(top),
                if level == 0 { model::library(path) } else { Atom::Unknown },
            );
        };
        let root = self.timeline.root(module);
        self.import_symbol(root, range);
        let package = self.timeline[root].package();
        if package != Package::DSL {
            self.miss_package(&!&self.timeline.universe().with_package(package), range);
        }
        let names = path[module.len()..].split('.').filter(|name| !name.is_empty());
        let last = names.fold(root, |parent, name| {
            let module = self.timeline.link(parent, Link::Submodule(name.into()));
            self.import_symbol(module, range);
            module
        });
        (if module == top { Atom::Api(root) } else { model::library(top) }, Atom::Api(last))
    }

    /// Code fails where a package is not installed. That is no break, but a handler takes it.
    pub(super) fn miss_package(&mut self, envs: &EnvSet, range: TextRange) {
        self.fail_if_caught(envs, Exception::ModuleNotFound);
        let uncaught = (envs & &self.flow.reach) - &self.flow.conditional;
        if self.reading == Reading::Code && !uncaught.is_subset(&self.lacks_package) {
            self.lacks_package |= &uncaught;
            self.record.package_needs.push(self.site(&uncaught, range));
        }
    }

    /// The module of a tracked package that a path starts with, unless the project has its own.
    pub(super) fn tracked_module(&self, path: &str) -> Option<&'static str> {
        let (module, package) = Package::module_of(path)?;
        let is_own = self.program.project.imported(self.module(), 0, module).is_some();
        (self.timeline.universe().is_recorded(package) && !is_own).then_some(module)
    }

    /// The dotted name of an attribute of a namespace, if that is a tracked package's module.
    pub(super) fn in_namespace(&self, namespace: &str, name: &str) -> Option<&'static str> {
        Package::is_namespace(namespace)
            .then(|| self.tracked_module(&format!("{namespace}.{name}")))?
    }

    fn import_symbol(&mut self, symbol: SymbolId, range: TextRange) {
        self.record_use(&EnvSet::ALL, range, symbol, UseKind::Import);
        for (envs, exception) in self.timeline[symbol].import_failures() {
            self.fail(&envs, exception);
        }
        for failure in self.timeline.import_failures(symbol).iter().filter(|failure| !failure.maybe)
        {
            self.fail(&failure.envs, failure.exception);
        }
    }

    /// The modules between this one and the users below it need not run, unless a user fails.
    fn may_fail_to_import(&mut self, module: ModuleId) -> bool {
        if self.flow.reach.is_empty() {
            return false;
        }
        for user in self.program.take_users_below(module) {
            for module in self.program.project.import_order(user) {
                self.run_module(module);
            }
        }
        self.program.is_fragile(module)
    }

    fn import_own(&mut self, module: ModuleId, range: TextRange) {
        // The packages around this module are imported already.
        if self.program.project.ancestry(self.module()).contains(&module) {
            return;
        }
        if self.program.may_load
            && (self.imports_eagerly(module) || self.may_fail_to_import(module))
        {
            self.run_module(module);
        }
        let (mut site, caught) = (self.site(&EnvSet::ALL, range), self.caught_breaks());
        if let Some(summary) = self.program.summary(module) {
            self.activity.decisions += usize::from(!summary.raises.is_empty());
            self.activity.package_calls += usize::from(!summary.doubted.is_empty());
            self.activity.touches += usize::from(
                !self.try_frames.is_empty() && summary.globals.values().any(Value::has_symbol),
            );
            self.miss_package(&summary.lacks_package, range);
            for (envs, exception) in &summary.raises {
                self.fail(&(envs & &summary.completes), *exception);
                let refused = envs - &summary.completes;
                if self.recovers_from(*exception) && !refused.is_empty() {
                    site.reach -= &refused;
                    site.guard.get_or_insert(Guard {
                        range,
                        outcome: None,
                        ignored: EnvSet::EMPTY,
                    });
                }
                self.throw(&refused, *exception);
            }
        }
        self.discount(&mut site, &caught, false);
        self.record_edge(site, Node::top(module), true);
    }

    pub(super) fn import_from(&mut self, node: &'a StmtImportFrom) {
        let path = node.module.as_ref();
        let (_, module) = self.import(
            node.level,
            path.map_or("", |path| path),
            path.map_or(node.range, Ranged::range),
        );
        for Alias { name, asname, .. } in &node.names {
            if name == STARS {
                self.import_all(&module);
                continue;
            }
            let value = match &module {
                Atom::Api(parent) => {
                    let symbol = self.timeline.attribute(*parent, name);
                    self.import_symbol(symbol, name.range);
                    model::dsl::value_of(self.timeline, symbol)
                }
                Atom::Module(module) => self.import_name(*module, &name.id, name.range),
                Atom::External(path) if let Some(module) = self.in_namespace(path, name) => {
                    self.import(0, module, name.range).1.into()
                }
                Atom::External(path) => model::external_attribute(path, name).into(),
                _ => Value::UNKNOWN,
            };
            self.bind(&asname.as_ref().unwrap_or(name).id, value);
        }
    }

    /// `from module import name`, for one of the project's modules.
    fn import_name(&mut self, module: ModuleId, name: &Name, range: TextRange) -> Value {
        let project = self.program.project;
        let child = project[module].child(name);
        // What a package offers under its own name, anyone may use.
        let is_offered = project[self.module()].is_package()
            && self.frame().kind == Kind::Module
            && !name.starts_with('_');
        let is_needed = self.imports_eagerly(module);
        if is_needed || child.is_some() {
            self.load_for_reading(module);
        }
        let is_child = |value: &Value| {
            child.is_some_and(|child| {
                value.any(|atom| matches!(atom, Atom::Unbound) || *atom == Atom::Module(child))
            })
        };
        let value = match (self.global(module, name).filter(|value| !is_child(value)), child) {
            (Some(value), _) => value,
            (None, Some(child)) => {
                self.import_own(child, range);
                return Atom::Module(child).into();
            }
            (None, None) if self.program.summary(module).is_none() => {
                Atom::Pending(module, name.clone()).into()
            }
            (None, None) => self
                .star_imported(module, name)
                .or_else(|| self.computed_global(module, name, range))
                .unwrap_or(Value::UNKNOWN),
        };
        let value = if is_needed { self.load_pending(value) } else { value };
        if is_offered {
            self.offer(&value, range);
        }
        let unbound = value.select(|atom| *atom == Atom::Unbound);
        if unbound.is_empty() || self.global(module, "__getattr__").is_some() {
            return value;
        }
        self.check_fallback(&value, &Atom::Unbound, Exception::Import, range);
        self.fail_if_caught(&unbound, Exception::Import);
        Value::gather([(!&unbound, value)])
    }

    /// Mentions what a module exports, or else notes it for when its own module is loaded.
    fn offer(&mut self, value: &Value, range: TextRange) {
        match value.one() {
            Some(Atom::Pending(module, name)) => {
                let site = self.site(&EnvSet::ALL, range);
                self.record.offers.push(Offer { site, module: *module, name: name.clone() });
            }
            _ => self.mention(value, range),
        }
    }

    fn import_all(&mut self, module: &Atom) {
        if let Atom::Module(module) = module {
            self.load_for_reading(*module);
        }
        let globals = match module {
            Atom::Api(_) => return self.add_stars(std::slice::from_ref(module)),
            Atom::Module(module) => self.globals_of(*module).map(|globals| (*module, globals)),
            _ => None,
        };
        let Some((module, globals)) = globals else { return };
        let listed = globals.get("__all__").and_then(|all| all.one()?.items());
        let is_exported = |name: &&Name| match listed {
            Some(listed) => listed.iter().any(|item| item.as_text() == Some(name)),
            None => !name.starts_with('_') && *name != STARS,
        };
        let stars = globals.get(STARS).and_then(|stars| Some(stars.one()?.items()?.to_vec()));
        let names = globals.keys().filter(is_exported);
        for (name, value) in
            names.filter_map(|name| Some((name.clone(), self.global(module, name)?))).collect_vec()
        {
            self.bind(&name, value);
        }
        if let Some(modules) = stars {
            self.add_stars(&modules);
        }
    }

    fn add_stars(&mut self, modules: &[Atom]) {
        let known =
            self.frame().scope.get(STARS).and_then(|stars| stars.one()?.items()).unwrap_or(&[]);
        let all: Arc<[Atom]> = modules.iter().chain(known).cloned().collect();
        self.bind(&Name::new(STARS), Atom::Tuple(all).into());
    }

    /// A name that only `from cutlass... import *` can have bound. `__all__` is not recorded, so
    /// a builtin is taken to be the builtin.
    pub(super) fn star_imported(&self, module: ModuleId, name: &str) -> Option<Value> {
        let modules = self.stored_global(module, STARS)?.one()?.items()?;
        let symbols = modules
            .iter()
            .filter_map(|module| Some(self.timeline.attribute(module.symbol()?, name)));
        let mut known =
            symbols.filter(|symbol| !self.timeline[*symbol].present.is_empty()).peekable();
        known.peek().filter(|_| !name.starts_with('_') && !model::is_builtin(name))?;
        let (mut parts, mut missing) = (Vec::new(), EnvSet::ALL);
        for symbol in known {
            parts.push((&missing - &self.timeline[symbol].absent, Atom::Api(symbol)));
            missing &= &self.timeline[symbol].absent;
        }
        Some(Value::per_env(parts.into_iter().chain([(missing, Atom::Unbound)])))
    }
}
