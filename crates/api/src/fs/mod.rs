//! Files and directories.
//!
//! Each operation is its namesake in [`std::fs`], run on the blocking pool, with the same errors and
//! the same differences between platforms. That costs a trip to another thread, so prefer a few large
//! operations, such as [`read`] and [`write`](fn@write), to many small ones. Some need no trip of their own:
//!
//! - Small writes to a [`File`] gather behind the one that is under way.
//! - On Linux, a read of bytes that are in memory is done on the spot.
//! - So are [`File::open`], [`metadata`] and its kin, [`try_exists`], and [`read`] or [`read_to_string`] of up to
//!   256 KiB, if all that they need is cached. That is on ext4, XFS, Btrfs, F2FS and tmpfs, and on overlayfs for
//!   files on the file system of its upper layer. It can still wait, for a virus scanner, for IMA or fs-verity,
//!   or for the journal when the access time changes, but not for a server.
//!
//! An operation on the spot is pending once, as if it had made the trip, so its task's other futures are polled.
//! None of these short cuts is taken on a paused clock, or after
//! [`Builder::io_uring(false)`](crate::runtime::Builder::io_uring) or with `FILCH_IO_URING=0`.
//!
//! ```
//! # let dir = tempfile::tempdir().unwrap();
//! # let path = dir.path().join("greeting");
//! # filch::block_on(async {
//! filch::fs::write(&path, "hello").await?;
//! assert_eq!(filch::fs::read_to_string(&path).await?, "hello");
//! # std::io::Result::Ok(()) }).unwrap();
//! ```

/// Wraps an example so that it runs in an async block, in an empty directory named `dir`.
macro_rules! example {
    ($($line:literal),+ $(,)?) => {
        concat!(
            "```\n# use filch::fs;\n",
            "# let temporary = tempfile::tempdir().unwrap();\n# let dir = temporary.path();\n",
            "# filch::block_on(async {\n",
            $($line, "\n",)+
            "# std::io::Result::Ok(()) }).unwrap();\n```",
        )
    };
}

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
