//! Measuring a [`Frame`].
//!
//! Three things go into it. The polls that begin and end meanwhile are timed where they run. Those that outlast
//! the frame are found by looking at the threads every few milliseconds. And the waits are counted by surveying all
//! tasks, as often as a four-hundredth of one core allows and at least once.

use std::collections::HashMap;
use std::panic::Location;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use filch_core::Id;
use filch_scheduler::timeline::activity::{self, Activity};
use filch_scheduler::{PerProcess, Runtime, cpu_time};
use parking_lot::Mutex;

use super::frame::{Frame, RuntimeRow, WorkerRow};
use super::tally::Tally;
use crate::dump::survey;

const BETWEEN_LOOKS: Duration = Duration::from_millis(20);
/// Rates are divided by the length of a frame.
const SHORTEST_FRAME: Duration = Duration::from_millis(1);
/// A survey is followed by a pause this many times as long.
const PAUSE_PER_SURVEY: u32 = 400;
/// How many cycles a frame spells out.
const CYCLES: usize = 5;

static SAMPLER: PerProcess<Mutex<Sampler>> = PerProcess::new();

#[derive(Default)]
struct Sampler {
    /// With the time of its end.
    latest: Option<(Instant, Arc<Frame>)>,
    /// The polls that were under way at the last look, by their task and number.
    polls: HashMap<(Id, u64), Sighting>,
}

struct Sighting {
    line: &'static Location<'static>,
    /// Its runtime's place in the frame, and its runner's index.
    runner: Option<(usize, usize)>,
    first_seen: Instant,
    /// When it was first seen in this frame, and its thread's CPU time then.
    start: (Instant, Option<Duration>),
    /// The same at the last look.
    end: (Instant, Option<Duration>),
    began_before_frame: bool,
}

/// Measures for `time`. If another client's frame is under way, that one serves both.
pub(super) fn frame(time: Duration) -> Arc<Frame> {
    let asked = Instant::now();
    let mut sampler = SAMPLER.get().lock();
    if let Some((_, frame)) = sampler.latest.as_ref().filter(|(end, _)| *end > asked) {
        return frame.clone();
    }
    let frame = Arc::new(sampler.measure(&super::runtimes(), time));
    sampler.latest = Some((Instant::now(), frame.clone()));
    frame
}

impl Sampler {
    fn measure(&mut self, runtimes: &[Arc<Runtime>], time: Duration) -> Frame {
        let (mut tally, mut cycles, mut elapsed) = (Tally::default(), Vec::new(), Duration::ZERO);
        let mut not_started = vec![0; runtimes.len()];
        let busy_before = Vec::from_iter(runtimes.iter().map(|runtime| busy_times(runtime)));
        let timed = activity::measure(|| {
            let start = Instant::now();
            let mut next_survey = start;
            self.look(runtimes, true, &mut tally);
            loop {
                let now = Instant::now();
                if now >= next_survey {
                    let mut cycles = Some(&mut cycles).filter(|_| next_survey == start);
                    tally.begin_survey();
                    for (runtime, not_started) in runtimes.iter().zip(&mut not_started) {
                        *not_started =
                            survey(runtime, cycles.as_deref_mut(), |task| tally.count(task));
                    }
                    next_survey = now + now.elapsed() * PAUSE_PER_SURVEY;
                }
                thread::sleep(
                    time.saturating_sub(start.elapsed())
                        .clamp(SHORTEST_FRAME, BETWEEN_LOOKS),
                );
                self.look(runtimes, false, &mut tally);
                elapsed = start.elapsed();
                if elapsed >= time {
                    break;
                }
            }
        });
        timed
            .into_iter()
            .for_each(|(line, activity)| tally.add_activity(line, activity));
        (self.polls.values()).for_each(|poll| tally.add_activity(poll.line, poll.activity()));

        cycles.sort_by_key(|cycle| !cycle.is_certain());
        let deadlocks = cycles.iter().filter(|cycle| cycle.is_certain()).count();
        let row = |place: usize| {
            self.runtime_row(
                &runtimes[place],
                place,
                &busy_before[place],
                not_started[place],
            )
        };
        Frame {
            runtimes: (0..runtimes.len()).map(row).collect(),
            deadlocks,
            possible_deadlocks: cycles.len() - deadlocks,
            cycles: cycles
                .iter()
                .take(CYCLES)
                .map(ToString::to_string)
                .collect(),
            ..tally.into_frame(elapsed)
        }
    }

    /// Sees which polls are under way. One that has ended goes to `tally`, unless it was timed where it ran.
    fn look(&mut self, runtimes: &[Arc<Runtime>], is_first: bool, tally: &mut Tally) {
        let mut earlier = std::mem::take(&mut self.polls);
        for (place, runtime) in runtimes.iter().enumerate() {
            let _alone = runtime.dump_alone();
            for (id, seen) in runtime.on_threads() {
                let now = (Instant::now(), cpu_time(seen.thread));
                if !seen.is_in_same_poll() {
                    continue;
                }
                let same = earlier.remove(&(id, seen.poll));
                let in_frame = same.as_ref().filter(|_| !is_first);
                let sighting = Sighting {
                    line: seen.meta.location(),
                    runner: seen.runner.map(|index| (place, index)),
                    first_seen: same.as_ref().map_or(now.0, |same| same.first_seen),
                    start: in_frame.map_or(now, |same| same.start),
                    end: now,
                    began_before_frame: in_frame.map_or(is_first, |same| same.began_before_frame),
                };
                self.polls.insert((id, seen.poll), sighting);
            }
        }
        for ended in earlier
            .values()
            .filter(|ended| ended.began_before_frame && !is_first)
        {
            tally.add_activity(
                ended.line,
                Activity {
                    polls: 1,
                    ..ended.activity()
                },
            );
        }
    }

    fn runtime_row(
        &self,
        runtime: &Runtime,
        place: usize,
        busy_before: &[Duration],
        not_started: usize,
    ) -> RuntimeRow {
        let worker = |(index, before): (usize, &Duration)| {
            let counts = runtime.worker_counts(index)?;
            let poll = self
                .polls
                .values()
                .find(|poll| poll.runner == Some((place, index)));
            // A worker counts the time of a poll only after its end.
            let uncounted = poll.map_or(Duration::ZERO, |poll| poll.end.0 - poll.start.0);
            Some(WorkerRow {
                busy: (counts.busy.saturating_sub(*before) + uncounted).as_secs_f64(),
                queued: counts.queued,
                in_poll: poll.map_or(0.0, |poll| poll.activity().longest_poll.as_secs_f64()),
            })
        };
        let blocking = runtime.blocking_counts();
        RuntimeRow {
            title: crate::signal::title(runtime),
            workers: busy_before.iter().enumerate().filter_map(worker).collect(),
            injected: runtime.injected_tasks(),
            not_started,
            busy_blocking_threads: blocking.threads.saturating_sub(blocking.idle_threads),
            queued_jobs: blocking.queued,
        }
    }
}

impl Sighting {
    /// Its length so far, and the CPU time that it was seen to use in this frame.
    fn activity(&self) -> Activity {
        let cpu = self
            .start
            .1
            .zip(self.end.1)
            .map(|(start, end)| end.saturating_sub(start));
        Activity {
            cpu: cpu.unwrap_or(self.end.0 - self.start.0),
            longest_poll: self.end.0 - self.first_seen,
            ..Activity::default()
        }
    }
}

fn busy_times(runtime: &Runtime) -> Vec<Duration> {
    let workers = (0..runtime.workers()).filter_map(|index| runtime.worker_counts(index));
    workers.map(|counts| counts.busy).collect()
}
