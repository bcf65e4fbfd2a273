//! Reports that compare speeds and sum them up in a geometric mean.

use std::env;

use anyhow::{Context, Result};

use super::{
    FILCH, FILCH_AGAIN, FILCH_BARE, FILCH_SIM, FILCH_WATCHED, Plan, RAYON, SMOL, TOKIO,
    TOKIO_AGAIN, names, units,
};
use crate::chart;
use crate::meter::{Sample, geometric_mean};
use crate::sampler::{Contender, Row};
use crate::table::{self, Column, mebibytes, number, percent, times};

const MEAN: &str = "geometric mean";

/// filch beside its peers.
pub(super) fn speed(plan: &Plan<'_>) -> Result<()> {
    print_speed(plan, &plan.measure()?);
    Ok(())
}

pub(super) fn speed_with_chart(plan: &Plan<'_>) -> Result<()> {
    let rows = plan.measure()?;
    print_speed(plan, &rows);
    let bars = |contender: Contender| {
        let mut speeds = rows
            .iter()
            .map(|row| speed_up(row, contender))
            .collect::<Option<Vec<_>>>()?;
        speeds.push(geometric_mean(&speeds));
        Some((contender.label, speeds))
    };
    let Some(series) = plan.shown().map(bars).collect::<Option<Vec<_>>>() else {
        return Ok(()); // No peer ran, so there is nothing to be relative to.
    };
    let groups: Vec<_> = rows
        .iter()
        .map(|row| row.workload.name)
        .chain(["geo. mean"])
        .collect();
    let beside_program = env::current_exe()?.with_file_name("scheduler.svg");
    let path = plan.options.chart.as_ref().unwrap_or(&beside_program);
    let title = format!(
        "Speed relative to the faster peer (workers: {}; higher is better)",
        plan.options.load.workers
    );
    chart::draw(path, &title, &groups, &series)
        .with_context(|| format!("cannot draw {}", path.display()))?;
    eprintln!("drew {}", path.display());
    Ok(())
}

/// filch beside itself, built or set up in other ways.
pub(super) fn overhead(plan: &Plan<'_>) -> Result<()> {
    let rows = plan.measure()?;
    let cost = |heading, of, over| with_mean(heading, &rows, percent, |row| ratio(row, of, over));
    let mut columns = wall_times(plan, &rows);
    columns.extend([
        cost("default features", FILCH, FILCH_BARE),
        cost("sim", FILCH_SIM, FILCH),
        cost("on_stall", FILCH_WATCHED, FILCH),
        cost("noise", FILCH_AGAIN, FILCH),
    ]);
    table::print(
        "Wall time, and what each addition adds to it. Noise is filch against itself.",
        columns,
    );
    Ok(())
}

/// filch beside Tokio, where the figure is a cost.
pub(super) fn cost(plan: &Plan<'_>) -> Result<()> {
    let rows = plan.measure()?;
    let mut columns = wall_times(plan, &rows);
    columns.extend([
        with_mean("over Tokio's", &rows, times, |row| ratio(row, FILCH, TOKIO)),
        with_mean("noise", &rows, percent, |row| {
            ratio(row, TOKIO_AGAIN, TOKIO)
        }),
    ]);
    table::print("Medians; less is better.", columns);
    Ok(())
}

/// For workloads whose figure is the median wait during a burst.
pub(super) fn waits(plan: &Plan<'_>) -> Result<()> {
    let rows = plan.measure()?;
    let mut columns = vec![names(&rows)];
    let mut add = |suffix, value: fn(&Sample) -> f64| {
        columns.extend(plan.columns(suffix, &rows, |row, contender| {
            row.median(contender, value).map(number)
        }));
    };
    add(" median µs", |sample| sample.figure);
    add(" worst µs", |sample| sample.worst);
    add(" burst ms", |sample| sample.wall_ns / 1e6);
    table::print(
        "The median and the worst wait of a burst, and its length. Each is the median over the samples.",
        columns,
    );
    Ok(())
}

fn print_speed(plan: &Plan<'_>, rows: &[Row]) {
    let mut columns = wall_times(plan, rows);
    columns.extend([
        with_mean("speed-up", rows, times, |row| speed_up(row, FILCH)),
        with_mean("noise", rows, percent, |row| ratio(row, TOKIO_AGAIN, TOKIO)),
    ]);
    table::print(
        "Wall time. Speed-up is filch's over the faster peer; any noise figure is Tokio against itself.",
        columns,
    );

    let mut columns = vec![names(rows)];
    columns.extend(plan.columns(" CPU", rows, |row, contender| {
        row.median(contender, |sample| sample.cpu_ns / sample.operations)
            .map(number)
    }));
    columns.extend(plan.columns(" MiB", rows, |row, contender| {
        row.median(contender, |sample| sample.peak_bytes)
            .map(mebibytes)
    }));
    table::print(
        "CPU time in the same unit, and peak resident memory.",
        columns,
    );
}

fn wall_times(plan: &Plan<'_>, rows: &[Row]) -> Vec<Column> {
    let mut columns = vec![names(rows).with_footer(Some(MEAN.to_owned())), units(rows)];
    columns
        .extend(plan.shown().map(|contender| {
            with_mean(contender.label, rows, number, |row| row.figure(contender))
        }));
    columns
}

/// A column of values, with their geometric mean at its foot.
fn with_mean(
    heading: &str,
    rows: &[Row],
    show: fn(f64) -> String,
    value: impl Fn(&Row) -> Option<f64>,
) -> Column {
    let all: Option<Vec<f64>> = rows.iter().map(&value).collect();
    Column::new(heading, rows, |row| value(row).map(show))
        .with_footer(all.map(|all| show(geometric_mean(&all))))
}

fn speed_up(row: &Row, contender: Contender) -> Option<f64> {
    let peers = [TOKIO, SMOL, RAYON]
        .into_iter()
        .filter_map(|peer| row.figure(peer));
    Some(peers.reduce(f64::min)? / row.figure(contender)?)
}

fn ratio(row: &Row, of: Contender, over: Contender) -> Option<f64> {
    Some(row.figure(of)? / row.figure(over)?)
}
