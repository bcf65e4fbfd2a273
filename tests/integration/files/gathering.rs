//! Small writes gather behind the one that is under way.

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;

use filch::fs::File;
use filch::io::AsyncSeekExt;
use filch::runtime::Builder;
use futures::FutureExt;

use super::mounts::on_each_file_system;
use super::{file_with, open, runtime_with_a_busy_pool};
use crate::faults::noise;
use crate::support::{eventually, finishes, in_child_process, runtime};

fn write_calls() -> u64 {
    let counts = std::fs::read_to_string("/proc/self/io").unwrap();
    let count = counts.lines().find_map(|line| line.strip_prefix("syscw: "));
    count.unwrap().parse().unwrap()
}

/// Writes `piece` until that has to wait, and returns how many bytes were accepted. A handle also gives way at times.
fn fill(file: &mut File, piece: &[u8]) -> usize {
    let mut attempt = || file.write(piece).now_or_never();
    let accepted = std::iter::from_fn(|| attempt().or_else(&mut attempt).or_else(&mut attempt));
    accepted.take(100_000).map(Result::unwrap).sum()
}

#[test]
fn they_take_few_system_calls_and_need_no_later_call_to_be_written() {
    on_each_file_system(|place| {
        let (runtime, release) = runtime_with_a_busy_pool();
        let (path, contents) = (place.path("log"), noise(100_000));
        let (mut file, before) = (
            File::from(std::fs::File::create(&path).unwrap()),
            write_calls(),
        );
        for line in contents.chunks(100) {
            runtime.block_on(file.write_all(line)).unwrap();
        }
        drop(release);
        eventually(|| std::fs::read(&path).unwrap() == contents);
        assert!(write_calls() - before < 10);
    });
}

#[test]
fn what_gathers_is_bounded_for_a_file_and_for_the_process() {
    in_child_process(&[], || {
        let (runtime, _release) = runtime_with_a_busy_pool();
        let _context = runtime.enter();
        let mut files = Vec::from_iter((0..40).map(|_| open(&file_with(b""))));
        let accepted = Vec::from_iter(files.iter_mut().map(|file| fill(file, &[7; 1024])));
        let (gathering, others) = accepted.split_at(32);
        let is_within_bound = |bytes| (500 << 10..=512 << 10).contains(bytes);
        assert!(gathering.iter().all(is_within_bound), "{gathering:?}");
        assert_eq!(others, [1024; 8]);
    });
}

#[test]
fn a_file_that_is_synced_by_each_write_has_one_under_way() {
    use std::os::unix::fs::OpenOptionsExt;

    finishes(|| {
        let (runtime, _release) = runtime_with_a_busy_pool();
        let (_context, mut options) = (runtime.enter(), std::fs::File::options());
        let file = options
            .write(true)
            .custom_flags(libc::O_DSYNC)
            .open(file_with(b""));
        assert_eq!(fill(&mut file.unwrap().into(), b"record"), 6);
    });
}

#[test]
fn handles_on_one_file_keep_the_order_of_their_writes() {
    on_each_file_system(|place| {
        let (path, contents) = (place.file("log", b"", 0), noise(30_000));
        runtime(1).block_on(async {
            let mut handles = Vec::new();
            for _ in 0..2 {
                let file = File::options().append(true).open(&path).await.unwrap();
                handles.extend([file.try_clone().await.unwrap(), file]);
            }
            for piece in contents.chunks(10) {
                handles[usize::from(piece[0] % 4)]
                    .write_all(piece)
                    .await
                    .unwrap();
            }
        });
        assert!(std::fs::read(&path).unwrap() == contents);
    });
}

#[test]
fn a_file_that_is_never_idle_keeps_no_thread_from_other_jobs() {
    finishes(|| {
        let runtime = Builder::new().max_blocking_threads(1).build().unwrap();
        runtime.block_on(async {
            let mut file = File::create("/dev/null").await.unwrap();
            file.set_max_buf_size(1);
            let (release, released) = std::sync::mpsc::channel::<()>();
            filch::task::spawn_blocking(move || released.recv());
            assert!(fill(&mut file, b"+") > 1000);
            let (report, reported) = std::sync::mpsc::channel();
            filch::task::spawn_blocking(move || report.send(file.flush().now_or_never().is_none()));
            drop(release);
            assert!(
                reported.recv().unwrap(),
                "the job came after all the writes"
            );
        });
    });
}

#[test]
fn on_a_datagram_socket_one_write_is_one_message() {
    finishes(|| {
        let (near, far) = UnixDatagram::pair().unwrap();
        let [mut writer, mut reader] = [near, far].map(|end| File::from(OwnedFd::from(end)));
        let lengths = [40_000, 1, 2, 3, 100_000, 4];
        runtime(1).block_on(async {
            for length in lengths {
                writer.write_all(&noise(length)).await.unwrap();
            }
            let mut message = vec![0; 200_000];
            for length in lengths {
                assert_eq!(reader.read(&mut message).await.unwrap(), length);
            }
        });
    });
}

#[test]
fn in_a_pipe_of_packets_one_write_is_one_packet() {
    finishes(|| {
        let (mut reader, writer) = io::pipe().unwrap();
        rustix::fs::fcntl_setfl(&writer, rustix::fs::OFlags::DIRECT).unwrap();
        let mut writer = File::from(OwnedFd::from(writer));
        for length in 1..10 {
            filch::block_on(writer.write_all(&noise(length))).unwrap();
        }
        for length in 1..10 {
            assert_eq!(reader.read(&mut [0; 100]).unwrap(), length);
        }
    });
}

#[test]
fn writes_to_a_file_of_the_kernels_are_not_joined() {
    in_child_process(&[], || {
        let (runtime, release) = runtime_with_a_busy_pool();
        let name = std::fs::File::create("/proc/thread-self/comm").unwrap();
        runtime.block_on(async {
            let mut name = File::from(name);
            for word in ["first", "second", "third"] {
                name.write_all(word.as_bytes()).await.unwrap();
            }
            drop(release);
            name.flush().await.unwrap();
        });
        assert_eq!(std::fs::read("/proc/thread-self/comm").unwrap(), b"third\n");
    });
}

#[test]
fn a_seek_of_a_clone_comes_after_them() {
    finishes(|| {
        let (path, runtime) = (
            file_with(b""),
            Builder::new().max_blocking_threads(1).build().unwrap(),
        );
        runtime.block_on(async {
            let mut file = open(&path);
            let mut clone = file.try_clone().await.unwrap();
            file.write_all(b"first, ").await.unwrap();
            file.flush().await.unwrap();
            let release = super::hold_the_pool(&runtime);
            file.write_all(b"second").await.unwrap();
            let mut rewind = std::pin::pin!(clone.rewind());
            for _ in 0..3 {
                assert!(futures::poll!(&mut rewind).is_pending());
            }
            drop(release);
            rewind.await.unwrap();
        });
        assert_eq!(std::fs::read(&path).unwrap(), b"first, second");
    });
}
