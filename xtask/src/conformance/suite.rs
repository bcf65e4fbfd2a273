//! Gathers a package's test files as the modules of one binary, which links far sooner than many.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::Shell;

use super::Pass;
use super::exceptions::{Exceptions, UNSTABLE_SUITE};
use crate::linked::write_if_changed;

pub(super) struct Suite {
    pub(super) package: &'static str,
    /// What the names of its tests begin with.
    pub(super) name: &'static str,
    pub(super) version: String,
    /// The copy of the package, in which the tests run.
    pub(super) folder: PathBuf,
    /// How many tests were left out.
    pub(super) cut: usize,
}

impl Suite {
    pub(super) fn gather(
        sh: &Shell,
        name: &'static str,
        pass: Pass,
        metadata: &Value,
        exceptions: &Exceptions,
        generated: &Path,
    ) -> Result<Self> {
        let mut packages = metadata["packages"].as_array().into_iter().flatten();
        let package = packages
            .find(|package| package["name"] == name && !package["source"].is_null())
            .with_context(|| format!("{name} is not in the lock file"))?;
        let field = |key: &str| {
            package[key]
                .as_str()
                .context("cargo's metadata has changed")
        };
        let manifest = Path::new(field("manifest_path")?);
        let folder = generated.join(name);
        let mut suite = Self {
            package: name,
            name: match pass {
                Pass::Stable => name,
                Pass::Unstable => UNSTABLE_SUITE,
            },
            version: field("version")?.to_owned(),
            folder,
            cut: 0,
        };
        // Some tests read it, as a file that is sure to be there.
        write_if_changed(&suite.folder.join("Cargo.toml"), &sh.read_file(manifest)?)?;

        let mut root = String::new();
        for entry in sh.read_dir(manifest.with_file_name("tests"))? {
            let module = entry.file_stem().unwrap_or_default().to_string_lossy();
            if entry.is_dir() {
                for file in sh.read_dir(&entry)? {
                    let copy = suite
                        .folder
                        .join(&*module)
                        .join(file.file_name().unwrap_or_default());
                    write_if_changed(&copy, &sh.read_file(file)?)?;
                }
                continue;
            }
            let text = sh.read_file(&entry)?;
            if pass == Pass::Unstable && !text.contains("tokio_unstable") {
                continue;
            }
            let copy = suite.folder.join(format!("{module}.rs"));
            write_if_changed(&copy, &suite.adapt(&module, text, exceptions)?)?;
            writeln!(root, "#[path = {copy:?}] mod {module};")?;
        }
        write_if_changed(&generated.join(format!("{name}.rs")), &root)?;
        Ok(suite)
    }

    fn adapt(&mut self, module: &str, mut text: String, exceptions: &Exceptions) -> Result<String> {
        for test in exceptions.cut(self.name, module) {
            // It is named by a piece of the line that begins it: a function's name, or an assertion.
            let piece = test.splitn(3, "::").last().unwrap_or(test);
            let found = text
                .find(piece)
                .with_context(|| format!("there is no test {test}"))?;
            let line = text[..found].rfind('\n').map_or(0, |end| end + 1);
            text.insert_str(line, "#[cfg(false)] ");
            self.cut += 1;
        }
        // A test that starts its own binary names another test, which is now in a module.
        if text.contains("current_exe()") {
            let before = text.clone();
            for function in before
                .split("fn ")
                .filter_map(|rest| rest.split('(').next())
            {
                text = text.replace(
                    &format!("\"{function}\""),
                    &format!("\"{module}::{function}\""),
                );
            }
            ensure!(
                text != before,
                "{module} starts its own binary in a new way"
            );
        }
        Ok(text)
    }
}
