//! What tokio-console shows of locks, channels and timers, which it calls resources.
//!
//! With `--cfg tokio_unstable` and the feature `tracing`, a [`Resource`] and an [`AsyncOp`] are the spans that
//! console-subscriber reads. Otherwise they have no size and do nothing. A subscriber is user code, so
//! nothing here may be called under one of our locks.

#[cfg_attr(all(tokio_unstable, feature = "tracing"), path = "spans.rs")]
mod silent;

pub use silent::{AsyncOp, Resource, Traced};

/// What a resource is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceType {
    /// A `Mutex`.
    Mutex,
    /// A `RwLock`.
    RwLock,
    /// A `Semaphore`.
    Semaphore,
    /// A `Barrier`.
    Barrier,
    /// Both ends of a `oneshot` channel.
    Oneshot,
    /// A `Sleep`.
    Sleep,
}

/// A new value for one of a resource's attributes.
#[derive(Clone, Copy, Debug)]
pub enum Attribute {
    /// Whether a mutex is held, or a `RwLock` is held by a writer.
    Locked(bool),
    /// How many readers a `RwLock` admits.
    MaxReaders(u64),
    /// How many readers hold a `RwLock`.
    Readers(Update),
    /// How many of a semaphore's permits have not been handed out.
    Permits(Update),
    /// How many tasks a barrier waits for.
    Size(u64),
    /// How many tasks have come to a barrier.
    Arrived(Update),
    /// Whether the sender was dropped without sending.
    SenderDropped(bool),
    /// Whether the receiver has been closed or dropped.
    ReceiverDropped(bool),
    /// Whether the message has been sent.
    Sent(bool),
    /// Whether the message has been received.
    Received(bool),
    /// How long a sleep is, in milliseconds.
    Duration(u64),
}

/// How a number changes.
#[derive(Clone, Copy, Debug)]
pub enum Update {
    /// It becomes this.
    Set(u64),
    /// It grows by this.
    Add(u64),
    /// It falls by this.
    Subtract(u64),
}
