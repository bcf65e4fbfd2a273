//! The table of registered sources, which leads from an event's token to its readiness.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Waker;
use std::time::Duration;
use std::{io, mem};

use mio::{Events, Registry, Token};
use parking_lot::{Mutex, RwLock};
use slab::Slab;

use super::poller::EventQueue;
use super::source::Watch;
use crate::io::readiness::Readiness;
use crate::io::sleeper::Sleeper;
use crate::io::{Interest, Ready, shut_down_error};

/// A token is an index into the table in this many low bits, and a serial number in the rest, so
/// that an event still on its way for a removed source does not reach the slot's next tenant.
const INDEX_BITS: u32 = if usize::BITS >= 64 { 32 } else { 20 };
const INDEX_MASK: usize = (1 << INDEX_BITS) - 1;

/// For the driver's own descriptors, whose events only end the wait. No source has this index.
pub(super) const INTERNAL: Token = Token(INDEX_MASK);

#[derive(Default)]
pub(crate) struct Sources {
    /// Locked before `table`.
    queue: RwLock<Queue>,
    /// The queue, from its opening until a turn takes it.
    new_queue: Mutex<Option<EventQueue>>,
    /// Where turns wait until then.
    sleeper: Sleeper,
    on_open: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    table: Mutex<Table>,
    /// How many entries the table has. Written under its lock.
    ///
    /// Ordering: a hint. A stale answer only puts events off until a later turn.
    len: AtomicUsize,
    /// The queue that asynchronous operations report to. They keep its number, so it stays open after shutdown.
    #[cfg(target_os = "freebsd")]
    kqueue: std::sync::OnceLock<std::os::fd::OwnedFd>,
}

/// The OS's queue of events, as any thread can reach it.
#[derive(Default)]
enum Queue {
    /// Nothing has been registered yet.
    #[default]
    Unopened,
    Open(Registry, mio::Waker),
    ShutDown,
}

#[derive(Default)]
struct Table {
    slots: Slab<(Token, Arc<Readiness>)>,
    serial: usize,
    inserted: u64,
    events: u64,
}

/// The statistics of a driver's sources.
#[derive(Debug)]
pub struct IoCounts {
    /// Sources that have entered the table. One that the OS then refuses leaves it again at once.
    pub registered: u64,
    /// Those of them that have left it.
    pub deregistered: u64,
    /// Events for them.
    pub events: u64,
}

impl Sources {
    /// Calls `f` with the registry, which the first call opens. Shutdown waits for it.
    pub(crate) fn with_registry<R>(
        &self,
        f: impl FnOnce(&Registry) -> io::Result<R>,
    ) -> io::Result<R> {
        loop {
            match &*self.queue.read() {
                Queue::Unopened => {}
                Queue::Open(registry, _) => return f(registry),
                Queue::ShutDown => return Err(shut_down_error()),
            }
            self.open()?;
        }
    }

    #[cold]
    fn open(&self) -> io::Result<()> {
        let mut queue = self.queue.write();
        if let Queue::Unopened = *queue {
            let opened = EventQueue::open()?;
            let registry = opened.registry();
            *queue = Queue::Open(registry.try_clone()?, mio::Waker::new(registry, INTERNAL)?);
            *self.new_queue.lock() = Some(opened);
            self.sleeper.interrupt();
        }
        drop(queue);
        let hook = self.on_open.lock().take();
        hook.into_iter().for_each(|hook| hook());
        Ok(())
    }

    pub(crate) fn on_open(&self, hook: Box<dyn FnOnce() + Send>) {
        *self.on_open.lock() = Some(hook);
    }

    /// For a turn that has no queue. If there is none to take, this sleeps, at most until there is.
    pub(super) fn take_queue_or_sleep(&self, timeout: Option<Duration>) -> Option<EventQueue> {
        let take = || self.new_queue.lock().take();
        take().or_else(|| {
            self.sleeper.sleep(timeout);
            take()
        })
    }

    /// Ends the current wait, or else the next one.
    pub(crate) fn interrupt(&self) {
        match &*self.queue.read() {
            Queue::Unopened => self.sleeper.interrupt(),
            Queue::Open(_, waker) => waker.wake().expect("the runtime cannot wake its driver"),
            Queue::ShutDown => {}
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    #[inline]
    pub(crate) fn any(&self) -> bool {
        self.len() > 0
    }

    pub(super) fn add(
        &self,
        watch: &mut Watch,
        interest: Interest,
        readiness: &Arc<Readiness>,
    ) -> io::Result<Token> {
        self.with_registry(|registry| {
            let token = self.insert(readiness)?;
            let started =
                watch.with_mio(|source| registry.register(source, token, to_mio(interest)));
            started.inspect_err(|_| self.forget(token))?;
            Ok(token)
        })
    }

    /// Takes a token for events that somebody else asks the returned queue for. It must be given back to
    /// [`forget`](Self::forget).
    #[cfg(target_os = "freebsd")]
    pub(super) fn reserve(
        &self,
        readiness: &Arc<Readiness>,
    ) -> io::Result<(std::os::fd::BorrowedFd<'_>, Token)> {
        self.with_registry(|registry| {
            use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

            // SAFETY: the registry keeps it open. The oldest mio that we allow has no `AsFd`.
            let copy =
                unsafe { BorrowedFd::borrow_raw(registry.as_raw_fd()) }.try_clone_to_owned()?;
            Ok((
                self.kqueue.get_or_init(|| copy).as_fd(),
                self.insert(readiness)?,
            ))
        })
    }

    pub(super) fn remove(&self, watch: &mut Watch, token: Token) {
        if let Queue::Open(registry, _) = &*self.queue.read() {
            // If this fails, the events that still come match no token.
            let _ = watch.with_mio(|source| registry.deregister(source));
            self.forget(token);
        }
    }

    /// Passes on `events` in the order in which the OS gave them.
    pub(super) fn deliver(&self, events: &Events, woken: &mut Vec<Waker>) {
        let table = &mut *self.table.lock();
        for event in events {
            if let Some((token, readiness)) = table.slots.get(event.token().0 & INDEX_MASK)
                && *token == event.token()
            {
                readiness.deliver(states_of(event), woken);
                table.events += 1;
            }
        }
    }

    pub(crate) fn shut_down(&self, woken: &mut Vec<Waker>) {
        // Once the registry is gone, nothing enters or leaves the table.
        *self.queue.write() = Queue::ShutDown;
        *self.new_queue.lock() = None;
        let mut table = self.table.lock();
        for (_, (_, readiness)) in mem::take(&mut table.slots) {
            // With its wakers gone, dropping a readiness runs no user code.
            readiness.shut_down(woken);
        }
        self.len.store(0, Relaxed);
    }

    pub(crate) fn counts(&self) -> IoCounts {
        let table = self.table.lock();
        IoCounts {
            registered: table.inserted,
            deregistered: table.inserted - table.slots.len() as u64,
            events: table.events,
        }
    }

    /// That of the OS's queue, which this opens if need be.
    #[cfg(unix)]
    pub(crate) fn descriptor(&self) -> io::Result<std::os::fd::RawFd> {
        self.with_registry(|registry| Ok(std::os::fd::AsRawFd::as_raw_fd(registry)))
    }

    fn insert(&self, readiness: &Arc<Readiness>) -> io::Result<Token> {
        let mut table = self.table.lock();
        let index = table.slots.vacant_key();
        if index >= INTERNAL.0 {
            return Err(io::Error::other("too many descriptors in one runtime"));
        }
        table.inserted += 1;
        table.serial = table.serial.wrapping_add(1);
        let token = Token(table.serial << INDEX_BITS | index);
        table.slots.insert((token, readiness.clone()));
        self.len.store(table.slots.len(), Relaxed);
        Ok(token)
    }

    /// The caller holds another reference to the readiness, so no waker is dropped here. After a shutdown the
    /// table is empty, and this does nothing.
    pub(super) fn forget(&self, token: Token) {
        let mut table = self.table.lock();
        table.slots.try_remove(token.0 & INDEX_MASK);
        self.len.store(table.slots.len(), Relaxed);
    }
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
