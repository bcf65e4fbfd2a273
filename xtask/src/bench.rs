//! `cargo xtask bench`: builds the benchmark program in each way that a run needs, and runs it.

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use xshell::{Shell, cmd};

use crate::target_dir;

#[derive(Args)]
pub(crate) struct Bench {
    /// Passed on to the benchmark program
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Bench {
    pub(crate) fn run(&self, sh: &Shell) -> Result<()> {
        let (target, arguments) = (target_dir(sh), &self.arguments);
        // A package of its own, so that the other suites do not wait for axum to build.
        if let Some((_, rest)) = arguments
            .split_first()
            .filter(|(first, _)| *first == "http")
        {
            let http = cmd!(
                sh,
                "cargo run --release --package filch-benches-http -- {rest...}"
            );
            return Ok(http.quiet().run()?);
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
