//! Statements that a preprocessor refuses as it reads a function, whether or not they would run.

use ruff_python_ast::{Expr, Stmt, StmtFor, StmtFunctionDef, StmtWhile};
use ruff_text_size::{Ranged, TextRange};

use super::{Match, Pattern, Test, dynamic_range, loop_header, static_range};
use crate::syntax::{self, Nodes};

/// What stands around a statement, up to the nearest loop.
#[derive(Clone, Copy, Default)]
struct Around {
    /// That loop is left to Python.
    in_static_loop: bool,
    /// It is over a tuple or the like, rather than over a range.
    in_python_loop: bool,
    /// The test of a plain `if` within it.
    plain_test: Option<TextRange>,
}

struct Walk<'a> {
    text: &'a str,
    function: &'a StmtFunctionDef,
    is_nested: bool,
    found: Vec<(TextRange, Match)>,
}

/// `text` is that of the file. A function `is_nested` if a traced one defines it.
pub(in crate::analysis) fn refused(
    text: &str,
    function: &StmtFunctionDef,
    is_nested: bool,
) -> Vec<(TextRange, Match)> {
    let mut walk = Walk { text, function, is_nested, found: Vec::new() };
    walk.block(&function.body, Around::default());
    walk.found
}

impl Walk<'_> {
    fn note(&mut self, range: TextRange, pattern: Pattern, subject: &str) {
        self.found.push((range, Match::new(pattern, subject)));
    }

    fn block(&mut self, block: &[Stmt], around: Around) {
        for statement in block {
            match statement {
                Stmt::Global(node) => self.note(node.range, Pattern::GlobalStatement, ""),
                Stmt::Nonlocal(node) if !self.is_nested => {
                    self.note(node.range, Pattern::NonlocalStatement, &node.names[0]);
                }
                Stmt::Break(_) | Stmt::Continue(_) if around.in_static_loop => {
                    self.exit(statement, Pattern::JumpUnderPlainIf, around);
                }
                Stmt::Return(_) | Stmt::Raise(_) if around.in_python_loop => {
                    self.exit(statement, Pattern::ExitFromPythonLoop, around);
                }
                Stmt::If(node) => {
                    let others =
                        node.elif_else_clauses.iter().map(|it| (it.test.as_ref(), &it.body));
                    let mut around = around;
                    for (test, body) in [(Some(&*node.test), &node.body)].into_iter().chain(others)
                    {
                        if let Some(test) = test.filter(|test| Test::of(test) == Test::Dynamic) {
                            around.plain_test = Some(test.range());
                        }
                        self.block(body, around);
                    }
                }
                Stmt::For(node) => self.for_loop(node, around),
                Stmt::While(node) => self.while_loop(node, around),
                Stmt::With(_) | Stmt::Try(_) | Stmt::Match(_) => {
                    for block in syntax::blocks(statement) {
                        self.block(block, around);
                    }
                }
                _ => {}
            }
        }
    }

    fn exit(&mut self, statement: &Stmt, pattern: Pattern, around: Around) {
        let keyword = syntax::words(&self.text[statement.range()]).next().unwrap_or_default();
        if let Some(test) = around.plain_test {
            let found = Match::new(pattern, keyword).with_other(test, "the plain `if` is at");
            self.found.push((statement.range(), found));
        }
    }

    fn for_loop(&mut self, node: &StmtFor, around: Around) {
        let range = dynamic_range(node);
        if let Some(range) = range {
            if !node.orelse.is_empty() {
                self.note(loop_header(node), Pattern::ForElse, "");
            }
            let is_underscore = node.target.as_name_expr().is_some_and(|name| name.id == "_");
            if is_underscore && range.arguments.args.len() == 3 {
                self.note(loop_header(node), Pattern::UnderscoreWithStep, "");
            }
        }
        let in_static_loop = range.is_none();
        let in_python_loop = in_static_loop && static_range(node).is_none();
        self.block(&node.body, Around { in_static_loop, in_python_loop, plain_test: None });
        self.block(&node.orelse, around);
    }

    fn while_loop(&mut self, node: &StmtWhile, around: Around) {
        let in_static_loop = Test::of(&node.test) == Test::Static;
        if !in_static_loop && !node.orelse.is_empty() {
            self.note(node.test.range(), Pattern::WhileElse, "");
        }
        if !in_static_loop && self.text[node.test.range()].contains(":=") {
            self.walrus(node);
        }
        self.block(&node.body, Around { in_static_loop, ..Around::default() });
        self.block(&node.orelse, around);
    }

    /// A name that only the test binds, and that the body reads.
    fn walrus(&mut self, node: &StmtWhile) {
        let bindings = syntax::bindings(&self.function.body);
        let read = Nodes::of(&node.body).expressions;
        for (name, _) in bindings.iter().filter(|(_, at)| node.test.range().contains(*at)) {
            let is_it = |one: &&Expr| one.as_name_expr().is_some_and(|one| one.id == **name);
            if bindings.iter().filter(|(other, _)| other == name).count() == 1
                && !self.function.parameters.includes(name)
                && read.iter().any(is_it)
            {
                self.note(node.test.range(), Pattern::WhileWalrus, name);
            }
        }
    }
}
