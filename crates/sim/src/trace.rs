//! The polls of a run, by which two runs are compared.

use std::time::Duration;

/// Runs are compared over this many polls, which takes 16 MiB.
const LONGEST: usize = 1 << 20;

/// For each poll, the number of what was polled and the virtual time in nanoseconds.
#[derive(Default)]
pub(crate) struct Trace(pub(crate) Vec<(u32, u64)>);

impl Trace {
    pub(crate) fn new() -> Trace {
        // A short run never grows it.
        Trace(Vec::with_capacity(256))
    }

    #[inline]
    pub(crate) fn push(&mut self, task: u32, time: Duration) {
        if self.0.len() < LONGEST {
            self.0.push((task, time.as_nanos() as u64));
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Where `self` and `other` part, if they do.
    pub(crate) fn parting(&self, other: &Trace) -> Option<String> {
        let step =
            (0..self.len().max(other.len())).find(|&step| self.0.get(step) != other.0.get(step))?;
        let [first, second] = [self, other].map(|trace| match trace.0.get(step) {
            Some((task, time)) => {
                format!("polled task {task} at {:?}", Duration::from_nanos(*time))
            }
            None => "had ended".to_owned(),
        });
        Some(format!(
            "they part at step {}, where the first {first} and the second {second}",
            step + 1
        ))
    }
}
