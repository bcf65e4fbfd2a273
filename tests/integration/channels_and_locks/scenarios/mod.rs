//! What can happen to each type in the oracle's sequences. The text is compiled once against each crate.

#[macro_use]
mod channels;
#[macro_use]
mod locks;

pub(super) mod ours {
    use std::sync::Arc;

    use filch::sync::*;

    use super::super::oracle::{Pool, Wakes, World, pause};

    lock_scenarios!();
    channel_scenarios!();
}

pub(super) mod tokios {
    use std::sync::Arc;

    use tokio::sync::*;

    use super::super::oracle::{Pool, Wakes, World, pause};

    lock_scenarios!();
    channel_scenarios!();
}
