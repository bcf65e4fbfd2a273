//! Mixes `filch` and the drop-in in a simulation, though only `filch` was given the simulator's feature.

use tokio::time::{Duration, Instant, sleep_until};

fn main() {
    const HOUR: Duration = Duration::from_secs(3600);

    let simulation = filch::sim::run(0, async {
        let start: Instant = filch::time::Instant::now();
        let task: filch::task::JoinHandle<()> = tokio::spawn(sleep_until(start + HOUR));
        task.await.unwrap();
        start.elapsed()
    });
    assert!(simulation.unwrap() >= HOUR);
}
