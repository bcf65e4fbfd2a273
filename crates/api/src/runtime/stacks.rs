//! Dumps with stacks.

use std::time::Duration;

use super::{Dump, Handle, Runtime};

impl Handle {
    /// A [dump](Self::dump) in which tasks have [stacks](super::TaskInfo::stack).
    ///
    /// It wakes each task once, which a correct future does not notice, and blocks for at most `limit` while
    /// they are polled. A task has no stack if it is not polled in time, or keeps no waker, as `pending()` does
    /// not. On the thread that runs this runtime's tasks alone, no other has: call it from another.
    /// On a worker of a pool it waits as in [`block_in_place`](crate::task::block_in_place).
    ///
    /// On Linux, a task or a blocking job that is running has its thread's stack, which is taken as for
    /// [`stall_stacks`](super::Builder::stall_stacks). That can make a call such as `poll` fail with `Interrupted`.
    ///
    /// It needs the feature `stacks`, which `full` includes.
    pub fn dump_with_stacks(&self, limit: Duration) -> Dump {
        filch_diagnose::dump_with_stacks(&self.0, limit)
    }
}

impl Runtime {
    /// Lists the tasks with their stacks. See [`Handle::dump_with_stacks`].
    pub fn dump_with_stacks(&self, limit: Duration) -> Dump {
        self.handle().dump_with_stacks(limit)
    }
}
