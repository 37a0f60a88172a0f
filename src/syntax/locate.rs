//! Finds the nodes around a place in a file.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};

/// The statements and expressions that hold a range, outermost first.
#[derive(Default)]
pub(crate) struct Surroundings<'a> {
    range: TextRange,
    pub(crate) statements: Vec<&'a Stmt>,
    pub(crate) expressions: Vec<&'a Expr>,
}

impl<'a> Surroundings<'a> {
    pub(crate) fn of(body: &'a [Stmt], range: TextRange) -> Self {
        let mut found = Self { range, ..Self::default() };
        found.visit_body(body);
        found
    }

    /// The innermost expression, then the one around that, and so on.
    pub(crate) fn expression(&self, outward: usize) -> Option<&'a Expr> {
        self.expressions.iter().rev().nth(outward).copied()
    }

    /// The bodies of the enclosing functions, innermost first, and then the module's.
    pub(crate) fn scopes(&self, module: &'a [Stmt]) -> impl Iterator<Item = &'a [Stmt]> {
        let functions = self.statements.iter().rev().filter_map(|one| one.as_function_def_stmt());
        let around = functions.filter(|node| {
            node.body.first().is_some_and(|first| first.start() <= self.range.start())
        });
        around.map(|node| &node.body[..]).chain([module])
    }
}

impl<'a> Visitor<'a> for Surroundings<'a> {
    fn visit_body(&mut self, body: &'a [Stmt]) {
        let first = body.partition_point(|statement| statement.end() < self.range.end());
        if let Some(statement) = body.get(first) {
            self.visit_stmt(statement);
        }
    }

    fn visit_stmt(&mut self, statement: &'a Stmt) {
        if statement.range().contains_range(self.range) {
            self.statements.push(statement);
            visitor::walk_stmt(self, statement);
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if expression.range().contains_range(self.range) {
            self.expressions.push(expression);
            visitor::walk_expr(self, expression);
        }
    }
}

/// Every statement and expression in a block, at any depth.
#[derive(Default)]
pub(crate) struct Nodes<'a> {
    pub(crate) statements: Vec<&'a Stmt>,
    pub(crate) expressions: Vec<&'a Expr>,
}

impl<'a> Nodes<'a> {
    pub(crate) fn of(block: &'a [Stmt]) -> Self {
        let mut nodes = Self::default();
        nodes.visit_body(block);
        nodes
    }

    /// Where a name is read.
    pub(crate) fn reads(&self, name: &str) -> impl Iterator<Item = TextRange> {
        let names = self.expressions.iter().filter_map(|one| one.as_name_expr());
        names.filter(move |one| one.id == name && one.ctx.is_load()).map(Ranged::range)
    }
}

impl<'a> Visitor<'a> for Nodes<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.statements.push(statement);
        // A docstring is not code.
        if !statement.as_expr_stmt().is_some_and(|one| one.value.is_string_literal_expr()) {
            visitor::walk_stmt(self, statement);
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.expressions.push(expression);
        visitor::walk_expr(self, expression);
    }
}
