//! Loom models of an event's races with waiting and with clearing.

use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use super::*;
use crate::test_wakers::{Probe, wake_from};

fn meanwhile(
    readiness: &Arc<Readiness>,
    action: fn(&Readiness, &mut Vec<Waker>),
) -> JoinHandle<()> {
    let readiness = readiness.clone();
    thread::spawn(move || wake_from(|woken| action(&readiness, woken)))
}

fn readable(readiness: &Readiness, woken: &mut Vec<Waker>) {
    readiness.deliver(Ready::READABLE, woken);
}

#[test]
fn clearing_never_erases_a_newer_event() {
    loom::model(|| {
        let readiness = Arc::new(Readiness::default());
        readable(&readiness, &mut Vec::new());
        let drained = readiness.now(Ready::READABLE).unwrap();
        let driver = meanwhile(&readiness, readable);
        readiness.clear(drained);
        driver.join().unwrap();
        assert_eq!(readiness.now(Ready::ALL).unwrap().ready, Ready::READABLE);
    });
}

#[test]
fn every_waiter_sees_an_event_or_the_shutdown_or_is_woken() {
    for action in [readable, Readiness::shut_down] {
        loom::model(move || {
            let readiness = Arc::new(Readiness::default());
            let driver = meanwhile(&readiness, action);
            let (in_slot, in_list) = (Probe::new(), Probe::new());
            let slot_poll = readiness.poll(&in_slot.waker(), Direction::Read);
            let mut future = readiness.wait(Interest::READABLE);
            let list_poll = Pin::new(&mut future).poll(&mut Context::from_waker(&in_list.waker()));
            driver.join().unwrap();
            assert_eq!(in_slot.wakes(), usize::from(slot_poll.is_pending()));
            assert_eq!(in_list.wakes(), usize::from(list_poll.is_pending()));
            assert_eq!(in_slot.held() + in_list.held(), 0);
        });
    }
}

#[test]
fn a_blocked_read_never_takes_an_error_from_its_waiter() {
    loom::model(|| {
        let readiness = Arc::new(Readiness::default());
        let (theirs, read) = (readiness.clone(), Direction::Read.mask());
        // The reader is the spawned thread: the other way round, loom never lets the error come first.
        let reader = thread::spawn(move || {
            let tried = theirs.now(read).unwrap();
            theirs.clear(tried);
            tried
        });
        readiness.deliver(Ready::ERROR, &mut Vec::new());
        let tried = reader.join().unwrap();
        assert_eq!(
            readiness.now(read).unwrap().ready,
            Ready::ERROR - tried.ready
        );
        assert_eq!(readiness.now(Ready::ERROR).unwrap().ready, Ready::ERROR);
    });
}

#[test]
fn a_hold_that_races_with_a_release_never_strands_a_writer() {
    loom::model(|| {
        let readiness = Arc::new(Readiness::default());
        assert!(readiness.hold_writers());
        let timer = meanwhile(&readiness, Readiness::release_writers);
        let held_again = readiness.hold_writers();
        let writer = Probe::new();
        let poll = readiness.poll(&writer.waker(), Direction::Write);
        timer.join().unwrap();
        if held_again {
            wake_from(|woken| readiness.release_writers(woken));
        }
        assert_eq!(writer.wakes(), usize::from(poll.is_pending()));
        assert_eq!(readiness.now(Ready::ALL).unwrap().ready, Ready::WRITABLE);
    });
}
