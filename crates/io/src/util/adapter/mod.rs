//! Streams that are made of other streams.

mod chain;
mod halves;
mod join;
mod segments;
mod take;

pub use chain::Chain;
pub use halves::{ReadHalf, WriteHalf, split};
pub use join::{Join, join};
pub use segments::{Lines, Split};
pub use take::Take;
