//! One runtime from its start to its shutdown, and the check that it left nothing behind.

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{fs, thread};

use fastrand::Rng;
use filch::runtime::{Builder, Handle, Runtime};
use filch::sync::Semaphore;
use filch::task::JoinError;

use crate::ledger::{self, Kind, Token, probe};
use crate::program::{Program, Step, skewed};
use crate::{outsiders, process, tasks, wakes};

/// Without the sentinel no time-out can hide a lost wake-up, but nothing rescues a task from a worker
/// that blocks unannounced.
pub(crate) const HAS_SENTINEL: bool = cfg!(not(filch_no_sentinel));

/// For the watchdog.
static CURRENT: Mutex<Option<Arc<Round>>> = Mutex::new(None);
static AWAITED: Mutex<&str> = Mutex::new("");

/// What the tasks of a round share.
pub(crate) struct Round {
    pub(crate) plan: Plan,
    pub(crate) handle: Handle,
    /// Keeps `block_in_place` and its kin within the cap on stand-ins.
    pub(crate) stand_ins: Semaphore,
    /// Keeps one worker free of tasks that block unannounced.
    pub(crate) spare_workers: Semaphore,
    /// Keeps sockets and files within the usual limit on descriptors.
    pub(crate) descriptors: Arc<Semaphore>,
    is_closing: AtomicBool,
}

/// What the seed decides about a round.
#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) workers: usize,
    blocking_threads: usize,
    standby_threads: usize,
    keep_alive: Duration,
    reports_stalls: bool,
    file_short_cuts: bool,
    pub(crate) competing_threads: usize,
    /// A few steps at a time reach states that the mix of all would not, and hide fewer lost wake-ups.
    pub(crate) steps: Vec<Step>,
    pub(crate) programs: usize,
    pub(crate) fuel: usize,
    /// When to shut down, if not after the programs have ended.
    cut_short_after: Option<Duration>,
    shutdown: Shutdown,
}

#[derive(Clone, Copy, Debug)]
enum Shutdown {
    Drop,
    Timeout(Duration),
    InTask,
    InBlockingJob,
}

/// What the process holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Holdings {
    threads: usize,
    descriptors: usize,
}

/// Starts the threads that outlive rounds. The default runtime has some, since a timer moves there
/// when its own has shut down.
pub(crate) fn prepare() -> Holdings {
    outsiders::start();
    // The default runtime's first socket has it open its own descriptors.
    drop(filch::net::UnixStream::pair().unwrap());
    process::catch_signals();
    Holdings::now()
}

/// Runs a round, and returns the number of tasks that it ran.
pub(crate) fn run(seed: u64, at_rest: Holdings) -> usize {
    let rng = &mut Rng::with_seed(seed);
    run_plan(Plan::new(rng), rng, at_rest)
}

/// The same for a given plan. The simulator's tests run small ones under seeds.
pub(crate) fn run_plan(plan: Plan, rng: &mut Rng, at_rest: Holdings) -> usize {
    let live_threads = Arc::new(AtomicUsize::new(0));
    let runtime = plan.build(&live_threads);
    let round = Arc::new(Round {
        handle: runtime.handle().clone(),
        stand_ins: Semaphore::new(plan.blocking_threads.min(12)),
        spare_workers: Semaphore::new(if HAS_SENTINEL { plan.workers - 1 } else { 0 }),
        descriptors: Arc::new(Semaphore::new(64)),
        is_closing: AtomicBool::new(false),
        plan,
    });
    *CURRENT.lock().unwrap() = Some(round.clone());

    outsiders::under_load(round.plan.competing_threads, || {
        round.play(rng);
        round.shut_down(runtime, rng);
    });
    if let Shutdown::Drop = round.plan.shutdown {
        let left = live_threads.load(SeqCst);
        assert_eq!(left, 0, "threads outlived the drop of their runtime");
    }
    wait_until("everything to be dropped", || {
        ledger::outstanding().all(|kind| kind == Kind::Runtime)
    });
    wait_until("its threads and descriptors to go", || {
        Holdings::now() == at_rest
    });
    wait_until("its children to be reaped", || !process::has_children());
    assert_eq!(round.handle.metrics().num_alive_tasks(), 0);
    assert!(round.handle.dump().tasks().is_empty());

    *CURRENT.lock().unwrap() = None;
    drop(round);
    wait_until("the runtime to be freed", || {
        ledger::outstanding().next().is_none()
    });
    ledger::close()
}

/// Where the current round stands.
pub(crate) fn describe() -> String {
    let round = CURRENT.lock().unwrap().clone();
    format!(
        "waiting for {}\nnot dropped: {:?}\n{:?}\n{}",
        AWAITED.lock().unwrap(),
        ledger::count_outstanding(),
        Holdings::now(),
        round.map_or_else(String::new, |round| format!(
            "{:?}\n{}",
            round.plan,
            round.handle.dump()
        )),
    )
}

impl Round {
    /// The value, or `None` if shutdown explains the error.
    #[track_caller]
    pub(crate) fn unless_closing<T>(&self, result: Result<T, impl Debug>) -> Option<T> {
        if let Err(error) = &result {
            assert!(self.is_closing.load(SeqCst), "before shutdown: {error:?}");
        }
        result.ok()
    }

    /// The output of a task that neither panics nor is aborted, or `None` if shutdown cancelled it.
    #[track_caller]
    pub(crate) fn output<T>(&self, result: Result<T, JoinError>) -> Option<T> {
        assert!(!result.as_ref().is_err_and(JoinError::is_panic));
        self.unless_closing(result)
    }

    /// Starts the programs, and returns when it is time to shut down.
    fn play(self: &Arc<Self>, rng: &mut Rng) {
        let mut program = Program::new(self.clone(), rng.fork());
        let fuel = self.plan.fuel.div_ceil(self.plan.programs);
        let children: Vec<_> = (0..self.plan.programs)
            .map(|_| tasks::Child::spawn(&mut program, fuel))
            .collect();
        if let Some(delay) = self.plan.cut_short_after {
            return thread::sleep(delay);
        }
        *AWAITED.lock().unwrap() = "the programs to end";
        for child in children {
            self.handle.block_on(child.join(self));
        }
        wait_until("detached tasks to end", || {
            !ledger::outstanding().any(|kind| matches!(kind, Kind::Future | Kind::Job))
        });
        // Nothing else is going on that could make up for a lost wake-up.
        *AWAITED.lock().unwrap() = "a task on the idle runtime";
        let count = program.up_to(300);
        wakes::trickle(&mut program, count);
    }

    fn shut_down(self: &Arc<Self>, runtime: Runtime, rng: &mut Rng) {
        *AWAITED.lock().unwrap() = "shutdown";
        self.is_closing.store(true, SeqCst);
        if rng.bool() {
            self.race_with_shutdown(rng);
        }
        match self.plan.shutdown {
            Shutdown::Drop => drop(runtime),
            Shutdown::Timeout(timeout) => runtime.shutdown_timeout(timeout),
            Shutdown::InTask => {
                let task = probe(Kind::Future, async { drop(runtime) });
                drop(self.handle.spawn(task));
            }
            Shutdown::InBlockingJob => drop(self.handle.spawn_blocking(|| drop(runtime))),
        }
    }

    /// Has an outsider spawn tasks for a while, or until one is turned away.
    fn race_with_shutdown(self: &Arc<Self>, rng: &mut Rng) {
        let (round, (started, has_started)) = (self.clone(), mpsc::channel());
        outsiders::send(rng, move || {
            started.send(()).unwrap();
            for _ in 0..2_000 {
                let task = probe(Kind::Lingerer, std::future::pending::<()>());
                let task = round.handle.spawn(task);
                if task.is_finished() {
                    return assert!(task.join().unwrap_err().is_cancelled());
                }
            }
        });
        has_started.recv().unwrap();
    }
}

impl Plan {
    pub(crate) fn new(rng: &mut Rng) -> Self {
        let micros = |rng: &mut Rng, most| Duration::from_micros(skewed(rng, most) as u64 - 1);
        let most_workers = if rng.u8(..4) == 0 { 64 } else { 4 };
        let most_steps = Step::ALL.len() * 2;
        let shutdowns = [
            Shutdown::Drop,
            Shutdown::Drop,
            Shutdown::Timeout(micros(rng, 1_000)),
            Shutdown::InTask,
            Shutdown::InBlockingJob,
        ];
        Self {
            workers: rng.usize(1..=most_workers),
            blocking_threads: skewed(rng, 32),
            standby_threads: rng.usize(..8).saturating_sub(5),
            keep_alive: micros(rng, 10_000_000),
            reports_stalls: rng.u8(..4) == 0,
            file_short_cuts: rng.u8(..4) > 0,
            competing_threads: rng.usize(..32).saturating_sub(28),
            steps: (0..=skewed(rng, most_steps))
                .map(|_| rng.choice(Step::ALL).unwrap())
                .collect(),
            programs: skewed(rng, 32),
            fuel: skewed(rng, 200_000),
            cut_short_after: (rng.u8(..3) == 0).then(|| micros(rng, 20_000)),
            shutdown: rng.choice(shutdowns).unwrap(),
        }
    }

    fn build(&self, live_threads: &Arc<AtomicUsize>) -> Runtime {
        let (started, stopped) = (live_threads.clone(), live_threads.clone());
        let token = Token::new(Kind::Runtime);
        let mut builder = Builder::new();
        builder
            .worker_threads(self.workers)
            .max_blocking_threads(self.blocking_threads)
            .standby_threads(if HAS_SENTINEL {
                self.standby_threads
            } else {
                0
            })
            .thread_keep_alive(self.keep_alive)
            .io_uring(self.file_short_cuts)
            .on_thread_start(move || {
                let _held = &token;
                started.fetch_add(1, SeqCst);
            })
            .on_thread_stop(move || {
                stopped.fetch_sub(1, SeqCst);
            });
        if self.reports_stalls {
            builder.on_stall(Duration::from_micros(100), |stall| {
                tasks::check_label(stall.task());
            });
        }
        builder.build().unwrap()
    }
}

impl Holdings {
    pub(crate) fn now() -> Self {
        let list = |path| {
            fs::read_dir(path)
                .unwrap()
                .map(|entry| entry.unwrap().path())
        };
        // A sanitizer starts its symbolizer at the first race that it suppresses, and keeps the pipes.
        let is_sanitizers = |descriptor: &PathBuf| {
            cfg!(filch_sanitize)
                && fs::read_link(descriptor)
                    .is_ok_and(|to| to.to_string_lossy().starts_with("pipe:"))
        };
        // Those of the standard streams belong to the process. One stays for as long as its pipe is full.
        let is_for_stdio = |thread: &PathBuf| {
            fs::read_to_string(thread.join("comm")).is_ok_and(|name| name == "filch-stream\n")
        };
        Self {
            threads: list("/proc/self/task")
                .filter(|thread| !is_for_stdio(thread))
                .count(),
            descriptors: list("/proc/self/fd")
                .filter(|fd| !is_sanitizers(fd))
                .count(),
        }
    }
}

/// Waits without touching the runtime. If it takes too long, the watchdog says for `what`.
fn wait_until(what: &'static str, holds: impl Fn() -> bool) {
    *AWAITED.lock().unwrap() = what;
    while !holds() {
        thread::sleep(Duration::from_micros(200));
    }
}
