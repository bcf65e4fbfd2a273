//! filch's IO traits, and the utilities built on them. **Internal: depend on `filch` instead.**
//!
//! They have the interface of Tokio's, and work on any executor. The streams that never wait for the
//! OS, and the `copy` functions, charge the task's budget, so that a loop over them yields.
//!
//! Read `traits/` and `read_buf/`, which holds nearly all of the unsafe code. In `util/`, the methods in
//! `ext/` return the futures in `operation/`. The rest are streams, and each stands alone.

mod read_buf;
mod traits;
#[cfg(feature = "util")]
mod util;

pub use read_buf::ReadBuf;
pub use traits::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};
#[cfg(feature = "util")]
pub use util::*;
