//! The signals of a simulated host. They come from the test, never from the OS.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use filch_sim::{Host, Simulation};

use super::event::{Event, Listener};

/// The number by which a platform's handler knows Ctrl-C.
#[cfg(unix)]
pub(crate) const CTRL_C: i32 = libc::SIGINT;
#[cfg(windows)]
pub(crate) const CTRL_C: i32 = windows_sys::Win32::System::Console::CTRL_C_EVENT as i32;

#[derive(Default)]
struct Signals(RefCell<BTreeMap<i32, State>>);

enum State {
    /// It was sent before anybody listened.
    Pending,
    Heard(Arc<Event>),
}

/// Listens for a signal to the current host.
pub(super) fn listen(signal: i32) -> io::Result<Listener> {
    Simulation::try_current()?;
    let signals = Host::current().until_reboot::<Signals>();
    let mut signals = signals.0.borrow_mut();
    if let Some(State::Heard(event)) = signals.get(&signal) {
        return Ok(event.listen());
    }
    let event = Arc::<Event>::default();
    let listener = event.listen();
    if let Some(State::Pending) = signals.insert(signal, State::Heard(event.clone())) {
        event.raise();
    }
    Ok(listener)
}

#[track_caller]
pub(crate) fn send(host: &Host, signal: i32) {
    host.simulation()
        .record(host.id, format!("gets signal {signal}"));
    let signals = host.until_reboot::<Signals>();
    let mut signals = signals.0.borrow_mut();
    if let State::Heard(event) = signals.entry(signal).or_insert(State::Pending) {
        let event = event.clone();
        drop(signals);
        event.raise();
        event.wake();
    }
}
