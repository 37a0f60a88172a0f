//! Chooses the releases of the further packages, before the search among the base ones.
//!
//! To search all packages together would take the product of their releases. Instead, each further
//! package keeps its newest release that works anywhere, and the older ones that are no worse.

use super::slices;
use crate::packages::{EnvSet, Package, Universe};

/// What is left of `envs`. A package comes after those that it may require, since a bound on those
/// can make more of its own releases work.
pub(super) fn narrowed(
    universe: &Universe,
    packages: &[Package],
    envs: &EnvSet,
    broken: &EnvSet,
) -> EnvSet {
    packages.iter().rev().fold(envs.clone(), |envs, &package| {
        let slices = slices(universe, package, &envs);
        let Some(newest) = slices.iter().rposition(|(_, slice)| !slice.is_subset(broken)) else {
            return envs;
        };
        let tolerated = universe.whatever(package, &(&slices[newest].1 & broken));
        let is_worse = |(_, slice): &(_, EnvSet)| !(slice & broken).is_subset(&tolerated);
        let oldest = slices[..newest].iter().rposition(is_worse).map_or(0, |worse| worse + 1);
        let kept = slices[oldest].0..=slices[newest].0;
        envs - &universe.with_builds(package, |build| !kept.contains(&&build.version))
    })
}
