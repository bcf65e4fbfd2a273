//! A channel in which every receiver gets a clone of every message.
//!
//! Senders never wait. The channel keeps the latest messages, up to its capacity, and a receiver that
//! falls further behind is told how many it has missed. A message is dropped as soon as every receiver
//! has had it.
//!
//! Receivers clone a message one at a time, under a lock of its own, since it need not be `Sync`. A
//! `clone` that uses the same channel can therefore deadlock.

pub mod error;
mod pages;
mod receiver;
mod ring;
mod sender;

pub use self::receiver::Receiver;
pub use self::sender::{Sender, WeakSender};

/// Makes a channel that keeps `capacity` messages, rounded up to a power of two. Room for them is
/// allocated as messages first reach it, and then kept.
///
/// # Panics
///
/// If `capacity` is 0, or over `usize::MAX / 2`.
#[track_caller]
pub fn channel<T: Clone>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(capacity);
    let receiver = sender.subscribe();
    (sender, receiver)
}
