//! Tokio's libraries as their users write them, against real peers on loopback. Nothing here names
//! filch: `cargo xtask interop` runs these in a tree where the drop-in has taken Tokio's place.

#![cfg(unix)]

mod actix;
mod axum;
mod postgres;
mod quinn;
mod redis;
mod reqwest;
mod support;
#[path = "../../../../benches/services/src/service/text_codec.rs"]
mod text_codec;
mod tonic;
mod tower;

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn the_workers_are_not_tokios() {
    support::in_task(async {
        let worker = std::thread::current();
        assert!(worker.name().unwrap().starts_with("filch"), "{worker:?}");
    });
}
