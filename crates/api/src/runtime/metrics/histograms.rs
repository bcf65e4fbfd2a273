//! Reading the three histograms.

use std::ops::Range;
use std::time::Duration;

use filch_scheduler::instruments::Histogram;

use super::RuntimeMetrics;

/// A histogram that is [not switched on](crate::runtime::Builder::enable_metrics_poll_time_histogram) has no
/// buckets, and gives empty ranges and counts of zero. One that is on panics if asked for a bucket that it lacks.
///
/// What a thread polls in place of a blocked worker is counted for the [worker](crate::runtime::worker_index) that
/// its tasks see. The tasks of a `LocalSet` are not counted.
impl RuntimeMetrics {
    /// Whether the runtime keeps a histogram of how long polls take.
    pub fn poll_time_histogram_enabled(&self) -> bool {
        self.poll_times().is_some()
    }

    /// How many buckets it has.
    pub fn poll_time_histogram_num_buckets(&self) -> usize {
        num_buckets(self.poll_times())
    }

    /// The durations that one of them counts.
    #[track_caller]
    pub fn poll_time_histogram_bucket_range(&self, bucket: usize) -> Range<Duration> {
        range(self.poll_times(), bucket)
    }

    /// The worker's polls that took that long.
    #[track_caller]
    pub fn poll_time_histogram_bucket_count(&self, worker: usize, bucket: usize) -> u64 {
        self.assert_has(worker);
        count(self.poll_times(), worker, bucket)
    }

    /// Whether the runtime keeps a histogram of the time from a task's spawn or wake to its poll.
    pub fn schedule_latency_histogram_enabled(&self) -> bool {
        self.schedule_latencies().is_some()
    }

    /// How many buckets it has.
    pub fn schedule_latency_histogram_num_buckets(&self) -> usize {
        num_buckets(self.schedule_latencies())
    }

    /// The durations that one of them counts.
    #[track_caller]
    pub fn schedule_latency_histogram_bucket_range(&self, bucket: usize) -> Range<Duration> {
        range(self.schedule_latencies(), bucket)
    }

    /// The worker's polls whose task had been ready for that long. A task that is woken during its own poll is
    /// ready from the end of that.
    #[track_caller]
    pub fn schedule_latency_histogram_bucket_count(&self, worker: usize, bucket: usize) -> u64 {
        self.assert_has(worker);
        count(self.schedule_latencies(), worker, bucket)
    }

    /// Whether the runtime keeps a histogram of how long blocking jobs wait for a thread.
    pub fn blocking_latency_histogram_enabled(&self) -> bool {
        self.blocking_latencies().is_some()
    }

    /// How many buckets it has.
    pub fn blocking_latency_histogram_num_buckets(&self) -> usize {
        num_buckets(self.blocking_latencies())
    }

    /// The durations that one of them counts.
    #[track_caller]
    pub fn blocking_latency_histogram_bucket_range(&self, bucket: usize) -> Range<Duration> {
        range(self.blocking_latencies(), bucket)
    }

    /// The jobs that have started after waiting for that long.
    #[track_caller]
    pub fn blocking_latency_histogram_bucket_count(&self, bucket: usize) -> u64 {
        count(self.blocking_latencies(), 0, bucket)
    }

    #[doc(hidden)]
    #[deprecated = "use `poll_time_histogram_enabled`"]
    pub fn poll_count_histogram_enabled(&self) -> bool {
        self.poll_time_histogram_enabled()
    }

    #[doc(hidden)]
    #[deprecated = "use `poll_time_histogram_num_buckets`"]
    pub fn poll_count_histogram_num_buckets(&self) -> usize {
        self.poll_time_histogram_num_buckets()
    }

    #[doc(hidden)]
    #[deprecated = "use `poll_time_histogram_bucket_range`"]
    #[track_caller]
    pub fn poll_count_histogram_bucket_range(&self, bucket: usize) -> Range<Duration> {
        self.poll_time_histogram_bucket_range(bucket)
    }

    #[doc(hidden)]
    #[deprecated = "use `poll_time_histogram_bucket_count`"]
    #[track_caller]
    pub fn poll_count_histogram_bucket_count(&self, worker: usize, bucket: usize) -> u64 {
        self.poll_time_histogram_bucket_count(worker, bucket)
    }

    fn poll_times(&self) -> Option<&Histogram> {
        self.0.0.instruments()?.poll_times.as_ref()
    }

    fn schedule_latencies(&self) -> Option<&Histogram> {
        self.0.0.instruments()?.schedule_latencies.as_ref()
    }

    fn blocking_latencies(&self) -> Option<&Histogram> {
        self.0.0.instruments()?.blocking_latencies.as_ref()
    }
}

fn num_buckets(histogram: Option<&Histogram>) -> usize {
    histogram.map_or(0, |histogram| histogram.buckets().count())
}

#[track_caller]
fn range(histogram: Option<&Histogram>, bucket: usize) -> Range<Duration> {
    match histogram.map_or(Some(0..0), |histogram| histogram.buckets().range(bucket)) {
        Some(nanos) => Duration::from_nanos(nanos.start)..Duration::from_nanos(nanos.end),
        None => no_such_bucket(histogram, bucket),
    }
}

#[track_caller]
fn count(histogram: Option<&Histogram>, row: usize, bucket: usize) -> u64 {
    match histogram.map_or(Some(0), |histogram| histogram.count(row, bucket)) {
        Some(count) => count,
        None => no_such_bucket(histogram, bucket),
    }
}

#[track_caller]
fn no_such_bucket(histogram: Option<&Histogram>, bucket: usize) -> ! {
    let count = num_buckets(histogram);
    panic!("there is no bucket {bucket}: the histogram has {count}")
}
