//! What tokio-console shows of tasks, blocking jobs, `block_on` and wakers.
//!
//! With `--cfg tokio_unstable` and the feature `tracing`, each has the span that console-subscriber reads, and
//! each use of a task's waker is an event. Otherwise nothing here has a size or an effect.

#[cfg_attr(all(tokio_unstable, feature = "tracing"), path = "spans.rs")]
mod silent;

pub use silent::block_on;
pub(crate) use silent::{SpanId, TaskSpan};

/// What a task was made from.
#[derive(Clone, Copy, Debug)]
pub struct Spawned {
    /// How it was spawned.
    pub kind: Kind,
    /// The size of the user's future or function.
    pub size: usize,
    /// Whether the task holds that in a box.
    pub is_boxed: bool,
}

/// The ways to spawn.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// A future that is `Send`.
    Task,
    /// A future that stays on its thread.
    Local,
    /// A function for the blocking pool, with the name of its type.
    Blocking(&'static str),
}

impl Kind {
    /// The kind of a job of type `F`. Other builds keep the names of their types out of the binary.
    #[inline(always)]
    pub fn blocking<F>() -> Self {
        Self::Blocking(match cfg!(all(tokio_unstable, feature = "tracing")) {
            true => std::any::type_name::<F>(),
            false => "",
        })
    }
}

impl Spawned {
    /// The task holds the user's `F` itself.
    #[inline(always)]
    pub const fn inline<F>(kind: Kind) -> Self {
        Self {
            kind,
            size: size_of::<F>(),
            is_boxed: false,
        }
    }

    /// The task holds the user's `F` in a box.
    #[inline(always)]
    pub const fn boxed<F>(kind: Kind) -> Self {
        Self {
            is_boxed: true,
            ..Self::inline::<F>(kind)
        }
    }
}
