//! Requests that all cost the same, where telling light from heavy gains nothing and must not hurt.

use std::net::SocketAddr;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::light_client::{Figures, LightClient, OPEN_LOOP_CONNECTIONS};
use super::print_heading;
use super::priority::in_real_time;
use super::process::with_server;
use super::schedule::Schedule;
use super::work::Speed;
use crate::contender::{Contender, TOKIO};
use crate::row::{Figure, Row};
use crate::table::Columns;
use crate::{Rounds, Size, chosen, name};

/// Requests a second that leave the client, which shares the cores, mostly idle.
const HIGHEST_RATE: f64 = 10_000.0;
const OVERLOAD_CONNECTIONS: usize = 64;
const SHAPES: [(&str, u32); 2] = [("one poll", 1), ("ten steps", 10)];

const THROUGHPUT: Figure<Figures> = ("requests/s", |sample| sample.per_second);
const P99: Figure<Figures> = ("p99 ms", |sample| sample.p99.as_secs_f64() * 1e3);
const LEAST_SHARE: Figure<Figures> = ("least share", |sample| sample.least_share);

#[derive(Args)]
pub(super) struct Even {
    /// The costs to run, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    filter: Vec<Cost>,
    #[command(flatten)]
    rounds: Rounds,
    #[command(flatten)]
    size: Size,
}

/// In microseconds.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Cost {
    #[value(name = "20us")]
    Tiny = 20,
    #[value(name = "200us")]
    Small = 200,
    #[value(name = "1ms")]
    Medium = 1000,
    #[value(name = "5ms")]
    Large = 5000,
}

#[derive(Clone, Copy, PartialEq)]
enum Load {
    Half,
    Over,
}

impl Even {
    pub(super) fn run(&self) -> Result<()> {
        let mut contenders = Contender::ours(crate::SUITE, &self.rounds.also)?;
        contenders.push(Contender::tokio(crate::SUITE, TOKIO)?);
        print_heading("mixed even", &self.rounds, self.size);
        let speed = Speed::measure()?;
        for load in [Load::Half, Load::Over] {
            let rows = self.rows(load, &contenders, speed)?;
            let mut columns = Columns::new("request", &rows);
            for figure in [THROUGHPUT, P99] {
                columns.figures(&contenders, figure);
                columns.over_tokio(&contenders, figure);
            }
            if load == Load::Half {
                println!(
                    "\nHalf load, at random times, and at most {HIGHEST_RATE} requests a second"
                );
            } else {
                columns.figures(&contenders, LEAST_SHARE);
                println!(
                    "\nOverload, on {OVERLOAD_CONNECTIONS} connections. The least share is the \
                     fewest requests that one completed, over the mean"
                );
            }
            println!("\n{}", columns.into_table());
        }
        Ok(())
    }

    fn rows(
        &self,
        load: Load,
        contenders: &[Contender],
        speed: Speed,
    ) -> Result<Vec<Row<Figures>>> {
        let mut rows = Vec::new();
        for cost in chosen(&self.filter) {
            let micros = cost as u32;
            let capacity = self.size.workers.get() as f64 * 1e6 / f64::from(micros);
            let rate = (load == Load::Half).then_some(HIGHEST_RATE.min(capacity / 2.0));
            for (shape, steps) in SHAPES {
                let path = format!("/even/{micros}/{steps}");
                let take = |contender: &Contender, round| {
                    with_server(contender, self.size.workers, speed, |addresses| {
                        in_real_time(|| self.sample(addresses.light, &path, rate, round))
                    })
                };
                let name = format!("{}, {shape}", name(cost));
                rows.push(Row::measure(name, contenders, self.rounds.samples, take)?);
            }
        }
        Ok(rows)
    }

    /// Without a rate, each connection asks again as soon as it has its answer.
    fn sample(
        &self,
        addr: SocketAddr,
        path: &str,
        rate: Option<f64>,
        seed: u64,
    ) -> Result<Figures> {
        let connections = rate.map_or(OVERLOAD_CONNECTIONS, |_| OPEN_LOOP_CONNECTIONS);
        let client = LightClient::connect(addr, connections)?;
        let schedule = Schedule::start(self.size);
        let arrivals = rate.map(|rate| schedule.arrivals(rate, seed));
        client.run(path, arrivals.as_deref(), &schedule)
    }
}
