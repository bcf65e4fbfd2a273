//! `cargo xtask package`: new projects outside the checkout resolve, build and run on what a user would get.

mod adoption;
mod cycles;
mod few_features;
mod oldest;
pub(crate) mod project;
mod sources;

use anyhow::Result;
use xshell::Shell;

use self::project::Outside;

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let outside = &Outside::new(sh)?;
    cycles::check(outside)?;
    few_features::check(outside)?;
    adoption::check(outside)
}
