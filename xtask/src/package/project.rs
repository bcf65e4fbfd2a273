//! New projects, outside the checkout.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::target_dir;

/// A temporary folder for projects. They share one folder of build products, which outlasts it.
pub(crate) struct Outside<'a> {
    workspace: &'a Shell,
    folder: TempDir,
}

impl<'a> Outside<'a> {
    pub(crate) fn new(workspace: &'a Shell) -> Result<Self> {
        let folder = TempDir::with_prefix("filch-package-")?;
        Ok(Self { workspace, folder })
    }

    pub(crate) fn workspace(&self) -> &Shell {
        self.workspace
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The drop-in by its path, as a manifest gives it.
    pub(crate) fn drop_in(&self) -> String {
        format!(
            "{{ path = {:?} }}",
            self.workspace.current_dir().join("crates/tokio")
        )
    }

    pub(crate) fn project(&self, name: &str) -> Result<Project> {
        println!("--- {name}");
        let (sh, folder) = (self.workspace.clone(), self.path().join(name));
        sh.write_file(folder.join("src/main.rs"), "")?;
        // Others' crates keep our versions, so that a release elsewhere cannot fail this check.
        sh.copy_file("Cargo.lock", &folder)?;
        sh.set_var(
            "CARGO_TARGET_DIR",
            target_dir(self.workspace).join("newcomer"),
        );
        sh.change_dir(folder);
        Ok(Project(sh))
    }

    /// A project on the drop-in with these features. `more` goes on with its manifest.
    pub(crate) fn patched_project(
        &self,
        name: &str,
        features: &[&str],
        more: &str,
    ) -> Result<Project> {
        let project = self.project(name)?;
        let tokio = format!("tokio = {{ version = \"1.999\", features = {features:?} }}");
        project.depend_on(&format!("{tokio}\n{more}{}", patch(&self.drop_in())))?;
        Ok(project)
    }
}

/// The table that puts `source` in the place of Tokio.
pub(crate) fn patch(source: &str) -> String {
    format!("\n[patch.crates-io]\ntokio = {source}\n")
}

/// A shell in the folder of a new project.
pub(crate) struct Project(Shell);

impl Project {
    pub(crate) fn shell(&self) -> &Shell {
        &self.0
    }

    /// Writes the manifest, which ends with `dependencies`.
    pub(crate) fn depend_on(&self, dependencies: &str) -> Result<()> {
        let manifest = format!(
            "[package]\nname = \"newcomer\"\nedition = \"2024\"\n\n[profile.dev]\ndebug = false\n\n\
             [dependencies]\n{dependencies}"
        );
        Ok(self.0.write_file("Cargo.toml", manifest)?)
    }

    /// Each package that the program links, as `name v1.2.3`.
    pub(crate) fn linked(&self) -> Result<HashSet<String>> {
        let tree = cmd!(
            self.0,
            "cargo tree --prefix none --no-dedupe --edges normal,no-proc-macro"
        )
        .read()?;
        Ok(tree.lines().map(String::from).collect())
    }

    pub(crate) fn write_program(&self, program: &str) -> Result<()> {
        Ok(self.0.write_file("src/main.rs", program)?)
    }

    /// Returns what `program` prints.
    pub(crate) fn run(&self, program: &str) -> Result<String> {
        self.write_program(program)?;
        Ok(cmd!(self.0, "cargo run").read()?)
    }

    /// Type-checks `program`, with its tests.
    pub(crate) fn check(&self, program: &str) -> Result<()> {
        self.write_program(program)?;
        Ok(cmd!(self.0, "cargo check --tests").run()?)
    }

    /// Makes sure that `program` does not compile, and that one of the errors contains `error`.
    pub(crate) fn refuse(&self, program: &str, error: &str) -> Result<()> {
        self.write_program(program)?;
        let check = cmd!(self.0, "cargo check --tests --message-format short");
        let printed = check.ignore_status().read_stderr()?;
        let is_expected = |line: &str| line.contains(": error") && line.contains(error);
        ensure!(
            printed.lines().any(is_expected),
            "no error says {error:?}:\n{printed}"
        );
        Ok(())
    }
}
