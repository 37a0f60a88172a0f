//! Guards that stand outside a function's body: its class's constructor, its decorators, and
//! pytest's fixtures and marks.

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_text_size::{Ranged, TextRange};

use super::inlining::FUEL;
use super::{Interpreter, Reading};
use crate::analysis::definitions::{Binding, ClassId, FunctionId};
use crate::analysis::model;
use crate::analysis::uses::{Doubt, DoubtSource, Reason};
use crate::analysis::value::{Arguments, Atom, Value};
use crate::packages::EnvSet;
use crate::project::ModuleId;

/// Methods that have run before any other method of an instance does.
const PREPARERS: [&str; 5] = ["__init__", "__post_init__", "setUp", "setUpClass", "setup_method"];

/// Methods by which a class tells whether it can be used.
const SUPPORT_QUERIES: [&str; 7] = [
    "is_supported",
    "is_available",
    "is_compatible",
    "is_usable",
    "supported",
    "available",
    "supports",
];

/// Where a decorated function gets to be called.
#[derive(Default)]
pub(super) struct DecoratorReach {
    pub(super) reach: EnvSet,
    pub(super) doubt: Doubt,
}

impl Interpreter<'_> {
    /// Runs what must have succeeded for the current function to start.
    pub(super) fn meet_preconditions(&mut self, id: FunctionId) {
        let (function, syntax) = (&self.program[id], self.syntax(id));
        let class = function.owner.filter(|_| function.binding != Binding::Static);
        let mut earlier: Vec<FunctionId> = Vec::new();
        if let Some(class) = class.filter(|_| {
            function.binding != Binding::Class && !PREPARERS.contains(&syntax.name.as_str())
        }) {
            earlier.extend(PREPARERS.iter().filter_map(|name| self.method(class, name)));
            self.doubt_where_unsupported(class, id, syntax.name.range());
            let marks =
                self.program.lineage(class).filter_map(|class| class.members.get("pytestmark"));
            self.flow.reach = marks
                .fold(self.flow.reach.clone(), |reach, marks| reach - &marks.select(model::skips));
        }
        if syntax.name.starts_with("test") {
            earlier.extend(self.automatic_fixtures(id));
            for parameter in &*syntax.parameters {
                self.request_fixture(&parameter.name().id, syntax.name.range());
            }
        }
        for guard in earlier {
            if self.inline_hints(guard).inspects_packages() {
                self.follow(&EnvSet::ALL, guard, &Arguments::ANY, syntax.name.range());
            }
        }
    }

    /// Runs a test's fixture, which may skip the test or give it a part of the packages.
    fn request_fixture(&mut self, name: &Name, range: TextRange) {
        let fixture = self.fixture(name).filter(|id| self.inline_hints(*id).inspects_packages());
        let given = fixture.and_then(|id| self.follow(&EnvSet::ALL, id, &Arguments::ANY, range));
        if let Some(value) = given.filter(Value::has_symbol) {
            self.bind(name, value);
        }
    }

    /// A backend that says where it is supported is normally asked before it is used.
    ///
    /// ```python
    /// class Legacy:
    ///     @classmethod
    ///     def is_supported(cls): return hasattr(cute, "make_fragment")
    /// ```
    fn doubt_where_unsupported(&mut self, class: ClassId, current: FunctionId, range: TextRange) {
        let queries =
            SUPPORT_QUERIES.iter().filter_map(|name| self.method(class, name)).collect_vec();
        for query in queries.into_iter().filter(|query| *query != current) {
            let answer = self
                .inline_hints(query)
                .inspects_packages()
                .then(|| self.answer_apart(query, &Arguments::ANY, range));
            if let Some(answer) = answer.flatten().filter(|answer| answer.one().is_none()) {
                let test = DoubtSource { reason: Reason::SupportQuery, ..self.doubt_source(range) };
                self.flow.doubt.raise(&answer.select(|atom| atom.truth() == Some(false)), test);
            }
        }
    }

    fn method(&self, class: ClassId, name: &str) -> Option<FunctionId> {
        self.program.lineage(class).find_map(|class| class.members.get(name))?.one()?.function()
    }

    fn fixture(&self, name: &str) -> Option<FunctionId> {
        let mut homes = self.fixture_homes();
        homes.find_map(|module| self.defining_global(module, name))?.2.one()?.function()
    }

    /// The fixtures that pytest runs before a test without being asked to.
    fn automatic_fixtures(&self, test: FunctionId) -> impl Iterator<Item = FunctionId> {
        let program = self.program;
        let fixtures = self.fixture_homes().flat_map(move |module| {
            let places = program.project.file(module).tree.outline().autouse.iter();
            places.filter_map(move |at| program.function_around(module, *at))
        });
        fixtures.filter(move |id| [None, program[test].owner].contains(&program[*id].owner))
    }

    fn fixture_homes(&self) -> impl Iterator<Item = ModuleId> {
        [self.module()].into_iter().chain(self.program.project.conftests_above(self.module()))
    }

    /// Applies one of the project's decorators to a stand-in, and calls the result. `None` if the
    /// stand-in was never called, which tells nothing.
    pub(super) fn decorator_reach(
        &mut self,
        decorator: FunctionId,
        range: TextRange,
    ) -> Option<DecoratorReach> {
        let mut trial = Self::new(self.program, self.open, self.phase);
        (trial.reading, trial.has_stand_in) = (Reading::Helper, true);
        // The module's globals may be only in the frame that is running.
        trial.frames = std::mem::take(&mut self.frames);
        let doubts: Vec<_> =
            trial.frames.iter_mut().map(|frame| std::mem::take(&mut frame.doubted)).collect();
        trial.importers = std::mem::take(&mut self.importers);
        trial.record = std::mem::take(&mut self.record);
        trial.fuel = FUEL;

        let stand_in = Arguments { positional: vec![Atom::StandIn.into()], ..Arguments::default() };
        let wrapper =
            trial.follow(&EnvSet::ALL, decorator, &stand_in, range).unwrap_or(Value::UNKNOWN);
        let mut is_known = true;
        for (envs, atom) in wrapper.parts() {
            match atom {
                Atom::Function(wrapper) => {
                    drop(trial.follow(envs, *wrapper, &Arguments::ANY, range));
                }
                Atom::StandIn => trial.call_stand_in(envs),
                Atom::None => {}
                _ => is_known = false,
            }
        }

        self.consulted.get_mut().append(trial.consulted.get_mut());
        (self.frames, self.importers, self.record) = (trial.frames, trial.importers, trial.record);
        self.frames.iter_mut().zip(doubts).for_each(|(frame, doubt)| frame.doubted = doubt);
        trial.decorator_reach.filter(|_| is_known)
    }

    pub(super) fn call_stand_in(&mut self, envs: &EnvSet) {
        let (reach, doubt) = (envs & &self.flow.reach, self.doubt());
        let decorator_reach = self.decorator_reach.get_or_insert_default();
        decorator_reach.doubt.add(&doubt, &(&reach - &decorator_reach.reach));
        decorator_reach.reach |= &reach;
    }
}
