//! The program that runs under Node.js.

use std::sync::Arc;

use tokio::sync::{Mutex, mpsc};

/// Has one task send each square up to that of `last`, and another add them up.
// SAFETY: nothing else in the module has this name.
#[unsafe(no_mangle)]
extern "C" fn sum_of_squares(last: u32) -> u32 {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(async {
        let (sender, mut receiver) = mpsc::channel(4);
        let total = Arc::new(Mutex::new(0));
        let producer = tokio::spawn(async move {
            for number in 1..=last {
                sender.send(number * number).await.unwrap();
            }
        });
        let sum = total.clone();
        let consumer = tokio::spawn(async move {
            loop {
                tokio::select! {
                    Some(square) = receiver.recv() => *sum.lock().await += square,
                    else => break,
                }
            }
        });
        let (produced, consumed) = tokio::join!(producer, consumer);
        produced.and(consumed).unwrap();
        *total.lock().await
    })
}
