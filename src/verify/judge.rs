//! From records to a status for each.

use std::cmp::Reverse;
use std::fmt;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::difference::{self, Difference, compare};
use super::drift::{self, Drift};
use super::judge_suite;
use super::judge_tests::{self, TestJudgement, TestStatus};
use super::lost_imports::LostImport;
use super::record::{Cause, OldCase, Record, Run, Side, Trial};
use crate::matrix::Environment;

const NOTHING_OLD: &str =
    "the old revision lacks the case, and differs in no other file that the case loads";
const NO_OLDER_KERNEL: &str = "`--deny-spills` compared nothing: no kernel was also compiled by \
    an older release, or by the old code of `--against`";
pub(super) const ALONE: &str = "it ran, but there is no second environment to compare it with";

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Status {
    Ok,
    Unavailable,
    Nondeterministic,
    Differs,
    Error,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Unavailable => "unavailable",
            Self::Nondeterministic => "nondeterministic",
            Self::Differs => "differs",
            Self::Error => "error",
        })
    }
}

/// What the user asked to be held to.
pub(crate) struct Criteria<'a> {
    pub(crate) baseline: Option<&'a Environment>,
    /// Others will judge the records. So a lone one is no fault, and each needs a second run.
    pub(crate) is_for_later: bool,
    pub(crate) denies_spills: bool,
}

/// A run to make a second time.
pub(super) struct Repeat {
    /// An index into the records.
    pub(super) record: usize,
    pub(super) side: Side,
    /// For a suite, the ids of the tests.
    pub(super) tests: Option<Vec<String>>,
}

pub(crate) struct Verification<'a> {
    pub(crate) records: &'a [Record],
    /// The record whose outputs the others are held to.
    pub(crate) baseline: Option<&'a Record>,
    /// One for each trial of each record.
    pub(crate) judgements: Vec<Judgement<'a>>,
}

pub(crate) struct Judgement<'a> {
    pub(crate) record: &'a Record,
    pub(crate) trial: &'a Trial,
    pub(crate) status: Status,
    /// Why it is not ok, or why nothing was compared, where no run failed.
    pub(crate) obstacle: Option<String>,
    /// The record that it was compared with; or, if it is nondeterministic, the one that varied.
    pub(crate) reference: Option<&'a Record>,
    pub(crate) differences: Vec<Difference>,
    pub(crate) tests: Vec<TestJudgement<'a>>,
    pub(crate) lost_imports: Vec<LostImport<'a>>,
    pub(crate) drifts: Vec<Drift<'a>>,
    denies_spills: bool,
}

impl Verification<'_> {
    pub(crate) fn status(&self) -> Status {
        self.judgements.iter().map(|one| one.status).max().unwrap_or(Status::Unavailable)
    }
}

impl<'a> Judgement<'a> {
    fn new(record: &'a Record, trial: &'a Trial, status: Status) -> Self {
        Self {
            record,
            trial,
            status,
            obstacle: None,
            reference: None,
            differences: Vec::new(),
            tests: Vec::new(),
            lost_imports: Vec::new(),
            drifts: Vec::new(),
            denies_spills: false,
        }
    }

    pub(super) fn because(self, status: Status, obstacle: impl Into<String>) -> Self {
        Self { status, obstacle: Some(obstacle.into()), ..self }
    }

    /// The larger stack frames, if they make it an error.
    pub(crate) fn denied_spills(&self) -> impl Iterator<Item = &Drift<'a>> {
        self.drifts.iter().filter(|drift| self.denies_spills && drift.is_spill())
    }

    /// The modules that cannot be imported, if they make it an error. Each cause comes once.
    pub(crate) fn new_lost_imports(&self) -> impl Iterator<Item = &LostImport<'a>> {
        let new = self.lost_imports.iter().filter(|lost| !lost.failed_before);
        new.unique_by(|lost| lost.import.failure.located())
    }

    /// Whether the test, or the file of tests, was run here and found without fault.
    pub(super) fn is_fine(&self, id: &str) -> bool {
        let has_spill = self.denied_spills().any(|drift| drift.test.unwrap_or_default() == id);
        let mut tests = self.tests.iter().filter(|one| one.test.is_within(id));
        let is_ok = tests.any(|one| one.status == TestStatus::Ok);
        !has_spill && (is_ok || self.tests.is_empty() && self.status == Status::Ok)
    }

    /// The run to show: the first that failed, or else the first.
    pub(crate) fn run(&self) -> &'a Run {
        failed(&self.trial.runs).unwrap_or(&self.trial.runs[0])
    }
}

pub(crate) fn judge<'a>(records: &'a [Record], criteria: &Criteria) -> Result<Verification<'a>> {
    let baseline = baseline(records, criteria.baseline);
    let trials = records.iter().flat_map(|record| record.trials.iter().map(move |it| (record, it)));
    let mut has_kernel_pair = false;
    let judgements = trials.map(|(record, trial)| {
        let plain = Judgement::new(record, trial, Status::Ok);
        let failure = failed(&trial.runs).and_then(|run| run.failure.as_ref());
        let mut judgement = match failure.map(|failure| failure.cause) {
            Some(Cause::Unavailable) => Judgement { status: Status::Unavailable, ..plain },
            Some(_) => Judgement { status: Status::Error, ..plain },
            None if record.is_suite() => judge_suite::judge(records, plain, criteria)?,
            None => judge_case(records, plain, baseline, criteria)?,
        };
        let pairs = drift::compared(records, record, trial);
        has_kernel_pair |= !pairs.is_empty();
        judgement.drifts = drift::worse(pairs);
        judgement.denies_spills = criteria.denies_spills;
        if judgement.denied_spills().next().is_some() {
            judgement.status = Status::Error;
        }
        anyhow::Ok(judgement)
    });
    let mut judgements: Vec<Judgement> = judgements.try_collect()?;
    let is_passing = judgements.iter().all(|one| one.status == Status::Ok);
    if is_passing && criteria.denies_spills && !has_kernel_pair && !criteria.is_for_later {
        let ungated = judgements.into_iter();
        judgements = ungated.map(|one| one.because(Status::Unavailable, NO_OLDER_KERNEL)).collect();
    }
    Ok(Verification { records, baseline, judgements })
}

fn judge_case<'a>(
    records: &'a [Record],
    plain: Judgement<'a>,
    baseline: Option<&'a Record>,
    criteria: &Criteria,
) -> Result<Judgement<'a>> {
    let Judgement { record, trial, .. } = plain;
    let has_finished = |(_, run): &(_, &Run)| run.failure.is_none() && run.stopped.is_none();
    if is_compared_with_itself(record, trial) {
        return Ok(plain.because(Status::Unavailable, NOTHING_OLD));
    }
    if let Some(fallback) = fallback(records, record, trial) {
        return Ok(plain.because(Status::Error, fallback));
    }
    if trial.arch.is_none() {
        return match comparable(records, record, baseline, criteria.is_for_later) {
            Ok(reference) => compared(record, reference),
            Err(obstacle) => Ok(plain.because(Status::Unavailable, obstacle)),
        };
    }
    Ok(match record.peers(records, trial).find(has_finished) {
        _ if trial.runs[0].compiled.is_empty() => {
            plain.because(Status::Unavailable, "the case compiled nothing")
        }
        // Skipped launches leave the same values everywhere, so the release is what stopped it.
        Some((other, _)) if trial.runs[0].stopped.is_some() => {
            plain.because(Status::Error, format!("it runs to its end on {}", other.environment))
        }
        _ => plain,
    })
}

/// If the run used no DSL code where another did, it has not tested this release.
pub(super) fn fallback(records: &[Record], record: &Record, trial: &Trial) -> Option<String> {
    let others =
        record.peers(records, trial).map(|(other, run)| (other.environment.to_string(), run));
    let mut others = others.chain(trial.before.iter().map(|run| ("the old code".into(), run)));
    let (user, _) = others.find(|(_, run)| run.used_dsl() == Some(true))?;
    (trial.runs[0].used_dsl() == Some(false))
        .then(|| format!("it ran no DSL code, where {user} did; something else answered"))
}

/// The runs to repeat before the records can be judged: the baseline's, and both sides of a
/// difference. Only then can a difference be laid to a release.
pub(super) fn repeats_needed(records: &[Record], criteria: &Criteria) -> Vec<Repeat> {
    if records.iter().any(Record::is_compile_only) {
        return Vec::new();
    }
    if records.iter().any(Record::is_suite) {
        return judge_tests::repeats_needed(records, criteria);
    }
    let baseline = baseline(records, criteria.baseline);
    let mut needed = Vec::new();
    for (index, record) in records.iter().enumerate() {
        let is_baseline = baseline.is_some_and(|baseline| std::ptr::eq(baseline, record));
        let own = &record.trials[0].runs[0];
        let reference = reference(record, baseline).filter(|_| own.failure.is_none());
        let differs =
            reference.is_some_and(|other| !differing(&expected(other)[0], own).is_empty());
        for side in [Side::WorkingTree, Side::Before] {
            let is_wanted =
                criteria.is_for_later || differs || (is_baseline && side == record.expected_side());
            let is_fit = |run: &Run| run.failure.is_none() && run.has_values();
            if is_wanted && matches!(record.trials[0].side(side), [only] if is_fit(only)) {
                needed.push(Repeat { record: index, side, tests: None });
            }
        }
    }
    needed
}

fn differing<'a>(a: &'a Run, b: &'a Run) -> Vec<&'a str> {
    difference::differing(&a.outputs, &b.outputs)
}

fn failed(runs: &[Run]) -> Option<&Run> {
    runs.iter().find(|run| run.failure.is_some())
}

fn expected(record: &Record) -> &[Run] {
    record.trials[0].side(record.expected_side())
}

fn can_set_standard(record: &Record) -> bool {
    let runs = expected(record);
    !record.is_compile_only() && failed(runs).is_none() && runs.first().is_some_and(Run::has_values)
}

/// The oldest of the largest group that agree, so that the odd one out gets the blame.
fn baseline<'a>(records: &'a [Record], chosen: Option<&Environment>) -> Option<&'a Record> {
    let candidates = records.iter().filter(|record| can_set_standard(record));
    let merit = |record: &&'a Record| {
        let agrees =
            |other: &&Record| differing(&expected(record)[0], &expected(other)[0]).is_empty();
        let is_steady = unsteady(expected(record)).is_empty();
        let used_dsl = expected(record)[0].used_dsl() != Some(false);
        (
            used_dsl,
            is_steady,
            candidates.clone().filter(agrees).count(),
            Reverse(&record.environment),
        )
    };
    let allowed =
        candidates.clone().filter(|one| chosen.is_none_or(|chosen| one.environment == *chosen));
    allowed.rev().max_by_key(merit)
}

/// The old code in the same environment where it runs there, and otherwise the baseline.
fn reference<'a>(record: &'a Record, baseline: Option<&'a Record>) -> Option<&'a Record> {
    if record.against.is_some() && can_set_standard(record) { Some(record) } else { baseline }
}

fn comparable<'a>(
    records: &[Record],
    record: &'a Record,
    baseline: Option<&'a Record>,
    is_for_later: bool,
) -> Result<&'a Record, &'static str> {
    match reference(record, baseline) {
        Some(_)
            if records.len() == 1
                && record.against.is_none()
                && !is_for_later
                && unsteady(expected(record)).is_empty() =>
        {
            Err(ALONE)
        }
        Some(reference) => Ok(reference),
        None if !record.trials[0].runs[0].has_values() => {
            Err("it ran, but returned nothing to compare")
        }
        None if is_for_later => Ok(record),
        None if record.against.is_some() => {
            Err("it ran, but the old revision gave no baseline to compare it with")
        }
        None => Err("it ran, but the baseline gave nothing to compare it with"),
    }
}

/// Whatever changed is in the case's file, which both sides took from the working tree.
fn is_compared_with_itself(record: &Record, trial: &Trial) -> bool {
    record.against.as_ref().is_some_and(|against| against.case == OldCase::Borrowed)
        && trial.before.first().is_some_and(|old| old.sources == trial.runs[0].sources)
}

/// The outputs that changed between two runs of the same code in the same environment.
fn unsteady(runs: &[Run]) -> Vec<&str> {
    match runs {
        [first, second, ..] => differing(first, second),
        _ => Vec::new(),
    }
}

fn compared<'a>(record: &'a Record, reference: &'a Record) -> Result<Judgement<'a>> {
    let trial = &record.trials[0];
    let standard = if can_set_standard(reference) { expected(reference) } else { &trial.runs };
    let sides = [(record, &trial.runs[..]), (reference, standard)];
    let varying = sides.iter().flat_map(|(_, runs)| unsteady(runs)).collect_vec();
    let mut names = differing(&standard[0], &trial.runs[0]);
    names.retain(|name| !varying.contains(name));

    let mut judgement =
        Judgement { reference: Some(reference), ..Judgement::new(record, trial, Status::Ok) };
    let mut pair = [(&standard[0], &*reference.folder), (&trial.runs[0], &*record.folder)];
    if !names.is_empty() {
        judgement.status = Status::Differs;
    } else if let Some((varied, runs)) =
        sides.into_iter().find(|(_, runs)| !unsteady(runs).is_empty())
    {
        (judgement.status, judgement.reference) = (Status::Nondeterministic, Some(varied));
        pair = [(&runs[0], &varied.folder), (&runs[1], &varied.folder)];
        names = unsteady(runs);
    } else if !can_set_standard(reference) {
        judgement.reference = None;
        judgement.obstacle =
            Some("recorded; `--compare` will hold it to the old code elsewhere".into());
    }
    let [old, new] = pair.map(|(run, folder)| (&run.outputs[..], folder));
    judgement.differences = names.into_iter().map(|name| compare(name, old, new)).try_collect()?;
    Ok(judgement)
}
