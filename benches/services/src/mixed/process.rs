//! Starts a contender's server.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::num::NonZero;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use super::work::Speed;
use crate::contender::Contender;
use crate::field;

/// The label of the contender whose heavy requests run on a second runtime, at idle priority.
pub(super) const LIMIT: &str = "Tokio + idle runtime";

#[derive(Clone, Copy)]
pub(super) struct Addresses {
    pub(super) light: SocketAddr,
    pub(super) heavy: SocketAddr,
}

/// Runs `clients` against a fresh server.
pub(super) fn with_server<T>(
    contender: &Contender,
    workers: NonZero<usize>,
    speed: Speed,
    clients: impl FnOnce(Addresses) -> Result<T>,
) -> Result<T> {
    let mut command = contender.command();
    command
        .args(["mixed", "serve"])
        .arg(format!("--workers={workers}"))
        .arg(format!("--iterations={}", speed.iterations))
        .arg(format!("--gzip-chunks={}", speed.gzip_chunks))
        .args((contender.label == LIMIT).then_some("--idle-runtime"));
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot start {command:?}"))?;
    let mut output = BufReader::new(child.stdout.take().expect("it is piped"));
    let mut addresses = || {
        let mut line = String::new();
        output.read_line(&mut line)?;
        contender.check_runtime(field(&line, "on_tokio")?.parse()?)?;
        Ok(Addresses {
            light: field(&line, "light")?.parse()?,
            heavy: field(&line, "heavy")?.parse()?,
        })
    };
    let result = addresses().and_then(clients);
    // This closes the server's standard input first.
    let status = child.wait()?;
    ensure!(status.success(), "{command:?} ended with {status}");
    result
}
