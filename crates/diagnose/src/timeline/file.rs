//! Saving a timeline to its file.
//!
//! A child process inherits `FILCH_TRACE`. So the first process to use a path keeps that file open and locked
//! until it ends, and any other puts its own id into the name.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process;

use filch_scheduler::PerProcess;
use filch_scheduler::timeline::Timeline;
use parking_lot::Mutex;

static CLAIMS: PerProcess<Mutex<HashMap<PathBuf, Claim>>> = PerProcess::new();

/// This process's use of one path.
struct Claim {
    /// The name of its first file.
    first: PathBuf,
    /// How many names it has reserved.
    count: u64,
    _locked: Option<File>,
}

pub(super) struct TraceFile {
    /// Locked while the file is written.
    path: Mutex<PathBuf>,
    /// A forked child leaves the file alone.
    process: u32,
}

impl TraceFile {
    /// The first of a process is `path` itself, such as `trace.json`. The next is `trace.2.json`.
    pub(super) fn reserve(path: PathBuf) -> io::Result<Self> {
        let mut claims = CLAIMS.get().lock();
        let claim = match claims.entry(path.clone()) {
            Entry::Occupied(claim) => claim.into_mut(),
            Entry::Vacant(none) => none.insert(Claim::new(&writable(&path)?)),
        };
        let path = match claim.count {
            0 => claim.first.clone(),
            count => numbered(&claim.first, count + 1),
        };
        // An earlier run's file stays until there is something to put in its place.
        let path = Mutex::new(writable(&path)?);
        claim.count += 1;
        Ok(Self {
            path,
            process: process::id(),
        })
    }

    /// Writes the file. A failure goes to stderr, since nobody is there to take it.
    pub(super) fn save(&self, timeline: &Timeline) {
        if self.process == process::id()
            && let Err(error) = self.write(timeline)
        {
            _ = writeln!(io::stderr(), "filch: {error}");
        }
    }

    pub(super) fn write(&self, timeline: &Timeline) -> io::Result<PathBuf> {
        let path = self.path.lock();
        let written = File::create(&*path).and_then(|mut out| super::write(timeline, &mut out));
        written.map_err(|error| cannot_write(&path, &error))?;
        Ok(path.clone())
    }
}

impl Claim {
    fn new(path: &Path) -> Self {
        // Any number of processes can write to a terminal or a pipe.
        let is_file = path.metadata().map_or(true, |found| found.is_file());
        let (first, locked) = match is_file.then(|| lock(path)) {
            Some(Err(Taken)) => (numbered(path, format_args!("pid{}", process::id())), None),
            locked => (path.to_owned(), locked.and_then(Result::ok).flatten()),
        };
        Self {
            first,
            count: 0,
            _locked: locked,
        }
    }
}

/// Another process has the file.
#[allow(dead_code, reason = "some systems cannot tell")]
struct Taken;

/// Opens the file in a way that shows to other processes until it is closed, if the system has one.
fn lock(path: &Path) -> Result<Option<File>, Taken> {
    let mut options = File::options();
    options.append(true).create(true);
    #[cfg(windows)]
    {
        const ERROR_SHARING_VIOLATION: i32 = 32;
        let alone =
            std::os::windows::fs::OpenOptionsExt::share_mode(&mut options.clone(), 0).open(path);
        if alone.is_err_and(|error| error.raw_os_error() == Some(ERROR_SHARING_VIOLATION)) {
            return Err(Taken);
        }
    }
    let file = options.open(path).ok();
    #[cfg(all(unix, not(any(target_os = "solaris", miri))))]
    if let Some(descriptor) = file.as_ref().map(std::os::fd::AsRawFd::as_raw_fd)
        // SAFETY: the descriptor is open, and the call takes no pointer.
        && unsafe { libc::flock(descriptor, libc::LOCK_EX | libc::LOCK_NB) } != 0
        && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock
    {
        return Err(Taken);
    }
    Ok(file)
}

/// `trace.2.json` for `trace.json` and 2.
fn numbered(path: &Path, number: impl std::fmt::Display) -> PathBuf {
    let mut extension = OsString::from(number.to_string());
    extension.extend(
        path.extension()
            .into_iter()
            .flat_map(|old| [".".as_ref(), old]),
    );
    path.with_extension(extension)
}

/// Fails if a timeline could not be saved at `path`. It leaves no file behind, and changes none.
pub fn check_path(path: &Path) -> io::Result<()> {
    let _no_other_is_made = CLAIMS.get().lock();
    writable(path).map(drop)
}

/// `path` made absolute, if a file can be written there.
fn writable(path: &Path) -> io::Result<PathBuf> {
    let checked = match File::create_new(path).map(drop) {
        Ok(()) => std::fs::remove_file(path),
        Err(_) if path.exists() => File::options().append(true).open(path).map(drop),
        Err(error) => Err(error),
    };
    (checked.and_then(|()| std::path::absolute(path))).map_err(|error| cannot_write(path, &error))
}

fn cannot_write(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot write FILCH_TRACE's file {path:?}: {error}"),
    )
}
