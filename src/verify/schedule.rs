//! Spreads runs over the cores. Each job gets one worker, and idle cores then join the suites
//! that have the most tests left.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use super::experiment::Missing;
use super::record::{Cause, Failure, Run, Side};
use super::runner::Launch;
use super::workers::Team;
use super::workspace::Workspace;
use super::{Dependencies, Experiment, Revision, Subject};
use crate::matrix::Environment;

const IDLE_POLL: Duration = Duration::from_millis(100);

/// One run of the subject.
pub(super) struct Job<'a> {
    pub(super) environment: &'a Environment,
    pub(super) arch: Option<&'a str>,
    pub(super) side: Side,
    /// The ids of the tests to run, if not the whole sample.
    pub(super) only: Option<&'a [String]>,
    /// The ids of tests that the sample must hold, so that they can be compared.
    pub(super) also: &'a [String],
}

impl fmt::Display for Job<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let old = if self.side == Side::Before { "the old code on " } else { "" };
        let arch = self.arch.map(|arch| format!(" for {arch}")).unwrap_or_default();
        write!(f, "{old}{}{arch}", self.environment)
    }
}

pub(super) struct Schedule<'a> {
    pub(super) experiment: &'a Experiment<'a>,
    shared: Option<&'a Path>,
    /// Set while a missing module is a reason to start again.
    dependencies: Option<&'a Dependencies>,
    missing: OnceLock<String>,
}

/// A job, and what has become of it.
struct Slot<'a> {
    job: &'a Job<'a>,
    workspace: OnceLock<Workspace>,
    /// The workers of a suite, once its environment is installed.
    team: OnceLock<(Vec<PathBuf>, Team)>,
    result: OnceLock<Result<Run>>,
}

impl<'a> Schedule<'a> {
    pub(super) fn new(
        experiment: &'a Experiment<'a>,
        shared: Option<&'a Path>,
        dependencies: Option<&'a Dependencies>,
    ) -> Self {
        Self { experiment, shared, dependencies, missing: OnceLock::new() }
    }

    /// One run for each job, unless a module turns out to be missing that can be installed.
    pub(super) fn run(&self, jobs: &[Job]) -> Result<Result<Vec<Run>, Missing>> {
        let slots = jobs.iter().map(|job| Slot {
            job,
            workspace: OnceLock::new(),
            team: OnceLock::new(),
            result: OnceLock::new(),
        });
        let slots = slots.collect_vec();
        let (next, finished) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = || {
            while let Some(slot) = slots.get(next.fetch_add(1, Ordering::Relaxed)) {
                let start = Instant::now();
                let result = slot.result.get_or_init(|| self.lead(slot));
                slot.workspace.get().inspect(|workspace| workspace.clear());
                if let (Ok(run), false) = (result, self.is_cancelled()) {
                    let number = finished.fetch_add(1, Ordering::Relaxed) + 1;
                    let word = if run.failure.is_some() { "stopped" } else { "done" };
                    let (job, total, seconds) = (slot.job, slots.len(), start.elapsed().as_secs());
                    self.experiment
                        .tell(&format!("[{number}/{total}] {job} {word} after {seconds} s"));
                }
            }
            self.help(&slots);
        };
        thread::scope(|scope| (0..self.experiment.jobs).for_each(|_| drop(scope.spawn(work))));
        if let Some(module) = self.missing.get() {
            return Ok(Err(Missing(module.clone())));
        }
        slots.into_iter().filter_map(|slot| slot.result.into_inner()).try_collect().map(Ok)
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.missing.get().is_some()
    }

    /// Cancels the remaining work if the failure is for want of a module that can be installed.
    pub(super) fn consider(&self, failure: Option<&Failure>) {
        let module = failure.and_then(|failure| failure.missing_module.as_ref());
        if let Some((module, dependencies)) = module.zip(self.dependencies)
            && dependencies.remedy(module).is_some()
        {
            self.missing.get_or_init(|| module.clone());
        }
    }

    /// Runs a job to its end, perhaps with help.
    fn lead(&self, slot: &Slot) -> Result<Run> {
        if self.is_cancelled() {
            return Ok(Run::default());
        }
        let sites = match self.experiment.sites.of(slot.job.environment, self.shared) {
            Ok(sites) => sites,
            Err(error) => {
                let log = format!("{error:#}");
                let failure = Failure::new(Cause::Unavailable, "it could not be installed".into());
                return Ok(Run { failure: Some(failure), log, ..Run::default() });
            }
        };
        let installs = self.experiment.sites.installs;
        let subject = self.experiment.subject;
        // A case that is really run has true results, and may keep them where it likes.
        if matches!(subject, Subject::Suite(_)) || slot.job.arch.is_some() {
            let workspace = Workspace::new(subject, self.revision(slot), installs)?;
            slot.workspace.get_or_init(|| workspace);
        }
        let run = match subject {
            Subject::Case(_) => self.launch(slot, &sites).run_case(installs.scratch()?.path())?,
            Subject::Suite(suite) => {
                let team =
                    Team::new(installs.scratch()?, suite.is_sampled, slot.job.only.is_some());
                let (sites, team) = slot.team.get_or_init(|| (sites, team));
                team.lead(&self.launch(slot, sites), self)?
            }
        };
        self.consider(run.failure.as_ref());
        Ok(run)
    }

    fn help(&self, slots: &[Slot]) {
        let is_suite = matches!(self.experiment.subject, Subject::Suite(_));
        while is_suite && slots.iter().any(|slot| slot.result.get().is_none()) {
            let teams = slots.iter().filter_map(|slot| Some((slot, slot.team.get()?)));
            let busiest = teams.max_by_key(|(_, (_, team))| team.backlog());
            let has_helped = busiest
                .is_some_and(|(slot, (sites, team))| team.help(&self.launch(slot, sites), self));
            if !has_helped {
                thread::sleep(IDLE_POLL);
            }
        }
    }

    fn launch<'b>(&'b self, slot: &'b Slot, sites: &'b [PathBuf]) -> Launch<'b> {
        let (revision, workspace) = (self.revision(slot), slot.workspace.get());
        Launch { experiment: self.experiment, job: slot.job, revision, workspace, sites }
    }

    fn revision(&self, slot: &Slot) -> Option<&'a Revision> {
        self.experiment.revision.filter(|_| slot.job.side == Side::Before)
    }
}
