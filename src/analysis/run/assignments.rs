//! Stores values: in names, in `self`, in local containers, and in the packages themselves.

use std::sync::Arc;

use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, ExprAttribute, ExprSubscript, StmtAnnAssign, StmtAugAssign};
use ruff_text_size::TextRange;

use super::Interpreter;
use crate::analysis::value::{Atom, Dict, Value};
use crate::analysis::{UseKind, model};
use crate::api::Object;
use crate::packages::{EnvSet, Package};
use crate::snapshots::Exception;

/// The name under which a scope keeps an attribute of `self`.
pub(super) fn field_name(attribute: &str) -> Name {
    Name::concat(&["self.", attribute])
}

pub(super) fn is_self(expression: &Expr) -> bool {
    expression.as_name_expr().is_some_and(|name| name.id == "self" || name.id == "cls")
}

impl<'a> Interpreter<'a> {
    pub(super) fn assign(&mut self, target: &'a Expr, value: Value) {
        match target {
            Expr::Name(name) => self.bind(&name.id, value),
            Expr::Tuple(targets) => self.unpack(&targets.elts, &value),
            Expr::List(targets) => self.unpack(&targets.elts, &value),
            Expr::Starred(inner) => self.assign(&inner.value, value),
            Expr::Attribute(node) => self.assign_attribute(node, value),
            Expr::Subscript(node) => self.assign_item(node, &value),
            _ => {}
        }
    }

    fn unpack(&mut self, targets: &'a [Expr], value: &Value) {
        let star = targets.iter().position(Expr::is_starred_expr);
        let mismatched = value.select(|atom| {
            atom.items().is_some_and(|items| star.is_none() && items.len() != targets.len())
        });
        if value.depends_on_packages {
            self.fail_if_caught(&mismatched, Exception::Value);
        }
        for (position, target) in targets.iter().enumerate() {
            let part = value.map(|atom| match atom {
                Atom::List(_) if !value.depends_on_packages => Atom::Unknown,
                _ => model::unpacked(atom, targets.len(), star, position),
            });
            self.assign(target, part);
        }
    }

    fn assign_attribute(&mut self, target: &'a ExprAttribute, value: Value) {
        let owner = self.owner_of(target);
        let value = self.named(&target.attr, value);
        self.note_flag(&target.attr.id, &value);
        self.note_store(&target.attr.id, &value, target.range);
        if is_self(&target.value) {
            self.frame_mut().has_fields = true;
            self.bind(&field_name(&target.attr), value);
        } else {
            self.patch(&owner, &Atom::Str(target.attr.id.clone()).into(), target.range);
        }
    }

    pub(super) fn note_flag(&mut self, attribute: &Name, value: &Value) {
        if value.is_flag() && self.is_recording() {
            self.record.flag_attributes.push((self.module(), attribute.clone()));
        }
    }

    /// `owner.name = ...`, or `setattr`.
    pub(super) fn patch(&mut self, owner: &Value, name: &Value, range: TextRange) {
        for ((envs, owner), (_, name)) in itertools::iproduct!(owner.parts(), name.parts()) {
            let shared = owner.symbol().filter(|id| !self.timeline[*id].is_member);
            match (shared, name) {
                (Some(owner), Atom::Str(name)) => {
                    self.record_use(
                        envs,
                        range,
                        self.timeline.attribute(owner, name),
                        UseKind::Patch,
                    );
                }
                (Some(owner), _) => self.record_use(envs, range, owner, UseKind::UnknownPatch),
                _ => {}
            }
            let is_module =
                |(_, object): &(EnvSet, Object)| matches!(object, Object::Module { .. });
            let may_be_theirs = match owner.symbol() {
                Some(id) => !self.timeline[id].objects.iter().any(is_module),
                None => owner.is_unknown(),
            };
            if let (Atom::Str(name), true) = (name, may_be_theirs && self.is_recording()) {
                let assigned = (self.module(), name.clone());
                self.record.added_members.push(assigned.clone());
                self.record.stray_names.extend(owner.is_unknown().then_some(assigned));
            }
        }
    }

    fn assign_item(&mut self, target: &'a ExprSubscript, value: &Value) {
        let (container, key) = (self.expression(&target.value), self.expression(&target.slice));
        for (envs, atom) in container.parts() {
            match atom {
                Atom::External(path) if path == "sys.modules" => {
                    self.install_module(&key, target.range);
                }
                Atom::Module(_) if self.frames.len() == 1 && self.frame().function().is_none() => {
                    if let Some(Atom::Str(name)) = key.one() {
                        self.bind(name, value.clone());
                    }
                }
                Atom::Names(owner) => self.patch(
                    &Value::per_env([(envs.clone(), Atom::Api(*owner))]),
                    &key,
                    target.range,
                ),
                _ => {}
            }
        }
        // A helper that caches its answer in a global dict reads it back from there.
        if let (Expr::Name(name), Some(Atom::Dict(_)), true) =
            (&*target.value, container.one(), value.depends_on_packages)
        {
            self.bind(&name.id, container.clone());
        }
        self.update_local(&target.value, &[key, value.clone()], |atoms| match atoms {
            [Atom::Dict(dict), key, value] => Atom::Dict(Arc::new(dict.with(key, value))),
            _ => Atom::Unknown,
        });
    }

    /// `sys.modules[name] = ...`
    pub(super) fn install_module(&mut self, name: &Value, range: TextRange) {
        for (envs, name) in name.parts() {
            if let Some(name) = name.as_text().filter(|name| Package::from_path(name).is_some()) {
                self.record_use(envs, range, self.timeline.follow(name), UseKind::Patch);
            }
        }
    }

    /// Changes a local list or dict in place. `change` gets it, and then the operands.
    pub(super) fn update_local(
        &mut self,
        container: &Expr,
        operands: &[Value],
        change: impl Fn(&[Atom]) -> Atom,
    ) {
        let Expr::Name(name) = container else { return };
        let is_container =
            |value: &&Value| value.any(|atom| matches!(atom, Atom::List(_) | Atom::Dict(_)));
        if let Some(old) = self.frame().scope.get(&name.id).filter(is_container) {
            let values: Vec<Value> = [old].into_iter().chain(operands).cloned().collect();
            let changed = self.compute(&values, |atoms| Ok(change(atoms)));
            self.bind(&name.id, changed);
        }
    }

    /// A lambda that a module or class assigns is called later, out of reach of the handlers around it.
    ///
    /// ```python
    /// try: fragment = lambda x: cute.make_fragment(x)
    /// except AttributeError: ...
    /// ```
    pub(super) fn assigned_value(&mut self, expression: &'a Expr) -> Value {
        if !expression.is_lambda_expr() || self.frame().function().is_some() {
            return self.escaping(expression);
        }
        let try_frames = std::mem::take(&mut self.try_frames);
        let value = self.expression(expression);
        self.try_frames = try_frames;
        value
    }

    /// Evaluates an expression whose value gets another name, through which it may change.
    pub(super) fn escaping(&mut self, expression: &'a Expr) -> Value {
        let value = self.expression(expression);
        let open = |atom: &Atom| match atom {
            Atom::Dict(dict) => Atom::Dict(Arc::new(Dict { open: true, ..(**dict).clone() })),
            other => other.clone(),
        };
        if value.any(|atom| matches!(atom, Atom::Dict(dict) if !dict.is_read_only))
            && expression.is_name_expr()
        {
            self.update_local(expression, &[], |atoms| open(&atoms[0]));
            return value.map(open);
        }
        value
    }

    pub(super) fn annotated_assignment(&mut self, node: &'a StmtAnnAssign) {
        if self.frame().function().is_none() {
            self.annotation(&node.annotation, None);
        }
        if let (Some(_), Expr::Name(name)) = (self.frame().class(), &*node.target) {
            let annotation = self.declaration(&node.annotation);
            self.frame_mut().declared.insert(name.id.clone(), annotation);
        }
        if let Some(value) = &node.value {
            let value = Some(self.escaping(value)).filter(|value| *value != Value::UNKNOWN);
            let value = value.unwrap_or_else(|| self.declared(&node.annotation));
            self.assign(&node.target, value);
        }
    }

    pub(super) fn augmented_assignment(&mut self, node: &'a StmtAugAssign) {
        let operands = [self.expression(&node.target), self.expression(&node.value)];
        let value =
            self.compute(&operands, |atoms| Ok(model::binary(node.op, &atoms[0], &atoms[1])));
        match &*node.target {
            Expr::Name(name) => self.bind(&name.id, value),
            Expr::Attribute(target) if is_self(&target.value) => {
                self.assign_attribute(target, value);
            }
            Expr::Subscript(target) => self.update_local(&target.value, &[], |_| Atom::Unknown),
            _ => {}
        }
    }

    pub(super) fn delete(&mut self, target: &'a Expr) {
        match target {
            Expr::Name(name) => self.bind(&name.id, Value::UNKNOWN),
            Expr::Attribute(node) => drop(self.expression(&node.value)),
            Expr::Subscript(node) => {
                let operands = [self.expression(&node.slice)];
                self.expression(&node.value);
                self.update_local(&node.value, &operands, |atoms| {
                    model::mutated("pop", atoms, &[])
                });
            }
            _ => self.assign(target, Value::UNKNOWN),
        }
    }
}
