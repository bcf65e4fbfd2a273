//! Saving a timeline to its file.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process;

use parking_lot::Mutex;

use filch_scheduler::timeline::Timeline;

/// How many names this process has reserved.
static COUNT: Mutex<u64> = Mutex::new(0);

pub(super) struct TraceFile {
    /// Locked while the file is written.
    path: Mutex<PathBuf>,
    /// A forked child leaves the file alone.
    process: u32,
}

impl TraceFile {
    /// The first of a process is `path` itself, such as `trace.json`. The next is `trace.2.json`.
    pub(super) fn reserve(mut path: PathBuf) -> io::Result<Self> {
        let mut count = COUNT.lock();
        if *count > 0 {
            let mut extension = std::ffi::OsString::from((*count + 1).to_string());
            extension.extend(
                path.extension()
                    .into_iter()
                    .flat_map(|old| [".".as_ref(), old]),
            );
            path.set_extension(extension);
        }
        // An earlier run's file stays until there is something to put in its place.
        let path = Mutex::new(writable(&path)?);
        *count += 1;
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

/// Fails if a timeline could not be saved at `path`. It leaves no file behind, and changes none.
pub fn check_path(path: &Path) -> io::Result<()> {
    let _no_other_is_made = COUNT.lock();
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
