//! Making the choices of `select!` repeat.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Builder;

/// A seed for [`Builder::rng_seed`].
#[derive(Clone, Debug)]
#[cfg_attr(
    not(feature = "macros"),
    expect(dead_code, reason = "only `select!` chooses")
)]
pub struct RngSeed(u64);

impl RngSeed {
    /// The same bytes give the same seed, with one version of filch and of Rust.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl Builder {
    /// Seeds the chance by which `select!` picks a branch, on each worker and in each `block_on`.
    ///
    /// A runtime of one thread then repeats its choices. On a pool they still depend on which worker polls a task.
    /// The `sim` module makes a whole run repeat.
    #[cfg_attr(
        not(feature = "macros"),
        expect(unused_variables, reason = "only `select!` chooses")
    )]
    pub fn rng_seed(&mut self, seed: RngSeed) -> &mut Self {
        #[cfg(feature = "macros")]
        {
            let seeder = move |stream| crate::__private::random::reseed(seed.0, stream);
            self.config.seeder = Some(std::sync::Arc::new(seeder));
        }
        self
    }
}
