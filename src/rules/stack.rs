//! How much a break counts when it depends on a package that the project does not name.
//!
//! An installer gives such a package its newest release. A break that needs an older one is a
//! warning. If the package is not in the range at all, as tvm-ffi is not for a project that only
//! calls quack, just its newest release is judged.

use super::Context;
use crate::packages::{EnvSet, Package};

impl Context<'_> {
    /// `envs` as they are with the newest release of each further package that is not in the range.
    pub(super) fn settled(&self, envs: &EnvSet) -> EnvSet {
        let outside = envs.further().iter().filter(|it| !self.envs.further().contains(it));
        outside.fold(envs.clone(), |envs, package| self.as_with_newest(*package, &envs))
    }

    /// The parts of `envs` that the newest release of an unnamed package avoids, with the reason.
    pub(super) fn needing_old_releases(&self, envs: &EnvSet) -> Vec<(EnvSet, String)> {
        let quack = self.range.declares(Package::QUACK).then_some(&Package::QUACK);
        let unnamed = envs.further().iter().chain(quack).filter(|it| !self.range.requires(**it));
        let parts = unnamed.map(|package| {
            let why =
                format!("it takes an old release of {package}, which the project does not name");
            (envs - &self.as_with_newest(*package, envs), why)
        });
        parts.collect()
    }

    /// The environments that would be among `envs` if they had the newest release that fits them.
    fn as_with_newest(&self, package: Package, envs: &EnvSet) -> EnvSet {
        let universe = self.timeline.universe();
        let find = || {
            if package.is_base() || self.envs.further().contains(&package) {
                return universe.with_newest(package, self.envs);
            }
            universe.with_newest_of(&[package], &EnvSet::ALL)
        };
        universe.whatever(package, &(self.newest.get(&package, || package, find) & envs))
    }
}
