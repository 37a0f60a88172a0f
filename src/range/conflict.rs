//! Explains why a range has no environment.

use itertools::Itertools;
use pep440_rs::{Operator, Version, VersionSpecifier, VersionSpecifiers};

use super::{Policy, Range, Requirement};
use crate::api::Timeline;
use crate::packages::{EnvSet, Package, Universe};

pub(crate) enum Conflict {
    /// Nothing can be installed. The requirements are those that clash, and `reason` says how.
    Between { requirements: Vec<Requirement>, reason: String },
    /// It may well be installable, but no snapshot covers it.
    Unrecorded(Requirement),
}

impl Range {
    /// To be asked only of a range with no environment.
    pub(crate) fn conflict(&self, timeline: &Timeline, policy: &Policy) -> Conflict {
        let universe = timeline.universe();
        let range = self.scenarios().swap_remove(0);
        for package in universe.packages() {
            let lines = range.on(package).collect_vec();
            if let Some(group) = culprits(&lines, is_contradiction) {
                let reason =
                    format!("no version of {package} satisfies {}", quoted(&group, "both "));
                return Conflict::Between {
                    requirements: group.into_iter().cloned().collect(),
                    reason,
                };
            }
            if !lines.is_empty()
                && !universe.releases(package).any(|known| range.admits(package, known))
            {
                let specifiers =
                    lines.iter().flat_map(|line| line.specifiers.iter().cloned()).collect();
                return Conflict::Unrecorded(Requirement { specifiers, ..lines[0].clone() });
            }
        }

        let is_empty = |group: &[&Requirement]| {
            Self::of(group.iter().copied().cloned().collect())
                .environments(timeline, policy)
                .is_empty()
        };
        let lines = range.requirements.iter().collect_vec();
        let group = culprits(&lines, is_empty).unwrap_or(lines);
        let (named, requirements) = (quoted(&group, ""), group.iter().copied().cloned().collect());
        if group.iter().any(|line| !line.package.is_base()) {
            let needs = Self::of(group.into_iter().cloned().collect()).needs(timeline);
            let reason = format!("{named} cannot be installed together{needs}");
            return Conflict::Between { requirements, reason };
        }
        let pairs = universe.select(|environment| {
            range.admits(Package::DSL, environment.dsl)
                && environment.quack.is_some_and(|quack| range.admits(Package::QUACK, quack))
        }) - &universe.forced();
        let reason = if range.requires(Package::QUACK) && pairs.is_empty() {
            if let Some(unrecorded) = range.unrecorded_dsl(universe) {
                return Conflict::Unrecorded(unrecorded);
            }
            format!("{named} cannot be installed together: {}", range.quack_needs(universe))
        } else if pairs.is_empty() || policy.flavors.len() == 1 || range.wants_cu13() {
            let flavor =
                if range.wants_cu13() { "cu13".into() } else { policy.flavors.iter().join(" or ") };
            format!("no final release that {named} allows can be installed as {flavor}")
        } else {
            format!("{named} allow only pre-releases; name one, or pass --pre")
        };
        Conflict::Between { requirements, reason }
    }

    /// The requirements whose bounds leave nothing but `broken` environments. There are none if the
    /// range would be no better without any bound.
    pub(crate) fn ruling_out(
        &self,
        timeline: &Timeline,
        policy: &Policy,
        broken: &EnvSet,
    ) -> Vec<Requirement> {
        let range = self.scenarios().swap_remove(0);
        let fails = |group: &[&Requirement]| {
            let unbounded = |line: &Requirement| Requirement {
                specifiers: VersionSpecifiers::empty(),
                ..line.clone()
            };
            let lines =
                range.requirements.iter().map(unbounded).chain(group.iter().copied().cloned());
            Self::of(lines.collect()).environments(timeline, policy).is_subset(broken)
        };
        let lines = range.requirements.iter().collect_vec();
        let group = (!fails(&[])).then(|| culprits(&lines, fails)).flatten();
        group.into_iter().flatten().cloned().collect()
    }

    /// What the oldest and the newest allowed release of each package require of the others.
    fn needs(&self, timeline: &Timeline) -> String {
        let universe = timeline.universe();
        let named = self.requirements.iter().map(|line| line.package).unique().collect_vec();
        let mut needs = Vec::new();
        for &package in &named {
            let mut allowed =
                universe.holders(package).filter(|(it, _)| self.admits(package, &it.version));
            for (build, holders) in [allowed.next(), allowed.last()].into_iter().flatten() {
                for (envs, (other, range)) in timeline.requirements(package).iter() {
                    if named.contains(other) && envs.intersects(holders) {
                        let range = range.to_string().replace(' ', "");
                        needs.push(format!("{package} {} requires {other}{range}", build.version));
                    }
                }
            }
        }
        if needs.is_empty() { String::new() } else { format!(": {}", needs.join(", and ")) }
    }

    fn quack_needs(&self, universe: &Universe) -> String {
        let allowed =
            universe.releases(Package::QUACK).filter(|known| self.admits(Package::QUACK, known));
        let needs = allowed.filter_map(|quack| {
            let range = universe.required_by(quack)?.to_string().replace(' ', "");
            Some(format!("{} {quack} requires {}{range}", Package::QUACK, Package::DSL))
        });
        match &needs.collect_vec()[..] {
            [oldest, .., newest] => format!("{oldest}, and {newest}"),
            one => one.join(""),
        }
    }

    /// An allowed quack release that needs a DSL release which is allowed but not recorded.
    fn unrecorded_dsl(&self, universe: &Universe) -> Option<Requirement> {
        let quack = self.on(Package::QUACK).next()?;
        let allowed =
            universe.releases(Package::QUACK).filter(|known| self.admits(Package::QUACK, known));
        allowed.filter_map(|release| universe.required_by(release)).find_map(|needed| {
            let needed =
                Requirement { package: Package::DSL, specifiers: needed.clone(), ..quack.clone() };
            let together = self.on(Package::DSL).chain([&needed]).collect_vec();
            let is_recorded = universe.releases(Package::DSL).any(|known| needed.admits(known));
            (!is_recorded && !is_contradiction(&together)).then(|| needed.clone())
        })
    }
}

/// A few of the lines that are enough to fail, if all of them do: one, or else the earliest ones.
fn culprits<'a>(
    lines: &[&'a Requirement],
    fails: impl Fn(&[&Requirement]) -> bool,
) -> Option<Vec<&'a Requirement>> {
    if let Some(line) = lines.iter().find(|line| fails(&[line])) {
        return Some(vec![line]);
    }
    if lines.is_empty() || !fails(lines) {
        return None;
    }
    let (mut needed, mut rest) = (Vec::new(), lines);
    while !rest.is_empty() && (needed.is_empty() || !fails(&needed)) {
        // The shortest start of the rest that fails with those found so far needs its last line.
        let ends = (0..rest.len() - 1).collect_vec();
        let last = ends.partition_point(|end| !fails(&[&rest[..=*end], &needed].concat()));
        needed.insert(0, rest[last]);
        rest = &rest[..last];
    }
    Some(needed)
}

fn quoted(requirements: &[&Requirement], before_two: &str) -> String {
    let texts = requirements.iter().map(|requirement| format!("`{requirement}`")).join(" and ");
    if requirements.len() == 2 { format!("{before_two}{texts}") } else { texts }
}

/// Whether no version at all could satisfy the requirements. If one could, then so could a
/// version that one of them names, or one just beside it.
fn is_contradiction(requirements: &[&Requirement]) -> bool {
    let all: VersionSpecifiers =
        requirements.iter().flat_map(|line| line.specifiers.iter().cloned()).collect();
    let beside = |specifier: &VersionSpecifier| {
        let release = specifier.version().release();
        let just_above = Version::new(release.iter().copied().pad_using(6, |_| 0).chain([1]));
        let mut next = release.to_vec();
        if *specifier.operator() == Operator::NotEqualStar {
            next.iter_mut().rev().take(1).for_each(|last| *last = last.saturating_add(1));
        }
        [specifier.version().clone(), just_above, Version::new(next)]
    };
    !all.iter().flat_map(beside).chain([Version::new([0])]).any(|version| all.contains(&version))
}
