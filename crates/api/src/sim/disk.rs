//! The disk of a simulated host.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

/// A host's disk: a real folder, in which a loss of power takes what was not synced.
///
/// Any code can use the folder: our `fs`, the standard library's, raw system calls, `mmap` or a C library.
/// Clones refer to the same disk. [`Host::disk`](super::Host::disk) says what it needs.
///
/// # Examples
///
/// ```no_run
/// use filch::sim::{self, Host};
///
/// let found = sim::explore(0..100, || async {
///     let host = Host::start("db", || async {});
///     let file = host.disk().path().join("settings");
///     std::fs::write(&file, "never synced").unwrap();
///     host.power_off();
///     assert_eq!(std::fs::read(file).unwrap(), b"never synced");
/// });
/// assert!(found.is_err());
/// ```
#[derive(Clone)]
pub struct Disk(pub(super) filch_sim::Disk);

impl Disk {
    /// The folder. It is empty at the start of each run, outlives restarts, and is removed at the end.
    ///
    /// It acts as a file system of its own: nothing can be renamed or linked into it or out of it.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Sets how long each change and each sync takes from now on. The seed draws a time for each.
    ///
    /// By default that is between 10 and 100 µs in a thread or a blocking job, and no time in a task. After this
    /// call it takes time in a task too, and no other task runs meanwhile.
    ///
    /// # Panics
    ///
    /// If the range ends before it starts.
    #[track_caller]
    pub fn set_latency(&self, latency: Range<Duration>) {
        assert!(
            latency.start <= latency.end,
            "the latency {latency:?} ends before it starts"
        );
        self.0.set_latency(latency);
    }

    /// Sets the share of reads, changes and syncs that fail with `EIO` and do nothing. By default none does.
    ///
    /// # Panics
    ///
    /// Unless `share` is from 0 to 1.
    #[track_caller]
    pub fn set_error_rate(&self, share: f64) {
        assert!(
            (0.0..=1.0).contains(&share),
            "the share of calls that fail must be from 0 to 1, but is {share}"
        );
        self.0.set_error_rate(share);
    }

    /// Sets the most that the lengths of its files may add up to, in bytes. A call that would make one longer than
    /// that allows fails with `StorageFull`. The default is 1 GiB.
    pub fn set_capacity(&self, bytes: u64) {
        self.0.set_capacity(bytes);
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
