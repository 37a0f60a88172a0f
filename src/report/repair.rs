//! What `dslcheck compat` prints: the diff, and what was and was not repaired.

use std::io::{self, Write};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use similar::TextDiff;

use super::causes::Cause;
use super::check::write_hidden;
use super::cure::cure;
use super::pins::write_pins;
use super::style::{ERROR, WARNING};
use super::text::{HANGING, WIDTH, counted, headline, paragraph};
use crate::check::Checked;
use crate::compat::{Change, Options, Repair};
use crate::finding::Finding;
use crate::source::shown;

/// A unified diff of the bytes, for `git apply` in the working directory.
pub(crate) fn write_diff(out: &mut impl Write, changes: &[Change]) -> io::Result<()> {
    // Git knows only `\n` as the end of a line.
    fn lines(bytes: &[u8]) -> Vec<&[u8]> {
        bytes.split_inclusive(|byte| *byte == b'\n').collect()
    }
    for change in changes {
        let path = shown(&change.path);
        let (before, after) =
            (lines(change.before.as_deref().unwrap_or_default()), lines(&change.after));
        let old = change.before.as_ref().map_or("/dev/null".into(), |_| format!("a/{path}"));
        writeln!(out, "--- {old}\n+++ b/{path}")?;
        // The library's own writer would replace the bytes that are not UTF-8.
        for hunk in TextDiff::configure().diff_slices(&before, &after).unified_diff().iter_hunks() {
            writeln!(out, "{}", hunk.header())?;
            for line in hunk.iter_changes() {
                write!(out, "{}", line.tag())?;
                out.write_all(line.value())?;
                if !line.value().ends_with(b"\n") {
                    writeln!(out, "\n\\ No newline at end of file")?;
                }
            }
        }
    }
    Ok(())
}

pub(crate) fn write_outcome(
    out: &mut impl Write,
    repair: &Repair,
    options: &Options,
    is_written: bool,
) -> io::Result<()> {
    for (what, sites) in &repair.done {
        write_line(out, "repair: ", &format!("{what} ({})", counted(*sites, "site")))?;
    }
    write_pins(out, &repair.pins)?;
    let findings = &repair.after.findings;
    let reasons = repair.refusals.iter().map(|(index, why)| (&raw const findings[*index], why));
    let reasons: Reasons = reasons.collect();
    let mut left = Cause::gather(findings);
    left.retain(|cause| options.wants(cause.first()));
    left.iter().try_for_each(|cause| write_left(out, &repair.after, cause, &reasons))?;
    repair.remarks.iter().try_for_each(|remark| write_line(out, "", remark))?;
    for change in repair.changes.iter().filter(|change| change.before.is_none()) {
        let path = shown(&change.path);
        let made = if is_written {
            format!("Made {path}; commit it.")
        } else {
            format!("`--write` would make {path}.")
        };
        write_line(out, "", &made)?;
    }

    write_hidden(out, &repair.after.hidden)?;
    let files = counted(repair.changes.len(), "file");
    let changed = match (repair.changes.len(), is_written) {
        (0, _) => "Nothing to change".into(),
        (_, true) => format!("Changed {files}"),
        (_, false) => format!("`--write` would change {files}"),
    };
    let wanted = findings.iter().filter(|finding| options.wants(finding));
    let (errors, warnings): (Vec<&Finding>, Vec<_>) =
        wanted.partition(|finding| finding.is_error());
    match (errors.len(), warnings.len()) {
        (0, 0) => writeln!(out, "{changed}; no error is left."),
        (0, kept) => {
            writeln!(out, "{changed}; no error is left, but {}.", counted(kept, "deprecation"))
        }
        (errors, 0) => writeln!(out, "{changed}; {} left.", counted(errors, "error")),
        (errors, kept) => {
            writeln!(
                out,
                "{changed}; {} and {} left.",
                counted(errors, "error"),
                counted(kept, "deprecation")
            )
        }
    }
}

/// Why each finding is left. A cause holds its findings by reference, so they are known by address.
type Reasons<'a> = FxHashMap<*const Finding, &'a String>;

/// What was not repaired: where, why, and which requirement would cure it.
fn write_left(
    out: &mut impl Write,
    checked: &Checked,
    cause: &Cause,
    reasons: &Reasons,
) -> io::Result<()> {
    let first = cause.first();
    let style = if first.is_error() { ERROR } else { WARNING };
    writeln!(out, "{}", headline(&format!("left[{}]", first.rule), style, first.title()))?;
    write_line(out, "  --> ", &cause.sites(0, WIDTH - 22).unwrap_or_default())?;
    let own =
        cause.findings.iter().filter_map(|finding| reasons.get(&std::ptr::from_ref(*finding)));
    own.unique().try_for_each(|why| write_line(out, "    = why: ", why))?;
    let cure = first.is_error().then(|| cure(checked, cause)).flatten();
    cure.map_or(Ok(()), |cure| write_line(out, "    = cure: ", &cure))
}

fn write_line(out: &mut impl Write, start: &str, text: &str) -> io::Result<()> {
    writeln!(out, "{}", paragraph(start, HANGING, text))
}
