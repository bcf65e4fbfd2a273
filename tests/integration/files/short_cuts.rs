//! What is done on the spot on each file system, and that a program cannot tell.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::pin::pin;
use std::sync::mpsc;
use std::time::Duration;

use filch::fs::{self, File, FileExt};
use filch::io::{AsyncReadExt, AsyncSeekExt};
use filch::runtime::{Builder, Runtime};
use filch::sync::oneshot;
use filch::time::{sleep, timeout};

use super::mounts::on_each_file_system;
use super::{file_with, hold_the_pool, open, runtime_with_a_busy_pool};
use crate::faults::noise;
use crate::faults::refusals::kill_for;
use crate::support::{finishes, in_child_process, runtime};

fn with_one_blocking_thread() -> Runtime {
    let mut builder = Builder::new();
    builder
        .worker_threads(1)
        .max_blocking_threads(1)
        .build()
        .unwrap()
}

/// Whether `operation` can finish without a blocking job, once its mount is known. A change of any mount or a
/// rename anywhere makes the kernel give up a cached lookup, so one success counts.
fn needs_no_job<T>(runtime: &Runtime, mut operation: impl AsyncFnMut() -> io::Result<T>) -> bool {
    (0..20).any(|_| {
        let release = hold_the_pool(runtime);
        runtime.block_on(async {
            let mut operation = pin!(operation());
            assert!(
                futures::poll!(&mut operation).is_pending(),
                "it does not give way"
            );
            for _ in 0..8 {
                if let std::task::Poll::Ready(outcome) = futures::poll!(&mut operation) {
                    return outcome.map(|_| true).unwrap();
                }
            }
            drop(release);
            operation.await.map(|_| false).unwrap()
        })
    })
}

/// Whether `open`, `read`, `read_to_string`, and the three that describe a path are each served on the spot.
fn ways(runtime: &Runtime, path: &Path) -> [bool; 6] {
    [
        needs_no_job(runtime, async || File::open(path).await),
        needs_no_job(runtime, async || fs::read(path).await),
        needs_no_job(runtime, async || fs::read_to_string(path).await),
        needs_no_job(runtime, async || fs::metadata(path).await),
        needs_no_job(runtime, async || fs::symlink_metadata(path).await),
        needs_no_job(runtime, async || fs::try_exists(path).await),
    ]
}

#[test]
fn only_what_cannot_wait_is_served_on_the_spot() {
    on_each_file_system(|place| {
        let runtime = with_one_blocking_thread();
        for (length, is_short) in [(0, true), (256 << 10, true), ((256 << 10) + 1, false)] {
            let path = place.file("file", &vec![7; length], length);
            assert_eq!(
                ways(&runtime, &path),
                [true, is_short, is_short, true, true, true]
            );
        }
        for elsewhere in ["/proc/version", "/proc/self/comm"] {
            assert_eq!(ways(&runtime, elsewhere.as_ref()), [false; 6]);
        }
        assert!(!needs_no_job(&runtime, async || File::open(place.path("")).await));
        assert!(needs_no_job(&runtime, async || {
            let error = File::open(place.path("missing")).await.unwrap_err();
            assert_eq!(error.raw_os_error(), Some(libc::ENOENT));
            fs::try_exists(place.path("missing"))
                .await
                .map(|exists| assert!(!exists))
        }));

        let mut entries = runtime.block_on(fs::read_dir(place.path(""))).unwrap();
        let entry = runtime.block_on(entries.next_entry()).unwrap().unwrap();
        assert!(needs_no_job(&runtime, async || entry.metadata().await));
        let lists = needs_no_job(&runtime, async || fs::read_dir(place.path("")).await);
        assert_eq!(lists, place.name == "tmpfs");

        let mut file = runtime.block_on(File::open(entry.path())).unwrap();
        assert!(needs_no_job(&runtime, async || file
            .read(&mut [0; 8192])
            .await));
        assert!(needs_no_job(&runtime, async || file
            .read_at(&mut [0; 8192], 9)
            .await));
        assert!(needs_no_job(&runtime, async || file.metadata().await));

        let mut turned_off = Builder::new();
        let turned_off = turned_off
            .max_blocking_threads(1)
            .io_uring(false)
            .build()
            .unwrap();
        assert_eq!(ways(&turned_off, &entry.path()), [false; 6]);
    });
}

#[test]
fn bytes_that_are_not_cached_are_left_to_the_pool() {
    on_each_file_system(|place| {
        let (runtime, contents) = (with_one_blocking_thread(), noise(200_000));
        assert_eq!(ways(&runtime, &place.file("warm", b"warm", 4)), [true; 6]);
        // A device can be so quick that a read which is told not to wait succeeds, so one refusal counts.
        let is_ever_left = (0..20).any(|_| {
            let path = place.file("cold", &contents, 16 << 10);
            let release = hold_the_pool(&runtime);
            runtime.block_on(async {
                let (mut file, mut bytes) = (
                    File::from(std::fs::File::open(&path).unwrap()),
                    vec![0; 200_000],
                );
                let mut read = pin!(file.read(&mut bytes));
                assert!(futures::poll!(&mut read).is_pending());
                let is_left = futures::poll!(&mut read).is_pending();
                drop(release);
                is_left && read.await.unwrap() == contents.len()
            })
        });
        assert_eq!(is_ever_left, place.name != "tmpfs");
    });
}

#[test]
fn a_loop_in_the_first_branch_of_a_biased_select_lets_the_second_be_seen() {
    async fn step(kind: u8, file: &mut File, path: &Path) -> io::Result<()> {
        match kind {
            0 => file.read(&mut [0; 16]).await.map(drop),
            1 => file.read_at(&mut [0; 16], 0).await.map(drop),
            2 => file.write_all(b"+").await,
            3 => file.rewind().await.map(drop),
            4 => file.metadata().await.map(drop),
            5 => fs::metadata(path).await.map(drop),
            6 => fs::read(path).await.map(drop),
            7 => File::open(path).await.map(drop),
            _ => fs::try_exists(path.with_extension("missing"))
                .await
                .map(drop),
        }
    }

    async fn each_kind() {
        let temporary = file_with(b"cached");
        let mut file = open(&temporary);
        for kind in 0..9 {
            step(kind, &mut file, temporary.path()).await.unwrap();
            let (stop, mut stopped) = oneshot::channel();
            let (mut stop, mut rounds) = (Some(stop), 0);
            loop {
                filch::select! {
                    biased;
                    outcome = step(kind, &mut file, temporary.path()) => outcome.unwrap(),
                    _ = &mut stopped => break,
                }
                rounds += 1;
                if rounds >= 10 {
                    stop.take().map(|stop| stop.send(()));
                }
                assert!(rounds < 1000, "kind {kind} never lets the signal be seen");
            }
            let mut timer = pin!(sleep(Duration::from_millis(2)));
            loop {
                filch::select! {
                    biased;
                    outcome = step(kind, &mut file, temporary.path()) => outcome.unwrap(),
                    () = &mut timer => break,
                }
            }
        }
    }

    finishes(|| {
        let pool = runtime(2);
        pool.spawn(each_kind()).join().unwrap();
        pool.block_on(each_kind());
        Builder::new_current_thread()
            .build()
            .unwrap()
            .block_on(each_kind());
    });
}

#[test]
fn a_file_operation_needs_no_worker_and_no_driver() {
    on_each_file_system(|place| {
        let (runtime, contents) = (runtime(1), noise(1 << 20));
        let (done, is_done) = mpsc::channel::<()>();
        let (stuck, is_stuck) = mpsc::channel();
        runtime.spawn(async move { (stuck.send(()), is_done.recv()) });
        is_stuck.recv().unwrap();
        let (path, mut bytes) = (place.file("file", &contents, 0), Vec::new());
        runtime.block_on(async {
            let mut file = File::open(path).await.unwrap();
            file.read_at(&mut [0; 4096], 500_000).await.unwrap();
            file.read_to_end(&mut bytes).await.unwrap();
        });
        assert!(bytes == contents);
        drop(done);
    });
}

/// A socket's time-out is the kind of wait that the kernel ends to do a thread's pending work.
#[test]
fn an_uncached_read_uses_no_io_uring_and_interrupts_no_later_call() {
    on_each_file_system(|place| {
        kill_for(&[libc::SYS_io_uring_setup, libc::SYS_io_uring_enter]);
        let (runtime, path) = (runtime(1), place.file("file", &noise(1 << 20), 0));
        let read = async {
            File::open(path)
                .await?
                .read_at(&mut [0; 4096], 500_000)
                .await
        };
        runtime.block_on(read).unwrap();
        drop(runtime);
        let (socket, _peer) = std::os::unix::net::UnixDatagram::pair().unwrap();
        socket
            .set_read_timeout(Some(Duration::from_millis(100)))
            .unwrap();
        assert_eq!(
            socket.recv(&mut [0]).unwrap_err().kind(),
            ErrorKind::WouldBlock
        );
    });
}

#[test]
fn the_environment_turns_off_every_call_for_files_that_tokio_does_not_make() {
    in_child_process(&[("FILCH_IO_URING", " Off ")], || {
        let (temporary, (reader, writer)) = (file_with(b"text"), io::pipe().unwrap());
        kill_for(&[
            libc::SYS_preadv2,
            libc::SYS_openat2,
            libc::SYS_name_to_handle_at,
            libc::SYS_fstatfs,
            libc::SYS_mincore,
            libc::SYS_uname,
            libc::SYS_geteuid,
            libc::SYS_ioctl,
        ]);
        let [mut reader, mut writer] =
            [reader.into(), std::os::fd::OwnedFd::from(writer)].map(File::from);
        runtime(1).block_on(async {
            for _ in 0..3 {
                fs::metadata(&temporary).await.unwrap();
                fs::read(&temporary).await.unwrap();
                let mut file = File::open(&temporary).await.unwrap();
                file.read_to_end(&mut Vec::new()).await.unwrap();
                open(&temporary).write_all(b"more").await.unwrap();
                futures::try_join!(reader.read_u8(), writer.write_all(b"!")).unwrap();
            }
        });
    });
}

#[test]
fn a_value_in_the_environment_that_is_no_switch_is_named() {
    in_child_process(&[("FILCH_IO_URING", "maybe")], || {
        let error = Builder::new().build().unwrap_err().to_string();
        assert!(
            error.contains("FILCH_IO_URING") && error.contains("maybe"),
            "{error}"
        );
    });
}

#[test]
fn on_a_paused_clock_every_operation_is_a_job_for_which_the_clock_waits() {
    finishes(|| {
        let mut builder = Builder::new_current_thread();
        let runtime = builder
            .start_paused(true)
            .max_blocking_threads(1)
            .build()
            .unwrap();
        let temporary = file_with(b"cached");
        assert_eq!(ways(&runtime, temporary.path()), [false; 6]);
        let mut file = open(&temporary);
        assert!(!needs_no_job(&runtime, async || file.read(&mut [0]).await));
        assert!(!needs_no_job(&runtime, async || file.rewind().await));
        assert!(!needs_no_job(&runtime, async || {
            file.write_all(b"one").await?;
            file.write_all(b"two").await
        }));

        let (reader, mut writer) = io::pipe().unwrap();
        let mut reader = File::from(std::os::fd::OwnedFd::from(reader));
        let late = std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(50));
            io::Write::write_all(&mut writer, b"!")
        });
        let read =
            runtime.block_on(async { timeout(Duration::from_secs(1), reader.read_u8()).await });
        assert_eq!(read.unwrap().unwrap(), b'!');
        late.join().unwrap().unwrap();
    });
}

#[test]
fn a_write_to_one_file_sends_no_other_to_the_pool() {
    finishes(|| {
        let (runtime, _release) = runtime_with_a_busy_pool();
        let (mut log, mut other) = (open(&file_with(b"")), open(&file_with(b"!")));
        runtime.block_on(log.write_all(b"queued")).unwrap();
        assert_eq!(runtime.block_on(other.read_u8()).unwrap(), b'!');
    });
}
