//! Steps that block a thread: on the blocking pool, with a stand-in, or with no notice at all.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use filch::task;

use crate::ledger::{Kind, Token, probe};
use crate::program::Program;
use crate::tasks::{Child, leaf};
use crate::wakes::moment;

/// Runs jobs on the blocking pool. Some wait for a task, and some are aborted.
pub(crate) async fn jobs(program: &mut Program, fuel: usize) -> Option<()> {
    let jobs: Vec<_> = (0..program.up_to(fuel.min(64)))
        .map(|number| {
            let (round, token) = (program.round.clone(), Token::new(Kind::Job));
            let waits = program.rng.bool();
            task::spawn_blocking(move || {
                let _held = token;
                match waits {
                    true => round.output(filch::spawn(leaf(number)).join()),
                    false => Some(filch::block_on(leaf(number))),
                }
            })
        })
        .collect();
    for (number, job) in jobs.into_iter().enumerate() {
        if program.rng.u8(..8) == 0 {
            job.abort();
            assert!(!job.await.is_err_and(|error| error.is_panic()));
        } else {
            program.round.output(job.await)??.check(number);
        }
    }
    Some(())
}

/// Blocks in a task, until some time has passed, a timer has fired or a whole program has ended.
pub(crate) async fn in_place(program: &mut Program, fuel: usize) -> Option<()> {
    let round = program.round.clone();
    let _permit = round.stand_ins.try_acquire().ok()?;
    match program.rng.u8(..4) {
        0 => task::block_in_place(|| thread::sleep(moment(program))),
        1 => filch::block_on(filch::time::sleep(moment(program))),
        2 => filch::block_on(Child::spawn(program, fuel - 1).join(&round)),
        _ => task::block_in_place(|| filch::block_on(Child::spawn(program, fuel - 1).join(&round))),
    }
    Some(())
}

/// Runs tasks that borrow. All must be gone when the scope ends, also at shutdown.
pub(crate) async fn scope(program: &mut Program, fuel: usize) -> Option<()> {
    struct Borrow<'a>(&'a AtomicUsize);
    impl Drop for Borrow<'_> {
        fn drop(&mut self) {
            // Ordering: none, since it is the scope that has to publish the count.
            self.0.fetch_add(1, Relaxed);
        }
    }

    let round = program.round.clone();
    let _permit = round.stand_ins.try_acquire().ok()?;
    let (count, returned) = (program.up_to(fuel), AtomicUsize::new(0));
    round.handle.scope(|scope| {
        for number in 0..count {
            let (borrow, leaf) = (Borrow(&returned), leaf(number));
            let task = scope.spawn(async { (leaf.await, borrow) });
            if program.rng.usize(..count) < 4
                && let Some((output, _)) = round.output(task.join())
            {
                output.check(number);
            }
        }
    });
    assert_eq!(returned.into_inner(), count, "a borrow outlived its scope");
    Some(())
}

/// Blocks the worker until a task that it has just spawned is done, which the other workers must see to.
pub(crate) async fn unannounced(program: &mut Program, _fuel: usize) -> Option<()> {
    let delay = program.rng.bool().then(|| moment(program));
    let _permit = program.round.spare_workers.try_acquire().ok()?;
    let (done, is_done) = std::sync::mpsc::channel();
    filch::spawn(probe(Kind::Future, async move {
        if let Some(delay) = delay {
            filch::time::sleep(delay).await;
        }
        done.send(())
    }));
    program.round.unless_closing(is_done.recv())
}
