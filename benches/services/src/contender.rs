//! The builds of this program that are compared.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

pub(crate) const FILCH: &str = "filch";
pub(crate) const TOKIO: &str = "Tokio";

pub(crate) struct Contender {
    pub(crate) label: String,
    program: PathBuf,
    on_tokio: bool,
}

impl Contender {
    /// The build on the drop-in, and then `also`.
    pub(crate) fn ours(also: &[PathBuf]) -> Result<Vec<Contender>> {
        let mut ours = vec![Contender {
            label: FILCH.to_owned(),
            program: env::current_exe()?.with_file_name("services-on-filch"),
            on_tokio: false,
        }];
        ours.extend(also.iter().map(|program| Contender {
            label: (program.file_name().unwrap_or_default().display()).to_string(),
            program: program.clone(),
            on_tokio: false,
        }));
        Ok(ours)
    }

    pub(crate) fn tokio(label: &str) -> Result<Contender> {
        Ok(Contender {
            label: label.to_owned(),
            program: env::current_exe()?.with_file_name("services-on-tokio"),
            on_tokio: true,
        })
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env_remove("FILCH_STALL_MS");
        command
    }

    /// `on_tokio` is what the program said of itself.
    pub(crate) fn check_runtime(&self, on_tokio: bool) -> Result<()> {
        let program = self.program.display();
        ensure!(
            on_tokio == self.on_tokio,
            "{program} was built on the wrong runtime"
        );
        Ok(())
    }
}
