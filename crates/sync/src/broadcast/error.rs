//! The errors of a `broadcast` channel.

use std::error::Error;
use std::fmt;

/// There is no receiver. This holds the message that was not sent.
#[derive(Debug)]
pub struct SendError<T>(pub T);

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        TryRecvError::Closed.fmt(f)
    }
}

impl<T: fmt::Debug> Error for SendError<T> {}

/// Why [`recv`](super::Receiver::recv) has no message.
#[derive(Debug, PartialEq, Eq, Clone)]
pub enum RecvError {
    /// Every sender has been dropped, and every message read.
    Closed,
    /// This many messages were overwritten before the receiver read them.
    Lagged(u64),
}

impl fmt::Display for RecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Closed => TryRecvError::Closed.fmt(f),
            Self::Lagged(missed) => TryRecvError::Lagged(missed).fmt(f),
        }
    }
}

impl Error for RecvError {}

/// Why [`try_recv`](super::Receiver::try_recv) has no message.
#[derive(Debug, PartialEq, Eq, Clone)]
pub enum TryRecvError {
    /// Every message has been read, and more may come.
    Empty,
    /// Every sender has been dropped, and every message read.
    Closed,
    /// This many messages were overwritten before the receiver read them.
    Lagged(u64),
}

impl fmt::Display for TryRecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("channel empty"),
            Self::Closed => f.write_str("channel closed"),
            Self::Lagged(missed) => write!(f, "channel lagged by {missed}"),
        }
    }
}

impl Error for TryRecvError {}
