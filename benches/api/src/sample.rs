//! What one run of a workload took, and the line of text that says so.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use filch_benches_compare::field;
use nix::time::ClockId;

pub(crate) struct Sample {
    pub(crate) wall_ms: f64,
    /// User and system time of all threads.
    pub(crate) cpu_ms: f64,
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "wall_ms={:.4} cpu_ms={:.4}", self.wall_ms, self.cpu_ms)
    }
}

impl FromStr for Sample {
    type Err = Error;

    fn from_str(line: &str) -> Result<Sample> {
        Ok(Sample {
            wall_ms: field(line, "wall_ms")?.parse()?,
            cpu_ms: field(line, "cpu_ms")?.parse()?,
        })
    }
}

/// A workload starts one when it is set up, and stops it before any slow check of its result.
pub(crate) struct Stopwatch {
    cpu: Duration,
    wall: Instant,
}

impl Stopwatch {
    pub(crate) fn start() -> Stopwatch {
        Stopwatch {
            cpu: cpu_time(),
            wall: Instant::now(),
        }
    }

    pub(crate) fn stop(self) -> Sample {
        Sample {
            wall_ms: self.wall.elapsed().as_secs_f64() * 1e3,
            cpu_ms: (cpu_time() - self.cpu).as_secs_f64() * 1e3,
        }
    }
}

fn cpu_time() -> Duration {
    let time = ClockId::CLOCK_PROCESS_CPUTIME_ID.now();
    time.expect("Linux has that clock").into()
}
