//! Rewrites a call or a lookup by a row of `signatures/witnessed.toml`.

use itertools::Itertools;
use ruff_python_ast::Expr;
use ruff_python_ast::helpers::any_over_expr;
use ruff_text_size::Ranged;

use super::calls::{Written, argument_ranges};
use super::strings::arguments;
use crate::compat::adapters::template::{Item, Rewrite};
use crate::compat::editor::Edit;
use crate::compat::plan::{Fault, Plan, Repaired};
use crate::snapshots::witnessed;

impl<'a> Plan<'a> {
    /// For a name that has no successor. `None` if no row is about what is done with it here.
    pub(super) fn rewrite_use(&mut self, fault: &Fault<'a>) -> Option<Repaired> {
        let Some((_, call)) = fault.call_at(fault.range) else { return self.rewrite_lookup(fault) };
        let written = self.written(fault, call).ok()?;
        self.apply_template(fault, &written)
    }

    /// Rewrites the call in place if one form suits every release, and else gives it an adapter.
    pub(super) fn apply_template(
        &mut self,
        fault: &Fault<'a>,
        written: &Written<'a>,
    ) -> Option<Repaired> {
        let rewrites = Rewrite::all(self.timeline, fault.symbol);
        let rewrites = rewrites
            .filter(|rewrite| rewrite.consumed().iter().all(|name| written.given.contains(name)))
            .collect_vec();
        let is_gone = !fault.needed.intersects(&self.timeline[fault.symbol].present);
        for rewrite in rewrites.iter().filter(|rewrite| {
            fault.needed.is_subset(&rewrite.available) && (is_gone || !rewrite.template.fallback)
        }) {
            let Some(mut edits) = self.template_edits(fault, written, rewrite) else { continue };
            let (old, new) = (&self.timeline[fault.symbol], &self.timeline[rewrite.callee]);
            let what = if rewrite.template.new.is_some() {
                let Ok(spelling) = self.spell(fault, &new.path) else { continue };
                edits.push((written.syntax.func.range(), spelling));
                format!("`{}` is now `{}`", old.short_path(), new.short_path())
            } else {
                format!("`{}` is now called in its current form", old.short_path())
            };
            self.commit(fault, edits, what);
            return Some(Ok(()));
        }
        let can_adapt = rewrites.iter().any(|rewrite| rewrite.template.drops.is_empty());
        can_adapt.then(|| self.call_through_adapter(fault, written))
    }

    /// Each old argument that the template takes over gives way to the items that come from it. An
    /// item with no placeholder goes with the next one that has.
    fn template_edits(
        &mut self,
        fault: &Fault<'a>,
        written: &Written,
        rewrite: &Rewrite,
    ) -> Option<Vec<Edit>> {
        let (text, values) = (&fault.file.source.text, arguments(written.syntax)?);
        let ranges = argument_ranges(written.syntax, text)?;
        let position = |name: &str| written.given.iter().position(|given| *given == name);
        let positional = written.syntax.arguments.args.len();

        let dropped: Vec<usize> =
            rewrite.template.drops.iter().map(|name| position(name)).collect::<Option<_>>()?;
        if dropped.iter().any(|at| has_effects(values[*at]) || at + 1 < positional) {
            return None;
        }
        let mut edits = self.editor(fault.module).removals(&ranges, |at| dropped.contains(&at));
        let items = rewrite.items().collect_vec();
        let groups = items.split_inclusive(|item| item.source.is_some());
        let groups = groups
            .map(|group| Some((position(group.last()?.source?)?, group)))
            .collect::<Option<Vec<_>>>()?;
        let groups = groups.into_iter().chunk_by(|(at, _)| *at);
        for (place, (at, groups)) in groups.into_iter().enumerate() {
            let items = groups.flat_map(|(_, group)| group).collect_vec();
            let is_repeated = items.iter().filter(|item| item.source.is_some()).count() > 1;
            // The arguments keep their order, and so does their evaluation.
            let is_misplaced = at != place && items.iter().any(|item| item.keyword.is_none());
            if is_misplaced || is_repeated && has_effects(values[at]) {
                return None;
            }
            let texts =
                items.iter().map(|item| self.item_text(fault, item, values[at], at < positional));
            let texts: Vec<String> = texts.collect::<Option<_>>()?;
            let editor = self.editor(fault.module);
            let separator = if editor.has_own_lines(ranges[at]) {
                format!(",{}{}", editor.newline(), editor.margins(ranges[at]).0)
            } else {
                ", ".into()
            };
            edits.push((ranges[at], texts.join(&separator)));
        }
        Some(edits)
    }

    fn item_text(
        &self,
        fault: &Fault,
        item: &Item,
        value: &Expr,
        is_positional: bool,
    ) -> Option<String> {
        let value = if item.wants_constant { self.constant_in(fault, value)? } else { value };
        let value = if item.source.is_some() { &fault.file.source.text[value.range()] } else { "" };
        let keyword = item.keyword.filter(|_| !is_positional).map(|name| format!("{name}="));
        Some(format!("{}{}{value}{}", keyword.unwrap_or_default(), item.around.0, item.around.1))
    }

    /// The `index` in `arith.constant(type, index)`.
    fn constant_in<'e>(&self, fault: &Fault, value: &'e Expr) -> Option<&'e Expr> {
        let call = value.as_call_expr()?;
        let (callee, _) = fault.call_at(call.func.range())?;
        let is_constant = self.timeline[callee].path.ends_with("dialects.arith.constant");
        let number = call.arguments.find_argument_value("value", 1)?;
        (is_constant && !number.is_named_expr() && !number.is_call_expr()).then_some(number)
    }

    /// `SMEM_CAPACITY["sm80"]` becomes `get_smem_capacity_in_bytes("sm_80")`.
    fn rewrite_lookup(&mut self, fault: &Fault<'a>) -> Option<Repaired> {
        let subscript =
            fault.around.expression(1)?.as_subscript_expr().filter(|node| node.ctx.is_load())?;
        let key = subscript.slice.as_string_literal_expr()?;
        let path = &self.timeline[fault.symbol].path;
        let (witness, lookup) = witnessed::TABLE.witness.iter().find_map(|(name, row)| {
            Some((name, row.lookups.iter().find(|lookup| lookup.tables.contains(path))?))
        })?;
        let argument = lookup.keys.get(key.value.to_str())?;
        if !fault.needed.is_subset(&self.timeline.witness(witness).0) {
            return Some(Err(format!(
                "`{}` succeeds it, but not every release has that",
                lookup.function
            )));
        }
        let quoted = fault.file.source.text[key.range()].replace(key.value.to_str(), argument);
        Some(self.spell(fault, &lookup.function).map(|function| {
            let edit = (subscript.range, format!("{function}({quoted})"));
            self.commit(
                fault,
                vec![edit],
                format!("`{path}[...]` is now `{}(...)`", lookup.function),
            );
        }))
    }
}

/// Whether evaluating it twice, or not at all, could make a difference.
pub(super) fn has_effects(expression: &Expr) -> bool {
    any_over_expr(expression, |part| match part {
        // `len` and `const_expr` only look at their argument.
        Expr::Call(call) => {
            let name = call
                .func
                .as_attribute_expr()
                .map(|node| &node.attr.id)
                .or(call.func.as_name_expr().map(|name| &name.id));
            !name.is_some_and(|name| name == "len" || name == "const_expr")
        }
        other => {
            other.is_named_expr()
                || other.is_await_expr()
                || other.is_yield_expr()
                || other.is_yield_from_expr()
        }
    })
}
