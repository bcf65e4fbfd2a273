//! Counted references to a channel, which the public handles of both kinds wrap.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use filch_core::Site;

use super::chan::Chan;
use super::timeout::Timer;

#[track_caller]
pub(super) fn pair<T>(capacity: usize, timer: Option<Timer>) -> (Tx<T>, Rx<T>) {
    let chan = Arc::new(Chan::with_capacity(capacity, timer, Site::here()));
    (Tx(chan.clone()), Rx(chan))
}

pub(super) struct Tx<T>(Arc<Chan<T>>);

impl<T> Tx<T> {
    pub(super) fn downgrade(&self) -> WeakTx<T> {
        self.senders.add_weak();
        WeakTx(self.0.clone())
    }

    pub(super) fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Clone for Tx<T> {
    fn clone(&self) -> Self {
        self.senders.add_strong();
        Self(self.0.clone())
    }
}

impl<T> Drop for Tx<T> {
    fn drop(&mut self) {
        self.drop_sender();
    }
}

pub(super) struct WeakTx<T>(Arc<Chan<T>>);

impl<T> WeakTx<T> {
    pub(super) fn upgrade(&self) -> Option<Tx<T>> {
        self.senders.upgrade().then(|| Tx(self.0.clone()))
    }
}

impl<T> Clone for WeakTx<T> {
    fn clone(&self) -> Self {
        self.senders.add_weak();
        Self(self.0.clone())
    }
}

impl<T> Drop for WeakTx<T> {
    fn drop(&mut self) {
        self.senders.remove_weak();
    }
}

pub(super) struct Rx<T>(Arc<Chan<T>>);

impl<T> Drop for Rx<T> {
    fn drop(&mut self) {
        self.drop_receiver();
    }
}

macro_rules! deref_to_chan {
    ($($end:ident),*) => {$(
        impl<T> Deref for $end<T> {
            type Target = Chan<T>;

            #[inline]
            fn deref(&self) -> &Chan<T> {
                &self.0
            }
        }
    )*};
}

deref_to_chan!(Tx, WeakTx, Rx);

impl<T> Chan<T> {
    /// The `Debug` of the handle called `name`.
    pub(super) fn debug(&self, f: &mut fmt::Formatter<'_>, name: &str) -> fmt::Result {
        f.debug_struct(name)
            .field("len", &self.len())
            .field("senders", &self.senders.strong())
            .field("closed", &self.is_closed())
            .finish()
    }
}
