//! The part that the further packages play in a range: which of them count, and which of their
//! releases install with the rest.

use itertools::{Itertools, iproduct};

use super::requirement::Role;
use super::{Policy, Range, Requirement};
use crate::api::Timeline;
use crate::packages::{EnvSet, Package, Universe};

impl Range {
    /// Those that it names, that the code uses, or that one of these requires. One that requires
    /// another comes before it.
    pub(super) fn further(&self, timeline: &Timeline, policy: &Policy) -> Vec<Package> {
        let universe = timeline.universe();
        let is_further = |it: Package| !it.is_base() && universe.is_recorded(it);
        let all = universe.packages().filter(|it| is_further(*it));
        let direct = all.filter(|it| self.on(*it).next().is_some() || policy.uses(*it));
        // An environment has only what is installed in it, whatever that requires.
        let is_brought = |it| is_further(it) && !policy.is_installed;
        let found = timeline.with_required(direct, is_brought).into_iter().sorted().collect_vec();
        let depth = |package: &Package| timeline.with_required([*package], is_brought).len();
        found.into_iter().sorted_by_cached_key(|package| usize::MAX - depth(package)).collect()
    }

    /// Whether every environment has one of the releases that the requirements name.
    pub(super) fn binds(&self, package: Package) -> bool {
        self.names_releases(package) && self.on(package).all(|line| line.role != Role::Optional)
    }

    /// The environments with a release that it admits. As installers do, it takes pre-releases if
    /// nothing else fits.
    pub(super) fn allowed(&self, universe: &Universe, policy: &Policy, package: Package) -> EnvSet {
        let mut admitted = universe.releases(package).filter(|it| self.admits(package, it));
        let takes_prereleases = policy.prereleases
            || self.on(package).any(Requirement::names_prerelease)
            || !package.is_base() && admitted.all(pep440_rs::Version::any_prerelease);
        universe.with_builds(package, |build| {
            self.admits(package, &build.version)
                && (takes_prereleases || !build.version.any_prerelease())
        })
    }

    /// Where no release has beside it one that its own requirements refuse.
    pub(super) fn consistent(
        &self,
        timeline: &Timeline,
        policy: &Policy,
        further: &[Package],
    ) -> EnvSet {
        let universe = timeline.universe();
        let is_locked = |package| self.on(package).any(Requirement::is_locked);
        let packages = || Package::BASE.iter().chain(further).copied();
        let mut envs = EnvSet::ALL;
        for (consumer, needed) in iproduct!(packages(), packages()) {
            let is_forced = policy.is_installed
                || self.on(needed).any(|line| line.is_override)
                || is_locked(needed) && is_locked(consumer);
            // The universe has only the pairs of base releases that fit.
            if is_forced || consumer.is_base() && needed.is_base() {
                continue;
            }
            for (holders, (package, range)) in timeline.requirements(consumer).iter() {
                if *package == needed {
                    let fitting =
                        universe.with_builds(needed, |build| range.contains(&build.version));
                    let refused = if needed.is_base() {
                        !&fitting
                    } else {
                        universe.with_package(needed) - &fitting
                    };
                    envs -= &(holders & &refused);
                }
            }
        }
        envs
    }

    /// The packages that an install may lack, each with the environments that do. In those, nothing
    /// else in `envs` would bring it.
    pub(crate) fn optional_packages(
        &self,
        timeline: &Timeline,
        envs: &EnvSet,
    ) -> impl Iterator<Item = (Package, EnvSet)> {
        let universe = timeline.universe();
        let optional = universe.packages().filter(|package| {
            *package != Package::DSL && self.installed.is_none() && !self.always_requires(*package)
        });
        optional.map(move |package| {
            let present =
                universe.with_package(package) | &demanded(timeline, package, envs.further());
            (package, !&present)
        })
    }

    /// Chooses the releases of a further package that no requirement binds.
    pub(super) fn with_unbound(
        &self,
        timeline: &Timeline,
        policy: &Policy,
        package: Package,
        further: &[Package],
        envs: &EnvSet,
    ) -> EnvSet {
        let universe = timeline.universe();
        let fitting = envs & &self.allowed(universe, policy, package);
        let mut without = envs - &universe.with_package(package);
        let chosen = if self.names_releases(package) {
            fitting
        } else {
            let demanded = demanded(timeline, package, further);
            without -= &demanded;
            universe.with_newest(package, &(&fitting - &demanded)) | &(fitting & &demanded)
        };
        (without - &universe.whatever(package, &chosen)) | &chosen
    }
}

/// Where a base package, or one of these further ones, requires the package.
pub(crate) fn demanded(timeline: &Timeline, package: Package, further: &[Package]) -> EnvSet {
    Package::BASE.iter().chain(further).fold(EnvSet::EMPTY, |all, consumer| {
        let lines = timeline.requirements(*consumer);
        let on_it = lines.iter().filter(|(_, (needed, _))| *needed == package);
        all | &EnvSet::union_of(on_it.map(|(holders, _)| holders))
    })
}
