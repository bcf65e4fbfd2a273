//! `Notify`.

use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicBool;

use super::*;
use crate::Notify;

#[test]
fn notify_one_against_waiting() {
    model(|| {
        let shared = Arc::new((Notify::new(), data()));
        let notifier = beside(&shared, |shared| {
            shared.1.set(1);
            shared.0.notify_one();
        });
        block_on(shared.0.notified());
        assert_eq!(shared.1.get(), 1);
        notifier.join().unwrap();
        assert!(poll(pin!(shared.0.notified())).is_pending());
    });
}

#[test]
fn notify_one_against_cancelling() {
    model(|| {
        let notify = Arc::new(Notify::new());
        let first = Waiting::new(notify.notified());
        let notifier = beside(&notify, |notify| notify.notify_one());
        drop(first);
        block_on(notify.notified());
        notifier.join().unwrap();
    });
}

#[test]
fn notify_waiters_against_a_first_poll() {
    model(|| {
        let notify = Arc::new(Notify::new());
        let notified = notify.clone().notified_owned();
        let waiter = thread::spawn(move || block_on(notified));
        notify.notify_waiters();
        waiter.join().unwrap();
    });
}

#[test]
fn notify_waiters_in_batches_takes_effect_at_once() {
    model(|| {
        let notify = Arc::new(Notify::new());
        let [first, _second, mut third] = [(); 3].map(|()| Waiting::new(notify.notified()));
        let notifier = beside(&notify, |notify| notify.notify_waiters());
        first.finish();
        assert!(poll(third.1.as_mut()).is_ready());
        let mut late = Waiting::new(notify.notified());
        notifier.join().unwrap();
        assert!(poll(late.1.as_mut()).is_pending());
    });
}

#[test]
fn notify_one_between_the_batches_of_notify_waiters() {
    model(|| {
        let notify = Arc::new(Notify::new());
        let [first, second, third] = [(); 3].map(|()| Waiting::new(notify.notified()));
        let notifier = beside(&notify, |notify| notify.notify_waiters());
        first.finish();
        notify.notify_one();
        second.finish();
        third.finish();
        notifier.join().unwrap();
        assert!(
            poll(pin!(notify.notified())).is_ready(),
            "the permit is lost"
        );
    });
}

/// Whoever takes the permit that two notifications share sees what came before both.
#[test]
fn a_second_notify_one_against_taking_the_permit() {
    model(|| {
        let shared = Arc::new((Notify::new(), AtomicBool::new(false)));
        shared.0.notify_one();
        let notifier = beside(&shared, |shared| {
            shared.1.store(true, Relaxed);
            shared.0.notify_one();
        });
        assert!(poll(pin!(shared.0.notified())).is_ready());
        let has_seen = shared.1.load(Relaxed);
        notifier.join().unwrap();
        assert!(has_seen || poll(pin!(shared.0.notified())).is_ready());
    });
}

/// The usual way to wait for a condition: make the future, look, and then wait.
#[test]
fn notify_waiters_against_making_the_future() {
    model(|| {
        let shared = Arc::new((Notify::new(), AtomicBool::new(false)));
        let waiter = beside(&shared, |shared| {
            let notified = shared.0.notified();
            if !shared.1.load(Relaxed) {
                block_on(notified);
            }
        });
        shared.1.store(true, Relaxed);
        shared.0.notify_waiters();
        waiter.join().unwrap();
    });
}
