//! Lines cells up under one another.

use std::fmt::Display;

use anstyle::Style;

/// What stands between two columns.
const GAP: usize = 2;

/// The width of each column of a table: that of its widest cell.
pub(super) struct Columns(Vec<usize>);

impl Columns {
    pub(super) fn fitting<Row>(rows: impl IntoIterator<Item = Row>) -> Self
    where
        Row: IntoIterator<Item: Display>,
    {
        let mut widths = Vec::new();
        for (column, cell) in rows.into_iter().flat_map(|row| row.into_iter().enumerate()) {
            widths.resize(widths.len().max(column + 1), 0);
            widths[column] = cell.to_string().chars().count().max(widths[column]);
        }
        Self(widths)
    }

    /// With the gap after it.
    pub(super) fn width(&self, column: usize) -> usize {
        self.0[column] + GAP
    }

    /// As many spaces as all the columns take, for text that goes on below a row's last cell.
    pub(super) fn margin(&self) -> String {
        " ".repeat((0..self.0.len()).map(|column| self.width(column)).sum())
    }

    /// A cell, with the spaces up to the next column.
    pub(super) fn cell(&self, column: usize, text: impl Display, style: Style) -> String {
        let text = text.to_string();
        format!("{style}{text}{style:#}{}", " ".repeat(self.width(column) - text.chars().count()))
    }

    pub(super) fn plain(&self, column: usize, text: impl Display) -> String {
        self.cell(column, text, Style::new())
    }
}
