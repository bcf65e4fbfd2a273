//! Sleeps, and is woken by another thread, in a build whose driver has no poller to wait in.

use std::thread;

use tokio::runtime::Builder;
use tokio::sync::oneshot;
use tokio::time::{Duration, Instant, sleep, timeout};

const NAP: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(60);

async fn sleep_and_be_woken() {
    let start = Instant::now();
    sleep(NAP).await;
    assert!(start.elapsed() >= NAP);

    let (sender, receiver) = oneshot::channel();
    thread::spawn(|| {
        // The runtime has time to go to sleep until the time-out.
        thread::sleep(NAP);
        sender.send(())
    });
    timeout(PATIENCE, receiver).await.unwrap().unwrap();
    assert!(start.elapsed() < PATIENCE, "only the timer woke the task");
}

fn main() {
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let runtime = builder.worker_threads(1).enable_time().build().unwrap();
        let task = runtime.spawn(sleep_and_be_woken());
        runtime.block_on(task).unwrap();
    }
}
