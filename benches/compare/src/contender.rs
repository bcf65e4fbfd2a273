//! The builds of a program that are compared.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use tokio::runtime::Runtime;

use crate::field;

/// The label of the build on the drop-in.
pub const FILCH: &str = "filch";
/// The label of the build on Tokio.
pub const TOKIO: &str = "Tokio";

/// One build, which lies beside the running program.
#[derive(Debug)]
pub struct Contender {
    /// What tables call it.
    pub label: String,
    program: PathBuf,
    on_tokio: bool,
}

impl Contender {
    /// The build of `suite` on the drop-in, and then `also`.
    pub fn ours(suite: &str, also: &[PathBuf]) -> Result<Vec<Contender>> {
        let mut ours = vec![Contender {
            label: FILCH.to_owned(),
            program: env::current_exe()?.with_file_name(format!("{suite}-on-filch")),
            on_tokio: false,
        }];
        ours.extend(also.iter().map(|program| Contender {
            label: (program.file_name().unwrap_or_default().display()).to_string(),
            program: program.clone(),
            on_tokio: false,
        }));
        Ok(ours)
    }

    /// The build of `suite` on Tokio.
    pub fn tokio(suite: &str, label: &str) -> Result<Contender> {
        Ok(Contender {
            label: label.to_owned(),
            program: env::current_exe()?.with_file_name(format!("{suite}-on-tokio")),
            on_tokio: true,
        })
    }

    /// A command that starts it.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env_remove("FILCH_STALL_MS");
        command
    }

    /// Runs it with `arguments`, and returns what it printed, which must have the field `on_tokio`.
    pub fn sample(&self, arguments: &[String]) -> Result<String> {
        let mut command = self.command();
        let output = command.args(arguments).stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot start {command:?}"))?;
        let status = output.status;
        ensure!(status.success(), "{command:?} ended with {status}");
        let line = String::from_utf8(output.stdout)?;
        self.check_runtime(field(&line, "on_tokio")?.parse()?)?;
        Ok(line)
    }

    /// `on_tokio` is what the program said of itself.
    pub fn check_runtime(&self, on_tokio: bool) -> Result<()> {
        let program = self.program.display();
        ensure!(
            on_tokio == self.on_tokio,
            "{program} was built on the wrong runtime"
        );
        Ok(())
    }
}

/// Whether the workers of `runtime` are Tokio's. An unused patch is only a warning to Cargo.
pub fn is_tokio(runtime: &Runtime) -> Result<bool> {
    let worker = runtime.block_on(runtime.spawn(async { thread::current() }))?;
    Ok(worker.name().is_some_and(|name| name.starts_with("tokio")))
}
