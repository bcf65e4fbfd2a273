//! Fixed amounts of work, which take longer if the thread is preempted.

use std::hint::black_box;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use nix::time::ClockId;

const CHUNK: usize = 4096;

/// Far longer than gzip's window, so that repeating it does not make it cheaper.
static LOG: LazyLock<String> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(0);
    let line = |id| {
        let (user, item) = (random.u32(..100_000), random.u32(..));
        format!("{{\"id\":{id},\"user\":{user},\"path\":\"/items/{item:x}\",\"status\":200}}\n")
    };
    (0..4096).map(line).collect()
});

/// How much this machine does in a second. It is measured once, so that all servers do the same work.
#[derive(Clone, Copy)]
pub(super) struct Speed {
    pub(super) iterations: u64,
    pub(super) gzip_chunks: u64,
}

impl Speed {
    pub(super) fn measure() -> Result<Speed> {
        let gzip = |count| {
            let mut encoder = GzEncoder::new(io::sink(), Compression::default());
            let written = chunks(count).try_for_each(|chunk| encoder.write_all(&chunk));
            written.expect("a sink takes everything");
        };
        Ok(Speed {
            iterations: per_second(2_000_000, iterate)?,
            gzip_chunks: per_second(64, gzip)?,
        })
    }

    pub(super) fn compute(self, cost: Duration) {
        iterate((self.iterations as f64 * cost.as_secs_f64()) as u64);
    }

    /// As much text as it takes `cost` to compress.
    pub(super) fn text(self, cost: Duration) -> impl Iterator<Item = Bytes> {
        chunks((self.gzip_chunks as f64 * cost.as_secs_f64()) as u64)
    }
}

fn chunks(count: u64) -> impl Iterator<Item = Bytes> {
    let endless = LOG.as_bytes().chunks_exact(CHUNK).cycle();
    endless.take(count as usize).map(Bytes::from_static)
}

/// Each iteration waits for the last, so that the speed hardly depends on how a build lays out its code.
#[inline(never)]
fn iterate(count: u64) {
    let mix = |state: u64, _| (state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    black_box((0..black_box(count)).fold(black_box(1), mix));
}

/// By the thread's CPU time, as the median of several tries.
fn per_second(count: u64, work: impl Fn(u64)) -> Result<u64> {
    let clock = ClockId::CLOCK_THREAD_CPUTIME_ID;
    let mut times = [Duration::ZERO; 9];
    for time in &mut times {
        let start = clock.now()?;
        work(count);
        *time = (clock.now()? - start).into();
    }
    times.sort();
    Ok((count as f64 / times[times.len() / 2].as_secs_f64()) as u64)
}
