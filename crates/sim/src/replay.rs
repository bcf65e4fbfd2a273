//! Trying seeds, checking that one which fails does so again, and reporting its simplest form.

use std::fmt::Write;
use std::ops::Range;

use filch_scheduler::env;

use crate::Failure;
use crate::decisions::{Script, Source};
use crate::director::DEADLOCK;
use crate::run::{Cause, Plan, Run};
use crate::shrink::{Shrunk, shrink};

/// A failing seed is run this many times more, since a run that is not repeatable may well come out
/// the same once. A long run is repeated only once, and is not shrunk.
const REPEATS: usize = 4;
const LONG_RUN: usize = 100_000;

/// With more steps left than this, neither their list nor their command would be of use.
const MOST_STEPS_LISTED: usize = 100;

const WHY_RUNS_DIFFER: &str = "Something that the seed does not decide is involved, such as the order of a \
    `HashMap`, std's clock, another source of randomness, a thread, or what an earlier run left behind. On \
    Linux the feature `sim-libc` takes care of the first three.";

/// What the environment asks of a search.
pub(crate) struct Settings {
    /// `FILCH_SEED`.
    pub(crate) only_seed: Option<u64>,
    /// `FILCH_STEPS`.
    script: Option<Script>,
    /// `FILCH_SEEDS_TWICE`.
    runs_twice: bool,
}

impl Settings {
    #[track_caller]
    pub(crate) fn read() -> Settings {
        let read = || {
            let only_seed = env::number("FILCH_SEED", 0..=u64::MAX)?;
            let steps = std::env::var_os("FILCH_STEPS").unwrap_or_default();
            let script = match (steps.to_string_lossy().trim(), only_seed) {
                ("", _) => Ok(None),
                (_, None) => Err("FILCH_STEPS needs the FILCH_SEED that it was found with".into()),
                (text, Some(_)) => (text.parse().map(Some)).map_err(|()| {
                    format!("FILCH_STEPS must be as a failure's report gives it, but is {text:?}")
                }),
            };
            std::io::Result::Ok(Settings {
                only_seed,
                script: script.map_err(std::io::Error::other)?,
                runs_twice: env::switch("FILCH_SEEDS_TWICE")?.unwrap_or(false),
            })
        };
        match read() {
            Ok(settings) => settings,
            Err(error) => panic!("{error}"),
        }
    }

    /// Calls `run` for each of `seeds`, or for `FILCH_SEED` alone, until one fails.
    pub(crate) fn try_seeds(
        &self,
        mut seeds: Range<u64>,
        run: &mut dyn FnMut(&Plan) -> Run,
    ) -> Result<(), Failure> {
        match (self.only_seed, &self.script) {
            (Some(seed), Some(script)) => replay(seed, script, run),
            (Some(seed), None) => self.try_seed(seed, run),
            (None, _) => seeds.try_for_each(|seed| self.try_seed(seed, run)),
        }
    }

    fn try_seed(&self, seed: u64, run: &mut dyn FnMut(&Plan) -> Run) -> Result<(), Failure> {
        let mut plan = Plan {
            saves_timeline: self.only_seed.is_some(),
            ..Plan::new(seed)
        };
        let first = run(&plan);
        (plan.is_quiet, plan.saves_timeline) = (true, false);
        let Err(cause) = &first.outcome else {
            let second = self.runs_twice.then(|| run(&plan));
            return match second.and_then(|second| difference(&first, &second)) {
                None => Ok(()),
                Some(difference) => {
                    let text = format!(
                        "it passed, but is not repeatable. {difference}. {WHY_RUNS_DIFFER}"
                    );
                    Err(Failure::new(seed, &Cause::of_simulator(text), "", None))
                }
            };
        };
        let failure =
            |addition: &str| Failure::new(seed, cause, &format!("{addition}{}", first.saved), None);
        if cause.is_stall {
            return Err(failure(""));
        }
        plan.known_failure = Some(failure(""));
        plan.repeats_deadlock = cause.signature.contains(DEADLOCK);
        let is_long = first.trace.len() >= LONG_RUN;
        if !is_long {
            plan.source = Source::RecordedSeed;
        }
        let mut recorded = None;
        for _ in 0..if is_long { 1 } else { REPEATS } {
            if let Some(difference) = difference(&first, recorded.insert(run(&plan))) {
                return Err(failure(&format!(
                    "\nThis run is not repeatable, so a replay may not fail. {difference}. {WHY_RUNS_DIFFER}"
                )));
            }
        }
        let shrunk = recorded
            .filter(|_| !is_long)
            .and_then(|it| shrink(&plan, &it, run));
        let Some(Shrunk {
            script,
            is_complete,
        }) = shrunk
        else {
            return Err(failure(""));
        };
        if script.0.len() > MOST_STEPS_LISTED {
            let left = script.0.len();
            return Err(failure(&format!(
                "\nShrinking left {left} steps, which are too many to list."
            )));
        }
        (plan.source, plan.explains) = (Source::Script(script.clone()), true);
        let last = run(&plan);
        let Err(cause) = &last.outcome else {
            return Err(failure(""));
        };
        let mut addition = list(&last.explanation);
        if !is_complete {
            addition += "\nShrinking reached its limit, so some of these may not be needed.";
        }
        Err(Failure::new(
            seed,
            cause,
            &(addition + &first.saved),
            Some(&script),
        ))
    }
}

/// Runs a script once, so that prints and breakpoints show that run and no other.
fn replay(seed: u64, script: &Script, run: &mut dyn FnMut(&Plan) -> Run) -> Result<(), Failure> {
    let run = run(&Plan {
        source: Source::Script(script.clone()),
        explains: true,
        saves_timeline: true,
        ..Plan::new(seed)
    });
    let addition = list(&run.explanation) + &run.saved;
    (run.outcome).map_err(|cause| Failure::new(seed, &cause, &addition, Some(script)))
}

fn list(steps: &[String]) -> String {
    let mut text = match steps.len() {
        0 => "\nIt needs no fault, delay or switch.".to_owned(),
        1 => "\nIt takes 1 step:".to_owned(),
        count => format!("\nIt takes {count} steps:"),
    };
    let mut number = 1;
    for alike in steps.chunk_by(|one, next| one == next) {
        _ = write!(text, "\n  {number}. {}", alike[0]);
        if alike.len() > 1 {
            _ = write!(text, " ({} times)", alike.len());
        }
        number += alike.len();
    }
    text
}

fn difference(first: &Run, second: &Run) -> Option<String> {
    let parting = first.trace.parting(&second.trace);
    let ending = match (&first.outcome, &second.outcome) {
        (Ok(()), Ok(())) => parting.as_ref().map(|_| "passed too")?,
        (Ok(()), Err(_)) => "failed",
        (Err(_), Ok(())) => "passed",
        (Err(one), Err(other)) if one.signature != other.signature => "failed in another way",
        (Err(_), Err(_)) => parting.as_ref().map(|_| "failed in the same way")?,
    };
    let steps = first.trace.len();
    let parting =
        parting.unwrap_or_else(|| format!("they part only after their last step, step {steps}"));
    Some(format!("A second run of the seed {ending}: {parting}"))
}
