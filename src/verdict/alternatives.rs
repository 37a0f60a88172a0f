//! A value for the `supported` setting that keeps the working releases at both ends of a range.

use itertools::Itertools;
use pep440_rs::Version;

use super::advice::{advised_packages, rectangles, specifiers};
use crate::api::Timeline;
use crate::packages::{EnvSet, Package};
use crate::range::{Policy, Range, fitting};

#[derive(Clone)]
pub(crate) struct Alternatives {
    /// The requirements of each alternative, from the oldest releases to the newest.
    pub(crate) requirements: Vec<Vec<String>>,
    /// The environments that fit one.
    pub(crate) envs: EnvSet,
}

impl Alternatives {
    /// `None` if one pair of requirements keeps all that works, or if nothing works.
    pub(super) fn find(
        timeline: &Timeline,
        range: &Range,
        policy: &Policy,
        broken: &EnvSet,
    ) -> Option<Self> {
        let universe = timeline.universe();
        let checked = range.environments(timeline, policy);
        // The new value replaces the present one, and so must leave out what that leaves out.
        let allowed = range.environments(timeline, &Policy { supported: None, ..policy.clone() });
        let blocked = (&allowed - &checked) | broken;
        let mut candidates = rectangles(universe, range, &allowed, &blocked);
        let (mut chosen, mut covered) = (Vec::new(), EnvSet::EMPTY);
        loop {
            candidates.retain(|rectangle| !rectangle.is_subset(&covered));
            let gain = |rectangle: &EnvSet| universe.count(&(rectangle - &covered));
            let Some(best) = candidates.iter().position_max_by_key(|rectangle| gain(rectangle))
            else {
                break;
            };
            let rectangle = candidates.swap_remove(best);
            let line = |package| {
                Some(format!("{package}{}", specifiers(universe, range, package, &rectangle)?))
            };
            let lines = advised_packages(range, allowed.base(), &EnvSet::EMPTY)
                .into_iter()
                .filter_map(line)
                .collect_vec();
            let envs = fitting(universe, &Range::of_lines(&lines).requirements) & &allowed;
            if !envs.intersects(&blocked) {
                covered |= &envs;
                let oldest = |package| -> Option<Version> {
                    universe.releases_in(package, &envs).first().copied().cloned()
                };
                chosen.push((Package::BASE.map(oldest), lines));
            }
        }
        let requirements = chosen.into_iter().sorted().map(|(_, lines)| lines).collect_vec();
        (requirements.len() > 1).then_some(Self { requirements, envs: covered })
    }
}
