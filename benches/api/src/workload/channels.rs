//! Channels: making them, using them between tasks, and streaming between threads and runtimes.

use std::hint::black_box;
use std::thread;

use anyhow::Result;
use tokio::sync::{broadcast, mpsc, oneshot, watch};

use super::Place::{CurrentThread, Main, Task};
use super::{Rows, current_thread, join, sum_below, sum_of_tasks};
use crate::sample::{Sample, Stopwatch};

/// Makes `$count` channels, and has `$pass` send a number through each.
macro_rules! make {
    ($count:expr, $channel:expr, |$sender:ident, $receiver:pat_param, $number:ident| $pass:expr) => {
        || async {
            let watch = Stopwatch::start();
            for $number in 0..$count as u64 {
                let ($sender, $receiver) = black_box($channel);
                assert_eq!($pass, $number);
            }
            Ok(watch.stop())
        }
    };
}

pub(super) fn add(rows: &mut Rows) {
    rows.area = "channels";
    let oneshots = make!(600_000, oneshot::channel(), |sender, receiver, number| {
        assert!(sender.send(number).is_ok());
        receiver.await?
    });
    let queues = make!(
        150_000,
        mpsc::channel(1024),
        |sender, mut receiver, number| {
            sender.try_send(number)?;
            receiver.try_recv()?
        }
    );
    let broadcasts = make!(
        25_000,
        broadcast::channel(1024),
        |sender, mut receiver, number| {
            sender.send(number)?;
            receiver.try_recv()?
        }
    );
    let watches = make!(150_000, watch::channel(0), |sender, receiver, number| {
        sender.send(number)?;
        *receiver.borrow()
    });
    rows.add("make_oneshot", &[Task], oneshots);
    rows.add("make_mpsc", &[Task], queues);
    rows.add("make_broadcast", &[Task], broadcasts);
    rows.add("make_watch", &[Task], watches);
    rows.add("mpsc_of_1", &[Task], || bounded(1, 1, 100_000));
    rows.add("mpsc_of_1024", &[Task, Main, CurrentThread], || {
        bounded(1024, 1, 300_000)
    });
    rows.add("mpsc_from_16_tasks", &[Task], || bounded(64, 16, 12_000));
    rows.add("unbounded_recv_many", &[Task], || unbounded(800_000));
    rows.add("ask_an_actor", &[Task, CurrentThread], || {
        ask_an_actor(100_000)
    });
    rows.add("broadcast_to_8", &[Task], || broadcast_to_8(60_000));
    rows.add("watch_round_trips", &[Task], || watch_round_trips(60_000));

    rows.area = "streams";
    rows.add("thread_to_task", &[Task], || thread_to_task(200_000));
    rows.add("task_to_thread", &[Task], || task_to_thread(200_000));
    rows.add("between_runtimes", &[CurrentThread], || {
        between_runtimes(200_000)
    });
    rows.add_plain("between_threads", || between_threads(200_000));
    rows.add("two_computing_stages", &[Task], || {
        two_computing_stages(600)
    });
}

async fn send_all(sender: mpsc::Sender<u64>, count: u64) -> Result<u64> {
    for number in 0..count {
        sender.send(number).await?;
    }
    Ok(count)
}

async fn receive_all(mut receiver: mpsc::Receiver<u64>) -> u64 {
    let mut sum = 0;
    while let Some(number) = receiver.recv().await {
        sum += number;
    }
    sum
}

fn send_all_blocking(sender: mpsc::Sender<u64>, count: u64) -> Result<()> {
    Ok((0..count).try_for_each(|number| sender.blocking_send(number))?)
}

fn receive_all_blocking(mut receiver: mpsc::Receiver<u64>) -> u64 {
    std::iter::from_fn(|| receiver.blocking_recv()).sum()
}

/// Each of `senders` sends `count` numbers.
async fn bounded(capacity: usize, senders: u64, count: u64) -> Result<Sample> {
    let ((sender, receiver), watch) = (mpsc::channel(capacity), Stopwatch::start());
    for sender in vec![sender; senders as usize] {
        tokio::spawn(send_all(sender, count));
    }
    assert_eq!(receive_all(receiver).await, senders * sum_below(count));
    Ok(watch.stop())
}

async fn unbounded(count: u64) -> Result<Sample> {
    let ((sender, mut receiver), watch) = (mpsc::unbounded_channel(), Stopwatch::start());
    tokio::spawn(async move { (0..count).try_for_each(|number| sender.send(number)) });
    let (mut batch, mut sum) = (Vec::new(), 0);
    while receiver.recv_many(&mut batch, 64).await > 0 {
        sum += batch.drain(..).sum::<u64>();
    }
    assert_eq!(sum, sum_below(count));
    Ok(watch.stop())
}

async fn ask_an_actor(count: u64) -> Result<Sample> {
    let (actor, mut questions) = mpsc::channel::<(u64, oneshot::Sender<u64>)>(32);
    tokio::spawn(async move {
        while let Some((number, reply)) = questions.recv().await {
            let _ = reply.send(number + 1);
        }
    });
    let watch = Stopwatch::start();
    for number in 0..count {
        let (reply, answer) = oneshot::channel();
        actor.send((number, reply)).await?;
        assert_eq!(answer.await?, number + 1);
    }
    Ok(watch.stop())
}

async fn broadcast_to_8(count: u64) -> Result<Sample> {
    let sender = broadcast::Sender::new(count as usize);
    let mut receivers = Vec::from_iter((0..8).map(|_| sender.subscribe()));
    let listen = |_| {
        let mut receiver = receivers.pop().expect("there is one for each task");
        async move {
            let mut sum = 0;
            while let Ok(number) = receiver.recv().await {
                sum += number;
            }
            Ok(sum)
        }
    };
    let send = async move {
        for number in 0..count {
            sender.send(number)?;
            tokio::task::coop::consume_budget().await;
        }
        anyhow::Ok(())
    };
    let watch = Stopwatch::start();
    let (sum, ()) = tokio::try_join!(sum_of_tasks(8, listen), send)?;
    assert_eq!(sum, 8 * sum_below(count));
    Ok(watch.stop())
}

async fn watch_round_trips(count: u64) -> Result<Sample> {
    let ((ask, mut questions), (answer, mut answers)) = (watch::channel(0), watch::channel(0));
    tokio::spawn(async move {
        while questions.changed().await.is_ok() {
            answer.send_replace(*questions.borrow_and_update());
        }
    });
    let watch = Stopwatch::start();
    for number in 1..=count {
        ask.send(number)?;
        answers.changed().await?;
        assert_eq!(*answers.borrow_and_update(), number);
    }
    Ok(watch.stop())
}

async fn thread_to_task(count: u64) -> Result<Sample> {
    let ((sender, receiver), watch) = (mpsc::channel(1024), Stopwatch::start());
    thread::spawn(move || send_all_blocking(sender, count));
    assert_eq!(receive_all(receiver).await, sum_below(count));
    Ok(watch.stop())
}

async fn task_to_thread(count: u64) -> Result<Sample> {
    let ((sender, receiver), watch) = (mpsc::channel(1024), Stopwatch::start());
    let sum = thread::spawn(move || receive_all_blocking(receiver));
    send_all(sender, count).await?;
    assert_eq!(join(sum), sum_below(count));
    Ok(watch.stop())
}

async fn between_runtimes(count: u64) -> Result<Sample> {
    let ((sender, receiver), watch) = (mpsc::channel(1024), Stopwatch::start());
    thread::spawn(move || current_thread().block_on(send_all(sender, count)));
    assert_eq!(receive_all(receiver).await, sum_below(count));
    Ok(watch.stop())
}

fn between_threads(count: u64) -> Result<Sample> {
    let ((sender, receiver), watch) = (mpsc::channel(1024), Stopwatch::start());
    thread::spawn(move || send_all_blocking(sender, count));
    assert_eq!(receive_all_blocking(receiver), sum_below(count));
    Ok(watch.stop())
}

async fn two_computing_stages(count: u64) -> Result<Sample> {
    /// Returns `number`, after some 50 µs.
    fn compute(number: u64) -> u64 {
        black_box((0..40_000).fold(number, |state, step| black_box(state ^ step).rotate_left(7)));
        number
    }

    let ((sender, mut receiver), watch) = (mpsc::channel(16), Stopwatch::start());
    tokio::spawn(async move {
        for number in 0..count {
            sender.send(compute(number)).await?;
        }
        anyhow::Ok(())
    });
    let mut sum = 0;
    while let Some(number) = receiver.recv().await {
        sum += compute(number);
    }
    assert_eq!(sum, sum_below(count));
    Ok(watch.stop())
}
