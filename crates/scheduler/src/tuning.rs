//! Every number that the scheduler's behaviour depends on, with where it came from.
//!
//! "Measured" means on 2 cores, with the suites of `cargo xtask bench`.

use std::time::Duration;

const fn micros(count: u64) -> Duration {
    Duration::from_micros(count)
}

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// The stress test also runs with no time-out and no rescue, so that none can hide a lost wake-up.
pub(crate) const USES_TIMEOUTS: bool = cfg!(not(filch_no_sentinel));

// Ticks.

/// The time between a busy runner's ticks. A request beside a burst waits half of it for each of its
/// events, and a look at the sockets costs under 1% of it.
pub(crate) const TICK_PERIOD: Duration = micros(100);

/// Quick polls get a tick after this many, however little time has passed. From the promise of 64.
pub(crate) const POLLS_PER_TICK: u32 = 56;

/// While a worker has events to serve, it asks the OS for more only this often. Measured on `services`: asking
/// at every tick costs 3% of the throughput, and at every 56 polls 4% of the p99. The number is a guess.
pub(crate) const MAX_TIME_WITHOUT_SOCKETS: Duration = millis(2);

/// The most polls between two looks at the time. From the promise that a busy worker notices a
/// stuck one within 8 polls. Measured: reading it after every poll costs a quarter of the mean.
pub(crate) const POLLS_PER_CLOCK_READ: u32 = 7;

/// The clock is not read again within this many cycles: 10 µs at 3 GHz, and short against a tick at any
/// speed. Measured: without it, reading the clock is a tenth of `chain`.
pub(crate) const CYCLES_PER_CLOCK_READ: u64 = 1 << 15;

// One more poll may pass before an injected or rescued task gets its own.
const _: () = assert!(POLLS_PER_TICK + POLLS_PER_CLOCK_READ < 64 && POLLS_PER_CLOCK_READ < 8);

// A worker's order of tasks.

/// How many tasks in a row may come from the next slot while the backlog waits. A longer streak keeps
/// a pair of tasks in the cache, and a tick ends it early. A guess.
pub(crate) const MAX_SLOT_STREAK: u32 = 16;

/// Batches of up to 32 to take from the injector at a tick: more tasks than there are polls between two
/// ticks, so that tasks which never finish cannot make it back up.
///
/// The first of them runs at once if it overtakes no other, which keeps it from waiting behind a long
/// backlog. Measured: without that, `spawn_remote` takes a quarter longer.
pub(crate) const INJECTOR_BATCHES_PER_TICK: usize = 4;

/// How many spawns and wakes of one request are put in the event lane. From the promise of 16: a long
/// request's credit is split among its waiting tasks, at worst 8 that need 8 more each.
pub(crate) const EVENT_CREDIT: u8 = 80;

/// The credit that a task of a request takes along to another thread. The promise's own number.
pub(crate) const HANDED_CREDIT: u8 = 16;

/// The tasks of a request with no credit still join the event lane while that has fewer than
/// [`SHORT_EVENT_LANE`], down to this many generations from its event. Measured on `services`: the calls on
/// one connection then stay in step, which gains a quarter on `grpc`. The number is a guess.
pub(crate) const EVENT_GENERATIONS: u8 = 16;

/// As many as one request can put there by its credit.
pub(crate) const SHORT_EVENT_LANE: usize = EVENT_CREDIT as usize;

/// A task that a request spawns or wakes waits behind the request's other tasks, or else behind up to this many other
/// requests, which bounds what each step adds to its latency. Measured on `services`, against the next slot:
/// the first gains 22% on `grpc` and 7% on `http2`; the second 11% on `http1` and 6% on `gateway`, and makes
/// the p99 of `store` half as long again. The number is a guess.
pub(crate) const MAX_EVENT_BATCH: usize = 256;

/// An event is forwarded to its task's last worker unless that has this many more tasks than we have
/// events. Measured on `services`: forwarding gains about 8% on `gateway` and 15% or more on `grpc`. With no
/// limit, the actor of `store` draws every connection to one worker, which costs 7%. The number is a guess.
pub(crate) const MAX_FORWARDED_LEAD: usize = 16;

/// How long events may run ahead of a backlog that has had its half. A few requests' worth; a guess.
pub(crate) const EVENT_BURST: Duration = micros(500);

/// A stand-in takes one other task, injected or rescued, after this many of the event lane. A guess.
pub(crate) const MAX_STAND_IN_STREAK: u32 = 64;

/// A class that is passed over earns one nanosecond in this many: the documented share of 6%.
pub(crate) const PRIORITY_SHARE_DIVISOR: i64 = 16;

/// The credit that a class needs to run out of order, so that 1.6 ms of higher work runs undisturbed. A guess.
pub(crate) const PRIORITY_CREDIT_TO_RUN: Duration = micros(100);

/// In sharing time, a longer poll counts as this long, so that one that blocked cannot shut a lane or a
/// class out for minutes. A guess.
pub(crate) const LONGEST_CHARGED_POLL: Duration = millis(100);

// Stealing.

/// The most tasks in one steal. Measured: with crossbeam's default of 32, a thief of tiny tasks is back
/// so often that its victim spawns half as fast.
pub(crate) const MAX_STEAL: usize = 1024;

/// A thief asks the driver for events before it splits a batch of up to this many. Measured on `services`:
/// it gains about 6% on `gateway` and 2% on `http1`. With 128, the p99 of `chat` is a third longer.
pub(crate) const MAX_UNSPLIT_BATCH: usize = 64;

/// The work that a steal must bring to make up for the cache lines that it takes from its victim.
/// Measured: much less lets a chatty group be split, and more gains little.
pub(crate) const WORTHWHILE_STEAL: Duration = micros(20);

/// Thieves back off from a worker once poor steals from it outnumber worthwhile ones by this many. The
/// number is a guess. Measured: with no back-off, `fan_in` takes 2.2 times as long and `spawn_join` 1.4.
pub(crate) const POOR_STEALS_BEFORE_BACKOFF: u32 = 3;

/// How many of the victim's timed ticks a back-off lasts: long against a poor steal, and short against
/// [`STUCK_AFTER`].
pub(crate) const BACKOFF_TICKS: u32 = 3;

// Going idle.

/// How long a searcher spins: about what it costs to park and be unparked.
pub(crate) const SPIN: Duration = micros(if cfg!(test) { 0 } else { 10 });

/// A runner spins only if its last park was shorter than this. A guess, of a few times what a park costs.
pub(crate) const PARK_WORTH_A_SPIN: Duration = micros(100);

/// With sockets, it spins only if it has made at most this many polls since then. A guess.
pub(crate) const POLLS_OF_A_LIGHT_LOAD: u64 = 4;

/// Memory is trimmed this long after a runner has made [`WORK_WORTH_A_TRIM`] polls or freed as many
/// tasks. From the promise of no system call after 100 ms of rest.
pub(crate) const TRIM_DELAY: Duration = millis(50);

/// A trim may cost a wake-up, which this many polls outweigh. A guess.
pub(crate) const WORK_WORTH_A_TRIM: u64 = 256;

/// The room for wakers, jobs or tasks that a buffer keeps after a burst. A guess.
pub(crate) const KEPT_CAPACITY: usize = 2048;

// Stuck workers.

/// A worker with no tick for this long is stuck: several ticks, so that one which is late keeps its tasks.
pub(crate) const STUCK_AFTER: Duration = micros(500);

/// A runner looks for stuck workers at most this often, since that reads a cache line of each. A guess.
pub(crate) const STUCK_SCAN_PERIOD: Duration = micros(200);

/// How many tasks a busy runner rescues between two looks. Only tiny ones reach this, and they are better
/// moved in batches. Measured: with no limit, `tree` and `fib` take 1.8 times as long on 64 workers.
pub(crate) const RESCUES_PER_SCAN: u32 = 32;

/// How far ahead the watchdog is set. It is what the promise of 2 ms leaves.
pub(crate) const WATCHDOG_PERIOD: Duration = micros(1200);

/// A runner that wakes sets the watchdog anew if less than this is left, so that a stream of events
/// costs about one system call in a millisecond.
pub(crate) const WATCHDOG_MARGIN: Duration = micros(400);

/// After a park shorter than this, the next is likely to end before the watchdog fires, so it stays set.
pub(crate) const PARK_WORTH_STAYING_ARMED: Duration = WATCHDOG_MARGIN;

/// The period of a sleeper that keeps watch from inside the driver, which counts whole milliseconds.
pub(crate) const WATCH_PERIOD_IN_DRIVER: Duration = millis(1);

// The promise: a worker that has just been seen alive is seen stuck within 2 ms.
const _: () = {
    let unnoticed = STUCK_AFTER.as_micros() + STUCK_SCAN_PERIOD.as_micros();
    assert!(unnoticed + WATCHDOG_PERIOD.as_micros() < 2000);
    assert!(unnoticed + WATCH_PERIOD_IN_DRIVER.as_micros() < 2000);
    assert!(BACKOFF_TICKS as u128 * TICK_PERIOD.as_micros() < STUCK_AFTER.as_micros());
};

// The monitor.

/// How long a poll must have lasted for a standby thread to be called. A guess.
pub(crate) const STANDBY_AFTER: Duration = millis(2);

/// A poll is first seen up to one period after it began, and is looked at once in each. These three
/// give the accuracy that `on_stall` documents.
pub(crate) const SAMPLES_PER_STALL_THRESHOLD: u32 = 8;
pub(crate) const MIN_SAMPLE_PERIOD: Duration = micros(250);
pub(crate) const MAX_SAMPLE_PERIOD: Duration = millis(10);

/// The monitor waits once the reports of this many samples are queued for their stacks. A guess.
pub(crate) const MAX_QUEUED_REPORTS: usize = 1024;

// Shutdown.

/// How long one runner stays to turn the driver for polls that have not returned. A guess.
pub(crate) const SHUTDOWN_GRACE: Duration = millis(50);

/// How often it does so. A guess.
pub(crate) const SHUTDOWN_RECHECK: Duration = millis(5);
