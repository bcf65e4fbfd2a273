//! A step that runs a `LocalRuntime`, whose tasks are not `Send`, while other threads wake and abort them.

use std::future::pending;
use std::rc::Rc;
use std::thread::{self, ThreadId};

use filch::runtime::{Builder, LocalOptions};
use filch::sync::oneshot;

use crate::ledger::{Kind, Token, probe};
use crate::program::{Program, Step};
use crate::{io, outsiders, tasks};

/// Steps that neither block nor use the round's own runtime.
const STEPS: [Step; 6] = [
    Step::Yield,
    Step::Chain,
    Step::PingPong,
    Step::Sleep,
    Step::Tcp,
    Step::Udp,
];

/// Not `Send`, and must be dropped on the thread that made it.
struct Homebound {
    home: Rc<ThreadId>,
    _token: Token,
}

/// Takes a new thread, on which no other runtime is current.
pub(crate) async fn runtime(program: &mut Program, fuel: usize) -> Option<()> {
    let held = (io::descriptors(program)?, Token::new(Kind::Job));
    let (theirs, (done, is_done)) = (program.fork(), oneshot::channel());
    thread::spawn(move || {
        let _held = held;
        play(theirs, fuel);
        done.send(())
    });
    is_done.await.ok()
}

/// Spawns tasks, joins, aborts or detaches each, and shuts down with whatever is left.
fn play(mut program: Program, fuel: usize) {
    let token = Token::new(Kind::Runtime);
    let mut builder = Builder::new();
    builder.on_thread_start(move || {
        let _held = &token;
    });
    let runtime = builder.build_local(LocalOptions::default()).unwrap();

    let count = program.up_to(fuel.min(32));
    let spawn = |_| {
        let is_endless = program.rng.u8(..4) == 0;
        let output = Homebound::new();
        let task = task(program.fork(), fuel.min(1_000) / count, is_endless, output);
        (runtime.spawn_local(probe(Kind::Future, task)), is_endless)
    };
    let spawned: Vec<_> = (0..count).map(spawn).collect();
    let rng = &mut program.rng;
    for (task, is_endless) in spawned {
        // An outsider's handle may be the last reference to the task.
        let (remote, is_aborted) = (task.abort_handle(), is_endless || rng.u8(..4) == 0);
        outsiders::send(rng, move || {
            if is_aborted {
                remote.abort();
            }
        });
        if rng.u8(..4) > 0 {
            match runtime.block_on(task) {
                Ok(output) => output.check(),
                Err(error) => assert!(is_aborted && error.is_cancelled(), "{error}"),
            }
        }
    }
    // This spawn races with the shutdown.
    let handle = runtime.handle().clone();
    outsiders::send(rng, move || drop(handle.spawn(tasks::leaf(0))));
}

async fn task(mut program: Program, fuel: usize, is_endless: bool, output: Homebound) -> Homebound {
    for step in [Step::ForeignWakes, program.rng.choice(STEPS).unwrap()] {
        output.check();
        step.run(&mut program, fuel).await;
    }
    if is_endless {
        pending::<()>().await;
    }
    output
}

impl Homebound {
    fn new() -> Self {
        Self {
            home: Rc::new(thread::current().id()),
            _token: Token::new(Kind::Output),
        }
    }

    fn check(&self) {
        assert_eq!(*self.home, thread::current().id(), "a local task strayed");
    }
}

impl Drop for Homebound {
    fn drop(&mut self) {
        self.check();
    }
}
