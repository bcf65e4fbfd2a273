//! Finding cycles of tasks that wait for each other.
//!
//! A task leads to the task that it joins, or to the lock that it wants, and a lock to each of its holders.
//! With the locks as nodes, the graph stays as small as the dump however many readers a lock has.

use std::collections::HashMap;
use std::fmt;

use filch_core::holds::Holder;
use filch_core::waits::Kind;

use super::wait::taken_at;
use super::{TaskInfo, Wait, place_of};
use filch_core::id::{Id, number};

/// How many members of a cycle the text names.
const NAMED_MEMBERS: usize = 20;

/// Tasks that each wait for the next, starting with the lowest id.
#[derive(Clone, Debug)]
pub(super) struct Cycle {
    links: Vec<Link>,
    /// Why it may come undone.
    doubt: Option<&'static str>,
}

#[derive(Clone, Debug)]
struct Link {
    task: TaskInfo,
    wait: Wait,
    /// The next task's guard. A reader may instead be queued behind the next task, which is a writer.
    holder: Option<Holder>,
}

/// Cycles that share no task, with as many certain ones as there are. `tasks` is sorted by id, without repeats.
pub(super) fn find(tasks: &[TaskInfo]) -> Vec<Cycle> {
    let graph = Graph::new(tasks);
    let mut in_cycle = vec![false; graph.len()];
    let (mut cycles, met_doubt) = graph.search(false, &mut in_cycle);
    if met_doubt {
        cycles.extend(graph.search(true, &mut in_cycle).0);
    }
    cycles
}

/// The nodes are the tasks, and after them the locks.
struct Graph<'a> {
    tasks: &'a [TaskInfo],
    locks: Vec<Lock<'a>>,
    lock_places: HashMap<usize, usize>,
}

struct Lock<'a> {
    holders: &'a [Holder],
    /// The task that has waited longest to write, and its wait.
    first_writer: Option<(usize, &'a Wait)>,
}

/// A node on the path of the search, and how many of its edges have been followed.
struct Step {
    node: usize,
    followed: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    OnPath,
    Done,
}

impl<'a> Graph<'a> {
    fn new(tasks: &'a [TaskInfo]) -> Self {
        let (mut locks, mut lock_places) = (Vec::new(), HashMap::new());
        for (task, info) in tasks.iter().enumerate() {
            for wait in info.waits() {
                let Some(address) = wait.lock() else { continue };
                let place = *lock_places.entry(address).or_insert_with(|| {
                    locks.push(Lock {
                        holders: wait.holders(),
                        first_writer: None,
                    });
                    locks.len() - 1
                });
                let first = &mut locks[place].first_writer;
                if wait.operation == Kind::Write
                    && first.is_none_or(|(_, first)| first.elapsed() < wait.elapsed())
                {
                    *first = Some((task, wait));
                }
            }
        }
        Self {
            tasks,
            locks,
            lock_places,
        }
    }

    fn len(&self) -> usize {
        self.tasks.len() + self.locks.len()
    }

    fn edges(&self, node: usize) -> usize {
        match self.tasks.get(node) {
            Some(task) => task.waits().len(),
            None => self.locks[node - self.tasks.len()].holders.len(),
        }
    }

    /// Where an edge leads, if anywhere.
    fn follow(&self, node: usize, edge: usize) -> Option<usize> {
        let Some(task) = self.tasks.get(node) else {
            return place_of(self.tasks, self.holder(node, edge).task?);
        };
        let wait = &task.waits()[edge];
        let Some(address) = wait.lock() else {
            return self.place_near(node, wait.joined()?);
        };
        let place = self.lock_places[&address];
        let lock = &self.locks[place];
        if wait.operation == Kind::Read && lock.holders.first()?.mode.is_shared {
            return lock.first_writer.map(|(writer, _)| writer);
        }
        Some(self.tasks.len() + place)
    }

    /// The place of the task `id`. Two tasks are no further apart than their ids, and a joiner's is usually close.
    fn place_near(&self, node: usize, id: Id) -> Option<usize> {
        let gap = number(self.tasks[node].id()).abs_diff(number(id));
        let gap = gap.min(self.tasks.len() as u64) as usize;
        let near = node.saturating_sub(gap)..self.tasks.len().min(node + gap + 1);
        Some(near.start + place_of(&self.tasks[near], id)?)
    }

    fn holder(&self, node: usize, edge: usize) -> Holder {
        self.locks[node - self.tasks.len()].holders[edge]
    }

    /// Why an edge that leads to `next` may not last.
    fn doubt(&self, node: usize, edge: usize, next: usize) -> Option<&'static str> {
        let Some(task) = self.tasks.get(node) else {
            let is_owned = self.holder(node, edge).mode.is_owned;
            return is_owned.then_some("an owned guard may have moved to another task");
        };
        let wait = &task.waits()[edge];
        let holds_it = || {
            wait.holders()
                .binary_search_by_key(&Some(task.id()), |holder| holder.task)
                .is_ok()
        };
        if task.has_timer {
            Some("a member has a timer pending")
        } else if wait.operation == Kind::JoinNext {
            Some("another task of the JoinSet may end")
        } else if wait.is_inherited {
            Some("a member's last poll did not reach its wait")
        } else if wait.is_nested && (next == node || holds_it()) {
            Some("the holder may be another future of the same task")
        } else {
            None
        }
    }

    /// A depth-first search that keeps out of the nodes `in_cycle`, and adds the tasks of the cycles that
    /// it finds. It also says whether it passed over an edge that may not last.
    fn search(&self, with_doubts: bool, in_cycle: &mut [bool]) -> (Vec<Cycle>, bool) {
        let mut marks = Vec::from_iter(
            in_cycle
                .iter()
                .map(|&taken| if taken { Mark::Done } else { Mark::New }),
        );
        let (mut path, mut cycles, mut met_doubt) = (Vec::new(), Vec::new(), false);
        for start in 0..self.tasks.len() {
            if marks[start] != Mark::New {
                continue;
            }
            marks[start] = Mark::OnPath;
            path.push(Step {
                node: start,
                followed: 0,
            });
            while let Some(step) = path.last_mut() {
                let (node, edge) = (step.node, step.followed);
                if edge == self.edges(node) {
                    marks[node] = Mark::Done;
                    path.pop();
                    continue;
                }
                step.followed += 1;
                let Some(next) = self.follow(node, edge) else {
                    continue;
                };
                if !with_doubts && self.doubt(node, edge, next).is_some() {
                    met_doubt = true;
                    continue;
                }
                match marks[next] {
                    Mark::Done => {}
                    Mark::New => {
                        marks[next] = Mark::OnPath;
                        path.push(Step {
                            node: next,
                            followed: 0,
                        });
                    }
                    Mark::OnPath => {
                        let first = path.iter().rposition(|step| step.node == next);
                        let steps = path.split_off(first.expect("it is on the path"));
                        for step in &steps {
                            (marks[step.node], in_cycle[step.node]) = (Mark::Done, true);
                        }
                        cycles.push(self.cycle(&steps));
                    }
                }
            }
        }
        (cycles, met_doubt)
    }

    fn cycle(&self, steps: &[Step]) -> Cycle {
        let (mut links, mut doubt) = (Vec::new(), None);
        for (step, next) in steps.iter().zip(steps.iter().cycle().skip(1)) {
            let edge = step.followed - 1;
            doubt = doubt.or(self.doubt(step.node, edge, next.node));
            if let Some(task) = self.tasks.get(step.node) {
                let holder = (next.node >= self.tasks.len())
                    .then(|| self.holder(next.node, next.followed - 1));
                links.push(Link {
                    task: task.clone(),
                    wait: task.waits()[edge].clone(),
                    holder,
                });
            }
        }
        let lowest = (0..links.len()).min_by_key(|&place| links[place].task.id());
        links.rotate_left(lowest.unwrap_or(0));
        Cycle { links, doubt }
    }
}

impl Cycle {
    pub(super) fn members(&self) -> impl Iterator<Item = Id> {
        self.links.iter().map(|link| link.task.id())
    }

    pub(super) fn is_certain(&self) -> bool {
        self.doubt.is_none()
    }
}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.doubt {
            None => write!(f, "deadlock:")?,
            Some(doubt) => write!(f, "possible deadlock ({doubt}):")?,
        }
        let nexts = self.links.iter().cycle().skip(1).map(|link| link.task.id());
        for (Link { task, wait, holder }, next) in self.links.iter().zip(nexts).take(NAMED_MEMBERS)
        {
            write!(f, "\n  {}, spawned at {}", task.title(), task.location())?;
            write!(f, "\n    waits for {}: ", wait.what())?;
            match holder {
                Some(holder) => write!(f, "held by task {next}{}", taken_at(holder))?,
                None if wait.lock().is_some() => write!(f, "queued behind task {next}")?,
                None => write!(f, "task {next}")?,
            }
        }
        match self.links.len().saturating_sub(NAMED_MEMBERS) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more tasks"),
        }
    }
}
