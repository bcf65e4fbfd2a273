//! Which runtime fires a timer, and what comes before it does.

use std::pin::pin;

use filch::runtime::{Builder, Runtime};
use filch::time::{Duration, Instant, interval_at, sleep, timeout};
use futures::stream::FuturesUnordered;
use futures::{StreamExt, poll};

use crate::support::{PATIENCE, eventually, finishes, runtime};

const SOON: Duration = Duration::from_millis(20);

fn one_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

fn on_each_flavor(test: fn(Runtime)) {
    for runtime in [one_thread(), runtime(1), runtime(2)] {
        finishes(move || test(runtime));
    }
}

#[test]
fn a_timer_that_was_polled_once_in_a_runtime_that_now_idles_fires_in_its_own() {
    on_each_flavor(|own| {
        let helper = one_thread();
        let entered = own.enter();
        let mut ticks = interval_at(Instant::now() + SOON, SOON);
        // It does not poll the sleep again before that is woken.
        let mut set = FuturesUnordered::from_iter([sleep(SOON)]);
        drop(entered);
        helper.block_on(async {
            _ = (poll!(pin!(ticks.tick())), poll!(set.next()));
        });
        own.block_on(async {
            set.next().await;
            for _ in 0..3 {
                ticks.tick().await;
            }
        });
    });
}

#[test]
fn a_timer_that_was_made_in_a_runtime_that_now_idles_fires_where_it_is_polled() {
    on_each_flavor(|other| {
        let maker = one_thread();
        let [first, second] = maker.block_on(async { [sleep(SOON), sleep(2 * SOON)] });
        other.block_on(first);
        futures::executor::block_on(second);
    });
}

#[test]
fn a_timer_keeps_to_the_paused_clock_of_the_runtime_that_made_it() {
    let paused = Builder::new_current_thread()
        .start_paused(true)
        .build()
        .unwrap();
    let [timer] = paused.block_on(async { [sleep(Duration::from_millis(1))] });
    let mut timer = pin!(timer);
    assert!(
        one_thread()
            .block_on(async { timeout(SOON, &mut timer).await })
            .is_err()
    );
    paused.block_on(timer);
}

#[test]
fn a_sleep_that_is_reset_and_never_polled_elapses() {
    let runtime = runtime(1);
    let _entered = runtime.enter();
    let mut timer = pin!(sleep(PATIENCE));
    for _ in 0..2 {
        let deadline = Instant::now() + SOON;
        timer.as_mut().reset(deadline);
        eventually(|| timer.is_elapsed());
        assert!(Instant::now() >= deadline);
    }
}

#[test]
fn a_sleep_that_is_reset_after_it_has_finished_wakes_its_task_with_no_poll() {
    on_each_flavor(|runtime| {
        runtime.block_on(async {
            let mut timer = pin!(sleep(Duration::from_millis(1)));
            timer.as_mut().await;
            timer.as_mut().reset(Instant::now() + SOON);
            while !timer.is_elapsed() {
                futures::pending!();
            }
        });
    });
}

#[test]
fn a_blocking_job_that_loops_on_a_timer_does_not_hold_up_shutdown() {
    for period in [SOON, 100 * PATIENCE] {
        finishes(move || {
            let runtime = runtime(1);
            let endless = runtime.spawn_blocking(move || {
                loop {
                    filch::block_on(sleep(period));
                }
            });
            let brief = runtime.spawn_blocking(|| filch::block_on(sleep(SOON)));
            drop(runtime);
            assert!(endless.join().unwrap_err().is_panic());
            brief.join().unwrap();
        });
    }
}

#[test]
fn a_time_out_of_next_to_no_time_lets_a_read_get_the_bytes_that_are_waiting() {
    use std::io::Write;

    on_each_flavor(|runtime| {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut near = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        near.set_nodelay(true).unwrap();
        let far = listener.accept().unwrap().0;
        let probe = far.try_clone().unwrap();
        far.set_nonblocking(true).unwrap();
        let reads = runtime.spawn(async move {
            let mut far = filch::net::TcpStream::from_std(far).unwrap();
            for (round, nanos) in [0, 1, 1000].repeat(20).into_iter().enumerate() {
                near.write_all(b"ping").unwrap();
                eventually(|| probe.peek(&mut [0; 8]).is_ok());
                let mut buffer = [0; 8];
                let read = timeout(Duration::from_nanos(nanos), far.read(&mut buffer));
                if round % 2 == 1 {
                    // As if the OS had preempted the thread.
                    std::thread::sleep(Duration::from_millis(2));
                }
                assert_eq!(read.await.expect("it timed out").unwrap(), 4);
            }
        });
        runtime.block_on(reads).unwrap();
    });
}

/// More of them than one wait of the OS reports.
#[cfg(target_os = "linux")]
#[test]
fn answers_that_came_while_the_process_was_stopped_are_seen_before_overdue_timers() {
    use std::os::fd::OwnedFd;
    use std::process::Command;

    use filch::io::unix::AsyncFd;

    const READS: usize = 1500;
    crate::support::in_child_process(&[], || {
        let mut limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
        limit.current = limit.maximum;
        rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();
        one_thread().block_on(async {
            let (reader, writer) = std::io::pipe().unwrap();
            let readers = (0..READS)
                .map(|_| AsyncFd::watch(OwnedFd::from(reader.try_clone().unwrap())).unwrap());
            let readers = Vec::from_iter(readers);
            let limit = Duration::from_secs(2);
            let reads = Vec::from_iter(readers.into_iter().map(|reader| {
                filch::spawn(async move { timeout(limit, reader.readable()).await.is_ok() })
            }));
            let script = "kill -STOP $PPID; echo; sleep 2.1; kill -CONT $PPID";
            let stopper = filch::spawn(async move {
                Command::new("sh")
                    .args(["-c", script])
                    .stdout(writer)
                    .spawn()
                    .unwrap()
            });
            let answered = futures::future::try_join_all(reads).await.unwrap();
            assert_eq!(
                answered.iter().filter(|&&is_answered| is_answered).count(),
                READS
            );
            assert!(stopper.await.unwrap().wait().unwrap().success());
        });
    });
}
