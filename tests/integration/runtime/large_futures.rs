//! A 256 KiB future fits a 2 MiB stack in a debug build, however it is run.

use std::hint::black_box;
use std::thread;

use filch::runtime::{Handle, LocalRuntime};
use filch::task::{self, JoinSet};

use crate::support::{in_child_process, runtime};

const SIZE: usize = 256 * 1024;

async fn large() -> usize {
    let buffer = [1_u8; SIZE];
    task::yield_now().await;
    black_box(&buffer).len()
}

fn large_job() -> impl FnOnce() -> usize + Send {
    let buffer = [1_u8; SIZE];
    move || black_box(&buffer).len()
}

fn only_output(fill: impl FnOnce(&mut JoinSet<usize>)) -> usize {
    LocalRuntime::new().unwrap().block_on(async {
        let mut set = JoinSet::new();
        fill(&mut set);
        set.join_all().await[0]
    })
}

/// An overflow aborts the process, so each way is a test of its own, in a child.
macro_rules! fits {
    ($($name:ident: $way:expr;)*) => {$(
        #[test]
        fn $name() {
            in_child_process(&[], || {
                let thread = thread::Builder::new().stack_size(2 << 20).spawn(|| $way);
                assert_eq!(thread.unwrap().join().unwrap(), SIZE);
            });
        }
    )*};
}

fits! {
    spawn: filch::spawn(large()).join().unwrap();
    spawn_in_a_task: filch::spawn(async { Some(filch::spawn(large())) }).join().unwrap().unwrap().join().unwrap();
    runtime_spawn: runtime(1).spawn(large()).join().unwrap();
    handle_spawn: Handle::current().spawn(large()).join().unwrap();
    builder_spawn: task::Builder::new().name("large").spawn(large()).join().unwrap();
    builder_spawn_on: task::Builder::new().spawn_on(large(), &Handle::current()).join().unwrap();
    spawn_local: LocalRuntime::new().unwrap().block_on(async { task::spawn_local(large()).await.unwrap() });
    runtime_spawn_local: {
        let local = LocalRuntime::new().unwrap();
        local.block_on(local.spawn_local(large())).unwrap()
    };
    spawn_blocking: task::spawn_blocking(large_job()).join().unwrap();
    runtime_spawn_blocking: runtime(1).spawn_blocking(large_job()).join().unwrap();
    set_spawn: only_output(|set| drop(set.spawn(large())));
    set_spawn_on: only_output(|set| drop(set.spawn_on(large(), &Handle::current())));
    set_spawn_local: only_output(|set| drop(set.spawn_local(large())));
    set_spawn_blocking: only_output(|set| drop(set.spawn_blocking(large_job())));
    scope_spawn: runtime(1).scope(|scope| scope.spawn(large()).join().unwrap());
    block_on: filch::block_on(large());
    block_on_in_a_task: filch::spawn(async { filch::block_on(large()) }).join().unwrap();
    runtime_block_on: runtime(1).block_on(large());
    local_block_on: LocalRuntime::new().unwrap().block_on(large());
    sim_run: filch::sim::run(0, large()).unwrap();
    sim_explore: filch::sim::explore(0..2, large).map(|()| SIZE).unwrap();
}
