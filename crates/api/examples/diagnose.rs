//! Plants a blocking call and a hung task among a thousand healthy ones, and finds both.
//!
//! ```text
//! cargo run --example diagnose
//! ```

use std::time::Duration;

use filch::runtime::Builder;
use filch::sync::mpsc;
use filch::task;
use filch::time::{sleep, timeout};

fn main() -> anyhow::Result<()> {
    // `FILCH_STALL_MS=50` prints the same reports with no change to a program.
    let runtime = Builder::new()
        .on_stall(Duration::from_millis(50), |stall| {
            println!("stall: {stall}")
        })
        .build()?;

    runtime.block_on(async {
        for _ in 0..1000 {
            filch::spawn(sleep(Duration::from_secs(3600)));
        }

        // The first bug: this is std's sleep, so the worker runs nothing else meanwhile.
        let thumbnail = task::Builder::new().name("thumbnail").spawn(async {
            std::thread::sleep(Duration::from_millis(500));
        });
        thumbnail.await?;

        // The second: the logger ends when every sender is gone, but we wait for it holding one.
        let (log, mut lines) = mpsc::channel::<String>(16);
        let logger = task::Builder::new().name("logger").spawn(async move {
            while let Some(line) = lines.recv().await {
                println!("log: {line}");
            }
        });
        log.send("shutting down".into()).await?;

        if timeout(Duration::from_millis(500), logger).await.is_err() {
            println!("shutdown hangs: {}", runtime.dump());
        }
        Ok(())
    })
}
