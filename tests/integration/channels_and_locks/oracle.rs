//! Seeded sequences of operations, polls and drops, which must leave the same trace on our types as on
//! Tokio's. The trace has every wake, in order. Along the way, a task that was not woken must not be able to get any further.

use std::cell::RefCell;
use std::fmt::Debug;
use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use fastrand::Rng;
use futures::future::LocalBoxFuture;

use super::scenarios::{ours, tokios};

const SEEDS: u64 = if cfg!(filch_sanitize) { 50 } else { 500 };
const STEPS: usize = 150;

macro_rules! compare {
    ($($scenario:ident),*) => {$(
        #[test]
        fn $scenario() {
            compare(ours::$scenario, tokios::$scenario);
        }
    )*};
}

compare!(
    semaphore, mutex, rwlock, notify, barrier, once_cell, set_once
);
compare!(bounded, unbounded, oneshot, broadcast, watch);

fn compare(ours: fn(&mut World), tokios: fn(&mut World)) {
    let mut wakes = 0;
    for seed in 0..SEEDS {
        let [(ours, woken), (tokios, _)] = [ours, tokios].map(|scenario| {
            let mut world = World {
                seed,
                rng: Rng::with_seed(seed),
                log: Log::default(),
                tasks: Vec::new(),
                spawned: 0,
                resumed: 0,
                woken: Arc::default(),
                wakes: Wakes::All,
            };
            scenario(&mut world);
            (world.log.lines.take(), world.resumed)
        });
        let same = (ours.iter().zip(&tokios))
            .take_while(|(a, b)| a == b)
            .count();
        assert!(
            ours == tokios,
            "seed {seed}: {:?} where Tokio has {:?}, after\n{}",
            ours.get(same),
            tokios.get(same),
            ours[..same].join("\n")
        );
        wakes += woken;
    }
    assert!(wakes > SEEDS / 4, "the scenario hardly ever waits");
}

/// The trace.
#[derive(Clone, Default)]
pub(crate) struct Log {
    lines: Rc<RefCell<Vec<String>>>,
    /// Every message holds a reference.
    messages: Rc<()>,
}

impl Log {
    pub(crate) fn note(&self, what: &str, value: impl Debug) {
        self.lines.borrow_mut().push(format!("{what}: {value:?}"));
    }

    fn len(&self) -> usize {
        self.lines.borrow().len()
    }

    pub(crate) fn message(&self) -> Message {
        Message(self.len(), Rc::downgrade(&self.messages))
    }

    /// A message for a permit. It is not counted on a closed channel, where Tokio keeps it even if the
    /// receiver has gone, and we do not.
    pub(crate) fn late_message(&self, is_closed: bool) -> Message {
        match is_closed {
            true => Message(self.len(), std::rc::Weak::new()),
            false => self.message(),
        }
    }
}

/// A number, and a count of how many are alive.
#[derive(Clone)]
pub(crate) struct Message(pub(super) usize, #[expect(dead_code)] std::rc::Weak<()>);

impl Debug for Message {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

pub(crate) struct World {
    seed: u64,
    pub(crate) rng: Rng,
    pub(crate) log: Log,
    tasks: Vec<Task>,
    spawned: usize,
    /// How often a task got further after it had waited.
    resumed: u64,
    /// The tasks that this step has woken.
    woken: Arc<Mutex<Vec<Woken>>>,
    pub(crate) wakes: Wakes,
}

/// Which wakes must be Tokio's.
pub(crate) enum Wakes {
    All,
    /// All, in any order, since Tokio's is random.
    Unordered,
    /// Those of tasks that still wait. Tokio wakes a `oneshot` sender again at each further close.
    OfWaitingTasks,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Woken {
    task: usize,
    was_woken_before: bool,
}

struct Task {
    id: usize,
    future: LocalBoxFuture<'static, ()>,
    /// That of its latest poll.
    waker: Option<Arc<Flag>>,
}

struct Flag {
    is_set: AtomicBool,
    task: usize,
    woken: Arc<Mutex<Vec<Woken>>>,
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.woken.lock().unwrap().push(Woken {
            task: self.task,
            was_woken_before: self.is_set.swap(true, Relaxed),
        });
    }
}

impl World {
    /// Mixes `act`, which is given a number under `actions`, with polling and cancelling tasks.
    pub(crate) fn run(&mut self, actions: u32, mut act: impl FnMut(&mut World, u32)) {
        for _ in 0..STEPS {
            let (step, task) = (self.rng.u8(..16), self.rng.usize(..self.tasks.len().max(1)));
            match step {
                0..=5 if !self.tasks.is_empty() => self.poll(task),
                6 if !self.tasks.is_empty() => self.log.note("cancel", self.tasks.remove(task).id),
                7 => (0..self.tasks.len()).rev().for_each(|task| self.poll(task)),
                _ => {
                    let action = self.rng.u32(..actions);
                    self.log.note("act", action);
                    act(self, action);
                }
            }
            let mut woken = std::mem::take(&mut *self.woken.lock().unwrap());
            match self.wakes {
                Wakes::All => {}
                Wakes::Unordered => woken.sort_unstable(),
                Wakes::OfWaitingTasks => woken.retain(|it| {
                    !it.was_woken_before && self.tasks.iter().any(|task| task.id == it.task)
                }),
            }
            self.log.note("woken", woken);
            self.log
                .note("messages", Rc::weak_count(&self.log.messages));
        }
        self.tasks.clear();
    }

    pub(crate) fn spawn(&mut self, body: impl AsyncFnOnce(Log) + 'static) {
        let log = self.log.clone();
        self.spawned += 1;
        self.tasks.push(Task {
            id: self.spawned,
            future: Box::pin(async move { body(log).await }),
            waker: None,
        });
    }

    /// True now and then, for steps that end much of what can happen.
    pub(crate) fn rarely(&mut self) -> bool {
        self.rng.u8(..8) == 0
    }

    fn poll(&mut self, index: usize) {
        let task = &mut self.tasks[index];
        self.log.note("poll", task.id);
        let before = self.log.len();
        let was_woken = task
            .waker
            .as_ref()
            .map(|flag| flag.is_set.swap(false, Relaxed));
        if self.rng.bool() {
            task.waker = None;
        }
        let flag = (task.waker).get_or_insert_with(|| {
            Arc::new(Flag {
                is_set: false.into(),
                task: task.id,
                woken: self.woken.clone(),
            })
        });
        let poll =
            (task.future.as_mut()).poll(&mut Context::from_waker(&Waker::from(flag.clone())));
        if poll.is_ready() || self.log.len() != before {
            let (seed, id) = (self.seed, task.id);
            assert_ne!(
                was_woken,
                Some(false),
                "seed {seed}: task {id} could go on, and was not woken"
            );
            self.resumed += u64::from(was_woken.is_some());
        }
        if poll.is_ready() {
            self.log.note("done", self.tasks.remove(index).id);
        }
    }
}

/// Keeps what the task holds until its next poll.
pub(crate) async fn pause() {
    let mut has_paused = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_paused, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Handles that no task is using.
pub(crate) struct Pool<T>(Rc<RefCell<Vec<T>>>);

impl<T> Pool<T> {
    pub(crate) fn of(first: T) -> Self {
        Self(Rc::new(RefCell::new(vec![first])))
    }

    pub(crate) fn add(&self, handles: impl IntoIterator<Item = T>) {
        self.0.borrow_mut().extend(handles);
    }

    pub(crate) fn remove(&self, world: &mut World) -> Option<T> {
        let mut handles = self.0.borrow_mut();
        let index = world.rng.choice(0..handles.len())?;
        Some(handles.remove(index))
    }

    pub(crate) fn lend(&self, world: &mut World) -> Option<Loan<T>> {
        Some(Loan(Some(self.remove(world)?), Self(self.0.clone())))
    }
}

/// A handle that goes back to its pool.
pub(crate) struct Loan<T>(Option<T>, Pool<T>);

impl<T> Deref for Loan<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T> DerefMut for Loan<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

impl<T> Drop for Loan<T> {
    fn drop(&mut self) {
        self.1.add(self.0.take());
    }
}
