//! Nothing below the drop-in can reach `tokio`.
//!
//! Under the patch `tokio` is the drop-in, so such a path is a cycle and Cargo refuses the whole workspace.
//! It resolves for all targets at once, with every feature that anything in the workspace switches on.

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use super::project::{Outside, Project};
use crate::metadata::{self, Package};

/// What real workspaces have that leads to js-sys, and a version of js-sys that depends on `tokio`.
const TRIGGERS: &str = r#"
chrono = "0.4"
fastrand = { version = "2", features = ["js"] }
getrandom = { version = "0.3", features = ["wasm_js"] }
js-sys = "=0.3.109"
tracing-subscriber = { version = "0.3", features = ["chrono"] }
uuid = { version = "1", features = ["js", "v4"] }
"#;

/// Features that no application switches on.
const NEVER_ON: [&str; 3] = [
    // It is for building the standard library.
    "rustc-dep-of-std",
    // These are for crossbeam's own loom models, and do nothing without a compiler flag.
    "loom",
    "loom-crate",
];

pub(super) fn check(outside: &Outside) -> Result<()> {
    let sh = outside.workspace();
    for package in metadata::published(sh)? {
        let names_loom = package.dependencies.iter().any(|it| it.name == "loom");
        ensure!(
            !names_loom,
            "{} names loom, which can lead to `tokio`",
            package.name
        );
    }

    let drop_in = metadata::member(sh, "tokio")?;
    let features = Vec::from_iter(drop_in.features.keys().map(String::as_str));
    let resolved = |name, more: &str| -> Result<Project> {
        let project = outside.patched_project(name, &features, more)?;
        // The newest versions count here, since they are what a user gets.
        let sh = project.shell();
        sh.remove_path("Cargo.lock")?;
        cmd!(sh, "cargo generate-lockfile")
            .run()
            .context("the patch does not resolve")?;
        Ok(project)
    };
    let below = metadata::from_registry(resolved("below", "")?.shell())?;
    let all_on = String::from_iter(below.iter().enumerate().map(with_all_features));
    let project = resolved("cycles", &(all_on + TRIGGERS))?;

    let sh = project.shell();
    let dependents = cmd!(sh, "cargo tree --target all --invert tokio --depth 1").read()?;
    ensure!(
        dependents.contains("js-sys"),
        "js-sys does not depend on `tokio`, so this check shows nothing:\n{dependents}"
    );
    Ok(())
}

/// A line of a manifest. The number tells two versions of one package apart.
fn with_all_features((number, package): (usize, &Package)) -> String {
    let Package { name, version, .. } = package;
    let features = package.features.keys().map(String::as_str);
    let features = Vec::from_iter(features.filter(|feature| !NEVER_ON.contains(feature)));
    format!(
        "below-{number} = {{ package = {name:?}, version = {version:?}, features = {features:?} }}\n"
    )
}
