//! Stopping the clock, for tests.

use std::sync::Arc;
use std::time::Duration;

use filch_scheduler::Runtime;

use crate::runtime::Handle;

/// Stops the current runtime's clock.
///
/// From then on [`Instant::now`](crate::time::Instant::now) moves only by [`advance`], and whenever the runtime
/// has nothing to do and no blocking job is running: it then jumps to the next timer.
///
/// # Panics
///
/// Outside a runtime of one thread, such as `#[filch::test]` uses by default,
/// and if the clock is paused already. In a simulation it does nothing.
///
/// # Examples
///
/// ```
/// use filch::time::{self, Duration, Instant};
///
/// filch::runtime::LocalRuntime::new()?.block_on(async {
///     time::pause();
///     let start = Instant::now();
///     time::sleep(Duration::from_secs(3600)).await;
///     time::advance(Duration::from_secs(60)).await;
///     assert_eq!(start.elapsed(), Duration::from_secs(3660));
///     time::resume();
/// });
/// # Ok::<(), std::io::Error>(())
/// ```
#[track_caller]
pub fn pause() {
    let runtime = local_runtime("pause");
    if runtime.is_simulated() {
        return;
    }
    assert!(
        !runtime.driver().is_paused(),
        "`time::pause` was called, but the clock is paused already"
    );
    runtime.driver().pause();
}

/// Lets the clock run on from where it stands. [`pause`] has an example.
///
/// # Panics
///
/// If the clock is not paused, outside a runtime of one thread, and in a simulation.
#[track_caller]
pub fn resume() {
    let runtime = local_runtime("resume");
    assert!(
        !runtime.is_simulated(),
        "`time::resume` cannot be used in a simulation, which has no real clock"
    );
    assert!(
        runtime.driver().is_paused(),
        "`time::resume` was called, but the clock is not paused"
    );
    runtime.driver().resume();
}

/// Moves the paused clock forward in one jump, and yields. The timers that are then due fire during
/// the yield, but their tasks may run only after the caller.
///
/// # Panics
///
/// If the clock is not paused, and outside a runtime of one thread.
///
/// # Cancel safety
///
/// The jump is made in the first poll. Dropping the future after that loses only the yield.
///
/// # Examples
///
/// ```
/// use filch::time::{Duration, Instant};
///
/// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
/// // This runs on a `LocalRuntime`, which has one thread.
/// filch::time::pause();
/// let expires = Instant::now() + Duration::from_secs(300);
///
/// filch::time::advance(Duration::from_secs(299)).await;
/// assert!(Instant::now() < expires);
/// filch::time::advance(Duration::from_secs(1)).await;
/// assert_eq!(Instant::now(), expires);
/// # });
/// ```
pub async fn advance(duration: Duration) {
    let runtime = local_runtime("advance");
    let driver = runtime.driver();
    assert!(
        driver.is_paused(),
        "`time::advance` was called, but the clock is not paused"
    );
    driver.advance(duration);
    crate::task::yield_now().await;
}

#[track_caller]
fn local_runtime(call: &str) -> Arc<Runtime> {
    match Handle::try_current() {
        Ok(Handle(runtime)) if runtime.is_local() => runtime,
        _ => panic!(
            "`time::{call}` must be called inside a LocalRuntime or a current-thread runtime, such as that of `#[filch::test]`"
        ),
    }
}
