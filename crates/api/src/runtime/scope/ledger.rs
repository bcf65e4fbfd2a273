//! The results of a scope's tasks, each of which is taken by its handle or else dropped by the scope.

use std::any::Any;
use std::collections::BTreeMap;
use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use filch_core::sync::plain::AtomicU64;
use filch_core::unwind;
use parking_lot::Mutex;

/// What the scope must see to before it ends.
#[derive(Default)]
pub(super) struct Ledger<'scope> {
    /// Those whose handles have not been dropped. The scope leaves the map empty, and it must have no
    /// destructor, since the scope is borrowed for `'scope`.
    parcels: Mutex<ManuallyDrop<BTreeMap<Entry, Arc<dyn Abandon + Send + Sync + 'scope>>>>,
    /// Ordering: none; only uniqueness matters.
    entries: AtomicU64,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// A parcel's place in the ledger. A task's id would not do: those made in simulations repeat.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry(u64);

impl<'scope> Ledger<'scope> {
    pub(super) fn enter<T: Send + 'scope>(&self, parcel: Arc<Parcel<T>>) -> Entry {
        let entry = Entry(self.entries.fetch_add(1, Relaxed));
        self.parcels.lock().insert(entry, parcel);
        entry
    }

    /// The parcel's handle is gone.
    pub(super) fn abandon(&self, entry: Entry) {
        let parcel = self.parcels.lock().remove(&entry);
        if let Some(parcel) = parcel {
            parcel.abandon(self);
        }
    }

    /// Gives up on every handle that is left. Returns whether there were any.
    pub(super) fn abandon_all(&self) -> bool {
        let unclaimed = mem::take(&mut **self.parcels.lock());
        unclaimed.values().for_each(|parcel| parcel.abandon(self));
        !unclaimed.is_empty()
    }

    /// The first panic that nobody took.
    pub(super) fn take_panic(&self) -> Option<Box<dyn Any + Send>> {
        self.panic.lock().take()
    }

    /// Drops a result that nobody wants, but keeps the first panic.
    fn write_off<T>(&self, result: thread::Result<T>) {
        let Err(payload) =
            result.and_then(|output| catch_unwind(AssertUnwindSafe(|| drop(output))))
        else {
            return;
        };
        let mut first = self.panic.lock();
        if first.is_none() {
            *first = Some(payload);
        } else {
            drop(first);
            unwind::discard(payload);
        }
    }
}

/// Carries one task's result to its handle.
pub(super) struct Parcel<T>(Mutex<Contents<T>>);

enum Contents<T> {
    Awaited,
    Delivered(thread::Result<T>),
    Closed,
}

trait Abandon {
    /// Writes off the result, now or when it comes.
    fn abandon(&self, ledger: &Ledger<'_>);
}

impl<T> Parcel<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Contents::Awaited))
    }

    pub(super) fn deliver(&self, result: thread::Result<T>, ledger: &Ledger<'_>) {
        let mut contents = self.0.lock();
        if let Contents::Awaited = *contents {
            *contents = Contents::Delivered(result);
        } else {
            drop(contents);
            ledger.write_off(result);
        }
    }

    pub(super) fn take(&self) -> Option<thread::Result<T>> {
        match mem::replace(&mut *self.0.lock(), Contents::Closed) {
            Contents::Delivered(result) => Some(result),
            Contents::Awaited | Contents::Closed => None,
        }
    }
}

impl<T> Abandon for Parcel<T> {
    fn abandon(&self, ledger: &Ledger<'_>) {
        if let Some(result) = self.take() {
            ledger.write_off(result);
        }
    }
}
