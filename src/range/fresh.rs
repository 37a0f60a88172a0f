//! The environment that uv would install today.

use itertools::Itertools;

use super::Range;
use crate::packages::{EnvSet, Environment, Flavor, Package, Universe};

/// After this many conflicts with one package, uv settles the other first.
const CONFLICT_LIMIT: usize = 5;

impl Range {
    /// One environment, with one release of each further package that it has.
    pub(crate) fn fresh_install(&self, universe: &Universe, envs: &EnvSet) -> Option<EnvSet> {
        // A package is settled before those that it requires.
        let (above, below): (Vec<Package>, Vec<_>) =
            envs.further().iter().partition(|package| package.brings(Package::DSL));
        let envs = universe.with_newest_of(&above, envs);
        let base = universe.only(&[self.fresh_base(universe, &envs)?]);
        Some(universe.with_newest_of(&below, &(envs & &base)))
    }

    /// uv gives the newest release to the package that is listed first.
    fn fresh_base(&self, universe: &Universe, envs: &EnvSet) -> Option<usize> {
        let is_dsl_first = self
            .requirements
            .iter()
            .find(|it| it.package.is_base())
            .is_some_and(|it| it.package == Package::DSL)
            && self.count_conflicts(universe) < CONFLICT_LIMIT;
        let asked = if self.wants_cu13() { Flavor::Cu13 } else { Flavor::Cu12 };
        universe.indexes(envs).max_by_key(|index| {
            let Environment { dsl, flavor, quack } = universe.environment(*index);
            (quack.is_some(), is_dsl_first.then_some(dsl), quack, dsl, flavor == asked)
        })
    }

    /// How many releases of quack uv tries in vain beside the newest DSL, from the newest down.
    fn count_conflicts(&self, universe: &Universe) -> usize {
        if !self.requires(Package::QUACK) {
            return 0;
        }
        let scenarios = self.scenarios();
        let [dsl, quack] = [Package::DSL, Package::QUACK].map(|package| {
            let finals = universe.releases(package).filter(|known| !known.any_prerelease());
            finals.filter(|it| scenarios.iter().any(|one| one.admits(package, it))).collect_vec()
        });
        let Some(newest) = dsl.last() else { return 0 };
        let required = quack.into_iter().rev().filter_map(|release| universe.required_by(release));
        required.take_while(|required| !required.contains(newest)).count()
    }
}
