//! Running other programs: [`std::process`], with waiting and pipes that do not block.
//!
//! Describe the program with a [`Command`], and start it in one of three ways:
//!
//! | To | Use |
//! |---|---|
//! | learn whether it succeeded, and let it print where this process does | [`Command::status`] |
//! | collect all that it prints | [`Command::output`] |
//! | talk to it while it runs, or kill it | [`Command::spawn`], which gives a [`Child`] |
//!
//! A child runs on when its [`Child`] is dropped, unless [`Command::kill_on_drop`] is set. Either
//! way its exit status is collected, so that it leaves no zombie, even if no runtime is left.
//!
//! # How an exit is noticed
//!
//! On Linux, each child is watched through a descriptor of its own (a pidfd), and on Windows by a
//! wait of its own. That needs no signal handler, so it neither depends on nor disturbs the rest of
//! the program. filch starts no thread to wait for a child, and a wait works even with no
//! descriptor to spare.
//!
//! In the following cases filch catches `SIGCHLD` instead, as [`signal`](crate::signal) describes.
//! The program must then not replace that signal's handler.
//!
//! - The system is another Unix, or refuses a pidfd.
//! - Three quarters of the process's descriptors are in use.
//! - A running child is dropped anywhere but on a pool, or outlives the pool that it was dropped on.
//! - The process ignores `SIGCHLD`, so that the system would discard the child's status.
//!
//! # `PR_SET_PDEATHSIG`
//!
//! Linux sends that signal when the *thread* that started the child ends, not the process. A task can
//! run on a thread that ends long before its runtime, such as one that stands in for a blocked
//! worker, and blocking threads end when idle. Start such a child from a thread that lives as long as
//! the child should: the main thread, or one of your own.
//!
//! # Example
//!
//! ```
//! use filch::process::Command;
//!
//! # #[cfg(unix)]
//! filch::block_on(async {
//!     let output = Command::new("echo").arg("hello").output().await?;
//!     assert_eq!(output.stdout, b"hello\n");
//!     std::io::Result::Ok(())
//! })?;
//! # std::io::Result::Ok(())
//! ```

mod child;
mod command;
mod pipes;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod sys;

pub use child::Child;
pub use command::Command;
pub use pipes::{ChildStderr, ChildStdin, ChildStdout};
