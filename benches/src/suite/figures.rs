//! Reports of figures that each stand alone.

use anyhow::Result;

use super::{FILCH, Plan, TOKIO, names, units};
use crate::sampler::{Contender, Row};
use crate::table::{self, Column, mebibytes, number, times};

pub(super) fn medians(plan: &Plan<'_>) -> Result<()> {
    table::print("Medians.", median_columns(plan, &plan.measure()?));
    Ok(())
}

pub(super) fn medians_and_worst(plan: &Plan<'_>) -> Result<()> {
    let rows = plan.measure()?;
    let mut columns = median_columns(plan, &rows);
    columns.extend(plan.columns(" worst", &rows, |row, contender| {
        row.quantile(contender, 1.0, |sample| sample.figure)
            .map(number)
    }));
    table::print("The median sample and the worst.", columns);
    Ok(())
}

/// For workloads whose figure is bytes per item: time and memory at their size and at a tenth.
pub(super) fn growth(plan: &Plan<'_>) -> Result<()> {
    let sized = at_a_tenth_and_in_full(plan)?;
    let mut columns = vec![sizes(&sized)];
    columns.extend(plan.columns(" ms", &sized, |(row, _), contender| {
        row.median(contender, |sample| sample.wall_ns / 1e6)
            .map(number)
    }));
    columns.extend(plan.columns(" MiB", &sized, |(row, size), contender| {
        Some(mebibytes(row.figure(contender)? * *size as f64))
    }));
    columns.extend(plan.columns(" B each", &sized, |(row, _), contender| {
        row.figure(contender).map(number)
    }));
    columns.push(Column::new("bytes over Tokio's", &sized, |(row, _)| {
        Some(times(row.figure(FILCH)? / row.figure(TOKIO)?))
    }));
    table::print(
        "Time to set up, suspend, wake and finish them all, and the resident memory that they add.",
        columns,
    );
    Ok(())
}

/// For workloads whose figure is polls per item: that and CPU time, at their size and at a tenth.
pub(super) fn polls_and_cpu(plan: &Plan<'_>) -> Result<()> {
    let sized = at_a_tenth_and_in_full(plan)?;
    let mut columns = vec![sizes(&sized)];
    columns.extend(plan.columns(" polls each", &sized, |(row, _), contender| {
        row.figure(contender).map(number)
    }));
    columns.extend(plan.columns(" CPU µs each", &sized, |(row, _), contender| {
        cpu_each(row, contender).map(|nanos| number(nanos / 1e3))
    }));
    table::print(
        "The cost to this process of starting, awaiting and ending them.",
        columns,
    );
    Ok(())
}

/// Wall time and CPU time, each beside Tokio's.
pub(super) fn wall_and_cpu(plan: &Plan<'_>) -> Result<()> {
    let rows = plan.measure()?;
    let print = |title, value: fn(&Row, Contender) -> Option<f64>| {
        let mut columns = vec![names(&rows), units(&rows)];
        columns.extend(plan.columns("", &rows, |row, contender| {
            value(row, contender).map(number)
        }));
        columns.push(Column::new("filch over Tokio", &rows, |row| {
            Some(times(value(row, FILCH)? / value(row, TOKIO)?))
        }));
        table::print(title, columns);
    };
    print("Wall time.", Row::figure);
    print("CPU time in the same unit.", cpu_each);
    Ok(())
}

fn cpu_each(row: &Row, contender: Contender) -> Option<f64> {
    row.median(contender, |sample| sample.cpu_ns / sample.operations)
}

/// Each workload's samples at two sizes, with the size.
fn at_a_tenth_and_in_full(plan: &Plan<'_>) -> Result<Vec<(Row, usize)>> {
    let mut tenth = plan.options.clone();
    tenth.load.scale /= 10.0;
    let mut sized = Vec::new();
    for workload in &plan.workloads {
        for options in [&tenth, plan.options] {
            let size = workload.size_at(options.load.scale);
            sized.push((Row::measure(workload, &plan.contenders, options)?, size));
        }
    }
    Ok(sized)
}

fn sizes(sized: &[(Row, usize)]) -> Column {
    Column::new("live at once", sized, |(row, size)| {
        Some(format!("{size} {}", row.workload.unit))
    })
}

fn median_columns(plan: &Plan<'_>, rows: &[Row]) -> Vec<Column> {
    let mut columns = vec![names(rows), units(rows)];
    columns.extend(plan.columns("", rows, |row, contender| row.figure(contender).map(number)));
    columns
}
