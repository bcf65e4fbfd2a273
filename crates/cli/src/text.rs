//! Numbers, times and source lines in few characters, and tables of plain text.

use std::fmt::Write;

/// A column of a table.
#[derive(Clone, Copy)]
pub(crate) struct Column {
    pub(crate) title: &'static str,
    pub(crate) kind: Content,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Content {
    /// It stands at the right, and is never cut.
    Number,
    /// It loses its end if there is no room.
    Words,
    /// It loses its start.
    Path,
}

impl Column {
    pub(crate) const fn number(title: &'static str) -> Self {
        Self {
            title,
            kind: Content::Number,
        }
    }

    pub(crate) const fn words(title: &'static str) -> Self {
        Self {
            title,
            kind: Content::Words,
        }
    }

    pub(crate) const fn path(title: &'static str) -> Self {
        Self {
            title,
            kind: Content::Path,
        }
    }
}

/// A table in which nothing is cut.
pub(crate) fn table(columns: &[Column], rows: &[Vec<String>]) -> String {
    let titles = Vec::from_iter(columns.iter().map(|column| column.title.to_owned()));
    let (widths, mut text) = (widths(columns, rows), String::new());
    for row in [&titles].into_iter().chain(rows) {
        for ((cell, column), &width) in row
            .iter()
            .map(|cell| one_line(cell))
            .zip(columns)
            .zip(&widths)
        {
            _ = match column.kind {
                Content::Number => write!(text, "{cell:>width$}  "),
                Content::Words | Content::Path => write!(text, "{cell:<width$}  "),
            };
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

/// How wide each column has to be for its title and all its cells.
pub(crate) fn widths(columns: &[Column], rows: &[Vec<String>]) -> Vec<usize> {
    let width = |(place, column): (usize, &Column)| {
        let cells = rows.iter().map(|row| one_line(&row[place]).chars().count());
        cells.fold(column.title.len(), usize::max)
    };
    columns.iter().enumerate().map(width).collect()
}

/// `text` with its control characters escaped, other than the ends of lines, so that a terminal only shows it.
pub(crate) fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() && character != '\n' {
            true => printable.extend(character.escape_debug()),
            false => printable.push(character),
        }
    }
    printable
}

/// The same with those escaped too.
pub(crate) fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

/// `text` with each path into Cargo's registry starting at its crate's folder.
pub(crate) fn without_registry(text: &str) -> String {
    let shorten = |word| {
        let in_registry =
            str::split_once(word, "/registry/src/").and_then(|(_, rest)| rest.split_once('/'));
        in_registry.map_or(word, |(_, from_crate)| from_crate)
    };
    text.split_inclusive([' ', '\n']).map(shorten).collect()
}

/// `src/main.rs:4` for `src/main.rs:4:9`.
pub(crate) fn source_line(location: &str) -> String {
    without_registry(location.rsplit_once(':').map_or(location, |(line, _)| line))
}

/// At most five characters, such as `9999`, `12.3k` or `1.00M`.
pub(crate) fn count(count: f64) -> String {
    match count {
        ..9999.5 => format!("{count:.0}"),
        ..999_500.0 => three_digits(count / 1e3, "k"),
        ..999_500_000.0 => three_digits(count / 1e6, "M"),
        _ => three_digits(count / 1e9, "G"),
    }
}

/// At most five characters, such as `120µs`, `3.5ms`, `42s` or `2.0h`.
pub(crate) fn time(seconds: f64) -> String {
    const UNITS: [(f64, f64, &str); 5] = [
        (1e-6, 999.5, "µs"),
        (1e-3, 999.5, "ms"),
        (1.0, 119.5, "s"),
        (60.0, 119.5, "m"),
        (3600.0, 47.5, "h"),
    ];
    let unit = UNITS
        .into_iter()
        .find(|(unit, most, _)| seconds / unit < *most);
    let (unit, _, name) = unit.unwrap_or((86_400.0, f64::INFINITY, "d"));
    let amount = seconds / unit;
    format!("{amount:.*}{name}", usize::from(amount < 9.95))
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn three_digits(amount: f64, unit: &str) -> String {
    let decimals = usize::from(amount < 99.95) + usize::from(amount < 9.995);
    format!("{amount:.decimals$}{unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_times_keep_to_five_characters_where_they_round_up() {
        let counts = [0.0, 9999.4, 9999.6, 99_960.0, 999_600.0, 2.5e9].map(count);
        assert_eq!(counts, ["0", "9999", "10.0k", "100k", "1.00M", "2.50G"]);
        let times = [0.0, 9.96e-6, 999.6e-6, 0.9996, 119.6, 7200.0, 4e7].map(time);
        assert_eq!(
            times,
            ["0.0µs", "10µs", "1.0ms", "1.0s", "2.0m", "2.0h", "463d"]
        );
    }

    #[test]
    fn a_path_into_the_registry_starts_at_its_crate() {
        let text = "at /home/a/.cargo/registry/src/index-1f/axum-0.8.9/src/lib.rs:3:1\nsrc/a.rs:1";
        assert_eq!(
            without_registry(text),
            "at axum-0.8.9/src/lib.rs:3:1\nsrc/a.rs:1"
        );
    }
}
