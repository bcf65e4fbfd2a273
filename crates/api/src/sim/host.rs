//! The machines of a simulation, and what can befall them.

use std::fmt;
use std::net::IpAddr;

#[cfg(feature = "signal")]
use crate::sys::signal::simulated;
use crate::task::JoinHandle;

/// A simulated machine, which runs one program.
///
/// It has a name, an address, its own ports and loopback, and its own signals. A task belongs to
/// the host that spawned it, and a socket to the host whose task made it. Hosts share the process's
/// memory and clock. What must survive a crash goes on its [`disk`](Self::disk), or in whatever `boot` captures.
///
/// Clones refer to the same host. All methods but `name` and `ip` panic outside its simulation, and all
/// but those and `disk` panic in a thread or a blocking job that has one.
///
/// # Examples
///
/// ```
/// use std::{cell::Cell, rc::Rc};
///
/// use filch::sim::{self, Host};
/// use filch::time::{Duration, sleep};
///
/// sim::run(0, async {
///     let boots = Rc::new(Cell::new(0));
///     let disk = boots.clone();
///     let db = Host::start("db", move || {
///         disk.set(disk.get() + 1);
///         async { assert_eq!(Host::current().name(), "db") }
///     });
///     sleep(Duration::from_secs(1)).await;
///     db.crash();
///     db.restart();
///     sleep(Duration::from_secs(1)).await;
///     assert_eq!(boots.get(), 2);
/// })?;
/// # Ok::<(), sim::Failure>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Host(pub(crate) filch_sim::Host);

impl Host {
    /// Adds a host, and spawns on it a task that calls `boot` and runs the future. The same is done
    /// after each [`restart`](Self::restart). The host stays up when that task ends.
    ///
    /// The task is not yet started when this returns, so a client may find nobody listening. Let it
    /// try again, or sleep first.
    ///
    /// # Panics
    ///
    /// Outside a simulation, and if `name` is empty or taken. Letter case does not count, and
    /// `localhost` and `main` are always taken.
    #[track_caller]
    pub fn start<F>(name: &str, boot: impl Fn() -> F + 'static) -> Host
    where
        F: Future<Output = ()> + 'static,
    {
        Host(filch_sim::Host::start(name, boot))
    }

    /// The host of the calling task. The main future has one of its own, named `main`.
    ///
    /// # Panics
    ///
    /// Outside a simulation.
    #[track_caller]
    pub fn current() -> Host {
        Host(filch_sim::Host::current())
    }

    /// Its name, which resolves to [`ip`](Self::ip).
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Its address: in 192.0.2.0/24, or after 254 hosts in 198.18.0.0/15. Both are reserved for tests.
    pub fn ip(&self) -> IpAddr {
        self.0.ip()
    }

    /// Spawns a task on this host. If the host crashes or has crashed, the task is cancelled.
    #[track_caller]
    pub fn spawn<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        JoinHandle(self.0.spawn(future))
    }

    /// Kills the host's program, as `kill -9` would.
    ///
    /// Its tasks have been dropped when this returns, and nothing that their destructors do reaches
    /// the network. What it had written before still arrives, and then each connection is reset
    /// or ends cleanly, as the seed decides. New ones are refused. For a machine that falls silent, partition it first.
    ///
    /// Where threads are simulated, its own run on, but they and its destructors can change no file. What it
    /// has written stays, synced or not. A task that crashes its own host runs on to its next `.await` that waits.
    ///
    /// # Panics
    ///
    /// For the main future's host.
    #[track_caller]
    pub fn crash(&self) {
        self.0.crash();
    }

    /// Crashes the host, and has its disk lose or tear what was not synced, as the seed decides.
    ///
    /// # Panics
    ///
    /// For the main future's host.
    #[track_caller]
    pub fn power_off(&self) {
        self.0.power_off();
    }

    /// The host's disk, which is made at the first call.
    ///
    /// # Panics
    ///
    /// Without the feature `sim-libc`, and anywhere but on Linux 5.11 or later, on x86-64 with glibc.
    #[track_caller]
    pub fn disk(&self) -> super::Disk {
        super::Disk(self.0.disk())
    }

    /// Boots the host afresh, after crashing it if it is up.
    ///
    /// # Panics
    ///
    /// For the main future's host.
    #[track_caller]
    pub fn restart(&self) {
        self.0.restart();
    }

    /// Freezes the host's tasks and threads, as `SIGSTOP` or a long garbage collection would, while time goes
    /// on. Its connections are still made and its buffers still fill.
    ///
    /// A crash ends the pause. A task that pauses its own host runs on to its next `.await` that
    /// waits.
    #[track_caller]
    pub fn pause(&self) {
        self.0.pause();
    }

    /// Ends a [`pause`](Self::pause). The timers that have become due meanwhile fire together.
    #[track_caller]
    pub fn resume(&self) {
        self.0.resume();
    }

    /// Sends the host what [`signal::ctrl_c`](crate::signal::ctrl_c) waits for.
    ///
    /// If the host has not listened for a signal since it booted, that is kept until it does.
    #[cfg(feature = "signal")]
    #[track_caller]
    pub fn ctrl_c(&self) {
        simulated::send(&self.0, simulated::CTRL_C);
    }

    /// Sends the host a signal, as [`ctrl_c`](Self::ctrl_c) does. None has a default action.
    #[cfg(all(unix, feature = "signal"))]
    #[track_caller]
    pub fn signal(&self, kind: crate::signal::unix::SignalKind) {
        simulated::send(&self.0, kind.as_raw_value());
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
