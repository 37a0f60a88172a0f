//! From the outcomes of a suite's tests, in all environments, to a status for each test in one.

use std::cmp::Reverse;
use std::fmt;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::difference::{Difference, compare, differing};
use super::judge::{Criteria, Repeat, Status};
use super::record::{Cause, Outcome, Record, Run, Side, Test, Trial};

/// A launch may have many tensors, and every later launch inherits a difference.
const MOST_DIFFERENCES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TestStatus {
    Ok,
    Skipped,
    /// It fails in every environment, in its own code, so it says nothing about any release.
    FailsEverywhere,
    FailedBefore,
    Unavailable,
    Nondeterministic,
    Differs,
    Error,
}

impl TestStatus {
    /// What it makes of its environment's status.
    pub(super) fn weight(self) -> Status {
        match self {
            Self::Nondeterministic => Status::Nondeterministic,
            Self::Differs => Status::Differs,
            Self::Error => Status::Error,
            _ => Status::Ok,
        }
    }

    pub(super) fn is_fault(self) -> bool {
        self >= Self::Differs
    }
}

impl fmt::Display for TestStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Skipped => "skipped",
            Self::FailsEverywhere => "fails everywhere",
            Self::FailedBefore => "failed before",
            Self::Unavailable => "unavailable",
            Self::Nondeterministic => "nondeterministic",
            Self::Differs => "differs",
            Self::Error => "error",
        })
    }
}

pub(crate) struct TestJudgement<'a> {
    pub(crate) test: &'a Test,
    pub(crate) status: TestStatus,
    /// It fails in every environment, of which there are several.
    pub(crate) is_everywhere: bool,
    /// It did not pass on the old code.
    pub(crate) failed_before: bool,
    /// The record that it was compared with; or, if it passed without the DSL, one where it used it.
    pub(crate) reference: Option<&'a Record>,
    pub(crate) differences: Vec<Difference>,
}

/// One test, as the other environments and the old code ran it.
struct Context<'a> {
    records: &'a [Record],
    record: &'a Record,
    trial: &'a Trial,
    test: &'a Test,
}

pub(super) fn judge<'a>(
    records: &'a [Record],
    record: &'a Record,
    trial: &'a Trial,
    criteria: &Criteria,
) -> Result<Vec<TestJudgement<'a>>> {
    let tests = trial.runs[0].test_results().iter();
    tests.map(|test| Context { records, record, trial, test }.judge(criteria)).collect()
}

/// The tests to run again before a difference or a failure can be laid to a release.
pub(super) fn repeats_needed(records: &[Record], criteria: &Criteria) -> Vec<Repeat> {
    let mut needed = Vec::new();
    for (index, record) in records.iter().enumerate() {
        let trial = &record.trials[0];
        for test in trial.runs[0].test_results().iter().filter(|test| !test.is_collection) {
            let context = Context { records, record, trial, test };
            let reference = context.reference(criteria);
            let is_disputed = reference.is_some_and(|(_, expected)| {
                test.has_failed() || test.has_passed() && expected.outputs != test.outputs
            });
            if is_disputed || criteria.is_for_later && !test.outputs.is_empty() {
                needed.push((index, Side::WorkingTree, &test.id));
                let other = reference.map(|(other, _)| other);
                let at =
                    other.and_then(|other| records.iter().position(|it| std::ptr::eq(it, other)));
                needed.extend(at.map(|at| (at, record.expected_side(), &test.id)));
            }
        }
    }
    needed.retain(|(at, side, id)| !records[*at].trials[0].is_repeated(*side, id));
    let groups = needed.into_iter().sorted().dedup().chunk_by(|(at, side, _)| (*at, *side));
    let repeats = groups.into_iter().map(|((record, side), group)| Repeat {
        record,
        side,
        tests: Some(group.map(|(_, _, id)| id.clone()).collect()),
    });
    repeats.collect()
}

impl<'a> Context<'a> {
    fn judge(&self, criteria: &Criteria) -> Result<TestJudgement<'a>> {
        let mut judgement = TestJudgement {
            test: self.test,
            status: TestStatus::Ok,
            is_everywhere: false,
            failed_before: self.before().is_some_and(Test::has_failed),
            reference: None,
            differences: Vec::new(),
        };
        let is_unavailable =
            self.test.failure.as_ref().is_some_and(|one| one.cause == Cause::Unavailable);
        match self.test.outcome {
            // A test may skip itself on catching an error of the library, which is then its failure.
            Outcome::Skipped if is_unavailable || !self.works_somewhere() => {
                judgement.status = TestStatus::Skipped;
            }
            _ if is_unavailable => judgement.status = TestStatus::Unavailable,
            Outcome::Skipped | Outcome::Failed | Outcome::Stopped | Outcome::Unsupported => {
                self.judge_failure(&mut judgement);
            }
            Outcome::Passed => {
                judgement.reference = self.launcher().filter(|_| !self.test.used_dsl());
                if judgement.reference.is_some() {
                    judgement.status = TestStatus::Error;
                } else if self.trial.arch.is_none() {
                    self.compare(criteria, &mut judgement)?;
                }
            }
        }
        Ok(judgement)
    }

    fn works_somewhere(&self) -> bool {
        self.others().any(|(_, run)| match run.test(&self.test.id) {
            Some(other) => other.has_passed(),
            // A file has no entry of its own where it was collected.
            None => self.test.is_collection && run.failure.is_none(),
        })
    }

    fn judge_failure(&self, judgement: &mut TestJudgement) {
        let (test, works_somewhere) = (self.test, self.works_somewhere());
        let peers = self.peers().filter_map(|(_, run)| run.test(&test.id));
        judgement.is_everywhere = !works_somewhere && peers.into_iter().any(Test::has_failed);
        // That the old code could not even be imported does not excuse another failure.
        let is_old_failure = self.before().is_some_and(|old| {
            old.has_failed() && (!old.is_collection || old.message() == test.message())
        });
        let second = self.trial.runs.get(1).and_then(|run| run.test(&test.id));
        let is_own_fault = test
            .failure
            .as_ref()
            .is_some_and(|failure| failure.cause == Cause::Exception && !failure.is_in_library);

        judgement.status =
            if !works_somewhere && (test.is_collection || test.outcome != Outcome::Failed) {
                TestStatus::Unavailable
            } else if is_old_failure {
                TestStatus::FailedBefore
            } else if second.is_some_and(Test::has_passed) {
                TestStatus::Nondeterministic
            } else if judgement.is_everywhere && is_own_fault && self.record.against.is_none() {
                TestStatus::FailsEverywhere
            } else {
                TestStatus::Error
            };
    }

    fn compare(&self, criteria: &Criteria, judgement: &mut TestJudgement<'a>) -> Result<()> {
        let Some((reference, expected)) = self.reference(criteria) else { return Ok(()) };
        let sides = [(self.record, Side::WorkingTree), (reference, reference.expected_side())];
        let unsteady = sides.map(|(record, side)| unsteady(record, side, &self.test.id));
        let mut names = differing(&expected.outputs, &self.test.outputs);
        names.retain(|name| {
            !unsteady.iter().flatten().any(|(_, _, varying)| varying.contains(name))
        });

        let mut pair = [(expected, reference), (self.test, self.record)];
        judgement.reference = Some(reference);
        if !names.is_empty() {
            judgement.status = TestStatus::Differs;
        } else if let Some((record, runs, varying)) = unsteady.into_iter().flatten().next() {
            (judgement.status, judgement.reference) = (TestStatus::Nondeterministic, Some(record));
            (pair, names) = (runs.map(|test| (test, record)), varying);
        }
        let [old, new] = pair.map(|(test, record)| (&test.outputs[..], &*record.folder));
        let first = names.into_iter().take(MOST_DIFFERENCES);
        judgement.differences = first.map(|name| compare(name, old, new)).try_collect()?;
        Ok(())
    }

    /// The old code here if it passed, and otherwise the oldest of the most that agree.
    fn reference(&self, criteria: &Criteria) -> Option<(&'a Record, &'a Test)> {
        if let Some(old) = self.before().filter(|old| old.has_passed()) {
            return Some((self.record, old));
        }
        let passing = self.records.iter().filter_map(|record| {
            let run = record.trials[0].side(record.expected_side()).first()?;
            Some((record, run.test(&self.test.id).filter(|test| test.has_passed())?))
        });
        let merit = |(record, test): &(&'a Record, &'a Test)| {
            let is_chosen = criteria.baseline == Some(&record.environment);
            let is_steady = unsteady(record, record.expected_side(), &test.id).is_none();
            let agreeing = passing.clone().filter(|(_, other)| other.outputs == test.outputs);
            (is_chosen, test.used_dsl(), is_steady, agreeing.count(), Reverse(&record.environment))
        };
        passing.clone().max_by_key(merit)
    }

    /// A record in which the test launched something. Compiles do not count, since a library may
    /// have kept the result of an earlier test's.
    fn launcher(&self) -> Option<&'a Record> {
        let launches = |run: &Run| run.test(&self.test.id).is_some_and(|test| test.launches > 0);
        self.others().find(|(_, run)| launches(run)).map(|(record, _)| record)
    }

    fn before(&self) -> Option<&'a Test> {
        self.trial.before.first()?.test(&self.test.id)
    }

    /// The first runs of the other environments, for the same architecture.
    fn peers(&self) -> impl Iterator<Item = (&'a Record, &'a Run)> {
        self.record.peers(self.records, self.trial)
    }

    /// Those, and the old code here.
    fn others(&self) -> impl Iterator<Item = (&'a Record, &'a Run)> {
        self.peers().chain(self.trial.before.first().map(|run| (self.record, run)))
    }
}

/// The two runs of a test on one side of a record, if they differ, and the outputs in which.
fn unsteady<'a>(
    record: &'a Record,
    side: Side,
    id: &str,
) -> Option<(&'a Record, [&'a Test; 2], Vec<&'a str>)> {
    let [first, second] = record.trials[0].side(side) else { return None };
    let tests = [first.test(id)?, second.test(id)?];
    let varying = differing(&tests[0].outputs, &tests[1].outputs);
    (!varying.is_empty()).then_some((record, tests, varying))
}
