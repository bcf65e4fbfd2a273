//! How much the tasks of each spawn line are polled, summed while somebody asks for it.
//!
//! Each thread adds to a table of its own. Timing a poll costs as much as a few tiny polls, so once a line has had
//! many tiny ones, only one in every few is timed, and stands for the others. Every poll that is timed says how
//! many to pass over next.
//!
//! Ordering: none of the atomics here carries anything but its own value.

use std::cell::{Cell, OnceCell};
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
use crate::observe::thread;

/// A line's polls are all timed until a thread has had this many in one measurement.
const TIMED_IN_FULL: u64 = 2000;
/// After that, one is timed in about this much of their time, which keeps the cost near 1%.
const NANOS_PER_TIMED_POLL: u64 = 8000;
/// The most polls that a timed one stands for.
const MOST_PASSED_OVER: u64 = 64;
/// A longer poll may have blocked, so the system is asked how much of it was on a core.
const MAY_HAVE_BLOCKED_NANOS: u64 = 1_000_000;

/// The number of the measurement that is under way, which is odd, or of the pause after the last.
static MEASUREMENT: AtomicUsize = AtomicUsize::new(0);
static METER: OnceLock<Meter> = OnceLock::new();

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

/// How a thread thins out the timing of the lines that share one of these.
#[derive(Clone, Copy)]
struct Thinning {
    line: usize,
    /// The polls that are still to be passed over.
    left: u32,
    /// How many the next that is timed stands for, beside itself.
    passed_over: u32,
}

/// A thread's CPU time, when that was read, and how much of the time since then has been put down to polls.
#[derive(Clone, Copy)]
struct CpuReading {
    cpu: Duration,
    at: Ticks,
    counted: Duration,
}

const THINNINGS: usize = 32;

thread_local! {
    static TABLE: OnceCell<Arc<Table>> = const { OnceCell::new() };
    static THINNING: [Cell<Thinning>; THINNINGS] =
        const { [const { Cell::new(Thinning { line: 0, left: 0, passed_over: 0 }) }; THINNINGS] };
    static CPU: Cell<Option<CpuReading>> = const { Cell::new(None) };
}

/// Sums the polls of every runtime that can be attached to, as far as they begin and end within `during`. There
/// must be only one caller at a time. A line may be listed more than once.
pub fn measure(during: impl FnOnce()) -> Vec<(Line, Activity)> {
    let meter = METER.get_or_init(Meter::new);
    let nanos_per_tick = (meter.clock.micros())(1_000_000) as f32 / 1000.0;
    meter
        .nanos_per_tick
        .store(nanos_per_tick.to_bits(), Relaxed);
    (meter.ready_since.iter()).for_each(|entry| entry.store(0, Relaxed));
    MEASUREMENT.fetch_add(1, Relaxed);
    let attached = super::attach();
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

/// The task has been spawned or woken.
#[inline]
pub(super) fn ready(task: &Meta) {
    let line = address(task.location());
    let is_passed_over = with_thinning(line, |it| it.get().line == line && it.get().left > 0);
    if let (false, Some(meter)) = (is_passed_over, METER.get()) {
        let (entry, tag) = meter.entry(task.id);
        if entry.load(Relaxed) == 0 {
            entry.store(
                (tag << TIME_BITS) | (meter.clock.now() % (1 << TIME_BITS)),
                Relaxed,
            );
        }
    }
}

/// A poll of `task`, which lasts until the guard is dropped.
#[inline]
pub(crate) fn poll(task: &Meta) -> Option<impl Drop + use<>> {
    let (meter, line) = (METER.get()?, task.location());
    let (entry, tag) = meter.entry(task.id);
    let ready_since = Some(entry.load(Relaxed)).filter(|word| word >> TIME_BITS == tag);
    if ready_since.is_some() {
        entry.store(0, Relaxed);
    }
    let polls = with_thinning(address(line), |thinning| match thinning.get() {
        other if other.line != address(line) => Some(1),
        own @ Thinning { left: 1.., .. } => {
            thinning.set(Thinning {
                left: own.left - 1,
                ..own
            });
            None
        }
        own => Some(1 + own.passed_over),
    })?;
    Some(meter.time(line, polls, ready_since))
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

    fn nanos(&self, ticks: Ticks) -> u64 {
        (ticks as f32 * f32::from_bits(self.nanos_per_tick.load(Relaxed))) as u64
    }

    /// Times a poll that stands for so many `polls`, until the guard is dropped.
    #[inline(never)]
    fn time(&'static self, line: Line, polls: u32, ready_since: Option<u64>) -> impl Drop {
        let (measurement, mut start) = (MEASUREMENT.load(Relaxed), self.clock.now());
        let delay = ready_since.map(|since| start.wrapping_sub(since) % (1 << TIME_BITS));
        // Another core's counter may be a little ahead.
        let delay = delay
            .filter(|&ticks| ticks < 1 << (TIME_BITS - 1))
            .map(|ticks| self.nanos(ticks));
        let is_recent = |reading: CpuReading| {
            self.nanos(start.saturating_sub(reading.at)) < MAY_HAVE_BLOCKED_NANOS
        };
        if !CPU.get().is_some_and(is_recent) {
            self.read_cpu();
            start = self.clock.now();
        }
        scopeguard::guard((), move |()| {
            let nanos = self.nanos(self.clock.now().saturating_sub(start));
            let poll = Activity {
                polls: polls.into(),
                cpu: self.cpu_of_poll(nanos) * polls,
                longest_poll: Duration::from_nanos(nanos),
                delays: delay.is_some().into(),
                total_delay: Duration::from_nanos(delay.unwrap_or(0)),
            };
            let so_far = match MEASUREMENT.load(Relaxed) == measurement && measurement % 2 == 1 {
                true => self.add(line, poll),
                false => 0,
            };
            thin_out(line, so_far, nanos);
        })
    }

    fn read_cpu(&self) -> Option<Duration> {
        let (cpu, at) = (thread::cpu_time(thread::this_thread()), self.clock.now());
        let counted = Duration::ZERO;
        CPU.set(cpu.map(|cpu| CpuReading { cpu, at, counted }));
        cpu
    }

    /// How much of a poll of this length, which has just ended, was on a core.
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

    /// Adds to this thread's table, and returns how many polls the line now has there.
    fn add(&self, line: Line, poll: Activity) -> u64 {
        let new_table = || {
            let table = Arc::<Table>::default();
            self.tables.lock().push(table.clone());
            table
        };
        let added = TABLE.try_with(|table| {
            let mut table = table.get_or_init(new_table).lock();
            let (_, sum) = table
                .entry(address(line))
                .or_insert((line, Activity::default()));
            *sum += poll;
            sum.polls
        });
        added.unwrap_or(0)
    }
}

/// Decides how many of the line's next polls to pass over, after one of `nanos` that brought them to `so_far`.
fn thin_out(line: Line, so_far: u64, nanos: u64) {
    let most = (2 * NANOS_PER_TIMED_POLL / nanos.max(1)).min(MOST_PASSED_OVER);
    // The low bits of a duration are as good as random. A fixed number could fall in step with the tasks.
    let left = if so_far > TIMED_IN_FULL {
        (nanos ^ so_far) % (most + 1)
    } else {
        0
    } as u32;
    let line = address(line);
    with_thinning(line, |thinning| {
        // A line that is timed in full must not push out one that shares its entry.
        if left > 0 || thinning.get().line == line {
            thinning.set(Thinning {
                line,
                left,
                passed_over: left,
            });
        }
    });
}

#[inline]
fn with_thinning<R>(line: usize, access: impl FnOnce(&Cell<Thinning>) -> R) -> R {
    THINNING.with(|all| access(&all[line / size_of::<Location<'_>>() % THINNINGS]))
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
