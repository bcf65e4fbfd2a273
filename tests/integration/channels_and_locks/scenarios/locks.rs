//! Locks, and the other types that carry no messages.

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
