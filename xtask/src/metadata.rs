//! What `cargo metadata` says of packages.

use anyhow::{Context, Result};
use serde::Deserialize;
use std::collections::BTreeMap;
use xshell::{Shell, cmd};

#[derive(Deserialize)]
pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) dependencies: Vec<Dependency>,
    /// Each feature with what it switches on. Those that optional dependencies imply are included.
    pub(crate) features: BTreeMap<String, Vec<String>>,
    /// A package that is found by its path has none.
    pub(crate) source: Option<String>,
    /// The registries that it is limited to, if it is limited.
    publish: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(crate) struct Dependency {
    pub(crate) name: String,
    pub(crate) req: String,
    /// It is `dev` or `build`, and absent for an ordinary dependency.
    pub(crate) kind: Option<String>,
    pub(crate) source: Option<String>,
}

/// The packages of the workspace that go to the registry.
pub(crate) fn published(sh: &Shell) -> Result<Vec<Package>> {
    let mut packages = members(sh)?;
    packages.retain(|package| package.publish.is_none());
    Ok(packages)
}

/// The package of the workspace that has this name.
pub(crate) fn member(sh: &Shell, name: &str) -> Result<Package> {
    let found = members(sh)?.into_iter().find(|member| member.name == name);
    found.with_context(|| format!("the workspace has no package {name}"))
}

/// The packages from the registry that the workspace depends on, on any target.
pub(crate) fn from_registry(sh: &Shell) -> Result<Vec<Package>> {
    let mut packages = read(sh, &[])?;
    packages.retain(|package| package.source.is_some());
    Ok(packages)
}

fn members(sh: &Shell) -> Result<Vec<Package>> {
    read(sh, &["--no-deps"])
}

fn read(sh: &Shell, options: &[&str]) -> Result<Vec<Package>> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }

    let json = cmd!(sh, "cargo metadata --format-version 1 {options...}").read()?;
    Ok(serde_json::from_str::<Metadata>(&json)?.packages)
}
