//! Waits on channels in a build that has no runtime.

use tokio::sync::mpsc;

fn main() {
    // With room for one message, each side has to wait for the other many times.
    let (sender, mut receiver) = mpsc::channel(1);
    std::thread::spawn(move || (0..1000).try_for_each(|number| sender.blocking_send(number)));
    assert!(std::iter::from_fn(|| receiver.blocking_recv()).eq(0..1000));
}
