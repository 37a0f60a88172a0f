//! Which of the known environments an installer could produce from the requirements.

use itertools::{Itertools, iproduct};
use pep440_rs::{Operator, Version};
use pep508_rs::{ExtraName, MarkerEnvironment, MarkerEnvironmentBuilder};

use super::{Range, Requirement};
use crate::env_set::EnvSet;
use crate::signatures::{Fact, Flavor, Package, Timeline, Universe};

/// What decides the environments, besides the requirements.
#[derive(Clone)]
pub(crate) struct Policy {
    pub(crate) flavors: Vec<Flavor>,
    pub(crate) prereleases: bool,
    pub(crate) imports_quack: bool,
}

impl Range {
    pub(crate) fn environments(&self, timeline: &Timeline, policy: &Policy) -> EnvSet {
        let sets = self
            .scenarios()
            .into_iter()
            .map(|lines| Self { requirements: lines, ..Self::default() }.resolve(timeline, policy));
        sets.fold(EnvSet::EMPTY, |all, set| all | &set)
    }

    /// The requirements that apply together, on some machine and with some extra.
    pub(super) fn scenarios(&self) -> Vec<Vec<Requirement>> {
        if self.requirements.iter().all(|requirement| requirement.marker.is_true()) {
            return vec![self.requirements.clone()];
        }
        let extras =
            self.extras.iter().map(|name| name.parse::<ExtraName>().into_iter().collect_vec());
        let extras = extras.chain([Vec::new()]).collect_vec();
        let applying = iproduct!(machines(), &extras).map(|(machine, extras)| {
            let lines = self.requirements.iter();
            lines.positions(|line| line.marker.evaluate(&machine, extras)).collect_vec()
        });
        let scenarios = applying.unique().map(|indexes| {
            indexes.into_iter().map(|at| self.requirements[at].clone()).collect_vec()
        });
        let requiring = scenarios.filter(|lines| lines.iter().any(|line| !line.is_constraint));
        requiring.pad_using(1, |_| Vec::new()).collect()
    }

    fn resolve(&self, timeline: &Timeline, policy: &Policy) -> EnvSet {
        let universe = timeline.universe();
        let flavors = policy.flavors.iter().map(|flavor| universe.with_flavor(*flavor));
        let mut envs = flavors.fold(EnvSet::EMPTY, |all, set| all | &set);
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
            let pinned = if self.requires(Package::Quack) {
                pinned_exactly(universe)
            } else {
                EnvSet::EMPTY
            };
            envs &= &(finals | &pinned);
        }
        if self.requires(Package::Quack) {
            return envs & &quack;
        }

        if !self.requires(Package::Dsl)
            && let Some(newest) = universe.releases_in(Package::Dsl, &envs).last()
        {
            envs &= &universe.with_release(Package::Dsl, newest);
        }
        let without_quack = !&universe.with_package(Package::Quack);
        if !policy.imports_quack {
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
        self.admits(package, &Version::new([u64::from(u32::MAX)]))
    }

    pub(crate) fn admits(&self, package: Package, version: &Version) -> bool {
        self.on(package).all(|requirement| requirement.admits(version))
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

/// The machines that the DSL has wheels for.
fn machines() -> Vec<MarkerEnvironment> {
    let platforms = [
        ("linux", "Linux", "posix", "x86_64"),
        ("linux", "Linux", "posix", "aarch64"),
        ("win32", "Windows", "nt", "AMD64"),
    ];
    let machines = iproduct!(platforms, 10..=15).map(|((platform, system, os, machine), minor)| {
        let (short, full) = (format!("3.{minor}"), format!("3.{minor}.0"));
        MarkerEnvironment::try_from(MarkerEnvironmentBuilder {
            implementation_name: "cpython",
            implementation_version: &full,
            os_name: os,
            platform_machine: machine,
            platform_python_implementation: "CPython",
            platform_release: "",
            platform_system: system,
            platform_version: "",
            python_full_version: &full,
            python_version: &short,
            sys_platform: platform,
        })
    });
    machines.flatten().collect()
}
