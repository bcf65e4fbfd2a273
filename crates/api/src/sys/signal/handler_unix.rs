//! Signal handlers, and listening to them.
//!
//! A handler may take no lock, so it only counts the signal and rings the [`relay`]'s bell. A runtime's
//! driver hears that, and wakes the listeners. A forked child installs handlers of its own.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::{io, mem, process};

use filch_scheduler::context;

use super::event::{Event, Listener};
use super::mask::{self, Recipient};
use super::relay::{self, Delivery};
use crate::sys::detached::{PerProcess, lock};

/// Every signal that has a handler of ours.
static EVENTS: PerProcess<Mutex<BTreeMap<c_int, Arc<Event>>>> = PerProcess::new();

/// Listens for one signal, on whichever runtime it is polled.
#[derive(Debug)]
pub(crate) struct Subscription {
    signal: c_int,
    listener: Listener,
    /// `None` in a simulation.
    delivery: Option<Delivery>,
    _recipient: Option<Recipient>,
}

pub(crate) fn listen_for_ctrl_c() -> io::Result<Subscription> {
    Subscription::new(libc::SIGINT)
}

impl Subscription {
    pub(crate) fn new(signal: c_int) -> io::Result<Subscription> {
        if signal_hook_registry::FORBIDDEN.contains(&signal) {
            let cause = "a process cannot go on after it, or cannot catch it";
            return Err(refusal(signal, io::ErrorKind::Other, &cause));
        }
        #[cfg(feature = "sim")]
        if crate::runtime::context::is_simulated() {
            return Ok(Subscription {
                signal,
                listener: super::simulated::listen(signal)?,
                delivery: None,
                _recipient: None,
            });
        }
        let runtime = context::with_current(|runtime| runtime.cloned());
        let local = runtime.as_ref().filter(|runtime| runtime.is_local());
        let mut listener = listen(signal)?;
        // On one thread, Tokio tells listeners of a signal only at the driver's next turn, so a program
        // can count on hearing one that came just before.
        if local.is_some_and(|runtime| relay::is_attached(runtime)) {
            listener.include_unnoticed();
        }
        let needs_recipient = local.is_none() && mask::is_blocked(signal);
        let recipient = needs_recipient.then(|| Recipient::start(signal));
        if let Some(runtime) = &runtime {
            // For a listener that is polled outside every runtime. After a failure, each poll tries again.
            let _ = relay::attach(runtime);
        }
        Ok(Subscription {
            signal,
            listener,
            delivery: Some(Delivery::default()),
            _recipient: (recipient.transpose())
                .map_err(|error| refusal(signal, error.kind(), &error))?,
        })
    }

    /// Waits for a signal not yet seen, and charges the budget. Several count as one.
    ///
    /// # Panics
    /// In a forked child, if it cannot listen there.
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.listener.is_inherited() {
            let fresh = Subscription::new(self.signal).unwrap_or_else(|error| panic!("{error}"));
            if mem::replace(self, fresh).listener.is_behind() {
                return Poll::Ready(());
            }
        }
        let outcome = self.listener.poll(cx);
        if let (Poll::Pending, Some(delivery)) = (outcome, &mut self.delivery) {
            delivery.ensure(cx.waker());
        }
        outcome
    }
}

/// Listens for `signal`, installing its handler if this is the first time. The listener is woken only if
/// it is given a [`Delivery`].
pub(crate) fn listen(signal: c_int) -> io::Result<Listener> {
    let mut events = lock(EVENTS.get());
    if let Some(event) = events.get(&signal) {
        return Ok(event.listen());
    }
    let event = Arc::<Event>::default();
    // Before the handler, so that no signal is caught with nobody to hear of it.
    let listener = event.listen();
    let (raised, bell, owner) = (event.clone(), relay::bell(), process::id());
    let handler = move || {
        raised.raise();
        // In a forked child the socket is the parent's, or its number has been used again.
        if process::id() == owner {
            bell.ring();
        }
    };
    // SAFETY: atomic operations, `getpid` and `write` are safe in a signal handler, and cannot panic.
    match unsafe { signal_hook_registry::register(signal, handler) } {
        Ok(_) => events.insert(signal, event),
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
            let cause = "there is no such signal";
            return Err(refusal(signal, io::ErrorKind::Other, &cause));
        }
        Err(error) => return Err(refusal(signal, error.kind(), &error)),
    };
    Ok(listener)
}

/// Calls `wake` on every signal's event, with no lock held.
pub(super) fn for_each_event(wake: fn(&Event)) {
    let events = Vec::from_iter(lock(EVENTS.get()).values().cloned());
    events.iter().for_each(|event| wake(event));
}

fn refusal(signal: c_int, kind: io::ErrorKind, cause: &dyn std::fmt::Display) -> io::Error {
    io::Error::new(kind, format!("cannot listen for signal {signal}: {cause}"))
}
