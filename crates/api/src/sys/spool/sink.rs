//! What a spool writes to, how writes may be joined and split there, and how to tell that a stream is full.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use filch_driver::Direction;

use super::Key;
use crate::sys::detached::{PerProcess, lock};
use crate::sys::inode::{Inode, Kind, OpenFlags};
use crate::sys::loss::LossLog;
use crate::sys::try_later::{self, OsHandle};

/// A pipe is written in pieces of this size, so that a slow reader can be told from none.
const PIPE_PIECE: usize = 16 << 10;

/// The longest write to a pipe that another process cannot cut into.
const PIPE_BUF: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

/// The most that is joined into one write to a file. A longer one saves nothing more.
const FILE_BATCH: usize = 256 << 10;

#[derive(Clone)]
pub(crate) enum Sink {
    Stdout,
    Stderr,
    File(Arc<File>),
}

/// A sink, with what is known about it.
#[derive(Clone)]
pub(crate) struct Target {
    pub(super) sink: Sink,
    pub(super) key: Key,
    /// Its writes are done by stream threads.
    pub(super) is_stream: bool,
    /// It has a reader, who may stop.
    pub(super) can_fill: bool,
    /// It has a server, which may stop.
    pub(super) may_be_remote: bool,
    /// The bytes of a write must be aligned in memory.
    pub(super) is_direct: bool,
    /// Whether a handle may have more than one write under way.
    pub(super) may_gather: bool,
    /// The most bytes that several writes may be joined to. It is zero where each may be a message or a command.
    pub(super) batch_limit: usize,
    piece: usize,
}

impl Target {
    /// `losses` are those that the file shares with its clones.
    pub(crate) fn file(
        file: Arc<File>,
        inode: &Inode,
        flags: OpenFlags,
        is_stream: bool,
        losses: &LossLog,
    ) -> Self {
        let key = match (inode.contents(), inode.id) {
            // Direct writes are worth doing side by side.
            (Some(id), _) if !is_stream && !flags.is_direct => Key::File(id),
            // Unrelated streams of other kinds may share an inode, as those of `/dev/ptmx` do.
            (_, Some(id)) if inode.kind == Kind::Pipe => Key::Stream(id),
            _ => Key::Clones(losses.address()),
        };
        Self {
            is_stream,
            can_fill: is_stream,
            is_direct: flags.is_direct && !is_stream,
            ..Self::new(Sink::File(file), key, inode, flags)
        }
    }

    /// Standard output and standard error keep one order if they lead to the same place.
    pub(crate) fn standard(sink: Sink) -> Self {
        let (stdout, stderr) = (io::stdout(), io::stderr());
        let (inode, flags, own_key) = match sink {
            Sink::Stdout => (Inode::of(&stdout), OpenFlags::of(&stdout), Key::Stdout),
            _ => (Inode::of(&stderr), OpenFlags::of(&stderr), Key::Stderr),
        };
        let key = (inode.contents().map(Key::File)).or(inode.id.map(Key::Stream));
        Self::new(sink, key.unwrap_or(own_key), &inode, flags)
    }

    fn new(sink: Sink, key: Key, inode: &Inode, flags: OpenFlags) -> Self {
        let (batch_limit, piece) = match inode.kind {
            Kind::Regular if inode.is_stored => (FILE_BATCH, usize::MAX),
            Kind::MemoryDevice => (FILE_BATCH, usize::MAX),
            Kind::Pipe => (PIPE_BUF, PIPE_PIECE),
            _ => (0, usize::MAX),
        };
        // Without the file's identity, other handles on it would overtake what has gathered.
        let is_ordered = inode.id.is_some() || !matches!(sink, Sink::File(_));
        Self {
            sink,
            key,
            is_stream: true,
            can_fill: inode.contents().is_none(),
            may_be_remote: inode.may_be_remote,
            is_direct: false,
            may_gather: is_ordered && !flags.is_direct && !flags.is_synced,
            batch_limit,
            piece,
        }
    }

    /// Blocks until all is written, and calls `progress` on the way. A standard stream stays locked
    /// throughout, so that `println!` does not cut in.
    pub(super) fn write(&self, bytes: &[u8], progress: impl Fn()) -> io::Result<()> {
        let pieces = bytes.chunks(self.piece).inspect(|_| progress());
        match &self.sink {
            Sink::Stdout => write_pieces(io::stdout().lock(), pieces),
            Sink::Stderr => write_pieces(io::stderr().lock(), pieces),
            Sink::File(file) => write_pieces(&**file, pieces),
        }
    }
}

impl Sink {
    /// Where a standard stream keeps the error of a handle that has gone, for the next that is used.
    pub(super) fn heir_to_failures(&self) -> Option<&'static Mutex<Option<io::Error>>> {
        static FAILURES: PerProcess<[Mutex<Option<io::Error>>; 2]> = PerProcess::new();
        match self {
            Sink::Stdout => Some(&FAILURES.get()[0]),
            Sink::Stderr => Some(&FAILURES.get()[1]),
            Sink::File(_) => None,
        }
    }

    pub(crate) fn take_orphaned_failure(&self) -> Option<io::Error> {
        lock(self.heir_to_failures()?).take()
    }

    pub(crate) fn leave_failure(&self, error: io::Error) {
        if let Some(heir) = self.heir_to_failures() {
            *lock(heir) = Some(error);
        }
    }

    /// Whether a write has to wait for the reader, given how long ours have been waited for. It does not block.
    pub(super) fn is_full(&self, busy_for: Duration) -> bool {
        match self {
            Sink::Stdout => is_full(&io::stdout(), busy_for),
            Sink::Stderr => is_full(&io::stderr(), busy_for),
            Sink::File(file) => is_full(&**file, busy_for),
        }
    }
}

fn write_pieces<'a>(
    mut sink: impl Write + OsHandle,
    mut pieces: impl Iterator<Item = &'a [u8]>,
) -> io::Result<()> {
    pieces.try_for_each(|piece| try_later::write_all(&mut sink, piece))?;
    try_later::persist(&mut sink, Direction::Write, Write::flush)
}

#[cfg(unix)]
fn is_full(stream: &impl OsHandle, busy_for: Duration) -> bool {
    /// A terminal claims to be full for as long as anybody is writing to it, us included. This is
    /// far longer than a write takes to one that has room.
    const TERMINAL_DOUBT: Duration = Duration::from_millis(20);
    /// A device may always claim to have room, and a socket may have room for less than a message.
    const CLAIM_DOUBT: Duration = Duration::from_secs(1);

    if try_later::is_ready(stream, Direction::Write) {
        return busy_for >= CLAIM_DOUBT
            && matches!(Inode::of(stream).kind, Kind::Socket | Kind::Other);
    }
    busy_for >= TERMINAL_DOUBT || matches!(Inode::of(stream).kind, Kind::Pipe | Kind::Socket)
}

/// Any question put to a Windows pipe waits behind a write that is stuck, so only time can tell.
#[cfg(windows)]
fn is_full(_: &impl OsHandle, busy_for: Duration) -> bool {
    busy_for >= Duration::from_millis(100)
}
