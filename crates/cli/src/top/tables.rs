//! The columns and rows of each view.

use clap::ValueEnum;
use filch_diagnose::attach::frame::{LineRow, Share};

use super::history::{History, Sums};
use crate::text::{self, Column, Content};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum View {
    Lines,
    WaitsByLine,
    WaitsByPeer,
    Deadlocks,
}

/// The columns of [`View::Lines`], in their order.
#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Sort {
    Line,
    Tasks,
    Growth,
    Oldest,
    Polls,
    Cpu,
    Longest,
    Delay,
    Waits,
}

const LINES: [Column; 9] = [
    Column::path("SPAWNED AT"),
    Column::number("TASKS"),
    Column::number("GROW/S"),
    Column::number("OLDEST"),
    Column::number("POLL/S"),
    Column::number("CPU"),
    Column::number("LONGEST"),
    Column::number("DELAY"),
    Column::words("WAITS FOR"),
];

const WAITS_BY_LINE: [Column; 5] = waits("WAITING FOR", "AT");
const WAITS_BY_PEER: [Column; 5] = waits("PEER", "SPAWNED AT");

const fn waits(what: &'static str, location: &'static str) -> [Column; 5] {
    [
        Column::number("WAITED"),
        Column::number("TASKS"),
        Column::number("LONGEST"),
        Column::words(what),
        Column::path(location),
    ]
}

pub(super) struct Row {
    /// What tells it from the others in every frame. For a spawn line, it is the location.
    pub(super) key: String,
    pub(super) cells: Vec<String>,
    /// What each column of numbers is sorted by.
    amounts: Vec<f64>,
}

impl View {
    pub(super) const ALL: [Self; 4] = [
        Self::Lines,
        Self::WaitsByLine,
        Self::WaitsByPeer,
        Self::Deadlocks,
    ];
    pub(super) const TABLES: [Self; 3] = [Self::Lines, Self::WaitsByLine, Self::WaitsByPeer];

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Lines => "Spawn lines",
            Self::WaitsByLine => "Waits by line",
            Self::WaitsByPeer => "Waits by peer",
            Self::Deadlocks => "Deadlocks",
        }
    }

    pub(super) fn columns(self) -> &'static [Column] {
        match self {
            Self::Lines => &LINES,
            Self::WaitsByLine => &WAITS_BY_LINE,
            Self::WaitsByPeer => &WAITS_BY_PEER,
            Self::Deadlocks => &[],
        }
    }

    /// The column that it is sorted by at the start. For waits, that is the sum.
    pub(super) fn first_sort(self, of_lines: Sort) -> usize {
        if self == Self::Lines {
            of_lines as usize
        } else {
            0
        }
    }

    /// The rows that contain `filter` in either case, by the column `sort`: the largest number first, or else in
    /// the order of the alphabet. Ties go to the row with more tasks.
    pub(super) fn rows(self, history: &History, sort: usize, filter: &str) -> Vec<Row> {
        const TASKS: usize = 1;
        let mut rows = match self {
            Self::Lines => Vec::from_iter(
                history
                    .latest
                    .lines
                    .iter()
                    .map(|line| line_row(line, history)),
            ),
            Self::WaitsByLine => wait_rows(&history.waits_by_line),
            Self::WaitsByPeer => wait_rows(&history.waits_by_peer),
            Self::Deadlocks => Vec::new(),
        };
        let filter = filter.trim().to_lowercase();
        rows.retain(|row| {
            row.cells
                .iter()
                .any(|cell| cell.to_lowercase().contains(&filter))
        });
        rows.sort_by(|a, b| {
            let by_amount = |column: usize| b.amounts[column].total_cmp(&a.amounts[column]);
            let chosen = match self.columns()[sort].kind {
                Content::Number => by_amount(sort),
                Content::Words | Content::Path => a.cells[sort].cmp(&b.cells[sort]),
            };
            chosen
                .then(by_amount(TASKS))
                .then_with(|| a.key.cmp(&b.key))
        });
        rows
    }
}

impl Row {
    fn new<const N: usize>(key: String, cells: [(f64, String); N]) -> Self {
        let (amounts, cells) = cells
            .into_iter()
            .map(|(amount, cell)| (amount, text::one_line(&cell)))
            .unzip();
        Self {
            key,
            cells,
            amounts,
        }
    }
}

fn line_row(line: &LineRow, history: &History) -> Row {
    let seconds = history.latest.seconds;
    let shown = |amount: f64, show: fn(f64) -> String| {
        (
            amount,
            if amount == 0.0 {
                "-".to_owned()
            } else {
                show(amount)
            },
        )
    };
    let signed = |growth: f64| {
        format!(
            "{}{}",
            if growth < 0.0 { '-' } else { '+' },
            fraction(growth.abs())
        )
    };
    let place = format!("{} {}", text::source_line(&line.location), line.label);
    // Shares that round to the same percentage would make the rows jump about.
    let cpu = (line.cpu / seconds * 100.0).round() / 100.0;
    Row::new(
        line.location.clone(),
        [
            (0.0, place.trim_end().to_owned()),
            shown(line.tasks as f64, text::count),
            shown(history.growth(line), signed),
            shown(line.oldest, text::time),
            shown(line.polls as f64 / seconds, text::count),
            shown(cpu, text::percent),
            shown(line.longest_poll, text::time),
            shown(line.delay.unwrap_or(0.0), text::time),
            (0.0, doing(&line.doing)),
        ],
    )
}

/// Such as "permit 90% (src/main.rs:4), timer 10% (src/main.rs:5)".
fn doing(shares: &[Share]) -> String {
    const NAMED: usize = 4;
    let all: f64 = shares.iter().map(|share| share.tasks).sum();
    let describe = |Share {
                        what,
                        location,
                        tasks,
                    }: &Share| {
        let share = (shares.len() > 1).then(|| format!(" {}", text::percent(tasks / all)));
        let line = (!location.is_empty()).then(|| format!(" ({})", text::source_line(location)));
        format!(
            "{what}{}{}",
            share.unwrap_or_default(),
            line.unwrap_or_default()
        )
    };
    let more = (shares.len() > NAMED).then(|| "...".to_owned());
    Vec::from_iter(shares.iter().take(NAMED).map(describe).chain(more)).join(", ")
}

fn wait_rows(sums: &Sums) -> Vec<Row> {
    let rows = sums.iter().map(|((what, location), waited)| {
        Row::new(
            format!("{what} {location}"),
            [
                (waited.total, text::time(waited.total)),
                (waited.tasks, fraction(waited.tasks)),
                (waited.longest, text::time(waited.longest)),
                (0.0, what.clone()),
                (0.0, text::source_line(location)),
            ],
        )
    });
    rows.collect()
}

/// A count that has a decimal while it is small.
fn fraction(count: f64) -> String {
    if count < 9.95 {
        format!("{count:.1}")
    } else {
        text::count(count)
    }
}
