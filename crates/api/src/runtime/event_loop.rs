//! A runtime of one thread inside another event loop, such as a GUI's, which is called its *host*.
//!
//! The host calls [`tick`](EventLoop::tick) until [`next_sleep`](EventLoop::next_sleep) is no longer zero. It then
//! waits for at most that long, in one of three ways:
//!
//! | Way | The wait ends for |
//! |---|---|
//! | on the descriptor of `event_fd`, on Unix | everything but timers |
//! | for the function of [`on_work_available`](Builder::on_work_available) | everything but timers and sockets |
//! | in [`park_and_tick`](EventLoop::park_and_tick) | everything |
//!
//! # Examples
//!
//! ```
//! let (wake_host, wakes) = std::sync::mpsc::channel();
//! let mut event_loop = filch::runtime::Builder::new_current_thread()
//!     .on_work_available(move || drop(wake_host.send(())))
//!     .build_event_loop()?;
//!
//! let task = event_loop.handle().spawn(async { filch::task::spawn_blocking(|| {}).await });
//! while !task.is_finished() {
//!     _ = wakes.recv_timeout(event_loop.next_sleep().unwrap_or(std::time::Duration::MAX));
//!     event_loop.tick(64);
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use filch_scheduler::{Hook, Host, HostedLoop};

use super::{Builder, EnterGuard, Handle, LocalOptions, LocalRuntime, Runtime};
use crate::task::JoinHandle;

/// A current-thread [`Runtime`] that a host drives. Dropping it shuts the runtime down.
#[derive(Debug)]
pub struct EventLoop {
    // It is dropped before the runtime.
    hosted: Hosted,
    runtime: Runtime,
}

/// The same for a [`LocalRuntime`], whose tasks need not be `Send`.
#[derive(Debug)]
pub struct LocalEventLoop {
    // It is dropped before the runtime.
    hosted: Hosted,
    runtime: LocalRuntime,
}

#[derive(Debug)]
struct Hosted {
    inner: HostedLoop,
    #[cfg(unix)]
    descriptor: Option<std::os::fd::RawFd>,
}

/// Ends the wait of an event loop or of its host, from any thread.
#[derive(Clone, Debug)]
pub struct Unparker(Arc<Host>);

// No panic leaves the scheduler half changed.
impl UnwindSafe for Hosted {}
impl RefUnwindSafe for Hosted {}
impl UnwindSafe for Unparker {}
impl RefUnwindSafe for Unparker {}

impl Unparker {
    /// Counts as work, until the next `tick` or `park`.
    pub fn unpark(&self) {
        self.0.unpark();
    }
}

impl Builder {
    /// Called when work comes for an [event loop](self) while its host is waiting, at most once between two ticks.
    ///
    /// It runs on the thread that brings the work, so it should do no more than wake the host. A panic in it goes no
    /// further. Other runtimes ignore it.
    pub fn on_work_available<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.on_work_available = Some(Arc::new(hook));
        self
    }

    /// Makes a runtime of one thread that a host drives. [`worker_threads`](Self::worker_threads),
    /// [`event_interval`](Self::event_interval) and [`timer_slack`](Self::timer_slack) have no effect.
    ///
    /// # Errors
    ///
    /// As for [`build`](Self::build).
    pub fn build_event_loop(&mut self) -> io::Result<EventLoop> {
        let runtime = self.without_slack(|this| this.build_current_thread())?;
        let hosted = Hosted::new(runtime.handle(), self.on_work_available.clone())?;
        Ok(EventLoop { hosted, runtime })
    }

    /// The same for the calling thread alone.
    pub fn build_local_event_loop(&mut self, options: LocalOptions) -> io::Result<LocalEventLoop> {
        let runtime = self.without_slack(|this| this.build_local(options))?;
        let hosted = Hosted::new(runtime.handle(), self.on_work_available.clone())?;
        Ok(LocalEventLoop { hosted, runtime })
    }
}

impl Hosted {
    fn new(runtime: &Handle, on_work: Option<Hook>) -> io::Result<Self> {
        Ok(Self {
            #[cfg(all(unix, feature = "__os"))]
            descriptor: Some(runtime.0.driver().descriptor()?),
            #[cfg(all(unix, not(feature = "__os")))]
            descriptor: None,
            inner: HostedLoop::new(runtime.0.clone(), on_work),
        })
    }
}

macro_rules! event_loop_methods {
    () => {
        /// A handle, which can be cloned and sent to other threads.
        pub fn handle(&self) -> &Handle {
            self.runtime.handle()
        }

        /// Makes this the thread's current runtime. See [`Handle::enter`].
        pub fn enter(&self) -> EnterGuard<'_> {
            self.runtime.enter()
        }

        /// Looks at the timers and sockets without waiting, and then polls at most `max_tasks` tasks. Returns how
        /// many it polled. With nothing to do, a paused clock jumps to the next timer.
        ///
        /// # Panics
        ///
        /// As [`Runtime::block_on`] does.
        #[track_caller]
        pub fn tick(&mut self, max_tasks: usize) -> usize {
            self.tick_with(max_tasks, || {}).0
        }

        /// Calls `first` inside the runtime, and then does a [`tick`](Self::tick). What `first` spawns or wakes can
        /// run in that tick, and does not wake the host.
        #[track_caller]
        pub fn tick_with<F, R>(&mut self, max_tasks: usize, first: F) -> (usize, R)
        where
            F: FnOnce() -> R,
        {
            self.hosted.inner.tick(max_tasks, first)
        }

        /// How long the host may wait: zero if there is work, else until the next timer, or else without limit.
        ///
        /// Work that comes during a tick shows only here, so ask before each wait.
        pub fn next_sleep(&self) -> Option<Duration> {
            self.hosted.inner.next_sleep()
        }

        /// A descriptor that is readable when there is work other than a timer. The host may wait on it until the
        /// loop is dropped, and must do nothing else with it. A build with no feature for IO has none.
        #[cfg(unix)]
        pub fn event_fd(&self) -> Option<std::os::fd::RawFd> {
            self.hosted.descriptor
        }

        /// Waits until there is work, at most for `timeout`, and polls no task. It may return early. A paused clock
        /// jumps instead. It panics as [`tick`](Self::tick) does.
        #[track_caller]
        pub fn park(&mut self, timeout: Option<Duration>) {
            self.park_and_tick(timeout, 0);
        }

        /// Waits as [`park`](Self::park) does, and then polls at most `max_tasks` tasks. Returns how many it polled.
        #[track_caller]
        pub fn park_and_tick(&mut self, timeout: Option<Duration>, max_tasks: usize) -> usize {
            self.hosted.inner.park(timeout, max_tasks)
        }

        /// Something that ends this loop's waits from other threads.
        pub fn unparker(&self) -> Unparker {
            Unparker(self.hosted.inner.host().clone())
        }

        /// Shuts down, and waits at most for `timeout` for blocking jobs.
        pub fn shutdown_timeout(self, timeout: Duration) {
            drop(self.hosted);
            self.runtime.shutdown_timeout(timeout);
        }

        /// Shuts down without waiting for blocking jobs.
        pub fn shutdown_background(self) {
            self.shutdown_timeout(Duration::ZERO);
        }
    };
}

impl EventLoop {
    event_loop_methods!();
}

impl LocalEventLoop {
    event_loop_methods!();

    /// Spawns a task that need not be `Send`. A later tick polls it.
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        self.runtime.spawn_local(future)
    }
}
