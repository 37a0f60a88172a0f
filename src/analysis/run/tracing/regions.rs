//! Patterns in dynamic control flow: what a region carries, and the header of a loop.

use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, ExprAttribute, ExprCall, ExprSubscript, StmtFor};
use ruff_text_size::{Ranged, TextRange};

use super::Made;
use crate::analysis::definitions::FunctionId;
use crate::analysis::model::dsl::front_end::objects::{self, Access};
use crate::analysis::model::dsl::front_end::{Match, Pattern, Test, loop_header, values};
use crate::analysis::run::Interpreter;
use crate::analysis::scope::Mark;
use crate::analysis::value::{Arguments, Atom, Value};
use crate::packages::EnvSet;
use crate::snapshots::CallShape;
use crate::syntax::{self, Nodes};

/// An open dynamic `if` or loop.
pub(super) struct Region<'a> {
    header: TextRange,
    /// The environments that enter it, and the point that the scope's trail had come to.
    reach: EnvSet,
    mark: Mark,
    for_loop: Option<&'a StmtFor>,
}

impl<'a> Interpreter<'a> {
    pub(in crate::analysis::run) fn open_regions(&self) -> usize {
        self.frame().matching.regions.len()
    }

    pub(in crate::analysis::run) fn close_regions(&mut self, kept: usize) {
        self.frame_mut().matching.regions.truncate(kept);
    }

    fn open_region(&mut self, header: TextRange, for_loop: Option<&'a StmtFor>) {
        let (reach, mark) = (self.flow.reach.clone(), self.frame().scope.mark());
        self.frame_mut().matching.regions.push(Region { header, reach, mark, for_loop });
    }

    /// Opens a region if the test of an `if` or a `while` makes one.
    pub(in crate::analysis::run) fn open_test(&mut self, test: &Expr) {
        if self.is_rewritten() && Test::of(test).opens_region() {
            self.open_region(test.range(), None);
        }
    }

    /// Matches the header of a dynamic loop, and opens its region.
    pub(in crate::analysis::run) fn open_loop(
        &mut self,
        node: &'a StmtFor,
        call: &'a ExprCall,
        arguments: &Arguments,
    ) {
        let mut bounds = arguments.positional.iter().filter_map(Value::one);
        if bounds.any(|bound| values::is_int64(self.timeline, bound)) {
            self.record_match(&EnvSet::ALL, call.range(), Match::new(Pattern::LoopBoundInt64, ""));
        }
        self.match_spread(call, &Match::new(Pattern::LoopStarredBounds, ""), &EnvSet::EMPTY);
        if self.text()[call.func.range()].ends_with("range_dynamic") {
            let found = Match::new(Pattern::LoopRangeDynamic, "");
            self.record_match(&EnvSet::ALL, call.range(), found);
        }
        for name in call.arguments.keywords.iter().filter_map(|keyword| keyword.arg.as_ref()) {
            let Some(pattern) = values::loop_keyword(name) else { continue };
            let envs = if pattern == Pattern::LoopKeyword {
                let keywords = vec![name.as_str().into()];
                let shape = CallShape { positional: 1, keywords, star: false, double_star: false };
                self.timeline.rejecting(values::range_class(self.timeline), &shape)
            } else {
                EnvSet::ALL
            };
            self.record_match(&envs, name.range, Match::new(pattern, name));
        }
        self.open_region(loop_header(node), Some(node));
    }

    /// The target of an assignment.
    pub(super) fn match_write(&mut self, target: &'a Expr) {
        match target {
            _ if self.open_regions() == 0 => {}
            Expr::Tuple(node) => node.iter().for_each(|target| self.match_write(target)),
            Expr::Attribute(_) | Expr::Subscript(_) => {
                let owners = std::iter::successors(Some(target), |part| match part {
                    Expr::Attribute(node) => Some(&node.value),
                    Expr::Subscript(node) => Some(&node.value),
                    _ => None,
                });
                if let Some(Expr::Name(name)) = owners.last() {
                    self.match_carried(&name.id, Access::Write, target.range());
                }
            }
            _ => {}
        }
    }

    /// The callee of `name.method()` or `name.field.method()`, within a region.
    pub(super) fn match_method(&mut self, method: &'a ExprAttribute) {
        let owners =
            std::iter::successors(Some(&*method.value), |it| Some(&it.as_attribute_expr()?.value));
        let Some(Expr::Name(name)) = owners.last() else { return };
        if !Access::Call.carries(&name.id)
            || self.match_carried(&name.id, Access::Call, method.range)
        {
            return;
        }
        let matching = &self.frame().matching;
        let Some(&(at, made)) = matching.made.get(&name.id) else { return };
        let Some(region) = matching.regions.iter().position(|it| it.header.start() > at) else {
            return;
        };
        let found = match made {
            // The class of a struct is often passed in, so that only its use shows what it is.
            Made::Allocation if method.value.is_attribute_expr() => {
                objects::is_field_method(&method.attr)
                    .then(|| Match::new(Pattern::StructCalled, &name.id))
            }
            // The values do not follow an instance of a named tuple.
            Made::Instance(class) => objects::carried(self.program, class, &name.id, Access::Call)
                .filter(|found| found.pattern == Pattern::NamedTupleCalled),
            _ => None,
        };
        if let Some(found) = found {
            self.record_carried(region, found, method.range);
        }
    }

    /// Returns whether the variable holds an instance of one of the project's classes.
    fn match_carried(&mut self, name: &'a Name, access: Access, range: TextRange) -> bool {
        let Some(&Atom::Instance(class)) = self.frame().scope.get(name).and_then(Value::one) else {
            return false;
        };
        let matching = &mut self.frame_mut().matching;
        let innermost = matching.regions.last().map(|it| it.header.start()).unwrap_or_default();
        if matching.carried.insert((innermost, name, access))
            && let Some(found) = objects::carried(self.program, class, name, access)
        {
            // The outermost region that the variable has entered with this value fails first.
            let frame = self.frame();
            let is_entered = |region: &Region| !frame.scope.since(region.mark).contains_key(name);
            if let Some(index) = frame.matching.regions.iter().position(is_entered) {
                self.record_carried(index, found, range);
            }
        }
        true
    }

    /// The preprocessor decides what a region carries from its text, so no guard within it helps.
    fn record_carried(&mut self, region: usize, found: Match, access: TextRange) {
        let Region { header, reach, .. } = &self.frame().matching.regions[region];
        let mut site = self.site(&EnvSet::ALL, *header);
        site.reach = self.program.narrow(self.module(), *header, reach);
        site.guard = site.guard.take().filter(|guard| guard.range.end() <= header.start());
        self.push_match(site, found.with_other(access, "it is carried because of"));
    }

    /// A call, within a region, of a function that was defined before it.
    pub(super) fn match_closure(&mut self, id: FunctionId, range: TextRange) {
        let (function, frame) = (&self.program[id], self.frame());
        let is_later = |region: &Region| region.header.start() >= function.range.end();
        let is_function = |value: &Value| matches!(value.one(), Some(Atom::Function(_)));
        let Some(closure) = function.closure.as_ref().filter(|closure| {
            frame.scope.get(&function.name).is_some()
                && frame.matching.regions.iter().any(is_later)
                && closure.names.values().any(is_function)
        }) else {
            return;
        };
        let syntax = self.syntax(id);
        let own = syntax::bindings(&syntax.body);
        let names = Nodes::of(&syntax.body).expressions.into_iter().filter_map(Expr::as_name_expr);
        let free = names.map(|name| &name.id).filter(|name| {
            !syntax.parameters.includes(name) && own.iter().all(|(bound, _)| bound != name)
        });
        let captured: Vec<_> = free.filter_map(|name| closure.names.get(name)).collect();
        if !captured.is_empty() && captured.into_iter().all(is_function) {
            let found = Match::new(Pattern::ClosureOfFunction, &function.name);
            self.record_match(&EnvSet::ALL, range, found);
        }
    }

    /// `sizes[i]`, where the container is known to be a list or a tuple.
    pub(in crate::analysis::run) fn match_index(&mut self, node: &ExprSubscript) {
        let (Expr::Name(index), true) = (&*node.slice, self.is_rewritten()) else { return };
        let mut loops = self.frame().matching.regions.iter().rev().filter_map(|it| it.for_loop);
        let is_its = |it: &&StmtFor| it.target.as_name_expr().is_some_and(|it| it.id == index.id);
        let Some(for_loop) = loops.find(is_its) else { return };
        let is_shadowing = |one: &Expr| match one {
            Expr::Name(name) => name.id == index.id && !name.ctx.is_load(),
            Expr::Lambda(lambda) => lambda.range.contains(node.start()),
            _ => false,
        };
        if !Nodes::of(&for_loop.body).expressions.into_iter().any(is_shadowing) {
            let found = Match::new(Pattern::ListIndexedByLoop, &self.text()[node.value.range()]);
            let found = found.with_other(loop_header(for_loop), "the loop is at");
            self.record_match(&EnvSet::ALL, node.range, found);
        }
    }
}
