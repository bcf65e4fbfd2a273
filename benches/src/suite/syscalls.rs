//! Counts system calls with `strace -f -c`.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::{FILCH, Plan, TOKIO, names};
use crate::sampler::{self, Row};
use crate::table::{self, Column, number, percent};

/// Calls per operation, the process's start-up included.
struct Calls {
    total: f64,
    /// The most frequent first.
    by_name: Vec<(String, f64)>,
}

pub(super) fn counts(plan: &Plan<'_>) -> Result<()> {
    // Tracing is slow, and counts vary little.
    let rounds = plan.options.samples.get().min(3);
    let count = |workload| {
        Row::collect(workload, &plan.contenders, rounds, |contender| {
            trace(&contender.command(workload, plan.options)?)
        })
    };
    let rows = plan
        .workloads
        .iter()
        .copied()
        .map(count)
        .collect::<Result<Vec<_>>>()?;
    let total = |row: &Row<Calls>, contender| row.median(contender, |calls| calls.total);

    let mut columns = vec![names(&rows)];
    columns.extend(plan.columns("", &rows, |row, contender| {
        total(row, contender).map(number)
    }));
    columns.push(Column::new("difference", &rows, |row| {
        Some(percent(total(row, FILCH)? / total(row, TOKIO)?))
    }));
    table::print(
        &format!("System calls per operation (samples: {rounds})."),
        columns,
    );

    let mut columns = vec![names(&rows)];
    columns.extend(plan.columns("", &rows, |row, contender| {
        let frequent = row.samples(contender)?[0]
            .by_name
            .iter()
            .filter(|(_, calls)| *calls >= 0.1);
        let listed: Vec<_> = frequent
            .map(|(name, calls)| format!("{name} {calls:.2}"))
            .collect();
        Some(listed.join(", "))
    }));
    table::print("The frequent ones, in the first sample.", columns);
    Ok(())
}

fn trace(sample: &Command) -> Result<Calls> {
    let summary = NamedTempFile::new()?;
    let mut strace = Command::new("strace");
    strace
        .args(["-f", "-c", "-S", "calls", "-U", "name,calls", "-o"])
        .arg(summary.path());
    strace.arg(sample.get_program()).args(sample.get_args());
    let operations = sampler::take(strace)?.operations;
    let parse = |line: &str| {
        let (name, calls) = line.trim().split_once(' ')?;
        Some((
            name.to_owned(),
            calls.trim().parse::<f64>().ok()? / operations,
        ))
    };
    let mut by_name: Vec<_> = fs::read_to_string(&summary)?
        .lines()
        .filter_map(parse)
        .collect();
    let (_, total) = by_name
        .pop_if(|(name, _)| name == "total")
        .context("strace gave no total")?;
    Ok(Calls { total, by_name })
}
