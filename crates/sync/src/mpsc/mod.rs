//! Channels from any number of senders to one receiver.

mod bounded;
mod buffer;
mod chan;
mod ends;
pub mod error;
mod gauge;
mod identity;
mod permit;
mod receivers;
#[cfg(feature = "time")]
pub(crate) mod timeout;
#[cfg(not(feature = "time"))]
mod timeout {
    pub(super) type Timer = std::convert::Infallible;
}
mod unbounded;

pub use self::bounded::{Sender, WeakSender, channel};
pub use self::permit::{OwnedPermit, Permit, PermitIterator};
pub use self::receivers::{Receiver, UnboundedReceiver};
pub use self::unbounded::{UnboundedSender, WeakUnboundedSender, unbounded_channel};
