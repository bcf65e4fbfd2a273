//! Loom models of the scheduler, one race each. No wait in them ever times out, so a lost wake-up is
//! a deadlock. The first few take single steps of the sleep protocol; the rest run whole runtimes.

use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool as PlainFlag, AtomicUsize as PlainCount};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use filch_core::sync::{AtomicBool, now, thread};
use filch_core::{Failure, JoinHandle, Meta, Priority, new_task, unwind};

use crate::parker::Parker;
use crate::runner::Runner;
use crate::sleep::{Duty, Rest};
use crate::{Config, Driver, Latch, Scheduler, block_in_place, block_on, blocking_job, context};

/// More preemptions than any model has steps.
const UNBOUNDED: usize = u8::MAX as usize;

/// Explores every schedule with at most this many preemptions.
fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(Some(preemptions));
    builder.max_branches = 10_000;
    builder.check(body);
}

fn spawn<T: Send + 'static>(
    scheduler: &Arc<Scheduler>,
    future: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<T> {
    let (task, handle) = new_task(future, Meta::plain());
    scheduler.spawn(task);
    handle
}

fn join<T>(mut handle: JoinHandle<T>) -> Result<T, Failure> {
    block_on(pin!(Some(std::future::poll_fn(
        |cx| handle.poll_outcome(cx.waker())
    ))))
}

/// Shuts down in one schedule only, for a model that is about something else.
fn end(scheduler: &Arc<Scheduler>) {
    loom::skip_branch();
    scheduler.shut_down(None);
}

/// Something to wait for synchronously, once.
#[derive(Default)]
struct Gate(Parker);

impl Gate {
    fn open(&self) {
        self.0.unpark(None);
    }

    fn wait(&self) {
        self.0.park(None);
    }
}

/// Runs `runner` against a thread that pushes a task to each kind of queue. `runner` returns the parker
/// of a sleeper, unless it saw the task itself; that sleeper must have been woken.
fn against_a_push<S: 'static>(
    set_up: fn(&Scheduler) -> S,
    runner: fn(&Scheduler, S) -> Option<Arc<Parker>>,
) {
    for to_deque in [false, true] {
        model(UNBOUNDED, move || {
            let (scheduler, mut own) = Scheduler::new(Config::for_tests(1), None);
            let state = set_up(&scheduler);
            let post = Runner::worker(scheduler.clone(), own.remove(0)).post;
            let (task, _) = new_task(async {}, Meta::plain());
            let producer = thread::spawn(move || match &post.own {
                Some(own) if to_deque => post.push_back(own, task),
                _ => post.scheduler.spawn(task),
            });
            let sleeper = runner(&scheduler, state);
            producer.join().unwrap();
            assert_woken(&scheduler, sleeper);
        });
    }
}

/// One task is queued, so a runner that was let sleep must have been woken. Ends the model.
fn assert_woken(scheduler: &Scheduler, sleeper: Option<Arc<Parker>>) {
    if let Some(sleeper) = sleeper {
        assert!(
            matches!(scheduler.duty(&sleeper, false, now()), Duty::GetUp),
            "a wake-up was lost"
        );
    }
    assert!(scheduler.queues.pop_any().is_some());
    scheduler.roster.close();
}

fn lie_down(scheduler: &Scheduler) -> Option<Arc<Parker>> {
    let parker = Arc::default();
    scheduler.arrive();
    scheduler
        .lie_down(
            scheduler.start_searching(),
            &parker,
            Rest::Sleep,
            false,
            now(),
        )
        .then_some(parker)
}

#[test]
fn lying_down_against_notify() {
    against_a_push(|_| (), |scheduler, ()| lie_down(scheduler));
}

#[test]
fn last_searcher_against_notify() {
    against_a_push(
        |scheduler| (lie_down(scheduler), scheduler.start_searching()),
        |scheduler, (sleeper, searching)| {
            scheduler.stop_searching(searching);
            sleeper
        },
    );
}

#[test]
fn spawn_against_a_worker_going_to_sleep() {
    for in_driver in [false, true] {
        model(3, move || {
            let driver = in_driver.then(|| Box::new(Silent::default()) as Box<dyn Driver>);
            let scheduler = Scheduler::start(Config {
                driver,
                ..Config::for_tests(1)
            })
            .unwrap();
            assert!(join(spawn(&scheduler, async {})).is_ok());
            end(&scheduler);
        });
    }
}

#[test]
fn batch_of_events_against_lying_down() {
    /// Spawns a task when woken.
    struct Event(Arc<Scheduler>);

    impl std::task::Wake for Event {
        fn wake(self: Arc<Self>) {
            spawn(&self.0, async {});
        }
    }

    model(UNBOUNDED, || {
        let (scheduler, mut own) = Scheduler::new(Config::for_tests(1), None);
        let mut worker = Runner::worker(scheduler.clone(), own.remove(0));
        let theirs = scheduler.clone();
        let sleeper = thread::spawn(move || lie_down(&theirs));
        let mut events = vec![Arc::new(Event(scheduler.clone())).into(); 2];
        context::at_post(Some(&worker.post), || {
            worker.post.wake_in_order(&mut events)
        });
        let sleeper = sleeper.join().unwrap();
        assert!(worker.next_task().is_some());
        assert_woken(&scheduler, sleeper);
    });
}

#[test]
fn batch_in_transit_against_lying_down() {
    model(UNBOUNDED, || {
        let (scheduler, mut own) = Scheduler::new(Config::for_tests(1), None);
        for _ in 0..2 {
            spawn(&scheduler, async {});
        }
        let mut taker = Runner::worker(scheduler.clone(), own.remove(0));
        let theirs = scheduler.clone();
        let sleeper = thread::spawn(move || lie_down(&theirs));
        assert!(taker.next_task().is_some());
        assert_woken(&scheduler, sleeper.join().unwrap());
    });
}

/// A driver with no events, which checks that turns do not overlap.
#[derive(Default)]
struct Silent {
    interrupts: Parker,
    in_turn: PlainFlag,
}

impl Driver for Silent {
    fn turn(&self, timeout: Option<Duration>, _: &mut Vec<Waker>) {
        assert!(
            !self.in_turn.swap(true, Relaxed),
            "two threads are at the helm"
        );
        if timeout != Some(Duration::ZERO) {
            self.interrupts.park(None);
        }
        self.in_turn.store(false, Relaxed);
    }

    fn interrupt(&self) {
        self.interrupts.unpark(None);
    }

    fn has_sources(&self) -> bool {
        true
    }

    fn has_due_timer(&self, _: Instant) -> bool {
        false
    }

    fn shut_down(&self, _: &mut Vec<Waker>) {
        assert!(
            !self.in_turn.swap(true, Relaxed),
            "shut down twice, or during a turn"
        );
    }
}

/// One runner holds the helm for a turn while another lies down, so that may park in either way.
#[test]
fn driver_hand_over_against_notify() {
    model(3, || {
        let driver = Some(Box::new(Silent::default()) as Box<dyn Driver>);
        let (scheduler, own) = Scheduler::new(
            Config {
                driver,
                ..Config::for_tests(2)
            },
            None,
        );
        let mut runners = own
            .into_iter()
            .map(|own| Runner::worker(scheduler.clone(), own));
        let (mut busy, mut idle) = (runners.next().unwrap(), runners.next().unwrap());
        scheduler.arrive();
        let threads = [
            thread::spawn(move || busy.poll_driver()),
            thread::spawn(move || idle.rest(None)),
        ];
        spawn(&scheduler, async {});
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        assert!(
            scheduler.helm.try_take().is_some(),
            "the helm was not given back"
        );
        assert_woken(&scheduler, None);
    });
}

/// A future that never ends, hands out its waker, and counts being dropped inside a runtime.
fn endless(
    waker: Arc<OnceLock<Waker>>,
    polled: Arc<Gate>,
    drops: Arc<PlainCount>,
) -> impl Future<Output = ()> + Send {
    let on_drop = unwind::defer(move || {
        drops.fetch_add(
            context::with_current(|current| usize::from(current.is_some())),
            Relaxed,
        );
    });
    std::future::poll_fn(move |cx| {
        let _ = &on_drop;
        waker.get_or_init(|| cx.waker().clone());
        polled.open();
        Poll::Pending
    })
}

#[test]
fn spawn_against_shutdown() {
    model(3, || {
        let scheduler = Scheduler::start(Config::for_tests(1)).unwrap();
        let drops = Arc::new(PlainCount::new(0));
        let (theirs, future) = (
            scheduler.clone(),
            endless(Arc::default(), Arc::default(), drops.clone()),
        );
        let spawner = thread::spawn(move || spawn(&theirs, future));
        scheduler.shut_down(None);
        let mut handle = spawner.join().unwrap();
        assert!(matches!(
            handle.poll_outcome(Waker::noop()),
            Poll::Ready(Err(Failure::Cancelled))
        ));
        assert_eq!(drops.load(Relaxed), 1);
    });
}

#[test]
fn wake_against_shutdown() {
    model(2, || {
        let scheduler = Scheduler::start(Config::for_tests(1)).unwrap();
        let (waker, polled, drops) =
            <(Arc<OnceLock<Waker>>, Arc<Gate>, Arc<PlainCount>)>::default();
        drop(spawn(
            &scheduler,
            endless(waker.clone(), polled.clone(), drops.clone()),
        ));
        polled.wait();
        let waker = thread::spawn(move || waker.get().unwrap().wake_by_ref());
        scheduler.shut_down(None);
        assert_eq!(
            drops.load(Relaxed),
            1,
            "shutdown returned before the future was dropped"
        );
        waker.join().unwrap();
    });
}

#[test]
fn stand_in_against_the_end_of_block_in_place() {
    model(2, || {
        let scheduler = Scheduler::start(Config::for_tests(1)).unwrap();
        let (theirs, gate) = (scheduler.clone(), Arc::new(Gate::default()));
        let blocker = spawn(&scheduler, async move {
            let opener = gate.clone();
            drop(spawn(&theirs, async move { opener.open() }));
            block_in_place(|| gate.wait());
        });
        assert!(join(blocker).is_ok());
        end(&scheduler);
    });
}

#[test]
fn blocking_jobs_that_must_meet() {
    model(2, || {
        let scheduler = Scheduler::start(Config::for_tests(0)).unwrap();
        let gate = Arc::new(Gate::default());
        let handles = [Gate::wait, Gate::open].map(|action| {
            let gate = gate.clone();
            let (job, handle) = new_task(blocking_job(move || action(&gate)), Meta::plain());
            scheduler.spawn_blocking(job);
            handle
        });
        assert!(handles.into_iter().all(|handle| join(handle).is_ok()));
        end(&scheduler);
        scheduler.roster.close();
    });
}

#[test]
fn dump_against_the_next_poll() {
    model(UNBOUNDED, || {
        let (scheduler, _) = Scheduler::new(Config::for_tests(1), None);
        let label = filch_core::Label {
            name: None,
            priority: Priority::High,
        };
        let first = Meta::with_label(label);
        let second = Meta::plain();
        let tasks = [first, second];
        let (activity, theirs) = (scheduler.roster.workers[0].clone(), tasks.clone());
        let runner = thread::spawn(move || {
            for task in &theirs {
                activity.begin_poll(task);
                activity.end_poll();
            }
        });
        for (seen, _) in scheduler.census().tasks {
            let task = tasks.iter().find(|task| task.id == seen.id).unwrap();
            assert_eq!(
                (seen.location(), seen.priority()),
                (task.location(), task.priority()),
                "two polls were mixed"
            );
        }
        runner.join().unwrap();
        scheduler.roster.close();
    });
}

#[test]
fn end_of_scope_against_its_last_task() {
    model(UNBOUNDED, || {
        Latch::with(|latch| {
            let (guard, borrowed) = (latch.guard(), Arc::new(AtomicBool::new(false)));
            let (their_latch, theirs) = (latch.clone(), borrowed.clone());
            let parent = thread::spawn(move || {
                let guard_of_child = their_latch.guard();
                let child = thread::spawn(move || {
                    theirs.store(true, Relaxed);
                    drop(guard_of_child);
                });
                drop(guard);
                child.join().unwrap();
            });
            latch.wait();
            assert!(borrowed.load(Relaxed), "the scope ended before its task");
            parent.join().unwrap();
        });
    });
}
