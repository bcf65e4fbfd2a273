//! Arguments that are refused, `const` constructors, variance, and values of unknown size.

use std::panic::{UnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use filch_sync::{Mutex, Notify, OnceCell, RwLock, Semaphore, SetOnce, broadcast, mpsc};

use crate::now;

const MAX: usize = Semaphore::MAX_PERMITS;

#[track_caller]
fn assert_refused<T>(cause: &str, body: impl FnOnce() -> T + UnwindSafe) {
    let payload = catch_unwind(body).err().expect("it was accepted");
    let message = filch_core::unwind::message(&*payload).unwrap();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn sizes_out_of_range_are_refused() {
    assert_refused("not 0", || mpsc::channel::<()>(0));
    assert_refused("capacity", || mpsc::channel::<()>(MAX + 1));
    assert_refused("not 0", || broadcast::channel::<()>(0));
    assert_refused("capacity", || broadcast::channel::<()>(usize::MAX / 2 + 1));
    assert_refused("0 readers", || RwLock::with_max_readers((), 0));
    assert_refused("at most", || {
        RwLock::with_max_readers((), (u32::MAX >> 3) + 1)
    });
    assert_refused("MAX_PERMITS", || Semaphore::new(MAX + 1));
}

#[test]
fn too_many_permits_are_refused_and_change_nothing() {
    let semaphore = Semaphore::new(MAX - 1);
    assert_refused("MAX_PERMITS", || semaphore.add_permits(2));
    assert_refused("MAX_PERMITS", || semaphore.add_permits(usize::MAX));
    semaphore.add_permits(1);
    assert_eq!(semaphore.available_permits(), MAX);
}

#[test]
fn permits_of_two_semaphores_are_not_merged() {
    let [one, other] = [1, 1].map(Semaphore::new);
    assert_refused("different", || {
        one.try_acquire()
            .unwrap()
            .merge(other.try_acquire().unwrap())
    });
    assert_eq!([one, other].map(|it| it.available_permits()), [1, 1]);
}

#[test]
fn send_timeout_needs_a_timer_only_to_wait() {
    let (tx, _rx) = mpsc::channel(1);
    now(tx.send_timeout((), Duration::ZERO)).unwrap();
    assert_refused("timer", || now(tx.send_timeout((), Duration::ZERO)));
}

#[test]
fn statics_need_no_lazy_initializer() {
    static MUTEX: Mutex<u8> = Mutex::const_new(1);
    static LOCK: RwLock<u8> = RwLock::const_with_max_readers(2, 1);
    static SEMAPHORE: Semaphore = Semaphore::const_new(3);
    static CELL: OnceCell<u8> = OnceCell::const_new_with(4);
    static ONCE: SetOnce<u8> = SetOnce::const_new_with(5);
    static NOTIFY: Notify = Notify::const_new();
    NOTIFY.notify_one();
    now(NOTIFY.notified());
    assert_eq!((*now(MUTEX.lock()), *now(LOCK.read())), (1, 2));
    assert_eq!(SEMAPHORE.available_permits(), 3);
    assert_eq!(
        (*now(CELL.get_or_init(async || 0)), *now(ONCE.wait())),
        (4, 5)
    );
    assert!(CELL.set(0).unwrap_err().is_already_init_err() && ONCE.set(0).is_err());
}

#[test]
fn locks_hold_values_of_unknown_size() {
    let mutex: Arc<Mutex<[u8]>> = Arc::new(Mutex::new([1, 2]));
    let lock: Arc<RwLock<dyn ToString>> = Arc::new(RwLock::new(3));
    assert_eq!(now(mutex.lock_owned()).len(), 2);
    assert_eq!(now(lock.write_owned()).downgrade().to_string(), "3");
}

#[test]
fn borrows_can_be_shortened() {
    type Borrows<'a, T> = (
        filch_sync::futures::Notified<'a>,
        filch_sync::MutexGuard<'a, u8>,
        filch_sync::RwLockReadGuard<'a, T>,
        mpsc::Permit<'a, u8>,
    );
    fn shorten<'short, 'long: 'short>(
        all: Borrows<'long, &'long u8>,
    ) -> Borrows<'short, &'short u8> {
        all
    }
    let (notify, mutex, lock) = (Notify::new(), Mutex::new(1), RwLock::new(&2));
    let (tx, _rx) = mpsc::channel(1);
    let all = shorten((
        notify.notified(),
        now(mutex.lock()),
        now(lock.read()),
        tx.try_reserve().unwrap(),
    ));
    assert_eq!((*all.1, **all.2), (1, 2));
}
