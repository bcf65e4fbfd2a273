//! Steps that wait to be woken: by themselves, other tasks, other threads and timers.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use filch::sync::{mpsc, oneshot};
use filch::time::{self, Instant};

use crate::ledger::{Kind, probe};
use crate::program::Program;
use crate::{outsiders, tasks};

pub(crate) async fn yields(program: &mut Program, fuel: usize) -> Option<()> {
    for _ in 0..program.up_to(fuel.min(1_000)) {
        filch::task::yield_now().await;
    }
    Some(())
}

/// Outsiders count and wake, all at once, so that wakes merge and meet polls. The last count must be seen.
pub(crate) async fn from_outsiders(program: &mut Program, fuel: usize) -> Option<()> {
    let (threads, each) = (program.up_to(3), program.up_to(fuel.min(200)));
    let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    // Ordering: none, since it is the wake that has to publish the count.
    let count = Arc::new(AtomicUsize::new(0));
    for _ in 0..threads {
        let (waker, count) = (waker.clone(), count.clone());
        outsiders::send(&mut program.rng, move || {
            for _ in 1..each {
                count.fetch_add(1, Relaxed);
                waker.wake_by_ref();
            }
            count.fetch_add(1, Relaxed);
            waker.wake();
        });
    }
    poll_fn(|_| match count.load(Relaxed) == threads * each {
        true => Poll::Ready(Some(())),
        false => Poll::Pending,
    })
    .await
}

pub(crate) async fn spawn_from_outsider(program: &mut Program, fuel: usize) -> Option<()> {
    let (mut theirs, count) = (program.fork(), program.up_to(fuel.min(100)));
    let (done, is_done) = oneshot::channel();
    outsiders::send(&mut program.rng, move || {
        trickle(&mut theirs, count);
        _ = done.send(());
    });
    is_done.await.ok()
}

/// From outside the runtime, spawns one task at a time, each about when the worker that ran the last
/// one gives up searching and lies down.
pub(crate) fn trickle(Program { round, rng }: &mut Program, count: usize) {
    /// Twice as long as a worker searches.
    const SPAN: Duration = Duration::from_micros(20);
    let spin = |duration, is_over: &dyn Fn() -> bool| {
        let start = std::time::Instant::now();
        while start.elapsed() < duration && !is_over() {}
    };
    for number in 0..count {
        let task = round.handle.spawn(tasks::leaf(number));
        // Being woken would take so long that the worker was always asleep.
        spin(SPAN * 2, &|| task.is_finished());
        if let Some(output) = round.output(task.join()) {
            output.check(number);
        }
        spin(SPAN.mul_f32(rng.f32()), &|| false);
    }
}

/// Two tasks wake each other.
pub(crate) async fn ping_pong(program: &mut Program, fuel: usize) -> Option<()> {
    let ((ping, mut pings), (pong, mut pongs)) = (mpsc::channel(1), mpsc::channel(1));
    filch::spawn(probe(Kind::Future, async move {
        while let Some(number) = pings.recv().await
            && pong.send(number).await.is_ok()
        {}
    }));
    for number in 0..program.up_to(fuel.min(2_000)) {
        program.round.unless_closing(ping.send(number).await)?;
        let reply = pongs.recv().await.ok_or("no reply");
        assert_eq!(program.round.unless_closing(reply)?, number);
    }
    Some(())
}

/// Sleeps, perhaps on a timer that another task armed for much later.
pub(crate) async fn sleep(program: &mut Program, _fuel: usize) -> Option<()> {
    let deadline = Instant::now() + moment(program);
    let mut sleep = Box::pin(time::sleep_until(deadline));
    if program.rng.bool() {
        let arm = probe(Kind::Future, async {
            let mut sleep = Box::pin(time::sleep(Duration::from_secs(3_600)));
            assert!(futures::poll!(&mut sleep).is_pending());
            Some(sleep)
        });
        sleep = program.round.output(filch::spawn(arm).await)??;
        sleep.as_mut().reset(deadline);
    }
    sleep.await;
    assert!(Instant::now() >= deadline, "a timer fired early");
    Some(())
}

/// Races a task against a timer, and has another timer win.
pub(crate) async fn timeout(program: &mut Program, fuel: usize) -> Option<()> {
    for number in 0..program.up_to(fuel.min(200)) {
        let mut task = pin!(filch::spawn(tasks::leaf(number)));
        let result = match time::timeout(moment(program), &mut task).await {
            Ok(result) => result,
            Err(_) => task.await,
        };
        program.round.output(result)?.check(number);
    }
    let (start, duration) = (Instant::now(), moment(program));
    time::timeout(duration, pending::<()>()).await.unwrap_err();
    assert!(start.elapsed() >= duration, "a timer fired early");
    Some(())
}

/// Up to two of the sentinel's ticks.
pub(crate) fn moment(program: &mut Program) -> Duration {
    Duration::from_micros(program.up_to(2_000) as u64 - 1)
}
