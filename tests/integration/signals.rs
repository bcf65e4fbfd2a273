//! Signals. Each test that catches one has a process of its own, and signals only that.
#![cfg(unix)]

use std::io::ErrorKind;
use std::os::unix::thread::JoinHandleExt;
use std::pin::pin;
use std::thread;

use filch::runtime::{Builder, LocalOptions};
use filch::signal::ctrl_c;
use filch::signal::unix::{SignalKind, signal};
use filch::time::{Duration, Instant, sleep};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt, poll};

use crate::support::{in_child_process, runtime};

/// Returns once the handler has run.
fn raise(kind: SignalKind) {
    // SAFETY: the call takes no pointer.
    assert_eq!(unsafe { libc::raise(kind.into()) }, 0);
}

#[test]
fn ctrl_c_is_caught() {
    in_child_process(&[], || {
        runtime(1).block_on(async {
            let mut pressed = pin!(ctrl_c());
            assert!(poll!(&mut pressed).is_pending());
            raise(SignalKind::interrupt());
            pressed.await.unwrap();
        });
    });
}

#[test]
fn every_stream_on_every_runtime_is_woken_for_every_signal() {
    in_child_process(&[], || {
        let kind = SignalKind::user_defined1();
        let (heard, hearing) = std::sync::mpsc::channel();
        let runtimes = [runtime(1), runtime(2)];
        for runtime in &runtimes {
            let (mut stream, heard) = (signal(kind).unwrap(), heard.clone());
            runtime.spawn(async move { while heard.send(stream.recv().await).is_ok() {} });
        }
        for _ in 0..500 {
            raise(kind);
            assert_eq!([hearing.recv(), hearing.recv()], [Ok(Some(())); 2]);
        }
    });
}

#[test]
fn a_stream_hears_only_its_kind_from_its_start_and_a_burst_as_one() {
    in_child_process(&[], || {
        let mut hangups = signal(SignalKind::hangup()).unwrap();
        let mut other_kind = signal(SignalKind::terminate()).unwrap();
        (0..10_000).for_each(|_| raise(SignalKind::hangup()));
        let mut latecomer = signal(SignalKind::hangup()).unwrap();
        assert_eq!(filch::block_on(hangups.recv()), Some(()));
        for stream in [&mut hangups, &mut other_kind, &mut latecomer] {
            assert_eq!(stream.recv().now_or_never(), None);
        }
    });
}

#[test]
fn on_one_thread_a_new_stream_hears_a_signal_that_nobody_has_noticed() {
    in_child_process(&[], || {
        let kind = SignalKind::user_defined1();
        let runtime = Builder::new_current_thread().build().unwrap();
        runtime.block_on(async {
            drop(signal(kind).unwrap());
            raise(kind);
            assert_eq!(signal(kind).unwrap().recv().await, Some(()));
            assert_eq!(signal(kind).unwrap().recv().now_or_never(), None);
        });
    });
}

#[test]
fn a_stream_that_waits_outside_every_runtime_outlives_the_one_that_made_it() {
    in_child_process(&[], || {
        let (kind, maker) = (SignalKind::user_defined1(), runtime(1));
        let mut stream = maker.block_on(async { signal(kind) }).unwrap();
        let send = async {
            drop(maker);
            raise(kind);
        };
        // Unlike `join!`, this polls the stream again only if it is woken.
        let mut waits = FuturesUnordered::from_iter([stream.recv()]);
        let (heard, ()) = futures::executor::block_on(futures::future::join(waits.next(), send));
        assert_eq!(heard, Some(Some(())));
    });
}

#[test]
fn signals_that_cannot_be_caught_are_refused_by_number() {
    for number in [libc::SIGKILL, libc::SIGSTOP, libc::SIGSEGV, 0, -1, 1000] {
        let error = signal(SignalKind::from_raw(number)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Other);
        assert!(error.to_string().contains(&format!("signal {number}:")));
    }
}

#[test]
fn signals_that_interrupt_the_driver_neither_end_a_sleep_nor_lose_it() {
    in_child_process(&[], || {
        let _caught = signal(SignalKind::user_defined2()).unwrap();
        let sleeper = thread::spawn(|| {
            let runtime = Builder::new().build_local(LocalOptions::default()).unwrap();
            let (start, duration) = (Instant::now(), Duration::from_millis(100));
            runtime.block_on(sleep(duration));
            assert!(start.elapsed() >= duration);
        });
        while !sleeper.is_finished() {
            // SAFETY: the thread has not been joined, so its id is valid.
            unsafe { libc::pthread_kill(sleeper.as_pthread_t(), libc::SIGUSR2) };
            thread::sleep(Duration::from_millis(1));
        }
        sleeper.join().unwrap();
    });
}
