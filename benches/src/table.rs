//! Markdown tables of figures.

use comfy_table::{CellAlignment, Table, presets::ASCII_MARKDOWN};

/// A heading and its cells, from top to bottom. `None` is a figure that was not measured.
pub(crate) struct Column(String, Vec<Option<String>>);

impl Column {
    pub(crate) fn new<T>(
        heading: impl Into<String>,
        rows: impl IntoIterator<Item = T>,
        cell: impl FnMut(T) -> Option<String>,
    ) -> Column {
        Column(heading.into(), rows.into_iter().map(cell).collect())
    }

    /// Adds a cell for a last row that sums up.
    pub(crate) fn with_footer(mut self, cell: Option<String>) -> Column {
        self.1.push(cell);
        self
    }
}

/// Prints the columns that have anything in them. The first one names the rows.
pub(crate) fn print(caption: &str, mut columns: Vec<Column>) {
    columns.retain(|Column(_, cells)| cells.iter().any(Option::is_some));
    let mut table = Table::new();
    table
        .load_style(ASCII_MARKDOWN)
        .set_header(columns.iter().map(|Column(heading, _)| heading));
    for row in 0..columns[0].1.len() {
        let cell =
            |Column(_, cells): &Column| cells.get(row).cloned().flatten().unwrap_or_default();
        table.add_row(columns.iter().map(cell));
    }
    for column in table.column_iter_mut().skip(1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    println!("\n{caption}\n\n{table}\n");
}

/// At least three significant digits.
pub(crate) fn number(value: f64) -> String {
    let decimals = match value {
        0.0 | 100.0.. => 0,
        10.0.. => 1,
        1.0.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}

pub(crate) fn times(ratio: f64) -> String {
    format!("{ratio:.2}x")
}

/// A ratio as a difference from 1.
pub(crate) fn percent(ratio: f64) -> String {
    format!("{:+.1}%", (ratio - 1.0) * 100.0)
}

pub(crate) fn mebibytes(bytes: f64) -> String {
    number(bytes / f64::from(1 << 20))
}
