//! Takes the place of `stacks` in a build without that feature, so that the compiler's error names it.

use std::time::Duration;

use super::{Dump, Handle, Runtime};

/// Nothing implements it. The lifetime puts the compiler's check off until a method is called.
#[diagnostic::on_unimplemented(
    message = "`dump_with_stacks` needs the cargo feature `stacks`, which `full` includes"
)]
pub trait HasStacks<'a> {}

macro_rules! refuse_stacks {
    ($($type:ty),+) => {$(
        impl $type {
            /// Needs the feature `stacks`, which `full` includes.
            pub fn dump_with_stacks(&self, _limit: Duration) -> Dump
            where
                for<'a> Self: HasStacks<'a>,
            {
                unreachable!("no call of this compiles")
            }
        }
    )+};
}

refuse_stacks!(Handle, Runtime);
