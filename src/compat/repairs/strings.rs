//! Replaces the member of an enum by its string, where every use of it takes the string.

use itertools::Itertools;
use ruff_python_ast::{Expr, ExprCall, Stmt};
use ruff_text_size::{Ranged, TextRange, TextSize};

use crate::analysis::{Argument, Call};
use crate::api::{Callable, Object, SymbolId};
use crate::compat::editor::Edit;
use crate::compat::plan::{Fault, Plan, Repaired};
use crate::packages::{EnvSet, restricted};
use crate::snapshots::witnessed;
use crate::syntax::{Surroundings, aliases, bound_name};

pub(super) const DONE: &str = "an enum's member is now its string";

/// The arguments, counted as a [`Call`] counts them.
pub(super) fn arguments(call: &ExprCall) -> Option<Vec<&Expr>> {
    let is_spread = call.arguments.args.iter().any(Expr::is_starred_expr)
        || call.arguments.keywords.iter().any(|keyword| keyword.arg.is_none());
    (!is_spread).then(|| {
        call.arguments
            .args
            .iter()
            .chain(call.arguments.keywords.iter().map(|keyword| &keyword.value))
            .collect()
    })
}

/// The conditional expression that has this one as a branch, or else this one; and its parent.
fn whole_choice<'a>(around: &Surroundings<'a>) -> (TextRange, Option<&'a Expr>) {
    let mut outward = around.expressions.iter().rev().copied().peekable();
    let mut range = outward.next().map(Ranged::range).unwrap_or_default();
    while let Some(choice) =
        outward.next_if(|outer| outer.as_if_expr().is_some_and(|node| node.test.range() != range))
    {
        range = choice.range();
    }
    (range, outward.next())
}

impl<'a> Plan<'a> {
    /// A call that passes members where strings are wanted.
    pub(in crate::compat) fn repair_arguments(
        &mut self,
        fault: &Fault<'a>,
        call: &Call,
    ) -> Repaired {
        let members = call.arguments.iter().filter_map(|(_, _, argument)| match argument {
            Argument::Symbol(id) => self.string_of(*id).map(|_| *id),
            Argument::Text(_) => None,
        });
        let mut is_repaired = false;
        for member in members.collect_vec() {
            is_repaired |= self.replace_member(fault, member);
        }
        is_repaired.then_some(()).ok_or_else(|| {
            "no string is known to work there in every release, and to be the value's only use"
                .into()
        })
    }

    /// The member is written in the call, or in an assignment that the call can see. So the first
    /// fault sees to all of its places in the file. Returns whether there were any.
    fn replace_member(&mut self, fault: &Fault<'a>, member: SymbolId) -> bool {
        if let Some(known) = self.replaced_members.get(&(fault.module, member)) {
            return *known;
        }
        let whole = TextRange::up_to(TextSize::of(&*fault.file.source.text));
        let uses = fault.index.uses_within(whole).iter().filter(|at| at.symbol == member);
        let edits = uses.filter_map(|at| self.as_string(fault, at.site.range)).collect_vec();
        let has_any = !edits.is_empty();
        self.replaced_members.insert((fault.module, member), has_any);
        for edit in edits {
            self.commit(fault, vec![edit], DONE.into());
        }
        has_any
    }

    /// A missing enum is not needed at all if strings can stand for the members that are used.
    pub(super) fn members_as_strings(&self, fault: &Fault<'a>) -> Option<Vec<Edit>> {
        let body = fault.file.body();
        let imported =
            fault.around.statements.last().map_or(&[][..], |statement| aliases(statement));
        let mentions = match imported.iter().find(|alias| alias.name.range == fault.range) {
            Some(alias) if self.reliance.is_used_elsewhere(fault.module, bound_name(alias)) => {
                return None;
            }
            Some(alias) => fault.index.reads(bound_name(alias)).to_vec(),
            None => vec![fault.range],
        };
        let members = mentions.iter().map(|class| {
            self.as_string(
                fault,
                Surroundings::of(body, *class).expression(1)?.as_attribute_expr()?.range,
            )
        });
        members.collect::<Option<Vec<_>>>().filter(|edits| !edits.is_empty())
    }

    fn string_of(&self, member: SymbolId) -> Option<&'a str> {
        let strings = self.timeline[member].objects.iter().map(|(_, object)| match object {
            Object::EnumMember { string, .. } => string.as_deref(),
            _ => None,
        });
        strings.dedup().exactly_one().ok()?
    }

    /// The edit for the member that is written at `range`, if nothing needs it to be one.
    fn as_string(&self, fault: &Fault, range: TextRange) -> Option<Edit> {
        let body = fault.file.body();
        let around = Surroundings::of(body, range);
        let member = around.expression(0).filter(|outer| outer.is_attribute_expr())?;
        let text = self.string_of(fault.index.uses_at(range).first()?.symbol)?;
        let ends = match around.statements.last() {
            Some(Stmt::Assign(node)) if node.value.range() == whole_choice(&around).0 => {
                let [Expr::Name(name)] = &node.targets[..] else { return None };
                let scope = around.scopes(body).next()?;
                // Other files may import a global, and other code may read a class's attribute.
                let is_local = around.statements.iter().rev().find(|statement| {
                    statement.is_function_def_stmt() || statement.is_class_def_stmt()
                });
                let is_private = is_local.map_or_else(
                    || !self.reliance.is_used_elsewhere(fault.module, &name.id),
                    |statement| statement.is_function_def_stmt(),
                );
                let scope = scope.first()?.range().cover(scope.last()?.range());
                is_private.then(|| fault.index.reads_within(&name.id, scope).to_vec())?
            }
            _ => vec![member.range()],
        };
        let is_taken = |end: &TextRange| self.takes_string(fault, *end, text).unwrap_or(false);
        // Before Python 3.12, an f-string cannot hold its own kind of quote.
        let is_quoted = |outer: &&Expr| {
            outer.is_f_string_expr() && fault.file.source.text[outer.range()].ends_with('"')
        };
        let quote = if around.expressions.iter().any(is_quoted) { '\'' } else { '"' };
        (!ends.is_empty() && ends.iter().all(is_taken))
            .then(|| (member.range(), format!("{quote}{text}{quote}")))
    }

    /// Whether the expression is an argument, for which the callee takes this string.
    fn takes_string(&self, fault: &Fault, argument: TextRange, text: &str) -> Option<bool> {
        let around = Surroundings::of(fault.file.body(), argument);
        let (argument, parent) = whole_choice(&around);
        let syntax = parent?.as_call_expr()?;
        let (callee, call) = fault.call_at(syntax.func.range())?;
        // The first argument of `partial` is the function. A call of the result has no index for
        // it.
        let is_partial = call.partial == Some((fault.module, syntax.func.range()));
        let position = arguments(syntax)?.iter().position(|value| value.range() == argument)?;
        let position = position
            .checked_sub(usize::from(is_partial))
            .filter(|_| is_partial || call.partial.is_none())?;
        let reach = self.reach(fault.index.uses_at(syntax.func.range()).last()?);
        let needed = reach & &fault.kept & &self.timeline[callee].present;
        let accepting =
            restricted(self.timeline.callables(callee), &needed).filter_map(|(envs, callable)| {
                let signature = callable.bind(&call.shape).ok()??;
                match callable.choices.iter().find(|choices| {
                    signature.argument(&call.shape, &choices.parameter) == Some(position)
                }) {
                    Some(choices) => {
                        choices.strings.iter().any(|listed| **listed == *text).then_some(envs)
                    }
                    None => Some(envs & &self.witnessed_strings(callable)),
                }
            });
        Some(needed.is_subset(&accepting.fold(EnvSet::EMPTY, |all, envs| all | &envs)))
    }

    fn witnessed_strings(&self, callable: &Callable) -> EnvSet {
        let function = callable.key.as_ref().and_then(|key| key.rsplit(':').next());
        let row = witnessed::TABLE
            .witness
            .iter()
            .find(|(_, row)| row.strings.is_some() && row.strings.as_deref() == function);
        row.map_or(EnvSet::EMPTY, |(name, _)| self.timeline.witness(name).0)
    }
}
