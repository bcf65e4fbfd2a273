//! Keeps a million tasks alive for a while, to look at with `filch top`, and says each second how long a short task was
//! held up.
//!
//! ```text
//! FILCH_ATTACH=1 cargo run --release --package filch-cli --example million -- --seconds 30
//! ```

use std::time::{Duration, Instant};

use clap::Parser;
use filch::time::sleep;

#[derive(Parser)]
struct Options {
    /// How many tasks to keep alive
    #[arg(long, default_value_t = 1_000_000)]
    tasks: usize,
    /// For how long
    #[arg(long, default_value_t = 30)]
    seconds: u32,
}

#[filch::main]
async fn main() -> anyhow::Result<()> {
    let Options { tasks, seconds } = Options::parse();
    for _ in 0..tasks {
        filch::spawn(sleep(Duration::from_secs(3600)));
    }
    println!("filch top {}", std::process::id());
    for _ in 0..seconds {
        let longest = filch::spawn(longest_round()).await?;
        println!("the longest round of 1 ms took {longest:.1?}");
    }
    Ok(())
}

/// Over a second. Each round's task is suspended once, and so enters and leaves the list that `top` reads.
async fn longest_round() -> Duration {
    let (start, mut longest) = (Instant::now(), Duration::ZERO);
    while start.elapsed() < Duration::from_secs(1) {
        let round = Instant::now();
        _ = filch::spawn(sleep(Duration::from_millis(1))).await;
        longest = longest.max(round.elapsed());
    }
    longest
}
