//! A runtime's name and id, its workers' indices, and the hooks around a park.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use filch::runtime::{
    Builder, Handle, LocalOptions, LocalRuntime, is_rt_shutdown_err, worker_index,
};
use filch::task::{LocalSet, block_in_place};

use super::{assert_contains, receive};
use crate::support::{eventually, finishes, runtime};

#[test]
fn a_runtime_has_the_name_that_it_was_given_and_an_id_of_its_own() {
    let (named, plain) = (Builder::new().name("edge").build().unwrap(), runtime(1));
    let name = named.spawn(async { Handle::current().name().map(String::from) });
    assert_eq!(
        (name.join().unwrap().as_deref(), plain.handle().name()),
        (Some("edge"), None)
    );
    assert_eq!(
        HashSet::from([
            named.handle().id(),
            plain.handle().id(),
            LocalSet::new().id()
        ])
        .len(),
        3
    );
    assert_contains(Builder::new().name(" ").build().unwrap_err(), "name");
}

#[test]
fn each_worker_knows_its_index() {
    finishes(|| {
        let (runtime, meeting) = (runtime(3), Arc::new(Barrier::new(3)));
        let ask = |meeting: Arc<Barrier>| {
            runtime.spawn(async move { (meeting.wait(), worker_index()).1 })
        };
        let tasks = [(); 3].map(|()| ask(meeting.clone()));
        assert_eq!(
            HashSet::from(tasks.map(|task| task.join().unwrap())),
            [0, 1, 2].map(Some).into()
        );
        assert_eq!(runtime.block_on(async { worker_index() }), None);
        assert_eq!(runtime.spawn_blocking(worker_index).join().unwrap(), None);
        assert_eq!(
            LocalRuntime::new()
                .unwrap()
                .block_on(async { worker_index() }),
            Some(0)
        );
    });
}

#[test]
fn park_hooks_come_in_pairs() {
    let (note, notes) = mpsc::channel();
    let (parks, unparks) = (note.clone(), note);
    let mut builder = Builder::new();
    builder
        .on_thread_park(move || _ = parks.send("park"))
        .on_thread_unpark(move || _ = unparks.send("unpark"));
    let runtime = builder.worker_threads(1).build().unwrap();
    assert_eq!(receive(&notes), "park");
    runtime.spawn(async {}).join().unwrap();
    assert_eq!([receive(&notes), receive(&notes)], ["unpark", "park"]);
    drop(runtime);
    let rest = Vec::from_iter(notes.try_iter());
    assert!(
        rest.len() % 2 == 1 && rest.iter().step_by(2).all(|&note| note == "unpark"),
        "{rest:?}"
    );
}

#[test]
fn tasks_that_a_park_hook_spawns_run_and_do_not_keep_timers_out() {
    for is_local in [false, true] {
        finishes(move || {
            let ran = Arc::new(AtomicUsize::new(0));
            let counted = ran.clone();
            let mut builder = Builder::new();
            builder.worker_threads(1).on_thread_park(move || {
                let counted = counted.clone();
                filch::spawn(async move { counted.fetch_add(1, SeqCst) });
            });
            let nap = || filch::time::sleep(Duration::from_millis(5));
            let main = async {
                while ran.load(SeqCst) < 100 {
                    nap().await;
                }
                nap().await;
            };
            match is_local {
                true => builder
                    .build_local(LocalOptions::default())
                    .unwrap()
                    .block_on(main),
                false => builder.build().unwrap().block_on(main),
            }
        });
    }
}

#[test]
fn an_unpark_hook_may_block_on_a_task() {
    let (first, (done, is_done)) = (std::sync::atomic::AtomicBool::new(true), mpsc::channel());
    let wait = move || {
        if first.swap(false, SeqCst) {
            block_in_place(|| {
                // Long enough for the stand-in to have gone to sleep.
                std::thread::sleep(Duration::from_millis(20));
                done.send(filch::spawn(async { 7 }).join().unwrap())
                    .unwrap();
            });
        }
    };
    let runtime = Builder::new()
        .worker_threads(1)
        .on_thread_unpark(wait)
        .build()
        .unwrap();
    eventually(|| runtime.metrics().worker_park_count(0) > 0);
    runtime.spawn(async {});
    assert_eq!(receive(&is_done), 7);
}

#[test]
fn the_error_of_a_socket_whose_runtime_has_gone_is_recognised() {
    let listener = runtime(1)
        .block_on(filch::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let error = filch::block_on(listener.accept()).unwrap_err();
    assert!(is_rt_shutdown_err(&error));
    assert!(!is_rt_shutdown_err(&std::io::Error::other(
        error.to_string()
    )));
}
