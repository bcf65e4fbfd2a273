//! Finding cycles of tasks that wait for each other.
//!
//! A task leads to the task that it joins, to the reader of the channel that it waits on, or to the lock that it
//! wants, and a lock to each of its holders. With the locks as nodes, the graph stays as small as the dump however
//! many readers a lock has.
//!
//! A cycle is certain only if every wait of every member leads to a member, by an edge that is in no doubt. A guard
//! may have gone to any task that its taker has spawned since, so those tasks have to be stuck with the members.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use filch_core::holds::Holder;
use filch_core::id::{Id, number};
use filch_core::waits::{Kind, Place};

use super::cycle::{Cycle, Doubt, Link};
use super::{TaskInfo, Wait, place_of};

/// Cycles that share no task, with as many certain ones as there are. `tasks` is sorted by id, without repeats.
/// A cycle that may only be futures taking turns is left out unless it has lasted for `patience`.
pub(super) fn find(tasks: &[TaskInfo], patience: Duration) -> Vec<Cycle> {
    let graph = Graph::new(tasks);
    let mut in_cycle = vec![false; graph.len()];
    let (mut cycles, met_doubt) = graph.search(false, &mut in_cycle);
    if met_doubt {
        cycles.extend(graph.search(true, &mut in_cycle).0);
    }
    cycles.retain(|cycle| !cycle.may_be_taking_turns() || cycle.duration() >= patience);
    cycles
}

/// The nodes are the tasks, and after them the locks.
struct Graph<'a> {
    tasks: &'a [TaskInfo],
    locks: Vec<Lock<'a>>,
    lock_places: HashMap<u64, usize>,
}

struct Lock<'a> {
    holders: &'a [Holder],
    /// The task that has waited longest to write, and its wait.
    first_writer: Option<(usize, &'a Wait)>,
    /// Whether it is a semaphore whose permits may well come back. Any one of its holders can free a waiter.
    is_lively: bool,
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
                let Some(address) = wait.place().map(Place::lock) else {
                    continue;
                };
                let place = *lock_places.entry(address).or_insert_with(|| {
                    locks.push(Lock {
                        holders: wait.holders(),
                        first_writer: None,
                        is_lively: wait.operation == Kind::Acquire && is_lively(wait, tasks),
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
        let Some(in_queue) = wait.place() else {
            return self.place_near(node, wait.other_task?);
        };
        let place = self.lock_places[&in_queue.lock()];
        let lock = Some(&self.locks[place]).filter(|lock| !lock.is_lively && !wait.is_granted)?;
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

    /// The tasks other than its taker that may have a guard of the lock `node`. `None` if they are not all known.
    fn heirs(&self, node: usize, edge: usize) -> Option<Vec<usize>> {
        let taker = &self.tasks[self.follow(node, edge)?];
        let heirs = taker.heirs_since(self.holder(node, edge).stamp)?;
        let kept_it = |&heir: &usize| !self.tasks[heir].has_hand_offs();
        (heirs
            .iter()
            .map(|&id| place_of(self.tasks, id).filter(kept_it)))
        .collect()
    }

    /// Why an edge that leads to `next` may not last.
    fn doubt(&self, node: usize, edge: usize, next: usize) -> Option<Doubt> {
        let Some(task) = self.tasks.get(node) else {
            return match self.holder(node, edge).mode.is_owned {
                true => Some(Doubt::OwnedGuard),
                false => self.heirs(node, edge).is_none().then_some(Doubt::HandedOn),
            };
        };
        let wait = &task.waits()[edge];
        let holds_it = || {
            (wait
                .holders()
                .binary_search_by_key(&Some(task.id()), |holder| holder.task))
            .is_ok()
        };
        let leads_nowhere = |edge| self.follow(node, edge).is_none();
        let doubts = [
            (task.has_timer, Doubt::Timer),
            (
                wait.is_nested && (next == node || holds_it()),
                Doubt::SameTask,
            ),
            (wait.is_inherited, Doubt::PassedOver),
            (
                task.waits().len() > 1 && (0..task.waits().len()).any(leads_nowhere),
                Doubt::OtherWait,
            ),
            (task.has_unlisted_wait, Doubt::UnlistedWait),
            (wait.operation == Kind::JoinNext, Doubt::AnyOfJoinSet),
            (wait.operation == Kind::MpscSend, Doubt::Receiver),
            (wait.operation == Kind::Reply, Doubt::Reply),
            (wait.operation == Kind::Acquire, Doubt::Permits),
        ];
        doubts
            .into_iter()
            .find_map(|(applies, doubt)| applies.then_some(doubt))
    }

    /// Whether nothing but one of `members` can end this wait of one of them.
    fn is_up_to(&self, members: &HashSet<usize>, node: usize, edge: usize) -> bool {
        let next = self
            .follow(node, edge)
            .filter(|&next| self.doubt(node, edge, next).is_none());
        next.is_some_and(|next| {
            let is_lock = next >= self.tasks.len();
            let is_with_members = || {
                let mut heirs = self.heirs(node, edge).into_iter().flatten();
                heirs.all(|heir| members.contains(&heir))
            };
            (members.contains(&next) && (node < self.tasks.len() || is_with_members()))
                || (is_lock && (0..self.edges(next)).any(|edge| self.is_up_to(members, next, edge)))
        })
    }

    /// Why a cycle whose own edges are in no doubt may still end: something outside it can end a wait of a member,
    /// or of a task that may have a member's guard.
    fn way_out(&self, steps: &[Step]) -> Option<Doubt> {
        let is_task = |node: &usize| *node < self.tasks.len();
        let locks = steps.iter().filter(|step| !is_task(&step.node));
        let heirs = locks.flat_map(|lock| self.heirs(lock.node, lock.followed - 1));
        let heirs = Vec::from_iter(heirs.flatten());
        let members = steps.iter().map(|step| step.node);
        let stuck = HashSet::from_iter(members.clone().chain(heirs.iter().copied()));
        let is_stuck = |node| {
            self.edges(node) > 0
                && (0..self.edges(node)).all(|edge| self.is_up_to(&stuck, node, edge))
        };
        if !members.filter(is_task).all(is_stuck) {
            return Some(Doubt::OtherWait);
        }
        (!heirs.into_iter().all(is_stuck)).then_some(Doubt::HandedOn)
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
        let (mut links, mut doubts) = (Vec::new(), Vec::new());
        for (step, next) in steps.iter().zip(steps.iter().cycle().skip(1)) {
            let edge = step.followed - 1;
            doubts.extend(self.doubt(step.node, edge, next.node));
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
        if doubts.is_empty() {
            doubts.extend(self.way_out(steps));
        }
        let doubt = doubts.into_iter().min();
        Cycle { links, doubt }
    }
}

/// Whether the semaphore that `wait` is for has holders that can go on: it has several and one does not wait for
/// it, or a permit is owned, and so has most likely been handed to a task that was spawned for it.
fn is_lively(wait: &Wait, tasks: &[TaskInfo]) -> bool {
    let (holders, lock) = (wait.holders(), wait.place().map(Place::lock));
    let wants_more = |holder: &Holder| {
        let waits = holder
            .task
            .and_then(|id| place_of(tasks, id))
            .map_or(&[][..], |place| tasks[place].waits());
        waits
            .iter()
            .any(|wait| wait.place().map(Place::lock) == lock && !wait.is_granted)
    };
    holders.iter().any(|holder| holder.mode.is_owned)
        || (holders.len() > 1 && !holders.iter().all(wants_more))
}
