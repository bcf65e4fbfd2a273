//! Plants four bugs among a thousand healthy tasks, and finds each.
//!
//! ```text
//! cargo run --example diagnose
//! ```

use std::net::SocketAddr;
use std::time::Duration;

use filch::io::AsyncReadExt;
use filch::net::TcpStream;
use filch::runtime::Builder;
use filch::sync::{Mutex, mpsc};
use filch::task;
use filch::time::{sleep, timeout};

static ACCOUNTS: [Mutex<u32>; 2] = [Mutex::const_new(10), Mutex::const_new(10)];

fn main() -> anyhow::Result<()> {
    // `FILCH_STALL_MS=50 FILCH_STALL_STACKS=1` prints the same reports with no change to a program.
    let runtime = Builder::new()
        .on_stall(Duration::from_millis(50), |stall| {
            // The first stack is slow to turn into text, which should not happen under stdout's lock.
            let report = stall.to_string();
            println!("stall: {report}")
        })
        .stall_stacks(true)
        .build()?;
    let silent_backend = std::net::TcpListener::bind("127.0.0.1:0")?;
    let named = |name| task::Builder::new().name(name);

    runtime.block_on(async {
        for _ in 0..1000 {
            filch::spawn(sleep(Duration::from_secs(3600)));
        }
        named("pay").spawn(transfer(0, 1));
        named("refund").spawn(transfer(1, 0));
        named("price").spawn(fetch_price(silent_backend.local_addr()?));
        named("thumbnail").spawn(async { resize() }).await?;

        // The logger ends when every sender is gone, but we wait for it holding one.
        let (log, mut lines) = mpsc::channel::<String>(16);
        let logger = named("logger").spawn(async move {
            while let Some(line) = lines.recv().await {
                println!("log: {line}");
            }
        });
        log.send("shutting down".into()).await?;

        if timeout(Duration::from_millis(500), logger).await.is_err() {
            // `FILCH_DUMP_SIGNAL=USR1` prints this on `kill -USR1`.
            let dump = runtime.dump_with_stacks(Duration::from_secs(2));
            let report = dump.to_string();
            println!("shutdown hangs:\n{report}");
        }
        Ok(())
    })
}

/// Two transfers in opposite directions take the locks in opposite orders.
async fn transfer(from: usize, to: usize) {
    let mut source = ACCOUNTS[from].lock().await;
    sleep(Duration::from_millis(100)).await;
    *ACCOUNTS[to].lock().await += 1;
    *source -= 1;
}

/// It has no time-out.
async fn fetch_price(backend: SocketAddr) -> std::io::Result<u32> {
    let mut stream = TcpStream::connect(backend).await?;
    stream.read_u32().await
}

/// This is std's sleep, so the worker runs nothing else meanwhile.
fn resize() {
    std::thread::sleep(Duration::from_millis(500));
}
