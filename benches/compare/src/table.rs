//! Lays out the medians of rows as a Markdown table.

use comfy_table::{CellAlignment, Table, presets::ASCII_MARKDOWN};

use crate::contender::{Contender, TOKIO};
use crate::row::{Figure, Row};

/// A table in the making. Each column has a heading, a cell for each row, and the geometric mean.
#[derive(Debug)]
pub struct Columns<'a, S> {
    rows: &'a [Row<S>],
    columns: Vec<Vec<String>>,
}

impl<'a, S> Columns<'a, S> {
    /// Begins with the rows' names, under `heading`.
    pub fn new(heading: &str, rows: &'a [Row<S>]) -> Self {
        let mut names = vec![heading.to_owned()];
        names.extend(rows.iter().map(|row| row.name.clone()));
        names.push("geometric mean".to_owned());
        let columns = vec![names];
        Columns { rows, columns }
    }

    /// Each contender's figure.
    pub fn figures(&mut self, contenders: &[Contender], figure: Figure<S>) {
        for Contender { label, .. } in contenders {
            let heading = format!("{label} {}", figure.0);
            self.add(heading, |row| row.median(label, figure), number);
        }
    }

    /// Each contender's figure over Tokio's.
    pub fn over_tokio(&mut self, contenders: &[Contender], figure: Figure<S>) {
        for Contender { label, .. } in contenders.iter().filter(|one| one.label != TOKIO) {
            let heading = format!("{}, {label} / Tokio", figure.0);
            self.add(heading, |row| row.over_tokio(label, figure), times);
        }
    }

    /// How many times shorter each contender's p99 is than Tokio's.
    pub fn p99_gains(&mut self, contenders: &[Contender], p99: Figure<S>) {
        for Contender { label, .. } in contenders.iter().filter(|one| one.label != TOKIO) {
            let gain = |row: &Row<S>| row.over_tokio(label, p99).recip();
            self.add(format!("p99, Tokio / {label}"), gain, times);
        }
    }

    /// Adds a column.
    pub fn add(
        &mut self,
        heading: String,
        value: impl Fn(&Row<S>) -> f64,
        show: fn(f64) -> String,
    ) {
        let values = Vec::from_iter(self.rows.iter().map(value));
        let mean = geometric_mean(&values);
        let cells = values.into_iter().chain([mean]).map(show);
        (self.columns).push([heading].into_iter().chain(cells).collect());
    }

    /// The finished table, without the last line, for rows whose mean says nothing.
    pub fn into_table_without_mean(mut self) -> Table {
        self.columns
            .iter_mut()
            .for_each(|column| drop(column.pop()));
        self.into_table()
    }

    /// The finished table.
    pub fn into_table(self) -> Table {
        let line = |index: usize| self.columns.iter().map(move |column| &column[index]);
        let mut table = Table::new();
        table.load_style(ASCII_MARKDOWN).set_header(line(0));
        table.add_rows((1..self.columns[0].len()).map(line));
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table
    }
}

/// `values` must not be empty.
pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

/// Three significant digits, or more.
pub fn number(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{value:.decimals$}")
}

/// A ratio, such as `2.50x`.
pub fn times(ratio: f64) -> String {
    format!("{ratio:.2}x")
}
