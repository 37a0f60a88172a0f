//! Runs a case or a pytest suite in real environments, and compares the results.
//!
//! [`Experiment`] makes a [`Record`] of each environment, and [`judge`] turns records into
//! statuses. Judging needs nothing but records, so they may come from other machines.

mod bisect;
mod case;
mod coverage;
mod crash;
mod declarations;
mod dependencies;
mod difference;
mod drift;
mod element;
mod experiment;
mod judge;
mod judge_suite;
mod judge_tests;
mod layout;
mod lost_imports;
mod record;
mod revision;
mod runner;
mod schedule;
mod sites;
mod store;
mod subject;
mod workers;
mod workspace;

pub(crate) use case::Case;
pub(crate) use coverage::{Definition, defined_kernels};
pub(crate) use declarations::Declarations;
pub(crate) use dependencies::Dependencies;
pub(crate) use difference::{Change, Difference};
pub(crate) use drift::Drift;
pub(crate) use experiment::Experiment;
pub(crate) use judge::{Criteria, Judgement, Status, Verification, judge};
pub(crate) use judge_tests::{TestJudgement, TestStatus};
pub(crate) use record::{
    Cause, Compiled, Failure, Kernel, OldCase, Outcome, Output, Record, Run, Test, Trial,
};
pub(crate) use revision::Revision;
pub(crate) use sites::Sites;
pub(crate) use store::{load, mismatches, save, version_mismatches};
pub(crate) use subject::{Subject, Suite};
