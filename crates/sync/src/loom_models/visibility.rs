//! Whoever learns of an event without being woken sees what was written before it.

use super::*;
use crate::{Notify, Semaphore, TryAcquireError, mpsc, oneshot};

/// One thread writes and then calls `announce`. The other reads, if `has_heard` says so.
fn publishes<A: 'static, H: 'static>(
    set_up: fn() -> (A, H),
    announce: fn(A),
    has_heard: fn(&mut H) -> bool,
) {
    model(move || {
        let ((announcer, mut hearer), data) = (set_up(), Arc::new(data()));
        let writer = beside(&data, move |data| {
            data.set(1);
            announce(announcer);
        });
        thread::yield_now();
        if has_heard(&mut hearer) {
            assert_eq!(data.get(), 1);
        }
        writer.join().unwrap();
    });
}

fn empty_semaphore() -> (Arc<Semaphore>, Arc<Semaphore>) {
    let semaphore = Arc::new(Semaphore::new(0));
    (semaphore.clone(), semaphore)
}

#[test]
fn closing_against_is_closed() {
    publishes(empty_semaphore, |it| it.close(), |it| it.is_closed());
}

#[test]
fn closing_against_try_acquire() {
    publishes(
        empty_semaphore,
        |it| it.close(),
        |it| matches!(it.try_acquire(), Err(TryAcquireError::Closed)),
    );
}

#[test]
fn a_new_permit_against_a_first_poll() {
    publishes(
        empty_semaphore,
        |it| it.add_permits(1),
        |it| poll(pin!(it.acquire())).is_ready(),
    );
}

/// The waiter that left has left its flag, so the permit is stored under the lock and taken without it.
#[test]
fn notify_one_after_a_cancelled_wait_against_a_first_poll() {
    let set_up = || {
        let notify = Arc::new(Notify::new());
        drop(Waiting::new(notify.notified()));
        (notify.clone(), notify)
    };
    publishes(
        set_up,
        |it| it.notify_one(),
        |it| poll(pin!(it.notified())).is_ready(),
    );
}

#[test]
fn notify_waiters_against_a_poll_that_no_wake_caused() {
    for was_polled in [false, true] {
        model(move || {
            let shared = Arc::new((Notify::new(), data()));
            let mut notified = pin!(shared.0.notified());
            if was_polled {
                assert!(poll(notified.as_mut()).is_pending());
            }
            let notifier = beside(&shared, |shared| {
                shared.1.set(1);
                shared.0.notify_waiters();
            });
            thread::yield_now();
            if poll(notified).is_ready() {
                assert_eq!(shared.1.get(), 1);
            }
            notifier.join().unwrap();
        });
    }
}

#[test]
fn the_last_sender_against_the_count_of_senders() {
    publishes(
        || mpsc::channel::<()>(1),
        drop,
        |receiver| receiver.sender_strong_count() == 0,
    );
}

#[test]
fn closing_a_oneshot_against_each_way_to_learn_of_it() {
    type Sender = Option<oneshot::Sender<()>>;
    fn set_up() -> (oneshot::Receiver<()>, Sender) {
        let (sender, receiver) = oneshot::channel();
        (receiver, Some(sender))
    }
    let ways: [fn(&mut Sender) -> bool; 4] = [
        |it| it.as_ref().unwrap().is_closed(),
        |it| it.take().unwrap().send(()).is_err(),
        |it| poll(pin!(it.as_mut().unwrap().closed())).is_ready(),
        |it| {
            let mut closed = pin!(it.as_mut().unwrap().closed());
            poll(closed.as_mut()).is_ready() || Task::new().poll(closed).is_ready()
        },
    ];
    for has_heard in ways {
        publishes(set_up, |mut it| it.close(), has_heard);
    }
}

#[test]
fn a_oneshot_send_against_is_empty() {
    publishes(oneshot::channel, |it| _ = it.send(()), |it| !it.is_empty());
}
