//! A running child process.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::process::{self, ExitStatus, Output};
use std::task::{Context, Poll, ready};

use crate::io::{AsyncRead, AsyncReadExt};

use super::sys::{self, Exit};
use super::{ChildStderr, ChildStdin, ChildStdout};
use crate::sys::wait::charged;

/// A child process, from [`Command::spawn`](super::Command::spawn).
///
/// ```
/// use filch::io::AsyncWriteExt;
/// use filch::process::Command;
/// use std::process::Stdio;
///
/// # #[cfg(unix)]
/// filch::block_on(async {
///     let mut sort = Command::new("sort");
///     let mut child = sort.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
///     child.stdin.as_mut().unwrap().write_all(b"b\na\n").await?;
///     assert_eq!(child.wait_with_output().await?.stdout, b"a\nb\n");
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct Child {
    process: Process,
    /// The child's standard input, if it is piped. Dropping it ends the child's input.
    pub stdin: Option<ChildStdin>,
    /// The child's standard output, if it is piped.
    pub stdout: Option<ChildStdout>,
    /// The child's standard error, if it is piped.
    pub stderr: Option<ChildStderr>,
}

impl Child {
    pub(super) fn spawn(
        start: impl FnOnce() -> io::Result<process::Child>,
        kill_on_drop: bool,
    ) -> io::Result<Child> {
        sys::prepare_to_spawn()?;
        let mut std = start()?;
        let (stdin, stdout, stderr) = (std.stdin.take(), std.stdout.take(), std.stderr.take());
        let mut child = Child {
            process: Process {
                running: Some((std, Exit::default())),
                status: None,
                // If a pipe cannot be set up, the caller gets no handle with which to end it.
                kill_on_drop: true,
            },
            stdin: None,
            stdout: None,
            stderr: None,
        };
        child.stdin = stdin.map(ChildStdin::from_std).transpose()?;
        child.stdout = stdout.map(ChildStdout::from_std).transpose()?;
        child.stderr = stderr.map(ChildStderr::from_std).transpose()?;
        child.process.kill_on_drop = kill_on_drop;
        Ok(child)
    }

    /// The process's id, or `None` once its exit has been seen and the id may be another's.
    pub fn id(&self) -> Option<u32> {
        self.process.running.as_ref().map(|(std, _)| std.id())
    }

    /// The process's handle, or `None` once its exit has been seen.
    #[cfg(windows)]
    pub fn raw_handle(&self) -> Option<std::os::windows::io::RawHandle> {
        let (std, _) = self.process.running.as_ref()?;
        Some(std::os::windows::io::AsRawHandle::as_raw_handle(std))
    }

    /// Kills the process, on Unix with `SIGKILL`, without waiting for it to end. Does nothing if it
    /// has ended.
    pub fn start_kill(&mut self) -> io::Result<()> {
        (self.process.running.as_mut()).map_or(Ok(()), |(std, _)| std.kill())
    }

    /// Kills the process and waits for it to end.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future after its first poll loses nothing: the process is killed all the same.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::process::Command;
    ///
    /// # #[cfg(unix)]
    /// # filch::block_on(async {
    /// let mut child = Command::new("sleep").arg("60").spawn()?;
    /// assert_eq!(child.try_wait()?, None);
    ///
    /// child.kill().await?;
    /// assert!(!child.wait().await?.success());
    /// assert_eq!(child.id(), None);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn kill(&mut self) -> io::Result<()> {
        self.start_kill()?;
        self.wait().await.map(drop)
    }

    /// Waits for the process to end. Later calls return the same status.
    ///
    /// This closes [`stdin`](Self::stdin) first, so that the child does not wait for input for
    /// ever; take it out beforehand to keep it.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing, except that its first poll has closed `stdin`.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::process::Stdio;
    /// use filch::process::Command;
    ///
    /// # #[cfg(unix)]
    /// # filch::block_on(async {
    /// // `cat` ends only at the end of its input.
    /// let mut child = Command::new("cat").stdin(Stdio::piped()).spawn()?;
    /// assert!(child.wait().await?.success());
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.stdin = None;
        poll_fn(|cx| self.process.poll_wait(cx)).await
    }

    /// The exit status, if the process has ended.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.process.try_wait()
    }

    /// Closes standard input, reads whichever outputs are piped to their ends, and waits for the
    /// process to end.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses the output, and drops the child.
    pub async fn wait_with_output(mut self) -> io::Result<Output> {
        self.stdin = None;
        let mut reading_stdout = pin!(read_all(self.stdout.take()));
        let mut reading_stderr = pin!(read_all(self.stderr.take()));
        let (mut stdout, mut stderr) = (Poll::Pending, Poll::Pending);
        // Both at once, since a child that fills one pipe writes no more to the other.
        poll_fn(|cx| {
            if stdout.is_pending() {
                stdout = reading_stdout.as_mut().poll(cx)?;
            }
            if stderr.is_pending() {
                stderr = reading_stderr.as_mut().poll(cx)?;
            }
            match (&mut stdout, &mut stderr) {
                (Poll::Ready(stdout), Poll::Ready(stderr)) => {
                    self.process.poll_wait(cx).map_ok(|status| Output {
                        status,
                        stdout: std::mem::take(stdout),
                        stderr: std::mem::take(stderr),
                    })
                }
                _ => Poll::Pending,
            }
        })
        .await
    }
}

/// The part of a [`Child`] with a destructor, apart so that the pipes can be moved out.
#[derive(Debug)]
struct Process {
    /// `None` exactly when `status` is known.
    running: Option<(process::Child, Exit)>,
    status: Option<ExitStatus>,
    kill_on_drop: bool,
}

impl Process {
    fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        if let Some((std, _)) = &mut self.running
            && let Some(status) = std.try_wait()?
        {
            (self.status, self.running) = (Some(status), None);
        }
        Ok(self.status)
    }

    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<ExitStatus>> {
        charged(cx, |cx| {
            loop {
                if let Some(outcome) = self.try_wait().transpose() {
                    return Poll::Ready(outcome);
                }
                let (std, exit) = self.running.as_mut().expect("it has no status yet");
                ready!(exit.poll(std, cx.waker()))?;
            }
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // After an error, someone else has reaped the child, and its id may be another's.
        if let Ok(None) = self.try_wait()
            && let Some((mut std, _)) = self.running.take()
        {
            if self.kill_on_drop {
                let _ = std.kill();
            }
            sys::reap_later(std);
        }
    }
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}
