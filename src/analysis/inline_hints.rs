//! Decides, from what a function mentions, whether a call of it is worth following.
//!
//! Following a call needlessly only costs time, so the test errs that way.

use std::sync::{Arc, PoisonError};

use ruff_python_ast::name::Name;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt, StmtFunctionDef, StmtImportFrom};
use rustc_hash::FxHashSet;

use super::definitions::{Binding, Function, FunctionId};
use super::model;
use super::program::{Open, Program};
use super::value::{Atom, Value};
use crate::packages::Package;
use crate::project::ModuleId;

/// How many calls away a guard's probe may be.
pub(super) const CALL_DEPTH: usize = 4;
/// Helpers are small. This is counted in statements.
const SIZE_LIMIT: usize = 80;
/// A function that is declared to return `bool` is more likely to be a guard.
const PREDICATE_SIZE_LIMIT: usize = 400;

#[derive(Clone, Copy, Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent marks")]
pub(super) struct InlineHints {
    /// It or a helper of its names the packages.
    pub(super) mentions_packages: bool,
    /// It or a helper of its has a `try`, or calls something like `hasattr`.
    pub(super) probes: bool,
    /// It imports a module of the project's that fails somewhere.
    pub(super) imports_broken: bool,
    pub(super) is_small: bool,
    pub(super) is_predicate: bool,
}

/// What the body of a function shows, without its helpers.
#[derive(Default)]
pub(super) struct BodyHints {
    inline_hints: InlineHints,
    callees: Vec<FunctionId>,
    /// The modules that it reads from and that had not run, so that it may show more once they have.
    unloaded: Vec<ModuleId>,
}

impl InlineHints {
    /// Its result may depend on the packages, whatever its arguments.
    pub(super) fn inspects_packages(self) -> bool {
        self.mentions_packages && self.probes
    }
}

/// Looks up a module's global. While top levels run, only the interpreter knows them all.
pub(super) type Globals<'g> = &'g dyn Fn(ModuleId, &str) -> Option<Value>;

impl Program<'_> {
    /// With `is_settled`, all modules have run, so that the answer can be kept.
    pub(super) fn inline_hints(
        &self,
        id: FunctionId,
        globals: Globals,
        open: Open,
        is_settled: bool,
    ) -> InlineHints {
        let own = |id| self.known_body_hints(id, globals, open, is_settled);
        let with_helpers = || {
            let first = own(id);
            let (mut inline_hints, mut level) = (first.inline_hints, first.callees.clone());
            let mut seen = FxHashSet::from_iter([id]);
            for _ in 0..CALL_DEPTH {
                for callee in std::mem::take(&mut level) {
                    if inline_hints.inspects_packages()
                        || !seen.insert(callee)
                        || self.is_too_long(callee)
                    {
                        continue;
                    }
                    let helper = own(callee);
                    if helper.inline_hints.is_small {
                        inline_hints.mentions_packages |= helper.inline_hints.mentions_packages;
                        inline_hints.probes |= helper.inline_hints.probes;
                        level.extend(&helper.callees);
                    }
                }
            }
            inline_hints
        };
        if is_settled {
            *self[id].cache.inline_hints.get_or_init(with_helpers)
        } else {
            with_helpers()
        }
    }

    /// Whether the outline alone shows that a function is no helper, which saves parsing it.
    pub(super) fn is_too_long(&self, id: FunctionId) -> bool {
        let Function { node, range, is_predicate, .. } = &self[id];
        let outline = self.project.file(node.module).tree.outline();
        !is_predicate && outline.simple_statements(range.start()) > Some(SIZE_LIMIT)
    }

    fn known_body_hints(
        &self,
        id: FunctionId,
        globals: Globals,
        open: Open,
        is_settled: bool,
    ) -> Arc<BodyHints> {
        let Function { node, tracing, cache, .. } = &self[id];
        let work = || match tracing {
            Some(_) => Arc::default(),
            None => self.with_syntax(id, open, |it| Arc::new(self.body_hints(id, it, globals))),
        };
        if is_settled || cache.body_hints.get().is_some() {
            return cache.body_hints.get_or_init(work).clone();
        }
        // A decorator is asked about once for each function that has it.
        let mut early = cache.early_body_hints.lock().unwrap_or_else(PoisonError::into_inner);
        let is_current = |it: &Arc<BodyHints>| it.unloaded.iter().all(|it| !self.is_loaded(*it));
        let hints = early.take().filter(is_current).unwrap_or_else(work);
        if self.is_loaded(node.module) && hints.unloaded.is_empty() {
            cache.body_hints.get_or_init(|| hints.clone());
        } else if self.is_loaded(node.module) {
            *early = Some(hints.clone());
        }
        hints
    }

    pub(super) fn body_hints(
        &self,
        id: FunctionId,
        syntax: &StmtFunctionDef,
        globals: Globals,
    ) -> BodyHints {
        let is_predicate = self[id].is_predicate;
        let mut walk = Walk {
            program: self,
            id,
            globals,
            own: BodyHints::default(),
            room: Some(if is_predicate { PREDICATE_SIZE_LIMIT } else { SIZE_LIMIT }),
            yields: false,
            imported_users: Vec::new(),
        };
        walk.visit_body(&syntax.body);
        walk.own.inline_hints.is_predicate = is_predicate;
        walk.own.inline_hints.is_small = walk.room.is_some() && !walk.yields;
        walk.own
    }
}

struct Walk<'w> {
    program: &'w Program<'w>,
    id: FunctionId,
    globals: Globals<'w>,
    own: BodyHints,
    /// How many more statements it may have.
    room: Option<usize>,
    yields: bool,
    /// The names under which it has imported modules that name the packages.
    imported_users: Vec<Name>,
}

impl Walk<'_> {
    fn resolve(&self, expression: &Expr) -> Option<Value> {
        let function = &self.program[self.id];
        match expression {
            Expr::Name(name) if ["self", "cls"].contains(&name.id.as_str()) => {
                Some(Atom::Class(function.owner?).into())
            }
            Expr::Name(name) => {
                let enclosed =
                    function.closure.as_ref().and_then(|closure| closure.get(&name.id).cloned());
                let found = enclosed.or_else(|| (self.globals)(function.node.module, &name.id));
                found.or_else(|| Some(Atom::External(name.id.clone()).into()))
            }
            Expr::Attribute(node) => match self.resolve(&node.value)?.one()? {
                Atom::Module(module) => self.member_of(*module, &node.attr.id),
                Atom::Class(class) => self
                    .program
                    .lineage(*class)
                    .find_map(|one| one.members.get(&node.attr.id))
                    .cloned(),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether an expression names a part of the packages, as the result of a getter does.
    fn is_symbol(&self, expression: &Expr) -> bool {
        match expression {
            Expr::Tuple(node) => node.elts.iter().any(|item| self.is_symbol(item)),
            Expr::If(node) => self.is_symbol(&node.body) || self.is_symbol(&node.orelse),
            Expr::Attribute(node) if self.is_symbol(&node.value) => true,
            other => self.resolve(other).is_some_and(|value| value.has_symbol()),
        }
    }

    /// Whether an expression names one of the project's modules that use the packages.
    fn is_user_module(&self, expression: &Expr) -> bool {
        expression.as_name_expr().is_some_and(|name| self.imported_users.contains(&name.id))
            || self
                .resolve(expression)
                .is_some_and(|it| it.any(|it| self.program.is_user_module(it)))
    }

    fn member_of(&self, module: ModuleId, name: &Name) -> Option<Value> {
        let submodule = || Some(Atom::Module(self.program.project[module].child(name)?).into());
        (self.globals)(module, name).or_else(submodule)
    }

    fn note(&mut self, value: &Value) {
        let inline_hints = &mut self.own.inline_hints;
        inline_hints.mentions_packages |= value.depends_on_packages;
        inline_hints.probes |= value.depends_on_packages && !value.has_symbol();
        for (_, atom) in value.parts() {
            match atom {
                Atom::Api(id) | Atom::Optional(id) => {
                    inline_hints.mentions_packages = true;
                    inline_hints.probes |= model::is_version(&self.program.timeline[*id]);
                }
                Atom::External(path) => inline_hints.probes |= model::is_probe(path),
                Atom::Str(text) => inline_hints.mentions_packages |= model::is_package_name(text),
                Atom::Function(id) => self.own.callees.push(*id),
                Atom::Pending(module, _) | Atom::Module(module) => {
                    self.own.unloaded.extend(unloaded(self.program, *module));
                }
                _ => {}
            }
        }
    }

    fn import(&mut self, level: u32, path: &str) -> Option<ModuleId> {
        let inline_hints = &mut self.own.inline_hints;
        let module = self.program.project.imported(self.program[self.id].node.module, level, path);
        if module.is_none() {
            // A helper that imports the packages may return them.
            inline_hints.mentions_packages |= Package::from_path(path).is_some();
            inline_hints.probes |= Package::from_path(path).is_some() || model::is_probe(path);
        }
        self.own.unloaded.extend(module.and_then(|module| unloaded(self.program, module)));
        let summary = module.and_then(|module| self.program.summary(module));
        inline_hints.imports_broken |= summary.is_some_and(|summary| !summary.raises.is_empty());
        inline_hints.mentions_packages |= inline_hints.imports_broken;
        module
    }

    fn import_from(&mut self, node: &StmtImportFrom) {
        let path = node.module.as_ref().map_or("", |name| name.as_str());
        let module = self.import(node.level, path);
        for alias in &node.names {
            self.import(node.level, format!("{path}.{}", alias.name).trim_start_matches('.'));
            if let Some(value) = module.and_then(|module| self.member_of(module, &alias.name.id)) {
                self.note(&value);
                // Like one that imports the packages, it may be a getter.
                self.own.inline_hints.probes |= value.has_symbol();
                if value.any(|atom| self.program.is_user_module(atom)) {
                    self.imported_users
                        .push(alias.asname.as_ref().unwrap_or(&alias.name).id.clone());
                }
            }
        }
    }
}

fn unloaded(program: &Program, module: ModuleId) -> Option<ModuleId> {
    (program.project[module].file.is_some() && !program.is_loaded(module)).then_some(module)
}

fn asks_about_gpu(expression: &Expr) -> bool {
    match expression {
        Expr::Name(name) => model::hardware::is_inquiry(&name.id),
        Expr::Attribute(node) => {
            let owner = node.value.as_name_expr();
            model::hardware::is_inquiry(&node.attr)
                && !owner.is_some_and(|owner| model::dsl::target::is_module_owner(&owner.id))
        }
        _ => false,
    }
}

impl<'a> Visitor<'a> for Walk<'_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.room = self.room.and_then(|room| room.checked_sub(1));
        if self.room.is_none() {
            return;
        }
        match statement {
            Stmt::Try(_) => self.own.inline_hints.probes = true,
            Stmt::Return(node) => {
                let result = node.value.as_deref();
                let gives_user = result.is_some_and(|it| self.is_user_module(it));
                self.own.inline_hints.probes |=
                    gives_user || result.is_some_and(|it| self.is_symbol(it));
                self.own.inline_hints.mentions_packages |= gives_user;
            }
            Stmt::ImportFrom(node) => self.import_from(node),
            Stmt::Import(node) => {
                for alias in &node.names {
                    let module = self.import(0, &alias.name).map(Atom::Module);
                    if module.is_some_and(|module| self.program.is_user_module(&module)) {
                        self.imported_users.extend(alias.asname.as_ref().map(|it| it.id.clone()));
                    }
                }
            }
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Yield(_) | Expr::YieldFrom(_) => self.yields = true,
            Expr::StringLiteral(text) => {
                let text = text.value.to_str();
                self.own.inline_hints.mentions_packages |= model::is_package_name(text);
            }
            Expr::Attribute(node) => {
                self.own.inline_hints.probes |= model::is_version_name(&node.attr);
                // A method may answer with a flag that the constructor stored.
                let function = &self.program[self.id];
                if node.value.as_name_expr().is_some_and(|name| name.id == "self")
                    && function.binding != Binding::Static
                {
                    let classes =
                        function.owner.into_iter().flat_map(|class| self.program.lineage(class));
                    self.own.callees.extend(
                        classes.filter_map(|class| class.fields.get(&node.attr.id)).flatten(),
                    );
                }
            }
            _ => {}
        }
        if self.program.timeline.universe().spans_targets() && asks_about_gpu(expression) {
            (self.own.inline_hints.mentions_packages, self.own.inline_hints.probes) = (true, true);
        }
        if let Some(value) = self.resolve(expression) {
            self.note(&value);
        }
        visitor::walk_expr(self, expression);
    }
}
