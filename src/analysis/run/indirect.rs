//! Follows the packages' functions to calls that do not name them: through conditionals, tables,
//! parameters, `**kwargs` and lazy loaders.

use std::ops::Range;

use itertools::Itertools;
use ruff_python_ast::{self as ast, Expr, ExprCall, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::arguments::describe;
use super::{Interpreter, Reading};
use crate::analysis::definitions::{Function, FunctionId};
use crate::analysis::uses::{DoubtSource, Reason};
use crate::analysis::value::{Arguments, Atom, Dict, Value};
use crate::analysis::{UseKind, model};
use crate::api::SymbolId;
use crate::packages::{EnvSet, Package};
use crate::project::ModuleId;
use crate::snapshots::Signature;
use crate::syntax::{self, Nodes};

impl<'a> Interpreter<'a> {
    /// The alternatives that are judged. Which operation suits a GPU is for the gates to say, and
    /// the type of an object is not certain enough.
    fn judged_alternatives(&self, symbols: &[SymbolId]) -> Vec<SymbolId> {
        symbols
            .iter()
            .copied()
            .filter(|id| !self.is_targeting() && !self.timeline[*id].is_member)
            .collect()
    }

    /// Calls one of several functions. The call is judged only if some release lets all of them
    /// take it. Otherwise the condition that chose the function may also choose the call.
    ///
    /// ```python
    /// op = nvvm.fmax if is_max else nvvm.fmin
    /// op(T.f32(), a, b)
    /// ```
    pub(super) fn call_choice(
        &mut self,
        envs: &EnvSet,
        symbols: &[SymbolId],
        arguments: &Arguments,
        range: TextRange,
    ) -> Value {
        let symbols = self.judged_alternatives(symbols);
        let call = self.program.share(describe(arguments, None, self.frame().is_traced));
        // That `**kwargs` takes a keyword does not show that the call was written for the function.
        let is_meant = |signature: &Signature| {
            !signature.takes_anything()
                && call.shape.keywords.iter().all(|keyword| signature.parameter(keyword).is_some())
        };
        let accepting = |symbol: &SymbolId| {
            let callables = self.timeline.callables(*symbol).iter();
            EnvSet::union_of(
                callables
                    .filter(|(_, callable)| {
                        callable
                            .bind(&call.shape)
                            .is_ok_and(|signature| signature.is_some_and(is_meant))
                    })
                    .map(|(envs, _)| envs),
            )
        };
        if !symbols.iter().fold(EnvSet::ALL, |all, symbol| all & &accepting(symbol)).is_empty() {
            for symbol in symbols {
                self.record_use(envs, range, symbol, UseKind::IndirectCall(call.clone()));
            }
        }
        self.call_unknown(arguments)
    }

    /// Reads an attribute of one of several modules or classes, likewise. It must have been on all
    /// of them in some release.
    pub(super) fn choice_attribute(
        &mut self,
        envs: &EnvSet,
        owners: &[SymbolId],
        name: &str,
        range: TextRange,
    ) -> Value {
        let symbols = self
            .judged_alternatives(owners)
            .into_iter()
            .map(|owner| self.timeline.attribute(owner, name))
            .collect_vec();
        let was_probed = self.frame().probed.iter().any(|probed| probed == name);
        if was_probed || symbols.iter().any(|id| self.timeline[*id].present.is_empty()) {
            return Value::UNKNOWN;
        }
        for symbol in &symbols {
            self.record_use(envs, range, *symbol, UseKind::Read);
        }
        Atom::choice(symbols.into_iter()).into()
    }

    /// Reads one of two attributes, whose name an ordinary condition picks.
    ///
    /// ```python
    /// getattr(nvvm, "fmax" if is_max else "fmin")
    /// ```
    pub(super) fn chosen_attribute(
        &mut self,
        node: &ExprCall,
        callee: &Value,
        arguments: &Arguments,
        range: TextRange,
    ) -> Option<Value> {
        let [_, Expr::If(choice)] = &*node.arguments.args else { return None };
        let [owner, name] = &arguments.positional[..] else { return None };
        let is_getattr = matches!(callee.one()?, Atom::External(path) if **path == *"getattr");
        let is_undecided = !name.depends_on_packages && !matches!(name.one()?, Atom::Str(_));
        if !is_getattr || !is_undecided || !self.is_module(owner.one()?) || self.is_targeting() {
            return None;
        }
        let names =
            [choice.body.as_string_literal_expr()?, choice.orelse.as_string_literal_expr()?];
        let found = names.map(|name| self.attribute(owner, name.value.to_str(), range));
        Some(Atom::choice(found.iter().filter_map(|value| value.one()?.symbol())).into())
    }

    /// Looks up a table of functions. `None` if it is no such table.
    ///
    /// ```python
    /// {"max": nvvm.fmax, "min": nvvm.fmin}[kind]
    /// {True: _old, False: _new}[hasattr(cute, "make_fragment")]
    /// ```
    pub(super) fn table_row(
        &mut self,
        table: &Value,
        key: &Value,
        range: TextRange,
    ) -> Option<Value> {
        let table = table.one()?;
        let rows = match table {
            Atom::Dict(dict) => dict.entries.iter().map(|(_, row)| row).collect_vec(),
            other => other.items()?.iter().collect(),
        };
        let row = |key: &Atom| match (table, key) {
            (Atom::Dict(dict), Atom::Str(key)) => dict.get(key),
            (Atom::Dict(dict), Atom::Bool(flag)) => dict.get(Dict::flag_key(*flag)),
            (_, Atom::Bool(flag)) => table.items()?.get(usize::from(*flag)),
            (_, Atom::Int(index)) => table.items()?.get(usize::try_from(*index).ok()?),
            _ => None,
        };
        let nodes = rows.iter().filter_map(|row| self.program.node_of(row)).collect_vec();
        if key.one().is_none()
            && !nodes.is_empty()
            && key.parts().all(|(_, key)| row(key).is_some())
        {
            let chosen = key.map(|key| row(key).cloned().unwrap_or(Atom::Unknown));
            if self.reading == Reading::Code && !self.is_targeting() {
                self.record.table_rows.extend(nodes);
                self.mention(&chosen, range);
            }
            return Some(chosen);
        }
        let candidates = key.one().and_then(row).map_or(rows.clone(), |only| vec![only]);
        if !self.is_targeting() && !self.call_rows(&candidates, range) {
            for row in &rows {
                self.mention(&(*row).clone().into(), range);
            }
        }
        if key.depends_on_packages
            || rows.is_empty()
            || !rows.iter().all(|row| matches!(row, Atom::Api(_)))
        {
            return None;
        }
        let candidates = match key.one()? {
            Atom::Unknown => rows,
            Atom::Str(_) => vec![row(key.one()?)?],
            _ => return None,
        };
        Some(Atom::choice(candidates.into_iter().filter_map(Atom::symbol)).into())
    }

    /// Judges, at the caller, what a helper always does with a function or module that it is given.
    ///
    /// ```python
    /// def _binary(op, a, b): return op(T.f32(), a, b)
    /// _binary(nvvm.fmax, a, b)
    /// ```
    pub(super) fn record_passed_functions(
        &mut self,
        envs: &EnvSet,
        id: FunctionId,
        is_bound: bool,
        arguments: &Arguments,
        range: TextRange,
    ) {
        let timeline = self.timeline;
        let is_followed =
            |id: &SymbolId| model::is_function(&timeline[*id]) || timeline[*id].is_module();
        let function = |value: &Value| value.one()?.symbol().filter(is_followed);
        if !self.is_recording() || !arguments.values().any(|value| function(value).is_some()) {
            return;
        }
        let helper = self.syntax(id);
        let rebound = syntax::bindings(&helper.body);
        // A helper that looks at a module first may add to it, or turn some releases away.
        let probes = self.inline_hints(id).probes;
        // After a statement that may return, a guard may have kept some releases away.
        let leading = helper.body.iter().take_while(|statement| {
            statement.is_return_stmt() || !syntax::can_leave(std::slice::from_ref(statement))
        });
        let simple = leading.filter(|statement| {
            matches!(statement, Stmt::Return(_) | Stmt::Assign(_) | Stmt::Expr(_))
        });
        let expressions =
            simple.map(|statement| Nodes::of(std::slice::from_ref(statement)).expressions);
        let unconditional = expressions
            .filter(|all| !all.iter().any(|one| one.is_if_expr() || one.is_bool_op_expr()));
        let expressions = unconditional.flatten().collect_vec();
        for (position, parameter) in
            helper.parameters.iter_non_variadic_params().skip(usize::from(is_bound)).enumerate()
        {
            let name = &parameter.name().id;
            let Some(symbol) = arguments.get(position, name).and_then(function) else { continue };
            if rebound.iter().any(|(bound, _)| *bound == name) {
                continue;
            }
            let is_parameter = |part: &Expr| part.as_name_expr().is_some_and(|it| it.id == *name);
            for expression in &expressions {
                match expression {
                    Expr::Call(call) if is_parameter(&call.func) => {
                        self.call_choice(envs, &[symbol], &written_shape(&call.arguments), range);
                    }
                    Expr::Attribute(node)
                        if !probes && is_parameter(&node.value) && node.ctx.is_load() =>
                    {
                        self.choice_attribute(envs, &[symbol], &node.attr, range);
                    }
                    _ => {}
                }
            }
        }
    }

    /// Judges a call that passes its function's `**kwargs` on, as if those were empty. The use is
    /// dropped later if a caller fills them.
    ///
    /// ```python
    /// def fmax(a, b, **kwargs): return nvvm.fmax(a, b, **kwargs)
    /// ```
    pub(super) fn record_without_keywords(
        &mut self,
        call: &ExprCall,
        symbol: SymbolId,
        arguments: &Arguments,
        range: TextRange,
    ) {
        if self.reading != Reading::Code || self.is_targeting() {
            return;
        }
        let Some(function) = self.frame().function() else { return };
        let syntax = self.syntax(function);
        let Some(own) = &syntax.parameters.kwarg else { return };
        let is_own = |value: &Expr| value.as_name_expr().is_some_and(|name| name.id == own.name.id);
        let text = &self.program.project.file(self.module()).source.text[syntax.range()];
        let is_untouched = text.matches(own.name.as_str()).count()
            == text.matches(&format!("**{}", own.name)).count();
        if !is_untouched
            || !call
                .arguments
                .keywords
                .iter()
                .all(|keyword| keyword.arg.is_some() || is_own(&keyword.value))
        {
            return;
        }
        let open = describe(arguments, None, self.frame().is_traced);
        let mut closed = open.clone();
        closed.shape.double_star = false;
        let envs = self.timeline.rejecting(symbol, &closed.shape)
            - &self.timeline.rejecting(symbol, &open.shape);
        if envs.is_empty() || self.timeline[symbol].present.is_subset(&envs) {
            return;
        }
        self.record_use(&envs, range, symbol, UseKind::IndirectCall(self.program.share(closed)));
        let source =
            Some(DoubtSource { reason: Reason::EmptyKeywords, ..self.doubt_source(own.range) });
        if let Some(last) = self.record.uses.last_pushed() {
            (last.site.doubt.envs, last.site.doubt.test) = (EnvSet::ALL, source);
        }
    }

    /// The module that a lazy loader stands for, as in `LazyLoader("cute", globals(), "cutlass.cute")`.
    pub(super) fn lazy_module(&mut self, call: &'a ExprCall, range: TextRange) -> Option<Value> {
        let path =
            call.arguments.args.iter().rev().find_map(Expr::as_string_literal_expr)?.value.to_str();
        Package::from_path(path).filter(|_| !path.contains(':'))?;
        let callee = self
            .program
            .project
            .file(self.module())
            .source
            .text
            .get(Range::from(range))?
            .to_lowercase();
        let is_named_so = callee.contains("lazy")
            && ["load", "import", "module"].iter().any(|word| callee.contains(word));
        (is_named_so || self.is_proxy_class(&call.func))
            .then(|| self.import(0, path, range).1.into())
    }

    /// Whether it is a class of the project's whose objects import a module when they are read.
    fn is_proxy_class(&mut self, callee: &'a Expr) -> bool {
        let Some(&Atom::Class(id)) = self.declaration(callee).one() else { return false };
        let methods = || self.program.lineage(id).flat_map(|class| &class.members);
        let imports = |method: FunctionId| {
            let Function { node, range, .. } = &self.program[method];
            self.program.project.file(node.module).source.text[*range].contains("import_module")
        };
        methods().any(|(name, _)| name == "__getattr__")
            && methods().filter_map(|(_, value)| value.one()?.function()).any(imports)
    }

    /// `sys.modules["cutlass.cute"]`
    pub(super) fn loaded_module(&self, container: &Value, key: &Value) -> Option<Value> {
        matches!(container.one()?, Atom::External(path) if path == "sys.modules").then_some(())?;
        let path = key.one()?.as_text().filter(|path| self.is_installed(path))?;
        Some(Atom::Api(self.timeline.follow(path)).into())
    }

    /// A function that is passed along with a guard's answer may be called only where that allows.
    /// The call's arguments made the edges from `first` on.
    ///
    /// ```python
    /// call_if(hasattr(cute, "make_fragment"), _legacy_path)
    /// ```
    pub(super) fn doubt_callbacks(
        &mut self,
        first: usize,
        arguments: &Arguments,
        range: TextRange,
    ) {
        if first == self.record.edges.len() || !arguments.values().any(Value::is_flag) {
            return;
        }
        let functions = arguments.values().filter_map(|value| match value.one()? {
            Atom::Function(id) | Atom::Method(id, _) if self.program[*id].tracing.is_none() => {
                Some(self.program[*id].node)
            }
            _ => None,
        });
        let (callbacks, test) = (functions.collect_vec(), self.doubt_source(range));
        for edge in
            self.record.edges[first..].iter_mut().filter(|edge| callbacks.contains(&edge.target))
        {
            edge.site.doubt.raise(&EnvSet::ALL, test);
        }
    }

    /// A guard's answer that a module gives through its `__getattr__`, as `envs.LEGACY_DSL`.
    pub(super) fn computed_global(
        &mut self,
        module: ModuleId,
        name: &str,
        range: TextRange,
    ) -> Option<Value> {
        let getter = self.global(module, "__getattr__")?.one()?.function()?;
        let inline_hints = self.inline_hints(getter);
        if !inline_hints.is_small || !inline_hints.inspects_packages() || !self.may_follow(getter) {
            return None;
        }
        let arguments =
            Arguments { positional: vec![Atom::text(name).into()], ..Arguments::default() };
        self.answer_apart(getter, &arguments, range).filter(|value| {
            value.is_flag() || value.one().is_some_and(|atom| atom.symbol().is_some())
        })
    }

    /// What a helper answers, without its effects on the code around it.
    pub(super) fn answer_apart(
        &mut self,
        helper: FunctionId,
        arguments: &Arguments,
        range: TextRange,
    ) -> Option<Value> {
        let (checkpoint, try_frames) = (self.checkpoint(), std::mem::take(&mut self.try_frames));
        let answer = self.follow(&EnvSet::ALL, helper, arguments, range);
        self.try_frames = try_frames;
        self.restore(checkpoint);
        answer
    }
}

/// The arguments of a call as its text shows them, with no values.
fn written_shape(written: &ast::Arguments) -> Arguments {
    Arguments {
        positional: written
            .args
            .iter()
            .filter(|argument| !argument.is_starred_expr())
            .map(|_| Value::UNKNOWN)
            .collect(),
        keywords: written
            .keywords
            .iter()
            .filter_map(|keyword| Some((keyword.arg.as_ref()?.id.clone(), Value::UNKNOWN)))
            .collect(),
        star: written.args.iter().position(Expr::is_starred_expr),
        double_star: written.keywords.iter().any(|keyword| keyword.arg.is_none()),
    }
}
