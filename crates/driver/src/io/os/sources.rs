//! The table of registered sources, which leads from an event's token to its readiness.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;
use std::{io, mem};

use mio::{Events, Registry, Token};
use parking_lot::{Mutex, RwLock};
use slab::Slab;

use super::source::Watch;
use crate::io::readiness::Readiness;
use crate::io::{Interest, Ready, shut_down_error};

/// A token is an index into the table in this many low bits, and a serial number in the rest, so
/// that an event still on its way for a removed source does not reach the slot's next tenant.
const INDEX_BITS: u32 = if usize::BITS >= 64 { 32 } else { 20 };
const INDEX_MASK: usize = (1 << INDEX_BITS) - 1;

/// For the driver's own descriptors, whose events only end the wait. No source has this index.
pub(super) const INTERNAL: Token = Token(INDEX_MASK);

#[derive(Default)]
pub(crate) struct Sources {
    /// `None` after shutdown and in a simulation. Locked before `table`.
    registry: RwLock<Option<Registry>>,
    table: Mutex<Table>,
    /// Whether the table has entries. Written under its lock.
    any: AtomicBool,
    /// The queue that asynchronous operations report to. They keep its number, so it stays open after
    /// shutdown. `None` in a simulation.
    #[cfg(target_os = "freebsd")]
    kqueue: Option<std::os::fd::OwnedFd>,
}

#[derive(Default)]
struct Table {
    slots: Slab<(Token, Arc<Readiness>)>,
    serial: usize,
}

impl Sources {
    pub(super) fn new(registry: &Registry) -> io::Result<Sources> {
        Ok(Sources {
            registry: RwLock::new(Some(registry.try_clone()?)),
            #[cfg(target_os = "freebsd")]
            kqueue: Some(descriptor_of(registry).try_clone_to_owned()?),
            ..Sources::default()
        })
    }

    #[inline]
    pub(crate) fn any(&self) -> bool {
        // Ordering: a hint. A stale answer only puts events off until a later turn.
        self.any.load(Relaxed)
    }

    pub(super) fn add(
        &self,
        watch: &mut Watch,
        interest: Interest,
        readiness: &Arc<Readiness>,
    ) -> io::Result<Token> {
        let registry = self.registry.read();
        let registry = registry.as_ref().ok_or_else(shut_down_error)?;
        let token = self.insert(readiness)?;
        let started = watch.with_mio(|source| registry.register(source, token, to_mio(interest)));
        started.inspect_err(|_| self.forget(token))?;
        Ok(token)
    }

    /// Takes a token for events that somebody else asks the returned queue for. It must be given back to
    /// [`forget`](Self::forget).
    #[cfg(target_os = "freebsd")]
    pub(super) fn reserve(
        &self,
        readiness: &Arc<Readiness>,
    ) -> io::Result<(std::os::fd::BorrowedFd<'_>, Token)> {
        let registry = self.registry.read();
        let kqueue = registry.as_ref().and(self.kqueue.as_ref());
        let kqueue = std::os::fd::AsFd::as_fd(kqueue.ok_or_else(shut_down_error)?);
        Ok((kqueue, self.insert(readiness)?))
    }

    /// Has a turn's wait end whenever `descriptor` becomes readable, for as long as it is open.
    #[cfg(target_os = "linux")]
    #[allow(dead_code, reason = "only builds that have the ring call it")]
    pub(crate) fn end_waits_on(&self, descriptor: std::os::fd::RawFd) -> io::Result<()> {
        let registry = self.registry.read();
        let source = &mut mio::unix::SourceFd(&descriptor);
        (registry.as_ref().ok_or_else(shut_down_error)?).register(
            source,
            INTERNAL,
            mio::Interest::READABLE,
        )
    }

    pub(super) fn remove(&self, watch: &mut Watch, token: Token) {
        if let Some(registry) = &*self.registry.read() {
            // If this fails, the events that still come match no token.
            let _ = watch.with_mio(|source| registry.deregister(source));
            self.forget(token);
        }
    }

    /// Passes on `events` in the order in which the OS gave them.
    pub(super) fn deliver(&self, events: &Events, woken: &mut Vec<Waker>) {
        let table = self.table.lock();
        for event in events {
            if let Some((token, readiness)) = table.slots.get(event.token().0 & INDEX_MASK)
                && *token == event.token()
            {
                readiness.deliver(states_of(event), woken);
            }
        }
    }

    pub(crate) fn shut_down(&self, woken: &mut Vec<Waker>) {
        // Once the registry is gone, nothing enters or leaves the table.
        drop(self.registry.write().take());
        let mut table = self.table.lock();
        for (_, (_, readiness)) in mem::take(&mut table.slots) {
            // With its wakers gone, dropping a readiness runs no user code.
            readiness.shut_down(woken);
        }
        self.any.store(false, Relaxed);
    }

    fn insert(&self, readiness: &Arc<Readiness>) -> io::Result<Token> {
        let mut table = self.table.lock();
        let index = table.slots.vacant_key();
        if index >= INTERNAL.0 {
            return Err(io::Error::other("too many descriptors in one runtime"));
        }
        table.serial = table.serial.wrapping_add(1);
        let token = Token(table.serial << INDEX_BITS | index);
        table.slots.insert((token, readiness.clone()));
        self.any.store(true, Relaxed);
        Ok(token)
    }

    /// The caller holds another reference to the readiness, so no waker is dropped here. After a shutdown the
    /// table is empty, and this does nothing.
    pub(super) fn forget(&self, token: Token) {
        let mut table = self.table.lock();
        table.slots.try_remove(token.0 & INDEX_MASK);
        self.any.store(!table.slots.is_empty(), Relaxed);
    }
}

/// The epoll or kqueue behind `registry`. The oldest mio that we allow has no `AsFd`.
#[cfg(any(all(target_os = "linux", not(miri)), target_os = "freebsd"))]
pub(super) fn descriptor_of(registry: &Registry) -> std::os::fd::BorrowedFd<'_> {
    use std::os::fd::{AsRawFd, BorrowedFd};

    // SAFETY: the registry keeps it open for as long as it is borrowed.
    unsafe { BorrowedFd::borrow_raw(registry.as_raw_fd()) }
}

fn states_of(event: &mio::event::Event) -> Ready {
    let when = |holds, state| if holds { state } else { Ready::EMPTY };
    let has_completed = cfg!(target_os = "freebsd") && (event.is_aio() || event.is_lio());
    when(event.is_readable() || has_completed, Ready::READABLE)
        | when(event.is_writable(), Ready::WRITABLE)
        | when(event.is_read_closed(), Ready::READ_CLOSED)
        | when(event.is_write_closed(), Ready::WRITE_CLOSED)
        | when(event.is_priority(), Ready::URGENT)
        | when(event.is_error(), Ready::ERROR)
}

fn to_mio(interest: Interest) -> mio::Interest {
    let parts = [
        (Interest::READABLE, mio::Interest::READABLE),
        (Interest::WRITABLE, mio::Interest::WRITABLE),
        #[cfg(any(target_os = "linux", target_os = "android"))]
        (Interest::PRIORITY, mio::Interest::PRIORITY),
    ];
    let wanted = parts
        .into_iter()
        .filter(|(ours, _)| interest.contains(*ours));
    // Errors are reported with any interest, but mio needs at least one.
    let wanted = wanted.map(|(_, theirs)| theirs).reduce(mio::Interest::add);
    wanted.unwrap_or(mio::Interest::READABLE)
}
