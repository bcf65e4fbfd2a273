//! A program on the drop-in, built for WebAssembly without an OS and run under Node.js.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::{project, require};
use crate::{sysroot, target_dir};

const PLATFORM: &str = "wasm32-unknown-unknown";
const SECTIONS: &str = "tokio.features = ['macros', 'rt', 'sync']
[lib]
path = 'program.rs'
crate-type = ['cdylib']";
const SCRIPT: &str = "WebAssembly.instantiate(fs.readFileSync(process.argv[1]))
    .then(({ instance }) => console.log(instance.exports.sum_of_squares(100)))";

pub(super) fn run(sh: &Shell) -> Result<()> {
    require(sh, &["node"], "nodejs")?;
    let manifest = project(sh, "on_wasm", include_str!("programs/wasm.rs"), SECTIONS)?;
    let module = target_dir(sh).join(format!("cross/oldest/{PLATFORM}/debug/on_wasm.wasm"));
    // The platform has no clock, and a library that merely switches timers on must not stop the program.
    for features in ["--features=", "--features=tokio/time"] {
        // conda-forge has this standard library only for the oldest Rust.
        let build = sysroot::oldest_cargo(sh, Some(PLATFORM))?.args(["build", features]);
        build.arg("--manifest-path").arg(&manifest).run()?;
        let sum = cmd!(sh, "node --eval {SCRIPT} {module}").read()?;
        ensure!(sum == "338350", "the squares up to 100 came to {sum}");
    }
    Ok(())
}
