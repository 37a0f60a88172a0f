//! Which of the known environments an installer could produce from the requirements.

use itertools::{Itertools, iproduct};
use pep440_rs::{Operator, Version};
use pep508_rs::MarkerTree;

use super::{Notation, Range, Requirement, Supported};
use crate::api::Timeline;
use crate::packages::{EnvSet, Flavor, Package, Universe};
use crate::snapshots::Fact;

/// What decides the environments, besides the requirements.
#[derive(Clone)]
pub(crate) struct Policy {
    pub(crate) flavors: Vec<Flavor>,
    pub(crate) prereleases: bool,
    /// The packages that the code imports, or makes the DSL import.
    pub(crate) used: Vec<Package>,
    /// The releases are installed together, whatever they require of each other.
    pub(crate) is_installed: bool,
    pub(crate) supported: Option<Supported>,
}

impl Policy {
    pub(crate) fn uses(&self, package: Package) -> bool {
        self.used.contains(&package)
    }
}

impl Range {
    pub(crate) fn environments(&self, timeline: &Timeline, policy: &Policy) -> EnvSet {
        // Where a lock has a package for some installs, the others are without it.
        let mut policy = policy.clone();
        policy.used.retain(|package| !(self.is_locked() && self.requires(*package)));
        let sets = self.scenarios().into_iter().map(|one| one.resolve(timeline, &policy));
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
        let is_telling = |one: &Self| {
            if self.is_declared() {
                one.is_declared()
            } else {
                one.requirements.iter().any(|it| !it.package.is_base())
            }
        };
        scenarios.filter(is_telling).pad_using(1, |_| Self::default()).collect()
    }

    /// A URL requires a package, but names none of its releases.
    pub(crate) fn names_releases(&self, package: Package) -> bool {
        let is_direct = self.on(package).any(|line| line.is_direct);
        self.requires(package)
            && (!is_direct || self.on(package).any(|line| !line.specifiers.is_empty()))
    }

    fn resolve(&self, timeline: &Timeline, policy: &Policy) -> EnvSet {
        let universe = timeline.universe();
        let further = self.further(timeline, policy);
        let (bound, unbound): (Vec<_>, Vec<_>) = further.iter().partition(|it| self.binds(**it));
        let mut envs =
            self.admitted_builds(timeline, policy) & &self.consistent(timeline, policy, &further);
        for package in &bound {
            envs &= &self.allowed(universe, policy, *package);
        }
        let envs = self.with_base_releases(timeline, policy, &bound, envs);
        unbound.into_iter().fold(envs, |envs, package| {
            self.with_unbound(timeline, policy, package, &further, &envs)
        })
    }

    /// The environments with a build of the DSL that it admits.
    fn admitted_builds(&self, timeline: &Timeline, policy: &Policy) -> EnvSet {
        let universe = timeline.universe();
        let flavors = policy.flavors.iter().map(|flavor| universe.with_flavor(*flavor));
        let mut envs = flavors.fold(EnvSet::EMPTY, |all, set| all | &set);
        if let Some(supported) = &policy.supported {
            envs &= &supported.envs;
        }
        if !self.forces_pairs() {
            envs -= &universe.forced();
        }
        let lacks_cu13 =
            |it: &Requirement| matches!(it.notation, Notation::Locked { has_cu13: false });
        if policy.flavors.len() > 1 && self.on(Package::DSL).any(lacks_cu13) {
            envs -= &universe.with_flavor(Flavor::Cu13);
        }
        if self.requirements.iter().any(|requirement| requirement.cu13) {
            envs -= &(universe.with_flavor(Flavor::Cu12) - &with_both_flavors(timeline));
        }
        envs & &universe
            .with_builds(Package::DSL, |build| self.admits(Package::DSL, &build.version))
    }

    /// Chooses among the pre-releases of the DSL, and the releases of quack. `bound` are the further
    /// packages that every environment has.
    fn with_base_releases(
        &self,
        timeline: &Timeline,
        policy: &Policy,
        bound: &[Package],
        mut envs: EnvSet,
    ) -> EnvSet {
        let universe = timeline.universe();
        let quack = self.allowed(universe, policy, Package::QUACK);
        let is_brought =
            !policy.is_installed && bound.iter().any(|package| package.brings(Package::QUACK));
        let has_named_quack = is_brought || self.names_releases(Package::QUACK);
        if !policy.prereleases && !self.on(Package::DSL).any(Requirement::names_prerelease) {
            let mut kept =
                universe.with_builds(Package::DSL, |build| !build.version.any_prerelease());
            if has_named_quack && !self.forces_pairs() {
                kept |= &(pinning_exactly(timeline, Package::QUACK) & &quack);
            }
            for package in bound {
                kept |= &pinning_exactly(timeline, *package);
            }
            envs &= &kept;
        }
        let is_bound = is_brought || self.binds(Package::QUACK);
        if is_bound {
            envs &= &quack;
        }
        if !self.names_releases(Package::DSL)
            && (!is_bound || self.requires(Package::DSL))
            && let Some(newest) = universe.releases_in(Package::DSL, &envs).last()
        {
            envs &= &universe.with_release(Package::DSL, newest);
        }
        let without_quack = !&universe.with_package(Package::QUACK);
        if has_named_quack {
            let paired = &envs & &quack;
            let alone = (envs & &without_quack) - &universe.same_builds(Package::DSL, &paired);
            return paired | &alone;
        }
        if policy.is_installed || !policy.uses(Package::QUACK) && !self.declares(Package::QUACK) {
            return envs & &without_quack;
        }
        // The newest quack that fits each build, or none where none does.
        let fitting = universe.indexes(&(&envs & &(quack | &without_quack))).collect_vec();
        let build = |index: &usize| {
            let environment = universe.environment(*index);
            (environment.dsl, environment.flavor)
        };
        let newest = fitting.chunk_by(|a, b| build(a) == build(b)).filter_map(<[_]>::last);
        envs & &universe.only(&newest.copied().collect_vec())
    }

    /// Where cu12 is in range only because a CUDA 12 driver loads it, though `[cu13]` is required.
    pub(crate) fn unasked_flavor(&self, universe: &Universe) -> EnvSet {
        if self.wants_cu13() { universe.with_flavor(Flavor::Cu12) } else { EnvSet::EMPTY }
    }

    /// Whether releases that do not exist yet will be allowed too.
    pub(crate) fn is_open(&self, package: Package) -> bool {
        let is_locked =
            self.on(package).any(Requirement::is_locked) || self.is_locked() && package.is_base();
        !is_locked && self.admits(package, &Version::new([u64::from(u32::MAX)]))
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
    let facts = timeline.facts_of(Package::DSL, "<release>:requires");
    let is_cu12 = |fact: &Fact| matches!(fact, Fact::Requires(line) if line.contains("-libs-cu12"));
    EnvSet::union_of(facts.iter().filter(|(_, fact)| is_cu12(fact)).map(|(envs, _)| envs))
}

/// The releases of a package that require one release of the DSL, which may be a pre-release.
fn pinning_exactly(timeline: &Timeline, package: Package) -> EnvSet {
    let lines = timeline.requirements(package);
    let pins = lines.iter().filter(|(_, (needed, range))| {
        *needed == Package::DSL && range.iter().any(|one| *one.operator() == Operator::Equal)
    });
    EnvSet::union_of(pins.map(|(holders, _)| holders))
}
