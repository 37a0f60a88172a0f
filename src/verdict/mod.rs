//! What the findings mean for the range as a whole.

mod advice;
mod alternatives;
mod cure;
mod further;
mod grid;

pub(crate) use advice::Advice;
pub(crate) use alternatives::Alternatives;
pub(crate) use cure::{Cure, CureSearch};
pub(crate) use grid::{Cell, Grid};

use itertools::Itertools;
use pep440_rs::Version;

use crate::api::Timeline;
use crate::finding::{Finding, Level};
use crate::packages::{EnvSet, Package, Universe};
use crate::range::{Policy, Range};

#[derive(Clone, Default)]
pub(crate) struct Verdict {
    /// Where there is an error that other releases would avoid.
    pub(crate) broken: EnvSet,
    /// That, and where a warning says that a further package may break.
    pub(crate) risky: EnvSet,
    /// Where a package that the code imports cannot be imported.
    pub(crate) unimportable: EnvSet,
    /// The environment that an installer would choose today.
    pub(crate) fresh: Option<EnvSet>,
    /// It has an error, of any kind.
    pub(crate) fresh_fails: bool,
    /// The widest range that works, once [`Self::advise`] has looked for it.
    pub(crate) advice: Option<Advice>,
    /// The range with the newest releases that work, if the widest lacks them.
    pub(crate) newest: Option<Advice>,
    /// What to support, if no one range keeps all that works.
    pub(crate) alternatives: Option<Alternatives>,
    /// If nothing works, the requirements that are to blame together, in words.
    pub(crate) conflict: Option<String>,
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
        // A stack is advised for people who cannot edit it, so what may break in it is avoided too.
        let uncertain = findings.iter().filter(|finding| {
            finding.curable
                && finding.rule.level() == Level::Error
                && finding.further().next().is_some()
        });
        let risky = EnvSet::union_of(uncertain.map(|finding| &finding.environments)) | &broken;
        let is_hopeless = envs.is_subset(&broken) && range.requirements.len() > 1;
        Self {
            conflict: is_hopeless
                .then(|| conflict(timeline, range, policy, envs, errors().copied()))
                .flatten(),
            broken,
            unimportable: Self::unimportable(findings.iter().copied()),
            fresh_fails: fresh
                .as_ref()
                .is_some_and(|at| errors().any(|it| it.environments.intersects(at))),
            risky,
            fresh,
            ..Self::default()
        }
    }

    /// Searches for the ranges that work. That can take a third as long as the rest of a check.
    pub(crate) fn advise(
        &mut self,
        timeline: &Timeline,
        range: &Range,
        policy: &Policy,
        envs: &EnvSet,
    ) {
        let Self { broken, risky, .. } = &*self;
        let avoiding = |avoided: &EnvSet| {
            (!avoided.is_empty()).then(|| Advice::find(timeline, range, policy, envs, avoided))?
        };
        let cautious = (risky != broken).then(|| avoiding(risky)).flatten();
        let (advice, newest) = cautious.or_else(|| avoiding(broken)).unzip();
        let leaves_some_out = advice.as_ref().is_some_and(|advice| {
            advice.flavors == policy.flavors && advice.envs.base() != (envs - broken).base()
        }) && !broken.is_empty()
            && Universe::deciding(broken, envs).is_empty();
        self.alternatives =
            leaves_some_out.then(|| Alternatives::find(timeline, range, policy, broken)).flatten();
        (self.advice, self.newest) = (advice, newest.flatten());
    }

    /// The same, but gives the whole range as the advice if nothing in it breaks.
    pub(crate) fn advise_anyway(
        &mut self,
        timeline: &Timeline,
        range: &Range,
        policy: &Policy,
        envs: &EnvSet,
    ) {
        self.advise(timeline, range, policy, envs);
        if self.advice.is_none() && self.broken.is_empty() {
            let found = Advice::find(timeline, range, policy, envs, &EnvSet::EMPTY);
            self.advice = found.map(|(widest, _)| widest);
        }
    }

    pub(crate) fn unimportable<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> EnvSet {
        let imports = findings.into_iter().filter(|finding| {
            let root = Package::module_of(&finding.symbol);
            let is_root =
                root.is_some_and(|(it, package)| it == finding.symbol && package != Package::DSL);
            // An import that fails only with an old release of an unnamed package is a warning.
            let fails = finding.is_error() || finding.is_break_in_stack();
            fails && finding.curable && is_root
        });
        EnvSet::union_of(imports.map(|finding| &finding.environments))
    }
}

/// Names the requirements that together leave no way round the errors.
fn conflict<'a>(
    timeline: &Timeline,
    range: &Range,
    policy: &Policy,
    envs: &EnvSet,
    errors: impl Iterator<Item = &'a Finding>,
) -> Option<String> {
    let errors = errors.filter(|it| it.curable).collect_vec();
    let sets = errors.iter().flat_map(|it| [&it.everywhere, &it.environments]);
    let lines = range.ruling_out(timeline, policy, &EnvSet::union_of(sets));
    let named = lines.iter().map(|line| format!("`{line}` ({})", line.location)).join(" and ");
    let throughout = errors.iter().find(|it| envs.is_subset(&it.environments));
    let place = throughout.map_or("one line or another".to_owned(), |it| it.location.to_string());
    match lines.len() {
        0 => None,
        1 => Some(format!("{named} allows only releases on which {place} breaks")),
        _ => Some(format!("{named} together allow only environments in which {place} breaks")),
    }
}

/// Orders sets of environments by their newest final DSL release, and then by their newest quack.
fn newest_releases(universe: &Universe, envs: &EnvSet) -> impl Ord + use<> {
    Package::BASE.map(|package| {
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
