//! Which of the known environments an installer could produce from the requirements.

use itertools::{Itertools, iproduct};
use pep440_rs::{Operator, Version};
use pep508_rs::MarkerTree;

use super::requirement::Role;
use super::{Notation, Range, Requirement, Supported};
use crate::api::Timeline;
use crate::packages::{EnvSet, Flavor, Package, Universe};
use crate::snapshots::Fact;

/// What decides the environments, besides the requirements.
#[derive(Clone)]
pub(crate) struct Policy {
    pub(crate) flavors: Vec<Flavor>,
    pub(crate) prereleases: bool,
    pub(crate) imports_quack: bool,
    pub(crate) supported: Option<Supported>,
}

impl Range {
    pub(crate) fn environments(&self, timeline: &Timeline, policy: &Policy) -> EnvSet {
        // Where a lock has quack for some installs, the others are without it.
        let is_settled = self.is_locked() && self.requires(Package::Quack);
        let policy =
            &Policy { imports_quack: policy.imports_quack && !is_settled, ..policy.clone() };
        let sets = self.scenarios().into_iter().map(|one| one.resolve(timeline, policy));
        sets.fold(EnvSet::EMPTY, |all, set| all | &set)
    }

    /// Whether all the requirements apply, always.
    fn is_plain(&self) -> bool {
        self.ways.is_empty() && self.requirements.iter().all(|line| line.marker.is_true())
    }

    /// The requirements that apply together, on some machine and in some way to install it.
    pub(crate) fn scenarios(&self) -> Vec<Self> {
        if self.is_plain() {
            return vec![Self::of(self.requirements.clone())];
        }
        let machines = self.machines();
        let applying = iproduct!(self.ways(0), &machines).map(|(mut way, machine)| {
            way.retain(|at| self.requirements[*at].marker.evaluate(machine, &[]));
            way
        });
        let plain =
            |at: usize| Requirement { marker: MarkerTree::TRUE, ..self.requirements[at].clone() };
        let scenarios = applying.unique().map(|way| Self::of(way.into_iter().map(plain).collect()));
        scenarios.filter(Self::is_declared).pad_using(1, |_| Self::default()).collect()
    }

    /// A URL requires a package, but names none of its releases.
    pub(crate) fn names_releases(&self, package: Package) -> bool {
        let is_direct = self.on(package).any(|line| line.is_direct);
        self.requires(package)
            && (!is_direct || self.on(package).any(|line| !line.specifiers.is_empty()))
    }

    fn resolve(&self, timeline: &Timeline, policy: &Policy) -> EnvSet {
        let universe = timeline.universe();
        let flavors = policy.flavors.iter().map(|flavor| universe.with_flavor(*flavor));
        let mut envs = flavors.fold(EnvSet::EMPTY, |all, set| all | &set);
        if let Some(supported) = &policy.supported {
            envs &= &supported.envs;
        }
        let is_forced = self.forces_pairs();
        if !is_forced {
            envs -= &universe.forced();
        }
        let lacks_cu13 =
            |it: &Requirement| matches!(it.notation, Notation::Locked { has_cu13: false });
        if policy.flavors.len() > 1 && self.on(Package::Dsl).any(lacks_cu13) {
            envs -= &universe.with_flavor(Flavor::Cu13);
        }
        if self.requirements.iter().any(|requirement| requirement.cu13) {
            envs -= &(universe.with_flavor(Flavor::Cu12) - &with_both_flavors(timeline));
        }
        envs &=
            &universe.with_builds(Package::Dsl, |build| self.admits(Package::Dsl, &build.version));

        let takes_prereleases =
            |package| policy.prereleases || self.on(package).any(Requirement::names_prerelease);
        let quack = universe.with_builds(Package::Quack, |build| {
            self.admits(Package::Quack, &build.version)
                && (!build.version.any_prerelease() || takes_prereleases(Package::Quack))
        });
        if !takes_prereleases(Package::Dsl) {
            let finals =
                universe.with_builds(Package::Dsl, |build| !build.version.any_prerelease());
            let pinned = if self.names_releases(Package::Quack) && !is_forced {
                pinned_exactly(universe) & &quack
            } else {
                EnvSet::EMPTY
            };
            envs &= &(finals | &pinned);
        }
        let is_optional = self.on(Package::Quack).any(|line| line.role == Role::Optional);
        let is_bound = self.names_releases(Package::Quack) && !is_optional;
        if is_bound {
            envs &= &quack;
        }
        if !self.names_releases(Package::Dsl)
            && (!is_bound || self.requires(Package::Dsl))
            && let Some(newest) = universe.releases_in(Package::Dsl, &envs).last()
        {
            envs &= &universe.with_release(Package::Dsl, newest);
        }
        let without_quack = !&universe.with_package(Package::Quack);
        if self.names_releases(Package::Quack) {
            let paired = &envs & &quack;
            let alone = (envs & &without_quack) - &universe.same_builds(Package::Dsl, &paired);
            return paired | &alone;
        }
        if !policy.imports_quack && !self.requires(Package::Quack) {
            return envs & &without_quack;
        }
        // The newest quack that fits each build, or none where none does.
        let fitting = universe.iter(&(envs & &(quack | &without_quack))).collect_vec();
        let builds = fitting.chunk_by(|a, b| (a.dsl, a.flavor) == (b.dsl, b.flavor));
        let newest = builds.filter_map(<[_]>::last).collect_vec();
        universe.select(|environment| newest.contains(&&environment))
    }

    /// Where cu12 is in range only because a CUDA 12 driver loads it, though `[cu13]` is required.
    pub(crate) fn unasked_flavor(&self, universe: &Universe) -> EnvSet {
        if self.wants_cu13() { universe.with_flavor(Flavor::Cu12) } else { EnvSet::EMPTY }
    }

    /// Whether releases that do not exist yet will be allowed too.
    pub(crate) fn is_open(&self, package: Package) -> bool {
        !self.is_locked() && self.admits(package, &Version::new([u64::from(u32::MAX)]))
    }

    pub(crate) fn admits(&self, package: Package, version: &Version) -> bool {
        if self.is_plain() {
            return self.on(package).all(|requirement| requirement.admits(version));
        }
        self.scenarios().iter().any(|one| one.admits(package, version))
    }
}

/// The releases that install the cu12 library whatever the extra, leaving the choice to the driver.
fn with_both_flavors(timeline: &Timeline) -> EnvSet {
    let facts = timeline.facts_of(Package::Dsl, "<release>:requires");
    let is_cu12 = |fact: &Fact| matches!(fact, Fact::Requires(line) if line.contains("-libs-cu12"));
    EnvSet::union_of(facts.iter().filter(|(_, fact)| is_cu12(fact)).map(|(envs, _)| envs))
}

fn pinned_exactly(universe: &Universe) -> EnvSet {
    universe.with_builds(Package::Quack, |build| {
        let required = universe.required_by(&build.version);
        required.is_some_and(|range| range.iter().any(|one| *one.operator() == Operator::Equal))
    })
}
