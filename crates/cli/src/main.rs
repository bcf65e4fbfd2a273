//! The `filch` command, which looks inside a running program that was started with `FILCH_ATTACH=1`.

#[cfg(unix)]
mod commands;
#[cfg(unix)]
mod process;
#[cfg(unix)]
mod text;
#[cfg(unix)]
mod top;

use std::process::ExitCode;

#[cfg(unix)]
fn main() -> ExitCode {
    let Err(error) = <commands::Command as clap::Parser>::parse().run() else {
        return ExitCode::SUCCESS;
    };
    eprintln!("filch: {}", text::printable(&format!("{error:#}")));
    ExitCode::FAILURE
}

#[cfg(not(unix))]
fn main() -> ExitCode {
    eprintln!("filch: a program can be attached to only on Unix");
    ExitCode::FAILURE
}
