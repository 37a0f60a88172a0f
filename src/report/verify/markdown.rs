//! A table for a pull request.

use std::fmt::Display;
use std::io::{self, Write};

use itertools::Itertools;

use super::kernels;
use super::table::{Cell, Table};
use super::words::{Words, difference};
use crate::report::markup::{code, escaped, prose};
use crate::verify::Status;

pub(super) fn write(out: &mut impl Write, words: &Words, notes: &[String]) -> io::Result<()> {
    writeln!(out, "{}:\n", prose(&words.title()))?;
    for (number, row) in words.rows().iter().enumerate() {
        let status =
            if row.status == Status::Ok { "ok".into() } else { format!("**{}**", row.status) };
        let details =
            [words.summary(row)].into_iter().chain(row.differences.iter().map(difference));
        let before = Words::before(row);
        let cells = [
            ("Environment", Some(row.record.environment.to_string())),
            ("Architecture", row.trial.arch.as_deref().map(escaped)),
            ("Before", before.as_deref().map(prose)),
            (if before.is_some() { "After" } else { "Status" }, Some(status)),
            ("Details", Some(details.map(|text| prose(&text)).join("<br>"))),
        ];
        let cells = cells.into_iter().filter_map(|(heading, cell)| Some((heading, cell?)));
        let (headings, cells): (Vec<_>, Vec<_>) = cells.unzip();
        if number == 0 {
            write_headings(out, &headings)?;
        }
        writeln!(out, "| {} |", cells.join(" | "))?;
    }
    write_tests(out, words)?;
    write_kernels(out, words)?;
    writeln!(out, "\n{}", words.conclusion().iter().chain(notes).map(|text| prose(text)).join(" "))
}

fn write_tests(out: &mut impl Write, words: &Words) -> io::Result<()> {
    let table = Table::new(words);
    if !table.rows.is_empty() {
        writeln!(out)?;
        let names = words.rows().iter().map(|row| escaped(&words.name(row)));
        write_headings(out, &["Tests".into()].into_iter().chain(names).collect_vec())?;
    }
    for row in &table.rows {
        let cells = row.cells.iter().map(|cell| escaped(&Cell::text(*cell)));
        writeln!(out, "| {} | {} |", prose(&row.label()), cells.format(" | "))?;
    }
    for (cause, number) in table.causes.iter().zip(1..) {
        let texts = [cause.message.clone(), cause.extent()].into_iter().chain(cause.differences());
        let texts = texts.map(|text| prose(&text)).join("<br>");
        writeln!(out, "\n{number}. **{}**: {texts}", cause.status)?;
    }
    Ok(())
}

fn write_kernels(out: &mut impl Write, words: &Words) -> io::Result<()> {
    let figures = kernels::figures(words, false);
    if !figures.is_empty() {
        writeln!(out)?;
        write_headings(out, &kernels::HEADINGS)?;
    }
    for [name, rest @ ..] in &figures {
        writeln!(out, "| {} | {} |", code(name), rest.iter().map(|it| escaped(it)).format(" | "))?;
    }
    kernels::drifts(words).iter().try_for_each(|text| writeln!(out, "\n- {}", prose(text)))
}

fn write_headings(out: &mut impl Write, headings: &[impl Display]) -> io::Result<()> {
    writeln!(out, "| {} |\n|{}", headings.iter().format(" | "), "---|".repeat(headings.len()))
}
