//! The part of a run's state that is `Send` and `Sync`, and who is acting in it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::net::{IpAddr, Ipv4Addr};
use std::panic::{self, Location};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Once};
use std::{io, thread};

use filch_core::sync::plain::AtomicU64;
use filch_core::{Id, TaskRef};
use filch_scheduler::Runtime;
use parking_lot::Mutex;

use crate::decisions::{Decisions, Kind, subject};
use crate::network::{Happening, HostId, Network};
use crate::random::Rng;
use crate::run::Plan;
use crate::threads::Threads;
use crate::timers::Timers;
use crate::{Disk, Host};

thread_local! {
    /// It has no destructor, since a thread stays in its world while the others run.
    static CURRENT: ManuallyDrop<RefCell<Option<Arc<World>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
    /// Whether the code that is running belongs to a host that has crashed since it began.
    pub(crate) static IS_DEAD: Cell<bool> = const { Cell::new(false) };
    /// Whether a call has failed for that reason, which may well make that code panic.
    pub(crate) static WAS_REFUSED: Cell<bool> = const { Cell::new(false) };
    /// The host whose code this thread is running, or last ran.
    pub(crate) static HOST: Cell<HostId> = const { Cell::new(HostId::MAIN) };
}

/// The hosts, network, clock and chance of one run.
#[expect(missing_debug_implementations, reason = "internal")]
pub struct World {
    /// Tells it from every other in the process.
    pub(crate) serial: u64,
    pub(crate) plan: Plan,
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) decisions: Decisions,
    /// Its network, which also keeps its time.
    pub network: Network,
    pub(crate) timers: Mutex<Timers>,
    pub(crate) hosts: Mutex<Vec<Host>>,
    /// Whether system calls are trapped, which threads and disks need.
    pub(crate) has_traps: bool,
    pub(crate) threads: Arc<Threads>,
    /// Ordering: none; the threads that use it take turns.
    pub(crate) has_started_process: AtomicBool,
    /// Those of the hosts that have asked for theirs.
    pub(crate) disks: Mutex<BTreeMap<HostId, Disk>>,
    /// Until the executor takes them, with their hosts and messages.
    pub(crate) panicked_jobs: Mutex<Vec<(TaskRef, HostId, String)>>,
    /// In lower case.
    names: Mutex<BTreeMap<String, IpAddr>>,
    /// Apart from `branches`, so that a test's inputs stay the same while its run is shrunk.
    inputs: Mutex<Rng>,
    branches: Mutex<Rng>,
    /// The polls so far, and the number of the id that the latest is of, or zero for the main future.
    ///
    /// Ordering: none. Only the watchdog reads them, once a second.
    pub(crate) polls: AtomicU64,
    pub(crate) running: AtomicU64,
    /// As `polls`, but the turns of threads do not count. Ordering: none; only the executor uses it.
    pub(crate) own_polls: AtomicU64,
}

impl World {
    pub(crate) fn new(runtime: Arc<Runtime>, plan: &Plan, has_traps: bool, rng: &mut Rng) -> World {
        let (driver, serial) = (runtime.driver().clone(), runtime.id().get());
        let main = Host::new(serial, HostId::MAIN, "main");
        let names = [
            ("localhost", Ipv4Addr::LOCALHOST.into()),
            ("main", main.ip()),
        ];
        let decisions = Decisions::new(&plan.source, plan.explains);
        World {
            serial,
            plan: plan.clone(),
            runtime,
            inputs: Mutex::new(rng.fork()),
            network: Network::new(driver, rng.any(), decisions.clone()),
            timers: Mutex::new(Timers::new(rng.fork())),
            branches: Mutex::new(rng.fork()),
            decisions,
            hosts: Mutex::new(vec![main]),
            names: Mutex::new(names.map(|(name, ip)| (name.to_owned(), ip)).into()),
            polls: AtomicU64::new(0),
            running: AtomicU64::new(0),
            own_polls: AtomicU64::new(0),
            has_traps,
            has_started_process: AtomicBool::new(false),
            threads: Arc::new(Threads::new(Rng::with_seed(!plan.seed))),
            disks: Mutex::default(),
            panicked_jobs: Mutex::default(),
        }
    }

    /// Makes this the thread's world, until the guard is dropped.
    pub(crate) fn enter(self: &Arc<Self>) -> impl Drop + use<> {
        let outer = (
            replace_current(Some(self.clone())),
            HOST.replace(HostId::MAIN),
        );
        let (thread, is_dead) = (crate::threads::THIS.take(), IS_DEAD.take());
        scopeguard::guard(outer, move |(world, host)| {
            HOST.set(host);
            IS_DEAD.set(is_dead);
            WAS_REFUSED.set(false);
            crate::threads::THIS.set(thread);
            drop(replace_current(world));
        })
    }

    /// Calls `f` with the thread's world, if it has one. `f` must run no user code.
    #[inline]
    pub(crate) fn with<R>(f: impl FnOnce(&Arc<World>) -> R) -> Option<R> {
        CURRENT.with(|current| current.try_borrow().ok()?.as_ref().map(f))
    }

    /// The thread's world, for the public function `call`.
    #[track_caller]
    pub fn current(call: &str) -> Arc<World> {
        match World::try_current() {
            Ok(world) => world,
            Err(_) => panic!("`{call}` must be called inside a simulation"),
        }
    }

    /// The thread's world, or the error for a socket or a signal that is used outside it.
    pub fn try_current() -> io::Result<Arc<World>> {
        World::with(Arc::clone).ok_or_else(outside)
    }

    /// The host whose code is running.
    pub fn current_host(&self) -> HostId {
        HOST.get()
    }

    /// The host that a new socket belongs to. Code that has outlived a crash of its host gets none.
    pub fn host_for_socket(&self) -> io::Result<HostId> {
        match IS_DEAD.get() {
            true => Err(io::Error::new(
                io::ErrorKind::ConnectionAborted,
                "the host has crashed",
            )),
            false => Ok(HOST.get()),
        }
    }

    /// Adds an event to those that a failure's report lists.
    pub fn record(&self, host: HostId, what: impl Into<String>) {
        self.network.record(host, Happening::Other(what.into()));
    }

    /// Whether a fault that the test asks for is to happen, which it always is until the run is shrunk. If so,
    /// it is recorded as an event.
    #[track_caller]
    pub fn allows_fault(&self, host: &Host, what: &str) -> bool {
        self.allows_fault_if(true, host, what)
    }

    /// The same, for a call that is a fault only if `is_fault`.
    #[track_caller]
    pub(crate) fn allows_fault_if(&self, is_fault: bool, host: &Host, what: &str) -> bool {
        let at = Location::caller();
        let describe = || format!("{} {what}, at {at}", host.name().escape_debug());
        let happens = (self.decisions).happens((Kind::FAULT, at.line()), || is_fault, describe);
        if happens && is_fault {
            self.record(host.id, what);
        }
        happens && is_fault
    }

    #[track_caller]
    pub(crate) fn add_host(&self, name: &str) -> Host {
        assert!(!name.is_empty(), "a host needs a name");
        assert!(
            self.resolve(name).is_none(),
            "there is a host named {name:?} already"
        );
        let (id, ip) =
            (self.network.add_host()).expect("there is no address left for another host");
        self.names.lock().insert(canonical(name), ip);
        let host = Host::new(self.serial, id, name);
        self.hosts.lock().push(host.clone());
        host
    }

    /// The address of the host with this name.
    pub fn resolve(&self, name: &str) -> Option<IpAddr> {
        self.names.lock().get(&canonical(name)).copied()
    }

    pub(crate) fn remove_disks(&self) {
        let disks = self.disks.lock().clone();
        disks.values().for_each(Disk::remove);
    }
}

pub(crate) fn outside() -> io::Error {
    let cause = "a simulation's network and signals exist only on its thread, while it runs";
    io::Error::new(io::ErrorKind::Unsupported, cause)
}

/// Sets this thread's world. While that is being read it stays, and is leaked.
pub(crate) fn replace_current(world: Option<Arc<World>>) -> Option<Arc<World>> {
    CURRENT.with(|current| std::mem::replace(&mut *current.try_borrow_mut().ok()?, world))
}

/// Has a task that is about to be spawned run on a thread of its own, if the simulation has threads.
pub fn mark_as_job(id: Id) {
    World::with(|world| world.has_traps.then(|| world.threads.add_job(id)));
}

/// Whether this thread belongs to a simulation.
pub fn is_simulated() -> bool {
    World::with(|_| ()).is_some()
}

/// A number that the seed decides, for a test's inputs, or `None` outside a simulation.
pub fn try_input() -> Option<u64> {
    World::with(|world| world.inputs.lock().any())
}

/// A number that the seed decides, for the first branch of a `select!`, or `None` outside a simulation.
pub fn try_random() -> Option<u64> {
    World::with(|world| {
        let task = filch_core::current::id();
        let describe = |_| {
            let who = task.map_or("the main future".to_owned(), |id| format!("task {id}"));
            format!("a `select!` of {who} starts at another branch than its first")
        };
        let about = (Kind::BRANCH, task.map_or(0, subject));
        let number = (world.decisions).take(about, || world.branches.lock().any(), describe);
        if number != 0 {
            world.decisions.locate_latest(Kind::BRANCH);
        }
        number
    })
}

/// Wraps the process's panic hook, once, so that it skips the panics of runs that only repeat another, and
/// those of dead hosts.
pub(crate) fn allow_quiet_panics() {
    static WRAPPED: Once = Once::new();
    if !thread::panicking() {
        WRAPPED.call_once(|| {
            let show = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                if !WAS_REFUSED.get() && World::with(|world| world.plan.is_quiet) != Some(true) {
                    show(panic);
                }
            }));
        });
    }
}

/// As in DNS, letter case and a final dot do not count.
fn canonical(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_lowercase()
}
