//! A random program: a series of steps, some of which start further programs.

use std::sync::Arc;

use fastrand::Rng;
use futures::future::BoxFuture;

use crate::round::Round;
use crate::{blocking, io, local, pipes, positional, process, stdio, sync, tasks, wakes};

/// The state of one task's program.
pub(crate) struct Program {
    pub(crate) round: Arc<Round>,
    pub(crate) rng: Rng,
}

macro_rules! steps {
    ($($name:ident => $run:path,)*) => {
        /// Something that a program can do. Each is given fuel, about one unit for each task that it
        /// may spawn, and returns `None` if it was skipped or cut short.
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Step {
            $($name,)*
        }

        impl Step {
            pub(crate) const ALL: [Step; [$(Step::$name,)*].len()] = [$(Step::$name,)*];

            pub(crate) fn run(self, program: &mut Program, fuel: usize) -> BoxFuture<'_, Option<()>> {
                match self {
                    $(Step::$name => Box::pin($run(program, fuel)),)*
                }
            }
        }
    };
}

steps! {
    Children => tasks::children,
    Burst => tasks::burst,
    Chain => tasks::chain,
    Set => tasks::join_set,
    AbortIdle => tasks::abort_idle,
    Linger => tasks::linger,
    Dump => tasks::dump,
    Yield => wakes::yields,
    ForeignWakes => wakes::from_outsiders,
    ForeignSpawn => wakes::spawn_from_outsider,
    PingPong => wakes::ping_pong,
    Locks => sync::locks,
    Actor => sync::actor,
    FanOut => sync::fan_out,
    Meeting => sync::meeting,
    Sleep => wakes::sleep,
    Timeout => wakes::timeout,
    Tcp => io::tcp,
    Udp => io::udp,
    Unix => io::unix,
    File => io::file,
    Positional => positional::file,
    Pipes => pipes::echo,
    Child => process::child,
    Signal => process::signals,
    Stdio => stdio::loop_back,
    BlockingJobs => blocking::jobs,
    BlockInPlace => blocking::in_place,
    Scope => blocking::scope,
    BlockWorker => blocking::unannounced,
    Local => local::runtime,
}

impl Program {
    pub(crate) fn new(round: Arc<Round>, rng: Rng) -> Self {
        Self { round, rng }
    }

    pub(crate) fn fork(&mut self) -> Self {
        Self::new(self.round.clone(), self.rng.fork())
    }

    /// Takes steps until `fuel` is used up.
    pub(crate) async fn run(mut self, mut fuel: usize) {
        while fuel > 0 {
            let share = self.rng.usize(1..=fuel);
            fuel -= share;
            let step = *self.rng.choice(&self.round.plan.steps).unwrap();
            step.run(&mut self, share).await;
        }
    }

    /// A number from 1 to `most`. See [`skewed`].
    pub(crate) fn up_to(&mut self, most: usize) -> usize {
        skewed(&mut self.rng, most)
    }
}

/// A number from 1 to `most`, with each order of magnitude as likely as any other.
pub(crate) fn skewed(rng: &mut Rng, most: usize) -> usize {
    (((most + 1) as f64).powf(rng.f64()) as usize).clamp(1, most)
}
