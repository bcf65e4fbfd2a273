//! `cargo xtask bench mixed`: how long light requests wait beside heavy ones.
//!
//! Each sample starts a [`server`] as a [`process`] of its own. The clients, [`light_client`] and
//! [`heavy_client`], run in the comparing process, at real-time [`priority`] where that is permitted.

mod chart;
mod even;
mod handlers;
mod heavy_client;
mod light_client;
mod mix;
mod priority;
mod process;
mod schedule;
mod server;
mod uneven;
mod work;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::{Rounds, Size};

#[derive(Args)]
#[command(
    bin_name = "cargo xtask bench mixed",
    args_conflicts_with_subcommands = true
)]
#[command(mut_arg("samples", |arg| arg.default_value("3")))]
#[command(mut_arg("millis", |arg| arg.default_value("2000")))]
pub(crate) struct Mixed {
    #[command(flatten)]
    uneven: uneven::Uneven,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Measure requests that all cost the same, at half load and in overload
    #[command(mut_arg("samples", |arg| arg.default_value("3")))]
    #[command(mut_arg("millis", |arg| arg.default_value("500")))]
    Even(even::Even),
    /// Run only the server, for a profiler, until its standard input closes. The builds are
    /// target/release/services-on-filch and services-on-tokio
    Serve(server::Server),
}

impl Mixed {
    pub(crate) fn run(self) -> Result<()> {
        match self.command {
            None => self.uneven.run(),
            Some(Command::Even(even)) => even.run(),
            Some(Command::Serve(server)) => server.run(),
        }
    }
}

fn print_heading(title: &str, Rounds { samples, .. }: &Rounds, Size { millis, workers }: Size) {
    let priority = match priority::in_real_time(priority::is_real_time) {
        true => "granted",
        false => "refused, so the times include the clients' own waits for a core",
    };
    println!("## {title}\n\nSamples: {samples}, of {millis} ms. Workers: {workers}.");
    println!("Real-time priority for the clients: {priority}.");
}
