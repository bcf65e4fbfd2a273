//! `cargo xtask conformance`: the drop-in has Tokio's API, and passes Tokio's tests.
//!
//! The tests come from the packages in Cargo's registry cache, at the versions in our lock file. A second pass,
//! under `--cfg tokio_unstable`, compares the API again and runs those of Tokio's files that name the flag.

mod api;
mod exceptions;
mod runner;
mod rustdoc;
mod suite;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::Value;
use xshell::{Shell, cmd};

use self::exceptions::{Exceptions, Reason};
use self::runner::Outcome;
use self::suite::Suite;
use crate::{patched, target_dir};

/// The least share of Tokio's own tests that must pass, in percent.
const LEAST_SHARE: usize = 92;

#[derive(Args)]
pub(crate) struct Conformance {
    /// Run only the tests whose names contain one of these, such as `tokio::sync_mpsc`
    filters: Vec<String>,
    /// Use the real Tokio, to check the chore itself and the tests that are said to fail there
    #[arg(long)]
    on_tokio: bool,
    /// Make only one of the two passes
    #[arg(long)]
    only: Option<Pass>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Pass {
    /// With no flag
    Stable,
    /// Under `--cfg tokio_unstable`
    Unstable,
}

impl Pass {
    /// A copy of `sh` in which cargo builds for this pass.
    fn shell(self, sh: &Shell) -> Shell {
        match self {
            Pass::Stable => sh.clone(),
            Pass::Unstable => patched::unstable(sh),
        }
    }

    fn packages(self) -> &'static [&'static str] {
        match self {
            Pass::Stable => &["--package=filch-conformance"],
            Pass::Unstable => &patched::UNSTABLE_PACKAGES,
        }
    }

    fn suites(self) -> &'static [&'static str] {
        match self {
            Pass::Stable => &["tokio", "tokio-util", "tokio-stream"],
            Pass::Unstable => &["tokio"],
        }
    }
}

impl Conformance {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let is_root = cmd!(sh, "id -u").read()? == "0";
        let mut exceptions = Exceptions::parse(&sh.read_file(exceptions::FILE)?, is_root)?;
        if self.on_tokio {
            exceptions.keep_only(Reason::FailsOnTokio);
        }
        let passes = [Pass::Stable, Pass::Unstable].into_iter();
        let wanted = passes.filter(|&pass| self.only.is_none_or(|only| only == pass));
        // The second is made even if the first fails.
        let results = Vec::from_iter(wanted.map(|pass| self.run_pass(sh, pass, &exceptions)));
        results.into_iter().collect()
    }

    fn run_pass(&self, sh: &Shell, pass: Pass, exceptions: &Exceptions) -> Result<()> {
        let generated = target_dir(&pass.shell(sh)).join("conformance");
        let metadata: Value = cmd!(sh, "cargo metadata --locked --format-version 1")
            .read()?
            .parse()?;
        let gather = |name| Suite::gather(sh, name, pass, &metadata, exceptions, &generated);
        let suites = pass.suites().iter().copied().map(gather);
        let suites = suites.collect::<Result<Vec<_>>>()?;
        let checks = api::generate(&pass.shell(sh), pass, exceptions, &generated)?;

        let workspace = &pass.shell(&if self.on_tokio {
            sh.clone()
        } else {
            patched::shell(sh)?
        });
        let has_api = build(workspace, pass, &generated, &["api"]).is_ok();
        let binaries = build(workspace, pass, &generated, pass.suites())?;

        let mut surprises = 0;
        for suite in &suites {
            let outcomes =
                runner::run_all(&binaries[suite.package], suite, &self.filters, exceptions)?;
            surprises += self.report(suite, &outcomes, exceptions);
        }
        ensure!(
            has_api,
            "each error in api.rs above is a part of Tokio's API that is missing"
        );
        println!("api: {checks} paths, signatures and trait implementations of Tokio's are there");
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
fn build(
    sh: &Shell,
    pass: Pass,
    generated: &Path,
    tests: &[&str],
) -> Result<HashMap<String, PathBuf>> {
    let targets = tests.iter().map(|name| format!("--test={name}"));
    let packages = pass.packages();
    let messages = cmd!(
        sh,
        "cargo test --no-run {packages...} {targets...} --message-format json-render-diagnostics"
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
