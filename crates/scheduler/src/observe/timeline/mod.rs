//! A record of the latest polls, wakes, parks and steals.
//!
//! Each thread fills a chunk of its own, under a lock that only a reader ever contends for. The chunks of
//! all threads form one ring: a new one pushes out the oldest.
//!
//! A runtime that can be attached to has a timeline even if it keeps none. That is off except while somebody
//! [traces](trace) the process or measures its [`activity`].

#![expect(missing_debug_implementations, reason = "internal")]

pub mod activity;
mod clock;
mod event;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use filch_core::sync::plain::AtomicU64;
use filch_core::{Id, Meta, Polled, Runnable, Schedule, current};
use parking_lot::Mutex;

use self::clock::Clock;
pub use self::clock::Ticks;
pub(crate) use self::clock::VirtualClock;
pub use self::event::{Event, Track, What};

const CHUNK_EVENTS: usize = 64;

/// The size of a timeline that only `FILCH_TRACE` or `filch trace` asks for: about 800,000 events.
pub const TRACE_BYTES: usize = 32 << 20;

/// How many threads want every timeline on, and how many of them want its events.
///
/// Ordering: none. A thread that sees a change late records a little more, or less.
static ATTACHED: AtomicUsize = AtomicUsize::new(0);
static TRACING: AtomicUsize = AtomicUsize::new(0);

/// How a timeline is kept.
#[derive(Clone)]
pub struct TimelineSettings {
    /// The memory for its events, or zero if it records only on demand.
    pub bytes: usize,
    /// What [`Timeline::save`] calls.
    pub save: Option<Save>,
}

type Save = Arc<dyn Fn(&Timeline) + Send + Sync>;

/// A runtime's timeline, which may outlive it.
pub struct Timeline {
    id: u64,
    clock: Clock,
    chunks: Mutex<VecDeque<Arc<Chunk>>>,
    max_chunks: usize,
    /// Whether it records all the time.
    is_kept: bool,
    save: Option<Save>,
}

struct Chunk {
    timeline: u64,
    track: Arc<Track>,
    events: Mutex<Vec<Event>>,
}

thread_local! {
    /// This thread's latest chunk of each timeline.
    static CHUNKS: RefCell<Vec<Arc<Chunk>>> = const { RefCell::new(Vec::new()) };
    static FINISHED: Cell<Option<Finished>> = const { Cell::new(None) };
}

/// The task that has just finished, and so is the one that wakes its joiner.
#[derive(Clone, Copy)]
struct Finished {
    task: Id,
    timeline: u64,
    end: Ticks,
}

/// The wakes that follow on this thread are not the doing of the task that it polled last.
#[inline]
pub(crate) fn forget_last_task() {
    FINISHED.set(None);
}

/// Has every timeline record until the guard is dropped.
#[must_use]
pub fn trace() -> impl Sized {
    (count_in(&TRACING), attach())
}

/// Switches every timeline on until the guard is dropped.
fn attach() -> impl Drop {
    count_in(&ATTACHED)
}

fn count_in(count: &'static AtomicUsize) -> impl Drop {
    #[cfg(unix)]
    detach_forked_children();
    count.fetch_add(1, Relaxed);
    scopeguard::guard((), |()| _ = count.fetch_sub(1, Relaxed))
}

/// A forked child does not have the threads that would switch its timelines off again.
#[cfg(unix)]
fn detach_forked_children() {
    use std::sync::atomic::AtomicBool;

    extern "C" fn detach() {
        ATTACHED.store(0, Relaxed);
        TRACING.store(0, Relaxed);
        activity::end_measurement();
    }

    /// Not a `Once`, which a child could inherit as running.
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    if !IS_INSTALLED.load(Relaxed) {
        // SAFETY: the handler only writes to atomics. Having it several times does no harm.
        unsafe { libc::pthread_atfork(None, None, Some(detach)) };
        IS_INSTALLED.store(true, Relaxed);
    }
}

#[inline(always)]
fn is_attached() -> bool {
    ATTACHED.load(Relaxed) != 0
}

fn unique() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    // Ordering: none; only uniqueness matters.
    NEXT.fetch_add(1, Relaxed)
}

impl Timeline {
    pub(crate) fn start(
        settings: TimelineSettings,
        virtual_clock: Option<VirtualClock>,
    ) -> Arc<Self> {
        let is_kept = settings.bytes > 0;
        let bytes = if is_kept { settings.bytes } else { TRACE_BYTES };
        Arc::new(Self {
            id: unique(),
            clock: Clock::new(virtual_clock),
            chunks: Mutex::default(),
            max_chunks: (bytes / (CHUNK_EVENTS * size_of::<Event>() + size_of::<Chunk>())).max(1),
            is_kept,
            save: settings.save,
        })
    }

    /// Whether it records all the time, and not only on demand.
    pub(crate) fn is_kept(&self) -> bool {
        self.is_kept
    }

    /// Whether it is to be told of polls, spawns and wakes.
    #[inline(always)]
    pub(crate) fn is_on(&self) -> bool {
        self.is_kept || is_attached()
    }

    #[inline]
    fn records_events(&self) -> bool {
        self.is_kept || TRACING.load(Relaxed) != 0
    }

    /// The time on its clock.
    pub fn now(&self) -> Ticks {
        self.clock.now()
    }

    /// Frees the events of a timeline that records only on demand, unless somebody is still tracing.
    pub fn release(&self) {
        if !self.records_events() {
            let chunks = std::mem::take(&mut *self.chunks.lock());
            drop(chunks);
        }
    }

    /// Saves it, if its settings say how. The runtime's shutdown does so too.
    pub fn save(&self) {
        self.save.iter().for_each(|save| save(self));
    }

    /// Calls `poll`, which polls `task`.
    #[inline(never)]
    pub(crate) fn poll_task(
        &self,
        task: Runnable,
        is_job: bool,
        poll: impl FnOnce(Runnable) -> Polled,
    ) -> Polled {
        let recorded = (self.records_events()).then(|| (task.meta().clone(), self.clock.now()));
        let is_measuring = activity::is_measuring();
        let measured = is_measuring.then(|| activity::poll(task.meta()));
        let polled = poll(task);
        drop(measured);
        if let (true, Polled::Woken(task)) = (is_measuring, &polled) {
            activity::ready(task.meta());
        }
        let Some((meta, start)) = recorded else {
            return polled;
        };
        let id = meta.id;
        let end = self.record_poll(meta, start, is_job, matches!(polled, Polled::Woken(_)));
        FINISHED.set(matches!(polled, Polled::Finished(_)).then_some(Finished {
            task: id,
            timeline: self.id,
            end,
        }));
        polled
    }

    /// A poll of a main future, which lasts until the guard is dropped.
    pub(crate) fn poll_main(&self, meta: &Meta) -> impl Drop {
        forget_last_task();
        let start = self.clock.now();
        scopeguard::guard((), move |()| {
            _ = self.record_poll(meta.clone(), start, false, false)
        })
    }

    /// Returns its end.
    #[inline]
    fn record_poll(&self, task: Meta, start: Ticks, is_job: bool, is_woken: bool) -> Ticks {
        let end = self.clock.now();
        self.record(
            start,
            What::Poll {
                task,
                end,
                is_job,
                is_woken,
            },
        );
        end
    }

    /// A park, which lasts until the guard is dropped.
    pub(crate) fn park(&self) -> Option<impl Drop> {
        forget_last_task();
        let start = self.records_events().then(|| self.clock.now())?;
        Some(scopeguard::guard((), move |()| {
            self.record(
                start,
                What::Park {
                    end: self.clock.now(),
                },
            )
        }))
    }

    #[inline(never)]
    pub(crate) fn ready(&self, task: &Runnable, is_spawn: bool) {
        if activity::is_measuring() {
            activity::ready(task.meta());
        }
        if !self.records_events() {
            return;
        }
        let (by, time) = match (current::id(), FINISHED.take()) {
            // That spares a reading of the clock.
            (None, Some(last)) if last.timeline == self.id => (Some(last.task), last.end),
            (current, last) => (current.or(last.map(|last| last.task)), self.clock.now()),
        };
        let task = task.meta().id;
        self.record(time, What::Ready { task, by, is_spawn });
    }

    pub(crate) fn steal(&self, tasks: usize) {
        if self.records_events() {
            self.record(self.clock.now(), What::Steal { tasks });
        }
    }

    pub(crate) fn stall(&self, task: Meta, worker: usize) {
        self.record(self.clock.now(), What::Stall { task, worker });
    }

    /// A thread that is ending records nothing.
    #[inline(always)]
    fn record(&self, time: Ticks, what: What) {
        if !self.records_events() {
            return;
        }
        _ = CHUNKS.try_with(
            #[inline(always)]
            |chunks| {
                let (mut chunks, event) = (chunks.borrow_mut(), Event { time, what });
                let own = chunks
                    .iter()
                    .find(|chunk| chunk.timeline == self.id && is_in_ring(chunk));
                if let Some(mut events) = own.map(|own| own.events.lock())
                    && events.len() < CHUNK_EVENTS
                {
                    return events.push(event);
                }
                self.add_chunk(&mut chunks, event);
            },
        );
    }

    #[cold]
    fn add_chunk(&self, own: &mut Vec<Arc<Chunk>>, first: Event) {
        let new_track = || {
            let name = std::thread::current()
                .name()
                .unwrap_or("unnamed")
                .to_owned();
            Arc::new(Track { id: unique(), name })
        };
        let mut events = Vec::with_capacity(CHUNK_EVENTS);
        events.push(first);
        let chunk = Arc::new(Chunk {
            timeline: self.id,
            track: own
                .first()
                .map_or_else(new_track, |last| last.track.clone()),
            events: Mutex::new(events),
        });
        own.retain(|chunk| chunk.timeline != self.id && is_in_ring(chunk));
        own.push(chunk.clone());
        let mut chunks = self.chunks.lock();
        let oldest = (chunks.len() == self.max_chunks).then(|| chunks.pop_front());
        chunks.push_back(chunk);
        drop((chunks, oldest));
    }

    /// A copy of the events from `since` on, in no order.
    pub fn events(&self, since: Ticks) -> Vec<(Arc<Track>, Event)> {
        let chunks = self.chunks.lock().clone();
        let mut events = Vec::new();
        for chunk in &chunks {
            let recorded = chunk.events.lock();
            let wanted = recorded.iter().filter(|event| event.time >= since);
            events.extend(wanted.map(|event| (chunk.track.clone(), event.clone())));
        }
        events
    }

    /// What turns the times of its events into microseconds.
    pub fn micros(&self) -> impl Fn(Ticks) -> f64 + Copy {
        self.clock.micros()
    }
}

/// For a chunk of this thread's. One that only the thread has was pushed out, or its timeline is gone.
#[inline]
fn is_in_ring(chunk: &Arc<Chunk>) -> bool {
    Arc::strong_count(chunk) > 1
}

/// A scheduler whose wakes are recorded. A runtime without a timeline has none, and so pays nothing.
pub(super) struct Recording<S>(pub(super) Arc<Timeline>, pub(super) Arc<S>);

impl<S: Schedule> Schedule for Recording<S> {
    fn schedule(&self, task: Runnable) {
        if self.0.is_on() {
            self.0.ready(&task, false);
        }
        self.1.schedule(task);
    }
}

/// The same for a local set, which learns its runtime only when it is polled. It keeps to the first that
/// has a timeline.
pub(crate) struct LateRecording {
    /// With whether it is kept.
    timeline: OnceLock<(Weak<Timeline>, bool)>,
    scheduler: Arc<dyn Schedule>,
}

impl LateRecording {
    pub(crate) fn new(scheduler: Arc<dyn Schedule>) -> Arc<Self> {
        let timeline = OnceLock::new();
        Arc::new(Self {
            timeline,
            scheduler,
        })
    }

    pub(crate) fn start(&self, timeline: &Arc<Timeline>) {
        _ = self
            .timeline
            .set((Arc::downgrade(timeline), timeline.is_kept));
    }

    #[inline]
    pub(crate) fn ready(&self, task: &Runnable, is_spawn: bool) {
        let switched_on = self
            .timeline
            .get()
            .filter(|(_, is_kept)| *is_kept || is_attached());
        if let Some(timeline) = switched_on.and_then(|(timeline, _)| timeline.upgrade()) {
            timeline.ready(task, is_spawn);
        }
    }
}

impl Schedule for LateRecording {
    fn schedule(&self, task: Runnable) {
        self.ready(&task, false);
        self.scheduler.schedule(task);
    }
}
