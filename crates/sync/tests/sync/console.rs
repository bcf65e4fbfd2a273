//! The spans and events that console-subscriber reads.

use std::fmt::{Debug, Write};
use std::sync::Arc;
use std::task::Waker;

use filch_sync::{Barrier, Mutex, RwLock, Semaphore, oneshot};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::{now, waiting};

/// A line for each span and event, which begins with the number of spans that were entered.
#[derive(Default)]
struct Trace {
    lines: Vec<String>,
    depth: usize,
}

#[derive(Clone, Default)]
struct Recorder(Arc<std::sync::Mutex<Trace>>);

impl Recorder {
    fn add(&self, name: &str, visit: impl FnOnce(&mut dyn tracing::field::Visit)) -> u64 {
        let mut trace = self.0.lock().unwrap();
        let mut line = format!("{} {name}", trace.depth);
        visit(&mut |field: &Field, value: &dyn Debug| write!(line, " {field}={value:?}").unwrap());
        trace.lines.push(line.replace('"', ""));
        trace.lines.len() as u64
    }
}

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        Id::from_u64(self.add(span.metadata().name(), |visitor| span.record(visitor)))
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        self.add(event.metadata().target(), |visitor| event.record(visitor));
    }

    fn enter(&self, _: &Id) {
        self.0.lock().unwrap().depth += 1;
    }

    fn exit(&self, _: &Id) {
        self.0.lock().unwrap().depth -= 1;
    }
}

/// The trace of `body` must have a line that contains each of `expected`, in that order.
#[track_caller]
fn assert_traces(body: impl FnOnce(), expected: &[&str]) {
    let recorder = Recorder::default();
    tracing::subscriber::with_default(recorder.clone(), body);
    let lines = &recorder.0.lock().unwrap().lines;
    let mut rest = lines.iter();
    for part in expected {
        assert!(
            rest.any(|line| line.contains(part)),
            "no {part} in {lines:#?}"
        );
    }
}

#[test]
fn a_mutex_shows_its_line_its_state_and_who_waits() {
    let body = || {
        let mutex = Mutex::new(());
        let held = mutex.try_lock();
        let lock = waiting(mutex.lock(), Waker::noop());
        drop(held);
        drop(now(lock));
    };
    let made = format!(
        "0 runtime.resource concrete_type=Mutex kind=Sync loc.file={}",
        file!()
    );
    let expected = [
        &made,
        "1 runtime::resource::state_update locked=false",
        "locked=true",
        "1 runtime.resource.async_op source=Mutex::lock",
        "2 runtime.resource.async_op.poll",
        "3 runtime::resource::poll_op op_name=poll is_ready=false",
        "locked=false",
        "locked=true",
        "is_ready=true",
        "locked=false",
    ];
    assert_traces(body, &expected);
}

#[test]
fn a_rwlock_shows_its_writer_and_readers() {
    let expected = [
        "concrete_type=RwLock",
        "source=RwLock::write",
        "write_locked=true",
        "write_locked=false",
        "current_readers=1 current_readers.op=add",
        "current_readers=1 current_readers.op=sub",
    ];
    assert_traces(|| drop(now(RwLock::new(()).write()).downgrade()), &expected);
    let lock = || Arc::new(RwLock::new(()));
    assert_traces(|| drop(now(lock().write_owned()).downgrade()), &expected);
}

#[test]
fn a_semaphore_shows_its_permits() {
    let expected = [
        "concrete_type=Semaphore",
        "permits=3 permits.op=override",
        "permits=2 permits.op=sub",
        "permits=2 permits.op=add",
    ];
    assert_traces(|| drop(now(Semaphore::new(3).acquire_many(2))), &expected);
}

#[test]
fn a_barrier_shows_its_arrivals() {
    let expected = [
        "concrete_type=Barrier",
        "size=1",
        "arrived=1 arrived.op=add",
        "is_ready=true",
    ];
    assert_traces(|| _ = now(Barrier::new(1).wait()), &expected);
}

#[test]
fn a_oneshot_channel_shows_its_message() {
    let body = || {
        let (tx, rx) = oneshot::channel();
        tx.send(()).unwrap();
        now(rx).unwrap();
    };
    let expected = [
        "concrete_type=Sender|Receiver",
        "source=Receiver::await",
        "value_sent=true",
        "op_name=poll_recv is_ready=true",
        "value_received=true",
        "rx_dropped=true",
    ];
    assert_traces(body, &expected);
}
