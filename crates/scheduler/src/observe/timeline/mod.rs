//! A record of the latest polls, wakes, parks and steals.
//!
//! Each thread fills a chunk of its own, under a lock that only a reader ever contends for. The chunks of
//! all threads form one ring: a new one pushes out the oldest.

#![expect(missing_debug_implementations, reason = "internal")]

mod clock;
mod event;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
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

/// How a timeline is kept.
#[derive(Clone)]
pub struct TimelineSettings {
    /// The memory for its events.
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
        Arc::new(Self {
            id: unique(),
            clock: Clock::new(virtual_clock),
            chunks: Mutex::default(),
            max_chunks: (settings.bytes / (CHUNK_EVENTS * size_of::<Event>() + size_of::<Chunk>()))
                .max(1),
            save: settings.save,
        })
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
        let meta = task.meta().clone();
        let (id, start) = (meta.id, self.clock.now());
        let polled = poll(task);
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
    pub(crate) fn park(&self) -> impl Drop {
        forget_last_task();
        let start = self.clock.now();
        scopeguard::guard((), move |()| {
            self.record(
                start,
                What::Park {
                    end: self.clock.now(),
                },
            )
        })
    }

    #[inline(never)]
    pub(crate) fn ready(&self, task: &Runnable, is_spawn: bool) {
        let (by, time) = match (current::id(), FINISHED.take()) {
            // That spares a reading of the clock.
            (None, Some(last)) if last.timeline == self.id => (Some(last.task), last.end),
            (current, last) => (current.or(last.map(|last| last.task)), self.clock.now()),
        };
        let task = task.meta().id;
        self.record(time, What::Ready { task, by, is_spawn });
    }

    pub(crate) fn steal(&self, tasks: usize) {
        self.record(self.clock.now(), What::Steal { tasks });
    }

    pub(crate) fn stall(&self, task: Meta, worker: usize) {
        self.record(self.clock.now(), What::Stall { task, worker });
    }

    /// A thread that is ending records nothing.
    #[inline(always)]
    fn record(&self, time: Ticks, what: What) {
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

    /// Shows `read` a copy of the events, in no order. No lock is held meanwhile.
    pub fn read<R>(&self, read: impl FnOnce(Vec<(&Track, Event)>) -> R) -> R {
        let chunks = self.chunks.lock().clone();
        let mut events = Vec::new();
        for chunk in &chunks {
            let recorded = chunk.events.lock();
            events.extend(recorded.iter().map(|event| (&*chunk.track, event.clone())));
        }
        read(events)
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
pub(super) struct Recording(pub(super) Arc<Timeline>, pub(super) Arc<dyn Schedule>);

impl Schedule for Recording {
    fn schedule(&self, task: Runnable) {
        self.0.ready(&task, false);
        self.1.schedule(task);
    }
}

/// The same for a local set, which learns its runtime only when it is polled. It keeps to the first that
/// has a timeline.
pub(crate) struct LateRecording {
    timeline: OnceLock<Weak<Timeline>>,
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
        _ = self.timeline.set(Arc::downgrade(timeline));
    }

    #[inline]
    pub(crate) fn ready(&self, task: &Runnable, is_spawn: bool) {
        if let Some(timeline) = self.timeline.get().and_then(Weak::upgrade) {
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
