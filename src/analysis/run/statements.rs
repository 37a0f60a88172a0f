//! Runs statements, handing the larger kinds on.

use ruff_python_ast::{Expr, Stmt, StmtAssert, StmtReturn};
use ruff_text_size::{Ranged, TextRange};

use super::frame::{PathEnd, Return};
use super::{Interpreter, Phase};
use crate::analysis::scope::Mark;
use crate::analysis::value::{Atom, Value};
use crate::packages::EnvSet;
use crate::snapshots::Exception;

impl<'a> Interpreter<'a> {
    /// Code that no environment reaches is walked too, for what it mentions.
    pub(super) fn block(&mut self, statements: &'a [Stmt]) {
        let is_rewritten = self.is_rewritten();
        for statement in statements {
            self.fuel = self.fuel.saturating_sub(1);
            if is_rewritten {
                self.before_rewritten(statement);
            }
            self.watching_refusal(statement, |this| this.statement(statement));
            if is_rewritten {
                self.after_rewritten(statement);
            }
        }
    }

    fn statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Expr(node) if node.value.is_string_literal_expr() => {}
            Stmt::Expr(node) => self.expression_statement(&node.value),
            Stmt::Assign(node) => {
                let value = self.assigned_value(&node.value);
                for target in &node.targets {
                    self.assign(target, value.clone());
                }
            }
            Stmt::AnnAssign(node) => self.annotated_assignment(node),
            Stmt::AugAssign(node) => self.augmented_assignment(node),
            Stmt::Delete(node) => node.targets.iter().for_each(|target| self.delete(target)),
            Stmt::TypeAlias(node) => self.assign(&node.name, Value::UNKNOWN),
            Stmt::Global(node) => self.share(&node.names),
            Stmt::Nonlocal(node) => self.share(&node.names),
            Stmt::Import(node) => self.import_statement(node),
            Stmt::ImportFrom(node) => self.import_from(node),
            Stmt::FunctionDef(node) => self.define_function(node),
            Stmt::ClassDef(node) => self.define_class(node),
            Stmt::If(node) => self.if_statement(node),
            Stmt::Match(node) => self.match_statement(node),
            Stmt::For(node) => self.for_statement(node),
            Stmt::While(node) => self.while_statement(node),
            Stmt::Break(_) | Stmt::Continue(_) => self.leave_round(statement.is_break_stmt()),
            Stmt::Try(node) => self.try_statement(node),
            Stmt::With(node) => self.with_statement(node),
            Stmt::Raise(node) => self.raise_statement(node),
            Stmt::Assert(node) => self.assert_statement(node),
            Stmt::Return(node) => self.return_statement(node),
            Stmt::Pass(_) | Stmt::IpyEscapeCommand(_) => {}
        }
    }

    /// A call that is made only for its effect, and that gets a guard's answer or a requirement,
    /// may be an assertion.
    fn expression_statement(&mut self, expression: &'a Expr) {
        let assertions = std::mem::take(&mut self.activity.assertions);
        self.expression(expression);
        if std::mem::replace(&mut self.activity.assertions, assertions) > 0 {
            self.suspect(&EnvSet::ALL, expression.range());
        }
    }

    fn assert_statement(&mut self, node: &'a StmtAssert) {
        let truth = self.test(&node.test);
        self.on_side(&truth, false, node.test.range(), |this| {
            node.msg.iter().for_each(|message| drop(this.expression(message)));
            if truth.depends_on_packages || truth.yes.is_empty() {
                this.note_guarded_raise(node.range);
                this.throw(&EnvSet::ALL, Exception::Assertion);
            }
        });
        if truth.depends_on_packages {
            self.flow.guard_by(node.test.range());
        }
    }

    fn return_statement(&mut self, node: &'a StmtReturn) {
        let value = node.value.as_ref().map_or(Atom::None.into(), |value| self.expression(value));
        self.finish(value);
    }

    /// Ends the current path through a function.
    pub(super) fn finish(&mut self, value: Value) {
        let is_object = matches!(value.one(), Some(Atom::Instance(_)));
        let site = is_object.then(|| self.site(&EnvSet::ALL, TextRange::default()));
        let (frame, reach) = (self.frame(), self.flow.reach.clone());
        let path = if self.frames.len() == 1 && self.phase < Phase::Bodies {
            PathEnd::new(reach, &frame.scope, Mark::default(), frame.returns.len())
        } else {
            PathEnd { reach, ..PathEnd::default() }
        };
        let (reach, doubt) = (std::mem::take(&mut self.flow.reach), self.flow.doubt.clone());
        let frame = self.frame_mut();
        frame.doubted.add(&doubt, &reach);
        frame.returned |= &reach;
        let earlier = frame.returns.last().map_or(EnvSet::EMPTY, |last| last.opaque.clone());
        frame.returns.push(Return { path, value, site, opaque: doubt.envs & &reach | &earlier });
    }
}
