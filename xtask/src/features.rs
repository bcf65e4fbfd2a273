//! `cargo xtask features`: each feature builds alone, has Tokio's name, and costs only what it needs.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::lint::DENY_WARNINGS;
use crate::metadata;

/// Some code is compiled only when both features of a pair are on.
const PAIRS: [&str; 7] = [
    "rt,macros",
    "rt,sync",
    "time,sync",
    "sim,macros",
    "sim,net",
    "sim,signal",
    "stacks,net",
];

/// Crates that are costly to build, each with the only features of Tokio's and ours that may bring it in.
/// `full` and the other features that are mere sums are not tried.
const COSTS: [(&str, &[&str]); 9] = [
    (
        "filch-scheduler",
        &[
            "rt",
            "rt-multi-thread",
            "stacks",
            "time",
            "sim",
            "io-std",
            "fs",
            "net",
            "process",
            "signal",
        ],
    ),
    (
        "filch-driver",
        &["time", "sim", "io-std", "fs", "net", "process", "signal"],
    ),
    ("mio", &["io-std", "fs", "net", "process", "signal"]),
    ("socket2", &["net", "process"]),
    ("filch-sync", &["sync", "fs", "process"]),
    ("rustix", &["io-std", "fs"]),
    ("syn", &["macros"]),
    ("backtrace", &["stacks"]),
    ("filch-sim", &["sim"]),
];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    check_names(sh)?;
    check_costs(sh)?;
    lint_each(sh)
}

/// Cargo ignores a patch that lacks a feature for which some dependent asks.
fn check_names(sh: &Shell) -> Result<()> {
    let mut locked = metadata::from_registry(sh)?.into_iter();
    let tokio = locked.find(|package| package.name == "tokio");
    let tokio = tokio.context("the lock file has no real Tokio")?;
    for name in ["tokio", "filch"] {
        let ours = metadata::member(sh, name)?.features;
        let missing = Vec::from_iter(tokio.features.keys().filter(|it| !ours.contains_key(*it)));
        ensure!(
            missing.is_empty(),
            "our `{name}` lacks the features {missing:?} of Tokio {}",
            tokio.version
        );
    }
    Ok(())
}

/// This goes through the drop-in, so that it covers the manifests of both names.
fn check_costs(sh: &Shell) -> Result<()> {
    let drop_in = format!("tokio@{}", metadata::member(sh, "tokio")?.version);
    let named = COSTS.iter().flat_map(|(_, features)| *features);
    for feature in HashSet::<_>::from_iter(named.chain(&["", "io-util"])) {
        let tree = cmd!(
            sh,
            "cargo tree --package {drop_in} --features={feature} --edges normal,build --target all --prefix none"
        )
        .read()?;
        for (costly, payers) in COSTS {
            let is_built = tree
                .lines()
                .any(|line| line.split(' ').next() == Some(costly));
            ensure!(
                is_built == payers.contains(feature),
                "a build with the features [{feature}] {} {costly}",
                if is_built {
                    "pays for"
                } else {
                    "no longer has"
                }
            );
        }
    }
    Ok(())
}

fn lint_each(sh: &Shell) -> Result<()> {
    let mut declared = metadata::member(sh, "filch")?.features;
    // The empty ones are names of Tokio's that change nothing here.
    declared.retain(|name, adds| name != "default" && !name.starts_with("__") && !adds.is_empty());
    for features in declared.keys().map(String::as_str).chain([""]).chain(PAIRS) {
        cmd!(sh, "cargo clippy --package filch --no-default-features --features={features} {DENY_WARNINGS...}").run()?;
    }
    Ok(())
}
