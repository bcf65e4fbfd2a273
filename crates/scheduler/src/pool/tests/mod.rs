//! The pool's promises, by counts, with workers that are stepped by hand on a clock that only polls move.

mod bursts;
mod light_and_heavy;
mod placement;
mod priorities;
mod sharing;
mod stand_ins;

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use filch_core::{Label, Meta, Priority, new_task};

use super::rig::Rig;
use super::worker::Worker;
use crate::clock::Instant;
use crate::driver::Driver;
use crate::parker::Interrupt;
use crate::{clock, spawn_on_current};

/// A driver whose events the test makes.
#[derive(Default)]
struct Events {
    waiting: Mutex<Vec<Waker>>,
    ready: Mutex<Vec<Waker>>,
    /// Whether the next turn yields timers, and not sockets.
    are_timers: AtomicBool,
    micros_per_turn: Count,
}

impl Events {
    async fn wait(&self) {
        let mut is_first = true;
        poll_fn(|cx| {
            if !std::mem::take(&mut is_first) {
                return Poll::Ready(());
            }
            self.waiting.lock().unwrap().push(cx.waker().clone());
            Poll::Pending
        })
        .await;
    }

    /// Wakes those that wait as a channel would, without the driver.
    fn wake(&self) {
        let waiting = std::mem::take(&mut *self.waiting.lock().unwrap());
        waiting.into_iter().for_each(Waker::wake);
    }

    fn fire(&self) {
        self.ready
            .lock()
            .unwrap()
            .append(&mut self.waiting.lock().unwrap());
    }
}

impl Driver for Events {
    fn turn(&self, _: Option<Duration>, woken: &mut Vec<Waker>) -> usize {
        work(self.micros_per_turn.get());
        woken.append(&mut self.ready.lock().unwrap());
        woken.len() * usize::from(self.are_timers.swap(false, Relaxed))
    }

    fn has_sources(&self) -> bool {
        true
    }

    fn has_due_timer(&self, _: Instant) -> bool {
        false
    }

    fn shut_down(&self, woken: &mut Vec<Waker>) {
        self.fire();
        self.turn(None, woken);
    }
}

impl Interrupt for Events {
    fn interrupt(&self) {}
}

#[derive(Clone, Default)]
struct Count(Arc<AtomicU64>);

impl Count {
    fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

fn spawn_as(priority: Priority, future: impl Future<Output = ()> + Send + 'static) {
    let (task, _) = new_task(
        future,
        Meta::with_label(Label {
            name: None,
            priority,
        }),
    );
    spawn_on_current(task).unwrap();
}

fn spawn(future: impl Future<Output = ()> + Send + 'static) {
    spawn_as(Priority::Normal, future);
}

fn work(micros: u64) {
    clock::advance(Duration::from_micros(micros));
}

/// Spawns a task that takes `micros`, and counts itself.
fn spawn_job(micros: u64, done: &Count) {
    let done = done.clone();
    spawn(async move { _ = (work(micros), done.add(1)) });
}

/// A future that makes a poll of each of these lengths, and adds them up.
fn hog<I: Iterator<Item = u64> + Send>(
    mut micros: I,
    spent: &Count,
) -> impl Future<Output = ()> + Send + use<I> {
    let spent = spent.clone();
    poll_fn(move |cx| {
        let Some(micros) = micros.next() else {
            return Poll::Ready(());
        };
        work(micros);
        spent.add(micros);
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// An operation that is always ready, but for the budget.
async fn operation() {
    poll_fn(|cx| filch_core::budget::charge(cx.waker())).await;
}

/// Works for `micros` before each of `steps` operations, and then counts itself.
async fn job_in_steps(steps: u32, micros: u64, done: Count) {
    for _ in 0..steps {
        work(micros);
        operation().await;
    }
    done.add(1);
}

async fn yield_now() {
    hog([0].into_iter(), &Count::default()).await;
}

/// Spawns an actor that takes a microsecond for each call.
fn spawn_actor() -> Actor {
    let actor = Actor::default();
    let this = actor.clone();
    spawn(async move {
        loop {
            let call = this.calls.lock().unwrap().pop_front();
            match call {
                Some(reply) => _ = (work(1), reply.wake()),
                None => this.bell.wait().await,
            }
        }
    });
    actor
}

#[derive(Clone, Default)]
struct Actor {
    calls: Arc<Mutex<std::collections::VecDeque<Arc<Events>>>>,
    bell: Arc<Events>,
}

impl Actor {
    async fn call(&self) {
        let reply = Arc::new(Events::default());
        self.calls.lock().unwrap().push_back(reply.clone());
        self.bell.wake();
        reply.wait().await;
    }
}

/// The promises hold with placement and without.
fn both_ways(test: impl Fn()) {
    for is_on in [false, true] {
        super::placement::IS_ON.set(is_on);
        test();
    }
}

/// One worker, and the driver that it turns.
fn one_worker() -> (Rig, Worker, Arc<Events>) {
    let events = Arc::new(Events::default());
    let (rig, [worker]) = Rig::new(Some(events.clone()));
    (rig, worker, events)
}

/// Spawns a connection that answers each of `events` with `serve`, and counts the answers.
fn spawn_connection<F: Future<Output = ()> + Send>(
    events: &Arc<Events>,
    serve: impl Fn() -> F + Send + 'static,
) -> Count {
    let (events, served) = (events.clone(), Count::default());
    let theirs = served.clone();
    spawn(async move {
        loop {
            events.wait().await;
            serve().await;
            theirs.add(1);
        }
    });
    served
}

impl Rig {
    /// Has a connection serve requests, with pauses of all lengths, and returns the longest that one took.
    fn slowest_request(&self, worker: &mut Worker, events: &Events, served: &Count) -> Duration {
        let request = |number: u64| {
            let pause = clock::now() + Duration::from_micros(1000 + number * 37);
            self.run(worker, || clock::now() >= pause);
            let (start, before) = (clock::now(), served.get());
            events.fire();
            self.run(worker, || served.get() > before);
            clock::now() - start
        };
        (0..40).map(request).max().unwrap()
    }

    /// Steps `worker` until `is_done`, and returns the number of polls.
    fn run(&self, worker: &mut Worker, mut is_done: impl FnMut() -> bool) -> u64 {
        let polls = std::iter::from_fn(|| {
            let step =
                |worker: &mut Worker| worker.step() || (worker.poll_driver(), worker.step()).1;
            (!is_done()).then(|| assert!(self.on(worker, step), "it ran dry"))
        });
        polls.take(10_000_000).count() as u64
    }

    fn run_dry(&self, worker: &mut Worker) {
        while self.on(worker, Worker::step) {}
        self.on(worker, Worker::stop_searching);
    }
}
