//! The errors of timers.
//!
//! A time-out fails with [`Elapsed`]. Nothing in filch returns [`Error`].

use std::{error, fmt, io};

/// The deadline of a [`Timeout`](super::Timeout) passed before its future finished.
///
/// It converts to an [`io::Error`] of kind [`TimedOut`](io::ErrorKind::TimedOut).
///
/// # Examples
///
/// ```
/// use std::future::pending;
/// use std::io::ErrorKind;
/// use filch::time::{Duration, timeout};
///
/// # filch::block_on(async {
/// async fn fetch() -> std::io::Result<u32> {
///     Ok(timeout(Duration::from_millis(1), pending()).await?)
/// }
/// assert_eq!(fetch().await.unwrap_err().kind(), ErrorKind::TimedOut);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Debug, PartialEq, Eq)]
pub struct Elapsed(pub(super) ());

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("deadline has elapsed")
    }
}

impl error::Error for Elapsed {}

impl From<Elapsed> for io::Error {
    fn from(_: Elapsed) -> io::Error {
        io::ErrorKind::TimedOut.into()
    }
}

/// A failure of a timer itself. filch's timers have none: it is here for libraries that name or make one.
#[derive(Clone, Copy, Debug)]
pub struct Error(Kind);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Shutdown,
    AtCapacity,
    Invalid,
}

impl Error {
    /// The error of a timer whose runtime has shut down.
    pub fn shutdown() -> Error {
        Error(Kind::Shutdown)
    }

    /// Whether this came from [`shutdown`](Self::shutdown).
    pub fn is_shutdown(&self) -> bool {
        self.0 == Kind::Shutdown
    }

    /// The error of one timer too many.
    pub fn at_capacity() -> Error {
        Error(Kind::AtCapacity)
    }

    /// Whether this came from [`at_capacity`](Self::at_capacity).
    pub fn is_at_capacity(&self) -> bool {
        self.0 == Kind::AtCapacity
    }

    /// The error of a deadline that is too far off.
    pub fn invalid() -> Error {
        Error(Kind::Invalid)
    }

    /// Whether this came from [`invalid`](Self::invalid).
    pub fn is_invalid(&self) -> bool {
        self.0 == Kind::Invalid
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            Kind::Shutdown => "the timer's runtime has shut down",
            Kind::AtCapacity => "there is no room for another timer",
            Kind::Invalid => "the timer's deadline is too far off",
        })
    }
}

impl error::Error for Error {}
