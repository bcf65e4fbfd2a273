//! Benchmarks of filch beside its peers, for Linux. Run them with `cargo xtask bench`.
//!
//! A [`suite`] has the [`sampler`] run each [`workload`] on each [`runtime`], and prints tables.
//! Every sample is a fresh process: this program again, with the `sample` subcommand.

// The other builds leave out some runtimes and workloads.
#![cfg_attr(not(feature = "peers"), allow(dead_code, unused_imports))]

mod chart;
mod meter;
mod runtime;
mod sampler;
mod suite;
mod table;
mod workload;

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser, Subcommand};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::runtime::Kind;
use crate::suite::Suite;
use crate::workload::{Setup, Workload};

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Seconds after which a sample counts as hung, and is killed.
const SAMPLE_LIMIT: u32 = 120;

/// Measures filch beside its peers.
#[derive(Parser)]
#[command(
    after_help = "Three suites stand apart: see `cargo xtask bench api --help`, `http` and `services`."
)]
#[command(bin_name = "cargo xtask bench", args_conflicts_with_subcommands = true)]
struct Cli {
    /// The suites to run [default: all but the long ones]
    suites: Vec<Suite>,
    #[command(flatten)]
    options: Options,
    /// Print the features of each other build of this program that the run needs, and stop
    #[arg(long, hide = true, global = true)]
    list_builds: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

/// What the user asked of the suites.
#[derive(Args, Clone)]
struct Options {
    /// Run only the workloads whose names contain one of these
    #[arg(short, long, value_delimiter = ',')]
    filter: Vec<String>,
    /// Run only these runtimes
    #[arg(long, value_delimiter = ',')]
    only: Vec<Kind>,
    /// Fresh processes per workload and runtime; the median is shown
    #[arg(long, default_value = "5")]
    samples: NonZero<usize>,
    #[command(flatten)]
    load: Load,
    /// Put every runtime on mimalloc instead of the system allocator
    #[arg(long)]
    mimalloc: bool,
    /// Where to draw the scheduler suite [default: scheduler.svg beside this program]
    #[arg(long, value_name = "SVG")]
    chart: Option<PathBuf>,
}

#[derive(Args, Clone, Copy)]
struct Load {
    /// Worker threads of every runtime
    #[arg(long, default_value = "2")]
    workers: NonZero<usize>,
    /// Multiplies the size of each workload
    #[arg(long, default_value = "1", value_parser = parse_scale)]
    scale: f64,
}

#[derive(Subcommand)]
enum Command {
    /// Take one sample in this process, for a profiler or a debugger
    Sample {
        workload: String,
        #[arg(default_value = "filch")]
        runtime: Kind,
        #[command(flatten)]
        load: Load,
        /// Have filch watch for stalls
        #[arg(long)]
        on_stall: bool,
    },
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let suites = if cli.suites.is_empty() {
        Suite::usual()
    } else {
        cli.suites
    };
    match cli.command {
        Some(_) if cli.list_builds => Ok(()),
        Some(Command::Sample {
            workload,
            runtime,
            load,
            on_stall,
        }) => {
            #[cfg(tokio_unstable)]
            if std::env::var_os("BENCH_CONSOLE").is_some() {
                console_subscriber::init();
            }
            take_sample(&workload, runtime, load, on_stall)
        }
        None => {
            let options = &cli.options;
            let suites: Vec<_> = suites
                .into_iter()
                .filter(|suite| suite.is_wanted(options))
                .collect();
            ensure!(
                !suites.is_empty(),
                "--filter and --only leave nothing to run in these suites"
            );
            if cli.list_builds {
                let builds: BTreeSet<_> = suites
                    .iter()
                    .flat_map(|suite| suite.builds(options))
                    .collect();
                builds.iter().for_each(|features| println!("+{features}"));
                return Ok(());
            }
            suites.iter().try_for_each(|suite| suite.run(options))
        }
    }
}

fn take_sample(name: &str, runtime: Kind, load: Load, on_stall: bool) -> Result<()> {
    let workload = Workload::named(name)?;
    let (_, run) = (workload.runs.iter())
        .find(|(kind, _)| *kind == runtime)
        .with_context(|| format!("this build has no {name} for {runtime}"))?;
    let (_, most_descriptors) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_descriptors, most_descriptors)?;
    // An alarm, because a watchdog thread would show in the figures.
    nix::unistd::alarm::set(SAMPLE_LIMIT);
    let setup = Setup {
        workers: load.workers.get(),
        size: workload.size_at(load.scale),
        on_stall,
    };
    println!("{}", run(setup));
    Ok(())
}

fn parse_scale(text: &str) -> Result<f64> {
    let scale: f64 = text.trim().parse()?;
    ensure!(scale.is_finite() && scale > 0.0, "must be a number above 0");
    Ok(scale)
}
