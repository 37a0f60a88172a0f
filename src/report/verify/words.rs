//! What every format says about the results. Backticks mark code.

use itertools::Itertools;

use super::{kernels, suite};
use crate::report::counted;
use crate::verify::{
    Change, Definition, Difference, Failure, Judgement, OldCase, Record, Run, Status, Trial,
    Verification,
};

pub(super) struct Words<'a> {
    pub(super) verification: &'a Verification<'a>,
    /// The distinct device codes of each architecture, in the order in which they get letters.
    codes: Vec<(&'a Option<String>, Vec<&'a str>)>,
}

impl<'a> Words<'a> {
    pub(super) fn new(verification: &'a Verification<'a>) -> Self {
        let codes = verification.judgements.iter().flat_map(|Judgement { trial, .. }| {
            let runs = trial.before.iter().chain(&trial.runs).filter(|run| run.failure.is_none());
            runs.map(|run| (&trial.arch, run.code())).filter(|(_, code)| !code.is_empty())
        });
        Self { verification, codes: codes.unique().collect() }
    }

    pub(super) fn rows(&self) -> &'a [Judgement<'a>] {
        &self.verification.judgements
    }

    pub(super) fn is_compile_only(&self) -> bool {
        self.rows().iter().any(|row| row.trial.arch.is_some())
    }

    pub(super) fn is_suite(&self) -> bool {
        self.rows()[0].record.is_suite()
    }

    /// The environment, with the architecture if there are several.
    pub(super) fn name(&self, row: &Judgement) -> String {
        let has_several = !self.rows().iter().map(|row| &row.trial.arch).all_equal();
        match &row.trial.arch {
            Some(arch) if has_several => format!("{} {arch}", row.record.environment),
            _ => row.record.environment.to_string(),
        }
    }

    /// The project's kernels that no test compiled in any environment.
    pub(super) fn uncompiled(&self) -> impl Iterator<Item = &'a Definition> {
        let records = self.verification.records;
        let first = records[0].uncompiled.iter();
        first.filter(|kernel| records.iter().all(|record| record.uncompiled.contains(kernel)))
    }

    pub(super) fn title(&self) -> String {
        let record = self.rows()[0].record;
        let against = record.against.as_ref().map(|against| {
            let commit: String = against.commit.chars().take(9).collect();
            format!(" against `{}` ({commit})", against.revision)
        });
        let machines = self.verification.records.iter().flat_map(Record::runs).filter_map(|run| {
            Some(format!(
                "{}, driver {}",
                run.gpu.as_ref()?,
                run.driver.as_deref().unwrap_or("unknown")
            ))
        });
        let architectures = self.rows().iter().filter_map(|row| row.trial.arch.as_ref());
        let how = match machines.unique().join("; ") {
            _ if self.is_compile_only() => {
                format!("compiled for {}", architectures.unique().join(", "))
            }
            none if none.is_empty() => "run with no GPU".into(),
            machines if !self.has_run_kernel() => format!("run on the host of {machines}"),
            machines => format!("run on {machines}"),
        };
        format!("`{}`{}, {how}", record.case, against.unwrap_or_default())
    }

    /// Where a record is too old to tell, it is taken to have.
    fn has_run_kernel(&self) -> bool {
        self.verification.records.iter().flat_map(Record::runs).any(|run| {
            run.used_dsl().is_none() || run.failure.is_some() || run.all_kernels().next().is_some()
        })
    }

    /// Equal letters mean identical device code.
    pub(super) fn letter(&self, trial: &Trial, run: &Run) -> Option<String> {
        let is_its = |(arch, code): &(&Option<String>, Vec<&str>)| {
            **arch == trial.arch && *code == run.code()
        };
        let at = self.codes.iter().position(is_its).filter(|_| run.failure.is_none())?;
        let letter = ('A'..='Z').nth(at % 26)?;
        Some(if at < 26 { letter.into() } else { format!("{letter}{}", at / 26 + 1) })
    }

    /// One sentence on a row.
    pub(super) fn summary(&self, row: &Judgement) -> String {
        let spill = row.denied_spills().next().map(kernels::drift);
        [self.outcome(row)].into_iter().chain(spill).join("; ")
    }

    /// What a row was compared with.
    pub(super) fn reference(row: &Judgement, reference: &Record) -> String {
        match (&reference.against, std::ptr::eq(reference, row.record)) {
            (Some(_), true) => "the old code here".into(),
            (Some(_), false) => format!("the old code on {}", reference.environment),
            (None, _) => reference.environment.to_string(),
        }
    }

    fn outcome(&self, row: &Judgement) -> String {
        let run = row.run();
        if let Some(failure) = &run.failure {
            let again =
                if row.trial.runs[0].failure.is_none() { "on the second run, " } else { "" };
            return format!("{again}{}", failure.with_remedy());
        }
        if self.is_suite() {
            return row.obstacle.clone().unwrap_or_else(|| suite::summary(row));
        }
        let caught = run.caught.iter().map(|one| format!("the case caught {}", one.located()));
        let ignored = run
            .ignored
            .first()
            .map(|one| format!("with no results to check, it went on past {}", one.located()));
        let stopped = run
            .stopped
            .iter()
            .map(|one| format!("with no results to go on with, it stopped at {}", one.located()));
        let first = match row.reference {
            Some(reference) => Self::comparison(row, reference),
            None => row.obstacle.clone().unwrap_or_else(|| self.code_summary(row)),
        };
        [first].into_iter().chain(caught.unique()).chain(ignored).chain(stopped).join("; ")
    }

    fn comparison(row: &Judgement, reference: &Record) -> String {
        let (is_own, other) =
            (std::ptr::eq(reference, row.record), Self::reference(row, reference));
        match row.status {
            Status::Nondeterministic if is_own => "two runs here gave different outputs".into(),
            Status::Nondeterministic => format!("two runs of {other} gave different outputs"),
            Status::Differs => {
                format!("{} changed from {other}", counted(row.differences.len(), "output"))
            }
            _ if is_own && reference.against.is_none() => {
                let repeated = if row.trial.runs.len() > 1 { ", the same in two runs" } else { "" };
                format!("the baseline: {}{repeated}", counted(row.run().outputs.len(), "output"))
            }
            _ => format!("bit-identical to {other}"),
        }
    }

    fn code_summary(&self, row: &Judgement) -> String {
        let Some(letter) = self.letter(row.trial, row.run()) else {
            return "it compiles, and has no device code".into();
        };
        match row.trial.before.first().and_then(|old| self.letter(row.trial, old)) {
            Some(old) if old == letter => format!("device code {letter}, as before"),
            Some(old) => format!("device code {letter}, was {old}: needs a run"),
            None => format!("device code {letter}"),
        }
    }

    /// What became of the old revision.
    pub(super) fn before(row: &Judgement) -> Option<String> {
        let failure = row.trial.before.iter().find_map(|run| run.failure.as_ref());
        let works = if row.trial.arch.is_some() { "compiles" } else { "runs" };
        let works = if row.record.is_suite() { suite::before(row) } else { works.into() };
        row.record.against.as_ref().map(|_| failure.map_or(works, Failure::located))
    }

    /// What the rows come to.
    pub(super) fn conclusion(&self) -> Vec<String> {
        let counts = self.rows().iter().map(|row| row.status).sorted().dedup_with_count();
        let counts = counts.map(|(count, status)| format!("{count} {status}")).join(", ");
        let mut lines = vec![format!("{counts}.")];
        let architectures = self.rows().iter().filter_map(|row| row.trial.arch.as_ref()).unique();
        for arch in architectures {
            let rows = self.rows().iter().filter(|row| row.trial.arch.as_ref() == Some(arch));
            let letters = rows.filter_map(|row| self.letter(row.trial, row.run())).collect_vec();
            match letters.iter().unique().count() {
                1 if letters.len() > 1 => lines.push(format!(
                    "For {arch}, the {} that compile give identical device code.",
                    counted(letters.len(), "environment")
                )),
                count @ 2.. => lines.push(format!(
                    "For {arch} there are {count} device codes, and equal letters are identical. \
                     Whether the others give the same outputs needs a run."
                )),
                _ => {}
            }
        }
        if self.is_compile_only() && self.is_suite() {
            lines.push("Nothing was launched, so no test's check of values was counted.".into());
        } else if self.is_compile_only() && !self.codes.is_empty() {
            lines.push(
                "Nothing was run, and identical device code does not prove identical outputs."
                    .into(),
            );
        }
        lines
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        match self.rows()[0].record.against.as_ref().map(|against| against.case) {
            Some(OldCase::Changed) => {
                notes.push("The case itself has changed, and each side ran its own.");
            }
            Some(OldCase::Borrowed) if self.is_suite() => {
                notes.push("The old revision lacks some of the tests, and ran the working tree's.");
            }
            Some(OldCase::Borrowed) => {
                notes.push(
                    "The old revision lacks the case, so both sides ran the working tree's file.",
                );
            }
            _ => {}
        }
        let is_unchanged = |row: &Judgement| {
            row.trial
                .before
                .first()
                .is_some_and(|old| !old.sources.is_empty() && old.sources == row.run().sources)
        };
        if self.rows().iter().all(is_unchanged) {
            notes.push("No file that was loaded differs from the old revision.");
        }
        let passing = self.rows().iter().filter(|row| row.status == Status::Ok).map(Judgement::run);
        if passing.map(Run::used_dsl).all_equal_value() == Ok(Some(false)) {
            notes.push("The case compiled nothing, so no kernel had a part in these outputs.");
        }
        if self.rows().len() > 1
            && !self.is_compile_only()
            && self.rows().iter().map(|row| &row.record.environment).all_equal()
        {
            notes.push("All records are of one environment, so no releases were compared.");
        }
        let notes = notes.into_iter().map(String::from).chain(suite::notes(self));
        notes.chain(kernels::uncompiled(self)).collect()
    }
}

pub(super) fn difference(Difference { output, change }: &Difference) -> String {
    let values = match change {
        Change::Missing => return format!("`{output}` is missing"),
        Change::Extra => return format!("`{output}` is new"),
        Change::Dtype { expected, actual } => {
            return format!("`{output}` is {actual}, not {expected}");
        }
        Change::Shape { expected, actual } => {
            return format!("`{output}` has the shape {actual:?}, not {expected:?}");
        }
        Change::Digest => return format!("`{output}` has other bytes, and was too large to keep"),
        Change::Values(values) => values,
    };
    let verb = if values.count == 1 { "differs" } else { "differ" };
    let first = format!(
        "`{output}`: {} of {} {} elements {verb}, first at {:?}: {} became {}",
        values.count, values.total, values.dtype, values.index, values.expected, values.actual
    );
    let largest = values.max_abs.zip(values.max_ulp).map(|(abs, ulp)| {
        if values.is_integer {
            format!("at most {ulp} apart")
        } else {
            format!("at most {abs:.3e} and {ulp} ULP apart")
        }
    });
    let nan = (values.nan_count > 0).then(|| format!("{} with a NaN", values.nan_count));
    [first].into_iter().chain(largest).chain(nan).join("; ")
}
