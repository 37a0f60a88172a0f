//! Learns the parameters and fields that have to do with the architecture, from what the project
//! gives them.

use std::hash::BuildHasher;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::arch_reach::ArchReach;
use crate::analysis::Node;
use crate::analysis::demand::Exploration;
use crate::analysis::model::hardware;
use crate::analysis::program::Program;
use crate::analysis::value::{Atom, Value};
use crate::arch::names;
use crate::packages::{EnvSet, PerEnv, add_to};
use crate::project::ModuleId;

/// By name, then by the function or class that has it. `None` is an attribute of any object.
#[derive(Default)]
pub(in crate::analysis) struct Parameters(FxHashMap<Name, FxHashMap<Option<Node>, Value>>);

/// Stands for one of them. Two that share a key only cost a needless run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::analysis) struct ParameterKey(u64);

impl ParameterKey {
    pub(in crate::analysis) fn of(owner: Option<Node>, name: &str) -> Self {
        Self(FxBuildHasher.hash_one((owner, name)))
    }
}

/// All that is given to one of them.
#[derive(Default)]
struct ObservedValues {
    atoms: PerEnv<Atom>,
    /// Some of it is worked out from the architecture, rather than chosen under a gate.
    is_derived: bool,
}

impl Parameters {
    pub(super) fn learn(exploration: &Exploration, reach: &ArchReach, suspects: &[Node]) -> Self {
        let Program { project, timeline, .. } = exploration.program;
        let targets: Vec<_> = timeline.universe().targets().map(|(_, envs)| envs).collect();
        let all = exploration.records().flat_map(|record| &record.gates.call_arguments);
        let all = all.flat_map(|given| {
            let caller = given.site.node.module;
            let counts = move |owner: &Option<Node>| {
                owner.map_or(!project.is_auxiliary(caller), |owner| {
                    project.binds(caller, owner.module)
                })
            };
            given
                .values
                .iter()
                .filter(move |(owner, ..)| counts(owner))
                .map(|one| (&given.site, one))
        });

        let mut wanted: FxHashMap<(Option<Node>, &Name), ObservedValues> = FxHashMap::default();
        let mut stores = FxHashMap::default();
        for (site, (owner, name, value)) in all.clone() {
            // A function that sets an attribute on two sides of a gate makes it depend on that.
            let mut is_forked = || {
                let first: &EnvSet = stores.entry((site.node, name)).or_insert(&site.reach);
                *first != site.reach
                    && targets
                        .iter()
                        .any(|target| target.intersects(first) != target.intersects(&site.reach))
            };
            if owner.is_none() && is_forked() {
                wanted.entry((None, name)).or_default().is_derived = true;
            }
            let is_gated = || {
                let envs = reach.possible(site);
                targets.iter().any(|target| !target.intersects(&envs))
            };
            let is_answer = |atom: &Atom| matches!(atom, Atom::Bool(_) | Atom::Falsy);
            // An attribute is known only by its name, which too many objects share to trust further.
            let is_wanted = if owner.is_some() { is_kept } else { is_answer };
            let is_derived = value.depends_on_packages && value.any(is_wanted)
                || owner.is_some() && names::is_architectural(name);
            // Only its callers' flags can show which branches of a device helper are compiled.
            let is_switch =
                |owner| suspects.binary_search(&owner).is_ok() && reach.is_helper(owner);
            let is_flag = value.one().is_some_and(is_answer);
            if is_derived || is_flag && owner.is_some_and(|owner| is_switch(owner) || is_gated()) {
                wanted.entry((*owner, name)).or_default().is_derived |= is_derived;
            }
        }
        for (site, (owner, name, value)) in all {
            if let Some(observed) = wanted.get_mut(&(*owner, name)) {
                for (envs, atom) in value.within(&reach.possible(site)) {
                    add_to(
                        &mut observed.atoms,
                        envs,
                        if is_kept(&atom) { atom } else { Atom::Unknown },
                    );
                }
            }
        }

        let mut learned = Self::default();
        for ((owner, name), observed) in wanted {
            if let Some(value) = observed.agreed() {
                learned.0.entry(name.clone()).or_default().insert(owner, value);
            }
        }
        learned
    }

    pub(in crate::analysis) fn get(&self, owner: Option<Node>, name: &str) -> Option<&Value> {
        self.0.get(name)?.get(&owner)
    }

    fn keys(&self) -> impl Iterator<Item = (Option<Node>, &Name)> {
        self.0.iter().flat_map(|(name, owners)| owners.keys().map(move |owner| (*owner, name)))
    }

    /// The functions and classes in some modules that have one of the `wanted`, in order.
    pub(super) fn owners(
        &self,
        modules: &FxHashSet<ModuleId>,
        wanted: &FxHashSet<ParameterKey>,
    ) -> Vec<Node> {
        let keys =
            self.keys().filter(|(owner, name)| wanted.contains(&ParameterKey::of(*owner, name)));
        let owners = keys.filter_map(|(owner, _)| owner);
        owners.filter(|owner| modules.contains(&owner.module)).sorted_unstable().dedup().collect()
    }

    pub(in crate::analysis) fn differences(&self, old: &Self) -> FxHashSet<ParameterKey> {
        let keys = self.keys().chain(old.keys());
        let changed = keys.filter(|(owner, name)| self.get(*owner, name) != old.get(*owner, name));
        changed.map(|(owner, name)| ParameterKey::of(owner, name)).collect()
    }
}

fn is_kept(atom: &Atom) -> bool {
    hardware::is_telling(atom) || matches!(atom, Atom::Bool(_) | Atom::Falsy | Atom::Device(_))
}

impl ObservedValues {
    /// Where literals differ, both happen. Where nothing is given, nothing is known.
    fn agreed(self) -> Option<Value> {
        let (mut seen, mut disputed) = (EnvSet::EMPTY, EnvSet::EMPTY);
        for (envs, _) in &self.atoms {
            disputed |= &(envs & &seen);
            seen |= envs;
        }
        let either = if self.is_derived { Atom::Opaque } else { Atom::Unknown };
        let agreed = self.atoms.into_iter().map(|(envs, atom)| (envs - &disputed, atom));
        let value =
            Value::per_env(agreed.chain([(disputed.clone(), either), (!&seen, Atom::Opaque)]));
        (value.one() != Some(&Atom::Unknown)).then_some(value)
    }
}
