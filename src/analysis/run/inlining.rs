//! Calls of the project's own functions. Small helpers that inspect the packages are followed.

use pep440_rs::Version;
use ruff_python_ast::Stmt;
use ruff_text_size::TextRange;

use super::answers::Answer;
use super::{Interpreter, Phase, Reading};
use crate::analysis::definitions::{Binding, ClassId, Function, FunctionId, Tracing};
use crate::analysis::inline_hints::InlineHints;
use crate::analysis::value::{Arguments, Atom, Value};
use crate::analysis::{UseKind, model};
use crate::packages::EnvSet;
use crate::project::ModuleId;
use crate::snapshots::Exception;
use crate::syntax;

const DEPTH_LIMIT: usize = 8;
/// How many statements the helpers of one call may run in all.
pub(super) const FUEL: usize = 2000;

impl Interpreter<'_> {
    /// `class` is what the function is bound to, if it is a method.
    pub(super) fn call_function(
        &mut self,
        envs: &EnvSet,
        id: FunctionId,
        class: Option<ClassId>,
        arguments: &Arguments,
        range: TextRange,
    ) -> Value {
        if self.reading == Reading::Declaration && self.frames.len() > DEPTH_LIMIT {
            self.inline_stats.too_deep += 1;
            return Value::UNKNOWN;
        }
        let function = &self.program[id];
        let (mut site, caught) = (self.site(envs, range), self.caught_breaks());
        self.record_keywords(envs, id, class.is_some(), arguments, range);

        self.note_call(envs, id, class.is_some(), arguments, range);
        self.record_passed_functions(envs, id, class.is_some(), arguments, range);
        self.doubt_tried_callbacks(id, arguments, range);
        self.note_tried_import(id, arguments, range);
        if let (Some(named), Reading::Code) = (&function.named_parameters, self.reading)
            && (arguments.double_star
                || arguments.keywords.iter().any(|(keyword, _)| !named.contains(keyword)))
        {
            self.record.filled_keywords.push(function.node);
        }
        if self.reading == Reading::Code
            && !self.program.seeds.is_whole(function.node.module)
            && arguments.values().any(Value::tells_of_packages)
        {
            self.record.handed.push(function.node);
        }
        let inline_hints = if self.may_matter(id, arguments) && !self.program.is_too_long(id) {
            self.inline_hints(id)
        } else {
            InlineHints::default()
        };
        let mut result = None;
        if self.is_worth_following(inline_hints, arguments) && self.may_follow(id) {
            let receiver = class.map(|class| {
                if function.binding == Binding::Class {
                    Atom::Class(class)
                } else {
                    Atom::Instance(class)
                }
            });
            let bound = Arguments {
                positional: receiver.into_iter().map(Value::from).collect(),
                ..Arguments::default()
            };
            result = self.follow(envs, id, &bound.then(arguments), range);
        } else if inline_hints.is_small && class.is_none() && is_one_version(arguments) {
            result = self.parse_version(id, arguments, range);
        } else if inline_hints.inspects_packages()
            && inline_hints.is_predicate
            && !inline_hints.is_small
        {
            result = Some(Atom::Opaque.into());
        }
        // A method that only raises is there to be overridden.
        if function.never_returns
            && function.owner.is_none()
            && let Some(Stmt::Raise(last)) = self.syntax(id).body.last()
        {
            self.push_function(id);
            let exception = self.raised_by(last).unwrap_or(Exception::Other);
            self.frames.pop();
            self.throw(envs, exception);
        }
        let is_private = || {
            function.name.starts_with('_') || self.program.project.is_private(function.node.module)
        };
        self.discount(&mut site, &caught, !self.try_frames.is_empty() && !is_private());
        self.record_edge(site, function.node, true);
        result.unwrap_or_else(|| {
            let guessed = self.call_unknown(arguments);
            Some(self.declared_result(id))
                .filter(|declared| *declared != Value::UNKNOWN)
                .unwrap_or(guessed)
        })
    }

    /// Whether it is worth parsing a function to see if a call of it should be followed.
    fn may_matter(&self, id: FunctionId, arguments: &Arguments) -> bool {
        let Function { node, range, .. } = &self.program[id];
        let is_given_packages = |value: &Value| {
            value.depends_on_packages || value.any(|atom| model::names_package(self.timeline, atom))
        };
        let asks_about_gpu = || {
            let text = &self.program.project.file(node.module).source.text[*range];
            *self.program[id]
                .cache
                .asks_about_gpu
                .get_or_init(|| syntax::words(text).any(model::hardware::is_inquiry))
        };
        self.program.knows_packages(node.module)
            || self.program.seeds.has_any_in(self.module())
            || self.reading == Reading::Helper
            || arguments.values().any(is_given_packages)
            || is_one_version(arguments)
            || self.is_targeting() && asks_about_gpu()
    }

    /// What a helper makes of a version that is written out. The installed one goes the same way.
    ///
    /// ```python
    /// _parse(cutlass.__version__) >= _parse("4.6")
    /// ```
    fn parse_version(
        &mut self,
        id: FunctionId,
        arguments: &Arguments,
        range: TextRange,
    ) -> Option<Value> {
        // Loops and containers are evaluated only for values that come from the packages.
        let positional = vec![arguments.positional[0].clone().probed(true)];
        let arguments = Arguments { positional, ..Arguments::default() };
        let answer = self.may_follow(id).then(|| self.answer_apart(id, &arguments, range))??;
        let parsed = answer
            .one()
            .filter(|atom| matches!(atom, Atom::Tuple(_) | Atom::Version(_) | Atom::Int(_)))?;
        Some(parsed.clone().into())
    }

    pub(super) fn inline_hints(&self, id: FunctionId) -> InlineHints {
        let globals = |module, name: &str| self.global_for_hints(module, name);
        self.program.inline_hints(id, &globals, self.open, self.phase != Phase::TopLevels)
    }

    pub(super) fn learn_body_hints(&self, id: FunctionId) {
        let globals = |module, name: &str| self.global_for_hints(module, name);
        let hints = || self.program.body_hints(id, self.syntax(id), &globals).into();
        self.program[id].cache.body_hints.get_or_init(hints);
    }

    fn global_for_hints(&self, module: ModuleId, name: &str) -> Option<Value> {
        Some(self.defining_global(module, name)?.2.clone())
    }

    pub(super) fn is_open(&self, id: FunctionId) -> bool {
        self.frames.iter().any(|frame| frame.function() == Some(id))
    }

    /// Whether a call would be the first of a chain of helpers.
    fn starts_chain(&self) -> bool {
        self.reading != Reading::Helper || self.frames.len() == 1
    }

    pub(super) fn may_follow(&mut self, id: FunctionId) -> bool {
        let is_too_deep = self.frames.len() > DEPTH_LIMIT;
        self.inline_stats.functions.push(id);
        self.inline_stats.too_deep += usize::from(is_too_deep);
        !is_too_deep && (self.starts_chain() || self.fuel > 0) && !self.is_open(id)
    }

    fn is_worth_following(&self, inline_hints: InlineHints, arguments: &Arguments) -> bool {
        if !inline_hints.is_small {
            return false;
        }
        let is_about_packages =
            |value: &Value| value.any(|atom| model::names_package(self.timeline, atom));
        inline_hints.inspects_packages()
            || inline_hints.mentions_packages && !self.try_frames.is_empty()
            || inline_hints.imports_broken && self.phase == Phase::TopLevels
            || arguments.values().any(|value| {
                value.depends_on_packages || inline_hints.probes && is_about_packages(value)
            })
    }

    /// Runs a helper. `None` if the packages turn out to have no say in what it does.
    pub(super) fn follow(
        &mut self,
        envs: &EnvSet,
        id: FunctionId,
        arguments: &Arguments,
        range: TextRange,
    ) -> Option<Value> {
        if self.starts_chain() {
            self.fuel = FUEL;
            self.inline_stats.refills += 1;
        }
        let before = self.flow.clone();
        let diverted = std::mem::take(&mut self.diverted);
        let doubts = self
            .is_targeting()
            .then(|| self.frames.iter().map(|frame| frame.doubted.clone()).collect::<Vec<_>>());
        self.flow.reach &= envs;
        let Answer { value, discovered, ended, was_decided } =
            self.read_as(Reading::Helper, |this| this.answer(id, arguments));

        self.diverted |= &diverted;
        self.flow = before;
        if was_decided && let Some(ended) = (&self.flow.reach & envs & &ended).non_empty() {
            self.flow.reach -= &ended;
            self.flow.guard_by(range);
        }
        if let (Some(known), Some(doubts)) = (discovered, doubts) {
            // The helper may raise for a bad override of the GPU, which keeps no GPU from its callers.
            self.frames.iter_mut().zip(doubts).for_each(|(frame, doubt)| frame.doubted = doubt);
            return Some(known);
        }
        let value = value.probed(was_decided);
        let is_telling = value.tells_of_packages()
            || value
                .any(|atom| matches!(atom, Atom::Module(_) | Atom::Function(_) | Atom::StandIn));
        is_telling.then_some(value)
    }

    pub(super) fn declared_result(&mut self, id: FunctionId) -> Value {
        let cached = &self.program[id].cache.result;
        if let (Some(known), Phase::Bodies) = (cached.get(), self.phase) {
            return known.clone();
        }
        let returns = self.program[id].declares_result.then(|| self.program.returns(id, self.open));
        let Some(returns) = returns.flatten() else {
            return Value::UNKNOWN;
        };
        self.push_function(id);
        let declared = self.declared(returns);
        self.frames.pop();
        // Only the last phase sees every name, so only its answer is the same for all who ask.
        if self.phase == Phase::Bodies {
            cached.get_or_init(|| declared.clone());
        }
        declared
    }

    /// Notes keywords that only the DSL could take, and parameters that are handed a guard's answer.
    fn record_keywords(
        &mut self,
        envs: &EnvSet,
        id: FunctionId,
        is_bound: bool,
        arguments: &Arguments,
        range: TextRange,
    ) {
        let function = &self.program[id];
        let has_kernel_keywords =
            function.tracing == Some(Tracing::Kernel) && !arguments.keywords.is_empty();
        if !self.is_recording() || !has_kernel_keywords && !arguments.values().any(Value::is_flag) {
            return;
        }
        let parameters = &self.header(id).parameters;
        for (position, parameter) in
            parameters.iter_non_variadic_params().skip(usize::from(is_bound)).enumerate()
        {
            if arguments.get(position, parameter.name()).is_some_and(Value::is_flag) {
                self.record.flags.push((function.node, parameter.name().id.clone()));
            }
        }
        if has_kernel_keywords && parameters.kwarg.is_none() {
            for (keyword, _) in
                arguments.keywords.iter().filter(|(keyword, _)| !parameters.includes(keyword))
            {
                self.record_use(
                    envs,
                    range,
                    self.timeline.root(model::dsl::ROOT),
                    UseKind::KernelKeyword(Box::new(keyword.clone())),
                );
                self.fail(
                    &(model::dsl::refusing_keyword(self.timeline, keyword) & envs),
                    Exception::Type,
                );
            }
        }
    }
}

fn is_one_version(arguments: &Arguments) -> bool {
    let ([only], []) = (&arguments.positional[..], &arguments.keywords[..]) else { return false };
    let text = only.one().and_then(Atom::as_text);
    text.is_some_and(|text| text.contains('.') && text.parse::<Version>().is_ok())
}
