//! Stacks: of suspended tasks, and of threads that are stuck. Taking one only notes addresses. They are
//! turned into text when somebody asks, which is far slower.

#[cfg(feature = "taskdump")]
pub(crate) mod awaited;
#[cfg(feature = "taskdump")]
pub(crate) mod by_hand;
mod frame;
#[cfg_attr(
    not(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(miri)
    )),
    path = "no_stuck.rs"
)]
mod stuck;
mod suspended;

use std::sync::{Arc, OnceLock};

use filch_scheduler::ThreadStacks;

use self::frame::Frame;
pub(crate) use self::suspended::of_tasks;

/// How the monitor takes the stack of a stuck thread.
pub(crate) const OF_THREADS: Option<ThreadStacks> = Some(ThreadStacks {
    capture: |thread| {
        Some(Arc::new(Stack::new(
            vec![stuck::trace_thread(thread, None)?],
            true,
        )))
    },
});

/// The return addresses of one chain of calls, innermost first.
type Trace = Vec<usize>;

const MAX_FRAMES: usize = 256;

/// A summary folds a run of more libraries' functions than this.
const LONGEST_RUN: usize = 4;

/// Where a task is: one chain of functions for each thing that it waits for.
#[derive(Debug)]
#[cfg_attr(
    not(feature = "taskdump"),
    expect(unreachable_pub, reason = "only that feature exports it")
)]
pub struct Stack {
    traces: Vec<Trace>,
    /// Whether it was running, so that the call of std's that it was in matters.
    is_running: bool,
    texts: OnceLock<Texts>,
}

#[derive(Debug)]
struct Texts {
    whole: String,
    summary: String,
}

impl Stack {
    const fn new(traces: Vec<Trace>, is_running: bool) -> Self {
        Self {
            traces,
            is_running,
            texts: OnceLock::new(),
        }
    }

    /// A line for each function, innermost first, without the runtime's own.
    pub(crate) fn text(&self) -> &str {
        &self.texts().whole
    }

    /// The same without the middle of long runs through libraries, or the end that an earlier chain has.
    pub(crate) fn summary(&self) -> &str {
        &self.texts().summary
    }

    fn texts(&self) -> &Texts {
        self.texts.get_or_init(|| {
            let mut chains = Vec::new();
            for chain in self.traces.iter().map(|trace| self.chain(trace)) {
                if !chain.is_empty() && !chains.contains(&chain) {
                    chains.push(chain);
                }
            }
            let whole = chains.iter().map(|chain| lines(chain).join("\n"));
            let summaries = (0..chains.len()).map(|n| summarise(&chains[n], &chains[..n]));
            Texts {
                whole: Vec::from_iter(whole).join("\nand\n"),
                summary: Vec::from_iter(summaries).join("\nand\n"),
            }
        })
    }

    fn chain(&self, trace: &Trace) -> Vec<Frame> {
        let frames = trace.iter().flat_map(|&address| Frame::at(address));
        let (mut chain, mut shows_std) = (Vec::new(), self.is_running);
        // How many of the frames are inside the outermost `block_on`, unless a task has called that.
        let mut in_block_on = None;
        for frame in frames {
            if frame.is_outside_task() {
                return chain;
            }
            if frame.is_outside_block_on() {
                in_block_on = Some(chain.len());
            }
            if frame.is_ours() || (frame.is_std() && !shows_std) {
                continue;
            }
            shows_std &= frame.is_std() || !frame.is_rust();
            chain.push(frame);
        }
        chain.truncate(in_block_on.unwrap_or(usize::MAX));
        chain
    }
}

fn lines(frames: &[Frame]) -> Vec<String> {
    frames.iter().map(Frame::to_string).collect()
}

fn summarise(chain: &[Frame], earlier: &[Vec<Frame>]) -> String {
    let shared = |other: &Vec<Frame>| {
        let pairs = chain.iter().rev().zip(other.iter().rev());
        pairs.take_while(|(one, other)| one == other).count()
    };
    // The first that is shared stays, to show where the two meet.
    let cut = earlier
        .iter()
        .map(shared)
        .max()
        .unwrap_or(0)
        .saturating_sub(1);
    let mut summary = Vec::new();
    let runs =
        chain[..chain.len() - cut].chunk_by(|a, b| a.library().is_some() == b.library().is_some());
    for run in runs {
        match run {
            [first, middle @ .., last] if run.len() > LONGEST_RUN && first.library().is_some() => {
                let mut libraries = Vec::new();
                for library in middle.iter().filter_map(Frame::library) {
                    if !libraries.contains(&library) {
                        libraries.push(library);
                    }
                }
                let folded = format!("... {} more in {}", middle.len(), libraries.join(", "));
                summary.extend([first.to_string(), folded, last.to_string()]);
            }
            _ => summary.extend(lines(run)),
        }
    }
    summary.extend((cut > 0).then(|| "... as above".to_owned()));
    summary.join("\n")
}
