//! What the findings mean for the range as a whole.

mod advice;
mod alternatives;
mod cure;
mod grid;

pub(crate) use advice::Advice;
pub(crate) use alternatives::Alternatives;
pub(crate) use cure::{Cure, CureSearch};
pub(crate) use grid::{Cell, Grid};

use pep440_rs::Version;

use crate::api::Timeline;
use crate::finding::Finding;
use crate::packages::{EnvSet, Package, Universe};
use crate::range::{Policy, Range};

#[derive(Clone, Default)]
pub(crate) struct Verdict {
    /// Where there is an error that other releases would avoid.
    pub(crate) broken: EnvSet,
    /// Where quack cannot be imported.
    pub(crate) unimportable: EnvSet,
    /// The environment that an installer would choose today.
    pub(crate) fresh: Option<usize>,
    /// It has an error, of any kind.
    pub(crate) fresh_fails: bool,
    /// The widest range that works.
    pub(crate) advice: Option<Advice>,
    /// The range with the newest releases that work, if the widest lacks them.
    pub(crate) newest: Option<Advice>,
    /// What to support, if no one range keeps all that works.
    pub(crate) alternatives: Option<Alternatives>,
}

impl Verdict {
    pub(crate) fn new(
        timeline: &Timeline,
        range: &Range,
        policy: &Policy,
        envs: &EnvSet,
        findings: &[&Finding],
    ) -> Self {
        let errors = || findings.iter().filter(|finding| finding.is_error());
        let curable = errors().filter(|finding| finding.curable);
        let broken = EnvSet::union_of(curable.map(|finding| &finding.environments));

        let fresh = range.fresh_install(timeline.universe(), envs);
        let (advice, newest) = Advice::find(timeline, range, policy, envs, &broken).unzip();
        let leaves_some_out = advice.as_ref().is_some_and(|advice| {
            advice.flavors == policy.flavors && advice.envs != envs - &broken
        });
        let alternatives =
            leaves_some_out.then(|| Alternatives::find(timeline, range, policy, &broken));
        Self {
            alternatives: alternatives.flatten(),
            advice,
            newest: newest.flatten(),
            broken,
            unimportable: Self::unimportable(findings.iter().copied()),
            fresh,
            fresh_fails: fresh.is_some_and(|at| errors().any(|it| it.environments.contains(at))),
        }
    }

    pub(crate) fn unimportable<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> EnvSet {
        let imports = findings.into_iter().filter(|finding| {
            finding.is_error() && finding.curable && finding.symbol == Package::Quack.module()
        });
        EnvSet::union_of(imports.map(|finding| &finding.environments))
    }
}

/// Orders sets of environments by their newest final DSL release, and then by their newest quack.
fn newest_releases(universe: &Universe, envs: &EnvSet) -> impl Ord + use<> {
    Package::ALL.map(|package| {
        let releases = universe.releases_in(package, envs).into_iter();
        releases
            .map(|version| (!version.any_prerelease(), version))
            .max()
            .map(|(is_final, version)| (is_final, version.clone()))
    })
}

/// The releases of a package in `envs`, oldest first, each with its part of them.
fn slices<'a>(
    universe: &'a Universe,
    package: Package,
    envs: &EnvSet,
) -> Vec<(&'a Version, EnvSet)> {
    let releases = universe.releases_in(package, envs).into_iter();
    releases.map(|version| (version, universe.with_release(package, version) & envs)).collect()
}
