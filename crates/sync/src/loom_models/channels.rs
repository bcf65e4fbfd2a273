//! `mpsc` and `oneshot`.

use super::*;
use crate::{mpsc, oneshot};

fn drain<T>(receiver: &mut mpsc::Receiver<T>) -> Vec<T> {
    std::iter::from_fn(|| block_on(receiver.recv())).collect()
}

#[test]
fn two_senders_against_the_receiver_of_a_full_channel() {
    model(|| {
        let (sender, mut receiver) = mpsc::channel(1);
        let senders =
            [1, 2].map(|n| beside(&sender, move |sender| block_on(sender.send(n)).unwrap()));
        drop(sender);
        assert_eq!(drain(&mut receiver).iter().sum::<u32>(), 3);
        senders
            .into_iter()
            .for_each(|sender| sender.join().unwrap());
    });
}

#[test]
fn room_against_cancelling_a_send() {
    model(|| {
        let (sender, mut receiver) = mpsc::channel(1);
        sender.try_send(0).unwrap();
        let (cancelled, next) = (Waiting::new(sender.send(1)), Waiting::new(sender.send(2)));
        let receiver = thread::spawn(move || drain(&mut receiver));
        drop(cancelled);
        next.finish().unwrap();
        drop(sender);
        assert_eq!(receiver.join().unwrap(), [0, 2]);
    });
}

#[test]
fn closing_against_a_send_and_a_permit() {
    model(|| {
        let (sender, mut receiver) = mpsc::channel(1);
        let permit = sender.clone().try_reserve_owned().unwrap();
        let holder = thread::spawn(move || drop(permit));
        let other = beside(&sender, |sender| block_on(sender.send(1)).is_ok());
        receiver.close();
        let received = drain(&mut receiver);
        assert_eq!(received.len(), usize::from(other.join().unwrap()));
        holder.join().unwrap();
    });
}

#[test]
fn dropping_the_receiver_against_a_send_and_closed() {
    model(|| {
        let (sender, receiver) = mpsc::channel(1);
        let message = Arc::new(());
        let receiver = thread::spawn(move || drop(receiver));
        while block_on(sender.send(message.clone())).is_ok() {}
        block_on(sender.closed());
        receiver.join().unwrap();
        assert_eq!(Arc::strong_count(&message), 1);
    });
}

#[test]
fn an_upgrade_against_the_last_sender() {
    model(|| {
        let (sender, mut receiver) = mpsc::channel(1);
        let upgrader = beside(&sender.downgrade(), |weak| {
            weak.upgrade().map(|sender| sender.try_send(1).unwrap())
        });
        drop(sender);
        let received = drain(&mut receiver);
        assert_eq!(received.len(), upgrader.join().unwrap().iter().len());
    });
}

#[test]
fn a_oneshot_send_or_drop_against_the_receiver() {
    for message in [Some(1), None] {
        model(move || {
            let (sender, mut receiver) = oneshot::channel();
            let sender = thread::spawn(move || message.map(|n| sender.send(n).unwrap()));
            // The second poll brings another waker.
            let received = match poll(Pin::new(&mut receiver)) {
                Poll::Ready(received) => received,
                Poll::Pending => block_on(receiver),
            };
            assert_eq!(received.ok(), message);
            sender.join().unwrap();
        });
    }
}

#[test]
fn closing_a_oneshot_against_a_send() {
    model(|| {
        let (sender, mut receiver) = oneshot::channel();
        let sender = thread::spawn(move || sender.send(1).is_ok());
        thread::yield_now();
        receiver.close();
        assert_eq!(receiver.try_recv().is_ok(), sender.join().unwrap());
    });
}

#[test]
fn dropping_a_oneshot_receiver_against_closed() {
    model(|| {
        let (mut sender, receiver) = oneshot::channel::<()>();
        let receiver = thread::spawn(move || drop(receiver));
        block_on(sender.closed());
        receiver.join().unwrap();
    });
}

#[test]
fn a_oneshot_message_against_a_change_of_waker() {
    model(|| {
        let (tx, rx) = oneshot::channel();
        let sender = thread::spawn(move || tx.send(Box::new(1)).unwrap());
        let mut rx = pin!(rx);
        let message = match poll(rx.as_mut()) {
            Poll::Ready(message) => message,
            Poll::Pending => block_on(rx),
        };
        assert_eq!(*message.unwrap(), 1);
        sender.join().unwrap();
    });
}

#[test]
fn both_ends_of_a_oneshot_wait_and_leave_and_nothing_is_kept() {
    for sends in [false, true] {
        model(move || {
            let (task, message) = (Task::new(), Arc::new(()));
            let (mut tx, rx) = oneshot::channel();
            let sender = beside(&(task.clone(), message.clone()), move |(task, message)| {
                _ = task.poll(pin!(tx.closed()));
                if sends {
                    _ = tx.send(message);
                }
            });
            _ = task.poll(pin!(rx));
            sender.join().unwrap();
            assert_eq!(
                (Arc::strong_count(&task), Arc::strong_count(&message)),
                (1, 1)
            );
        });
    }
}
