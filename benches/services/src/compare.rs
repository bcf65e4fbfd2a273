//! Runs each case on each service, and prints the tables.

use std::collections::HashMap;

use anyhow::Result;
use clap::ValueEnum;
use comfy_table::Table;

use crate::contender::{Contender, TOKIO};
use crate::row::{Figure, Row};
use crate::sample::Sample;
use crate::service::Kind;
use crate::table::{Columns, number, times};
use crate::{Case, Cli, chosen, name};

/// The same build again, to show the noise.
const TOKIO_AGAIN: &str = "noise";

const THROUGHPUT: Figure<Sample> = ("requests/s", |sample| sample.requests_per_second);
const CPU: Figure<Sample> = ("CPU µs", |sample| sample.cpu_us_per_request);
const P50: Figure<Sample> = ("p50 ms", |sample| sample.p50_ms);
const P99: Figure<Sample> = ("p99 ms", |sample| sample.p99_ms);

pub(crate) fn run(cli: &Cli) -> Result<()> {
    let mut contenders = Contender::ours(crate::SUITE, &cli.rounds.also)?;
    let ours = contenders.len();
    contenders.push(Contender::tokio(crate::SUITE, TOKIO)?);
    contenders.push(Contender::tokio(crate::SUITE, TOKIO_AGAIN)?);
    let (tokio, without_noise) = (&contenders[ours..=ours], &contenders[..=ours]);

    println!(
        "## services\n\nSamples: {}, of {} ms. Workers: {}.",
        cli.rounds.samples, cli.size.millis, cli.size.workers
    );
    // Half load is the same for every contender: half of what Tokio serves at full load.
    let mut half_load = HashMap::new();
    for case in chosen(&cli.cases) {
        let is_paced = matches!(case, Case::Burst | Case::Blocking);
        let mut rows = Vec::new();
        for service in chosen(&cli.filter) {
            let half = |row: &Row<Sample>| (row.median(TOKIO, THROUGHPUT) / 2.0).ceil() as u32;
            if is_paced && !half_load.contains_key(&service) {
                let row = measure(Case::Full, service, None, tokio, cli)?;
                half_load.insert(service, half(&row));
            }
            let row = match is_paced {
                true => measure(case, service, Some(half_load[&service]), without_noise, cli)?,
                false => measure(case, service, None, &contenders, cli)?,
            };
            if case == Case::Full {
                half_load.insert(service, half(&row));
            }
            rows.push(row);
        }
        let table = match is_paced {
            true => latency_table(&rows, without_noise),
            false => throughput_table(&rows, without_noise),
        };
        let about = case.to_possible_value().expect("no case is hidden");
        let about = about.get_help().expect("each case has docs");
        println!("\n{about}\n\n{table}");
    }
    Ok(())
}

fn measure(
    case: Case,
    service: Kind,
    rate: Option<u32>,
    contenders: &[Contender],
    cli: &Cli,
) -> Result<Row<Sample>> {
    let mut arguments = vec!["sample".to_owned(), name(case), name(service)];
    arguments.push(format!("--millis={}", cli.size.millis));
    arguments.push(format!("--workers={}", cli.size.workers));
    arguments.extend(rate.map(|rate| format!("--rate={rate}")));
    Row::measure(
        name(service),
        contenders,
        cli.rounds.samples,
        |contender, _| contender.sample(&arguments)?.parse(),
    )
}

fn throughput_table(rows: &[Row<Sample>], contenders: &[Contender]) -> Table {
    let mut columns = Columns::new("service", rows);
    columns.figures(contenders, THROUGHPUT);
    for Contender { label, .. } in contenders.iter().filter(|one| one.label != TOKIO) {
        let speed_up = |row: &Row<Sample>| row.over_tokio(label, THROUGHPUT);
        columns.add(format!("{label} / Tokio"), speed_up, times);
    }
    let noise = |row: &Row<Sample>| row.over_tokio(TOKIO_AGAIN, THROUGHPUT);
    let percent = |ratio| format!("{:+.1}%", (ratio - 1.0) * 100.0);
    columns.add(TOKIO_AGAIN.to_owned(), noise, percent);
    columns.figures(contenders, CPU);
    columns.figures(contenders, P99);
    columns.into_table()
}

fn latency_table(rows: &[Row<Sample>], contenders: &[Contender]) -> Table {
    let mut columns = Columns::new("service", rows);
    let rate = |row: &Row<Sample>| row.median(TOKIO, THROUGHPUT);
    columns.add(THROUGHPUT.0.to_owned(), rate, number);
    for figure in [CPU, P50, P99] {
        columns.figures(contenders, figure);
    }
    columns.p99_gains(contenders, P99);
    columns.into_table()
}
