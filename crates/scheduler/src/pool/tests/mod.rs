//! The pool's promises, by counts, with workers that are stepped by hand on a clock that only polls move.

mod forwarding;
mod lanes;
mod priorities;
mod sharing;
mod stand_ins;

use crate::clock::Instant;
use std::future::poll_fn;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use filch_core::{Label, Meta, Priority, new_task};

use super::rig::Rig;
use super::worker::Worker;
use crate::driver::Driver;
use crate::parker::Interrupt;
use crate::{clock, spawn_on_current};

/// A driver whose events the test makes.
#[derive(Default)]
struct Events {
    waiting: Mutex<Vec<Waker>>,
    ready: Mutex<Vec<Waker>>,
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

    fn fire(&self) {
        self.ready
            .lock()
            .unwrap()
            .append(&mut self.waiting.lock().unwrap());
    }
}

impl Driver for Events {
    fn turn(&self, _: Option<Duration>, woken: &mut Vec<Waker>) {
        woken.append(&mut self.ready.lock().unwrap());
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

impl Rig {
    /// Steps `worker` until `is_done`, and returns the number of polls.
    fn run(&self, worker: &mut Worker, mut is_done: impl FnMut() -> bool) -> u64 {
        let polls = std::iter::from_fn(|| {
            (!is_done()).then(|| assert!(self.on(worker, Worker::step), "it ran dry"))
        });
        polls.take(10_000_000).count() as u64
    }

    fn run_dry(&self, worker: &mut Worker) {
        while self.on(worker, Worker::step) {}
        self.on(worker, Worker::stop_searching);
    }
}
