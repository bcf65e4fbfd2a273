//! The stacks of a dump: those of suspended tasks from one probed poll of each, and those of running ones from
//! their threads.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Arc;
use std::time::{Duration, Instant};

use filch_core::{Id, Prober};
use parking_lot::Mutex;

use super::{MAX_FRAMES, Stack, Trace, stuck};
use filch_scheduler::{Census, PerProcess, Runtime, Seen, block_in_place, context, this_thread};

/// The most traces taken of one poll.
const MAX_TRACES: usize = 16;

/// The dumps under way. Each has the traces of the tasks that have been polled since it began.
static REQUESTS: PerProcess<Mutex<Vec<Arc<Request>>>> = PerProcess::new();
type Request = Mutex<HashMap<Id, Vec<Trace>>>;

thread_local! {
    static PROBED: RefCell<Option<(Id, Vec<Trace>)>> = const { RefCell::new(None) };
}

struct Unwinder;

impl Prober for Unwinder {
    fn around_poll(&self, task: Id, poll: &mut dyn FnMut()) {
        let is_wanted = !REQUESTS.get().lock().is_empty();
        let replace = |new| PROBED.try_with(|probed| probed.replace(new)).ok().flatten();
        let outer = replace(is_wanted.then(|| (task, Vec::new())));
        scopeguard::defer! {
            if let Some((task, traces)) = replace(outer) {
                for request in &*REQUESTS.get().lock() {
                    request.lock().insert(task, traces.clone());
                }
            }
        }
        poll();
    }

    fn cloned(&self, task: Id) {
        _ = PROBED.try_with(|probed| {
            if let Some((id, traces)) = &mut *probed.borrow_mut()
                && *id == task
                && traces.len() < MAX_TRACES
            {
                traces.push(trace_here());
            }
        });
    }
}

fn trace_here() -> Trace {
    trace_between(None, None)
}

/// This thread's stack, without the function `inner` and what it has called, or `outer` and its callers. An end that
/// the unwinder does not recognise cuts nothing off.
pub(super) fn trace_between(
    mut inner: Option<*const c_void>,
    outer: Option<*const c_void>,
) -> Trace {
    let mut trace = Trace::new();
    let visit = |frame: &backtrace::Frame| {
        let is_in = |function: *const c_void| frame.symbol_address().cast_const() == function;
        if outer.is_some_and(is_in) {
            return false;
        }
        trace.push(frame.ip().addr());
        if inner.take_if(|inner| is_in(*inner)).is_some() {
            trace.clear();
        }
        trace.len() < MAX_FRAMES
    };
    match cfg!(unix) {
        // SAFETY: the unwinder of Unix needs no lock. The library's would hold this worker
        // up for as long as another thread is reading debug information.
        true => unsafe { backtrace::trace_unsynchronized(visit) },
        false => backtrace::trace(visit),
    }
    trace
}

/// Takes the stack of each thread that is in a poll or a job of `census`, and has each other task polled once.
/// Gives the stacks that it has by `deadline`, in the census's order. Equal stacks are shared.
pub(crate) fn of_tasks(
    runtime: &Runtime,
    census: &Census,
    deadline: Option<Instant>,
) -> Vec<Option<Arc<Stack>>> {
    let mut running = of_threads(census, deadline);
    let request = Arc::<Request>::default();
    let is_local = context::is_driving_local_executor();
    let collect = || {
        REQUESTS.get().lock().push(request.clone());
        let _ended = scopeguard::guard((), |()| {
            REQUESTS
                .get()
                .lock()
                .retain(|other| !Arc::ptr_eq(other, &request))
        });
        probe_all(census, &running, &request, deadline);
    };
    match (is_local, runtime.current_worker()) {
        // The caller is the one thread that could poll them.
        (true, Some(_)) => {}
        (true, None) => collect(),
        (false, _) => block_in_place(collect),
    }
    let (mut traces, mut stacks) = (std::mem::take(&mut *request.lock()), HashMap::new());
    let stack_of = |(id, _): &(Id, Seen)| {
        let key = match running.remove(id) {
            Some(Running::Here(trace)) => (vec![trace], false),
            Some(Running::Elsewhere(trace)) => (Vec::from_iter(trace), true),
            None => (traces.remove(id)?, false),
        };
        let new = |(traces, is_running): &(Vec<Trace>, bool)| {
            Arc::new(Stack::new(traces.clone(), *is_running))
        };
        (!key.0.is_empty()).then(|| stacks.entry(key).or_insert_with_key(new).clone())
    };
    census.tasks.iter().map(stack_of).collect()
}

/// The trace of a task or a job that has a thread.
enum Running {
    /// It is the one that takes the dump.
    Here(Trace),
    /// There is none if its thread did not answer.
    Elsewhere(Option<Trace>),
}

/// The tasks and jobs that are still in the poll that they were seen in.
fn of_threads(census: &Census, deadline: Option<Instant>) -> HashMap<Id, Running> {
    let mut traces = HashMap::new();
    // Not through `collect`, which would put a frame of the table's library on top of our own trace.
    for (id, seen) in &census.tasks {
        match seen {
            Seen::OnThread(seen) if seen.thread == this_thread() && seen.is_in_same_poll() => {
                traces.insert(*id, Running::Here(trace_here()));
            }
            Seen::OnThread(seen) if seen.is_in_same_poll() => {
                let trace = has_time(deadline).then(|| stuck::trace_thread(seen.thread, deadline));
                if seen.is_in_same_poll() {
                    traces.insert(*id, Running::Elsewhere(trace.flatten()));
                }
            }
            _ => {}
        }
    }
    traces
}

fn probe_all(
    census: &Census,
    running: &HashMap<Id, Running>,
    request: &Request,
    deadline: Option<Instant>,
) {
    let others = census
        .tasks
        .iter()
        .filter(|(id, _)| !running.contains_key(id));
    let probed = Vec::from_iter(
        others
            .take_while(|_| has_time(deadline))
            .filter(|(_, seen)| probe(seen)),
    );
    // A task that is cancelled is not polled, and tells nobody.
    let has_ended = |seen: &Seen| match seen {
        Seen::OnThread(seen) => {
            seen.has_returned() || seen.task.iter().any(|task| task.is_finished())
        }
        Seen::Owned(task) => task.is_finished(),
        Seen::QueuedJob(_) => true,
    };
    for (id, seen) in probed {
        while !has_ended(seen) && !request.lock().contains_key(id) {
            if !has_time(deadline) {
                return;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }
}

/// Wakes it for a probed poll, and returns whether that could be done.
fn probe(seen: &Seen) -> bool {
    let task = match seen {
        Seen::OnThread(call) if call.is_lone_call() => {
            return call
                .freeze()
                .map(|caller| caller.probe(&Unwinder))
                .is_some();
        }
        Seen::OnThread(seen) => seen.task.as_ref(),
        Seen::Owned(task) => Some(task),
        Seen::QueuedJob(_) => None,
    };
    task.inspect(|task| task.probe(&Unwinder)).is_some()
}

fn has_time(deadline: Option<Instant>) -> bool {
    deadline.is_none_or(|deadline| Instant::now() < deadline)
}
