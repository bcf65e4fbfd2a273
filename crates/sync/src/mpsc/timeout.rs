//! [`Sender::send_timeout`], the one operation of this crate that needs a timer.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use smallbox::SmallBox;

use super::bounded::bounded;
use super::error::SendTimeoutError;
use super::{Permit, Receiver, Sender};
use crate::operation::{Call, Kind};

/// Starts a sleep. This crate knows no runtime, so [`Sender::send_timeout`] is handed one.
pub type Timer = fn(Duration) -> Sleep;

/// The runtime's sleep, which takes no allocation if it fits in a [`SleepRoom`].
pub type Sleep = SmallBox<dyn Future<Output = ()> + Send + Sync, SleepRoom>;

/// See [`Sleep`].
pub type SleepRoom = [u64; 7];

/// A [`channel`](super::channel) on which [`Sender::send_timeout`] can wait.
#[track_caller]
pub fn channel_with_timer<T>(buffer: usize, timer: Timer) -> (Sender<T>, Receiver<T>) {
    bounded(buffer, Some(timer))
}

impl<T> Sender<T> {
    /// Like [`send`](Self::send), but waits for room for at most `timeout`.
    ///
    /// Unlike a time-out around `send`, it gives the message back. The time counts from the first poll.
    ///
    /// # Errors
    ///
    /// [`Timeout`](SendTimeoutError::Timeout) if no room came in time, and
    /// [`Closed`](SendTimeoutError::Closed) if the receiver was closed or dropped first. Both hold
    /// `value`.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, `value` is dropped unsent.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::sync::mpsc;
    /// use filch::sync::mpsc::error::SendTimeoutError;
    ///
    /// # filch::block_on(async {
    /// let (sender, _stuck) = mpsc::channel(1);
    /// let patience = Duration::from_millis(1);
    /// sender.send_timeout("fits", patience).await?;
    ///
    /// let outcome = sender.send_timeout("does not", patience).await;
    /// assert_eq!(outcome, Err(SendTimeoutError::Timeout("does not")));
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn send_timeout(
        &self,
        value: T,
        timeout: Duration,
    ) -> impl Future<Output = Result<(), SendTimeoutError<T>>> {
        let call = Call::here(Kind::MpscSend);
        async move {
            let mut reserve = pin!(self.0.reserve(call, 1, || Permit::new(&self.0)));
            let mut sleep = pin!(None);
            let permit = poll_fn(|cx| {
                if let Poll::Ready(result) = reserve.as_mut().poll(cx) {
                    return Poll::Ready(Some(result));
                }
                if sleep.is_none() {
                    let timer = (self.0.timer)
                        .expect("`send_timeout` needs a channel that was given a timer");
                    sleep.set(Some(timer(timeout)));
                }
                let sleep = sleep.as_mut().as_pin_mut().expect("it has been started");
                sleep.poll(cx).map(|()| None)
            });
            match permit.await {
                Some(Ok(permit)) => permit.send(value),
                Some(Err(_)) => return Err(SendTimeoutError::Closed(value)),
                None => return Err(SendTimeoutError::Timeout(value)),
            }
            Ok(())
        }
    }
}
