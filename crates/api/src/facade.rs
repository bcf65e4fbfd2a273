//! All in which `filch` differs from the drop-in. `crates/tokio/src/facade.rs` has the same names.

#[cfg(all(unix, feature = "io"))]
mod async_fd;
#[cfg(feature = "io")]
mod copy;
#[cfg(feature = "sync")]
pub mod sync;

/// Whether `Builder::new_current_thread` runs tasks in `block_on`, rather than on a pool of one.
pub(crate) const CURRENT_THREAD_IS_LOCAL: bool = false;

/// The environment variables for the number of workers. The first that is set counts.
pub(crate) const WORKER_VARIABLES: &[&str] = &["FILCH_WORKER_THREADS"];

/// What a sleep too long to count stands for outside a simulation, if not for never. A paused clock gets there.
#[cfg(feature = "time")]
pub(crate) const LONGEST_SLEEP: Option<std::time::Duration> = None;

/// The IO traits and their utilities.
#[cfg(feature = "io")]
pub(crate) mod io {
    pub use super::copy::{copy, copy_bidirectional, copy_bidirectional_with_sizes, copy_buf};
    #[doc(no_inline)]
    #[allow(deprecated, reason = "whoever calls it gets Tokio's warning")]
    pub use tokio::io::simplex;
    #[doc(no_inline)]
    pub use tokio::io::{
        AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt,
        AsyncWrite, AsyncWriteExt, BufReader, BufStream, BufWriter, Chain, DuplexStream, Empty,
        Join, Lines, ReadBuf, ReadHalf, Repeat, SimplexStream, Sink, Split, Take, WriteHalf,
        duplex, empty, join, repeat, sink, split,
    };
}

#[cfg(feature = "macros")]
pub(crate) mod macros {
    pub use filch_macros::{main, test};
    pub use tokio::{join, pin, try_join};

    /// Tokio's channels cannot charge our budget, so `select!` does it for them.
    pub(crate) const SELECT_SPENDS_BUDGET: bool = true;
}
