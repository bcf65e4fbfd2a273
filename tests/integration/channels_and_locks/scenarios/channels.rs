//! Channels.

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
                            .for_each(|permit| permit.send(log.late_message(tx.is_closed())));
                    }),
                    12 => world.spawn(async move |log| {
                        let permit = tx.clone().reserve_owned().await;
                        log.note("reserve_owned", permit.is_ok());
                        pause().await;
                        _ = permit.map(|permit| {
                            if uses == 0 {
                                permit.release()
                            } else {
                                permit.send(log.late_message(tx.is_closed()))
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
            world.wakes = Wakes::OfWaitingTasks;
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
            world.wakes = Wakes::Unordered;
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
