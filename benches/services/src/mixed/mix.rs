//! The kinds of heavy request.

use std::time::Duration;

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Mix {
    /// 100 steps of 240 µs, between awaits that are always ready
    Steps,
    /// Two computing tasks, joined by a channel
    Stages,
    /// 24 tasks that yield every 500 µs
    Yielders,
    /// 60 tasks of 400 µs
    FanOut,
    /// The same, and each light request spawns a task from the same line
    SameLine,
    /// One poll that computes for 16 ms
    Compute,
    /// One poll that sleeps for 25 ms
    Sleep,
    /// A streamed response that tower-http compresses
    Gzip,
    /// A tonic call that computes and streams 100 messages
    Stream,
}

impl Mix {
    /// How long one heavy request occupies workers.
    pub(super) const fn cost(self) -> Duration {
        Duration::from_millis(match self {
            Mix::Compute => 16,
            Mix::Sleep => 25,
            _ => 24,
        })
    }

    /// The number of equal parts in that cost. Most handlers answer with how many they did.
    pub(super) const fn parts(self) -> u32 {
        match self {
            Mix::Steps | Mix::Stages | Mix::Stream => 100,
            Mix::Yielders => 48,
            Mix::FanOut | Mix::SameLine => 60,
            Mix::Compute | Mix::Sleep | Mix::Gzip => 1,
        }
    }

    pub(super) fn part(self) -> Duration {
        self.cost() / self.parts()
    }
}
