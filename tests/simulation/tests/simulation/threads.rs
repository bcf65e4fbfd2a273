//! Threads and blocking jobs run in the seed's order, on the virtual clock.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Condvar, Mutex, mpsc};
use std::thread;
use std::time::Instant;

use filch::net::{TcpListener, TcpStream};
use filch::runtime::{Builder, Handle};
use filch::sim::{self, Host};
use filch::task::{block_in_place, spawn_blocking};
use filch::time::{sleep, timeout};

use crate::{HOUR, MILLISECOND, assert_contains, run_subject};

#[test]
fn the_seed_decides_the_order_of_threads() {
    let order = |seed| {
        let program = async {
            let (order, barrier) = (Mutex::new(Vec::new()), Barrier::new(3));
            thread::scope(|scope| {
                for number in 0..3 {
                    let (order, barrier) = (&order, &barrier);
                    scope.spawn(move || (barrier.wait(), order.lock().unwrap().push(number)));
                }
            });
            order.into_inner().unwrap()
        };
        sim::run(seed, program).unwrap()
    };
    let orders = Vec::from_iter((0..100).map(order));
    assert_eq!(orders, Vec::from_iter((0..100).map(order)));
    assert_eq!(BTreeSet::from_iter(orders).len(), 6);
}

#[filch::test(seeds = 20)]
async fn timed_waits_take_virtual_time() {
    let waits = || {
        let start = Instant::now();
        thread::sleep(HOUR);
        thread::park_timeout(HOUR);
        let (_sender, receiver) = mpsc::channel::<()>();
        receiver.recv_timeout(HOUR).unwrap_err();
        let lock = Mutex::new(());
        drop(Condvar::new().wait_timeout(lock.lock().unwrap(), HOUR));
        let lock = parking_lot::Mutex::new(());
        assert!(
            parking_lot::Condvar::new()
                .wait_for(&mut lock.lock(), HOUR)
                .timed_out()
        );
        assert_eq!(start.elapsed(), 5 * HOUR);
    };
    waits();
    spawn_blocking(waits).await.unwrap();
    thread::spawn(waits).join().unwrap();
}

#[filch::test(seeds = 20)]
async fn a_time_out_around_a_job_fires() {
    let mut job = spawn_blocking(|| thread::sleep(2 * HOUR));
    timeout(HOUR, &mut job).await.unwrap_err();
    job.abort();
    job.await.unwrap();
}

#[filch::test(seeds = 5)]
async fn a_thread_that_spins_lets_time_pass() {
    let job = spawn_blocking(|| {
        let start = Instant::now();
        while start.elapsed() < MILLISECOND {}
        while start.elapsed() < 100 * MILLISECOND {
            thread::yield_now();
        }
    });
    job.await.unwrap();
}

#[filch::test(seeds = 50)]
async fn threads_use_channels_tasks_timers_and_sockets() {
    let listener = TcpListener::bind("0.0.0.0:80").await.unwrap();
    let (sender, mut receiver) = filch::sync::mpsc::channel(1);
    let host = Host::start("client", || async {});
    let client = host.spawn(async move {
        let job = spawn_blocking(move || {
            let number = receiver.blocking_recv().unwrap();
            let task = filch::spawn(async { Host::current() });
            Handle::current().block_on(async {
                assert_eq!(task.await.unwrap().name(), "client");
                sleep(HOUR).await;
                let mut stream = TcpStream::connect("main:80").await.unwrap();
                filch::io::AsyncWriteExt::write_u8(&mut stream, number)
                    .await
                    .unwrap();
            });
            let own = Builder::new_current_thread().enable_all().build().unwrap();
            own.block_on(async { sleep(HOUR).await });
        });
        job.await.unwrap();
    });
    sender.send(7).await.unwrap();
    let (mut stream, peer) = listener.accept().await.unwrap();
    assert_eq!(peer.ip(), host.ip());
    assert_eq!(
        filch::io::AsyncReadExt::read_u8(&mut stream).await.unwrap(),
        7
    );
    client.await.unwrap();
}

#[filch::test(seeds = 50)]
async fn other_tasks_run_during_block_in_place() {
    let (ask, asked) = filch::sync::oneshot::channel();
    let (answer, answered) = filch::sync::oneshot::channel();
    let task = filch::spawn(async move {
        block_in_place(|| {
            ask.send(6).unwrap();
            answered.blocking_recv().unwrap()
        })
    });
    answer.send(asked.await.unwrap() * 7).unwrap();
    assert_eq!(task.await.unwrap(), 42);
    let inner = filch::spawn(sleep(HOUR));
    block_in_place(|| Handle::current().block_on(inner)).unwrap();
}

#[filch::test(seeds = 20)]
async fn a_paused_hosts_threads_stand_still() {
    let ticks = Arc::new(AtomicU32::new(0));
    let (host, theirs) = (Host::start("host", || async {}), ticks.clone());
    let tick = move || (thread::sleep(HOUR), theirs.fetch_add(1, SeqCst));
    host.spawn(async { thread::spawn(tick) }).await.unwrap();
    host.pause();
    sleep(3 * HOUR).await;
    assert_eq!(ticks.load(SeqCst), 0);
    host.resume();
    sleep(3 * HOUR).await;
    assert_eq!(ticks.load(SeqCst), 1);
}

#[filch::test(seeds = 3)]
async fn a_process_can_be_started_from_a_trapped_thread() {
    assert!(
        std::process::Command::new("true")
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_deadlock_of_threads_is_reported_with_its_lines() {
    let line = line!() + 8;
    let failure = sim::explore(0..100, || async {
        let locks = Arc::new([(); 2].map(Mutex::new));
        let jobs = [0, 1].map(|first| {
            let locks = locks.clone();
            spawn_blocking(move || {
                let _first = locks[first].lock().unwrap();
                thread::yield_now();
                let _second = locks[1 - first].lock().unwrap();
            })
        });
        for job in jobs {
            job.await.unwrap();
        }
    });
    let text = failure.unwrap_err().to_string();
    let waits = text
        .lines()
        .filter(|it| it.contains("waits, at") && it.contains(&format!("threads.rs:{line}:")));
    assert_eq!(waits.count(), 2, "{text}");
}

#[filch::test(seeds = 5)]
#[ignore = "another test runs it"]
async fn subject_that_blocks_on_a_task() {
    let (sender, receiver) = mpsc::channel();
    let _kept = sender.clone();
    filch::spawn(async move { sender.send(()) });
    match std::env::var_os("IN_PLACE") {
        Some(_) => block_in_place(|| receiver.recv().unwrap()),
        None => receiver.recv().unwrap(),
    }
}

#[test]
fn a_task_that_blocks_for_ever_is_reported_with_its_line() {
    let line = line!() - 6;
    let (passed, text) = run_subject("threads::subject_that_blocks_on_a_task", &[]);
    assert!(!passed);
    assert_contains(&text, "A task blocks its thread");
    assert_contains(&text, &format!("threads.rs:{line}:"));
    let (_, text) = run_subject(
        "threads::subject_that_blocks_on_a_task",
        &[("IN_PLACE", "1")],
    );
    assert_contains(&text, "This may be no bug");
}

#[test]
fn a_thread_that_outlives_its_run_goes_on() {
    let (sender, receiver) = mpsc::channel();
    let program = async {
        let thread = thread::spawn(move || (receiver.recv().unwrap(), sim::is_simulated()));
        sleep(HOUR).await;
        thread
    };
    let thread = sim::run(0, program).unwrap();
    sender.send(7).unwrap();
    assert_eq!(thread.join().unwrap(), (7, false));
}

/// Each thread reads the list of disks as it leaves the run, while the executor removes them.
#[filch::test(seeds = 300)]
async fn a_lock_that_a_thread_holds_after_its_run_is_no_deadlock() {
    for number in 0..32 {
        let disk = Host::start(&format!("host{number}"), || async {}).disk();
        assert!(disk.path().is_dir());
        thread::spawn(thread::park);
    }
    sleep(HOUR).await;
}

#[filch::test(seeds = 10)]
async fn a_poll_ends_when_its_peer_sends_or_closes() {
    use std::io::{IoSlice, Write};
    use std::os::unix::net::UnixStream;
    let acts: [fn(UnixStream) -> Option<UnixStream>; 4] = [
        |mut peer| peer.write(b"x").ok().map(|_| peer),
        |mut peer| {
            peer.write_vectored(&[IoSlice::new(b"x")])
                .ok()
                .map(|_| peer)
        },
        |peer| peer.shutdown(std::net::Shutdown::Write).ok().map(|()| peer),
        |_closed| None,
    ];
    for act in acts {
        let (own, peer) = UnixStream::pair().unwrap();
        let job = spawn_blocking(move || poll_until_readable(&own));
        sleep(HOUR).await;
        let _peer = act(peer);
        assert_eq!(timeout(HOUR, job).await.unwrap().unwrap(), 1);
    }
}

#[filch::test(seeds = 20)]
async fn the_end_of_the_main_future_drops_the_tasks_that_a_blocked_one_waits_for() {
    let (sender, receiver) = filch::sync::oneshot::channel::<()>();
    filch::spawn(async move {
        let _kept = sender;
        std::future::pending::<()>().await;
    });
    filch::spawn(async { block_in_place(|| receiver.blocking_recv().unwrap()) });
    sleep(HOUR).await;
}

#[filch::test(seeds = 2)]
#[should_panic = "the main future panicked: planted"]
async fn the_main_futures_panic_is_reported_while_a_task_blocks_for_ever() {
    let (sender, receiver) = mpsc::channel::<()>();
    filch::spawn(async move {
        let _kept = sender;
        block_in_place(|| receiver.recv())
    });
    sleep(HOUR).await;
    panic!("planted");
}

#[filch::test(seeds = 1)]
async fn reading_a_coarse_clock_takes_no_time() {
    let read = || {
        let start = Instant::now();
        for _ in 0..5000 {
            let mut time = libc::timespec {
                tv_sec: 0,
                tv_nsec: 0,
            };
            // SAFETY: the pointer is to a live `timespec`.
            unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &raw mut time) };
        }
        start.elapsed()
    };
    assert!(spawn_blocking(read).await.unwrap().is_zero());
}

#[filch::test(seeds = 20)]
async fn a_task_in_block_in_place_keeps_its_task_locals_to_itself() {
    filch::task_local!(static NAME: &'static str);
    let other = async {
        assert!(NAME.try_get().is_err());
        let scoped = async { (sleep(HOUR).await, NAME.get()).1 };
        assert_eq!(NAME.scope("other", scoped).await, "other");
        assert!(NAME.try_get().is_err());
    };
    let block = || {
        Handle::current().block_on(filch::spawn(other)).unwrap();
        assert_eq!(NAME.get(), "blocked");
    };
    NAME.scope("blocked", async { block_in_place(block) }).await;
}

#[test]
fn only_the_first_run_of_a_deadlock_gives_the_outside_its_full_time() {
    use std::io::Write;
    use std::os::unix::net::UnixStream;
    // In each run but the first, a thread outside would end the wait after two seconds.
    let (sender, peers) = mpsc::channel::<UnixStream>();
    thread::spawn(move || {
        let _first = peers.recv();
        for mut peer in peers {
            thread::sleep(2000 * MILLISECOND);
            _ = peer.write(b"x");
        }
    });
    let failure = sim::explore(0..1, || async {
        let (own, peer) = UnixStream::pair().unwrap();
        sender.send(peer).unwrap();
        let job = spawn_blocking(move || poll_until_readable(&own));
        job.await.unwrap();
    });
    let failure = failure.unwrap_err();
    assert_contains(&failure, "deadlock");
    assert_contains(&failure, "It needs no fault, delay or switch");
}

#[filch::test(seeds = 5)]
async fn a_thread_that_polls_in_a_loop_lets_others_run() {
    let (sender, mut receiver) = filch::sync::mpsc::unbounded_channel();
    let (answer, answered) = filch::sync::oneshot::channel();
    thread::spawn(move || {
        let mut cx = std::task::Context::from_waker(std::task::Waker::noop());
        while receiver.poll_recv(&mut cx).is_pending() {}
        // Polls that get on take no time.
        let start = Instant::now();
        while receiver.poll_recv(&mut cx) == std::task::Poll::Ready(Some(())) {}
        answer.send(start.elapsed())
    });
    sleep(MILLISECOND).await;
    (0..5000).for_each(|_| sender.send(()).unwrap());
    drop(sender);
    assert!(answered.await.unwrap().is_zero());
}

#[filch::test(seeds = 5)]
async fn a_loop_of_sleeps_of_a_nanosecond_lets_time_pass() {
    let (start, mut sleeps) = (Instant::now(), 0);
    while start.elapsed() < 10 * MILLISECOND {
        sleep(MILLISECOND / 1_000_000).await;
        sleeps += 1;
    }
    assert_eq!(sleeps, 10 * 17);
}

/// Waits in `poll` with no time limit, and returns its result.
fn poll_until_readable(socket: &impl std::os::fd::AsRawFd) -> libc::c_int {
    let mut list = libc::pollfd {
        fd: socket.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: the pointer is to one entry.
    unsafe { libc::poll(&raw mut list, 1, -1) }
}
