//! Channels from any number of senders to one receiver.
//!
//! A [`channel`] holds a limited number of messages, and senders wait for room in order of arrival. An
//! [`unbounded_channel`] never makes them wait.
//!
//! When the last sender is dropped, the receiver gets the remaining messages and then `None`. When the
//! receiver is dropped, sending fails, and unread messages are dropped. To lose none, `close` the
//! receiver and read until `None`.

pub(crate) mod bounded;
mod buffer;
mod chan;
mod ends;
pub mod error;
mod permit;
mod receivers;
mod unbounded;

pub use self::bounded::{Sender, WeakSender, channel};
pub use self::permit::{OwnedPermit, Permit, PermitIterator};
pub use self::receivers::{Receiver, UnboundedReceiver};
pub use self::unbounded::{UnboundedSender, WeakUnboundedSender, unbounded_channel};
