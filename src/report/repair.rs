//! What `dslcheck compat` prints: the diff, and what was and was not repaired.

use std::io::{self, Write};

use itertools::Itertools;
use similar::TextDiff;

use super::causes::Cause;
use super::check::write_hidden;
use super::cure::cure;
use super::pins::write_pins;
use super::style::ERROR;
use super::text::{HANGING, WIDTH, counted, headline, paragraph};
use crate::compat::{Change, Repair};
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
    is_written: bool,
) -> io::Result<()> {
    for (what, sites) in &repair.done {
        write_line(out, "repair: ", &format!("{what} ({})", counted(*sites, "site")))?;
    }
    write_pins(out, &repair.pins)?;
    let mut errors = Cause::gather(&repair.after.findings);
    errors.retain(|cause| cause.first().is_error());
    errors.iter().try_for_each(|cause| write_left(out, repair, cause))?;
    repair.remarks.iter().try_for_each(|remark| write_line(out, "", remark))?;

    write_hidden(out, &repair.after.hidden)?;
    let files = counted(repair.changes.len(), "file");
    let changed = match (repair.changes.len(), is_written) {
        (0, _) => "Nothing to change".into(),
        (_, true) => format!("Changed {files}"),
        (_, false) => format!("`--write` would change {files}"),
    };
    match errors.iter().map(|cause| cause.findings.len()).sum() {
        0 => writeln!(out, "{changed}; no error is left."),
        left => writeln!(out, "{changed}; {} left.", counted(left, "error")),
    }
}

/// An error that was not repaired: where, why, and which requirement would cure it.
fn write_left(out: &mut impl Write, repair: &Repair, cause: &Cause) -> io::Result<()> {
    let (checked, first) = (&repair.after, cause.first());
    writeln!(out, "{}", headline(&format!("left[{}]", first.rule), ERROR, first.title()))?;
    write_line(out, "  --> ", &cause.sites(0, WIDTH - 22).unwrap_or_default())?;
    let is_own = |index: usize| {
        cause.findings.iter().any(|one| std::ptr::eq(*one, &raw const checked.findings[index]))
    };
    let refusals = repair.refusals.iter().filter(|(index, _)| is_own(*index));
    refusals
        .map(|(_, why)| why)
        .unique()
        .try_for_each(|why| write_line(out, "    = why: ", why))?;

    cure(checked, cause).map_or(Ok(()), |cure| write_line(out, "    = cure: ", &cure))
}

fn write_line(out: &mut impl Write, start: &str, text: &str) -> io::Result<()> {
    writeln!(out, "{}", paragraph(start, HANGING, text))
}
