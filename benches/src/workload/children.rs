//! Many child processes, each awaited by a task of its own.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Setup, Workload};
use crate::meter::Sample;
use crate::runtime::{Driven, Filch, Kind, Tokio};

pub(crate) const SCALE: &[Workload] = &[Workload::new(
    "live_children",
    "children",
    2_000,
    &[
        #[cfg(feature = "full")]
        (Kind::Filch, live_children::<Filch>),
        #[cfg(feature = "peers")]
        (Kind::Tokio, live_children::<Tokio>),
    ],
)];

trait Parent: Driven {
    /// Starts a child that waits to be killed. Returns its id, and a future of whether it succeeded.
    fn start_child() -> (u32, impl Future<Output = bool> + Send + 'static);
}

macro_rules! impl_parent {
    ($runtime:ident, $api:ident) => {
        impl Parent for $runtime {
            fn start_child() -> (u32, impl Future<Output = bool> + Send + 'static) {
                let mut sleep = $api::process::Command::new("sleep");
                let mut child = sleep.arg("120").kill_on_drop(true).spawn().unwrap();
                let id = child.id().unwrap();
                (id, async move { child.wait().await.unwrap().success() })
            }
        }
    };
}

impl_parent!(Tokio, tokio);
#[cfg(feature = "full")]
impl_parent!(Filch, filch);

/// `size` children run at once, and are ended one after another. The figure is polls for each.
fn live_children<R: Parent>(setup: Setup) -> Sample {
    // Ordering: it publishes nothing, and is read after every task has been joined.
    static POLLS: AtomicUsize = AtomicUsize::new(0);
    let start = |_| {
        let (id, exit) = R::start_child();
        let task = R::spawn(async {
            let mut exit = pin!(exit);
            poll_fn(|cx| {
                POLLS.fetch_add(1, Relaxed);
                exit.as_mut().poll(cx)
            })
            .await
        });
        (Pid::from_raw(id as i32), task)
    };
    let runtime = R::start_driven(setup);
    Sample::observe(setup.size, || {
        runtime.run(async move {
            for (id, task) in Vec::from_iter((0..setup.size).map(start)) {
                kill(id, Signal::SIGKILL).unwrap();
                assert!(!task.await);
            }
        });
        POLLS.load(Relaxed) as f64 / setup.size as f64
    })
}
