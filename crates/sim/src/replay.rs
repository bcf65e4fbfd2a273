//! Trying seeds, and checking that one which fails does so again.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use filch_core::Id;

use filch_scheduler::timeline::Timeline;

use super::{Failure, timeline};

/// A failing seed is run this many times more, since a run that is not repeatable may well come out
/// the same once. A long run is repeated only once.
const REPEATS: usize = 4;
const LONG_RUN: usize = 100_000;

/// Runs are compared over this many polls, which takes 16 MiB.
const LONGEST_TRACE: usize = 1 << 20;

/// The polls of a run: of what, and at what virtual time in nanoseconds.
pub(super) struct Trace(Vec<(Id, u64)>);

impl Trace {
    pub(super) fn new() -> Trace {
        // A short run never grows it.
        Trace(Vec::with_capacity(256))
    }

    #[inline]
    pub(super) fn push(&mut self, task: Id, time: Duration) {
        if self.0.len() < LONGEST_TRACE {
            self.0.push((task, time.as_nanos() as u64));
        }
    }

    /// Where `self` and `other` part, if they do.
    fn parting(&self, other: &Trace) -> Option<String> {
        let step = (0..self.0.len().max(other.0.len()))
            .find(|&step| self.0.get(step) != other.0.get(step))?;
        let [first, second] = [self, other].map(|trace| match trace.0.get(step) {
            Some((task, time)) => {
                format!("polled task {task} at {:?}", Duration::from_nanos(*time))
            }
            None => "had ended".to_owned(),
        });
        Some(format!(
            "they part at step {}, where the first {first} and the second {second}",
            step + 1
        ))
    }
}

/// How one run went.
pub(super) struct Run<T> {
    pub(super) outcome: Result<T, String>,
    pub(super) trace: Trace,
    pub(super) timeline: Option<Arc<Timeline>>,
}

/// Calls `run` with each of `seeds`, or with `FILCH_SEED` alone, until one fails.
#[track_caller]
pub(super) fn try_seeds(
    mut seeds: Range<u64>,
    mut run: impl FnMut(u64) -> Run<()>,
) -> Result<(), Failure> {
    let mut try_seed = |seed, is_replay| {
        let Run {
            outcome,
            trace,
            timeline,
        } = run(seed);
        let saved = timeline::save(timeline.filter(|_| is_replay || outcome.is_err()));
        let Err(mut causes) = outcome else {
            return Ok(());
        };
        let repeats = if trace.0.len() < LONG_RUN { REPEATS } else { 1 };
        if let Some(difference) = (0..repeats).find_map(|_| difference(&causes, &trace, run(seed)))
        {
            causes += &format!(
                "\nThis run is not repeatable, so a replay may not fail. {difference}. Something that the \
                 seed does not decide is involved, such as the order of a `HashMap`, std's clock, another \
                 source of randomness, a thread, or what an earlier run left behind. On Linux the feature \
                 `sim-libc` takes care of the first three."
            );
        }
        Err(Failure::new(seed, causes + &saved))
    };
    match filch_scheduler::env::number("FILCH_SEED", 0..=u64::MAX) {
        Ok(Some(seed)) => try_seed(seed, true),
        Ok(None) => seeds.try_for_each(|seed| try_seed(seed, false)),
        Err(error) => panic!("{error}"),
    }
}

fn difference(causes: &str, trace: &Trace, again: Run<()>) -> Option<String> {
    let parting = trace.parting(&again.trace);
    let ending = match &again.outcome {
        Ok(()) => "passed",
        Err(other) if other != causes => "failed in another way",
        Err(_) if parting.is_some() => "failed in the same way",
        Err(_) => return None,
    };
    let steps = trace.0.len();
    let parting =
        parting.unwrap_or_else(|| format!("they part only after their last step, step {steps}"));
    Some(format!("A second run of the seed {ending}: {parting}"))
}
