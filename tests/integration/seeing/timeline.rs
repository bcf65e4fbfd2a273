//! The timeline is valid trace event JSON, bounded, and saved where the environment says.

use std::sync::mpsc;
use std::time::Duration;

use filch::runtime::{Builder, Runtime};
use filch::task::{self, yield_now};
use serde_json::Value;

use super::assert_has;
use crate::support::{eventually, in_child_process};

fn parse(json: &[u8]) -> Vec<Value> {
    let trace: Value = serde_json::from_slice(json).unwrap();
    trace["traceEvents"].as_array().unwrap().clone()
}

fn events(runtime: &Runtime) -> Vec<Value> {
    let mut json = Vec::new();
    runtime.handle().write_timeline(&mut json).unwrap();
    parse(&json)
}

#[test]
fn it_has_polls_with_their_wakers_jobs_parks_and_names_as_text() {
    let runtime = Builder::new()
        .worker_threads(1)
        .record_timeline(1 << 20)
        .build()
        .unwrap();
    eventually(|| runtime.metrics().worker_park_count(0) > 0);
    let name = "\"},{\\ \n\u{1b}\u{9b} é";
    let (send, receive) = futures::channel::oneshot::channel();
    let waiter = task::Builder::new()
        .name(name)
        .spawn_on(receive, runtime.handle());
    let waker = runtime.spawn(async {
        send.send(()).unwrap();
        std::thread::sleep(Duration::from_millis(5));
    });
    waiter.join().unwrap().unwrap();
    runtime.spawn_blocking(|| ()).join().unwrap();

    let events = events(&runtime);
    let polls = Vec::from_iter(events.iter().filter(|event| event["name"] == name));
    let [first, second] = polls[..] else {
        panic!("{events:?}")
    };
    assert!(first["ph"] == "X" && first["args"]["spawned_by"].is_string());
    assert_eq!(second["args"]["woken_by"], format!("task {}", waker.id()));
    // The sleep is a lower bound, less what the two clocks may differ by.
    assert!(second["args"]["ready_us"].as_f64().unwrap() >= 4900.0);
    let of = |category| {
        events
            .iter()
            .find(|event| event["cat"] == category)
            .unwrap()
    };
    assert_eq!(of("park")["tid"], first["tid"]);
    assert_ne!(of("blocking")["tid"], first["tid"]);
}

#[test]
fn it_keeps_only_the_latest_events() {
    let runtime = Builder::new().record_timeline(40_000).build().unwrap();
    let busy = runtime.spawn(async {
        for _ in 0..20_000 {
            yield_now().await;
        }
    });
    busy.join().unwrap();
    let last = task::Builder::new()
        .name("last")
        .spawn_on(async {}, runtime.handle());
    last.join().unwrap();
    let events = events(&runtime);
    assert!((100..1100).contains(&events.len()), "{}", events.len());
    assert!(events.iter().any(|event| event["name"] == "last"));
    assert!(
        Runtime::new()
            .unwrap()
            .handle()
            .write_timeline(Vec::new())
            .is_err()
    );
}

#[test]
fn filch_trace_numbers_its_files_and_follows_a_simulations_clock() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    in_child_process(&[("FILCH_TRACE", path.to_str().unwrap())], || {
        std::fs::remove_dir(folder.path()).unwrap();
        let named = |name| task::Builder::new().name(name);
        let first = Runtime::new().unwrap();
        named("first")
            .spawn_on(async {}, first.handle())
            .join()
            .unwrap();
        drop(first);
        let sleeper = async {
            named("simulated")
                .spawn(filch::time::sleep(Duration::from_secs(3600)))
                .await
        };
        filch::sim::run(0, sleeper).unwrap().unwrap();
        named("default").spawn(async {}).join().unwrap();
    });
    let last_poll = |file: &str, name: &str| {
        let events = parse(&std::fs::read(folder.path().join(file)).unwrap());
        events.iter().rfind(|event| event["name"] == name).unwrap()["ts"]
            .as_f64()
            .unwrap()
    };
    last_poll("trace.json", "first");
    assert!(last_poll("trace.2.json", "simulated") >= 3.6e9);
    // There `process::exit` runs no exit handlers.
    if !cfg!(windows) {
        last_poll("trace.3.json", "default");
    }
}

#[test]
fn an_earlier_runs_trace_stays_until_the_next_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    in_child_process(&[("FILCH_TRACE", path.to_str().unwrap())], || {
        std::fs::remove_dir(folder.path()).unwrap();
        let path = std::env::var("FILCH_TRACE").unwrap();
        std::fs::write(&path, "earlier").unwrap();
        let runtime = Runtime::new().unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"earlier");
        runtime.spawn(async {}).join().unwrap();
        drop(runtime);
        assert!(!parse(&std::fs::read(&path).unwrap()).is_empty());
    });
}

#[test]
fn a_trace_that_cannot_be_written_fails_the_start() {
    in_child_process(&[("FILCH_TRACE", "no/such/folder/trace.json")], || {
        let error = Runtime::new().unwrap_err().to_string();
        assert_has(&error, "FILCH_TRACE's file \"no/such/folder/trace.json\"");
        let panic = std::panic::catch_unwind(|| filch::sim::explore(0..1, || async {}));
        assert_eq!(panic.unwrap_err().downcast_ref(), Some(&error));
    });
}

#[test]
fn of_a_search_only_the_failing_run_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let output = in_child_process(&[("FILCH_TRACE", path.to_str().unwrap())], || {
        std::fs::remove_dir(folder.path()).unwrap();
        filch::sim::explore(0..3, || async {}).unwrap();
        let mut runs = 0;
        let failure = filch::sim::explore(0..10, || {
            runs += 1;
            async move {
                filch::time::sleep(Duration::from_secs(runs.min(5))).await;
                assert!(runs < 5);
            }
        });
        eprintln!("{}", failure.unwrap_err());
    });
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_has(&stderr, &format!("Its timeline is in {}", path.display()));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    let events = parse(&std::fs::read(path).unwrap());
    let last = events.iter().rfind(|event| event["cat"] == "poll").unwrap();
    assert_eq!(last["ts"].as_f64(), Some(5e6));
}

#[test]
fn a_joiner_is_woken_by_the_task_that_ended_and_a_sleeper_by_a_thread_in_a_local_set_too() {
    let runtime = Builder::new().record_timeline(1 << 20).build().unwrap();
    let child = task::LocalSet::new().block_on(&runtime, async {
        yield_now().await;
        let parent = task::spawn_local(async {
            let child = task::spawn_local(async {});
            let id = child.id();
            child.await.unwrap();
            filch::time::sleep(Duration::from_millis(20)).await;
            id
        });
        parent.await.unwrap()
    });
    let events = events(&runtime);
    let wakers = Vec::from_iter(
        events
            .iter()
            .filter_map(|event| event["args"]["woken_by"].as_str()),
    );
    assert_eq!(wakers[0], format!("task {child}"));
    assert!(
        wakers[1..].iter().all(|waker| !waker.starts_with("task")),
        "{wakers:?}"
    );
}

#[test]
fn it_has_stalls_and_steals() {
    let (report, reports) = mpsc::channel();
    let mut builder = Builder::new();
    builder.on_stall(Duration::from_millis(1), move |stall| {
        _ = report.send(stall.task().id())
    });
    let runtime = builder
        .worker_threads(2)
        .standby_threads(0)
        .record_timeline(1 << 20)
        .build()
        .unwrap();
    let stuck = runtime.spawn(async move {
        let children = [(); 8].map(|()| filch::spawn(async {}));
        eventually(|| children.iter().all(|child| child.is_finished()));
        reports.iter().find(|stalled| *stalled == task::id());
    });
    let id = stuck.id().to_string();
    stuck.join().unwrap();
    let events = events(&runtime);
    let of = |category| events.iter().filter(move |event| event["cat"] == category);
    assert!(of("stall").any(|stall| stall["args"]["task"].as_u64() == id.parse().ok()));
    assert!(of("steal").any(|steal| steal["args"]["tasks"].as_u64() > Some(0)));
}

#[test]
fn a_child_that_inherits_the_variable_has_a_file_of_its_own() {
    const IS_GRANDCHILD: &str = "FILCH_TEST_GRANDCHILD";
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let mut again = std::env::var_os("FILCH_TRACE").map(|_| {
        let emulator = std::env::var_os("FILCH_TEST_EMULATOR");
        let mut words = emulator
            .into_iter()
            .chain([std::env::current_exe().unwrap().into()]);
        let mut command = std::process::Command::new(words.next().unwrap());
        command.args(words).args(std::env::args_os().skip(1));
        command
    });
    in_child_process(&[("FILCH_TRACE", path.to_str().unwrap())], || {
        std::fs::remove_dir(folder.path()).unwrap();
        let is_grandchild = std::env::var_os(IS_GRANDCHILD).is_some();
        let runtime = Runtime::new().unwrap();
        let named = task::Builder::new().name(if is_grandchild { "child's" } else { "parent's" });
        named.spawn_on(async {}, runtime.handle()).join().unwrap();
        drop(runtime);
        assert!(
            is_grandchild
                || again
                    .take()
                    .unwrap()
                    .env(IS_GRANDCHILD, "1")
                    .status()
                    .unwrap()
                    .success()
        );
    });
    let files = std::fs::read_dir(folder.path())
        .unwrap()
        .map(|file| file.unwrap().path());
    let others = Vec::from_iter(files.filter(|file| *file != path));
    assert_eq!(others.len(), 1);
    assert_has(&std::fs::read_to_string(path).unwrap(), "parent's");
    assert_has(&std::fs::read_to_string(&others[0]).unwrap(), "child's");
}
