//! Cutting a failing run down to the steps that it needs.
//!
//! Steps are left out by kind, then in ever smaller groups, and at last one by one until none can go. This is
//! delta debugging (Zeller and Hildebrandt, 2002). A simpler run is kept only if it fails in the same way.

use crate::decisions::{Kind, Script, Source, Step};
use crate::run::{Plan, Run};

/// The search ends after this many runs, or this many polls in all, so that it takes seconds and not minutes.
/// Both are guesses. They are counts, so that a seed always shrinks to the same run.
const MOST_RUNS: usize = 2000;
const MOST_POLLS: usize = 2_000_000;

/// A run that has been cut down.
pub(crate) struct Shrunk {
    pub(crate) script: Script,
    /// Whether the search went on until no step could go.
    pub(crate) is_complete: bool,
}

struct Search<'a> {
    plan: Plan,
    run: &'a mut dyn FnMut(&Plan) -> Run,
    signature: &'a str,
    steps: Vec<Step>,
    keeps_faults: bool,
    runs: usize,
    polls: usize,
    /// Whether a run has been given up after a long real time, as many more might be.
    has_stalled: bool,
}

/// Shrinks `failed`, which is a recorded run of `plan`. Returns `None` if its own script does not repeat it.
pub(crate) fn shrink(
    plan: &Plan,
    failed: &Run,
    run: &mut dyn FnMut(&Plan) -> Run,
) -> Option<Shrunk> {
    let mut search = Search {
        plan: Plan {
            // Without a step, a run may never end.
            most_polls: 10 * failed.trace.len() as u64 + 1000,
            ..plan.clone()
        },
        run,
        signature: &failed.outcome.as_ref().err()?.signature,
        steps: failed.script.0.clone(),
        keeps_faults: false,
        runs: 0,
        polls: 0,
        has_stalled: false,
    };
    search.steps = search.failing(search.steps.clone())?;
    // A test that fails with no step at all may be one that checks the effect of its own faults. It would
    // go on failing without them when its bug has been fixed, so they stay.
    search.keeps_faults = search.failing(Vec::new()).is_some();
    search.leave_out(|_, step| step.key.kind != Kind::FAULT);
    loop {
        let before = search.steps.len();
        search.by_kind();
        search.by_position();
        if search.steps.len() == before {
            break;
        }
    }
    Some(Shrunk {
        is_complete: !search.is_spent(),
        script: Script(search.steps),
    })
}

impl Search<'_> {
    fn by_kind(&mut self) {
        let kinds = self.steps.iter().map(|step| step.key.kind);
        for kind in std::collections::BTreeSet::from_iter(kinds) {
            self.leave_out(|_, step| step.key.kind == kind);
        }
    }

    /// Goes from the end, since leaving out a late step disturbs the fewest others.
    fn by_position(&mut self) {
        let mut size = self.steps.len().next_power_of_two();
        while size > 0 && !self.is_spent() {
            let mut end = self.steps.len();
            while end > 0 && !self.is_spent() {
                let start = end.saturating_sub(size);
                self.leave_out(|index, _| (start..end).contains(&index));
                end = start.min(self.steps.len());
            }
            size /= 2;
        }
    }

    fn leave_out(&mut self, is_chosen: impl Fn(usize, &Step) -> bool) {
        let stays = |(index, step): &(usize, &Step)| {
            !is_chosen(*index, step) || (self.keeps_faults && step.key.kind == Kind::FAULT)
        };
        let rest = self.steps.iter().enumerate().filter(stays);
        let rest = Vec::from_iter(rest.map(|(_, step)| step.clone()));
        if rest.len() < self.steps.len()
            && !self.is_spent()
            && let Some(used) = self.failing(rest)
        {
            self.steps = used;
        }
    }

    /// Those of `steps` that a run uses, if it fails in the same way.
    fn failing(&mut self, steps: Vec<Step>) -> Option<Vec<Step>> {
        self.plan.source = Source::Script(Script(steps));
        let run = (self.run)(&self.plan);
        self.runs += 1;
        self.polls += run.trace.len();
        let cause = run.outcome.err()?;
        self.has_stalled |= cause.is_stall;
        (cause.signature == self.signature).then_some(run.script.0)
    }

    fn is_spent(&self) -> bool {
        self.runs >= MOST_RUNS || self.polls >= MOST_POLLS || self.has_stalled
    }
}
