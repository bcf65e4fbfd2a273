//! The suites: which workloads run on which contenders, and how the results are shown.
//!
//! To add one, add a variant and its [`Part`]s.

mod compare;
mod figures;
mod syscalls;

use anyhow::Result;
use clap::ValueEnum;

use crate::Options;
use crate::runtime::Kind;
use crate::sampler::{Contender, Row};
use crate::table::Column;
use crate::workload::{
    Workload, aftermath, children, delay, driver, files, footprint, scheduler, scope, seeing,
    service, sim, sync,
};

const FILCH: Contender = Contender::new("filch", Kind::Filch);
const TOKIO: Contender = Contender::new("Tokio", Kind::Tokio);
const SMOL: Contender = Contender::new("smol", Kind::Smol);
const KANAL: Contender = Contender::new("filch with kanal", Kind::Kanal);
const RAYON: Contender = Contender::new("rayon", Kind::Rayon);
const THREADS: Contender = Contender::new("a thread per task", Kind::Threads);

const FILCH_POOL: Contender = Contender::new("filch's pool", Kind::FilchPool);
const COMPIO: Contender = Contender {
    feature: Some("compio"),
    ..Contender::new("compio", Kind::Compio)
};

/// A contender that runs twice shows the noise.
const TOKIO_AGAIN: Contender = Contender {
    label: "Tokio again",
    ..TOKIO
};
const FILCH_AGAIN: Contender = Contender {
    label: "filch again",
    ..FILCH
};

const FILCH_BARE: Contender = Contender {
    label: "no features",
    feature: None,
    ..FILCH
};
const FILCH_SIM: Contender = Contender {
    label: "with sim",
    feature: Some("sim"),
    ..FILCH
};
const FILCH_WATCHED: Contender = Contender {
    label: "with on_stall",
    on_stall: true,
    ..FILCH
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Suite {
    /// Spawning, waking and joining
    Scheduler,
    /// Channels and locks
    Sync,
    /// Memory per task, and CPU use when there is little to do
    Footprint,
    /// Timers, blocking jobs, sockets and files
    Driver,
    /// Files, with their short cuts and without, beside Tokio and compio (long)
    Files,
    /// System calls of the socket workloads; needs strace
    Syscalls,
    /// How long a ready task waits beside blocked or busy workers
    Delay,
    /// How long a request or a timer waits beside a burst of jobs
    Burst,
    /// CPU time of a service that has little to do
    Light,
    /// Resident memory after bursts, and with idle threads
    Aftermath,
    /// What filch's features cost a program that does not use them
    Overhead,
    /// What dumps, stacks and the timeline cost
    Seeing,
    /// Borrowing tasks, beside rayon
    Scope,
    /// The simulator
    Sim,
    /// Millions of tasks and timers, thousands of connections and children (long)
    Scale,
}

/// Some workloads, whom they run on, and the function that measures and prints them.
struct Part {
    workloads: &'static [Workload],
    contenders: &'static [Contender],
    report: fn(&Plan<'_>) -> Result<()>,
}

impl Suite {
    /// The suites that run when none is named.
    pub(crate) fn usual() -> Vec<Suite> {
        let all = Suite::value_variants().iter().copied();
        all.filter(|suite| !matches!(suite, Suite::Files | Suite::Scale))
            .collect()
    }

    fn parts(self) -> Vec<Part> {
        const THREE: &[Contender] = &[FILCH, TOKIO, SMOL];
        const WITH_NOISE: &[Contender] = &[FILCH, TOKIO, SMOL, TOKIO_AGAIN];
        const BUILDS: &[Contender] = &[FILCH, FILCH_BARE, FILCH_SIM, FILCH_WATCHED, FILCH_AGAIN];
        let part = |workloads, contenders, report| Part {
            workloads,
            contenders,
            report,
        };
        match self {
            Suite::Scheduler => vec![
                part(scheduler::ALL, WITH_NOISE, compare::speed_with_chart),
                part(scheduler::BASELINE, &[THREADS], figures::medians),
            ],
            Suite::Sync => vec![part(
                sync::ALL,
                &[FILCH, TOKIO, KANAL, TOKIO_AGAIN],
                compare::speed,
            )],
            Suite::Footprint => vec![
                part(footprint::GROWTH, THREE, figures::growth),
                part(footprint::ALL, THREE, figures::medians),
            ],
            Suite::Driver => vec![part(driver::ALL, WITH_NOISE, compare::speed)],
            Suite::Files => vec![part(
                files::ALL,
                &[FILCH, FILCH_POOL, TOKIO, COMPIO],
                figures::wall_and_cpu,
            )],
            Suite::Syscalls => vec![part(driver::SOCKETS, &[FILCH, TOKIO], syscalls::counts)],
            Suite::Delay => vec![part(delay::ALL, THREE, figures::medians_and_worst)],
            Suite::Burst => vec![part(service::BURST, &[FILCH, TOKIO], compare::waits)],
            Suite::Light => vec![part(
                service::LIGHT,
                &[FILCH, TOKIO, TOKIO_AGAIN],
                compare::cost,
            )],
            Suite::Aftermath => vec![part(aftermath::ALL, &[FILCH, TOKIO], compare::cost)],
            Suite::Overhead => vec![
                part(scheduler::ALL, BUILDS, compare::overhead),
                part(
                    driver::ALL,
                    &[FILCH, FILCH_SIM, FILCH_AGAIN],
                    compare::overhead,
                ),
            ],
            Suite::Seeing => vec![part(seeing::ALL, &[FILCH], figures::medians_and_worst)],
            Suite::Scope => vec![part(scope::ALL, &[FILCH, RAYON], compare::speed)],
            Suite::Sim => vec![part(sim::ALL, &[FILCH_SIM], figures::medians)],
            Suite::Scale => vec![
                part(footprint::SCALE, THREE, figures::growth),
                part(children::SCALE, &[FILCH, TOKIO], figures::polls_and_cpu),
            ],
        }
    }

    pub(crate) fn run(self, options: &Options) -> Result<()> {
        let name = self.to_possible_value().expect("no suite is hidden");
        println!(
            "## {}\n\nWorkers: {}. Scale: {}. Allocator: {}. Samples: {}.\n",
            name.get_name(),
            options.load.workers,
            options.load.scale,
            if options.mimalloc {
                "mimalloc"
            } else {
                "system"
            },
            options.samples,
        );
        self.plans(options)
            .try_for_each(|plan| (plan.report)(&plan))
    }

    /// Whether the options leave anything of this suite.
    pub(crate) fn is_wanted(self, options: &Options) -> bool {
        self.plans(options).next().is_some()
    }

    /// The features of each other build of this program that the suite runs.
    pub(crate) fn builds(self, options: &Options) -> impl Iterator<Item = String> {
        let contenders = self.plans(options).flat_map(|plan| plan.contenders);
        contenders.filter_map(|contender| contender.build(options))
    }

    fn plans(self, options: &Options) -> impl Iterator<Item = Plan<'_>> {
        self.parts()
            .into_iter()
            .filter_map(|part| Plan::new(&part, options))
    }
}

/// What the options leave of a part.
struct Plan<'a> {
    workloads: Vec<&'static Workload>,
    contenders: Vec<Contender>,
    report: fn(&Plan<'_>) -> Result<()>,
    options: &'a Options,
}

impl<'a> Plan<'a> {
    fn new(part: &Part, options: &'a Options) -> Option<Plan<'a>> {
        let Options { filter, only, .. } = options;
        let workloads: Vec<_> = (part.workloads.iter())
            .filter(|workload| {
                filter.is_empty()
                    || filter
                        .iter()
                        .any(|word| workload.name.contains(word.trim()))
            })
            .collect();
        let contenders: Vec<_> = (part.contenders.iter().copied())
            .filter(|contender| only.is_empty() || only.contains(&contender.kind))
            .collect();
        let is_empty = workloads.is_empty() || contenders.is_empty();
        (!is_empty).then_some(Plan {
            workloads,
            contenders,
            report: part.report,
            options,
        })
    }

    fn measure(&self) -> Result<Vec<Row>> {
        let measure = |workload: &&'static Workload| {
            let mut able = self.contenders.clone();
            let is_on_kanal = workload.runs.iter().any(|run| run.0 == Kind::Kanal);
            able.retain(|contender| *contender != KANAL || is_on_kanal);
            Row::measure(workload, &able, self.options)
        };
        self.workloads.iter().map(measure).collect()
    }

    /// A column for each contender that is not there just to show the noise.
    fn columns<T>(
        &self,
        suffix: &str,
        rows: &[T],
        cell: impl Fn(&T, Contender) -> Option<String>,
    ) -> Vec<Column> {
        self.shown()
            .map(|contender| {
                Column::new(format!("{}{suffix}", contender.label), rows, |row| {
                    cell(row, contender)
                })
            })
            .collect()
    }

    fn shown(&self) -> impl Iterator<Item = Contender> {
        let contenders = self.contenders.iter().copied();
        contenders.filter(|contender| ![TOKIO_AGAIN, FILCH_AGAIN].contains(contender))
    }
}

/// The first column of most tables.
fn names<S>(rows: &[Row<S>]) -> Column {
    Column::new("workload", rows, |row| Some(row.workload.name.to_owned()))
}

fn units(rows: &[Row]) -> Column {
    Column::new("unit", rows, |row| Some(row.workload.unit.to_owned()))
}
