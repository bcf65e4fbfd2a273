//! One run of a [`Scenario`] on each simulator.

use std::time::Duration;

use crate::program::Protocol;

/// turmoil steps every host once a millisecond, so it is quickest when a packet takes just that.
pub(crate) const ONE_STEP: Duration = Duration::from_millis(1);
/// The longest that a packet takes on turmoil by default.
pub(crate) const VARIED: Duration = Duration::from_millis(100);
const PORT: u16 = 80;

/// One client asks each of the other hosts in turn, and then all wait for `idle`.
#[derive(Clone, Copy)]
pub(crate) struct Scenario {
    pub(crate) protocol: Protocol,
    pub(crate) hosts: usize,
    pub(crate) max_latency: Duration,
    pub(crate) idle: Duration,
}

impl Scenario {
    fn servers(self) -> impl Iterator<Item = String> {
        (1..self.hosts).map(|number| format!("server{number}"))
    }

    pub(crate) fn on_filch(self, seed: u64) {
        use filch::net::{TcpListener, TcpStream};
        use filch::sim;

        use crate::program::on_filch::{ask, serve};

        let run = sim::run(seed, async {
            sim::net::set_latency(ONE_STEP..self.max_latency);
            for name in self.servers() {
                sim::Host::start(&name, move || async move {
                    let listener = TcpListener::bind(("0.0.0.0", PORT)).await.unwrap();
                    loop {
                        serve(self.protocol, listener.accept().await.unwrap().0).await;
                    }
                });
            }
            for name in self.servers() {
                ask(
                    self.protocol,
                    TcpStream::connect((name, PORT)).await.unwrap(),
                )
                .await;
            }
            filch::time::sleep(self.idle).await;
        });
        run.unwrap();
    }

    pub(crate) fn on_turmoil(self, seed: u64) {
        use turmoil::net::{TcpListener, TcpStream};

        use crate::program::on_turmoil::{ask, serve};

        let mut sim = turmoil::Builder::new()
            .rng_seed(seed)
            .min_message_latency(ONE_STEP)
            .max_message_latency(self.max_latency)
            .simulation_duration(self.idle + Duration::from_secs(60))
            .build();
        for name in self.servers() {
            sim.host(name, move || async move {
                let listener = TcpListener::bind(("0.0.0.0", PORT)).await?;
                loop {
                    serve(self.protocol, listener.accept().await?.0).await;
                }
            });
        }
        sim.client("client", async move {
            for name in self.servers() {
                ask(self.protocol, TcpStream::connect((name, PORT)).await?).await;
            }
            tokio::time::sleep(self.idle).await;
            Ok(())
        });
        sim.run().unwrap();
    }
}
