//! Pauses between attempts at something that no event announces the end of.

use std::time::Duration;

/// The first pause is about the time in which a receiver wakes up and empties its queue.
const FIRST_PAUSE: Duration = Duration::from_micros(64);

/// With this, a lasting wait costs some 30 attempts a second.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_millis(32);

/// How long a refusal is waited out, where the caller could be told of it instead. A burst is over long
/// before, and a peer that is stuck does not hang its caller. A guess.
const PATIENCE: Duration = Duration::from_secs(1);

/// Pauses that double from [`FIRST_PAUSE`] to [`LONGEST_PAUSE`].
#[derive(Debug, Default)]
pub(crate) struct Backoff {
    last: Duration,
    total: Duration,
}

impl Backoff {
    pub(crate) fn next_pause(&mut self) -> Duration {
        self.last = (2 * self.last).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.total += self.last;
        self.last
    }

    /// Whether the pauses so far add up to [`PATIENCE`].
    pub(crate) fn has_waited_long(&self) -> bool {
        self.total >= PATIENCE
    }
}
