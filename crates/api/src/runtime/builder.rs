//! A runtime's settings, and checking them.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use filch_scheduler::{Config, Flavor, ParkHooks, StallHook, ThreadSettings, TimelineSettings};

use super::{Handle, LocalOptions, LocalRuntime, Runtime, Stall, diagnostics, stall};
use crate::{env, facade};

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
    name: Option<String>,
    worker_threads: Option<usize>,
    is_single: bool,
    max_blocking_threads: usize,
    standby_threads: usize,
    keep_alive: Duration,
    timer_slack: Duration,
    io_uring: Option<bool>,
    threads: ThreadSettings,
    park_hooks: ParkHooks,
    on_stall: Option<StallHook>,
    stall_stacks: bool,
    timeline_bytes: Option<usize>,
    #[cfg(feature = "sim")]
    start_paused: bool,
    #[cfg(feature = "tokio-context")]
    tokio_context: bool,
}

impl Builder {
    /// The default settings, with timers and sockets ready for use.
    pub fn new() -> Builder {
        Builder {
            name: None,
            worker_threads: None,
            is_single: false,
            max_blocking_threads: 512,
            standby_threads: 0,
            keep_alive: Duration::from_secs(10),
            timer_slack: Duration::from_millis(1),
            io_uring: None,
            threads: ThreadSettings {
                name: Arc::new(|| "filch-worker".to_owned()),
                stack_size: None,
                on_start: None,
                on_stop: None,
            },
            park_hooks: ParkHooks::default(),
            on_stall: None,
            stall_stacks: false,
            timeline_bytes: None,
            #[cfg(feature = "sim")]
            start_paused: false,
            #[cfg(feature = "tokio-context")]
            tokio_context: false,
        }
    }

    /// The same as [`new`](Self::new), for code that comes from Tokio.
    pub fn new_multi_thread() -> Builder {
        Builder::new()
    }

    /// One thread for all tasks, whatever [`worker_threads`](Self::worker_threads) says.
    ///
    /// In the drop-in, [`build`](Self::build) then starts no thread: whoever is in the runtime's `block_on`
    /// runs its tasks. With `filch` alone it starts a pool of one worker; to run tasks on the calling thread
    /// there, finish with [`build_local`](Self::build_local).
    pub fn new_current_thread() -> Builder {
        Builder {
            is_single: true,
            ..Builder::new()
        }
    }

    /// Does nothing: what is compiled in is always on.
    pub fn enable_all(&mut self) -> &mut Self {
        self
    }

    /// Does nothing: what is compiled in is always on.
    pub fn enable_io(&mut self) -> &mut Self {
        self
    }

    /// Does nothing: what is compiled in is always on.
    pub fn enable_time(&mut self) -> &mut Self {
        self
    }

    /// Does nothing: a busy worker looks at its sockets and timers every 100 µs, and within 64 polls.
    pub fn event_interval(&mut self, _polls: u32) -> &mut Self {
        self
    }

    /// Does nothing: a busy worker looks at the shared queue every 100 µs, and within 64 polls.
    pub fn global_queue_interval(&mut self, _polls: u32) -> &mut Self {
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
        self.name = Some(name.into());
        self
    }

    /// The most that a timer may be put off to share a wake-up with others; 1 ms by default.
    ///
    /// No timer is put off by more than a 64th of its length, and none at all on a paused clock or in a
    /// [High](crate::task::Priority::High) task. Zero turns it off.
    pub fn timer_slack(&mut self, most: Duration) -> &mut Self {
        self.timer_slack = most;
        self
    }

    /// Whether files may use io_uring on Linux, and be opened on a worker, as the `fs` module describes.
    /// The default is `FILCH_IO_URING`, or else that they may.
    pub fn io_uring(&mut self, is_allowed: bool) -> &mut Self {
        self.io_uring = Some(is_allowed);
        self
    }

    /// The number of workers, from 1 to 4,096. The default is `FILCH_WORKER_THREADS`, in the drop-in then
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
    /// and `scope` panic, since they could deadlock.
    pub fn max_blocking_threads(&mut self, count: usize) -> &mut Self {
        self.max_blocking_threads = count;
        self
    }

    /// How long a blocking thread or a stand-in stays without work; 10 seconds by default.
    pub fn thread_keep_alive(&mut self, duration: Duration) -> &mut Self {
        self.keep_alive = duration;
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
        self.threads.name = Arc::new(name);
        self
    }

    /// Their stack size in bytes. The default is that of [`std::thread`].
    pub fn thread_stack_size(&mut self, bytes: usize) -> &mut Self {
        self.threads.stack_size = Some(bytes);
        self
    }

    /// Called on each of them before it runs anything else. A panic does not stop the thread.
    pub fn on_thread_start<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.threads.on_start = Some(Arc::new(hook));
        self
    }

    /// Called on each of them just before it ends.
    pub fn on_thread_stop<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.threads.on_stop = Some(Arc::new(hook));
        self
    }

    /// Called by a worker that has run out of tasks, before it sleeps. It does not if the hook gives it one.
    pub fn on_thread_park<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.park_hooks.before = Some(Arc::new(hook));
        self
    }

    /// Called by a worker when it is back from where [`on_thread_park`](Self::on_thread_park) was called.
    pub fn on_thread_unpark<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.park_hooks.after = Some(Arc::new(hook));
        self
    }

    /// Calls `report` once for each poll that outlasts `threshold`, while it is still running.
    ///
    /// A monitor thread samples the workers, so a poll that ends within a quarter more than the
    /// threshold (at least 0.5 ms, at most 20 ms more) may be missed. `report` runs on that thread, and
    /// holds up further reports and standby threads until it returns. Time spent in
    /// [`block_in_place`](crate::task::block_in_place) is not a stall.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::mpsc;
    /// use std::time::Duration;
    ///
    /// let (report, reports) = mpsc::channel();
    /// let runtime = filch::runtime::Builder::new()
    ///     .on_stall(Duration::from_millis(10), move |stall| drop(report.send(stall.to_string())))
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
        self.on_stall = Some(stall::hook(threshold, report));
        self
    }

    /// Gives stall reports the stack of the stuck thread, on Linux on x86-64 and AArch64. Off by default;
    /// `FILCH_STALL_STACKS=1` turns it on too.
    ///
    /// The thread is sent `SIGURG`, and only copies its stack, so it may be anywhere: in the allocator or
    /// the unwinder too. Most system calls go on afterwards, but a few, such as `poll` and a read with a
    /// time-out, fail with [`Interrupted`](io::ErrorKind::Interrupted). A thread that does not answer in
    /// half a second gives no stack. Reports are then made on a thread of their own, and hold up no
    /// standby thread.
    pub fn stall_stacks(&mut self, enabled: bool) -> &mut Self {
        self.stall_stacks = enabled;
        self
    }

    /// Keeps the latest polls, wakes, parks, steals, stalls and blocking jobs in this much memory, for
    /// [`Handle::write_timeline`]. A poll with its wake takes about 80 bytes. It must not be zero.
    pub fn record_timeline(&mut self, bytes: usize) -> &mut Self {
        self.timeline_bytes = Some(bytes);
        self
    }

    /// Lets up to `count` more threads run tasks, timers and sockets while every worker has been stuck
    /// in one poll for a few milliseconds. They retire when a worker is back. None by default.
    pub fn standby_threads(&mut self, count: usize) -> &mut Self {
        self.standby_threads = count;
        self
    }

    /// Starts with the clock [paused](crate::time::pause). Only a [`LocalRuntime`] and the drop-in's
    /// current-thread runtime can.
    #[cfg(feature = "sim")]
    pub fn start_paused(&mut self, paused: bool) -> &mut Self {
        self.start_paused = paused;
        self
    }

    /// Keeps a small Tokio runtime beside this one, for libraries that call Tokio directly.
    ///
    /// Its context is entered on every worker and blocking thread and in `block_on`, so reqwest, sqlx
    /// or tower's `Timeout` work unchanged in a task. It stops after our tasks have been dropped.
    ///
    /// What those libraries pass to `tokio::spawn` runs on Tokio's one thread, `filch-tokio`, which also
    /// drives their timers and sockets. Such tasks are not in dumps or stall reports, and one that blocks
    /// holds up the others. On that thread, [`spawn`](crate::spawn) comes back to this runtime.
    ///
    /// # Examples
    ///
    /// ```
    /// let runtime = filch::runtime::Builder::new().tokio_context(true).build()?;
    /// runtime.spawn(async { tokio::time::sleep(std::time::Duration::from_millis(1)).await }).join()?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    #[cfg(feature = "tokio-context")]
    pub fn tokio_context(&mut self, enabled: bool) -> &mut Self {
        self.tokio_context = enabled;
        self
    }

    /// Starts the runtime.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for a bad setting or environment variable, and the system's error if a thread or
    /// the driver cannot be started.
    pub fn build(&mut self) -> io::Result<Runtime> {
        if self.is_single && facade::CURRENT_THREAD_IS_LOCAL {
            self.start_local(Flavor::CurrentThread).map(Runtime::owning)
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

    pub(super) fn start_pool(&self) -> io::Result<Handle> {
        #[cfg(feature = "sim")]
        require(
            !self.start_paused,
            "start_paused needs a LocalRuntime: use build_local",
        )?;
        let workers = match self.worker_threads {
            _ if self.is_single => 1,
            Some(count) => count,
            None => default_workers()?,
        };
        self.start(Flavor::Pool { workers })
    }

    fn start_local(&self, flavor: Flavor) -> io::Result<Handle> {
        require(
            self.standby_threads == 0,
            "standby_threads needs a pool: a LocalRuntime's tasks stay on its thread",
        )?;
        let handle = self.start(flavor)?;
        #[cfg(feature = "sim")]
        if self.start_paused {
            crate::sim::pause::pause_clock(&handle.0);
        }
        Ok(handle)
    }

    /// Checks the settings, and starts a runtime with its companions.
    fn start(&self, flavor: Flavor) -> io::Result<Handle> {
        require(
            self.name.iter().all(|name| !name.trim().is_empty()),
            "a runtime's name must not be blank",
        )?;
        let is_valid = |count| (1..=MAX_WORKERS).contains(&count);
        require(
            self.worker_threads.is_none_or(is_valid),
            format_args!("worker_threads must be from 1 to {MAX_WORKERS}"),
        )?;
        require(
            self.max_blocking_threads > 0,
            "max_blocking_threads must be at least 1",
        )?;
        require(
            self.on_stall.iter().all(|hook| !hook.threshold.is_zero()),
            "the threshold of on_stall must not be zero",
        )?;
        require(
            self.timeline_bytes != Some(0),
            "record_timeline needs more than zero bytes",
        )?;

        let mut config = self.config(flavor);
        let listen = diagnostics::dump_signal()?;
        diagnostics::configure(&mut config)?;
        config.stall_hooks.extend(stall::hook_from_env()?);
        if self.io_uring.is_none() {
            config.allows_ring = env::switch("FILCH_IO_URING")?.unwrap_or(true);
        }
        let handle = match () {
            #[cfg(feature = "tokio-context")]
            () if self.tokio_context => super::tokio_context::start_beside(config)?,
            () => Handle(filch_scheduler::Runtime::start(config)?),
        };
        listen(&handle.0).inspect_err(|_| handle.0.shut_down(None))?;
        Ok(handle)
    }

    /// The settings alone, with nothing from the environment.
    pub(crate) fn config(&self, flavor: Flavor) -> Config {
        Config {
            flavor,
            name: self.name.clone(),
            max_blocking_threads: self.max_blocking_threads,
            standby_threads: self.standby_threads,
            keep_alive: self.keep_alive,
            timer_slack: self.timer_slack,
            allows_ring: self.io_uring.unwrap_or(true),
            threads: self.threads.clone(),
            park_hooks: self.park_hooks.clone(),
            stall_hooks: self.on_stall.iter().cloned().collect(),
            stall_stacks: self.stall_stacks,
            timeline: self
                .timeline_bytes
                .map(|bytes| TimelineSettings { bytes, path: None }),
            ambient: None,
        }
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
            .field("max_blocking_threads", &self.max_blocking_threads)
            .field("standby_threads", &self.standby_threads)
            .finish_non_exhaustive()
    }
}

fn default_workers() -> io::Result<usize> {
    let mut set = (facade::WORKER_VARIABLES.iter())
        .filter_map(|name| env::number(name, 1..=MAX_WORKERS).transpose());
    set.next().unwrap_or_else(|| Ok(cpus()))
}

/// num_cpus misses a quota on a parent cgroup, which std sees.
fn cpus() -> usize {
    num_cpus::get()
        .min(std::thread::available_parallelism().map_or(MAX_WORKERS, usize::from))
        .min(MAX_WORKERS)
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
