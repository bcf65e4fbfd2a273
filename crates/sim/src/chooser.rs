//! Choosing the next task from the seed.
//!
//! Half of the seeds choose uniformly. That almost never lets one task run far ahead of another, so the
//! other half use PCT (Burckhardt, Kothari, Musuvathi and Nagarakatte, ASPLOS 2010): each task has a
//! random rank, the best one that is ready runs, and at a few random steps that task is ranked last.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BinaryHeap};
use std::mem;

use crate::decisions::Decisions;
use crate::queue::Queue;
use crate::random::Rng;
use filch_core::Id;
use filch_scheduler::Ready;

/// Under ranks, a task that yields until another has run would spin for ever. From this step on, every
/// run chooses uniformly.
const RANKED_STEPS: u64 = 10_000;

/// A bug that needs `d` things to happen in order needs `d - 1` demotions, and most need few.
const MAX_DEMOTIONS: u64 = 3;

/// Holds the ready tasks of a simulation.
pub(super) struct Chooser {
    rng: Rng,
    /// The ready tasks, while choosing uniformly.
    pool: Vec<Ready>,
    ranking: Option<Ranking>,
    /// The ready tasks, while a script chooses.
    scripted: BTreeMap<Id, Ready>,
    queue: Queue,
    decisions: Decisions,
}

/// The ready tasks, while choosing by rank.
struct Ranking {
    /// Lower runs first. A demotion is numbered by its step, above every first rank.
    ranks: BTreeMap<Id, u64>,
    ready: BinaryHeap<Ranked>,
    demotion_steps: Vec<u64>,
}

/// The one to run first is the greatest.
struct Ranked(Reverse<(u64, Id)>, Ready);

impl Chooser {
    pub(super) fn new(mut rng: Rng, decisions: Decisions) -> Self {
        let ranking = rng.one_in(2).then(|| {
            // The length of the run is not known, so guess at its order of magnitude.
            let horizon = 1 << rng.within(3..u64::from(RANKED_STEPS.ilog2()) + 1);
            let demotion_steps = (0..rng.within(0..MAX_DEMOTIONS + 1))
                .map(|_| rng.within(0..horizon))
                .collect();
            Ranking {
                ranks: BTreeMap::new(),
                ready: BinaryHeap::new(),
                demotion_steps,
            }
        });
        Self {
            rng,
            pool: Vec::new(),
            ranking,
            scripted: BTreeMap::new(),
            queue: Queue::default(),
            decisions,
        }
    }

    #[inline]
    pub(super) fn add(&mut self, task: Ready) {
        if self.queue.add(&task, &self.decisions) {
            self.scripted.insert(task.id(), task);
            return;
        }
        let Some(ranking) = &mut self.ranking else {
            return self.pool.push(task);
        };
        let id = task.id();
        let rank = (ranking.ranks.entry(id)).or_insert_with(|| self.rng.within(0..1 << u32::BITS));
        ranking.ready.push(Ranked(Reverse((*rank, id)), task));
    }

    /// Takes out the tasks that are `wanted`, oldest first.
    pub(super) fn remove(&mut self, wanted: impl Fn(Id) -> bool) -> Vec<Ready> {
        let mut taken = self.remove_drawn(&wanted);
        let ids = Vec::from_iter(self.scripted.keys().copied().filter(|id| wanted(*id)));
        taken.extend(ids.iter().filter_map(|id| self.scripted.remove(id)));
        taken.sort_unstable_by_key(Ready::id);
        taken.iter().for_each(|task| self.queue.remove(task.id()));
        taken
    }

    fn remove_drawn(&mut self, wanted: impl Fn(Id) -> bool) -> Vec<Ready> {
        match &mut self.ranking {
            None => self.pool.extract_if(.., |task| wanted(task.id())).collect(),
            Some(ranking) => {
                let mut ready = mem::take(&mut ranking.ready).into_sorted_vec();
                ready.reverse();
                let taken = ready.extract_if(.., |Ranked(_, task)| wanted(task.id()));
                let taken = taken.map(|Ranked(_, task)| task).collect();
                ranking.ready = ready.into();
                taken
            }
        }
    }

    #[inline]
    pub(super) fn choose(&mut self, step: u64) -> Option<Ready> {
        let chosen = match self.scripted.is_empty() {
            true => self.draw(step)?,
            false => self.scripted.remove(&self.queue.scripted_choice()?)?,
        };
        self.queue.note_choice(chosen.id(), &self.decisions);
        Some(chosen)
    }

    #[inline]
    fn draw(&mut self, step: u64) -> Option<Ready> {
        if step >= RANKED_STEPS && self.ranking.is_some() {
            self.pool = self.remove_drawn(|_| true);
            self.ranking = None;
        }
        let Some(ranking) = &mut self.ranking else {
            let len = self.pool.len();
            return (len > 0).then(|| self.pool.swap_remove(self.rng.index(len)));
        };
        let Ranked(Reverse((_, id)), task) = ranking.ready.pop()?;
        if ranking.demotion_steps.contains(&step) {
            ranking.ranks.insert(id, (1 << u32::BITS) + step);
        }
        Some(task)
    }
}

impl Ord for Ranked {
    fn cmp(&self, other: &Ranked) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Ranked) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Ranked) -> bool {
        self.0 == other.0
    }
}

impl Eq for Ranked {}
