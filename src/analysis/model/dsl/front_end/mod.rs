//! What the DSL's front end makes of a function, and the patterns that some releases refuse.
//!
//! The preprocessor rewrites each `if`, `while` and `for ... in range(...)` of a traced function into
//! a **region**: a nested function that takes the variables which it assigns and returns them. Such
//! control flow is **dynamic**. Control flow that is marked with `const_expr` or `range_constexpr`
//! is **static**, and is left to Python.
//!
//! Nothing here knows which releases refuse a pattern. That comes from `signatures/tracing.toml`.

pub(in crate::analysis) mod constants;
pub(in crate::analysis) mod locals;
pub(in crate::analysis) mod objects;
mod patterns;
pub(in crate::analysis) mod printf;
pub(in crate::analysis) mod quack_split;
pub(in crate::analysis) mod statements;
pub(in crate::analysis) mod values;

use ruff_python_ast::{Expr, ExprCall, StmtFor, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange, TextSize};

pub(crate) use self::patterns::{Match, Pattern, Proviso};
use super::{called_name, is_named, is_static_test};
use crate::analysis::model::binding;
use crate::analysis::value::{Atom, Value};
use crate::api::Timeline;

/// What becomes of a function's body.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::analysis) enum Treatment {
    /// The standard preprocessor rewrites it.
    Rewritten,
    /// It runs as plain Python.
    Plain,
    /// A decorator may do anything to it.
    #[default]
    Unknown,
}

/// A match that counts only where a statement is traced.
pub(in crate::analysis) struct Candidate {
    /// The start of that statement.
    pub(in crate::analysis) statement: TextSize,
    pub(in crate::analysis) range: TextRange,
    pub(in crate::analysis) found: Match,
    /// The start of a test, and what it must have given.
    pub(in crate::analysis) test: Option<(TextSize, bool)>,
}

/// Whether a decorator is `cute.jit` or `cute.kernel`, rather than that of another front end.
fn is_standard_tracer(timeline: &Timeline, maker: &Value) -> bool {
    let symbol = maker.one().and_then(Atom::symbol).map(|id| &timeline[id]);
    symbol.is_some_and(|it| is_named(it, &["jit", "kernel"]) && !it.path.contains("experimental"))
}

/// Whether a decorator leaves the function's code as it is, and keeps its source in sight.
fn is_inert(timeline: &Timeline, maker: &Value) -> bool {
    maker.one().is_some_and(|atom| match atom {
        Atom::Api(id) => is_named(&timeline[*id], &["dsl_user_op"]),
        Atom::External(path) => binding(atom).is_some() || path.starts_with("functools."),
        _ => false,
    })
}

/// What a function's decorators do to it, and the fault in them, if there is one. `makers` has the
/// value of each decorator, and `outer` is the treatment of the function around this one.
pub(in crate::analysis) fn decorated(
    timeline: &Timeline,
    function: &StmtFunctionDef,
    makers: &[Value],
    outer: Treatment,
    is_global: bool,
) -> (Treatment, Option<(TextRange, Match)>) {
    let are_inert = |makers: &[Value]| makers.iter().all(|maker| is_inert(timeline, maker));
    let Some(at) = makers.iter().position(|maker| is_standard_tracer(timeline, maker)) else {
        let is_kept = outer == Treatment::Rewritten || are_inert(makers);
        return (if is_kept { outer } else { Treatment::Unknown }, None);
    };
    let decorator = &function.decorator_list[at].expression;
    let call = decorator.as_call_expr();
    let (range, inner) = (decorator.range(), &makers[at + 1..]);
    match call.map_or(decorator, |call| &call.func) {
        _ if outer == Treatment::Rewritten => (outer, None),
        // Options may turn the preprocessor off, or choose another.
        _ if call.is_some_and(|call| !call.arguments.is_empty()) => (Treatment::Unknown, None),
        // The preprocessor skips such a function, and then takes the global of its name for the result.
        Expr::Name(name) => {
            let found = (range, Match::new(Pattern::BareDecorator, &name.id));
            (Treatment::Unknown, (is_global && makers.len() == 1).then_some(found))
        }
        Expr::Attribute(name) if !inner.is_empty() => {
            let why = "the inner decorator may hide the function's source";
            let found = Match::new(Pattern::DecoratorOrder, &format!("@cute.{}", name.attr));
            (Treatment::Unknown, Some((range, found.unsure_if(!are_inert(inner), why))))
        }
        _ => (Treatment::Rewritten, None),
    }
}

/// How the preprocessor reads the test of an `if` or a `while`.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::analysis) enum Test {
    Static,
    Dynamic,
    /// `const_expr(a) or b`. It is dynamic, but quack patches the preprocessor to split it in two.
    Mixed,
    /// `const_expr(a) or const_expr(b)`, which that patch makes static.
    Ambiguous,
}

impl Test {
    pub(in crate::analysis) fn of(test: &Expr) -> Self {
        match test {
            Expr::BoolOp(node) if node.values.iter().all(is_static_test) => Self::Ambiguous,
            Expr::BoolOp(node) if is_static_test(&node.values[0]) => Self::Mixed,
            _ if is_static_test(test) => Self::Static,
            _ => Self::Dynamic,
        }
    }

    pub(in crate::analysis) fn opens_region(self) -> bool {
        matches!(self, Self::Dynamic | Self::Mixed)
    }
}

/// The `range(...)` of a dynamic loop.
pub(in crate::analysis) fn dynamic_range(node: &StmtFor) -> Option<&ExprCall> {
    let call = node.iter.as_call_expr()?;
    matches!(called_name(call)?, "range" | "range_dynamic").then_some(call)
}

/// The `range_constexpr(...)` of a static loop.
fn static_range(node: &StmtFor) -> Option<&ExprCall> {
    node.iter.as_call_expr().filter(|call| called_name(call) == Some("range_constexpr"))
}

/// From `for` to the end of what it iterates over.
pub(in crate::analysis) fn loop_header(node: &StmtFor) -> TextRange {
    TextRange::new(node.start(), node.iter.end())
}
