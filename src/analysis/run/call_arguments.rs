//! Notes what the project gives its parameters and fields, for the next round of the second pass.

use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::TextRange;

use super::{Interpreter, Reading};
use crate::analysis::Node;
use crate::analysis::definitions::{ClassId, FunctionId};
use crate::analysis::targeting::CallArguments;
use crate::analysis::value::{Arguments, Value};
use crate::packages::EnvSet;
use crate::syntax;

/// A parameter: whose it is, its name, its position if it has one, and its default.
type Slot<'a> = (Node, &'a Name, Option<usize>, Option<&'a Expr>);

impl<'a> Interpreter<'a> {
    fn is_noting(&self) -> bool {
        self.is_targeting() && self.reading == Reading::Code
    }

    pub(super) fn note_call(
        &mut self,
        envs: &EnvSet,
        id: FunctionId,
        is_bound: bool,
        arguments: &Arguments,
        range: TextRange,
    ) {
        if self.is_noting() {
            let (function, parameters) = (self.program[id].node, &self.header(id).parameters);
            let (skipped, positional) =
                (usize::from(is_bound), parameters.posonlyargs.len() + parameters.args.len());
            let slots =
                parameters.iter_non_variadic_params().enumerate().skip(skipped).map(|(at, one)| {
                    (
                        function,
                        &one.name().id,
                        (at < positional).then(|| at - skipped),
                        one.default(),
                    )
                });
            self.note_arguments(envs, slots.collect(), arguments, range);
        }
    }

    /// The call of a dataclass or a named tuple.
    pub(super) fn note_record(
        &mut self,
        envs: &EnvSet,
        id: ClassId,
        arguments: &Arguments,
        range: TextRange,
    ) {
        if !self.is_noting() {
            return;
        }
        let classes: Vec<Node> = self.program.lineage(id).map(|class| class.node).collect();
        let mut slots: Vec<Slot> = Vec::new();
        for &class in classes.iter().rev() {
            let file = self.program.project.file(class.module);
            let find = |body| syntax::definition_at(body, class.start?)?.as_class_def_stmt();
            let syntax = find(file.tree.top()).or_else(|| find(file.body()));
            for field in
                syntax.iter().flat_map(|one| &one.body).filter_map(Stmt::as_ann_assign_stmt)
            {
                let Expr::Name(name) = &*field.target else { continue };
                let inherited = slots.iter().find(|slot| *slot.1 == name.id).map(|slot| slot.2);
                let next = slots.iter().filter_map(|slot| slot.2).max().map_or(0, |last| last + 1);
                slots.push((
                    class,
                    &name.id,
                    inherited.unwrap_or(Some(next)),
                    field.value.as_deref(),
                ));
            }
        }
        let start = self.record.gates.call_arguments.len();
        self.note_arguments(envs, slots, arguments, range);
        // Code that does not know the object's class reads the same values.
        if let Some(CallArguments { values, .. }) = self.record.gates.call_arguments.get_mut(start)
        {
            let unowned: Vec<_> =
                values.iter().map(|(_, name, value)| (None, name.clone(), value.clone())).collect();
            values.extend(unowned);
        }
    }

    /// `owner.name = value`, whatever the owner is.
    pub(super) fn note_store(&mut self, name: &Name, value: &Value, range: TextRange) {
        if self.is_noting() {
            let (site, values) =
                (self.site(&EnvSet::ALL, range), vec![(None, name.clone(), value.clone())]);
            self.record.gates.call_arguments.push(CallArguments { site, values });
        }
    }

    fn note_arguments(
        &mut self,
        envs: &EnvSet,
        slots: Vec<Slot<'a>>,
        arguments: &Arguments,
        range: TextRange,
    ) {
        let value = |(owner, name, position, default): Slot<'a>| {
            let given = arguments.get(position.unwrap_or(usize::MAX), name).cloned();
            let default = default.filter(|one| arguments.is_complete() && one.is_literal_expr());
            let value = given.or_else(|| Some(self.declaration(default?)));
            (Some(owner), name.clone(), value.unwrap_or(Value::UNKNOWN))
        };
        let values = slots.into_iter().map(value).collect();
        let site = self.site(envs, range);
        self.record.gates.call_arguments.push(CallArguments { site, values });
    }
}
