//! The results of a case or a suite.

mod full;
mod json;
mod kernels;
mod markdown;
mod suite;
mod table;
mod words;

use std::io::{self, Write};

use clap::ValueEnum;

use crate::verify::Verification;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    /// A line for each environment, then each failure and difference
    Full,
    /// A table, for a pull request
    Markdown,
    /// For programs
    Json,
}

/// `notes` say what the records alone do not, such as why they may not be comparable.
pub(crate) fn write(
    out: &mut impl Write,
    format: Format,
    verification: &Verification,
    notes: &[String],
) -> io::Result<()> {
    let words = words::Words::new(verification);
    let notes = [notes, &words.notes()].concat();
    match format {
        Format::Full => full::write(out, &words, &notes),
        Format::Markdown => markdown::write(out, &words, &notes),
        Format::Json => json::write(out, &words, &notes),
    }
}
