//! A simulated network: what the kernels of several hosts, and the wires between them, would do.
//!
//! A `SimSocket` has the calls of a non-blocking socket, and reports readiness as the OS would.
//! What it sends becomes packets on the wire, each due after a latency that the seed decides.
//! Nothing moves by itself: whoever runs the simulation calls [`pass_time`](Network::pass_time).
//!
//! Where systems differ, the model follows Linux. It has no retransmission, keep-alive or time-out:
//! a stream's packets are never lost, only held.

mod address;
mod datagram;
mod error;
mod event;
mod kernel;
mod listener;
#[cfg(feature = "sockets")]
mod socket;
mod stream;
mod table;
mod wire;

use std::net::IpAddr;
use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;
use std::{fmt, mem};

use parking_lot::Mutex;

pub use self::address::{Address, HostId, Protocol};
pub use self::event::{Event, Happening};
use self::kernel::Kernel;
#[cfg(feature = "sockets")]
pub use self::socket::SimSocket;
use crate::decisions::Decisions;
use filch_driver::Driver;
use filch_driver::{NEVER, Nanos, nanos};

/// The network of one simulation. Clones refer to the same one.
#[derive(Clone)]
pub struct Network(Arc<Shared>);

struct Shared {
    clock: Driver,
    start: Nanos,
    kernel: Mutex<Kernel>,
}

impl Network {
    /// Makes a network with only [`HostId::MAIN`], whose time is that of `clock`.
    pub(crate) fn new(clock: Driver, seed: u64, decisions: Decisions) -> Network {
        Network(Arc::new(Shared {
            start: clock.reading(),
            clock,
            kernel: Mutex::new(Kernel::new(seed, decisions)),
        }))
    }

    /// Adds a host, unless there is no address left for it.
    pub fn add_host(&self) -> Option<(HostId, IpAddr)> {
        self.with(Kernel::add_host)
    }

    /// Closes a host's sockets as the death of its process would, and ends their connections.
    /// Until [`boot`](Self::boot), its new sockets are dead too.
    pub fn crash(&self, host: HostId) {
        self.with(|kernel| kernel.crash(host));
    }

    /// Lets a crashed host use the network again.
    pub fn boot(&self, host: HostId) {
        self.with(|kernel| kernel.boot(host));
    }

    /// Holds the packets from one host to another, those under way too.
    pub fn cut(&self, from: HostId, to: HostId) {
        self.with(|kernel| kernel.wire.cut(from, to));
    }

    /// Sends the held packets on their way again.
    pub fn heal(&self, from: HostId, to: HostId) {
        self.with(|kernel| kernel.wire.heal(from, to));
    }

    /// The pairs of hosts between which packets are held.
    pub fn cuts(&self) -> Vec<(HostId, HostId)> {
        self.0.kernel.lock().wire.cuts().collect()
    }

    /// Sets how long the packets sent from now on take. An empty range means its start.
    pub fn set_latency(&self, latency: Range<Duration>) {
        self.0.kernel.lock().wire.latency = nanos(latency.start)..nanos(latency.end);
    }

    /// Sets the share of datagrams that is lost, from 0 to 1.
    pub fn set_loss(&self, share: f64) {
        self.0.kernel.lock().wire.loss = share;
    }

    /// The time since the network was made.
    #[inline]
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.now())
    }

    /// Moves the clock to the next timer, or else to the next packet, which it delivers. Returns false
    /// if there is neither.
    ///
    /// Of the packets that are due as well, the seed decides how many follow at once, so that a reader
    /// finds them together or one by one.
    ///
    /// It goes no further than `deadline`, which counts as something that is due.
    pub fn pass_time(&self, deadline: Option<Nanos>) -> bool {
        let arrival = self.0.kernel.lock().wire.next_arrival();
        let arrival = arrival.map_or(deadline, |due| Some(due.min(deadline.unwrap_or(due))));
        let limit = arrival.map_or(NEVER, |due| due.saturating_add(self.0.start));
        if self.0.clock.advance_to_timer_or(limit) {
            return true;
        }
        arrival.inspect(|_| self.with(Kernel::deliver)).is_some()
    }

    /// How far [`pass_time`](Self::pass_time) would move the clock, if anything is due.
    pub(crate) fn time_to_next(&self, deadline: Option<Nanos>) -> Option<Duration> {
        let timer = Some(self.0.clock.next_timer()).filter(|due| *due != NEVER);
        let timer = timer.map(|due| due.saturating_sub(self.0.start));
        let arrival = self.0.kernel.lock().wire.next_arrival();
        let next = [timer, arrival, deadline].into_iter().flatten().min()?;
        Some(Duration::from_nanos(next.saturating_sub(self.now())))
    }

    /// Adds something that happened outside the network to its record.
    pub fn record(&self, host: HostId, what: Happening) {
        self.with(|kernel| kernel.record(host, what));
    }

    /// The latest events, oldest first.
    pub fn recent_events(&self) -> Vec<Event> {
        self.0.kernel.lock().events.iter().cloned().collect()
    }

    /// Fails every wait on a socket from here on.
    pub fn shut_down(&self) {
        self.with(Kernel::shut_down);
    }

    /// Runs `call` at the present time, and then wakes, outside the lock, those whom it concerned.
    fn with<R>(&self, call: impl FnOnce(&mut Kernel) -> R) -> R {
        let now = self.now();
        let mut kernel = self.0.kernel.lock();
        kernel.wire.now = now;
        let outcome = call(&mut kernel);
        // A lone waker leaves the list its allocation.
        if kernel.woken.len() > 1 {
            let woken = mem::take(&mut kernel.woken);
            drop(kernel);
            woken.into_iter().for_each(Waker::wake);
        } else if let Some(waker) = kernel.woken.pop() {
            drop(kernel);
            waker.wake();
        }
        outcome
    }

    #[inline]
    fn now(&self) -> Nanos {
        self.0.clock.reading() - self.0.start
    }
}

// No user code runs under the lock, so a panic leaves nothing half-changed.
impl std::panic::UnwindSafe for Network {}
impl std::panic::RefUnwindSafe for Network {}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").finish_non_exhaustive()
    }
}
