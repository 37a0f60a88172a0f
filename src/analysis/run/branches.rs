//! Splits the environments at a condition, and joins the paths again.

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_python_ast::{
    BoolOp, CmpOp, Expr, ExprBoolOp, ExprIf, Pattern, Singleton, Stmt, StmtIf, StmtMatch,
};
use ruff_text_size::{Ranged, TextRange};

use super::frame::{Flow, PathEnd};
use super::{Activity, Interpreter, Reading};
use crate::analysis::model;
use crate::analysis::scope::{Mark, Names, Scope};
use crate::analysis::uses::{EvaluatedTest, Guard};
use crate::analysis::value::{Atom, Truth, Value};
use crate::api::SymbolId;
use crate::packages::EnvSet;
use crate::syntax;

/// Joining takes time for each name in each path, so more than this are joined by halves.
const FEW_PATHS: usize = 16;

/// The point at which paths part.
pub(super) struct Fork {
    pub(super) flow: Flow,
    pub(super) mark: Mark,
    activity: Activity,
    /// Where the packages choose the path in a way that could not be evaluated.
    pub(super) opaque: EnvSet,
    /// The packages have a say in which path is taken.
    pub(super) depends_on_packages: bool,
}

impl Fork {
    pub(super) fn note(&mut self, truth: &Truth) {
        self.opaque |= &truth.opaque;
        self.depends_on_packages |= truth.depends_on_packages;
    }

    /// One path in place of several. `scope` is as it was at the fork.
    fn join(&self, scope: &Scope, paths: &[PathEnd]) -> PathEnd {
        if paths.len() > FEW_PATHS {
            let halves = paths.chunks(paths.len().div_ceil(2));
            return self.join(scope, &halves.map(|half| self.join(scope, half)).collect_vec());
        }
        let mut assigned = Names::default();
        assigned.reserve(paths.iter().map(|path| path.assigned.len()).max().unwrap_or(0));
        for name in paths.iter().flat_map(|path| path.assigned.keys()) {
            assigned.entry(name.clone()).or_insert_with(|| {
                let before = scope.get(name).unwrap_or(const { &Value::UNBOUND });
                let values = paths
                    .iter()
                    .map(|path| (&path.reach, path.assigned.get(name).unwrap_or(before)));
                Value::join(values, &self.opaque).probed(self.depends_on_packages)
            });
        }
        let reach = EnvSet::union_of(paths.iter().map(|path| &path.reach));
        PathEnd { reach, assigned, is_partial: false }
    }
}

impl<'a> Interpreter<'a> {
    pub(super) fn test(&mut self, condition: &'a Expr) -> Truth {
        let value = self.expression(condition);
        let mut truth = self.truth(&value);
        self.note_test(condition.range(), &truth);
        if truth.depends_on_packages && self.reading == Reading::Code && !self.is_targeting() {
            self.record.tests.push(EvaluatedTest {
                module: self.module(),
                range: condition.range(),
                yes: truth.yes.clone(),
                no: truth.no.clone(),
                unevaluated: truth.opaque.clone(),
            });
        }
        // After `if fast and not NEW: raise`, a later `if fast:` may be a guard too.
        if !self.frame().validated.is_empty() {
            let variables = syntax::variables(condition);
            for (_, envs) in
                self.frame().validated.iter().filter(|(name, _)| variables.contains(name))
            {
                truth.opaque |= &(&truth.yes & &truth.no & envs);
            }
        }
        truth
    }

    pub(super) fn truth(&mut self, value: &Value) -> Truth {
        if *value == Value::UNKNOWN {
            return Truth::ORDINARY;
        }
        let (yes, no, opaque) =
            (EnvSet::EMPTY, EnvSet::EMPTY, value.select(|atom| *atom == Atom::Opaque));
        let mut truth = Truth { yes, no, opaque, depends_on_packages: value.depends_on_packages };
        for (envs, atom) in value.parts() {
            let known = model::truth(self.timeline, atom, value.depends_on_packages);
            if known != Some(false) {
                truth.yes |= envs;
            }
            if known != Some(true) {
                truth.no |= envs;
            }
        }
        self.activity.decisions += usize::from(truth.depends_on_packages);
        truth
    }

    /// Takes one side of the test at `range`.
    pub(super) fn enter(&mut self, truth: &Truth, outcome: bool, range: TextRange) {
        let test = self.doubt_source(range);
        self.flow.reach &= truth.side(outcome);
        self.flow.doubt.raise(&truth.opaque, test);
        self.flow.conditional |= &(&truth.yes & &truth.no);
        if truth.depends_on_packages {
            self.flow.guard = Some(Guard { range, outcome: Some(outcome), ignored: EnvSet::EMPTY });
        }
    }

    pub(super) fn fork(&self) -> Fork {
        Fork {
            flow: self.flow.clone(),
            mark: self.frame().scope.mark(),
            activity: self.activity,
            opaque: EnvSet::EMPTY,
            depends_on_packages: false,
        }
    }

    pub(super) fn path_end(&self, mark: Mark) -> PathEnd {
        PathEnd::new(self.flow.reach.clone(), &self.frame().scope, mark, 0)
    }

    /// Puts one path in place of the ways out of `body` that were past the limit. On it, whatever
    /// the body may assign is not known.
    pub(super) fn complete(&self, fork: &Fork, body: &[Stmt], exits: &mut Vec<PathEnd>) {
        let partial = exits.extract_if(.., |exit| exit.is_partial).collect_vec();
        if partial.is_empty() {
            return;
        }
        let is_untouched = self.activity.is_untouched_since(fork.activity);
        let value = if is_untouched { Value::UNKNOWN } else { Atom::Opaque.into() };
        let latest = self.frame().scope.since(fork.mark);
        let seen = exits.iter().map(|exit| &exit.assigned).chain([&latest]).flat_map(Names::keys);
        let names = syntax::bindings(body).into_iter().map(|(name, _)| name).chain(seen);
        let assigned = names.map(|name| (name.clone(), value.clone())).collect();
        let reach = EnvSet::union_of(partial.iter().map(|exit| &exit.reach));
        exits.push(PathEnd { reach, assigned, is_partial: false });
    }

    /// Goes on from the ends of several paths that began at the fork.
    pub(super) fn merge(&mut self, fork: &Fork, mut paths: Vec<PathEnd>) {
        // Dead code still needs its names.
        let last = paths.pop();
        paths.retain(|path| !path.reach.is_empty());
        paths.extend(last.filter(|last| !last.reach.is_empty() || paths.is_empty()));

        self.frame_mut().scope.rewind(fork.mark);
        let PathEnd { reach, mut assigned, .. } = fork.join(&self.frame().scope, &paths);
        if self.frame().function().is_none() {
            self.prefer_imports(&paths, &mut assigned);
        }
        let scope = &mut self.frame_mut().scope;
        for (name, value) in assigned {
            scope.set(&name, value);
        }
        self.flow = Flow { reach, ..fork.flow.clone() };
    }

    /// Where one path imports from the packages and the others leave a stub, the import is meant.
    ///
    /// ```python
    /// if is_cuda(): import cutlass.cute as cute
    /// else: cute = MagicMock()
    /// ```
    fn prefer_imports(&self, paths: &[PathEnd], joined: &mut Names) {
        for (name, value) in joined.iter_mut().filter(|(_, value)| **value == Value::UNKNOWN) {
            let values = paths.iter().filter_map(|path| path.assigned.get(name));
            if let Ok(only) = values.filter(|value| value.has_symbol()).all_equal_value()
                && only.one().and_then(Atom::symbol).is_some_and(|id| self.is_import(name, id))
            {
                *value = only.clone();
            }
        }
    }

    /// Whether a name that holds this symbol looks as if an import had bound it.
    fn is_import(&self, name: &str, id: SymbolId) -> bool {
        let symbol = &self.timeline[id];
        symbol.is_module() || !symbol.is_member && symbol.name() == name
    }

    /// What type checkers are told that a name is, where at run time it is a proxy for that.
    ///
    /// ```python
    /// if TYPE_CHECKING: import cutlass.cute as cute
    /// else: cute = proxy("cutlass.cute")
    /// ```
    fn adopt_declared_modules(&mut self, declared: Names) {
        for (name, value) in declared {
            let is_module =
                value.one().and_then(Atom::symbol).is_some_and(|id| self.timeline[id].is_module());
            let is_proxy = matches!(
                self.frame().scope.get(&name).and_then(Value::one),
                Some(Atom::Unknown | Atom::Instance(_))
            );
            if is_module && is_proxy {
                self.bind(&name, value);
            }
        }
    }

    /// Evaluates something on one side of a test. What it raises there leaves the reach.
    pub(super) fn on_side<T>(
        &mut self,
        truth: &Truth,
        outcome: bool,
        range: TextRange,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let before = self.flow.clone();
        self.enter(truth, outcome, range);
        let result = work(self);
        let ended = truth.side(outcome) - &self.flow.reach - truth.side(!outcome);
        self.flow = Flow { reach: &before.reach - &ended, ..before };
        result
    }

    pub(super) fn if_statement(&mut self, node: &'a StmtIf) {
        let decisions = self.activity.decisions;
        let earlier = (std::mem::take(&mut self.diverted), self.frame().returns.len());
        let regions = self.open_regions();
        self.choose_branch(node);
        self.close_regions(regions);
        if self.activity.decisions > decisions {
            let returns = self.frame().returns[earlier.1..].iter().map(|end| &end.path.reach);
            let left = (EnvSet::union_of(returns) | &self.diverted) & &self.flow.reach;
            if !left.is_empty() && left != self.flow.reach {
                let is_ordinary = |name: &&Name| {
                    self.frame().scope.get(name).is_none_or(|value| !value.depends_on_packages)
                };
                let variables =
                    syntax::variables(&node.test).into_iter().filter(is_ordinary).collect_vec();
                self.frame_mut()
                    .validated
                    .extend(variables.into_iter().map(|name| (name, left.clone())));
            }
        }
        self.diverted |= &earlier.0;
    }

    fn choose_branch(&mut self, node: &'a StmtIf) {
        let mut fork = self.fork();
        let (mut paths, mut failed, mut guard) = (Vec::new(), EnvSet::EMPTY, None);
        let others =
            node.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body));
        for (test, body) in [(Some(&*node.test), &node.body)].into_iter().chain(others) {
            let Some(test) = test else {
                self.block(body);
                break;
            };
            let truth = self.test(test);
            self.note_outcomes(test, &truth);
            self.open_test(test);
            let traced = self.traced_truth(test, &truth);
            fork.note(&truth);
            failed |= &(&self.flow.reach - &truth.yes - &truth.no);

            let (before, mark) = (self.flow.clone(), self.frame().scope.mark());
            self.enter_branch(&truth, traced.as_ref(), true, test.range());
            self.block(body);
            guard = guard.or(self.flow.guard.clone().filter(|_| !self.flow.reach.is_empty()));
            paths.push(self.path_end(fork.mark));
            self.frame_mut().scope.rewind(mark);
            self.flow = before;
            self.enter_branch(&truth, traced.as_ref(), false, test.range());
        }
        // An early exit makes the test a guard of all that follows.
        let guard = if self.flow.reach.is_empty() {
            guard.or(self.flow.guard.clone())
        } else {
            self.flow.guard.clone()
        };
        let declared = (syntax::is_type_checking(&node.test) && !node.elif_else_clauses.is_empty())
            .then(|| paths[0].assigned.clone());
        paths.push(self.path_end(fork.mark));
        self.merge(&fork, paths);
        self.adopt_declared_modules(declared.unwrap_or_default());
        if &self.flow.reach | &failed == fork.flow.reach {
            // Where the test itself broke, neither branch is judged, but the rest still is.
            self.flow.reach |= &failed;
        } else if guard.is_some() {
            self.flow.guard = guard;
        }
    }

    /// How a test acts where the DSL traces both branches whatever it gives.
    fn traced_truth(&self, test: &Expr, truth: &Truth) -> Option<Truth> {
        (self.frame().is_traced && !model::dsl::is_static_test(test))
            .then(|| model::dsl::traced(self.timeline, truth))
    }

    fn enter_branch(
        &mut self,
        truth: &Truth,
        traced: Option<&Truth>,
        outcome: bool,
        range: TextRange,
    ) {
        self.enter(traced.unwrap_or(truth), outcome, range);
        if let (Some(guard), true) =
            (&mut self.flow.guard, traced.is_some() && truth.depends_on_packages)
        {
            guard.ignored = &self.flow.reach - truth.side(outcome);
        }
    }

    pub(super) fn match_statement(&mut self, node: &'a StmtMatch) {
        let subject = self.expression(&node.subject);
        let mut fork = self.fork();
        let mut paths = Vec::new();
        for case in &node.cases {
            let (before, mark) = (self.flow.clone(), self.frame().scope.mark());
            let mut matches = self.matches(&subject, &case.pattern);
            let picked = matches.select(|atom| *atom == Atom::Bool(true));
            self.note_comparison(case.pattern.range(), picked, false);
            for (name, _) in syntax::pattern_bindings(&case.pattern) {
                self.bind(name, subject.forgotten());
            }
            if let Some(guard) = &case.guard {
                let truth = self.truth(&matches);
                let extra =
                    self.on_side(&truth, true, case.pattern.range(), |this| this.expression(guard));
                matches = Value::join(
                    [(&truth.no, &Atom::Falsy.into()), (&truth.yes, &extra)],
                    &truth.opaque,
                );
            }
            let truth = self.truth(&matches);
            fork.note(&truth);
            self.enter(&truth, true, case.pattern.range());
            self.block(&case.body);
            paths.push(self.path_end(fork.mark));
            self.frame_mut().scope.rewind(mark);
            self.flow = before;
            self.enter(&truth, false, case.pattern.range());
        }
        paths.push(self.path_end(fork.mark));
        self.merge(&fork, paths);
    }

    fn matches(&mut self, subject: &Value, pattern: &'a Pattern) -> Value {
        let literal = match pattern {
            Pattern::MatchValue(node) => self.expression(&node.value),
            Pattern::MatchSingleton(node) if node.value == Singleton::None => Atom::None.into(),
            Pattern::MatchSingleton(node) => Atom::Bool(node.value == Singleton::True).into(),
            Pattern::MatchAs(node) => {
                return node
                    .pattern
                    .as_ref()
                    .map_or(Atom::Bool(true).into(), |inner| self.matches(subject, inner));
            }
            Pattern::MatchOr(node) => {
                let each =
                    node.patterns.iter().map(|inner| self.matches(subject, inner)).collect_vec();
                return self.compute(&each, |atoms| Ok(model::any_or_all(atoms, true)));
            }
            Pattern::MatchSequence(node)
                if self.is_targeting() && !node.patterns.iter().any(Pattern::is_match_star) =>
            {
                let count = node.patterns.len();
                let item = |(at, inner)| {
                    self.matches(&subject.map(|atom| model::unpacked(atom, count, None, at)), inner)
                };
                let each = node.patterns.iter().enumerate().map(item).collect_vec();
                let all = self.compute(&each, |atoms| Ok(model::any_or_all(atoms, false)));
                return if subject.depends_on_packages { all } else { Value::UNKNOWN };
            }
            Pattern::MatchClass(node) => {
                self.expression(&node.cls);
                return subject.forgotten();
            }
            _ => return subject.forgotten(),
        };
        self.compare(CmpOp::Eq, subject, &literal)
    }

    pub(super) fn conditional(&mut self, node: &'a ExprIf) -> Value {
        let (truth, range) = (self.test(&node.test), node.test.range());
        let chosen = self.on_side(&truth, true, range, |this| this.expression(&node.body));
        let other = self.on_side(&truth, false, range, |this| this.expression(&node.orelse));
        let joined = Value::join([(&truth.yes, &chosen), (&truth.no, &other)], &truth.opaque);
        joined.probed(truth.depends_on_packages)
    }

    /// `and` and `or`. Each operand is evaluated only where those before it let it be.
    pub(super) fn short_circuit(&mut self, node: &'a ExprBoolOp) -> Value {
        let goes_on = node.op == BoolOp::And;
        let stopped = if goes_on { Atom::Falsy } else { Atom::Truthy };
        let before = self.flow.clone();
        let (mut going, mut ended, mut opaque, mut depends_on_packages) =
            (EnvSet::ALL, EnvSet::EMPTY, EnvSet::EMPTY, false);
        let mut results = Vec::new();
        for (operand, position) in node.values.iter().zip(1..) {
            let entered = self.flow.reach.clone();
            let value = self.expression(operand);
            ended |= &(entered - &self.flow.reach - &self.flow.conditional);
            if position == node.values.len() {
                results.push((going, value));
                break;
            }
            let truth = self.truth(&value);
            let is_certain = |atom: &Atom| {
                model::truth(self.timeline, atom, value.depends_on_packages).is_some()
            };
            let result =
                value.map(|atom| if is_certain(atom) { atom.clone() } else { stopped.clone() });
            results.push((&going & truth.side(!goes_on), result));
            opaque |= &(&truth.opaque & &going);
            depends_on_packages |= truth.depends_on_packages;
            going &= truth.side(goes_on);
            self.enter(&truth, goes_on, operand.range());
        }
        self.flow = Flow { reach: &before.reach - &ended, ..before };
        let value = Value::join(results.iter().map(|(envs, value)| (envs, value)), &opaque);
        // Where an operand broke, the whole has no value.
        let alive = EnvSet::union_of(results.iter().map(|(envs, _)| envs));
        if alive.is_all() {
            value.probed(depends_on_packages)
        } else {
            Value::gather([(alive, value)])
        }
    }
}
