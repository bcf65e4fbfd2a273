//! The machines of a simulation, and what can befall them.

use std::fmt;
use std::net::IpAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use filch_core::Meta;
use filch_driver::network::HostId;

use super::Simulation;
use crate::task::JoinHandle;

/// A simulated machine, which runs one program.
///
/// It has a name, an address, its own ports and loopback, and its own signals. A task belongs to
/// the host that spawned it, and a socket to the host whose task made it. Hosts share the process's
/// memory, files and clock, so what must survive a crash can be kept in whatever `boot` captures.
///
/// Clones refer to the same host. All methods but `name` and `ip` panic outside its simulation.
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
#[derive(Clone, PartialEq, Eq)]
pub struct Host {
    /// The [`Simulation::serial`] of its simulation.
    simulation: u64,
    pub(super) id: HostId,
    name: Arc<str>,
    ip: IpAddr,
}

/// What the simulation knows of a host, besides its tasks and sockets.
pub(super) struct Machine {
    pub(super) host: Host,
    /// The main host has none.
    pub(super) boot: Option<(Boot, &'static std::panic::Location<'static>)>,
    #[cfg(feature = "io")]
    pub(super) signals: super::signals::Signals,
}

type Boot = Rc<dyn Fn() -> Pin<Box<dyn Future<Output = ()>>>>;

impl Machine {
    pub(super) fn new(simulation: u64, id: HostId, name: &str) -> Machine {
        let ip = id.ip().expect("the network has given it an address");
        Machine {
            host: Host {
                simulation,
                id,
                name: name.into(),
                ip,
            },
            boot: None,
            #[cfg(feature = "io")]
            signals: Default::default(),
        }
    }
}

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
        let simulation = Simulation::current("sim::Host::start");
        let boot: Boot = Rc::new(move || Box::pin(boot()));
        let mut machine = simulation.new_machine(name.trim());
        machine.boot = Some((boot, std::panic::Location::caller()));
        let host = machine.host.clone();
        simulation.machines.borrow_mut().push(machine);
        host.boot(&simulation);
        host
    }

    /// The host of the calling task. The main future has one of its own, named `main`.
    ///
    /// # Panics
    ///
    /// Outside a simulation.
    #[track_caller]
    pub fn current() -> Host {
        let simulation = Simulation::current("sim::Host::current");
        simulation.machines.borrow()[simulation.current_host().0]
            .host
            .clone()
    }

    /// Its name, which resolves to [`ip`](Self::ip).
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its address: in 192.0.2.0/24, or after 254 hosts in 198.18.0.0/15. Both are reserved for tests.
    pub fn ip(&self) -> IpAddr {
        self.ip
    }

    /// Spawns a task on this host. If the host crashes or has crashed, the task is cancelled.
    #[track_caller]
    pub fn spawn<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        self.simulation().spawn_on(self.id, future, Meta::plain())
    }

    /// Kills the host's program, as `kill -9` would.
    ///
    /// Its tasks have been dropped when this returns, and nothing that their destructors do reaches
    /// the network. What it had written before still arrives, and then its connections are reset.
    /// New ones are refused. For a machine that falls silent, partition it first.
    ///
    /// A task that crashes its own host runs on to its next `.await` that waits.
    ///
    /// # Panics
    ///
    /// For the main future's host.
    #[track_caller]
    pub fn crash(&self) {
        let simulation = self.simulation();
        assert!(
            self.id != HostId::MAIN,
            "the main future's host cannot crash or restart"
        );
        if !simulation.tasks.borrow().has_crashed(self.id) {
            simulation.record(self.id, "crashes");
            simulation.network.crash(self.id);
            simulation.kill_tasks(self.id);
        }
    }

    /// Boots the host afresh, after crashing it if it is up.
    ///
    /// # Panics
    ///
    /// For the main future's host.
    #[track_caller]
    pub fn restart(&self) {
        self.crash();
        self.boot(&self.simulation());
    }

    /// Freezes the host's tasks, as `SIGSTOP` or a long garbage collection would, while time goes
    /// on. Its connections are still made and its buffers still fill.
    ///
    /// A crash ends the pause. A task that pauses its own host runs on to its next `.await` that
    /// waits.
    #[track_caller]
    pub fn pause(&self) {
        let simulation = self.simulation();
        simulation.record(self.id, "is paused");
        simulation.tasks.borrow_mut().pause(self.id);
    }

    /// Ends a [`pause`](Self::pause). The timers that have become due meanwhile fire together.
    #[track_caller]
    pub fn resume(&self) {
        let simulation = self.simulation();
        simulation.record(self.id, "resumes");
        simulation.tasks.borrow_mut().resume(self.id);
    }

    /// Sends the host what [`signal::ctrl_c`](crate::signal::ctrl_c) waits for.
    ///
    /// If the host has not listened for a signal since it booted, that is kept until it does.
    #[cfg(feature = "io")]
    #[track_caller]
    pub fn ctrl_c(&self) {
        super::signals::send(&self.simulation(), self.id, super::signals::CTRL_C);
    }

    /// Sends the host a signal, as [`ctrl_c`](Self::ctrl_c) does. None has a default action.
    #[cfg(all(unix, feature = "io"))]
    #[track_caller]
    pub fn signal(&self, kind: crate::signal::unix::SignalKind) {
        super::signals::send(&self.simulation(), self.id, kind.as_raw_value());
    }

    fn boot(&self, simulation: &Simulation) {
        simulation.record(self.id, "boots");
        simulation.network.boot(self.id);
        simulation.tasks.borrow_mut().boot(self.id);
        #[cfg(feature = "io")]
        let _earlier = std::mem::take(&mut simulation.machines.borrow_mut()[self.id.0].signals);
        let boot = simulation.machines.borrow()[self.id.0].boot.clone();
        let (boot, location) = boot.expect("only the main host has no program");
        let meta = Meta::unlabelled(Meta::plain().id, location);
        simulation.spawn_on(self.id, async move { boot().await }, meta);
    }

    #[track_caller]
    pub(super) fn simulation(&self) -> Rc<Simulation> {
        match Simulation::try_current() {
            Ok(simulation) if simulation.serial == self.simulation => simulation,
            _ => panic!("the host {:?} is used outside its simulation", self.name),
        }
    }
}

impl std::hash::Hash for Host {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        // Not the serial, which the seed does not decide.
        self.ip.hash(state);
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Host")
            .field(&self.name)
            .field(&self.ip)
            .finish()
    }
}
