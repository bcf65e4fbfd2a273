//! A runtime's settings, and checking them.

mod instruments;
mod seed;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use filch_diagnose::stall;
use filch_scheduler::timeline::TimelineSettings;
use filch_scheduler::{Config, Flavor, Hook, env};

use self::instruments::Histograms;
pub use self::instruments::UnhandledPanic;
pub use self::seed::RngSeed;
use super::{Handle, LocalOptions, LocalRuntime, Runtime, Stall};

/// Far above any machine's cores; each worker keeps a word for every other.
const MAX_WORKERS: usize = 4096;

/// Configures a [`Runtime`] or a [`LocalRuntime`].
///
/// A bad setting does not panic: building fails with an error that names it.
///
/// # Examples
///
/// ```
/// let runtime = filch::runtime::Builder::new().worker_threads(2).thread_name("app").build()?;
/// let name = runtime.spawn(async { std::thread::current().name().map(String::from) });
/// assert_eq!(name.join()?.as_deref(), Some("app"));
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Builder {
    /// Its flavor is set when the runtime is built.
    config: Config,
    histograms: Histograms,
    pub(super) on_work_available: Option<Hook>,
    worker_threads: Option<usize>,
    is_current_thread: bool,
    io_uring: Option<bool>,
    stall_stacks: bool,
    #[cfg(feature = "sim")]
    start_paused: bool,
}

impl Builder {
    /// The default settings, with timers and sockets ready for use.
    pub fn new() -> Builder {
        Builder {
            config: Config::new(Flavor::CurrentThread),
            histograms: Histograms::default(),
            on_work_available: None,
            worker_threads: None,
            is_current_thread: false,
            io_uring: None,
            stall_stacks: false,
            #[cfg(feature = "sim")]
            start_paused: false,
        }
    }

    /// The same as [`new`](Self::new), for code that comes from Tokio.
    pub fn new_multi_thread() -> Builder {
        Builder::new()
    }

    /// One thread for all tasks, whatever [`worker_threads`](Self::worker_threads) says.
    ///
    /// [`build`](Self::build) then starts no thread: whoever is in the runtime's `block_on` runs its tasks.
    pub fn new_current_thread() -> Builder {
        Builder {
            is_current_thread: true,
            ..Builder::new()
        }
    }

    /// The same as [`enable_io`](Self::enable_io): timers are always on.
    pub fn enable_all(&mut self) -> &mut Self {
        self.enable_io()
    }

    /// Sockets work without this, and a runtime opens no descriptor before the first. With it, a pool on Linux
    /// opens two at once, which make its wake-ups cheaper.
    pub fn enable_io(&mut self) -> &mut Self {
        self.config.enables_io = true;
        self
    }

    /// Does nothing: what is compiled in is always on.
    pub fn enable_time(&mut self) -> &mut Self {
        self
    }

    /// Does nothing: files never use io_uring.
    pub fn enable_io_uring(&mut self) -> &mut Self {
        self
    }

    /// Does nothing: each worker always has timers of its own.
    pub fn enable_alt_timer(&mut self) -> &mut Self {
        self
    }

    /// Does nothing: on a pool of several workers, one that is blocked never holds up timers or sockets for long.
    pub fn enable_eager_driver_handoff(&mut self) -> &mut Self {
        self
    }

    /// Does nothing: blocking jobs wait in one queue, in the order of their spawning.
    pub fn enable_sharded_blocking_queue(&mut self) -> &mut Self {
        self
    }

    /// On a pool, puts each task that a poll spawns or wakes where other workers can take it at once. Otherwise the
    /// latest is kept for the same worker, unless that is stuck for a few milliseconds.
    pub fn disable_lifo_slot(&mut self) -> &mut Self {
        self.config.uses_next_slot = false;
        self
    }

    /// On a runtime of one thread, the most tasks that are polled before the future of `block_on`, timers and
    /// sockets have their turn; 61 by default, and at least one.
    ///
    /// A pool ignores it: a busy worker looks at its sockets and timers every 100 µs, and within 64 polls.
    pub fn event_interval(&mut self, polls: u32) -> &mut Self {
        self.config.rounds.event_interval = polls.max(1);
        self
    }

    /// On a runtime of one thread, a task that another thread has spawned or woken goes ahead of the others once
    /// in this many polls; 31 by default, and at least one.
    ///
    /// A pool ignores it: a busy worker looks at the shared queue every 100 µs, and within 64 polls.
    pub fn global_queue_interval(&mut self, polls: u32) -> &mut Self {
        self.config.rounds.global_queue_interval = polls.max(1);
        self
    }

    /// Does nothing: up to 1,024 events are taken at a time.
    pub fn max_io_events_per_tick(&mut self, _events: usize) -> &mut Self {
        self
    }

    /// Does nothing: a busy worker takes more events only as it works off the last.
    pub fn max_io_events_per_busy_tick(&mut self, _events: usize) -> &mut Self {
        self
    }

    /// A name for the runtime, which [`Handle::name`] gives back. It must not be blank.
    pub fn name(&mut self, name: impl Into<String>) -> &mut Self {
        self.config.name = Some(name.into());
        self
    }

    /// The most that a timer may be put off to share a wake-up with others; 1 ms by default.
    ///
    /// No timer is put off by more than a 64th of its length, and none at all on a paused clock or in a
    /// [High](crate::task::Priority::High) task. Zero turns it off.
    pub fn timer_slack(&mut self, most: Duration) -> &mut Self {
        self.config.timer_slack = most;
        self
    }

    /// Whether files may take the short cuts that the `fs` module describes, with system calls that Tokio does not
    /// make. Despite the name, none of them uses io_uring.
    ///
    /// The default is `FILCH_IO_URING`, or else that they may.
    pub fn io_uring(&mut self, is_allowed: bool) -> &mut Self {
        self.io_uring = Some(is_allowed);
        self
    }

    /// The number of workers, from 1 to 4,096. The default is `FILCH_WORKER_THREADS`, then
    /// `TOKIO_WORKER_THREADS`, or else the number of CPUs that the process may use.
    pub fn worker_threads(&mut self, count: usize) -> &mut Self {
        self.worker_threads = Some(count);
        self
    }

    /// The most threads that [`spawn_blocking`](crate::task::spawn_blocking) uses; 512 by default.
    /// Further jobs wait in a queue.
    ///
    /// Threads that stand in for blocked workers have a separate cap of the same size. Past it,
    /// [`block_in_place`](crate::task::block_in_place) goes ahead without one, while `block_on`, `join`
    /// and `scope` panic, since they could deadlock. Inside `block_in_place` they wait, and the first names the
    /// cap on stderr. A task that blocks again and again may keep its stand-in in between. Those are counted apart, and
    /// are at most an eighth as many.
    pub fn max_blocking_threads(&mut self, count: usize) -> &mut Self {
        self.config.max_blocking_threads = count;
        self
    }

    /// How long a blocking thread or a stand-in stays without work; 10 seconds by default.
    pub fn thread_keep_alive(&mut self, duration: Duration) -> &mut Self {
        self.config.keep_alive = duration;
        self
    }

    /// The name of the threads that run tasks and blocking jobs; `filch-worker` by default.
    pub fn thread_name(&mut self, name: impl Into<String>) -> &mut Self {
        let name = name.into();
        self.thread_name_fn(move || name.clone())
    }

    /// Like [`thread_name`](Self::thread_name), calling `name` for each thread.
    pub fn thread_name_fn<F>(&mut self, name: F) -> &mut Self
    where
        F: Fn() -> String + Send + Sync + 'static,
    {
        self.config.threads.name = Arc::new(name);
        self
    }

    /// Their stack size in bytes. The default is that of [`std::thread`].
    pub fn thread_stack_size(&mut self, bytes: usize) -> &mut Self {
        self.config.threads.stack_size = Some(bytes);
        self
    }

    /// Called on each of them before it runs anything else. A panic does not stop the thread.
    pub fn on_thread_start<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.config.threads.on_start = Some(Arc::new(hook));
        self
    }

    /// Called on each of them just before it ends.
    pub fn on_thread_stop<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.config.threads.on_stop = Some(Arc::new(hook));
        self
    }

    /// Called by a worker that has run out of tasks, before it sleeps. It does not if the hook gives it one.
    pub fn on_thread_park<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.config.park_hooks.before = Some(Arc::new(hook));
        self
    }

    /// Called by a worker when it is back from where [`on_thread_park`](Self::on_thread_park) was called.
    pub fn on_thread_unpark<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.config.park_hooks.after = Some(Arc::new(hook));
        self
    }

    /// Calls `report` once for each poll that outlasts `threshold`, while it is still running.
    ///
    /// A monitor thread samples the workers, so a poll that ends within a quarter more than the
    /// threshold (at least 0.5 ms, at most 20 ms more) may be missed. `report` runs on that thread, and
    /// holds up further reports until it returns. A poll of the future in a `block_on` can be a stall too. Time spent in
    /// [`block_in_place`](crate::task::block_in_place) or in a blocking job is not.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::mpsc;
    /// use std::time::Duration;
    ///
    /// let (report, reports) = mpsc::channel();
    /// let runtime = filch::runtime::Builder::new()
    ///     .on_stall(Duration::from_millis(10), move |stall| _ = report.send(stall.to_string()))
    ///     .build()?;
    ///
    /// // This task blocks its worker until it hears about itself.
    /// let task = filch::task::Builder::new().name("sleepy");
    /// let report = task.spawn_on(async move { reports.recv().unwrap() }, runtime.handle());
    /// assert!(report.join()?.contains("sleepy"));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn on_stall(
        &mut self,
        threshold: Duration,
        report: impl Fn(&Stall) + Send + Sync + 'static,
    ) -> &mut Self {
        self.config.stall_hooks = vec![stall::hook(threshold, report)];
        self
    }

    /// Gives stall reports the stack of the stuck thread, on Linux on x86-64 and AArch64. Off by default;
    /// `FILCH_STALL_STACKS=1` turns it on too. Building then fails without the feature `stacks`.
    ///
    /// The thread is sent `SIGURG`, and only copies its stack, so it may be anywhere: in the allocator or
    /// the unwinder too. Most system calls go on afterwards, but a few, such as `poll` and a read with a
    /// time-out, fail with [`Interrupted`](io::ErrorKind::Interrupted). A thread that does not answer in
    /// half a second gives no stack. Reports are then made on a thread of their own.
    pub fn stall_stacks(&mut self, enabled: bool) -> &mut Self {
        self.stall_stacks = enabled;
        self
    }

    /// Keeps the latest polls, wakes, parks, steals, stalls and blocking jobs in this much memory, for
    /// [`Handle::write_timeline`]. A poll with its wake takes about 80 bytes. It must not be zero.
    pub fn record_timeline(&mut self, bytes: usize) -> &mut Self {
        self.config.timeline = Some(TimelineSettings { bytes, save: None });
        self
    }

    /// Lets up to `count` more threads run light tasks, timers and sockets while every worker is stuck in a
    /// poll. The first comes within a millisecond, or after 10 if every recent request has computed for long.
    /// They retire as soon as a worker is back. They leave tasks
    /// that are known to be heavy to the workers, unless none has been back for a second.
    ///
    /// The default is 8, and none on a pool of one worker. Zero turns them off.
    pub fn standby_threads(&mut self, count: usize) -> &mut Self {
        self.config.standby_threads = Some(count);
        self
    }

    /// Starts with the clock [paused](crate::time::pause()). Only a runtime of one thread can.
    #[cfg(feature = "sim")]
    pub fn start_paused(&mut self, paused: bool) -> &mut Self {
        self.start_paused = paused;
        self
    }

    /// Starts the runtime.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for a bad setting or environment variable, and the system's error if a thread
    /// cannot be started.
    pub fn build(&mut self) -> io::Result<Runtime> {
        if self.is_current_thread {
            self.build_current_thread()
        } else {
            self.start_pool().map(Runtime::owning)
        }
    }

    /// Makes a runtime for the calling thread. [`worker_threads`](Self::worker_threads) has no effect.
    ///
    /// # Errors
    ///
    /// As for [`build`](Self::build).
    pub fn build_local(&mut self, _options: LocalOptions) -> io::Result<LocalRuntime> {
        self.start_local(Flavor::Local).map(LocalRuntime::owning)
    }

    /// Calls `build` with no timer slack, for a runtime whose waits another event loop rounds anyway.
    pub(super) fn without_slack<R>(&mut self, build: impl FnOnce(&mut Self) -> R) -> R {
        let slack = std::mem::take(&mut self.config.timer_slack);
        let built = build(self);
        self.config.timer_slack = slack;
        built
    }

    pub(super) fn build_current_thread(&self) -> io::Result<Runtime> {
        self.start_local(Flavor::CurrentThread).map(Runtime::owning)
    }

    pub(super) fn start_pool(&self) -> io::Result<Handle> {
        #[cfg(feature = "sim")]
        require(
            !self.start_paused,
            "start_paused needs a runtime of one thread: use new_current_thread or build_local",
        )?;
        let workers = match self.worker_threads {
            Some(count) => count,
            None => default_workers()?,
        };
        self.start(Flavor::Pool { workers })
    }

    fn start_local(&self, flavor: Flavor) -> io::Result<Handle> {
        require(
            self.config.standby_threads.unwrap_or(0) == 0,
            "standby_threads needs a pool: a runtime of one thread keeps its tasks there",
        )?;
        let handle = self.start(flavor)?;
        #[cfg(feature = "sim")]
        if self.start_paused {
            handle.0.driver().pause();
        }
        Ok(handle)
    }

    /// Checks the settings, and starts a runtime.
    fn start(&self, flavor: Flavor) -> io::Result<Handle> {
        require(
            self.config.name.iter().all(|name| !name.trim().is_empty()),
            "a runtime's name must not be blank",
        )?;
        let is_valid = |count| (1..=MAX_WORKERS).contains(&count);
        require(
            self.worker_threads.is_none_or(is_valid),
            format_args!("worker_threads must be from 1 to {MAX_WORKERS}"),
        )?;
        require(
            self.config.max_blocking_threads > 0,
            "max_blocking_threads must be at least 1",
        )?;
        require(
            self.config
                .stall_hooks
                .iter()
                .all(|hook| !hook.threshold.is_zero()),
            "the threshold of on_stall must not be zero",
        )?;
        require(
            self.config
                .timeline
                .iter()
                .all(|timeline| timeline.bytes > 0),
            "record_timeline needs more than zero bytes",
        )?;

        let file_short_cuts = match self.io_uring {
            Some(is_allowed) => is_allowed,
            None => env::switch("FILCH_IO_URING")?.unwrap_or(true),
        };
        let config = Config {
            instruments: self.instruments()?,
            flavor,
            file_short_cuts,
            ..self.config.clone()
        };
        filch_diagnose::start_runtime(config, self.stall_stacks).map(Handle)
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("worker_threads", &self.worker_threads)
            .field("max_blocking_threads", &self.config.max_blocking_threads)
            .field("standby_threads", &self.config.standby_threads)
            .finish_non_exhaustive()
    }
}

fn default_workers() -> io::Result<usize> {
    let mut set = (["FILCH_WORKER_THREADS", "TOKIO_WORKER_THREADS"].iter())
        .filter_map(|name| env::number(name, 1..=MAX_WORKERS).transpose());
    let cpus = || std::thread::available_parallelism().map_or(1, usize::from);
    set.next().unwrap_or_else(|| Ok(cpus().min(MAX_WORKERS)))
}

fn require(holds: bool, otherwise: impl fmt::Display) -> io::Result<()> {
    if holds {
        Ok(())
    } else {
        Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            otherwise.to_string(),
        ))
    }
}
