//! Runtime ids.

use std::fmt;
use std::num::NonZeroU64;

/// Identifies a runtime or a [`LocalSet`](crate::task::LocalSet). No two of a process share one.
///
/// # Examples
///
/// ```
/// use filch::runtime::{Handle, Runtime};
///
/// let runtime = Runtime::new()?;
/// assert_eq!(runtime.block_on(async { Handle::current().id() }), runtime.handle().id());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub(crate) NonZeroU64);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
