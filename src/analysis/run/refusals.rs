//! Notes where the project gives up on a release by its own choice, and which tests pytest skips.

use std::mem::take;

use globset::Glob;
use ruff_python_ast::name::Name;
use ruff_python_ast::{ExceptHandler, Stmt, StmtTry};
use ruff_text_size::{Ranged, TextRange};

use super::frame::Kind;
use super::try_frames::{Handler, HandlerKind};
use super::{Interpreter, Reading};
use crate::analysis::uses::{DeadEnd, OptionalImport};
use crate::analysis::value::{Atom, Value};
use crate::analysis::{UseKind, model};
use crate::packages::{EnvSet, add_to};
use crate::snapshots::Exception;
use crate::syntax;

impl<'a> Interpreter<'a> {
    /// Runs a statement. One of a top level that raises on purpose is kept as a possible refusal.
    ///
    /// ```python
    /// assert hasattr(cute, "make_fragment"), "unsupported DSL"
    /// ```
    pub(super) fn watching_refusal(&mut self, statement: &'a Stmt, run: impl FnOnce(&mut Self)) {
        let can_refuse =
            matches!(statement, Stmt::Raise(_) | Stmt::Assert(_) | Stmt::Expr(_) | Stmt::Assign(_));
        if !can_refuse || self.frame().kind != Kind::Module {
            return run(self);
        }
        let (mut before, earlier) = (self.flow.clone(), take(&mut self.raises));
        run(self);
        for (envs, exception) in std::mem::replace(&mut self.raises, earlier) {
            std::mem::swap(&mut self.flow, &mut before);
            self.refusals.push((self.site(&envs, statement.range()), exception));
            std::mem::swap(&mut self.flow, &mut before);
            add_to(&mut self.raises, envs, exception);
        }
    }

    /// Records the refusals that the packages decide, once it is known where the import succeeds.
    pub(super) fn record_refusals(&mut self, completes: &EnvSet) {
        let symbol = self.timeline.root(model::dsl::ROOT);
        for (mut site, exception) in take(&mut self.refusals) {
            site.reach -= completes;
            if !site.reach.is_empty() && !completes.is_empty() && exception != Exception::Exit {
                self.push_use(site, symbol, UseKind::Refusal(exception));
            }
        }
    }

    /// Notes a `try` that leaves only flags and placeholders where its imports break.
    pub(super) fn note_optional_import(&mut self, attempt: &StmtTry, handlers: &[Handler]) {
        if self.frame().kind != Kind::Module {
            return;
        }
        for (ExceptHandler::ExceptHandler(clause), handler) in attempt.handlers.iter().zip(handlers)
        {
            let is_simple = |statement: &Stmt| {
                matches!(
                    statement,
                    Stmt::Assign(_) | Stmt::AnnAssign(_) | Stmt::Pass(_) | Stmt::Expr(_)
                )
            };
            if handler.kind != HandlerKind::Recovers
                || handler.breaks.is_empty()
                || !clause.body.iter().all(is_simple)
            {
                continue;
            }
            let bound =
                [&attempt.body, &attempt.orelse, &clause.body].map(|block| syntax::bindings(block));
            self.record.optional_imports.push(OptionalImport {
                module: self.module(),
                body: TextRange::new(attempt.start(), attempt.handlers[0].start()),
                failing: handler.breaks.clone(),
                names: bound.into_iter().flatten().map(|(name, _)| name.clone()).collect(),
            });
        }
    }

    /// Notes a `raise` that a global flag leads to, as in `if not HAS_CUTE: raise ImportError`.
    pub(super) fn note_guarded_raise(&mut self, range: TextRange) {
        // In a helper, the guard may be in the file of its caller.
        if self.reading != Reading::Code {
            return;
        }
        self.note_refused_target(range);
        let Some(guard) = self.flow.guard.clone().filter(|guard| guard.outcome.is_some()) else {
            return;
        };
        let test = &self.program.project.file(self.module()).source.text[guard.range];
        let unconditional = !&self.flow.conditional;
        for word in test
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .filter(|word| !word.is_empty())
        {
            self.note_dead_end(&Name::new(word), &unconditional, range);
        }
    }

    /// Notes a read of a global that a failed import left unbound, though its own symbol exists.
    pub(super) fn note_unbound(&mut self, name: &Name, value: &Value, range: TextRange) {
        let symbols = value.parts().filter_map(|(_, atom)| atom.symbol());
        let unbound = symbols
            .fold(value.select(|atom| *atom == Atom::Unbound), |unbound, symbol| {
                unbound - &self.timeline.lacking(symbol)
            });
        self.note_dead_end(name, &unbound, range);
    }

    pub(super) fn note_dead_end(&mut self, name: &Name, envs: &EnvSet, range: TextRange) {
        if self.reading == Reading::Code
            && self.try_frames.is_empty()
            && envs.intersects(&self.flow.reach)
        {
            let site = self.site(envs, range);
            self.record.dead_ends.push(DeadEnd { site, name: name.clone() });
        }
    }

    /// Reads `collect_ignore` and `collect_ignore_glob`, where a guard has filled them.
    pub(super) fn note_uncollected(&mut self) {
        let project = self.program.project;
        let conftest = project.file(self.module());
        let Some(folder) =
            conftest.path.parent().filter(|_| conftest.path.ends_with("conftest.py"))
        else {
            return;
        };
        for name in ["collect_ignore", "collect_ignore_glob"] {
            let Some(lists) =
                self.frame().scope.get(name).filter(|value| value.depends_on_packages).cloned()
            else {
                continue;
            };
            for (envs, list) in lists.parts() {
                for pattern in list.items().unwrap_or_default().iter().filter_map(Atom::as_text) {
                    let glob = Glob::new(pattern)
                        .ok()
                        .filter(|_| name.ends_with("glob"))
                        .map(|glob| glob.compile_matcher());
                    let ignored = project.files().filter(|(_, file)| {
                        file.path.strip_prefix(folder).is_ok_and(|path| {
                            path.starts_with(pattern)
                                || glob.as_ref().is_some_and(|glob| glob.is_match(path))
                        })
                    });
                    self.record
                        .uncollected
                        .extend(ignored.map(|(module, _)| (module, envs.clone())));
                }
            }
        }
    }
}
