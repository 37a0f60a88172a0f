//! What every format says about a suite as a whole.

use itertools::Itertools;

use super::kernels;
use super::table::named;
use super::words::Words;
use crate::report::counted;
use crate::verify::{Failure, Judgement, Run, TestStatus};

/// One sentence on the tests in one environment.
pub(super) fn summary(row: &Judgement) -> String {
    let run = &row.trial.runs[0];
    let statuses = row.tests.iter().map(|test| test.status).sorted().dedup_with_count();
    let statuses = statuses.map(|(count, status)| format!("{count} {status}")).join(", ");
    let mut parts = vec![format!("{}: {statuses}", counted(row.tests.len(), "test"))];
    let fixed = row.tests.iter().filter(|one| one.failed_before && one.status == TestStatus::Ok);
    parts.extend(
        Some(fixed.count()).filter(|count| *count > 0).map(|count| format!("{count} fixed")),
    );
    parts.push(if row.trial.arch.is_some() {
        counted(run.distinct_kernels().count(), "kernel")
    } else {
        let tensors = run.test_results().iter().map(|test| test.outputs.len()).sum();
        format!("{} read", counted(tensors, "tensor"))
    });
    let uncompared = uncompared(row).count();
    parts.extend((uncompared > 0).then(|| format!("{uncompared} not compared")));
    parts.extend(row.new_lost_imports().map(|lost| {
        let (import, other) = (lost.import, Words::reference(row, lost.reference));
        let cause = import.failure.with_remedy();
        format!("{} cannot be imported, though {other} uses it: {cause}", import.file)
    }));
    parts.join("; ")
}

/// The ids of the tests that passed with nothing to hold their tensors or their kernels to.
fn uncompared<'a>(row: &'a Judgement) -> impl Iterator<Item = &'a str> {
    let passed = row.tests.iter().filter(|one| one.status == TestStatus::Ok);
    let uncompared = passed.filter(|one| match (&row.trial.arch, row.trial.before.first()) {
        (None, _) => !one.is_compared && !one.test.outputs.is_empty(),
        (Some(_), Some(old)) => old.test(&one.test.id).is_none() && !one.test.kernels.is_empty(),
        (Some(_), None) => false,
    });
    uncompared.map(|one| &*one.test.id)
}

/// What became of the old revision's tests.
pub(super) fn before(row: &Judgement) -> String {
    let tests = row.trial.before.first().map(Run::test_results).unwrap_or_default();
    let failed = tests.iter().filter(|test| test.has_failed()).collect_vec();
    match failed.first().and_then(|test| test.failure.as_ref()) {
        Some(first) => {
            format!(
                "{} of {} failed: {}",
                failed.len(),
                counted(tests.len(), "test"),
                first.located()
            )
        }
        None => format!("none of {} failed", counted(tests.len(), "test")),
    }
}

pub(super) fn notes(words: &Words) -> Vec<String> {
    let runs = words.rows().iter().filter_map(|row| row.trial.runs[0].tests.as_ref());
    let sampled = runs.filter(|tests| tests.is_sampled && tests.results.len() < tests.collected);
    let sample = sampled.max_by_key(|tests| tests.collected).map(|tests| {
        format!(
            "This is a sample of {} of the {} tests, which has each value of each parameter; \
             `--all-tests` runs the rest.",
            tests.results.len(),
            tests.collected
        )
    });
    let tests = || words.rows().iter().flat_map(|row| &row.tests).map(|one| one.test);
    let unread = tests().filter(|test| test.launches > 0 && test.outputs.is_empty());
    let unread = unread.unique_by(|test| &test.id).count();
    let unread = (unread > 0 && !words.is_compile_only()).then(|| {
        format!(
            "In {}, no launch had a tensor that could be read, so only outcomes were compared.",
            counted(unread, "test")
        )
    });
    let caught = tests().flat_map(|test| &test.caught).map(Failure::located);
    let caught = caught.unique().collect_vec();
    let caught = caught.first().map(|first| {
        format!(
            "Tests caught {} of the DSL and went on, such as {first}",
            counted(caught.len(), "error")
        )
    });
    let alone = words.rows().iter().flat_map(uncompared).sorted().dedup().collect_vec();
    let alone = (!alone.is_empty()).then(|| {
        let has_old_code = words.rows()[0].record.against.is_some();
        let why =
            if has_old_code { "the old code lacks or fails" } else { "no other environment ran" };
        format!("Not compared, since {why} them: {}.", named(&alone))
    });
    let runs = words.rows().iter().filter_map(|row| row.trial.runs[0].tests.as_ref());
    let ignored = runs.flat_map(|tests| &tests.ignored_options).unique().collect_vec();
    let ignored = (!ignored.is_empty()).then(|| {
        let options = ignored.iter().map(|option| format!("`{option}`")).join(", ");
        format!("Ignored, since several processes share the tests of each environment: {options}.")
    });
    let notes = [sample, unread, alone, caught, ignored].into_iter().flatten();
    notes.chain(kernels::uneven(words)).chain(kernels::for_other_targets(words)).collect()
}
