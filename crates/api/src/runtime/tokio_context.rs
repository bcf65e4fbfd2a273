//! A Tokio runtime on a thread of its own, whose context surrounds our user code.

use std::io;
use std::sync::Arc;

use filch_scheduler::{Ambient, Config, Runtime};
use tokio::sync::Notify;

use super::Handle;

struct TokioContext {
    handle: tokio::runtime::Handle,
    stop: Arc<Notify>,
}

/// Lets a Tokio runtime be dropped anywhere, should ours fail to start.
struct Unstarted(Option<tokio::runtime::Runtime>);

pub(super) fn start_beside(mut config: Config) -> io::Result<Handle> {
    let tokio = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_name("filch-tokio-blocking")
        .build()?;
    let stop = Arc::new(Notify::new());
    config.ambient = Some(Box::new(TokioContext {
        handle: tokio.handle().clone(),
        stop: stop.clone(),
    }));
    let mut tokio = Unstarted(Some(tokio));
    let runtime = Runtime::start(config)?;
    let started = runtime.start_service_thread("filch-tokio", move || {
        if let Some(tokio) = tokio.take() {
            tokio.block_on(stop.notified());
        }
    });
    started.inspect_err(|_| runtime.shut_down(None))?;
    Ok(Handle(runtime))
}

impl Ambient for TokioContext {
    fn within(&self, body: &mut dyn FnMut()) {
        // In a thread-local's destructor Tokio's own may be gone, and entering would panic.
        let is_gone = tokio::runtime::Handle::try_current()
            .is_err_and(|error| error.is_thread_local_destroyed());
        let _entered = (!is_gone).then(|| self.handle.enter());
        body();
    }

    fn stop(&self) {
        self.stop.notify_one();
    }
}

impl Unstarted {
    fn take(&mut self) -> Option<tokio::runtime::Runtime> {
        self.0.take()
    }
}

impl Drop for Unstarted {
    fn drop(&mut self) {
        if let Some(tokio) = self.take() {
            tokio.shutdown_background();
        }
    }
}
