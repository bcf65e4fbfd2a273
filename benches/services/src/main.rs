//! Services written for Tokio, measured on Tokio and on the drop-in, for Linux. Run it with
//! `cargo xtask bench services`, which builds this program both ways.
//!
//! Nothing here names filch. [`compare`] starts each build in turn with the `sample` subcommand, which
//! puts a [`service`] under a [`load`]. [`mixed`] is a second benchmark, with clients in another process.

mod compare;
mod load;
mod mixed;
mod neighbour;
mod sample;
mod service;

use std::num::NonZero;

use anyhow::Result;
use clap::{Args, Parser, Subcommand, ValueEnum};
use filch_benches_compare::{Rounds, contender, field, row, table};

use crate::service::Kind;

/// What the names of this program's builds begin with.
const SUITE: &str = "services";

/// Measures services that use Tokio's libraries, on Tokio and on the drop-in.
#[derive(Parser)]
#[command(
    bin_name = "cargo xtask bench services",
    args_conflicts_with_subcommands = true
)]
struct Cli {
    /// The cases to run [default: all]
    cases: Vec<Case>,
    /// The services to run, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    filter: Vec<Kind>,
    #[command(flatten)]
    rounds: Rounds,
    #[command(flatten)]
    size: Size,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Args, Clone, Copy)]
struct Size {
    /// Length of a sample, after a warm-up
    #[arg(long, default_value = "250")]
    millis: NonZero<u32>,
    /// Workers of the runtime
    #[arg(long, default_value = "2")]
    workers: NonZero<usize>,
}

#[derive(Subcommand)]
enum Command {
    /// Measure how long light requests wait beside heavy ones
    Mixed(mixed::Mixed),
    /// Take one sample in this process, for a profiler. The builds are
    /// target/release/services-on-filch and services-on-tokio
    Sample {
        case: Case,
        service: Kind,
        /// Requests a second, in the cases at half load
        #[arg(long, default_value = "2000")]
        rate: NonZero<u32>,
        #[command(flatten)]
        size: Size,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    /// Full load: 64 clients, on the server's runtime
    Full,
    /// One connection, with one request at a time
    One,
    /// Half load, while four times a second a handler spawns 2,000 jobs of 30 µs
    Burst,
    /// Half load, while four times a second a handler blocks for 50 ms
    Blocking,
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    match cli.command {
        None => compare::run(&cli),
        Some(Command::Mixed(cli)) => cli.run(),
        Some(Command::Sample {
            case,
            service,
            rate,
            size,
        }) => {
            let plan = load::Plan { case, rate, size };
            println!("{}", service.measure(plan)?);
            Ok(())
        }
    }
}

/// Those that were asked for, or else all.
fn chosen<T: ValueEnum + PartialEq>(asked: &[T]) -> impl Iterator<Item = T> {
    let all = T::value_variants().to_vec().into_iter();
    all.filter(|value| asked.is_empty() || asked.contains(value))
}

/// A value as it is written on the command line.
fn name(value: impl ValueEnum) -> String {
    let value = value.to_possible_value().expect("no value is hidden");
    value.get_name().to_owned()
}
