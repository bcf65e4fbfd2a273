//! The ways into filch, and the way back.
//!
//! A server on `filch` runs from the packaged `.crate` files and from a git URL. A Tokio application runs on
//! the drop-in, by path and by git URL. Between them they use the oldest version of each dependency that our
//! manifests allow.

use anyhow::{Result, ensure};
use xshell::cmd;

use super::oldest;
use super::project::{Outside, Project, patch};
use super::sources::{self, VERSION};

const SERVER: &str = include_str!("programs/server.rs");
const APPLICATION: &str = include_str!("programs/application.rs");

/// The manifest's line for an application that has moved to the drop-in.
const ADOPTED: &str = r#"tokio = { version = "1.999", features = ["full"] }"#;
/// The same line before the move.
const ORIGINAL: &str = r#"tokio = { version = "1", features = ["full"] }"#;

pub(super) fn check(outside: &Outside) -> Result<()> {
    let sh = outside.workspace();
    let unpacked = sources::unpack_crates(sh, outside.path())?;
    let by_git = format!("{{ git = {:?} }}", sources::commit_tree(sh)?);
    let by_path = outside.drop_in();

    // hyper needs later versions of some crates than the runtime does, so the two are pinned apart.
    // The command is no program's dependency.
    let of_filch = oldest::pins(sh, |by, _| !["filch-hyper", "filch-cli"].contains(&by))?;
    let of_hyper = oldest::pins(sh, |by, name| {
        by == "filch-hyper" && !["libc", "pin-project-lite"].contains(&name)
    })?;

    adopt(&outside.project("patched-by-path")?, &by_path, &of_filch)?;
    adopt(&outside.project("patched-by-git")?, &by_git, &of_filch)?;
    vendor(&outside.project("vendored")?, &by_git)?;
    try_and_go_back(outside)?;
    check_unstable(&outside.project("unstable")?, &by_path, &by_git)?;

    let features = r#"features = ["futures-io", "sim"]"#;
    let dependencies =
        format!("filch = {{ version = {VERSION:?}, {features} }}\n{of_filch}{unpacked}");
    // With `futures-io`, sockets have the methods of the extension traits themselves.
    let program = format!(
        "#![allow(unused_imports)]\n{}",
        APPLICATION.replace("tokio::", "filch::")
    );
    echo(&outside.project("oldest")?, &program, &dependencies)?;

    serve(
        &outside.project("from-crates")?,
        &format!("{VERSION:?}"),
        &(of_hyper + &unpacked),
    )?;
    serve(&outside.project("from-git")?, &by_git, "")
}

/// Makes the README's change in a project whose lock file has the real Tokio, and the oldest version
/// of all else. None of those may move.
fn adopt(project: &Project, source: &str, pins: &str) -> Result<()> {
    project.depend_on(&format!("tokio = \"1\"\n{pins}"))?;
    let before = project.linked()?;
    let is_tokio = |package: &String| package.starts_with("tokio v1.");
    ensure!(
        before.iter().any(is_tokio),
        "the project does not start on Tokio"
    );

    echo(project, APPLICATION, &(ADOPTED.to_owned() + &patch(source)))?;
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

/// `cargo vendor` copies each package's own folder only, so this fails if one reads a file outside it.
fn vendor(project: &Project, source: &str) -> Result<()> {
    let sh = project.shell();
    project.depend_on(&(ADOPTED.to_owned() + &patch(source)))?;
    project.write_program(APPLICATION)?;
    let config = cmd!(sh, "cargo vendor").ignore_stderr().read()?;
    sh.write_file(".cargo/config.toml", config)?;
    // An empty home has no cache of the registry or of git to fall back on.
    let home = sh.create_dir("empty-home")?;
    Ok(cmd!(sh, "cargo check --frozen")
        .env("CARGO_HOME", home)
        .run()?)
}

/// Follows the docs' recipe for a trial, which builds one commit on either runtime.
fn try_and_go_back(outside: &Outside) -> Result<()> {
    let project = outside.project("trial")?;
    let sh = project.shell();
    let checkout = outside.workspace().current_dir();
    cmd!(sh, "ln -s {checkout} ../filch").run()?;
    project.depend_on(ORIGINAL)?;
    project.write_program(APPLICATION)?;
    project.linked()?;
    let committed_lock = sh.read_file("Cargo.lock")?;

    // Cargo reads the path from the folder above the one that holds this file.
    sh.write_file(
        ".cargo/filch.toml",
        patch(r#"{ path = "../filch/crates/tokio" }"#),
    )?;
    cmd!(sh, "cargo --config .cargo/filch.toml update tokio").run()?;
    let tree = cmd!(
        sh,
        "cargo --config .cargo/filch.toml tree --invert tokio --depth 0"
    )
    .read()?;
    ensure!(tree.starts_with("tokio v1.999.0"), "the trial has {tree}");
    expect_runtime(
        "filch",
        &cmd!(sh, "cargo --config .cargo/filch.toml run").read()?,
    )?;

    sh.write_file("Cargo.lock", committed_lock)?;
    expect_runtime("tokio", &cmd!(sh, "cargo run --locked").read()?)
}

/// Many builds set `--cfg tokio_unstable`, which makes some libraries use more of Tokio. These start
/// out locked to the real one, and have to follow the patch.
fn check_unstable(project: &Project, source: &str, filch: &str) -> Result<()> {
    let libraries = "axum = \"0.8\"\ntonic = \"0.14\"\n\
                     tokio-util = { version = \"0.7\", features = [\"full\", \"tracing\"] }";
    // `filch` keeps the versions of its dependencies in the lock file.
    project.depend_on(&format!("{libraries}\ntokio = \"1\"\nfilch = {filch}\n"))?;
    project.linked()?;
    project.depend_on(&format!("{libraries}\n{ADOPTED}{}", patch(source)))?;
    project.write_program(APPLICATION)?;
    let sh = project.shell();
    Ok(cmd!(sh, "cargo check")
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
    expect_runtime("filch", &project.run(program)?)
}

/// Checks what [`APPLICATION`] printed, which ends with the name of a worker thread.
fn expect_runtime(runtime: &str, printed: &str) -> Result<()> {
    ensure!(
        printed.starts_with(&format!("hello from {runtime}")),
        "on {runtime}, the application printed {printed:?}"
    );
    Ok(())
}
