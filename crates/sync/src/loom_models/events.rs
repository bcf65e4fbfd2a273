//! The event, and the types on it.

use super::*;
use crate::broadcast::error::RecvError;
use crate::{Barrier, SetOnce, broadcast, watch};

#[test]
fn changes_and_closing_against_a_watcher() {
    model(|| {
        let (sender, mut receiver) = watch::channel(0);
        let sender = thread::spawn(move || (1..=2).for_each(|value| sender.send(value).unwrap()));
        let mut last = 0;
        while block_on(receiver.changed()).is_ok() {
            let value = *receiver.borrow_and_update();
            assert!(value > last, "a change was reported twice");
            last = value;
        }
        assert_eq!(last, 2);
        sender.join().unwrap();
    });
}

#[test]
fn a_change_in_batches_against_cancelling_and_waiting_again() {
    model(|| {
        let (sender, receiver) = watch::channel(0);
        let [mut a, mut b, mut c] = [(); 3].map(|()| receiver.clone());
        let (first, cancelled) = (Waiting::new(a.changed()), Waiting::new(b.changed()));
        let last = Waiting::new(c.changed());
        let changer = beside(&sender, |sender| sender.send(1).unwrap());
        drop(cancelled);
        first.finish().unwrap();
        let again = Waiting::new(a.changed());
        changer.join().unwrap();
        last.finish().unwrap();
        sender.send(2).unwrap();
        again.finish().unwrap();
    });
}

#[test]
fn the_last_watchers_against_closed() {
    model(|| {
        let (sender, receiver) = watch::channel(0);
        let other = beside(&receiver, drop);
        let last = thread::spawn(move || drop(receiver));
        block_on(sender.closed());
        other.join().unwrap();
        last.join().unwrap();
    });
}

#[test]
fn two_rounds_of_a_barrier() {
    model(|| {
        let barrier = Arc::new(Barrier::new(2));
        let twice = |barrier: Arc<Barrier>| [(); 2].map(|()| block_on(barrier.wait()).is_leader());
        let other = beside(&barrier, twice);
        let own = twice(barrier);
        assert_eq!(own.map(|is_leader| !is_leader), other.join().unwrap());
    });
}

#[test]
fn two_setters_against_a_waiter() {
    model(|| {
        let cell = Arc::new(SetOnce::new());
        let setters = [1, 2].map(|value| beside(&cell, move |cell| cell.set(value).is_ok()));
        let value = *block_on(cell.wait());
        let was_set = setters.map(|setter| setter.join().unwrap());
        assert_eq!(was_set, [value == 1, value == 2]);
    });
}

#[test]
fn overwriting_and_closing_against_a_broadcast_receiver() {
    model(|| {
        let (sender, mut receiver) = broadcast::channel(1);
        let sender = thread::spawn(move || (0..3).for_each(|n| assert!(sender.send(n).is_ok())));
        let mut expected = 0;
        loop {
            match block_on(receiver.recv()) {
                Ok(n) => assert_eq!(std::mem::replace(&mut expected, n + 1), n),
                Err(RecvError::Lagged(missed)) => {
                    assert_ne!(missed, 0);
                    expected += missed;
                }
                Err(RecvError::Closed) => break,
            }
        }
        assert_eq!(expected, 3);
        sender.join().unwrap();
    });
}

#[test]
fn a_broadcast_against_receivers_that_come_and_go() {
    model(|| {
        let (sender, mut stayer) = broadcast::channel(1);
        let message = Arc::new(());
        sender.send(message.clone()).unwrap();
        let second = message.clone();
        let other = beside(&sender, |sender| sender.send(second).unwrap());
        drop(sender.subscribe());
        other.join().unwrap();
        assert_eq!(block_on(stayer.recv()), Err(RecvError::Lagged(1)));
        block_on(stayer.recv()).unwrap();
        assert_eq!((sender.len(), Arc::strong_count(&message)), (0, 1));
    });
}
