//! The figures of one process, as the line of text that it prints.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result};

use crate::field;

pub(crate) struct Sample {
    /// Whether the workers were Tokio's. An unused patch is only a warning to Cargo.
    pub(crate) on_tokio: bool,
    pub(crate) requests_per_second: f64,
    /// User and system time of the whole process, clients included.
    pub(crate) cpu_us_per_request: f64,
    pub(crate) p50_ms: f64,
    pub(crate) p99_ms: f64,
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "on_tokio={} requests/s={:.1} cpu_us={:.3} p50_ms={:.4} p99_ms={:.4}",
            self.on_tokio,
            self.requests_per_second,
            self.cpu_us_per_request,
            self.p50_ms,
            self.p99_ms
        )
    }
}

impl FromStr for Sample {
    type Err = Error;

    fn from_str(line: &str) -> Result<Sample> {
        Ok(Sample {
            on_tokio: field(line, "on_tokio")?.parse()?,
            requests_per_second: field(line, "requests/s")?.parse()?,
            cpu_us_per_request: field(line, "cpu_us")?.parse()?,
            p50_ms: field(line, "p50_ms")?.parse()?,
            p99_ms: field(line, "p99_ms")?.parse()?,
        })
    }
}
