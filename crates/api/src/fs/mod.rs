//! Files and directories.
//!
//! | To | Use |
//! |---|---|
//! | read or replace a whole file | [`read`], [`read_to_string`], [`write`](fn@write) |
//! | read or write a file piece by piece | [`File`], with a [`BufReader`](crate::io::BufReader) for lines |
//! | append, or choose how a file is opened | [`OpenOptions`] |
//! | read or write at several offsets at once | [`FileExt`] |
//! | list a directory | [`read_dir`] |
//! | do many small operations in a row | [`std::fs`], inside one [`spawn_blocking`] |
//!
//! A [`File`] accepts a write before it has done it, so call `flush` to learn whether that worked.
//!
//! # Examples
//!
//! This replaces a file so that a reader sees the old contents or the new, and never a part:
//!
//! ```
//! use filch::fs::{self, File};
//! use filch::io::AsyncWriteExt;
//!
//! # filch::block_on(async {
//! # let temporary = tempfile::tempdir()?;
//! # let dir = temporary.path();
//! // Here and in the other examples, `dir` is the path of an empty directory.
//! let (settings, draft) = (dir.join("settings"), dir.join("settings.new"));
//! fs::write(&settings, "workers = 2").await?;
//!
//! let mut file = File::create(&draft).await?;
//! file.write_all(b"workers = 4").await?;
//! file.sync_all().await?;
//! fs::rename(&draft, &settings).await?;
//!
//! assert_eq!(fs::read_to_string(&settings).await?, "workers = 4");
//! # std::io::Result::Ok(()) }).unwrap();
//! ```
//!
//! # What an operation costs
//!
//! Each operation is its namesake in [`std::fs`], run on the blocking pool, with the same errors and
//! the same differences between platforms. That costs a trip to another thread, so prefer a few large
//! operations to many small ones. These short cuts save the trip:
//!
//! - Small writes to a [`File`] are gathered while an earlier one is under way, and written together.
//! - On Linux, bytes that the kernel has in memory are read on the task's own thread.
//! - [`File::open`], [`metadata`], [`symlink_metadata`] and [`try_exists`] run there too if all that
//!   they need is cached, as do [`read`] and [`read_to_string`] for up to 256 KiB. This applies on
//!   ext4, XFS, Btrfs, F2FS and tmpfs, and on overlayfs to files on the file system of its upper
//!   layer. Such a call never waits for a file server. It can still wait for a virus scanner, for
//!   IMA or fs-verity, or for the journal when the access time changes.
//!
//! An operation that runs on the task's thread still returns `Pending` once, so that the task's other
//! futures are polled as they would be during a trip. No short cut is taken on a paused clock, after
//! [`Builder::io_uring(false)`](crate::runtime::Builder::io_uring), or with `FILCH_IO_URING=0`.

mod by_path;
#[cfg_attr(not(all(target_os = "linux", not(miri))), path = "no_cached.rs")]
mod cached;
mod descriptor;
mod dir;
mod file;
mod file_state;
mod file_times;
mod functions;
mod halves;
mod open_options;
mod positional;
mod stream;
mod transfer;
mod whole_file;

use std::io;

pub use self::dir::{DirBuilder, DirEntry, ReadDir, read_dir};
pub use self::file::File;
pub use self::file_times::FileTimes;
pub use self::functions::*;
pub use self::open_options::OpenOptions;
pub use self::positional::FileExt;
pub use self::whole_file::{read, read_to_string, write};
use crate::task::{JoinError, spawn_blocking};

/// Runs `job` on the blocking pool.
async fn offload<T: Send + 'static>(
    job: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    job_outcome(spawn_blocking(job).await)
}

fn job_outcome<T>(joined: Result<io::Result<T>, JoinError>) -> io::Result<T> {
    joined.unwrap_or_else(|error| {
        Err(io::Error::other(match error.is_cancelled() {
            true => {
                "the file operation did not run: the runtime has shut down or has no thread for it"
                    .into()
            }
            false => format!("the file operation failed: {error}"),
        }))
    })
}
