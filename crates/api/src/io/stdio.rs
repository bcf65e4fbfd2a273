//! The standard streams of the process.

use std::fmt;
use std::io::{self, IoSlice};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::sys::os_handle::borrow_os_handle;
use crate::sys::spool::Sink;
use crate::sys::stdin_reader::StdinReader;
use crate::sys::write_behind::{DEFAULT_MAX_BUF_SIZE, WriteBehind};

/// Returns a handle on standard input.
///
/// ```no_run
/// use filch::io::{AsyncBufReadExt, BufReader, stdin};
///
/// # filch::block_on(async {
/// let mut lines = BufReader::new(stdin()).lines();
/// while let Some(line) = lines.next_line().await? {
///     println!("{}", line.to_uppercase());
/// }
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub fn stdin() -> Stdin {
    Stdin {
        std: io::stdin(),
        reader: StdinReader::new(),
    }
}

/// Standard input, from [`stdin`].
///
/// It is read by a thread that belongs to no runtime, so a read that nobody awaits any more holds up
/// neither a runtime's shutdown nor the exit of the process. On a paused clock a read is a blocking job
/// instead, for which the clock and the shutdown wait. In a simulation, reads fail with
/// [`Unsupported`](io::ErrorKind::Unsupported).
///
/// # Cancel safety
///
/// Dropping a `read` loses nothing: what it would have returned goes to the next read on any `Stdin`.
/// A read of [`std::io::stdin`] waits behind it, and does not get those bytes.
pub struct Stdin {
    std: io::Stdin,
    reader: StdinReader,
}

impl AsyncRead for Stdin {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.get_mut().reader.poll_read(cx, buf)
    }
}

/// Implements what all three streams have.
macro_rules! standard_stream {
    ($stream:ident) => {
        borrow_os_handle!($stream, |stream| stream.std);

        impl fmt::Debug for $stream {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($stream)).finish_non_exhaustive()
            }
        }
    };
}

standard_stream!(Stdin);

/// Defines an output stream and its function, both named as in `std::io`.
macro_rules! output_stream {
    ($stream:ident, $function:ident, $name:literal) => {
        #[doc = concat!("Returns a handle on ", $name, ".")]
        ///
        /// ```
        /// use filch::io::AsyncWriteExt;
        ///
        /// # filch::block_on(async {
        #[doc = concat!("let mut output = filch::io::", stringify!($function), "();")]
        /// output.write_all(b"hello\n").await?;
        /// output.flush().await?;
        /// # std::io::Result::Ok(()) }).unwrap();
        /// ```
        pub fn $function() -> $stream {
            $stream {
                std: io::$function(),
                writer: WriteBehind::to_standard_stream(Sink::$stream),
            }
        }

        #[doc = concat!("The ", $name, " stream, from [`", stringify!($function), "`].")]
        ///
        /// A write returns once its bytes are copied. A thread that belongs to no runtime does the writes
        /// of all handles in the order in which they were accepted, and those of standard output and
        /// standard error in one order if they lead to the same place. Up to 512 KiB gather behind the
        /// write that is under way, so `flush` before `println!` or a child process writes there too.
        /// On a paused clock a write is a blocking job instead, for which the clock and the shutdown wait.
        ///
        /// Dropping a handle blocks until its bytes have been written, unless the stream is a pipe
        /// or terminal that is full. Then they stay queued, and a program that returns from `main` waits
        /// for them however long it takes. After a shutdown with a time limit, or a call of
        /// [`exit`](std::process::exit) while the runtime is running, the process waits only until the
        /// reader has taken nothing for ten seconds.
        ///
        /// Like `println!`, that thread holds the standard library's lock on the stream while it writes.
        /// Do not hold that lock yourself meanwhile: drop gives up on it after a second. A child that is
        /// forked during a write, and does not exec, finds the stream locked for good.
        ///
        /// If bytes cannot be written, the handle's next call fails, and so does its first `flush` or
        /// `shutdown`. The writes that it had gathered behind them are dropped. If the handle is gone,
        /// the next one that is used reports it.
        ///
        /// # Cancel safety
        ///
        /// A `write` that is dropped before it returns has written nothing, and a dropped `flush`
        /// loses nothing.
        pub struct $stream {
            std: io::$stream,
            writer: WriteBehind,
        }

        impl AsyncWrite for $stream {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                let (writer, bufs) = (&mut self.get_mut().writer, [IoSlice::new(buf)]);
                writer.poll_write(cx, &bufs, DEFAULT_MAX_BUF_SIZE)
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.get_mut().writer.poll_flush(cx)
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_flush(cx)
            }
        }

        // No user code runs while a write is half queued.
        impl UnwindSafe for $stream {}
        impl RefUnwindSafe for $stream {}

        standard_stream!($stream);
    };
}

output_stream!(Stdout, stdout, "standard output");
output_stream!(Stderr, stderr, "standard error");
