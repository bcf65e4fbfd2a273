//! Parts of the Rust toolchain from conda-forge, installed under `target/` when first needed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::target_dir;

/// Has a cargo command use the prebuilt standard library of `platform`.
pub(crate) fn use_std<'a>(sh: &Shell, cargo: Cmd<'a>, platform: &str) -> Result<Cmd<'a>> {
    Ok(use_sysroot(
        cargo,
        &install(sh, &format!("rust-std-{platform}"))?,
    ))
}

/// The cargo of the oldest Rust that the published crates support, with a build folder of its own. It builds
/// for `platform` if there is one, and else for this machine.
pub(crate) fn oldest_cargo<'a>(sh: &'a Shell, platform: Option<&str>) -> Result<Cmd<'a>> {
    let manifest = sh.read_file("Cargo.toml")?;
    let oldest = (manifest
        .lines()
        .find_map(|line| line.strip_prefix("rust-version = ")))
    .context("the workspace has no rust-version")?
    .trim_matches('"');
    let root = install_version(sh, "rust", oldest, &[])?;
    let cargo = cmd!(sh, "{root}/bin/cargo")
        .env("RUSTC", root.join("bin/rustc"))
        .env("CARGO_TARGET_DIR", target_dir(sh).join("cross/oldest"));
    let Some(platform) = platform else {
        return Ok(cargo);
    };
    let std = install_version(sh, &format!("rust-std-{platform}"), oldest, &["--no-deps"])?;
    Ok(use_sysroot(cargo, &std).env("CARGO_BUILD_TARGET", platform))
}

fn use_sysroot<'a>(cargo: Cmd<'a>, root: &Path) -> Cmd<'a> {
    // The encoded form allows spaces in the path.
    cargo.env(
        "CARGO_ENCODED_RUSTFLAGS",
        format!("--sysroot={}", root.display()),
    )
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
    install_version(sh, package, version, &["--no-deps"])
}

fn install_version(sh: &Shell, package: &str, version: &str, options: &[&str]) -> Result<PathBuf> {
    let root = target_dir(sh).join(format!("sysroots/{package}-{version}"));
    let finished = root.join("installed");
    if !finished.exists() {
        cmd!(sh, "micromamba --version").read().with_context(|| {
            format!("micromamba must be on PATH to install {package} from conda-forge; see https://mamba.readthedocs.io")
        })?;
        sh.remove_path(&root)?;
        cmd!(sh, "micromamba create --yes --quiet --prefix {root} --channel conda-forge {options...} {package}={version}").run()?;
        sh.write_file(finished, "")?;
    }
    Ok(root)
}
