//! Dumps in the form that Tokio's feature `taskdump` gives them: awaited, and with the frames of each task.

use std::ffi::c_void;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{fmt, mem, ptr, thread};

use filch_scheduler::Runtime;
use parking_lot::Mutex;

use super::Stack;
use crate::{Dump, TaskInfo};

/// How long an awaited dump waits for tasks to be polled. A stuck worker must not hold it up for good.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// How a dump gets its stacks when it is awaited.
#[derive(Debug, Default)]
pub(crate) struct Origin {
    runtime: Weak<Runtime>,
    /// Present from the first poll on.
    progress: Option<Arc<Mutex<Progress>>>,
}

/// The dump with stacks once it has been taken, and whom to tell of that.
type Progress = (Option<Dump>, Waker);

/// A clone takes its own stacks.
impl Clone for Origin {
    fn clone(&self) -> Self {
        Self {
            runtime: self.runtime.clone(),
            progress: None,
        }
    }
}

// Nothing of the runtime can be reached through it, and no panic leaves its progress half changed.
impl UnwindSafe for Origin {}
impl RefUnwindSafe for Origin {}

/// A [`dump`](crate::dump()) that takes stacks when it is awaited.
pub fn awaitable_dump(runtime: &Arc<Runtime>) -> Dump {
    let mut dump = crate::dump(runtime);
    // In a simulation, no task runs while we wait for another thread.
    if !runtime.is_simulated() {
        dump.origin.runtime = Arc::downgrade(runtime);
    }
    dump
}

impl Origin {
    /// Has a thread of its own take a dump with stacks. `None` if there is no runtime, or no thread can be had.
    pub(crate) fn poll_stacks(&mut self, waker: &Waker) -> Option<Poll<Dump>> {
        if self.progress.is_none() {
            let runtime = self.runtime.upgrade()?;
            let progress = Arc::new(Mutex::new((None, Waker::noop().clone())));
            let theirs = progress.clone();
            let take_stacks = move || {
                let done = (
                    Some(crate::dump_with_stacks(&runtime, TIME_LIMIT)),
                    Waker::noop().clone(),
                );
                let (_, waiter) = mem::replace(&mut *theirs.lock(), done);
                waiter.wake();
            };
            let builder = thread::Builder::new().name("filch-dump".to_owned());
            builder.spawn(take_stacks).ok()?;
            self.progress = Some(progress);
        }
        let waiting = (None, waker.clone());
        let (dump, _) = mem::replace(&mut *self.progress.as_ref()?.lock(), waiting);
        Some(dump.map_or(Poll::Pending, Poll::Ready))
    }
}

impl TaskInfo {
    /// Its [stack](Self::stack) with the frames, which is empty if none was taken.
    pub fn trace(&self) -> &Stack {
        static EMPTY: Stack = Stack::new(Vec::new(), false);
        self.stack.as_deref().unwrap_or(&EMPTY)
    }
}

impl Stack {
    /// One chain of calls for each thing that the task waits for, with the runtime's own frames too. It reads debug
    /// information, which can take seconds the first time.
    pub fn resolve_backtraces(&self) -> Vec<Backtrace> {
        let frames = |trace: &Vec<usize>| trace.iter().copied().map(BacktraceFrame::at).collect();
        self.traces.iter().map(frames).map(Backtrace).collect()
    }
}

impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

/// One chain of calls.
#[derive(Clone, Debug)]
pub struct Backtrace(Vec<BacktraceFrame>);

impl Backtrace {
    /// The calls, innermost first.
    pub fn frames(&self) -> impl Iterator<Item = &BacktraceFrame> {
        self.0.iter()
    }
}

/// One call.
#[derive(Clone, Debug)]
pub struct BacktraceFrame {
    ip: usize,
    symbols: Vec<BacktraceSymbol>,
}

impl BacktraceFrame {
    fn at(ip: usize) -> Self {
        let mut symbols = Vec::new();
        backtrace::resolve(ptr::without_provenance_mut(ip), |symbol| {
            symbols.push(BacktraceSymbol {
                names: (symbol.name()).map(|name| (name.as_bytes().to_vec(), name.to_string())),
                address: symbol.addr().map(|address| address.addr()),
                file: symbol.filename().map(Path::to_owned),
                line: symbol.lineno(),
                column: symbol.colno(),
            });
        });
        Self { ip, symbols }
    }

    /// The address that it returns to.
    pub fn ip(&self) -> *mut c_void {
        ptr::without_provenance_mut(self.ip)
    }

    /// The address of its outermost symbol, if the debug information gives one, and otherwise [`ip`](Self::ip).
    pub fn symbol_address(&self) -> *mut c_void {
        let outermost = self.symbols.last().and_then(BacktraceSymbol::addr);
        outermost.unwrap_or(self.ip())
    }

    /// The functions that it is in, innermost first: more than one if some were inlined.
    pub fn symbols(&self) -> impl Iterator<Item = &BacktraceSymbol> {
        self.symbols.iter()
    }
}

/// What the debug information says of one function of a call.
#[derive(Clone, Debug)]
pub struct BacktraceSymbol {
    /// As the linker has it, and as the source does.
    names: Option<(Vec<u8>, String)>,
    address: Option<usize>,
    file: Option<PathBuf>,
    line: Option<u32>,
    column: Option<u32>,
}

impl BacktraceSymbol {
    /// Its mangled name.
    pub fn name_raw(&self) -> Option<&[u8]> {
        Some(&self.names.as_ref()?.0)
    }

    /// Its path in the source.
    pub fn name_demangled(&self) -> Option<&str> {
        Some(&self.names.as_ref()?.1)
    }

    /// Its address.
    pub fn addr(&self) -> Option<*mut c_void> {
        self.address.map(ptr::without_provenance_mut)
    }

    /// The file of the call.
    pub fn filename(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The line of the call.
    pub fn lineno(&self) -> Option<u32> {
        self.line
    }

    /// The column of the call.
    pub fn colno(&self) -> Option<u32> {
        self.column
    }
}
