//! What `tokio_context` promises, and the libraries that need it.

use std::convert::Infallible;
use std::future::pending;
use std::sync::mpsc;
use std::time::Duration;

use axum::Router;
use axum::routing::{get, post};
use filch::runtime::{Builder, LocalOptions, Runtime};
use filch::sync::oneshot;
use filch::task::{block_in_place, spawn_blocking};
use tower::timeout::{Timeout, error::Elapsed};
use tower::{ServiceExt, service_fn};

use crate::support::{PATIENCE, in_task, runtime, serve, thread_name, with_tokio};

const SHORT: Duration = Duration::from_millis(5);

/// Panics unless a Tokio runtime is entered and alive, and hangs unless it is driven.
async fn use_tokio() {
    tokio::time::sleep(SHORT).await;
    let thread = tokio::spawn(async { thread_name() }).await.unwrap();
    assert_eq!(thread, "filch-tokio");
}

/// Runs a closure when dropped.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[test]
fn reqwest_works_in_a_task() {
    with_tokio(async {
        let app = Router::new()
            .route("/", post(async |body: String| body.to_uppercase()))
            .route("/never", get(pending::<()>));
        let url = format!("http://localhost:{}/", serve!(app).port());
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let response = client.post(&url).body("hello").send().await.unwrap();
        assert_eq!(response.text().await.unwrap(), "HELLO");
        let never = client.get(url + "never").timeout(SHORT).send();
        assert!(never.await.unwrap_err().is_timeout());
    });
}

#[test]
fn towers_timeout_works_in_a_task() {
    with_tokio(async {
        let nap = service_fn(async |length| {
            filch::time::sleep(length).await;
            Ok::<_, Infallible>("rested")
        });
        assert_eq!(
            Timeout::new(nap, PATIENCE).oneshot(SHORT).await.unwrap(),
            "rested"
        );
        let late = Timeout::new(nap, SHORT).oneshot(Duration::MAX).await;
        assert!(late.unwrap_err().is::<Elapsed>());
    });
}

#[test]
fn the_context_is_on_workers_blocking_threads_and_block_on() {
    let runtime = runtime(true);
    in_task(&runtime, async {
        use_tokio().await;
        filch::spawn(use_tokio()).await.unwrap();
        spawn_blocking(|| filch::block_on(use_tokio()))
            .await
            .unwrap();
    });
    runtime.block_on(use_tokio());
    runtime.handle().block_on(use_tokio());
    runtime.scope(|scope| scope.spawn(use_tokio()).join().unwrap());
    assert!(tokio::runtime::Handle::try_current().is_err());
}

#[test]
fn the_context_is_on_a_thread_that_stands_in() {
    let runtime = Builder::new().worker_threads(1).tokio_context(true).build();
    in_task(&runtime.unwrap(), async {
        block_in_place(|| filch::spawn(use_tokio()).join().unwrap());
    });
}

#[test]
fn the_context_is_on_a_local_runtime() {
    let runtime = Builder::new()
        .tokio_context(true)
        .build_local(LocalOptions::default());
    runtime.unwrap().block_on(async {
        filch::task::spawn_local(use_tokio()).await.unwrap();
    });
}

#[filch::test(tokio_context = true)]
async fn the_test_macro_takes_the_option() {
    use_tokio().await;
}

#[test]
fn the_main_macro_takes_the_option() {
    #[filch::main(tokio_context = true)]
    async fn main() {
        use_tokio().await;
    }
    main();
}

#[test]
fn a_spawn_from_tokios_thread_comes_back_to_our_pool() {
    with_tokio(async {
        let there = tokio::spawn(async { filch::spawn(async { thread_name() }).await });
        assert_eq!(there.await.unwrap().unwrap(), "ours");
    });
}

#[test]
fn tokio_stops_after_our_tasks_have_been_dropped() {
    let inside_a_task =
        |runtime: Runtime| drop(runtime.handle().clone().spawn(async { drop(runtime) }));
    for shut_down in [drop, Runtime::shutdown_background, inside_a_task] {
        let runtime = runtime(true);
        let (log, logged) = mpsc::channel();
        let (started, start) = oneshot::channel();
        runtime.spawn(async move {
            let their_log = log.clone();
            let theirs = OnDrop(move || their_log.send("theirs").unwrap());
            tokio::spawn(async move {
                let _theirs = theirs;
                pending::<()>().await;
            });
            // As a pooled connection of sqlx does, this hands its last work to Tokio.
            let _ours = OnDrop(move || {
                let (done, wait) = mpsc::channel();
                tokio::spawn(async move {
                    use_tokio().await;
                    done.send(()).unwrap();
                });
                wait.recv_timeout(PATIENCE).unwrap();
                log.send("ours").unwrap();
            });
            started.send(()).unwrap();
            pending::<()>().await;
        });
        filch::block_on(start).unwrap();
        shut_down(runtime);
        assert_eq!(logged.recv_timeout(PATIENCE), Ok("ours"));
        assert_eq!(logged.recv_timeout(PATIENCE), Ok("theirs"));
    }
}

#[test]
fn a_blocking_job_keeps_the_context_through_shutdown() {
    let runtime = runtime(true);
    let (meet, meeting) = mpsc::sync_channel(0);
    let job = runtime.spawn_blocking(move || {
        meet.send(()).unwrap();
        meet.send(()).unwrap();
        filch::block_on(use_tokio());
    });
    meeting.recv().unwrap();
    runtime.shutdown_timeout(SHORT);
    meeting.recv().unwrap();
    job.join().unwrap();
}

#[test]
fn dropping_the_runtime_waits_for_tokios_tasks_to_be_dropped() {
    let runtime = runtime(true);
    let (held, released) = mpsc::channel::<()>();
    in_task(&runtime, async {
        tokio::spawn(async move {
            let _held = held;
            pending::<()>().await;
        });
    });
    drop(runtime);
    assert_eq!(released.try_recv(), Err(mpsc::TryRecvError::Disconnected));
}

#[test]
fn the_runtime_can_be_dropped_on_tokios_thread() {
    let runtime = runtime(true);
    let tokio = runtime.block_on(async { tokio::runtime::Handle::current() });
    let (done, wait) = mpsc::channel();
    tokio.spawn(async move {
        drop(runtime);
        done.send(()).unwrap();
        pending::<()>().await;
        drop(done);
    });
    assert_eq!(wait.recv_timeout(PATIENCE), Ok(()));
    assert_eq!(
        wait.recv_timeout(PATIENCE),
        Err(mpsc::RecvTimeoutError::Disconnected)
    );
}

#[test]
fn tokios_sockets_are_driven() {
    with_tokio(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let connecting = tokio::net::TcpStream::connect(listener.local_addr().unwrap());
        let ((_, peer), client) = filch::try_join!(listener.accept(), connecting).unwrap();
        assert_eq!(peer, client.local_addr().unwrap());
    });
}

#[test]
fn a_runtime_can_be_dropped_after_tokios_thread_local() {
    thread_local! {
        static KEPT: std::cell::OnceCell<filch::runtime::LocalRuntime> = const { std::cell::OnceCell::new() };
    }
    let spawn = |kept: &std::cell::OnceCell<_>| {
        let build = || {
            Builder::new()
                .tokio_context(true)
                .build_local(LocalOptions::default())
                .unwrap()
        };
        let runtime = kept.get_or_init(build);
        runtime.block_on(use_tokio());
        runtime.spawn_local(pending::<()>())
    };
    let task = std::thread::spawn(move || KEPT.with(spawn)).join().unwrap();
    assert!(task.join().unwrap_err().is_cancelled());
}

#[test]
fn a_paused_clock_beside_the_context_gets_a_warning() {
    const CASE: &str = "FILCH_TEST_HAS_CONTEXT";
    if let Ok(has_context) = std::env::var(CASE) {
        let mut builder = Builder::new();
        builder
            .tokio_context(has_context == "true")
            .start_paused(true);
        builder.build_local(LocalOptions::default()).unwrap();
        return;
    }
    for has_context in [false, true] {
        let output = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "--nocapture", &thread_name()])
            .env(CASE, has_context.to_string())
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{stderr}");
        assert_eq!(stderr.contains("clock is paused"), has_context, "{stderr}");
    }
}
