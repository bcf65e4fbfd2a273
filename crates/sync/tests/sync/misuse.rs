//! Forgotten futures, panics in user code, and wakers that call back. Each test of a waker runs on every
//! kind of wait, with more waiters than one batch of wakes holds.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{self, Arc};
use std::task::{RawWaker, RawWakerVTable, Waker};

use filch_sync::{
    Barrier, Mutex, Notify, RwLock, Semaphore, SetOnce, broadcast, mpsc, oneshot, watch,
};

use crate::{now, on_wake, poll_with, waiting};

const MANY: usize = 100;

type Action = Arc<dyn Fn() + Send + Sync>;

/// Some futures of one value, not yet polled.
struct Case {
    waits: Vec<Pin<Box<dyn Future<Output = ()>>>>,
    /// Lets them all go on.
    release: Box<dyn FnOnce()>,
    /// Takes the locks of the value, and changes nothing.
    touch: Action,
}

impl Case {
    fn new<S: Send + Sync + 'static>(
        shared: S,
        waiters: usize,
        wait: impl AsyncFn(&S) + Copy + 'static,
        release: impl FnOnce(&S) + 'static,
        touch: fn(&S),
    ) -> Case {
        let shared = Arc::new(shared);
        let own_wait = |_| {
            let shared = shared.clone();
            Box::pin(async move { wait(&shared).await }) as Pin<Box<dyn Future<Output = ()>>>
        };
        let to_touch = shared.clone();
        Case {
            waits: (0..waiters).map(own_wait).collect(),
            release: Box::new(move || release(&shared)),
            touch: Arc::new(move || touch(&to_touch)),
        }
    }
}

/// Joins a queue and leaves it again.
fn visit(future: impl Future) {
    _ = poll_with(std::pin::pin!(future), Waker::noop());
}

fn cases() -> Vec<Case> {
    fn take<T>(slot: &sync::Mutex<Option<T>>) -> T {
        slot.lock().unwrap().take().unwrap()
    }
    let lock = Arc::new(RwLock::new(()));
    let written = lock.clone().try_write_owned().unwrap();
    let (full, mut filled) = mpsc::channel(MANY);
    (0..MANY).for_each(|_| full.try_send(()).unwrap());
    let (open, receiver) = mpsc::channel::<()>(1);
    let (empty, unread) = mpsc::unbounded_channel();
    let (once, reply) = oneshot::channel();
    let acquire = async |semaphore: &Semaphore| _ = semaphore.acquire().await;
    let touch_semaphore =
        |semaphore: &Semaphore| visit(semaphore.acquire_many(u32::from(u16::MAX)));
    vec![
        Case::new(
            Semaphore::new(0),
            MANY,
            acquire,
            |it| it.add_permits(MANY),
            touch_semaphore,
        ),
        Case::new(
            Semaphore::new(0),
            MANY,
            acquire,
            Semaphore::close,
            touch_semaphore,
        ),
        Case::new(
            lock,
            MANY,
            async |it| drop(it.read().await),
            |_| drop(written),
            |it| visit(it.write()),
        ),
        Case::new(
            Notify::new(),
            MANY,
            async |it| it.notified().await,
            Notify::notify_waiters,
            |it| visit(it.notified()),
        ),
        Case::new(
            Notify::new(),
            1,
            async |it| it.notified().await,
            Notify::notify_one,
            |it| visit(it.notified()),
        ),
        Case::new(
            Barrier::new(MANY + 1),
            MANY,
            async |it| _ = it.wait().await,
            |it| _ = now(it.wait()),
            |_| {},
        ),
        Case::new(
            SetOnce::new(),
            MANY,
            async |it| *it.wait().await,
            |it| it.set(()).unwrap(),
            |it| visit(it.wait()),
        ),
        Case::new(
            watch::Sender::new(()),
            MANY,
            async |it| it.subscribe().changed().await.unwrap(),
            |it| it.send(()).unwrap(),
            |it| visit(it.subscribe().changed()),
        ),
        Case::new(
            broadcast::Sender::new(1),
            MANY,
            async |it| it.subscribe().recv().await.unwrap(),
            |it| _ = it.send(()).unwrap(),
            |it| visit(it.subscribe().recv()),
        ),
        Case::new(
            full,
            MANY,
            async |it| _ = it.send(()).await,
            move |_| _ = now(filled.recv_many(&mut Vec::new(), MANY)),
            |it| _ = it.capacity(),
        ),
        Case::new(
            open,
            MANY,
            async |it| it.closed().await,
            |_| drop(receiver),
            |it| visit(it.closed()),
        ),
        Case::new(
            (empty, sync::Mutex::new(Some(unread))),
            1,
            async |it| take(&it.1).recv().await.unwrap(),
            |it| it.0.send(()).unwrap(),
            |it| _ = it.0.is_closed(),
        ),
        Case::new(
            (sync::Mutex::new(Some(once)), sync::Mutex::new(Some(reply))),
            1,
            async |it| take(&it.1).await.unwrap(),
            |it| take(&it.0).send(()).unwrap(),
            |it| {
                _ =
                    it.0.lock()
                        .unwrap()
                        .as_ref()
                        .map(oneshot::Sender::is_closed)
            },
        ),
    ]
}

/// A waker that calls `action` whenever it is cloned, woken or dropped.
fn meddling(action: Action) -> Waker {
    fn raw(action: Action) -> RawWaker {
        static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, release, wake_by_ref, release);
        RawWaker::new(Box::into_raw(Box::new(action)).cast(), &VTABLE)
    }
    unsafe fn clone(data: *const ()) -> RawWaker {
        // SAFETY: the data of a live waker is the box from `raw`.
        let action = unsafe { &*data.cast::<Action>() };
        action();
        raw(action.clone())
    }
    unsafe fn wake_by_ref(data: *const ()) {
        // SAFETY: as in `clone`.
        unsafe { (*data.cast::<Action>())() };
    }
    unsafe fn release(data: *const ()) {
        // SAFETY: as in `clone`, and this is its last use.
        unsafe { Box::from_raw(data.cast::<Action>().cast_mut())() };
    }
    // SAFETY: the functions above keep the contract, and an `Action` is `Send` and `Sync`.
    unsafe { Waker::from_raw(raw(action)) }
}

fn start(waits: &mut [Pin<Box<dyn Future<Output = ()>>>], waker: &Waker) {
    assert!(
        waits
            .iter_mut()
            .all(|wait| poll_with(wait.as_mut(), waker).is_pending())
    );
}

fn quiet_panic() -> ! {
    resume_unwind(Box::new("planned"))
}

#[track_caller]
fn assert_panics(body: impl FnOnce()) {
    assert!(catch_unwind(AssertUnwindSafe(body)).is_err());
}

#[test]
fn a_waker_may_call_back_when_it_is_cloned_woken_or_dropped() {
    let (done, is_done) = sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut case in cases() {
            // The second poll replaces the first's waker.
            start(&mut case.waits, &meddling(case.touch.clone()));
            start(&mut case.waits, &meddling(case.touch.clone()));
            case.waits.truncate(MANY - 1);
            (case.release)();
            case.waits.into_iter().for_each(now);
        }
        done.send(()).unwrap();
    });
    let limit = std::time::Duration::from_secs(60);
    is_done
        .recv_timeout(limit)
        .expect("a waker ran under a lock");
}

#[test]
fn a_waker_that_panics_strands_no_other_waiter() {
    for mut case in cases() {
        let wakes = Arc::new(AtomicUsize::new(0));
        let counted = wakes.clone();
        let waker = on_wake(move || {
            counted.fetch_add(1, Relaxed);
            quiet_panic();
        });
        start(&mut case.waits, &waker);
        assert_panics(case.release);
        assert_eq!(wakes.load(Relaxed), case.waits.len());
        case.waits.into_iter().for_each(now);
    }
}

#[test]
fn a_waker_may_panic_as_it_is_woken_and_dropped_while_the_caller_unwinds() {
    struct Unwinding(Option<Box<dyn FnOnce()>>);

    impl Drop for Unwinding {
        fn drop(&mut self) {
            self.0.take().unwrap()();
        }
    }

    for mut case in cases() {
        let is_armed = Arc::new(sync::atomic::AtomicBool::new(false));
        let own = is_armed.clone();
        let waker = meddling(Arc::new(move || {
            if own.load(Relaxed) {
                quiet_panic()
            }
        }));
        start(&mut case.waits, &waker);
        is_armed.store(true, Relaxed);
        assert_panics(|| {
            let _release = Unwinding(Some(case.release));
            quiet_panic();
        });
        is_armed.store(false, Relaxed);
        case.waits.into_iter().for_each(now);
    }
}

#[test]
fn a_waker_may_drop_the_futures_that_wait() {
    thread_local! {
        static WAITS: std::cell::RefCell<Vec<Pin<Box<dyn Future<Output = ()>>>>> = Default::default();
    }
    for mut case in cases() {
        start(&mut case.waits, &on_wake(|| drop(WAITS.take())));
        WAITS.set(case.waits);
        (case.release)();
        assert!(WAITS.take().is_empty());
        (case.touch)();
    }
}

#[test]
fn a_forgotten_future_keeps_its_place_while_its_lock_is_moved_and_dropped() {
    let semaphore = Semaphore::new(0);
    // As `mem::forget` would, but the memory stays in reach, so that no leak is reported.
    static FORGOTTEN: sync::atomic::AtomicPtr<()> =
        sync::atomic::AtomicPtr::new(std::ptr::null_mut());
    let forgotten = Box::into_raw(Box::new(waiting(semaphore.acquire(), Waker::noop())));
    FORGOTTEN.store(forgotten.cast(), Relaxed);

    let moved = Box::new(semaphore);
    let mut next = waiting(moved.acquire(), Waker::noop());
    moved.add_permits(1);
    assert!(poll_with(next.as_mut(), Waker::noop()).is_pending());
    moved.add_permits(1);
    drop(now(next).unwrap());
    assert_eq!(moved.available_permits(), 1);
    // The address is read, since the optimiser would otherwise drop the store.
    assert!(!FORGOTTEN.load(Relaxed).is_null());
}

#[test]
fn a_lock_future_that_is_polled_again_gives_no_second_guard() {
    let mutex = Mutex::new(());
    let held = mutex.try_lock();
    let mut lock = waiting(mutex.lock(), Waker::noop());
    drop(held);
    let _guard = now(lock.as_mut());
    assert!(poll_with(lock.as_mut(), Waker::noop()).is_pending());
}

#[test]
fn a_panic_while_a_guard_is_mapped_unlocks() {
    let (mutex, lock) = (Mutex::new(()), RwLock::new(()));
    assert_panics(|| {
        drop(filch_sync::MutexGuard::map::<(), _>(
            now(mutex.lock()),
            |_| quiet_panic(),
        ))
    });
    assert_panics(|| {
        drop(filch_sync::RwLockWriteGuard::downgrade_map::<_, ()>(
            now(lock.write()),
            |_| quiet_panic(),
        ))
    });
    assert!(mutex.try_lock().is_ok() && lock.try_write().is_ok());
}

/// A message whose destructor is counted, calls back into its channel, and panics.
struct Hostile(Arc<AtomicUsize>, Action);

impl Drop for Hostile {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
        self.1();
        quiet_panic();
    }
}

#[test]
fn each_message_is_dropped_once_although_its_destructor_calls_back_and_panics() {
    let drops = Arc::new(AtomicUsize::new(0));
    let message = |touch: &Action| Hostile(drops.clone(), touch.clone());

    let (tx, rx) = mpsc::channel(1000);
    let own = tx.clone();
    let touch: Action = Arc::new(move || assert!(own.is_closed()));
    (0..1000).for_each(|_| tx.try_send(message(&touch)).unwrap());
    let blocked = waiting(tx.reserve(), Waker::noop());
    assert_panics(|| drop(rx));
    assert_eq!(drops.swap(0, Relaxed), 1000);
    assert!(now(blocked).is_err());

    let tx = broadcast::Sender::new(4);
    let (own, rx) = (tx.clone(), tx.subscribe());
    let touch: Action = Arc::new(move || _ = own.len());
    (0..4).for_each(|_| assert!(tx.send(message(&touch)).is_ok()));
    assert_panics(|| _ = tx.send(message(&touch)));
    assert_eq!(tx.len(), 4);
    assert_panics(|| drop(rx));
    assert_eq!((drops.swap(0, Relaxed), tx.len()), (5, 0));

    let tx = watch::Sender::new(None);
    let rx = tx.subscribe();
    let own = rx.clone();
    tx.send(Some(message(
        &(Arc::new(move || drop(own.borrow())) as Action),
    )))
    .unwrap();
    assert_panics(|| _ = tx.send(None));
    assert!(drops.swap(0, Relaxed) == 1 && rx.borrow().is_none());

    let (tx, rx) = oneshot::channel();
    assert!(tx.send(message(&(Arc::new(|| {}) as Action))).is_ok());
    assert_panics(|| drop(rx));
    assert_eq!(drops.load(Relaxed), 1);
}

#[test]
fn a_panic_in_a_watch_closure_poisons_nothing_and_wakes_nobody() {
    let (tx, mut rx) = watch::channel(0);
    assert_panics(|| {
        tx.send_modify(|value| {
            *value = 1;
            quiet_panic();
        });
    });
    assert_panics(|| drop(now(rx.wait_for(|_| quiet_panic()))));
    assert_eq!((*rx.borrow(), rx.has_changed().unwrap()), (1, false));
    tx.send(2).unwrap();
    assert!(rx.has_changed().unwrap());
}
