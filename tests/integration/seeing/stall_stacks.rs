//! A stall's stack names the line that blocks, and taking it harms no thread, wherever that is.

use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{panic, ptr};

use filch::runtime::{Builder, Runtime, Stall};

use super::assert_has;
use crate::support::{eventually, finishes, in_child_process};

fn watched() -> (Runtime, Receiver<Stall>) {
    let (report, reports) = mpsc::channel();
    let mut builder = Builder::new();
    builder.on_stall(Duration::from_millis(1), move |stall| {
        _ = report.send(stall.clone())
    });
    (
        builder
            .worker_threads(1)
            .stall_stacks(true)
            .build()
            .unwrap(),
        reports,
    )
}

/// Has a task call `step` until it is reported, `rounds` times over, and counts the stacks that lead
/// back to here.
fn stacks_of(step: fn(), rounds: usize) -> usize {
    let (runtime, mut reports) = watched();
    let mut whole = 0;
    for _ in 0..rounds {
        let stuck = runtime.spawn(async move {
            loop {
                step();
                if let Ok(stall) = reports.try_recv() {
                    return (stall, reports);
                }
            }
        });
        let stall;
        (stall, reports) = stuck.join().unwrap();
        whole += usize::from(
            stall
                .task()
                .stack()
                .is_some_and(|stack| stack.contains(file!())),
        );
    }
    whole
}

#[test]
fn it_names_the_line_that_blocks() {
    let (runtime, reports) = watched();
    // On a busy machine the thread may be caught on its way there.
    eventually(|| {
        let (_release, held) = mpsc::channel::<()>();
        let (task, line) = (runtime.spawn(async move { held.recv() }), line!());
        let stall = reports.iter().find(|stall| stall.task().id() == task.id());
        let text = stall.unwrap().to_string();
        assert!(!text.contains("crates/"), "{text}");
        text.contains("futex") && text.ends_with(&format!("{}:{line}", file!()))
    });
}

#[test]
fn a_thread_in_the_allocator_goes_on_and_gives_its_stack() {
    // Too large for the allocator's cache, so it takes the lock.
    assert!(finishes(|| stacks_of(|| drop(black_box(Vec::<u8>::with_capacity(4000))), 50)) > 25);
}

#[test]
fn a_thread_that_takes_backtraces_goes_on_and_gives_its_stack() {
    assert!(finishes(|| stacks_of(|| drop(std::backtrace::Backtrace::force_capture()), 50)) > 25);
}

#[test]
fn a_thread_that_panics_goes_on_and_gives_its_stack() {
    let step = || drop(panic::catch_unwind(|| panic::resume_unwind(Box::new(()))));
    assert!(finishes(move || stacks_of(step, 50)) > 25);
}

#[test]
fn a_thread_that_holds_the_loaders_lock_goes_on_and_gives_its_stack() {
    unsafe extern "C" fn linger(_: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        std::thread::sleep(Duration::from_micros(200));
        1
    }
    let step = || {
        // SAFETY: the callback uses none of its arguments.
        unsafe { libc::dl_iterate_phdr(Some(linger), ptr::null_mut()) };
        // The lock is not fair.
        std::thread::sleep(Duration::from_micros(200));
    };
    assert!(finishes(move || stacks_of(step, 20)) > 10);
}

#[test]
fn a_thread_that_blocks_the_signal_is_reported_without_a_stack() {
    let step = || {
        // SAFETY: all zeros is an empty set, and the pointers are to it or null.
        unsafe {
            let mut signals = std::mem::zeroed();
            libc::sigaddset(&mut signals, libc::SIGURG);
            libc::pthread_sigmask(libc::SIG_BLOCK, &signals, ptr::null_mut());
        }
        std::thread::sleep(Duration::from_millis(1));
    };
    // The first may be caught before it has blocked it.
    assert!(finishes(move || stacks_of(step, 2)) < 2);
}

#[test]
fn the_programs_own_handler_still_gets_its_signals_and_none_of_ours() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: c_int) {
        CALLS.fetch_add(1, SeqCst);
    }
    in_child_process(&[], || {
        // SAFETY: the handler only counts.
        unsafe { libc::signal(libc::SIGURG, count as extern "C" fn(c_int) as usize) };
        eventually(|| {
            CALLS.store(0, SeqCst);
            stacks_of(std::thread::yield_now, 1) == 1
        });
        // SAFETY: it has a handler.
        unsafe { libc::raise(libc::SIGURG) };
        assert_eq!(CALLS.load(SeqCst), 1);
    });
}

#[test]
fn a_bad_switch_is_refused() {
    in_child_process(&[("FILCH_STALL_STACKS", "maybe")], || {
        let error = Builder::new().build().unwrap_err().to_string();
        assert_has(&error, "FILCH_STALL_STACKS must be 0 or 1");
    });
}
