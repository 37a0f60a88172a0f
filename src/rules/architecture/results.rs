//! Reads the code around a call: the assembly that goes in, and whether the result is used.

use itertools::Itertools;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, InterpolatedStringElement, Stmt, StringLiteral};
use ruff_text_size::{Ranged, TextRange};

use super::{Fault, Judge};
use crate::analysis::Use;
use crate::packages::EnvSet;
use crate::project::File;
use crate::syntax::{self, Surroundings};

/// The backend never sees an atom that nothing issues, or a value that nothing uses.
pub(super) fn weigh(judge: &Judge, at: &Use, fault: &mut Fault) {
    let (targeting, module) = (judge.targeting, at.site.node.module);
    if let Some(issuer) = fault.limits.iter().find_map(|(_, limit)| limit.issued_by.as_deref()) {
        let calls =
            judge.targeting.record.uses.iter().filter(|other| other.site.node.module == module);
        let issuing = calls.filter(|other| {
            other.call().is_some() && targeting.timeline[other.symbol].name() == issuer
        });
        let (count, reached) = issuing.fold((0, EnvSet::ALL), |(count, reached), other| {
            (count + 1, reached & &targeting.extent(&other.site).certain)
        });
        let failing = &fault.envs & &targeting.extent(&at.site).certain;
        if count == 0 || !failing.is_subset(&reached) {
            fault.unsure = Some(format!("the atom fails only once `{issuer}` is given it"));
        }
    }
    if fault.limits.iter().any(|(_, limit)| limit.is_pure) {
        let around = Surroundings::of(judge.context.project.file(module).body(), at.site.range);
        let is_whole =
            around.expressions.iter().filter(|one| one.range() != at.site.range).count() == 1;
        match around.statements.last() {
            Some(Stmt::Expr(_)) if is_whole => fault.envs = EnvSet::EMPTY,
            Some(Stmt::Assign(assignment)) => {
                let body = around.scopes(&[]).next().unwrap_or_default();
                let nodes = syntax::Nodes::of(body);
                let names = syntax::bindings(std::slice::from_ref(
                    around.statements[around.statements.len() - 1],
                ));
                let mut reads = names.iter().flat_map(|(name, _)| nodes.reads(name));
                let is_stored = assignment
                    .targets
                    .iter()
                    .any(|one| one.is_subscript_expr() || one.is_attribute_expr());
                if !is_stored && !reads.any(|read| !is_gated(judge, at, body, read)) {
                    fault.unsure = Some("the compiler drops it if its result goes unused".into());
                }
            }
            _ => {}
        }
    }
}

/// Whether a place is under a test of the architecture that a use is not under.
fn is_gated(judge: &Judge, at: &Use, body: &[Stmt], place: TextRange) -> bool {
    let around = Surroundings::of(body, place);
    let statements = around.statements.iter().filter_map(|one| one.as_if_stmt());
    let branches = statements
        .filter(|one| !one.range.contains_range(at.site.range))
        .map(|one| one.test.range());
    let choices =
        around.expressions.iter().filter_map(|one| one.as_if_expr()).map(|one| one.test.range());
    branches.chain(choices).any(|test| judge.targeting.is_gate(at.site.node.module, test))
}

/// The text that a call's arguments always hold, and the variables among them that are assigned once.
pub(super) fn literals(file: &File, callee: TextRange) -> String {
    let around = Surroundings::of(file.body(), callee);
    let Some(call) = around.expressions.iter().rev().find_map(|one| one.as_call_expr()) else {
        return String::new();
    };
    let assigned = |name: &str| {
        let is_bound = |block: &[Stmt]| {
            syntax::bindings(block).iter().filter(|(bound, _)| *bound == name).count()
        };
        let scope = around
            .scopes(file.body())
            .find(|scope| is_bound(scope) > 0)
            .filter(|scope| is_bound(scope) == 1)?;
        let mut statements = scope.iter().filter(|one| is_bound(std::slice::from_ref(one)) == 1);
        Some(&*statements.next()?.as_assign_stmt()?.value)
    };
    let values = call.arguments.iter_source_order().map(|argument| {
        let value = argument.value();
        let mut text = Literals(String::new());
        text.visit_expr(value.as_name_expr().and_then(|name| assigned(&name.id)).unwrap_or(value));
        text.0
    });
    values.collect_vec().join("\n")
}

struct Literals(String);

impl<'a> Visitor<'a> for Literals {
    fn visit_expr(&mut self, expression: &'a Expr) {
        if !matches!(expression, Expr::If(_) | Expr::BoolOp(_) | Expr::Dict(_)) {
            visitor::walk_expr(self, expression);
        }
    }

    fn visit_string_literal(&mut self, literal: &'a StringLiteral) {
        self.0.push_str(&literal.value);
    }

    fn visit_interpolated_string_element(&mut self, element: &'a InterpolatedStringElement) {
        self.0.push_str(element.as_literal().map_or("_", |literal| &literal.value));
    }
}
