//! A suite's tests against the environments, with equal rows merged, and each cause once.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::words::{Words, difference};
use crate::report::counted;
use crate::verify::{Failure, Judgement, Outcome, TestJudgement, TestStatus};

/// How many tests, or test functions, a row names.
const NAMED: usize = 3;

pub(super) struct Table<'a> {
    pub(super) rows: Vec<Row<'a>>,
    /// The worst first. Each is known by its place, counted from 1.
    pub(super) causes: Vec<Cause<'a>>,
}

pub(super) struct Row<'a> {
    /// One for each judgement. It is `None` where the tests were not run.
    pub(super) cells: Vec<Option<Cell>>,
    tests: Vec<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cell {
    pub(super) status: TestStatus,
    cause: Option<usize>,
}

pub(super) struct Cause<'a> {
    pub(super) status: TestStatus,
    /// The first test that shows it.
    pub(super) example: &'a TestJudgement<'a>,
    pub(super) message: String,
    tests: Vec<&'a str>,
    environments: Vec<String>,
}

impl<'a> Table<'a> {
    pub(super) fn new(words: &Words<'a>) -> Self {
        let all = words.rows().iter().flat_map(|row| row.tests.iter().map(move |test| (row, test)));
        let faulty = all.filter(|(_, test)| test.status > TestStatus::Skipped);
        let (mut causes, mut places) = (Vec::new(), BTreeMap::new());
        for (row, test) in faulty.sorted_by_key(|(_, test)| std::cmp::Reverse(test.status)) {
            let place = *places.entry(identity(test)).or_insert(causes.len());
            if place == causes.len() {
                let (status, message) = (test.status, message(row, test));
                let (tests, environments) = (Vec::new(), Vec::new());
                causes.push(Cause { status, example: test, message, tests, environments });
            }
            causes[place].tests.push(&test.test.id);
            causes[place].environments.push(words.name(row));
        }

        let cell = |row: &Judgement, id: &str| {
            // A file that was not collected stands for each of its tests.
            let own = row.trial.runs[0].test(id)?;
            let test =
                &row.tests[row.tests.binary_search_by_key(&&own.id, |it| &it.test.id).ok()?];
            let cause = places.get(&identity(test)).filter(|_| test.status > TestStatus::Skipped);
            Some(Cell { status: test.status, cause: cause.copied() })
        };
        let tests = words.rows().iter().flat_map(|row| &row.tests).map(|one| one.test);
        let ids = tests.clone().map(|test| &*test.id).sorted().dedup().collect_vec();
        let is_expanded = |id: &&str| {
            let is_within = |other: &&str| other.len() > id.len() && other.starts_with(*id);
            !id.contains("::") && ids.iter().any(is_within)
        };
        let mut merged: BTreeMap<Vec<Option<Cell>>, Vec<&str>> = BTreeMap::new();
        for id in ids.iter().copied().filter(|id| !is_expanded(id)) {
            let cells = words.rows().iter().map(|row| cell(row, id)).collect();
            merged.entry(cells).or_default().push(id);
        }
        let rows = merged.into_iter().map(|(cells, tests)| Row { cells, tests });
        let worst = |row: &Row| row.cells.iter().flatten().map(|cell| cell.status).max();
        Self { rows: rows.sorted_by_key(worst).collect(), causes }
    }
}

impl Row<'_> {
    pub(super) fn label(&self) -> String {
        named(&self.tests)
    }
}

impl Cell {
    pub(super) fn text(cell: Option<Self>) -> String {
        match cell {
            None => "-".into(),
            Some(Self { status, cause: None }) => status.to_string(),
            Some(Self { status, cause: Some(place) }) => format!("{status} [{}]", place + 1),
        }
    }
}

impl Cause<'_> {
    /// Which tests it affects, and where.
    pub(super) fn extent(&self) -> String {
        let tests = self.tests.iter().copied().sorted().dedup().collect_vec();
        format!("In {}, on {}.", named(&tests), self.environments.iter().unique().join(", "))
    }

    pub(super) fn differences(&self) -> impl Iterator<Item = String> {
        self.example.differences.iter().map(difference)
    }
}

/// One line may raise with other words for each set of parameters, and is still one cause.
fn identity<'a>(test: &TestJudgement<'a>) -> (TestStatus, Option<&'a str>, Option<u32>, &'a str) {
    match test.failure() {
        Some(Failure { path: Some(path), line, message, .. }) => {
            (test.status, Some(path), *line, message.split(':').next().unwrap_or(message))
        }
        Some(failure) => (test.status, None, None, &failure.message),
        None => (test.status, None, None, function_of(&test.test.id)),
    }
}

/// One sentence on a test.
pub(super) fn message(row: &Judgement, judged: &TestJudgement) -> String {
    let test = judged.test;
    let caught = test.caught.iter().map(|one| format!("; it caught {}", one.located())).join("");
    let other = judged.reference.map(|reference| Words::reference(row, reference));
    if let Some((hidden, other)) = judged.hidden.zip(other.as_ref()) {
        return format!("it leaves out DSL code that {other} runs, over {}", hidden.with_remedy());
    }
    if let Some(failure) = &test.failure {
        let start = match judged.status {
            TestStatus::Skipped => return failure.message.clone(),
            TestStatus::FailedBefore => "it failed before too: ",
            TestStatus::Nondeterministic => "it passed in a second run: ",
            TestStatus::Unavailable if test.outcome == Outcome::Stopped => {
                "with no results to go on with, it stopped at "
            }
            _ if test.outcome == Outcome::Skipped => "it skipped itself over ",
            _ if judged.is_everywhere => "it fails in every environment: ",
            _ => "",
        };
        let old = row.trial.before.first().and_then(|run| run.test(&test.id)?.failure.as_ref());
        let old = old.filter(|_| judged.failed_before && judged.status == TestStatus::Error);
        let old = old.map(|old| format!("; the old code failed otherwise: {}", old.located()));
        return format!("{start}{}{}", failure.with_remedy(), old.unwrap_or_default());
    }
    match (judged.status, other) {
        (TestStatus::Error, Some(other)) => {
            format!("it passed without running any DSL code, which it does run on {other}{caught}")
        }
        (TestStatus::Differs, Some(other)) => format!("its tensors changed from {other}"),
        (TestStatus::Nondeterministic, _) => "two runs of it left different tensors".into(),
        _ if !test.used_dsl() => format!("it ran no DSL code{caught}"),
        _ if row.trial.arch.is_some() => {
            format!("{} compiled{caught}", counted(test.kernels.len(), "kernel"))
        }
        _ if !judged.is_compared && !test.outputs.is_empty() => {
            format!("{} read, and not compared{caught}", counted(test.outputs.len(), "tensor"))
        }
        _ => format!("{} read{caught}", counted(test.outputs.len(), "tensor")),
    }
}

/// Such as `12 tests: tests/test_a.py::test_b (10), test_c (2)`.
pub(super) fn named(ids: &[&str]) -> String {
    match ids {
        [""] => return "the whole suite".into(),
        [only] => return format!("`{only}`"),
        _ => {}
    }
    let functions = ids.iter().map(|id| function_of(id)).dedup_with_count().collect_vec();
    let files =
        functions.iter().map(|(count, name)| (*count, name.split("::").next().unwrap_or(name)));
    let files = files.coalesce(|a, b| if a.1 == b.1 { Ok((a.0 + b.0, a.1)) } else { Err((a, b)) });
    let groups = if functions.len() > NAMED { files.collect() } else { functions };
    let names = groups.iter().take(NAMED).map(|(count, name)| match count {
        1 => format!("`{name}`"),
        _ if groups.len() == 1 => format!("`{name}`"),
        _ => format!("`{name}` ({count})"),
    });
    let rest = (groups.len() > NAMED)
        .then(|| format!("and {}", counted(groups.len() - NAMED, "more file")));
    format!("{}: {}", counted(ids.len(), "test"), names.chain(rest).join(", "))
}

fn function_of(id: &str) -> &str {
    id.split('[').next().unwrap_or(id)
}
