//! The format for programs. Fields may be added, but none changes within a schema.

use std::collections::BTreeMap;
use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;

use super::table;
use super::words::Words;
use crate::matrix::Environment;
use crate::report::text::write_json;
use crate::verify::{
    Cause, Compiled, Definition, Difference, Failure, Judgement, Kernel, Output, Status,
    TestJudgement, TestStatus,
};

const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct Report<'a> {
    schema: u32,
    case: &'a str,
    compile_only: bool,
    against: Option<&'a str>,
    environments: &'a [&'a Environment],
    baseline: Option<usize>,
    results: Vec<Outcome<'a>>,
    notes: &'a [String],
    uncompiled: Vec<&'a Definition>,
}

/// With several architectures, an environment has the status and the details of its worst, and
/// the kernels and tests of all.
#[derive(Serialize)]
struct Outcome<'a> {
    environment: usize,
    #[serde(flatten)]
    worst: Details<'a>,
    architectures: Vec<Details<'a>>,
}

#[derive(Serialize)]
struct Details<'a> {
    status: Status,
    message: String,
    cause: Option<Cause>,
    path: Option<&'a str>,
    line: Option<u32>,
    log: &'a str,
    compared_with: Option<usize>,
    differences: &'a [Difference],
    outputs: &'a [Output],
    arch: Option<&'a str>,
    device_code: Option<String>,
    compiled: Vec<&'a Compiled>,
    caught: &'a [Failure],
    stopped: Option<&'a Failure>,
    ignored: &'a [Failure],
    kernels: Vec<UsedKernel<'a>>,
    regressions: Vec<Regression<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<Vec<Test<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    collected: Option<usize>,
    before: Option<Before>,
    loaded: &'a BTreeMap<String, String>,
    gpu: Option<&'a str>,
    driver: Option<&'a str>,
}

#[derive(Serialize)]
struct UsedKernel<'a> {
    #[serde(flatten)]
    kernel: &'a Kernel,
    test: Option<&'a str>,
}

#[derive(Serialize)]
struct Regression<'a> {
    test: Option<&'a str>,
    /// `None` if it is compared with the old code.
    compared_with: Option<usize>,
    old: &'a Kernel,
    new: &'a Kernel,
}

#[derive(Serialize)]
struct Test<'a> {
    id: &'a str,
    status: TestStatus,
    message: String,
    path: Option<&'a str>,
    line: Option<u32>,
    arch: Option<&'a str>,
    cause: Option<Cause>,
    log: &'a str,
    fails_everywhere: bool,
    failed_before: bool,
    compared: bool,
    differences: &'a [Difference],
}

#[derive(Serialize)]
struct Before {
    works: bool,
    message: String,
    device_code: Option<String>,
}

pub(super) fn write(out: &mut impl Write, words: &Words, notes: &[String]) -> io::Result<()> {
    let verification = words.verification;
    let environments =
        verification.records.iter().map(|one| &one.environment).unique().collect_vec();
    let index = |wanted: &Environment| environments.iter().position(|one| *one == wanted);
    let by_record = words.rows().chunk_by(|a, b| std::ptr::eq(a.record, b.record));
    let results = by_record.filter_map(|rows| {
        let worst = rows.iter().rev().max_by_key(|row| row.status)?;
        let compiled = rows.iter().filter(|row| row.trial.arch.is_some());
        let mut worst_details = details(words, worst, &index);
        worst_details.kernels = rows.iter().flat_map(kernels).collect();
        worst_details.tests = words.is_suite().then(|| rows.iter().flat_map(tests).collect());
        Some(Outcome {
            environment: index(&worst.record.environment)?,
            worst: worst_details,
            architectures: compiled.map(|row| details(words, row, &index)).collect(),
        })
    });
    let first = words.rows()[0].record;
    let report = Report {
        schema: SCHEMA,
        case: &first.case,
        compile_only: words.is_compile_only(),
        against: first.against.as_ref().map(|against| against.commit.as_str()),
        environments: &environments,
        baseline: verification.baseline.and_then(|record| index(&record.environment)),
        results: results.collect(),
        notes,
        uncompiled: words.uncompiled().collect(),
    };
    write_json(out, &report)
}

fn details<'a>(
    words: &Words,
    row: &'a Judgement,
    index: &dyn Fn(&Environment) -> Option<usize>,
) -> Details<'a> {
    let run = row.run();
    let errors = row.tests.iter().filter(|one| one.status == TestStatus::Error);
    let lost = row.new_lost_imports().map(|lost| &lost.import.failure);
    let failure =
        run.failure.iter().chain(errors.filter_map(TestJudgement::failure)).chain(lost).next();
    let of_tests = run.test_results().iter().flat_map(|test| &test.compiled);
    let regressions = row.drifts.iter().map(|drift| Regression {
        test: drift.test,
        compared_with: drift.reference.and_then(|record| index(&record.environment)),
        old: drift.old,
        new: drift.new,
    });
    let before = Words::before(row).map(|message| Before {
        works: row.trial.before.iter().all(|run| {
            run.failure.is_none() && !run.test_results().iter().any(crate::verify::Test::has_failed)
        }),
        message,
        device_code: row.trial.before.first().and_then(|old| words.letter(row.trial, old)),
    });
    Details {
        status: row.status,
        message: words.summary(row),
        cause: failure.map(|failure| failure.cause),
        path: failure.and_then(|failure| failure.path.as_deref()),
        line: failure.and_then(|failure| failure.line),
        log: &run.log,
        compared_with: row.reference.and_then(|record| index(&record.environment)),
        differences: &row.differences,
        outputs: &run.outputs,
        arch: row.trial.arch.as_deref(),
        device_code: words.letter(row.trial, run),
        compiled: run.compiled.iter().chain(of_tests).collect(),
        caught: &run.caught,
        stopped: run.stopped.as_ref(),
        ignored: &run.ignored,
        kernels: kernels(row).collect(),
        regressions: regressions.collect(),
        tests: words.is_suite().then(|| tests(row).collect()),
        collected: run.tests.as_ref().map(|tests| tests.collected),
        before,
        loaded: &run.loaded,
        gpu: run.gpu.as_deref(),
        driver: run.driver.as_deref(),
    }
}

fn kernels<'a>(row: &'a Judgement) -> impl Iterator<Item = UsedKernel<'a>> {
    row.trial.runs[0].distinct_kernels().map(|(test, kernel)| UsedKernel { kernel, test })
}

fn tests<'a>(row: &'a Judgement) -> impl Iterator<Item = Test<'a>> {
    row.tests.iter().map(|judged: &TestJudgement| {
        let failure = judged.failure().filter(|_| judged.status != TestStatus::Skipped);
        Test {
            id: &judged.test.id,
            status: judged.status,
            message: table::message(row, judged),
            path: failure.and_then(|failure| failure.path.as_deref()),
            line: failure.and_then(|failure| failure.line),
            arch: row.trial.arch.as_deref(),
            cause: failure.map(|failure| failure.cause),
            log: judged.log,
            fails_everywhere: judged.is_everywhere,
            failed_before: judged.failed_before,
            compared: judged.is_compared,
            differences: &judged.differences,
        }
    })
}
