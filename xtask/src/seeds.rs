//! `cargo xtask seeds`: the unmodified tests of other crates pass in the simulator.
//!
//! They come from the registry, and are built on the drop-in with `sim-libc`. Only the tests that a test macro of
//! Tokio's runs are counted, since no others run under seeds.

mod workspace;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use xshell::{Cmd, Shell, cmd};

const EXCEPTIONS: &str = "tests/simulation/exceptions.txt";

/// The list of exceptions is for this many.
const SEEDS: &str = "20";

/// The least share of all the tests that must pass, in percent.
const LEAST_SHARE: usize = 95;

#[derive(Args)]
pub(crate) struct Seeds {
    /// Run only the test binaries whose names contain one of these, such as `tokio-util::mpsc`
    filters: Vec<String>,
}

/// One of a package's test binaries.
struct Binary {
    /// As `package::target`.
    name: String,
    path: PathBuf,
    /// That of its package, in which it runs.
    folder: PathBuf,
}

impl Seeds {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let listed = parse_exceptions(&sh.read_file(EXCEPTIONS)?)?;
        let (mut all, mut failed) = (BTreeSet::new(), BTreeSet::new());
        let is_wanted = |binary: &&Binary| {
            self.filters.is_empty() || self.filters.iter().any(|part| binary.name.contains(part))
        };
        for binary in workspace::build(sh)?.iter().filter(is_wanted) {
            for name in binary.async_tests(sh)? {
                let test = format!("{}::{name}", binary.name);
                if let Some(printed) = binary.failure(sh, &name)? {
                    if !listed.contains(&test) {
                        println!("--- {test} FAILED\n{printed}");
                    }
                    failed.insert(test.clone());
                }
                all.insert(test);
            }
        }
        let stale = (listed.difference(&failed))
            .filter(|test| self.filters.is_empty() || all.contains(*test))
            .inspect(|test| println!("--- {test} is listed, but has not failed"));
        let surprises = stale.count() + failed.difference(&listed).count();
        let (passed, total) = (all.len() - failed.len(), all.len());
        println!("{passed} of {total} tests pass under {SEEDS} seeds");
        ensure!(total > 0, "no test has run");
        ensure!(
            surprises == 0,
            "{surprises} results disagree with {EXCEPTIONS}"
        );
        ensure!(
            !self.filters.is_empty() || passed * 100 >= total * LEAST_SHARE,
            "fewer than {LEAST_SHARE}% of the tests pass"
        );
        Ok(())
    }
}

impl Binary {
    /// The tests that run under seeds. They are those that panic at a value of `FILCH_SEEDS` which is no number.
    fn async_tests(&self, sh: &Shell) -> Result<BTreeSet<String>> {
        let options = ["--nocapture", "--test-threads=1"];
        let output = self.command(sh, "invalid").args(options).output()?;
        let printed = String::from_utf8_lossy(&output.stderr);
        let panics = printed.lines().zip(printed.lines().skip(1));
        let refusals = panics.filter(|(_, message)| message.starts_with("FILCH_SEEDS"));
        let threads = refusals.filter_map(|(heading, _)| heading.split('\'').nth(1));
        Ok(threads.map(str::to_owned).collect())
    }

    /// What a test has printed, if it fails under seeds.
    fn failure(&self, sh: &Shell, test: &str) -> Result<Option<String>> {
        let output = self.command(sh, SEEDS).args(["--exact", test]).output()?;
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Ok((!output.status.success() || !printed.contains("ok. 1 passed")).then_some(printed))
    }

    /// Only a hang should reach its time limit. One test of deadpool's takes ten seconds for each seed.
    fn command<'a>(&self, sh: &'a Shell, seeds: &str) -> Cmd<'a> {
        let (path, folder) = (&self.path, &self.folder);
        cmd!(
            sh,
            "env --chdir {folder} timeout --verbose --signal=KILL 900s {path}"
        )
        .envs([("FILCH_SEEDS", seeds), ("RUST_BACKTRACE", "0")])
        .ignore_status()
    }
}

/// Reads paragraphs that each give a reason in lines that begin with `#`, and then the tests that fail for it.
fn parse_exceptions(text: &str) -> Result<BTreeSet<String>> {
    let mut tests = BTreeSet::new();
    for paragraph in text.split("\n\n") {
        let reasoned = paragraph.trim().strip_prefix('#');
        let reasoned =
            reasoned.with_context(|| format!("{EXCEPTIONS} gives no reason for:\n{paragraph}"))?;
        let listed = reasoned
            .lines()
            .skip(1)
            .filter(|line| !line.starts_with('#'));
        tests.extend(listed.map(|line| line.trim().to_owned()));
    }
    Ok(tests)
}
