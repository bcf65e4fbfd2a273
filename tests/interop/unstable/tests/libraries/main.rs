//! Libraries that do more under `--cfg tokio_unstable`, as their users write them.

#[cfg(tokio_unstable)]
mod dump;
mod metrics;
mod turmoil;
