//! Every environment that the timeline knows to be installable.

use itertools::Itertools;
use pep440_rs::{Version, VersionSpecifiers};

use super::spans::Spans;
use super::{Build, Flavor, Package};
use super::{EnvSet, PerEnv};
use crate::gpu::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Environment<'a> {
    pub(crate) dsl: &'a Version,
    pub(crate) flavor: Flavor,
    pub(crate) quack: Option<&'a Version>,
}

/// A release of the DSL, and one of quack.
pub(crate) type Pair = (Version, Version);

/// Environments are numbered by DSL release, then flavor, then quack release (none first).
///
/// Where it spans architectures, all of them are repeated twice for each one: for the code as the
/// DSL traces it, and for the code that gets as far as the backend.
#[derive(Clone)]
pub(crate) struct Universe {
    builds: [Vec<Build>; 2],
    /// For each quack release, what it requires of the DSL.
    quack_requires: Vec<VersionSpecifiers>,
    /// The pairs that quack does not admit, but that an override or a lock installs. Sorted.
    forced: Vec<Pair>,
    /// Indexes into `builds`.
    members: Vec<(usize, Option<usize>)>,
    /// For each build, the environments that hold it.
    holders: [Vec<EnvSet>; 2],
    targets: PerEnv<Arch>,
    emitted: EnvSet,
    size: usize,
}

impl Universe {
    pub(crate) fn new(
        builds: [Vec<Build>; 2],
        quack_requires: Vec<VersionSpecifiers>,
        forced: Vec<Pair>,
        targets: &[Arch],
    ) -> Self {
        let mut members = Vec::new();
        for (dsl, build) in builds[Package::Dsl as usize].iter().enumerate() {
            members.push((dsl, None));
            let quacks = builds[Package::Quack as usize].iter().zip(&quack_requires);
            let admits = quacks.positions(|(quack, range)| {
                range.contains(&build.version) || is_among(&forced, &build.version, &quack.version)
            });
            members.extend(admits.map(|quack| (dsl, Some(quack))));
        }
        let (count, size) = (members.len(), members.len() * (2 * targets.len()).max(1));
        let holders = Package::ALL.map(|package| {
            let mut holding = vec![Vec::new(); builds[package as usize].len()];
            for (index, &(dsl, quack)) in members.iter().cycle().take(size).enumerate() {
                if let Some(build) = if package == Package::Dsl { Some(dsl) } else { quack } {
                    holding[build].push(index);
                }
            }
            holding.iter().map(|indexes| EnvSet::of(size, indexes)).collect()
        });
        let slots = |at| EnvSet::from_fn(size, |index| index / count / 2 == at);
        let targets = targets.iter().enumerate().map(|(at, arch)| (slots(at), *arch)).collect();
        let emitted = EnvSet::from_fn(size, |index| index / count % 2 == 1);
        Self { builds, quack_requires, forced, members, holders, targets, emitted, size }
    }

    pub(crate) fn spanning(&self, targets: &[Arch]) -> Self {
        Self::new(self.builds.clone(), self.quack_requires.clone(), self.forced.clone(), targets)
    }

    /// The same releases, with these pairs too.
    pub(crate) fn forcing(&self, pairs: &[Pair]) -> Self {
        let forced = self.forced.iter().chain(pairs).cloned().sorted().dedup().collect();
        Self::new(self.builds.clone(), self.quack_requires.clone(), forced, &[])
    }

    pub(crate) fn forced_pairs(&self) -> &[Pair] {
        &self.forced
    }

    /// The environments of those pairs.
    pub(crate) fn forced(&self) -> EnvSet {
        if self.forced.is_empty() {
            return EnvSet::EMPTY;
        }
        self.select(|it| it.quack.is_some_and(|quack| is_among(&self.forced, it.dsl, quack)))
    }

    /// A set of a universe that has the same releases, but may force other pairs.
    pub(crate) fn adopt(&self, envs: &EnvSet, other: &Self) -> EnvSet {
        let is_held = |at: usize| {
            other.members.binary_search(&self.members[at]).is_ok_and(|there| envs.contains(there))
        };
        EnvSet::from_fn(self.members.len(), is_held)
    }

    pub(crate) fn spans_targets(&self) -> bool {
        !self.targets.is_empty()
    }

    /// The architectures that it spans, each with its environments.
    pub(crate) fn targets(&self) -> impl Iterator<Item = (Arch, EnvSet)> {
        self.targets.iter().map(|(envs, arch)| (*arch, envs.clone()))
    }

    pub(crate) fn with_targets(&self, wanted: impl Fn(Arch) -> bool) -> EnvSet {
        EnvSet::union_of(
            self.targets.iter().filter(|(_, arch)| wanted(*arch)).map(|(envs, _)| envs),
        )
    }

    /// The environments that stand for the code which gets as far as the backend.
    pub(crate) fn emitted(&self) -> &EnvSet {
        &self.emitted
    }

    /// The environments of `envs` whatever their architecture, in the universe that spans none.
    pub(crate) fn project(&self, envs: &EnvSet) -> EnvSet {
        let count = self.members.len();
        EnvSet::from_fn(count, |index| {
            (index..self.size).step_by(count).any(|at| envs.contains(at))
        })
    }

    /// Each build of a package, with the environments that hold it.
    pub(crate) fn holders(&self, package: Package) -> impl Iterator<Item = (&Build, &EnvSet)> {
        self.builds(package).iter().zip(&self.holders[package as usize])
    }

    pub(crate) fn builds(&self, package: Package) -> &[Build] {
        &self.builds[package as usize]
    }

    /// From the oldest to the newest.
    pub(crate) fn releases(&self, package: Package) -> impl Iterator<Item = &Version> {
        self.builds(package).iter().map(|build| &build.version).dedup()
    }

    /// The releases that some of `envs` hold.
    pub(crate) fn releases_in(&self, package: Package, envs: &EnvSet) -> Vec<&Version> {
        let held = self.marks(package, envs);
        let builds = self.builds(package).iter().zip(held);
        builds.filter_map(|(build, held)| held.then_some(&build.version)).dedup().collect()
    }

    pub(crate) fn newest(&self, package: Package) -> Option<&Version> {
        self.releases(package).filter(|version| !version.any_prerelease()).last()
    }

    /// What a quack release requires of the DSL.
    pub(crate) fn required_by(&self, quack: &Version) -> Option<&VersionSpecifiers> {
        let known = self.builds(Package::Quack).binary_search_by(|build| build.version.cmp(quack));
        known.ok().map(|at| &self.quack_requires[at])
    }

    pub(crate) fn environment(&self, index: usize) -> Environment<'_> {
        let (dsl, quack) = self.members[index % self.members.len()];
        let dsl = &self.builds(Package::Dsl)[dsl];
        Environment {
            dsl: &dsl.version,
            flavor: dsl.flavor.unwrap_or(Flavor::Cu12),
            quack: quack.map(|at| &self.builds(Package::Quack)[at].version),
        }
    }

    pub(crate) fn indexes(&self, envs: &EnvSet) -> impl DoubleEndedIterator<Item = usize> + use<> {
        let envs = envs.clone();
        (0..self.members.len()).filter(move |index| envs.contains(*index))
    }

    pub(crate) fn iter(
        &self,
        envs: &EnvSet,
    ) -> impl DoubleEndedIterator<Item = Environment<'_>> + use<'_> {
        self.indexes(envs).map(|index| self.environment(index))
    }

    pub(crate) fn count(&self, envs: &EnvSet) -> usize {
        self.indexes(envs).count()
    }

    pub(crate) fn select(&self, wanted: impl Fn(Environment) -> bool) -> EnvSet {
        EnvSet::from_fn(self.size, |index| wanted(self.environment(index)))
    }

    /// The environments that hold one of the wanted builds of a package.
    pub(crate) fn with_builds(&self, package: Package, wanted: impl Fn(&Build) -> bool) -> EnvSet {
        let builds = self.holders(package).filter(|(build, _)| wanted(build));
        EnvSet::union_of(builds.map(|(_, holders)| holders))
    }

    /// The environments that hold a build of the package which one of `envs` holds.
    pub(crate) fn same_builds(&self, package: Package, envs: &EnvSet) -> EnvSet {
        EnvSet::union_of(
            self.holders[package as usize].iter().filter(|holders| holders.intersects(envs)),
        )
    }

    pub(crate) fn with_release(&self, package: Package, version: &Version) -> EnvSet {
        self.with_builds(package, |build| build.version == *version)
    }

    pub(crate) fn with_flavor(&self, flavor: Flavor) -> EnvSet {
        self.with_builds(Package::Dsl, |build| build.flavor == Some(flavor))
    }

    /// The environments that have the package at all.
    pub(crate) fn with_package(&self, package: Package) -> EnvSet {
        self.with_builds(package, |_| true)
    }

    /// The DSL builds of `envs`, in the notation of the snapshot files.
    pub(crate) fn dsl_spans(&self, envs: &EnvSet) -> String {
        Spans::describe(self.builds(Package::Dsl), &self.marks(Package::Dsl, envs))
    }

    pub(crate) fn in_dsl_spans(&self, spans: &str) -> EnvSet {
        let spans = Spans::parse(spans);
        self.with_builds(Package::Dsl, |build| spans.as_ref().is_ok_and(|s| s.contains(build)))
    }

    fn marks(&self, package: Package, envs: &EnvSet) -> Vec<bool> {
        self.holders[package as usize].iter().map(|holders| holders.intersects(envs)).collect()
    }
}

fn is_among(sorted: &[Pair], dsl: &Version, quack: &Version) -> bool {
    sorted.binary_search_by(|pair| (&pair.0, &pair.1).cmp(&(dsl, quack))).is_ok()
}
