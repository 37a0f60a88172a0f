//! Locals that the preprocessor believes to have a value, on a path where they have none.
//!
//! It reads a function from top to bottom and notes each name that is assigned. A region then carries
//! every noted name that it assigns. If the noted assignment did not run, the name enters the region
//! as `None` and leaves it as something else, which is an error:
//!
//! ```python
//! if const_expr(WHOLE_ROW):
//!     last = x - 1     # noted, but not run
//! elif x > 0:
//!     last = x - 2     # `None` before this region, and `Int32` after it
//! ```
//!
//! This walk reads the statements in the same order, and keeps a [`State`] for each name.

use std::cell::OnceCell;
use std::collections::HashMap;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, ExprName, Stmt, StmtFor, StmtFunctionDef, StmtIf, UnaryOp};
use ruff_text_size::{Ranged, TextRange, TextSize};
use rustc_hash::{FxHashMap, FxHashSet};

use super::quack_split::{copy_runs_without, split_by_quack};
use super::{Candidate, Match, Pattern, Proviso, Test, dynamic_range, loop_header};
use crate::syntax;

#[derive(Clone, Copy)]
struct Local<'a> {
    /// Where it is first assigned.
    at: TextRange,
    state: State<'a>,
    /// What it takes for the preprocessor to have noted that assignment.
    proviso: Option<Proviso>,
}

impl<'a> Local<'a> {
    fn new(at: TextRange, state: State<'a>) -> Self {
        Self { at, state, proviso: None }
    }
}

#[derive(Clone, Copy)]
enum State<'a> {
    /// An assignment has given it a value, within this many regions.
    Assigned { depth: usize },
    /// It may have a value, or the preprocessor may not have noted it. Nothing is reported.
    Unclear,
    /// An earlier branch of this `if` assigns it. The present branch is within `depth` regions.
    OtherBranch { chain: &'a StmtIf, depth: usize, is_static: bool },
    /// It has no value if the first test of this static `if` gave `outcome`.
    Untaken { chain: &'a StmtIf, outcome: bool },
}

/// A dynamic loop whose variable was assigned before it.
struct Reuse<'a> {
    variable: &'a str,
    header: TextRange,
    /// Where that was, and within how many regions.
    at: TextRange,
    depth: usize,
    /// What its body has assigned so far.
    assigned: FxHashSet<&'a str>,
}

#[derive(Default)]
struct Walk<'a> {
    text: &'a str,
    body: &'a [Stmt],
    /// Where the body binds each name.
    bindings: OnceCell<HashMap<&'a Name, Vec<TextSize>>>,
    locals: FxHashMap<&'a str, Local<'a>>,
    /// Each change of `locals`, with what it replaced.
    trail: Vec<(&'a str, Option<Local<'a>>)>,
    /// The header of each open region.
    regions: Vec<TextRange>,
    /// The static tests around the present statement, each with its outcome.
    conditions: Vec<(&'a Expr, bool)>,
    /// The loops around it that Python runs.
    static_loops: Vec<&'a Stmt>,
    /// The end of the last branch that leaves its function or its loop.
    last_exit: TextSize,
    reuse: Option<Reuse<'a>>,
    /// The first assignments that have had a report, each with whether it was for quack's copy.
    reported: FxHashSet<(TextSize, bool)>,
    found: Vec<Candidate>,
}

const FIRST_ASSIGNED: &str = "the preprocessor takes it to be assigned at";

/// `text` is that of the file.
pub(in crate::analysis) fn without_value(text: &str, function: &StmtFunctionDef) -> Vec<Candidate> {
    let mut walk = Walk { text, body: &function.body, ..Walk::default() };
    for parameter in &function.parameters {
        let local = Local::new(parameter.name().range, State::Assigned { depth: 0 });
        walk.locals.insert(parameter.name().as_str(), local);
    }
    walk.block(&function.body);
    // An assignment within an expression is not followed, and may give the value.
    let body = &text[function.range];
    walk.found.retain(|one| !body.contains(&format!("{} :=", one.found.subject)));
    walk.found
}

impl<'a> Walk<'a> {
    fn set(&mut self, name: &'a str, at: TextRange, state: State<'a>) {
        self.put(name, Local::new(at, state));
    }

    fn put(&mut self, name: &'a str, local: Local<'a>) {
        self.trail.push((name, self.locals.insert(name, local)));
    }

    /// Undoes the changes after a point of the trail. Returns each name with its last state.
    fn rewind(&mut self, mark: usize) -> Vec<(&'a str, Local<'a>)> {
        let mut undone = Vec::with_capacity(self.trail.len() - mark);
        for (name, replaced) in self.trail.drain(mark..).rev() {
            let last = match replaced {
                Some(local) => self.locals.insert(name, local),
                None => self.locals.remove(name),
            };
            undone.extend(last.map(|local| (name, local)));
        }
        undone.sort_by_key(|(name, _)| *name);
        undone.dedup_by_key(|(name, _)| *name);
        undone
    }

    fn block(&mut self, block: &'a [Stmt]) {
        for statement in block {
            match statement {
                Stmt::Assign(node) => {
                    node.targets.iter().for_each(|target| self.target(target, statement, 0));
                }
                Stmt::AugAssign(node) => self.target(&node.target, statement, 0),
                Stmt::AnnAssign(node) if node.value.is_some() => {
                    self.target(&node.target, statement, 0);
                }
                Stmt::If(node) => self.chain(node),
                Stmt::For(node) if dynamic_range(node).is_some() => self.dynamic_for(node),
                Stmt::While(node) if Test::of(&node.test) != Test::Static => {
                    self.region(node.test.range(), |this| this.block(&node.body));
                }
                Stmt::For(node) => {
                    self.target(&node.target, statement, UNNOTED);
                    self.static_loop(statement, &node.body);
                    self.blur(&node.orelse);
                }
                Stmt::While(node) => self.static_loop(statement, &node.body),
                Stmt::With(node) => {
                    for target in node.items.iter().filter_map(|item| item.optional_vars.as_ref()) {
                        self.target(target, statement, UNNOTED);
                    }
                    self.block(&node.body);
                }
                Stmt::Expr(_) | Stmt::Return(_) | Stmt::Assert(_) | Stmt::Pass(_) => {}
                other => self.blur(std::slice::from_ref(other)),
            }
        }
    }

    /// Gives up on the names that some statements bind.
    fn blur(&mut self, block: &'a [Stmt]) {
        for (name, at) in syntax::bindings(block) {
            self.set(name, TextRange::empty(at), State::Unclear);
        }
    }

    /// `nesting` counts the tuples around the target.
    fn target(&mut self, target: &'a Expr, statement: &Stmt, nesting: usize) {
        match target {
            Expr::Name(name) if name.id == "_" => {}
            Expr::Name(name) if nesting < UNNOTED => self.assign(name, statement),
            Expr::Name(name) => self.set(&name.id, name.range, State::Unclear),
            Expr::Tuple(node) => node.iter().for_each(|it| self.target(it, statement, nesting + 1)),
            Expr::List(node) => node.iter().for_each(|it| self.target(it, statement, UNNOTED)),
            Expr::Starred(node) => self.target(&node.value, statement, UNNOTED),
            _ => {}
        }
    }

    fn assign(&mut self, name: &'a ExprName, statement: &Stmt) {
        let depth = self.regions.len();
        match self.locals.get(name.id.as_str()).copied() {
            Some(Local { state: State::Assigned { depth }, .. }) => {
                return self.update(name, statement, depth);
            }
            Some(Local { state: State::Unclear, .. }) => return,
            Some(local) => self.assign_in_region(name, statement, local),
            None => {}
        }
        self.set(&name.id, name.range, State::Assigned { depth });
    }

    /// Reports an assignment that makes the innermost region change a name from `None`.
    fn assign_in_region(&mut self, name: &ExprName, statement: &Stmt, local: Local) {
        let Some(&header) = self.regions.last() else { return };
        let (pattern, test) = match local.state {
            State::OtherBranch { depth, .. } if depth >= self.regions.len() => return,
            State::OtherBranch { is_static: true, .. } => (Pattern::LocalOfOtherBranch, None),
            State::OtherBranch { .. } => (Pattern::LocalOfOtherDynamicBranch, None),
            State::Untaken { chain, outcome } if chain.end() <= header.start() => {
                (Pattern::LocalOfUntakenBranch, self.needed_outcome(chain, outcome))
            }
            _ => return,
        };
        // Such a value may be `None` again.
        let may_stay_none = self.reads(statement, name) || self.mentions(statement, "None") > 0;
        if !may_stay_none && self.lacks_value(local) {
            self.report(statement.start(), header, Match::new(pattern, &name.id), local, test);
        }
    }

    fn mentions(&self, statement: &Stmt, word: &str) -> usize {
        syntax::occurrences(&self.text[statement.range()], word).count()
    }

    /// Whether an assignment reads the name that it assigns.
    fn reads(&self, statement: &Stmt, name: &ExprName) -> bool {
        statement.is_aug_assign_stmt() || self.mentions(statement, &name.id) > 1
    }

    fn report(
        &mut self,
        statement: TextSize,
        range: TextRange,
        found: Match,
        local: Local,
        test: Option<(TextSize, bool)>,
    ) {
        let is_split = local.proviso == Some(Proviso::SplitByQuack);
        if self.reported.insert((local.at.start(), is_split)) {
            let proviso = found.proviso.or(local.proviso);
            let found = Match { proviso, ..found.with_other(local.at, FIRST_ASSIGNED) };
            self.found.push(Candidate { statement, range, found, test });
        }
    }

    /// Whether the present statement can be reached while the name has no value.
    fn lacks_value(&self, local: Local) -> bool {
        match local.state {
            State::OtherBranch { chain, .. } => !self.varies(chain),
            // Any other test on the way here may go together with the one that gave the value.
            State::Untaken { chain, outcome } => {
                let mut later = self.conditions.iter().filter(|(it, _)| it.start() >= chain.end());
                let untaken = self.condition(&chain.test, outcome);
                let is_bound = |name: &Name, range| self.is_bound(name, range);
                let is_on_that_side = |&(test, side): &(&Expr, bool)| {
                    self.condition(test, side) == untaken
                        || !outcome && copy_runs_without(self.text, &chain.test, test, is_bound)
                };
                later.all(is_on_that_side) && self.last_exit < chain.start() && !self.varies(chain)
            }
            _ => false,
        }
    }

    /// What the first test of an earlier `if` must have given. Nothing needs to be asked if a later
    /// static test says the same, since the present statement is then reached only with that outcome.
    fn needed_outcome(&self, chain: &StmtIf, outcome: bool) -> Option<(TextSize, bool)> {
        let mut later = self.conditions.iter().filter(|(test, _)| test.start() >= chain.end());
        let is_implied = later.any(|(test, _)| Test::of(test) == Test::Static);
        (!is_implied).then_some((chain.test.start(), outcome))
    }

    /// The text that a `const_expr` tests, without a leading `not`, and what that gives.
    fn condition(&self, test: &Expr, outcome: bool) -> (&'a str, bool) {
        let tested = test.as_call_expr().and_then(|call| call.arguments.args.first());
        match tested.unwrap_or(test) {
            Expr::UnaryOp(node) if node.op == UnaryOp::Not => {
                (&self.text[node.operand.range()], !outcome)
            }
            other => (&self.text[other.range()], outcome),
        }
    }

    fn is_bound(&self, name: &Name, range: TextRange) -> bool {
        let bindings =
            self.bindings.get_or_init(|| syntax::bindings(self.body).into_iter().into_group_map());
        bindings.get(name).is_some_and(|places| places.iter().any(|at| range.contains(*at)))
    }

    /// Whether an `if` may have gone another way in an earlier round of a loop.
    fn varies(&self, chain: &StmtIf) -> bool {
        let mut around = self.static_loops.iter().filter(|it| it.range().contains(chain.start()));
        around.next().is_some_and(|outermost| {
            let changing = syntax::bindings(std::slice::from_ref(outermost));
            let tests = clauses(chain).filter_map(|(test, _)| test);
            let mut words = tests.flat_map(|test| syntax::words(&self.text[test.range()]));
            words.any(|word| changing.iter().any(|(name, _)| *name == word))
        })
    }

    /// Reports `total += row` in a loop that carries none of the locals beside its reused variable.
    fn update(&mut self, name: &'a ExprName, statement: &Stmt, depth: usize) {
        let Some(reuse) = &mut self.reuse else { return };
        let Reuse { variable, header, at, .. } = *reuse;
        if reuse.assigned.insert(&name.id) && depth == reuse.depth && name.id != variable {
            let value = statement.as_assign_stmt().map(|node| syntax::variables(&node.value));
            let is_read = value.is_some_and(|read| read.contains(&&name.id));
            if statement.is_aug_assign_stmt() || is_read && self.mentions(statement, "self") == 0 {
                let found = Match::new(Pattern::LoopVariableReused, variable);
                let local = Local::new(at, State::Unclear);
                self.report(statement.start(), header, found, local, None);
            }
        }
    }

    /// What a region assigns first is its own.
    fn region(&mut self, header: TextRange, walk: impl FnOnce(&mut Self)) {
        let mark = self.trail.len();
        self.regions.push(header);
        walk(self);
        self.regions.pop();
        self.forget(mark);
    }

    /// Like [`Self::rewind`], where nothing is wanted back.
    fn forget(&mut self, mark: usize) {
        for (name, replaced) in self.trail.drain(mark..).rev() {
            match replaced {
                Some(local) => self.locals.insert(name, local),
                None => self.locals.remove(name),
            };
        }
    }

    fn dynamic_for(&mut self, node: &'a StmtFor) {
        let (header, variable) = (loop_header(node), node.target.as_name_expr());
        let earlier = variable.and_then(|name| Some((name, *self.locals.get(name.id.as_str())?)));
        let outer = self.reuse.take();
        // The preprocessor saves the earlier value of the loop's variable, so there must be one.
        if let Some((name, local)) = earlier {
            let unbound = match local.state {
                State::Assigned { depth } => {
                    let (variable, at, assigned) =
                        (name.id.as_str(), local.at, FxHashSet::default());
                    self.reuse = Some(Reuse { variable, header, at, depth, assigned });
                    None
                }
                State::OtherBranch { is_static: true, .. } => {
                    Some((Pattern::LoopVariableOfOtherBranch, None))
                }
                State::Untaken { chain, outcome } => Some((
                    Pattern::LoopVariableOfUntakenBranch,
                    self.needed_outcome(chain, outcome),
                )),
                _ => None,
            };
            if let Some((pattern, test)) = unbound.filter(|_| self.lacks_value(local)) {
                self.report(node.start(), header, Match::new(pattern, &name.id), local, test);
            }
        }
        self.region(header, |this| {
            if let Some(name) = variable.filter(|name| name.id != "_") {
                this.set(&name.id, name.range, State::Assigned { depth: this.regions.len() });
            }
            this.block(&node.body);
        });
        self.reuse = outer;
    }

    /// It may run no round, and releases differ in whether they note what it assigns.
    fn static_loop(&mut self, statement: &'a Stmt, body: &'a [Stmt]) {
        let mark = self.trail.len();
        self.static_loops.push(statement);
        self.block(body);
        self.static_loops.pop();
        let is_over_range = statement.as_for_stmt().and_then(super::static_range).is_some();
        for (name, local) in self.rewind(mark) {
            let is_kept = is_over_range && matches!(local.state, State::Assigned { .. });
            let state = if is_kept { local.state } else { State::Unclear };
            self.put(name, Local { state, proviso: Some(Proviso::OutlivesStaticBlock), ..local });
        }
    }

    /// An `if` with its `elif` and `else` clauses.
    fn chain(&mut self, chain: &'a StmtIf) {
        let (mark, depth, conditions) =
            (self.trail.len(), self.regions.len(), self.conditions.len());
        let (mut escaping, mut previous, mut has_exit) = (Vec::new(), None, false);
        for (index, (test, body)) in clauses(chain).enumerate() {
            let (kind, outer) = (test.map(Test::of), self.regions.len());
            if let (Some(test), Some(kind)) = (test, kind) {
                self.open_clause(test, kind, previous);
            }
            let inner = self.trail.len();
            self.block(body);
            let assigned = self.rewind(inner);
            if let (Some(test), Some(Test::Mixed), true) = (test, kind, outer == depth) {
                self.report_split(chain, test, &assigned);
            }
            if let (Some(last), true) = (self.conditions.last_mut(), kind == Some(Test::Static)) {
                last.1 = false;
            }
            if matches!(
                body.last(),
                Some(
                    Stmt::Return(_)
                        | Stmt::Raise(_)
                        | Stmt::Break(_)
                        | Stmt::Continue(_)
                        | Stmt::Assert(_)
                )
            ) {
                has_exit = true;
            }
            self.close_clause(chain, kind, &assigned);
            if self.regions.len() == depth || kind == Some(Test::Mixed) {
                let is_clear = kind.or(previous) == Some(Test::Static);
                // quack's static copy of the body is noted, but only its dynamic one may run.
                let is_copied = index == 0 && split_by_quack(&chain.test).is_some();
                let escape = |local: Local<'a>| match local.state {
                    _ if is_clear => local,
                    State::Assigned { .. } if is_copied && local.proviso.is_none() => {
                        Local { proviso: Some(Proviso::SplitByQuack), ..local }
                    }
                    _ => Local { state: State::Unclear, ..local },
                };
                escaping
                    .extend(assigned.into_iter().map(|(name, local)| (name, index, escape(local))));
            }
            previous = kind;
        }
        self.forget(mark);
        self.regions.truncate(depth);
        self.conditions.truncate(conditions);
        if has_exit {
            self.last_exit = chain.end();
        }
        self.join(chain, escaping);
    }

    fn open_clause(&mut self, test: &'a Expr, kind: Test, previous: Option<Test>) {
        if kind != Test::Dynamic {
            self.conditions.push((test, true));
        }
        // A dynamic `elif` after a dynamic clause carries what that one does, and nothing more.
        if kind.opens_region() && previous.is_some_and(Test::opens_region) {
            self.regions.pop();
        }
        if kind.opens_region() {
            self.regions.push(test.range());
        }
    }

    /// Leaves what a clause was the first to assign in sight of the later clauses.
    fn close_clause(
        &mut self,
        chain: &'a StmtIf,
        kind: Option<Test>,
        assigned: &[(&'a str, Local<'a>)],
    ) {
        let is_static = match kind {
            Some(Test::Static) => true,
            Some(Test::Dynamic) if !chain.elif_else_clauses.is_empty() => false,
            _ => return,
        };
        for (name, local) in assigned {
            if !self.locals.contains_key(name) && !matches!(local.state, State::Unclear) {
                let depth = self.regions.len();
                let state = State::OtherBranch { chain, depth, is_static };
                self.put(name, Local { state, ..*local });
            }
        }
    }

    /// Sets what is known after an `if`, from what each static clause, by its index, has assigned.
    fn join(&mut self, chain: &'a StmtIf, mut escaping: Vec<(&'a str, usize, Local<'a>)>) {
        escaping.sort_by_key(|(name, ..)| *name);
        let has_else = clauses(chain).last().is_some_and(|(test, _)| test.is_none());
        let count = clauses(chain).count();
        for group in escaping.chunk_by(|a, b| a.0 == b.0) {
            let (name, index, local) = group[0];
            let is_assigned = |one: &(_, _, Local)| matches!(one.2.state, State::Assigned { .. });
            let state = match (group.len(), local.state) {
                (all, _) if all == count && has_else && group.iter().all(is_assigned) => {
                    local.state
                }
                (1, State::Assigned { .. } | State::Untaken { .. })
                    if !self.locals.contains_key(name) =>
                {
                    State::Untaken { chain, outcome: index > 0 }
                }
                _ => State::Unclear,
            };
            self.put(name, Local { state, ..local });
        }
    }

    /// Where quack copies a body, the first copy is another branch to the second.
    fn report_split(&mut self, chain: &StmtIf, test: &Expr, assigned: &[(&str, Local)]) {
        let is_first = |(name, local): &&(&str, Local)| {
            !self.locals.contains_key(name) && matches!(local.state, State::Assigned { .. })
        };
        let first = assigned.iter().filter(is_first).min_by_key(|(_, local)| local.at.start());
        if let (Some((name, local)), Some(split)) = (first, split_by_quack(test))
            && !self.varies(chain)
        {
            let found = Match::new(Pattern::LocalOfOtherBranch, name);
            let found = Match { proviso: Some(Proviso::SplitByQuack), ..found };
            self.report(
                local.at.start(),
                test.range(),
                found,
                *local,
                Some((split.start(), false)),
            );
        }
    }
}

/// The preprocessor notes a name or a flat tuple of names, and no target nested this deep.
const UNNOTED: usize = 2;

/// Each test with its body. To Python, an `else` that holds only an `if` is an `elif`.
fn clauses(chain: &StmtIf) -> impl Iterator<Item = (Option<&Expr>, &[Stmt])> {
    fn continuation(node: &StmtIf) -> Option<&StmtIf> {
        let last = node.elif_else_clauses.last().filter(|clause| clause.test.is_none())?;
        last.body.iter().exactly_one().ok()?.as_if_stmt()
    }
    std::iter::successors(Some(chain), |node| continuation(node)).flat_map(|node| {
        let count = node.elif_else_clauses.len() - usize::from(continuation(node).is_some());
        let others = node.elif_else_clauses[..count].iter();
        let others = others.map(|clause| (clause.test.as_ref(), &clause.body[..]));
        [(Some(&*node.test), &node.body[..])].into_iter().chain(others)
    })
}
