//! Parts of the Rust toolchain from conda-forge, installed under `target/` when first needed.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::target_dir;

/// Has a cargo command use the prebuilt standard library of `platform`.
pub(crate) fn use_std<'a>(sh: &Shell, cargo: Cmd<'a>, platform: &str) -> Result<Cmd<'a>> {
    let root = install(sh, &format!("rust-std-{platform}"))?;
    // The encoded form allows spaces in the path.
    Ok(cargo.env(
        "CARGO_ENCODED_RUSTFLAGS",
        format!("--sysroot={}", root.display()),
    ))
}

/// Has a cargo command build the standard library from source. It needs a `--target`.
pub(crate) fn build_std<'a>(sh: &Shell, cargo: Cmd<'a>) -> Result<Cmd<'a>> {
    let source = std_source(sh)?;
    Ok(cargo
        .arg("-Zbuild-std")
        .env("RUSTC_BOOTSTRAP", "1")
        // Internal to cargo, but the only way to name a source outside the toolchain.
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", source))
}

/// The `library` folder of Rust's source.
pub(crate) fn std_source(sh: &Shell) -> Result<PathBuf> {
    Ok(install(sh, "rust-src")?.join("lib/rustlib/src/rust/library"))
}

/// Installs `package` in the version of the compiler, and returns its root.
fn install(sh: &Shell, package: &str) -> Result<PathBuf> {
    let compiler = cmd!(sh, "rustc --version").read()?;
    let version = compiler
        .split(' ')
        .nth(1)
        .context("rustc gave no version")?;
    let root = target_dir(sh).join(format!("sysroots/{package}-{version}"));
    let finished = root.join("installed");
    if !finished.exists() {
        cmd!(sh, "micromamba --version").read().with_context(|| {
            format!("micromamba must be on PATH to install {package} from conda-forge; see https://mamba.readthedocs.io")
        })?;
        sh.remove_path(&root)?;
        cmd!(sh, "micromamba create --yes --quiet --prefix {root} --channel conda-forge --no-deps {package}={version}").run()?;
        sh.write_file(finished, "")?;
    }
    Ok(root)
}
