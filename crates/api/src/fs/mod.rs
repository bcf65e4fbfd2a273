//! Files and directories.
//!
//! Each operation is its namesake in [`std::fs`], run on the blocking pool, with the same errors and
//! the same differences between platforms. That costs a trip to another thread, so prefer a few large
//! operations, such as [`read`] and [`write`](fn@write), to many small ones. On Linux, most reads
//! need no such trip:
//!
//! - Bytes that are in the page cache are copied on the spot, by one system call.
//! - Other reads go to the runtime's io_uring, and so does [`FileExt::write_at`] with `O_DIRECT`. The ring
//!   is made on first need. Like a socket, it makes progress only while its runtime is running.
//! - [`File::open`], [`metadata`], and [`read`] or [`read_to_string`] of up to 256 KiB are served on the
//!   spot if all that they need is cached, on ext4, XFS, Btrfs or F2FS. That can still wait, for a virus
//!   scanner, for IMA or fs-verity, or for the journal when the access time changes.
//! - [`Builder::io_uring`](crate::runtime::Builder::io_uring) or `FILCH_IO_URING=0` turns off the last two.
//! - The pool serves in place of the ring where the kernel is older than 5.12 or a policy refuses
//!   io_uring, and on a paused clock. It also serves all reads on file systems that cannot promise not to wait, such as tmpfs and
//!   overlayfs, and so in most containers outside their volumes.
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

#[cfg_attr(not(all(target_os = "linux", not(miri))), path = "no_cached_path.rs")]
mod cached_path;
mod cached_read;
mod descriptor;
mod dir;
mod file;
mod file_state;
mod file_times;
mod functions;
mod halves;
mod open_options;
mod positional;
mod ring;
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
