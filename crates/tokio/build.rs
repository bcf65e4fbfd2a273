//! Switches on the features of `filch` that the shared source asks for.

/// Tokio's API, which is always there.
const ALWAYS: [&str; 4] = ["io", "macros", "sync", "time"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=present=true");
    println!(r#"cargo::rustc-check-cfg=cfg(feature, values("futures-io", "io", "tokio-context"))"#);
    let asked_for = std::env::var("DEP_FILCH_FEATURES_ENABLED").unwrap_or_default();
    for feature in asked_for.split_terminator(',').chain(ALWAYS) {
        println!(r#"cargo::rustc-cfg=feature="{feature}""#);
    }
}
