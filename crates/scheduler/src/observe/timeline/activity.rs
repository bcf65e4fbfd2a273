//! How much the tasks of each spawn line are polled, summed while somebody asks for it.
//!
//! Each thread adds to a table of its own, which with the poll's delay costs as much as a few tiny polls. So once a
//! line has had many short polls, only one in every few is *sampled* like that. The polls between two samples are a
//! *batch*, which the thread sums by itself and adds with the next sample. They are counted, and also timed
//! unless they are so short that two readings of the clock would slow them. In that case the sample stands for them.
//!
//! Ordering: none of the atomics here carries anything but its own value.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::Location;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use filch_core::sync::plain::AtomicU64;
use filch_core::{Id, Meta, id};
use parking_lot::Mutex;

use super::clock::{Clock, Ticks};
use crate::PerProcess;
use crate::observe::thread;

/// A line's polls are all sampled until a thread has had this many in one measurement.
const SAMPLED_IN_FULL: u64 = 500;
/// After that, one is sampled in about this much of their time. A sample takes some hundreds of nanoseconds.
const NANOS_PER_SAMPLE: u64 = 200_000;
/// The most polls in a batch.
const LONGEST_BATCH: u64 = 64;
/// A line whose polls are shorter on average has its batches not timed. Two readings of the clock take 1% of this.
const SHORTEST_TIMED_NANOS: u64 = 2000;
/// A longer poll may have blocked, so the system is asked how much of it was on a core.
const MAY_HAVE_BLOCKED_NANOS: u64 = 1_000_000;

/// The number of the measurement that is under way, which is odd, or of the pause after the last.
static MEASUREMENT: AtomicUsize = AtomicUsize::new(0);
static METER: PerProcess<OnceLock<Meter>> = PerProcess::new();

/// What the polls of one spawn line came to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Activity {
    /// How many ended.
    pub polls: u64,
    /// Their time on a core.
    pub cpu: Duration,
    /// The longest, by the clock.
    pub longest_poll: Duration,
    /// How many of them had their delay from ready to running measured.
    pub delays: u64,
    /// The sum of those delays.
    pub total_delay: Duration,
}

type Line = &'static Location<'static>;
/// By the address of the line, which is quicker to compare.
type Table = Mutex<BTreeMap<usize, (Line, Activity)>>;

struct Meter {
    clock: Clock,
    /// The bits of an `f32`.
    nanos_per_tick: AtomicU32,
    tables: Mutex<Vec<Arc<Table>>>,
    /// When some of the ready tasks became so: zero, or the low bits of the time below a part of the id. A task
    /// whose entry is taken is not measured, so long delays push no others out.
    ready_since: Box<[AtomicU64]>,
}

const READY_ENTRIES: u64 = 4096;
const TIME_BITS: u32 = 40;

/// The polls of one line on one thread, from one sample to the next. Several lines share the place for one.
#[derive(Clone, Copy)]
struct Batch {
    line: usize,
    measurement: usize,
    /// The mean length of the line's polls before it.
    mean_nanos: u64,
    /// How many polls it has had, and how many are still to come.
    polls: u32,
    left: u32,
    /// What is known of them if they are timed.
    nanos: u64,
    longest_nanos: u64,
    delays: u64,
    delay_nanos: u64,
}

impl Batch {
    const NONE: Self = Self {
        line: 0,
        measurement: 0,
        mean_nanos: 0,
        polls: 0,
        left: 0,
        nanos: 0,
        longest_nanos: 0,
        delays: 0,
        delay_nanos: 0,
    };

    #[inline]
    fn has_room_for(self, line: usize) -> bool {
        self.line == line && self.left > 0 && self.measurement == MEASUREMENT.load(Relaxed)
    }

    #[inline]
    fn is_timed(self) -> bool {
        self.mean_nanos >= SHORTEST_TIMED_NANOS
    }

    /// What its polls come to, given the length of the sample that ends it.
    fn activity(self, sample_nanos: u64) -> Activity {
        let nanos = match (self.is_timed(), sample_nanos < MAY_HAVE_BLOCKED_NANOS) {
            (true, _) => self.nanos,
            (false, true) => u64::from(self.polls) * sample_nanos,
            // One long poll must not count many times.
            (false, false) => u64::from(self.polls) * self.mean_nanos,
        };
        Activity {
            polls: self.polls.into(),
            cpu: Duration::from_nanos(nanos),
            longest_poll: Duration::from_nanos(self.longest_nanos),
            delays: self.delays,
            total_delay: Duration::from_nanos(self.delay_nanos),
        }
    }
}

/// A poll that is being timed, until this is dropped.
pub(crate) struct TimedPoll {
    meter: &'static Meter,
    line: Line,
    measurement: usize,
    start: Ticks,
    is_sample: bool,
    delay_nanos: Option<u64>,
}

/// A thread's CPU time, when that was read, and how much of the time since then has been put down to polls.
#[derive(Clone, Copy)]
struct CpuReading {
    cpu: Duration,
    at: Ticks,
    counted: Duration,
}

const BATCHES: usize = 32;

thread_local! {
    /// With the meter that it is listed in, which is another in a forked child.
    static TABLE: RefCell<Option<(&'static Meter, Arc<Table>)>> = const { RefCell::new(None) };
    static BATCH: [Cell<Batch>; BATCHES] = const { [const { Cell::new(Batch::NONE) }; BATCHES] };
    static CPU: Cell<Option<CpuReading>> = const { Cell::new(None) };
}

/// Sums the polls of every runtime that can be attached to, as far as they begin and end within `during`. There
/// must be only one caller at a time. A line may be listed more than once.
pub fn measure(during: impl FnOnce()) -> Vec<(Line, Activity)> {
    let meter = METER.get().get_or_init(Meter::new);
    let nanos_per_tick = (meter.clock.micros())(1_000_000) as f32 / 1000.0;
    meter
        .nanos_per_tick
        .store(nanos_per_tick.to_bits(), Relaxed);
    (meter.ready_since.iter()).for_each(|entry| entry.store(0, Relaxed));
    let attached = super::attach();
    MEASUREMENT.fetch_add(1, Relaxed);
    let measuring = scopeguard::guard((), |()| _ = MEASUREMENT.fetch_add(1, Relaxed));
    during();
    drop((attached, measuring));

    let tables = meter.tables.lock().clone();
    let taken = tables
        .into_iter()
        .map(|table| std::mem::take(&mut *table.lock()));
    let lines = taken.flat_map(BTreeMap::into_values).collect();
    (meter.tables.lock()).retain(|table| Arc::strong_count(table) > 1);
    lines
}

#[inline]
pub(crate) fn is_measuring() -> bool {
    MEASUREMENT.load(Relaxed) % 2 == 1
}

/// For a forked child, which does not have the thread that was measuring.
#[cfg(unix)]
pub(super) fn end_measurement() {
    MEASUREMENT.fetch_add(usize::from(is_measuring()), Relaxed);
}

/// The task has been spawned or woken.
#[inline]
pub(super) fn ready(task: &Meta) {
    let line = address(task.location());
    // So a busy line has about one delay measured for each batch.
    if with_batch(line, |batch| batch.get().has_room_for(line)) {
        return;
    }
    if let Some(meter) = METER.get().get() {
        let (entry, tag) = meter.entry(task.id);
        if entry.load(Relaxed) == 0 {
            entry.store(
                (tag << TIME_BITS) | (meter.clock.now() % (1 << TIME_BITS)),
                Relaxed,
            );
        }
    }
}

/// A poll of `task`, which lasts until the result is dropped.
#[inline]
pub(crate) fn poll(task: &Meta) -> Option<TimedPoll> {
    let (meter, line) = (METER.get().get()?, task.location());
    let (entry, tag) = meter.entry(task.id);
    let ready_since = Some(entry.load(Relaxed)).filter(|word| word >> TIME_BITS == tag);
    if ready_since.is_some() {
        entry.store(0, Relaxed);
    }
    let batch = with_batch(address(line), Cell::get);
    if !batch.has_room_for(address(line)) {
        return Some(meter.sample(line, ready_since));
    }
    let (polls, left) = (batch.polls + 1, batch.left - 1);
    with_batch(address(line), |place| {
        place.set(Batch {
            polls,
            left,
            ..batch
        })
    });
    batch.is_timed().then(|| {
        let start = meter.clock.now();
        TimedPoll {
            meter,
            line,
            measurement: batch.measurement,
            start,
            is_sample: false,
            delay_nanos: meter.delay(ready_since, start),
        }
    })
}

impl Drop for TimedPoll {
    #[inline]
    fn drop(&mut self) {
        let (meter, line) = (self.meter, address(self.line));
        let nanos = meter.nanos(meter.clock.now().saturating_sub(self.start));
        if self.is_sample || nanos >= MAY_HAVE_BLOCKED_NANOS {
            return self.end_batch(nanos);
        }
        with_batch(line, |place| {
            let mut batch = place.get();
            // A poll inside this one, as of a local set's task, may have taken the place.
            if batch.line == line {
                batch.nanos += nanos;
                batch.longest_nanos = batch.longest_nanos.max(nanos);
                batch.delays += u64::from(self.delay_nanos.is_some());
                batch.delay_nanos += self.delay_nanos.unwrap_or(0);
                place.set(batch);
            }
        });
    }
}

impl TimedPoll {
    /// Adds this poll, which took `nanos`, and its line's batch to the table. Then it starts the next batch.
    #[inline(never)]
    fn end_batch(&self, nanos: u64) {
        let (line, measurement) = (address(self.line), self.measurement);
        let in_place = with_batch(line, Cell::get);
        let (is_own, is_current) = (in_place.line == line, in_place.measurement == measurement);
        let mut sum = Activity {
            // Any other has been counted with its batch.
            polls: self.is_sample.into(),
            cpu: self.meter.cpu_of_poll(nanos),
            longest_poll: Duration::from_nanos(nanos),
            delays: self.delay_nanos.is_some().into(),
            total_delay: Duration::from_nanos(self.delay_nanos.unwrap_or(0)),
        };
        if is_own && is_current {
            sum += in_place.activity(nanos);
        }
        let so_far = match MEASUREMENT.load(Relaxed) == measurement && measurement % 2 == 1 {
            true => self.meter.add(self.line, sum),
            false => Activity::default(),
        };
        let mean_nanos = (so_far.cpu.as_nanos() as u64) / so_far.polls.max(1);
        let most = (2 * NANOS_PER_SAMPLE / mean_nanos.max(1)).min(LONGEST_BATCH);
        // The low bits of a duration are as good as random. A fixed number could fall in step with the tasks.
        let left = match so_far.polls > SAMPLED_IN_FULL {
            true => ((nanos ^ so_far.polls) % (most + 1)) as u32,
            false => 0,
        };
        // Another line keeps the place while it has polls there that are yet to be added.
        if is_own || (left > 0 && (in_place.polls == 0 || !is_current)) {
            let next = Batch {
                line,
                measurement,
                mean_nanos,
                left,
                ..Batch::NONE
            };
            with_batch(line, |place| place.set(next));
        }
    }
}

impl Meter {
    fn new() -> Self {
        let clock = Clock::new(None);
        // The cycle counter's rate is learnt by comparing it with the system's clock.
        std::thread::sleep(Duration::from_millis(2));
        Self {
            clock,
            nanos_per_tick: AtomicU32::new(0),
            tables: Mutex::default(),
            ready_since: (0..READY_ENTRIES).map(|_| AtomicU64::new(0)).collect(),
        }
    }

    /// The entry of `ready_since` for a task, and what tells the task from the others that share it.
    #[inline]
    fn entry(&self, task: Id) -> (&AtomicU64, u64) {
        let number = id::number(task);
        let tag = (number / READY_ENTRIES) % (u64::MAX >> TIME_BITS) + 1;
        (&self.ready_since[(number % READY_ENTRIES) as usize], tag)
    }

    #[inline]
    fn nanos(&self, ticks: Ticks) -> u64 {
        (ticks as f32 * f32::from_bits(self.nanos_per_tick.load(Relaxed))) as u64
    }

    /// How long a task whose entry was `ready_since` had been ready at `start`.
    #[inline]
    fn delay(&self, ready_since: Option<u64>, start: Ticks) -> Option<u64> {
        let ticks = start.wrapping_sub(ready_since?) % (1 << TIME_BITS);
        // Another core's counter may be a little ahead.
        (ticks < 1 << (TIME_BITS - 1)).then(|| self.nanos(ticks))
    }

    /// Begins a poll that is sampled.
    #[inline(never)]
    fn sample(&'static self, line: Line, ready_since: Option<u64>) -> TimedPoll {
        let (measurement, mut start) = (MEASUREMENT.load(Relaxed), self.clock.now());
        let delay = self.delay(ready_since, start);
        let is_recent = |reading: CpuReading| {
            self.nanos(start.saturating_sub(reading.at)) < MAY_HAVE_BLOCKED_NANOS
        };
        if !CPU.get().is_some_and(is_recent) {
            self.read_cpu();
            start = self.clock.now();
        }
        TimedPoll {
            meter: self,
            line,
            measurement,
            start,
            is_sample: true,
            delay_nanos: delay,
        }
    }

    fn read_cpu(&self) -> Option<Duration> {
        let (cpu, at) = (thread::cpu_time(thread::this_thread()), self.clock.now());
        let counted = Duration::ZERO;
        CPU.set(cpu.map(|cpu| CpuReading { cpu, at, counted }));
        cpu
    }

    /// How much of a poll of this length, which has just ended, was on a core. For one that has blocked, it
    /// includes the batches since the last reading, which is a millisecond or so.
    fn cpu_of_poll(&self, nanos: u64) -> Duration {
        let length = Duration::from_nanos(nanos);
        let Some(last) = CPU.get() else { return length };
        if nanos < MAY_HAVE_BLOCKED_NANOS {
            CPU.set(Some(CpuReading {
                counted: last.counted + length,
                ..last
            }));
            return length;
        }
        (self.read_cpu()).map_or(length, |cpu| {
            cpu.saturating_sub(last.cpu + last.counted).min(length)
        })
    }

    /// Adds to this thread's table, and returns what the line now has there.
    fn add(&'static self, line: Line, poll: Activity) -> Activity {
        let new_table = || {
            let table = Arc::<Table>::default();
            self.tables.lock().push(table.clone());
            (self, table)
        };
        let added = TABLE.try_with(|own| {
            let mut own = own.borrow_mut();
            own.take_if(|(meter, _)| !ptr::eq(*meter, self));
            let mut table = own.get_or_insert_with(new_table).1.lock();
            let (_, sum) = table
                .entry(address(line))
                .or_insert((line, Activity::default()));
            *sum += poll;
            *sum
        });
        added.unwrap_or_default()
    }
}

#[inline]
fn with_batch<R>(line: usize, access: impl FnOnce(&Cell<Batch>) -> R) -> R {
    BATCH.with(|all| access(&all[line / size_of::<Location<'_>>() % BATCHES]))
}

#[inline]
fn address(line: Line) -> usize {
    ptr::from_ref(line).addr()
}

impl std::ops::AddAssign for Activity {
    fn add_assign(&mut self, other: Self) {
        self.polls += other.polls;
        self.cpu += other.cpu;
        self.longest_poll = self.longest_poll.max(other.longest_poll);
        self.delays += other.delays;
        self.total_delay += other.total_delay;
    }
}
