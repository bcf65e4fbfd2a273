//! Running the body of a `#[test]` under seeds.

use std::pin::Pin;
use std::{panic, thread};

use super::replay::try_seeds;
use super::run::simulate;

/// One run of a test. It is boxed, so that the simulator is not compiled anew for each test.
pub type Body<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

/// Runs `body` under the first `seeds` seeds, and panics at the first failure.
///
/// Each has a thread of its own. std draws a thread's hash keys once, and libraries keep generators in thread-locals. So on a used
/// thread a seed would depend on those before it.
#[track_caller]
pub fn run_on_new_threads<'a>(seeds: u64, body: &mut (dyn FnMut() -> Body<'a> + Send)) {
    let name = thread::current().name().map(str::to_owned);
    let outcome = try_seeds(0..seeds, |seed| {
        let run = || simulate(seed, &mut *body);
        let mut builder = thread::Builder::new();
        if let Some(name) = &name {
            builder = builder.name(name.clone());
        }
        let ended = thread::scope(|scope| {
            builder
                .spawn_scoped(scope, run)
                .expect("cannot start a seed's thread")
                .join()
        });
        ended.unwrap_or_else(|payload| panic::resume_unwind(payload))
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}
