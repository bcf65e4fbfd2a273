//! `cargo xtask package`: a new project outside the checkout runs a small server, once from the
//! packaged `.crate` files and once from a git URL. Both hold the working tree, committed or not.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::target_dir;

const PUBLISHED: [&str; 7] = [
    "filch",
    "filch-core",
    "filch-driver",
    "filch-features",
    "filch-hyper",
    "filch-macros",
    "filch-scheduler",
];
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Copies of these files of the workspace must be in every package.
const PAPERS: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let outside = TempDir::with_prefix("filch-package-")?;
    let patches = unpack_crates(sh, outside.path())?;
    run_project(
        sh,
        &outside.path().join("from-crates"),
        &format!("{VERSION:?}"),
        &patches,
    )?;
    let url = commit_tree(sh)?;
    run_project(
        sh,
        &outside.path().join("from-git"),
        &format!("{{ git = {url:?} }}"),
        "",
    )
}

/// Returns the lines of a manifest that put the unpacked crates in the place of crates.io's.
fn unpack_crates(sh: &Shell, into: &Path) -> Result<String> {
    let target = target_dir(sh);
    let packages = PUBLISHED.map(|name| format!("--package={name}"));
    cmd!(
        sh,
        "cargo package {packages...} --no-verify --allow-dirty --target-dir {target}"
    )
    .run()?;
    let mut patches = String::from("[patch.crates-io]\n");
    for name in PUBLISHED {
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
fn commit_tree(sh: &Shell) -> Result<String> {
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

fn run_project(sh: &Shell, project: &Path, source: &str, patches: &str) -> Result<()> {
    let manifest = format!(
        "[package]\nname = \"newcomer\"\nedition = \"2024\"\n\n[profile.dev]\ndebug = false\n\n\
         [dependencies]\nfilch = {source}\nfilch-hyper = {source}\n\
         axum = {{ version = \"0.8\", default-features = false }}\n\n{patches}"
    );
    sh.write_file(project.join("Cargo.toml"), manifest)?;
    sh.write_file(
        project.join("src/main.rs"),
        include_str!("package/newcomer.rs"),
    )?;
    // Others' crates keep our versions, so that a release elsewhere cannot fail this check.
    sh.copy_file("Cargo.lock", project)?;
    let target = target_dir(sh).join("newcomer");
    let _inside = sh.push_dir(project);
    let response = cmd!(sh, "cargo run --target-dir {target}").read()?;
    let served = response.starts_with("HTTP/1.1 200 OK") && response.ends_with("hello");
    ensure!(served, "the server answered {response:?}");
    println!("{}: served a request", project.display());
    Ok(())
}
