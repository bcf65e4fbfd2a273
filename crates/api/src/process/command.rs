//! Describing a child process and starting it.

use std::ffi::OsStr;
use std::io;
#[cfg(unix)]
use std::os::unix::process::CommandExt;
#[cfg(windows)]
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command as StdCommand, ExitStatus, Output, Stdio};

use super::Child;
use crate::runtime::context::refuse_in_simulation;

/// A program to run, with its arguments and surroundings. The settings and their defaults are those
/// of [`std::process::Command`].
///
/// ```
/// use filch::process::Command;
///
/// # #[cfg(unix)] {
/// let status = filch::block_on(Command::new("sh").args(["-c", "exit 3"]).status())?;
/// assert_eq!(status.code(), Some(3));
/// # }
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct Command {
    std: StdCommand,
    kill_on_drop: bool,
}

/// Defines builder methods that pass their arguments to the standard library's of the same name.
macro_rules! settings {
    ($($(#[$attr:meta])* fn $name:ident[$($generics:tt)*]($($arg:ident: $type:ty),*);)*) => {$(
        $(#[$attr])*
        pub fn $name<$($generics)*>(&mut self, $($arg: $type),*) -> &mut Command {
            self.std.$name($($arg),*);
            self
        }
    )*};
}

impl Command {
    /// Starts describing a run of `program`, which is looked up in `PATH` unless it is a path.
    pub fn new<S: AsRef<OsStr>>(program: S) -> Command {
        StdCommand::new(program).into()
    }

    settings! {
        /// Adds an argument. No shell sees it.
        fn arg[S: AsRef<OsStr>](arg: S);
        /// Adds several arguments.
        fn args[I: IntoIterator<Item = S>, S: AsRef<OsStr>](args: I);
        /// Sets an environment variable.
        fn env[K: AsRef<OsStr>, V: AsRef<OsStr>](key: K, val: V);
        /// Sets several environment variables.
        fn envs[I: IntoIterator<Item = (K, V)>, K: AsRef<OsStr>, V: AsRef<OsStr>](vars: I);
        /// Keeps an environment variable from the child.
        fn env_remove[K: AsRef<OsStr>](key: K);
        /// Keeps all environment variables from the child, but for those set after this call.
        fn env_clear[]();
        /// Sets the child's working directory.
        fn current_dir[P: AsRef<Path>](dir: P);
        /// Sets where standard input comes from. [`Stdio::piped`] fills [`Child::stdin`].
        fn stdin[T: Into<Stdio>](cfg: T);
        /// Sets where standard output goes. [`Stdio::piped`] fills [`Child::stdout`].
        fn stdout[T: Into<Stdio>](cfg: T);
        /// Sets where standard error goes. [`Stdio::piped`] fills [`Child::stderr`].
        fn stderr[T: Into<Stdio>](cfg: T);
        /// Sets the child's user.
        #[cfg(unix)]
        fn uid[](id: u32);
        /// Sets the child's group.
        #[cfg(unix)]
        fn gid[](id: u32);
        /// Sets the name under which the program sees itself.
        #[cfg(unix)]
        fn arg0[S: AsRef<OsStr>](arg: S);
        /// Puts the child in a process group, or with 0 in a new one.
        #[cfg(unix)]
        fn process_group[](pgroup: i32);
        /// Adds text to the command line without quoting it.
        #[cfg(windows)]
        fn raw_arg[S: AsRef<OsStr>](text: S);
        /// Sets the flags for `CreateProcess`.
        #[cfg(windows)]
        fn creation_flags[](flags: u32);
    }

    /// Has the child run `f` just before it executes the program.
    ///
    /// # Safety
    /// As for [`CommandExt::pre_exec`]: `f` runs after a `fork`, so it may do only what is safe in
    /// a signal handler.
    #[cfg(unix)]
    pub unsafe fn pre_exec<F>(&mut self, f: F) -> &mut Command
    where
        F: FnMut() -> io::Result<()> + Send + Sync + 'static,
    {
        // SAFETY: the caller gives the same promise.
        unsafe { self.std.pre_exec(f) };
        self
    }

    /// Sets whether dropping the [`Child`], or a future that owns it, kills the process. By default
    /// it does not.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::process::Command;
    /// use filch::time::{Duration, timeout};
    ///
    /// # #[cfg(unix)]
    /// # filch::block_on(async {
    /// let nap = Command::new("sleep").arg("60").kill_on_drop(true).status();
    /// // The time-out drops the future, and that ends the process.
    /// assert!(timeout(Duration::from_millis(1), nap).await.is_err());
    /// # });
    /// ```
    pub fn kill_on_drop(&mut self, kill_on_drop: bool) -> &mut Command {
        self.kill_on_drop = kill_on_drop;
        self
    }

    /// What [`kill_on_drop`](Self::kill_on_drop) was set to.
    pub fn get_kill_on_drop(&self) -> bool {
        self.kill_on_drop
    }

    /// The standard library's command inside, to read the settings from.
    pub fn as_std(&self) -> &StdCommand {
        &self.std
    }

    /// The standard library's command inside, for settings that only it has.
    pub fn as_std_mut(&mut self) -> &mut StdCommand {
        &mut self.std
    }

    /// Converts to the standard library's command, which does not know `kill_on_drop`.
    pub fn into_std(self) -> StdCommand {
        self.std
    }

    /// Starts the program.
    ///
    /// # Errors
    ///
    /// If the OS cannot start it, or in a simulation.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::process::Stdio;
    /// use filch::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    /// use filch::process::Command;
    ///
    /// # #[cfg(unix)]
    /// # filch::block_on(async {
    /// let mut child = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    /// let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    ///
    /// child.stdin.as_mut().unwrap().write_all(b"are you there?\n").await?;
    /// assert_eq!(answers.next_line().await?.unwrap(), "are you there?");
    /// assert!(child.wait().await?.success());
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn spawn(&mut self) -> io::Result<Child> {
        self.spawn_with(StdCommand::spawn)
    }

    /// Starts the program by calling `start` with the standard library's command, as for a way of spawning that
    /// only another crate has. It fails as [`spawn`](Self::spawn) does, and with the error of `start`.
    pub fn spawn_with(
        &mut self,
        start: impl FnOnce(&mut StdCommand) -> io::Result<std::process::Child>,
    ) -> io::Result<Child> {
        refuse_in_simulation("a child process")?;
        Child::spawn(|| start(&mut self.std), self.kill_on_drop)
    }

    /// Starts the program at once, and returns a future of its exit status. Any pipes are closed.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses the status. The process runs on, unless
    /// [`kill_on_drop`](Self::kill_on_drop) is set.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::process::Command;
    ///
    /// # #[cfg(unix)]
    /// # filch::block_on(async {
    /// // A program that ran and failed is no `Err`. One that cannot be started is.
    /// assert!(!Command::new("false").status().await?.success());
    /// let missing = Command::new("/no/such/program").status().await;
    /// assert_eq!(missing.unwrap_err().kind(), ErrorKind::NotFound);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn status(&mut self) -> impl Future<Output = io::Result<ExitStatus>> + use<> {
        let child = self.spawn();
        async {
            let mut child = child?;
            (child.stdout, child.stderr) = (None, None);
            child.wait().await
        }
    }

    /// Starts the program at once, and returns a future of its exit status and all that it printed.
    /// This sets standard output and error to pipes, whatever they were.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses the output and closes the pipes. The process is killed only if
    /// [`kill_on_drop`](Self::kill_on_drop) is set.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::process::Command;
    ///
    /// # #[cfg(unix)]
    /// # filch::block_on(async {
    /// let script = "echo $NAME; echo warning >&2";
    /// let output = Command::new("sh").args(["-c", script]).env("NAME", "ash").output().await?;
    /// assert_eq!(output.stdout, b"ash\n");
    /// assert_eq!(output.stderr, b"warning\n");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn output(&mut self) -> impl Future<Output = io::Result<Output>> + use<> {
        let child = self.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        async { child?.wait_with_output().await }
    }
}

impl From<StdCommand> for Command {
    fn from(std: StdCommand) -> Command {
        Command {
            std,
            kill_on_drop: false,
        }
    }
}
