//! The drop-in is another name for filch, and what is special to Tokio holds under both.

use std::time::Duration;

use drop_in as tokio;
use drop_in::sync::{Mutex, mpsc};
use drop_in::time::timeout;

use crate::support::{finishes, runtime};

#[tokio::test]
async fn the_two_names_share_their_types_and_their_runtime() {
    let task: filch::task::JoinHandle<_> = tokio::spawn(std::future::pending::<()>());
    filch::task::yield_now().await;
    let dump = filch::runtime::Handle::current().dump();
    assert_eq!(
        Vec::from_iter(
            dump.tasks()
                .iter()
                .filter(|task| task.kind() == filch::runtime::TaskKind::Task)
                .map(|task| task.id())
        ),
        [task.id()]
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tokios_macros_work() {
    let later = tokio::time::sleep(Duration::from_millis(1));
    tokio::pin!(later);
    let both = async { tokio::join!(&mut later, async { 7 }) };
    assert_eq!(tokio::select! { ((), number) = both => number }, 7);
    assert_eq!(tokio::runtime::Handle::current().metrics().num_workers(), 2);
}

#[tokio::test(seeds = 20)]
async fn a_feature_of_filch_reaches_the_drop_in() {
    tokio::time::sleep(Duration::from_secs(3600)).await;
}

#[test]
fn a_loop_on_a_channel_or_a_lock_obeys_a_time_out() {
    finishes(|| {
        let task = async {
            let (sender, mut receiver) = mpsc::unbounded_channel();
            let on_channel = async {
                while sender.send(()).is_ok() {
                    receiver.recv().await;
                }
            };
            let lock = Mutex::new(());
            let on_lock = async {
                loop {
                    drop(lock.lock().await);
                }
            };
            timeout(Duration::from_millis(5), on_channel)
                .await
                .unwrap_err();
            timeout(Duration::from_millis(5), on_lock)
                .await
                .unwrap_err();
        };
        runtime(1).spawn(task).join().unwrap();
    });
}

#[tokio::test(start_paused = true)]
async fn send_timeout_runs_on_the_runtimes_clock() {
    let (sender, _receiver) = mpsc::channel(1);
    sender.send(1).await.unwrap();
    let start = tokio::time::Instant::now();
    let refusal = sender.send_timeout(2, Duration::from_secs(3600)).await;
    assert_eq!(refusal, Err(mpsc::error::SendTimeoutError::Timeout(2)));
    assert_eq!(start.elapsed().as_secs(), 3600);
}

#[cfg(target_os = "linux")]
#[test]
fn a_current_thread_runtime_starts_no_thread() {
    crate::support::in_child_process(&[], || {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        let ran_on = runtime.block_on(runtime.spawn(async { std::thread::current().id() }));
        assert_eq!(ran_on.unwrap(), std::thread::current().id());
        assert_eq!(threads(), before);
    });
}

#[test]
fn the_variable_of_tokio_sets_the_workers_unless_ours_does() {
    crate::support::in_child_process(&[("TOKIO_WORKER_THREADS", "5")], || {
        let workers = || {
            tokio::runtime::Runtime::new()
                .unwrap()
                .metrics()
                .num_workers()
        };
        assert_eq!(workers(), 5);
        // SAFETY: no other thread of this child process uses the environment.
        unsafe { std::env::set_var("FILCH_WORKER_THREADS", "3") };
        assert_eq!(workers(), 3);
    });
}

#[tokio::test(name = "api")]
async fn the_attribute_names_the_runtime() {
    assert_eq!(tokio::runtime::Handle::current().name(), Some("api"));
}

#[tokio::test]
async fn a_yield_with_nothing_else_to_run_learns_of_readiness() {
    let bind = || tokio::net::UdpSocket::bind("127.0.0.1:0");
    let (near, far) = tokio::try_join!(bind(), bind()).unwrap();
    far.connect(near.local_addr().unwrap()).await.unwrap();
    // Loopback may deliver late under load, so a plain socket first waits for each datagram.
    let plain = socket2::SockRef::from(&near).try_clone().unwrap();
    for _ in 0..100 {
        near.try_recv(&mut [0]).unwrap_err();
        far.send(b"a").await.unwrap();
        while plain.peek_sender().is_err() {}
        tokio::task::yield_now().await;
        assert_eq!(near.try_recv(&mut [0]).unwrap(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_longest_sleep_ends_on_a_paused_clock() {
    let start = tokio::time::Instant::now();
    tokio::time::sleep(Duration::MAX).await;
    assert_eq!(start.elapsed().as_secs() / (365 * 24 * 3600), 30);
}
