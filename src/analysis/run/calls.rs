//! Calls: acts on what is called.

use std::sync::Arc;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_python_ast::{self as ast, Expr, ExprCall};
use ruff_text_size::{Ranged, TextRange};

use super::arguments::{describe, items};
use super::attributes::name_range;
use super::members::Receiver;
use super::{Interpreter, Phase, Reading};
use crate::analysis::definitions::{ClassId, Foreign, Form};
use crate::analysis::value::{Arguments, Atom, Partial, Value};
use crate::analysis::{Call, UseKind, model};
use crate::api::{Link, SymbolId};
use crate::packages::EnvSet;
use crate::project::ModuleId;
use crate::snapshots::Exception;

impl<'a> Interpreter<'a> {
    pub(super) fn call(&mut self, node: &'a ExprCall) -> Value {
        let range = name_range(&node.func);
        let callee = match &*node.func {
            Expr::Attribute(method) => {
                let owner = self.owner_of(method);
                if owner.any(model::has_methods) {
                    return self.call_data_method(node, method, &owner);
                }
                let callee = self.read_attribute(method, &owner, range);
                if callee == Value::UNKNOWN { model::known_method(method).into() } else { callee }
            }
            other => self.unmentioned(other),
        };
        if callee.one().is_none() {
            self.check_fallback(&callee, &Atom::None, Exception::Type, range);
        }
        let first_edge = self.record.edges.len();
        let lists = self.arguments(&node.arguments);
        self.match_call(node, &callee, &lists);
        if let [(_, arguments)] = &lists[..] {
            self.doubt_callbacks(first_edge, arguments, node.range());
        }
        if let [(_, arguments)] = &lists[..]
            && let Some(choice) = self.chosen_attribute(node, &callee, arguments, range)
        {
            return choice;
        }
        if let Some(module) = self.lazy_module(node, range) {
            return module;
        }
        if let (Some(Atom::Api(symbol)), [(_, arguments @ Arguments { double_star: true, .. })]) =
            (callee.one(), &lists[..])
        {
            self.record_without_keywords(node, *symbol, arguments, range);
        }
        if let (true, Some(Atom::Api(symbol)), [(_, arguments)]) =
            (self.is_targeting() && self.is_recording(), callee.one(), &lists[..])
            && let Some(kernel) = model::dsl::compiled(&self.timeline[*symbol], arguments)
        {
            self.note_pin(node, kernel, range);
        }
        if let Some(Atom::Api(symbol)) = callee.one()
            && model::dsl::is_compile(&self.timeline[*symbol])
            && self.is_recording()
        {
            for (envs, arguments) in &lists {
                self.record_options(envs, node, *symbol, arguments, range);
            }
        }
        let mut call = |within: &EnvSet, arguments: &Arguments| {
            callee.flat_map(|envs, atom| self.call_atom(&(envs & within), atom, arguments, range))
        };
        match &lists[..] {
            [(envs, arguments)] => call(envs, arguments),
            _ => Value::gather(
                lists.iter().map(|(envs, arguments)| (envs.clone(), call(envs, arguments))),
            ),
        }
    }

    fn call_atom(
        &mut self,
        envs: &EnvSet,
        callee: &Atom,
        arguments: &Arguments,
        range: TextRange,
    ) -> Value {
        match callee {
            Atom::Api(symbol) | Atom::Optional(symbol) => {
                self.call_symbol(envs, *symbol, arguments, range, None)
            }
            Atom::Choice(symbols) => self.call_choice(envs, symbols, arguments, range),
            Atom::Partial(partial) => self.call_symbol(
                envs,
                partial.target,
                &partial.arguments.then(arguments),
                range,
                Some(partial.origin),
            ),
            Atom::Function(id) => self.call_function(envs, *id, None, arguments, range),
            Atom::OwnPartial(id) => self.call_function(envs, *id, None, &Arguments::ANY, range),
            Atom::Method(id, class) => {
                self.call_function(envs, *id, Some(*class), arguments, range)
            }
            Atom::Class(id) => self.construct(envs, *id, arguments, range),
            Atom::Instance(id) => {
                let method = self.member(envs, *id, Receiver::Instance, "__call__", range);
                method.flat_map(|part, atom| match atom {
                    Atom::Instance(_) => Value::UNKNOWN,
                    _ => self.call_atom(&(envs & part), atom, arguments, range),
                })
            }
            Atom::External(path) => self.call_external(envs, path, arguments, range),
            Atom::Thunk(result) => (**result).clone().into(),
            Atom::StandIn => {
                self.call_stand_in(envs);
                Value::UNKNOWN
            }
            Atom::Opaque => {
                self.activity.package_calls += 1;
                Atom::Opaque.into()
            }
            _ => self.call_unknown(arguments),
        }
    }

    /// A function of the packages' state alone gives an answer that we cannot work out.
    pub(super) fn call_unknown(&mut self, arguments: &Arguments) -> Value {
        self.activity.other_calls += 1;
        if arguments.values().any(|value| value.any(|atom| self.is_module(atom))) {
            self.activity.package_calls += 1;
            self.activity.touches += 1;
        }
        if arguments.values().any(|value| value.any(model::is_requirement)) {
            self.activity.assertions += 1;
            return Atom::Opaque.into();
        } else if !arguments.values().any(|value| value.depends_on_packages) {
            return Value::UNKNOWN;
        }
        self.compute(&arguments.values().cloned().collect_vec(), |_| Ok(Atom::Unknown))
    }

    fn call_symbol(
        &mut self,
        envs: &EnvSet,
        symbol: SymbolId,
        arguments: &Arguments,
        range: TextRange,
        partial: Option<(ModuleId, TextRange)>,
    ) -> Value {
        // Outside a `try`, nothing depends on the verdict but the rules, which run later.
        let is_judged_now = !self.try_frames.is_empty() || self.phase == Phase::TopLevels;
        if is_judged_now || self.is_recording() {
            let mut call = describe(arguments, partial, self.frame().is_traced);
            if self.timeline.callables(symbol).iter().any(|(_, it)| !it.refusals.is_empty()) {
                call.items = items(arguments);
            }
            let call = self.program.share(call);
            self.record_use(envs, range, symbol, UseKind::Call(call.clone()));
            if is_judged_now {
                self.judge_call(envs, symbol, &call);
            }
        } else {
            // All that `record_use` would do, without the cost of describing the call.
            self.activity.touches += 1;
        }

        if let Some(compiled) =
            model::dsl::compiled(&self.timeline[symbol], arguments).filter(|_| self.is_recording())
        {
            let called = if let Atom::Instance(id) = compiled {
                self.program.lineage(*id).find_map(|class| class.members.get("__call__")?.one())
            } else {
                Some(compiled)
            };
            self.record.compiled.extend(called.and_then(|atom| self.program.node_of(atom)));
            if let Some(function) = called.and_then(Atom::function).filter(|_| self.is_targeting())
            {
                // The DSL calls it with the other arguments.
                let mut passed = arguments.clone();
                passed.positional.remove(0);
                passed.star = passed.star.map(|at| at.saturating_sub(1));
                let is_bound = !matches!(compiled, Atom::Function(_));
                self.note_call(envs, function, is_bound, &passed, range);
            }
        }
        if let Some(result) = model::dsl::call(self.timeline, self.program, symbol, arguments) {
            return result;
        }
        self.activity.package_calls += 1;
        let result = self.timeline.link(symbol, Link::Result);
        if self.timeline[result].present.is_empty() {
            Value::UNKNOWN
        } else {
            Atom::Api(result).into()
        }
    }

    fn judge_call(&mut self, envs: &EnvSet, symbol: SymbolId, call: &Call) {
        self.fail(&(self.timeline.rejecting(symbol, &call.shape) & envs), Exception::Type);
        for refused in self.timeline.refused_members(symbol, &call.shape, &call.symbols()) {
            self.fail(&(&refused.envs & envs), refused.refusal.exception);
        }
        for failure in self.timeline.call_failures(symbol).iter().filter(|failure| !failure.maybe) {
            self.fail(&(&failure.envs & envs), failure.exception);
        }
    }

    /// `functools.partial`
    pub(super) fn partial(
        &mut self,
        envs: &EnvSet,
        arguments: &Arguments,
        range: TextRange,
    ) -> Value {
        let Some((target, positional)) =
            arguments.positional.split_first().filter(|_| arguments.star != Some(0))
        else {
            return Value::UNKNOWN;
        };
        let given = Arguments {
            positional: positional.to_vec(),
            star: arguments.star.map(|at| at - 1),
            ..arguments.clone()
        };
        let origin = (self.module(), range);
        target.flat_map(|part, atom| {
            let (target, arguments) = match atom {
                Atom::Api(symbol) => (*symbol, given.clone()),
                Atom::Partial(inner) => (inner.target, inner.arguments.then(&given)),
                Atom::External(path)
                    if model::is_probe(path) && given.values().any(Value::has_symbol) =>
                {
                    return Value::from(Atom::Thunk(Arc::new(Atom::Opaque))).probed(true);
                }
                Atom::Function(id) if !self.is_targeting() => return Atom::OwnPartial(*id).into(),
                _ => return Atom::Truthy.into(),
            };
            let so_far = Arguments {
                star: arguments.star.or(Some(arguments.positional.len())),
                double_star: true,
                ..arguments.clone()
            };
            self.record_use(
                &(envs & part),
                range,
                target,
                UseKind::Call(self.program.share(describe(&so_far, Some(origin), false))),
            );
            Atom::Partial(Arc::new(Partial { target, arguments, origin })).into()
        })
    }

    fn construct(
        &mut self,
        envs: &EnvSet,
        id: ClassId,
        arguments: &Arguments,
        range: TextRange,
    ) -> Value {
        let Some(class) = self.program.class(id) else { return Value::UNKNOWN };
        self.record_edge(self.site(envs, range), class.node, false);
        let lineage = || self.program.lineage(id);
        if lineage().any(|class| class.has("__new__")) {
            return self.call_unknown(arguments);
        }
        let own = lineage().take(class.leading()).find_map(|class| class.members.get("__init__"));
        if own.is_none() {
            self.note_record(envs, id, arguments, range);
            self.note_replaced_flags(id, arguments);
        }
        // A dataclass with no field of its own repeats the constructor of its base.
        let keeps_constructor = lineage().all(|class| match class.form {
            Form::Plain => true,
            Form::Dataclass => class.declared.is_empty() && arguments.values().next().is_some(),
            Form::Struct | Form::Enum | Form::Other => false,
        });
        match (own.and_then(Value::one), &class.foreign) {
            (Some(Atom::Function(init)), _) => {
                drop(self.call_function(envs, *init, Some(id), arguments, range));
            }
            (None, Foreign::Api { base, .. })
                if keeps_constructor && !lineage().any(|class| class.has("__init__")) =>
            {
                for (part, base) in
                    base.parts().filter_map(|(part, base)| Some((part, base.symbol()?)))
                {
                    self.call_symbol(
                        &(envs & part),
                        self.timeline.link(base, Link::Subclass),
                        arguments,
                        range,
                        None,
                    );
                }
            }
            // The second pass learns the fields, and keeps the class.
            _ if arguments.values().any(Value::is_flag) && !self.is_targeting() => {
                return self.record_of(arguments);
            }
            _ => self.activity.other_calls += 1,
        }
        if class.exception.is_some() { Value::UNKNOWN } else { Atom::Instance(id).into() }
    }

    /// Notes the fields whose default is a guard's answer, but which this call sets otherwise.
    fn note_replaced_flags(&mut self, id: ClassId, arguments: &Arguments) {
        for class in
            self.program.lineage(id).filter(|_| self.reading == Reading::Code).collect_vec()
        {
            for (name, value) in &arguments.keywords {
                if class
                    .members
                    .get(name)
                    .is_some_and(|default| default.is_flag() && default != value)
                {
                    self.record.flags.push((class.node, name.clone()));
                    self.record.flag_attributes.push((class.node.module, name.clone()));
                }
            }
        }
    }

    /// A dataclass, a named tuple or a namespace that holds the answers of guards, or the packages.
    pub(super) fn record_of(&mut self, arguments: &Arguments) -> Value {
        arguments.keywords.iter().for_each(|(name, value)| self.note_flag(name, value));
        let (names, values): (Vec<_>, Vec<_>) = arguments.keywords.iter().cloned().unzip();
        let record = |_: &EnvSet, atoms: &[Atom]| {
            Atom::fields(names.iter().map(Name::as_str).zip(atoms.iter().map(model::shallow)))
                .into()
        };
        Value::combine(&values, record)
    }

    /// A method of a string, a list, a dict, a version or the like.
    fn call_data_method(
        &mut self,
        node: &'a ExprCall,
        method: &'a ast::ExprAttribute,
        owner: &Value,
    ) -> Value {
        let lists = self.arguments(&node.arguments);
        let arguments = if let [(_, only)] = &lists[..] {
            Some(only).filter(|only| only.is_complete())
        } else {
            None
        };
        let operands = arguments.into_iter().flat_map(Arguments::values).cloned().collect_vec();
        let keywords = arguments
            .iter()
            .flat_map(|only| &only.keywords)
            .map(|(name, _)| name.clone())
            .collect_vec();
        let name = if arguments.is_some() { method.attr.as_str() } else { "" };

        if let (Some(Atom::Names(symbol)), "get", [key, default @ ..]) =
            (owner.one(), name, &operands[..])
        {
            let default = default.first().cloned().unwrap_or(Atom::None.into());
            return self.attribute_or(&Atom::Api(*symbol).into(), key, &default, node.range());
        }
        if let (Some(Atom::Names(symbol)), "setdefault" | "update") = (owner.one(), name) {
            let keys = keywords.iter().map(|key| Value::from(Atom::Str(key.clone())));
            for key in keys.chain(operands.first().filter(|_| keywords.is_empty()).cloned()) {
                self.patch(&Atom::Api(*symbol).into(), &key, node.range());
            }
        }
        if let ("get", [key]) = (name, &operands[..])
            && let Some(row) = self.table_row(owner, key, node.range())
        {
            return row;
        }
        if !model::is_pure_method(name) {
            self.update_local(&method.value, &operands, |atoms| {
                model::mutated(name, atoms, &keywords)
            });
            return if owner.depends_on_packages && owner.any(|atom| atom.items().is_none()) {
                owner.forgotten()
            } else {
                Value::UNKNOWN
            };
        }
        let is_trusted = owner.depends_on_packages;
        let operands = [owner.clone()].into_iter().chain(operands).collect_vec();
        let result = self.compute(&operands, |atoms| model::method(name, atoms, is_trusted));
        if name == "startswith" && self.is_targeting() {
            self.note_comparison(
                node.range(),
                result.select(|atom| *atom == Atom::Bool(true)),
                false,
            );
        }
        result
    }
}
