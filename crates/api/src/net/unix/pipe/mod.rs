//! Unix pipes, both anonymous ones and FIFOs, which have a path.
//!
//! Bytes go one way, from a [`Sender`] to a [`Receiver`]. Make both with [`pipe()`] to talk to a
//! child process. To meet an unrelated process at a FIFO, open one end with [`OpenOptions`].
//!
//! ```
//! use filch::io::{AsyncReadExt, AsyncWriteExt};
//! use filch::net::unix::pipe;
//!
//! # filch::block_on(async {
//! let (mut sender, mut receiver) = pipe::pipe()?;
//! sender.write_all(b"last words").await?;
//! drop(sender);
//!
//! let mut received = String::new();
//! receiver.read_to_string(&mut received).await?;
//! assert_eq!(received, "last words");
//! # std::io::Result::Ok(()) }).unwrap();
//! ```

mod end;
mod receiver;
mod sender;

use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::{fs, io};

use self::end::End;
pub use self::{receiver::Receiver, sender::Sender};

/// Makes an anonymous pipe. To give an end to a child process, convert it with `into_blocking_fd`.
///
/// # Examples
///
/// ```
/// use filch::io::AsyncReadExt;
/// use filch::net::unix::pipe;
/// use filch::process::Command;
///
/// # filch::block_on(async {
/// let (sender, mut receiver) = pipe::pipe()?;
/// let mut child = Command::new("echo").arg("piped").stdout(sender.into_blocking_fd()?).spawn()?;
///
/// let mut printed = String::new();
/// receiver.read_to_string(&mut printed).await?;
/// assert_eq!(printed, "piped\n");
/// child.wait().await?;
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub fn pipe() -> io::Result<(Sender, Receiver)> {
    let (reader, writer) = io::pipe()?;
    Ok((
        Sender::from_owned_fd_unchecked(writer.into())?,
        Receiver::from_owned_fd_unchecked(reader.into())?,
    ))
}

/// Opens one end of a FIFO that exists already. Opening never waits for the other end.
///
/// # Examples
///
/// ```
/// use filch::io::{AsyncReadExt, AsyncWriteExt};
/// use filch::net::unix::pipe::OpenOptions;
/// use filch::process::Command;
///
/// # filch::block_on(async {
/// # let temporary = tempfile::tempdir()?;
/// # let dir = temporary.path();
/// let fifo = dir.join("jobs");
/// Command::new("mkfifo").arg(&fifo).status().await?;
/// assert!(OpenOptions::new().open_sender(&fifo).is_err(), "nobody reads it yet");
///
/// let mut receiver = OpenOptions::new().open_receiver(&fifo)?;
/// let mut sender = OpenOptions::new().open_sender(&fifo)?;
/// sender.write_u32(17).await?;
/// assert_eq!(receiver.read_u32().await?, 17);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    read_write: bool,
    unchecked: bool,
}

impl OpenOptions {
    /// Options with everything off.
    pub fn new() -> OpenOptions {
        OpenOptions::default()
    }

    /// Opens the FIFO for both reading and writing, which only Linux defines. A sender then needs
    /// no receiver yet, and a receiver sees no end of the stream when the senders leave.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn read_write(&mut self, value: bool) -> &mut Self {
        self.read_write = value;
        self
    }

    /// Skips the check that the file is a FIFO.
    pub fn unchecked(&mut self, value: bool) -> &mut Self {
        self.unchecked = value;
        self
    }

    /// Opens the reading end. Another kind of file gives `InvalidInput`.
    pub fn open_receiver<P: AsRef<Path>>(&self, path: P) -> io::Result<Receiver> {
        Receiver::from_file_unchecked(self.open(path.as_ref(), End::Reading)?)
    }

    /// Opens the writing end. Another kind of file gives `InvalidInput`, and a FIFO that nobody has
    /// open for reading gives the OS error `ENXIO`.
    pub fn open_sender<P: AsRef<Path>>(&self, path: P) -> io::Result<Sender> {
        Sender::from_file_unchecked(self.open(path.as_ref(), End::Writing)?)
    }

    fn open(&self, path: &Path, end: End) -> io::Result<fs::File> {
        let file = fs::OpenOptions::new()
            .read(self.read_write || end == End::Reading)
            .write(self.read_write || end == End::Writing)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        if !self.unchecked {
            end.check(&file)?;
        }
        Ok(file)
    }
}
