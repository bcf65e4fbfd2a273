//! The ways of using the OS that `fs`, `io`, `net`, `process` and `signal` share.

#![cfg_attr(
    not(feature = "io"),
    allow(
        dead_code,
        unused_imports,
        unused_macros,
        reason = "each of those modules uses only a part"
    )
)]

pub(crate) mod aligned;
pub(crate) mod backoff;
pub(crate) mod blocking_read;
pub(crate) mod detached;
#[cfg(feature = "futures-io")]
pub(crate) mod futures_io;
#[cfg(any(feature = "fs", feature = "io-std", all(windows, feature = "process")))]
pub(crate) mod inode;
pub(crate) mod loss;
pub(crate) mod os_handle;
pub(crate) mod short_cuts;
#[cfg(any(feature = "signal", feature = "process"))]
pub(crate) mod signal;
#[cfg(any(feature = "fs", feature = "io-std", all(windows, feature = "process")))]
pub(crate) mod spool;
#[cfg(feature = "io-std")]
pub(crate) mod stdin_reader;
pub(crate) mod stream_threads;
pub(crate) mod try_later;
pub(crate) mod wait;
#[cfg(any(feature = "fs", feature = "io-std", all(windows, feature = "process")))]
pub(crate) mod write_behind;
