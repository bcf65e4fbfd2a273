//! tower's timers on a paused clock: hours pass at once, and to the second.

use std::time::Duration;

use futures::future::try_join_all;
use tokio::time::{Instant, sleep};
use tower::timeout::error::Elapsed;
use tower::{BoxError, ServiceBuilder, ServiceExt};

const HOUR: Duration = Duration::from_secs(3600);

async fn take(time: Duration) -> Result<Instant, BoxError> {
    sleep(time).await;
    Ok(Instant::now())
}

#[tokio::test(start_paused = true)]
async fn a_time_out_spares_the_quick_and_ends_the_slow() {
    let service = ServiceBuilder::new().timeout(2 * HOUR).service_fn(take);
    let start = Instant::now();
    let finished = service.clone().oneshot(HOUR).await.unwrap();
    assert_eq!((finished - start).as_secs(), 3600);
    assert!(service.oneshot(3 * HOUR).await.unwrap_err().is::<Elapsed>());
    assert_eq!(start.elapsed().as_secs(), 3 * 3600);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_behind_a_buffer_spreads_the_calls() {
    let layers = ServiceBuilder::new().buffer(8).rate_limit(2, HOUR);
    let service = layers.service_fn(take);
    let start = Instant::now();
    let calls = (0..6).map(|_| service.clone().oneshot(Duration::ZERO));
    let served = try_join_all(calls).await.unwrap();
    let seconds = Vec::from_iter(served.iter().map(|&at| (at - start).as_secs()));
    assert_eq!(seconds, [0, 0, 3600, 3600, 7200, 7200]);
}
