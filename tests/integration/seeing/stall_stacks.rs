//! A stall's stack names the line that blocks, and taking it harms no thread, wherever that is.

use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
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
#[cfg_attr(filch_sanitize, ignore = "a sanitizer keeps locals elsewhere")]
fn a_thread_with_little_stack_left_goes_on_and_gives_its_stack() {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    /// Spins with less room than any signal frame needs.
    fn descend(limit: usize) {
        let padding = black_box([0u8; 64]);
        if ptr::from_ref(&padding).addr() > limit + 600 {
            descend(limit);
        }
        while !IS_REPORTED.load(SeqCst) {
            std::hint::spin_loop();
        }
        black_box(padding);
    }
    in_child_process(&[], || {
        let mut builder = Builder::new();
        let (report, reports) = mpsc::channel();
        builder.on_stall(Duration::from_millis(500), move |stall| {
            IS_REPORTED.store(true, SeqCst);
            _ = report.send(stall.to_string());
        });
        let runtime = builder.stall_stacks(true).build().unwrap();
        let task = runtime.spawn(async { descend(lowest_stack_address()) });
        task.join().unwrap();
        assert_has(&reports.recv().unwrap(), "descend");
    });
}

fn lowest_stack_address() -> usize {
    // SAFETY: the attributes are filled in before they are read, and the pointers are to locals.
    unsafe {
        let (mut attributes, mut lowest, mut size) = (std::mem::zeroed(), ptr::null_mut(), 0);
        libc::pthread_getattr_np(libc::pthread_self(), &mut attributes);
        libc::pthread_attr_getstack(&attributes, &mut lowest, &mut size);
        libc::pthread_attr_destroy(&mut attributes);
        lowest.addr()
    }
}

#[test]
fn a_slow_report_does_not_hold_up_standby_threads() {
    let (release, held) = mpsc::channel::<()>();
    let (held, (enter, entered)) = (std::sync::Mutex::new(held), mpsc::channel());
    let mut builder = Builder::new();
    builder.on_stall(Duration::from_millis(1), move |_| {
        _ = enter.send(());
        _ = held.lock().unwrap().recv();
    });
    builder.worker_threads(1).standby_threads(2);
    let runtime = builder.stall_stacks(true).build().unwrap();
    let block = || {
        let (release, held) = mpsc::channel::<()>();
        drop(runtime.spawn(async move { held.recv() }));
        release
    };
    let first = block();
    entered.recv().unwrap();
    let (second, last) = (block(), runtime.spawn(async {}));
    eventually(|| last.is_finished());
    drop((release, first, second));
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

#[test]
fn a_sampling_profilers_handler_never_runs_on_our_small_stack() {
    static SAMPLES: AtomicUsize = AtomicUsize::new(0);
    static ON_THE_SMALL_STACK: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn sample(_: c_int) {
        // SAFETY: all zeros is a valid `stack_t`, and the pointers are to it or null.
        let flags = unsafe {
            let mut stack: libc::stack_t = std::mem::zeroed();
            libc::sigaltstack(ptr::null(), &mut stack);
            stack.ss_flags
        };
        ON_THE_SMALL_STACK.fetch_add(usize::from(flags & libc::SS_ONSTACK != 0), SeqCst);
        SAMPLES.fetch_add(1, SeqCst);
    }
    /// Has a sample arrive together with our signal, which the system delivers first.
    fn step() {
        // SAFETY: the sets are locals, and `SIGPROF` has a handler.
        unsafe {
            let [mut all, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
            libc::raise(libc::SIGPROF);
            std::thread::sleep(Duration::from_millis(1));
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        }
    }
    in_child_process(&[], || {
        // SAFETY: the handler makes one system call, and counts.
        unsafe { libc::signal(libc::SIGPROF, sample as extern "C" fn(c_int) as usize) };
        assert!(stacks_of(step, 20) > 10);
        assert!(SAMPLES.load(SeqCst) >= 20);
        assert_eq!(ON_THE_SMALL_STACK.load(SeqCst), 0);
    });
}

#[test]
fn a_dump_shows_who_holds_a_std_mutex_and_who_waits_for_it() {
    static MUTEX: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let (runtime, (_release, held)) = (crate::support::runtime(1), mpsc::channel::<()>());
    let holder = runtime.spawn_blocking(move || _ = (MUTEX.lock(), held.recv()));
    let holds = line!() - 1;
    eventually(|| MUTEX.try_lock().is_err());
    let (waiter, waits) = (runtime.spawn(async { drop(MUTEX.lock()) }), line!());
    eventually(|| {
        let dump = runtime.dump_with_stacks(crate::support::PATIENCE);
        let has = |id, call: &str, line| {
            let stack = dump
                .tasks()
                .iter()
                .find(|task| task.id() == id)
                .and_then(|task| task.stack());
            stack.is_some_and(|stack| {
                stack.contains(call) && stack.ends_with(&format!("{}:{line}", file!()))
            })
        };
        has(holder.id(), "recv", holds) && has(waiter.id(), "lock_contended", waits)
    });
    drop(_release);
}
