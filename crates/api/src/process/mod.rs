//! Running other programs: [`std::process`], with waiting and pipes that do not block.
//!
//! A child runs on when its [`Child`] is dropped, unless [`Command::kill_on_drop`] is set. Either
//! way it is reaped when it exits, even if no runtime is left.
//!
//! On Unix, exits are noticed through `SIGCHLD`, by the thread that [`signal`](crate::signal)
//! describes. The program must not block that signal on all its threads, nor replace its handler.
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
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod sys;

pub use child::Child;
pub use command::Command;
pub use pipes::{ChildStderr, ChildStdin, ChildStdout};
