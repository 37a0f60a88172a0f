//! quack patches the preprocessor to split a test that is partly static, and to copy its body.
//!
//! ```python
//! if const_expr(a) or b: BODY   # becomes `if const_expr(a): BODY` and `elif b: BODY`
//! ```

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_python_ast::{BoolOp, Expr};
use ruff_text_size::{Ranged, TextRange};

use super::{Test, is_static_test};
use crate::syntax;

/// The `or` in a test for which quack's patch copies the body. The patch peels the static operands
/// off the front, and then treats what is left in the same way.
///
/// ```python
/// if const_expr(a) and (const_expr(b) or c): ...
/// ```
pub(in crate::analysis) fn split_by_quack(test: &Expr) -> Option<&Expr> {
    let node = test.as_bool_op_expr().filter(|_| Test::of(test) == Test::Mixed)?;
    let rest = node.values.iter().skip_while(|operand| is_static_test(operand));
    match node.op {
        BoolOp::Or => Some(test),
        BoolOp::And => split_by_quack(rest.exactly_one().ok()?),
    }
}

/// Whether quack's dynamic copy of the body under a test runs just where an earlier test fails.
/// `is_bound` tells whether the function binds a name within a range.
pub(super) fn copy_runs_without(
    source: &str,
    earlier: &Expr,
    test: &Expr,
    is_bound: impl Fn(&Name, TextRange) -> bool,
) -> bool {
    let Some(own) = static_operands(test) else { return false };
    let spell = |operands: &[&Expr]| operands.iter().map(|it| &source[it.range()]).collect_vec();
    let between = TextRange::new(earlier.end(), test.start());
    let mut variables = own.iter().flat_map(|operand| syntax::variables(operand));
    spell(&own) == spell(&static_operands(earlier).unwrap_or(vec![earlier]))
        && !variables.any(|name| is_bound(name, between))
}

/// The operands under which the static copy of the body runs.
fn static_operands(test: &Expr) -> Option<Vec<&Expr>> {
    let operands = split_by_quack(test)?.as_bool_op_expr()?.values.iter();
    Some(operands.take_while(|operand| Test::of(operand) == Test::Static).collect())
}
