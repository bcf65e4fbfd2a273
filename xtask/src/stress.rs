//! `cargo xtask stress`: random programs on the whole runtime, with the sentinel and without it.

use anyhow::Result;
use clap::Args;
use xshell::{Shell, cmd};

use crate::target_dir;

#[derive(Args)]
pub(crate) struct Stress {
    /// How long to run, shared between the two builds
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// The seed of the first round [default: random]
    #[arg(long)]
    seed: Option<u64>,
}

impl Stress {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        // Each has a folder under `target/`, and compiler flags.
        let builds = [("sentinel", ""), ("no-sentinel", "--cfg filch_no_sentinel")];
        let seconds = self.seconds.div_ceil(builds.len() as u64).to_string();
        let seed = self.seed.map(|seed| format!("--seed={seed}"));
        for (name, flags) in builds {
            let (target, seed) = (target_dir(sh).join(name), &seed);
            cmd!(
                sh,
                "cargo build --package filch-tests --bin stress --profile stress --target-dir {target}"
            )
            .env("RUSTFLAGS", flags)
            .run()?;
            // Not through cargo, so that the command that is shown can be run again as it stands.
            cmd!(sh, "{target}/stress/stress --seconds {seconds} {seed...}").run()?;
        }
        Ok(())
    }
}
