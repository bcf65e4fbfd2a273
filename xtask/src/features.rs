//! `cargo xtask features`: each feature of filch builds alone, and Tokio's runtime stays out.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::lint::DENY_WARNINGS;

/// The parts of Tokio that schedule, wait or poll the OS.
const TOKIO_RUNTIME: [&str; 3] = ["rt", "time", "net"];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    for feature in [String::new()].into_iter().chain(declared(sh)?) {
        cmd!(sh, "cargo clippy --package filch --no-default-features --features={feature} {DENY_WARNINGS...}").run()?;
    }

    let format = "{f}";
    let enabled = cmd!(
        sh,
        "cargo tree --package filch --edges normal --invert tokio --depth 0 --format {format}"
    )
    .read()?;
    println!("Tokio's features in the default build: {enabled}");
    for feature in enabled.trim().split(',') {
        ensure!(
            !TOKIO_RUNTIME.contains(&feature),
            "the default build switches on Tokio's `{feature}`"
        );
    }
    Ok(())
}

fn declared(sh: &Shell) -> Result<Vec<String>> {
    let metadata: Value = cmd!(sh, "cargo metadata --no-deps --format-version 1")
        .read()?
        .parse()?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let features = packages
        .find(|package| package["name"] == "filch")
        .and_then(|package| package["features"].as_object())
        .context("cargo's metadata does not list filch's features")?;
    Ok(features
        .keys()
        .filter(|name| *name != "default")
        .cloned()
        .collect())
}
