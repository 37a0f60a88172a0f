//! Loops and comprehensions. One over known items is unrolled; any other runs once.

use std::sync::Arc;

use ruff_python_ast::{Comprehension, Expr, Stmt, StmtFor, StmtWhile};
use ruff_text_size::{Ranged, TextRange};

use super::Interpreter;
use super::frame::{Loop, PathEnd};
use crate::analysis::model;
use crate::analysis::model::dsl::front_end;
use crate::analysis::value::{Atom, LENGTH_LIMIT, Truth, Value};
use crate::packages::EnvSet;
use crate::syntax;

/// How often unrolling may repeat one statement.
const REPEAT_LIMIT: usize = 256;

/// One pass through a loop's body: where it happens, and with which item.
struct Round {
    truth: Truth,
    item: Value,
}

/// Gives the next round, or `None` after the last.
type Rounds<'r, 'a> = &'r mut dyn FnMut(&mut Interpreter<'a>) -> Option<Truth>;

impl<'a> Interpreter<'a> {
    pub(super) fn for_statement(&mut self, node: &'a StmtFor) {
        let regions = self.open_regions();
        let iterable = match &*node.iter {
            Expr::Call(call) if self.frame().is_traced && model::dsl::is_rewritten_range(call) => {
                self.read_rewritten(&call.func);
                let lists = self.arguments(&call.arguments);
                if let (true, Some((_, arguments))) = (self.is_rewritten(), lists.first())
                    && front_end::dynamic_range(node).is_some()
                {
                    self.open_loop(node, call, arguments);
                }
                match lists.first().map(|(_, arguments)| &arguments.positional[..]) {
                    Some([count]) if count.depends_on_packages => count.map(model::counted_range),
                    _ => Value::UNKNOWN,
                }
            }
            other => self.iterable(other),
        };
        let (rounds, unknown) = self.rounds(&iterable);
        self.widen(&node.body, &unknown);
        let repeats = self.repeats;
        self.repeats *= rounds.len().max(1);
        let mut rounds = rounds.into_iter();
        self.run_loop(&node.body, &node.orelse, node.iter.range(), &mut |this| {
            let Round { truth, item } = rounds.next()?;
            this.assign(&node.target, item);
            Some(truth)
        });
        self.repeats = repeats;
        self.close_regions(regions);
    }

    /// The preprocessor replaces `cutlass.range` in a loop, so it works before the name was added.
    fn read_rewritten(&mut self, callee: &'a Expr) {
        let symbol =
            self.declaration(callee).one().and_then(Atom::symbol).map(|id| &self.timeline[id]);
        let rewritten =
            symbol.filter(|symbol| callee.is_attribute_expr() && !symbol.present.is_empty());
        let envs = rewritten.map_or(EnvSet::ALL, |symbol| !&symbol.absent);
        self.only_in(&envs, |this| this.expression(callee));
    }

    pub(super) fn while_statement(&mut self, node: &'a StmtWhile) {
        let regions = self.open_regions();
        self.open_test(&node.test);
        self.widen(&node.body, &EnvSet::ALL);
        let mut test = Some(&node.test);
        self.run_loop(&node.body, &node.orelse, node.test.range(), &mut |this| {
            Some(this.test(test.take()?))
        });
        self.close_regions(regions);
    }

    fn iterable(&mut self, expression: &'a Expr) -> Value {
        self.expression(expression).flat_map(|_, atom| match atom {
            Atom::Api(id) if model::is_enum(self.timeline, *id) => {
                model::has_some_member(self.timeline, *id)
            }
            Atom::Names(id) => model::has_some_member(self.timeline, *id),
            other => other.clone().into(),
        })
    }

    /// The rounds of a loop, and the environments in which they stand for any number of them.
    fn rounds(&self, iterable: &Value) -> (Vec<Round>, EnvSet) {
        let room = (REPEAT_LIMIT / self.repeats).min(LENGTH_LIMIT);
        let items_of = |atom: &Atom| {
            let items = model::iterate(atom, iterable.depends_on_packages)
                .filter(|items| items.len() <= room)?;
            (iterable.depends_on_packages || items.iter().any(model::could_name_symbol))
                .then_some(items)
        };
        let lists: Vec<_> =
            iterable.parts().map(|(envs, atom)| (envs, atom, items_of(atom))).collect();
        if lists.iter().all(|(_, atom, items)| items.is_none() && **atom != Atom::Opaque) {
            return (vec![Round { truth: Truth::ORDINARY, item: Value::UNKNOWN }], EnvSet::ALL);
        }
        let unknown = EnvSet::union_of(
            lists.iter().filter(|(.., items)| items.is_none()).map(|(envs, ..)| *envs),
        );
        let opaque = iterable.select(|atom| *atom == Atom::Opaque);
        let round = |index: usize| {
            let parts = lists.iter().filter_map(|(envs, atom, items)| match items {
                Some(items) => Some(((*envs).clone(), items.get(index)?.clone())),
                None if index > 0 => None,
                None => Some((
                    (*envs).clone(),
                    if **atom == Atom::Opaque { Atom::Opaque } else { Atom::Unknown },
                )),
            });
            let mut item = Value::per_env(parts);
            item.depends_on_packages = iterable.depends_on_packages;
            let yes = item.select(|_| true);
            let truth = Truth {
                no: !&yes | &unknown,
                opaque: &opaque & &yes,
                yes,
                depends_on_packages: iterable.depends_on_packages,
            };
            Round { truth, item }
        };
        let longest = lists.iter().filter_map(|(.., items)| Some(items.as_ref()?.len())).max();
        ((0..longest.unwrap_or(0).max(1)).map(round).collect(), unknown)
    }

    /// Forgets what a loop's body assigns, since a later round may start with any of it.
    fn widen(&mut self, body: &[Stmt], envs: &EnvSet) {
        if envs.is_empty() {
            return;
        }
        for (name, _) in syntax::bindings(body) {
            if let Some(value) =
                self.frame().scope.get(name).filter(|value| **value != Value::UNKNOWN)
            {
                let widened =
                    Value::join([(&!envs, value), (envs, &value.forgotten())], &EnvSet::EMPTY);
                self.bind(name, widened);
            }
        }
    }

    fn run_loop(
        &mut self,
        body: &'a [Stmt],
        orelse: &'a [Stmt],
        range: TextRange,
        next: Rounds<'_, 'a>,
    ) {
        let mut fork = self.fork();
        let skipped = self.frame().skipped.clone();
        self.frame_mut().loops.push(Loop {
            mark: fork.mark,
            breaks: Vec::new(),
            continues: Vec::new(),
        });
        let mut finished = Vec::new();
        loop {
            let before = self.path_end(fork.mark);
            let Some(truth) = next(self) else { break };
            fork.note(&truth);
            finished.push(PathEnd { reach: &before.reach & &truth.no, ..before });
            let decisions = self.activity.decisions;
            self.enter(&truth, true, range);
            self.block(body);
            fork.depends_on_packages |= self.activity.decisions > decisions && truth.no.is_empty();
            let mut paths = self
                .frame_mut()
                .loops
                .last_mut()
                .map(|open| std::mem::take(&mut open.continues))
                .unwrap_or_default();
            self.complete(&fork, body, &mut paths);
            paths.push(self.path_end(fork.mark));
            self.merge(&fork, paths);
        }
        let mut paths = self.frame_mut().loops.pop().map(|done| done.breaks).unwrap_or_default();
        self.complete(&fork, body, &mut paths);
        self.frame_mut().skipped = skipped;
        finished.push(self.path_end(fork.mark));
        self.merge(&fork, finished);
        self.block(orelse);
        paths.push(self.path_end(fork.mark));
        self.merge(&fork, paths);
    }

    /// `break` or `continue`.
    pub(super) fn leave_round(&mut self, is_break: bool) {
        if self.frame().loops.is_empty() || self.flow.reach.is_empty() {
            return;
        }
        let (reach, doubt) = (std::mem::take(&mut self.flow.reach), self.flow.doubt.clone());
        let frame = self.frame_mut();
        frame.doubted.add(&doubt, &reach);
        frame.skipped |= &reach;
        if let Some(open) = frame.loops.last_mut() {
            let exits = if is_break { &mut open.breaks } else { &mut open.continues };
            exits.push(PathEnd::new(reach, &frame.scope, open.mark, exits.len()));
        }
    }

    /// The list of what a comprehension yields, from the last of `elements`.
    pub(super) fn comprehension(
        &mut self,
        generators: &'a [Comprehension],
        elements: &[&'a Expr],
    ) -> Value {
        let (mark, decisions) = (self.frame().scope.mark(), self.activity.decisions);
        let mut list = Atom::List(Arc::new([])).into();
        self.generate(generators, &[], elements, &EnvSet::EMPTY, &mut list);
        self.frame_mut().scope.rewind(mark);
        list.probed(self.activity.decisions > decisions)
    }

    /// In `unsure`, it is not known how many items get this far.
    fn generate(
        &mut self,
        generators: &'a [Comprehension],
        filters: &'a [Expr],
        elements: &[&'a Expr],
        unsure: &EnvSet,
        list: &mut Value,
    ) {
        if let Some((filter, filters)) = filters.split_first() {
            let truth = self.test(filter);
            let unsure = unsure | &(&truth.yes & &truth.no);
            self.on_side(&truth, true, filter.range(), |this| {
                this.generate(generators, filters, elements, &unsure, list);
            });
        } else if let Some((generator, generators)) = generators.split_first() {
            let iterable = self.iterable(&generator.iter);
            self.activity.decisions += usize::from(iterable.depends_on_packages);
            let (rounds, unknown) = self.rounds(&iterable);
            let (repeats, unsure) = (self.repeats, unknown | unsure);
            self.repeats *= rounds.len().max(1);
            for Round { truth, item } in rounds {
                self.assign(&generator.target, item);
                self.on_side(&truth, true, generator.iter.range(), |this| {
                    this.generate(generators, &generator.ifs, elements, &unsure, list);
                });
            }
            self.repeats = repeats;
        } else {
            let item = elements.iter().fold(Value::UNKNOWN, |_, element| self.expression(element));
            let longer = list.zip(&item, |list, item| {
                model::mutated("append", &[list.clone(), item.clone()], &[])
            });
            let (reach, doubt) = (&self.flow.reach, &self.flow.doubt.envs);
            let paths = [
                (&(!reach | unsure), &*list),
                (reach, &longer),
                (&(unsure & reach), &item.forgotten()),
            ];
            *list = Value::join(paths, doubt);
        }
    }
}
