//! Accepting connections, and keeping each within its limits.

use std::fs::{self, DirBuilder};
use std::io::{self, BufWriter, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{process, thread};

use filch_scheduler::PerProcess;

use super::protocol::{ACCEPTED, END, GREETING, LONGEST_REQUEST, REFUSED, Request};
use super::{address, answer, peer};

/// Each has a thread, and may have a dump in memory.
const MOST_CLIENTS: usize = 8;
/// How long a client has to send its request.
const TIME_TO_ASK: Duration = Duration::from_secs(5);
/// How long in all a client may keep us waiting to send more of its answer.
const TIME_TO_READ: Duration = Duration::from_secs(30);
/// How long the listener rests after a failure, such as when the process is out of descriptors.
const REST: Duration = Duration::from_millis(100);

/// What to remove at exit. A forked child has none until it listens itself.
static SOCKET: PerProcess<OnceLock<PathBuf>> = PerProcess::new();

pub(super) fn start() -> io::Result<()> {
    extern "C" fn remove_socket() {
        SOCKET.get().get().map(fs::remove_file);
    }

    let folder = std::path::absolute(address::folder())?;
    let path = address::socket(&folder, process::id());
    let at_path = |error: io::Error| io::Error::new(error.kind(), format!("{path:?}: {error}"));
    match DirBuilder::new().mode(0o700).create(&folder) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(at_path(error)),
        _ => address::check_private(&folder)?,
    }
    let listener = bind(&path).map_err(at_path)?;
    let descriptor = listener.as_raw_fd();
    let started =
        (thread::Builder::new().name("filch-attach".into())).spawn(move || accept_all(&listener));
    started.inspect_err(|_| _ = fs::remove_file(&path))?;
    _ = SOCKET.get().set(path);
    close_in_forked_children(descriptor);
    filch_scheduler::at_exit(remove_socket);
    Ok(())
}

/// A child that outlived us would otherwise keep our socket accepting connections that nobody answers.
fn close_in_forked_children(listener: i32) {
    /// Ordering: none; a child has one thread, and inherits the latest value.
    static LISTENER: AtomicI32 = AtomicI32::new(-1);

    extern "C" fn close_listener() {
        let listener = LISTENER.swap(-1, Relaxed);
        if listener >= 0 {
            // SAFETY: its owner is a thread that never closes it, and that a child does not have.
            unsafe { libc::close(listener) };
        }
    }

    LISTENER.store(listener, Relaxed);
    // SAFETY: the handler makes only a call that is allowed after a fork. Having it several times does no harm.
    unsafe { libc::pthread_atfork(None, None, Some(close_listener)) };
}

/// Takes the place of a socket that an earlier process with our id has left. One that still answers is that of
/// a process in another container.
fn bind(path: &Path) -> io::Result<UnixListener> {
    if UnixStream::connect(path).is_err() {
        _ = fs::remove_file(path);
    }
    UnixListener::bind(path)
}

fn accept_all(listener: &UnixListener) {
    block_sigpipe();
    // Each client's thread has a clone.
    let clients = Arc::new(());
    loop {
        let Ok((mut stream, _)) = listener.accept() else {
            thread::sleep(REST);
            continue;
        };
        // These few bytes fit a new socket's buffer, so no client can make this wait.
        _ = writeln!(stream, "{GREETING}");
        if peer::user(stream.as_raw_fd()) != Some(address::own_user()) {
            _ = refuse(&stream, "only the user that the process runs as may attach");
        } else if Arc::strong_count(&clients) > MOST_CLIENTS {
            _ = refuse(
                &stream,
                &format!("it is serving {MOST_CLIENTS} other requests. Try again"),
            );
        } else {
            let counted = clients.clone();
            _ = thread::Builder::new()
                .name("filch-attached".into())
                .spawn(move || {
                    _ = serve(&stream);
                    // Closing is not enough, since a child that was forked meanwhile has the connection too.
                    _ = stream.shutdown(Shutdown::Both);
                    drop(counted);
                });
        }
    }
}

/// A write to a client that has gone must not end a program that has not ignored the signal. The threads that this
/// one starts inherit the setting.
fn block_sigpipe() {
    // SAFETY: the set is initialised before it is used, and the pointers are to it or null.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
}

fn serve(stream: &UnixStream) -> io::Result<()> {
    let request = match read_request(stream) {
        Ok(request) => request,
        Err(reason) => return refuse(stream, &reason),
    };
    let mut out = BufWriter::new(Impatient {
        stream,
        left: TIME_TO_READ,
    });
    writeln!(out, "{ACCEPTED}")?;
    out.flush()?;
    answer::write(request, &mut out, |time| wait_while_connected(stream, time))?;
    out.write_all(&[END])?;
    out.flush()
}

fn refuse(mut stream: &UnixStream, reason: &str) -> io::Result<()> {
    stream.write_all(format!("{REFUSED}{reason}\n").as_bytes())
}

fn read_request(stream: &UnixStream) -> Result<Request, String> {
    let (deadline, mut buffer, mut len) = (Instant::now() + TIME_TO_ASK, [0; LONGEST_REQUEST], 0);
    loop {
        if let Some(end) = buffer[..len].iter().position(|&byte| byte == b'\n') {
            return String::from_utf8_lossy(&buffer[..end]).parse();
        }
        if len == LONGEST_REQUEST {
            return Err(format!(
                "a request may have at most {LONGEST_REQUEST} bytes"
            ));
        }
        match read_until(stream, deadline, &mut buffer[len..]) {
            Ok(Some(read @ 1..)) => len += read,
            _ => {
                return Err(format!(
                    "a request must be one whole line, sent within {TIME_TO_ASK:?}"
                ));
            }
        }
    }
}

/// Sleeps for `time`. It fails as soon as the client hangs up, or says anything more.
fn wait_while_connected(stream: &UnixStream, time: Duration) -> io::Result<()> {
    match read_until(stream, Instant::now() + time, &mut [0])? {
        None => Ok(()),
        Some(_) => Err(io::ErrorKind::ConnectionAborted.into()),
    }
}

/// `None` if nothing has come by the deadline.
fn read_until(
    mut stream: &UnixStream,
    deadline: Instant,
    buffer: &mut [u8],
) -> io::Result<Option<usize>> {
    use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
    while let Some(left) = deadline
        .checked_duration_since(Instant::now())
        .filter(|left| !left.is_zero())
    {
        stream.set_read_timeout(Some(left))?;
        match stream.read(buffer) {
            Err(error) if matches!(error.kind(), Interrupted | TimedOut | WouldBlock) => {}
            result => return result.map(Some),
        }
    }
    Ok(None)
}

/// Writes that fail once they have taken too long in all.
struct Impatient<'a> {
    stream: &'a UnixStream,
    left: Duration,
}

impl Write for Impatient<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A time-out of zero is refused, which ends the answer.
        self.stream.set_write_timeout(Some(self.left))?;
        let start = Instant::now();
        // The kernel starts the time-out afresh for each buffer that one call fills.
        let written = self.stream.write(&bytes[..bytes.len().min(16 << 10)]);
        self.left = self.left.saturating_sub(start.elapsed());
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
