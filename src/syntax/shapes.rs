//! Questions about the shape of a block of statements.

use ruff_python_ast::Stmt;

use super::blocks;

/// Whether it has a `return`, `break` or `continue`, outside nested definitions.
pub(crate) fn can_leave(block: &[Stmt]) -> bool {
    block.iter().any(|statement| match statement {
        Stmt::Return(_) | Stmt::Break(_) | Stmt::Continue(_) => true,
        Stmt::FunctionDef(_) | Stmt::ClassDef(_) => false,
        other => blocks(other).into_iter().any(can_leave),
    })
}

/// Whether it binds nothing but functions and classes that raise when they are used.
pub(crate) fn only_defines_stubs(block: &[Stmt]) -> bool {
    let mut binding = block
        .iter()
        .filter(|statement| !matches!(statement, Stmt::Expr(_) | Stmt::Pass(_)))
        .peekable();
    binding.peek().is_some()
        && binding.all(|statement| match statement {
            Stmt::FunctionDef(node) => {
                node.body.last().is_some_and(Stmt::is_raise_stmt) && !can_leave(&node.body)
            }
            Stmt::ClassDef(node) => only_defines_stubs(&node.body),
            _ => false,
        })
}
