//! Carries what callers know of the architecture into their callees, one call in each round.
//!
//! ```python
//! def attention(q): return _launch(q, hopper=get_device_capability()[0] == 9)
//! def _launch(q, hopper): ...   # runs again, now knowing `hopper`
//! ```

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::arch_reach::ArchReach;
use super::parameters::{ParameterKey, Parameters};
use crate::analysis::demand::{Exploration, GATE_DISTANCE};
use crate::analysis::{Node, Record};
use crate::project::ModuleId;

/// Through how many calls an argument is followed.
const ROUNDS: usize = 5;

/// Runs code again with what its callers give it, until nothing more is learned. With `has_kin`,
/// every test of the architecture is judged, and not only those on the way to a suspect.
pub(super) fn follow_arguments(
    exploration: &mut Exploration,
    mut reach: ArchReach,
    suspects: &[Node],
    has_kin: bool,
) -> ArchReach {
    for _ in 0..ROUNDS {
        let (mut learned, concerned) = rayon::join(
            || Parameters::learn(exploration, &reach, suspects),
            || Concerned::find(exploration, suspects, has_kin),
        );
        // What all callers agree on is known only once all have run.
        if exploration.find_referrers(&learned.owners(&concerned.modules, &concerned.keys)) {
            reach = ArchReach::new(exploration);
            learned = Parameters::learn(exploration, &reach, suspects);
        }
        let changed = exploration.program.learn_parameters(learned);
        let affected = exploration.functions().filter(|(node, record)| {
            concerned.contains(*node, record)
                && record.consulted.iter().any(|it| changed.contains(it))
        });
        let affected = affected.map(|(node, _)| node).collect_vec();
        if affected.is_empty() {
            break;
        }
        exploration.run_again(&affected);
        reach = ArchReach::new(exploration);
    }
    reach
}

/// The code that is worth running again.
struct Concerned {
    /// The modules that pick out architectures, and those in or next to the users of the suspects.
    modules: FxHashSet<ModuleId>,
    /// Those of them of which every function counts.
    whole: FxHashSet<ModuleId>,
    /// The nodes near enough to a suspect to hold its gate.
    near: FxHashSet<Node>,
    /// The parameters and fields that the functions which count have read.
    keys: FxHashSet<ParameterKey>,
}

impl Concerned {
    fn find(exploration: &Exploration, suspects: &[Node], has_kin: bool) -> Self {
        let (project, records) = (exploration.program.project, || exploration.records());
        let homes = || suspects.iter().map(|node| node.module).dedup();
        let mut related = project.leading_to(homes());
        related.extend(homes().flat_map(|home| project.imports_of(home)).map(|it| it.target));

        let users = records().flat_map(|one| &one.uses).map(|at| at.site.node.module).dedup();
        let users: FxHashSet<_> = users.filter(|user| related.contains(user)).collect();
        let edges = records().flat_map(|one| &one.edges);
        let leading = edges.filter(|edge| users.contains(&edge.target.module)).map(|it| &it.site);
        let picking = records().flat_map(|one| &one.gates.comparisons).map(|test| &test.site);
        let others = leading.chain(picking).map(|site| site.node.module);
        let modules: FxHashSet<_> = others.chain(users.iter().copied()).collect();

        let whole = if has_kin { modules.clone() } else { users };
        let near = near(exploration, suspects);
        let mut concerned = Self { modules, whole, near, keys: FxHashSet::default() };
        let counting = exploration.functions().filter(|(node, it)| concerned.contains(*node, it));
        concerned.keys = counting.flat_map(|(_, record)| &record.consulted).copied().collect();
        concerned
    }

    fn contains(&self, function: Node, record: &Record) -> bool {
        let is_near = || {
            let inner = record.definitions.iter().map(|definition| definition.node);
            inner.chain([function]).any(|node| self.near.contains(&node))
        };
        self.whole.contains(&function.module)
            || self.modules.contains(&function.module) && is_near()
    }
}

/// The suspects, and the nodes from which a few calls or mentions lead to one or to its class.
fn near(exploration: &Exploration, suspects: &[Node]) -> FxHashSet<Node> {
    let edges = exploration.records().flat_map(|record| &record.edges);
    let mut referrers = edges.map(|edge| (edge.target, edge.site.node)).into_group_map();
    for definition in exploration.definitions() {
        referrers.entry(definition.node).or_default().push(definition.site.node);
    }
    let mut near: FxHashSet<Node> = suspects.iter().copied().collect();
    let mut latest = suspects.to_vec();
    // Every second step may only go from a method to its class.
    for _ in 0..2 * GATE_DISTANCE {
        let next = latest.iter().filter_map(|node| referrers.remove(node)).flatten();
        latest = next.filter(|node| near.insert(*node)).collect();
    }
    near
}
