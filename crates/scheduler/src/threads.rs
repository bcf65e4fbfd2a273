//! Starting a runtime's threads inside its context, and waiting for all of them to end.

use std::cell::Cell;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use filch_core::sync::thread::{Builder, JoinHandle};
use filch_core::sync::{Condvar, Mutex};
use filch_core::unwind;
use slab::Slab;

use crate::config::call;
use crate::{Runtime, ThreadSettings, clock, context};

filch_core::thread_local! {
    /// The address of the [`Threads`] that started this thread.
    static STARTED_BY: Cell<usize> = Cell::new(0);
}

pub(crate) struct Threads {
    /// Only for making it current.
    runtime: Weak<Runtime>,
    settings: ThreadSettings,
    state: Mutex<State>,
    all_ended: Condvar,
}

#[derive(Default)]
struct State {
    running: Slab<JoinHandle<()>>,
    /// Each thread that ends joins the one before it, so joining this one joins them all.
    last_ended: Option<JoinHandle<()>>,
    /// Nobody will join the last one, so each lets go of itself and is freed as it ends.
    detaches: bool,
}

impl Threads {
    pub(crate) fn new(runtime: Weak<Runtime>, settings: ThreadSettings) -> Arc<Self> {
        Arc::new(Self {
            runtime,
            settings,
            state: Mutex::default(),
            all_ended: Condvar::default(),
        })
    }

    /// Runs `body` with the runtime current.
    pub(crate) fn within<R>(&self, body: impl FnOnce() -> R) -> R {
        let _entered = self.runtime.upgrade().map(context::enter);
        body()
    }

    /// Starts a thread for user code, with the user's name, stack size and hooks. It runs `prelude`
    /// before the hook, which may be slow.
    pub(crate) fn start(
        self: &Arc<Self>,
        role: &str,
        prelude: impl FnOnce() + Send + 'static,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let mut name = None;
        unwind::contain(|| name = Some((self.settings.name)()));
        let builder = match name {
            Some(name) if !name.contains('\0') => Ok(Builder::new().name(name)),
            Some(name) => Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                format!("thread_name {name:?} contains a NUL"),
            )),
            None => Err(io::Error::other("thread_name_fn panicked")),
        };
        let builder = builder.map(|builder| match self.settings.stack_size {
            Some(bytes) => builder.stack_size(bytes),
            None => builder,
        });
        self.spawn(role, builder, |this| {
            this.within(|| {
                prelude();
                call(&this.settings.on_start);
                body();
                call(&this.settings.on_stop);
            });
        })
    }

    /// Starts a thread for the runtime's own purposes.
    pub(crate) fn start_service(
        self: &Arc<Self>,
        name: &str,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let builder = Builder::new().name(name.to_owned());
        self.spawn(&format!("the {name}"), Ok(builder), |this| {
            this.within(body)
        })
    }

    fn spawn(
        self: &Arc<Self>,
        role: &str,
        builder: io::Result<Builder>,
        body: impl FnOnce(&Self) + Send + 'static,
    ) -> io::Result<()> {
        let (this, runtime) = (self.clone(), self.runtime.upgrade());
        // The lock keeps the thread from ending before its handle is recorded.
        let mut state = self.state.lock();
        let key = state.running.vacant_key();
        let main = move || {
            STARTED_BY.with(|started_by| started_by.set(Arc::as_ptr(&this).addr()));
            scopeguard::defer!(this.end(key));
            let _kept_alive = runtime;
            body(&this);
        };
        let handle = builder
            .and_then(|builder| builder.spawn(main))
            .map_err(|error| {
                io::Error::new(
                    error.kind(),
                    format!("could not start {role} thread: {error}"),
                )
            })?;
        state.running.insert(handle);
        Ok(())
    }

    fn end(&self, key: usize) {
        let mut state = self.state.lock();
        let own = state.running.remove(key);
        let kept = (!state.detaches).then_some(own);
        let previous = std::mem::replace(&mut state.last_ended, kept);
        if state.running.is_empty() {
            self.all_ended.notify_all();
        }
        drop(state);
        join(previous);
    }

    /// Waits for every thread to end, at most for `timeout`.
    pub(crate) fn join_all(&self, timeout: Option<Duration>) {
        let since = clock::now();
        let mut state = self.state.lock();
        loop {
            let left = timeout.map(|timeout| timeout.saturating_sub(clock::now() - since));
            if left.is_some_and(|left| left.is_zero()) {
                return;
            }
            if state.running.is_empty() {
                break;
            }
            state = self.all_ended.wait(state, left);
        }
        let last = state.last_ended.take();
        drop(state);
        join(last);
    }

    /// Declares that the runtime will never be shut down, so that no ended thread is kept for that.
    pub(crate) fn detach(&self) {
        self.state.lock().detaches = true;
    }

    pub(crate) fn are_detached(&self) -> bool {
        self.state.lock().detaches
    }

    pub(crate) fn owns_this_thread(&self) -> bool {
        STARTED_BY.with(Cell::get) == std::ptr::from_ref(self).addr()
    }
}

fn join(thread: Option<JoinHandle<()>>) {
    // A panic that got this far has been reported by the hook, and there is nobody to pass it to.
    unwind::discard(thread.map(JoinHandle::join));
}
