//! Threads that belong to no runtime: some run errands, and others compete for the CPUs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, mpsc};
use std::{array, hint, thread};

use fastrand::Rng;

use crate::ledger::{Kind, Token};

type Errand = (Box<dyn FnOnce() + Send>, Token);

static RUNNERS: LazyLock<[mpsc::Sender<Errand>; 3]> = LazyLock::new(|| {
    array::from_fn(|_| {
        let (sender, errands) = mpsc::channel::<Errand>();
        thread::spawn(|| errands.into_iter().for_each(|(errand, _token)| errand()));
        sender
    })
});

/// Starts the threads that run errands.
pub(crate) fn start() {
    LazyLock::force(&RUNNERS);
}

/// Has one of them run `errand`, which must not wait for another errand.
pub(crate) fn send(rng: &mut Rng, errand: impl FnOnce() + Send + 'static) {
    let runner = rng.choice(&*RUNNERS).unwrap();
    runner
        .send((Box::new(errand), Token::new(Kind::Job)))
        .unwrap();
}

/// Runs `body` while `threads` others spin, so that the runtime's threads are preempted anywhere.
pub(crate) fn under_load(threads: usize, body: impl FnOnce()) {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                // Ordering: none; the flag publishes nothing.
                while !is_over.load(Relaxed) {
                    hint::spin_loop();
                }
            });
        }
        body();
        is_over.store(true, Relaxed);
    });
}
