//! Decides whether an `except` clause recovers from a break. One that does not protects nothing.
//!
//! ```python
//! except ImportError: from old import f     # recovers
//! except ImportError: raise Unsupported()   # raises
//! except Exception:                         # may raise
//!     if strict: raise
//! except Exception: log.warning("failed")   # swallows
//! ```

use itertools::Itertools;
use ruff_python_ast::{
    ExceptHandler, ExceptHandlerExceptHandler, Expr, Stmt, StmtFunctionDef, StmtTry,
};
use ruff_text_size::Ranged;

use super::Interpreter;
use super::try_frames::{Handler, HandlerKind, is_catch_all};
use crate::analysis::definitions::FunctionId;
use crate::analysis::value::Atom;
use crate::packages::Package;
use crate::snapshots::{Catches, Exception};
use crate::syntax::{self, Nodes};

/// Words of the messages with which Python reports a missing name or a call that does not bind.
const BREAK_WORDS: [&str; 8] =
    ["cutlass", "quack", "attribute", "argument", "keyword", "positional", "import", "module"];
/// How the names of the calls begin that only tell somebody about a failure.
const REPORTERS: [&str; 9] =
    ["print", "warn", "debug", "info", "error", "exception", "critical", "log", "sleep"];

impl<'a> Interpreter<'a> {
    pub(super) fn handler(
        &mut self,
        attempt: &'a StmtTry,
        clause: &'a ExceptHandlerExceptHandler,
    ) -> Handler {
        let classes = clause.type_.as_ref().map(|classes| self.declaration(classes));
        let catches = classes.map_or(Catches::EVERYTHING, |classes| self.catches(&classes));
        let ending = clause.body.last().and_then(|last| self.raising(last));
        let kind = match ending {
            Some(raises) if !syntax::can_leave(&clause.body) => raises,
            _ if self.may_raise(attempt, clause, ending.is_some()) => HandlerKind::MayRaise,
            _ if self.raises_later(attempt, clause) => HandlerKind::MayRaise,
            _ if syntax::only_defines_stubs(&clause.body) => HandlerKind::Stubs,
            _ if self.swallows(attempt, clause, catches) => HandlerKind::Swallows,
            _ => HandlerKind::Recovers,
        };
        Handler::new(catches, kind)
    }

    /// What a statement raises, if it is a `raise` or calls a function that never returns. To skip
    /// a test is no failure.
    fn raising(&mut self, statement: &'a Stmt) -> Option<HandlerKind> {
        let expression = match statement {
            Stmt::Raise(node) => {
                let exception = self.raised_by(node);
                let is_skip =
                    exception == Some(Exception::Exit) && !self.exits(node.exc.as_deref());
                return (!is_skip).then_some(HandlerKind::Raises(exception));
            }
            Stmt::Assert(node)
                if node.test.as_boolean_literal_expr().is_some_and(|test| !test.value) =>
            {
                return Some(HandlerKind::Raises(Some(Exception::Assertion)));
            }
            Stmt::If(node)
                if node.elif_else_clauses.last().is_some_and(|last| last.test.is_none()) =>
            {
                let ends: Option<Vec<_>> = syntax::blocks(statement)
                    .into_iter()
                    .map(|branch| self.raising(branch.last()?))
                    .collect();
                return ends?.pop();
            }
            Stmt::Expr(node) => &*node.value,
            Stmt::Return(node) => node.value.as_deref()?,
            _ => return None,
        };
        if self.exits(Some(expression)) {
            return Some(HandlerKind::Raises(Some(Exception::Exit)));
        }
        let callee = self.declaration(&expression.as_call_expr()?.func);
        let (Atom::Function(id) | Atom::Method(id, _)) = *callee.one()? else { return None };
        if !self.program[id].never_returns {
            return None;
        }
        let Stmt::Raise(last) = syntax::final_failure(&self.syntax(id).body)? else {
            return Some(HandlerKind::Raises(Some(Exception::Exit)));
        };
        self.push_function(id);
        let exception = self.raised_by(last);
        self.frames.pop();
        // A method that only raises `NotImplementedError` is there to be overridden.
        let is_abstract =
            self.program[id].owner.is_some() && exception == Some(Exception::NotImplemented);
        (!is_abstract).then_some(HandlerKind::Raises(exception))
    }

    /// Whether a call ends the process.
    fn exits(&mut self, expression: Option<&'a Expr>) -> bool {
        let Some(Expr::Call(call)) = expression else { return false };
        let callee = self.declaration(&call.func);
        matches!(callee.one(), Some(Atom::External(path)) if ["sys.exit", "exit", "SystemExit"].contains(&path.as_str()))
    }

    /// Whether an `if` chooses between raising and recovering, without looking for this break.
    fn may_raise(
        &mut self,
        attempt: &'a StmtTry,
        clause: &'a ExceptHandlerExceptHandler,
        ends_in_raise: bool,
    ) -> bool {
        clause.body.iter().filter(|statement| statement.is_if_stmt()).any(|statement| {
            let branches = syntax::blocks(statement);
            let is_choice = branches.into_iter().any(|branch| {
                ends_in_raise && syntax::can_leave(branch)
                    || branch.last().is_some_and(|last| self.raising(last).is_some())
            });
            is_choice
                && statement
                    .as_if_stmt()
                    .is_some_and(|node| !self.looks_for_break(&node.test, attempt, clause))
        })
    }

    /// Whether the clause only keeps the error, for the function to raise after the `try`. What a
    /// loop keeps is raised once its other attempts have failed too, which is judged as a swallow.
    ///
    /// ```python
    /// except Exception as error: failure = error
    /// if failure: raise RuntimeError("no kernel") from failure
    /// ```
    fn raises_later(&self, attempt: &StmtTry, clause: &ExceptHandlerExceptHandler) -> bool {
        let Some(function) = self.frame().function().filter(|_| self.frame().loops.is_empty())
        else {
            return false;
        };
        let kept = clause.body.iter().filter_map(Stmt::as_assign_stmt);
        let kept = kept.filter(|node| has_error(&node.value, clause));
        let kept =
            kept.flat_map(|node| node.targets.iter().flat_map(syntax::variables)).collect_vec();
        let mentions_kept =
            |part: &Expr| syntax::variables(part).iter().any(|name| kept.contains(name));
        let is_kept_raised = |statement: &Stmt| {
            let branch = statement.as_if_stmt().filter(|node| mentions_kept(&node.test));
            branch.is_some_and(|node| node.body.last().is_some_and(Stmt::is_raise_stmt))
        };
        let later = self.syntax(function).body.iter().filter(|it| it.start() >= attempt.end());
        // Another `try` or a `return` on the way may be the fallback.
        let mut later = later
            .take_while(|it| !it.is_try_stmt() && !syntax::can_leave(std::slice::from_ref(it)));
        !kept.is_empty() && later.any(is_kept_raised)
    }

    /// As `error.name == "cutlass.memory"` does, and `"unexpected keyword" in str(error)`.
    fn looks_for_break(
        &mut self,
        test: &'a Expr,
        attempt: &StmtTry,
        clause: &ExceptHandlerExceptHandler,
    ) -> bool {
        let code = &self.program.project.file(self.module()).source.text;
        let (condition, body) =
            (&code[test.range()], &code[attempt.start().into()..clause.start().into()]);
        let Some(error) =
            clause.name.as_ref().filter(|error| syntax::variables(test).contains(&&error.id))
        else {
            return self.declaration(test).depends_on_packages;
        };
        let mut quoted = condition.split(['"', '\'']).skip(1).step_by(2).peekable();
        condition.contains(&format!("{error}.name"))
            || quoted.peek().is_none()
                && !condition.to_lowercase().contains("memory")
                && !condition.to_lowercase().contains("oom")
            || quoted.any(|words| {
                body.contains(words)
                    || BREAK_WORDS.iter().any(|word| words.to_lowercase().contains(word))
            })
    }

    /// Whether the clause only reports the failure, of a body that was there to do some work.
    fn swallows(
        &self,
        attempt: &StmtTry,
        clause: &ExceptHandlerExceptHandler,
        catches: Catches,
    ) -> bool {
        let is_retried = !self.frame().loops.is_empty() && self.repeats == 1;
        let gives_up = clause.body.last().and_then(Stmt::as_return_stmt).is_some_and(|node| {
            let is_public =
                self.frame().function().is_some_and(|id| !self.program[id].name.starts_with('_'));
            // As in `return None, f"the kernels do not import: {error}"`.
            let is_excuse = |value: &Expr| {
                let first = value.as_tuple_expr().and_then(|tuple| tuple.elts.first());
                first.is_some_and(Expr::is_none_literal_expr) && has_error(value, clause)
            };
            let value = node.value.as_deref();
            is_public && value.is_none_or(Expr::is_none_literal_expr)
                || value.is_some_and(is_excuse)
        });
        let rest = &clause.body[..clause.body.len() - usize::from(gives_up)];
        let offers_nothing = rest.iter().all(|statement| {
            only_reports(statement, clause)
                || self.is_placeholder(statement, attempt, clause, is_retried)
        });
        // What follows a body that returns is its fallback, and so is the next item of a known list.
        let has_sequel = (syntax::can_leave(&attempt.body) || syntax::can_leave(&attempt.orelse))
            && !is_retried
            && !gives_up;
        offers_nothing
            && !has_sequel
            && !attempt.orelse.iter().any(sets_flag)
            && self.is_missed(&attempt.body, catches)
    }

    /// Whether it shows when a block is skipped: it imports a feature of the project's, or makes
    /// calls under a handler that was not written for any one failure.
    pub(super) fn is_missed(&self, body: &[Stmt], catches: Catches) -> bool {
        let calls = |statement: &Stmt| match statement {
            Stmt::Expr(node) => node.value.is_call_expr(),
            Stmt::Assign(node) => node.value.is_call_expr(),
            Stmt::Return(node) => node.value.as_deref().is_some_and(Expr::is_call_expr),
            other => !other.is_import_stmt() && !other.is_import_from_stmt(),
        };
        // A name that was set before the block keeps that value as its fallback.
        let has_default = || {
            self.frame().loops.is_empty()
                && syntax::bindings(body)
                    .iter()
                    .any(|(name, _)| self.frame().scope.get(name).is_some())
        };
        let does_work = is_catch_all(catches) && body.iter().any(calls)
            || body.iter().any(|statement| self.imports_own_module(statement));
        does_work && !body.iter().any(sets_flag) && !has_default()
    }

    /// Whether an assignment in a handler only marks the failure: with a score or the error in a
    /// loop, or with a `None` that the module exports and never looks at.
    fn is_placeholder(
        &self,
        statement: &Stmt,
        attempt: &StmtTry,
        clause: &ExceptHandlerExceptHandler,
        is_retried: bool,
    ) -> bool {
        let Stmt::Assign(node) = statement else { return false };
        let text = &self.program.project.file(self.module()).source.text;
        if is_retried {
            let is_score = node.value.is_literal_expr()
                || ["inf", "nan"].iter().any(|word| {
                    text[node.value.range()].trim_end_matches(['"', '\'', ')']).ends_with(word)
                });
            return is_score || has_error(&node.value, clause);
        }
        let is_unread = |target: &Expr| {
            target.as_name_expr().is_some_and(|name| {
                let words = text[attempt.end().into()..]
                    .split(|letter: char| !letter.is_alphanumeric() && !"_\"'".contains(letter));
                !name.id.starts_with('_') && !words.into_iter().any(|word| word == name.id)
            })
        };
        self.frame().function().is_none()
            && self.program.project[self.module()].is_package()
            && node.value.is_none_literal_expr()
            && node.targets.iter().all(is_unread)
    }

    fn imports_own_module(&self, statement: &Stmt) -> bool {
        let is_own = |path: &str| {
            Package::from_path(path).is_none()
                && self.program.project.imported(self.module(), 0, path).is_some()
        };
        statement.as_import_from_stmt().is_some_and(|node| node.level > 0)
            || syntax::absolute_imports(statement).any(|path| is_own(path))
    }

    /// What a decorator or a helper recovers from, by giving another result in place of that of the
    /// function that it is handed.
    ///
    /// ```python
    /// def wrapper(*args):
    ///     try: return function(*args)
    ///     except AttributeError: return fallback(*args)
    /// ```
    pub(super) fn recovered_by(&mut self, decorator: FunctionId) -> Catches {
        if !self.inline_hints(decorator).probes {
            return Catches::NOTHING;
        }
        let syntax = self.syntax(decorator);
        let statements = Nodes::of(&syntax.body).statements;
        let functions = || {
            statements
                .iter()
                .filter_map(|statement| statement.as_function_def_stmt())
                .chain([syntax])
        };
        let is_parameter = |name: &str| {
            functions().any(|function: &StmtFunctionDef| function.parameters.includes(name))
        };
        let mut recovered = Catches::NOTHING;
        self.push_function(decorator);
        for attempt in statements.iter().filter_map(|statement| statement.as_try_stmt()) {
            let Some(wrapped) = returned_callee(&attempt.body)
                .and_then(Expr::as_name_expr)
                .filter(|name| is_parameter(&name.id))
            else {
                continue;
            };
            for ExceptHandler::ExceptHandler(clause) in &attempt.handlers {
                let is_retry =
                    |callee: &Expr| callee.as_name_expr().is_some_and(|it| it.id == wrapped.id);
                let is_result = returned(&clause.body).is_some_and(|it| !it.is_literal_expr());
                let handler = self.handler(attempt, clause);
                if handler.kind == HandlerKind::Recovers
                    && is_result
                    && !returned_callee(&clause.body).is_some_and(is_retry)
                {
                    recovered = recovered | handler.catches;
                }
            }
        }
        self.frames.pop();
        recovered
    }
}

/// The `f` of a block that ends in `return f(...)`.
fn returned_callee(block: &[Stmt]) -> Option<&Expr> {
    Some(&returned(block)?.as_call_expr()?.func)
}

fn returned(block: &[Stmt]) -> Option<&Expr> {
    block.last()?.as_return_stmt()?.value.as_deref()
}

/// Whether a statement of a handler does no more than log, count or store the error.
fn only_reports(statement: &Stmt, clause: &ExceptHandlerExceptHandler) -> bool {
    match statement {
        Stmt::Pass(_) | Stmt::Continue(_) | Stmt::AugAssign(_) => true,
        Stmt::Expr(node) => node.value.as_call_expr().is_none_or(|call| {
            let name = match &*call.func {
                Expr::Name(name) => name.id.as_str(),
                Expr::Attribute(method) => method.attr.as_str(),
                _ => "",
            };
            REPORTERS.iter().any(|start| name.starts_with(start))
                || has_error(&node.value, clause) && !name.contains("skip")
        }),
        _ => false,
    }
}

fn has_error(value: &Expr, clause: &ExceptHandlerExceptHandler) -> bool {
    clause.name.as_ref().is_some_and(|error| syntax::variables(value).contains(&&error.id))
}

fn sets_flag(statement: &Stmt) -> bool {
    statement.as_assign_stmt().is_some_and(|node| node.value.is_boolean_literal_expr())
}
