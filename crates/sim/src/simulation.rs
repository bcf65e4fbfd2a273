//! The state of one run, which the code under test reaches through a thread-local.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;
use std::sync::Arc;

use crate::network::{Happening, HostId, Network};
use crate::random::Rng;
use filch_core::{Finished, JoinHandle, Meta, TaskFailure, TaskRef};
use filch_driver::Driver;
use filch_scheduler::{Ready, Runtime};

use super::host::Machine;
use super::tasks::Tasks;
use super::timers::Timers;

thread_local! {
    static CURRENT: RefCell<Option<Rc<Simulation>>> = const { RefCell::new(None) };
}

/// One run. No `RefCell` here is borrowed while user code runs.
#[expect(missing_debug_implementations, reason = "internal")]
pub struct Simulation {
    /// Tells it from every other in the process.
    pub(super) serial: u64,
    pub(super) runtime: Arc<Runtime>,
    /// Its network, which also keeps its time.
    pub network: Network,
    pub(super) tasks: RefCell<Tasks>,
    pub(super) timers: RefCell<Timers>,
    pub(super) machines: RefCell<Vec<Machine>>,
    /// In lower case.
    names: RefCell<BTreeMap<String, IpAddr>>,
    /// That of the task being polled, or last polled.
    pub(super) host: Cell<HostId>,
    /// Tasks that panicked, with their hosts and messages.
    pub(super) panicked: RefCell<Vec<(TaskRef, HostId, String)>>,
    /// From now on tasks are left to the runtime, which drops them all.
    is_ending: Cell<bool>,
}

impl Simulation {
    pub(super) fn new(runtime: Arc<Runtime>, rng: &mut Rng) -> Simulation {
        let (driver, serial) = (runtime.driver().clone(), runtime.id().get());
        let main = Machine::new(serial, HostId::MAIN, "main");
        let names = [
            ("localhost", Ipv4Addr::LOCALHOST.into()),
            ("main", main.host.ip()),
        ];
        Simulation {
            serial,
            runtime,
            network: Network::new(driver, rng.any()),
            tasks: RefCell::new(Tasks::new(rng.fork())),
            timers: RefCell::new(Timers::new(rng.fork())),
            machines: RefCell::new(vec![main]),
            names: RefCell::new(names.map(|(name, ip)| (name.to_owned(), ip)).into()),
            host: Cell::new(HostId::MAIN),
            panicked: RefCell::default(),
            is_ending: Cell::new(false),
        }
    }

    /// Makes this the thread's simulation, until the guard is dropped.
    pub(super) fn enter(self: &Rc<Self>) -> impl Drop + use<> {
        let outer = CURRENT.replace(Some(self.clone()));
        scopeguard::guard((), |()| drop(CURRENT.replace(outer)))
    }

    /// The thread's simulation, for the public function `call`.
    #[track_caller]
    pub fn current(call: &str) -> Rc<Simulation> {
        match Simulation::try_current() {
            Ok(simulation) => simulation,
            Err(_) => panic!("`{call}` must be called inside a simulation"),
        }
    }

    /// The thread's simulation, or the error for a socket or a signal that is used outside it.
    pub fn try_current() -> io::Result<Rc<Simulation>> {
        let current = CURRENT.try_with(|current| current.borrow().clone());
        current.ok().flatten().ok_or_else(|| {
            let cause =
                "a simulation's network and signals exist only on its thread, while it runs";
            io::Error::new(io::ErrorKind::Unsupported, cause)
        })
    }

    /// The host of the task that is being polled.
    pub fn current_host(&self) -> HostId {
        self.host.get()
    }

    pub(super) fn driver(&self) -> &Driver {
        self.runtime.driver()
    }

    /// Adds an event to those that a failure's report lists.
    pub fn record(&self, host: HostId, what: impl Into<String>) {
        self.network.record(host, Happening::Other(what.into()));
    }

    #[track_caller]
    pub(super) fn new_machine(&self, name: &str) -> Machine {
        assert!(!name.is_empty(), "a host needs a name");
        assert!(
            self.resolve(name).is_none(),
            "there is a host named {name:?} already"
        );
        let (id, ip) =
            (self.network.add_host()).expect("there is no address left for another host");
        self.names.borrow_mut().insert(canonical(name), ip);
        Machine::new(self.serial, id, name)
    }

    /// The address of the host with this name.
    pub fn resolve(&self, name: &str) -> Option<IpAddr> {
        self.names.borrow().get(&canonical(name)).copied()
    }

    pub(super) fn spawn_on<F: Future + 'static>(
        &self,
        host: HostId,
        future: F,
        meta: Meta,
    ) -> JoinHandle<F::Output> {
        let spawned = self.as_host(host, || self.runtime.spawn_local(Box::pin(future), meta));
        spawned.expect("this is the simulation's thread")
    }

    /// Drops the host's tasks, and those that their destructors spawn.
    pub(super) fn kill_tasks(&self, host: HostId) {
        self.as_host(host, || {
            self.tasks.borrow_mut().crash(host);
            // A destructor may restart the host.
            while self.tasks.borrow().has_crashed(host) {
                self.collect_ready();
                let doomed = self.tasks.borrow_mut().take_ready(host);
                if doomed.is_empty() {
                    break;
                }
                doomed.into_iter().for_each(|task| self.cancel(task));
            }
        });
    }

    /// Ends the run: drops every task, and fails the sockets that outlive them.
    pub(super) fn shut_down(&self) {
        self.is_ending.set(true);
        let held = self.tasks.borrow_mut().take_all();
        held.into_iter().for_each(|task| self.cancel(task));
        self.runtime.shut_down(None);
        let programs = Vec::from_iter(
            self.machines
                .borrow_mut()
                .iter_mut()
                .map(|machine| machine.boot.take()),
        );
        drop(programs);
        self.network.shut_down();
    }

    pub(super) fn finished(&self, task: &mut Finished) {
        let reference = task.task();
        let id = reference.meta().id;
        if let Some(TaskFailure::Panicked(payload)) = task.failure() {
            let message = super::report::text(&***payload).to_owned();
            let host = self.tasks.borrow().host_of(id);
            self.panicked.borrow_mut().push((reference, host, message));
        }
        let _kept = self.tasks.borrow_mut().finished(id);
    }

    fn cancel(&self, ready: Ready) {
        if let Ready::Task(task) = ready {
            self.finished(&mut self.runtime.cancel_now(task));
        }
    }

    /// Runs `body` so that what it spawns and opens belongs to `host`.
    fn as_host<R>(&self, host: HostId, body: impl FnOnce() -> R) -> R {
        self.collect_ready();
        let outer = self.host.replace(host);
        let _restore = scopeguard::guard((), |()| {
            self.collect_ready();
            self.host.set(outer);
        });
        body()
    }

    fn collect_ready(&self) {
        if self.is_ending.get() {
            return;
        }
        // SAFETY: a simulation stays on its thread, and `shut_down` drops the tasks that it holds.
        let ready = std::iter::from_fn(|| unsafe { self.runtime.take_ready() });
        self.tasks.borrow_mut().arrive(ready, self.host.get());
    }
}

/// As in DNS, letter case and a final dot do not count.
fn canonical(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_lowercase()
}
