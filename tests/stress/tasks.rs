//! Steps that spawn, join, abort, detach and list tasks.

use std::future::pending;
use std::time::Duration;
use std::{panic, thread};

use filch::runtime::TaskInfo;
use filch::sync::oneshot;
use filch::task::{self, JoinHandle, JoinSet, Priority};

use crate::ledger::{Kind, Token, probe};
use crate::outsiders;
use crate::program::Program;
use crate::round::Round;

/// Each name goes with one priority, so that a dump that mixes up two tasks shows it.
const LABELS: [(&str, Priority); 3] = [
    ("high", Priority::High),
    ("normal", Priority::Normal),
    ("low", Priority::Low),
];

/// A task that runs a program of its own, with what its parent expects of it.
pub(crate) struct Child {
    handle: JoinHandle<Output>,
    number: u64,
    ending: Ending,
    is_aborted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Returns,
    Panics,
    FutureDropPanics,
    OutputDropPanics,
}

/// What a task returns, or panics with.
pub(crate) struct Output {
    number: u64,
    bomb: Bomb,
    _token: Token,
}

/// Panics when dropped, if it holds the number to panic with.
struct Bomb(Option<u64>);

impl Child {
    pub(crate) fn spawn(parent: &mut Program, fuel: usize) -> Self {
        let (program, rng) = (parent.fork(), &mut parent.rng);
        let number = rng.u64(..);
        let ending = match rng.u8(..24) {
            0 => Ending::Panics,
            1 => Ending::FutureDropPanics,
            2 => Ending::OutputDropPanics,
            _ => Ending::Returns,
        };
        let bomb = move |when| Bomb((ending == when).then_some(number));
        let mut body = Box::pin(async move {
            program.run(fuel).await;
            drop(bomb(Ending::Panics));
            let mut output = Output::new(number);
            output.bomb = bomb(Ending::OutputDropPanics);
            output
        });
        // Unlike an async block, this keeps its bomb until it is dropped.
        let in_future = bomb(Ending::FutureDropPanics);
        let future = std::future::poll_fn(move |cx| {
            let _held = &in_future;
            body.as_mut().poll(cx)
        });
        let builder = match LABELS.get(rng.usize(..8)) {
            Some(&(name, priority)) => task::Builder::new().name(name).priority(priority),
            None => task::Builder::new(),
        };
        Self {
            handle: builder.spawn_on(probe(Kind::Future, future), &parent.round.handle),
            number,
            ending,
            is_aborted: false,
        }
    }

    pub(crate) async fn join(self, round: &Round) {
        match self.handle.await {
            Ok(mut output) => {
                output.bomb.0 = None;
                assert_eq!(output.number, self.number);
                assert!(!self.ending.fails(), "{:?} went unreported", self.ending);
            }
            Err(error) if error.is_panic() => {
                let payload = error.into_panic().downcast::<Output>().unwrap();
                assert_eq!(payload.number, self.number);
                assert!(self.ending.fails(), "a panic came from nowhere");
            }
            Err(_) if self.is_aborted => {}
            cancelled => drop(round.output(cancelled)),
        }
    }
}

impl Ending {
    fn fails(self) -> bool {
        matches!(self, Ending::Panics | Ending::FutureDropPanics)
    }
}

impl Output {
    fn new(number: u64) -> Self {
        Self {
            number,
            bomb: Bomb(None),
            _token: Token::new(Kind::Output),
        }
    }

    #[track_caller]
    pub(crate) fn check(self, number: usize) {
        assert_eq!(self.number, number as u64, "another task's output");
    }
}

impl Drop for Bomb {
    fn drop(&mut self) {
        if let Some(number) = self.0.filter(|_| !thread::panicking()) {
            panic::resume_unwind(Box::new(Output::new(number)));
        }
    }
}

/// The future of a task that waits for nothing else. One in four is suspended once.
pub(crate) fn leaf(number: usize) -> impl Future<Output = Output> {
    probe(Kind::Future, async move {
        if number % 4 == 3 {
            task::yield_now().await;
        }
        Output::new(number as u64)
    })
}

pub(crate) fn check_label(task: &TaskInfo) {
    match task.name() {
        Some(name) => assert!(LABELS.contains(&(name, task.priority())), "{task:?}"),
        None => assert_eq!(task.priority(), Priority::Normal),
    }
}

/// Starts programs, and joins, aborts or detaches each.
pub(crate) async fn children(program: &mut Program, fuel: usize) -> Option<()> {
    let count = program.up_to(fuel.min(8));
    let children: Vec<_> = (0..count)
        .map(|_| Child::spawn(program, fuel / count - 1))
        .collect();
    for mut child in children {
        let fate = program.rng.u8(..12);
        child.is_aborted = fate < 2;
        match fate {
            0 => child.handle.abort(),
            1 => {
                let task = child.handle.abort_handle();
                outsiders::send(&mut program.rng, move || task.abort());
            }
            2 => continue,
            3 => {
                outsiders::send(&mut program.rng, move || drop(child));
                continue;
            }
            _ => {}
        }
        child.join(&program.round).await;
    }
    Some(())
}

/// Spawns many small tasks at once, then joins or detaches them.
pub(crate) async fn burst(program: &mut Program, fuel: usize) -> Option<()> {
    let tasks: Vec<_> = (0..fuel).map(|n| filch::spawn(leaf(n))).collect();
    for (number, task) in tasks.into_iter().enumerate() {
        if program.rng.u8(..8) > 0 {
            program.round.output(task.await)?.check(number);
        }
    }
    Some(())
}

/// Each task spawns the next.
pub(crate) async fn chain(program: &mut Program, fuel: usize) -> Option<()> {
    fn link(left: usize, done: oneshot::Sender<()>) {
        filch::spawn(probe(Kind::Future, async move {
            match left {
                0 => drop(done.send(())),
                _ => link(left - 1, done),
            }
        }));
    }
    let (done, is_done) = oneshot::channel();
    link(fuel, done);
    program.round.unless_closing(is_done.await)
}

/// Takes some or all of a set's results, and drops the set.
pub(crate) async fn join_set(program: &mut Program, fuel: usize) -> Option<()> {
    let mut set = JoinSet::new();
    let count = program.up_to(fuel);
    let mut is_joined = vec![false; count];
    for number in 0..count {
        set.spawn(leaf(number));
    }
    for _ in 0..program.rng.usize(..count * 2).min(count) {
        let output = program.round.output(set.join_next().await.unwrap())?;
        assert!(!std::mem::replace(
            &mut is_joined[output.number as usize],
            true
        ));
    }
    Some(())
}

/// Aborts tasks that nothing else would end, before, in or after their first poll.
pub(crate) async fn abort_idle(program: &mut Program, fuel: usize) -> Option<()> {
    for _ in 0..program.up_to(fuel.min(1_000)) {
        let task =
            filch::task::AbortOnDrop::new(filch::spawn(probe(Kind::Future, pending::<()>())));
        if program.rng.bool() {
            task::yield_now().await;
        }
        if program.rng.bool() {
            task.abort();
            assert!(task.await.unwrap_err().is_cancelled());
        }
    }
    Some(())
}

/// Leaves tasks for shutdown to drop: one on a timer, and one that the drop of that one wakes.
pub(crate) async fn linger(program: &mut Program, fuel: usize) -> Option<()> {
    for _ in 0..program.up_to(fuel.min(1_000)) {
        let (sender, receiver) = oneshot::channel::<()>();
        let duration = *program
            .rng
            .choice(&[Duration::from_secs(3_600), Duration::MAX])?;
        filch::spawn(probe(Kind::Lingerer, receiver));
        filch::spawn(probe(Kind::Lingerer, async move {
            let _held = sender;
            filch::time::sleep(duration).await;
            panic!("a sleep of {duration:?} has ended");
        }));
    }
    Some(())
}

/// Lists the tasks while they come and go, and now and then wakes them all for their stacks.
pub(crate) async fn dump(program: &mut Program, _fuel: usize) -> Option<()> {
    let dump = match program.rng.u8(..4) {
        0 => {
            let _permit = program.round.stand_ins.try_acquire().ok()?;
            (program.round.handle).dump_with_stacks(Duration::from_millis(1))
        }
        _ => program.round.handle.dump(),
    };
    dump.tasks().iter().for_each(check_label);
    assert!(
        dump.tasks().is_sorted_by(|a, b| a.id() < b.id()),
        "a task is listed twice"
    );
    let own = dump.tasks().iter().find(|task| task.id() == task::id());
    let state = program.round.unless_closing(own.ok_or(&dump))?.state();
    assert_eq!(state, filch::runtime::TaskState::Running);
    Some(())
}
