//! Light requests beside heavy ones.

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::heavy_client::HeavyClient;
use super::light_client::{Figures, LightClient, OPEN_LOOP_CONNECTIONS};
use super::mix::Mix;
use super::priority::in_real_time;
use super::process::{Addresses, LIMIT, with_server};
use super::schedule::Schedule;
use super::work::Speed;
use super::{chart, print_heading};
use crate::contender::{Contender, FILCH, TOKIO};
use crate::row::{Figure, Row};
use crate::table::Columns;
use crate::{Rounds, Size, chosen, name};

const LIGHT_PER_SECOND: f64 = 2000.0;
/// The part of the workers' time that heavy requests take.
const HEAVY_SHARE: f64 = 1.0 / 3.0;

const P50: Figure<Sample> = ("p50 µs", |sample| sample.light.p50.as_secs_f64() * 1e6);
const P99: Figure<Sample> = ("p99 µs", |sample| sample.light.p99.as_secs_f64() * 1e6);
const HEAVY: Figure<Sample> = ("heavy ms", |sample| sample.heavy_mean.as_secs_f64() * 1e3);

#[derive(Args)]
pub(super) struct Uneven {
    /// The mixes to run, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    filter: Vec<Mix>,
    /// Skip Tokio with a second runtime at idle priority, which shows the limit
    #[arg(long)]
    no_limit: bool,
    /// Draw the light requests' p99 as an SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    rounds: Rounds,
    #[command(flatten)]
    size: Size,
}

struct Sample {
    light: Figures,
    heavy_mean: Duration,
}

impl Uneven {
    pub(super) fn run(&self) -> Result<()> {
        let mut contenders = Contender::ours(crate::SUITE, &self.rounds.also)?;
        contenders.push(Contender::tokio(crate::SUITE, TOKIO)?);
        let without_limit = ..contenders.len();
        if !self.no_limit {
            contenders.push(Contender::tokio(crate::SUITE, LIMIT)?);
        }
        print_heading("mixed", &self.rounds, self.size);
        let speed = Speed::measure()?;
        let mut rows = Vec::new();
        for mix in chosen(&self.filter) {
            let take = |contender: &Contender, round| {
                let clients = |addresses| self.sample(mix, speed, addresses, round);
                with_server(contender, self.size.workers, speed, clients)
            };
            rows.push(Row::measure(
                name(mix),
                &contenders,
                self.rounds.samples,
                take,
            )?);
        }

        let mut columns = Columns::new("mix", &rows);
        columns.figures(&contenders, P50);
        columns.figures(&contenders, P99);
        columns.p99_gains(&contenders[without_limit], P99);
        columns.figures(&contenders[without_limit], HEAVY);
        columns.over_tokio(&contenders[without_limit], HEAVY);
        println!(
            "\nPercentiles of {LIGHT_PER_SECOND} light requests a second, and the mean time of heavy \
             ones that take a third of the workers' time\n\n{}",
            columns.into_table()
        );
        if let Some(path) = &self.chart {
            let mixes = Vec::from_iter(rows.iter().map(|row| &*row.name));
            let p99 = |label| {
                (
                    label,
                    rows.iter().map(|row| row.median(label, P99)).collect(),
                )
            };
            let title = "p99 of light requests beside heavy ones, in µs (lower is better)";
            chart::draw(path, title, &mixes, &[FILCH, TOKIO].map(p99))?;
        }
        Ok(())
    }

    fn sample(&self, mix: Mix, speed: Speed, addresses: Addresses, round: u64) -> Result<Sample> {
        let path = if mix == Mix::SameLine {
            "/child"
        } else {
            "/light"
        };
        let heavy_rate = HEAVY_SHARE * self.size.workers.get() as f64 / mix.cost().as_secs_f64();
        let (light, answers) = in_real_time(|| {
            let light = LightClient::connect(addresses.light, OPEN_LOOP_CONNECTIONS)?;
            let heavy = HeavyClient::connect(addresses.heavy, mix)?;
            let schedule = &Schedule::start(self.size);
            let light_due = schedule.arrivals(LIGHT_PER_SECOND, 2 * round);
            let heavy_due = schedule.arrivals(heavy_rate, 2 * round + 1);
            thread::scope(|scope| {
                let heavy = scope.spawn(|| heavy.run(&heavy_due, schedule));
                let light = light.run(path, Some(&light_due), schedule)?;
                anyhow::Ok((light, heavy.join().expect("the client panicked")?))
            })
        })?;
        answers
            .iter()
            .try_for_each(|answer| answer.check(mix, speed))?;
        let total: Duration = answers.iter().map(|answer| answer.time).sum();
        let heavy_mean = total / answers.len() as u32;
        Ok(Sample { light, heavy_mean })
    }
}
