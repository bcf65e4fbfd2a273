//! What a task says about itself.

use std::borrow::Cow;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, ptr};

use crate::waits::{self, Uptime};
use crate::{Id, Site};

/// A task's metadata, fixed at its spawn: its id, the source line that spawned it, when, and maybe a label.
pub struct Meta {
    /// Its number.
    pub id: Id,
    /// With [`BOXED`] set, the exposed address of an `Arc<Boxed>`. Otherwise the low [`SITE_BITS`] are the [`Site`]
    /// of the spawn, and the rest its [`Uptime`]. So a task pays one word for all, and one test to find that it
    /// has no priority.
    details: u64,
}

/// No site has this bit, since a location is aligned.
const BOXED: u64 = 1;
const _: () = assert!(align_of::<Location<'_>>() > 1 && align_of::<Boxed>() > 1);

/// Enough for a line within 256 MiB of this crate's data. One further off is boxed.
const SITE_BITS: u32 = 29;
/// Ages are right for up to 397 days.
const TIME_BITS: u32 = u64::BITS - SITE_BITS;

struct Boxed {
    location: &'static Location<'static>,
    spawned: Uptime,
    label: Option<Label>,
}

/// The optional part of [`Meta`].
#[derive(Clone, Debug, Default)]
pub struct Label {
    /// The name that its spawner gave it.
    pub name: Option<Cow<'static, str>>,
    /// Its scheduling class.
    pub priority: Priority,
}

/// Which ready tasks a pool runs first.
///
/// A task keeps its priority for life, and does not pass it on to those that it spawns. No poll is
/// interrupted, so a High task may wait for one poll of a lower class. And so that nothing starves, a
/// class that has been passed over for some time then runs for a sixteenth of that time: its share is
/// about 6%.
///
/// High and Low tasks are queued for the whole pool, not per worker, which makes waking them dearer:
/// leave the bulk of the tasks Normal. A `LocalRuntime` and a simulation ignore priorities.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// For tasks whose delay matters most.
    High,
    /// The default.
    #[default]
    Normal,
    /// For work that should use what the others leave.
    Low,
}

impl Meta {
    /// Metadata for a new task that the caller spawns.
    #[inline]
    #[track_caller]
    pub fn plain() -> Self {
        Self::unlabelled(crate::id::next(), Location::caller())
    }

    /// The same with a label.
    #[track_caller]
    pub fn with_label(label: Label) -> Self {
        Self::boxed(crate::id::next(), Location::caller(), Some(label))
    }

    /// Metadata with this id and spawn line, and no label.
    #[inline]
    pub fn unlabelled(id: Id, location: &'static Location<'static>) -> Self {
        let site = Site::of(location).to_bits();
        let low_bits = u64::from(site.cast_unsigned()) % (1 << SITE_BITS);
        if site == 0 || site_in(low_bits) != site {
            return Self::boxed(id, location, None);
        }
        let details = waits::now().0 << SITE_BITS | low_bits;
        Self { id, details }
    }

    #[cold]
    fn boxed(id: Id, location: &'static Location<'static>, label: Option<Label>) -> Self {
        let spawned = waits::now();
        let boxed = Arc::into_raw(Arc::new(Boxed {
            location,
            spawned,
            label,
        }));
        let details = boxed.expose_provenance() as u64 | BOXED;
        Self { id, details }
    }

    /// All but the id as a number, unless it owns memory, as a label does.
    #[inline]
    pub fn to_bits(&self) -> Option<u64> {
        (self.details & BOXED == 0).then_some(self.details)
    }

    /// # Safety
    ///
    /// `bits` must come from [`to_bits`](Self::to_bits).
    pub unsafe fn from_bits(id: Id, bits: u64) -> Self {
        Self { id, details: bits }
    }

    /// The source line that spawned the task.
    #[inline]
    pub fn location(&self) -> &'static Location<'static> {
        match self.as_boxed() {
            Some(boxed) => boxed.location,
            // SAFETY: `unlabelled` checked that the site is a line, and that this gives it back.
            None => unsafe { Site::from_bits(site_in(self.details)).location_unchecked() },
        }
    }

    /// How long before `now` the task was spawned.
    #[inline]
    pub fn age(&self, now: Uptime) -> Duration {
        let spawned = (self.as_boxed()).map_or(self.details >> SITE_BITS, |boxed| boxed.spawned.0);
        Duration::from_millis(now.since_low_bits(spawned, TIME_BITS))
    }

    /// Present only if the task has a name or a priority.
    #[inline]
    pub fn label(&self) -> Option<&Label> {
        self.as_boxed()?.label.as_ref()
    }

    /// The task's scheduling class.
    #[inline]
    pub fn priority(&self) -> Priority {
        self.label()
            .map_or(Priority::Normal, |label| label.priority)
    }

    #[inline]
    fn as_boxed(&self) -> Option<&Boxed> {
        // SAFETY: we own a count of the `Arc`.
        self.pointer().map(|boxed| unsafe { &*boxed })
    }

    /// The pointer that `Arc::into_raw` gave, if there is one.
    #[inline]
    fn pointer(&self) -> Option<*const Boxed> {
        (self.details & BOXED != 0)
            .then(|| ptr::with_exposed_provenance((self.details - BOXED) as usize))
    }
}

/// The low [`SITE_BITS`] of `details`, with their sign.
#[inline]
fn site_in(details: u64) -> i32 {
    const SPARE: u32 = i32::BITS - SITE_BITS;
    (details as i32) << SPARE >> SPARE
}

impl Clone for Meta {
    fn clone(&self) -> Self {
        if let Some(boxed) = self.pointer() {
            // SAFETY: we own a count of the `Arc`; the clone will own the new one.
            unsafe { Arc::increment_strong_count(boxed) };
        }
        Self { ..*self }
    }
}

impl Drop for Meta {
    #[inline]
    fn drop(&mut self) {
        if let Some(boxed) = self.pointer() {
            // SAFETY: we own a count of the `Arc`, and this is its last use.
            drop(unsafe { Arc::from_raw(boxed) });
        }
    }
}

impl fmt::Debug for Meta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Meta")
            .field(&self.id)
            .field(self.location())
            .field(&self.label())
            .finish()
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_shared_by_clones_and_freed_with_the_last() {
        let (name, priority) = (Some(String::from("named").into()), Priority::Low);
        let (meta, line) = (Meta::with_label(Label { name, priority }), line!());
        let boxed = meta.pointer().unwrap();
        // SAFETY: `meta` owns a count, and this takes one more.
        let watcher = unsafe {
            Arc::increment_strong_count(boxed);
            Arc::from_raw(boxed)
        };
        let clone = meta.clone();
        drop(meta);
        assert_eq!(Arc::strong_count(&watcher), 2);
        assert_eq!(
            (clone.location().line(), clone.priority()),
            (line, priority)
        );
        assert_eq!(clone.label().unwrap().name.as_deref(), Some("named"));
        drop(clone);
        assert_eq!(Arc::strong_count(&watcher), 1);
    }

    #[test]
    fn the_line_and_the_age_share_a_word_for_over_a_year() {
        const DAY: u64 = 24 * 3_600_000;
        for spawned in [0, 1, 60 * DAY, (1 << TIME_BITS) - 1, 1000 * DAY] {
            waits::set_time(Uptime(spawned));
            let (plain, line) = (Meta::plain(), line!());
            for meta in [&plain, &Meta::boxed(plain.id, plain.location(), None)] {
                assert_eq!(
                    (meta.location().line(), meta.label().is_none()),
                    (line, true)
                );
                for age in [0, 1, 396 * DAY] {
                    assert_eq!(meta.age(Uptime(spawned + age)), Duration::from_millis(age));
                }
                assert_eq!(meta.age(Uptime(spawned.saturating_sub(5))), Duration::ZERO);
            }
        }
    }
}
