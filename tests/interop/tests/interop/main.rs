//! Tokio's ecosystem on filch, against real peers on loopback. Run with `cargo xtask interop`.

#![cfg(unix)]

mod axum;
mod curl;
mod postgres;
mod streams;
mod support;
mod tls;
mod tokio_context;
