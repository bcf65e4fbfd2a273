//! Loom models of firing against a timer's owner, and of arming against a turn that blocks.

use std::time::{Duration, Instant};

use loom::thread::{self, JoinHandle};

use super::*;
use crate::test_wakers::{Probe, wake_from};
use crate::time::{Timer, TimerShard};

const HOUR: Duration = Duration::from_secs(3600);

struct Bench {
    shard: Arc<Shard>,
    start: Instant,
}

impl Bench {
    fn new() -> Bench {
        let common = Common {
            clock: Arc::new(Clock::new()),
            doorbell: Arc::default(),
            earliest: Arc::default(),
            max_slack: 0,
            has_workers: false,
        };
        let shard = Arc::new(Shard::new(0, common));
        let start = shard.common.clock.instant();
        Bench { shard, start }
    }

    fn hour(&self, hour: u32) -> Instant {
        self.start + HOUR * hour
    }

    fn arm(&self, hour: u32, probe: &Arc<Probe>) -> Timer {
        TimerShard(self.shard.clone())
            .arm(self.hour(hour).into(), probe.waker())
            .unwrap()
    }

    fn fire_meanwhile(&self, hour: u32) -> JoinHandle<()> {
        let (shard, now) = (self.shard.clone(), self.hour(hour));
        let now = shard.common.clock.to_nanos(now);
        thread::spawn(move || wake_from(|woken| shard.fire(now, |_, waker| woken.push(waker))))
    }
}

#[test]
fn cancelling_against_firing_spares_the_next_tenant_of_the_entry() {
    loom::model(|| {
        let (bench, first, second) = (Bench::new(), Probe::new(), Probe::new());
        let cancelled = bench.arm(1, &first);
        let driver = bench.fire_meanwhile(2);
        let _tenant = bench.arm(3, &second);
        drop(cancelled);
        driver.join().unwrap();
        assert_eq!((first.held(), second.held(), second.wakes()), (0, 1, 0));
        bench.fire_meanwhile(3).join().unwrap();
        assert_eq!(second.wakes(), 1);
    });
}

#[test]
fn resetting_against_firing_keeps_the_timer_or_wakes_its_task() {
    for (from, to) in [(1, 3), (3, 1)] {
        loom::model(move || {
            let (bench, probe) = (Bench::new(), Probe::new());
            let mut timer = bench.arm(from, &probe);
            let driver = bench.fire_meanwhile(2);
            let is_armed = timer.reset(bench.hour(to));
            driver.join().unwrap();
            let waits_on = is_armed && to == 3;
            assert_eq!(probe.wakes(), usize::from(!waits_on));
            bench.fire_meanwhile(3).join().unwrap();
            assert_eq!((probe.wakes(), probe.held()), (1, 0));
        });
    }
}

#[test]
fn a_new_waker_against_firing_is_woken_or_not_needed() {
    loom::model(|| {
        let (bench, old, new) = (Bench::new(), Probe::new(), Probe::new());
        let mut timer = bench.arm(1, &old);
        let driver = bench.fire_meanwhile(1);
        let state = timer.poll(&new.waker());
        driver.join().unwrap();
        assert_eq!(new.wakes(), usize::from(state == TimerState::Armed));
        assert_eq!(timer.poll(&new.waker()), TimerState::Elapsed);
    });
}

#[test]
fn a_turn_that_blocks_sees_a_new_timer_or_is_interrupted() {
    loom::model(|| {
        let bench = Bench::new();
        let shard = bench.shard.clone();
        let turn = thread::spawn(move || {
            let Common {
                earliest, doorbell, ..
            } = &shard.common;
            earliest.recompute(std::iter::once_with(|| shard.next()));
            doorbell.enter(NEVER) && earliest.time() == NEVER
        });
        let _timer = bench.arm(1, &Probe::new());
        let blocked_for_ever = turn.join().unwrap();
        assert!(!blocked_for_ever || bench.shard.common.doorbell.leave());
        assert_ne!(
            bench.shard.common.earliest.time(),
            NEVER,
            "the timer was forgotten"
        );
    });
}
