//! A scheduler whose one runner is the thread that made it, so that its tasks need not be `Send`.
//!
//! Every ready task goes through the injector. Who wakes or aborts a task only ever queues it, and
//! shutdown is run by this thread too, so no future is polled or dropped anywhere else.

use std::io;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::AcqRel;
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use filch_core::sync::{self, AtomicBool};
use filch_core::{Finished, Id, JoinHandle, Meta, Priority, Runnable, unwind};

use crate::block_on::{Main, wait_aside};
use crate::runner::{Runner, Turn};
use crate::{Config, Scheduler, monitor};

/// Owns a local scheduler, and shuts it down when dropped.
#[expect(missing_debug_implementations, reason = "internal")]
pub struct Local {
    scheduler: Arc<Scheduler>,
    main_id: Id,
    not_send: PhantomData<*const ()>,
}

/// What a scheduler knows about being local.
#[derive(Clone, Copy)]
pub(crate) struct Locality {
    thread: std::thread::ThreadId,
    /// The id under which the main future is queued and polled, though it is no task.
    pub(crate) main_id: Id,
}

/// Decides what a local runtime does next.
///
/// # Safety
///
/// The tasks that it is given may not be `Send`, so it must keep them on this thread.
pub unsafe trait Director {
    /// `ready` yields the tasks that have become ready and were not taken before, oldest first.
    fn next(&mut self, ready: impl Iterator<Item = Runnable>) -> Step;

    /// Sees each task that finishes, before its joiner does.
    fn finished(&mut self, _task: &mut Finished) {}
}

/// A [`Director`]'s decision.
#[derive(Debug)]
pub enum Step {
    /// Poll this task.
    Poll(Runnable),
    /// Take the driver's events without waiting.
    PollDriver,
    /// Wait for a task to become ready, at most for this long.
    Sleep(Option<Duration>),
    /// Give up on the main future.
    Stop,
}

impl Local {
    /// Makes a scheduler for this thread.
    pub fn new(config: Config) -> io::Result<Self> {
        let main_id = Meta::plain().id;
        let (scheduler, _) = Scheduler::new(
            config,
            Some(Locality {
                thread: std::thread::current().id(),
                main_id,
            }),
        );
        let this = Self {
            scheduler,
            main_id,
            not_send: PhantomData,
        };
        monitor::start(&this.scheduler)?;
        Ok(this)
    }

    /// The scheduler, which other threads may spawn on.
    pub fn scheduler(&self) -> &Arc<Scheduler> {
        &self.scheduler
    }

    /// Runs tasks, and `main` in its turn among them, until that is ready or the director stops.
    #[track_caller]
    pub fn block_on<F: Future>(
        &self,
        main: Pin<&mut Option<F>>,
        director: &mut impl Director,
    ) -> Option<F::Output> {
        let meta = Meta::unlabelled(self.main_id, std::panic::Location::caller());
        let signal = Arc::new(MainSignal {
            scheduler: self.scheduler.clone(),
            meta,
            is_queued: AtomicBool::new(true),
        });
        let waker = Waker::from(signal.clone());
        // The main future starts ahead of the tasks, and later goes behind them.
        let poll_main = |runner: &mut Runner, main: &mut Main<'_, F>| {
            // Ordering: pairs with `wake_by_ref`, and shows what its callers did.
            signal.is_queued.swap(false, AcqRel);
            runner.begin_poll(&signal.meta);
            let ended = unwind::defer(|| runner.post.activity.end_poll());
            let poll = main.poll(&waker);
            drop(ended);
            runner.count_poll();
            poll
        };
        wait_aside(|| {
            self.with_runner(|runner| {
                // A caller that comes back often, and briefly, would otherwise never reach a turn.
                runner.take_turn(Turn::Full, sync::now());
                let mut main = Main(main);
                let mut poll = poll_main(runner, &mut main);
                while poll.is_pending() {
                    match director.next(std::iter::from_fn(|| {
                        self.scheduler.queues.pop_injected(Priority::Normal)
                    })) {
                        Step::Poll(marker) if marker.meta().id == self.main_id => {
                            poll = poll_main(runner, &mut main)
                        }
                        Step::Poll(task) => {
                            runner.poll(task, |finished| director.finished(finished))
                        }
                        Step::PollDriver => runner.poll_driver(),
                        Step::Sleep(limit) => runner.rest(limit),
                        Step::Stop => break,
                    }
                }
                match poll {
                    Poll::Ready(output) => Some(output),
                    Poll::Pending => None,
                }
            })
        })
    }

    /// Drops every task, then waits for the blocking threads, at most for `timeout`.
    pub fn shut_down(&mut self, timeout: Option<Duration>) {
        if self.scheduler.shutdown.has_begun() {
            return;
        }
        self.scheduler.shutdown.clock_in();
        self.scheduler.begin_shutdown();
        self.with_runner(Runner::clean_up);
        self.scheduler.finish_shutdown(timeout);
    }

    fn with_runner<R>(&self, body: impl FnOnce(&mut Runner) -> R) -> R {
        self.scheduler.within(|| {
            let mut runner = Runner::new(
                self.scheduler.clone(),
                None,
                self.scheduler.roster.workers[0].clone(),
            );
            runner.on_post(|runner| {
                let result = body(runner);
                runner.stop_searching();
                result
            })
        })
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        self.shut_down(None);
    }
}

impl Scheduler {
    /// Spawns a future that need not be `Send`. Fails unless this is a local scheduler, on its thread.
    pub fn spawn_local<F: Future + 'static>(
        self: &Arc<Self>,
        future: F,
        meta: Meta,
    ) -> Option<JoinHandle<F::Output>> {
        if self.local?.thread != std::thread::current().id() {
            return None;
        }
        // SAFETY: only `Local`, which stays on this thread, takes tasks from this scheduler's queue until
        // shutdown is complete, and a director that it hands one to is on this thread too. By then no
        // such task is left, and none can come: this thread sees that shutdown has begun, and cancels here.
        let (task, handle) = unsafe { filch_core::new_local_task(future, meta) };
        self.spawn(task);
        Some(handle)
    }

    /// Fires the timers that are due, if the caller is one of this scheduler's runners.
    pub fn poll_driver(&self) {
        self.with_own_post(|post| {
            if let Some(post) = post {
                let mut woken = Vec::new();
                post.turn_driver(&mut woken);
                post.wake_in_order(&mut woken);
            }
        });
    }
}

/// The main future's waker. It queues an empty task as a marker, which holds its place in the order.
struct MainSignal {
    scheduler: Arc<Scheduler>,
    meta: Meta,
    is_queued: AtomicBool,
}

impl Wake for MainSignal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Ordering: pairs with the swap before each poll.
        if !self.is_queued.swap(true, AcqRel)
            && let Err(late) = self
                .scheduler
                .inject(filch_core::new_task(async {}, self.meta.clone()).0)
        {
            self.scheduler.turn_away(late);
        }
    }
}
