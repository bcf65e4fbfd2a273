//! The signal that asks for dumps. A thread of its own answers, so that it needs no worker.

use std::io::{self, Read, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use filch_scheduler::Runtime;

use crate::Dump;

/// How long the tasks of each runtime have to give their stacks.
const TIME_FOR_STACKS: Duration = Duration::from_secs(2);

/// The signals that it may be, without `SIG`.
pub(crate) const DUMP_SIGNALS: [(&str, i32); 6] = [
    ("USR1", libc::SIGUSR1),
    ("USR2", libc::SIGUSR2),
    ("QUIT", libc::SIGQUIT),
    ("HUP", libc::SIGHUP),
    ("INT", libc::SIGINT),
    ("TERM", libc::SIGTERM),
];

static LISTENERS: Mutex<Vec<Listener>> = Mutex::new(Vec::new());
/// The signals that have a thread, each with its process.
static WATCHED: Mutex<Vec<(i32, u32)>> = Mutex::new(Vec::new());

#[derive(Clone)]
struct Listener {
    /// Its signal and process.
    key: (i32, u32),
    runtime: Weak<Runtime>,
}

/// Has `signal` save the timeline of `runtime` and print a dump of it, for as long as the runtime lasts.
pub(crate) fn dump_on(signal: i32, runtime: &Arc<Runtime>) -> io::Result<()> {
    let (mut watched, key) = (WATCHED.lock(), (signal, std::process::id()));
    if !watched.contains(&key) {
        watch(signal)?;
        watched.push(key);
    }
    let mut listeners = LISTENERS.lock();
    listeners.retain(|listener| listener.runtime.strong_count() > 0);
    let runtime = Arc::downgrade(runtime);
    listeners.push(Listener { key, runtime });
    Ok(())
}

fn answer(runtime: &Runtime) {
    // First, so that the dump's own polls are not in it.
    runtime
        .timeline()
        .into_iter()
        .for_each(|timeline| timeline.save());
    // Not `eprintln!`, which panics if stderr is closed.
    _ = io::stderr().write_all(format!("filch: {}\n", report(runtime)).as_bytes());
}

/// The dump that somebody outside the process gets.
pub(crate) fn dump(runtime: &Runtime) -> Dump {
    Dump::with_any_stacks(runtime, Runtime::census, TIME_FOR_STACKS)
}

/// The text of that dump, under a heading.
pub(crate) fn report(runtime: &Runtime) -> String {
    let note = match cfg!(feature = "stacks") {
        true => "",
        false => "Stacks need the cargo feature `stacks`.\n",
    };
    format!("dump of {}:\n{}\n{note}", title(runtime), dump(runtime))
}

/// `runtime 1 "name"`.
pub(crate) fn title(runtime: &Runtime) -> String {
    let name = runtime.name().map(|name| format!(" {name:?}"));
    format!("runtime {}{}", runtime.id(), name.unwrap_or_default())
}

fn watch(signal: i32) -> io::Result<()> {
    let (mut rung, bell) = UnixStream::pair()?;
    bell.set_nonblocking(true)?;
    std::thread::Builder::new()
        .name("filch-dump".into())
        .spawn(move || {
            while rung.read_exact(&mut [0]).is_ok() {
                let listeners = LISTENERS.lock().clone();
                for listener in listeners
                    .iter()
                    .filter(|listener| listener.key == (signal, std::process::id()))
                {
                    if let Some(runtime) = listener.runtime.upgrade() {
                        answer(&runtime);
                    }
                }
            }
        })?;
    let (bell, owner) = (bell.into_raw_fd(), std::process::id());
    let ring = move || {
        // In a forked child the socket is the parent's.
        if std::process::id() == owner {
            // SAFETY: the buffer holds one byte, and the descriptor is never closed.
            unsafe { libc::write(bell, [0u8].as_ptr().cast(), 1) };
        }
    };
    // SAFETY: `getpid` and `write` are safe in a signal handler.
    unsafe { signal_hook_registry::register(signal, ring) }.map(drop)
}
