//! The process has no descriptor to spare.

use std::fs::File;
use std::os::fd::AsFd;
use std::time::Duration;
use std::{io, iter};

use filch::io::unix::AsyncFd;
use filch::io::{AsyncReadExt, AsyncWriteExt};
use filch::net::{TcpListener, TcpStream, UdpSocket, UnixStream};
use filch::process::Command;
use filch::runtime::{Builder, LocalRuntime};
use filch::signal::unix::{SignalKind, signal};

use super::{Limit, holdings};
use crate::processes::{cat, exists};
use crate::support::{eventually, in_child_process, runtime};

/// Runs `body` with only `count` descriptors left.
fn with_spare<T>(count: usize, body: impl FnOnce() -> T) -> T {
    let _limit = Limit::new(libc::RLIMIT_NOFILE, 128);
    let mut hoard = Vec::from_iter(iter::from_fn(|| File::open("/dev/null").ok()));
    hoard.truncate(hoard.len() - count);
    body()
}

/// Has `attempt` run out at each descriptor that it needs, in turn. It must name the cause and keep
/// nothing. Returns what it made when there were enough.
#[track_caller]
fn run_out_at_each<T>(mut attempt: impl FnMut() -> io::Result<T>) -> T {
    let cause = io::Error::from_raw_os_error(libc::EMFILE).to_string();
    let [_, before] = holdings();
    for spare in 0.. {
        match with_spare(spare, &mut attempt) {
            Ok(made) if spare > 0 => return made,
            Ok(_) => break,
            Err(error) => assert!(error.to_string().contains(&cause), "{error}"),
        }
        eventually(|| holdings()[1] == before);
    }
    panic!("it needs no descriptor");
}

#[test]
fn a_build_and_its_timers_need_no_descriptor() {
    in_child_process(&[], || {
        with_spare(0, || {
            let sleep = || filch::time::sleep(Duration::from_millis(1));
            let pool = Builder::new().worker_threads(2).build().unwrap();
            pool.spawn(sleep()).join().unwrap();
            LocalRuntime::new().unwrap().block_on(sleep());
        });
    });
}

#[test]
fn opening_a_socket_or_file_fails_cleanly() {
    in_child_process(&[], || {
        let runtime = runtime(2);
        let _entered = runtime.enter();
        let listener = run_out_at_each(|| filch::block_on(TcpListener::bind("127.0.0.1:0")));
        let address = listener.local_addr().unwrap();
        run_out_at_each(|| filch::block_on(TcpStream::connect(address)));
        run_out_at_each(|| filch::block_on(UdpSocket::bind("127.0.0.1:0")));
        run_out_at_each(|| filch::block_on(filch::fs::File::open("/dev/null")));
        run_out_at_each(|| filch::block_on(filch::fs::read_dir(".")).map(drop));
        let (stream, _peer) = run_out_at_each(UnixStream::pair);
        run_out_at_each(|| Ok(AsyncFd::watch(stream.as_fd())?));
    });
}

#[test]
fn a_child_is_either_not_started_or_can_be_awaited() {
    in_child_process(&[], || {
        let runtime = runtime(2);
        let mut echo = Command::new("echo");
        echo.arg("heard");
        let run = || runtime.block_on(async { echo.output().await });
        // With so few left, a wait falls back on the socket that carries signals, which stays.
        let _opens_it = runtime.block_on(async { signal(SignalKind::child()) });
        assert_eq!(run_out_at_each(run).stdout, b"heard\n");
    });
}

#[test]
fn a_signal_is_heard_with_no_descriptor_to_spare() {
    in_child_process(&[], || {
        let runtime = runtime(1);
        let hear = || async {
            let mut stream = signal(SignalKind::user_defined1()).unwrap();
            // SAFETY: `raise` has no preconditions, and the signal has a handler.
            let raise = async { unsafe { libc::raise(libc::SIGUSR1) } };
            assert_eq!(futures::join!(stream.recv(), raise), (Some(()), 0));
        };
        for spare in 0..8 {
            with_spare(spare, || runtime.block_on(hear()));
        }
    });
}

#[test]
fn a_child_is_awaited_and_reaped_with_no_descriptor_to_spare() {
    in_child_process(&[], || {
        for spare in 0..4 {
            let runtime = runtime(1);
            let [mut awaited, mut dropped] = runtime.block_on(async { [cat(false), cat(false)] });
            let (id, inputs) = (
                dropped.id().unwrap(),
                [awaited.stdin.take(), dropped.stdin.take()],
            );
            with_spare(spare, || {
                runtime.block_on(async {
                    let (status, ()) =
                        futures::join!(awaited.wait(), async { drop((dropped, inputs)) });
                    assert!(status.unwrap().success());
                });
                eventually(|| !exists(id));
            });
        }
    });
}

#[test]
fn registering_a_descriptor_needs_no_other() {
    in_child_process(&[], || {
        runtime(1).block_on(async {
            let _starts_the_driver = UnixStream::pair().unwrap();
            let (reader, _writer) = io::pipe().unwrap();
            // SAFETY: the `AsyncFd` owns the descriptor.
            with_spare(0, || unsafe { AsyncFd::register(reader) }).unwrap();
        });
    });
}

#[test]
fn timers_jobs_and_open_sockets_need_no_more() {
    in_child_process(&[], || {
        let runtime = runtime(2);
        let (mut near, mut far) = runtime.block_on(async { UnixStream::pair() }).unwrap();
        with_spare(0, || {
            let reader = runtime.spawn(async move { far.read_u8().await });
            runtime.spawn(async move {
                filch::time::sleep(Duration::from_millis(1)).await;
                let byte = filch::task::spawn_blocking(|| 7).await?;
                near.write_u8(byte).await
            });
            assert_eq!(reader.join().unwrap().unwrap(), 7);
            drop(runtime);
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_table_of_descriptors_is_grown_before_the_workers_start() {
    in_child_process(&[], || {
        // Only a process with one thread can grow it cheaply.
        super::inheritance::in_fork(|| {
            crate::net::limit_descriptors(4096);
            let _runtime = crate::support::runtime(2);
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let size = status
                .lines()
                .find_map(|line| line.strip_prefix("FDSize:"))
                .unwrap();
            assert_eq!(size.trim(), "4096");
        });
    });
}
