//! Tokio's libraries as their users write them, against real peers on loopback. `cargo xtask interop`
//! runs these in a tree where the drop-in has taken Tokio's place. The modules that name `filch` show
//! that those libraries take its types under that name too.

#![cfg(unix)]

mod actix;
mod axum;
mod curl;
mod postgres;
mod quinn;
mod redis;
mod reqwest;
mod serve;
mod streams;
mod support;
#[path = "../../../../benches/services/src/service/text_codec.rs"]
mod text_codec;
mod tls;
mod tonic;
mod tower;
