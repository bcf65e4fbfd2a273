//! A future written by hand, which wakes itself and is ready on its n-th poll.
//!
//! ```text
//! cargo run --example counter
//! ```

use std::pin::Pin;
use std::task::{Context, Poll};

use filch::task::JoinError;

struct Counter {
    polls: u32,
    ready_at: u32,
}

impl Counter {
    fn new(ready_at: u32) -> Self {
        Self { polls: 0, ready_at }
    }
}

impl Future for Counter {
    type Output = u32;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<u32> {
        self.polls += 1;
        if self.polls >= self.ready_at {
            return Poll::Ready(self.polls);
        }
        // A future that returns `Pending` is polled again only after its waker has been called.
        // A timer or a socket would keep the waker for later; this one asks for another turn at once.
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

fn main() -> Result<(), JoinError> {
    // On this thread, with no runtime.
    println!(
        "block_on: ready after {} polls",
        filch::block_on(Counter::new(3))
    );

    // On the pool, which starts at the first spawn. The two run side by side.
    let short = filch::spawn(Counter::new(10));
    let long = filch::spawn(Counter::new(23));
    println!("first task: ready after {} polls", short.join()?);
    println!("second task: ready after {} polls", long.join()?);
    Ok(())
}
