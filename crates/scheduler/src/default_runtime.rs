//! The one runtime of a process for threads that have none.

use std::sync::{Arc, OnceLock};

use crate::{PerProcess, Runtime};

/// The default runtime, which `start` makes on a process's first call. It is never shut down.
pub fn default_runtime(start: impl FnOnce() -> Arc<Runtime>) -> &'static Arc<Runtime> {
    static DEFAULT: PerProcess<OnceLock<Arc<Runtime>>> = PerProcess::new();
    DEFAULT.get().get_or_init(|| {
        let runtime = start();
        runtime.detach_threads();
        runtime.observers.list_calls_outside_runtimes();
        runtime
    })
}
