//! Giving up on a run that makes no progress in real time.

use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{panic, process, thread};

use filch_core::id;
use parking_lot::Mutex;

use crate::run::{Cause, Run};
use crate::{Failure, World, linux, seed_process};

/// The seconds that one poll may take, unless `FILCH_SEEDS_TIMEOUT` says otherwise. It leaves room for heavy
/// work in a debug build on a busy machine.
const DEFAULT_LIMIT: u32 = 30;

/// Watches one run after another from a second thread.
pub(crate) struct Watchdog {
    limit: u32,
    world: Mutex<Option<Arc<World>>>,
}

impl Watchdog {
    #[track_caller]
    pub(crate) fn new() -> Watchdog {
        match filch_scheduler::env::number("FILCH_SEEDS_TIMEOUT", 1..=u32::MAX) {
            Ok(limit) => Watchdog {
                limit: limit.unwrap_or(DEFAULT_LIMIT),
                world: Mutex::new(None),
            },
            Err(error) => panic!("{error}"),
        }
    }

    /// Watches this run until the guard is dropped.
    pub(crate) fn follow(&self, world: &Arc<World>) -> impl Drop + use<'_> {
        *self.world.lock() = Some(world.clone());
        scopeguard::guard((), |()| *self.world.lock() = None)
    }

    /// Runs `body` here. Where no thread can be started, nobody watches it.
    pub(crate) fn watch_this_thread<R>(&self, body: impl FnOnce() -> R) -> R {
        thread::scope(|scope| {
            let (_is_running, ended) = mpsc::channel();
            _ = like_this_thread().spawn_scoped(scope, move || self.watch_until(&ended));
            body()
        })
    }

    /// Runs `body` on a new thread that has this one's name.
    pub(crate) fn watch_new_thread<R: Send>(&self, body: impl FnOnce() -> R + Send) -> R {
        let ended = thread::scope(|scope| {
            let (is_running, ended) = mpsc::channel();
            let runner = like_this_thread().spawn_scoped(scope, || {
                let _is_running = is_running;
                body()
            });
            let runner = runner.expect("cannot start a seed's thread");
            self.watch_until(&ended);
            runner.join()
        });
        ended.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// It counts its own sleeps, so a stop in a debugger counts as one second at most.
    fn watch_until(&self, ended: &mpsc::Receiver<()>) {
        let (mut last, mut seconds) = (None, 0);
        while ended.recv_timeout(Duration::from_secs(1)) == Err(mpsc::RecvTimeoutError::Timeout) {
            let world = self.world.lock();
            // Ordering: none; see the field.
            let now = (world.as_ref()).map(|world| (world.serial, world.polls.load(Relaxed)));
            seconds = if now == last { seconds + 1 } else { 0 };
            last = now;
            if let Some(world) = world.as_ref().filter(|_| seconds >= self.limit) {
                self.give_up(world);
            }
        }
    }

    fn give_up(&self, world: &World) -> ! {
        let running = id::from_number(world.running.load(Relaxed));
        let text = format!(
            "{} has kept its thread for {} s of real time. It waits for something outside the simulation, or \
             loops without waiting. If it only needs longer, set FILCH_SEEDS_TIMEOUT to more seconds\n{}",
            running.map_or("the main future".to_owned(), |id| world.threads.title(id)),
            self.limit,
            filch_diagnose::dump(&world.runtime),
        );
        let cause = Cause {
            is_stall: true,
            ..Cause::of_simulator(text)
        };
        abandon(world, Run::failed(cause))
    }
}

/// Ends the process with a failed run, whose thread is in a call that cannot be made to return.
pub(crate) fn abandon(world: &World, run: Run) -> ! {
    linux::untrapped(|| end_process(world, run))
}

fn end_process(world: &World, run: Run) -> ! {
    world.remove_disks();
    seed_process::exit_if_in_one(&run);
    let own = (run.outcome.err()).map(|cause| Failure::new(world.plan.seed, &cause, "", None));
    if let Some(failure) = world.plan.known_failure.clone().or(own) {
        // Not `eprintln`, whose output a test harness would keep for later.
        _ = writeln!(
            io::stderr(),
            "{failure}\nThe process ends here, since the run cannot be stopped."
        );
    }
    // That of a failed test.
    process::exit(101)
}

/// A test's thread has the test's name, which a report's command needs.
fn like_this_thread() -> thread::Builder {
    match thread::current().name() {
        Some(name) => thread::Builder::new().name(name.to_owned()),
        None => thread::Builder::new(),
    }
}
