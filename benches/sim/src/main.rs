//! The same distributed programs on filch's simulator and on turmoil. `cargo xtask bench sim` runs it.

mod program;
mod simulators;

use std::time::{Duration, Instant};

use comfy_table::{CellAlignment, Table, presets::ASCII_MARKDOWN};

use crate::program::Protocol::{Echo, Http};
use crate::simulators::{ONE_STEP, Scenario, VARIED};

/// The simulators take turns this often, and the median counts.
const SAMPLES: usize = 41;
const SAMPLE: Duration = Duration::from_millis(50);

const NONE: Duration = Duration::ZERO;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn main() {
    let rows = [
        ("echo, 3 hosts, varied latency", Echo, 3, VARIED, NONE),
        ("HTTP, 3 hosts, varied latency", Http, 3, VARIED, NONE),
        ("echo, 3 hosts", Echo, 3, ONE_STEP, NONE),
        ("HTTP, 3 hosts", Http, 3, ONE_STEP, NONE),
        ("echo, 10 hosts", Echo, 10, ONE_STEP, NONE),
        ("echo, 100 hosts", Echo, 100, ONE_STEP, NONE),
        ("echo, 3 hosts, then an idle day", Echo, 3, ONE_STEP, DAY),
    ];
    let mut table = Table::new();
    table
        .load_style(ASCII_MARKDOWN)
        .set_header(["seeds a second", "filch", "turmoil", "ratio"]);
    for (name, protocol, hosts, max_latency, idle) in rows {
        let scenario = Scenario {
            protocol,
            hosts,
            max_latency,
            idle,
        };
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..SAMPLES {
            ours.push(seeds_per_second(|seed| scenario.on_filch(seed)));
            // turmoil steps every pair of hosts through every millisecond, which for the other rows
            // takes it from seconds to minutes a seed.
            if idle.is_zero() && hosts <= 10 {
                theirs.push(seeds_per_second(|seed| scenario.on_turmoil(seed)));
            }
        }
        let (ours, theirs) = (median(ours), median(theirs));
        let ratio = ours.zip(theirs).map(|(ours, theirs)| ours / theirs);
        let figures =
            [ours, theirs, ratio].map(|figure| figure.map_or("-".into(), |it| format!("{it:.1}")));
        table.add_row([&[name.to_owned()], &figures[..]].concat());
    }
    for column in table.column_iter_mut().skip(1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    println!("\n## sim, against turmoil\n\n{table}");
}

fn seeds_per_second(mut run: impl FnMut(u64)) -> f64 {
    let (start, mut seeds) = (Instant::now(), 0);
    while start.elapsed() < SAMPLE {
        run(seeds);
        seeds += 1;
    }
    seeds as f64 / start.elapsed().as_secs_f64()
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
