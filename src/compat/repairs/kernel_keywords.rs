//! Turns a keyword that a kernel no longer takes into a call of the kernel's method for it.
//!
//! `kernel(x, _name_prefix=name).launch(...)` gets `kernel.set_name_prefix(name)` above it.

use ruff_python_ast::Expr;
use ruff_text_size::{Ranged, TextRange};

use super::calls::argument_ranges;
use super::templates::has_effects;
use crate::analysis::refusing_keyword;
use crate::compat::plan::{Fault, Plan, Repaired};
use crate::snapshots::witnessed;

impl<'a> Plan<'a> {
    pub(in crate::compat) fn repair_kernel_keyword(
        &mut self,
        fault: &Fault<'a>,
        keyword: &str,
    ) -> Repaired {
        let mut rows = witnessed::TABLE.witness.iter();
        let (witness, method) = rows
            .find_map(|(name, row)| Some((name, row.setters.get(keyword)?)))
            .ok_or("it needs an edit by hand")?;
        // Outside the range, only the releases that take the keyword have anything to lose.
        let needed =
            &fault.needed - &(refusing_keyword(self.timeline, keyword) - &self.checked.envs);
        if !needed.is_subset(&self.timeline.witness(witness).0) {
            return Err(format!("`{method}` succeeds it, but does not work in every release"));
        }

        let text = &fault.file.source.text;
        let call = fault
            .around
            .expression(1)
            .and_then(Expr::as_call_expr)
            .ok_or("the call is made indirectly")?;
        let keywords = &call.arguments.keywords;
        let position = keywords
            .iter()
            .position(|given| given.arg.as_ref().is_some_and(|name| name == keyword));
        let position = position.ok_or("the keyword is not written out in the call")?;
        // The new line runs once, before the statement, and so must the call.
        let statement = fault.around.statements.last().filter(|statement| {
            statement.is_expr_stmt() || statement.is_assign_stmt() || statement.is_return_stmt()
        });
        let is_plain =
            fault.around.expressions.iter().all(|outer| {
                outer.is_call_expr() || outer.is_attribute_expr() || outer.is_name_expr()
            });
        let editor = self.editor(fault.module);
        let statement = statement.filter(|statement| {
            is_plain && !has_effects(&call.func) && editor.has_own_lines(statement.range())
        });
        let (Some(statement), Some(ranges)) = (statement, argument_ranges(call, text)) else {
            return Err(format!(
                "`{method}` succeeds it, but there is no line above the call to put that on"
            ));
        };

        let mut edits = editor.removals(&ranges, |at| at == call.arguments.args.len() + position);
        let value = &keywords[position].value;
        // The keyword takes `None` for no prefix, and the method does not. Traced code cannot
        // use `or` on it.
        let written = &text[value.range()];
        let argument = match value {
            Expr::Name(_) | Expr::Attribute(_) | Expr::Subscript(_) if !has_effects(value) => {
                format!("\"\" if {written} is None else {written}")
            }
            Expr::If(_) | Expr::Named(_) => {
                return Err(format!("`{method}` succeeds it, but the value could be `None`"));
            }
            _ => written.into(),
        };
        if !value.is_none_literal_expr() {
            let (kernel, indent) = (&text[call.func.range()], editor.margins(statement.range()).0);
            let setting = format!("{kernel}.{method}({argument}){}{indent}", editor.newline());
            edits.push((TextRange::empty(statement.start()), setting));
        }
        self.commit(
            fault,
            edits,
            format!("a kernel's `{keyword}=` is now a call of its `{method}`"),
        );
        Ok(())
    }
}
