//! The table of modules against GPUs. Names come last, since a wheel's may fill a line.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use itertools::Itertools;

use super::by_target;
use crate::report::causes::gathered;
use crate::report::columns::Columns;
use crate::report::printable;
use crate::report::style::{BOLD, ERROR, WARNING};
use crate::wheel::{Binary, Judged, Kind, Verdict, Verdicts};

/// More GPUs than this continue in a second table.
const MOST_COLUMNS: usize = 7;
/// More modules than this with the same verdicts share a row.
const MOST_ALIKE: usize = 6;

struct Row {
    cells: Vec<(&'static str, Style)>,
    name: String,
}

pub(super) fn write(out: &mut impl Write, judged: &Judged) -> io::Result<()> {
    let rows = rows(judged);
    let tables = judged.gpus.len().div_ceil(MOST_COLUMNS);
    let heads = judged.gpus.iter().map(|gpu| gpu.arch.as_str()).collect_vec();
    let words = rows.iter().map(|row| row.cells.iter().map(|(word, _)| *word).collect_vec());
    let columns = Columns::fitting(words.chain([heads.clone()]));
    for shown in (0..heads.len()).collect_vec().chunks(heads.len().div_ceil(tables)) {
        let head = shown.iter().map(|column| columns.plain(*column, heads[*column])).join("");
        writeln!(out, "{BOLD}{}{BOLD:#}", head.trim_end())?;
        for row in &rows {
            for &column in shown {
                let (word, style) = row.cells[column];
                write!(out, "{}", columns.cell(column, word, style))?;
            }
            writeln!(out, "{}", row.name)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn rows(judged: &Judged) -> Vec<Row> {
    let mut rows = Vec::new();
    for (target, binaries) in by_target(judged) {
        let mark = (!target.odd_on.is_empty()).then(|| format!("  {ERROR}<- odd one out{ERROR:#}"));
        let name = format!("{BOLD}{}{BOLD:#}{}", printable(&target.name), mark.unwrap_or_default());
        rows.push(Row { cells: cells(&target.gpus, None), name });
        if target.kind == Kind::File {
            continue;
        }
        let row = |binary: &Binary, more: &str| Row {
            cells: cells(&binary.gpus, excuse(binary)),
            name: format!("  {}{more}", printable(&binary.path)),
        };
        for alike in gathered(binaries, |binary| (&binary.gpus, excuse(binary))) {
            if alike.len() > MOST_ALIKE {
                rows.push(row(alike[0], &format!(", and {} more", alike.len() - 1)));
            } else {
                rows.extend(alike.iter().map(|binary| row(binary, "")));
            }
        }
    }
    rows
}

/// What stands in place of a gap that does no harm.
fn excuse(binary: &Binary) -> Option<&'static str> {
    binary.allowed.then_some("allowed").or((!binary.kernels).then_some("empty"))
}

/// The worst is in capitals, so that it stands out without colour too.
fn cells(verdicts: &Verdicts, excuse: Option<&'static str>) -> Vec<(&'static str, Style)> {
    let cell = |(_, verdict): &(String, Verdict)| match verdict {
        Verdict::Cubin => ("cubin", AnsiColor::Green.on_default()),
        Verdict::Ptx => ("ptx", AnsiColor::Cyan.on_default()),
        _ if let Some(word) = excuse => (word, Style::new().dimmed()),
        Verdict::Unknown => ("unknown", WARNING),
        Verdict::Partial => ("partial", WARNING),
        Verdict::Missing => ("MISSING", ERROR),
    };
    verdicts.0.iter().map(cell).collect()
}
