//! Takes samples in fresh processes, one contender after another, so that drift hits all alike.

use std::env;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::Options;
use crate::meter::{Sample, quantile};
use crate::runtime::Kind;
use crate::workload::Workload;

const DEFAULT_FEATURE: &str = "peers";

/// A runtime in one configuration: a column of a table.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Contender {
    pub(crate) label: &'static str,
    pub(crate) kind: Kind,
    /// The cargo feature that this program is built with, if any.
    pub(crate) feature: Option<&'static str>,
    pub(crate) on_stall: bool,
}

impl Contender {
    pub(crate) const fn new(label: &'static str, kind: Kind) -> Contender {
        Contender {
            label,
            kind,
            feature: Some(DEFAULT_FEATURE),
            on_stall: false,
        }
    }

    /// The features of the build that runs this contender, unless that is the default build.
    pub(crate) fn build(&self, options: &Options) -> Option<String> {
        let features = self
            .feature
            .into_iter()
            .chain(options.mimalloc.then_some("mimalloc"));
        Some(features.collect::<Vec<_>>().join(",")).filter(|features| features != DEFAULT_FEATURE)
    }

    /// The command that takes one sample. xtask puts the other builds beside this one.
    pub(crate) fn command(&self, workload: &Workload, options: &Options) -> Result<Command> {
        let mut program = env::current_exe()?;
        if let Some(features) = self.build(options) {
            program.set_file_name(format!("filch-benches+{features}"));
            ensure!(
                program.exists(),
                "{} is missing; `cargo xtask bench` builds it",
                program.display()
            );
        }
        let mut command = Command::new(program);
        command
            .args(["sample", workload.name, &self.kind.to_string()])
            .arg(format!("--workers={}", options.load.workers))
            .arg(format!("--scale={}", options.load.scale))
            .args(self.on_stall.then_some("--on-stall"))
            .env_remove("FILCH_STALL_MS")
            .env_remove("FILCH_SEED");
        Ok(command)
    }
}

/// The samples of one workload.
pub(crate) struct Row<S = Sample> {
    pub(crate) workload: &'static Workload,
    columns: Vec<(Contender, Vec<S>)>,
}

impl<S> Row<S> {
    /// Calls `sample` for each contender in turn, round after round, and prints progress.
    pub(crate) fn collect(
        workload: &'static Workload,
        contenders: &[Contender],
        rounds: usize,
        sample: impl Fn(Contender) -> Result<S>,
    ) -> Result<Row<S>> {
        let mut columns: Vec<_> = contenders
            .iter()
            .map(|&contender| (contender, Vec::new()))
            .collect();
        eprint!("{:<20}", workload.name);
        for _ in 0..rounds {
            // A sample can leave work to the kernel, which must not always fall on the same successor.
            fastrand::shuffle(&mut columns);
            for (contender, samples) in &mut columns {
                let failed = || format!("{} on {}", workload.name, contender.label);
                samples.push(sample(*contender).with_context(failed)?);
            }
            eprint!(".");
        }
        eprintln!();
        Ok(Row { workload, columns })
    }

    /// `None` if the contender was left out.
    pub(crate) fn samples(&self, contender: Contender) -> Option<&[S]> {
        let (_, samples) = self.columns.iter().find(|(other, _)| *other == contender)?;
        Some(samples)
    }

    pub(crate) fn quantile(
        &self,
        contender: Contender,
        fraction: f64,
        value: impl Fn(&S) -> f64,
    ) -> Option<f64> {
        Some(quantile(
            self.samples(contender)?.iter().map(value),
            fraction,
        ))
    }

    pub(crate) fn median(&self, contender: Contender, value: impl Fn(&S) -> f64) -> Option<f64> {
        self.quantile(contender, 0.5, value)
    }
}

impl Row {
    pub(crate) fn measure(
        workload: &'static Workload,
        contenders: &[Contender],
        options: &Options,
    ) -> Result<Row> {
        Row::collect(workload, contenders, options.samples.get(), |contender| {
            take(contender.command(workload, options)?)
        })
    }

    pub(crate) fn figure(&self, contender: Contender) -> Option<f64> {
        self.median(contender, |sample| sample.figure)
    }
}

/// Runs a command that prints a sample.
pub(crate) fn take(mut command: Command) -> Result<Sample> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output
        .with_context(|| format!("cannot start {:?}; is it installed?", command.get_program()))?;
    ensure!(
        output.status.success(),
        "{command:?} ended with {}",
        output.status
    );
    String::from_utf8(output.stdout)?.parse()
}
