//! `cargo xtask bench`: builds the benchmark program in each way that a run needs, and runs it.

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use xshell::{Shell, cmd};

use crate::{build_cost, patched, target_dir};

#[derive(Args)]
pub(crate) struct Bench {
    /// Passed on to the benchmark program
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Bench {
    pub(crate) fn run(&self, sh: &Shell) -> Result<()> {
        let (target, arguments) = (target_dir(sh), &self.arguments);
        // Packages of their own, so that the other suites do not wait for axum to build.
        match arguments.split_first() {
            Some((suite, [])) if suite == "build" => return build_cost::run(sh),
            Some((suite, rest)) if suite == "http" => {
                let http = cmd!(
                    sh,
                    "cargo run --release --package filch-benches-http -- {rest...}"
                );
                return Ok(http.quiet().run()?);
            }
            Some((suite, rest)) if suite == "api" => return on_both(sh, "api", rest),
            Some((suite, rest)) if suite == "services" => return on_both(sh, "services", rest),
            // A subcommand of the same program.
            Some((suite, _)) if suite == "mixed" => return on_both(sh, "services", arguments),
            _ => {}
        }
        let program = target.join("release/filch-benches");
        let build = || {
            cmd!(
                sh,
                "cargo build --release --package filch-benches --target-dir {target}"
            )
            .quiet()
        };
        build().run()?;

        // The program lists the other builds that it needs, a line each: a plus sign and their
        // features. Asked for help, it would print that instead.
        if !arguments
            .iter()
            .any(|word| word == "-h" || word == "--help" || word == "help")
        {
            let listed = cmd!(sh, "{program} {arguments...} --list-builds").read()?;
            for name in listed.lines() {
                let features = name.trim_start_matches('+');
                build()
                    .args(["--no-default-features", "--features", features])
                    .run()?;
                sh.copy_file(
                    &program,
                    program.with_file_name(format!("filch-benches{name}")),
                )?;
            }
            if !listed.is_empty() {
                build().run()?; // Puts the default build back under the plain name.
            }
        }
        cmd!(sh, "{program} {arguments...}").quiet().run()?;
        if arguments == &["sim"] {
            cmd!(sh, "cargo run --release --package filch-benches-sim")
                .quiet()
                .run()?;
        }
        Ok(())
    }
}

/// Builds one source on Tokio and on the drop-in. Either build can run the comparison.
fn on_both(sh: &Shell, suite: &str, arguments: &[OsString]) -> Result<()> {
    let release = target_dir(sh).join("release");
    for (tree, runtime) in [(sh, "tokio"), (&patched::shell(sh)?, "filch")] {
        cmd!(
            tree,
            "cargo build --release --package filch-benches-{suite}"
        )
        .quiet()
        .run()?;
        let copy = release.join(format!("{suite}-on-{runtime}"));
        sh.copy_file(release.join(format!("filch-benches-{suite}")), copy)?;
    }
    let compare = cmd!(sh, "{release}/{suite}-on-tokio {arguments...}");
    Ok(compare.quiet().run()?)
}
