//! One answer for several wheels: the pins with which they install together and all work.

use anyhow::Result;
use itertools::Itertools;

use super::input::Input;
use super::{Request, Scopes};
use crate::api::Timeline;
use crate::finding::{Finding, Level, Rule};
use crate::packages::EnvSet;
use crate::range::{Choice, Conflict, Kind, Policy, Range};
use crate::source::Location;
use crate::verdict::Verdict;

pub(crate) struct Stack {
    pub(crate) policy: Policy,
    /// It has either advice or a conflict, unless an error is in every release.
    pub(crate) verdict: Verdict,
    /// One of the requirements, at which a conflict is reported.
    place: Location,
}

impl Stack {
    /// `None` unless there are several wheels, and their own requirements gave the ranges. `judge`
    /// runs the rules on all the wheels, for another range.
    pub(super) fn of(
        request: &Request,
        input: &Input,
        timeline: &Timeline,
        scopes: &Scopes,
        findings: &[Finding],
        judge: impl Fn(&Range, &EnvSet) -> Vec<Finding>,
    ) -> Result<Option<Self>> {
        if input.wheels.len() < 2 || !request.ranges.is_empty() || request.installed.is_some() {
            return Ok(None);
        }
        let used = scopes.iter().flat_map(|scope| &scope.policy.used).copied().sorted().dedup();
        let policy = Policy { used: used.collect(), ..scopes[0].policy.clone() };
        let range =
            joint_range(request, input, timeline)?.for_code_using(timeline, &policy.used)?;
        let Some(first) = range.requirements.first().filter(|_| range.is_declared()) else {
            return Ok(None);
        };
        let place = first.location.clone();
        let envs = range.environments(timeline, &policy);
        if envs.is_empty() {
            let Conflict::Between { requirements, reason } = range.conflict(timeline, &policy)
            else {
                return Ok(None);
            };
            let places = requirements.iter().map(|line| &line.location).join(" and ");
            let verdict =
                Verdict { conflict: Some(format!("{reason} ({places})")), ..Verdict::default() };
            return Ok(Some(Self { policy, verdict, place }));
        }
        // Each wheel was judged in its own range, which may lack a package that another brings.
        let in_stack = |finding: &Finding| {
            let environments =
                ((&finding.everywhere | &finding.environments) & &envs).non_empty()?;
            Some(Finding { environments, ..finding.clone() })
        };
        let mut findings = findings.iter().filter_map(in_stack).collect_vec();
        // One wheel may also force a release of a further package that another does not name.
        if !envs.further().is_empty() {
            findings.extend(judge(&range, &envs).into_iter().filter(|it| it.further().count() > 0));
        }
        let mut verdict =
            Verdict::new(timeline, &range, &policy, &envs, &findings.iter().collect_vec());
        verdict.advise_anyway(timeline, &range, &policy, &envs);
        Ok(Some(Self { policy, verdict, place }))
    }

    /// It is only a warning, since wheels that are checked together need not be installed together.
    pub(super) fn warning(&self) -> Option<Finding> {
        let message =
            format!("the wheels do not work together: {}", self.verdict.conflict.as_ref()?);
        Some(Finding::at_level(
            Rule::UnsatisfiableRange,
            Level::Warning,
            self.place.clone(),
            message,
        ))
    }
}

/// What all the wheels require. One that is a recorded release of a tracked package pins that.
fn joint_range(request: &Request, input: &Input, timeline: &Timeline) -> Result<Range> {
    let chosen = request.extras.iter().map(|name| Choice::new(Kind::Extra, name)).collect_vec();
    input.wheels.iter().try_fold(Range::default(), |all, (path, archive)| {
        let itself = Range::of_wheel_itself(path);
        let is_recorded =
            |package| timeline.universe().releases(package).any(|it| itself.admits(package, it));
        all.and(Range::of_wheel(path, archive, &chosen)?)?.and(itself.clone().keeping(is_recorded))
    })
}
