//! Programs with few features, or with different ones in different places.
//!
//! No test in the workspace can be one of these, since Cargo gives it the features of all the others.

use anyhow::{Result, ensure};
use xshell::cmd;

use super::project::Outside;

pub(super) fn check(outside: &Outside) -> Result<()> {
    let project = outside.patched_project("sync", &["sync"], "")?;
    project.run(include_str!("programs/sync_alone.rs"))?;
    let project = outside.patched_project("time", &["rt-multi-thread", "sync", "time"], "")?;
    project.run(include_str!("programs/time_without_io.rs"))?;
    missing_features_are_named(outside)?;
    features_of_a_build_script_stay_there(outside)?;
    both_names_have_one_set_of_types(outside)
}

fn missing_features_are_named(outside: &Outside) -> Result<()> {
    const NEEDS_STACKS: &str = "needs the cargo feature `stacks`";

    let project = outside.patched_project("missing", &["macros", "rt"], "")?;
    project.refuse(
        "fn main() { tokio::runtime::Handle::current().dump_with_stacks(); }",
        &format!("`dump_with_stacks` {NEEDS_STACKS}"),
    )?;
    for (option, value) in [("start_paused", "true"), ("seeds", "2")] {
        project.refuse(
            &format!("#[tokio::test({option} = {value})] async fn test() {{}}"),
            &format!("`{option}` needs the feature `test-util`"),
        )?;
    }

    let sh = project.shell();
    let by_builder = project.run(include_str!("programs/stall_stacks.rs"))?;
    let by_variable = cmd!(sh, "cargo run")
        .env("FILCH_STALL_STACKS", "1")
        .read()?;
    for (asker, printed) in [
        ("stall_stacks", by_builder),
        ("FILCH_STALL_STACKS", by_variable),
    ] {
        ensure!(
            printed.starts_with(&format!("{asker} {NEEDS_STACKS}")),
            "asked by {asker}, the program printed {printed:?}"
        );
    }
    Ok(())
}

/// Cargo builds the procedural macros once, with the features of the program and of its build script.
fn features_of_a_build_script_stay_there(outside: &Outside) -> Result<()> {
    let more = "[build-dependencies]\ntokio = { version = \"1.999\", features = [\"macros\", \"test-util\"] }\n";
    let project = outside.patched_project("build-script", &["macros", "rt"], more)?;
    project.shell().write_file("build.rs", "fn main() {}")?;
    project.check("#[tokio::test] async fn test() {}")
}

fn both_names_have_one_set_of_types(outside: &Outside) -> Result<()> {
    const PROGRAM: &str = include_str!("programs/both_names.rs");

    let path = outside.workspace().current_dir().join("crates/api");
    let project = |feature| {
        let filch = format!(
            "filch = {{ path = {path:?}, default-features = false, features = [{feature:?}] }}\n"
        );
        outside.patched_project(feature, &["macros", "rt", "time"], &filch)
    };
    project("sim")?.check(PROGRAM)?;
    // Only the linker would find two copies of the C library's functions.
    project("sim-libc")?.run(PROGRAM)?;
    Ok(())
}
