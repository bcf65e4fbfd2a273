//! Files and directories.
//!
//! Each operation is its namesake in [`std::fs`], run on the blocking pool, with the same errors and
//! the same differences between platforms. That costs a trip to another thread, so prefer a few large
//! operations, such as [`read`] and [`write`](fn@write), to many small ones. On Linux, reading a
//! [`File`] from the page cache needs no such trip.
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

mod cached_read;
mod dir;
mod file;
mod file_state;
mod file_times;
mod functions;
mod halves;
mod open_options;
mod stream;

use std::io;

pub use self::dir::{DirBuilder, DirEntry, ReadDir, read_dir};
pub use self::file::File;
pub use self::file_times::FileTimes;
pub use self::functions::*;
pub use self::open_options::OpenOptions;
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
