//! The processes in which a test's seeds run, and those that a test starts.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::{env, fs, io};

use filch::sim::Host;
use filch::task::{JoinSet, spawn_blocking};
use filch::time::timeout;

use crate::{HOUR, MILLISECOND, assert_contains, run_subject};

#[filch::test(seeds = 2)]
#[ignore = "another test runs it"]
async fn subject_that_passes() {}

#[filch::test(seeds = 2)]
#[ignore = "another test runs it"]
async fn subject_that_fails() {
    panic!("the second search has run");
}

#[test]
#[should_panic = "the second search has run"]
fn each_search_of_a_test_gives_its_own_verdict() {
    subject_that_passes();
    subject_that_fails();
}

#[filch::test(seeds = 3)]
async fn a_job_can_wait_for_the_output_of_a_process() {
    let output = || {
        Command::new("sh")
            .args(["-c", "sleep 0.2; echo late"])
            .output()
    };
    assert_eq!(
        spawn_blocking(output).await.unwrap().unwrap().stdout,
        b"late\n"
    );
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

#[filch::test(seeds = 3)]
async fn a_time_out_around_a_process_gives_it_its_time() {
    const SCRIPT: &str = "sleep 0.1; echo late";
    let waits: [fn() -> bool; 3] = [
        || shell(SCRIPT).output().unwrap().stdout == b"late\n",
        || shell("sleep 0.1").status().unwrap().success(),
        || {
            let mut child = shell(SCRIPT).stdout(Stdio::piped()).spawn().unwrap();
            let text = io::read_to_string(child.stdout.take().unwrap()).unwrap();
            child.wait().unwrap().success() && text == "late\n"
        },
    ];
    for wait in waits {
        assert!(timeout(HOUR, spawn_blocking(wait)).await.unwrap().unwrap());
    }
}

#[filch::test(seeds = 3)]
async fn a_time_out_fires_while_a_job_waits_for_a_process_that_goes_on() {
    for reads in [false, true] {
        let child = shell("cat")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut child = child.unwrap();
        let input = child.stdin.take();
        let mut job = spawn_blocking(move || {
            if reads {
                io::read_to_string(child.stdout.take().unwrap()).unwrap();
            }
            child.wait().unwrap()
        });
        timeout(20 * MILLISECOND, &mut job).await.unwrap_err();
        drop(input);
        assert!(job.await.unwrap().success());
    }
    // With no child left, the clock jumps again.
    filch::time::sleep(HOUR).await;
}

#[filch::test(seeds = 1)]
async fn a_process_that_takes_long_is_no_deadlock() {
    let output = spawn_blocking(|| shell("sleep 3.5").output()).await;
    assert!(output.unwrap().unwrap().status.success());
}

/// The child ends when the folder is gone, or else after about a minute.
#[filch::test(seeds = 1)]
#[ignore = "another test runs it"]
async fn subject_that_leaves_a_child() {
    let script = r#"for _ in $(seq 600); do [ -d "$FOLDER" ] || exit; sleep 0.1; done; : > "$FOLDER/gave up""#;
    drop(Command::new("sh").args(["-c", script]).spawn().unwrap());
}

#[test]
fn a_child_that_is_left_behind_does_not_hold_up_its_test() {
    let folder = tempfile::tempdir().unwrap();
    let vars = [("FOLDER", folder.path().to_str().unwrap())];
    let (passed, text) = run_subject("processes::subject_that_leaves_a_child", &vars);
    assert!(passed, "{text}");
    assert!(!folder.path().join("gave up").exists());
}

#[filch::test(seeds = 1)]
#[ignore = "another test runs it"]
async fn subject_that_dies_with_a_disk() {
    let disk = Host::current().disk();
    assert!(
        disk.path()
            .starts_with(env::temp_dir().canonicalize().unwrap())
    );
    fs::write(disk.path().join("data"), "x").unwrap();
    std::process::exit(3);
}

#[test]
fn the_disks_of_a_process_that_dies_are_removed() {
    let folder = tempfile::tempdir().unwrap();
    let vars = [("TMPDIR", folder.path().to_str().unwrap())];
    let (_, text) = run_subject("processes::subject_that_dies_with_a_disk", &vars);
    assert_contains(text, "its process ended with exit status: 3");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[filch::test(seeds = 1)]
#[ignore = "another test runs it"]
async fn subject_that_stalls_in_the_plain_order() {
    let order = Arc::new(Mutex::new(Vec::new()));
    let note = |number| {
        let order = order.clone();
        async move { order.lock().unwrap().push(number) }
    };
    JoinSet::from_iter((0..10).map(note)).join_all().await;
    while order.lock().unwrap().is_sorted() {
        std::hint::spin_loop();
    }
    panic!("out of order");
}

#[test]
fn shrinking_ends_at_its_first_stall() {
    let name = "processes::subject_that_stalls_in_the_plain_order";
    let (_, text) = run_subject(
        name,
        &[("FILCH_SEEDS_TIMEOUT", "3"), ("RUST_BACKTRACE", "0")],
    );
    assert_contains(&text, "the main future panicked: out of order");
    assert_contains(&text, "Shrinking reached its limit");
}

#[filch::test(seeds = 1)]
async fn a_signal_handler_may_ask_to_block_every_signal() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    extern "C" fn handle(_: libc::c_int) {
        HAS_RUN.store(true, SeqCst);
    }
    // SAFETY: zeroes are valid for these types, the pointers are to live values, and the handler only sets an atomic.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = (handle as *const ()).addr();
        libc::sigfillset(&raw mut action.sa_mask);
        assert_eq!(
            libc::sigaction(libc::SIGUSR1, &raw const action, std::ptr::null_mut()),
            0
        );
        // A timer's signal comes while the program's own code runs, and not inside a call that is being answered.
        let mut event: libc::sigevent = std::mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGUSR1);
        event.sigev_notify_thread_id = libc::gettid();
        let (mut timer, mut time) = (std::ptr::null_mut(), std::mem::zeroed::<libc::itimerspec>());
        time.it_value.tv_nsec = 50_000_000;
        assert_eq!(
            libc::timer_create(libc::CLOCK_MONOTONIC, &raw mut event, &raw mut timer),
            0
        );
        assert_eq!(
            libc::timer_settime(timer, 0, &raw const time, std::ptr::null_mut()),
            0
        );
    }
    // A handler that never ran would fail the run as a stall.
    while !HAS_RUN.load(SeqCst) {
        std::hint::spin_loop();
    }
}
