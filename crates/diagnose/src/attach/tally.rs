//! Summing tasks and their waits by line and by peer, over the surveys of one frame.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::Location;
use std::time::Duration;

use filch_core::waits::Uptime;
use filch_scheduler::coarse_now;
use filch_scheduler::timeline::activity::Activity;

use super::frame::{Frame, LineRow, Share, WaitRow};
use crate::endpoints::Endpoints;
use crate::{TaskInfo, TaskKind, TaskState, Wait};

/// How many sockets of one survey are asked for their addresses in full. Of the rest, a share is, which shrinks as
/// they go on.
const SOCKETS_IN_FULL: usize = 2000;
/// The most rows of waits by peer.
const PEERS: usize = 200;
/// The most characters of a task's name.
const NAME_LENGTH: usize = 60;

type Line = &'static Location<'static>;

#[derive(Default)]
pub(super) struct Tally {
    /// By the location's address, which is quicker to compare. One line may have several.
    lines: BTreeMap<*const Location<'static>, LineTally>,
    peers: HashMap<(Endpoints, Line), Waiters>,
    surveys: usize,
    /// When the latest began.
    surveyed_at: Uptime,
    /// The waits for sockets in this survey so far.
    sockets: usize,
}

struct LineTally {
    line: Line,
    label: String,
    /// In the latest survey.
    tasks: usize,
    oldest: Duration,
    activity: Activity,
    /// The sightings of tasks that were running, ready, and waiting for nothing that is known.
    without_waits: [usize; 3],
    waits: Vec<WaitTally>,
}

struct WaitTally {
    example: Wait,
    all: Waiters,
    /// The sightings in which it was what its task chiefly waited for.
    as_chief: usize,
}

#[derive(Clone, Copy, Default)]
struct Waiters {
    sightings: usize,
    longest: Duration,
}

impl Tally {
    pub(super) fn begin_survey(&mut self) {
        (self.surveys, self.sockets) = (self.surveys + 1, 0);
        self.surveyed_at = coarse_now();
        for line in self.lines.values_mut() {
            (line.tasks, line.oldest) = (0, Duration::ZERO);
        }
    }

    pub(super) fn count(&mut self, task: &TaskInfo) {
        self.line(task.location()).count(task);
        for wait in task
            .waits()
            .iter()
            .filter(|wait| wait.descriptor().is_some())
        {
            let stands_for = (self.sockets / SOCKETS_IN_FULL + 1).next_power_of_two();
            if self.sockets.is_multiple_of(stands_for)
                && let Some(endpoints) = wait.ask_endpoints()
            {
                let waiters = self.peers.entry((endpoints, task.location())).or_default();
                waiters.add(Waiters {
                    sightings: stands_for,
                    longest: wait.elapsed(),
                });
            }
            self.sockets += 1;
        }
    }

    pub(super) fn add_activity(&mut self, line: Line, activity: Activity) {
        self.line(line).activity += activity;
    }

    fn line(&mut self, line: Line) -> &mut LineTally {
        self.lines.entry(line).or_insert_with(|| LineTally {
            line,
            label: String::new(),
            tasks: 0,
            oldest: Duration::ZERO,
            activity: Activity::default(),
            without_waits: [0; 3],
            waits: Vec::new(),
        })
    }

    /// The rows of lines and of waits, for a frame that lasted `time`.
    pub(super) fn into_frame(self, time: Duration) -> Frame {
        let mut lines = Vec::from_iter(self.lines.into_values());
        lines.sort_by_key(|tally| tally.line);
        let mut by_line = BTreeMap::<_, Waiters>::new();
        for line in &lines {
            for WaitTally { example, all, .. } in &line.waits {
                let location = example.location().unwrap_or(line.line);
                by_line
                    .entry((example.operation_name().to_owned(), location))
                    .or_default()
                    .add(*all);
            }
        }
        let seconds_per_sighting = time.as_secs_f64() / self.surveys as f64;
        let rows = |waits: BTreeMap<(String, Line), Waiters>| {
            let mut rows =
                Vec::from_iter(waits.into_iter().map(|((what, line), waiters)| WaitRow {
                    what,
                    location: line.to_string(),
                    waited: waiters.sightings as f64 * seconds_per_sighting,
                    longest: waiters.longest.as_secs_f64(),
                }));
            rows.sort_by(|a, b| b.waited.total_cmp(&a.waited));
            rows
        };
        let same_lines = lines.chunk_by(|a, b| a.line == b.line);
        Frame {
            seconds: time.as_secs_f64(),
            counted_at: Duration::from_millis(self.surveyed_at.0).as_secs_f64(),
            lines: same_lines
                .map(|parts| line_row(parts, self.surveys))
                .collect(),
            waits_by_line: rows(by_line),
            waits_by_peer: rows(by_peer(&self.peers)).into_iter().take(PEERS).collect(),
            ..Frame::default()
        }
    }
}

impl LineTally {
    fn count(&mut self, task: &TaskInfo) {
        self.tasks += 1;
        self.oldest = self.oldest.max(task.age());
        if self.label.is_empty() {
            self.label = match (task.name(), task.kind()) {
                (Some(name), _) => {
                    format!("{:?}", String::from_iter(name.chars().take(NAME_LENGTH)))
                }
                (None, TaskKind::Task) => String::new(),
                (None, kind) => kind.noun().to_owned(),
            };
        }
        let Some(chief) = task.chief_wait() else {
            self.without_waits[task.state() as usize] += 1;
            return;
        };
        for wait in task.waits() {
            let known = self
                .waits
                .iter()
                .position(|known| known.example.is_like(wait));
            let place = known.unwrap_or_else(|| {
                let (example, all) = (wait.clone(), Waiters::default());
                self.waits.push(WaitTally {
                    example,
                    all,
                    as_chief: 0,
                });
                self.waits.len() - 1
            });
            self.waits[place].all.add(Waiters {
                sightings: 1,
                longest: wait.elapsed(),
            });
            self.waits[place].as_chief += usize::from(std::ptr::eq(wait, chief));
        }
    }
}

impl Waiters {
    fn add(&mut self, other: Self) {
        self.sightings += other.sightings;
        self.longest = self.longest.max(other.longest);
    }
}

/// `parts` are the tallies of one line.
fn line_row(parts: &[LineTally], surveys: usize) -> LineRow {
    let (mut activity, mut doing) = (Activity::default(), BTreeMap::<_, usize>::new());
    for part in parts {
        activity += part.activity;
        let states = [
            (TaskState::Running, "running"),
            (TaskState::Ready, "ready"),
            (TaskState::Waiting, "unlisted"),
        ];
        for (state, what) in states {
            *doing.entry((what, None)).or_default() += part.without_waits[state as usize];
        }
        for WaitTally {
            example, as_chief, ..
        } in &part.waits
        {
            *doing
                .entry((example.short_name(), example.location()))
                .or_default() += as_chief;
        }
    }
    let seen = doing.into_iter().filter(|(_, sightings)| *sightings > 0);
    let mut doing = Vec::from_iter(seen.map(|((what, location), sightings)| Share {
        what: what.to_owned(),
        location: location.map(ToString::to_string).unwrap_or_default(),
        tasks: sightings as f64 / surveys as f64,
    }));
    doing.sort_by(|a, b| b.tasks.total_cmp(&a.tasks));
    LineRow {
        location: parts[0].line.to_string(),
        label: parts
            .iter()
            .map(|part| &part.label)
            .max()
            .cloned()
            .unwrap_or_default(),
        tasks: parts.iter().map(|part| part.tasks).sum(),
        oldest: parts
            .iter()
            .map(|part| part.oldest)
            .max()
            .unwrap_or_default()
            .as_secs_f64(),
        polls: activity.polls,
        cpu: activity.cpu.as_secs_f64(),
        longest_poll: activity.longest_poll.as_secs_f64(),
        delay: (activity.delays > 0)
            .then(|| activity.total_delay.as_secs_f64() / activity.delays as f64),
        doing,
    }
}

/// Each client of a listener has an address of its own, so they are summed under the listener's.
fn by_peer(sockets: &HashMap<(Endpoints, Line), Waiters>) -> BTreeMap<(String, Line), Waiters> {
    let port = |ends: &Endpoints| ends.local.rsplit(':').next().map(str::to_owned);
    let listeners = sockets.keys().filter(|(ends, _)| ends.peer.is_none());
    let ports = HashSet::<_>::from_iter(listeners.map(|(ends, _)| port(ends)));
    let mut peers = BTreeMap::<_, Waiters>::new();
    for ((ends, line), waiters) in sockets {
        let peer = match &ends.peer {
            None => continue,
            Some(_) if ports.contains(&port(ends)) => format!("clients of {}", ends.local),
            Some(peer) => peer.clone(),
        };
        peers.entry((peer, *line)).or_default().add(*waiters);
    }
    peers
}
