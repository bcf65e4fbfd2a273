//! Run these with `cargo xtask patched test --package replicated-store`.

mod example;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod repeatable;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[path = "../../../../benches/services/src/service/text_codec.rs"]
mod text_codec;
