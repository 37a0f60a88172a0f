//! Runs the subject in each environment, as often as judging it takes.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::record::{Record, Run, Side, Trial};
use super::schedule::{Job, Schedule};
use super::{Criteria, Definition, Dependencies, Revision, Sites, Subject, bisect, judge};
use crate::gpu::Arch;
use crate::matrix::Environment;
use crate::packages::Package;

pub(crate) struct Experiment<'a> {
    pub(crate) subject: &'a Subject,
    pub(crate) revision: Option<&'a Revision>,
    pub(crate) environments: &'a [Environment],
    /// Those that may be run too, to find the first bad release.
    pub(crate) between: &'a [Environment],
    pub(crate) criteria: &'a Criteria<'a>,
    /// With any of these, nothing is launched.
    pub(crate) architectures: &'a [Arch],
    /// The project's kernels.
    pub(crate) kernels: &'a [Definition],
    /// For one case or one test.
    pub(crate) limit: Duration,
    /// In bytes, for one worker of a suite.
    pub(crate) memory: Option<u64>,
    pub(crate) jobs: usize,
    pub(crate) sites: Sites<'a>,
    /// Gets the bytes of the outputs.
    pub(crate) outputs: &'a Path,
}

pub(crate) struct Results {
    /// From the oldest environment to the newest.
    pub(crate) records: Vec<Record>,
    /// Where the results change, as sentences.
    pub(crate) boundaries: Vec<String>,
}

/// A module that was not installed, and can be.
pub(super) struct Missing(pub(super) String);

impl Experiment<'_> {
    pub(crate) fn run(&self, mut dependencies: Dependencies) -> Result<Results> {
        let releases = self.environments.iter().flat_map(|one| {
            let further = one.releases.iter().map(|(name, it)| (Package::track(name), it));
            further.chain(one.quack.as_ref().map(|version| (Package::QUACK, version)))
        });
        for (package, version) in releases.unique() {
            // A failure to install it becomes the result of the environments that hold it.
            if let Ok(site) = self.sites.alone(package, version) {
                site.needs(package, version)?.iter().for_each(|name| dependencies.add(name));
            }
        }
        loop {
            let shared = self.sites.shared(&mut dependencies)?;
            let schedule = Schedule::new(self, shared.as_deref(), Some(&dependencies));
            let all = self.environments.iter().map(|environment| (environment, None));
            match self.records(&schedule, &all.collect_vec())? {
                Ok(records) => {
                    return self.complete(&Schedule::new(self, shared.as_deref(), None), records);
                }
                Err(Missing(module)) => {
                    self.tell(&format!("The code imports {module}; starting again with it."));
                    dependencies.add_module(&module);
                }
            }
        }
    }

    pub(super) fn tell(&self, text: &str) {
        (self.sites.progress)(text);
    }

    /// Repeats what must be repeated, and narrows down where the results change.
    fn complete(&self, schedule: &Schedule, mut records: Vec<Record>) -> Result<Results> {
        loop {
            self.repeat(schedule, &mut records)?;
            let verification = judge(&records, self.criteria)?;
            let is_spent = records.len() >= self.environments.len() + bisect::MOST_ADDED;
            let probes = bisect::probes(&verification, self.between);
            if probes.is_empty() || is_spent {
                let boundaries = bisect::boundaries(&verification, self.between);
                return Ok(Results { records, boundaries });
            }
            let names = probes.iter().map(|(environment, _)| environment).join(", ");
            self.tell(&format!("Neighbours disagree; running {names} between them"));
            records.extend(self.records(schedule, &probes)?.into_iter().flatten());
            records.sort_by(|a, b| a.environment.cmp(&b.environment));
        }
    }

    /// The first runs of some environments, each perhaps of only some tests.
    fn records(
        &self,
        schedule: &Schedule,
        wanted: &[(&Environment, Option<Vec<String>>)],
    ) -> Result<Result<Vec<Record>, Missing>> {
        let architectures = self.architectures.iter().map(|arch| Some(arch.to_string()));
        let architectures = architectures.pad_using(1, |_| None).collect_vec();
        let targets = itertools::iproduct!(wanted, &architectures).collect_vec();
        let run_side = |side, samples: &[Vec<String>]| {
            let jobs = targets.iter().zip(samples.iter().cycle());
            let jobs = jobs.map(|(((environment, only), arch), also)| Job {
                environment,
                arch: arch.as_deref(),
                side,
                only: only.as_deref(),
                also,
            });
            schedule.run(&jobs.collect_vec())
        };
        let new = match run_side(Side::WorkingTree, &[Vec::new()])? {
            Ok(runs) => runs,
            Err(missing) => return Ok(Err(missing)),
        };
        // The old code may have other parameters, and would draw another sample by itself.
        let sample_at = |first| {
            let runs = new.iter().skip(first).step_by(architectures.len());
            runs.flat_map(Run::test_results).map(|test| test.id.clone()).unique().collect_vec()
        };
        let samples = (0..architectures.len()).map(sample_at).collect_vec();
        let old = self.revision.map(|_| run_side(Side::Before, &samples)).transpose()?;
        let (mut new, mut old) = match old.transpose() {
            Ok(old) => (new.into_iter(), old.into_iter().flatten()),
            Err(missing) => return Ok(Err(missing)),
        };
        let records = wanted.iter().map(|(environment, _)| {
            let trials = architectures.iter().map(|arch| Trial {
                arch: arch.clone(),
                runs: new.next().into_iter().collect(),
                before: old.next().into_iter().collect(),
            });
            self.record(environment, trials.collect())
        });
        Ok(Ok(records.collect()))
    }

    fn record(&self, environment: &Environment, trials: Vec<Trial>) -> Record {
        let compiled = trials.iter().flat_map(|trial| trial.runs[0].all_kernels()).collect_vec();
        let is_compiled = |one: &Definition| compiled.iter().any(|(_, kernel)| one.is_of(kernel));
        Record {
            case: self.subject.name(),
            case_sha256: self.subject.sha256(),
            environment: environment.clone(),
            against: self.revision.map(|revision| revision.against.clone()),
            uncompiled: self.kernels.iter().filter(|one| !is_compiled(one)).cloned().collect(),
            trials,
            folder: self.outputs.into(),
        }
    }

    /// A second run can show that the baseline is unsteady, and another then takes its place.
    fn repeat(&self, schedule: &Schedule, records: &mut [Record]) -> Result<()> {
        loop {
            let needed = super::judge::repeats_needed(records, self.criteria);
            if needed.is_empty() {
                return Ok(());
            }
            let jobs = needed.iter().map(|repeat| Job {
                environment: &records[repeat.record].environment,
                arch: None,
                side: repeat.side,
                only: repeat.tests.as_deref(),
                also: &[],
            });
            let jobs = jobs.collect_vec();
            for job in &jobs {
                self.tell(&format!("Running {job} again, to see that it repeats itself"));
            }
            let runs: Vec<Run> = schedule.run(&jobs)?.into_iter().flatten().collect();
            for (repeat, run) in needed.into_iter().zip(runs) {
                let tests = repeat.tests.unwrap_or_default();
                records[repeat.record].trials[0].add_repeat(repeat.side, run, tests);
            }
        }
    }
}
