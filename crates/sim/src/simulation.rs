//! The part of a run's state that stays on its own thread: the tasks, and the programs of its hosts.

use std::cell::{Cell, OnceCell, RefCell};
use std::io;
use std::ops::Deref;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;

use filch_core::{Finished, JoinHandle, Meta, TaskFailure, TaskRef};
use filch_scheduler::{Ready, Runtime};

use crate::director::Progress;
use crate::host::Machine;
use crate::network::HostId;
use crate::random::Rng;
use crate::run::Plan;
use crate::tasks::Tasks;
use crate::world::{self, HOST, IS_DEAD, WAS_REFUSED, World};

thread_local! {
    static CURRENT: RefCell<Option<Rc<Simulation>>> = const { RefCell::new(None) };
}

/// One run. No `RefCell` here is borrowed while user code runs.
#[expect(missing_debug_implementations, reason = "internal")]
pub struct Simulation {
    pub(super) world: Arc<World>,
    pub(super) progress: RefCell<Progress>,
    pub(super) tasks: RefCell<Tasks>,
    pub(super) machines: RefCell<Vec<Machine>>,
    /// Tasks that panicked, with their hosts and messages.
    pub(super) panicked: RefCell<Vec<(TaskRef, HostId, String)>>,
    /// Polls the main future. It is there while `direct` runs, but for the time of such a poll.
    pub(super) poll_main: Cell<Option<NonNull<dyn FnMut()>>>,
    /// Whether the main future has ended, or the run has been stopped.
    pub(super) is_over: Cell<bool>,
    /// How the main future has ended, if it has.
    pub(super) main_end: OnceCell<MainEnd>,
    /// From now on tasks are left to the runtime, which drops them all.
    pub(super) is_ending: Cell<bool>,
}

/// The main future may end inside another task's `block_in_place`, and the run then goes on until that returns.
pub(super) struct MainEnd {
    /// The message, if it has panicked.
    pub(super) panic: Option<String>,
    /// How many tasks had panicked by then. Later panics come of the shutdown, and fail no run.
    pub(super) panicked_tasks: usize,
}

impl Deref for Simulation {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Simulation {
    pub(super) fn new(runtime: Arc<Runtime>, plan: &Plan, has_traps: bool) -> Simulation {
        let mut rng = Rng::with_seed(plan.seed);
        let world = Arc::new(World::new(runtime, plan, has_traps, &mut rng));
        let main = Machine::new(world.hosts.lock()[HostId::MAIN.0].clone());
        Simulation {
            tasks: RefCell::new(Tasks::new(rng.fork(), world.decisions.clone())),
            progress: RefCell::new(Progress::new(rng)),
            machines: RefCell::new(vec![main]),
            panicked: RefCell::default(),
            poll_main: Cell::new(None),
            is_over: Cell::new(false),
            main_end: OnceCell::new(),
            is_ending: Cell::new(false),
            world,
        }
    }

    /// Makes this the thread's simulation, until the guard is dropped.
    pub(super) fn enter(self: &Rc<Self>) -> impl Sized + use<> {
        let outer = CURRENT.replace(Some(self.clone()));
        let entered = scopeguard::guard((), |()| drop(CURRENT.replace(outer)));
        (entered, self.world.enter())
    }

    /// The thread's simulation, for the public function `call`.
    #[track_caller]
    pub fn current(call: &str) -> Rc<Simulation> {
        match Simulation::try_current() {
            Ok(simulation) => simulation,
            Err(_) if world::is_simulated() => {
                panic!("`{call}` must be called from a task, not from a thread or a blocking job")
            }
            Err(_) => panic!("`{call}` must be called inside a simulation"),
        }
    }

    /// The thread's simulation, or the error for a signal that is used outside it.
    pub fn try_current() -> io::Result<Rc<Simulation>> {
        let current = CURRENT.try_with(|current| current.borrow().clone());
        current.ok().flatten().ok_or_else(world::outside)
    }

    /// What tells one way of failing from another: the messages, without the tasks' numbers and the dump.
    pub(super) fn signature(&self, own_panic: Option<&str>, stopped: Option<&str>) -> String {
        let panicked = self.panicked.borrow();
        let unjoined = panicked.iter().filter(|(task, ..)| !task.was_joined());
        let messages = (unjoined.map(|(.., message)| &**message))
            .chain(stopped.and_then(|reason| reason.lines().next()))
            .chain(own_panic);
        Vec::from_iter(messages).join("\n")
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
        self.threads.kill(host);
        // A task that crashes its own host runs on to the end of its poll.
        IS_DEAD.set(IS_DEAD.get() || HOST.get() == host);
        self.as_host(host, || {
            IS_DEAD.set(true);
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
        IS_DEAD.set(false);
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
        self.end_threads();
        self.remove_disks();
    }

    pub(super) fn finished(&self, task: &mut Finished) {
        self.progress.borrow_mut().note_end_of_task();
        let reference = task.task();
        let id = reference.meta().id;
        self.threads.take_job(id);
        if let Some(TaskFailure::Panicked(payload)) = task.failure().filter(|_| !WAS_REFUSED.get())
        {
            let message = super::report::text(&***payload).to_owned();
            let host = self.tasks.borrow().host_of(id);
            self.panicked.borrow_mut().push((reference, host, message));
        }
        let _kept = self.tasks.borrow_mut().finished(id);
    }

    pub(super) fn cancel(&self, ready: Ready) {
        if let Ready::Task(task) = ready {
            self.finished(&mut self.runtime.cancel_now(task));
        }
    }

    /// Runs `body` so that what it spawns and opens belongs to `host`.
    fn as_host<R>(&self, host: HostId, body: impl FnOnce() -> R) -> R {
        self.collect_ready();
        let is_dead = self.tasks.borrow().has_crashed(host);
        let outer = (
            HOST.replace(host),
            IS_DEAD.replace(is_dead),
            WAS_REFUSED.get(),
        );
        let _restore = scopeguard::guard((), |()| {
            self.collect_ready();
            HOST.set(outer.0);
            IS_DEAD.set(outer.1);
            WAS_REFUSED.set(outer.2);
        });
        body()
    }
}
