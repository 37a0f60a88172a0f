//! Draws the grid of releases.

use std::io::{self, Write};

use anstyle::Style;
use itertools::{Itertools, Position};
use pep440_rs::Version;

use crate::check::{Checked, Scope};
use crate::packages::Package;
use crate::report::style::{ERROR, GOOD, WARNING};
use crate::report::text::{WIDTH, paragraph};
use crate::verdict::{Cell, Grid};

pub(super) fn write(out: &mut impl Write, checked: &Checked, scope: &Scope) -> io::Result<()> {
    let with_quack = scope.range.declares(Package::QUACK)
        && scope.envs.intersects(&checked.timeline.universe().with_package(Package::QUACK));
    let grid = Grid::new(checked.timeline.universe(), &scope.envs, &scope.verdict, with_quack);
    let end = |(first, last): (&Version, &Version)| {
        if first == last { String::new() } else { format!("-{last}") }
    };
    let labels = grid
        .rows
        .iter()
        .map(|(run, _)| run.map(|run| format!("{}{}", run.0, end(run))))
        .map(|label| label.unwrap_or_else(|| if grid.down.is_some() { "none" } else { "" }.into()))
        .collect_vec();
    let corner = &*grid.down.into_iter().chain([grid.across]).map(Package::short_name).join(" \\ ");
    let margin = labels.iter().map(String::len).max().unwrap_or(0).max(corner.len());
    let heads = grid.columns.iter().map(|run| [run.0.to_string(), end(*run)]).collect_vec();
    let width = |column: usize| heads[column].iter().map(String::len).max().unwrap_or(0);

    // Columns that do not fit go to another band below.
    let mut used = margin;
    let bands = (0..heads.len()).chunk_by(|column| {
        let needed = width(*column) + 2;
        let start = if used % WIDTH + needed >= WIDTH {
            used.next_multiple_of(WIDTH) + margin
        } else {
            used
        };
        used = start + needed;
        start / WIDTH
    });
    for (_, band) in &bands {
        let band = band.collect_vec();
        for (line, label) in [corner, ""].into_iter().enumerate() {
            let cells = band
                .iter()
                .map(|column| format!("  {:<1$}", heads[*column][line], width(*column)))
                .join("");
            if !cells.trim().is_empty() {
                writeln!(out, "{label:margin$}{}", cells.trim_end())?;
            }
        }
        for (label, (_, cells)) in labels.iter().zip(&grid.rows) {
            let cell = |(position, column): (Position, &usize)| {
                let (text, style) = appearance(cells[*column]);
                let is_last = matches!(position, Position::Last | Position::Only);
                format!("  {style}{text:<0$}{style:#}", if is_last { 0 } else { width(*column) })
            };
            writeln!(out, "{label:margin$}{}", band.iter().with_position().map(cell).join(""))?;
        }
    }
    let shown = || grid.rows.iter().flat_map(|(_, cells)| cells);
    let legend = [
        shown()
            .any(|cell| matches!(cell, Cell::WorksOnly(_)))
            .then_some("a flavor: only that one works"),
        shown().contains(&Cell::MayFail).then_some("warn: a warning says that it may fail"),
        shown().contains(&Cell::Partly).then_some("some: it depends on another package"),
        shown().contains(&Cell::NotInstallable).then_some("a dot: cannot be installed together"),
    ];
    let legend = legend.into_iter().flatten().join("; ");
    if legend.is_empty() {
        writeln!(out)
    } else {
        writeln!(out, "{}\n", paragraph("", " ", &format!("({legend})")))
    }
}

fn appearance(cell: Cell) -> (&'static str, Style) {
    match cell {
        Cell::NotInstallable => (".", Style::new().dimmed()),
        Cell::Works => ("ok", GOOD),
        Cell::WorksOnly(flavor) => (flavor.name(), WARNING),
        Cell::MayFail => ("warn", WARNING),
        Cell::Partly => ("some", WARNING),
        Cell::Fails => ("FAIL", ERROR),
    }
}
