//! Finds the widest and the newest part of the range that work, as requirements to paste.

use std::cmp::Reverse;

use itertools::Itertools;
use pep440_rs::Operator;

use super::further::narrowed;
use super::{newest_releases, slices};
use crate::api::Timeline;
use crate::packages::{EnvSet, Flavor, Package, Universe};
use crate::range::{Bounds, Policy, Range};

#[derive(Clone)]
pub(crate) struct Advice {
    pub(crate) requirements: Vec<String>,
    pub(crate) flavors: Vec<Flavor>,
    /// What those requirements and flavors allow.
    pub(crate) envs: EnvSet,
}

impl Advice {
    /// The widest range that works, and the one with the newest releases if that is another.
    pub(super) fn find(
        timeline: &Timeline,
        range: &Range,
        policy: &Policy,
        envs: &EnvSet,
        broken: &EnvSet,
    ) -> Option<(Self, Option<Self>)> {
        let universe = timeline.universe();
        let working = (envs - broken).non_empty()?;
        let packages = advised_packages(range, envs, broken);
        let envs = &narrowed(universe, envs.further(), envs, broken);
        let best = |flavors: Vec<Flavor>| {
            let allowed = universe.with_builds(Package::DSL, |build| {
                build.flavor.is_some_and(|flavor| flavors.contains(&flavor))
            });
            let policy = Policy { flavors, ..policy.clone() };
            // Naming a pre-release lets others in, so each candidate is resolved again.
            let resolve = |rectangle: &EnvSet| {
                let requirements = requirements(universe, range, &packages, rectangle);
                let envs = range.restated(&requirements).environments(timeline, &policy);
                let flavors = policy.flavors.clone();
                (!envs.is_empty() && envs.is_subset(&working)).then_some(Self {
                    requirements,
                    flavors,
                    envs,
                })
            };
            let mut rectangles = rectangles(universe, range, &(allowed & envs), broken);
            rectangles.sort_by_cached_key(|envs| Reverse(width(universe, envs)));
            let widest = rectangles.iter().find_map(resolve)?;
            // The sort is stable, so the widest of those with the same newest releases comes first.
            rectangles.sort_by_cached_key(|envs| Reverse(newest_releases(universe, envs)));
            Some((widest, rectangles.iter().find_map(resolve)?))
        };
        let choices = match best(policy.flavors.clone()) {
            Some(with_every_flavor) => vec![with_every_flavor],
            None => policy.flavors.iter().filter_map(|flavor| best(vec![*flavor])).collect(),
        };
        let (widest, newest): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
        let recency = |advice: &Self| newest_releases(universe, &advice.envs);
        let widest = widest.into_iter().max_by_key(|advice| width(universe, &advice.envs))?;
        let newest = newest.into_iter().max_by_key(recency);
        let newest = newest.filter(|newest| recency(newest) > recency(&widest));
        Some((widest, newest))
    }
}

/// More environments win, and then newer releases.
fn width(universe: &Universe, envs: &EnvSet) -> impl Ord + use<> {
    let newest = |package| universe.releases_in(package, envs).last().copied().cloned();
    (universe.count(envs), newest(Package::DSL), newest(Package::QUACK))
}

/// The environments of each run of DSL releases and longest run of quack releases that has no
/// broken one.
pub(super) fn rectangles(
    universe: &Universe,
    range: &Range,
    envs: &EnvSet,
    broken: &EnvSet,
) -> Vec<EnvSet> {
    let slices = |package| slices(universe, package, envs).into_iter().map(|it| it.1).collect_vec();
    let columns = slices(Package::DSL);
    let rows =
        if range.declares(Package::QUACK) { slices(Package::QUACK) } else { vec![EnvSet::ALL] };
    let mut found = Vec::new();
    for first in 0..columns.len() {
        let mut band = EnvSet::EMPTY;
        for column in &columns[first..] {
            band |= column;
            let blocked = &band & broken;
            let runs = rows.split(|row| row.intersects(&blocked));
            found.extend(runs.filter_map(|run| (EnvSet::union_of(run) & &band).non_empty()));
        }
    }
    found.into_iter().unique().collect()
}

fn requirements(
    universe: &Universe,
    range: &Range,
    packages: &[Package],
    envs: &EnvSet,
) -> Vec<String> {
    let line = |package| {
        let extra = if package == Package::DSL && range.wants_cu13() { "[cu13]" } else { "" };
        Some(format!("{package}{extra}{}", specifiers(universe, range, package, envs)?))
    };
    packages.iter().copied().filter_map(line).collect()
}

/// The DSL is always named, since it may come only through another package. So is a package that
/// the project does not name, if its release matters.
pub(super) fn advised_packages(range: &Range, envs: &EnvSet, broken: &EnvSet) -> Vec<Package> {
    let deciding = Universe::deciding(&(broken & envs), envs);
    let is_advised =
        |it: &Package| *it == Package::DSL || range.declares(*it) || deciding.contains(it);
    Universe::packages_of(envs).filter(is_advised).collect()
}

pub(super) fn specifiers(
    universe: &Universe,
    range: &Range,
    package: Package,
    envs: &EnvSet,
) -> Option<String> {
    let held = universe.releases_in(package, envs);
    let (first, last) = (*held.first()?, *held.last()?);
    let next = universe.releases(package).find(|known| *known > last);
    let is_capped = !range.is_open(package);
    let upper = match next {
        _ if first == last && (next.is_some() || is_capped) => return Some(format!("=={first}")),
        Some(next)
            if !is_capped
                || range.admits(package, next)
                || range.admits(package, &next.only_release()) =>
        {
            format!(",{}", Bounds::cap_after(universe, package, last))
        }
        None if !is_capped => String::new(),
        _ => format!(",<={last}"),
    };
    let has_exclusions = range
        .on(package)
        .flat_map(|line| line.specifiers.iter())
        .any(|one| matches!(one.operator(), Operator::NotEqual | Operator::NotEqualStar));
    let between =
        universe.releases(package).filter(|known| has_exclusions && (first..last).contains(known));
    let excluded = between
        .filter(|known| !range.admits(package, known))
        .map(|known| format!(",!={known}"))
        .join("");
    Some(format!(">={first}{excluded}{upper}"))
}
