//! The macros. What this module exports is for their expansions: it is not part of the API, and changes
//! without notice.
//!
//! The procedural macros expand in the same way whatever features are on, and leave the differences to the
//! items here. Cargo builds them once for a program and its build scripts, with the features of both.

#[cfg(all(feature = "macros", feature = "rt"))]
pub(crate) mod entry;
#[cfg(feature = "macros")]
mod join;
mod pin;
#[cfg(feature = "macros")]
pub(crate) mod random;
#[cfg(all(feature = "macros", feature = "rt"))]
#[cfg_attr(not(feature = "sim"), path = "no_seeds.rs")]
mod seeds;
#[cfg(feature = "macros")]
mod select;

#[cfg(all(feature = "macros", feature = "rt"))]
pub use self::{entry::*, seeds::*};
#[cfg(feature = "macros")]
pub use {self::join::Branch, self::select::*, filch_macros::select};

#[cfg(all(feature = "macros", feature = "rt"))]
pub use filch_macros::{drop_in_main, drop_in_test};

/// Gives the drop-in a `#[main]` and a `#[test]` whose expansions name the crate `tokio`. Its own features
/// cannot tell whether this build has them, since a program may switch ours on directly.
#[cfg(all(feature = "macros", feature = "rt"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __drop_in_attributes {
    () => {
        pub use $crate::__private::{drop_in_main as main, drop_in_test as test};
    };
}

#[cfg(not(all(feature = "macros", feature = "rt")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __drop_in_attributes {
    () => {};
}
