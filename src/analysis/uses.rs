//! What the analysis finds out, for the rules to judge.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use ruff_python_ast::name::Name;
use ruff_text_size::{TextRange, TextSize};
use rustc_hash::FxHashSet;

use super::chunks::Chunks;
use super::targeting::{Gates, ParameterKey};
use super::value::Value;
use super::{Construct, Match};
use crate::api::{Passed, SymbolId};
use crate::packages::EnvSet;
use crate::project::ModuleId;
use crate::snapshots::witnessed::CompileOption;
use crate::snapshots::{CallShape, Catches, Exception, Signature};

/// A module, class or function: code that runs only if other code leads to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Node {
    pub(crate) module: ModuleId,
    /// Where the definition starts. `None` is the module's top level.
    pub(crate) start: Option<TextSize>,
}

impl Node {
    pub(crate) fn top(module: ModuleId) -> Self {
        Self { module, start: None }
    }
}

/// A place in the code. It dereferences to its path condition, which neighbours share.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub(crate) range: TextRange,
    pub(super) condition: Arc<PathCondition>,
}

impl Deref for Site {
    type Target = PathCondition;

    fn deref(&self) -> &PathCondition {
        &self.condition
    }
}

impl DerefMut for Site {
    fn deref_mut(&mut self) -> &mut PathCondition {
        Arc::make_mut(&mut self.condition)
    }
}

/// How a place is reached from the start of its node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PathCondition {
    pub(crate) node: Node,
    pub(crate) reach: EnvSet,
    pub(crate) doubt: Doubt,
    /// Where it is under an ordinary run-time condition.
    pub(crate) conditional: EnvSet,
    pub(crate) caught: Catches,
    /// The part of `caught` for which the handler is not shown to recover.
    pub(crate) unrecovered: Catches,
    /// The part of `unrecovered` for which the handler carries on without the failed code.
    pub(crate) swallowed: Catches,
    pub(crate) guard: Option<Guard>,
}

/// Where something is under a test of the packages that could not be evaluated.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Doubt {
    pub(crate) envs: EnvSet,
    /// One such test, to show the user.
    pub(crate) test: Option<DoubtSource>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct DoubtSource {
    pub(crate) module: ModuleId,
    pub(crate) range: TextRange,
    pub(crate) reason: Reason,
}

/// Why it is not certain that code runs, or that its failure does harm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    /// A test of the packages could not be evaluated.
    Unevaluated,
    /// A handler catches the failure, but may offer nothing better.
    Caught,
    /// A handler catches the failure, and nothing takes the failed code's place.
    Swallowed,
    /// The project guards its own calls of a function that other code can call too.
    OutsideCaller,
    /// Gates keep the declared architectures from the project's own imports of a public module.
    OutsideImporter,
    /// A class has a method that says where it is supported, which its users may ask first.
    SupportQuery,
    /// The function or module is handed to a helper that has a handler.
    HandedToHandler,
    /// It runs only where an optional quack is missing, but code near it needs quack.
    MayNeedQuack,
    /// The file spells an option, but it is not seen which options this call gets.
    UnknownOptions,
    /// No caller in the project fills a `**kwargs`, though another caller could.
    EmptyKeywords,
}

impl Doubt {
    pub(super) fn add(&mut self, other: &Self, within: &EnvSet) {
        if let Some(test) = other.test {
            self.raise(&(&other.envs & within), test);
        }
    }

    pub(super) fn raise(&mut self, envs: &EnvSet, test: DoubtSource) {
        if !envs.is_subset(&self.envs) {
            self.envs |= envs;
            self.test = Some(test);
        }
    }
}

/// The nearest test of the packages on the way to a site.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Guard {
    pub(crate) range: TextRange,
    /// What the test gave. `None` for a handler, or an `assert`.
    pub(crate) outcome: Option<bool>,
    /// Where the test says no, but the DSL traces the branch all the same.
    pub(crate) ignored: EnvSet,
}

#[derive(Clone, Debug)]
pub(crate) struct Use {
    pub(crate) site: Site,
    pub(crate) symbol: SymbolId,
    pub(crate) kind: UseKind,
    /// It grows as the code of one node runs, which is not always from top to bottom.
    pub(crate) order: u32,
}

impl Use {
    pub(crate) fn call(&self) -> Option<&Call> {
        match &self.kind {
            UseKind::Call(call) | UseKind::IndirectCall(call) => Some(call),
            _ => None,
        }
    }

    /// Whether it is a call as it would be if no caller filled the `**kwargs` that it passes on.
    pub(super) fn assumes_empty_keywords(&self) -> bool {
        self.call().is_some()
            && self.site.doubt.test.is_some_and(|test| test.reason == Reason::EmptyKeywords)
    }
}

/// There is one for each dotted name, so the rare kinds are boxed.
#[derive(Clone, Debug)]
pub(crate) enum UseKind {
    Import,
    Read,
    /// A read in a postponed annotation, which some releases evaluate when they trace the function.
    Annotation {
        is_kernel: bool,
    },
    /// `Enum["name"]`, which raises `KeyError`.
    Item,
    /// The name was left `None` or unbound where the symbol is missing, and is used anyway.
    Fallback,
    /// Equal calls share one description.
    Call(Arc<Call>),
    /// A call whose callee or arguments are not written at the site, as in `OPS[kind](a, b)`. No
    /// edit of the site alone can repair it.
    IndirectCall(Arc<Call>),
    /// A call of `cute.compile` is given an option with which the DSL uses another package.
    Option(&'static CompileOption),
    /// The module raises this on purpose while it is imported.
    Refusal(Exception),
    Subclass,
    /// The project replaces this method.
    Override(Box<Replacement>),
    /// One of the project's kernels is called with a keyword that only the DSL could take.
    KernelKeyword(Box<Name>),
    /// Code that some preprocessors cannot read, in the file of a traced function.
    Unreadable(Construct),
    /// A pattern that the front end of some releases refuses.
    Tracing(Box<Match>),
    /// The project assigns to this name, for the whole process.
    Patch,
    /// The project assigns to an attribute of this symbol, by a name that is not known.
    UnknownPatch,
    /// A guard asks whether the name exists.
    Probe,
}

#[derive(Clone, Debug)]
pub(crate) struct Replacement {
    pub(crate) signature: Signature,
    /// The other names that its class defines.
    pub(crate) siblings: Arc<[Name]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub(crate) shape: CallShape,
    /// The arguments whose value is known, counting the positional ones and then the keywords.
    pub(crate) arguments: Vec<(usize, EnvSet, Argument)>,
    /// The symbols within tuples, each after the index of its argument and its own. They are kept
    /// only for a callee that refuses some values.
    pub(crate) items: Vec<(usize, usize, EnvSet, SymbolId)>,
    /// It is in code that the DSL's preprocessor rewrites.
    pub(crate) is_traced: bool,
    /// Where the `functools.partial` that this call goes through, or is, was written.
    pub(crate) partial: Option<(ModuleId, TextRange)>,
}

impl Call {
    /// The symbols that it passes, whole or within a tuple.
    pub(crate) fn symbols(&self) -> impl Iterator<Item = Passed<'_>> + Clone {
        let whole = self.arguments.iter().filter_map(|(index, envs, argument)| match argument {
            Argument::Symbol(id) => Some(Passed { index: *index, item: None, envs, symbol: *id }),
            Argument::Text(_) => None,
        });
        whole.chain(self.items.iter().map(|(index, item, envs, id)| Passed {
            index: *index,
            item: Some(*item),
            envs,
            symbol: *id,
        }))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Argument {
    Text(Name),
    Symbol(SymbolId),
}

/// One node imports, calls or mentions another.
#[derive(Clone, Debug)]
pub(crate) struct Edge {
    pub(crate) site: Site,
    pub(crate) target: Node,
    /// It imports or calls the target, rather than only passing it on.
    pub(crate) runs: bool,
}

/// A method that never runs on instances of a subclass, which has its own and does not call this one.
#[derive(Clone, Copy, Debug)]
pub(super) struct HiddenMethod {
    pub(super) method: Node,
    pub(super) base: Node,
    pub(super) subclass: Node,
}

/// A `def` or `class` statement. The site's node is the one that contains it.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub(crate) site: Site,
    pub(crate) node: Node,
    pub(crate) name: Name,
    pub(crate) is_class: bool,
    pub(super) is_traced: bool,
    pub(super) visibility: Visibility,
}

/// Whether a function can be called in ways that the analysis does not see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Visibility {
    Private,
    /// Its name invites other code to call it.
    Public,
    /// A decorator may have registered it, or a base class may call it.
    Registered,
}

/// A test of the packages, and where it holds.
pub(crate) struct EvaluatedTest {
    pub(crate) module: ModuleId,
    pub(crate) range: TextRange,
    pub(crate) yes: EnvSet,
    pub(crate) no: EnvSet,
    pub(crate) unevaluated: EnvSet,
}

/// A `try` at a top level whose handler only sets flags and placeholders.
pub(super) struct OptionalImport {
    pub(super) module: ModuleId,
    pub(super) body: TextRange,
    /// Where the body breaks.
    pub(super) failing: EnvSet,
    /// What the body and the handlers bind.
    pub(super) names: Vec<Name>,
}

/// A function raises because of what a global holds, or reads a global that is unbound.
pub(super) struct DeadEnd {
    pub(super) site: Site,
    pub(super) name: Name,
}

/// A name that a module exports, from another that was not loaded at the time.
pub(super) struct Offer {
    pub(super) site: Site,
    pub(super) module: ModuleId,
    pub(super) name: Name,
}

#[derive(Default)]
pub(crate) struct Record {
    pub(crate) uses: Chunks<Use>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) definitions: Vec<Definition>,
    /// Modules that stop loading in some environments, with where they finish and where that is in doubt.
    pub(super) completions: Vec<(ModuleId, EnvSet, Doubt)>,
    /// The functions that are handed to `cute.compile`.
    pub(crate) compiled: Vec<Node>,
    /// Attributes that the project may add to objects of the packages' classes.
    pub(crate) added_members: Vec<(ModuleId, Name)>,
    /// Attributes that it assigns on objects of unknown type, which may be the packages' modules.
    pub(crate) stray_names: Vec<(ModuleId, Name)>,
    /// Attributes that are assigned the answer of a guard.
    pub(super) flag_attributes: Vec<(ModuleId, Name)>,
    /// Parameters that some caller hands the answer of a guard.
    pub(super) flags: Vec<(Node, Name)>,
    /// The places that always fail where some package is not installed, as reached there.
    pub(crate) package_needs: Vec<Site>,
    pub(crate) gates: Gates,
    pub(crate) tests: Vec<EvaluatedTest>,
    pub(super) optional_imports: Vec<OptionalImport>,
    pub(super) dead_ends: Vec<DeadEnd>,
    /// Functions and classes that a guard's answer picks from a table.
    pub(super) table_rows: Vec<Node>,
    pub(super) hidden_methods: Vec<HiddenMethod>,
    /// Places that may lead to a function, or to the methods of a class, by a way that is not seen.
    pub(super) possible_calls: Vec<(Site, Node)>,
    /// Functions whose `**kwargs` some caller fills.
    pub(super) filled_keywords: Vec<Node>,
    /// Test files that a `conftest.py` keeps pytest from collecting, and where it does.
    pub(super) uncollected: Vec<(ModuleId, EnvSet)>,
    /// The module whose top level this is the record of.
    pub(super) loaded: Option<ModuleId>,
    pub(super) offers: Vec<Offer>,
    /// Functions that break in some environments, with no handler of their own.
    pub(super) breaking: Vec<Node>,
    /// Functions whose result or effect tells of the packages.
    pub(super) deciding: Vec<Node>,
    /// What methods store in `self` that tells of the packages, or is an object of the project's.
    pub(super) stored_fields: Vec<(Node, Name, Value)>,
    /// Functions outside the seeds that are handed something which tells of the packages.
    pub(super) handed: Vec<Node>,
    /// Modules that guarded code read while it could not load them.
    pub(super) unloaded: Vec<ModuleId>,
    /// The parameters and fields that it read, of which the second pass may learn more.
    pub(super) consulted: Vec<ParameterKey>,
}

impl Record {
    /// Gives back the room that was kept for more.
    pub(super) fn shrunk(mut self) -> Self {
        self.uses.close();
        self.edges.shrink_to_fit();
        self
    }

    /// Keeps one of the calls that get to a function in the same way, with no guard or handler.
    pub(super) fn drop_repeated_calls(&mut self) {
        let mut seen = FxHashSet::default();
        self.edges.retain(|Edge { site, target, runs }| {
            let is_plain =
                site.reach.is_all() && site.doubt.envs.is_empty() && !site.caught.is_any();
            !(*runs && is_plain) || seen.insert((site.node, *target, site.conditional.clone()))
        });
    }

    /// Takes over what outlasts the exploration, but for the definitions.
    pub(super) fn append(&mut self, mut other: Self) {
        self.uses.append(other.uses);
        self.edges.append(&mut other.edges);
        self.completions.append(&mut other.completions);
        self.added_members.append(&mut other.added_members);
        self.compiled.append(&mut other.compiled);
        self.stray_names.append(&mut other.stray_names);
        self.flag_attributes.append(&mut other.flag_attributes);
        self.flags.append(&mut other.flags);
        self.package_needs.append(&mut other.package_needs);
        self.gates.append(&mut other.gates);
        self.tests.append(&mut other.tests);
        self.optional_imports.append(&mut other.optional_imports);
        self.dead_ends.append(&mut other.dead_ends);
        self.table_rows.append(&mut other.table_rows);
        self.hidden_methods.append(&mut other.hidden_methods);
        self.possible_calls.append(&mut other.possible_calls);
        self.filled_keywords.append(&mut other.filled_keywords);
        self.uncollected.append(&mut other.uncollected);
    }

    /// A call that was judged with empty `**kwargs` stands only if the function is called, and no
    /// caller fills them or hands the function on.
    pub(super) fn drop_filled_calls(&mut self) {
        let assuming = self.uses.iter().filter(|one| one.assumes_empty_keywords());
        let assuming: FxHashSet<Node> = assuming.map(|one| one.site.node).collect();
        let stands = |node: &Node| {
            let edges = || self.edges.iter().filter(|edge| edge.target == *node);
            edges().any(|edge| edge.runs)
                && !self.filled_keywords.contains(node)
                && edges().all(|edge| edge.runs || edge.site.node.start.is_none())
        };
        let dropped: FxHashSet<Node> = assuming.into_iter().filter(|node| !stands(node)).collect();
        if !dropped.is_empty() {
            self.uses
                .retain(|one| !one.assumes_empty_keywords() || !dropped.contains(&one.site.node));
        }
    }

    /// A function that a guard picks from a table runs where it is picked, not where it is listed.
    pub(super) fn drop_table_edges(&mut self) {
        let rows: FxHashSet<&Node> = self.table_rows.iter().collect();
        self.edges.retain(|edge| {
            let is_listing = !edge.runs
                && edge.site.reach.is_all()
                && edge.site.node == Node::top(edge.target.module)
                && !edge.site.range.is_empty();
            !is_listing || !rows.contains(&edge.target)
        });
    }

    /// A partial fails when it is called. Its own line is judged only if no call is in sight.
    pub(super) fn drop_called_partials(&mut self) {
        let origin = |one: &Use| match &one.kind {
            UseKind::Call(call) => {
                call.partial.map(|at| (at, at == (one.site.node.module, one.site.range)))
            }
            _ => None,
        };
        let called: FxHashSet<_> =
            self.uses.iter().filter_map(origin).filter(|(_, is_own)| !is_own).collect();
        if !called.is_empty() {
            self.uses.retain(|one| {
                origin(one).is_none_or(|(at, is_own)| !is_own || !called.contains(&(at, false)))
            });
        }
    }
}
