//! The stacks of suspended tasks, from one probed poll of each.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use filch_core::{Id, Prober, TaskRef};
use parking_lot::Mutex;

use super::{MAX_FRAMES, Stack, Trace};
use filch_scheduler::{Census, Runtime, Seen, block_in_place, context};

/// The most traces taken of one poll.
const MAX_TRACES: usize = 16;

/// The dumps under way. Each has the traces of the tasks that have been polled since it began.
static REQUESTS: Mutex<Vec<Arc<Request>>> = Mutex::new(Vec::new());
type Request = Mutex<HashMap<Id, Vec<Trace>>>;

thread_local! {
    static PROBED: RefCell<Option<(Id, Vec<Trace>)>> = const { RefCell::new(None) };
}

struct Unwinder;

impl Prober for Unwinder {
    fn around_poll(&self, task: Id, poll: &mut dyn FnMut()) {
        let is_wanted = !REQUESTS.lock().is_empty();
        let replace = |new| PROBED.try_with(|probed| probed.replace(new)).ok().flatten();
        let outer = replace(is_wanted.then(|| (task, Vec::new())));
        poll();
        if let Some((task, traces)) = replace(outer) {
            for request in &*REQUESTS.lock() {
                request.lock().insert(task, traces.clone());
            }
        }
    }

    fn cloned(&self, task: Id) {
        _ = PROBED.try_with(|probed| {
            if let Some((id, traces)) = &mut *probed.borrow_mut()
                && *id == task
                && traces.len() < MAX_TRACES
            {
                let mut trace = Trace::new();
                let visit = |frame: &backtrace::Frame| {
                    trace.push(frame.ip().addr());
                    trace.len() < MAX_FRAMES
                };
                match cfg!(unix) {
                    // SAFETY: the unwinder of Unix needs no lock. The library's would hold this worker
                    // up for as long as another thread is reading debug information.
                    true => unsafe { backtrace::trace_unsynchronized(visit) },
                    false => backtrace::trace(visit),
                }
                traces.push(trace);
            }
        });
    }
}

/// Has each task of `census` that is not running polled once, and gives the stacks of those that were
/// by `deadline`, in its order. Equal stacks are shared.
pub(crate) fn of_tasks(
    runtime: &Runtime,
    census: &Census,
    deadline: Option<Instant>,
) -> Vec<Option<Arc<Stack>>> {
    let request = Arc::<Request>::default();
    let is_local = context::is_driving_local_executor();
    let collect = || {
        REQUESTS.lock().push(request.clone());
        let _ended = scopeguard::guard((), |()| {
            REQUESTS
                .lock()
                .retain(|other| !Arc::ptr_eq(other, &request))
        });
        probe_all(census, &request, deadline);
    };
    match (is_local, runtime.current_worker()) {
        // The caller is the one thread that could poll them.
        (true, Some(_)) => {}
        (true, None) => collect(),
        (false, _) => block_in_place(collect),
    }
    let (mut traces, mut stacks) = (std::mem::take(&mut *request.lock()), HashMap::new());
    let stack_of = |(id, _): &(Id, Seen)| {
        let traces = traces.remove(id).filter(|traces| !traces.is_empty())?;
        let new = |traces: &Vec<Trace>| Arc::new(Stack::new(traces.clone(), false));
        Some(stacks.entry(traces).or_insert_with_key(new).clone())
    };
    census.tasks.iter().map(stack_of).collect()
}

fn probe_all(census: &Census, request: &Request, deadline: Option<Instant>) {
    let has_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
    let owned = census.tasks.iter().filter_map(|(_, seen)| match seen {
        Seen::Running(_) => None,
        Seen::Owned(task) => Some(task),
    });
    let probed = Vec::from_iter(
        owned
            .take_while(|_| has_time())
            .inspect(|task| task.probe(&Unwinder)),
    );
    // A task that is cancelled is not polled, and tells nobody.
    let is_done =
        |task: &TaskRef| task.is_finished() || request.lock().contains_key(&task.meta().id);
    for task in probed {
        while !is_done(task) {
            if !has_time() {
                return;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }
}
