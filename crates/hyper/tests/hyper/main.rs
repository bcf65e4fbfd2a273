//! Tests of filch-hyper through its public API, on loopback.

mod accepting;
mod adapter;
mod progress;
mod serving;
mod shutdown;
mod support;
mod timeouts;
mod upgrades;
