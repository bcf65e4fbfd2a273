//! Workloads on the rest of `sync`. Their text is compiled once against each crate.

macro_rules! workloads {
    ($module:ident, $($sync:ident)::+) => {
        pub(super) mod $module {
            use std::sync::Arc;
            use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};

            use $($sync)::+::{Mutex, Notify, RwLock, Semaphore, broadcast, mpsc, oneshot, watch};

            use crate::meter::Sample;
            use crate::runtime::Runtime;
            use crate::workload::sync::share;
            use crate::workload::{Setup, YieldOnce, sum_of_tasks, time_counted};

            /// Times `size` tasks that share one value, and about `operations` between them.
            fn time_tasks<R: Runtime, S: Clone + Send + 'static, F>(
                setup: Setup,
                operations: usize,
                shared: impl FnOnce() -> S + Send + 'static,
                task: fn(S, usize) -> F,
            ) -> Sample
            where
                F: Future<Output = usize> + Send + 'static,
            {
                let each = share(operations, setup.size);
                time_counted(&R::start(setup), setup.size * each, async move {
                    let shared = shared();
                    sum_of_tasks::<R, _>(setup.size, move |_| task(shared.clone(), each)).await
                })
            }

            /// `size` clients ask one task, through a channel of 32, and await its reply on a `oneshot`.
            pub(crate) fn actor<R: Runtime>(setup: Setup) -> Sample {
                let start_actor = || {
                    let (mailbox, mut requests) = mpsc::channel::<(usize, oneshot::Sender<_>)>(32);
                    R::detach(async move {
                        while let Some((count, reply)) = requests.recv().await {
                            reply.send(count + 1).unwrap();
                        }
                    });
                    mailbox
                };
                time_tasks::<R, _, _>(setup, 300_000, start_actor, |mailbox, requests| async move {
                    let mut count = 0;
                    for _ in 0..requests {
                        let (reply, answer) = oneshot::channel();
                        mailbox.send((count, reply)).await.unwrap();
                        count = answer.await.unwrap();
                    }
                    count
                })
            }

            /// `size` tasks add to one counter.
            pub(crate) fn mutex<R: Runtime>(setup: Setup) -> Sample {
                let counter = Arc::new(Mutex::new(0));
                let shared = counter.clone();
                let sample = time_tasks::<R, _, _>(setup, 500_000, || shared, |counter, each| async move {
                    for _ in 0..each {
                        *counter.lock().await += 1;
                    }
                    each
                });
                assert_eq!(f64::from(*counter.try_lock().unwrap()), sample.operations);
                sample
            }

            /// `size` tasks read a pair of numbers, and change it one time in 20.
            pub(crate) fn rwlock<R: Runtime>(setup: Setup) -> Sample {
                let pair = || Arc::new(RwLock::new([0_usize; 2]));
                time_tasks::<R, _, _>(setup, 500_000, pair, |pair, each| async move {
                    let (mut rng, mut consistent) = (fastrand::Rng::new(), 0);
                    for step in 0..each {
                        if rng.u8(..20) == 0 {
                            *pair.write().await = [step; 2];
                            consistent += 1;
                        } else {
                            let [one, other] = *pair.read().await;
                            consistent += usize::from(one == other);
                        }
                    }
                    consistent
                })
            }

            /// `size` tasks compete for 8 permits, and hold each across a yield.
            pub(crate) fn semaphore<R: Runtime>(setup: Setup) -> Sample {
                let permits = || Arc::new(Semaphore::new(8));
                time_tasks::<R, _, _>(setup, 400_000, permits, |permits, each| async move {
                    let mut held = 0;
                    for _ in 0..each {
                        let permit = permits.acquire().await.unwrap();
                        YieldOnce::default().await;
                        held += permit.num_permits();
                    }
                    held
                })
            }

            /// `size` tasks in a ring pass a turn on, each through a `Notify` of its own.
            pub(crate) fn notify<R: Runtime>(setup: Setup) -> Sample {
                let laps = share(1_000_000, setup.size);
                let ring: Arc<[Notify]> = (0..setup.size).map(|_| Notify::new()).collect();
                ring[0].notify_one();
                let member = move |place: usize| {
                    let ring = ring.clone();
                    async move {
                        let (own, next) = (&ring[place], &ring[(place + 1) % ring.len()]);
                        for _ in 0..laps {
                            own.notified().await;
                            next.notify_one();
                        }
                        laps
                    }
                };
                let all = sum_of_tasks::<R, _>(setup.size, member);
                time_counted(&R::start(setup), setup.size * laps, all)
            }

            /// Lets a sender that never waits keep pace with its receivers.
            struct Pace {
                receivers: usize,
                arrivals: AtomicUsize,
                all_arrived: Notify,
            }

            impl Pace {
                fn new(receivers: usize) -> Arc<Pace> {
                    let (arrivals, all_arrived) = Default::default();
                    Arc::new(Pace { receivers, arrivals, all_arrived })
                }

                fn arrive(&self) {
                    if (self.arrivals.fetch_add(1, AcqRel) + 1).is_multiple_of(self.receivers) {
                        self.all_arrived.notify_one();
                    }
                }
            }

            /// One task sends bursts of 16 to `size` receivers, each once all have read the last.
            pub(crate) fn broadcast<R: Runtime>(setup: Setup) -> Sample {
                const BURST: usize = 16;
                let bursts = share(3_000_000, setup.size * BURST);
                time_counted(&R::start(setup), setup.size * bursts * BURST, async move {
                    let (sender, pace) = (broadcast::Sender::new(BURST), Pace::new(setup.size));
                    let mut receivers: Vec<_> = (0..setup.size).map(|_| sender.subscribe()).collect();
                    let receivers_pace = pace.clone();
                    R::detach(async move {
                        for _ in 0..bursts {
                            for index in 0..BURST {
                                sender.send(index).unwrap();
                            }
                            pace.all_arrived.notified().await;
                        }
                    });
                    let receive = move |_| {
                        let (mut receiver, pace) = (receivers.pop().unwrap(), receivers_pace.clone());
                        async move {
                            let mut received = 0;
                            while let Ok(index) = receiver.recv().await {
                                received += 1;
                                if index == BURST - 1 {
                                    pace.arrive();
                                }
                            }
                            received
                        }
                    };
                    sum_of_tasks::<R, _>(setup.size, receive).await
                })
            }

            /// One task changes a value, each time once all `size` receivers have read the last.
            pub(crate) fn watch<R: Runtime>(setup: Setup) -> Sample {
                let changes = share(500_000, setup.size);
                time_counted(&R::start(setup), setup.size * changes, async move {
                    let ((sender, receiver), pace) = (watch::channel(0), Pace::new(setup.size));
                    let receivers_pace = pace.clone();
                    R::detach(async move {
                        for value in 1..=changes {
                            sender.send(value).unwrap();
                            pace.all_arrived.notified().await;
                        }
                    });
                    let receive = move |_| {
                        let (mut receiver, pace) = (receiver.clone(), receivers_pace.clone());
                        async move {
                            let mut latest = 0;
                            while receiver.changed().await.is_ok() {
                                latest = *receiver.borrow_and_update();
                                pace.arrive();
                            }
                            latest
                        }
                    };
                    sum_of_tasks::<R, _>(setup.size, receive).await
                })
            }
        }
    };
}

workloads!(ours, filch::sync);
workloads!(tokios, tokio::sync);
