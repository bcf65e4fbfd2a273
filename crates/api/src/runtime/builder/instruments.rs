//! The settings that put something around each task: hooks, histograms, and what a panic does.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use filch_scheduler::instruments::{Buckets, Settings};

use super::{Builder, require};
use crate::runtime::{HistogramConfiguration, HistogramScale, TaskMeta};

/// Far more than any scale needs; each worker keeps a word for each.
const MAX_BUCKETS: usize = 1 << 20;

/// What a runtime or a [`LocalSet`](crate::task::LocalSet) does when one of its tasks panics.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum UnhandledPanic {
    /// The panic comes back through the task's `JoinHandle`, and the other tasks go on. This is the default.
    Ignore,
    /// All the other tasks are dropped too. See [`Builder::unhandled_panic`].
    ShutdownRuntime,
}

/// The histograms, as they have been asked for.
#[derive(Default)]
pub(super) struct Histograms {
    poll_time: Wanted,
    schedule_latency: Wanted,
    blocking_latency: Wanted,
    /// What the deprecated setters have said. It outranks the configuration of `poll_time`, as in Tokio.
    by_parts: Option<Parts>,
}

#[derive(Default)]
struct Wanted {
    is_enabled: bool,
    buckets: Option<Buckets>,
}

struct Parts {
    scale: HistogramScale,
    resolution: Duration,
    count: usize,
}

impl Parts {
    const DEFAULT: Parts = Parts {
        scale: HistogramScale::Linear,
        resolution: Duration::from_micros(100),
        count: 10,
    };

    fn buckets(&self) -> Buckets {
        match self.scale {
            HistogramScale::Linear => Buckets::linear(self.resolution, self.count),
            HistogramScale::Log => Buckets::doubling(self.resolution, self.count),
        }
    }
}

impl Builder {
    /// Called on the spawning thread for each new task, before that can be polled.
    ///
    /// The four hooks for tasks are not called for blocking jobs, for the tasks of a
    /// [`LocalSet`](crate::task::LocalSet), or for the future of a `block_on`. A panic in one goes no further.
    ///
    /// # Examples
    ///
    /// ```
    /// let (lines, spawned_at) = std::sync::mpsc::channel();
    /// let runtime = filch::runtime::Builder::new()
    ///     .on_task_spawn(move |task| drop(lines.send(task.spawned_at().line())))
    ///     .build()?;
    /// runtime.spawn(async {});
    /// assert_eq!(spawned_at.recv(), Ok(line!() - 1));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn on_task_spawn<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn(&TaskMeta<'_>) + Send + Sync + 'static,
    {
        self.config.instruments.hooks.spawn = Some(Arc::new(hook));
        self
    }

    /// Called on the polling thread before each poll of a task.
    pub fn on_before_task_poll<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn(&TaskMeta<'_>) + Send + Sync + 'static,
    {
        self.config.instruments.hooks.before_poll = Some(Arc::new(hook));
        self
    }

    /// Called on the same thread after each. By then, another worker may have begun the task's next poll.
    pub fn on_after_task_poll<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn(&TaskMeta<'_>) + Send + Sync + 'static,
    {
        self.config.instruments.hooks.after_poll = Some(Arc::new(hook));
        self
    }

    /// Called once for each task that returns, panics or is cancelled, before its `JoinHandle` is ready.
    pub fn on_task_terminate<F>(&mut self, hook: F) -> &mut Self
    where
        F: Fn(&TaskMeta<'_>) + Send + Sync + 'static,
    {
        self.config.instruments.hooks.terminate = Some(Arc::new(hook));
        self
    }

    /// What to do when a task panics, whether or not anybody joins it. It works on a pool too.
    ///
    /// With [`ShutdownRuntime`](UnhandledPanic::ShutdownRuntime) the other tasks are dropped, later spawns are
    /// cancelled, and each `block_on` of the runtime or of its handles panics, now and from then on. The panic of a
    /// blocking job does none of that.
    ///
    /// # Examples
    ///
    /// ```should_panic
    /// use filch::runtime::{Builder, UnhandledPanic};
    ///
    /// let runtime = Builder::new().unhandled_panic(UnhandledPanic::ShutdownRuntime).build().unwrap();
    /// runtime.spawn(async { panic!("the listener has failed") });
    /// runtime.block_on(std::future::pending::<()>());
    /// ```
    pub fn unhandled_panic(&mut self, behavior: UnhandledPanic) -> &mut Self {
        self.config.instruments.shuts_down_on_panic =
            matches!(behavior, UnhandledPanic::ShutdownRuntime);
        self
    }

    /// Keeps a [histogram](crate::runtime::RuntimeMetrics::poll_time_histogram_bucket_count) of how long polls take,
    /// for two readings of the clock in each. By default it has ten buckets of 100 µs.
    ///
    /// # Examples
    ///
    /// ```
    /// let runtime = filch::runtime::Builder::new_current_thread()
    ///     .enable_metrics_poll_time_histogram()
    ///     .build()?;
    /// runtime.block_on(runtime.spawn(async {}))?;
    ///
    /// let metrics = runtime.metrics();
    /// let buckets = 0..metrics.poll_time_histogram_num_buckets();
    /// assert_eq!(buckets.map(|n| metrics.poll_time_histogram_bucket_count(0, n)).sum::<u64>(), 1);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn enable_metrics_poll_time_histogram(&mut self) -> &mut Self {
        self.histograms.poll_time.is_enabled = true;
        self
    }

    /// That histogram's buckets, from 1 to 1,048,576 of them. This does not switch it on.
    pub fn metrics_poll_time_histogram_configuration(
        &mut self,
        configuration: HistogramConfiguration,
    ) -> &mut Self {
        self.histograms.poll_time.buckets = Some(configuration.0);
        self
    }

    /// Measures how long each task is ready before its poll, for [`TaskMeta::schedule_latency`].
    pub fn track_task_schedule_latency(&mut self) -> &mut Self {
        self.config.instruments.tracks_schedule_latency = true;
        self
    }

    /// Measures the same, and keeps a
    /// [histogram](crate::runtime::RuntimeMetrics::schedule_latency_histogram_bucket_count) of it.
    pub fn enable_metrics_schedule_latency_histogram(&mut self) -> &mut Self {
        self.histograms.schedule_latency.is_enabled = true;
        self
    }

    /// That histogram's buckets. This does not switch it on.
    pub fn metrics_schedule_latency_histogram_configuration(
        &mut self,
        configuration: HistogramConfiguration,
    ) -> &mut Self {
        self.histograms.schedule_latency.buckets = Some(configuration.0);
        self
    }

    /// Keeps a [histogram](crate::runtime::RuntimeMetrics::blocking_latency_histogram_bucket_count) of how long
    /// blocking jobs wait for a thread.
    pub fn enable_metrics_blocking_latency_histogram(&mut self) -> &mut Self {
        self.histograms.blocking_latency.is_enabled = true;
        self
    }

    /// That histogram's buckets. This does not switch it on.
    pub fn metrics_blocking_latency_histogram_configuration(
        &mut self,
        configuration: HistogramConfiguration,
    ) -> &mut Self {
        self.histograms.blocking_latency.buckets = Some(configuration.0);
        self
    }

    #[doc(hidden)]
    #[deprecated = "use `enable_metrics_poll_time_histogram`"]
    pub fn enable_metrics_poll_count_histogram(&mut self) -> &mut Self {
        self.enable_metrics_poll_time_histogram()
    }

    /// Whether the buckets of the poll times are equally wide, or each twice as wide as the last.
    #[deprecated = "use `metrics_poll_time_histogram_configuration`"]
    pub fn metrics_poll_count_histogram_scale(&mut self, scale: HistogramScale) -> &mut Self {
        self.histogram_parts().scale = scale;
        self
    }

    /// The width of the first of them. A log scale rounds it up to a power of two, in nanoseconds.
    #[deprecated = "use `metrics_poll_time_histogram_configuration`"]
    pub fn metrics_poll_count_histogram_resolution(&mut self, resolution: Duration) -> &mut Self {
        self.histogram_parts().resolution = resolution;
        self
    }

    /// How many of them there are.
    #[deprecated = "use `metrics_poll_time_histogram_configuration`"]
    pub fn metrics_poll_count_histogram_buckets(&mut self, buckets: usize) -> &mut Self {
        self.histogram_parts().count = buckets;
        self
    }

    fn histogram_parts(&mut self) -> &mut Parts {
        self.histograms.by_parts.get_or_insert(Parts::DEFAULT)
    }

    /// The settings with the histograms filled in, once those are checked.
    pub(super) fn instruments(&self) -> io::Result<Settings> {
        let check = |name: &str, wanted: &Wanted, by_parts: Option<&Parts>| -> io::Result<_> {
            if !wanted.is_enabled {
                return Ok(None);
            }
            let given = by_parts.map(Parts::buckets).or(wanted.buckets);
            let buckets = given.unwrap_or(Parts::DEFAULT.buckets());
            require(
                (1..=MAX_BUCKETS).contains(&buckets.count()),
                format_args!("the {name} histogram must have from 1 to {MAX_BUCKETS} buckets"),
            )?;
            require(
                buckets.have_width(),
                format_args!("the buckets of the {name} histogram must be wider than zero"),
            )?;
            Ok(Some(buckets))
        };
        let all = &self.histograms;
        Ok(Settings {
            poll_times: check("poll time", &all.poll_time, all.by_parts.as_ref())?,
            schedule_latencies: check("schedule latency", &all.schedule_latency, None)?,
            blocking_latencies: check("blocking latency", &all.blocking_latency, None)?,
            ..self.config.instruments.clone()
        })
    }
}
