//! Compares the builds of one program on Tokio and on the drop-in. `cargo xtask bench` makes both, and
//! either can start the other to take a sample.

pub mod contender;
pub mod row;
pub mod table;

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

/// The options that say which samples are taken.
#[derive(Args, Debug)]
pub struct Rounds {
    /// Fresh processes per row and runtime; the median is shown
    #[arg(long, default_value = "5")]
    pub samples: NonZero<usize>,
    /// Also measure another build of this program, such as a copy from before a change
    #[arg(long, value_name = "PROGRAM")]
    pub also: Vec<PathBuf>,
}

/// The value of the word `key=value` in `line`.
pub fn field<'a>(line: &'a str, key: &str) -> Result<&'a str> {
    (line.split_whitespace())
        .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
        .with_context(|| format!("no {key} in the line {line:?}"))
}
