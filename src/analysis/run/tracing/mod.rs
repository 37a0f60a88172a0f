//! Matches the patterns that some releases' front ends refuse, as the code runs.
//!
//! What the statements alone show is found by `model::dsl::front_end` when a function starts, and is
//! recorded when its statement is reached. What needs a value is matched where that is at hand.

mod calls;
mod regions;

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, ExprLambda, ExprName, Stmt, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange, TextSize};
use rustc_hash::{FxHashMap, FxHashSet};

use self::regions::Region;
use super::frame::Frame;
use super::{Interpreter, Reading};
use crate::analysis::definitions::{ClassId, FunctionId, Tracing};
use crate::analysis::model::dsl::front_end::objects::Access;
use crate::analysis::model::dsl::front_end::{
    Candidate, Match, Pattern, Treatment, constants, locals, quack_split, statements,
};
use crate::analysis::value::Truth;
use crate::analysis::{Node, Site, UseKind, model};
use crate::packages::EnvSet;
use crate::syntax;

/// What is kept while the body of a function runs for its own uses.
#[derive(Default)]
pub(super) struct Matching<'a> {
    treatment: Treatment,
    /// By the start of the statement that they wait for.
    candidates: FxHashMap<TextSize, Vec<Candidate>>,
    /// For each test and outcome that a candidate asks about, whether the test may give that.
    outcomes: FxHashMap<(TextSize, bool), Outcome>,
    regions: Vec<Region<'a>>,
    /// The objects that a region, by its start, is already known to carry.
    carried: FxHashSet<(TextSize, &'a Name, Access)>,
    /// The calls that made something of interest, and the variables that hold such a thing, each
    /// with the place of its assignment.
    results: FxHashMap<TextRange, Made>,
    made: FxHashMap<&'a Name, (TextSize, Made)>,
}

#[derive(Clone, Default)]
struct Outcome {
    envs: EnvSet,
    /// The test reads only globals whose values are not known. No caller chooses those, so it may
    /// always go the other way.
    reads_only_globals: bool,
}

/// The result of a call, where its [`crate::analysis::value::Value`] may not tell what it is.
#[derive(Clone, Copy)]
enum Made {
    /// What the call of a kernel gives, to be launched.
    Launcher(FunctionId),
    /// What an allocator gives, which may be a struct.
    Allocation,
    Instance(ClassId),
}

impl<'a> Matching<'a> {
    fn assign(&mut self, target: &'a Expr, value: &Expr) {
        let Expr::Name(name) = target else { return };
        match self.made_by(value) {
            Some(made) => self.made.insert(&name.id, (name.start(), made)),
            None => self.made.remove(&name.id),
        };
    }

    /// What an expression that has just been evaluated holds.
    fn made_by(&self, expression: &Expr) -> Option<Made> {
        match expression {
            Expr::Name(name) => self.made.get(&name.id).map(|(_, made)| *made),
            other => self.results.get(&other.range()).copied(),
        }
    }
}

impl<'a> Interpreter<'a> {
    fn is_matching(&self) -> bool {
        self.reading == Reading::Code && !self.is_targeting()
    }

    pub(super) fn is_rewritten(&self) -> bool {
        self.frame().matching.treatment == Treatment::Rewritten && self.reading == Reading::Code
    }

    pub(super) fn text(&self) -> &'a str {
        &self.program.project.file(self.module()).source.text
    }

    fn record_match(&mut self, envs: &EnvSet, range: TextRange, found: Match) {
        self.push_match(self.site(envs, range), found);
    }

    fn push_match(&mut self, site: Site, found: Match) {
        if site.reach.intersects(&found.outcomes(self.timeline).1) {
            let symbol = self.timeline.root(model::dsl::ROOT);
            self.push_use(site, symbol, UseKind::Tracing(Box::new(found)));
        }
    }

    /// A fault in a function's decorators shows when the function is called.
    pub(super) fn match_decorator(&mut self, function: Node, range: TextRange, found: Match) {
        if self.is_matching() {
            let mut site = self.site(&EnvSet::ALL, range);
            (site.node, site.guard) = (function, None);
            self.push_match(site, found);
        }
    }

    /// Reads the statements of a function whose body is about to run.
    pub(super) fn start_matching(&mut self, id: FunctionId, syntax: &'a StmtFunctionDef) {
        let function = &self.program[id];
        if !self.is_matching() {
            return;
        }
        self.frame_mut().matching.treatment = function.treatment;
        if function.treatment != Treatment::Rewritten {
            return;
        }
        let (text, is_nested) = (self.text(), function.tracing == Some(Tracing::Nested));
        for (range, found) in statements::refused(text, syntax, is_nested) {
            self.record_match(&EnvSet::ALL, range, found);
        }
        let mut candidates = locals::without_value(text, syntax);
        if !is_nested {
            let is_postponed =
                self.program.project.file(self.module()).tree.outline().postpones_annotations;
            let is_kernel = function.tracing == Some(Tracing::Kernel);
            candidates.extend(constants::unevaluated(text, syntax, is_postponed, is_kernel));
        }
        let matching = &mut self.frame_mut().matching;
        for candidate in candidates {
            matching.outcomes.extend(candidate.test.map(|test| (test, Outcome::default())));
            matching.candidates.entry(candidate.statement).or_default().push(candidate);
        }
    }

    /// Called for each statement of rewritten code, before it runs.
    pub(super) fn before_rewritten(&mut self, statement: &'a Stmt) {
        let matching = &mut self.frame_mut().matching;
        if let Some(waiting) = matching.candidates.remove(&statement.start()) {
            for Candidate { range, found, test, .. } in &waiting {
                let outcomes = &self.frame().matching.outcomes;
                let always = Outcome { envs: EnvSet::ALL, reads_only_globals: false };
                let Outcome { envs, reads_only_globals } =
                    test.map_or(always, |it| outcomes[&it].clone());
                let why = "the globals that the `const_expr` reads may never leave it unassigned";
                self.record_match(&envs, *range, found.clone().unsure_if(reads_only_globals, why));
            }
            // An unrolled loop comes here again, perhaps in other environments.
            self.frame_mut().matching.candidates.insert(statement.start(), waiting);
        }
        match statement {
            Stmt::Assign(node) => node.targets.iter().for_each(|target| self.match_write(target)),
            Stmt::AugAssign(node) => self.match_write(&node.target),
            _ => {}
        }
    }

    /// Called for each statement of rewritten code, after it has run.
    pub(super) fn after_rewritten(&mut self, statement: &'a Stmt) {
        let matching = &mut self.frame_mut().matching;
        match statement {
            Stmt::Expr(node) if node.value.is_call_expr() => {
                if let Some(Made::Launcher(kernel)) = matching.made_by(&node.value) {
                    let name = &self.program[kernel].name;
                    let found = Match::new(Pattern::KernelNeverLaunched, name);
                    self.record_match(&EnvSet::ALL, node.range, found);
                }
            }
            Stmt::Assign(node) if !matching.results.is_empty() => {
                match (&node.targets[..], &*node.value) {
                    ([Expr::Tuple(targets)], Expr::Tuple(values))
                        if targets.len() == values.len() =>
                    {
                        for (target, value) in targets.iter().zip(values) {
                            matching.assign(target, value);
                        }
                    }
                    ([target], value) => matching.assign(target, value),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// Keeps what the test of an `if` gave, if a candidate will ask.
    pub(super) fn note_outcomes(&mut self, test: &'a Expr, truth: &Truth) {
        let inner = quack_split::split_by_quack(test).filter(|split| split.start() != test.start());
        if let Some(inner) = inner {
            let value = self.declaration(inner);
            let mut own = self.truth(&value);
            // It is asked only where the operands before it hold.
            own.no &= &truth.yes;
            self.note_outcomes(inner, &own);
        }
        for outcome in [true, false] {
            let key = (test.start(), outcome);
            if self.frame().matching.outcomes.contains_key(&key) {
                let envs = truth.side(outcome) - &truth.opaque;
                let reads_only_globals =
                    envs.intersects(truth.side(!outcome)) && !self.reads_local(test);
                self.frame_mut()
                    .matching
                    .outcomes
                    .insert(key, Outcome { envs, reads_only_globals });
            }
        }
    }

    fn reads_local(&self, expression: &Expr) -> bool {
        let Frame { scope, closure, .. } = self.frame();
        any_over_expr(expression, |part| {
            part.as_name_expr().is_some_and(|ExprName { id, .. }| {
                scope.get(id).is_some() || closure.as_ref().is_some_and(|it| it.get(id).is_some())
            })
        })
    }

    pub(super) fn match_underscore(&mut self, name: &ExprName) {
        if name.ctx.is_load() && self.is_rewritten() {
            self.record_match(&EnvSet::ALL, name.range, Match::new(Pattern::UnderscoreRead, ""));
        }
    }

    pub(super) fn match_lambda(&mut self, node: &ExprLambda) {
        let (Expr::If(body), Some(parameters), true) =
            (&*node.body, &node.parameters, self.is_rewritten())
        else {
            return;
        };
        let mut read = [&body.body, &body.orelse].into_iter().flat_map(|it| syntax::variables(it));
        // A variable of the same name around the lambda would be read in its place.
        let is_own =
            |name: &&Name| parameters.includes(name) && self.frame().scope.get(name).is_none();
        if let Some(name) = read.find(is_own) {
            let found = Match::new(Pattern::ConditionalInLambda, name);
            self.record_match(&EnvSet::ALL, body.range, found);
        }
    }
}
