//! The second pass, made only for declared architectures.
//!
//! It runs over a universe that also spans them, and evaluates tests of the architecture. The
//! first pass stays as it is, so that a gate which cannot be evaluated casts no doubt on a break
//! that has nothing to do with it.

mod arch_reach;
mod helpers;
mod parameters;
mod rounds;
mod suspects;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_text_size::TextRange;
use rustc_hash::{FxHashMap, FxHashSet};

use self::arch_reach::{ArchReach, with_outside_importers};
pub(super) use self::parameters::{ParameterKey, Parameters};
use self::rounds::follow_arguments;
pub(super) use self::suspects::PlainResult;
use self::suspects::suspects;
use super::demand::Exploration;
use super::reach::Extent;
use super::uses::Doubt;
use super::value::Value;
use super::{Analysis, Node, Reach, Reason, Record, Seeds, Site, Use};
use crate::api::Timeline;
use crate::gpu::Arch;
use crate::packages::EnvSet;
use crate::project::{ModuleId, Project};

/// Its sets and symbols are those of its own timeline.
pub(crate) struct Targeting {
    pub(crate) timeline: Timeline,
    pub(crate) record: Record,
    reach: ArchReach,
    tests: FxHashSet<(ModuleId, TextRange)>,
    /// For each node, the edges into it, and then its definition.
    ways: FxHashMap<Node, Vec<Way>>,
    /// For each use in declared code, the plain environments in which some target reaches it.
    /// Those in which it takes an import from outside the project are in doubt.
    reached: FxHashMap<(ModuleId, TextRange), Extent>,
}

/// An index into the record.
enum Way {
    Edge(usize),
    Definition(usize),
}

/// What only the second pass records.
#[derive(Default)]
pub(crate) struct Gates {
    pub(crate) comparisons: Vec<Comparison>,
    pub(crate) pins: Vec<Pin>,
    pub(crate) refusals: Vec<TargetRefusal>,
    pub(super) flavored: Vec<FlavoredGate>,
    /// The name of each traced function, as a site in that function.
    pub(crate) traced: Vec<Site>,
    /// The conditions that have to do with the architecture.
    pub(super) tests: Vec<(ModuleId, TextRange)>,
    pub(super) call_arguments: Vec<CallArguments>,
    /// Classes that say what they are for, with where they are not.
    pub(super) presumptions: Vec<(Node, Doubt)>,
}

/// A test that picks out some architectures.
pub(crate) struct Comparison {
    pub(crate) site: Site,
    pub(crate) matched: EnvSet,
    /// It asks whether the architecture is past them.
    pub(crate) is_beyond: bool,
}

/// A gate whose answer for one architecture differs between environments.
pub(super) struct FlavoredGate {
    pub(super) node: Node,
    pub(super) range: TextRange,
    /// Where it is true, and where it is false.
    pub(super) sides: [EnvSet; 2],
}

/// A statement that raises for an architecture behind such a gate.
pub(crate) struct TargetRefusal {
    pub(crate) site: Site,
    /// Where the gate lets that architecture through.
    pub(crate) accepted: EnvSet,
}

/// A compilation for a target of its own.
pub(crate) struct Pin {
    pub(crate) site: Site,
    pub(super) kernel: Option<Node>,
    pub(crate) target: Arch,
}

/// The arguments of one call, or one assignment to an attribute.
pub(super) struct CallArguments {
    pub(super) site: Site,
    /// Each with the function or class that it belongs to, unless it may be any object's.
    pub(super) values: Vec<(Option<Node>, Name, Value)>,
}

impl Gates {
    pub(super) fn append(&mut self, other: &mut Self) {
        self.comparisons.append(&mut other.comparisons);
        self.pins.append(&mut other.pins);
        self.refusals.append(&mut other.refusals);
        self.traced.append(&mut other.traced);
        self.tests.append(&mut other.tests);
        self.call_arguments.append(&mut other.call_arguments);
        self.presumptions.append(&mut other.presumptions);
    }
}

impl Targeting {
    pub(super) fn run(
        project: &Project,
        timeline: &Timeline,
        first_pass: &Analysis,
        plain: &PlainResult,
    ) -> Self {
        let Analysis { architectures, seeded, explored, .. } = first_pass;
        let timeline = timeline.spanning(architectures);
        let focus = timeline.universe().with_every_target(plain.envs.base());
        // A test that forgets a member of a family is a finding in any file.
        let has_kin = architectures
            .iter()
            .tuple_combinations()
            .any(|(a, b)| a.family() == b.family() && a.capability() != b.capability());
        // A user's gates are often far from the functions that name a package, so all of it runs.
        let all = || project.files().map(|(id, _)| id).collect();
        let seeds = &Seeds::whole(if has_kin { all() } else { seeded.clone() });
        let mut exploration = Exploration::new(project, &timeline, seeds, &focus);
        exploration.load_subclasses();
        exploration.run_seeds();
        exploration.run_nodes(explored);

        let suspects = suspects(project, &timeline, &exploration.records().collect_vec(), plain);
        exploration.find_gates(&suspects);
        let reach = ArchReach::new(&exploration);
        // Later rounds assume more about the callers than may excuse a break.
        let reached = reached_uses(&exploration, &reach, &suspects);
        let reach = follow_arguments(&mut exploration, reach, &suspects, has_kin);
        let mut record = exploration.finish();
        record.drop_called_partials();
        let tests = record.gates.tests.drain(..).collect();
        let mut ways: FxHashMap<Node, Vec<Way>> = FxHashMap::default();
        for (at, edge) in record.edges.iter().enumerate() {
            ways.entry(edge.target).or_default().push(Way::Edge(at));
        }
        for (at, definition) in record.definitions.iter().enumerate() {
            ways.entry(definition.node).or_default().push(Way::Definition(at));
        }
        Self { timeline, record, reach, tests, ways, reached }
    }

    pub(crate) fn is_gate(&self, module: ModuleId, test: TextRange) -> bool {
        self.tests.contains(&(module, test))
    }

    /// A place from which some of `envs` get to a node: under a gate, if there is one.
    pub(crate) fn way_to(&self, node: Node, envs: &EnvSet) -> Option<&Site> {
        let sites = self.ways.get(&node)?.iter().map(|way| match way {
            Way::Edge(at) => &self.record.edges[*at].site,
            Way::Definition(at) => &self.record.definitions[*at].site,
        });
        let open =
            sites.filter(|site| site.node != node && self.reach.possible(site).intersects(envs));
        open.min_by_key(|site| {
            !site.guard.as_ref().is_some_and(|guard| self.is_gate(site.node.module, guard.range))
        })
    }

    /// Whether some call of a function stands under a handler.
    pub(crate) fn is_tried(&self, function: Node) -> bool {
        let mut ways = self.ways.get(&function).into_iter().flatten();
        ways.any(|way| matches!(way, Way::Edge(at) if self.record.edges[*at].site.caught.is_any()))
    }

    /// Where a site is compiled for a declared architecture.
    pub(crate) fn extent(&self, site: &Site) -> Extent {
        self.reach.of(site)
    }

    /// Whether the site has a declaration, rather than being called from code that has one.
    pub(crate) fn is_declared(&self, site: &Site) -> bool {
        self.reach.declaration(site).is_some()
    }

    /// Takes from a use of the first pass the environments where gates keep every target away.
    pub(super) fn narrow(&self, one: &mut Use, plain: &Reach) {
        let Some(reached) = self.reached.get(&(one.site.node.module, one.site.range)) else {
            return;
        };
        // This pass does not look behind a handler that swallows a break, so it says nothing there.
        let Extent { possible, certain, doubted_by } = plain.of(&one.site);
        let is_swallowed = doubted_by.is_some_and(|source| source.reason == Reason::Swallowed);
        let unjudged = if is_swallowed { possible - &certain } else { EnvSet::EMPTY };
        one.site.reach &= &(&reached.possible | &unjudged);
        if let Some(test) = reached.doubted_by {
            one.site.doubt.raise(&(&reached.possible - &reached.certain - &unjudged), test);
        }
    }
}

fn reached_uses(
    exploration: &Exploration,
    reach: &ArchReach,
    suspects: &[Node],
) -> FxHashMap<(ModuleId, TextRange), Extent> {
    let universe = exploration.program.timeline.universe();
    let open = with_outside_importers(exploration);
    let mut reached: FxHashMap<_, Extent> = FxHashMap::default();
    let mut projections = FxHashMap::default();
    let sites = exploration.records().flat_map(|record| &record.uses).map(|at| &at.site);
    for site in sites.filter(|site| suspects.binary_search(&site.node).is_ok()) {
        let Some(declared) = reach.declaration(site) else { continue };
        let mut plain = |envs: &EnvSet| {
            let known = projections.entry(envs & &declared.envs);
            known.or_insert_with_key(|envs| universe.project(envs)).clone()
        };
        let (certain, widest) = (plain(&reach.gated.of(site).possible), open.of(site));
        let possible = plain(&widest.possible) | &certain;
        let doubted_by = open.of_node(site.node).doubted_by.or(widest.doubted_by);
        let known = reached.entry((site.node.module, site.range)).or_default();
        *known = known.or(&Extent { possible, certain, doubted_by });
    }
    reached
}
