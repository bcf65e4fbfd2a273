//! Operations by path give the results of std, whichever way they take.

use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use filch::fs::{self, File};
use filch::runtime::{Builder, Runtime};

use crate::faults::refusals::refuse;
use crate::files::{both_ways, descriptors, evict, file_with, hold_the_pool};
use crate::support::{in_child_process, runtime};

fn with_one_blocking_thread() -> Runtime {
    let mut builder = Builder::new();
    builder.worker_threads(1).max_blocking_threads(1);
    builder.build().unwrap()
}

#[test]
fn a_read_does_not_overtake_a_write_that_was_not_flushed() {
    in_child_process(&[], || {
        let (runtime, temporary) = (with_one_blocking_thread(), file_with(b""));
        runtime.block_on(async {
            let mut file = File::create(&temporary).await.unwrap();
            fs::read(&temporary).await.unwrap();
            let release = hold_the_pool(&runtime);
            file.write_all(b"late").await.unwrap();
            let (read, ()) = futures::join!(fs::read(&temporary), async { drop(release) });
            assert_eq!(read.unwrap(), b"late");
        });
    });
}

async fn agrees_with_std() -> io::Result<()> {
    let contents = Vec::from_iter((0..300_000_u32).map(|n| (n % 251) as u8));
    for (length, cached) in [(0, 0), (9, 9), (9, 0), (200_000, 65_536), (300_000, 0)] {
        let temporary = file_with(&contents[..length]);
        assert_eq!(fs::metadata(&temporary).await?.len(), length as u64);
        evict(temporary.as_file(), cached);
        assert!(fs::read(&temporary).await? == contents[..length]);
    }

    let temporary = file_with(b"\xFF");
    let [ours, std] = [
        fs::read_to_string(&temporary).await.unwrap_err(),
        std::fs::read_to_string(&temporary).unwrap_err(),
    ];
    assert_eq!(format!("{ours:?}"), format!("{std:?}"));

    let (ours, std) = (
        File::open(&temporary).await?,
        std::fs::File::open(&temporary)?,
    );
    for query in [libc::F_GETFL, libc::F_GETFD] {
        // SAFETY: the call takes no pointer.
        let flags = |file: &dyn AsRawFd| unsafe { libc::fcntl(file.as_raw_fd(), query) };
        assert_eq!(flags(&ours), flags(&std));
    }

    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let link = folder.path().join("link");
    std::os::unix::fs::symlink(&temporary, &link)?;
    assert_eq!(fs::metadata(&link).await?.ino(), std.metadata()?.ino());
    temporary.close()?;
    for (path, kind) in [
        (link.as_path(), ErrorKind::NotFound),
        (folder.path(), ErrorKind::IsADirectory),
        ("a\0b".as_ref(), ErrorKind::InvalidInput),
    ] {
        assert_eq!(fs::read(path).await.unwrap_err().kind(), kind);
    }
    Ok(())
}

#[test]
fn results_are_those_of_std_whatever_is_cached() {
    in_child_process(&[], || both_ways(agrees_with_std));
}

#[test]
fn when_refused_a_call_the_pool_serves() {
    in_child_process(&[], || {
        for call in [
            libc::SYS_preadv2,
            libc::SYS_name_to_handle_at,
            libc::SYS_openat2,
        ] {
            refuse(call, libc::EPERM);
            runtime(1).block_on(agrees_with_std()).unwrap();
        }
    });
}

#[test]
fn a_fifos_writer_is_not_met_until_the_pool_reads() {
    use rustix::fs::{CWD, FileType, Mode, mknodat};

    in_child_process(&[], || {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = folder.path().join("fifo");
        mknodat(CWD, &path, FileType::Fifo, Mode::RWXU, 0).unwrap();
        // Time for the writer to start waiting, and then to find that a reader has come and gone.
        let pause = || std::thread::sleep(std::time::Duration::from_millis(50));
        let runtime = with_one_blocking_thread();
        runtime.block_on(fs::metadata(&path)).unwrap();
        std::thread::scope(|threads| {
            let writer = threads.spawn(|| std::fs::write(&path, "piped").unwrap());
            pause();
            let release = hold_the_pool(&runtime);
            let meanwhile = async {
                pause();
                assert!(!writer.is_finished());
                drop(release);
            };
            let (read, ()) = runtime.block_on(async { futures::join!(fs::read(&path), meanwhile) });
            assert_eq!(read.unwrap(), b"piped");
        });
    });
}

#[test]
fn reads_that_wait_for_the_pool_hold_no_descriptors() {
    in_child_process(&[], || {
        let runtime = with_one_blocking_thread();
        let [small, large] = [10, 300_000].map(|length| file_with(&vec![7; length]));
        // At first the mount is unknown.
        for temporary in [&small, &large] {
            let (release, before) = (hold_the_pool(&runtime), descriptors());
            let reads = futures::future::try_join_all((0..20).map(|_| fs::read(temporary)));
            let meanwhile = async {
                assert_eq!(descriptors(), before);
                drop(release);
            };
            let (read, ()) = runtime.block_on(async { futures::join!(reads, meanwhile) });
            assert_eq!(read.unwrap().len(), 20);
        }
    });
}

#[test]
fn a_loop_of_reads_on_the_spot_gives_way() {
    in_child_process(&[], || {
        let temporary = file_with(b"small");
        let task = async move {
            fs::read(&temporary).await.unwrap();
            let other = filch::spawn(async {});
            for _ in 0..200 {
                fs::read(&temporary).await.unwrap();
            }
            other.is_finished()
        };
        let runtime = runtime(1);
        assert!(runtime.spawn(task).join().unwrap());
    });
}
