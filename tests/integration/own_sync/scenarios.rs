//! What can happen to each type in the oracle's sequences. The text is compiled once against each crate.

macro_rules! lock_scenarios {
    () => {
        pub(crate) fn semaphore(world: &mut World) {
            let semaphore = Arc::new(Semaphore::new(world.rng.usize(..5)));
            world.run(8, |world, action| {
                let (own, n) = (semaphore.clone(), world.rng.u32(..4));
                match action {
                    0 | 1 => world.spawn(async move |log| {
                        let permit = own.acquire_many(n).await;
                        log.note(
                            "acquire",
                            permit.as_ref().map(|permit| permit.num_permits()),
                        );
                        pause().await;
                    }),
                    2 => world.spawn(async move |log| {
                        let mut permit = own.acquire_many_owned(n).await;
                        let part = permit.as_mut().ok().and_then(|permit| permit.split(2));
                        log.note("split", (permit.is_ok(), part.is_some()));
                        pause().await;
                        if let (Ok(permit), Some(part)) = (&mut permit, part) {
                            permit.merge(part);
                            log.note("merge", permit.num_permits());
                        }
                    }),
                    3 => {
                        let permit = own.try_acquire_many_owned(n);
                        world.log.note(
                            "try",
                            permit.as_ref().map(drop).map_err(ToString::to_string),
                        );
                        world.spawn(async move |_| drop(permit));
                    }
                    4 => own.add_permits(n as usize),
                    5 => world.log.note("forget", own.forget_permits(n as usize)),
                    6 => world.log.note(
                        "forget one",
                        own.try_acquire().map(|permit| permit.forget()),
                    ),
                    _ if world.rarely() => own.close(),
                    _ => {}
                }
                world.log.note(
                    "state",
                    (semaphore.available_permits(), semaphore.is_closed()),
                );
            });
        }

        pub(crate) fn mutex(world: &mut World) {
            let mutex = Arc::new(Mutex::new((0, [0])));
            world.run(4, |world, action| {
                let own = mutex.clone();
                match action {
                    0 => world.spawn(async move |log| {
                        let mut guard = own.lock().await;
                        guard.0 += 1;
                        log.note("lock", &guard);
                        let guard = MutexGuard::try_map(guard, |_| None::<&mut ()>).unwrap_err();
                        let part = MutexGuard::map(guard, |pair| &mut pair.1);
                        let mut part =
                            MappedMutexGuard::try_map(part, |all| all.first_mut()).unwrap();
                        pause().await;
                        *part += 1;
                    }),
                    1 => world.spawn(async move |log| {
                        let part = OwnedMutexGuard::map(own.lock_owned().await, |pair| &mut pair.1);
                        let mut part = OwnedMappedMutexGuard::map(part, |all| &mut all[0]);
                        *part += 1;
                        log.note("lock_owned", part.to_string());
                        pause().await;
                    }),
                    2 => world.log.note(
                        "try",
                        own.try_lock_owned().map_err(|error| error.to_string()),
                    ),
                    _ => world.log.note("debug", &own),
                }
            });
        }

        pub(crate) fn rwlock(world: &mut World) {
            let lock = Arc::new(RwLock::with_max_readers((0, 0), world.rng.u32(1..5)));
            world.run(8, |world, action| {
                let own = lock.clone();
                match action {
                    0 => world.spawn(async move |log| {
                        let part = RwLockReadGuard::map(own.read().await, |pair| &pair.0);
                        log.note("read", &part);
                        pause().await;
                    }),
                    1 => world.spawn(async move |log| {
                        let part = OwnedRwLockReadGuard::try_map(own.read_owned().await, |pair| {
                            Some(&pair.1)
                        });
                        log.note("read_owned", &part);
                        pause().await;
                    }),
                    2 => world.spawn(async move |log| {
                        let mut guard = own.write().await;
                        guard.0 += 1;
                        log.note("write", &guard);
                        pause().await;
                        let part = RwLockWriteGuard::downgrade_map(guard, |pair| &pair.0);
                        log.note("downgraded", &part);
                        pause().await;
                    }),
                    3 => world.spawn(async move |log| {
                        let mut guard = own.write_owned().await;
                        guard.1 += 1;
                        log.note("write_owned", &guard);
                        pause().await;
                        let guard = guard.downgrade();
                        log.note("downgraded", &guard);
                        pause().await;
                    }),
                    4 => world.spawn(async move |log| {
                        let mut part = RwLockWriteGuard::map(own.write().await, |pair| &mut pair.1);
                        *part += 1;
                        log.note("mapped", &part);
                        pause().await;
                    }),
                    5 => world.spawn(async move |log| {
                        let whole = OwnedRwLockWriteGuard::into_mapped(own.write_owned().await);
                        let mut part = OwnedRwLockMappedWriteGuard::map(whole, |pair| &mut pair.0);
                        *part += 1;
                        log.note("mapped_owned", &part);
                        pause().await;
                    }),
                    6 => world.log.note("try_write", own.try_write()),
                    _ => world
                        .log
                        .note("try_read", (own.clone().try_read_owned(), &own)),
                }
            });
        }

        pub(crate) fn notify(world: &mut World) {
            let notify = Arc::new(Notify::new());
            world.run(7, |world, action| {
                let own = notify.clone();
                match action {
                    0 | 1 => world.spawn(async move |_| own.notified().await),
                    2 | 3 => {
                        let mut notified = Box::pin(own.notified_owned());
                        if action == 3 {
                            world.log.note("enable", notified.as_mut().enable());
                        }
                        world.spawn(async move |log| {
                            notified.as_mut().await;
                            log.note("fused", notified.as_mut().enable());
                        });
                    }
                    4 => own.notify_one(),
                    5 => own.notify_last(),
                    _ => own.notify_waiters(),
                }
            });
        }

        pub(crate) fn barrier(world: &mut World) {
            let barrier = Arc::new(Barrier::new(world.rng.usize(..5)));
            world.run(1, |world, _| {
                let own = barrier.clone();
                world.spawn(async move |log| log.note("wait", own.wait().await));
            });
        }

        pub(crate) fn once_cell(world: &mut World) {
            let mut cell = Arc::new(OnceCell::new());
            world.run(6, |world, action| {
                let own = cell.clone();
                match action {
                    0..=2 => world.spawn(async move |log| {
                        let make = async || {
                            log.note("init", ());
                            pause().await;
                            if action == 0 {
                                Ok(log.message())
                            } else {
                                Err(())
                            }
                        };
                        log.note("get_or_try_init", own.get_or_try_init(make).await);
                    }),
                    3 => world.spawn(async move |log| {
                        log.note("get_or_init", own.get_or_init(async || log.message()).await);
                    }),
                    4 => world.log.note("set", own.set(world.log.message())),
                    _ => {
                        drop(own);
                        world.log.note("clone", OnceCell::clone(&cell).into_inner());
                        match Arc::get_mut(&mut cell) {
                            Some(cell) => world.log.note("take", cell.take()),
                            None => cell = Arc::default(),
                        }
                    }
                }
                world.log.note("state", (&cell, cell.initialized()));
            });
        }

        pub(crate) fn set_once(world: &mut World) {
            let mut cell = Arc::new(SetOnce::new());
            world.run(5, |world, action| {
                let own = cell.clone();
                match action {
                    0..=2 => world.spawn(async move |log| log.note("wait", own.wait().await)),
                    3 => world.log.note("set", own.set(world.log.message())),
                    _ => {
                        cell = Arc::new(SetOnce::new_with(
                            world.rarely().then(|| world.log.message()),
                        ))
                    }
                }
                world.log.note("state", (&cell, cell.initialized()));
            });
        }
    };
}

/// Actions 0 to 7 on either kind of `mpsc` channel.
macro_rules! mpsc_action {
    ($world:ident, $action:ident, $senders:ident, $weak:ident, $receivers:ident) => {
        let (sender, receiver) = ($senders.lend($world), $receivers.lend($world));
        if let Some(rx) = &receiver {
            let counts = (rx.sender_strong_count(), rx.sender_weak_count());
            $world.log.note(
                "receiver",
                (rx.len(), rx.is_empty(), rx.is_closed(), counts),
            );
        }
        match ($action, sender, receiver) {
            (0 | 1, _, Some(mut rx)) => {
                $world.spawn(async move |log| log.note("recv", rx.recv().await))
            }
            (2, _, Some(mut rx)) => {
                let limit = $world.rng.usize(..4);
                $world.spawn(async move |log| {
                    let mut buffer = vec![log.message()];
                    log.note(
                        "recv_many",
                        (rx.recv_many(&mut buffer, limit).await, buffer),
                    );
                });
            }
            (3, _, Some(mut rx)) => $world.log.note("try_recv", rx.try_recv()),
            (4, _, Some(mut rx)) if $world.rarely() => rx.close(),
            (5, Some(tx), _) => {
                let tx = tx.clone();
                $world.spawn(async move |_| tx.closed().await);
            }
            (6, ..) => $senders.add($weak.upgrade()),
            (7, sender, receiver) => {
                drop((sender, receiver));
                drop($senders.remove($world));
                if $world.rarely() {
                    drop($receivers.remove($world));
                }
            }
            _ => {}
        }
    };
}

macro_rules! channel_scenarios {
    () => {
        pub(crate) fn bounded(world: &mut World) {
            let (tx, rx) = mpsc::channel(world.rng.usize(1..5));
            let weak = tx.downgrade();
            let (senders, receivers) = (Pool::of(tx.clone()), Pool::of(rx));
            senders.add([tx.clone(), tx]);
            world.run(15, |world, action| {
                mpsc_action!(world, action, senders, weak, receivers);
                let Some(tx) = weak.upgrade() else { return };
                world
                    .log
                    .note("sender", (tx.capacity(), tx.max_capacity(), tx.is_closed()));
                let (n, uses) = (world.rng.usize(..5), world.rng.usize(..3));
                match action {
                    8 | 9 => world.spawn(async move |log| {
                        log.note(
                            "send",
                            tx.send(log.message()).await.map_err(|error| error.0),
                        );
                    }),
                    10 => world.log.note("try_send", tx.try_send(world.log.message())),
                    11 => world.spawn(async move |log| {
                        let permits = tx.reserve_many(n).await;
                        log.note(
                            "reserve_many",
                            permits.as_ref().map(|permits| permits.len()),
                        );
                        pause().await;
                        (permits.into_iter().flatten().take(uses))
                            .for_each(|permit| permit.send(log.message()));
                    }),
                    12 => world.spawn(async move |log| {
                        let permit = tx.reserve_owned().await;
                        log.note("reserve_owned", permit.is_ok());
                        pause().await;
                        _ = permit.map(|permit| {
                            if uses == 0 {
                                permit.release()
                            } else {
                                permit.send(log.message())
                            }
                        });
                    }),
                    13 => world.spawn(async move |log| {
                        let permit = tx.reserve().await;
                        log.note("reserve", permit.is_ok());
                        pause().await;
                    }),
                    14 => world.log.note(
                        "try_reserve_many",
                        tx.try_reserve_many(n).map(|permits| permits.len()),
                    ),
                    _ => {}
                }
            });
        }

        pub(crate) fn unbounded(world: &mut World) {
            let (tx, rx) = mpsc::unbounded_channel();
            let weak = tx.downgrade();
            let (senders, receivers) = (Pool::of(tx.clone()), Pool::of(rx));
            senders.add([tx.clone(), tx]);
            world.run(11, |world, action| {
                mpsc_action!(world, action, senders, weak, receivers);
                if let (8.., Some(tx)) = (action, weak.upgrade()) {
                    world
                        .log
                        .note("send", (tx.send(world.log.message()), tx.is_closed()));
                }
            });
        }

        pub(crate) fn oneshot(world: &mut World) {
            let (tx, rx) = oneshot::channel();
            let (senders, receivers) = (Pool::of(tx), Pool::of(rx));
            world.run(9, |world, action| match action {
                0 => {
                    let (tx, rx) = oneshot::channel();
                    senders.add([tx]);
                    receivers.add([rx]);
                }
                1 => {
                    let sent = senders
                        .remove(world)
                        .map(|tx| (tx.is_closed(), tx.send(world.log.message())));
                    world.log.note("send", sent);
                }
                2 => {
                    if let Some(mut tx) = senders.lend(world) {
                        world.spawn(async move |_| tx.closed().await);
                    }
                }
                3 if world.rng.bool() => drop(senders.remove(world)),
                3 => drop(receivers.remove(world)),
                _ => {
                    let Some(mut rx) = receivers.lend(world) else {
                        return;
                    };
                    world
                        .log
                        .note("receiver", (rx.is_empty(), rx.is_terminated()));
                    match action {
                        4 => rx.close(),
                        5 => world.log.note("try_recv", rx.try_recv()),
                        _ if rx.is_terminated() => {}
                        _ => world.spawn(async move |log| log.note("recv", (&mut *rx).await)),
                    }
                }
            });
        }

        pub(crate) fn broadcast(world: &mut World) {
            let (tx, rx) = broadcast::channel(world.rng.usize(1..6));
            let weak = tx.downgrade();
            let (senders, receivers) = (Pool::of(tx), Pool::of(rx));
            world.run(12, |world, action| {
                if action == 0 {
                    drop(receivers.remove(world));
                } else if action == 1 && world.rarely() {
                    drop(senders.remove(world));
                }
                let (sender, receiver) = (weak.upgrade(), receivers.lend(world));
                world.log.note(
                    "sender",
                    sender
                        .as_ref()
                        .map(|tx| (tx.len(), tx.is_empty(), tx.receiver_count())),
                );
                world.log.note(
                    "receiver",
                    receiver
                        .as_ref()
                        .map(|rx| (rx.len(), rx.is_closed(), rx.sender_weak_count())),
                );
                match (action, sender, receiver) {
                    (2..=5, Some(tx), _) => world.log.note("send", tx.send(world.log.message())),
                    (6, Some(tx), _) => receivers.add([tx.subscribe()]),
                    (7, Some(tx), _) => world.spawn(async move |_| tx.closed().await),
                    (8, _, Some(rx)) => receivers.add([rx.resubscribe()]),
                    (9, _, Some(mut rx)) => world.log.note("try_recv", rx.try_recv()),
                    (10.., _, Some(mut rx)) => {
                        world.spawn(async move |log| log.note("recv", rx.recv().await))
                    }
                    _ => {}
                }
            });
        }

        pub(crate) fn watch(world: &mut World) {
            let (tx, rx) = watch::channel(world.log.message());
            let (senders, receivers) = (Pool::of(tx), Pool::of(rx));
            world.run(15, |world, action| {
                if action == 0 {
                    drop(receivers.remove(world));
                } else if action == 1 && world.rarely() {
                    drop(senders.remove(world));
                }
                let (sender, receiver) = (senders.lend(world), receivers.lend(world));
                let (log, coin) = (world.log.clone(), world.rng.bool());
                if let Some(tx) = &sender {
                    log.note(
                        "sender",
                        (
                            tx.receiver_count(),
                            tx.sender_count(),
                            tx.borrow().has_changed(),
                        ),
                    );
                }
                if let Some(rx) = &receiver {
                    log.note(
                        "receiver",
                        (rx.has_changed(), rx.is_closed(), rx.borrow().has_changed()),
                    );
                }
                match (action, sender, receiver) {
                    (2, Some(tx), _) => log.note("send", tx.send(log.message())),
                    (3, Some(tx), _) => log.note("replace", tx.send_replace(log.message())),
                    (4, Some(tx), _) => log.note(
                        "modify",
                        tx.send_if_modified(|value| {
                            value.0 += 1;
                            coin
                        }),
                    ),
                    (5, Some(tx), _) => receivers.add([tx.subscribe()]),
                    (6, Some(tx), _) => {
                        let tx = tx.clone();
                        world.spawn(async move |_| tx.closed().await);
                    }
                    (7, _, Some(rx)) => receivers.add([rx.clone()]),
                    (8, _, Some(mut rx)) if coin => rx.mark_changed(),
                    (8, _, Some(mut rx)) => rx.mark_unchanged(),
                    (9, _, Some(mut rx)) => {
                        let value = rx.borrow_and_update();
                        log.note("update", (&*value, value.has_changed()));
                    }
                    (10..=12, _, Some(mut rx)) => {
                        world.spawn(async move |log| log.note("changed", rx.changed().await))
                    }
                    (13.., _, Some(mut rx)) => world.spawn(async move |log| {
                        let found = rx
                            .wait_for(|value| {
                                log.note("shown", value);
                                value.0 % 3 == 0
                            })
                            .await;
                        log.note(
                            "wait_for",
                            found.map(|value| (value.0, value.has_changed())),
                        );
                    }),
                    _ => {}
                }
            });
        }
    };
}

pub(super) mod ours {
    use std::sync::Arc;

    use filch_sync::*;

    use super::super::oracle::{Pool, World, pause};

    lock_scenarios!();
    channel_scenarios!();
}

pub(super) mod tokios {
    use std::sync::Arc;

    use tokio::sync::*;

    use super::super::oracle::{Pool, World, pause};

    lock_scenarios!();
    channel_scenarios!();
}
