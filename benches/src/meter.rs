//! What a sample holds, and how this process measures itself.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::time::{ClockId, clock_gettime};

/// One run of one workload.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    /// The result, in the workload's unit: wall nanoseconds per operation unless it says otherwise.
    pub(crate) figure: f64,
    /// The largest of the values that the figure is the median of. Otherwise the figure itself.
    pub(crate) worst: f64,
    pub(crate) operations: f64,
    pub(crate) wall_ns: f64,
    /// User and system time of all threads.
    pub(crate) cpu_ns: f64,
    /// The most that the process ever had resident.
    pub(crate) peak_bytes: f64,
}

impl Sample {
    /// Times `work`, which performs this many operations.
    pub(crate) fn time(operations: usize, work: impl FnOnce()) -> Sample {
        let mut sample = Sample::observe(operations, || {
            work();
            0.0
        });
        sample.figure = sample.wall_ns / sample.operations;
        sample.worst = sample.figure;
        sample
    }

    /// Times `work`, which comes up with a figure of its own.
    pub(crate) fn observe(operations: usize, work: impl FnOnce() -> f64) -> Sample {
        let (cpu_before, start) = (cpu_ns(), Instant::now());
        let figure = work();
        Sample {
            figure,
            worst: figure,
            operations: operations as f64,
            wall_ns: start.elapsed().as_nanos() as f64,
            cpu_ns: cpu_ns() - cpu_before,
            // getrusage's peak would include the parent's memory.
            peak_bytes: status_bytes("VmHWM:"),
        }
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Sample {
            figure,
            worst,
            operations,
            wall_ns,
            cpu_ns,
            peak_bytes,
        } = self;
        write!(
            f,
            "figure={figure} worst={worst} operations={operations} wall_ns={wall_ns} cpu_ns={cpu_ns} peak_bytes={peak_bytes}"
        )
    }
}

impl FromStr for Sample {
    type Err = Error;

    fn from_str(text: &str) -> Result<Sample> {
        let field = |key| {
            (text.split_whitespace())
                .find_map(|word| word.strip_prefix(key)?.parse().ok())
                .with_context(|| format!("no {key} in the sample {text:?}"))
        };
        Ok(Sample {
            figure: field("figure=")?,
            worst: field("worst=")?,
            operations: field("operations=")?,
            wall_ns: field("wall_ns=")?,
            cpu_ns: field("cpu_ns=")?,
            peak_bytes: field("peak_bytes=")?,
        })
    }
}

pub(crate) fn resident_bytes() -> f64 {
    status_bytes("VmRSS:")
}

/// Context switches so far of every thread but the caller.
pub(crate) fn switches_of_other_threads() -> i64 {
    let switches = |who| {
        let usage = getrusage(who).expect("getrusage");
        usage.voluntary_context_switches() + usage.involuntary_context_switches()
    };
    loop {
        let own = switches(UsageWho::RUSAGE_THREAD);
        let all = switches(UsageWho::RUSAGE_SELF);
        if own == switches(UsageWho::RUSAGE_THREAD) {
            return all - own;
        }
    }
}

/// User and system time so far of every thread but the caller.
pub(crate) fn cpu_ns_of_other_threads() -> f64 {
    let time = |clock| Duration::from(clock_gettime(clock).expect("a CPU clock")).as_nanos() as f64;
    time(ClockId::CLOCK_PROCESS_CPUTIME_ID) - time(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

/// The value below which this fraction of `values` lies, by linear interpolation.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let rank = (sorted.len() - 1) as f64 * fraction;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

pub(crate) fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

fn cpu_ns() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_SELF).expect("getrusage");
    (usage.user_time() + usage.system_time()).num_nanoseconds() as f64
}

fn status_bytes(key: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux's /proc");
    let kibibytes: f64 = (status.lines())
        .find_map(|line| {
            line.strip_prefix(key)?
                .trim_end_matches("kB")
                .trim()
                .parse()
                .ok()
        })
        .expect("a memory figure in /proc/self/status");
    kibibytes * 1024.0
}
