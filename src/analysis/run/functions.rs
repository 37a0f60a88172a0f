//! `def`: decorators, annotations, and the running of a function's body.

use ruff_python_ast::{Decorator, Expr, Identifier, Operator, Parameters, StmtFunctionDef};
use ruff_text_size::Ranged;

use super::frame::{Frame, Kind};
use super::try_frames::{Handler, HandlerKind};
use super::{Interpreter, Reading};
use crate::analysis::definitions::{Binding, Function, FunctionCache, FunctionId, Tracing};
use crate::analysis::model::dsl::front_end::{self, Treatment};
use crate::analysis::uses::{Doubt, Visibility};
use crate::analysis::value::{Arguments, Atom, Value};
use crate::analysis::{Definition, Node, UseKind, model};
use crate::api::{Link, Object};
use crate::packages::EnvSet;
use crate::snapshots::Catches;
use crate::syntax;

/// Each traced function repeats these, and the first is enough to break the file.
const CONSTRUCT_LIMIT: usize = 32;

/// What a list of decorators does to a definition.
pub(super) struct Decoration {
    /// Each decorator, or the function that was called to make it.
    pub(super) makers: Vec<Value>,
    /// Where a decorator keeps it from being called, and where one may.
    skipped: EnvSet,
    doubt: Doubt,
    /// What a decorator catches and recovers from.
    recovered: Catches,
}

impl<'a> Interpreter<'a> {
    pub(super) fn decorate(&mut self, decorators: &'a [Decorator]) -> Decoration {
        let mut decoration = Decoration {
            makers: Vec::new(),
            skipped: EnvSet::EMPTY,
            doubt: Doubt::default(),
            recovered: Catches::NOTHING,
        };
        for Decorator { expression, .. } in decorators {
            let value = self.expression(expression);
            decoration.skipped |= &value.select(model::skips);
            let test = self.doubt_source(expression.range());
            decoration.doubt.raise(&value.select(|atom| *atom == model::MAY_SKIP), test);
            if self.is_targeting() {
                // As with `@supported_compute_capability([90, 100])`.
                decoration.skipped |= &value.select(|atom| *atom == Atom::Bool(false));
                decoration.doubt.raise(&value.select(|atom| *atom == Atom::Opaque), test);
            }
            let maker = expression
                .as_call_expr()
                .map_or(value.clone(), |call| self.declaration(&call.func));
            let [own, made_by] = [&value, &maker].map(|value| value.one().and_then(Atom::function));
            let is_guard = self.reading == Reading::Code
                && made_by.is_some_and(|id| {
                    self.inline_hints(id).inspects_packages() || self.is_given_flag(expression)
                });
            if let Some(decorator_reach) =
                own.filter(|_| is_guard).and_then(|id| self.decorator_reach(id, expression.range()))
            {
                decoration.skipped |= &!&decorator_reach.reach;
                decoration.doubt.add(&decorator_reach.doubt, &EnvSet::ALL);
            }
            if let Some(decorator) = made_by.filter(|_| self.reading == Reading::Code) {
                decoration.recovered = decoration.recovered | self.recovered_by(decorator);
            }
            decoration.makers.push(maker);
        }
        decoration
    }

    /// As in `@only_if(hasattr(cute, "make_fragment"))`.
    fn is_given_flag(&mut self, decorator: &'a Expr) -> bool {
        let mut arguments = decorator
            .as_call_expr()
            .into_iter()
            .flat_map(|call| call.arguments.iter_source_order());
        arguments.any(|argument| self.declaration(argument.value()).is_flag())
    }

    pub(super) fn record_definition(
        &mut self,
        node: Node,
        name: &Identifier,
        decoration: &Decoration,
        is_class: bool,
    ) {
        if self.reading == Reading::Code {
            let mut site = self.site(&!&decoration.skipped, name.range);
            site.node = self.frame().container;
            site.doubt.add(&decoration.doubt, &EnvSet::ALL);
            self.record.definitions.push(Definition {
                site,
                node,
                name: name.id.clone(),
                is_class,
                is_traced: false,
                visibility: if is_class {
                    Visibility::Private
                } else {
                    self.visibility(name, decoration)
                },
            });
        }
    }

    /// A decorator of the project's or of an unknown library may keep the function in a registry.
    fn visibility(&self, name: &str, decoration: &Decoration) -> Visibility {
        let may_register = |maker: &Value| {
            maker.any(|atom| matches!(atom, Atom::Unknown | Atom::Function(_) | Atom::Method(..)))
        };
        let is_special = name.starts_with("__") && name.ends_with("__") && name != "__init__";
        if self.frames.iter().any(|frame| frame.function().is_some()) {
            Visibility::Private
        } else if decoration.makers.iter().any(may_register) {
            Visibility::Registered
        } else if !name.starts_with('_') || is_special {
            Visibility::Public
        } else {
            Visibility::Private
        }
    }

    pub(super) fn define_function(&mut self, syntax: &'a StmtFunctionDef) {
        let node = Node { module: self.module(), start: Some(syntax.start()) };
        let decoration = self.decorate(&syntax.decorator_list);
        let makers = || decoration.makers.iter().flat_map(Value::parts).map(|(_, maker)| maker);
        let tracing =
            makers().find_map(|maker| model::dsl::tracing(self.timeline, maker.symbol()?, syntax));
        let binding = makers().find_map(model::binding).unwrap_or(Binding::Instance);

        for default in
            syntax.parameters.iter_non_variadic_params().filter_map(|parameter| parameter.default())
        {
            self.expression(default);
        }
        let annotations =
            syntax.parameters.iter().filter_map(ruff_python_ast::AnyParameterRef::annotation);
        for annotation in annotations.chain(syntax.returns.as_deref()) {
            self.annotation(annotation, tracing.map(|tracing| (node, tracing)));
        }
        self.record_definition(node, &syntax.name, &decoration, false);
        if tracing.is_some() {
            if let (Some(definition), Reading::Code) =
                (self.record.definitions.last_mut(), self.reading)
            {
                definition.is_traced = true;
            }
            self.record_constructs(node);
            if self.is_targeting() && self.reading == Reading::Code {
                let mut site = self.site(&EnvSet::ALL, syntax.name.range);
                site.node = node;
                self.record.gates.traced.push(site);
            }
        }

        let outer = self.frames.iter().rev().find_map(Frame::function);
        let outer = outer.map_or(Treatment::Plain, |id| self.program[id].treatment);
        let (treatment, fault) = front_end::decorated(
            self.timeline,
            syntax,
            &decoration.makers,
            outer,
            self.frame().kind == Kind::Module,
        );
        if let Some((range, found)) = fault {
            self.match_decorator(node, range, found);
        }

        self.inline_stats.definitions += 1;
        let id = self.program.add_function(Function {
            node,
            range: syntax.range,
            name: syntax.name.id.clone(),
            owner: self.frame().class(),
            binding,
            tracing: tracing.or(self.frame().is_traced.then_some(Tracing::Nested)),
            treatment,
            decorators: syntax.decorator_list.len(),
            declares_result: syntax.returns.is_some()
                && !syntax.is_async
                && tracing != Some(Tracing::Kernel),
            is_predicate: (syntax.returns.as_deref().and_then(Expr::as_name_expr))
                .is_some_and(|name| name.id == "bool"),
            never_returns: syntax::never_returns(syntax),
            closure: self.capture(syntax.range),
            named_parameters: syntax.parameters.kwarg.is_some().then(|| {
                syntax
                    .parameters
                    .iter_non_variadic_params()
                    .map(|parameter| parameter.name().id.clone())
                    .collect()
            }),
            recovered: decoration.recovered,
            cache: FunctionCache::default(),
        });
        if self.reading == Reading::Code {
            self.defined.push(id);
        }
        // `@x.setter` leaves the getter in place.
        let is_accessor = |one: &Decorator| {
            one.expression
                .as_attribute_expr()
                .is_some_and(|a| ["setter", "deleter"].contains(&a.attr.as_str()))
        };
        if !syntax.decorator_list.iter().any(is_accessor) {
            self.bind(&syntax.name.id, Atom::Function(id).into());
        }
    }

    /// The preprocessor reads the whole file when it traces a function in it.
    fn record_constructs(&mut self, function: Node) {
        let symbol = self.timeline.root(model::dsl::ROOT);
        for (range, construct) in
            self.program.constructs(function.module).iter().take(CONSTRUCT_LIMIT)
        {
            self.record_use(&EnvSet::ALL, *range, symbol, UseKind::Unreadable(*construct));
            if let (true, Some(last)) =
                (self.reading == Reading::Code, self.record.uses.last_pushed())
            {
                last.site.node = function;
                last.site.guard = None;
            }
        }
    }

    /// Evaluates an annotation if Python would, or the DSL when it traces the function.
    pub(super) fn annotation(&mut self, annotation: &'a Expr, traced: Option<(Node, Tracing)>) {
        let reading = match traced {
            _ if !self.program.project.file(self.module()).tree.outline().postpones_annotations => {
                Reading::Annotation
            }
            Some((function, tracing)) => {
                Reading::Postponed { function, is_kernel: tracing == Tracing::Kernel }
            }
            None => return,
        };
        if self.reading == Reading::Code {
            self.read_as(reading, |this| this.expression(annotation));
        }
    }

    /// Evaluates an expression only to learn what it names.
    pub(super) fn declaration(&mut self, expression: &'a Expr) -> Value {
        let (activity, flow) = (self.activity, self.flow.clone());
        let value = self.read_as(Reading::Declaration, |this| this.expression(expression));
        (self.activity, self.flow) = (activity, flow);
        value
    }

    /// What an annotation promises about a value.
    pub(super) fn declared(&mut self, annotation: &'a Expr) -> Value {
        match annotation {
            Expr::BinOp(node)
                if node.op == Operator::BitOr && node.right.is_none_literal_expr() =>
            {
                optional(&self.declared(&node.left))
            }
            Expr::Subscript(node) => match self.declaration(&node.value).one() {
                Some(Atom::External(path)) if path == "typing.Optional" => {
                    optional(&self.declared(&node.slice))
                }
                Some(Atom::External(path)) if path == "typing.Union" => {
                    match node.slice.as_tuple_expr().map(|union| &union.elts[..]) {
                        Some([only, Expr::NoneLiteral(_)]) => optional(&self.declared(only)),
                        _ => Value::UNKNOWN,
                    }
                }
                _ => Value::UNKNOWN,
            },
            Expr::StringLiteral(text) => {
                let class = self.read_as(Reading::Declaration, |this| {
                    this.dotted(text.value.to_str(), text.range)
                });
                self.instance_of(&class)
            }
            Expr::Name(_) | Expr::Attribute(_) => {
                let class = self.declaration(annotation);
                self.instance_of(&class)
            }
            _ => Value::UNKNOWN,
        }
    }

    pub(super) fn instance_of(&self, class: &Value) -> Value {
        let is_class = |(_, object): &(EnvSet, Object)| matches!(object, Object::Class(_));
        class.map(|atom| match atom {
            Atom::Api(id)
                if self.timeline[*id].objects.iter().any(is_class)
                    && !model::dsl::is_marker(&self.timeline[*id]) =>
            {
                Atom::Api(self.timeline.link(*id, Link::Declared))
            }
            Atom::Class(id) => Atom::Instance(*id),
            _ => Atom::Unknown,
        })
    }

    pub(super) fn syntax(&self, id: FunctionId) -> &'a StmtFunctionDef {
        self.program.syntax(id, self.open)
    }

    pub(super) fn header(&self, id: FunctionId) -> &'a StmtFunctionDef {
        self.program.header(id, self.open)
    }

    pub(super) fn push_function(&mut self, id: FunctionId) {
        let function = &self.program[id];
        let mut frame = Frame::new(Kind::Function(id), function.node);
        frame.closure.clone_from(&function.closure);
        frame.is_traced = function.tracing.is_some();
        self.frames.push(frame);
    }

    /// Runs a body, for one call or else for any. Returns its frame.
    pub(super) fn run_function(&mut self, id: FunctionId, call: Option<&Arguments>) -> Frame<'a> {
        let syntax = self.syntax(id);
        self.push_function(id);
        self.bind_parameters(id, &syntax.parameters, call);
        if self.reading == Reading::Code {
            self.meet_preconditions(id);
            self.start_matching(id, syntax);
        }
        let recovered = self.program[id].recovered;
        if recovered.is_any() {
            self.run_under_handlers(
                vec![Handler::new(recovered, HandlerKind::Recovers)],
                &self.fork(),
                &syntax.body,
            );
        } else {
            self.block(&syntax.body);
        }
        self.finish(Atom::None.into());
        self.frames.pop().expect("it was pushed above")
    }

    fn bind_parameters(
        &mut self,
        id: FunctionId,
        parameters: &'a Parameters,
        call: Option<&Arguments>,
    ) {
        let function = &self.program[id];
        let positional = parameters.posonlyargs.len() + parameters.args.len();
        let mut values = Vec::with_capacity(parameters.len());
        for (position, parameter) in parameters.iter_non_variadic_params().enumerate() {
            let name = &parameter.name().id;
            let given = call.and_then(|call| {
                call.get(if position < positional { position } else { usize::MAX }, name)
            });
            let value = match (
                given,
                parameter.default(),
                function.owner.filter(|_| position == 0 && positional > 0),
            ) {
                (Some(value), ..) if *value != Value::UNKNOWN => value.clone(),
                (None, Some(default), _) if call.is_some_and(Arguments::is_complete) => {
                    self.declaration(default)
                }
                (.., Some(class)) if function.binding == Binding::Class => {
                    Atom::Class(class).into()
                }
                (.., Some(class)) if function.binding != Binding::Static && name == "self" => {
                    Atom::Instance(class).into()
                }
                _ if let Some(learned) = self.learned(Some(function.node), name) => learned.clone(),
                _ if self.program.is_flag(function.node, name) => Atom::Opaque.into(),
                (_, default, _) => {
                    let declared = parameter
                        .annotation()
                        .map_or(Value::UNKNOWN, |annotation| self.declared(annotation));
                    match default {
                        Some(Expr::NoneLiteral(_)) => match self.never_passed(id, name).non_empty()
                        {
                            Some(unset) => Value::gather([
                                (!&unset, optional(&declared)),
                                (unset, Atom::None.into()),
                            ]),
                            None => optional(&declared),
                        },
                        // A flag that is frozen as a default is meant to be left alone.
                        Some(default) if !default.is_literal_expr() => {
                            let default = self.declaration(default);
                            match default.one() {
                                _ if default.depends_on_packages => default,
                                Some(Atom::Api(id)) if model::is_function(&self.timeline[*id]) => {
                                    Atom::choice([*id].into_iter()).into()
                                }
                                _ => declared,
                            }
                        }
                        _ => declared,
                    }
                }
            };
            values.push((name, value));
        }
        if let Some(rest) = &parameters.vararg {
            let extra = call
                .filter(|call| call.star.is_none())
                .map(|call| call.positional.get(positional..).unwrap_or(&[]));
            let tuple = extra
                .map(|extra| Value::combine(extra, |_, atoms| Atom::Tuple(atoms.into()).into()));
            values.push((&rest.name.id, tuple.unwrap_or(Value::UNKNOWN)));
        }
        values.extend(parameters.kwarg.iter().map(|rest| (&rest.name.id, Value::UNKNOWN)));
        for (name, value) in values {
            self.bind(name, value);
        }
    }
}

fn optional(value: &Value) -> Value {
    value.map(|atom| atom.symbol().map_or(Atom::Unknown, Atom::Optional))
}
