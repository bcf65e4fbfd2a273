//! The forms in which a user gets our crates. Each holds the working tree, committed or not.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{metadata, target_dir};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Copies of these files of the workspace must be in every package.
const PAPERS: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];

/// Returns the lines of a manifest that put the unpacked crates in the place of crates.io's.
pub(super) fn unpack_crates(sh: &Shell, into: &Path) -> Result<String> {
    let target = target_dir(sh);
    let published = Vec::from_iter(
        metadata::published(sh)?
            .into_iter()
            .map(|package| package.name),
    );
    let packages = published.iter().map(|name| format!("--package={name}"));
    cmd!(
        sh,
        "cargo package {packages...} --no-verify --allow-dirty --target-dir {target}"
    )
    .run()?;
    let mut patches = String::from("[patch.crates-io]\n");
    for name in published {
        cmd!(
            sh,
            "tar -xzf {target}/package/{name}-{VERSION}.crate -C {into}"
        )
        .quiet()
        .run()?;
        let unpacked = into.join(format!("{name}-{VERSION}"));
        for paper in PAPERS {
            let packaged = fs::read_to_string(unpacked.join(paper)).ok();
            ensure!(
                packaged == Some(sh.read_file(paper)?),
                "{name} lacks the workspace's {paper}"
            );
        }
        let manifest = sh.read_file(unpacked.join("Cargo.toml"))?;
        for key in ["description", "license", "readme", "rust-version"] {
            ensure!(
                manifest.contains(&format!("\n{key} = ")),
                "{name} has no {key}"
            );
        }
        patches += &format!("{name} = {{ path = {unpacked:?} }}\n");
    }
    Ok(patches)
}

/// Commits the working tree to a scratch repository, and returns its URL. Cargo cannot fetch from
/// the checkout itself if that is a shallow clone.
pub(super) fn commit_tree(sh: &Shell) -> Result<String> {
    let repository = target_dir(sh).join("package/tree.git");
    sh.remove_path(&repository)?;
    cmd!(sh, "git init --quiet --bare {repository}")
        .quiet()
        .run()?;
    let git = || cmd!(sh, "git --git-dir {repository} --work-tree .").quiet();
    git()
        .args(["add", "Cargo.toml", "crates"])
        .args(PAPERS)
        .run()?;
    git()
        .args(["-c", "user.name=xtask", "-c", "user.email=xtask@localhost"])
        .args(["commit", "--quiet", "--no-gpg-sign", "--message=Snapshot"])
        .run()?;
    Ok(format!("file://{}", repository.display()))
}
