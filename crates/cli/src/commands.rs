//! The command line, and the subcommands that only print an answer.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use filch_diagnose::attach::frame::About;
use filch_diagnose::attach::protocol::{LONGEST_TRACE, Request};

use crate::process::Process;
use crate::text::{self, Column};
use crate::top::Top;

/// Looks inside a running program that uses filch and was started with FILCH_ATTACH=1.
#[derive(Parser)]
#[command(name = "filch", version)]
pub(crate) enum Command {
    /// List the processes that listen
    Ps,
    /// Show the tasks of each spawn line, live
    Top(Top),
    /// Print every task, what it waits for and its stack, and any deadlocks
    Dump {
        /// The process's id
        pid: Process,
        /// Print a JSON object for each runtime, one to a line
        #[arg(long)]
        json: bool,
    },
    /// Record a timeline, which Perfetto opens
    Trace {
        /// The process's id
        pid: Process,
        /// For how long
        #[arg(long, value_name = "N", default_value = "5", value_parser = trace_length)]
        seconds: Duration,
        /// The file to write
        #[arg(long, short, value_name = "FILE")]
        output: PathBuf,
    },
}

impl Command {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Ps => ps(),
            Self::Top(top) => top.run(),
            Self::Dump { pid, json: true } => print(&pid.ask(&Request::DumpJson)?),
            Self::Dump { pid, json: false } => print(&text::printable(&pid.ask(&Request::Dump)?)),
            Self::Trace {
                pid,
                seconds,
                output,
            } => trace(pid, seconds, &output),
        }
    }
}

/// A reader that has seen enough, as `head` does, is no failure.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

fn ps() -> Result<()> {
    const COLUMNS: [Column; 5] = [
        Column::number("PID"),
        Column::number("RUNTIMES"),
        Column::number("WORKERS"),
        Column::number("TASKS"),
        Column::words("PROGRAM"),
    ];
    let row = |process: Process| match process.ask_for::<About>(&Request::About) {
        Ok(it) => [
            process.to_string(),
            it.runtimes.to_string(),
            it.workers.to_string(),
            it.tasks.to_string(),
            it.program,
        ],
        Err(error) => [
            process.to_string(),
            "-".into(),
            "-".into(),
            "-".into(),
            format!("({error:#})"),
        ],
    };
    let rows = Vec::from_iter(
        Process::listening()?
            .into_iter()
            .map(|process| row(process).to_vec()),
    );
    if rows.is_empty() {
        eprintln!("filch: no process of this user listens. Start one with FILCH_ATTACH=1");
    }
    print(&text::table(&COLUMNS, &rows))
}

fn trace(process: Process, time: Duration, output: &Path) -> Result<()> {
    let connection = process.connect()?;
    let cannot_write = || format!("cannot write {output:?}");
    // The file is tried before the wait, but what it holds stays until there is a timeline.
    let _open = File::options()
        .create(true)
        .append(true)
        .open(output)
        .with_context(cannot_write)?;
    fs::write(output, connection.ask(&Request::Trace(time))?).with_context(cannot_write)?;
    eprintln!("filch: wrote {output:?}, which https://ui.perfetto.dev opens");
    Ok(())
}

fn trace_length(seconds: &str) -> Result<Duration, String> {
    let time = seconds
        .trim()
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| (Duration::from_millis(1)..=LONGEST_TRACE).contains(time))
        .ok_or_else(|| {
            format!(
                "it must be a number from 0.001 to {}",
                LONGEST_TRACE.as_secs()
            )
        })
}
