//! Whole turns of a driver, on real descriptors and the real clock.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::sync::mpsc;
use std::task::Context;
use std::thread;

use super::*;
use crate::test_wakers::{Probe, wake_from};
use crate::{Direction, TimerState};

const PATIENCE: Duration = Duration::from_secs(60);

fn socket(driver: &Driver) -> (Registration<UnixStream>, UnixStream) {
    let (near, far) = UnixStream::pair().unwrap();
    near.set_nonblocking(true).unwrap();
    (driver.register(near, Interest::READABLE).unwrap(), far)
}

fn wait_to_read(socket: &Registration<UnixStream>, waker: &Waker) {
    let poll = socket.poll_ready(&mut Context::from_waker(waker), Direction::Read);
    assert!(poll.is_pending());
}

fn assert_same_order(woken: &[Waker], expected: &[Waker]) {
    let identities = |wakers: &[Waker]| wakers.iter().map(Waker::data).collect::<Vec<_>>();
    assert_eq!(identities(woken), identities(expected));
}

/// Turns with no time-out on another thread, until something is woken.
fn turn_meanwhile(driver: &Driver) -> mpsc::Receiver<usize> {
    let (driver, (done, turns)) = (driver.clone(), mpsc::channel());
    thread::spawn(move || {
        let (mut woken, mut count) = (Vec::new(), 0);
        while woken.is_empty() {
            driver.turn(None, &mut woken);
            count += 1;
        }
        done.send(count)
    });
    turns
}

#[test]
#[cfg(target_os = "linux")]
fn events_come_oldest_first() {
    let driver = Driver::new(1);
    let sockets: Vec<_> = (0..20).map(|_| socket(&driver)).collect();
    let mut expected = Vec::new();
    for (near, far) in sockets.iter().rev() {
        expected.push(Probe::new().waker());
        wait_to_read(near, expected.last().unwrap());
        (&*far).write_all(b"x").unwrap();
    }
    let mut woken = Vec::new();
    driver.turn(Some(Duration::ZERO), &mut woken);
    assert_same_order(&woken, &expected);
}

#[test]
fn an_event_for_a_removed_source_does_not_reach_its_successor() {
    let driver = Driver::new(1);
    let (removed, far) = socket(&driver);
    drop(far);
    let mut poller = driver.0.poller.lock();
    let poller = poller.as_mut().unwrap();
    poller.wait(&driver.0.sources, Some(PATIENCE));
    drop(removed);
    let (successor, _far) = socket(&driver);
    poller.deliver(&driver.0.sources, &mut Vec::new());
    wait_to_read(&successor, Waker::noop());
}

#[test]
fn all_futures_are_woken_and_dropped_ones_release_their_wakers() {
    let (driver, probe) = (Driver::new(1), Probe::new());
    let (near, mut far) = socket(&driver);
    let mut futures: Vec<_> = (0..100).map(|_| near.ready(Interest::READABLE)).collect();
    for future in &mut futures {
        let poll = Pin::new(future).poll(&mut Context::from_waker(&probe.waker()));
        assert!(poll.is_pending());
    }
    futures.truncate(60);
    assert_eq!(probe.held(), 60);
    far.write_all(b"x").unwrap();
    wake_from(|woken| _ = driver.turn(Some(PATIENCE), woken));
    assert_eq!((probe.wakes(), probe.held()), (60, 0));
}

#[test]
fn shutdown_hands_over_every_waker_and_fails_what_comes_later() {
    let (driver, probe) = (Driver::new(2), Probe::new());
    let (near, far) = socket(&driver);
    wait_to_read(&near, &probe.waker());
    let never = Instant::now() + Duration::from_secs(1 << 40);
    let mut timer = driver.arm(1, never, probe.waker()).unwrap();
    wake_from(|woken| driver.shut_down(woken));
    assert_eq!((probe.wakes(), probe.held()), (2, 0));
    assert!(near.ready_now(Interest::READABLE).is_err());
    assert!(driver.register(far, Interest::READABLE).is_err());
    assert_eq!(timer.poll(Waker::noop()), TimerState::ShutDown);
    let late = driver.arm(0, never, probe.waker());
    assert_eq!(late.unwrap_err().0, TimerState::ShutDown);
}

#[test]
fn timers_of_all_shards_fire_in_deadline_order() {
    let driver = Driver::new(3);
    let start = Instant::now() + Duration::from_micros(1);
    let expected: Vec<_> = (0..100).map(|_| Probe::new().waker()).collect();
    let deadline = |n| start + Duration::from_micros(n as u64);
    let arm = |(n, waker): (usize, &Waker)| driver.arm(n, deadline(n), waker.clone()).unwrap();
    let _timers: Vec<_> = expected.iter().enumerate().rev().map(arm).collect();
    thread::sleep(Duration::from_millis(1));
    assert!(driver.has_due_timer(Instant::now()));
    let mut woken = Vec::new();
    driver.turn(Some(Duration::ZERO), &mut woken);
    assert_same_order(&woken, &expected);
    assert!(!driver.has_due_timer(Instant::now()));
}

#[test]
fn a_blocked_turn_honours_a_new_timer() {
    let driver = Driver::new(2);
    for round in 0..200 {
        let turns = turn_meanwhile(&driver);
        thread::sleep(Duration::from_micros(round));
        let deadline = Instant::now() + Duration::from_micros(100);
        let _timer = driver.arm(1, deadline, Waker::noop().clone()).unwrap();
        turns.recv_timeout(PATIENCE).unwrap();
        assert!(Instant::now() >= deadline);
    }
}

#[test]
fn an_interrupt_waits_for_a_turn_that_would_block() {
    let driver = Driver::new(1);
    driver.interrupt();
    driver.turn(Some(Duration::ZERO), &mut Vec::new());
    let start = Instant::now();
    driver.turn(Some(PATIENCE), &mut Vec::new());
    assert!(start.elapsed() < PATIENCE);
}

#[test]
fn cancelled_timers_cause_no_wake_up() {
    let (driver, probe) = (Driver::new(1), Probe::new());
    let start = Instant::now();
    let arm = |millis| driver.arm(0, start + Duration::from_millis(millis), probe.waker());
    let _kept = arm(30).unwrap();
    drop((1..30).map(arm).collect::<Vec<_>>());
    assert_eq!(probe.held(), 1);
    assert_eq!(turn_meanwhile(&driver).recv_timeout(PATIENCE), Ok(1));
}

#[test]
#[cfg(feature = "sim")]
fn a_paused_clock_lands_on_each_deadline_exactly() {
    let (driver, probe) = (Driver::simulated(), Probe::new());
    let start = driver.now();
    let arm = |after| driver.arm(0, start + after, probe.waker()).unwrap();
    let waits = [1, 77, 1_000_003, 1 << 50, (1 << 50) + 2].map(Duration::from_nanos);
    let _timers = (waits.map(arm), arm(Duration::from_secs(1 << 40)));
    drop(arm(Duration::from_nanos((1 << 50) + 1)));
    for (fired, wait) in waits.into_iter().enumerate() {
        assert!(driver.advance_to_next_timer());
        assert_eq!(driver.now() - start, wait);
        wake_from(|woken| _ = driver.turn(None, woken));
        assert_eq!(probe.wakes(), fired + 1);
    }
    assert!(!driver.advance_to_next_timer());
}

#[test]
fn timers_within_each_others_slack_share_a_wake_up_and_none_is_early() {
    const APART: Duration = Duration::from_micros(100);
    let driver = Driver::with_slack(3, Duration::from_millis(1));
    let (start, length) = (Instant::now() + 200 * APART, Duration::from_secs(1));
    let arm = |n: u32| {
        let at = start + n * APART;
        driver.arm(n as usize, Deadline { at, length }, Waker::noop().clone())
    };
    let _timers = Vec::from_iter((0..200).map(|n| arm(n).unwrap()));
    let (mut woken, mut wake_ups) = (Vec::new(), 0);
    while woken.len() < 200 {
        driver.turn(Some(PATIENCE), &mut woken);
        wake_ups += 1;
        assert!(woken.is_empty() || Instant::now() >= start + (woken.len() as u32 - 1) * APART);
    }
    assert!(wake_ups <= 21, "{wake_ups} wake-ups");
}

#[test]
fn a_timer_is_put_off_by_a_64th_of_its_length_at_most_and_never_past_the_cap() {
    let micros = Duration::from_micros;
    for (cap, length, most) in [
        (1000, 200, 0),
        (1000, 6400, 100),
        (1000, 1 << 30, 1000),
        (0, 1 << 30, 0),
    ] {
        let driver = Driver::with_slack(1, micros(cap));
        let (at, length) = (Instant::now() + PATIENCE, micros(length));
        let _timer = driver.arm(0, Deadline { at, length }, Waker::noop().clone());
        let slack = micros(most).saturating_sub(Duration::from_nanos(TIMER_STEP));
        assert!(driver.has_due_timer(at + slack));
        assert!(!driver.has_due_timer(at + slack - Duration::from_nanos(1)));
    }
}
