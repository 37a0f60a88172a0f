//! The processes that share one run of a suite.
//!
//! Each worker is a whole pytest process. All collect the same tests, and each takes the next one
//! that no other has claimed. A worker that crashes, hangs or grows too large costs the test that
//! it was running, and a new one takes its place.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};
use itertools::Itertools;
use serde::Deserialize;
use tempfile::TempDir;

use super::record::{Cause, FailedImport, Failure, Outcome, Run, Test, Tests};
use super::runner::Launch;
use super::schedule::Schedule;
use crate::sandbox::memory;

/// A new worker takes about as long to start as this many tests take to run.
const WORTH_A_WORKER: usize = 3;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

/// A line that a worker has appended to its file.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Event {
    Plan {
        collected: usize,
        chosen: usize,
        ignored_options: Vec<String>,
    },
    FailedImport(FailedImport),
    Claim(serde::de::IgnoredAny),
    Start(String),
    Test(Box<Test>),
    /// It leaves the remaining tests to a new process.
    Retire(serde::de::IgnoredAny),
}

pub(super) struct Team {
    /// Where the workers keep their claims and their compiles.
    folder: TempDir,
    state: Mutex<State>,
    worker_left: Condvar,
}

#[derive(Default)]
struct State {
    tests: Tests,
    chosen: usize,
    claimed: usize,
    workers: usize,
    /// A worker has found nothing left to claim, or could not run at all.
    is_exhausted: bool,
    /// What the workers have said of the environment.
    run: Run,
    error: Option<Error>,
    last_told: Option<Instant>,
}

/// What one process has reported so far.
#[derive(Default)]
struct Progress {
    partial_line: Vec<u8>,
    has_plan: bool,
    has_claimed: bool,
    is_retiring: bool,
    running: Option<String>,
}

impl Team {
    pub(super) fn new(folder: TempDir, is_sampled: bool, is_partial: bool) -> Self {
        let tests = Tests { is_sampled: is_sampled && !is_partial, is_partial, ..Tests::default() };
        let state = Mutex::new(State { tests, workers: 1, ..State::default() });
        Self { folder, state, worker_left: Condvar::new() }
    }

    /// Works as the first worker, waits for any others, and gathers what all of them saw.
    pub(super) fn lead(&self, launch: &Launch, schedule: &Schedule) -> Result<Run> {
        self.work(launch, schedule);
        let waited = self.worker_left.wait_while(self.state(), |state| state.workers > 0);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        if let Some(error) = state.error.take() {
            return Err(error);
        }
        let mut tests = std::mem::take(&mut state.tests);
        // Every worker reports the files that it could not collect.
        tests.results.sort_by(|a, b| a.id.cmp(&b.id));
        tests.results.dedup_by(|a, b| a.id == b.id);
        tests.failed_imports.sort_by(|a, b| a.file.cmp(&b.file));
        tests.failed_imports.dedup_by(|a, b| a.file == b.file);
        Ok(Run { tests: Some(tests), ..std::mem::take(&mut state.run) })
    }

    /// Joins in if that is worthwhile, and says whether it did.
    pub(super) fn help(&self, launch: &Launch, schedule: &Schedule) -> bool {
        let mut state = self.state();
        if state.backlog() < WORTH_A_WORKER || schedule.is_cancelled() {
            return false;
        }
        state.workers += 1;
        drop(state);
        self.work(launch, schedule);
        true
    }

    pub(super) fn backlog(&self) -> usize {
        self.state().backlog()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self, launch: &Launch, schedule: &Schedule) {
        let mut goes_on = Ok(true);
        while matches!(goes_on, Ok(true)) && !schedule.is_cancelled() {
            goes_on = self.run_process(launch, schedule);
        }
        let mut state = self.state();
        state.error = state.error.take().or(goes_on.err());
        state.is_exhausted = true;
        state.workers -= 1;
        self.worker_left.notify_all();
    }

    /// Whether another process should take over.
    fn run_process(&self, launch: &Launch, schedule: &Schedule) -> Result<bool> {
        let home = launch.experiment.sites.installs.scratch()?;
        let file = home.path().join("events.jsonl");
        let events = File::create(&file).and_then(|_| File::open(&file));
        let mut events = BufReader::new(events.context("cannot create a worker's log")?);
        let (mut progress, mut last_event) = (Progress::default(), Instant::now());
        let mut exceeded = None;
        let (mut run, is_complete) = launch.run(home.path(), self.folder.path(), |process| {
            if self.follow(&mut events, &mut progress, launch, schedule) {
                last_event = Instant::now();
            }
            let limit = launch.experiment.memory;
            exceeded = limit.filter(|limit| memory::held_by(process) > Some(*limit));
            exceeded.is_none()
                && last_event.elapsed() < launch.backstop()
                && !schedule.is_cancelled()
        })?;
        self.follow(&mut events, &mut progress, launch, schedule);

        let mut state = self.state();
        if !is_complete {
            let mut failure = run.failure.take();
            if let Some(limit) = exceeded {
                let message = format!("it needs more than {} MiB; see `--memory`", limit >> 20);
                failure = Some(Failure::new(Cause::Unavailable, message));
            }
            // Between two tests, or after the last, there is nothing to lay it to.
            let id = progress.running.take().or((!progress.has_plan).then(String::new));
            state.tests.results.extend(id.map(|id| Test {
                is_collection: id.is_empty(),
                id,
                outcome: Outcome::Failed,
                failure,
                log: std::mem::take(&mut run.log),
                ..Test::default()
            }));
        } else if let Some(id) = progress.running.take() {
            // pytest gave up in the middle of this test, as it does for `pytest.exit`.
            let failure = Some(Failure::new(Cause::Crash, "it made pytest exit".into()));
            state.tests.results.push(Test {
                id,
                outcome: Outcome::Failed,
                failure,
                ..Test::default()
            });
            progress.is_retiring = true;
        }
        state.add(run);
        let has_stopped_early = progress.is_retiring || !is_complete;
        Ok(has_stopped_early && progress.has_claimed && state.claimed < state.chosen)
    }

    /// Takes in the new events, and says whether there were any.
    fn follow(
        &self,
        events: &mut impl BufRead,
        progress: &mut Progress,
        launch: &Launch,
        schedule: &Schedule,
    ) -> bool {
        let mut has_news = false;
        while events.read_until(b'\n', &mut progress.partial_line).is_ok()
            && progress.partial_line.ends_with(b"\n")
        {
            has_news = true;
            let line = std::mem::take(&mut progress.partial_line);
            let mut state = self.state();
            match serde_json::from_slice(&line) {
                Ok(Event::Plan { collected, chosen, ignored_options }) => {
                    state.tests.ignored_options = ignored_options;
                    (state.tests.collected, state.chosen) = (collected, chosen);
                    progress.has_plan = true;
                }
                Ok(Event::FailedImport(mut import)) => {
                    launch.show_paths([&mut import.failure].into_iter(), &mut []);
                    state.tests.failed_imports.push(import);
                }
                Ok(Event::Claim(_)) => {
                    state.claimed += 1;
                    progress.has_claimed = true;
                }
                Ok(Event::Start(id)) => progress.running = Some(id),
                Ok(Event::Test(mut test)) => {
                    progress.running = None;
                    schedule.consider(test.failure.as_ref());
                    launch.show_paths(
                        test.failure.iter_mut().chain(&mut test.caught),
                        &mut test.kernels,
                    );
                    state.tests.results.push(*test);
                }
                Ok(Event::Retire(_)) => progress.is_retiring = true,
                Err(error) => {
                    state.error = Some(Error::new(error).context("a worker's log is damaged"));
                }
            }
            if state.chosen > 0 && state.last_told.is_none_or(|at| at.elapsed() > PROGRESS_INTERVAL)
            {
                state.last_told = Some(Instant::now());
                launch.experiment.tell(&format!("{}: {}", launch.job, state.progress()));
            }
        }
        has_news
    }
}

impl State {
    /// The unclaimed tests that each worker would have, if one more joined.
    fn backlog(&self) -> usize {
        let left = if self.is_exhausted { 0 } else { self.chosen.saturating_sub(self.claimed) };
        left / (self.workers + 1)
    }

    fn progress(&self) -> String {
        let kernels = self.tests.results.iter().flat_map(|test| &test.kernels);
        let kernels = kernels.unique_by(|kernel| (&kernel.code, &kernel.name)).count();
        format!("{} of {} tests started, {kernels} kernels so far", self.claimed, self.chosen)
    }

    fn add(&mut self, run: Run) {
        if run.failure.is_some() {
            (self.run.failure, self.run.log) = (run.failure, run.log);
        }
        self.run.loaded.extend(run.loaded);
        self.run.sources.extend(run.sources);
        self.run.gpu = self.run.gpu.take().or(run.gpu);
        self.run.driver = self.run.driver.take().or(run.driver);
    }
}
