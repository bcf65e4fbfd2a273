//! Timing out a client that keeps the server waiting, and no other.
//!
//! | The server waits for | Timed by | Put off by |
//! |---|---|---|
//! | an HTTP/1 head | hyper, on a [`PatientTimer`] | output: the previous response is still leaving |
//! | the answer to an HTTP/2 ping | the same | input or output: the ping queues behind the data |
//! | more of an HTTP/1 body, or room to write | the [`Watchdog`] | input or output |
//!
//! By default hyper also reads during a slow handler, to notice a client that leaves. That could not
//! be told from waiting for a body, so it is turned off, and the watchdog looks for the hang-up.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use filch::io::AsyncRead;
use filch::time::{self, Instant, Sleep};
use hyper::rt;

use crate::link::Link;
use crate::{BoxError, Timer};

/// How often within the limit the OS is asked about delivery, while a write waits.
const LOOKS: u32 = 4;

pub(crate) struct Watchdog<'a, Io> {
    link: &'a Link<Io>,
    limit: Duration,
    waiting_since: Option<Instant>,
    /// If armed, set for no later than the limit can run out. Progress does not move it, so a busy
    /// connection sets it once in a while rather than for each request.
    alarm: Pin<&'a mut Sleep>,
    armed_for: Option<Wait>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Wait {
    Input,
    Room,
}

impl<'a, Io: AsyncRead + Unpin> Watchdog<'a, Io> {
    pub(crate) fn new(link: &'a Link<Io>, limit: Duration, alarm: Pin<&'a mut Sleep>) -> Self {
        Watchdog {
            link,
            limit,
            waiting_since: None,
            alarm,
            armed_for: None,
        }
    }

    /// Polls hyper's connection, and fails if the client has stopped reading or has left.
    pub(crate) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        connection: Pin<&mut impl Future<Output = Result<(), BoxError>>>,
    ) -> Poll<Result<(), BoxError>> {
        // Before hyper's turn, so that whatever arrived in time is seen, however long that takes.
        let due = (self
            .armed_for
            .take_if(|_| self.alarm.as_mut().poll(cx).is_ready()))
        .map(|_| Instant::now());
        {
            let mut state = self.link.lock();
            (state.awaits_input, state.awaits_room) = (false, false);
        }
        if let Poll::Ready(outcome) = connection.poll(cx) {
            return Poll::Ready(outcome);
        }

        let mut state = self.link.lock();
        let wait = match (state.awaits_room, state.awaits_input) {
            (true, _) => Wait::Room,
            (false, true) if !state.is_http2() => Wait::Input,
            (false, awaits_input) => {
                self.waiting_since = None;
                if awaits_input || state.is_http2() {
                    return Poll::Pending;
                }
                return state.poll_hang_up(cx).map(|error| Err(error.into()));
            }
        };
        let since = *self.waiting_since.get_or_insert_with(Instant::now);
        if self.armed_for >= Some(wait) {
            return Poll::Pending;
        }
        if due.is_some() {
            state.check_delivery();
        }
        let mut deadline = since.max(state.last_input).max(state.last_output) + self.limit;
        if due.is_some_and(|now| deadline <= now) {
            if wait == Wait::Room {
                let cause = "the client has stopped reading";
                return Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, cause).into()));
            }
            // The error goes to whoever reads the body, who may still want to answer.
            state.input_timed_out = true;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        if wait == Wait::Room {
            deadline = deadline.min(Instant::now() + self.limit / LOOKS);
        }
        self.armed_for = Some(wait);
        self.alarm.as_mut().reset(deadline);
        if self.alarm.as_mut().poll(cx).is_ready() {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

/// hyper's timer for one connection. Its sleeps do not end within `limit` of the client's progress.
pub(crate) struct PatientTimer<Io> {
    pub(crate) link: Link<Io>,
    pub(crate) limit: Duration,
}

impl<Io: Send + 'static> rt::Timer for PatientTimer<Io> {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        self.sleep_until(self.now() + duration)
    }

    fn sleep_until(&self, deadline: std::time::Instant) -> Pin<Box<dyn rt::Sleep>> {
        self.link.lock().may_be_in_body = false;
        Box::pin(PatientSleep {
            sleep: Timer.sleep_until(deadline),
            link: self.link.clone(),
            limit: self.limit,
        })
    }

    fn now(&self) -> std::time::Instant {
        Timer.now()
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn rt::Sleep>>, deadline: std::time::Instant) {
        // On HTTP/1 hyper sets its timer just when it begins to wait for a head.
        self.link.lock().may_be_in_body = false;
        match sleep.as_mut().downcast_mut_pin::<PatientSleep<Io>>() {
            Some(ours) => Timer.reset(&mut ours.get_mut().sleep, deadline),
            None => *sleep = self.sleep_until(deadline),
        }
    }
}

struct PatientSleep<Io> {
    sleep: Pin<Box<dyn rt::Sleep>>,
    link: Link<Io>,
    limit: Duration,
}

impl<Io> Future for PatientSleep<Io> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            ready!(self.sleep.as_mut().poll(cx));
            let mut state = self.link.lock();
            state.check_delivery();
            let progress = match state.is_http2() {
                true => state.last_output.max(state.last_input),
                false => state.last_output,
            };
            drop(state);
            let deadline = progress + self.limit;
            if deadline <= time::Instant::now() {
                return Poll::Ready(());
            }
            rt::Timer::reset(&Timer, &mut self.sleep, deadline.into_std());
        }
    }
}

impl<Io: Send> rt::Sleep for PatientSleep<Io> {}
