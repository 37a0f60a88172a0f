//! `try`, `with` and `raise`: what each handler does, and where it runs.

use ruff_python_ast::{
    ExceptHandler, ExceptHandlerExceptHandler, Expr, Stmt, StmtRaise, StmtTry, StmtWith,
};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::branches::Fork;
use super::frame::PathEnd;
use super::try_frames::{Handler, HandlerKind};
use super::{Activity, Interpreter};
use crate::analysis::value::{Atom, Value};
use crate::packages::EnvSet;
use crate::snapshots::{Catches, Exception};
use crate::syntax;

impl<'a> Interpreter<'a> {
    pub(super) fn raise_statement(&mut self, node: &'a StmtRaise) {
        for part in node.exc.iter().chain(&node.cause) {
            self.expression(part);
        }
        let exception = self.raised_by(node).unwrap_or(Exception::Other);
        self.note_guarded_raise(node.range);
        self.throw(&EnvSet::ALL, exception);
    }

    /// `None` for the exception that is being handled.
    pub(super) fn raised_by(&mut self, node: &'a StmtRaise) -> Option<Exception> {
        let raised = node.exc.as_deref()?;
        let class = self.declaration(raised.as_call_expr().map_or(raised, |call| &call.func));
        class
            .one()
            .and_then(|class| self.exception_of(class))
            .or(raised.is_call_expr().then_some(Exception::Other))
    }

    pub(super) fn exception_of(&self, class: &Atom) -> Option<Exception> {
        match class {
            Atom::External(path) if path.ends_with("PackageNotFoundError") => {
                Some(Exception::ModuleNotFound)
            }
            Atom::External(path) if path.ends_with("InvalidVersion") => Some(Exception::Value),
            Atom::External(path) if path.ends_with("SkipTest") => Some(Exception::Exit),
            Atom::External(path) if path.rsplit('.').next()?.starts_with(char::is_uppercase) => {
                Some(Exception::from_name(path))
            }
            Atom::Class(id) => self.program.class(*id)?.exception,
            _ => None,
        }
    }

    pub(super) fn catches(&self, classes: &Value) -> Catches {
        fn of(this: &Interpreter, class: &Atom) -> Catches {
            match class {
                Atom::Tuple(classes) => {
                    classes.iter().fold(Catches::NOTHING, |all, one| all | of(this, one))
                }
                Atom::External(name) if !name.contains('.') => Catches::handler(name),
                Atom::External(_) => this.exception_of(class).unwrap_or(Exception::Other).into(),
                // A class of the project's catches only itself, which no break raises.
                _ => Exception::Other.into(),
            }
        }
        classes.parts().fold(Catches::NOTHING, |all, (_, class)| all | of(self, class))
    }

    pub(super) fn try_statement(&mut self, node: &'a StmtTry) {
        let clauses = node.handlers.iter().map(|ExceptHandler::ExceptHandler(clause)| clause);
        let handlers = clauses.clone().map(|clause| self.handler(node, clause)).collect();
        let (mut fork, before) = (self.fork(), self.activity);
        let handlers = self.run_under_handlers(handlers, &fork, &node.body);
        self.note_optional_import(node, &handlers);
        let body_kind = TryBodyKind::of(&handlers, before, self.activity);
        fork.depends_on_packages = body_kind.is_guard();
        let interrupted = PathEnd { reach: fork.flow.reach.clone(), ..self.path_end(fork.mark) };
        self.block(&node.orelse);

        let mut paths = vec![self.path_end(fork.mark)];
        for (clause, handler) in clauses.zip(handlers) {
            let doubted = self.frame().doubted.clone();
            self.enter_handler(&mut fork, handler, body_kind, &interrupted, keyword(clause));
            if fork.depends_on_packages {
                self.flow.guard_by(
                    clause.type_.as_ref().map_or(keyword(clause), |classes| classes.range()),
                );
            }
            clause.type_.iter().for_each(|classes| drop(self.expression(classes)));
            clause.name.iter().for_each(|name| self.bind(&name.id, Atom::Truthy.into()));
            self.block(&clause.body);
            // The body's path comes last, so that dead code keeps its names.
            paths.insert(0, self.path_end(fork.mark));
            if body_kind == TryBodyKind::Elsewhere {
                self.frame_mut().doubted = doubted;
            }
        }
        self.merge(&fork, paths);
        if fork.depends_on_packages && self.flow.reach != fork.flow.reach {
            self.flow.guard_by(node.body[0].range());
        }

        let survivors = std::mem::replace(&mut self.flow.reach, fork.flow.reach.clone());
        self.block(&node.finalbody);
        self.flow.reach &= &survivors;
    }

    fn enter_handler(
        &mut self,
        fork: &mut Fork,
        mut handler: Handler,
        body_kind: TryBodyKind,
        interrupted: &PathEnd,
        range: TextRange,
    ) {
        let raises = matches!(handler.kind, HandlerKind::Raises(_));
        let at_any_point = match body_kind {
            TryBodyKind::Ordinary => true,
            TryBodyKind::Elsewhere | TryBodyKind::Unseen => !raises,
            TryBodyKind::Known | TryBodyKind::None => false,
        };
        if at_any_point {
            handler.entries.extend([
                PathEnd { reach: interrupted.reach.clone(), ..PathEnd::default() },
                interrupted.clone(),
            ]);
        }
        self.merge(fork, handler.entries);
        fork.opaque |= &(&handler.doubt.envs - &self.doubt().envs);
        self.flow.doubt.add(&handler.doubt, &EnvSet::ALL);
        if at_any_point {
            self.flow.conditional = EnvSet::ALL;
            if body_kind != TryBodyKind::Ordinary {
                let test = self.doubt_source(range);
                self.flow.doubt.raise(&EnvSet::ALL, test);
            }
            if body_kind == TryBodyKind::Unseen {
                fork.opaque = EnvSet::ALL;
            }
        }
    }

    /// What one of the project's own context managers recovers from, around its `yield`.
    fn swallowed_by(&mut self, manager: &'a Expr) -> Catches {
        let callee = manager.as_call_expr().map(|call| self.declaration(&call.func));
        let Some(Atom::Function(id) | Atom::Method(id, _)) = callee.as_ref().and_then(Value::one)
        else {
            return Catches::NOTHING;
        };
        let yields = |node: &&StmtTry| {
            node.body
                .iter()
                .any(|one| one.as_expr_stmt().is_some_and(|one| one.value.is_yield_expr()))
        };
        let attempts = self.syntax(*id).body.iter().filter_map(Stmt::as_try_stmt).filter(yields);
        self.push_function(*id);
        let clauses =
            attempts.flat_map(|node| node.handlers.iter().map(move |clause| (node, clause)));
        let handlers =
            clauses.map(|(node, ExceptHandler::ExceptHandler(clause))| self.handler(node, clause));
        let recovering = handlers.filter(|handler| {
            matches!(handler.kind, HandlerKind::Recovers | HandlerKind::Swallows)
        });
        let swallowed = recovering.fold(Catches::NOTHING, |all, handler| all | handler.catches);
        self.frames.pop();
        swallowed
    }

    pub(super) fn with_statement(&mut self, node: &'a StmtWith) {
        let mut suppressed = Catches::NOTHING;
        for item in &node.items {
            let manager = self.expression(&item.context_expr);
            if let Some(Atom::Suppress(classes)) = manager.one() {
                suppressed = suppressed | self.catches(&Atom::Tuple(classes.clone()).into());
            }
            suppressed = suppressed | self.swallowed_by(&item.context_expr);
            item.optional_vars.iter().for_each(|target| self.assign(target, Value::UNKNOWN));
        }
        if suppressed == Catches::NOTHING {
            return self.block(&node.body);
        }
        let is_swallowed = !syntax::can_leave(&node.body) && self.is_missed(&node.body, suppressed);
        let kind = if is_swallowed { HandlerKind::Swallows } else { HandlerKind::Recovers };
        let (mut fork, before) = (self.fork(), self.activity);
        let mut handlers =
            self.run_under_handlers(vec![Handler::new(suppressed, kind)], &fork, &node.body);
        let body_kind = TryBodyKind::of(&handlers, before, self.activity);
        fork.depends_on_packages = body_kind.is_guard();
        let finished = self.path_end(fork.mark);
        let interrupted = PathEnd { reach: fork.flow.reach.clone(), ..finished.clone() };
        self.enter_handler(
            &mut fork,
            handlers.swap_remove(0),
            body_kind,
            &interrupted,
            node.items[0].range,
        );
        let skipped = self.path_end(fork.mark);
        self.merge(&fork, vec![skipped, finished]);
    }
}

fn keyword(clause: &ExceptHandlerExceptHandler) -> TextRange {
    TextRange::at(clause.start(), TextSize::of("except"))
}

/// What may go wrong in the body of a `try`, which decides where its handlers run.
#[derive(Clone, Copy, PartialEq)]
enum TryBodyKind {
    /// It has nothing to do with the packages, so a handler is ordinary code.
    Ordinary,
    /// It fails in known environments. It was written for those, and a handler runs only there.
    Known,
    /// It only imports and reads what every release has.
    None,
    /// It uses the packages, and calls something else that may fail.
    Elsewhere,
    /// It calls into the packages, which may fail in ways that no snapshot shows.
    Unseen,
}

impl TryBodyKind {
    fn of(handlers: &[Handler], before: Activity, after: Activity) -> Self {
        let is_for_breaks =
            handlers.iter().any(|handler| handler.catches != Exception::Other.into());
        if after.is_untouched_since(before) || !is_for_breaks && after.decisions == before.decisions
        {
            Self::Ordinary
        } else if after.decisions > before.decisions
            && handlers.iter().any(|handler| !handler.entries.is_empty())
        {
            Self::Known
        } else if after.package_calls > before.package_calls {
            Self::Unseen
        } else if after.other_calls > before.other_calls {
            Self::Elsewhere
        } else {
            Self::None
        }
    }

    fn is_guard(self) -> bool {
        self != Self::Ordinary
    }
}
