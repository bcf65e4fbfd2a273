//! Takes samples from each build in turn, so that drift hits all alike, and prints the tables.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use comfy_table::{CellAlignment, Table, presets::ASCII_MARKDOWN};

use crate::sample::Sample;
use crate::service::Kind;
use crate::{Case, Cli, name};

const TOKIO: &str = "Tokio";
/// The same build again, to show the noise.
const TOKIO_AGAIN: &str = "noise";

struct Contender {
    label: String,
    program: PathBuf,
}

/// The samples of one service, by the contender's label.
struct Row {
    service: Kind,
    samples: HashMap<String, Vec<Sample>>,
}

/// A heading, and how to read the figure.
type Figure = (&'static str, fn(&Sample) -> f64);

const THROUGHPUT: Figure = ("requests/s", |sample| sample.requests_per_second);
const CPU: Figure = ("CPU µs", |sample| sample.cpu_us_per_request);
const P50: Figure = ("p50 ms", |sample| sample.p50_ms);
const P99: Figure = ("p99 ms", |sample| sample.p99_ms);

pub(crate) fn run(cli: &Cli) -> Result<()> {
    let contender = |label: &str, file| {
        anyhow::Ok(Contender {
            label: label.to_owned(),
            program: env::current_exe()?.with_file_name(file),
        })
    };
    let mut contenders = vec![contender("filch", "services-on-filch")?];
    contenders.extend(cli.also.iter().map(|program| Contender {
        label: (program.file_name().unwrap_or_default().display()).to_string(),
        program: program.clone(),
    }));
    let ours = contenders.len();
    contenders.push(contender(TOKIO, "services-on-tokio")?);
    contenders.push(contender(TOKIO_AGAIN, "services-on-tokio")?);
    let (tokio, without_noise) = (&contenders[ours..=ours], &contenders[..=ours]);

    println!(
        "## services\n\nSamples: {}, of {} ms. Workers: {}.",
        cli.samples, cli.size.millis, cli.size.workers
    );
    // Half load is the same for every contender: half of what Tokio serves at full load.
    let mut half_load = HashMap::new();
    for case in chosen(&cli.cases) {
        let is_paced = matches!(case, Case::Burst | Case::Blocking);
        let mut rows = Vec::new();
        for service in chosen(&cli.filter) {
            let half = |row: &Row| (row.median(TOKIO, THROUGHPUT) / 2.0).ceil() as u32;
            if is_paced && !half_load.contains_key(&service) {
                let row = Row::measure(Case::Full, service, None, tokio, cli)?;
                half_load.insert(service, half(&row));
            }
            let row = match is_paced {
                true => Row::measure(case, service, Some(half_load[&service]), without_noise, cli)?,
                false => Row::measure(case, service, None, &contenders, cli)?,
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

/// Those that were asked for, or else all.
fn chosen<T: ValueEnum + PartialEq>(asked: &[T]) -> impl Iterator<Item = T> {
    let all = T::value_variants().to_vec().into_iter();
    all.filter(|value| asked.is_empty() || asked.contains(value))
}

impl Row {
    fn measure(
        case: Case,
        service: Kind,
        rate: Option<u32>,
        contenders: &[Contender],
        cli: &Cli,
    ) -> Result<Row> {
        let mut arguments = vec!["sample".to_owned(), name(case), name(service)];
        arguments.push(format!("--millis={}", cli.size.millis));
        arguments.push(format!("--workers={}", cli.size.workers));
        arguments.extend(rate.map(|rate| format!("--rate={rate}")));
        let mut samples = HashMap::<_, Vec<_>>::new();
        let mut order = Vec::from_iter(contenders);
        for _ in 0..cli.samples.get() {
            // So that none always follows the same one.
            fastrand::shuffle(&mut order);
            for contender in &order {
                let sample = contender.take(&arguments)?;
                (samples.entry(contender.label.clone()).or_default()).push(sample);
            }
        }
        Ok(Row { service, samples })
    }

    fn median(&self, label: &str, (_, read): Figure) -> f64 {
        let mut values = Vec::from_iter(self.samples[label].iter().map(read));
        values.sort_by(f64::total_cmp);
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    }

    fn over_tokio(&self, label: &str, figure: Figure) -> f64 {
        self.median(label, figure) / self.median(TOKIO, figure)
    }
}

impl Contender {
    fn take(&self, arguments: &[String]) -> Result<Sample> {
        let mut command = Command::new(&self.program);
        command.args(arguments).env_remove("FILCH_STALL_MS");
        let output = command.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot start {command:?}"))?;
        let status = output.status;
        ensure!(status.success(), "{command:?} ended with {status}");
        let sample: Sample = String::from_utf8(output.stdout)?.parse()?;
        ensure!(
            sample.on_tokio == [TOKIO, TOKIO_AGAIN].contains(&&*self.label),
            "{} was built on the wrong runtime",
            self.program.display()
        );
        Ok(sample)
    }
}

fn throughput_table(rows: &[Row], contenders: &[Contender]) -> Table {
    let mut columns = Columns::new(rows);
    columns.figures(contenders, THROUGHPUT);
    for Contender { label, .. } in contenders.iter().filter(|one| one.label != TOKIO) {
        let speed_up = |row: &Row| row.over_tokio(label, THROUGHPUT);
        columns.add(format!("{label} / Tokio"), speed_up, times);
    }
    let noise = |row: &Row| row.over_tokio(TOKIO_AGAIN, THROUGHPUT);
    let percent = |ratio| format!("{:+.1}%", (ratio - 1.0) * 100.0);
    columns.add(TOKIO_AGAIN.to_owned(), noise, percent);
    columns.figures(contenders, CPU);
    columns.figures(contenders, P99);
    columns.into_table()
}

fn latency_table(rows: &[Row], contenders: &[Contender]) -> Table {
    let mut columns = Columns::new(rows);
    let rate = |row: &Row| row.median(TOKIO, THROUGHPUT);
    columns.add(THROUGHPUT.0.to_owned(), rate, number);
    for figure in [CPU, P50, P99] {
        columns.figures(contenders, figure);
    }
    for Contender { label, .. } in contenders.iter().filter(|one| one.label != TOKIO) {
        let gain = |row: &Row| row.over_tokio(label, P99).recip();
        columns.add(format!("p99, Tokio / {label}"), gain, times);
    }
    columns.into_table()
}

/// A table in the making. Each column has a heading, a cell for each service, and the geometric mean.
struct Columns<'a> {
    rows: &'a [Row],
    columns: Vec<Vec<String>>,
}

impl<'a> Columns<'a> {
    fn new(rows: &'a [Row]) -> Self {
        let mut names = vec!["service".to_owned()];
        names.extend(rows.iter().map(|row| name(row.service)));
        names.push("geometric mean".to_owned());
        let columns = vec![names];
        Columns { rows, columns }
    }

    fn figures(&mut self, contenders: &[Contender], figure: Figure) {
        for Contender { label, .. } in contenders {
            let heading = format!("{label} {}", figure.0);
            self.add(heading, |row| row.median(label, figure), number);
        }
    }

    fn add(&mut self, heading: String, value: impl Fn(&Row) -> f64, show: fn(f64) -> String) {
        let values = Vec::from_iter(self.rows.iter().map(value));
        let mean = (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp();
        let cells = values.into_iter().chain([mean]).map(show);
        (self.columns).push([heading].into_iter().chain(cells).collect());
    }

    fn into_table(self) -> Table {
        let line = |index: usize| self.columns.iter().map(move |column| &column[index]);
        let mut table = Table::new();
        table.load_style(ASCII_MARKDOWN).set_header(line(0));
        table.add_rows((1..self.columns[0].len()).map(line));
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table
    }
}

/// Three significant digits, or more.
fn number(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{value:.decimals$}")
}

fn times(ratio: f64) -> String {
    format!("{ratio:.2}x")
}
