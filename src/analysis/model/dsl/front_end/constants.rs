//! `Constexpr` parameters whose annotation is only text, which some releases do not evaluate.
//!
//! A number that is passed for one then becomes a run-time value:
//!
//! ```python
//! from __future__ import annotations
//!
//! @cute.jit
//! def launch(times: cutlass.Constexpr):
//!     for _ in cutlass.range_constexpr(times): ...
//! ```

use ruff_python_ast::{CmpOp, Expr, Stmt, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::{Candidate, Match, Pattern, Proviso, Test, static_range};
use crate::syntax;

struct Constant<'a> {
    name: &'a str,
    annotation: TextRange,
    /// The annotation says that it is a number. A string or a type stays a constant.
    is_number: bool,
}

/// The first statement that needs such a parameter as a constant, or else the first such parameter.
pub(in crate::analysis) fn unevaluated(
    text: &str,
    function: &StmtFunctionDef,
    is_postponed: bool,
    is_kernel: bool,
) -> Option<Candidate> {
    let constants = function.parameters.iter_non_variadic_params().filter_map(|parameter| {
        let annotation = parameter.annotation()?;
        let spelled = (is_postponed || annotation.is_string_literal_expr())
            .then(|| text[annotation.range()].trim_matches(['"', '\'']))?;
        let is_number = match spelled.split_once("Constexpr")? {
            (module, _) if module.contains(['[', '|']) => return None,
            (_, "") => false,
            (_, "[int]" | "[bool]" | "[float]") => true,
            _ => return None,
        };
        Some(Constant { name: parameter.name(), annotation: annotation.range(), is_number })
    });
    let constants: Vec<_> = constants.collect();
    let likeliest = constants.iter().find(|one| one.is_number).or(constants.first())?;

    let pattern = if is_postponed { Pattern::PostponedConstexpr } else { Pattern::QuotedConstexpr };
    let launches = || text[function.range].contains(".launch(");
    let proviso = (!is_kernel).then(|| Proviso::CalledFromPython { launches: launches() });
    let found = |constant: &Constant| Match { proviso, ..Match::new(pattern, constant.name) };
    let is_kept = |constant: &Constant| {
        syntax::bindings(&function.body).iter().all(|(name, _)| *name != constant.name)
    };
    Some(match first_need(&function.body, &constants).filter(|(.., constant)| is_kept(constant)) {
        Some((statement, range, constant)) => {
            let found = found(constant).with_other(constant.annotation, "the annotation is at");
            Candidate { statement, range, found, test: None }
        }
        None => Candidate {
            statement: function.body.first()?.start(),
            range: likeliest.annotation,
            found: found(likeliest).unsure_if(true, "it does harm only if a constant is needed"),
            test: None,
        },
    })
}

/// The start of a statement, and the expression in it that must be a constant.
fn first_need<'c>(
    block: &[Stmt],
    constants: &'c [Constant],
) -> Option<(TextSize, TextRange, &'c Constant<'c>)> {
    block.iter().find_map(|statement| {
        let (call, is_count) = match statement {
            Stmt::For(node) => (static_range(node), true),
            Stmt::If(node) if Test::of(&node.test) == Test::Static => {
                (node.test.as_call_expr(), false)
            }
            Stmt::FunctionDef(_) | Stmt::ClassDef(_) => return None,
            _ => (None, false),
        };
        let own = call.and_then(|call| {
            let fits = |one: &&Constant| {
                (is_count || one.is_number)
                    && call.arguments.args.iter().any(|argument| is_made_from(argument, one.name))
            };
            Some((statement.start(), call.range(), constants.iter().find(fits)?))
        });
        own.or_else(|| {
            syntax::blocks(statement).into_iter().find_map(|it| first_need(it, constants))
        })
    })
}

/// Whether an expression is a run-time value whenever the name is one.
fn is_made_from(expression: &Expr, name: &str) -> bool {
    match expression {
        Expr::Name(node) => node.id == name,
        Expr::UnaryOp(node) => is_made_from(&node.operand, name),
        Expr::BinOp(node) => is_made_from(&node.left, name) || is_made_from(&node.right, name),
        Expr::BoolOp(node) => is_made_from(&node.values[0], name),
        Expr::Compare(node) => {
            !matches!(node.ops[0], CmpOp::Is | CmpOp::IsNot | CmpOp::In | CmpOp::NotIn)
                && (is_made_from(&node.left, name) || is_made_from(&node.comparators[0], name))
        }
        _ => false,
    }
}
