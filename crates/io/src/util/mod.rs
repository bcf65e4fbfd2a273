//! What is built on the traits: their extension methods, adapters, and streams in memory.

mod ext;
mod operation;

mod adapter;
mod buffered;
mod copy;
mod endless;
mod pipe;

pub use adapter::{Chain, Join, Lines, ReadHalf, Split, Take, WriteHalf, join, split};
pub use buffered::{BufReader, BufStream, BufWriter};
pub use copy::{copy, copy_bidirectional, copy_bidirectional_with_sizes, copy_buf};
pub use endless::{Empty, Repeat, Sink, empty, repeat, sink};
pub use ext::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
#[allow(deprecated, reason = "whoever calls it gets the warning")]
pub use pipe::simplex;
pub use pipe::{DuplexStream, SimplexStream, duplex};

/// The size of a buffer for which the caller gives none: that of std's buffered types.
const DEFAULT_CAPACITY: usize = 8 * 1024;
