//! Operations by path that are served on the spot, and those that must not be.

use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use filch::fs::{self, File};
use filch::runtime::{Builder, Runtime};
use futures::FutureExt;

use crate::faults::refusals::refuse;
use crate::fs_file::{both_ways, evict, file_with, hold_the_pool};
use crate::fs_ring::descriptors;
use crate::support::{in_child_process, runtime};

/// Whether the system can serve the build's disk on the spot. Where it cannot, the pool is tested.
fn system_can() -> bool {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2, statfs};

    let folder = env!("CARGO_TARGET_TMPDIR");
    // SAFETY: with no pointer, the call fails before it writes: with `EFAULT`, unless a policy refuses it.
    unsafe {
        libc::syscall(
            libc::SYS_name_to_handle_at,
            libc::AT_FDCWD,
            0_usize,
            0_usize,
            0_usize,
            0,
        )
    };
    let has_handles = io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT);
    let ext4_xfs_btrfs_f2fs = [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010];
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    has_handles
        && ext4_xfs_btrfs_f2fs.contains(&(statfs(folder).unwrap().f_type as u32))
        && openat2(CWD, "/", flags, Mode::empty(), ResolveFlags::CACHED).is_ok()
}

/// Whether `operation` can finish without a blocking job, once its mount is known. A change of any mount or a
/// rename anywhere makes the kernel give up a cached lookup, so one success counts.
fn needs_no_job<F: Future<Output = io::Result<T>>, T>(
    runtime: &Runtime,
    operation: impl Fn() -> F,
) -> bool {
    (0..20).any(|_| {
        let release = hold_the_pool(runtime);
        runtime.block_on(async {
            let mut operation = Box::pin(operation());
            let at_once = (&mut operation).now_or_never();
            drop(release);
            match at_once {
                Some(outcome) => outcome.map(|_| true),
                None => operation.await.map(|_| false),
            }
            .unwrap()
        })
    })
}

fn with_one_blocking_thread(allows_ring: bool) -> Runtime {
    let mut builder = Builder::new();
    builder.worker_threads(1).max_blocking_threads(1);
    builder.io_uring(allows_ring).build().unwrap()
}

/// Whether `open`, `read`, `read_to_string` and `metadata` are each served on the spot.
fn ways(runtime: &Runtime, path: &Path) -> [bool; 4] {
    [
        needs_no_job(runtime, || File::open(path)),
        needs_no_job(runtime, || fs::read(path)),
        needs_no_job(runtime, || fs::read_to_string(path)),
        needs_no_job(runtime, || fs::metadata(path)),
    ]
}

#[test]
fn only_what_cannot_wait_is_served_on_the_spot() {
    // Other tests' writes would send these to the pool.
    in_child_process(&[], || {
        let (runtime, can) = (with_one_blocking_thread(true), system_can());
        let [empty, small, large] = [0, 256 << 10, (256 << 10) + 1].map(|n| file_with(&vec![7; n]));
        assert_eq!(ways(&runtime, empty.path()), [can; 4]);
        assert_eq!(ways(&runtime, small.path()), [can; 4]);
        assert_eq!(ways(&runtime, large.path()), [can, false, false, can]);
        for elsewhere in ["/proc/version", "/dev/null"] {
            assert_eq!(ways(&runtime, elsewhere.as_ref()), [false; 4]);
        }
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        assert!(!needs_no_job(&runtime, || File::open(folder.path())));
        let turned_off = with_one_blocking_thread(false);
        assert_eq!(ways(&turned_off, small.path()), [false; 4]);
    });
}

#[test]
fn a_read_does_not_overtake_a_write_that_was_not_flushed() {
    in_child_process(&[], || {
        let (runtime, temporary) = (with_one_blocking_thread(true), file_with(b""));
        runtime.block_on(async {
            let mut file = File::create(&temporary).await.unwrap();
            fs::read(&temporary).await.unwrap();
            let release = hold_the_pool(&runtime);
            file.write_all(b"late").await.unwrap();
            let (read, ()) = futures::join!(fs::read(&temporary), async { drop(release) });
            assert_eq!(read.unwrap(), b"late");
        });
        assert_eq!(ways(&runtime, temporary.path()), [system_can(); 4]);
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
        let runtime = with_one_blocking_thread(true);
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
        let runtime = with_one_blocking_thread(true);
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
