//! Steps on channels and locks. Tasks race for them, give up waits at random, and check
//! by counting. Shutdown may drop any of them in the middle of a wait.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;

use fastrand::Rng;
use filch::sync::broadcast::error::RecvError;
use filch::sync::{
    Barrier, Mutex, Notify, OnceCell, RwLock, Semaphore, SetOnce, broadcast, mpsc, oneshot, watch,
};
use filch::task::yield_now;

use crate::ledger::{Kind, Token, probe};
use crate::outsiders;
use crate::program::Program;

/// Runs `count` tasks, each with its number, and adds up what they return.
async fn crowd<F>(
    program: &mut Program,
    count: usize,
    mut task: impl FnMut(usize, Rng) -> F,
) -> Option<usize>
where
    F: Future<Output = usize> + Send + 'static,
{
    let tasks: Vec<_> = (0..count)
        .map(|number| probe(Kind::Future, task(number, program.rng.fork())))
        .map(|task| program.round.handle.spawn(task))
        .collect();
    let mut sum = 0;
    for task in tasks {
        sum += program.round.output(task.await)?;
    }
    Some(sum)
}

/// One time in four, drops `future` after a few polls that did not wait for a wake.
async fn maybe<F: Future>(rng: &mut Rng, future: F) -> Option<F::Output> {
    if rng.u8(..4) != 0 {
        return Some(future.await);
    }
    let mut future = pin!(future);
    for _ in 0..rng.u8(1..4) {
        if let Poll::Ready(output) = poll_fn(|cx| Poll::Ready(future.as_mut().poll(cx))).await {
            return Some(output);
        }
        yield_now().await;
    }
    None
}

async fn dawdle(rng: &mut Rng) {
    if rng.u8(..4) == 0 {
        yield_now().await;
    }
}

/// How many tasks, and how many operations for each.
fn size(program: &mut Program, fuel: usize) -> (usize, usize) {
    let tasks = program.up_to(fuel.min(80));
    (tasks, program.up_to(fuel.div_ceil(tasks).min(200)))
}

pub(crate) async fn locks(program: &mut Program, fuel: usize) -> Option<()> {
    const PERMITS: usize = 5;
    let (tasks, each) = size(program, fuel);
    let shared = Arc::new((
        Mutex::new(0),
        RwLock::new([0, 0]),
        Semaphore::new(PERMITS),
        AtomicUsize::new(0),
    ));
    let task = |_, mut rng: Rng| {
        let shared = shared.clone();
        async move {
            let ((mutex, lock, semaphore, in_use), rng, mut added) = (&*shared, &mut rng, 0);
            for _ in 0..each {
                if let Some(mut count) = maybe(rng, mutex.lock()).await {
                    let before = *count;
                    dawdle(rng).await;
                    *count = before + 1;
                    added += 1;
                }
                let mut read = maybe(rng, lock.read()).await.filter(|_| rng.bool());
                if read.is_none()
                    && let Some(mut pair) = maybe(rng, lock.write()).await
                {
                    let before = pair[0];
                    dawdle(rng).await;
                    pair[0] = before + 1;
                    pair[1] += 1;
                    read = Some(pair.downgrade());
                }
                dawdle(rng).await;

                assert!(read.is_none_or(|pair| pair[0] == pair[1]));
                let wanted = rng.usize(..=PERMITS);
                if let Some(_permits) = maybe(rng, semaphore.acquire_many(wanted as u32)).await {
                    assert!(in_use.fetch_add(wanted, Relaxed) + wanted <= PERMITS);
                    let _leaving = OnDrop(|| _ = in_use.fetch_sub(wanted, Relaxed));
                    dawdle(rng).await;
                }
            }
            added
        }
    };
    let added = crowd(program, tasks, task).await?;
    assert_eq!(*shared.0.try_lock().unwrap(), added);
    assert!(shared.1.try_write().is_ok() && shared.2.available_permits() == PERMITS);
    Some(())
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Clients ask an actor, which may close its mailbox early. Whatever was sent is answered, in order.
pub(crate) async fn actor(program: &mut Program, fuel: usize) -> Option<()> {
    let (clients, each) = size(program, fuel);
    let (mailbox, mut requests) =
        mpsc::channel::<(usize, usize, oneshot::Sender<Token>)>(program.up_to(40));
    let (mut rng, close_after) = (program.rng.fork(), program.rng.usize(..3 * clients * each));
    let actor = program.round.handle.spawn(probe(Kind::Future, async move {
        let (mut next, mut served, mut batch) = (vec![0; clients], 0, Vec::new());
        loop {
            let limit = rng.usize(1..8);
            if maybe(&mut rng, requests.recv_many(&mut batch, limit)).await == Some(0) {
                return served;
            }
            for (client, number, reply) in batch.drain(..) {
                assert_eq!(std::mem::replace(&mut next[client], number + 1), number);
                served += 1;
                _ = reply.send(Token::new(Kind::Output));
            }
            if served >= close_after {
                requests.close();
            }
        }
    }));
    let round = program.round.clone();
    let client = move |client, mut rng: Rng| {
        let (mailbox, round) = (mailbox.clone(), round.clone());
        async move {
            let mut sent = 0;
            for _ in 0..each {
                let (reply, answer) = oneshot::channel();
                let request = (client, sent, reply);
                let outcome = match rng.bool() {
                    true => maybe(&mut rng, mailbox.send(request))
                        .await
                        .map(|sent| sent.is_ok()),
                    false => maybe(&mut rng, mailbox.reserve())
                        .await
                        .map(|room| room.map(|room| room.send(request)).is_ok()),
                };
                match outcome {
                    Some(true) => sent += 1,
                    Some(false) => mailbox.closed().await,
                    None => {}
                }
                if outcome == Some(true)
                    && let Some(answer) = maybe(&mut rng, answer).await
                {
                    round.unless_closing(answer);
                }
            }
            sent
        }
    };
    let sent = crowd(program, clients, client).await?;
    assert_eq!(program.round.output(actor.await)?, sent);
    Some(())
}

/// An outsider counts on a `broadcast` and a `watch`. Each listener accounts for every number.
pub(crate) async fn fan_out(program: &mut Program, fuel: usize) -> Option<()> {
    let (listeners, count) = size(program, fuel);
    let (all, latest) = (
        broadcast::Sender::new(program.up_to(16)),
        watch::Sender::new(0),
    );
    let mut receivers: Vec<_> = (0..listeners)
        .map(|_| (all.subscribe(), latest.subscribe()))
        .collect();
    outsiders::send(&mut program.rng, move || {
        for number in 0..count {
            _ = all.send((number, Arc::new(Token::new(Kind::Output))));
            latest.send_replace(number + 1);
        }
    });
    let listener = move |_, mut rng: Rng| {
        let (mut all, mut latest) = receivers.pop().unwrap();
        async move {
            let mut next = 0;
            loop {
                match maybe(&mut rng, all.recv()).await {
                    Some(Ok((number, _))) => {
                        assert_eq!(std::mem::replace(&mut next, number + 1), number)
                    }
                    Some(Err(RecvError::Lagged(missed))) => next += missed as usize,
                    Some(Err(RecvError::Closed)) => break,
                    None => {}
                }
                assert!(latest.wait_for(|latest| *latest >= next).await.is_ok());
            }
            while latest.changed().await.is_ok() {}
            assert_eq!(*latest.borrow(), count);
            next
        }
    };
    assert_eq!(
        crowd(program, listeners, listener).await?,
        listeners * count
    );
    Some(())
}

/// Tasks agree on a value, then in each lap pass one turn around and meet at a barrier.
pub(crate) async fn meeting(program: &mut Program, fuel: usize) -> Option<()> {
    let (tasks, laps) = size(program, fuel);
    let shared = Arc::new((
        OnceCell::new(),
        SetOnce::new(),
        Notify::new(),
        Barrier::new(tasks),
    ));
    let has_turn = Arc::new(AtomicUsize::new(0));
    shared.2.notify_one();
    let task = |number, mut rng: Rng| {
        let (shared, has_turn) = (shared.clone(), has_turn.clone());
        async move {
            let ((cell, chosen, turn, barrier), rng, mut led) = (&*shared, &mut rng, 0);
            let volunteer = async || {
                yield_now().await;
                number
            };
            while maybe(rng, cell.get_or_init(volunteer)).await.is_none() {}
            if cell.get() == Some(&number) {
                chosen.set(number).unwrap();
            }
            assert_eq!(Some(chosen.wait().await), cell.get());
            for _ in 0..laps {
                while maybe(rng, turn.notified()).await.is_none() {}
                assert_eq!(has_turn.fetch_add(1, Relaxed), 0);
                dawdle(rng).await;
                has_turn.store(0, Relaxed);
                turn.notify_one();
                led += usize::from(barrier.wait().await.is_leader());
            }
            led
        }
    };
    assert_eq!(crowd(program, tasks, task).await?, laps);
    Some(())
}
