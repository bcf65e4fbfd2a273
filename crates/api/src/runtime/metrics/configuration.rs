//! The ways to say which buckets a histogram has.

use std::time::Duration;
use std::{error, fmt};

use filch_scheduler::instruments::Buckets;

/// The finest precision of a [`LogHistogram`], which gives 1,024 buckets to each power of two.
const MAX_PRECISION: u32 = 10;

/// The buckets of a histogram. The first begins at zero, and the last has no end.
///
/// # Examples
///
/// ```
/// use filch::runtime::{Builder, HistogramConfiguration, LogHistogram};
/// use std::time::Duration;
///
/// let buckets = LogHistogram::builder().min_value(Duration::from_micros(10)).max_error(0.1);
/// let runtime = Builder::new()
///     .enable_metrics_schedule_latency_histogram()
///     .metrics_schedule_latency_histogram_configuration(HistogramConfiguration::log(buckets))
///     .build()?;
/// assert!(runtime.metrics().schedule_latency_histogram_bucket_range(0).end <= Duration::from_micros(10));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct HistogramConfiguration(pub(in crate::runtime) Buckets);

impl HistogramConfiguration {
    /// Buckets that are equally wide.
    pub fn linear(bucket_width: Duration, num_buckets: usize) -> Self {
        Self(Buckets::linear(bucket_width, num_buckets))
    }

    /// Buckets that widen with the durations that they count.
    pub fn log(configuration: impl Into<LogHistogram>) -> Self {
        Self(configuration.into().0)
    }
}

/// The scales of a deprecated setting. [`HistogramConfiguration`] takes its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HistogramScale {
    /// The buckets are equally wide.
    Linear,
    /// Each ends at twice the end of the last.
    Log,
}

/// Buckets whose width is at most a fixed share of the durations that they count.
///
/// By default that share is a quarter, from 100 ns to a minute, which takes 119 buckets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogHistogram(Buckets);

impl LogHistogram {
    /// A builder with those defaults.
    pub fn builder() -> LogHistogramBuilder {
        LogHistogramBuilder::default()
    }

    /// The nanoseconds at which the last bucket begins.
    pub fn max_value(&self) -> u64 {
        let last = self.0.range(self.0.count() - 1);
        last.expect("there are several buckets").start
    }
}

impl Default for LogHistogram {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl From<LogHistogramBuilder> for LogHistogram {
    fn from(builder: LogHistogramBuilder) -> Self {
        builder.build()
    }
}

/// Makes a [`LogHistogram`].
#[derive(Clone, Copy, Debug)]
pub struct LogHistogramBuilder {
    min_value: Duration,
    max_value: Duration,
    precision: u32,
}

impl Default for LogHistogramBuilder {
    fn default() -> Self {
        Self {
            min_value: Duration::from_nanos(100),
            max_value: Duration::from_secs(60),
            precision: 2,
        }
    }
}

impl LogHistogramBuilder {
    /// The most that a bucket's width may be of its start. It is rounded down to a power of two, from a quarter to
    /// a 1,024th.
    ///
    /// # Panics
    ///
    /// Unless it is above 0 and below 1.
    #[track_caller]
    pub fn max_error(self, max_error: f64) -> Self {
        assert!(
            0.0 < max_error && max_error < 1.0,
            "max_error must be above 0 and below 1"
        );
        let is_enough = |&bits: &u32| max_error * f64::from(1 << bits) >= 1.0;
        self.precision_exact((2..MAX_PRECISION).find(is_enough).unwrap_or(MAX_PRECISION))
    }

    /// Cuts each power of two into 2 to the power of `p` buckets.
    ///
    /// # Panics
    ///
    /// If it is above 10.
    #[track_caller]
    pub fn precision_exact(self, p: u32) -> Self {
        assert!(
            p <= MAX_PRECISION,
            "the precision must be at most {MAX_PRECISION}"
        );
        Self {
            precision: p,
            ..self
        }
    }

    /// The least duration to tell apart from shorter ones.
    pub fn min_value(self, duration: Duration) -> Self {
        Self {
            min_value: duration,
            ..self
        }
    }

    /// The greatest duration to tell apart from longer ones.
    ///
    /// # Panics
    ///
    /// If it is zero.
    #[track_caller]
    pub fn max_value(self, duration: Duration) -> Self {
        assert!(!duration.is_zero(), "max_value must not be zero");
        Self {
            max_value: duration,
            ..self
        }
    }

    /// Builds it, unless it would have more buckets than this.
    pub fn max_buckets(
        &mut self,
        max_buckets: usize,
    ) -> Result<LogHistogram, InvalidHistogramConfiguration> {
        let histogram = self.build();
        match histogram.0.count() {
            count if count <= max_buckets => Ok(histogram),
            required_bucket_count => Err(InvalidHistogramConfiguration::TooManyBuckets {
                required_bucket_count,
            }),
        }
    }

    /// Builds it, with as many buckets as it needs.
    pub fn build(&self) -> LogHistogram {
        LogHistogram(Buckets::log(self.precision, self.min_value, self.max_value))
    }
}

/// The error of [`LogHistogramBuilder::max_buckets`].
#[derive(Debug)]
pub enum InvalidHistogramConfiguration {
    /// The range and the precision need more buckets than were allowed.
    TooManyBuckets {
        /// How many they need.
        required_bucket_count: usize,
    },
}

impl fmt::Display for InvalidHistogramConfiguration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::TooManyBuckets {
            required_bucket_count,
        } = self;
        write!(f, "the histogram needs {required_bucket_count} buckets")
    }
}

impl error::Error for InvalidHistogramConfiguration {}
