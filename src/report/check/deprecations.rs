//! Folds deprecations into a few lines. They break nothing yet, and a large project has hundreds,
//! which would bury the findings that do.

use std::cmp::Reverse;
use std::io::{self, Write};

use itertools::Itertools;

use crate::finding::{Finding, Rule};
use crate::report::causes::Cause;
use crate::report::style::{GOOD, WARNING};
use crate::report::text::{HANGING, counted, headline, paragraph};

/// So few causes take no more room in full than folded.
const SHOWN_IN_FULL: usize = 2;
/// How many of the most used names the fold lists.
const NAMED: usize = 4;

/// Takes the deprecation warnings out of `causes`, if there are enough to fold.
pub(super) fn take<'a>(causes: &mut Vec<Cause<'a>>) -> Vec<&'a Finding> {
    let is_folded =
        |cause: &Cause| cause.first().rule == Rule::Deprecated && !cause.first().is_error();
    if causes.iter().filter(|cause| is_folded(cause)).count() <= SHOWN_IN_FULL {
        return Vec::new();
    }
    causes.extract_if(.., |cause| is_folded(cause)).flat_map(|cause| cause.findings).collect()
}

pub(super) fn write(out: &mut impl Write, findings: &[&Finding]) -> io::Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let files = findings.iter().unique_by(|finding| &finding.location.source.path).count();
    let uses = findings.iter().counts_by(|finding| finding.symbol.as_str());
    let title = format!(
        "{} of {} in {}",
        counted(findings.len(), "deprecated use"),
        counted(uses.len(), "name"),
        counted(files, "file")
    );
    writeln!(out, "{}", headline(&format!("warning[{}]", Rule::Deprecated), WARNING, &title))?;

    let most_used = uses.iter().sorted_by_key(|(name, count)| (Reverse(**count), **name));
    let names = most_used.take(NAMED).map(|(name, count)| format!("`{name}` ({count})")).join(", ");
    let rest = match uses.len().saturating_sub(NAMED) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    writeln!(out, "{}", paragraph("    = ", HANGING, &(names + &rest)))?;
    writeln!(out, "    = list them with {GOOD}dslcheck --format concise{GOOD:#}")?;
    writeln!(out, "    = repair them with {GOOD}dslcheck compat --write --deprecated{GOOD:#}")
}
