//! Whether a dotted name in the code always means the same thing.
//!
//! The analysis finds that `self.op(...)` or `op(...)` *can* call `nvvm.fmax`. A repair replaces the
//! text, so it must also know that the text can stand for nothing else.

use itertools::Itertools;
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::plan::{Fault, Repaired};
use crate::project::generated::Imported;
use crate::syntax::{self, Surroundings};

/// The name that a chain of attributes starts with.
pub(super) fn first_name(mut expression: &Expr) -> Option<&str> {
    while let Expr::Attribute(node) = expression {
        expression = &node.value;
    }
    Some(&expression.as_name_expr()?.id)
}

impl Fault<'_> {
    pub(super) fn require_fixed_meaning(&self, expression: &Expr) -> Repaired {
        let is_fixed = first_name(expression).is_some_and(|name| self.is_bound_to_one_thing(name));
        is_fixed
            .then_some(())
            .ok_or_else(|| "it is reached through a variable that could hold something else".into())
    }

    fn is_bound_to_one_thing(&self, name: &str) -> bool {
        let binds_own = |expression: &&Expr| {
            let generators = match expression {
                Expr::Lambda(node) => {
                    return node.parameters.as_ref().is_some_and(|list| list.includes(name));
                }
                Expr::ListComp(node) => &node.generators[..],
                Expr::SetComp(node) => &node.generators,
                Expr::DictComp(node) => &node.generators,
                Expr::Generator(node) => &node.generators,
                _ => return false,
            };
            let mut targets =
                generators.iter().map(|generator| &self.file.source.text[generator.target.range()]);
            targets.any(|target| target.split([',', '(', ')', ' ']).contains(&name))
        };
        if self.around.expressions.iter().any(binds_own) {
            return false;
        }
        let functions =
            self.around.statements.iter().rev().filter_map(|outer| outer.as_function_def_stmt());
        for function in functions.filter(|function| function.body[0].start() <= self.range.start())
        {
            if function.parameters.includes(name) {
                return false;
            } else if let places @ [_, ..] = &self.index.bindings_in(&function.body, name)[..] {
                return self.are_alike(&function.body, name, places);
            }
        }
        // A function that declares it `global` may import it there, or may rebind it.
        let is_rebound = self.file.tree.outline().rebound.contains_key(name)
            && self.index.times_bound(name) > self.index.imports_of(name).len() + 1;
        let body = self.file.body();
        !is_rebound && self.are_alike(body, name, &self.index.bindings_in(body, name))
    }

    /// They are imports of one thing, or a single alias. `None` may stand in for a failed import.
    fn are_alike(&self, scope: &[Stmt], name: &str, places: &[TextSize]) -> bool {
        let meanings = places.iter().filter_map(|place| {
            let statement =
                *Surroundings::of(scope, TextRange::at(*place, 1.into())).statements.last()?;
            Some(match statement {
                Stmt::Assign(node) if node.value.is_none_literal_expr() => return None,
                Stmt::Assign(node) => first_name(&node.value)
                    .map(|_| self.file.source.text[node.value.range()].to_string()),
                Stmt::Import(node)
                    if node.names.iter().any(|alias| {
                        alias.asname.is_none() && syntax::bound_name(alias) == name
                    }) =>
                {
                    Some(name.into())
                }
                _ => Imported::all(statement)
                    .find(|imported| imported.local == name)
                    .map(|imported| imported.path),
            })
        });
        matches!(meanings.dedup().exactly_one(), Ok(Some(_)))
    }
}
