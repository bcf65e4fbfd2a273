//! Tells the build scripts of the crates that depend on this one which features are on.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let enabled = std::env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    println!("cargo::metadata=enabled={enabled}");
}
