//! Settings take effect, and a bad one is an error that names it.

use std::io::ErrorKind::InvalidInput;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use filch::runtime::{Builder, LocalOptions, Runtime};

use super::{assert_contains, throw};
use crate::support::{finishes, in_child_process, runtime};

type Setting = fn(&mut Builder) -> &mut Builder;

#[test]
fn a_bad_setting_is_named() {
    let cases: [(&str, Setting); 7] = [
        ("worker_threads", |builder| builder.worker_threads(0)),
        ("worker_threads", |builder| {
            builder.worker_threads(usize::MAX)
        }),
        ("max_blocking_threads", |builder| {
            builder.max_blocking_threads(0)
        }),
        ("on_stall", |builder| {
            builder.on_stall(Duration::ZERO, |_| ())
        }),
        ("start_paused", |builder| builder.start_paused(true)),
        ("name", |builder| builder.thread_name("a\0b")),
        ("name", |builder| builder.thread_name_fn(|| "a\0b".into())),
    ];
    for (name, set) in cases {
        let error = set(&mut Builder::new()).build().unwrap_err();
        assert_eq!(error.kind(), InvalidInput, "{error}");
        assert_contains(error, name);
    }
    let local = Builder::new()
        .standby_threads(1)
        .build_local(LocalOptions::default());
    assert_contains(local.unwrap_err(), "standby_threads");
}

#[test]
fn extreme_settings_work() {
    let cases: [Setting; 5] = [
        |builder| {
            builder
                .max_blocking_threads(usize::MAX)
                .standby_threads(usize::MAX)
        },
        |builder| {
            builder
                .thread_keep_alive(Duration::MAX)
                .on_stall(Duration::MAX, |_| ())
        },
        |builder| builder.thread_keep_alive(Duration::ZERO).worker_threads(70),
        |builder| {
            builder
                .thread_name("")
                .enable_all()
                .enable_io()
                .enable_time()
        },
        |builder| {
            builder
                .on_thread_start(|| throw("start"))
                .on_thread_stop(|| throw("stop"))
        },
    ];
    for set in cases {
        finishes(move || {
            let runtime = set(&mut Builder::new()).build().unwrap();
            for _ in 0..3 {
                let task = runtime.spawn(async { filch::task::spawn_blocking(|| 7).join() });
                assert_eq!(task.join().unwrap().unwrap(), 7);
            }
        });
    }
}

#[test]
fn a_thread_that_cannot_start_fails_the_build() {
    let error = Builder::new().thread_stack_size(usize::MAX / 4).build();
    assert_contains(error.unwrap_err(), "thread");
}

#[test]
fn names_stacks_and_hooks_apply_to_workers_and_blocking_threads() {
    fn use_a_deep_stack() -> String {
        std::hint::black_box(&mut [0_u8; 4 << 20]);
        name()
    }
    fn name() -> String {
        thread::current().name().unwrap().to_owned()
    }
    let (event, events) = mpsc::channel();
    let hook = |what| {
        let event = event.clone();
        move || event.send(format!("{what} {}", name())).unwrap()
    };
    let number = AtomicUsize::new(0);
    let runtime = Builder::new()
        .worker_threads(1)
        .thread_name_fn(move || format!("t{}", number.fetch_add(1, SeqCst)))
        .thread_stack_size(32 << 20)
        .on_thread_start(hook("start"))
        .on_thread_stop(hook("stop"))
        .build()
        .unwrap();
    assert_eq!(
        runtime.spawn(async { use_a_deep_stack() }).join().unwrap(),
        "t0"
    );
    assert_eq!(
        runtime.spawn_blocking(use_a_deep_stack).join().unwrap(),
        "t1"
    );
    assert_eq!(Vec::from_iter(events.try_iter()), ["start t0", "start t1"]);
    drop(runtime);
    assert_eq!(
        Vec::from_iter(itertools::sorted(events.try_iter())),
        ["stop t0", "stop t1"]
    );
}

/// A test for each value, since a process has one environment.
macro_rules! with_variable {
    ($($test:ident: $name:literal = $value:literal => $check:expr;)*) => {$(
        #[test]
        fn $test() {
            in_child_process(&[($name, $value)], || $check);
        }
    )*};
}

with_variable! {
    the_worker_count_may_have_stray_spaces: "FILCH_WORKER_THREADS" = " 5\n" => assert_workers(5..=5);
    a_blank_worker_count_is_unset: "FILCH_WORKER_THREADS" = " " =>
        assert_workers(1..=thread::available_parallelism().unwrap().get());
    zero_workers_are_refused: "FILCH_WORKER_THREADS" = "0" => assert_refused("FILCH_WORKER_THREADS");
    negative_workers_are_refused: "FILCH_WORKER_THREADS" = "-1" => assert_refused("\"-1\"");
    a_stall_threshold_with_a_unit_is_refused: "FILCH_STALL_MS" = "50ms" => assert_refused("FILCH_STALL_MS");
    a_zero_stall_threshold_is_refused: "FILCH_STALL_MS" = "0" => assert_refused("FILCH_STALL_MS");
}

fn assert_workers(expected: std::ops::RangeInclusive<usize>) {
    assert!(expected.contains(&Runtime::new().unwrap().metrics().num_workers()));
    assert_eq!(
        runtime(7).metrics().num_workers(),
        7,
        "the program's count wins"
    );
}

fn assert_refused(naming: &str) {
    let error = Runtime::new().unwrap_err();
    assert_eq!(error.kind(), InvalidInput);
    assert_contains(error, naming);
}
