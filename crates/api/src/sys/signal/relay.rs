//! Carries the news of a signal from its handler to its listeners, with no thread of its own.
//!
//! Handlers write to one socket, the [`Bell`]. Each runtime on which a listener has been made or polled
//! watches the other end through a [`Relay`], until it shuts down. Whichever relay reads the socket wakes
//! the listeners of all runtimes, so it does not matter that the others find it empty.
//!
//! A listener leaves its waker first, and then [makes sure](Delivery::ensure) of a relay. A relay that
//! ends leaves the table first, and then wakes every listener. So a listener that counted on it is polled
//! again, and finds another.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::num::NonZeroU64;
use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Wake, Waker};

use filch_driver::{Direction, Driver, Interest, Registration, Timer, TimerState};
use filch_scheduler::{Runtime, context};

use super::event::Event;
use super::handler::for_each_event;
use crate::runtime::context::default_runtime;
use crate::sys::backoff::Backoff;
use crate::sys::detached::{PerProcess, lock};

static BELL: PerProcess<Bell> = PerProcess::new();

/// By the id of their runtime.
static RELAYS: PerProcess<Mutex<BTreeMap<NonZeroU64, Arc<Relay>>>> = PerProcess::new();

/// Sees to it that one listener is woken.
#[derive(Debug, Default)]
pub(crate) struct Delivery {
    /// They take the place of a relay.
    pauses: Pauses,
}

impl Delivery {
    /// For a listener that has just left `waker`. If the process has no descriptors for a relay, the
    /// listener is woken after a pause instead, to look for itself.
    pub(crate) fn ensure(&mut self, waker: &Waker) {
        let is_outside = context::with_current(|runtime| runtime.is_none());
        if is_outside && lock(RELAYS.get()).values().any(|relay| relay.is_on_pool) {
            return;
        }
        on_a_live_runtime(|runtime| {
            self.pauses.timer = None;
            attach(runtime).is_ok() || self.pause_on(runtime, waker)
        });
    }

    /// Wakes `waker` after a pause, for a listener whose signal may never come.
    #[cfg(feature = "process")]
    pub(crate) fn pause(&mut self, waker: &Waker) {
        on_a_live_runtime(|runtime| self.pause_on(runtime, waker));
    }

    /// Returns `false` if the runtime has shut down.
    fn pause_on(&mut self, runtime: &Runtime, waker: &Waker) -> bool {
        let outcome = self.pauses.begin(runtime.driver(), waker);
        if let Poll::Ready(Ok(())) = outcome {
            waker.wake_by_ref();
        }
        !matches!(outcome, Poll::Ready(Err(_)))
    }
}

/// For whoever must look again and again, because no event can tell it.
#[derive(Debug, Default)]
pub(crate) struct Pauses {
    backoff: Backoff,
    timer: Option<Timer>,
}

impl Pauses {
    /// Has `waker` woken after the next pause, unless that is over already or the driver has shut down.
    pub(crate) fn begin(&mut self, driver: &Driver, waker: &Waker) -> Poll<io::Result<()>> {
        match driver.arm(0, driver.now() + self.backoff.next_pause(), waker.clone()) {
            Ok(timer) => {
                self.timer = Some(timer);
                Poll::Pending
            }
            Err((TimerState::ShutDown, _)) => Poll::Ready(Err(filch_driver::shut_down_error())),
            Err(_) => Poll::Ready(Ok(())),
        }
    }
}

// No user code runs under the driver's locks, so a panic leaves nothing half-changed.
impl UnwindSafe for Pauses {}
impl RefUnwindSafe for Pauses {}

/// Tries `succeeds` on the current runtime, and then on the default one.
fn on_a_live_runtime(mut succeeds: impl FnMut(&Runtime) -> bool) {
    let current = context::with_current(|runtime| runtime.cloned());
    if !current.is_some_and(|runtime| succeeds(&runtime)) {
        succeeds(default_runtime());
    }
}

pub(super) fn is_attached(runtime: &Runtime) -> bool {
    lock(RELAYS.get()).contains_key(&runtime.id())
}

/// Gives `runtime` a relay, unless it has one.
pub(super) fn attach(runtime: &Runtime) -> io::Result<()> {
    let mut relays = lock(RELAYS.get());
    if relays.contains_key(&runtime.id()) {
        return Ok(());
    }
    let relay = Arc::new(Relay {
        socket: (runtime.driver()).register(bell().open()?, Interest::READABLE)?,
        runtime: runtime.id(),
        is_on_pool: !runtime.is_local(),
    });
    relays.insert(runtime.id(), relay.clone());
    drop(relays);
    relay.wake();
    Ok(())
}

/// One runtime's watch on the bell. It is its own waker.
struct Relay {
    socket: Registration<&'static UnixStream>,
    runtime: NonZeroU64,
    /// A pool's driver is always turned, and that of a runtime of one thread only in `block_on`.
    is_on_pool: bool,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        let cx = &mut Context::from_waker(&waker);
        while let Poll::Ready(event) = self.socket.poll_ready(cx, Direction::Read) {
            let Ok(event) = event else {
                lock(RELAYS.get()).remove(&self.runtime);
                return for_each_event(Event::wake_all);
            };
            let mut socket: &UnixStream = self.socket.get_ref();
            let mut rings = [0; 256];
            match socket.read(&mut rings) {
                Ok(count @ 1..) => {
                    // A short read has emptied the socket.
                    if count < rings.len() {
                        self.socket.clear(event);
                    }
                    for_each_event(Event::wake);
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.socket.clear(event),
                broken => panic!("something closed the socket that carries signals: {broken:?}"),
            }
        }
    }
}

pub(super) fn bell() -> &'static Bell {
    BELL.get()
}

/// A pair of sockets, which the first relay opens and nobody closes.
pub(super) struct Bell {
    /// Negative until then.
    ///
    /// Ordering: sequentially consistent, as an event's count is. So if a handler finds no socket, the
    /// relay that reads the first ring sees what the handler counted.
    writer: AtomicI32,
    reader: OnceLock<UnixStream>,
}

impl Default for Bell {
    fn default() -> Bell {
        Bell {
            writer: AtomicI32::new(-1),
            reader: OnceLock::new(),
        }
    }
}

impl Bell {
    /// Safe in a signal handler. If the socket is full, a relay has yet to read it, and will then see
    /// what has changed.
    pub(super) fn ring(&self) {
        if let writer @ 0.. = self.writer.load(SeqCst) {
            // SAFETY: the buffer holds one byte and the descriptor is never closed.
            unsafe { libc::write(writer, [0u8].as_ptr().cast(), 1) };
        }
    }

    /// The end to read. The caller holds the lock of [`RELAYS`].
    fn open(&self) -> io::Result<&UnixStream> {
        if let Some(reader) = self.reader.get() {
            return Ok(reader);
        }
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        self.writer.store(writer.into_raw_fd(), SeqCst);
        // For the signals that came while there was no socket.
        self.ring();
        Ok(self.reader.get_or_init(|| reader))
    }
}
