//! The calls and the assignments of one function or top level, as its text has them.

use itertools::Itertools;
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{Expr, ExprCall, Stmt};
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::FxHashMap;

use crate::syntax::{self, Nodes};

/// A value that a variable is given, or that is added to it.
pub(super) struct Assignment<'a> {
    pub(super) value: &'a Expr,
    /// The innermost block around it that runs under a condition.
    pub(super) branch: Option<TextRange>,
    /// It replaces what the variable held.
    pub(super) replaces: bool,
}

/// The assignments of one function or top level, in the order of the text.
pub(super) type Variables<'a> = FxHashMap<&'a str, Vec<Assignment<'a>>>;

/// The statements of a scope, without those of the functions in it, each with its innermost branch.
fn statements(block: &[Stmt]) -> Vec<(&Stmt, Option<TextRange>)> {
    let mut work = block.iter().rev().map(|statement| (statement, None)).collect_vec();
    let mut found = Vec::new();
    while let Some((statement, branch)) = work.pop() {
        found.push((statement, branch));
        for inner in syntax::blocks(statement).into_iter().rev() {
            let span = inner.first().zip(inner.last()).map(|(a, b)| a.range().cover(b.range()));
            let is_choice = matches!(statement, Stmt::If(_) | Stmt::Match(_) | Stmt::Try(_));
            let branch = if is_choice { span } else { branch };
            let inner = inner.iter().rev().filter(|_| !statement.is_function_def_stmt());
            work.extend(inner.map(|statement| (statement, branch)));
        }
    }
    found
}

/// The calls of a scope, each after those that stand before it or inside it.
pub(super) fn calls(block: &[Stmt]) -> Vec<&ExprCall> {
    let mut nodes = Nodes::default();
    let simple = statements(block).into_iter().filter(|(it, _)| syntax::blocks(it).is_empty());
    simple.for_each(|(statement, _)| nodes.visit_stmt(statement));
    let calls = nodes.expressions.into_iter().filter_map(Expr::as_call_expr);
    calls.sorted_by_key(Ranged::end).collect()
}

pub(super) fn variables(block: &[Stmt]) -> Variables<'_> {
    let mut variables = Variables::default();
    for (statement, branch) in statements(block) {
        if let Some((Expr::Name(name), value, replaces)) = assignment(statement) {
            variables.entry(&name.id).or_default().push(Assignment { value, branch, replaces });
        }
    }
    variables
}

/// What a statement changes, to what or by what, and whether that replaces the old value.
fn assignment(statement: &Stmt) -> Option<(&Expr, &Expr, bool)> {
    match statement {
        Stmt::Assign(node) => Some((node.targets.first()?, &node.value, true)),
        Stmt::AnnAssign(node) => Some((&node.target, node.value.as_deref()?, true)),
        Stmt::AugAssign(node) => Some((&node.target, &node.value, false)),
        Stmt::Expr(node) => {
            let call = node.value.as_call_expr()?;
            let method = call.func.as_attribute_expr()?;
            let adds = ["append", "extend"].contains(&method.attr.as_str());
            Some((&method.value, call.arguments.args.first().filter(|_| adds)?, false))
        }
        _ => None,
    }
}
