//! What was seen in one environment. This is also the format of `record.json`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::Definition;
use crate::matrix::Environment;

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    /// `FILE:FUNCTION` as the user wrote it, or `pytest` and its arguments.
    pub(crate) case: String,
    /// Of the function's name and its file's text, or of pytest's arguments.
    pub(crate) case_sha256: String,
    pub(crate) environment: Environment,
    pub(crate) against: Option<Against>,
    /// One for each architecture when the case is only compiled, and otherwise just one.
    pub(crate) trials: Vec<Trial>,
    /// The project's kernels that no test compiled here.
    #[serde(default)]
    pub(crate) uncompiled: Vec<Definition>,
    /// Holds the bytes of each output, under its digest.
    #[serde(skip)]
    pub(super) folder: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Against {
    pub(crate) revision: String,
    pub(crate) commit: String,
    pub(crate) case: OldCase,
}

/// What the old revision has in the case's place.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum OldCase {
    Same,
    /// A function of that name, with another text.
    Changed,
    /// No such function, so the working tree's file was copied in.
    Borrowed,
}

/// Each side holds a first run, and a second if it was repeated.
#[derive(Serialize, Deserialize)]
pub(crate) struct Trial {
    pub(crate) arch: Option<String>,
    /// Of the working tree.
    pub(crate) runs: Vec<Run>,
    /// Of the old revision.
    pub(crate) before: Vec<Run>,
}

/// One run of the case or the suite. The runner writes most of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) failure: Option<Failure>,
    /// The versions that were imported.
    pub(crate) loaded: BTreeMap<String, String>,
    pub(crate) gpu: Option<String>,
    pub(crate) driver: Option<String>,
    pub(crate) outputs: Vec<Output>,
    pub(crate) compiled: Vec<Compiled>,
    #[serde(default)]
    pub(crate) kernels: Vec<Kernel>,
    /// How often the case called a compiled function. Not every record says.
    pub(crate) launches: Option<u64>,
    /// Set for a suite.
    pub(crate) tests: Option<Tests>,
    /// The checks of results that failed because nothing was launched.
    #[serde(default)]
    pub(crate) ignored: Vec<Failure>,
    /// The compiles that failed, where the case caught that and went on.
    #[serde(default)]
    pub(crate) caught: Vec<Failure>,
    /// Where a case that was only compiled stopped, for want of a kernel's results.
    pub(crate) stopped: Option<Failure>,
    /// A digest of each of the project's files that was imported.
    pub(crate) sources: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) log: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tests {
    pub(crate) collected: usize,
    pub(crate) is_sampled: bool,
    /// In a second run, the ids of the tests that it was to repeat.
    pub(super) repeated: Vec<String>,
    /// Sorted by id.
    pub(crate) results: Vec<Test>,
    /// It ran only some named tests, so that a test is absent says nothing.
    #[serde(default)]
    pub(super) is_partial: bool,
    #[serde(default)]
    pub(super) failed_imports: Vec<FailedImport>,
    /// The options of pytest's that had no effect.
    #[serde(default)]
    pub(crate) ignored_options: Vec<String>,
}

/// A module of the project whose import raised an error, whether or not that was caught.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FailedImport {
    /// Below the project's root.
    pub(crate) file: String,
    pub(crate) failure: Failure,
    pub(crate) log: String,
    /// The handler of the error imported another module of DSL code.
    pub(super) is_replaced: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Test {
    pub(crate) id: String,
    pub(crate) outcome: Outcome,
    /// Why it did not pass.
    pub(crate) failure: Option<Failure>,
    pub(crate) log: String,
    /// It is a file or a folder that was not collected, and stands for all the tests in it. Its id
    /// is empty if it stands for the whole suite.
    pub(crate) is_collection: bool,
    pub(crate) compiled: Vec<Compiled>,
    /// Those that it compiled or launched.
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) launches: u64,
    /// The tensors that its launches were given, as each launch left them.
    pub(crate) outputs: Vec<Output>,
    pub(crate) caught: Vec<Failure>,
    /// The project's files through which it reached the DSL, or that define what it compiled.
    #[serde(default)]
    pub(super) files: Vec<String>,
    /// It was stopped for loading a compiled kernel that may be another release's.
    #[serde(default)]
    pub(super) loads_foreign_kernel: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Outcome {
    #[default]
    Passed,
    Skipped,
    Failed,
    /// It could not go on without a kernel's results.
    Stopped,
    /// The library said that what it asked for is not implemented.
    Unsupported,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Kernel {
    /// As it is called in Python, such as `Softmax.kernel`.
    pub(crate) name: String,
    /// As it is called in the cubin.
    pub(crate) symbol: String,
    pub(crate) arch: String,
    /// A digest of the cubin that holds it.
    pub(crate) code: String,
    pub(crate) registers: u32,
    pub(crate) stack_bytes: u32,
    pub(crate) instructions: u32,
    /// Where it is defined, if that is in the project.
    pub(crate) path: Option<String>,
    pub(crate) line: Option<u32>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure {
    #[serde(rename = "kind")]
    pub(crate) cause: Cause,
    pub(crate) message: String,
    /// The innermost line of the project's own.
    pub(crate) path: Option<String>,
    pub(crate) line: Option<u32>,
    pub(crate) missing_module: Option<String>,
    /// It came out of the library or the DSL, and not just out of a test's own code.
    #[serde(default)]
    pub(crate) is_in_library: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cause {
    Exception,
    Crash,
    Timeout,
    /// It says nothing about the release: there is no GPU, or the install failed.
    Unavailable,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Output {
    /// Such as `output`, `output[0]` or `output['lse']`.
    pub(crate) name: String,
    pub(crate) dtype: String,
    pub(crate) shape: Vec<u64>,
    pub(crate) sha256: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Compiled {
    pub(crate) function: String,
    /// A digest of its device code, if it has any.
    pub(crate) code: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    WorkingTree,
    Before,
}

impl Record {
    pub(crate) fn runs(&self) -> impl Iterator<Item = &Run> {
        self.trials.iter().flat_map(|trial| trial.runs.iter().chain(&trial.before))
    }

    pub(crate) fn is_compile_only(&self) -> bool {
        self.trials.iter().any(|trial| trial.arch.is_some())
    }

    pub(crate) fn is_suite(&self) -> bool {
        self.case.split(' ').next() == Some("pytest")
    }

    /// The side that sets the standard: the old code, if there is any.
    pub(super) fn expected_side(&self) -> Side {
        if self.against.is_some() { Side::Before } else { Side::WorkingTree }
    }

    /// Its trial for the same architecture.
    pub(super) fn trial_like(&self, other: &Trial) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.arch == other.arch)
    }

    /// The first runs of the other records, for the architecture of one of its trials.
    pub(super) fn peers<'a>(
        &'a self,
        all: &'a [Self],
        trial: &'a Trial,
    ) -> impl Iterator<Item = (&'a Self, &'a Run)> {
        let others = all.iter().filter(|other| !std::ptr::eq(*other, self));
        others.filter_map(|other| Some((other, &other.trial_like(trial)?.runs[0])))
    }

    /// Those, and the old code in this environment.
    pub(super) fn others<'a>(
        &'a self,
        all: &'a [Self],
        trial: &'a Trial,
    ) -> impl Iterator<Item = (&'a Self, &'a Run)> {
        self.peers(all, trial).chain(trial.before.first().map(|run| (self, run)))
    }
}

impl Trial {
    pub(super) fn side(&self, side: Side) -> &[Run] {
        if side == Side::Before { &self.before } else { &self.runs }
    }

    /// A suite may be repeated in parts, which together make its second run.
    pub(super) fn add_repeat(&mut self, side: Side, mut run: Run, ids: Vec<String>) {
        let runs = if side == Side::Before { &mut self.before } else { &mut self.runs };
        if !ids.is_empty() {
            let earlier = runs.drain(1..).find_map(|run| run.tests).unwrap_or_default();
            let tests = run.tests.get_or_insert_default();
            tests.repeated = [earlier.repeated, ids].concat();
            tests.results.extend(earlier.results);
            tests.results.sort_by(|a, b| a.id.cmp(&b.id));
        }
        runs.push(run);
    }

    pub(super) fn is_repeated(&self, side: Side, id: &String) -> bool {
        let second = self.side(side).get(1).and_then(|run| run.tests.as_ref());
        second.is_some_and(|tests| tests.repeated.contains(id))
    }
}

impl Run {
    pub(crate) fn test_results(&self) -> &[Test] {
        self.tests.as_ref().map_or(&[], |tests| &tests.results)
    }

    pub(super) fn failed_imports(&self) -> &[FailedImport] {
        self.tests.as_ref().map_or(&[], |tests| &tests.failed_imports)
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.tests.as_ref().is_some_and(|tests| tests.is_partial)
    }

    /// The test, or else the file or folder that holds it, if that was not collected.
    pub(crate) fn test(&self, id: &str) -> Option<&Test> {
        let all = self.test_results();
        let find =
            |id: &str| all.binary_search_by(|test| (*test.id).cmp(id)).ok().map(|at| &all[at]);
        let holders = id.rmatch_indices(['/', ':']).map(|(at, _)| &id[..at]).chain([""]);
        find(id).or_else(|| holders.filter_map(find).find(|test| test.is_collection))
    }

    /// Each with the test that used it. Many tests may use one kernel.
    pub(crate) fn all_kernels(&self) -> impl Iterator<Item = (Option<&str>, &Kernel)> {
        let tests = self.test_results().iter();
        let in_tests = tests.flat_map(|test| test.kernels.iter().map(|one| (Some(&*test.id), one)));
        self.kernels.iter().map(|kernel| (None, kernel)).chain(in_tests)
    }

    /// Each with the first test that used it.
    pub(crate) fn distinct_kernels(&self) -> impl Iterator<Item = (Option<&str>, &Kernel)> {
        self.all_kernels()
            .unique_by(|(_, kernel)| (&kernel.code, &kernel.name, kernel.instructions))
    }

    /// `None` if the record is too old to tell: compiles were not always watched on a GPU.
    pub(crate) fn used_dsl(&self) -> Option<bool> {
        let is_seen = !self.compiled.is_empty()
            || self.launches > Some(0)
            || self.test_results().iter().any(Test::used_dsl);
        let is_watched = self.launches.is_some() || self.tests.is_some() || self.gpu.is_none();
        (is_seen || is_watched).then_some(is_seen)
    }

    pub(super) fn has_values(&self) -> bool {
        self.outputs.iter().any(|output| !output.shape.contains(&0))
    }

    /// The digests of its device code, in the order of compiling.
    pub(crate) fn code(&self) -> Vec<&str> {
        self.compiled.iter().filter_map(|one| one.code.as_deref()).collect()
    }
}

impl Test {
    pub(super) fn has_passed(&self) -> bool {
        self.outcome == Outcome::Passed
    }

    /// In a way that says something about the code.
    pub(crate) fn has_failed(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.cause != Cause::Unavailable)
    }

    pub(crate) fn used_dsl(&self) -> bool {
        self.launches > 0
            || !self.compiled.is_empty()
            || !self.kernels.is_empty()
            || !self.outputs.is_empty()
    }

    /// Whether it is the test with this id, or is in the file or folder with it.
    pub(super) fn is_within(&self, id: &str) -> bool {
        let rest = self.id.strip_prefix(id);
        rest.is_some_and(|rest| id.is_empty() || rest.is_empty() || rest.starts_with([':', '/']))
    }
}

impl Kernel {
    /// `sm_100a` and `sm_100f` are for the same GPU.
    pub(crate) fn is_for(&self, arch: &str) -> bool {
        self.arch.trim_end_matches(['a', 'f']) == arch.trim_end_matches(['a', 'f'])
    }
}

impl Failure {
    pub(super) fn new(cause: Cause, message: String) -> Self {
        Self { cause, message, path: None, line: None, missing_module: None, is_in_library: false }
    }

    /// Whether the code is at fault, if it works elsewhere. That includes a missing module.
    pub(super) fn is_of_code(&self) -> bool {
        self.cause != Cause::Unavailable || self.missing_module.is_some()
    }

    /// Code moves between revisions, so places do not count. Nor do addresses and measurements.
    pub(super) fn has_same_cause(&self, other: &Self) -> bool {
        static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"0x[0-9a-f]+|(:|%|line )\d+|\d+\.\d+(e[-+]?\d+)?").expect("it is valid")
        });
        let [own, others] = [self, other].map(|it| INCIDENTAL.replace_all(&it.message, ""));
        self.cause == other.cause && own == others
    }

    pub(crate) fn with_remedy(&self) -> String {
        let remedy = self.missing_module.as_ref().map(|_| "; add its package with `--with`");
        format!("{}{}", self.located(), remedy.unwrap_or_default())
    }

    /// The message, after its place if it has one.
    pub(crate) fn located(&self) -> String {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => format!("{path}:{line}: {}", self.message),
            _ => self.message.clone(),
        }
    }
}
