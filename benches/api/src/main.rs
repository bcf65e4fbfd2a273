//! A workload for each part of Tokio's API, measured on Tokio and on the drop-in, for Linux. Run it with
//! `cargo xtask bench api`, which builds this program both ways.
//!
//! Nothing here names filch. [`compare`] starts each build in turn with the `sample` subcommand, which
//! runs one [`workload`].

mod compare;
mod file_system;
mod sample;
mod workload;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use filch_benches_compare::Rounds;
use filch_benches_compare::contender::is_tokio;

/// Measures each part of the API, on Tokio and on the drop-in.
#[derive(Parser)]
#[command(
    bin_name = "cargo xtask bench api",
    args_conflicts_with_subcommands = true
)]
struct Cli {
    /// Run only the rows whose names contain one of these. A name is area/workload/place [default: all]
    words: Vec<String>,
    #[command(flatten)]
    rounds: Rounds,
    /// Print the names of the rows, and stop
    #[arg(long)]
    list: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Take one sample in this process, for a profiler. The builds are target/release/api-on-filch and
    /// api-on-tokio
    Sample {
        /// The whole name of a row
        row: String,
    },
    /// Fail unless the file rows can have this file system
    #[command(hide = true)]
    Probe {
        file_system: file_system::FileSystem,
    },
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    match cli.command {
        None => compare::run(&cli),
        Some(Command::Probe { file_system }) => file_system.folder().map(drop),
        Some(Command::Sample { row }) => {
            let found = workload::all().into_iter().find(|it| it.name == row);
            let workload = found.with_context(|| format!("no row is named {row:?}; see --list"))?;
            let sample = workload.sample()?;
            // Only now, since a row may measure the first runtime of a process.
            let on_tokio = is_tokio(&workload::pool())?;
            println!("on_tokio={on_tokio} {sample}");
            Ok(())
        }
    }
}
