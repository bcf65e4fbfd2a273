//! Fixtures that the test modules share.

use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use filch::runtime::{Builder, Runtime, RuntimeMetrics};

/// How long a test waits for something that must happen. Only a hang should ever reach it, even under
/// a sanitizer or an emulator, where a test takes from 8 to 80 times as long.
pub(crate) const PATIENCE: Duration = match option_env!("FILCH_TEST_EMULATOR") {
    None if !cfg!(filch_sanitize) => Duration::from_secs(60),
    _ => Duration::from_secs(300),
};

/// A pool whose workers must do all by themselves. A standby thread could cover for their faults, and on a
/// loaded machine one comes whenever they are all preempted.
pub(crate) fn runtime(workers: usize) -> Runtime {
    Builder::new()
        .worker_threads(workers)
        .standby_threads(0)
        .build()
        .unwrap()
}

pub(crate) fn runtime_with_defaults(workers: usize) -> Runtime {
    Builder::new().worker_threads(workers).build().unwrap()
}

/// Runs `body` on a thread of its own, and fails if it hangs.
pub(crate) fn finishes<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, wait) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _done = done;
        body()
    });
    assert_ne!(
        wait.recv_timeout(PATIENCE),
        Err(RecvTimeoutError::Timeout),
        "the test hangs"
    );
    thread
        .join()
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Waits for a condition that nothing signals.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed() < PATIENCE,
            "the condition never came to hold"
        );
        thread::sleep(Duration::from_millis(1));
    }
}

/// Waits until every worker sleeps.
#[track_caller]
pub(crate) fn await_parked_workers(metrics: &RuntimeMetrics) {
    let is_parked = |worker| metrics.worker_park_unpark_count(worker) % 2 == 1;
    eventually(|| (0..metrics.num_workers()).all(is_parked));
}

/// Runs `body` in a child process, for a test that changes process-wide state or must exit.
///
/// The child is this binary running only the calling test, with `vars` set. In the parent this
/// checks that the child succeeded and returns what it printed; in the child it does not return.
pub(crate) fn in_child_process(vars: &[(&str, &str)], body: impl FnOnce()) -> Output {
    in_prepared_child_process(|command| _ = command.envs(vars.iter().copied()), body)
}

/// Like [`in_child_process`], with the command that starts the child changed by `prepare`.
pub(crate) fn in_prepared_child_process(
    prepare: impl FnOnce(&mut Command),
    body: impl FnOnce(),
) -> Output {
    let mut command = as_child_process(body);
    prepare(&mut command);
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("running 1 test"),
        "the child process found no such test"
    );
    output
}

/// A command that runs the calling test again. In that process, this runs `body` and exits.
pub(crate) fn as_child_process(body: impl FnOnce()) -> Command {
    const IS_CHILD: &str = "FILCH_TEST_CHILD";
    if env::var_os(IS_CHILD).is_some() {
        thread::spawn(|| {
            thread::sleep(PATIENCE);
            eprintln!("the child process hangs");
            std::process::abort();
        });
        body();
        std::process::exit(0);
    }
    let test = thread::current()
        .name()
        .expect("called on the test's thread")
        .to_owned();
    let program = env::current_exe().unwrap();
    // Set by `cargo xtask cross` where the system cannot run this binary by itself.
    let emulator = env::var_os("FILCH_TEST_EMULATOR");
    let mut command = Command::new(emulator.as_deref().unwrap_or(program.as_os_str()));
    command
        .args(emulator.is_some().then_some(&program))
        .args(["--exact", &test, "--nocapture"])
        .env(IS_CHILD, "1")
        .stdin(Stdio::null());
    command
}

/// Counts how many of its tokens have been dropped.
#[derive(Clone, Default)]
pub(crate) struct Drops(Arc<AtomicUsize>);

impl Drops {
    pub(crate) fn token(&self) -> OnDrop<impl FnOnce() + Send + Sync + use<>> {
        let count = self.0.clone();
        on_drop(move || {
            count.fetch_add(1, SeqCst);
        })
    }

    pub(crate) fn count(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// Runs a closure when dropped.
pub(crate) struct OnDrop<F: FnOnce()>(Option<F>);

pub(crate) fn on_drop<F: FnOnce()>(action: F) -> OnDrop<F> {
    OnDrop(Some(action))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        if let Some(action) = self.0.take() {
            action();
        }
    }
}

/// Like [`std::mem::forget`], but what `value` owns stays reachable, so it is not reported as a leak.
pub(crate) fn forget<T>(value: T) {
    static KEPT: std::sync::Mutex<Vec<usize>> = std::sync::Mutex::new(Vec::new());
    let address = Box::into_raw(Box::new(value)).expose_provenance();
    KEPT.lock().unwrap().push(address);
}

/// A build of the package `filch`, in the workspace that built this test.
pub(crate) fn cargo_build() -> escargot::CargoBuild {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    escargot::CargoBuild::new()
        .manifest_path(manifest)
        .package("filch")
}
