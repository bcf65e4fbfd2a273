//! A pool with no threads, whose workers a test or a model steps by hand.

use std::sync::Arc;

use super::Pool;
use super::idle::{Parked, Sleeper};
use super::queues::Reach;
use super::worker::Worker;
use crate::context::{self, Role};
use crate::driver::{Driver, DriverLock, Woken};
use crate::handle::Executor;
use crate::test_support::config;
use crate::{Flavor, Runtime, clock};

pub(super) struct Rig {
    pub(super) runtime: Arc<Runtime>,
    pub(super) pool: Arc<Pool>,
}

impl Rig {
    /// Its workers are awake.
    pub(super) fn new<const WORKERS: usize>(
        driver: Option<Arc<dyn Driver>>,
    ) -> (Self, [Worker; WORKERS]) {
        let driver = driver.map(DriverLock::new).unwrap_or_default();
        let (runtime, queues) =
            Runtime::assemble(config(Flavor::Pool { workers: WORKERS }), Some(driver));
        let Executor::Pool(pool) = &runtime.executor else {
            unreachable!("the flavor is a pool");
        };
        let (pool, mut queues) = (pool.clone(), queues.into_iter());
        let workers = std::array::from_fn(|index| {
            let mut worker = Worker::new(
                pool.clone(),
                queues.next(),
                runtime.observers.workers[index].clone(),
            );
            worker.begin();
            worker
        });
        (Self { runtime, pool }, workers)
    }

    /// Runs `body` as `worker`'s thread would.
    pub(super) fn on<R>(&self, worker: &mut Worker, body: impl FnOnce(&mut Worker) -> R) -> R {
        let _role = context::assume(Role::Worker(worker.cx.clone()));
        self.runtime.within(|| body(worker))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.pool.owners().iter().for_each(|owner| owner.close());
            self.pool.cancel_unattended();
            self.pool.driver.shut_down(&mut Woken::default());
            self.pool.release();
        }
    }
}

/// Has one more runner fall asleep, short of waiting. `None` if it finds work instead.
pub(super) fn fall_asleep<'a>(pool: &'a Pool, sleeper: &'a Arc<Sleeper>) -> Option<Parked<'a>> {
    pool.idle.add_runner(clock::now());
    let parked = pool
        .idle
        .prepare_park(pool.idle.start_searching(), sleeper, &pool.driver, false);
    (!pool.queues.has_work(Reach::All)).then_some(parked)
}
