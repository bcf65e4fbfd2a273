//! The oldest version of each dependency that our manifests allow.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;
use xshell::{Shell, cmd};

/// The requirements of each of the workspace's packages on crates from the registry.
pub(super) struct Requirements(Value);

impl Requirements {
    pub(super) fn read(sh: &Shell) -> Result<Self> {
        let metadata = cmd!(sh, "cargo metadata --no-deps --format-version 1")
            .quiet()
            .read()?;
        Ok(Self(metadata.parse()?))
    }

    /// Lines of a manifest that hold to its oldest version each dependency for which `is_pinned`, given
    /// the names of the dependent and the dependency, says so.
    pub(super) fn pins(&self, is_pinned: impl Fn(&str, &str) -> bool) -> Result<String> {
        let mut pins = BTreeMap::new();
        let packages = self.0["packages"].as_array().into_iter().flatten();
        for package in
            packages.filter(|package| text(package, "manifest_path").contains("/crates/"))
        {
            for dependency in package["dependencies"].as_array().into_iter().flatten() {
                let (name, target) = (text(dependency, "name"), text(dependency, "target"));
                let is_built = dependency["kind"] != "dev" && !target.contains("filch_loom");
                if is_built
                    && !dependency["source"].is_null()
                    && is_pinned(text(package, "name"), name)
                {
                    // It is `^1.2.3` or `>=1.2.3, <3`.
                    let bounds = text(dependency, "req").trim_start_matches(['^', '>', '=']);
                    pins.insert(
                        name,
                        bounds.split_once(',').map_or(bounds, |(least, _)| least),
                    );
                }
            }
        }
        let line = |(name, oldest)| {
            format!("{name} = {{ version = \"={oldest}\", default-features = false }}\n")
        };
        Ok(pins.into_iter().map(line).collect())
    }
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}
