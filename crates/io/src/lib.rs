//! The IO traits of filch's drop-in, and the utilities built on them. **Internal: use them as
//! `tokio::io` in a patched tree.**
//!
//! They have the interface of Tokio's, and work on any executor. The streams that never wait for the
//! OS, and the `copy` functions, charge the task's budget, so that a loop over them yields.
//!
//! Read `traits/` and `read_buf.rs`, which holds nearly all of the unsafe code. The methods in `ext/`
//! return the futures in `operation/`. The rest are streams, and each stands alone.

mod read_buf;
mod traits;

mod ext;
mod operation;

mod adapter;
mod buffered;
mod copy;
mod endless;
mod pipe;

#[doc(hidden)]
pub mod macros;

pub use adapter::{Chain, Join, Lines, ReadHalf, Split, Take, WriteHalf, join, split};
pub use buffered::{BufReader, BufStream, BufWriter};
pub use copy::{copy, copy_bidirectional, copy_bidirectional_with_sizes, copy_buf};
pub use endless::{Empty, Repeat, Sink, empty, repeat, sink};
pub use ext::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
#[allow(deprecated, reason = "whoever calls it gets the warning")]
pub use pipe::simplex;
pub use pipe::{DuplexStream, SimplexStream, duplex};
pub use read_buf::ReadBuf;
pub use traits::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};

/// The size of a buffer for which the caller gives none: that of std's buffered types.
const DEFAULT_CAPACITY: usize = 8 * 1024;
