//! From the statuses of a suite's tests to that of their environment.

use anyhow::Result;
use itertools::Itertools;

use super::judge::{ALONE, Criteria, Judgement, Status, fallback};
use super::judge_tests::{self, TestStatus};
use super::lost_imports;
use super::record::{Failure, Record, Run, Trial};

pub(super) fn judge<'a>(
    records: &'a [Record],
    mut judgement: Judgement<'a>,
    criteria: &Criteria,
) -> Result<Judgement<'a>> {
    let Judgement { record, trial, .. } = judgement;
    judgement.lost_imports = lost_imports::find(records, record, trial);
    judgement.tests = judge_tests::judge(records, &judgement, criteria)?;
    let weights = judgement.tests.iter().map(|test| test.status.weight());
    judgement.status = weights.max().unwrap_or(Status::Ok);
    if judgement.new_lost_imports().next().is_some() {
        judgement.status = Status::Error;
    }
    if judgement.status != Status::Ok {
        return Ok(judgement);
    }

    let mut unjudged = judgement.tests.iter().filter(|one| one.status == TestStatus::Unavailable);
    let is_excused = unjudged.clone().count() > 0
        || judgement.tests.iter().any(|one| one.status == TestStatus::FailedBefore);
    let unjudged_reason = unjudged.clone().find_map(|one| one.test.failure.as_ref());
    let unjudged_reason = unjudged_reason.map(Failure::with_remedy);
    let uncollected = unjudged.find(|one| one.test.is_collection).map(|one| one.test);
    let is_alone = records.len() == 1 && record.against.is_none() && !criteria.is_for_later;
    Ok(if let Some(test) = uncollected {
        let what = if test.id.is_empty() { "the suite" } else { &test.id };
        let cause = test.failure.as_ref().map(Failure::with_remedy).unwrap_or_default();
        judgement.because(Status::Unavailable, format!("{what} cannot be collected: {cause}"))
    } else if let Some(reason) = foreign_kernel(&trial.runs[0]) {
        judgement.because(Status::Unavailable, reason)
    } else if let Some(fallback) = fallback(records, record, trial).filter(|_| !is_excused) {
        judgement.because(Status::Error, fallback)
    } else if trial.runs[0].used_dsl() == Some(false) {
        let lacks_gpu = trial.arch.is_none() && trial.runs[0].gpu.is_none();
        let advice = if lacks_gpu { "; with no GPU, add `--compile-only`" } else { "" };
        judgement.because(Status::Unavailable, why_nothing_compiled(&trial.runs[0]) + advice)
    } else if let Some(reason) = unjudged_reason.filter(|_| trial.arch.is_none()) {
        // A pretended GPU has its limits, but a real run that lacks something is incomplete.
        judgement.because(Status::Unavailable, format!("not every test could run: {reason}"))
    } else if let Some(reason) = other_architecture(trial) {
        judgement.because(Status::Unavailable, reason)
    } else if is_alone && trial.arch.is_none() {
        judgement.because(Status::Unavailable, ALONE)
    } else if let Some(reason) = why_nothing_compared(&judgement, criteria) {
        judgement.because(Status::Unavailable, format!("no tensor was compared: {reason}"))
    } else {
        judgement
    })
}

fn foreign_kernel(run: &Run) -> Option<String> {
    let test = run.test_results().iter().find(|test| test.loads_foreign_kernel)?;
    test.failure.as_ref().map(Failure::located)
}

/// The tests may name a target of their own, as by setting `CUTE_DSL_ARCH`.
fn other_architecture(trial: &Trial) -> Option<String> {
    let wanted = trial.arch.as_ref()?;
    let kernels = || trial.runs[0].all_kernels().map(|(_, kernel)| kernel);
    let own = &kernels().next()?.arch;
    (!kernels().any(|kernel| kernel.is_for(wanted))).then(|| {
        format!("the tests themselves compile for {own}, and not {wanted}; pass `--arch {own}`")
    })
}

fn why_nothing_compared(judgement: &Judgement, criteria: &Criteria) -> Option<&'static str> {
    let passed = judgement.tests.iter().filter(|one| one.test.has_passed());
    let mut read = passed.filter(|one| !one.test.outputs.is_empty()).peekable();
    if judgement.trial.arch.is_some() {
        None
    } else if read.peek().is_none() {
        Some("no launch in a test that passed had one that could be read")
    } else if criteria.is_for_later || read.any(|one| one.is_compared) {
        None
    } else if judgement.record.against.is_some() {
        Some("the old code passed none of the tests that launched here")
    } else {
        Some("no other environment ran the tests that launched here")
    }
}

/// With the most common reason that its tests gave.
fn why_nothing_compiled(run: &Run) -> String {
    let reasons = run.test_results().iter().filter_map(|test| test.failure.as_ref());
    let counted = reasons.map(Failure::with_remedy).sorted().dedup_with_count();
    match counted.max_by_key(|(count, _)| *count) {
        _ if run.test_results().is_empty() => "pytest selected no test".into(),
        Some((_, reason)) => format!("the tests compiled nothing: {reason}"),
        None => "the tests compiled nothing".into(),
    }
}
