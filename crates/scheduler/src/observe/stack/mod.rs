//! Stacks: of suspended tasks, and of threads that are stuck. Taking one only notes addresses. They are
//! turned into text when somebody asks, which is far slower.

mod frame;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod stuck;
mod suspended;

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
mod stuck {
    pub(in crate::observe) fn this_thread() -> u32 {
        0
    }

    pub(in crate::observe) fn capture_thread(_: u32) -> Option<super::Stack> {
        None
    }
}

use std::sync::OnceLock;

use self::frame::Frame;
pub(super) use self::stuck::{capture_thread, this_thread};

/// The return addresses of one chain of calls, innermost first.
type Trace = Vec<usize>;

const MAX_FRAMES: usize = 256;

/// Where a task is: one chain of functions for each thing that it waits for.
#[derive(Debug)]
pub struct Stack {
    traces: Vec<Trace>,
    /// Whether it was running, so that the call of std's that it was in matters.
    is_running: bool,
    text: OnceLock<String>,
}

impl Stack {
    fn new(traces: Vec<Trace>, is_running: bool) -> Self {
        Self {
            traces,
            is_running,
            text: OnceLock::new(),
        }
    }

    /// A line for each function, innermost first, without the runtime's own.
    pub fn text(&self) -> &str {
        self.text.get_or_init(|| {
            let mut chains = Vec::new();
            for chain in self.traces.iter().map(|trace| self.chain(trace)) {
                if !chain.is_empty() && !chains.contains(&chain) {
                    chains.push(chain);
                }
            }
            chains.join("\nand\n")
        })
    }

    fn chain(&self, trace: &Trace) -> String {
        let frames = trace.iter().flat_map(|&address| Frame::at(address));
        let (mut lines, mut shows_std) = (Vec::new(), self.is_running);
        for frame in frames.take_while(|frame| !frame.is_outside_task()) {
            if frame.is_ours() || (frame.is_std() && !shows_std) {
                continue;
            }
            shows_std &= frame.is_std() || !frame.is_rust();
            lines.push(frame.to_string());
        }
        lines.join("\n")
    }
}
