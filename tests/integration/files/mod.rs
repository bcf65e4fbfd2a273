//! Files and directories, and the fixtures that their tests share.

#[cfg(target_os = "linux")]
mod cached_paths;
#[cfg(target_os = "linux")]
mod contents;
#[cfg(target_os = "linux")]
mod gathering;
mod handles;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(unix)]
mod paths;
mod positional;
#[cfg(target_os = "linux")]
mod servers;
#[cfg(target_os = "linux")]
mod short_cuts;
#[cfg(target_os = "linux")]
mod stream_threads;
#[cfg(unix)]
mod streams;
mod sync;
#[cfg(target_os = "linux")]
mod uncached;

use std::io::{self, Write};
use std::sync::mpsc;

use filch::fs::File;
use filch::runtime::{Builder, Runtime};
use tempfile::NamedTempFile;

use crate::support::finishes;

/// A file on the disk that holds the build, from which it can be evicted.
pub(crate) fn file_with(contents: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    file.write_all(contents).unwrap();
    file
}

pub(crate) fn open(file: &NamedTempFile) -> File {
    File::from_std(file.reopen().unwrap())
}

/// Drops a file's bytes from `offset` on from the page cache, where the system has a way.
pub(crate) fn evict(_file: &std::fs::File, _offset: i64) {
    #[cfg(target_os = "linux")]
    {
        _file.sync_data().unwrap();
        let (file, advice) = (
            std::os::fd::AsRawFd::as_raw_fd(_file),
            libc::POSIX_FADV_DONTNEED,
        );
        // SAFETY: the call takes no pointer.
        assert_eq!(unsafe { libc::posix_fadvise(file, _offset, 0, advice) }, 0);
    }
}

/// Runs `test` in a task with short cuts allowed, and again without.
pub(crate) fn both_ways<F>(test: fn() -> F)
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    for takes_short_cuts in [true, false] {
        finishes(move || {
            let runtime = Builder::new()
                .worker_threads(2)
                .io_uring(takes_short_cuts)
                .build();
            runtime
                .as_ref()
                .unwrap()
                .spawn(test())
                .join()
                .unwrap()
                .unwrap();
        });
    }
}

/// A runtime whose blocking jobs stay queued until the sender is dropped.
pub(crate) fn runtime_with_a_busy_pool() -> (Runtime, mpsc::Sender<()>) {
    let runtime = Builder::new()
        .worker_threads(1)
        .max_blocking_threads(1)
        .build()
        .unwrap();
    let release = hold_the_pool(&runtime);
    (runtime, release)
}

/// Keeps one blocking thread busy, from the return until the sender is dropped.
pub(crate) fn hold_the_pool(runtime: &Runtime) -> mpsc::Sender<()> {
    let ((release, released), (begun, has_begun)) = (mpsc::channel(), mpsc::channel());
    runtime.spawn_blocking(move || (begun.send(()), released.recv()));
    // The job of an earlier write, if it were still running, would take on the next one too.
    has_begun.recv().unwrap();
    release
}

#[cfg(target_os = "linux")]
fn descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}
