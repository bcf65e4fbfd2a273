//! Noticing an exit through `SIGCHLD`, which does not say whose it was.
//!
//! At each signal, a runtime's relay asks after every watched child, and wakes only the waiters of
//! those that have exited.

use std::process::Child;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Wake, Waker};
use std::{io, mem, ptr};

use crate::sys::detached::lock;
use crate::sys::signal::event::Listener;
use crate::sys::signal::relay::Delivery;
use crate::sys::signal::{handler, mask};

/// Catches `SIGCHLD` if it is set to have the system reap children, which discards their statuses.
pub(super) fn keep_statuses() -> io::Result<()> {
    // SAFETY: all zeroes is a valid `sigaction`, and with a null action the call only reads.
    let current = unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGCHLD, ptr::null(), &mut current);
        current
    };
    if current.sa_sigaction == libc::SIG_IGN || current.sa_flags & libc::SA_NOCLDWAIT != 0 {
        handler::listen(libc::SIGCHLD)?;
    }
    Ok(())
}

#[derive(Debug)]
pub(super) struct Sigchld {
    filter: Arc<Filter>,
    delivery: Delivery,
}

/// The waker that the listener holds. It passes a wake-up on if the child has exited.
#[derive(Debug)]
struct Filter {
    child: u32,
    /// `None` once the watch has been dropped.
    listener: Mutex<Option<Listener>>,
    waiter: Mutex<Option<Waker>>,
}

impl Sigchld {
    pub(super) fn new(child: &Child) -> io::Result<Sigchld> {
        let filter = Arc::new(Filter {
            child: child.id(),
            listener: Mutex::new(Some(handler::listen(libc::SIGCHLD)?)),
            waiter: Mutex::new(None),
        });
        let delivery = Delivery::default();
        Ok(Sigchld { filter, delivery })
    }

    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<()> {
        let clone = waker.clone();
        // Bound, so that the waker is dropped after the lock is released.
        let _stale = lock(&self.filter.waiter).replace(clone);
        let outcome = self.filter.poll();
        match outcome {
            Poll::Pending if mask::is_blocked(libc::SIGCHLD) => self.delivery.pause(waker),
            Poll::Pending => self.delivery.ensure(waker),
            Poll::Ready(()) => {}
        }
        outcome
    }
}

impl Drop for Sigchld {
    fn drop(&mut self) {
        // The listener holds the filter, which holds the listener.
        let _listener = lock(&self.filter.listener).take();
        let _waiter = lock(&self.filter.waiter).take();
    }
}

impl Filter {
    fn poll(self: &Arc<Self>) -> Poll<()> {
        let waker = Waker::from(self.clone());
        let mut listener = lock(&self.listener);
        while let Some(listener) = &mut *listener
            && !has_exited(self.child)
        {
            if listener.poll_uncharged(&waker).is_pending() {
                return Poll::Pending;
            }
        }
        Poll::Ready(())
    }
}

impl Wake for Filter {
    fn wake(self: Arc<Self>) {
        // A wake with no signal says that a relay has ended, and the waiter may need another.
        let has_signal = (lock(&self.listener).as_ref()).is_some_and(Listener::is_behind);
        if !has_signal || self.poll().is_ready() {
            let waiter = lock(&self.waiter).take();
            waiter.into_iter().for_each(Waker::wake);
        }
    }
}

/// Whether a wait for the child would end at once. It is not reaped.
pub(super) fn has_exited(child: u32) -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: all zeroes is a valid `siginfo_t`.
    let mut info: libc::siginfo_t = unsafe { mem::zeroed() };
    // SAFETY: the pointer is to a live `siginfo_t`.
    let failed = unsafe { libc::waitid(libc::P_PID, child as libc::id_t, &mut info, options) } != 0;
    failed || [libc::CLD_EXITED, libc::CLD_KILLED, libc::CLD_DUMPED].contains(&info.si_code)
}
