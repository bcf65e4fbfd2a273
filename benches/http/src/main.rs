//! One axum application on filch and on Tokio, under wrk, for Linux. Run it with
//! `cargo xtask bench http`.
//!
//! Every [`sample`] starts a fresh [`server`]: this program again, with the `serve` subcommand.

mod sample;
mod server;

use std::num::NonZero;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand, ValueEnum};
use comfy_table::{CellAlignment, Table, presets::ASCII_MARKDOWN};

use crate::sample::Sample;
use crate::server::Runtime;

/// Measures one axum application on filch and on Tokio. Needs wrk.
#[derive(Parser)]
#[command(
    bin_name = "cargo xtask bench http",
    args_conflicts_with_subcommands = true
)]
struct Cli {
    /// The cases to run [default: all]
    cases: Vec<Case>,
    /// Fresh servers per case and runtime; the median is shown
    #[arg(long, default_value = "4")]
    samples: NonZero<usize>,
    /// Length of a sample; twice this in the blocking case
    #[arg(long, default_value = "1")]
    seconds: NonZero<u16>,
    /// Connections of the cases under full load
    #[arg(long, default_value = "64")]
    connections: NonZero<usize>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Print a loopback address and serve on it until standard input ends, for a profiler
    Serve {
        runtime: Runtime,
        workers: NonZero<usize>,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    /// One worker under full load, with wrk on another core
    OneWorker,
    /// Two workers under full load, sharing the cores with wrk
    TwoWorkers,
    /// Two workers under light load, while once a second a handler blocks for 100 ms
    Blocking,
}

/// Tokio runs twice to show the noise.
const CONTENDERS: [(&str, Runtime); 3] = [
    ("filch", Runtime::Filch),
    ("Tokio", Runtime::Tokio),
    ("Tokio again", Runtime::Tokio),
];

/// A heading, the decimals to show, and the figure.
type Column = (&'static str, usize, fn(&Sample) -> f64);

const COLUMNS: [Column; 4] = [
    ("requests/s", 0, |sample| sample.requests_per_second),
    ("p50 ms", 3, |sample| sample.p50_ms),
    ("p99 ms", 3, |sample| sample.p99_ms),
    ("CPU µs/request", 2, |sample| sample.cpu_us_per_request),
];

fn main() -> Result<()> {
    let cli = Cli::parse();
    if let Some(Command::Serve { runtime, workers }) = cli.command {
        return server::run(runtime, workers.get());
    }
    println!(
        "## http\n\nSamples: {}. Seconds: {}.\n",
        cli.samples, cli.seconds
    );
    (Case::value_variants().iter())
        .filter(|case| cli.cases.is_empty() || cli.cases.contains(case))
        .try_for_each(|&case| compare(case, &cli))
}

fn compare(case: Case, cli: &Cli) -> Result<()> {
    let about = case.to_possible_value().expect("no case is hidden");
    let contenders = &CONTENDERS[..if case == Case::Blocking { 2 } else { 3 }];
    let mut samples = vec![Vec::new(); contenders.len()];
    eprint!("{:<20}", about.get_name());
    let mut order = Vec::from_iter(0..contenders.len());
    for _ in 0..cli.samples.get() {
        // So that none always follows the same one.
        fastrand::shuffle(&mut order);
        for &index in &order {
            let (label, runtime) = contenders[index];
            let failed = || format!("{} on {label}", about.get_name());
            samples[index].push(Sample::take(case, runtime, cli).with_context(failed)?);
        }
        eprint!(".");
    }
    eprintln!();

    let mut table = Table::new();
    let headings = COLUMNS.map(|(heading, ..)| heading);
    table
        .load_style(ASCII_MARKDOWN)
        .set_header([&["runtime"], &headings[..], &["worst p99 ms"]].concat());
    for ((label, _), samples) in contenders.iter().zip(&samples) {
        let medians = COLUMNS.map(|(_, decimals, figure)| {
            format!(
                "{:.decimals$}",
                median(samples.iter().map(figure).collect())
            )
        });
        let worst = (samples.iter().map(|sample| sample.p99_ms)).fold(0.0, f64::max);
        table.add_row([&[label.to_string()], &medians[..], &[format!("{worst:.3}")]].concat());
    }
    for column in table.column_iter_mut().skip(1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    println!(
        "\n{}\n\n{table}\n",
        about.get_help().expect("each case has docs")
    );
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
