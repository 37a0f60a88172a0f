//! Reads attributes of whatever a value is.

use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, ExprAttribute};
use ruff_text_size::{Ranged, TextRange};

use super::Interpreter;
use super::assignments::{field_name, is_self};
use super::members::{Receiver, is_lasting};
use crate::analysis::value::{Atom, Value};
use crate::analysis::{UseKind, model};
use crate::api::SymbolId;
use crate::packages::EnvSet;
use crate::snapshots::Exception;

/// The dotted name that an expression ends in.
pub(super) fn name_range(expression: &Expr) -> TextRange {
    let Expr::Attribute(node) = expression else { return expression.range() };
    let mut first = node;
    while let Expr::Attribute(inner) = &*first.value {
        first = inner;
    }
    TextRange::new(
        if first.value.is_name_expr() { node.start() } else { first.attr.start() },
        node.end(),
    )
}

impl<'a> Interpreter<'a> {
    /// Evaluates the `owner` of `owner.name`. What is kept on a function does not hand it on.
    ///
    /// ```python
    /// _run.compile_cache = {}
    /// _run.compile_cache.clear()
    /// ```
    pub(super) fn owner_of(&mut self, node: &'a ExprAttribute) -> Value {
        if !matches!(*node.value, Expr::Name(_) | Expr::Attribute(_)) {
            return self.expression(&node.value);
        }
        let owner = self.unmentioned(&node.value);
        let name = node.attr.as_str();
        // A decorator may have made an object of the function, whose other attributes run it.
        let is_data = node.ctx.is_store()
            || ["cache_clear", "cache_info"].contains(&name)
            || name.contains("cache") && !self.is_called_at(node.range)
            || ["__name__", "__qualname__", "__doc__", "__module__"].contains(&name);
        if !is_data || !matches!(owner.one(), Some(Atom::Function(_))) {
            self.mention(&owner, node.value.range());
        }
        owner
    }

    /// `range` is the dotted name that the attribute ends.
    pub(super) fn read_attribute(
        &mut self,
        node: &'a ExprAttribute,
        owner: &Value,
        range: TextRange,
    ) -> Value {
        if self.frame().has_fields
            && is_self(&node.value)
            && let Some(value) = self.frame().scope.get(&field_name(&node.attr))
        {
            return if is_lasting(value) { value.clone() } else { Value::UNKNOWN };
        }
        let value = self.attribute(owner, &node.attr, range);
        if value != Value::UNKNOWN {
            return value;
        } else if owner.any(Atom::is_unknown) {
            self.note_held_attribute(&node.attr, range);
        }
        self.unknown_attribute(&node.attr)
    }

    /// An attribute that could not be followed may be one in which a guard's answer was stored.
    pub(super) fn unknown_attribute(&self, name: &str) -> Value {
        if let Some(learned) = self.learned(None, name) {
            learned.clone()
        } else if self.program.is_flag_attribute(self.module(), name) {
            Atom::Opaque.into()
        } else {
            Value::UNKNOWN
        }
    }

    pub(super) fn attribute(&mut self, owner: &Value, name: &str, range: TextRange) -> Value {
        match owner.one() {
            Some(Atom::Unknown) => return Value::UNKNOWN,
            None => self.check_fallback(owner, &Atom::None, Exception::Attribute, range),
            _ => {}
        }
        owner.flat_map(|envs, atom| match atom {
            Atom::Api(id) | Atom::Optional(id) => self.symbol_attribute(envs, *id, name, range),
            Atom::Choice(owners) => self.choice_attribute(envs, owners, name, range),
            Atom::Module(module) => {
                self.load_for_reading(*module);
                let submodule =
                    || Some(Atom::Module(self.program.project[*module].child(name)?).into());
                let found = self
                    .global(*module, name)
                    .or_else(submodule)
                    .or_else(|| self.star_imported(*module, name));
                let value = found
                    .or_else(|| self.computed_global(*module, name, range))
                    .unwrap_or(Value::UNKNOWN);
                let value = self.load_pending(value);
                self.check_fallback(&value, &Atom::Unbound, Exception::Attribute, range);
                value
            }
            Atom::Class(id) => self.member(envs, *id, Receiver::Class, name, range),
            Atom::Instance(id) => self.member(envs, *id, Receiver::Instance, name, range),
            Atom::Super(id) => self.member(envs, *id, Receiver::Super, name, range),
            Atom::Function(id) | Atom::Method(id, _) => {
                match model::dsl::traced_function(self.timeline, &self.program[*id]) {
                    Some(wrapper) => self.symbol_attribute(envs, wrapper, name, range),
                    None => Value::UNKNOWN,
                }
            }
            Atom::External(path) if let Some(module) = self.in_namespace(path, name) => {
                Atom::Api(self.timeline.root(module)).into()
            }
            Atom::External(path) => model::external_attribute(path, name).into(),
            Atom::None if owner.depends_on_packages => {
                self.fail_if_caught(envs, Exception::Attribute);
                Value::UNKNOWN
            }
            other => model::data_attribute(other, name).into(),
        })
    }

    pub(super) fn symbol_attribute(
        &mut self,
        envs: &EnvSet,
        owner: SymbolId,
        name: &str,
        range: TextRange,
    ) -> Value {
        if let Some(reflected) = model::reflection(self.timeline, owner, name) {
            return reflected.probed(true);
        }
        let id = self.timeline.attribute(owner, name);
        let symbol = &self.timeline[id];
        let was_probed =
            symbol.is_member && self.frame().probed.iter().any(|probed| probed == name);
        if symbol.present.is_empty() && symbol.absent.is_empty() || was_probed {
            return Value::UNKNOWN;
        }
        self.record_use(envs, range, id, UseKind::Read);
        self.fail(&(&symbol.absent & envs), Exception::Attribute);
        model::dsl::value_of(self.timeline, id)
    }

    /// A dotted name that is given as text, as in a quoted annotation.
    pub(super) fn dotted(&mut self, text: &str, range: TextRange) -> Value {
        let mut names = text.split('.');
        let id = Name::new(names.next().unwrap_or(""));
        let first = self.read_name(&id, range);
        names.fold(first, |owner, name| self.attribute(&owner, name, range))
    }
}
