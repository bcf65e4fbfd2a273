//! Runs a program, on whichever runtime the parent module calls `tokio`.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;
use std::time::Duration;

use futures::future::BoxFuture;

use super::super::Events;
use super::super::program::{Flavor, Nest, Program, Step};
use super::tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf};
use super::tokio::sync::{self, broadcast, mpsc, oneshot, watch};
use super::tokio::task::{self, JoinHandle, JoinSet};
use super::tokio::time::{self, Instant};
use super::{files, tokio};

/// On the paused clock. The milliseconds between two ticks are for steps that must run [alone](World::alone).
const TICK: Duration = Duration::from_secs(100);

/// Bounds what nested loops do.
const MOST_STEPS: u32 = 3000;

type Message = (u32, Option<oneshot::Sender<u32>>);

/// What the tasks share.
struct World {
    flavor: Flavor,
    events: Mutex<Events>,
    /// What the jobs that destructors started have done, in any order.
    cleaned_up: Mutex<Vec<String>>,
    start: OnceLock<Instant>,
    steps: AtomicU32,
    times_alone: AtomicU32,
    channels: [(mpsc::Sender<Message>, Mutex<mpsc::Receiver<Message>>); 2],
    broadcast: broadcast::Sender<u32>,
    watch: watch::Sender<u32>,
    notify: sync::Notify,
    barrier: sync::Barrier,
    mutex: sync::Mutex<()>,
    rwlock: sync::RwLock<()>,
    semaphore: sync::Semaphore,
    pipe: Mutex<(DuplexStream, DuplexStream)>,
    folder: OnceLock<tempfile::TempDir>,
}

/// One task, or one branch of it. Its drop is an event.
struct Strand {
    world: Arc<World>,
    name: String,
    made: u32,
    children: VecDeque<JoinHandle<()>>,
    set: JoinSet<String>,
    cleans_up: bool,
    /// On a pool, `main` waits until all of these are gone.
    at_work: mpsc::Sender<()>,
}

pub(in super::super) fn run(program: &Program) -> Events {
    let mut builder = match program.flavor {
        Flavor::OneThread => tokio::runtime::Builder::new_current_thread(),
        Flavor::Pool => tokio::runtime::Builder::new_multi_thread(),
    };
    let is_paused = program.flavor == Flavor::OneThread;
    builder
        .worker_threads(2)
        .enable_time()
        .start_paused(is_paused);
    builder.event_interval(program.event_interval.unwrap_or(61));
    let (runtime, world) = (builder.build().unwrap(), World::new(program.flavor));
    let (at_work, mut all_done) = mpsc::channel(1);
    let (mut early, steps) = (
        Strand::new(&world, "early".into(), &at_work),
        program.early.clone(),
    );
    runtime.spawn(async move { early.run(&steps).await });
    let mut main = Strand::new(&world, "main".into(), &at_work);
    drop(at_work);
    runtime.block_on(async {
        if is_paused {
            // Most programs end in a deadlock.
            let ended = time::timeout_at(world.tick(20), main.run(&program.main)).await;
            main.record(ended.is_ok());
            drop(main);
        } else {
            main.run(&program.main).await;
            drop(main);
            all_done.recv().await;
        }
    });
    // The order in which Tokio drops tasks depends on how many the process has spawned before.
    let ordered = if is_paused {
        std::mem::take(&mut *world.events.lock().unwrap())
    } else {
        Events::new()
    };
    drop(runtime);
    is_paused.then(|| world.events.lock().unwrap().sort());
    [ordered, world.report()].concat()
}

impl World {
    fn new(flavor: Flavor) -> Arc<World> {
        Arc::new(World {
            flavor,
            events: Mutex::default(),
            cleaned_up: Mutex::default(),
            start: OnceLock::new(),
            steps: AtomicU32::new(0),
            times_alone: AtomicU32::new(0),
            channels: [1, 4]
                .map(mpsc::channel)
                .map(|(sender, receiver)| (sender, Mutex::new(receiver))),
            broadcast: broadcast::Sender::new(2),
            watch: watch::Sender::new(0),
            notify: sync::Notify::new(),
            barrier: sync::Barrier::new(2),
            mutex: sync::Mutex::new(()),
            rwlock: sync::RwLock::new(()),
            semaphore: sync::Semaphore::new(3),
            pipe: Mutex::new(tokio::io::duplex(32)),
            folder: OnceLock::new(),
        })
    }

    /// The events, and what is left behind after shutdown.
    fn report(&self) -> Events {
        let mut left = self.cleaned_up.lock().unwrap().clone();
        let entries = self
            .folder
            .get()
            .map(|folder| std::fs::read_dir(folder).unwrap());
        left.extend(
            entries
                .into_iter()
                .flatten()
                .map(Result::unwrap)
                .map(|entry| {
                    let bytes = std::fs::read(entry.path()).unwrap();
                    format!("{:?}: {}", entry.file_name(), files::digest(&bytes))
                }),
        );
        left.sort();
        let mut events = self.events.lock().unwrap().clone();
        events.extend(left.into_iter().map(|what| ("at the end".into(), what)));
        events
    }

    fn record(&self, name: &str, what: String) {
        self.events.lock().unwrap().push((name.into(), what));
    }

    fn elapsed(&self) -> Duration {
        self.start.get_or_init(Instant::now).elapsed()
    }

    /// The time so many ticks after the latest one.
    fn tick(&self, ticks: u8) -> Instant {
        if self.flavor == Flavor::Pool {
            return Instant::now() + Duration::from_micros(100) * ticks.into();
        }
        let latest = self.elapsed().as_secs() / TICK.as_secs();
        *self.start.get().unwrap() + TICK * (latest as u32 + u32::from(ticks))
    }

    /// Runs `work`, which needs other threads, so that Tokio agrees with itself: at an instant of the paused clock at
    /// which nothing else happens, and as a task, so that nobody sees how often it is pending.
    async fn alone<T: Send + 'static>(
        self: Arc<Self>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let task = task::spawn(async move {
            let mut is_alone = self.flavor == Flavor::Pool;
            while !is_alone {
                let millis = 1 + self.times_alone.fetch_add(1, Relaxed);
                let instant = self.tick(0) + Duration::from_millis(millis.into());
                time::sleep_until(instant).await;
                is_alone = Instant::now() == instant;
            }
            let output = work.await;
            // This starts a new round, or the point at which the round ends would give that count away.
            task::yield_now().await;
            output
        });
        task.await.unwrap()
    }
}

impl Strand {
    fn new(world: &Arc<World>, name: String, at_work: &mpsc::Sender<()>) -> Strand {
        Strand {
            world: world.clone(),
            name,
            made: 0,
            children: VecDeque::new(),
            set: JoinSet::new(),
            cleans_up: false,
            at_work: at_work.clone(),
        }
    }

    fn branch(&mut self) -> Strand {
        self.made += 1;
        Strand::new(
            &self.world,
            format!("{}.{}", self.name, self.made),
            &self.at_work,
        )
    }

    fn record(&self, what: impl std::fmt::Debug) {
        self.world.record(&self.name, format!("{what:?}"));
    }

    fn run<'a>(&'a mut self, steps: &'a [Step]) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            for (index, step) in steps.iter().enumerate() {
                let number = self.world.steps.fetch_add(1, Relaxed);
                let is_paused = self.world.flavor == Flavor::OneThread;
                if is_paused && number >= MOST_STEPS {
                    return;
                }
                self.step(step, number).await;
                self.record((index, is_paused.then(|| self.world.elapsed())));
            }
        })
    }

    /// `number` is unique, for messages.
    async fn step(&mut self, step: &Step, number: u32) {
        let world = self.world.clone();
        let channel = |which: &bool| &world.channels[usize::from(*which)];
        // With no budget left, Tokio takes a free lock or room before it yields, which can deadlock, and moves a
        // set's result to the back. filch does neither.
        let differs_without_budget = matches!(
            step,
            Step::Send(_)
                | Step::Ask(_)
                | Step::JoinNextOfSet
                | Step::Nested(Nest::Lock | Nest::Read | Nest::Write | Nest::Acquire(_), _)
        );
        if differs_without_budget && !task::coop::has_budget_remaining() {
            task::yield_now().await;
        }
        match step {
            Step::Yield => task::yield_now().await,
            Step::WakeSelf => {
                poll_fn(|cx| Poll::Ready(cx.waker().clone())).await.wake();
                futures::pending!();
            }
            Step::SpendBudget(units) => {
                for _ in 0..*units {
                    task::coop::consume_budget().await;
                }
            }
            Step::Sleep(ticks) => time::sleep_until(world.tick(*ticks)).await,
            Step::Advance(ticks) => time::advance(world.tick(*ticks) - Instant::now()).await,
            Step::Interval { period, ticks } => {
                let mut interval = time::interval_at(world.tick(0), TICK * (*period).into());
                for _ in 0..*ticks {
                    let late_by = interval.tick().await.elapsed();
                    self.record(late_by);
                }
            }
            Step::Send(which) => channel(which).0.send((number, None)).await.unwrap(),
            Step::TrySend(which) => self.record(channel(which).0.try_send((number, None)).is_ok()),
            Step::Receive(which) => {
                let receive = poll_fn(|cx| channel(which).1.lock().unwrap().poll_recv(cx));
                let (message, asker) = receive.await.unwrap();
                self.record((message, asker.map(|asker| asker.send(number))));
            }
            Step::Ask(which) => {
                let (asker, answer) = oneshot::channel();
                channel(which).0.send((number, Some(asker))).await.unwrap();
                let answer = answer.await.ok();
                self.record(answer);
            }
            Step::Broadcast => self.record(world.broadcast.send(number).ok()),
            Step::ReceiveBroadcast => {
                let message = world.broadcast.subscribe().recv().await;
                self.record(message);
            }
            Step::SetWatch => self.record(world.watch.send_replace(number)),
            // Tokio wakes several receivers in a random order.
            Step::AwaitWatch if world.watch.receiver_count() > 0 => {}
            Step::AwaitWatch => world.watch.subscribe().changed().await.unwrap(),
            Step::NotifyOne => world.notify.notify_one(),
            Step::NotifyWaiters => world.notify.notify_waiters(),
            Step::Notified => world.notify.notified().await,
            Step::Barrier => {
                let is_leader = world.barrier.wait().await.is_leader();
                self.record(is_leader);
            }
            Step::WritePipe(bytes) => {
                let bytes = vec![number as u8; (*bytes).into()];
                let write = poll_fn(|cx| {
                    Pin::new(&mut world.pipe.lock().unwrap().0).poll_write(cx, &bytes)
                });
                let written = write.await.unwrap();
                self.record(written);
            }
            Step::ReadPipe(bytes) => {
                let mut bytes = vec![0; (*bytes).into()];
                let mut buffer = ReadBuf::new(&mut bytes);
                let read = poll_fn(|cx| {
                    Pin::new(&mut world.pipe.lock().unwrap().1).poll_read(cx, &mut buffer)
                });
                read.await.unwrap();
                self.record(buffer.filled());
            }
            Step::Join => {
                if let Some(child) = self.children.pop_front() {
                    let outcome = child.await.map_err(|error| error.is_cancelled());
                    self.record(outcome);
                }
            }
            Step::Abort => self.children.iter().take(1).for_each(JoinHandle::abort),
            Step::Detach => drop(self.children.pop_front()),
            Step::JoinNextOfSet => {
                let name = self.set.join_next().await.map(Result::unwrap);
                self.record(name);
            }
            Step::BlockingJob => {
                let (theirs, name) = (world.clone(), self.name.clone());
                let job = async {
                    task::spawn_blocking(move || theirs.record(&name, "job".into())).await
                };
                world.clone().alone(job).await.unwrap();
            }
            Step::CleanUpOnDrop => self.cleans_up = true,
            Step::SpawnEndless => {
                let mut child = self.branch();
                child.at_work = mpsc::channel(1).0;
                task::spawn(async move {
                    let _dropped_at_shutdown = child;
                    std::future::pending::<()>().await;
                });
            }
            Step::File(which, steps) => {
                let (is_pool, steps) = (world.flavor == Flavor::Pool, steps.clone());
                let owner = if is_pool {
                    self.name.replace('.', "-")
                } else {
                    String::new()
                };
                let folder = world.folder.get_or_init(|| tempfile::tempdir().unwrap());
                let path = folder.path().join(format!("{owner}{which}"));
                let results = world
                    .clone()
                    .alone(async move { files::run(&path, &steps, is_pool).await })
                    .await;
                self.record(results.unwrap());
            }
            Step::Nested(nest, body) => self.nest(*nest, body).await,
            Step::Select(a, b) => {
                let (mut first, mut second) = (self.branch(), self.branch());
                tokio::select! {
                    biased;
                    () = first.run(a) => {}
                    () = second.run(b) => {}
                }
            }
            Step::Both(a, b) => {
                let (mut first, mut second) = (self.branch(), self.branch());
                tokio::join!(first.run(a), second.run(b));
            }
        }
    }

    async fn nest(&mut self, nest: Nest, body: &[Step]) {
        let world = self.world.clone();
        let _guards = match nest {
            Nest::Spawn => {
                let (mut child, body) = (self.branch(), body.to_vec());
                return self
                    .children
                    .push_back(task::spawn(async move { child.run(&body).await }));
            }
            Nest::SpawnInSet => {
                let (mut child, body) = (self.branch(), body.to_vec());
                self.set.spawn(async move {
                    child.run(&body).await;
                    child.name.clone()
                });
                return;
            }
            Nest::Repeat(times) => {
                for _ in 0..times {
                    self.run(body).await;
                }
                return;
            }
            Nest::Timeout(ticks) => {
                let outcome = time::timeout_at(world.tick(ticks), self.run(body)).await;
                return self.record(outcome.is_ok());
            }
            Nest::Lock => Box::new(world.mutex.lock().await) as Box<dyn Send>,
            Nest::Read => Box::new(world.rwlock.read().await),
            Nest::Write => Box::new(world.rwlock.write().await),
            Nest::Acquire(permits) => {
                Box::new(world.semaphore.acquire_many(permits).await.unwrap())
            }
        };
        self.run(body).await;
    }
}

impl Drop for Strand {
    fn drop(&mut self) {
        self.record("dropped");
        if self.cleans_up {
            let (world, name) = (self.world.clone(), self.name.clone());
            let clean_up = move || world.cleaned_up.lock().unwrap().push(name);
            if super::RUNS_EVERY_JOB {
                task::spawn_blocking(clean_up);
            } else {
                clean_up();
            }
        }
    }
}
