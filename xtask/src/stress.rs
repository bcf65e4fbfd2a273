//! `cargo xtask stress`: random programs on the whole runtime, with the sentinel, without it, and
//! on the drop-in.

use anyhow::Result;
use clap::Args;
use xshell::{Shell, cmd};

use crate::{patched, target_dir};

#[derive(Args)]
pub(crate) struct Stress {
    /// How long to run, shared between the three builds
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// The seed of the first round [default: random]
    #[arg(long)]
    seed: Option<u64>,
}

impl Stress {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        // Each has a name, a workspace, a folder under `target/` and compiler flags.
        let builds = [
            ("sentinel", sh, "sentinel", ""),
            ("no-sentinel", sh, "no-sentinel", "--cfg filch_no_sentinel"),
            ("drop-in", &patched::shell(sh)?, "sentinel", ""),
        ];
        let seconds = self.seconds.div_ceil(builds.len() as u64).to_string();
        let seed = self.seed.map(|seed| format!("--seed={seed}"));
        for (name, workspace, folder, flags) in builds {
            let (target, seed) = (target_dir(sh).join(folder), &seed);
            cmd!(
                workspace,
                "cargo build --package filch-tests --bin stress --profile stress --target-dir {target}"
            )
            .env("RUSTFLAGS", flags)
            .run()?;
            // Under a name of its own and not through cargo, so that the command that is shown can be
            // run again as it stands.
            let program = target.join(format!("stress/stress-{name}"));
            sh.copy_file(target.join("stress/stress"), &program)?;
            cmd!(sh, "{program} --seconds {seconds} {seed...}").run()?;
        }
        Ok(())
    }
}
