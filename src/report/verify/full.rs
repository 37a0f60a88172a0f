//! For the terminal: a line for each environment, then each failure and difference once.

use std::io::{self, Write};

use anstyle::Style;
use itertools::Itertools;

use super::kernels;
use super::table::{Cell, Table};
use super::words::{Words, difference};
use crate::report::columns::Columns;
use crate::report::style::{ERROR, GOOD, WARNING};
use crate::report::text::{WIDTH, filled, paragraph, printable};
use crate::verify::{Cause, Failure, Judgement, Status, TestStatus};

/// JSON has the whole log.
const LOG_LINES: usize = 12;
/// With more, the tables give the environments by their numbers.
const MOST_NAMED_COLUMNS: usize = 3;

pub(super) fn write(out: &mut impl Write, words: &Words, notes: &[String]) -> io::Result<()> {
    write_paragraph(out, "", &words.title())?;
    writeln!(out)?;
    let rows = words.rows();
    let is_numbered = words.is_suite() && rows.len() > MOST_NAMED_COLUMNS;
    let name = |row: &Judgement| {
        let place = rows.iter().position(|one| std::ptr::eq(one, row)).filter(|_| is_numbered);
        let number = place.map(|place| format!("{:<4}", format!("#{}", place + 1)));
        format!("{}{}", number.unwrap_or_default(), printable(&words.name(row)))
    };
    let columns = Columns::fitting(rows.iter().map(|row| [name(row), row.status.to_string()]));
    let indent = columns.margin();
    for row in rows {
        let status = columns.cell(1, row.status, style(row.status));
        write!(out, "{}{status}", columns.plain(0, name(row)))?;
        let has_failed = row.trial.before.iter().any(|run| run.failure.is_some());
        let before = Words::before(row).filter(|_| has_failed || words.is_suite());
        let texts =
            [words.summary(row)].into_iter().chain(before.map(|text| format!("before: {text}")));
        let lines = texts.map(|text| filled(&text, WIDTH.saturating_sub(indent.len()))).join("\n");
        writeln!(out, "{}", lines.replace('\n', &format!("\n{indent}")))?;
    }

    write_kernels(out, words, is_numbered)?;
    write_tests(out, words, is_numbered)?;
    write_failures(out, words)?;
    writeln!(out)?;
    words.conclusion().iter().chain(notes).try_for_each(|text| write_paragraph(out, "", text))
}

fn write_kernels(out: &mut impl Write, words: &Words, is_numbered: bool) -> io::Result<()> {
    let figures = kernels::figures(words, is_numbered);
    if !figures.is_empty() {
        let rows = [kernels::HEADINGS.map(String::from)].into_iter().chain(figures);
        let plain = |row: [String; 6]| row.map(|text| (text, Style::new())).into();
        write_columns(out, &rows.map(plain).collect_vec())?;
    }
    let drifts = kernels::drifts(words);
    if !drifts.is_empty() {
        writeln!(out)?;
    }
    drifts.iter().try_for_each(|text| writeln!(out, "{}", paragraph("", "  ", text)))
}

fn write_tests(out: &mut impl Write, words: &Words, is_numbered: bool) -> io::Result<()> {
    let table = Table::new(words);
    if table.rows.is_empty() {
        return Ok(());
    }
    let headings = words
        .rows()
        .iter()
        .zip(1..)
        .map(|(row, number)| if is_numbered { format!("#{number}") } else { words.name(row) });
    let headings = headings.chain(["Tests".into()]).map(|text| (text, Style::new())).collect();
    let rows = table.rows.iter().map(|row| {
        let cells = row.cells.iter().map(|cell| {
            (Cell::text(*cell), cell.map_or(Style::new(), |cell| test_style(cell.status)))
        });
        cells.chain([(row.label(), Style::new())]).collect()
    });
    write_columns(out, &[headings].into_iter().chain(rows).collect_vec())?;

    for (cause, number) in table.causes.iter().zip(1..) {
        let style = test_style(cause.status);
        writeln!(out, "\n{style}[{number}] {}{style:#}", cause.status)?;
        let texts = [cause.message.clone(), cause.extent()].into_iter().chain(cause.differences());
        texts.into_iter().try_for_each(|text| write_paragraph(out, "  ", &text))?;
        if cause.status == TestStatus::Error {
            write_log(out, &tail(cause.example.log))?;
        }
    }
    Ok(())
}

/// Every column but the last is padded to its widest cell, and the last is wrapped.
fn write_columns(out: &mut impl Write, rows: &[Vec<(String, Style)>]) -> io::Result<()> {
    const NARROWEST_LAST: usize = 50;
    writeln!(out)?;
    let padded = |row: &[(String, Style)]| {
        row.iter().dropping_back(1).map(|(text, _)| printable(text)).collect_vec()
    };
    let columns = Columns::fitting(rows.iter().map(|row| padded(row)));
    let indent = columns.margin();
    for row in rows {
        let Some((last, _)) = row.last() else { continue };
        let cells = padded(row).into_iter().zip(row).enumerate();
        let mut line =
            cells.map(|(at, (text, (_, style)))| columns.cell(at, text, *style)).join("");
        let last = filled(last, WIDTH.saturating_sub(indent.len()).max(NARROWEST_LAST));
        line += &last.replace('\n', &format!("\n{indent}"));
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// Rows with one cause share their details, which are those of the first.
fn write_failures(out: &mut impl Write, words: &Words) -> io::Result<()> {
    let (rows, name) = (words.rows(), |row| printable(&words.name(row)));
    let cause = |row: &Judgement| {
        (
            row.run().failure.as_ref().map(Failure::located),
            row.differences.iter().map(difference).collect_vec(),
        )
    };
    for row in rows.iter().filter(|row| row.status != Status::Ok).unique_by(|row| cause(row)) {
        // That a line needs a GPU or a package is all there is to say.
        let is_told =
            |failure: &Failure| failure.cause == Cause::Unavailable && failure.line.is_some();
        let failure = row.run().failure.as_ref().filter(|failure| !is_told(failure));
        let log = failure.map(|_| tail(&row.run().log)).unwrap_or_default();
        if log.is_empty() && row.differences.is_empty() {
            continue;
        }
        let others = rows.iter().filter(|other| cause(other) == cause(row)).count() - 1;
        let others = if others > 0 { format!(" and {others} more") } else { String::new() };
        let style = style(row.status);
        writeln!(out, "\n{style}{}{style:#} on {}{others}:", row.status, name(row))?;
        row.differences.iter().try_for_each(|one| write_paragraph(out, "  ", &difference(one)))?;
        write_log(out, &log)?;
    }
    Ok(())
}

fn write_log(out: &mut impl Write, log: &[String]) -> io::Result<()> {
    log.iter().try_for_each(|line| writeln!(out, "{}", format!("  | {line}").trim_end()))
}

fn write_paragraph(out: &mut impl Write, indent: &str, text: &str) -> io::Result<()> {
    writeln!(out, "{}", paragraph(indent, &indent.repeat(2), text))
}

fn tail(log: &str) -> Vec<String> {
    let plain = anstream::adapter::strip_str(log).to_string();
    let lines = plain.lines().filter(|line| !line.trim().is_empty());
    lines.tail(LOG_LINES).map(|line| printable(&line.replace('\t', "    "))).collect()
}

fn style(status: Status) -> Style {
    match status {
        Status::Ok => GOOD,
        Status::Unavailable | Status::Nondeterministic => WARNING,
        Status::Differs | Status::Error => ERROR,
    }
}

fn test_style(status: TestStatus) -> Style {
    match status {
        TestStatus::Ok => GOOD,
        TestStatus::Skipped => Style::new(),
        TestStatus::Differs | TestStatus::Error => ERROR,
        _ => WARNING,
    }
}
