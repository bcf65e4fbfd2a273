//! The clock of feature `sim`, which follows the system's until it is paused or advanced.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use filch_core::sync::plain::AtomicU64;
use parking_lot::Mutex;

use super::{NEVER, Nanos, nanos};

/// Whether any clock of this process has been altered. Ordering: as for [`Clock::altered`].
static ANY_ALTERED: AtomicBool = AtomicBool::new(false);

pub(crate) struct Clock {
    origin: Instant,
    /// Whether `setting` has ever changed. Until then, reading the clock takes no lock.
    altered: AtomicBool,
    /// The reading while the clock is paused, and else [`NEVER`]. It saves a simulation the lock.
    ///
    /// Ordering: the store in `alter` pairs with the load in `paused_at`, as the lock would.
    paused_at: AtomicU64,
    /// The latest paused reading that a turn has seen. Ordering: none; a timer that reads an older one is armed,
    /// and the next turn fires it.
    caught_up_to: AtomicU64,
    setting: Mutex<Setting>,
}

#[derive(Clone, Copy)]
struct Setting {
    reading: Nanos,
    /// The system's time when the clock showed `reading`, or `None` if it is paused there.
    running_since: Option<Instant>,
}

impl Clock {
    pub(crate) fn new() -> Clock {
        let origin = Instant::now();
        Clock {
            origin,
            altered: AtomicBool::new(false),
            paused_at: AtomicU64::new(NEVER),
            caught_up_to: AtomicU64::new(0),
            setting: Mutex::new(Setting {
                reading: 0,
                running_since: Some(origin),
            }),
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> Nanos {
        match self.altered() {
            Some(setting) => setting.reading(Instant::now),
            None => self.to_nanos(Instant::now()),
        }
    }

    #[inline]
    pub(crate) fn instant(&self) -> Instant {
        match self.altered() {
            Some(setting) => self.origin + Duration::from_nanos(setting.reading(Instant::now)),
            None => Instant::now(),
        }
    }

    /// What this clock shows when the system's shows `system`.
    #[inline]
    pub(crate) fn reading_at(&self, system: Instant) -> Nanos {
        match self.altered() {
            Some(setting) => setting.reading(|| system),
            None => self.to_nanos(system),
        }
    }

    #[inline]
    pub(crate) fn to_nanos(&self, instant: Instant) -> Nanos {
        nanos(instant.saturating_duration_since(self.origin))
    }

    #[inline]
    pub(crate) fn paused_at(&self) -> Option<Nanos> {
        Some(self.paused_at.load(Acquire)).filter(|reading| *reading != NEVER)
    }

    /// Whether it may differ from the system's clock.
    #[inline]
    pub(crate) fn is_altered(&self) -> bool {
        self.altered.load(Relaxed)
    }

    /// Has deadlines up to the paused reading count as passed. As in Tokio, `advance` alone does not.
    #[inline]
    pub(crate) fn catch_up(&self) {
        if let Some(reading) = self.paused_at() {
            self.caught_up_to.store(reading, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn caught_up_to(&self) -> Nanos {
        self.caught_up_to.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_any_altered() -> bool {
        ANY_ALTERED.load(Relaxed)
    }

    pub(crate) fn pause(&self) {
        self.alter(|setting| {
            setting.reading = setting.reading(Instant::now);
            setting.running_since = None;
        });
        self.catch_up();
    }

    pub(crate) fn resume(&self) {
        self.alter(|setting| {
            setting.running_since.get_or_insert_with(Instant::now);
        });
    }

    pub(crate) fn advance(&self, by: Nanos) {
        self.alter(|setting| setting.reading = later(setting.reading, by));
    }

    fn alter(&self, change: impl FnOnce(&mut Setting)) {
        let mut setting = self.setting.lock();
        change(&mut setting);
        let paused_at = setting.running_since.map_or(setting.reading, |_| NEVER);
        self.paused_at.store(paused_at, Release);
        // Ordering: the lock publishes the setting; this only says whether to look.
        self.altered.store(true, Relaxed);
        // Simulations on other cores keep reading it.
        if !Self::is_any_altered() {
            ANY_ALTERED.store(true, Relaxed);
        }
    }

    #[inline]
    fn altered(&self) -> Option<Setting> {
        self.altered.load(Relaxed).then(|| match self.paused_at() {
            Some(reading) => Setting {
                reading,
                running_since: None,
            },
            None => *self.setting.lock(),
        })
    }
}

impl Setting {
    #[inline]
    fn reading(self, system: impl FnOnce() -> Instant) -> Nanos {
        let run = |since| nanos(system().saturating_duration_since(since));
        later(self.reading, self.running_since.map_or(0, run))
    }
}

#[inline]
fn later(time: Nanos, by: Nanos) -> Nanos {
    time.saturating_add(by).min(NEVER - 1)
}
