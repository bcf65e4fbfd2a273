//! What `top` keeps of the frames that it has had.

use std::collections::{HashMap, VecDeque};

use filch_diagnose::attach::frame::{Frame, LineRow, RuntimeRow, WaitRow, WorkerRow};

use crate::text;

/// Growth is the mean over this many frames.
const FRAMES_OF_GROWTH: usize = 10;
/// Counts that are fewer seconds apart say nothing about growth.
const SHORTEST_GROWTH: f64 = 0.5;
/// The most sums of waiting time in one view. The smallest make room for new ones.
const MOST_SUMS: usize = 2000;
/// A worker whose poll has lasted this many seconds is shown as stuck.
const STUCK_AFTER: f64 = 0.1;

pub(super) struct History {
    title: String,
    pub(super) latest: Frame,
    /// When each recent frame counted the tasks, and how many each line had.
    counts: VecDeque<(f64, HashMap<String, usize>)>,
    pub(super) waits_by_line: Sums,
    pub(super) waits_by_peer: Sums,
}

/// By what was waited for, and where.
pub(super) type Sums = HashMap<(String, String), Waited>;

#[derive(Default)]
pub(super) struct Waited {
    /// The seconds that all tasks have waited since `top` began.
    pub(super) total: f64,
    /// How many waited during the latest frame, on average.
    pub(super) tasks: f64,
    pub(super) longest: f64,
}

impl History {
    pub(super) fn new(title: String, first: Frame) -> Self {
        let mut history = Self {
            title,
            latest: Frame::default(),
            counts: VecDeque::new(),
            waits_by_line: Sums::new(),
            waits_by_peer: Sums::new(),
        };
        history.push(first);
        history
    }

    pub(super) fn push(&mut self, frame: Frame) {
        self.push_counts(&frame);
        add(&mut self.waits_by_line, &frame.waits_by_line, frame.seconds);
        add(&mut self.waits_by_peer, &frame.waits_by_peer, frame.seconds);
        self.latest = frame;
    }

    /// Takes from `frame` only what growth is measured by.
    pub(super) fn push_counts(&mut self, frame: &Frame) {
        if self.counts.len() > FRAMES_OF_GROWTH {
            self.counts.pop_front();
        }
        let counts = frame
            .lines
            .iter()
            .map(|line| (line.location.clone(), line.tasks));
        self.counts.push_back((frame.counted_at, counts.collect()));
    }

    /// In tasks a second.
    pub(super) fn growth(&self, line: &LineRow) -> f64 {
        let [(then, before), (now, after)] = [0, self.counts.len() - 1].map(|place| {
            let (time, counts) = &self.counts[place];
            (time, counts.get(&line.location).copied().unwrap_or(0))
        });
        match now - then {
            ..SHORTEST_GROWTH => 0.0,
            seconds => (after as f64 - before as f64) / seconds,
        }
    }

    /// A line for the process, and two for each runtime.
    pub(super) fn heading(&self) -> Vec<String> {
        let Frame {
            lines,
            runtimes,
            seconds,
            ..
        } = &self.latest;
        let sum = |of: fn(&LineRow) -> f64| lines.iter().map(of).fold(0.0, |sum, it| sum + it);
        let process = format!(
            "{}: {} tasks, {} polls/s, {} CPU in polls",
            self.title,
            text::count(sum(|line| line.tasks as f64)),
            text::count(sum(|line| line.polls as f64) / seconds),
            text::percent(sum(|line| line.cpu) / seconds),
        );
        let runtimes = runtimes
            .iter()
            .flat_map(|runtime| runtime_lines(runtime, *seconds));
        [process].into_iter().chain(runtimes).collect()
    }

    /// The text of each cycle that the latest frame spells out, and then how many more there are.
    pub(super) fn cycles(&self) -> Vec<String> {
        let Frame {
            cycles,
            deadlocks,
            possible_deadlocks,
            ..
        } = &self.latest;
        let more = (deadlocks + possible_deadlocks).saturating_sub(cycles.len());
        let texts = cycles
            .iter()
            .map(|cycle| text::without_registry(&text::printable(cycle)));
        texts
            .chain((more > 0).then(|| format!("and {more} more cycles")))
            .collect()
    }
}

fn add(sums: &mut Sums, rows: &[WaitRow], seconds: f64) {
    sums.values_mut().for_each(|sum| sum.tasks = 0.0);
    if sums.len() > MOST_SUMS {
        let mut totals = Vec::from_iter(sums.values().map(|sum| sum.total));
        let median = *totals
            .select_nth_unstable_by(sums.len() / 2, f64::total_cmp)
            .1;
        sums.retain(|_, sum| sum.total > median);
    }
    for row in rows {
        let sum = sums
            .entry((row.what.clone(), row.location.clone()))
            .or_default();
        sum.total += row.waited;
        sum.tasks += row.waited / seconds;
        sum.longest = sum.longest.max(row.longest);
    }
}

fn runtime_lines(runtime: &RuntimeRow, seconds: f64) -> [String; 2] {
    let worker = |worker: &WorkerRow| match worker.in_poll {
        STUCK_AFTER.. => format!("[stuck {}]", text::time(worker.in_poll)),
        _ => format!("[{}]", text::percent((worker.busy / seconds).min(1.0))),
    };
    let count = |count: usize| text::count(count as f64);
    [
        format!(
            "{}: workers {}",
            text::one_line(&runtime.title),
            Vec::from_iter(runtime.workers.iter().map(worker)).join(" ")
        ),
        format!(
            "  queued: {} on workers, {} shared, {} not started; blocking: {} busy, {} queued",
            count(runtime.workers.iter().map(|worker| worker.queued).sum()),
            count(runtime.injected),
            count(runtime.not_started),
            count(runtime.busy_blocking_threads),
            count(runtime.queued_jobs),
        ),
    ]
}
