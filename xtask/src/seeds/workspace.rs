//! A workspace of copies of other crates, in which the drop-in replaces Tokio and has the simulator.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::Binary;
use crate::linked::write_if_changed;
use crate::{patched, target_dir};

struct Package {
    name: &'static str,
    version: &'static str,
    /// Those that its tests need.
    features: &'static [&'static str],
    /// A table of its manifest is left out if it contains one of these.
    without: &'static [&'static str],
}

const fn package(
    name: &'static str,
    version: &'static str,
    features: &'static [&'static str],
) -> Package {
    Package {
        name,
        version,
        features,
        without: &[],
    }
}

const PACKAGES: [Package; 7] = [
    package("async-tempfile", "0.8.0", &["uuid"]),
    package("bb8", "0.9.1", &[]),
    Package {
        // They serve only the tests for other runtimes, and one of reading settings.
        without: &[
            "dev-dependencies.async-std]",
            "dev-dependencies.config]",
            "dev-dependencies.macro_rules_attribute]",
            "dev-dependencies.smol-macros]",
        ],
        ..package("deadpool", "0.13.1", &["rt_tokio_1"])
    },
    Package {
        // That test only compiles programs.
        without: &["dependencies.trybuild]", "tests/actor_macros.rs"],
        ..package("ractor", "0.16.5", &[])
    },
    Package {
        // Cargo would choose versions for what each of them needs, which takes minutes if that cannot be done.
        without: &["[features]"],
        ..package("tokio-rusqlite", "0.11.0", &[])
    },
    package("tokio-util", "0.7.20", &["full"]),
    package("tower", "0.5.3", &["full"]),
];

/// Tables that no package's tests need.
const UNUSED: [&str; 3] = ["[[bench]]", "[[example]]", "dependencies.criterion]"];

/// Crates that are not there, and that ractor names only to quiet a lint. The last was never published.
const ABSENT: [&str; 3] = ["criterion", "trybuild", "ractor_example_entry_proc"];

/// Brings the workspace up to date, and builds its tests.
pub(super) fn build(ours: &Shell) -> Result<Vec<Binary>> {
    let root = target_dir(ours).join("seeds");
    let sh = &ours.clone();
    sh.change_dir(sh.create_dir(&root)?);
    sh.set_var("CARGO_TARGET_DIR", root.join("target"));
    let metadata = download(sh)?;
    PACKAGES
        .iter()
        .try_for_each(|package| package.copy(sh, &metadata))?;

    write_package(
        &root.join("simulator"),
        "tokio = { version = \"1\", features = [\"sim-libc\"] }",
    )?;
    let members = PACKAGES.map(|package| package.name);
    let drop_in = ours.current_dir().join("crates/tokio");
    let manifest = format!(
        "[workspace]\nresolver = \"3\"\nmembers = {:?}\n\n[patch.crates-io]\ntokio.path = {drop_in:?}\n\n\
         [profile.dev]\ndebug = false\nincremental = false\n",
        [&members[..], &["simulator"]].concat()
    );
    write_if_changed(&root.join("Cargo.toml"), &manifest)?;
    // What our own workspace uses too keeps its version.
    ours.copy_file("Cargo.lock", root.join("Cargo.lock"))?;
    cmd!(sh, "cargo update --quiet")
        .arg(patched::REAL_TOKIO)
        .run()?;

    let features = PACKAGES.iter().flat_map(|package| {
        (package.features.iter()).map(|feature| format!("--features={}/{feature}", package.name))
    });
    let messages = cmd!(
        sh,
        "cargo test --no-run --workspace --tests {features...} --message-format json-render-diagnostics"
    );
    let messages = Result::<Vec<Value>, _>::from_iter(messages.read()?.lines().map(str::parse))?;
    Ok(messages.iter().filter_map(binary).collect())
}

/// Has cargo fetch the packages, and returns its metadata about them.
fn download(sh: &Shell) -> Result<Value> {
    let lines = PACKAGES.map(|package| format!("{} = \"={}\"\n", package.name, package.version));
    let folder = sh.current_dir().join("download");
    write_package(&folder, &(lines.concat() + "\n[workspace]"))?;
    let metadata = cmd!(
        sh,
        "cargo metadata --format-version 1 --manifest-path {folder}/Cargo.toml"
    );
    Ok(metadata.read()?.parse()?)
}

/// Writes an empty library that is named after its folder.
fn write_package(folder: &Path, dependencies: &str) -> Result<()> {
    let name = folder.file_name().unwrap_or_default();
    let manifest = format!(
        "[package]\nname = {name:?}\nedition = \"2024\"\n\n[dependencies]\n{dependencies}\n"
    );
    write_if_changed(&folder.join("Cargo.toml"), &manifest)?;
    write_if_changed(&folder.join("src/lib.rs"), "")
}

impl Package {
    fn copy(&self, sh: &Shell, metadata: &Value) -> Result<()> {
        let manifest = (metadata["packages"].as_array().into_iter().flatten())
            .find(|package| package["name"] == self.name && package["version"] == self.version)
            .and_then(|package| package["manifest_path"].as_str())
            .with_context(|| format!("cargo has not fetched {}", self.name))?;
        let (source, copy) = (
            Path::new(manifest).with_file_name(""),
            sh.current_dir().join(self.name),
        );
        sh.remove_path(&copy)?;
        // The files keep their times, so that nothing is rebuilt for them.
        cmd!(sh, "cp -Rp {source} {copy}").quiet().run()?;

        let text = sh.read_file(manifest)?;
        let is_kept =
            |table: &&str| !(UNUSED.iter().chain(self.without)).any(|part| table.contains(part));
        let tables = Vec::from_iter(text.split("\n\n").filter(is_kept));
        sh.write_file(copy.join("Cargo.toml"), tables.join("\n\n"))?;
        for file in ["src/lib.rs", "src/tests.rs"] {
            if let Ok(text) = sh.read_file(copy.join(file)) {
                let cut = |text: String, name| {
                    text.replace(&format!("use {name} as _;"), "use std as _;")
                };
                sh.write_file(copy.join(file), ABSENT.into_iter().fold(text, cut))?;
                cmd!(sh, "touch -r {source}/{file} {copy}/{file}")
                    .quiet()
                    .run()?;
            }
        }
        Ok(())
    }
}

/// The test binary that a message of cargo's is about, if it is about one.
fn binary(message: &Value) -> Option<Binary> {
    let folder = Path::new(message["manifest_path"].as_str()?).parent()?;
    let (package, target) = (
        folder.file_name()?.to_str()?,
        message["target"]["name"].as_str()?,
    );
    Some(Binary {
        name: format!("{package}::{target}"),
        path: message["executable"].as_str()?.into(),
        folder: folder.to_owned(),
    })
}
