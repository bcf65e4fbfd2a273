//! The thread that watches for long polls, and reports them as stalls.
//!
//! It samples what each runner publishes anyway. It exists only if reports were asked for,
//! sleeps while every runner does, and stays until shutdown has dropped the last task. Taking and
//! printing a stack can last for seconds, so reports with stacks are left to a second thread.

use crate::clock::Instant;
use std::any::Any;
use std::collections::HashMap;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::mpsc;
use std::time::Duration;

use filch_core::sync::{AtomicBool, fence};
use filch_core::{Meta, unwind};

use super::{Observers, WorkerStats};
use crate::parker::Parker;
use crate::threads::Threads;
use crate::{Config, StallHook, ThreadStacks, clock};

/// A poll is first seen up to one period after it began, and is looked at once in each. These two give the
/// accuracy that `on_stall` documents.
const SAMPLES_PER_THRESHOLD: u32 = 8;
const SAMPLE_PERIODS: RangeInclusive<Duration> =
    Duration::from_micros(250)..=Duration::from_millis(10);

/// The monitor waits once the reports of this many samples are queued for their stacks. A guess.
const MAX_QUEUED_REPORTS: usize = 1024;

/// A poll that has outlasted a threshold, and was still running.
#[derive(Debug)]
pub struct Stall {
    /// The task being polled.
    pub task: Meta,
    /// How long the poll has lasted, at least.
    pub elapsed: Duration,
    /// The index of its runner, or [`NO_WORKER`](Self::NO_WORKER).
    pub worker: usize,
    /// What [`ThreadStacks::capture`] gave, if that was asked for and could be had.
    pub stack: Option<Arc<dyn Any + Send + Sync>>,
}

impl Stall {
    /// Stands for the thread of a `block_on` on a pool.
    pub const NO_WORKER: usize = usize::MAX;
}

pub(super) struct Monitor {
    hooks: Vec<StallHook>,
    stacks: Option<ThreadStacks>,
    period: Duration,
    parker: Parker,
    /// Whether it must be unparked when a runner becomes active.
    is_dormant: AtomicBool,
    /// Ordering: the parker's lock shows it to the monitor.
    is_stopped: AtomicBool,
}

/// The poll that a runner was in at the last sample.
struct Sighting {
    poll: u64,
    asides: u64,
    since: Instant,
    /// The longest threshold that it has been reported for.
    reported: Option<Duration>,
}

/// A report that is due to the hook with this index.
struct Report {
    hook: usize,
    runner: Arc<WorkerStats>,
    poll: u64,
    stall: Stall,
}

impl Observers {
    /// Starts the monitor, if there is one.
    pub(crate) fn start_monitor(self: &Arc<Self>, threads: &Arc<Threads>) -> io::Result<()> {
        let (observers, Some(monitor)) = (self.clone(), self.monitor.clone()) else {
            return Ok(());
        };
        let reporter = if let Some(stacks) = monitor.stacks {
            let (monitor, (reporter, queue)) =
                (monitor.clone(), mpsc::sync_channel(MAX_QUEUED_REPORTS));
            threads.start_service("filch-stacks", move || {
                (queue.iter()).for_each(|reports| monitor.deliver(with_stacks(reports, stacks)));
            })?;
            Some(reporter)
        } else {
            None
        };
        threads.start_service("filch-monitor", move || {
            monitor.run(&observers, |reports| match &reporter {
                Some(reporter) => _ = reporter.send(reports),
                None => monitor.deliver(reports),
            });
        })
    }

    /// No poll is left to watch.
    pub(crate) fn stop_monitor(&self) {
        if let Some(monitor) = &self.monitor {
            monitor.is_stopped.store(true, Relaxed);
            monitor.parker.unpark();
        }
    }
}

impl Monitor {
    pub(super) fn new(config: &Config) -> Option<Self> {
        let shortest = config.stall_hooks.iter().map(|hook| hook.threshold).min()?;
        Some(Self {
            period: (shortest / SAMPLES_PER_THRESHOLD)
                .clamp(*SAMPLE_PERIODS.start(), *SAMPLE_PERIODS.end()),
            hooks: config.stall_hooks.clone(),
            stacks: config.stall_stacks,
            parker: Parker::default(),
            is_dormant: AtomicBool::new(false),
            is_stopped: AtomicBool::new(false),
        })
    }

    /// Called by a runner after it has published that it is active.
    pub(super) fn notify(&self) {
        // Ordering: pairs with the fence in `may_sleep`. One of the two sees the other's store.
        fence(SeqCst);
        if self.is_dormant.load(Relaxed) {
            self.parker.unpark();
        }
    }

    /// Whether no runner is active. If so, the next that becomes so unparks the monitor.
    pub(super) fn may_sleep(&self, is_any_active: impl FnOnce() -> bool) -> bool {
        self.is_dormant.store(true, Relaxed);
        // Ordering: pairs with the fence in `notify`.
        fence(SeqCst);
        let may_sleep = !is_any_active();
        self.is_dormant.store(may_sleep, Relaxed);
        may_sleep
    }

    fn run(&self, observers: &Observers, report: impl Fn(Vec<Report>)) {
        let watched = || {
            let sets = observers.sets().into_iter().map(|set| set.stats.clone());
            let runners = Vec::from_iter(observers.runners().into_iter().chain(sets));
            // While a `block_on` runs a local set, a long poll is that of the set's task.
            let thread_of = |stats: &Arc<WorkerStats>| stats.thread.load(Relaxed);
            let mut calls = super::living(&observers.watched_calls);
            calls.retain(|call| {
                !(runners.iter()).any(|it| it.is_active() && thread_of(it) == thread_of(call))
            });
            [runners, calls].concat()
        };
        let mut sightings = HashMap::new();
        while !self.is_stopped.load(Relaxed) {
            self.is_dormant.store(false, Relaxed);
            let reports = sample(&watched(), &self.hooks, &mut sightings);
            if let Some(timeline) = &observers.timeline {
                for Report { stall, .. } in &reports {
                    timeline.stall(stall.task.clone(), stall.worker);
                }
            }
            if !reports.is_empty() {
                report(reports);
            }
            let may_sleep = self.may_sleep(|| watched().iter().any(|stats| stats.is_active()));
            self.parker.park((!may_sleep).then_some(self.period));
        }
    }

    fn deliver(&self, reports: Vec<Report>) {
        for Report { hook, stall, .. } in reports {
            unwind::contain(|| (self.hooks[hook].report)(stall));
        }
    }
}

/// Gives each report of one sample its runner's stack, unless the poll ends first.
fn with_stacks(mut reports: Vec<Report>, stacks: ThreadStacks) -> Vec<Report> {
    for of_one_poll in reports.chunk_by_mut(|a, b| Arc::ptr_eq(&a.runner, &b.runner)) {
        let Report { runner, poll, .. } = &of_one_poll[0];
        let goes_on = || runner.current_poll().is_some_and(|it| it.number == *poll);
        let stack = goes_on().then(|| (stacks.capture)(runner.thread.load(Relaxed)));
        let stack = stack.flatten().filter(|_| goes_on());
        for report in of_one_poll {
            report.stall.stack = stack.clone();
        }
    }
    reports
}

/// Returns the reports that are due. `sightings` is keyed by the address
/// of each runner's statistics.
fn sample(
    runners: &[Arc<WorkerStats>],
    hooks: &[StallHook],
    sightings: &mut HashMap<usize, Sighting>,
) -> Vec<Report> {
    let mut earlier = std::mem::take(sightings);
    let mut reports = Vec::new();
    for stats in runners {
        // Read before the poll is seen again, and `since` after, so that no time is overstated.
        let now = clock::now();
        let (key, Some(poll)) = (Arc::as_ptr(stats).addr(), stats.current_poll()) else {
            continue;
        };
        let same_poll = earlier
            .remove(&key)
            .filter(|sighting| sighting.poll == poll.number);
        let sighting = sightings
            .entry(key)
            .or_insert(same_poll.unwrap_or_else(|| Sighting {
                poll: poll.number,
                asides: poll.asides,
                since: clock::now(),
                reported: None,
            }));
        // Time in `block_in_place` does not count, even if it began and ended between two samples.
        if poll.asides != sighting.asides || poll.asides % 2 == 1 {
            sighting.asides = poll.asides;
            sighting.since = clock::now();
        }
        let elapsed = now.saturating_duration_since(sighting.since);
        let reported = sighting.reported;
        for (index, hook) in hooks.iter().enumerate() {
            if elapsed >= hook.threshold && reported < Some(hook.threshold) {
                sighting.reported = sighting.reported.max(Some(hook.threshold));
                let (task, worker) = (poll.task.clone(), stats.index);
                reports.push(Report {
                    hook: index,
                    runner: stats.clone(),
                    poll: poll.number,
                    stall: Stall {
                        task,
                        elapsed,
                        worker,
                        stack: None,
                    },
                });
            }
        }
    }
    reports
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    #[test]
    fn time_aside_is_no_stall_and_a_stall_is_reported_once() {
        let threshold = Duration::from_millis(20);
        let hooks = [StallHook {
            threshold,
            report: Arc::new(drop),
        }];
        let (runners, mut sightings) = ([WorkerStats::unobserved()], HashMap::new());
        let mut reports_after = |time| {
            clock::advance(time);
            let reports = sample(&runners, &hooks, &mut sightings);
            Vec::from_iter(reports.iter().map(|report| report.stall.elapsed))
        };
        runners[0].begin_poll(&Meta::plain());
        assert_eq!(reports_after(Duration::ZERO), []);
        let aside = runners[0].step_aside();
        assert_eq!(
            [reports_after(threshold), reports_after(threshold)],
            [[], []]
        );
        drop(aside);
        assert_eq!(reports_after(threshold), []);
        drop(runners[0].step_aside());
        assert_eq!(
            [reports_after(threshold), reports_after(threshold / 2)],
            [[], []]
        );
        assert_eq!(reports_after(threshold / 2), [threshold]);
        assert_eq!(reports_after(threshold), []);
    }
}
