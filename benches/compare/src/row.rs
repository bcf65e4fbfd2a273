//! Takes samples from each contender in turn, so that drift hits all alike, and gives their medians.

use std::collections::HashMap;
use std::num::NonZero;

use anyhow::{Context, Result};

use crate::contender::{Contender, TOKIO};

/// A heading, and how to read the figure from a sample.
pub type Figure<S> = (&'static str, fn(&S) -> f64);

/// The samples of one workload, by the contender's label.
#[derive(Debug)]
pub struct Row<S> {
    /// The first cell of the row.
    pub name: String,
    samples: HashMap<String, Vec<S>>,
}

impl<S> Row<S> {
    /// `take` also gets the number of the round.
    pub fn measure(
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

    /// One row that stands for `rows`, which must not be empty. `combine` gets a contender's label.
    pub fn summarise(name: &str, rows: &[Self], combine: fn(&[Self], &str) -> S) -> Self {
        let labels = rows[0].samples.keys();
        Row {
            name: name.to_owned(),
            samples: (labels.map(|label| (label.clone(), vec![combine(rows, label)]))).collect(),
        }
    }

    /// The median of the contender's samples.
    pub fn median(&self, label: &str, (_, read): Figure<S>) -> f64 {
        let mut values = Vec::from_iter(self.samples[label].iter().map(read));
        values.sort_by(f64::total_cmp);
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    }

    /// The contender's median over Tokio's.
    pub fn over_tokio(&self, label: &str, figure: Figure<S>) -> f64 {
        self.median(label, figure) / self.median(TOKIO, figure)
    }
}
