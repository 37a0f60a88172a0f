//! Every environment that the timeline knows to be installable.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use itertools::Itertools;
use pep440_rs::{Version, VersionSpecifiers};

use super::spans::Spans;
use super::split::Split;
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

/// Environments are numbered by DSL release, then flavor, then quack release (none first). A number
/// stands for every release of the further packages, and for their absence.
///
/// Where it spans architectures, all of them are repeated twice for each one: for the code as the
/// DSL traces it, and for the code that gets as far as the backend.
#[derive(Clone)]
pub(crate) struct Universe {
    /// The packages that count here. One that is tracked but not recorded has no builds.
    axes: BTreeMap<Package, Axis>,
    /// For each quack release, what it requires of the DSL.
    quack_requires: Vec<VersionSpecifiers>,
    /// The pairs that quack does not admit, but that an override or a lock installs. Sorted.
    forced: Vec<Pair>,
    /// Indexes into `builds`.
    members: Vec<(usize, Option<usize>)>,
    targets: PerEnv<Arch>,
    emitted: EnvSet,
    size: usize,
}

#[derive(Clone)]
struct Axis {
    builds: Vec<Build>,
    /// For each build, the environments that hold it.
    holders: OnceLock<Vec<EnvSet>>,
}

impl Universe {
    /// `builds` has at least the base packages.
    pub(crate) fn new(
        builds: BTreeMap<Package, Vec<Build>>,
        quack_requires: Vec<VersionSpecifiers>,
        forced: Vec<Pair>,
        targets: &[Arch],
    ) -> Self {
        let mut members = Vec::new();
        for (dsl, build) in builds[&Package::DSL].iter().enumerate() {
            members.push((dsl, None));
            let quacks = builds[&Package::QUACK].iter().zip(&quack_requires);
            let admits = quacks.positions(|(quack, range)| {
                range.contains(&build.version) || is_among(&forced, &build.version, &quack.version)
            });
            members.extend(admits.map(|quack| (dsl, Some(quack))));
        }
        let (count, size) = (members.len(), members.len() * (2 * targets.len()).max(1));
        let with_axis = |(package, builds)| (package, Axis { builds, holders: OnceLock::new() });
        let axes = builds.into_iter().map(with_axis).collect();
        let slots = |at| EnvSet::from_fn(size, |index| index / count / 2 == at);
        let targets = targets.iter().enumerate().map(|(at, arch)| (slots(at), *arch)).collect();
        let emitted = EnvSet::from_fn(size, |index| index / count % 2 == 1);
        Self { axes, quack_requires, forced, members, targets, emitted, size }
    }

    fn again(&self, forced: Vec<Pair>, targets: &[Arch]) -> Self {
        let builds = self.axes.iter().map(|(package, axis)| (*package, axis.builds.clone()));
        Self::new(builds.collect(), self.quack_requires.clone(), forced, targets)
    }

    pub(crate) fn spanning(&self, targets: &[Arch]) -> Self {
        self.again(self.forced.clone(), targets)
    }

    /// The same releases, with these pairs too.
    pub(crate) fn forcing(&self, pairs: &[Pair]) -> Self {
        self.again(self.forced.iter().chain(pairs).cloned().sorted().dedup().collect(), &[])
    }

    /// The built-in packages, and those that the project tracks.
    pub(crate) fn packages(&self) -> impl Iterator<Item = Package> + Clone {
        self.axes.keys().copied()
    }

    pub(crate) fn is_recorded(&self, package: Package) -> bool {
        !self.builds(package).is_empty()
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
        envs.map_base(&|envs| {
            let is_held = |at: usize| {
                let there = other.members.binary_search(&self.members[at]);
                there.is_ok_and(|there| envs.contains(there))
            };
            EnvSet::from_fn(self.members.len(), is_held)
        })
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
        envs.map_base(&|envs| {
            EnvSet::from_fn(count, |index| {
                (index..self.size).step_by(count).any(|at| envs.contains(at))
            })
        })
    }

    /// The reverse: a set of the universe that spans none, with each of this one's architectures.
    pub(crate) fn with_every_target(&self, envs: &EnvSet) -> EnvSet {
        let count = self.members.len();
        envs.map_base(&|envs| EnvSet::from_fn(self.size, |index| envs.contains(index % count)))
    }

    /// Each build of a package, with the environments that hold it.
    pub(crate) fn holders(&self, package: Package) -> impl Iterator<Item = (&Build, &EnvSet)> {
        let axis = self.axes.get(&package);
        let holders = axis.map(|axis| axis.holders.get_or_init(|| self.find_holders(package)));
        self.builds(package).iter().zip(holders.into_iter().flatten())
    }

    fn find_holders(&self, package: Package) -> Vec<EnvSet> {
        let builds = self.builds(package);
        if !package.is_base() {
            return builds.iter().map(|own| self.with_builds(package, |it| it == own)).collect();
        }
        let mut holding = vec![Vec::new(); builds.len()];
        for (index, &(dsl, quack)) in self.members.iter().cycle().take(self.size).enumerate() {
            if let Some(build) = if package == Package::DSL { Some(dsl) } else { quack } {
                holding[build].push(index);
            }
        }
        holding.iter().map(|indexes| EnvSet::of(self.size, indexes)).collect()
    }

    pub(crate) fn builds(&self, package: Package) -> &[Build] {
        self.axes.get(&package).map_or(&[], |axis| &axis.builds)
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

    /// The newest final release, or else the newest pre-release.
    pub(crate) fn newest(&self, package: Package) -> Option<&Version> {
        self.releases(package).max_by_key(|version| (!version.any_prerelease(), *version))
    }

    /// What a quack release requires of the DSL.
    pub(crate) fn required_by(&self, quack: &Version) -> Option<&VersionSpecifiers> {
        let known = self.builds(Package::QUACK).binary_search_by(|build| build.version.cmp(quack));
        known.ok().map(|at| &self.quack_requires[at])
    }

    pub(crate) fn environment(&self, index: usize) -> Environment<'_> {
        let (dsl, quack) = self.members[index % self.members.len()];
        let dsl = &self.builds(Package::DSL)[dsl];
        Environment {
            dsl: &dsl.version,
            flavor: dsl.flavor.unwrap_or(Flavor::Cu12),
            quack: quack.map(|at| &self.builds(Package::QUACK)[at].version),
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
        envs.count_below(self.members.len())
    }

    pub(crate) fn select(&self, wanted: impl Fn(Environment) -> bool) -> EnvSet {
        EnvSet::from_fn(self.size, |index| wanted(self.environment(index)))
    }

    /// The environments that hold one of the wanted builds of a package.
    pub(crate) fn with_builds(&self, package: Package, wanted: impl Fn(&Build) -> bool) -> EnvSet {
        if !package.is_base() {
            let marks = [false].into_iter().chain(self.builds(package).iter().map(wanted));
            let parts = marks.map(|is_wanted| if is_wanted { EnvSet::ALL } else { EnvSet::EMPTY });
            return Split::of(package, parts.enumerate());
        }
        let builds = self.holders(package).filter(|(build, _)| wanted(build));
        EnvSet::union_of(builds.map(|(_, holders)| holders))
    }

    /// The environments that hold a build of the package which one of `envs` holds.
    pub(crate) fn same_builds(&self, package: Package, envs: &EnvSet) -> EnvSet {
        let holders = self.holders(package).map(|(_, holders)| holders);
        EnvSet::union_of(holders.filter(|holders| holders.intersects(envs)))
    }

    /// Adds every environment that differs from one of `envs` only in a package other than the DSL.
    pub(crate) fn whatever(&self, package: Package, envs: &EnvSet) -> EnvSet {
        if package.is_base() {
            envs.map_base(&|envs| self.same_builds(Package::DSL, envs))
        } else {
            envs.with_any(package)
        }
    }

    /// The set as it is where quack and the further packages are installed. It then depends only on
    /// those whose release matters.
    pub(crate) fn ignoring_presence(&self, envs: &EnvSet) -> EnvSet {
        let has_any_quack = envs.is_all() || self.with_package(Package::QUACK).is_subset(envs);
        let envs = if has_any_quack { &EnvSet::ALL } else { envs };
        envs.further().iter().fold(envs.clone(), |envs, &package| {
            let installed = self.with_package(package);
            let widened = (&envs & &installed).with_any(package);
            if (&widened & &installed).is_subset(&envs) { widened } else { envs }
        })
    }

    /// Of the environments that differ only in this package, those with its newest release.
    pub(crate) fn with_newest(&self, package: Package, envs: &EnvSet) -> EnvSet {
        let (mut newest, mut rest) = (EnvSet::EMPTY, envs & &self.with_package(package));
        for (_, holders) in self.holders(package).collect_vec().into_iter().rev() {
            if holders.intersects(&rest) {
                let held = holders & &rest;
                rest -= &self.whatever(package, &held);
                newest |= &held;
            }
        }
        newest
    }

    /// The part of `envs` with the newest release that they have of each package in turn.
    pub(crate) fn with_newest_of(&self, packages: &[Package], envs: &EnvSet) -> EnvSet {
        packages.iter().fold(envs.clone(), |envs, package| {
            let releases = self.releases_in(*package, &envs).into_iter();
            match releases.max_by_key(|version| (!version.any_prerelease(), *version)) {
                Some(newest) => envs & &self.with_release(*package, newest),
                None => envs,
            }
        })
    }

    /// The base packages, and the further ones on which a set depends.
    pub(crate) fn packages_of(envs: &EnvSet) -> impl Iterator<Item = Package> + Clone + use<> {
        Package::BASE.into_iter().chain(envs.further().iter().copied())
    }

    /// The further packages whose releases decide which of the environments of `range` are `envs`.
    pub(crate) fn deciding(envs: &EnvSet, range: &EnvSet) -> Vec<Package> {
        let decides = |package: &Package| !(envs.with_any(*package) & range).is_subset(envs);
        envs.further().iter().copied().filter(decides).collect()
    }

    /// The combinations of the base packages that have these numbers.
    pub(crate) fn only(&self, indexes: &[usize]) -> EnvSet {
        EnvSet::of(self.size, indexes)
    }

    pub(crate) fn with_release(&self, package: Package, version: &Version) -> EnvSet {
        self.with_builds(package, |build| build.version == *version)
    }

    pub(crate) fn with_flavor(&self, flavor: Flavor) -> EnvSet {
        self.with_builds(Package::DSL, |build| build.flavor == Some(flavor))
    }

    /// The environments that have the package at all.
    pub(crate) fn with_package(&self, package: Package) -> EnvSet {
        self.with_builds(package, |_| true)
    }

    /// The DSL builds of `envs`, in the notation of the snapshot files.
    pub(crate) fn dsl_spans(&self, envs: &EnvSet) -> String {
        Spans::describe(self.builds(Package::DSL), &self.marks(Package::DSL, envs))
    }

    pub(crate) fn in_dsl_spans(&self, spans: &str) -> EnvSet {
        let spans = Spans::parse(spans);
        self.with_builds(Package::DSL, |build| spans.as_ref().is_ok_and(|s| s.contains(build)))
    }

    fn marks(&self, package: Package, envs: &EnvSet) -> Vec<bool> {
        self.holders(package).map(|(_, holders)| holders.intersects(envs)).collect()
    }
}

fn is_among(sorted: &[Pair], dsl: &Version, quack: &Version) -> bool {
    sorted.binary_search_by(|pair| (&pair.0, &pair.1).cmp(&(dsl, quack))).is_ok()
}
