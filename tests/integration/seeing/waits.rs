//! A dump says what each task waits for, where, and since when.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use filch::io::AsyncReadExt;
use filch::net::{TcpListener, TcpStream};
use filch::runtime::{Wait, WaitKind};
use filch::sync::{Barrier, Mutex, Notify, OnceCell, RwLock, Semaphore, SetOnce};
use filch::sync::{broadcast, mpsc, oneshot, watch};
use filch::task::{JoinSet, spawn_local, yield_now};
use filch::time::{interval, interval_at, sleep, timeout};
use filch::{select, spawn};

use super::{assert_has, find, leak, settle, settled};
use crate::support::eventually;

const HOUR: Duration = Duration::from_secs(3600);

#[test]
#[rustfmt::skip]
fn each_operation_gives_its_kind_and_its_callers_line() {
    use WaitKind::{Channel, Join, Lock, Timer};
    let (mutex, rwlock) = (Arc::new(Mutex::new(())), Arc::new(RwLock::new(())));
    let _held = (mutex.clone().try_lock_owned().unwrap(), rwlock.clone().try_write_owned().unwrap());
    let (mutex, rwlock, semaphore) = (leak(mutex), leak(rwlock), leak(Arc::new(Semaphore::new(0))));
    let (full, _unread) = mpsc::channel(1);
    full.try_send(()).unwrap();
    let (full, cell) = (leak(full), leak(OnceCell::<()>::new()));
    let (runtime, cases) = settled(|| {
        let mut cases = Vec::new();
        spawn(cell.get_or_init(pending));
        macro_rules! case {
            ($kind:expr, $($body:tt)*) => {
                cases.push((spawn_local(async move { _ = { $($body)* }; }).id(), $kind, line!()))
            };
        }
        let endless = || spawn(pending::<()>());
        case!(Lock, mutex.lock().await);
        case!(Lock, mutex.clone().lock_owned().await);
        case!(Lock, rwlock.read().await);
        case!(Lock, rwlock.write().await);
        case!(Lock, rwlock.clone().read_owned().await);
        case!(Lock, rwlock.clone().write_owned().await);
        case!(Lock, cell.get_or_init(pending).await);
        case!(WaitKind::Semaphore, semaphore.acquire().await);
        case!(WaitKind::Semaphore, semaphore.clone().acquire_owned().await);
        case!(Channel, full.send(()).await);
        case!(Channel, full.reserve().await);
        case!(Channel, full.clone().reserve_owned().await);
        case!(Channel, full.closed().await);
        case!(Channel, let mut ends = mpsc::channel::<()>(1); ends.1.recv().await);
        case!(Channel, let mut ends = mpsc::unbounded_channel::<()>(); ends.1.recv_many(&mut vec![], 1).await);
        case!(Channel, let ends = oneshot::channel::<()>(); ends.1.await);
        case!(Channel, let mut ends = oneshot::channel::<()>(); ends.0.closed().await);
        case!(Channel, let mut ends = broadcast::channel::<()>(1); ends.1.recv().await);
        case!(Channel, let mut ends = watch::channel(()); ends.1.changed().await);
        case!(WaitKind::Notify, Notify::new().notified().await);
        case!(WaitKind::Notify, Barrier::new(2).wait().await);
        case!(WaitKind::Notify, *SetOnce::<()>::new().wait().await);
        case!(Timer, sleep(HOUR).await);
        case!(Timer, timeout(HOUR, pending::<()>()).await);
        case!(Timer, let mut ticks = interval(HOUR); ticks.tick().await; ticks.tick().await);
        case!(Join, endless().await);
        case!(Join, timeout(HOUR, endless()).await);
        case!(Join, JoinSet::from_iter([pending::<()>()]).join_next().await);
        case!(Join, JoinSet::from_iter([pending::<()>(), pending()]).join_all().await);
        cases
    });
    let dump = settle(&runtime);
    for (id, kind, line) in cases {
        let wait = find(&dump, id).waiting_for().unwrap_or_else(|| panic!("line {line}"));
        let at = wait.location().unwrap();
        assert_eq!((wait.kind(), at.file(), at.line()), (kind, file!(), line), "{wait}");
    }
}

fn kinds(waits: &[Wait]) -> Vec<WaitKind> {
    waits.iter().map(Wait::kind).collect()
}

#[test]
fn a_select_shows_every_branch_and_prefers_the_lock() {
    let mutex = leak(Mutex::new(()));
    let (held, line) = (mutex.try_lock().unwrap(), line!());
    let (_sender, mut receiver) = mpsc::channel::<()>(1);
    let (runtime, task) = settled(|| {
        spawn(async move {
            select! { biased; _ = sleep(HOUR) => {} _ = mutex.lock() => {} _ = receiver.recv() => {} }
            pending::<()>().await;
        })
    });
    let dump = settle(&runtime);
    let waiter = find(&dump, task.id());
    assert_eq!(
        kinds(waiter.waits()),
        [WaitKind::Timer, WaitKind::Lock, WaitKind::Channel]
    );
    let text = waiter.waiting_for().unwrap().to_string();
    assert_has(
        &text,
        &format!(
            "held by code outside any task (taken at {}:{line}:",
            file!()
        ),
    );
    drop(held);
    assert_eq!(kinds(find(&settle(&runtime), task.id()).waits()), []);
}

#[test]
fn a_wait_that_was_given_up_in_the_same_poll_is_not_shown() {
    use futures::FutureExt;
    let mutex = leak(Mutex::new(()));
    let _held = mutex.try_lock().unwrap();
    let (runtime, task) = settled(|| {
        spawn(async {
            let mut endless = spawn(pending::<()>());
            let mut later = pin!(sleep(HOUR));
            select! { biased; _ = &mut endless => {} _ = &mut later => {} _ = async {} => {} }
            assert!(timeout(Duration::ZERO, &mut endless).await.is_err());
            assert!(mutex.lock().now_or_never().is_none());
            assert!(sleep(HOUR).now_or_never().is_none());
            assert!(endless.now_or_never().is_none());
            let mut moved = interval_at(filch::time::Instant::now() + HOUR, HOUR);
            assert!(moved.tick().now_or_never().is_none());
            drop(Box::new(moved));
            Notify::new().notified().await;
        })
    });
    assert_eq!(
        kinds(find(&settle(&runtime), task.id()).waits()),
        [WaitKind::Notify]
    );
}

#[test]
fn the_time_waited_lasts_through_other_wakes_and_restarts_with_a_new_wait() {
    let mutex = leak(Mutex::new(()));
    let _held = mutex.try_lock().unwrap();
    let (sender, mut receiver) = mpsc::unbounded_channel::<()>();
    let start = Instant::now();
    let (runtime, task) = settled(|| {
        spawn(async move {
            let (mut lock, mut end) = (pin!(mutex.lock()), pin!(sleep(HOUR)));
            loop {
                select! { biased; _ = &mut lock => {} _ = &mut end => {} _ = receiver.recv() => {} }
            }
        })
    });
    let pause = Duration::from_millis(200);
    std::thread::sleep(pause);
    let second = Instant::now();
    sender.send(()).unwrap();
    let dump = settle(&runtime);
    let [lock, timer, message] = find(&dump, task.id()).waits() else {
        panic!("{dump}")
    };
    let step = Duration::from_millis(1);
    for wait in [lock, timer] {
        assert!(
            (pause - step..=start.elapsed() + step).contains(&wait.elapsed()),
            "{dump}"
        );
    }
    assert!(message.elapsed() <= second.elapsed() + step, "{dump}");
}

#[test]
fn a_socket_gives_its_addresses_and_restarts_its_wait_with_each_read() {
    use std::io::Write;
    let backend = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = backend.local_addr().unwrap();
    let (runtime, (client, server)) = settled(|| {
        let client = spawn(async move {
            let mut stream = TcpStream::connect(address).await.unwrap();
            while stream.read_u8().await.is_ok() {}
        });
        (
            client,
            spawn(async {
                TcpListener::bind("127.0.0.1:0")
                    .await
                    .unwrap()
                    .accept()
                    .await
            }),
        )
    });
    let (mut accepted, local) = backend.accept().unwrap();
    let wait = |id| find(&settle(&runtime), id).waiting_for().unwrap().clone();
    eventually(|| {
        wait(client.id())
            .to_string()
            .ends_with(&format!("to read: {address} (local {local})"))
    });
    assert_eq!(wait(server.id()).kind(), WaitKind::Io);
    assert_has(&wait(server.id()).to_string(), "a socket at 127.0.0.1:");

    eventually(|| wait(client.id()).elapsed() > Duration::from_millis(100));
    let written = Instant::now();
    accepted.write_all(b"x").unwrap();
    eventually(|| wait(client.id()).elapsed() <= written.elapsed() + Duration::from_millis(1));
}

#[test]
fn tasks_with_the_same_wait_are_grouped_longest_first() {
    let (mutex, notify) = (leak(Mutex::new(())), leak(Notify::new()));
    let (runtime, holder) = settled(|| {
        spawn(async {
            let _held = mutex.lock().await;
            notify.notified().await;
        })
    });
    std::thread::sleep(Duration::from_millis(20));
    runtime.block_on(async {
        for n in 0..100_000 {
            spawn(async move {
                match n % 2 {
                    0 => drop(mutex.lock().await),
                    _ => sleep(HOUR).await,
                }
            });
        }
        yield_now().await;
    });
    let text = settle(&runtime).to_string();
    let lines = Vec::from_iter(text.lines());
    assert_eq!(lines.len(), 7, "{text}");
    assert_has(lines[2], "a Notify");
    assert_eq!(text.matches("50000 tasks").count(), 2, "{text}");
    assert_has(
        &text,
        &format!("held by task {} (taken at {}", holder.id(), file!()),
    );
}
