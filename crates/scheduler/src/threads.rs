//! Starting a runtime's threads, and waiting for all of them to end.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use filch_core::sync::thread::{Builder, JoinHandle};
use filch_core::sync::{self, Condvar, Mutex};
use filch_core::unwind;
use slab::Slab;

use crate::{Scheduler, context};

filch_core::thread_local! {
    /// The address of the scheduler that started this thread.
    static STARTED_BY: Cell<usize> = Cell::new(0);
}

#[derive(Default)]
pub(crate) struct Threads {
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

impl Scheduler {
    /// Starts a thread for user code, with the user's name, stack size and hooks.
    pub(crate) fn start_thread(
        self: &Arc<Self>,
        role: &str,
        body: impl FnOnce(Arc<Self>) + Send + 'static,
    ) -> io::Result<()> {
        let mut name = None;
        unwind::contain(|| name = Some((self.config.thread_name)()));
        let builder = match name {
            Some(name) if !name.contains('\0') => Ok(Builder::new().name(name)),
            Some(name) => Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                format!("thread_name {name:?} contains a NUL"),
            )),
            None => Err(io::Error::other("thread_name_fn panicked")),
        };
        let builder = builder.map(|builder| match self.config.stack_size {
            Some(bytes) => builder.stack_size(bytes),
            None => builder,
        });
        self.start_with(role, builder, |this| {
            this.within(|| {
                let call = |hook: &Option<Arc<dyn Fn() + Send + Sync>>| {
                    hook.iter().for_each(|hook| unwind::contain(&**hook))
                };
                call(&this.config.on_thread_start);
                body(this.clone());
                call(&this.config.on_thread_stop);
            });
        })
    }

    /// Starts a thread for the runtime's own purposes. It is inside the runtime, and shutdown waits for it.
    pub fn start_service_thread(
        self: &Arc<Self>,
        name: &str,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        self.start_with(
            &format!("the {name}"),
            Ok(Builder::new().name(name.to_owned())),
            |this| {
                let _entered = context::enter(this.clone());
                body();
            },
        )
    }

    fn start_with(
        self: &Arc<Self>,
        role: &str,
        builder: io::Result<Builder>,
        body: impl FnOnce(&Arc<Self>) + Send + 'static,
    ) -> io::Result<()> {
        // The lock keeps the thread from ending before its handle is recorded.
        let mut state = self.threads.state.lock();
        let (this, key) = (self.clone(), state.running.vacant_key());
        let main = move || {
            STARTED_BY.with(|started_by| started_by.set(Arc::as_ptr(&this).addr()));
            let _ended = unwind::defer(|| this.threads.end(key));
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

    /// Declares that this runtime will never be shut down, so that no ended thread is kept for that.
    pub fn detach_threads(&self) {
        self.threads.state.lock().detaches = true;
    }

    pub(crate) fn owns_this_thread(&self) -> bool {
        STARTED_BY.with(Cell::get) == std::ptr::from_ref(self).addr()
    }
}

impl Threads {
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
        let since = sync::now();
        let mut state = self.state.lock();
        loop {
            let left = timeout.map(|timeout| timeout.saturating_sub(sync::now() - since));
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
}

fn join(thread: Option<JoinHandle<()>>) {
    // A panic that got this far has been reported by the hook, and there is nobody to pass it to.
    unwind::discard(thread.map(JoinHandle::join));
}
