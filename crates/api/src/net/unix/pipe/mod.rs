//! Unix pipes, both anonymous ones and FIFOs, which have a path.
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
pub fn pipe() -> io::Result<(Sender, Receiver)> {
    let (reader, writer) = io::pipe()?;
    Ok((
        Sender::from_owned_fd_unchecked(writer.into())?,
        Receiver::from_owned_fd_unchecked(reader.into())?,
    ))
}

/// Opens one end of a FIFO that exists already. Opening never waits for the other end.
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
