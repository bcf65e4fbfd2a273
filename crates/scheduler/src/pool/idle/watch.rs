//! Who keeps watch for stuck workers: a pure function of the sleepers' state and the time.
//!
//! Filling a next slot rouses nobody, and neither does leaving the driver. A worker that then blocks would
//! strand the task, or every timer and socket. So while any runner is awake and any asleep, one sleeper
//! must wake within about a millisecond, to take a stuck worker's tasks and the driver.
//!
//! That is the *sentinel*, which waits on the watchdog: a timer that a runner sets as it wakes and clears as
//! it parks. The sentinel is thus woken only if a runner fails to come back. If the only sleeper is in the
//! driver, it keeps watch from there, by a time-out.

use crate::clock::Instant;

use crate::tuning::WATCHDOG_MARGIN;

#[derive(Clone, Copy, Debug)]
pub(super) struct Watch {
    pub(super) is_any_awake: bool,
    pub(super) is_any_asleep: bool,
    pub(super) has_sentinel: bool,
    /// The last one has been roused, and will ask what to do once it has left the watchdog.
    pub(super) sentinel_is_leaving: bool,
    pub(super) is_kept_from_driver: bool,
    pub(super) watchdog_due: Option<Instant>,
}

/// When the question is asked.
#[derive(Clone, Copy)]
pub(in crate::pool) struct Moment {
    pub(in crate::pool) now: Instant,
    /// Whether a runner that is parking is likely to be back before the watchdog fires.
    pub(in crate::pool) expects_work_soon: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Duty {
    None,
    /// Set the watchdog for a whole period from now.
    Arm,
    Disarm,
    /// Unpark a sleeper without rousing it, so that it picks its place anew.
    Recruit,
}

impl Watch {
    pub(super) fn duty(
        &self,
        Moment {
            now,
            expects_work_soon,
        }: Moment,
    ) -> Duty {
        if !self.has_sentinel {
            let is_covered = self.sentinel_is_leaving || self.is_kept_from_driver;
            let is_needed = self.is_any_awake && self.is_any_asleep;
            return if is_needed && !is_covered {
                Duty::Recruit
            } else {
                Duty::None
            };
        }
        match (self.is_any_awake, self.watchdog_due) {
            (true, Some(due)) if due >= now + WATCHDOG_MARGIN => Duty::None,
            (true, _) => Duty::Arm,
            (false, Some(due)) if due <= now || !expects_work_soon => Duty::Disarm,
            (false, _) => Duty::None,
        }
    }

    /// Whether a sleeper that goes into the driver now needs a time-out.
    pub(super) fn needs_watch_from_driver(&self) -> bool {
        self.is_any_awake && !self.has_sentinel
    }
}

impl Moment {
    pub(super) fn at(now: Instant) -> Self {
        Self {
            now,
            expects_work_soon: false,
        }
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_duty_in_each_state() {
        let now = Instant::now();
        // Who is awake, who keeps watch, the watchdog's microseconds, whether work is expected soon.
        let table = [
            ("nobody", "sentinel", None, false, Duty::None),
            ("nobody", "sentinel", Some(900), false, Duty::Disarm),
            ("nobody", "sentinel", Some(900), true, Duty::None),
            ("nobody", "sentinel", Some(0), true, Duty::Disarm),
            ("nobody", "nobody", None, false, Duty::None),
            ("some", "sentinel", None, false, Duty::Arm),
            ("some", "sentinel", Some(900), false, Duty::None),
            ("some", "sentinel", Some(300), false, Duty::Arm),
            ("some", "sentinel", Some(0), true, Duty::Arm),
            ("some", "driver", None, false, Duty::None),
            ("some", "leaving", Some(900), false, Duty::None),
            ("some", "nobody", Some(900), false, Duty::Recruit),
            ("all", "nobody", None, false, Duty::None),
        ];
        for row @ (awake, watcher, due, expects_work_soon, duty) in table {
            let watch = Watch {
                is_any_awake: awake != "nobody",
                is_any_asleep: awake != "all",
                has_sentinel: watcher == "sentinel",
                sentinel_is_leaving: watcher == "leaving",
                is_kept_from_driver: watcher == "driver",
                watchdog_due: due.map(|micros| now + Duration::from_micros(micros)),
            };
            assert_eq!(
                watch.duty(Moment {
                    now,
                    expects_work_soon
                }),
                duty,
                "{row:?}"
            );
        }
    }
}
