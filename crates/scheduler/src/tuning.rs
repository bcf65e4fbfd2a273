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

// Time.

/// What a task and its followers may use in a row, what makes a task heavy, and the time between two ticks.
/// A look at the sockets costs about 1% of it.
pub(crate) const SLICE: Duration = micros(100);

/// Quick polls get a tick after this many, however little time has passed. From the promise of 64.
pub(crate) const POLLS_PER_TICK: u32 = 56;

/// The most polls, or operations at the start of one, between two looks at the time. Only polls of under a
/// microsecond go untimed. Measured: timing each of those costs a quarter of the `scheduler` mean.
pub(crate) const POLLS_PER_CLOCK_READ: u32 = 7;

/// The clock is not read again within this many cycles: 10 µs at 3 GHz, and short against a slice at any
/// speed. Measured: without it, reading the clock is a tenth of `chain`.
pub(crate) const CYCLES_PER_CLOCK_READ: u64 = 1 << 15;

// One more poll may pass before an injected or rescued task gets its own.
const _: () = assert!(POLLS_PER_TICK + POLLS_PER_CLOCK_READ < 64 && POLLS_PER_CLOCK_READ < 8);

// The order of tasks.

/// More tasks than this that become ready together are bulk work. It is the length of a worker's queue in
/// Tokio, so that no task is put back here which would have run soon there.
pub(crate) const CROWD: usize = 256;

/// While tasks are ready, bulk work earns one nanosecond for this many of theirs: a ninth of the time.
pub(crate) const BULK_SHARE_DIVISOR: u32 = 8;

/// The same for a priority that is passed over: the documented share of 6%.
pub(crate) const PRIORITY_SHARE_DIVISOR: u32 = 16;

/// The most that light tasks are made to wait for by a decision of ours: bulk work's credit and its debt, and
/// the new tasks that a slice leaves among the ready ones.
pub(crate) const LONGEST_DETOUR: Duration = micros(400);

/// For how long a heavy task that yields only for time goes on before the other heavy ones. Jobs of one size
/// end sooner one after the other than in turns. Measured on `mixed`'s even loads.
pub(crate) const HEAVY_QUANTUM: Duration = millis(10);

/// While a worker has ready tasks, it asks the OS for more only this often. Measured on `services`: asking
/// at every tick costs 3% of the throughput.
pub(crate) const MAX_TIME_WITHOUT_SOCKETS: Duration = millis(2);

/// Polls this long are worth a second core, so what they wake is offered to others. It is also what a steal
/// must bring, to make up for the cache lines that it takes. Measured: much less lets a chatty group be split.
pub(crate) const WORTH_MOVING: Duration = micros(25);

// Stealing and placement.

/// The most tasks in one steal. Measured: with crossbeam's default of 32, a thief of tiny tasks is back
/// so often that its victim spawns half as fast.
pub(crate) const MAX_STEAL: usize = 1024;

/// Up to this many tasks are a batch, which runs best on one core and in a row. It is also how many tasks a
/// runner rescues between two looks, and how many spawns of a thread that has just woken may pass a burst.
pub(crate) const BATCH: usize = 64;

/// Thieves back off from a worker once poor steals from it outnumber worthwhile ones by this many, and for as
/// many of its ticks. Measured: with no back-off, `fan_in` takes 2.2 times as long and `spawn_join` 1.4.
pub(crate) const POOR_STEALS: u32 = 3;

// Going idle.

/// How long a searcher spins: about what it costs to park and be unparked.
pub(crate) const SPIN: Duration = micros(if cfg!(test) { 0 } else { 10 });

/// With sockets, it spins only if it has made at most this many polls since it woke. A guess.
pub(crate) const POLLS_OF_A_LIGHT_LOAD: u64 = 4;

/// The room for wakers, jobs or tasks that a buffer keeps after a burst. A guess.
pub(crate) const KEPT_CAPACITY: usize = 2048;

/// How long a pause must be for the work before it to count as over: memory is trimmed after it, and shutdown
/// stops waiting for polls. From the promise of no system call after 100 ms of rest.
pub(crate) const SETTLING_TIME: Duration = millis(50);

// Stuck workers.

/// A worker with no tick for this long is stuck: several ticks, so that one which is late keeps its tasks.
pub(crate) const STUCK_AFTER: Duration = micros(300);

/// How far ahead the watchdog is set. It is what the promise of a standby thread within 1 ms leaves.
pub(crate) const WATCHDOG_PERIOD: Duration = micros(700);

/// The same for a pool that is nearly idle: just over a tick of most Linux kernels. Measured in a virtual machine: setting and
/// clearing a timer costs 20 µs if it is nearer, and 4 µs from here on.
pub(crate) const RELAXED_WATCHDOG_PERIOD: Duration = millis(5);

/// A pool counts as nearly idle after so many wake-ups from rest, and so many more for each alarm. A guess.
pub(crate) const CALM_WAKE_UPS: u16 = if cfg!(filch_loom) { 0 } else { 32 };

/// The default cap on standby threads.
pub(crate) const STANDBY_THREADS: usize = 8;

/// Standby threads take bulk work too once no worker has been back for this long: it may be what they wait for.
pub(crate) const STRANDED_AFTER: Duration = millis(1000);

// The promise: a worker that has just been seen alive is seen stuck within 2 ms.
const _: () =
    assert!(STUCK_AFTER.as_micros() + SLICE.as_micros() + WATCHDOG_PERIOD.as_micros() < 2000);
