//! The smallest change of the requirements that shuts some errors out.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};
use pep440_rs::Version;

use super::further::narrowed;
use super::{newest_releases, slices};
use crate::finding::{Finding, Rule};
use crate::packages::{EnvSet, Package, Universe};
use crate::range::{Bounds, Range};

/// New bounds for the requirements. Each of them is needed.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Cure(BTreeMap<Package, Bounds>);

impl Cure {
    pub(crate) fn floor(package: Package, floor: &Version) -> Self {
        Self([(package, Bounds { floor: Some(floor.clone()), cap: None })].into())
    }

    /// The packages whose requirements must change, with their new bounds.
    pub(crate) fn bounds(&self) -> impl Iterator<Item = (Package, &Bounds)> {
        self.0
            .iter()
            .map(|(package, bounds)| (*package, bounds))
            .filter(|(_, bounds)| !bounds.is_empty())
    }

    pub(crate) fn count_caps(&self) -> usize {
        self.0.values().filter(|bounds| bounds.cap.is_some()).count()
    }

    /// What is left of some environments.
    pub(crate) fn kept(&self, universe: &Universe, envs: &EnvSet) -> EnvSet {
        let bounds = self.bounds();
        bounds.fold(envs.clone(), |kept, (package, bounds)| {
            kept - &bounds.excluded(universe, package)
        })
    }
}

/// Looks for the cures of some errors within a range.
pub(crate) struct CureSearch<'a> {
    universe: &'a Universe,
    envs: EnvSet,
    broken: EnvSet,
    /// Where neither the errors nor a failing `import quack` happen.
    working: EnvSet,
    /// The packages whose releases decide the errors. A cure changes another only if it must.
    blamed: Vec<Package>,
    can_bound_quack: bool,
    /// The bounds on further packages, which every cure has.
    further: Cure,
}

impl<'a> CureSearch<'a> {
    pub(crate) fn new(
        universe: &'a Universe,
        range: &Range,
        envs: &EnvSet,
        errors: &[&Finding],
        unimportable: &EnvSet,
    ) -> Self {
        let broken = EnvSet::union_of(errors.iter().map(|error| &error.environments)) & envs;
        let mut deciding = Universe::deciding(&broken, envs);
        deciding.retain(|package| range.names_releases(*package));
        // An error is not seen where the import before it fails, and that is no cure.
        let kept = narrowed(universe, &deciding, &(envs - unimportable), &broken);
        let bounds = |&package: &Package| {
            let (all, run) =
                (universe.releases_in(package, envs), universe.releases_in(package, &kept));
            (package, bounds_of(universe, package, &all, &run))
        };
        let further = Cure(deciding.iter().map(bounds).collect());
        let envs = further.kept(universe, envs);
        // When quack fails on a DSL release, the pair is to blame.
        let is_blamed = |package: &Package| {
            errors
                .iter()
                .any(|error| error.package == *package || error.rule == Rule::BrokenDependency)
        };
        Self {
            universe,
            working: &envs - &broken - unimportable,
            blamed: universe.packages().filter(is_blamed).collect(),
            can_bound_quack: range.names_releases(Package::QUACK)
                || range.declares(Package::QUACK)
                    && !range.requires(Package::QUACK)
                    && !envs.further().is_empty(),
            further,
            envs,
            broken,
        }
    }

    /// The cures that keep the newest working DSL release, and beside it the newest working quack.
    /// The best comes first: it has the fewest caps, and then gives up the least.
    pub(crate) fn cures(&self) -> Vec<Cure> {
        let mut columns = slices(self.universe, Package::DSL, &self.envs);
        columns.sort_by_key(|(version, _)| Reverse((!version.any_prerelease(), *version)));
        for (dsl, column) in columns {
            let rows = self.rows(&column);
            let mut cells = rows.iter().rev().map(|(quack, cell)| (Some(*quack), cell));
            let works = |(_, cell): &(_, &EnvSet)| {
                cell.intersects(&self.working) && !cell.intersects(&self.broken)
            };
            let target = cells.find(works).or_else(|| Some((None, &column)).filter(works));
            if let Some((quack, _)) = target {
                let cures = self.keeping(dsl, quack).into_iter();
                return cures.sorted_by_cached_key(|cure| Reverse(self.rank(cure))).collect();
            }
        }
        Vec::new()
    }

    /// The quack releases that a bound can choose among, each with its part of `envs`.
    fn rows(&self, envs: &EnvSet) -> Vec<(&'a Version, EnvSet)> {
        if self.can_bound_quack { slices(self.universe, Package::QUACK, envs) } else { Vec::new() }
    }

    /// For each way to bound the DSL around a release, the loosest bounds on quack that then cure.
    fn keeping(&self, dsl: &Version, quack: Option<&Version>) -> Vec<Cure> {
        let releases = self.universe.releases_in(Package::DSL, &self.envs);
        // A floor that names a pre-release would let the later pre-releases in.
        let is_floor = |floor: &&Version| *floor == dsl || *floor < dsl && !floor.any_prerelease();
        let floors = releases.iter().copied().skip(1).filter(is_floor).cloned().map(Some);
        let cap = Bounds::cap_after(self.universe, Package::DSL, dsl);
        let caps = if releases.last() == Some(&dsl) { vec![None] } else { vec![None, Some(cap)] };
        let cures = iproduct!([None].into_iter().chain(floors), caps).filter_map(|(floor, cap)| {
            let mut cure = self.further.clone();
            cure.0.insert(Package::DSL, Bounds { floor, cap });
            if let Some(quack) = quack {
                let band = cure.kept(self.universe, &self.envs);
                cure.0.insert(Package::QUACK, self.quack_bounds(&band, quack)?);
            }
            (!cure.kept(self.universe, &self.envs).intersects(&self.broken)).then_some(cure)
        });
        cures.collect()
    }

    /// The longest run of quack releases around one, in which nothing of `band` is broken.
    fn quack_bounds(&self, band: &EnvSet, quack: &Version) -> Option<Bounds> {
        let rows = self.rows(band);
        let mut runs = rows.split(|(_, row)| row.intersects(&self.broken));
        let run = runs.find(|run| run.iter().any(|(version, _)| *version == quack))?;
        let versions = |rows: &[(&'a Version, EnvSet)]| rows.iter().map(|row| row.0).collect_vec();
        Some(bounds_of(self.universe, Package::QUACK, &versions(&rows), &versions(run)))
    }

    fn rank(&self, cure: &Cure) -> impl Ord + use<> {
        let kept = cure.kept(self.universe, &self.working);
        let blameless = cure.bounds().filter(|(package, _)| !self.blamed.contains(package));
        let bounds: usize = cure.bounds().map(|(_, bounds)| bounds.count()).sum();
        (
            Reverse(cure.count_caps()),
            newest_releases(self.universe, &kept),
            Reverse(blameless.count()),
            self.universe.count(&kept),
            Reverse(bounds),
            // Of floors that keep the same environments, this names the first release that is kept.
            cure.0[&Package::DSL].floor.clone(),
        )
    }
}

/// The bounds that leave a run of some releases.
fn bounds_of(universe: &Universe, package: Package, all: &[&Version], run: &[&Version]) -> Bounds {
    let floor = run.first().filter(|first| all.first() != Some(first));
    let last = run.last().filter(|last| all.last() != Some(last));
    Bounds {
        floor: floor.map(|first| (*first).clone()),
        cap: last.map(|last| Bounds::cap_after(universe, package, last)),
    }
}
