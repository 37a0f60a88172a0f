//! Attributes of the project's own classes and of their instances.

use std::sync::Arc;

use ruff_python_ast::name::Name;
use ruff_text_size::TextRange;
use rustc_hash::FxHashSet;

use super::assignments::field_name;
use super::frame::EXIT_LIMIT;
use super::{Interpreter, Phase, Reading};
use crate::analysis::definitions::{Binding, Class, ClassId, Foreign, Form, FunctionId};
use crate::analysis::model;
use crate::analysis::scope::Names;
use crate::analysis::targeting::ParameterKey;
use crate::analysis::value::{Arguments, Atom, Value};
use crate::api::Link;
use crate::packages::EnvSet;

/// What an attribute is read from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Receiver {
    Class,
    Instance,
    Super,
}

/// What a function leaves in `self` and in the names that it declares `global`.
pub(in crate::analysis) struct Stores {
    pub(super) names: Names,
    pub(in crate::analysis) consulted: Vec<ParameterKey>,
}

impl Interpreter<'_> {
    pub(super) fn member(
        &mut self,
        envs: &EnvSet,
        id: ClassId,
        receiver: Receiver,
        name: &str,
        range: TextRange,
    ) -> Value {
        let Some(class) = self.program.class(id) else { return Value::UNKNOWN };
        let skipped = usize::from(receiver == Receiver::Super);
        let mut holders =
            self.program.lineage(id).enumerate().skip(skipped).filter(|(_, class)| class.has(name));
        if receiver == Receiver::Instance {
            let writers =
                || self.program.lineage(id).filter_map(|class| class.fields.get(name)).flatten();
            match (writers().next(), writers().nth(1)) {
                (Some(only), None) => return self.field(*only, name),
                (Some(_), Some(_)) => return Value::UNKNOWN,
                _ => {}
            }
        }
        match (holders.next(), &class.foreign) {
            (Some((position, holder)), _) if position < class.leading() => {
                self.own_member(envs, id, holder, receiver, name, range)
            }
            (None, Foreign::Api { base, .. })
                if !self.program.lineage(id).any(|class| class.has("__getattr__")) =>
            {
                let link =
                    if receiver == Receiver::Class { Link::Subclass } else { Link::Instance };
                base.flat_map(|base_envs, base| {
                    match base.symbol().map(|base| self.timeline.link(base, link.clone())) {
                        // A name that the base never had is a mixin's, or a subclass's.
                        Some(owner)
                            if !self.timeline[self.timeline.attribute(owner, name)]
                                .present
                                .is_empty() =>
                        {
                            self.symbol_attribute(&(envs & base_envs), owner, name, range)
                        }
                        _ => Value::UNKNOWN,
                    }
                })
            }
            _ => Value::UNKNOWN,
        }
    }

    fn own_member(
        &mut self,
        envs: &EnvSet,
        id: ClassId,
        holder: &Class,
        receiver: Receiver,
        name: &str,
        range: TextRange,
    ) -> Value {
        let constant = holder.members.get(name).filter(|_| holder.form == Form::Plain);
        if let Some(constant) = constant.and_then(|value| self.class_constant(id, name, value)) {
            return constant;
        } else if let (Some(annotation), Receiver::Instance) = (holder.declared.get(name), receiver)
        {
            return match holder.form {
                Form::Struct => {
                    annotation.map(|atom| model::dsl::struct_field(self.timeline, atom))
                }
                _ if let Some(learned) = self.learned(Some(holder.node), name) => learned.clone(),
                _ if self.program.is_flag(holder.node, &Name::new(name)) => Atom::Opaque.into(),
                _ if holder.members.get(name).is_some_and(|value| value.depends_on_packages) => {
                    holder.members[name].clone()
                }
                _ if holder.members.contains_key(name) => Value::UNKNOWN,
                _ => self.instance_of(&self.resolve_pending(annotation)),
            };
        }
        let Some(value) = holder.members.get(name) else { return Value::UNKNOWN };
        value.flat_map(|part, atom| match atom {
            Atom::Function(function) => match (self.program[*function].binding, receiver) {
                (Binding::Static, _) | (Binding::Instance, Receiver::Class) => atom.clone().into(),
                (Binding::Property, Receiver::Class) => Value::UNKNOWN,
                (Binding::Property, _) => self.call_function(
                    &(envs & part),
                    *function,
                    Some(id),
                    &Arguments::default(),
                    range,
                ),
                _ => Atom::Method(*function, id).into(),
            },
            _ if holder.form == Form::Enum && !name.starts_with('_') => {
                Atom::Token(format!("{:?}.{name}", holder.node).into()).into()
            }
            // A function of the packages would be bound here, and a subclass may change a constant.
            Atom::Api(symbol)
                if receiver != Receiver::Class && model::is_function(&self.timeline[*symbol]) =>
            {
                Value::UNKNOWN
            }
            Atom::Api(_) | Atom::Choice(_) | Atom::Class(_) => atom.clone().into(),
            _ if value.depends_on_packages => atom.clone().into(),
            _ => Value::UNKNOWN,
        })
    }

    /// An attribute that only one method assigns.
    fn field(&self, method: FunctionId, name: &str) -> Value {
        if !self.is_worth_running(method) {
            return Value::UNKNOWN;
        }
        let stored =
            self.stores(method).and_then(|stores| stores.names.get(&field_name(name)).cloned());
        stored.filter(is_lasting).unwrap_or(Value::UNKNOWN)
    }

    /// Only code that knows of the packages can store anything of theirs, and only code that such
    /// code reads needs the types of its fields.
    fn is_worth_running(&self, method: FunctionId) -> bool {
        self.program.knows_packages(self.program[method].node.module)
            || self.program.seeds.has_any_in(self.module())
            || self.is_targeting()
    }

    /// `None` where asking could go in circles.
    pub(super) fn stores(&self, id: FunctionId) -> Option<Arc<Stores>> {
        let phase =
            if self.program[id].name == "__init__" { Phase::Constructor } else { Phase::Stores };
        let run = || {
            let mut trial = Self::new(self.program, self.open, phase);
            trial.reading = Reading::Helper;
            let frame = trial.run_function(id, None);
            let consulted = trial.take_consulted();
            if frame.returns.len() > EXIT_LIMIT {
                return Arc::new(Stores { names: Names::default(), consulted });
            }
            let ends =
                frame.returns.iter().map(|end| &end.path).filter(|end| !end.reach.is_empty());
            let is_stored = |name: &&Name| name.contains('.') || frame.shared.contains(name);
            let names = ends.clone().flat_map(|end| end.assigned.keys()).filter(is_stored);
            let joined = names.collect::<FxHashSet<_>>().into_iter().map(|name| {
                let values =
                    ends.clone().filter_map(|end| Some((&end.reach, end.assigned.get(name)?)));
                (name.clone(), Value::join(values, &frame.doubted.envs))
            });
            Arc::new(Stores { names: joined.collect(), consulted })
        };
        let stores = (phase < self.phase).then(|| self.program.stores.get(&id, || id, run))?;
        self.consulted.borrow_mut().extend(&stores.consulted);
        Some(stores)
    }
}

/// A constant may be a placeholder that other code replaces. A type or a guard's answer stays.
pub(super) fn is_lasting(value: &Value) -> bool {
    let is_typed = value.any(|atom| matches!(atom, Atom::Class(_) | Atom::Instance(_)));
    (value.depends_on_packages
        || value.has_symbol()
        || is_typed
        || matches!(value.one(), Some(Atom::Choice(_))))
        && !value.any(|atom| *atom == Atom::Unbound)
}
