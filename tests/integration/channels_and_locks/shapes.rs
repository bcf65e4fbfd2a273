//! Each type and future beside Tokio's: the same auto traits, no more memory, and the same error texts.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use crate::runtime::memory::live_bytes;
use crate::support::in_child_process;

/// What the compiler knows of a type.
#[derive(Debug)]
struct Shape {
    name: &'static str,
    size: usize,
    send_sync_unpin: [bool; 3],
    unwind_safe: [bool; 2],
}

struct Probe<T>(PhantomData<T>);

impl<T> Probe<T> {
    /// For what `make` returns, which is never called.
    fn of<A>(_make: impl FnOnce(A) -> T) -> Self {
        Self(PhantomData)
    }

    fn size(&self) -> usize {
        size_of::<T>()
    }
}

/// An inherent method is chosen over a trait's where its bound holds.
macro_rules! probes {
    ($($method:ident: $bound:ident),*) => {
        trait Lacks {
            $(fn $method(&self) -> bool { false })*
        }

        impl<T> Lacks for Probe<T> {}

        $(impl<T: $bound> Probe<T> {
            fn $method(&self) -> bool { true }
        })*
    };
}

probes!(send: Send, sync: Sync, unpin: Unpin, unwind: UnwindSafe, ref_unwind: RefUnwindSafe);

macro_rules! shape {
    ($($make:tt)*) => {{
        let probe = Probe::of($($make)*);
        Shape {
            name: stringify!($($make)*),
            size: probe.size(),
            send_sync_unpin: [probe.send(), probe.sync(), probe.unpin()],
            unwind_safe: [probe.unwind(), probe.ref_unwind()],
        }
    }};
}

macro_rules! types {
    ($($type:ty),* $(,)?) => { [$(shape!(|value: $type| value)),*] };
}

macro_rules! shapes {
    ($sync:path, $value:ty) => {{
        use $sync as s;
        use s::{broadcast, mpsc, oneshot, watch};
        type T = $value;
        let types = types![
            s::Barrier, s::Notify, s::Semaphore, s::SemaphorePermit<'_>, s::OwnedSemaphorePermit,
            s::futures::Notified<'_>, s::futures::OwnedNotified, s::OnceCell<T>, s::SetOnce<T>,
            s::Mutex<T>, s::MutexGuard<'_, T>, s::MappedMutexGuard<'_, T>, s::OwnedMutexGuard<T>,
            s::OwnedMappedMutexGuard<T, u8>, s::OwnedMappedMutexGuard<u8, T>,
            s::RwLock<T>, s::RwLockReadGuard<'_, T>, s::RwLockWriteGuard<'_, T>,
            s::RwLockMappedWriteGuard<'_, T>, s::OwnedRwLockWriteGuard<T>,
            s::OwnedRwLockReadGuard<T, u8>, s::OwnedRwLockReadGuard<u8, T>,
            s::OwnedRwLockMappedWriteGuard<T, u8>, s::OwnedRwLockMappedWriteGuard<u8, T>,
            mpsc::Sender<T>, mpsc::WeakSender<T>, mpsc::Receiver<T>, mpsc::Permit<'_, T>,
            mpsc::PermitIterator<'_, T>, mpsc::OwnedPermit<T>, mpsc::UnboundedSender<T>,
            mpsc::WeakUnboundedSender<T>, mpsc::UnboundedReceiver<T>,
            oneshot::Sender<T>, oneshot::Receiver<T>,
            broadcast::Sender<T>, broadcast::WeakSender<T>, broadcast::Receiver<T>,
            watch::Sender<T>, watch::Receiver<T>, watch::Ref<'_, T>,
        ];
        let value = || -> T { unreachable!() };
        let futures = [
            shape!(|x: &'static s::Barrier| x.wait()),
            shape!(|x: &'static s::Semaphore| x.acquire()),
            shape!(|x: &'static s::Semaphore| x.acquire_many(2)),
            shape!(|x: Arc<s::Semaphore>| x.acquire_owned()),
            shape!(|x: Arc<s::Semaphore>| x.acquire_many_owned(2)),
            shape!(|x: &'static s::Mutex<T>| x.lock()),
            shape!(|x: Arc<s::Mutex<T>>| x.lock_owned()),
            shape!(|x: &'static s::RwLock<T>| x.read()),
            shape!(|x: &'static s::RwLock<T>| x.write()),
            shape!(|x: Arc<s::RwLock<T>>| x.read_owned()),
            shape!(|x: Arc<s::RwLock<T>>| x.write_owned()),
            shape!(|x: &'static s::OnceCell<T>| x.get_or_init(std::future::pending)),
            shape!(|x: &'static s::OnceCell<T>| x.get_or_try_init::<(), _, _>(std::future::pending)),
            shape!(|x: &'static s::SetOnce<T>| x.wait()),
            shape!(|x: &'static mpsc::Sender<T>| x.send(value())),
            shape!(|x: &'static mpsc::Sender<T>| x.send_timeout(value(), Duration::ZERO)),
            shape!(|x: &'static mpsc::Sender<T>| x.reserve()),
            shape!(|x: &'static mpsc::Sender<T>| x.reserve_many(2)),
            shape!(|x: mpsc::Sender<T>| x.reserve_owned()),
            shape!(|x: &'static mpsc::Sender<T>| x.closed()),
            shape!(|x: &'static mpsc::UnboundedSender<T>| x.closed()),
            shape!(|x: &'static mut mpsc::Receiver<T>| x.recv()),
            shape!(|x: &'static mut mpsc::UnboundedReceiver<T>| x.recv()),
            shape!(|(x, all): (&'static mut mpsc::Receiver<T>, _)| x.recv_many(all, 2)),
            shape!(|x: &'static mut oneshot::Sender<T>| x.closed()),
            shape!(|x: &'static broadcast::Sender<T>| x.closed()),
            shape!(|x: &'static mut broadcast::Receiver<T>| x.recv()),
            shape!(|x: &'static watch::Sender<T>| x.closed()),
            shape!(|x: &'static mut watch::Receiver<T>| x.changed()),
            shape!(|x: &'static mut watch::Receiver<T>| x.wait_for(|_| true)),
        ];
        types.into_iter().chain(futures)
    }};
}

macro_rules! beside_tokios {
    ($($value:ty),*) => {
        std::iter::empty()$(.chain(
            shapes!(filch::sync, $value).zip(shapes!(tokio::sync, $value)).map(|pair| (stringify!($value), pair))
        ))*
    };
}

/// Lists the shapes of ours that `is_fine` refuses, given Tokio's.
fn assert_each(is_fine: fn(&Shape, &Shape) -> bool) {
    let wrong: Vec<_> = beside_tokios!(u8, Box<u8>, [u64; 32], Cell<u8>, Rc<u8>)
        .filter(|(_, (ours, tokios))| !is_fine(ours, tokios))
        .map(|(value, (ours, tokios))| {
            let Shape { size, send_sync_unpin, unwind_safe, .. } = tokios;
            let (name, traits) = (ours.name, (ours.send_sync_unpin, ours.unwind_safe));
format!("{name} with {value}: {} {traits:?}, not {size} {send_sync_unpin:?} {unwind_safe:?}", ours.size)
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn auto_traits_are_tokios() {
    assert_each(|ours, tokios| {
        ours.send_sync_unpin == tokios.send_sync_unpin
            && (0..2).all(|which| ours.unwind_safe[which] >= tokios.unwind_safe[which])
    });
}

#[test]
fn no_type_or_future_is_larger_than_tokios() {
    assert_each(|ours, tokios| ours.size <= tokios.size);
}

#[test]
fn no_channel_takes_more_of_the_heap_than_tokios() {
    fn bytes<T>(make: impl FnOnce() -> T) -> usize {
        let before = live_bytes();
        let _made = make();
        live_bytes() - before
    }
    macro_rules! heap {
        ($sync:path) => {{
            use $sync as s;
            let holding = |count: u64| {
                let (tx, rx) = s::mpsc::unbounded_channel();
                (0..count).for_each(|n| tx.send(n).unwrap());
                rx
            };
            [
                bytes(s::oneshot::channel::<()>),
                bytes(s::oneshot::channel::<Box<u8>>),
                bytes(s::oneshot::channel::<[u64; 32]>),
                bytes(|| s::mpsc::channel::<u64>(1)),
                bytes(|| s::mpsc::channel::<u64>(1_000_000)),
                bytes(|| s::broadcast::channel::<u64>(1)),
                bytes(|| s::broadcast::channel::<u64>(1000)),
                bytes(|| s::watch::channel(0_u64)),
                bytes(|| holding(1)),
                bytes(|| holding(65_537)),
            ]
        }};
    }
    in_child_process(&[], || {
        // The harness's own thread allocates as it starts to wait for this one.
        let mut last = None;
        let (ours, tokios) = loop {
            let both = (heap!(filch::sync), heap!(tokio::sync));
            if last.replace(both) == Some(both) {
                break both;
            }
        };
        assert!(
            ours.iter().zip(&tokios).all(|(a, b)| a <= b),
            "{ours:?} against {tokios:?}"
        );
    });
}

#[test]
fn errors_read_as_tokios() {
    macro_rules! texts {
        ($sync:path) => {{
            use futures::FutureExt;
            use s::{broadcast::error as b, mpsc::error as m};
            use $sync as s;
            let closed = s::Semaphore::new(0);
            closed.close();
            let (dropped, unwatched) = (s::oneshot::channel::<()>().1, s::watch::channel(()).1);
            let errors: [&dyn std::error::Error; _] = [
                &closed.acquire().now_or_never().unwrap().unwrap_err(),
                &s::TryAcquireError::Closed,
                &s::TryAcquireError::NoPermits,
                &s::SetError::AlreadyInitializedError(1),
                &s::SetError::InitializingError(1),
                &s::SetOnceError(1),
                &m::SendError(1),
                &m::TrySendError::Full(1),
                &m::TrySendError::from(m::SendError(1)),
                &m::SendTimeoutError::Timeout(1),
                &m::SendTimeoutError::Closed(1),
                &m::TryRecvError::Empty,
                &m::TryRecvError::Disconnected,
                &dropped.now_or_never().unwrap().unwrap_err(),
                &s::oneshot::error::TryRecvError::Empty,
                &s::oneshot::error::TryRecvError::Closed,
                &b::SendError(1),
                &b::RecvError::Closed,
                &b::RecvError::Lagged(2),
                &b::TryRecvError::Empty,
                &b::TryRecvError::Closed,
                &b::TryRecvError::Lagged(2),
                &s::watch::error::SendError(1),
                &unwatched.has_changed().unwrap_err(),
            ];
            errors.map(|error| format!("{error} {error:?}"))
        }};
    }
    assert_eq!(texts!(filch::sync), texts!(tokio::sync));
}
