//! `cargo xtask package`: new projects outside the checkout run on what a user would get.
//!
//! A server on `filch` runs from the packaged `.crate` files and from a git URL. A Tokio application
//! runs on the drop-in, by path and by git URL. All hold the working tree, committed or not. Between
//! them they use the oldest version of each dependency that our manifests allow.

mod oldest;

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use self::oldest::Requirements;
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

const SERVER: &str = include_str!("package/newcomer.rs");
const APPLICATION: &str = include_str!("package/application.rs");

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let outside = TempDir::with_prefix("filch-package-")?;
    let project = |name| Project::new(sh, &outside.path().join(name));
    let unpacked = unpack_crates(sh, outside.path())?;
    let by_git = format!("{{ git = {:?} }}", commit_tree(sh)?);
    let by_path = format!("{{ path = {:?} }}", sh.current_dir().join("crates/tokio"));

    // hyper needs later versions of some crates than the runtime does, so the two are pinned apart.
    let requirements = Requirements::read(sh)?;
    let of_hyper = requirements
        .pins(|by, name| by == "filch-hyper" && !["libc", "pin-project-lite"].contains(&name))?;
    let of_filch = requirements.pins(|by, _| by != "filch-hyper")?;

    serve(
        &project("from-crates")?,
        &format!("{VERSION:?}"),
        &(of_hyper + &unpacked),
    )?;
    serve(&project("from-git")?, &by_git, "")?;

    let features = r#"features = ["futures-io", "sim", "tokio-context"]"#;
    let dependencies =
        format!("filch = {{ version = {VERSION:?}, {features} }}\n{of_filch}{unpacked}");
    // With `futures-io`, sockets have the methods of the extension traits themselves.
    let program = format!(
        "#![allow(unused_imports)]\n{}",
        APPLICATION.replace("tokio::", "filch::")
    );
    echo(&project("oldest")?, &program, &dependencies)?;

    adopt(&project("patched-by-path")?, &by_path, &of_filch)?;
    adopt(&project("patched-by-git")?, &by_git, &of_filch)?;
    check_unstable(&project("unstable")?, &by_path, &by_git)
}

/// Many builds set `--cfg tokio_unstable`, which makes some libraries use more of Tokio. These start
/// out locked to the real one, and have to follow the patch.
fn check_unstable(project: &Project, source: &str, filch: &str) -> Result<()> {
    let libraries = "axum = \"0.8\"\ntonic = \"0.14\"\n\
                     tokio-util = { version = \"0.7\", features = [\"full\", \"tracing\"] }";
    // `filch` keeps the versions of its dependencies in the lock file.
    project.depend_on(&format!("{libraries}\ntokio = \"1\"\nfilch = {filch}\n"))?;
    project.linked()?;
    project.depend_on(&format!(
        "{libraries}\ntokio = \"1.999\"\n\n[patch.crates-io]\ntokio = {source}\n"
    ))?;
    project.0.write_file("src/main.rs", APPLICATION)?;
    Ok(cmd!(project.0, "cargo check")
        .env("RUSTFLAGS", "--cfg tokio_unstable")
        .run()?)
}

fn serve(project: &Project, source: &str, more: &str) -> Result<()> {
    let axum = r#"axum = { version = "0.8", default-features = false }"#;
    project.depend_on(&format!(
        "filch = {source}\nfilch-hyper = {source}\n{axum}\n{more}"
    ))?;
    let response = project.run(SERVER)?;
    let served = response.starts_with("HTTP/1.1 200 OK") && response.ends_with("hello");
    ensure!(served, "the server answered {response:?}");
    Ok(())
}

fn echo(project: &Project, program: &str, dependencies: &str) -> Result<()> {
    project.depend_on(dependencies)?;
    let printed = project.run(program)?;
    ensure!(
        printed.starts_with("hello from filch"),
        "the application printed {printed:?}"
    );
    Ok(())
}

/// Makes the README's change in a project whose lock file has the real Tokio, and the oldest version
/// of all else. None of those may move.
fn adopt(project: &Project, source: &str, pins: &str) -> Result<()> {
    project.depend_on(pins)?;
    let before = project.linked()?;
    let is_tokio = |package: &String| package.starts_with("tokio v1.");
    ensure!(
        before.iter().any(is_tokio),
        "the project does not start on Tokio"
    );

    let tokio = r#"tokio = { version = "1.999", features = ["full"] }"#;
    echo(
        project,
        APPLICATION,
        &format!("{tokio}\n\n[patch.crates-io]\ntokio = {source}\n"),
    )?;
    let after = project.linked()?;
    let name = |package: &String| package.split(' ').next().map(String::from);
    let was_there =
        |new: &&String| !is_tokio(new) && before.iter().any(|old| name(old) == name(new));
    let moved = Vec::from_iter(after.difference(&before).filter(was_there));
    ensure!(
        moved.is_empty(),
        "adopting the drop-in moved crates to {moved:?}"
    );
    Ok(())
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

/// A shell in the folder of a new project.
struct Project(Shell);

impl Project {
    fn new(workspace: &Shell, folder: &Path) -> Result<Self> {
        let sh = workspace.clone();
        sh.write_file(folder.join("src/main.rs"), "")?;
        // Others' crates keep our versions, so that a release elsewhere cannot fail this check.
        sh.copy_file("Cargo.lock", folder)?;
        sh.set_var("CARGO_TARGET_DIR", target_dir(workspace).join("newcomer"));
        sh.change_dir(folder);
        Ok(Self(sh))
    }

    /// Writes the manifest, which ends with `dependencies`.
    fn depend_on(&self, dependencies: &str) -> Result<()> {
        let manifest = format!(
            "[package]\nname = \"newcomer\"\nedition = \"2024\"\n\n[profile.dev]\ndebug = false\n\n\
             [dependencies]\n{dependencies}"
        );
        Ok(self.0.write_file("Cargo.toml", manifest)?)
    }

    /// Each package that the program links, as `name v1.2.3`.
    fn linked(&self) -> Result<HashSet<String>> {
        let tree = cmd!(
            self.0,
            "cargo tree --prefix none --no-dedupe --edges normal,no-proc-macro"
        )
        .read()?;
        Ok(tree.lines().map(String::from).collect())
    }

    fn run(&self, program: &str) -> Result<String> {
        self.0.write_file("src/main.rs", program)?;
        println!("{}", self.0.current_dir().display());
        Ok(cmd!(self.0, "cargo run").read()?)
    }
}
