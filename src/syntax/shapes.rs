//! Questions about the shape of some code.

use ruff_python_ast::name::Name;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{CmpOp, Expr, Stmt, StmtFunctionDef};

use super::{Nodes, blocks};

/// Whether it has a `return`, `break` or `continue`, outside nested definitions.
pub(crate) fn can_leave(block: &[Stmt]) -> bool {
    block.iter().any(|statement| match statement {
        Stmt::Return(_) | Stmt::Break(_) | Stmt::Continue(_) => true,
        Stmt::FunctionDef(_) | Stmt::ClassDef(_) => false,
        other => blocks(other).into_iter().any(can_leave),
    })
}

/// The `raise` or the `sys.exit(...)` that a block ends in. Of an `if` whose branches all end so, it
/// is that of the last.
pub(crate) fn final_failure(block: &[Stmt]) -> Option<&Stmt> {
    let last = block.last()?;
    match last {
        Stmt::Raise(_) => Some(last),
        Stmt::Expr(node) => {
            let callee = node.value.as_call_expr()?.func.as_attribute_expr()?;
            (callee.value.as_name_expr()?.id == "sys" && callee.attr.id == "exit").then_some(last)
        }
        Stmt::If(node) if node.elif_else_clauses.last()?.test.is_none() => {
            blocks(last).into_iter().map(final_failure).collect::<Option<Vec<_>>>()?.pop()
        }
        _ => None,
    }
}

/// Whether a call always ends in the function's [`final_failure`].
pub(crate) fn never_returns(function: &StmtFunctionDef) -> bool {
    let ends_early = || {
        let Nodes { statements, expressions } = Nodes::of(&function.body);
        statements.iter().any(|statement| statement.is_return_stmt())
            || expressions.iter().any(|part| part.is_yield_expr() || part.is_yield_from_expr())
    };
    function.decorator_list.is_empty() && final_failure(&function.body).is_some() && !ends_early()
}

/// Whether it binds nothing but functions and classes that raise when they are used, and
/// placeholders: other names for those or for the exception, and `None`.
pub(crate) fn only_defines_stubs(block: &[Stmt]) -> bool {
    let is_stub = |statement: &Stmt| match statement {
        Stmt::FunctionDef(node) => {
            node.body.last().is_some_and(Stmt::is_raise_stmt) && !can_leave(&node.body)
        }
        Stmt::ClassDef(node) => only_defines_stubs(&node.body),
        _ => false,
    };
    let is_inert = |statement: &Stmt| match statement {
        Stmt::Assign(node) => node.value.is_name_expr() || node.value.is_none_literal_expr(),
        other => other.is_expr_stmt() || other.is_pass_stmt(),
    };
    block.iter().any(is_stub)
        && block.iter().all(|statement| is_stub(statement) || is_inert(statement))
}

/// The variables and attributes of `self` that an expression reads.
pub(crate) fn variables(expression: &Expr) -> Vec<&Name> {
    struct Walk<'a>(Vec<&'a Name>);
    impl<'a> Visitor<'a> for Walk<'a> {
        fn visit_expr(&mut self, expression: &'a Expr) {
            match expression {
                Expr::Name(name) => self.0.push(&name.id),
                Expr::Attribute(node)
                    if node.value.as_name_expr().is_some_and(|name| name.id == "self") =>
                {
                    self.0.push(&node.attr.id);
                }
                Expr::Call(node) if node.func.is_name_expr() => {
                    self.visit_arguments(&node.arguments);
                }
                _ => visitor::walk_expr(self, expression),
            }
        }
    }
    let mut walk = Walk(Vec::new());
    walk.visit_expr(expression);
    walk.0
}

pub(crate) fn is_type_checking(test: &Expr) -> bool {
    let name = test
        .as_attribute_expr()
        .map(|node| &node.attr.id)
        .or(test.as_name_expr().map(|name| &name.id));
    name.is_some_and(|name| name == "TYPE_CHECKING")
}

/// The block of an `if __name__ == "__main__":`, which an import does not run.
pub(crate) fn script_block(statement: &Stmt) -> Option<&[Stmt]> {
    let node = statement.as_if_stmt()?;
    let test = node.test.as_compare_expr()?;
    let sides = || [&*test.left].into_iter().chain(&test.comparators);
    let is_script_test = *test.ops == [CmpOp::Eq]
        && sides().filter_map(Expr::as_name_expr).any(|name| name.id == "__name__")
        && sides().filter_map(Expr::as_string_literal_expr).any(|text| text.value == *"__main__");
    is_script_test.then_some(&node.body)
}
