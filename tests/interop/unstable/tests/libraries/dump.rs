//! A task dump, as programs for Tokio ask for one.

use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio::time::{sleep, timeout};

/// The test names the line of this sleep.
async fn wait_for_an_hour() {
    sleep(Duration::from_secs(3600)).await;
}

#[test]
fn an_awaited_dump_shows_where_a_task_waits() {
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        builder.enable_all().build().unwrap().block_on(async {
            let (started, has_started) = tokio::sync::oneshot::channel();
            let waiter = tokio::spawn(async {
                started.send(()).unwrap();
                wait_for_an_hour().await;
            });
            has_started.await.unwrap();
            sleep(Duration::from_millis(50)).await;
            let dump = timeout(Duration::from_secs(60), Handle::current().dump()).await;
            let dump = dump.unwrap();
            let task = dump.tasks().iter().find(|task| task.id() == waiter.id());
            let trace = task.unwrap().trace();
            assert!(trace.to_string().contains("dump.rs:10"), "{trace}");

            let [backtrace] = &trace.resolve_backtraces()[..] else {
                panic!("it waits for one thing");
            };
            let mut symbols = backtrace.frames().flat_map(|frame| frame.symbols());
            let ours = symbols.find(|it| it.filename().is_some_and(|file| file.ends_with(file!())));
            assert_eq!(ours.unwrap().lineno(), Some(10));
        });
    }
}
