//! The chores of the workspace, one to a module. Run them with `cargo xtask`.

mod bench;
mod build_cost;
mod conformance;
mod cross;
mod features;
mod interop;
mod linked;
mod lint;
mod loom;
mod metadata;
mod package;
mod patched;
mod sanitize;
mod seeds;
mod stress;
mod sysroot;
mod test;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

/// The chores of the filch workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Run the unit, integration and doc tests, then the loom models
    Test,
    /// Run the loom models
    Loom,
    /// Run random programs on the whole runtime, and check its promises by counting
    Stress(stress::Stress),
    /// Run the tests and a short stress under AddressSanitizer, or ThreadSanitizer
    Sanitize(sanitize::Sanitize),
    /// Build the benchmarks and run them; `bench --help` lists the suites and options
    #[command(disable_help_flag = true)]
    Bench(bench::Bench),
    /// Run rustfmt, clippy and rustdoc, with warnings denied
    Lint,
    /// Check each feature alone, that the drop-in has all of Tokio's, and what each one builds
    Features,
    /// Check other platforms, the oldest Rust and `cfg(miri)`; needs micromamba, wine, qemu, node and strace
    Cross(cross::Cross),
    /// Test Tokio's libraries on filch and on the drop-in; needs curl, PostgreSQL and Redis
    Interop,
    /// Package the crates, and try them and the drop-in in new projects
    Package,
    /// Run the tests of Tokio, tokio-util and tokio-stream on the drop-in, and compare the APIs
    Conformance(conformance::Conformance),
    /// Run the tests of tokio-util, tower, ractor and four more crates in the simulator; needs a C compiler
    Seeds(seeds::Seeds),
    /// Run cargo on the workspace with the drop-in in the place of Tokio
    #[command(disable_help_flag = true)]
    Patched(patched::Patched),
}

fn main() -> Result<()> {
    let chore = Chore::parse();
    let sh = &Shell::new()?;
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    sh.change_dir(workspace.expect("xtask is a folder of the workspace"));
    match chore {
        Chore::Test => test::run(sh),
        Chore::Loom => loom::run(sh),
        Chore::Stress(stress) => stress.run(sh),
        Chore::Sanitize(sanitize) => sanitize.run(sh),
        Chore::Bench(bench) => bench.run(sh),
        Chore::Lint => lint::run(sh),
        Chore::Features => features::run(sh),
        Chore::Cross(cross) => cross.run(sh),
        Chore::Interop => interop::run(sh),
        Chore::Package => package::run(sh),
        Chore::Conformance(conformance) => conformance.run(sh),
        Chore::Seeds(seeds) => seeds.run(sh),
        Chore::Patched(patched) => patched.run(sh),
    }
}

/// Where build products go. A chore with compiler flags of its own takes a folder in there, so
/// that it does not make the others rebuild.
fn target_dir(sh: &Shell) -> PathBuf {
    let configured = sh.var_os("CARGO_TARGET_DIR");
    sh.current_dir().join(configured.unwrap_or("target".into()))
}
