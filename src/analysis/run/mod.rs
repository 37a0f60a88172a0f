//! The interpreter. It walks code once, for all environments together.

mod answers;
mod arguments;
mod assignments;
mod attributes;
mod branches;
mod call_arguments;
mod calls;
mod checkpoint;
mod classes;
mod exceptions;
mod expressions;
mod flavored_gates;
mod frame;
mod functions;
mod gates;
mod handing_on;
mod handlers;
mod imports;
mod indirect;
mod inlining;
mod loops;
mod members;
mod names;
mod options;
mod preconditions;
mod probes;
mod refusals;
mod statements;
mod tracing;
mod try_frames;

use std::cell::{Cell, RefCell};
use std::ops::AddAssign;
use std::sync::Arc;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_text_size::TextRange;

pub(super) use self::answers::PastCalls;
pub(super) use self::members::Stores;

use self::answers::InlineStats;
use self::frame::{Flow, Frame};
use self::preconditions::DecoratorReach;
use self::try_frames::{Protection, TryFrame};
use super::definitions::{Function, FunctionId};
use super::program::{Open, Program};
use super::scope::Scope;
use super::targeting::ParameterKey;
use super::uses::{Doubt, DoubtSource, PathCondition, Reason};
use super::value::{Atom, Value};
use super::{Edge, Node, Record, Site, Use, UseKind};
use crate::api::{SymbolId, Timeline};
use crate::packages::{EnvSet, PerEnv, covered};
use crate::project::ModuleId;
use crate::snapshots::Exception;

pub(super) struct Interpreter<'a> {
    program: &'a Program<'a>,
    timeline: &'a Timeline,
    open: Open<'a>,
    phase: Phase,
    flow: Flow,
    /// The last is the current one. Those before it are enclosing scopes, or callers.
    frames: Vec<Frame<'a>>,
    /// The open `try` statements, outermost first.
    try_frames: Vec<TryFrame>,
    /// Where the current helper has raised on purpose, or into a handler.
    diverted: EnvSet,
    /// It is trying a decorator on [`Atom::StandIn`].
    has_stand_in: bool,
    /// Where the stand-in has been called.
    decorator_reach: Option<DecoratorReach>,
    reading: Reading,
    activity: Activity,
    /// How many more statements the helpers of the current call may run.
    fuel: usize,
    inline_stats: InlineStats,
    /// How many times the current statement runs, because the loops around it were unrolled.
    repeats: usize,
    record: Record,
    /// What it has asked [`Self::learned`] about, so that it is run again only if that changes.
    consulted: RefCell<Vec<ParameterKey>>,
    last_condition: Cell<Option<Arc<PathCondition>>>,
    /// Functions that were defined, and whose bodies are still to run.
    defined: Vec<FunctionId>,
    /// The modules that are waiting for this one to be imported, with their globals so far.
    importers: Vec<(ModuleId, Scope)>,
    /// What escapes from the top level: breaks, and deliberate raises.
    breaks: PerEnv<Exception>,
    raises: PerEnv<Exception>,
    /// Where it has needed a package that is not installed, with no handler.
    lacks_package: EnvSet,
    /// The statements of the top level that may raise on purpose.
    refusals: Vec<(Site, Exception)>,
}

/// A later phase may start an earlier one's kind of work, but never the reverse, so no answer
/// depends on which thread asked first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    TopLevels,
    /// Runs an `__init__`, to see what it stores.
    Constructor,
    /// Runs another function, to see what it stores.
    Stores,
    Bodies,
}

/// Why an expression is being evaluated.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Code,
    /// A helper that is followed for its answer. Its own uses are recorded when its body runs.
    Helper,
    /// An annotation that Python evaluates. It keeps no definition alive.
    Annotation,
    /// A postponed annotation of a traced function.
    Postponed {
        function: Node,
        is_kernel: bool,
    },
    /// Something that Python does not evaluate here, read only for what it declares.
    Declaration,
}

/// Counters that are compared before and after some code, to learn what kind of code it was.
#[derive(Clone, Copy, Default)]
struct Activity {
    /// Uses of the packages, and of values worked out from them.
    touches: usize,
    /// Branches that the packages decided.
    decisions: usize,
    /// Calls that could raise anything: into the packages, and elsewhere.
    package_calls: usize,
    other_calls: usize,
    /// Calls of another library that may raise if the packages are not as it is told.
    assertions: usize,
}

impl Activity {
    /// Whether the code since then had nothing to do with the packages.
    fn is_untouched_since(self, before: Self) -> bool {
        (self.touches, self.decisions) == (before.touches, before.decisions)
    }
}

impl AddAssign for Activity {
    fn add_assign(&mut self, more: Self) {
        self.touches += more.touches;
        self.decisions += more.decisions;
        self.package_calls += more.package_calls;
        self.other_calls += more.other_calls;
        self.assertions += more.assertions;
    }
}

impl<'a> Interpreter<'a> {
    fn new(program: &'a Program<'a>, open: Open<'a>, phase: Phase) -> Self {
        Self {
            program,
            timeline: program.timeline,
            open,
            phase,
            flow: Flow::default(),
            frames: Vec::new(),
            try_frames: Vec::new(),
            diverted: EnvSet::EMPTY,
            has_stand_in: false,
            decorator_reach: None,
            reading: Reading::Code,
            activity: Activity::default(),
            fuel: 0,
            inline_stats: InlineStats::default(),
            repeats: 1,
            record: Record::default(),
            consulted: RefCell::default(),
            last_condition: Cell::new(None),
            defined: Vec::new(),
            importers: Vec::new(),
            breaks: Vec::new(),
            raises: Vec::new(),
            lacks_package: EnvSet::EMPTY,
            refusals: Vec::new(),
        }
    }

    /// Runs a module's top level, unless that has been done.
    pub(super) fn load(program: &'a Program<'a>, module: ModuleId) {
        Self::new(program, None, Phase::TopLevels).run_module(module);
    }

    /// Runs a function with unknown arguments, and then the functions that it defines.
    pub(super) fn run_body(program: &Program, function: FunctionId) -> Record {
        let Function { node, range, tracing, .. } = &program[function];
        // Kernels are long, and no other code asks for their bodies.
        let is_helper = tracing.is_none() && !program.is_large;
        let tree = &program.project.file(node.module).tree;
        let parsed = if is_helper { None } else { tree.parse_apart(range.start()) };
        let open = parsed.as_ref().map(|statement| (node.module, statement));
        let mut interpreter = Interpreter::new(program, open, Phase::Bodies);
        if parsed.is_some() && tracing.is_none() && !program.is_too_long(function) {
            // This spares its callers from parsing it again.
            interpreter.learn_body_hints(function);
        }
        interpreter.defined.push(function);
        while let Some(next) = interpreter.defined.pop() {
            interpreter.flow = Flow::default();
            let frame = interpreter.run_function(next, None);
            interpreter.note_returned_objects(&frame);
            interpreter.note_stored_fields(*node, &frame);
            if tracing.is_none() && interpreter.tells_of_packages(next, &frame) {
                interpreter.record.deciding.push(*node);
            }
        }
        let breaks = covered(&interpreter.breaks).intersects(&program.focus);
        interpreter.record.breaking.extend(breaks.then_some(*node));
        interpreter.record.consulted = interpreter.take_consulted();
        // A kernel calls the same few helpers over and over. Elsewhere, a patch may lie between calls.
        if tracing.is_some() {
            interpreter.record.drop_repeated_calls();
        }
        interpreter.record.shrunk()
    }

    fn note_stored_fields(&mut self, method: Node, frame: &Frame) {
        let is_object = |atom: &Atom| matches!(atom, Atom::Class(_) | Atom::Instance(_));
        for (name, value) in frame.scope.names.iter().filter(|_| frame.has_fields) {
            if let Some(field) = name.strip_prefix("self.")
                && (value.tells_of_packages() || value.any(is_object))
            {
                self.record.stored_fields.push((method, field.into(), value.clone()));
            }
        }
    }

    /// What the second pass has learned of a parameter or a field.
    fn learned(&self, owner: Option<Node>, name: &str) -> Option<&'a Value> {
        self.is_targeting().then(|| {
            self.consulted.borrow_mut().push(ParameterKey::of(owner, name));
            self.program.parameters.get(owner, name)
        })?
    }

    fn take_consulted(&self) -> Vec<ParameterKey> {
        self.consulted.take().into_iter().sorted_unstable().dedup().collect()
    }

    /// Whether the callers of a function that has just run may learn something of the packages: from
    /// what it returns or stores, or from where it raises.
    fn tells_of_packages(&mut self, function: FunctionId, frame: &Frame) -> bool {
        let returning = EnvSet::union_of(frame.returns.iter().map(|end| &end.path.reach));
        let returning = self.timeline.universe().ignoring_presence(&returning);
        let is_stored = |name: &Name| name.contains('.') || frame.shared.contains(name);
        let result = frame.result(&EnvSet::EMPTY);
        result.tells_of_packages() && !self.is_handle(&result)
            || result.any(|atom| self.program.is_user_module(atom))
            || frame
                .scope
                .names
                .iter()
                .any(|(name, value)| is_stored(name) && value.tells_of_packages())
            || self.activity.decisions > 0
                && (!returning.is_all() || !frame.doubted.envs.is_empty())
            || {
                let declared = self.declared_result(function);
                declared.has_symbol() && !self.is_handle(&declared)
            }
    }

    /// Whether a value is an object of a further package that has any attribute, such as a library
    /// that tvm-ffi has loaded. A large project passes those everywhere, and no use of one can be judged.
    fn is_handle(&self, value: &Value) -> bool {
        let is_handle = |atom: &Atom| {
            atom.symbol().is_some_and(|id| {
                !self.timeline.entry(id).is_base() && self.timeline.answers_any_name(id)
            })
        };
        value.any(is_handle) && !value.any(|atom| !is_handle(atom) && *atom != Atom::Unknown)
    }

    fn frame(&self) -> &Frame<'a> {
        self.frames.last().expect("code runs in a frame")
    }

    fn frame_mut(&mut self) -> &mut Frame<'a> {
        self.frames.last_mut().expect("code runs in a frame")
    }

    fn module(&self) -> ModuleId {
        self.frame().node.module
    }

    fn is_recording(&self) -> bool {
        !matches!(self.reading, Reading::Helper | Reading::Declaration)
    }

    /// Evaluates in another way of reading, unless nothing is being recorded already.
    fn read_as<T>(&mut self, reading: Reading, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.reading;
        if outer == Reading::Code || reading == Reading::Declaration || outer == Reading::Annotation
        {
            self.reading = reading;
        }
        let result = work(self);
        self.reading = outer;
        result
    }

    fn doubt(&self) -> Doubt {
        let mut doubt = self.flow.doubt.clone();
        self.frames.iter().for_each(|frame| doubt.add(&frame.doubted, &EnvSet::ALL));
        doubt
    }

    /// Puts the rest of the function in doubt, after a call that may raise in `envs`.
    fn suspect(&mut self, envs: &EnvSet, range: TextRange) {
        let (envs, test) = (envs & &self.flow.reach, self.doubt_source(range));
        self.frames.iter_mut().for_each(|frame| frame.doubted.raise(&envs, test));
    }

    fn doubt_source(&self, range: TextRange) -> DoubtSource {
        DoubtSource { module: self.module(), range, reason: Reason::Unevaluated }
    }

    /// The current place, as reached in `envs`.
    fn site(&self, envs: &EnvSet, range: TextRange) -> Site {
        let frame = self.frame();
        let Protection { caught, unrecovered, swallowed } = self.protection();
        let condition = PathCondition {
            node: frame.node,
            reach: self.program.narrow(frame.node.module, range, &(envs & &self.flow.reach)),
            doubt: self.doubt(),
            conditional: &self.flow.conditional | &frame.returned | &frame.skipped,
            caught,
            unrecovered,
            swallowed,
            guard: self.flow.guard.clone(),
        };
        let last = self.last_condition.take().filter(|last| **last == condition);
        let condition = last.unwrap_or_else(|| Arc::new(condition));
        self.last_condition.set(Some(condition.clone()));
        Site { range, condition }
    }

    fn record_use(&mut self, envs: &EnvSet, range: TextRange, symbol: SymbolId, kind: UseKind) {
        self.activity.touches += 1;
        if !self.is_recording() {
            return;
        }
        let mut site = self.site(envs, range);
        let kind = match (self.reading, kind) {
            (Reading::Postponed { function, is_kernel }, UseKind::Read) => {
                site.node = function;
                UseKind::Annotation { is_kernel }
            }
            (Reading::Postponed { .. }, _) => return,
            (_, kind) => kind,
        };
        self.push_use(site, symbol, kind);
    }

    fn push_use(&mut self, site: Site, symbol: SymbolId, kind: UseKind) {
        let order = self.record.uses.last_pushed().map_or(0, |last| last.order + 1);
        self.record.uses.push(Use { site, symbol, kind, order });
    }

    /// An edge that no environment takes still counts if a guard shut it: its target is then no
    /// entry point. Code that is dead for another reason, such as `TYPE_CHECKING`, says nothing.
    fn record_edge(&mut self, site: Site, target: Node, runs: bool) {
        if self.reading == Reading::Code
            && (!site.reach.is_empty() || site.guard.is_some() || !self.flow.reach.is_empty())
        {
            self.record.edges.push(Edge { site, target, runs });
        }
    }

    /// Notes the project's functions and classes that a value hands on.
    fn mention(&mut self, value: &Value, range: TextRange) {
        if self.reading != Reading::Code {
            return;
        }
        for (envs, atom) in value.parts() {
            if let Some(target) = self.program.node_of(atom) {
                self.record_edge(self.site(envs, range), target, false);
            }
        }
    }
}
