//! A channel in which every receiver gets a clone of every message.
//!
//! Use it to pass events to several tasks, such as the lines of a chat room. If only the latest value
//! matters, use [`watch`](crate::watch). If no message may be lost, give each task an
//! [`mpsc`](crate::mpsc) channel.
//!
//! Senders never wait. The channel keeps the latest messages, up to its capacity. A receiver that falls
//! further behind has *lagged*: it is told how many messages it has missed, and goes on with the oldest
//! that is left. A message is dropped as soon as every receiver has had it.
//!
//! Receivers clone a message one at a time, under a lock of its own, since it need not be `Sync`. A
//! `clone` that uses the same channel can therefore deadlock. Put a large message in an `Arc`, to make
//! cloning cheap.
//!
//! # Examples
//!
//! ```
//! use filch::sync::broadcast;
//!
//! # filch::block_on(async {
//! let room = broadcast::Sender::new(16);
//! let listeners = [room.subscribe(), room.subscribe()].map(|mut receiver| {
//!     filch::spawn(async move {
//!         let mut heard = Vec::new();
//!         while let Ok(line) = receiver.recv().await {
//!             heard.push(line);
//!         }
//!         heard
//!     })
//! });
//!
//! room.send("lunch?")?;
//! room.send("at noon")?;
//! drop(room);
//! for listener in listeners {
//!     assert_eq!(listener.await?, ["lunch?", "at noon"]);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```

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
///
/// # Examples
///
/// ```
/// use filch::sync::broadcast;
/// use filch::sync::broadcast::error::TryRecvError;
///
/// // Three is rounded up to four, so the fifth message pushes out the first.
/// let (sender, mut receiver) = broadcast::channel(3);
/// for tick in 1..=5 {
///     sender.send(tick)?;
/// }
/// assert_eq!(receiver.try_recv(), Err(TryRecvError::Lagged(1)));
/// assert_eq!(receiver.try_recv(), Ok(2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[track_caller]
pub fn channel<T: Clone>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(capacity);
    let receiver = sender.subscribe();
    (sender, receiver)
}
