//! The oldest version of each dependency that our manifests allow.

use std::collections::BTreeMap;

use anyhow::Result;
use xshell::Shell;

use crate::metadata;

/// Lines of a manifest that hold to its oldest version each dependency for which `is_pinned`, given the
/// names of the dependent and the dependency, says so.
pub(super) fn pins(sh: &Shell, is_pinned: impl Fn(&str, &str) -> bool) -> Result<String> {
    let mut pins = BTreeMap::new();
    for package in metadata::published(sh)? {
        for dependency in package.dependencies {
            let is_built = dependency.kind.as_deref() != Some("dev");
            if is_built && dependency.source.is_some() && is_pinned(&package.name, &dependency.name)
            {
                // It is `^1.2.3` or `>=1.2.3, <3`.
                let bounds = dependency.req.trim_start_matches(['^', '>', '=']);
                let oldest = bounds.split_once(',').map_or(bounds, |(least, _)| least);
                pins.insert(dependency.name, oldest.to_owned());
            }
        }
    }
    let line = |(name, oldest)| {
        format!("{name} = {{ version = \"={oldest}\", default-features = false }}\n")
    };
    Ok(pins.into_iter().map(line).collect())
}
