//! The random programs of the stress test, on a pool whose threads run in the order that a seed decides.
#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
#![expect(dead_code, reason = "the stress's own `main` uses the rest")]

#[path = "../../stress/blocking.rs"]
mod blocking;
#[path = "../../stress/io.rs"]
mod io;
#[path = "../../stress/ledger.rs"]
mod ledger;
#[path = "../../stress/local.rs"]
mod local;
#[path = "../../stress/outsiders.rs"]
mod outsiders;
#[path = "../../stress/pipes.rs"]
mod pipes;
#[path = "../../stress/positional.rs"]
mod positional;
#[path = "../../stress/process.rs"]
mod process;
#[path = "../../stress/program.rs"]
mod program;
#[path = "../../stress/round.rs"]
mod round;
#[path = "../../stress/stdio.rs"]
mod stdio;
#[path = "../../stress/sync.rs"]
mod sync;
#[path = "../../stress/tasks.rs"]
mod tasks;
#[path = "../../stress/wakes.rs"]
mod wakes;

use std::time::Duration;

use fastrand::Rng;
use filch::sim;
use filch::sync::oneshot;
use filch::time::{sleep, timeout};

use self::program::Step;
use self::round::{Holdings, Plan};

/// In virtual time. A round that spins on the clock can take seconds of it.
const PATIENCE: Duration = Duration::from_secs(60);

/// Those that use no real descriptor, process or signal, whose timing the seed would not decide.
const STEPS: [Step; 22] = {
    use Step::*;
    [
        Children,
        Burst,
        Chain,
        Set,
        AbortIdle,
        Linger,
        Dump,
        Yield,
        ForeignWakes,
        ForeignSpawn,
        PingPong,
        Locks,
        Actor,
        FanOut,
        Meeting,
        Sleep,
        Timeout,
        BlockingJobs,
        BlockInPlace,
        Scope,
        BlockWorker,
        Local,
    ]
};

/// Runs a small round, and returns the number of its tasks.
fn round() -> usize {
    let rng = &mut Rng::with_seed(sim::random());
    let mut plan = Plan::new(rng);
    plan.workers = rng.usize(1..=3);
    plan.programs = rng.usize(1..=3);
    plan.fuel = rng.usize(1..=40);
    plan.steps = Vec::from_iter((0..4).filter_map(|_| rng.choice(STEPS)));
    // They never wait, so they would keep their turn for ever.
    plan.competing_threads = 0;
    outsiders::start();
    // A timer moves to the default runtime when its own has shut down, so its threads outlive the round.
    let default_runtime = filch::runtime::Handle::current();
    default_runtime.block_on(sleep(Duration::from_millis(1)));
    round::run_plan(plan, rng, Holdings::now())
}

#[filch::test(seeds = 100)]
async fn the_pool_keeps_its_promises_under_seeds() {
    // Unlike a blocking job, a plain thread is outside every runtime, as the stress's main thread is.
    let (ended, has_ended) = oneshot::channel();
    std::thread::spawn(|| ended.send(round()));
    // A round waits for some things by sleeping in a loop, which would hide a hang until the step limit.
    let outcome = timeout(PATIENCE, has_ended).await;
    outcome
        .expect("the round hangs")
        .expect("the round has panicked");
}
