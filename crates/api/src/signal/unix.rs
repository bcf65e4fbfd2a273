//! Streams of Unix signals.
//!
//! Call [`signal`] with a [`SignalKind`] early in the program, since a signal that comes before
//! that has its default action. Then await [`Signal::recv`], as a rule in one branch of a
//! `select!`.

use std::ffi::c_int;
use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use crate::sys::signal::handler::Subscription;

/// The deliveries of one kind of signal, from [`signal`].
///
/// Every stream of a kind hears of every delivery, but those that come between two receives count
/// as one.
#[derive(Debug)]
#[must_use = "streams do nothing unless polled"]
pub struct Signal(Subscription);

/// Listens for signals of one kind from this call on. Their default action is gone for good.
///
/// In a simulation, the stream hears only the signals that the test sends to its host.
///
/// On a runtime of one thread that has had a listener before, the stream also hears of a signal that
/// came so shortly before this call that the runtime has not noticed it yet.
///
/// # Errors
///
/// Of kind [`Other`](io::ErrorKind::Other) for a number that is no signal, and for `SIGKILL`,
/// `SIGSTOP`, `SIGILL`, `SIGFPE` and `SIGSEGV`. It also fails if the handler cannot be installed.
///
/// ```
/// use filch::signal::unix::{SignalKind, signal};
///
/// let mut hangups = signal(SignalKind::hangup())?;
/// let command = format!("kill -HUP {}", std::process::id());
/// std::process::Command::new("sh").args(["-c", &command]).status()?;
/// assert_eq!(filch::block_on(hangups.recv()), Some(()));
/// # std::io::Result::Ok(())
/// ```
pub fn signal(kind: SignalKind) -> io::Result<Signal> {
    Subscription::new(kind.0).map(Signal)
}

impl Signal {
    /// Waits for a delivery that has not been received yet. The result is never `None`.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses no signal.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::process::Command;
    /// use filch::signal::unix::{SignalKind, signal};
    ///
    /// # filch::block_on(async {
    /// let mut reloads = signal(SignalKind::hangup())?;
    /// let mut stops = signal(SignalKind::terminate())?;
    /// let command = format!("kill -TERM {}", std::process::id());
    /// Command::new("sh").args(["-c", &command]).status().await?;
    ///
    /// let next_step = filch::select! {
    ///     _ = reloads.recv() => "reload",
    ///     _ = stops.recv() => "stop",
    /// };
    /// assert_eq!(next_step, "stop");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn recv(&mut self) -> Option<()> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    /// Polls for a delivery. Only the latest caller is woken.
    ///
    /// # Panics
    /// In a forked child, if it cannot listen there, for a reason for which [`signal`] would fail.
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        self.0.poll(cx).map(Some)
    }
}

/// A signal's number.
///
/// ```
/// use filch::signal::unix::SignalKind;
///
/// assert_eq!(SignalKind::from_raw(15), SignalKind::terminate());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SignalKind(c_int);

macro_rules! kinds {
    ($($(#[$cfg:meta])? $name:ident = $number:ident: $meaning:literal,)*) => {$(
        #[doc = concat!("`", stringify!($number), "`: ", $meaning, ".")]
        $(#[$cfg])?
        pub const fn $name() -> SignalKind {
            SignalKind(libc::$number)
        }
    )*};
}

impl SignalKind {
    /// The signal with this number.
    pub const fn from_raw(signum: c_int) -> SignalKind {
        SignalKind(signum)
    }

    /// The signal's number.
    pub const fn as_raw_value(&self) -> c_int {
        self.0
    }

    kinds! {
        alarm = SIGALRM: "a timer of the OS has run out",
        child = SIGCHLD: "a child process has ended, stopped or continued",
        hangup = SIGHUP: "the terminal is gone, or a daemon is asked to reload",
        #[cfg(any(
            target_vendor = "apple",
            target_os = "dragonfly",
            target_os = "freebsd",
            target_os = "netbsd",
            target_os = "openbsd",
            target_os = "illumos"
        ))]
        info = SIGINFO: "the user asks for a status report",
        interrupt = SIGINT: "Ctrl-C",
        io = SIGIO: "a descriptor has become ready",
        pipe = SIGPIPE: "a write found no reader",
        quit = SIGQUIT: "the user asks for an exit with a core dump",
        terminate = SIGTERM: "a request to shut down",
        user_defined1 = SIGUSR1: "whatever the program wants it to mean",
        user_defined2 = SIGUSR2: "whatever the program wants it to mean",
        window_change = SIGWINCH: "the terminal's size has changed",
    }
}

impl From<c_int> for SignalKind {
    fn from(signum: c_int) -> SignalKind {
        SignalKind(signum)
    }
}

impl From<SignalKind> for c_int {
    fn from(kind: SignalKind) -> c_int {
        kind.0
    }
}
