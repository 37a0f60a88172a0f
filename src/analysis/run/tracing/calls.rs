//! Patterns in calls: of the DSL's functions, of kernels, and of a few of Python's own.

use ruff_python_ast::{Expr, ExprAttribute, ExprCall};
use ruff_text_size::Ranged;

use super::Made;
use crate::analysis::definitions::{FunctionId, Tracing};
use crate::analysis::model::dsl::front_end::values::{self, Callee};
use crate::analysis::model::dsl::front_end::{Match, Pattern, Treatment, objects, printf};
use crate::analysis::run::Interpreter;
use crate::analysis::run::arguments::describe;
use crate::analysis::value::{Arguments, Atom, Value};
use crate::api::SymbolId;
use crate::packages::EnvSet;
use crate::snapshots::CallShape;

impl<'a> Interpreter<'a> {
    /// Called for each call, once its arguments are evaluated. `lists` has them in each environment.
    pub(in crate::analysis::run) fn match_call(
        &mut self,
        node: &'a ExprCall,
        callee: &Value,
        lists: &[(EnvSet, Arguments)],
    ) {
        if !self.is_matching() {
            return;
        }
        if self.is_rewritten() {
            self.match_rewritten_call(node, callee, lists);
        }
        for (part, atom) in callee.parts() {
            let Atom::Api(id) = atom else { continue };
            if let Some(kind) = Callee::of(&self.timeline[*id]) {
                for (envs, arguments) in lists {
                    // Where the name is missing, that is the failure, and the call never happens.
                    let envs = (envs & part) - &self.timeline[*id].absent;
                    self.match_dsl_call(&envs, node, *id, kind, arguments);
                }
            }
        }
    }

    fn match_rewritten_call(
        &mut self,
        node: &'a ExprCall,
        callee: &Value,
        lists: &[(EnvSet, Arguments)],
    ) {
        let made = match (callee.one(), node.func.as_attribute_expr()) {
            (Some(Atom::Function(id) | Atom::Method(id, _)), _) => {
                self.is_plain_kernel(*id).then_some(Made::Launcher(*id))
            }
            (Some(Atom::Class(id)), _) => Some(Made::Instance(*id)),
            (_, Some(method)) => objects::is_allocation(&method.attr).then_some(Made::Allocation),
            _ => None,
        };
        if let Some(made) = made {
            self.frame_mut().matching.results.insert(node.range(), made);
        }
        match (&*node.func, callee.one()) {
            (Expr::Attribute(method), _) => {
                if self.open_regions() > 0 {
                    self.match_method(method);
                }
                if method.attr.as_str() == "launch" {
                    self.match_launch(node, method, lists);
                }
                if node.arguments.args.iter().any(Expr::is_starred_expr) {
                    self.match_dialect_spread(node, method, callee);
                }
            }
            (Expr::Name(name), Some(Atom::External(path))) if name.id == *path => {
                let pattern = match path.as_str() {
                    "eval" | "exec" => Pattern::EvalCall,
                    "super" if node.arguments.is_empty() => Pattern::BareSuper,
                    _ => return,
                };
                self.record_match(&EnvSet::ALL, node.range(), Match::new(pattern, path));
            }
            (Expr::Name(name), Some(Atom::Function(id))) if self.open_regions() > 0 => {
                self.match_closure(*id, name.range);
            }
            _ => {}
        }
    }

    /// Whether it is a kernel with no other decorator, which might launch it or change its call.
    fn is_plain_kernel(&self, id: FunctionId) -> bool {
        let function = &self.program[id];
        function.tracing == Some(Tracing::Kernel)
            && function.treatment == Treatment::Rewritten
            && function.decorators == 1
    }

    fn match_dsl_call(
        &mut self,
        envs: &EnvSet,
        node: &'a ExprCall,
        id: SymbolId,
        kind: Callee,
        arguments: &Arguments,
    ) {
        let (timeline, treatment) = (self.timeline, self.frame().matching.treatment);
        let first = arguments.positional.first().filter(|_| arguments.star != Some(0));
        let first = first.and_then(Value::one);
        let found = match kind {
            Callee::Compile => return self.match_compile(envs, node, arguments),
            Callee::Binding => return self.match_sequences(envs, node, id, arguments),
            Callee::RangeConstexpr | Callee::Range if treatment == Treatment::Unknown => None,
            Callee::RangeConstexpr => Some(Match::new(Pattern::RangeConstexprOutsideLoop, "")),
            Callee::Range => {
                let is_iterated = self.text()[..node.start().into()].trim_end().ends_with(" in");
                let pattern = if treatment == Treatment::Plain && is_iterated {
                    Pattern::RangeInPlainFunction
                } else {
                    Pattern::RangeOutsideLoop
                };
                Some(Match::new(pattern, timeline[id].name()))
            }
            Callee::Printf => {
                let is_plain = arguments.is_complete()
                    && arguments.keyword("end").is_none()
                    && !node.arguments.args.first().is_some_and(Expr::is_f_string_expr);
                let format = first.and_then(Atom::as_text).filter(|_| is_plain);
                format.and_then(|format| printf::fault(format, arguments.positional.len() - 1))
            }
            Callee::MakeCopyAtom => {
                let is_given = |name: &&str| {
                    matches!(arguments.keyword(name).and_then(Value::one), Some(Atom::Api(_)))
                };
                let is_universal = first.is_some_and(|op| values::is_universal_copy(timeline, op));
                let keyword = values::MEMORY_KEYWORDS.into_iter().find(is_given);
                keyword
                    .filter(|_| is_universal)
                    .map(|keyword| Match::new(Pattern::UniversalCopyKeyword, keyword))
            }
            Callee::TakesPointer(pattern) => {
                let mut given = arguments.values().filter_map(Value::one);
                let is_scalar = given.any(|atom| values::is_struct_scalar(timeline, atom));
                is_scalar.then(|| Match::new(pattern, ""))
            }
        };
        if let Some(found) = found {
            self.record_call_match(envs, node, found);
        }
    }

    /// A handler may take another way where the call fails.
    fn record_call_match(&mut self, envs: &EnvSet, node: &ExprCall, found: Match) {
        let failing = (!self.try_frames.is_empty() && !found.pattern.is_warning())
            .then(|| (found.outcomes(self.timeline).1 & envs, found.pattern.exception()));
        self.record_match(envs, node.arguments.range, found);
        if let Some((failing, exception)) = failing {
            self.fail_if_caught(&failing, exception);
        }
    }

    fn match_compile(&mut self, envs: &EnvSet, node: &ExprCall, arguments: &Arguments) {
        let target = arguments.positional.first().filter(|_| arguments.star != Some(0));
        let target = match target.and_then(Value::one) {
            Some(Atom::Instance(class)) => {
                self.program.lineage(*class).find_map(|class| class.members.get("__call__")?.one())
            }
            other => other,
        };
        let target = match target {
            Some(Atom::Function(id) | Atom::Method(id, _)) => Some(*id),
            _ => None,
        };
        if let Some(kernel) = target.filter(|id| self.is_plain_kernel(*id)) {
            let found = Match::new(Pattern::CompileKernel, &self.program[kernel].name);
            self.record_call_match(envs, node, found);
        }
        for (keyword, _) in &arguments.keywords {
            let found = Match::new(Pattern::CompileKeyword, keyword);
            let (taking, refusing) = found.outcomes(self.timeline);
            if !refusing.intersects(envs) || keyword == "func" {
                continue;
            }
            let parameters = target.map(|id| &self.header(id).parameters);
            let may_be_own =
                parameters.is_some_and(|it| it.includes(keyword) || it.kwarg.is_some());
            let is_known = target.is_some_and(|id| {
                self.program[id].treatment == Treatment::Rewritten
                    && self.program[id].decorators == 1
            });
            // A keyword that some release takes for itself was not meant for an unknown function.
            if !may_be_own && (is_known || !taking.is_empty()) {
                self.record_call_match(envs, node, found);
            }
        }
    }

    fn match_launch(
        &mut self,
        node: &ExprCall,
        method: &ExprAttribute,
        lists: &[(EnvSet, Arguments)],
    ) {
        let is_launcher =
            matches!(self.frame().matching.made_by(&method.value), Some(Made::Launcher(_)));
        for (envs, arguments) in lists.iter().filter(|_| is_launcher) {
            for (keyword, _) in &arguments.keywords {
                self.record_call_match(envs, node, Match::new(Pattern::LaunchKeyword, keyword));
            }
        }
    }

    /// One value where a binding of MLIR iterates.
    fn match_sequences(
        &mut self,
        envs: &EnvSet,
        node: &ExprCall,
        id: SymbolId,
        arguments: &Arguments,
    ) {
        let timeline = self.timeline;
        let callables = timeline.callables(id).iter().filter(|it| !it.1.sequences.is_empty());
        let is_scalar =
            |value: &Value| value.one().is_some_and(|it| values::is_scalar(timeline, it));
        if arguments.star.is_some()
            || callables.clone().next().is_none()
            || !arguments.values().any(is_scalar)
        {
            return;
        }
        let shape = describe(arguments, None, false).shape;
        for (part, callable) in callables {
            let Ok(Some(signature)) = callable.bind(&shape) else { continue };
            for parameter in &callable.sequences {
                let index = signature.argument(&shape, parameter);
                if index.and_then(|index| arguments.values().nth(index)).is_some_and(is_scalar) {
                    let found = Match::new(Pattern::ScalarForSequence, parameter);
                    self.record_call_match(&(envs & part), node, found);
                }
            }
        }
    }

    /// The preprocessor wraps each argument of `nvvm.op(...)` in a call that takes just one. It knows
    /// the module only by a global name.
    fn match_dialect_spread(&mut self, node: &'a ExprCall, method: &ExprAttribute, callee: &Value) {
        let (Expr::Name(owner), Some(Atom::Api(id))) = (&*method.value, callee.one()) else {
            return;
        };
        let (frame, symbol) = (self.frame(), &self.timeline[*id]);
        let is_local = frame.scope.get(&owner.id).is_some()
            || frame.closure.as_ref().is_some_and(|closure| closure.get(&owner.id).is_some());
        let module = symbol.parent.as_ref().map(|(module, _)| *module);
        if is_local || !module.is_some_and(|module| values::is_dialect(self.timeline, module)) {
            return;
        }
        let keywords = node.arguments.keywords.iter().map(|keyword| keyword.arg.as_ref());
        let one_each = CallShape {
            positional: node.arguments.args.len(),
            keywords: keywords.clone().flatten().map(|name| name.as_str().into()).collect(),
            star: false,
            double_star: keywords.clone().any(|name| name.is_none()),
        };
        let found = Match::new(Pattern::StarredDialectCall, symbol.short_path());
        self.match_spread(node, &found, &self.timeline.rejecting(*id, &one_each));
    }

    /// A `*values` that works only if it has one item. In `unfit`, the call would fail with one too.
    pub(super) fn match_spread(&mut self, node: &'a ExprCall, found: &Match, unfit: &EnvSet) {
        for star in node.arguments.args.iter().filter_map(Expr::as_starred_expr) {
            let value = self.declaration(&star.value);
            let length = |atom: &Atom| match atom {
                Atom::List(items) if items.len() < 2 && !value.depends_on_packages => None,
                _ => atom.items().map(<[Atom]>::len),
            };
            let unknown = value.select(|atom| length(atom).is_none());
            let wrong = value.select(|atom| length(atom).is_some_and(|length| length != 1));
            self.record_match(&(wrong | &(&unknown & unfit)), star.range, found.clone());
            let unsure = found.clone().unsure_if(true, "it works if there is exactly one item");
            self.record_match(&(unknown - unfit), star.range, unsure);
        }
    }
}
