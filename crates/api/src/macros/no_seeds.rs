//! Takes the place of `seeds` in a build that has no simulator.

/// Refuses an option that needs the simulator.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_simulator {
    ($option:literal, $($code:tt)*) => {
        ::core::compile_error!(::core::concat!(
            "`",
            $option,
            "` needs the feature `test-util` or `sim`"
        ))
    };
}

/// Begins a test, and fails it if seeds are asked for.
#[track_caller]
pub fn unfit_for_seeds() {
    super::entry::refuse_seeds(
        "the simulator is not compiled in: add the feature `sim` to `filch`, or `test-util` to \
         `tokio`, under [dev-dependencies]",
    );
}

/// Begins a test that has `#[should_panic]`.
pub fn expect_panic() {}
