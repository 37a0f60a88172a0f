//! The findings of a check.

mod advice;
mod concise;
mod deprecations;
mod full;
mod github;
mod grid;
pub(crate) mod guards;
pub(crate) mod json;
mod markdown;
mod place;
mod sarif;
mod summary;

use std::io::{self, Write};

use clap::ValueEnum;

pub(super) use summary::write_hidden;

use super::text::{write_inert, write_json};
use crate::check::Checked;
use crate::finding::Finding;

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum Format {
    /// Each cause once, with its source, then the grid and the range that works
    #[default]
    Full,
    /// One line for each finding
    Concise,
    /// For programs
    Json,
    /// Annotations, in a GitHub Actions job
    Github,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// A table, for a job summary or a comment
    Markdown,
}

pub(crate) fn write(out: &mut impl Write, format: Format, checked: &Checked) -> io::Result<()> {
    match format {
        Format::Full => write_inert(out, |out| full::write(out, checked)),
        Format::Concise => concise::write(out, checked),
        Format::Json => write_json(out, &json::report(checked)),
        Format::Github => github::write(out, checked),
        Format::Sarif => sarif::write(out, checked),
        Format::Markdown => markdown::write(out, checked),
    }
}

/// The message with its releases, for a format that shows nothing else.
fn standalone(checked: &Checked, finding: &Finding) -> String {
    if finding.curable {
        let releases = checked.describe(&finding.environments, finding.package);
        format!("{} [{releases}]", finding.message)
    } else {
        finding.message.clone()
    }
}

/// That message, then a line for each thing that the full report would add to it.
pub(crate) fn details(checked: &Checked, finding: &Finding) -> Vec<String> {
    let notes = [&finding.label].into_iter().filter(|label| !label.is_empty());
    let notes = notes.chain(&finding.notes).map(|note| format!("note: {note}"));
    let help = finding.whole_help().map(|help| format!("help: {help}"));
    [standalone(checked, finding)].into_iter().chain(notes).chain(help).collect()
}
