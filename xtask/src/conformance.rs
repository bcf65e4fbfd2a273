//! `cargo xtask conformance`: the drop-in has Tokio's API, and passes Tokio's tests.
//!
//! The tests come from the packages in Cargo's registry cache, at the versions in our lock file.

mod api;
mod exceptions;
mod runner;
mod rustdoc;
mod suite;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::Value;
use xshell::{Shell, cmd};

use self::exceptions::{Exceptions, Reason};
use self::runner::Outcome;
use self::suite::Suite;
use crate::{patched, target_dir};

const SUITES: [&str; 3] = ["tokio", "tokio-util", "tokio-stream"];

/// The least share of Tokio's own tests that must pass, in percent.
const LEAST_SHARE: usize = 92;

#[derive(Args)]
pub(crate) struct Conformance {
    /// Run only the tests whose names contain one of these, such as `tokio::sync_mpsc`
    filters: Vec<String>,
    /// Use the real Tokio, to check the chore itself and the tests that are said to fail there
    #[arg(long)]
    on_tokio: bool,
}

impl Conformance {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let is_root = cmd!(sh, "id -u").read()? == "0";
        let mut exceptions = Exceptions::parse(&sh.read_file(exceptions::FILE)?, is_root)?;
        if self.on_tokio {
            exceptions.keep_only(Reason::FailsOnTokio);
        }
        let generated = target_dir(sh).join("conformance");
        let metadata: Value = cmd!(sh, "cargo metadata --locked --format-version 1")
            .read()?
            .parse()?;
        let suites = SUITES.map(|name| Suite::gather(sh, name, &metadata, &exceptions, &generated));
        let suites = suites.into_iter().collect::<Result<Vec<_>>>()?;
        let checks = api::generate(sh, &generated)?;

        let workspace = &if self.on_tokio {
            sh.clone()
        } else {
            patched::shell(sh)?
        };
        let has_api = build(workspace, &generated, &["api"]).is_ok();
        let binaries = build(workspace, &generated, &SUITES)?;

        let mut surprises = 0;
        for suite in &suites {
            let outcomes =
                runner::run_all(&binaries[suite.name], suite, &self.filters, &exceptions)?;
            surprises += self.report(suite, &outcomes, &exceptions);
        }
        ensure!(
            has_api,
            "each error in api.rs above is a part of Tokio's API that is missing"
        );
        println!(
            "api: all {checks} paths, signatures and trait implementations of Tokio's are there"
        );
        ensure!(
            surprises == 0,
            "{surprises} results disagree with {}",
            exceptions::FILE
        );
        Ok(())
    }

    /// Prints what was not expected and the counts, and returns the number of surprises.
    fn report(&self, suite: &Suite, outcomes: &[Outcome], exceptions: &Exceptions) -> usize {
        let mut surprises = Vec::new();
        for Outcome { test, failure } in outcomes {
            match (failure, exceptions.lists(test)) {
                (Some(output), false) => surprises.push(format!("{test} FAILED\n{output}")),
                (None, true) => surprises.push(format!("{test} passes, but is listed")),
                _ => {}
            }
        }
        let passed = outcomes
            .iter()
            .filter(|outcome| outcome.failure.is_none())
            .count();
        let mut total = outcomes.len();
        if self.filters.is_empty() {
            total += suite.cut;
            let has_run = |test: &str| outcomes.iter().any(|outcome| outcome.test == test);
            let unknown = exceptions.failing(suite.name).filter(|test| !has_run(test));
            surprises
                .extend(unknown.map(|test| format!("{test} is listed, but there is no such test")));
            if suite.name == "tokio" && passed * 100 < total * LEAST_SHARE {
                surprises.push(format!("fewer than {LEAST_SHARE}% of Tokio's tests pass"));
            }
        }
        for surprise in &surprises {
            println!("--- {surprise}");
        }
        println!("{} {}: {passed} of {total} pass", suite.name, suite.version);
        surprises.len()
    }
}

/// Builds test targets, and returns each one's binary.
fn build(sh: &Shell, generated: &Path, tests: &[&str]) -> Result<HashMap<String, PathBuf>> {
    let targets = tests.iter().map(|name| format!("--test={name}"));
    let messages = cmd!(
        sh,
        "cargo test --no-run --package filch-conformance {targets...} --message-format json-render-diagnostics"
    )
    .env("FILCH_GENERATED", generated)
    .read()?;
    let mut binaries = HashMap::new();
    for message in messages.lines() {
        let message: Value = message.parse()?;
        if let (Some(name), Some(path)) = (
            message["target"]["name"].as_str(),
            message["executable"].as_str(),
        ) {
            binaries.insert(name.to_owned(), path.into());
        }
    }
    Ok(binaries)
}
