//! What `dslcheck history` and `dslcheck diff` print.

mod diff;
mod name_history;

use std::io::{self, Write};

use clap::ValueEnum;
use serde::Serialize;

use super::text::{self, paragraph};
use crate::history::{Diff, History};

const SCHEMA: u32 = 1;

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum Format {
    /// For people
    #[default]
    #[value(alias = "full")]
    Text,
    /// For programs
    Json,
}

pub(crate) fn write_history(
    out: &mut impl Write,
    format: Format,
    history: &History,
) -> io::Result<()> {
    match format {
        Format::Text => name_history::write(out, history),
        Format::Json => write_json(out, history),
    }
}

pub(crate) fn write_diff(out: &mut impl Write, format: Format, diff: &Diff) -> io::Result<()> {
    match format {
        Format::Text => diff::write(out, diff),
        Format::Json => write_json(out, diff),
    }
}

fn write_json(out: &mut impl Write, answer: &impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        schema: u32,
        #[serde(flatten)]
        answer: T,
    }
    text::write_json(out, &Versioned { schema: SCHEMA, answer })
}

/// A paragraph that starts at `indent`, and whose later lines hang under it.
fn write_hanging(out: &mut impl Write, indent: usize, text: &str) -> io::Result<()> {
    writeln!(out, "{}", paragraph(&" ".repeat(indent), &" ".repeat(indent + 4), text))
}
