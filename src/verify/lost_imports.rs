//! Modules of the project that an environment cannot import, where the project hides that.
//!
//! ```python
//! try:
//!     from . import fast
//! except ImportError:
//!     fast = None
//! ```
//!
//! The tests of `fast` then skip themselves, fall back to plain Python or are never collected.
//! Projects also keep a module for each release on purpose, so a failed import counts only if
//! some test ran DSL code through that module elsewhere, and runs less here.

use itertools::Itertools;

use super::record::{FailedImport, Outcome, Record, Run, Test, Trial};

pub(crate) struct LostImport<'a> {
    pub(crate) import: &'a FailedImport,
    /// Where the module is in use. If that is the same record, it is the old code that uses it.
    pub(crate) reference: &'a Record,
    /// The old code here could not import it either, for the same reason.
    pub(crate) failed_before: bool,
    /// The ids of the tests here that run less for it. Tests that were not collected have none.
    pub(super) tests: Vec<&'a str>,
}

pub(super) fn find<'a>(
    records: &'a [Record],
    record: &'a Record,
    trial: &'a Trial,
) -> Vec<LostImport<'a>> {
    let own = &trial.runs[0];
    let suspects = own.failed_imports().iter().filter(|import| {
        !import.is_replaced
            && !own.sources.contains_key(&import.file)
            && import.failure.is_of_code()
    });
    let lost = suspects.filter_map(|import| {
        let (reference, users) = record.others(records, trial).find_map(|(other, run)| {
            let users = run.test_results().iter().filter(|test| test.files.contains(&import.file));
            let users = users.filter(|test| test.has_passed() && runs_less(own, test));
            Some((other, users.collect_vec())).filter(|(_, users)| !users.is_empty())
        })?;
        let mut old = trial.before.iter().flat_map(Run::failed_imports);
        Some(LostImport {
            import,
            reference,
            failed_before: old.any(|old| old.failure.has_same_cause(&import.failure)),
            tests: users.iter().filter_map(|user| Some(&*own.test(&user.id)?.id)).collect(),
        })
    });
    lost.collect()
}

/// A test that fails here is left out, since it speaks for itself.
fn runs_less(run: &Run, elsewhere: &Test) -> bool {
    match run.test(&elsewhere.id) {
        None => !run.is_partial(),
        Some(own) if own.has_passed() => own.launches < elsewhere.launches || !own.used_dsl(),
        Some(own) => own.outcome == Outcome::Skipped,
    }
}
