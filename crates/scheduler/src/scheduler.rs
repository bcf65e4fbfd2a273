//! What a runtime's threads share, and the ways by which a task gets into a queue.

use std::io;
use std::sync::Arc;

use filch_core::{Priority, Runnable, Schedule};

use crate::blocking::BlockingPool;
use crate::driver::Helm;
use crate::local::Locality;
use crate::parker::Parker;
use crate::queues::{OwnQueue, Queues};
use crate::roster::Roster;
use crate::runner::{Post, Runner};
use crate::shutdown::{Latecomer, Shutdown};
use crate::sleep::{Sleep, Source};
use crate::stand_in::StandIns;
use crate::threads::Threads;
use crate::{Config, Driver, context, monitor};

/// One runtime's queues and threads.
#[expect(missing_debug_implementations, reason = "internal")]
pub struct Scheduler {
    pub(crate) config: Config,
    pub(crate) queues: Queues,
    pub(crate) sleep: Sleep,
    pub(crate) helm: Helm,
    pub(crate) roster: Roster,
    pub(crate) shutdown: Shutdown,
    pub(crate) stand_ins: StandIns,
    pub(crate) blocking: BlockingPool,
    pub(crate) threads: Threads,
    pub(crate) monitor: Arc<Parker>,
    /// Present if this is a local runtime.
    pub(crate) local: Option<Locality>,
}

/// Spawns on this thread's current runtime, or gives the task back if there is none.
#[inline]
pub fn spawn_on_current(task: Runnable) -> Result<(), Runnable> {
    let is_current = |post: &&Post| {
        context::with_current(|current| current.is_some_and(|it| Arc::ptr_eq(it, &post.scheduler)))
    };
    context::with_post(|post| match post.filter(is_current) {
        Some(post) => {
            post.spawn(task);
            Ok(())
        }
        None => inject_into_current(task),
    })
}

#[inline(never)]
fn inject_into_current(task: Runnable) -> Result<(), Runnable> {
    let latecomer = context::with_current(|scheduler| match scheduler {
        Some(scheduler) => Ok(scheduler
            .admit(task)
            .err()
            .map(|late| (Arc::clone(scheduler), late))),
        None => Err(task),
    })?;
    if let Some((scheduler, late)) = latecomer {
        scheduler.turn_away(late);
    }
    Ok(())
}

impl Scheduler {
    /// Starts a pool. If a thread cannot be started, stops those that were.
    pub fn start(config: Config) -> io::Result<Arc<Self>> {
        let (this, own_queues) = Self::new(config, None);
        let started = own_queues.into_iter().try_for_each(|own| {
            this.start_runner("a worker", move |this| {
                Runner::worker(this, own).run();
            })
        });
        match started.and_then(|()| monitor::start(&this)) {
            Ok(()) => Ok(this),
            Err(error) => {
                this.shut_down(None);
                // In case not even one worker was there to do it.
                this.roster.close();
                Err(error)
            }
        }
    }

    pub(crate) fn new(config: Config, local: Option<Locality>) -> (Arc<Self>, Vec<OwnQueue>) {
        let (queues, own_queues) = Queues::new(config.workers);
        let this = Arc::new(Self {
            queues,
            sleep: Sleep::default(),
            helm: Helm::default(),
            roster: Roster::new(config.workers),
            shutdown: Shutdown::default(),
            stand_ins: StandIns::default(),
            blocking: BlockingPool::default(),
            threads: Threads::default(),
            monitor: Arc::default(),
            local,
            config,
        });
        this.roster.open(&this);
        (this, own_queues)
    }

    /// Starts a thread that will begin by running a [`Runner`].
    pub(crate) fn start_runner(
        self: &Arc<Self>,
        role: &str,
        body: impl FnOnce(Arc<Self>) + Send + 'static,
    ) -> io::Result<()> {
        self.shutdown.clock_in();
        self.start_thread(role, body)
            .inspect_err(|_| self.shutdown.clock_out())
    }

    /// Queues a new task. After shutdown has begun, cancels it.
    pub fn spawn(self: &Arc<Self>, task: Runnable) {
        self.with_own_post(|post| match post {
            Some(post) => post.spawn(task),
            None => self.admit(task).unwrap_or_else(|late| self.turn_away(late)),
        });
    }

    /// The part of spawning from outside that runs no user code.
    #[inline]
    fn admit(&self, task: Runnable) -> Result<(), Latecomer> {
        if self.shutdown.has_begun() {
            return Err(Latecomer::Refused(task));
        }
        self.roster.count_remote_spawn();
        self.inject(task)
    }

    /// Queues a task where any runner will find it.
    pub(crate) fn inject(&self, task: Runnable) -> Result<(), Latecomer> {
        // A local runtime keeps to one queue, and so to strict FIFO order.
        let priority = if self.is_local() {
            Priority::Normal
        } else {
            task.meta().priority()
        };
        self.queues.inject(task, priority);
        self.notify(Source::Injector);
        self.shutdown.check_after_push()
    }

    /// Calls `f` with this thread's post, if it is one of our runners.
    #[inline]
    pub(crate) fn with_own_post<R>(&self, f: impl FnOnce(Option<&Post>) -> R) -> R {
        context::with_post(|post| f(post.filter(|post| std::ptr::eq(&*post.scheduler, self))))
    }

    /// The driver that it was built with.
    #[inline]
    pub fn driver(&self) -> Option<&dyn Driver> {
        self.config.driver.as_deref()
    }

    /// The index of the worker that is calling, if it is one of ours.
    #[inline]
    pub fn current_worker(&self) -> Option<usize> {
        self.with_own_post(|post| post?.own.as_ref().map(|own| own.index))
    }

    /// Whether one thread polls everything.
    pub fn is_local(&self) -> bool {
        self.local.is_some()
    }

    /// Runs `body` with this runtime current, and inside its ambient context.
    pub fn within<R>(self: &Arc<Self>, body: impl FnOnce() -> R) -> R {
        let _entered = context::enter(Arc::clone(self));
        let Some(ambient) = &self.config.ambient else {
            return body();
        };
        let (mut body, mut result) = (Some(body), None);
        ambient.within(&mut || result = body.take().map(|body| body()));
        result.expect("the ambient context calls its body once")
    }
}

impl Schedule for Scheduler {
    fn schedule(&self, task: Runnable) {
        self.with_own_post(|post| match post {
            Some(post) => post.push(task),
            // Shutdown waits for every task that has an owner, so this one is not too late.
            None => drop(self.inject(task)),
        });
    }
}
