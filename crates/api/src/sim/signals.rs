//! The signals of a simulated host. They come from the test, never from the OS.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use filch_driver::network::HostId;

use super::Simulation;
use crate::signal::event::{Event, Listener};

/// The number by which a platform's handler knows Ctrl-C.
pub(super) const CTRL_C: i32 = cfg_select! {
    unix => libc::SIGINT,
    _ => windows_sys::Win32::System::Console::CTRL_C_EVENT as i32,
};

#[derive(Default)]
pub(super) struct Signals(BTreeMap<i32, State>);

enum State {
    /// It was sent before anybody listened.
    Pending,
    Heard(Arc<Event>),
}

/// Listens for a signal to the current host.
pub(crate) fn listen(signal: i32) -> io::Result<Listener> {
    let simulation = Simulation::try_current()?;
    let signals = &mut simulation.machines.borrow_mut()[simulation.current_host().0]
        .signals
        .0;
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

pub(super) fn send(simulation: &Simulation, host: HostId, signal: i32) {
    simulation.record(host, format!("gets signal {signal}"));
    let mut machines = simulation.machines.borrow_mut();
    if let State::Heard(event) = machines[host.0]
        .signals
        .0
        .entry(signal)
        .or_insert(State::Pending)
    {
        let event = event.clone();
        drop(machines);
        event.raise();
        event.wake();
    }
}
