//! Runs the chosen rows on each build, and prints the tables.

use std::env;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use filch_benches_compare::contender::{Contender, FILCH, TOKIO};
use filch_benches_compare::row::{Figure, Row};
use filch_benches_compare::table::{Columns, geometric_mean, times};

use crate::Cli;
use crate::file_system::FileSystem;
use crate::sample::Sample;
use crate::workload::{self, Workload};

/// What the names of this program's builds begin with.
const SUITE: &str = "api";

const TIME: Figure<Sample> = ("ms", |sample| sample.wall_ms);
const CPU: Figure<Sample> = ("CPU ms", |sample| sample.cpu_ms);

/// How many rows the last table has.
const WORST: usize = 10;

pub(crate) fn run(cli: &Cli) -> Result<()> {
    let mut workloads = choose(&cli.words)?;
    if cli.list {
        workloads.iter().for_each(|it| println!("{}", it.name));
        return Ok(());
    }
    let mut contenders = Contender::ours(SUITE, &cli.rounds.also)?;
    contenders.push(Contender::tokio(SUITE, TOKIO)?);
    println!(
        "## api\n\nSamples: {}. Workers: {}. A ratio above 1 is a gain on Tokio.",
        cli.rounds.samples,
        workload::WORKERS
    );
    leave_out_missing_file_systems(&mut workloads)?;
    ensure!(!workloads.is_empty(), "no row is left to run");

    let (mut all, mut areas) = (Vec::new(), Vec::new());
    for area in workloads.chunk_by(|one, next| one.area == next.area) {
        let measure = |Workload { name, .. }: &Workload| {
            let arguments = ["sample".to_owned(), name.clone()];
            let take = |contender: &Contender, _| contender.sample(&arguments)?.parse();
            Row::measure(name.clone(), &contenders, cli.rounds.samples, take)
        };
        let rows = area.iter().map(measure).collect::<Result<Vec<_>>>()?;
        println!("\n{}", columns("row", &rows, &contenders).into_table());
        areas.push(Row::summarise(area[0].area, &rows, mean));
        all.extend(rows);
    }

    areas.push(Row::summarise("all rows", &all, mean));
    let by_area = columns("area", &areas, &contenders).into_table_without_mean();
    println!("\nGeometric means\n\n{by_area}");
    all.sort_by(|one, other| gain(one, FILCH, TIME).total_cmp(&gain(other, FILCH, TIME)));
    all.truncate(WORST);
    let worst = columns("row", &all, &contenders).into_table_without_mean();
    println!("\nThe worst rows\n\n{worst}");
    Ok(())
}

fn choose(words: &[String]) -> Result<Vec<Workload>> {
    let matches = |it: &Workload, word: &String| it.name.contains(&word.trim().to_lowercase());
    let mut workloads = workload::all();
    for word in words {
        let is_known = workloads.iter().any(|it| matches(it, word));
        ensure!(is_known, "no row has {word:?} in its name; see --list");
    }
    workloads.retain(|it| words.is_empty() || words.iter().any(|word| matches(it, word)));
    Ok(workloads)
}

fn leave_out_missing_file_systems(workloads: &mut Vec<Workload>) -> Result<()> {
    for &file_system in FileSystem::value_variants() {
        let needs_it = |it: &Workload| it.file_system == Some(file_system);
        let count = workloads.iter().filter(|it| needs_it(it)).count();
        if count == 0 {
            continue;
        }
        let mut probe = Command::new(env::current_exe()?);
        let probe = probe.args(["probe", &file_system.to_string()]).output()?;
        if !probe.status.success() {
            let cause = String::from_utf8_lossy(&probe.stderr);
            let cause = Vec::from_iter(cause.split_whitespace()).join(" ");
            println!("\nSkipped, and in no mean: the {count} rows on {file_system}. {cause}");
            workloads.retain(|it| !needs_it(it));
        }
    }
    Ok(())
}

fn columns<'a>(
    heading: &str,
    rows: &'a [Row<Sample>],
    contenders: &[Contender],
) -> Columns<'a, Sample> {
    let mut columns = Columns::new(heading, rows);
    for (what, figure) in [("time", TIME), ("CPU", CPU)] {
        columns.figures(contenders, figure);
        for Contender { label, .. } in contenders.iter().filter(|one| one.label != TOKIO) {
            let heading = format!("{what}, Tokio / {label}");
            columns.add(heading, |row| gain(row, label, figure), times);
        }
    }
    columns
}

fn gain(row: &Row<Sample>, label: &str, figure: Figure<Sample>) -> f64 {
    row.over_tokio(label, figure).recip()
}

/// The geometric mean of one contender's medians.
fn mean(rows: &[Row<Sample>], label: &str) -> Sample {
    let of = |figure| {
        geometric_mean(&Vec::from_iter(
            rows.iter().map(|row| row.median(label, figure)),
        ))
    };
    Sample {
        wall_ms: of(TIME),
        cpu_ms: of(CPU),
    }
}
