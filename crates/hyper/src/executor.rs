//! How hyper starts its background tasks.

/// Spawns hyper's tasks on the current filch runtime. It takes the place of `TokioExecutor`.
///
/// ```
/// let builder = hyper_util::server::conn::auto::Builder::new(filch_hyper::Executor::new());
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Executor;

impl Executor {
    /// Makes an executor, which is tied to no runtime.
    pub fn new() -> Executor {
        Executor
    }
}

impl<F> hyper::rt::Executor<F> for Executor
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    fn execute(&self, future: F) {
        filch::spawn(future);
    }
}
