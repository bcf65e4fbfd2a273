//! Takes samples from each contender in turn, so that drift hits all alike, and gives their medians.

use std::collections::HashMap;
use std::num::NonZero;

use anyhow::{Context, Result};

use crate::contender::{Contender, TOKIO};

/// A heading, and how to read the figure from a sample.
pub(crate) type Figure<S> = (&'static str, fn(&S) -> f64);

/// The samples of one workload, by the contender's label.
pub(crate) struct Row<S> {
    pub(crate) name: String,
    samples: HashMap<String, Vec<S>>,
}

impl<S> Row<S> {
    /// `take` also gets the number of the round.
    pub(crate) fn measure(
        name: String,
        contenders: &[Contender],
        rounds: NonZero<usize>,
        take: impl Fn(&Contender, u64) -> Result<S>,
    ) -> Result<Self> {
        let mut samples = HashMap::<_, Vec<_>>::new();
        let mut order = Vec::from_iter(contenders);
        for round in 0..rounds.get() as u64 {
            // So that none always follows the same one.
            fastrand::shuffle(&mut order);
            for contender in &order {
                let label = &contender.label;
                let sample =
                    take(contender, round).with_context(|| format!("{name} on {label}"))?;
                samples.entry(label.clone()).or_default().push(sample);
            }
        }
        Ok(Row { name, samples })
    }

    pub(crate) fn median(&self, label: &str, (_, read): Figure<S>) -> f64 {
        let mut values = Vec::from_iter(self.samples[label].iter().map(read));
        values.sort_by(f64::total_cmp);
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    }

    pub(crate) fn over_tokio(&self, label: &str, figure: Figure<S>) -> f64 {
        self.median(label, figure) / self.median(TOKIO, figure)
    }
}
