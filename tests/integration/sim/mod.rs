//! The simulator, and the paused clock.

mod determinism;
mod failures;
mod paused_clock;
mod planted_bugs;
