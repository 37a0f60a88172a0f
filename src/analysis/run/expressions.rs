//! Evaluates expressions, handing the larger kinds on.

use std::sync::Arc;

use itertools::Itertools;
use ruff_python_ast::{
    CmpOp, ConversionFlag, Expr, ExprCompare, ExprDict, ExprFString, ExprLambda, ExprSubscript,
    FStringPart, InterpolatedStringElement, Number, UnaryOp,
};
use ruff_text_size::{Ranged, TextRange};
use smallvec::SmallVec;

use super::attributes::name_range;
use super::{Interpreter, Reading};
use crate::analysis::model;
use crate::analysis::value::{Atom, Dict, LENGTH_LIMIT, Truth, Value};
use crate::snapshots::Exception;

/// Longer texts are messages, not names, versions or patterns.
const TEXT_LIMIT: usize = 200;

impl<'a> Interpreter<'a> {
    pub(super) fn expression(&mut self, expression: &'a Expr) -> Value {
        let value = self.unmentioned(expression);
        if matches!(expression, Expr::Name(_) | Expr::Attribute(_)) {
            self.mention(&value, expression.range());
        }
        value
    }

    /// Leaves it to the caller to record the edge to a function or class.
    pub(super) fn unmentioned(&mut self, expression: &'a Expr) -> Value {
        let before = self.activity;
        let value = match expression {
            Expr::Name(name) => {
                if name.id == "_" {
                    self.match_underscore(name);
                }
                self.read_name(&name.id, name.range)
            }
            Expr::Attribute(node) => {
                let owner = self.owner_of(node);
                self.read_attribute(node, &owner, name_range(expression))
            }
            Expr::Call(node) => self.call(node),
            Expr::Subscript(node) => self.subscript(node),
            Expr::BoolOp(node) => self.short_circuit(node),
            Expr::If(node) => self.conditional(node),
            Expr::Compare(node) => self.comparison(node),
            Expr::UnaryOp(node) if node.op == UnaryOp::Not => self.test(&node.operand).value(true),
            Expr::UnaryOp(node) => {
                let operand = [self.expression(&node.operand)];
                self.compute(&operand, |atoms| Ok(model::unary(node.op, &atoms[0])))
            }
            Expr::BinOp(node) => {
                let operands = [self.expression(&node.left), self.expression(&node.right)];
                self.compute(&operands, |atoms| Ok(model::binary(node.op, &atoms[0], &atoms[1])))
            }
            Expr::Named(node) => {
                let value = self.expression(&node.value);
                self.assign(&node.target, value.clone());
                value
            }
            Expr::Tuple(node) => self.sequence(&node.elts, Atom::Tuple),
            Expr::List(node) => self.sequence(&node.elts, Atom::List),
            Expr::Set(node) => self.sequence(&node.elts, Atom::List),
            Expr::Dict(node) => self.dict(node),
            Expr::ListComp(node) => self.comprehension(&node.generators, &[&node.elt]),
            Expr::SetComp(node) => self.comprehension(&node.generators, &[&node.elt]),
            Expr::Generator(node) => self.comprehension(&node.generators, &[&node.elt]),
            Expr::DictComp(node) => {
                let parts = node.key.as_deref().into_iter().chain([&*node.value]).collect_vec();
                self.comprehension(&node.generators, &parts).forgotten()
            }
            Expr::Lambda(node) => self.lambda(node),
            Expr::FString(node) => self.formatted(node),
            Expr::StringLiteral(node) if node.value.len() > TEXT_LIMIT => Atom::Truthy.into(),
            Expr::StringLiteral(node) => Atom::text(node.value.to_str()).into(),
            Expr::NumberLiteral(node) => match &node.value {
                Number::Int(number) => number.as_i64().map_or(Atom::Unknown, Atom::Int).into(),
                _ => Value::UNKNOWN,
            },
            Expr::BooleanLiteral(node) => Atom::Bool(node.value).into(),
            Expr::NoneLiteral(_) => Atom::None.into(),
            Expr::Starred(node) => self.discard([Some(&node.value)]),
            Expr::Await(node) => self.discard([Some(&node.value)]),
            Expr::YieldFrom(node) => self.discard([Some(&node.value)]),
            Expr::Yield(node) => self.discard([node.value.as_ref()]),
            Expr::Slice(node) => {
                self.discard([&node.lower, &node.upper, &node.step].map(Option::as_ref))
            }
            Expr::TString(_)
            | Expr::BytesLiteral(_)
            | Expr::EllipsisLiteral(_)
            | Expr::IpyEscapeCommand(_) => Value::UNKNOWN,
        };
        let value =
            if self.is_targeting() { self.refine(expression, value, before) } else { value };
        self.activity.touches += usize::from(value.depends_on_packages);
        value
    }

    #[expect(clippy::borrowed_box, reason = "as the syntax tree holds them")]
    fn discard<const N: usize>(&mut self, parts: [Option<&'a Box<Expr>>; N]) -> Value {
        parts.into_iter().flatten().for_each(|part| drop(self.expression(part)));
        Value::UNKNOWN
    }

    /// Applies a pure operation. What it cannot work out from the packages alone is opaque.
    pub(super) fn compute(
        &mut self,
        operands: &[Value],
        operation: impl Fn(&[Atom]) -> Result<Atom, Exception>,
    ) -> Value {
        let depends_on_packages =
            operands.iter().any(|operand| operand.depends_on_packages && !operand.has_symbol());
        // A table or a helper that is given the architecture may hide a gate.
        let is_gate = self.is_targeting()
            && operands.iter().any(|operand| {
                operand.depends_on_packages && operand.any(model::hardware::is_telling)
            });
        Value::combine(operands, |envs, atoms| match operation(atoms) {
            Ok(Atom::Unknown)
                if is_gate || depends_on_packages && !atoms.iter().any(Atom::has_unknown) =>
            {
                Atom::Opaque.into()
            }
            Ok(atom) => atom.into(),
            Err(exception) if depends_on_packages => {
                self.fail_if_caught(envs, exception);
                Atom::Opaque.into()
            }
            Err(_) => Value::UNKNOWN,
        })
    }

    fn comparison(&mut self, node: &'a ExprCompare) -> Value {
        let mut left = self.expression(&node.left);
        let mut links = Vec::new();
        let subjects = [&*node.left].into_iter().chain(&node.comparators);
        for (operator, (subject, right)) in node.ops.iter().zip(subjects.tuple_windows()) {
            let right = self.expression(right);
            let mut link = self.compare(*operator, &left, &right);
            if self.is_targeting() {
                link = self.gate(node.range, subject, *operator, [&left, &right], link);
            }
            if node.ops.len() == 1 {
                return link;
            }
            links.push(link);
            left = right;
        }
        self.compute(&links, |atoms| Ok(model::any_or_all(atoms, false)))
    }

    pub(super) fn compare(&mut self, operator: CmpOp, left: &Value, right: &Value) -> Value {
        if matches!(operator, CmpOp::In | CmpOp::NotIn)
            && let Some(owner) = right.one().and_then(namespace)
        {
            let has = self.has_attribute(&owner.into(), left, TextRange::default());
            return self.truth(&has).value(operator == CmpOp::NotIn);
        }
        let sources =
            model::Sources { left: left.depends_on_packages, right: right.depends_on_packages };
        let result = left.zip(right, |a, b| model::compare(self.timeline, operator, a, b, sources));
        self.tested_against([left, right], result)
    }

    fn sequence(&mut self, elements: &'a [Expr], make: fn(Arc<[Atom]>) -> Atom) -> Value {
        let values = elements
            .iter()
            .map(|element| {
                self.expression(element.as_starred_expr().map_or(element, |star| &star.value))
            })
            .collect::<SmallVec<[Value; 4]>>();
        if values.len() > LENGTH_LIMIT {
            return Value::UNKNOWN;
        }
        // In a row such as `(hasattr(cute, "make_fragment"), _old)`, the flag says where to pick it.
        if self.reading == Reading::Code
            && !self.is_targeting()
            && values.iter().any(Value::is_flag)
        {
            let rows =
                values.iter().filter_map(|value| self.program.node_of(value.one()?)).collect_vec();
            self.record.table_rows.extend(rows);
        }
        Value::combine(&values, |_, atoms| {
            if !elements.iter().any(Expr::is_starred_expr) {
                return make(atoms.iter().map(model::shallow).collect()).into();
            }
            let mut items = Vec::with_capacity(atoms.len());
            for (atom, element) in atoms.iter().zip(elements) {
                match (element, atom) {
                    (Expr::Starred(_), Atom::Tuple(inner)) if items.len() < LENGTH_LIMIT => {
                        items.extend_from_slice(inner);
                    }
                    (Expr::Starred(_), _) => return Value::UNKNOWN,
                    _ => items.push(model::shallow(atom)),
                }
            }
            make(items.into()).into()
        })
    }

    fn dict(&mut self, node: &'a ExprDict) -> Value {
        let mut dict: Value = Atom::Dict(Arc::new(Dict::default())).into();
        let rows = self.table_rows(node);
        for (at, item) in node.items.iter().enumerate() {
            let key = item.key.as_ref().map(|key| self.expression(key));
            let value = match &rows {
                Some(rows) => self.in_row(&rows[at], &item.value),
                None => self.expression(&item.value),
            };
            // Tables are long, and copying one for each row would take most of a top level's time.
            if let (Some(table), Some(key), false) = (
                dict.dict_mut(),
                key.as_ref().filter(|key| !key.depends_on_packages),
                value.depends_on_packages,
            ) && let (Some(key), Some(value)) = (key.one(), value.one())
            {
                table.insert(key, model::shallow(value));
                continue;
            }
            let operands = [Some(dict), key, Some(value)].into_iter().flatten().collect_vec();
            dict = Value::combine(&operands, |_, atoms| {
                model::mutated(
                    if item.key.is_some() { "__setitem__" } else { "update" },
                    atoms,
                    &[],
                )
                .into()
            });
        }
        dict
    }

    fn subscript(&mut self, node: &'a ExprSubscript) -> Value {
        let container = self.expression(&node.value);
        if let Expr::Slice(slice) = &*node.slice {
            let bound = |part: &'a Option<Box<Expr>>| {
                part.as_ref().map_or(Atom::None.into(), |part| self.expression(part))
            };
            let [lower, upper, step] = [&slice.lower, &slice.upper, &slice.step].map(bound);
            return self.compute(&[container, lower, upper, step], |atoms| Ok(model::slice(atoms)));
        }
        let key = self.expression(&node.slice);
        if matches!(container.one(), Some(Atom::List(_) | Atom::Tuple(_))) {
            self.match_index(node);
        }
        if let Some(module) = self.loaded_module(&container, &key) {
            return module;
        }
        if container.has_symbol() || container.any(|atom| matches!(atom, Atom::Names(_))) {
            return self.symbol_item(&container, &key, node.range);
        }
        if let Some(row) = self.table_row(&container, &key, node.range) {
            return row;
        }
        let is_trusted = container.depends_on_packages || key.depends_on_packages;
        self.compute(&[container, key], |atoms| model::item(&atoms[0], &atoms[1], is_trusted))
    }

    /// The body may run later, or not at all.
    fn lambda(&mut self, node: &'a ExprLambda) -> Value {
        self.match_lambda(node);
        let parameters = || node.parameters.iter().flat_map(|parameters| parameters.iter());
        parameters()
            .filter_map(ruff_python_ast::AnyParameterRef::default)
            .for_each(|default| drop(self.expression(default)));
        let (mark, checkpoint) = (self.frame().scope.mark(), self.checkpoint());
        parameters().for_each(|parameter| self.bind(&parameter.name().id, Value::UNKNOWN));
        let result =
            self.on_side(&Truth::ORDINARY, true, node.range, |this| this.expression(&node.body));
        self.frame_mut().scope.rewind(mark);
        self.restore(checkpoint);
        if result.depends_on_packages {
            result.map(|atom| Atom::Thunk(Arc::new(model::shallow(atom))))
        } else {
            Atom::Truthy.into()
        }
    }

    fn formatted(&mut self, node: &'a ExprFString) -> Value {
        let mut pieces = Vec::new();
        for part in &node.value {
            match part {
                FStringPart::Literal(text) => pieces.push(Atom::text(&text.value).into()),
                FStringPart::FString(inner) => {
                    pieces.extend(inner.elements.iter().map(|element| self.piece(element)));
                }
            }
        }
        self.compute(&pieces, |atoms| Ok(model::concatenate(atoms)))
    }

    fn piece(&mut self, element: &'a InterpolatedStringElement) -> Value {
        match element {
            InterpolatedStringElement::Literal(text) => Atom::text(&text.value).into(),
            InterpolatedStringElement::Interpolation(field) => {
                let value = self.expression(&field.expression);
                for nested in field.format_spec.iter().flat_map(|spec| &spec.elements) {
                    self.piece(nested);
                }
                let is_plain = field.format_spec.is_none()
                    && field.debug_text.is_none()
                    && field.conversion == ConversionFlag::None;
                if is_plain { value } else { value.forgotten() }
            }
        }
    }
}

/// The object whose attributes a container holds. `globals()` evaluates to the module.
fn namespace(container: &Atom) -> Option<Atom> {
    match container {
        Atom::Names(owner) => Some(Atom::Api(*owner)),
        Atom::Module(_) => Some(container.clone()),
        _ => None,
    }
}
