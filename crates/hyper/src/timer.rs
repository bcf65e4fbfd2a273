//! How hyper waits.
//!
//! A server moves each connection's header time-out further off with every request, and it almost
//! never fires. So a later deadline is only noted, and the timer is set anew if it fires too soon.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use filch::time;
use pin_project_lite::pin_project;

/// Gives hyper the timers of the current filch runtime. It takes the place of `TokioTimer`.
///
/// ```
/// use std::time::Duration;
///
/// hyper::server::conn::http1::Builder::new()
///     .timer(filch_hyper::Timer::new())
///     .header_read_timeout(Duration::from_secs(5));
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Timer;

impl Timer {
    /// Makes a timer, which is tied to no runtime.
    pub fn new() -> Timer {
        Timer
    }
}

impl hyper::rt::Timer for Timer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Sleep::boxed(time::sleep(duration))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Sleep::boxed(time::sleep_until(deadline.into()))
    }

    fn now(&self) -> Instant {
        time::Instant::now().into_std()
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn hyper::rt::Sleep>>, deadline: Instant) {
        match sleep.as_mut().downcast_mut_pin::<Sleep>() {
            Some(ours) => ours.reset(deadline.into()),
            None => *sleep = self.sleep_until(deadline),
        }
    }
}

pin_project! {
    struct Sleep {
        // Set for `deadline` or earlier.
        #[pin]
        armed: time::Sleep,
        deadline: time::Instant,
    }
}

impl Sleep {
    fn boxed(armed: time::Sleep) -> Pin<Box<dyn hyper::rt::Sleep>> {
        let deadline = armed.deadline();
        Box::pin(Sleep { armed, deadline })
    }

    fn reset(self: Pin<&mut Self>, deadline: time::Instant) {
        let this = self.project();
        *this.deadline = deadline;
        if deadline < this.armed.deadline() || this.armed.is_elapsed() {
            this.armed.reset(deadline);
        }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        loop {
            ready!(this.armed.as_mut().poll(cx));
            if this.armed.deadline() >= *this.deadline {
                return Poll::Ready(());
            }
            this.armed.as_mut().reset(*this.deadline);
        }
    }
}

impl hyper::rt::Sleep for Sleep {}
