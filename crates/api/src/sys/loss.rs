//! Errors that cost bytes which a write had already accepted, and who has been told of them.
//!
//! Three kinds of caller each need to know, and each is told once: whoever calls next, whoever next
//! flushes, and whoever next syncs. A logger that shrugs off a failed write is then not told by
//! `flush` or `sync_all` that all is well, and the file works again when the disk has room.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use parking_lot::Mutex;

/// One handle's view of a file's losses. A clone hears of the same ones, and keeps its own record of
/// which it has reported.
#[derive(Clone, Debug, Default)]
pub(crate) struct Losses {
    log: LossLog,
    /// The numbers of the latest loss that any call, a flush and a sync have reported.
    reported: u64,
    reported_by_flush: u64,
    reported_by_sync: u64,
    /// The latest flush found that the stream has no reader, and nothing has been written since.
    is_broken: bool,
}

/// Where the thread that meets a loss records it: the latest, and its number from 1.
#[derive(Clone, Debug, Default)]
pub(crate) struct LossLog(Arc<Mutex<Option<(u64, io::Error)>>>);

impl Losses {
    pub(crate) fn log(&self) -> &LossLog {
        &self.log
    }

    /// Whether the next call has a loss to report.
    pub(crate) fn has_unreported(&self) -> bool {
        (self.log.0.lock().as_ref()).is_some_and(|(number, _)| *number > self.reported)
    }

    pub(crate) fn report_to_write(&mut self) -> io::Result<()> {
        self.is_broken = false;
        self.report_after(self.reported)
    }

    pub(crate) fn report_to_flush(&mut self) -> io::Result<()> {
        // A reader that has gone is no passing error, so asking again gets the same answer.
        let known = self.reported_by_flush - u64::from(self.is_broken);
        self.report_after(known).inspect_err(|error| {
            self.reported_by_flush = self.reported;
            self.is_broken = error.kind() == ErrorKind::BrokenPipe;
        })
    }

    pub(crate) fn report_to_sync(&mut self) -> io::Result<()> {
        self.report_after(self.reported_by_sync)
            .inspect_err(|_| self.reported_by_sync = self.reported)
    }

    fn report_after(&mut self, known: u64) -> io::Result<()> {
        match &*self.log.0.lock() {
            Some((number, error)) if *number > known => {
                self.reported = *number;
                Err(match error.raw_os_error() {
                    Some(code) => io::Error::from_raw_os_error(code),
                    None => io::Error::new(error.kind(), error.to_string()),
                })
            }
            _ => Ok(()),
        }
    }
}

impl LossLog {
    /// A number that the handles of one file share, and no others while this lives.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn record(&self, error: io::Error) {
        let mut latest = self.0.lock();
        let number = latest.as_ref().map_or(1, |(number, _)| number + 1);
        *latest = Some((number, error));
    }
}

/// Whether a sync that failed so may have lost bytes, and was not merely refused. Systems have many
/// codes for a refusal, and few for a loss.
pub(crate) fn means_loss(error: &io::Error) -> bool {
    use ErrorKind::{
        ConnectionAborted, ConnectionReset, FileTooLarge, HostUnreachable, NotConnected,
        OutOfMemory, QuotaExceeded, ReadOnlyFilesystem, StaleNetworkFileHandle, StorageFull,
        TimedOut,
    };
    #[cfg(unix)]
    let device_failures = [libc::EIO, libc::ENXIO];
    // ERROR_CRC, _WRITE_FAULT, _GEN_FAILURE, _UNEXP_NET_ERR, _NETNAME_DELETED and _IO_DEVICE.
    #[cfg(windows)]
    let device_failures = [23, 29, 31, 59, 64, 1117];
    match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge | OutOfMemory | ReadOnlyFilesystem => true,
        StaleNetworkFileHandle | NotConnected | HostUnreachable => true,
        ConnectionAborted | ConnectionReset | TimedOut => true,
        _ => (error.raw_os_error()).is_some_and(|code| device_failures.contains(&code)),
    }
}
