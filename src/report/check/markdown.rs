//! GitHub's Markdown, for a job summary or a comment on a pull request.

use std::io::{self, Write};

use itertools::Itertools;

use super::summary;
use crate::check::Checked;
use crate::finding::Level;
use crate::report::causes::Cause;
use crate::report::markup::{code, escaped, fenced, prose};

/// GitHub drops a job summary that is larger than 1 MiB.
const ROW_LIMIT: usize = 200;
const MESSAGE_LIMIT: usize = 8;
const SITES_WIDTH: usize = 160;

pub(super) fn write(out: &mut impl Write, checked: &Checked) -> io::Result<()> {
    let totals = plain(|out| summary::write_totals(out, checked))?;
    writeln!(out, "## dslcheck\n\n{}\n", totals.lines().map(escaped).join(" "))?;

    let causes = Cause::gather(&checked.findings);
    let (errors, warnings): (Vec<_>, Vec<_>) =
        causes.iter().partition(|cause| cause.first().level == Level::Error);
    for (title, causes) in [("Errors", errors), ("Warnings", warnings)] {
        if causes.is_empty() {
            continue;
        }
        writeln!(out, "### {title}\n\n| Rule | Problem | Releases | Where |\n|---|---|---|---|")?;
        for cause in causes.iter().take(ROW_LIMIT) {
            writeln!(out, "| {} |", row(checked, cause).join(" | "))?;
        }
        if causes.len() > ROW_LIMIT {
            writeln!(out, "\nAnd {} more.", causes.len() - ROW_LIMIT)?;
        }
        writeln!(out)?;
    }

    let ranges = plain(|out| summary::write_ranges(out, checked))?;
    if ranges.is_empty() { Ok(()) } else { writeln!(out, "### Range\n\n{}", fenced(&ranges)) }
}

fn row(checked: &Checked, cause: &Cause) -> [String; 4] {
    let finding = cause.first();
    let releases = checked.describe(&cause.environments(), finding.package);
    // A family's title leaves out what its members say.
    let messages = cause.findings.iter().map(|finding| finding.message.as_str()).unique();
    let help = finding.whole_help();
    [
        code(finding.rule.name()),
        messages.take(MESSAGE_LIMIT).chain(help.as_deref()).map(prose).join("<br>"),
        if finding.curable { escaped(&releases) } else { "any".into() },
        code(&cause.sites(0, SITES_WIDTH).unwrap_or_default()),
    ]
}

/// A part of the terminal's report, without its colours.
fn plain(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<String> {
    let mut bytes = Vec::new();
    write(&mut bytes)?;
    Ok(anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string())
}
