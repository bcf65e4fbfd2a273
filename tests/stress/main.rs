//! Runs seeded random programs on one runtime after another, and checks filch's promises by counting.
//!
//! A [round] makes a runtime, runs a [program] on it and shuts it down. The [ledger] follows every
//! future and output. A seed fixes the settings and the program, but not how the threads interleave.
//!
//! Every check is an assertion, and a panic on any thread ends the process. The panics that programs
//! plan get past that by not calling the hook.

mod blocking;
mod io;
mod ledger;
mod local;
mod outsiders;
mod pipes;
mod positional;
mod process;
mod program;
mod round;
mod stdio;
mod sync;
mod tasks;
mod wakes;

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{panic, thread};

use clap::Parser;

/// How long a round may take. Most take milliseconds.
const PATIENCE: Duration = Duration::from_secs(60);

/// The seed of the round that is running.
static SEED: AtomicU64 = AtomicU64::new(0);

/// Runs random programs on filch until the time is up, or a check fails.
#[derive(Parser)]
struct Options {
    /// How long to go on starting rounds
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// The seed of the first round; each further round takes the next [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Give every round the same seed, to bring back a rare failure
    #[arg(long)]
    repeat: bool,
}

fn main() {
    let options = Options::parse();
    let first_seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let sentinel = if round::HAS_SENTINEL { "on" } else { "off" };
    println!("seed {first_seed}, sentinel {sentinel}");
    SEED.store(first_seed, SeqCst);

    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        eprintln!("FAILED in the round with seed {}", SEED.load(SeqCst));
        std::process::exit(1);
    }));
    let (progress, progressed) = mpsc::channel();
    let watchdog = thread::spawn(move || watch(&progressed));

    let redirection = stdio::Redirection::start();
    let at_rest = round::prepare();
    let start = Instant::now();
    let (mut rounds, mut tasks) = (0u64, 0);
    while rounds == 0 || start.elapsed().as_secs() < options.seconds {
        tasks += round::run(SEED.load(SeqCst), at_rest);
        rounds += 1;
        progress.send(()).unwrap();
        SEED.fetch_add(u64::from(!options.repeat), SeqCst);
    }
    redirection.end();
    drop(progress);
    watchdog.join().unwrap();
    println!("passed: {rounds} rounds, {tasks} tasks run");
}

/// Turns a hang into a failure.
fn watch(progressed: &mpsc::Receiver<()>) {
    loop {
        match progressed.recv_timeout(PATIENCE) {
            Ok(()) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
            Err(mpsc::RecvTimeoutError::Timeout) => break,
        }
    }
    // The dump may hang too.
    let (described, description) = mpsc::channel();
    thread::spawn(move || described.send(round::describe()));
    let description = description.recv_timeout(PATIENCE);
    panic!(
        "the round hangs\n{}",
        description.as_deref().unwrap_or("and so does its dump")
    );
}
