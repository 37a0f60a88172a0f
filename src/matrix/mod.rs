//! The few environments that are worth testing.
//!
//! Each thing worth testing is a **need**: a set of environments, any one of which would do. The
//! matrix is a small set of environments that meets every need.

mod changes;
mod environment;
mod further;
mod gaps;

use std::cmp::Reverse;

use itertools::Itertools;

pub(crate) use environment::{Environment, Partial};

use crate::check::Checked;
use crate::packages::{EnvSet, Flavor, Package, Universe};

pub(crate) struct Entry {
    pub(crate) environment: Environment,
    pub(crate) reasons: Vec<Reason>,
    /// The check finds an error there.
    pub(crate) is_broken: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    Oldest(Package),
    Newest(Package),
    FreshInstall,
    NoQuack,
    Flavor(Flavor),
    /// Such as `4.5`.
    Minor(String),
    /// These hold the name of a symbol that the project uses.
    BeforeChange(String),
    AfterChange(String),
    OwnForm(String),
    /// Without it, a large part of the range would have no pick.
    Gap,
}

type Need = (EnvSet, Reason);

/// From the oldest to the newest. With `all`, every environment of the range is listed.
pub(crate) fn choose(checked: &Checked, all: bool) -> Vec<Entry> {
    let universe = checked.timeline.universe();
    let mut needs = landmarks(checked);
    needs.extend(changes::needs(checked));
    let usable = checked.repairable();
    for (envs, _) in &mut needs {
        // Where quack cannot be imported, a run shows nothing else.
        if envs.intersects(&usable) {
            *envs &= &usable;
        }
    }
    needs.retain(|(envs, _)| !envs.is_empty());

    let mut chosen = cover(checked, &needs);
    let testable = usable.non_empty().unwrap_or(checked.envs.clone());
    gaps::close(checked, &testable, &needs, &mut chosen);

    let mut picks = further::assign(checked, &testable, &needs, &chosen);
    let count = picks.len();
    if all {
        let others = universe.indexes(&checked.envs).filter(|index| !chosen.contains(index));
        picks.extend(others.map(|index| further::newest(checked, index, &checked.envs)));
    }
    let entries = picks.iter().enumerate().map(|(at, (index, point))| {
        let first_for =
            |envs: &EnvSet| picks[..count].iter().position(|(_, it)| it.intersects(envs));
        let met = needs.iter().filter(|(envs, _)| first_for(envs) == Some(at));
        let reasons = met.map(|(_, reason)| reason.clone()).sorted().dedup();
        Entry {
            environment: Environment::within(universe, *index, point),
            reasons: reasons.pad_using((at < count).into(), |_| Reason::Gap).collect(),
            is_broken: checked.verdict.broken.intersects(point),
        }
    });
    entries.sorted_by(|a, b| a.environment.cmp(&b.environment)).collect()
}

/// The needs that every project has.
fn landmarks(checked: &Checked) -> Vec<Need> {
    let (universe, envs) = (checked.timeline.universe(), &checked.envs);
    let mut needs = Vec::new();
    let release = |package, version| universe.with_release(package, version) & envs;
    for package in Universe::packages_of(envs) {
        let other = if package == Package::DSL { Package::QUACK } else { Package::DSL };
        let releases = universe.releases_in(package, envs);
        // An end of the range is a corner: the other package is at that end too, as far as it can.
        let corner = |held: EnvSet, is_oldest: bool| {
            let partners = universe.releases_in(other, &held);
            let partner = if is_oldest { partners.first() } else { partners.last() };
            partner.map_or(held.clone(), |partner| release(other, partner) & &held)
        };
        if let (Some(oldest), Some(newest)) = (releases.first(), releases.last()) {
            needs.push((corner(release(package, oldest), true), Reason::Oldest(package)));
            needs.push((corner(release(package, newest), false), Reason::Newest(package)));
        }
    }
    needs.extend(checked.verdict.fresh.clone().map(|fresh| (fresh, Reason::FreshInstall)));
    // Importing quack patches the DSL, so where it is optional both ways must be seen.
    let with_quack = universe.with_package(Package::QUACK) & envs;
    if !with_quack.is_empty() && with_quack != *envs {
        needs.push((envs - &with_quack, Reason::NoQuack));
    }
    needs.extend(Flavor::ALL.map(|one| (universe.with_flavor(one) & envs, Reason::Flavor(one))));

    let minor = |version: &pep440_rs::Version| version.release().iter().take(2).join(".");
    for name in universe.releases_in(Package::DSL, envs).into_iter().map(minor).dedup() {
        let held = universe.with_builds(Package::DSL, |build| minor(&build.version) == name);
        needs.push((held & envs, Reason::Minor(name)));
    }
    needs
}

/// Meets the need with the fewest candidates first, by the candidate that meets the most others.
fn cover(checked: &Checked, needs: &[Need]) -> Vec<usize> {
    let universe = checked.timeline.universe();
    let mut open = needs.iter().map(|(envs, _)| envs).unique().collect_vec();
    open.sort_by_cached_key(|envs| universe.count(envs));
    open.reverse();
    let mut chosen = Vec::new();
    while let Some(narrowest) = open.pop() {
        let merit = |index: &usize| {
            let environment = universe.environment(*index);
            let met = open.iter().filter(|envs| envs.contains(*index)).count();
            let is_final = !environment.dsl.any_prerelease();
            let works = !checked.verdict.broken.contains(*index);
            (met, is_final, works, environment.dsl, environment.quack, Reverse(environment.flavor))
        };
        if let Some(best) = universe.indexes(narrowest).max_by_key(merit) {
            open.retain(|envs| !envs.contains(best));
            chosen.push(best);
        }
    }
    chosen
}
