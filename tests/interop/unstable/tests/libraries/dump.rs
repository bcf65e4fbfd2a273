//! A task dump, as programs for Tokio ask for one.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tokio::runtime::dump::{Trace, trace_with};
use tokio::runtime::{Builder, Handle, TaskState};
use tokio::sync::{Mutex, Notify, mpsc};
use tokio::task::{Id, yield_now};
use tokio::time::{sleep, timeout};

/// That of the sleep below.
const LINE: u32 = line!() + 2;
async fn wait_for_an_hour() {
    sleep(Duration::from_secs(3600)).await;
}

/// Ends once the task has returned from a poll, and waits.
async fn until_waiting(id: Id) {
    let is_waiting = || {
        let dump = Handle::current().dump();
        let task = dump.tasks().iter().find(|task| task.id() == id);
        task.is_some_and(|task| task.state() == TaskState::Waiting)
    };
    let start = Instant::now();
    while !is_waiting() {
        assert!(start.elapsed().as_secs() < 60, "the task never waits");
        sleep(Duration::from_millis(1)).await;
    }
}

#[test]
fn an_awaited_dump_shows_where_a_task_waits() {
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        builder.enable_all().build().unwrap().block_on(async {
            let waiter = tokio::spawn(wait_for_an_hour());
            until_waiting(waiter.id()).await;
            let dump = timeout(Duration::from_secs(60), Handle::current().dump()).await;
            let dump = dump.unwrap();
            let task = dump.tasks().iter().find(|task| task.id() == waiter.id());
            let trace = task.unwrap().trace();
            assert!(
                trace.to_string().contains(&format!("dump.rs:{LINE}")),
                "{trace}"
            );

            let [backtrace] = &trace.resolve_backtraces()[..] else {
                panic!("it waits for one thing");
            };
            let mut symbols = backtrace.frames().flat_map(|frame| frame.symbols());
            let ours = symbols.find(|it| it.filename().is_some_and(|file| file.ends_with(file!())));
            assert_eq!(ours.unwrap().lineno(), Some(LINE));
        });
    }
}

#[test]
fn block_on_takes_a_dump_as_it_is() {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let waiter = runtime.spawn(wait_for_an_hour());
    runtime.block_on(until_waiting(waiter.id()));
    let dump = runtime.block_on(runtime.handle().dump());
    let task = dump.tasks().iter().find(|task| task.id() == waiter.id());
    assert_eq!(task.unwrap().trace().resolve_backtraces().len(), 1);
}

/// The trace of one poll, which must be pending.
async fn capture(mut future: Pin<&mut impl Future>) -> Trace {
    let poll = poll_fn(|cx| Poll::Ready(Trace::capture(|| future.as_mut().poll(cx))));
    let (polled, trace) = poll.await;
    assert!(polled.is_pending());
    trace
}

#[tokio::test]
async fn a_capture_has_a_chain_for_each_branch_and_ends_at_the_root() {
    let (notify, (_sender, mut receiver)) = (Notify::new(), mpsc::channel::<()>(1));
    let branches = async {
        tokio::select! {
            () = wait_for_an_hour() => {}
            () = notify.notified() => {}
            _ = receiver.recv() => {}
        }
    };
    let trace = capture(pin!(Trace::root(branches))).await;
    assert_eq!(trace.resolve_backtraces().len(), 3, "{trace}");
    let has_caller = |trace: &Trace| {
        let chains = trace.resolve_backtraces();
        let frames = chains.iter().flat_map(|chain| chain.frames());
        (frames.flat_map(|frame| frame.symbols())).any(|symbol| {
            symbol
                .name_demangled()
                .is_some_and(|name| name.contains("trace_with"))
        })
    };
    assert!(
        trace.to_string().contains(&format!("dump.rs:{LINE}")),
        "{trace}"
    );
    assert!(!has_caller(&trace), "{trace}");
    assert!(has_caller(&capture(pin!(wait_for_an_hour())).await));
}

#[tokio::test]
async fn a_traced_poll_does_no_work_and_has_its_task_polled_again() {
    let (mutex, (sender, mut receiver)) = (Mutex::new(()), mpsc::channel(1));
    sender.try_send(7).unwrap();
    let mut future = pin!(async { tokio::join!(yield_now(), mutex.lock(), receiver.recv()).2 });
    let mut leaves = Vec::new();
    // Nothing but the traced polls wakes this task.
    let mut polls = 0..2;
    let received = poll_fn(|cx| {
        if polls.next().is_none() {
            return future.as_mut().poll(cx);
        }
        let poll = trace_with(
            || future.as_mut().poll(cx),
            |ends| leaves.push(ends.root_addr),
        );
        assert!(poll.is_pending() && mutex.try_lock().is_ok() && sender.capacity() == 0);
        poll
    });
    assert_eq!(received.await, Some(7));
    assert_eq!(leaves, [None; 6]);
}

#[tokio::test]
async fn the_callback_is_not_called_inside_itself_or_after_a_panic() {
    let poll = || {
        let mut cx = Context::from_waker(Waker::noop());
        pin!(tokio::task::coop::consume_budget())
            .poll(&mut cx)
            .is_ready()
    };
    let mut is_ready_inside = None;
    assert!(!trace_with(poll, |_| is_ready_inside = Some(poll())));
    assert_eq!(is_ready_inside, Some(true));

    let throw = || trace_with(poll, |_| std::panic::resume_unwind(Box::new(())));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(throw)).is_err());
    assert!(poll());
}
