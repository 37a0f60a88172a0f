//! From the outcomes of a suite's tests, in all environments, to a status for each test in one.
//!
//! `docs/pytest.md` has the rules as one table, in the order in which they are applied here.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::difference::{Difference, compare, differing};
use super::judge::{Criteria, Judgement, Repeat, Status};
use super::lost_imports::LostImport;
use super::record::{Cause, Failure, Outcome, Record, Run, Side, Test, Trial};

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
    /// The record that it was compared with; or, if it left out DSL code, one where it ran that.
    pub(crate) reference: Option<&'a Record>,
    /// In a real run, the old code or another environment gave a result to hold it to.
    pub(crate) is_compared: bool,
    pub(crate) differences: Vec<Difference>,
    /// The error that made it leave out DSL code, though it did not fail.
    pub(crate) hidden: Option<&'a Failure>,
    pub(crate) log: &'a str,
}

impl<'a> TestJudgement<'a> {
    pub(crate) fn failure(&self) -> Option<&'a Failure> {
        self.hidden.or(self.test.failure.as_ref())
    }

    fn blame(&mut self, hidden: &'a Failure, reference: &'a Record, failed_before: bool) {
        self.status = if failed_before { TestStatus::FailedBefore } else { TestStatus::Error };
        (self.hidden, self.reference) = (Some(hidden), Some(reference));
        self.failed_before |= failed_before;
    }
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
    row: &Judgement<'a>,
    criteria: &Criteria,
) -> Result<Vec<TestJudgement<'a>>> {
    let Judgement { record, trial, .. } = *row;
    let judged = trial.runs[0].test_results().iter().map(|test| {
        let lost = row.lost_imports.iter().find(|lost| lost.tests.contains(&&*test.id));
        Context { records, record, trial, test }.judge(lost, criteria)
    });
    judged.collect()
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
    fn judge(
        &self,
        lost: Option<&LostImport<'a>>,
        criteria: &Criteria,
    ) -> Result<TestJudgement<'a>> {
        let mut judgement = TestJudgement {
            test: self.test,
            status: TestStatus::Ok,
            is_everywhere: false,
            failed_before: self.before().is_some_and(Test::has_failed),
            reference: None,
            is_compared: false,
            differences: Vec::new(),
            hidden: None,
            log: &self.test.log,
        };
        if let Some(lost) = lost {
            judgement.blame(&lost.import.failure, lost.reference, lost.failed_before);
            judgement.log = &lost.import.log;
            return Ok(judgement);
        }
        let is_unavailable =
            self.test.failure.as_ref().is_some_and(|one| one.cause == Cause::Unavailable);
        match self.test.outcome {
            // A test may skip itself on catching an error of the library, which is then its failure.
            Outcome::Skipped if is_unavailable || !self.works_somewhere() => {
                judgement.status = TestStatus::Skipped;
            }
            _ if is_unavailable && self.lacks_module_only_here() => {
                judgement.status = if self.failed_alike_before() {
                    TestStatus::FailedBefore
                } else {
                    TestStatus::Error
                };
            }
            _ if is_unavailable => judgement.status = TestStatus::Unavailable,
            Outcome::Skipped | Outcome::Failed | Outcome::Stopped | Outcome::Unsupported => {
                self.judge_failure(&mut judgement);
            }
            Outcome::Passed => {
                judgement.reference = self.launcher().filter(|_| !self.test.used_dsl());
                if judgement.reference.is_some() {
                    judgement.status = TestStatus::Error;
                } else if let Some((caught, other)) = self.test.caught.first().zip(self.fuller()) {
                    let mut old = self.before().into_iter().flat_map(|old| &old.caught);
                    judgement.blame(caught, other, old.any(|old| old.has_same_cause(caught)));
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

    /// The environments share all other packages, so the release or the change is to blame.
    fn lacks_module_only_here(&self) -> bool {
        let passes = |run: &Run| match run.test(&self.test.id) {
            Some(other) => other.has_passed(),
            None => {
                run.test_results().iter().any(|it| it.is_within(&self.test.id) && it.has_passed())
            }
        };
        self.test.failure.as_ref().is_some_and(|failure| failure.missing_module.is_some())
            && self.others().any(|(_, run)| passes(run))
    }

    /// That the old code failed in some other way, or lacked what is tested, excuses nothing.
    fn failed_alike_before(&self) -> bool {
        let old = self.before().and_then(|old| old.failure.as_ref());
        old.zip(self.test.failure.as_ref()).is_some_and(|(old, new)| old.has_same_cause(new))
    }

    /// A record in which the test has all the kernels that it has here, and others too.
    fn fuller(&self) -> Option<&'a Record> {
        let names = |test: &'a Test| test.kernels.iter().map(|kernel| &kernel.name).collect();
        let own: BTreeSet<_> = names(self.test);
        let has_more = |test: &'a Test| {
            let others = names(test);
            test.has_passed() && test.caught.is_empty() && own != others && own.is_subset(&others)
        };
        let mut others = self.others();
        others.find(|(_, run)| run.test(&self.test.id).is_some_and(has_more)).map(|(it, _)| it)
    }

    fn judge_failure(&self, judgement: &mut TestJudgement) {
        let (test, works_somewhere) = (self.test, self.works_somewhere());
        let peers = self.peers().filter_map(|(_, run)| run.test(&test.id));
        judgement.is_everywhere = !works_somewhere && peers.into_iter().any(Test::has_failed);
        let second = self.trial.runs.get(1).and_then(|run| run.test(&test.id));
        let is_own_fault = test
            .failure
            .as_ref()
            .is_some_and(|failure| failure.cause == Cause::Exception && !failure.is_in_library);

        judgement.status =
            if !works_somewhere && (test.is_collection || test.outcome != Outcome::Failed) {
                TestStatus::Unavailable
            } else if self.failed_alike_before() {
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
        // With no old code, a test that no other environment ran is its own reference.
        let mut peers = self.peers().filter_map(|(_, run)| run.test(&self.test.id));
        judgement.is_compared = !std::ptr::eq(expected, self.test)
            || peers.any(|other| other.has_passed() || other.has_failed());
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
        self.record.others(self.records, self.trial)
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
