//! An open file: the public face of [`FileState`].

use std::fmt;
use std::fs::{self, Metadata, Permissions};
use std::future::poll_fn;
use std::io::{self, IoSlice, SeekFrom};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::SystemTime;

use crate::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};
use filch_sync::{Mutex, oneshot};

use super::by_path::{Links, by_path};
use super::cached::Found;
use super::descriptor::Descriptor;
use super::file_state::FileState;
use super::halves::{Half, Halves};
use super::{FileTimes, OpenOptions};
use crate::sys::loss::{LossLog, means_loss};
use crate::sys::os_handle::borrow_os_handle;
use crate::sys::short_cuts::GiveWay;
use crate::sys::write_behind::DEFAULT_MAX_BUF_SIZE;
use crate::task::coop;

/// An open file, which is read, written and positioned through the traits of [`io`](crate::io).
///
/// Nothing is read ahead, and a read of a regular file fills its buffer unless the file ends.
/// The [module](super) says what a read costs. [`read_at`](super::FileExt::read_at) and
/// [`write_at`](super::FileExt::write_at) take `&self`, so many can run at once.
///
/// # `O_DIRECT`
///
/// On Linux, a file that was opened with this flag takes buffers at any address, and reads of any length
/// at any offset. The length and offset of a write must be multiples of the device's block size, or it
/// fails with [`InvalidInput`](io::ErrorKind::InvalidInput).
///
/// # Writes and their errors
///
/// A write returns as soon as its bytes have been copied to a queue. They are in the file after
/// `flush`, or once the `File` has been dropped: the drop blocks until the queue is written. For a
/// file on a network file system it blocks for at most 100 ms, and the writes then go on in the
/// background. Neither a runtime's shutdown nor the exit of the process discards them.
///
/// On Unix, up to 512 KiB can be queued while an earlier write is under way, unless the file is
/// open with `O_DIRECT` or `O_SYNC`. The writes of all handles on one file are done in the order in
/// which they were accepted, and before any later operation of this module that reads, describes,
/// copies or renames it. `O_DIRECT` handles keep only their own order. Anything else, such as
/// [`std::fs`] or another process, needs a `flush` first.
///
/// If a write fails, as on a full disk, the handle's writes that were queued behind it are
/// discarded, so that the file gets no hole. The handle's next write, `flush`, `shutdown` or sync
/// returns the error. Code that ignored it there still cannot take the file for complete: the first
/// `flush` or `shutdown` returns it in any case, and so does the first [`sync_all`](Self::sync_all)
/// or [`sync_data`](Self::sync_data). Later calls work again. Each clone of the handle reports the
/// error for itself. **Drop cannot report it**, so `flush` a file whose contents matter.
///
/// # Cancel safety
///
/// Operations take effect in the order in which they were started, whether or not their futures are
/// dropped. A dropped `read` or `write` has consumed or written nothing, and leaves the position
/// where it was. A dropped `seek` may still take effect.
///
/// # Pipes and terminals
///
/// These, sockets and most devices are streams: they have no position, and may keep a caller waiting
/// for ever. Writes to one are done by threads that belong to no runtime, and are waited for by drop and at
/// exit like those of `io::Stdout`. On a socket or a device, each write is one message.
///
/// On Unix, a read of a stream waits for input without a thread of the pool, and holds up neither writes nor a
/// runtime's shutdown. It waits on the pool if another reader takes that input first, on a paused clock,
/// and for a device if short cuts are [turned off](super).
/// It fails with `WouldBlock` only if the file was opened by [`OpenOptions`] with `O_NONBLOCK`.
/// In a simulation, reads fail with [`Unsupported`](io::ErrorKind::Unsupported). For a busy
/// pipe, `net::unix::pipe` is cheaper.
///
/// # Examples
///
/// ```
/// use std::io::SeekFrom;
/// use filch::fs::File;
/// use filch::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
///
/// # filch::block_on(async {
/// # let temporary = tempfile::tempdir()?;
/// # let dir = temporary.path();
/// let mut file = File::create_new(dir.join("notes")).await?;
/// file.write_all(b"hello, world").await?;
/// file.flush().await?;
///
/// file.seek(SeekFrom::Start(7)).await?;
/// let mut text = String::new();
/// file.read_to_string(&mut text).await?;
/// assert_eq!(text, "world");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct File {
    pub(super) descriptor: Arc<Descriptor>,
    /// Locked only by the methods that take `&self`.
    pub(super) state: Mutex<FileState>,
    halves: Halves,
    max_buf_size: usize,
}

impl File {
    /// Opens a file for reading.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs::{self, File};
    /// use filch::io::{AsyncBufReadExt, BufReader};
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::write(dir.join("hosts"), "ash\nbirch\n").await?;
    ///
    /// let mut lines = BufReader::new(File::open(dir.join("hosts")).await?).lines();
    /// assert_eq!(lines.next_line().await?.unwrap(), "ash");
    /// assert_eq!(lines.next_line().await?.unwrap(), "birch");
    /// assert_eq!(lines.next_line().await?, None);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn open(path: impl AsRef<Path>) -> io::Result<File> {
        let path = path.as_ref();
        let on_the_spot = |found: Found| {
            let (std, inode) = found.open(path)?;
            Some(Self::with_descriptor(Descriptor::found(std, inode)))
        };
        let on_the_pool = |path: &Path| fs::File::open(path).map(Self::opened);
        by_path(path, Links::Followed, on_the_spot, on_the_pool).await
    }

    /// Creates or empties a file, and opens it for writing.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped the file may still be created or emptied.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs::{self, File};
    /// use filch::io::AsyncWriteExt;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let path = dir.join("report");
    /// fs::write(&path, "yesterday's figures").await?;
    ///
    /// let mut file = File::create(&path).await?;
    /// file.write_all(b"today").await?;
    /// file.flush().await?;
    /// assert_eq!(fs::read_to_string(&path).await?, "today");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn create(path: impl AsRef<Path>) -> io::Result<File> {
        Self::options()
            .write(true)
            .create(true)
            .truncate(true)
            .open(path)
            .await
    }

    /// Creates a file that must not exist yet, and opens it for reading and writing.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped the file may still be created.
    ///
    /// # Examples
    ///
    /// Of two that claim a job at once, exactly one gets it:
    ///
    /// ```
    /// use filch::fs::File;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let claim = dir.join("job-7.claimed");
    /// let (one, other) = filch::join!(File::create_new(&claim), File::create_new(&claim));
    /// assert_ne!(one.is_ok(), other.is_ok());
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn create_new<P: AsRef<Path>>(path: P) -> io::Result<File> {
        Self::options()
            .read(true)
            .write(true)
            .create_new(true)
            .open(path)
            .await
    }

    /// The same as [`OpenOptions::new`].
    #[must_use]
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    /// Takes over an open file, at its current position.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::SeekFrom;
    /// use std::io::{Seek, Write};
    /// use filch::fs::File;
    /// use filch::io::AsyncReadExt;
    ///
    /// # filch::block_on(async {
    /// let mut unnamed = tempfile::tempfile()?;
    /// unnamed.write_all(b"header body")?;
    /// unnamed.seek(SeekFrom::Start(7))?;
    ///
    /// let mut rest = String::new();
    /// File::from_std(unnamed).read_to_string(&mut rest).await?;
    /// assert_eq!(rest, "body");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn from_std(std: fs::File) -> File {
        Self::with_descriptor(Descriptor::adopted(std))
    }

    /// Waits until everything written, and the metadata, is on the device.
    ///
    /// The OS reports a failure of the device only once, so the handle remembers it as it does [a
    /// failed write](Self#writes-and-their-errors). An error which only says that this kind of file
    /// cannot be synced is returned, and not remembered.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped the work may go on, and the next call reports such a failure.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs::File;
    /// use filch::io::AsyncWriteExt;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let mut journal = File::create(dir.join("journal")).await?;
    /// journal.write_all(b"commit 1").await?;
    ///
    /// // This includes the queued write, so no `flush` is needed first.
    /// journal.sync_all().await?;
    /// assert_eq!(std::fs::read(dir.join("journal"))?, b"commit 1");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn sync_all(&self) -> io::Result<()> {
        self.sync(fs::File::sync_all).await
    }

    /// Like [`sync_all`](Self::sync_all), but may skip metadata that is not needed to read the
    /// contents, such as timestamps.
    ///
    /// # Cancel safety
    ///
    /// As for `sync_all`.
    pub async fn sync_data(&self) -> io::Result<()> {
        self.sync(fs::File::sync_data).await
    }

    /// Cuts the file or extends it with zeros, and leaves the position alone.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped the length may still change.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs::{self, File};
    /// use filch::io::{AsyncSeekExt, AsyncWriteExt};
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let mut file = File::create(dir.join("table")).await?;
    /// file.write_all(b"abcdef").await?;
    /// file.set_len(2).await?;
    /// file.set_len(4).await?;
    ///
    /// assert_eq!(fs::read(dir.join("table")).await?, b"ab\0\0");
    /// assert_eq!(file.stream_position().await?, 6);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn set_len(&self, size: u64) -> io::Result<()> {
        self.run(move |file, _| file.set_len(size)).await
    }

    /// Describes the file, with every earlier write counted.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs::File;
    /// use filch::io::AsyncWriteExt;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let mut file = File::create(dir.join("log")).await?;
    /// file.write_all(b"not flushed").await?;
    /// assert_eq!(file.metadata().await?.len(), 11);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn metadata(&self) -> io::Result<Metadata> {
        let mut state = self.state.lock().await;
        if !(state.is_settled() && self.descriptor.may_describe_on_the_spot()) {
            return run(&mut state, |file, _| file.metadata()).await;
        }
        let metadata = self.descriptor.std.metadata();
        drop(state);
        GiveWay::once().await;
        metadata
    }

    /// Changes the file's permissions.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped the change may still be made.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs::File;
    ///
    /// # #[cfg(unix)]
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// # use std::os::unix::fs::PermissionsExt;
    /// let script = File::create(dir.join("run.sh")).await?;
    /// script.set_permissions(std::fs::Permissions::from_mode(0o755)).await?;
    /// assert_eq!(script.metadata().await?.permissions().mode() & 0o777, 0o755);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn set_permissions(&self, perm: Permissions) -> io::Result<()> {
        self.run(|file, _| file.set_permissions(perm)).await
    }

    /// Changes the file's timestamps.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped the change may still be made.
    pub async fn set_times(&self, times: FileTimes) -> io::Result<()> {
        self.run(move |file, _| file.set_times(times.0)).await
    }

    /// Changes the time of the last modification.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped the change may still be made.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::UNIX_EPOCH;
    /// use filch::fs::File;
    /// use filch::io::AsyncWriteExt;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let mut file = File::create(dir.join("reproducible")).await?;
    /// file.write_all(b"contents").await?;
    ///
    /// // The queued write is done first, so it cannot change the time afterwards.
    /// file.set_modified(UNIX_EPOCH).await?;
    /// file.flush().await?;
    /// assert_eq!(file.metadata().await?.modified()?, UNIX_EPOCH);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.set_times(FileTimes::new().set_modified(time)).await
    }

    /// Returns a second handle, which shares the position with this one.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs::{self, File};
    /// use filch::io::AsyncReadExt;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::write(dir.join("queue"), [1, 2]).await?;
    /// let mut first = File::open(dir.join("queue")).await?;
    /// let mut second = first.try_clone().await?;
    /// assert_eq!((first.read_u8().await?, second.read_u8().await?), (1, 2));
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn try_clone(&self) -> io::Result<File> {
        let mut state = self.state.lock().await;
        let file = run(&mut state, |file, _| file.try_clone()).await?;
        Ok(Self::new(state.duplicate(file), self.max_buf_size))
    }

    /// Waits for what is under way, and returns the file at its current position.
    ///
    /// This cannot report a failed write, so `flush` first. On a pipe or terminal it loses any
    /// bytes that a dropped read has fetched.
    ///
    /// If a dropped [`read_at`](super::FileExt::read_at) is still running, the result has a duplicate descriptor.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future drops the file.
    ///
    /// # Panics
    ///
    /// If it needs that duplicate, and the process has no descriptor to spare.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs::File;
    /// use filch::io::{AsyncSeekExt, AsyncWriteExt};
    /// use filch::task::spawn_blocking;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let mut file = File::create_new(dir.join("upload")).await?;
    /// file.write_all(b"a,b,c").await?;
    /// file.flush().await?;
    /// file.rewind().await?;
    ///
    /// // A parser that blocks takes over.
    /// let file = file.into_std().await;
    /// assert_eq!(spawn_blocking(|| std::io::read_to_string(file)).await??, "a,b,c");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn into_std(mut self) -> fs::File {
        poll_fn(|cx| self.state.get_mut().poll_release(cx)).await;
        self.unwrap_released()
    }

    /// Like [`into_std`](Self::into_std), but gives the file back rather than wait or lose bytes that
    /// have been read.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs::File;
    /// use filch::io::AsyncWriteExt;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let mut file = File::create(dir.join("done")).await?;
    /// file.write_all(b"end").await?;
    /// file.flush().await?;
    ///
    /// let file = file.try_into_std().expect("nothing is under way after a flush");
    /// assert_eq!(file.metadata()?.len(), 3);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    #[allow(clippy::result_large_err, reason = "the signature is Tokio's")]
    pub fn try_into_std(mut self) -> Result<fs::File, Self> {
        let poll = {
            let release = poll_fn(|cx| self.state.get_mut().poll_release(cx));
            pin!(coop::unconstrained(release)).poll(&mut Context::from_waker(Waker::noop()))
        };
        match poll {
            Poll::Ready(true) => Ok(self.unwrap_released()),
            _ => Err(self),
        }
    }

    /// Sets the most that one read or write transfers. The default is 2 MiB, and 0 counts as 1.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs::{self, File};
    /// use filch::io::AsyncReadExt;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::write(dir.join("large"), [0; 100]).await?;
    /// let mut file = File::open(dir.join("large")).await?;
    /// file.set_max_buf_size(16);
    /// assert_eq!(file.read(&mut [0; 100]).await?, 16);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn set_max_buf_size(&mut self, max_buf_size: usize) {
        self.max_buf_size = max_buf_size.max(1);
    }

    /// The most that one read or write transfers.
    pub fn max_buf_size(&self) -> usize {
        self.max_buf_size
    }

    /// Takes over a file that no other descriptor shares.
    pub(super) fn opened(std: fs::File) -> Self {
        Self::with_descriptor(Descriptor::opened(std))
    }

    fn with_descriptor(descriptor: Descriptor) -> Self {
        Self::new(FileState::new(descriptor), DEFAULT_MAX_BUF_SIZE)
    }

    fn new(state: FileState, max_buf_size: usize) -> Self {
        Self {
            descriptor: state.descriptor().clone(),
            state: Mutex::new(state),
            halves: Halves::default(),
            max_buf_size,
        }
    }

    fn poll_as<T>(
        &mut self,
        half: Half,
        cx: &mut Context<'_>,
        operation: impl FnOnce(&mut FileState, &mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        self.descriptor.mark_unsettled();
        let state = self.state.get_mut();
        self.halves.poll(half, cx, |cx| operation(state, cx))
    }

    fn unwrap_released(self) -> fs::File {
        let std = self.descriptor.std.clone();
        drop(self);
        // It is shared only if the future of a positional operation was dropped or forgotten in mid-flight.
        Arc::try_unwrap(std).unwrap_or_else(|std| std.try_clone().expect("a descriptor to spare"))
    }

    async fn sync(&self, sync: fn(&fs::File) -> io::Result<()>) -> io::Result<()> {
        let mut state = self.state.lock().await;
        let outcome = run(&mut state, move |file, log| match sync(file) {
            Err(error) if means_loss(&error) => {
                log.record(error);
                Ok(())
            }
            outcome => outcome,
        })
        .await;
        state.losses().report_to_sync().and(outcome)
    }

    async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&fs::File, &LossLog) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        run(&mut *self.state.lock().await, job).await
    }
}

/// Runs `job` on the pool, after every earlier operation and before every later one.
async fn run<T: Send + 'static>(
    state: &mut FileState,
    job: impl FnOnce(&fs::File, &LossLog) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, mut outcome) = oneshot::channel();
    (state.start(move |file, log| drop(sender.send(job(file, log))))).await?;
    poll_fn(|cx| state.poll_job(cx)).await?;
    outcome
        .try_recv()
        .expect("a job that has finished has sent")
}

// No user code runs while its state is half changed.
impl UnwindSafe for File {}
impl RefUnwindSafe for File {}

impl AsyncRead for File {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let limit = self.max_buf_size;
        self.get_mut()
            .poll_as(Half::Read, cx, |state, cx| state.poll_read(cx, buf, limit))
    }
}

impl AsyncWrite for File {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let limit = self.max_buf_size;
        self.get_mut().poll_as(Half::Write, cx, |state, cx| {
            state.poll_write(cx, bufs, limit)
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut()
            .poll_as(Half::Write, cx, FileState::poll_flush)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        self.get_mut().state.get_mut().start_seek(position)
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        self.get_mut().state.get_mut().poll_position(cx)
    }
}

#[cfg(feature = "futures-io")]
const _: () = {
    use crate::sys::futures_io::{forward, impl_read, impl_write};

    impl_read!(File);
    impl_write!(File);

    impl futures_io::AsyncSeek for File {
        fn poll_seek(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            pos: SeekFrom,
        ) -> Poll<io::Result<u64>> {
            let state = self.get_mut().state.get_mut();
            if state.seek_under_way() != Some(pos) {
                std::task::ready!(state.poll_settle(cx))?;
                state.start_seek(pos)?;
            }
            state.poll_position(cx)
        }
    }

    #[allow(
        clippy::needless_lifetimes,
        reason = "the macro names one for every method"
    )]
    impl File {
        forward! { AsyncSeekExt:
            seek(pos: SeekFrom) -> u64, "If the future is dropped, the seek may still take effect.";
            stream_position() -> u64, "Dropping the future loses nothing.";
        }
    }
};

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.descriptor.std.fmt(f)
    }
}

impl From<fs::File> for File {
    fn from(std: fs::File) -> Self {
        Self::from_std(std)
    }
}

borrow_os_handle!(File, |file| file.descriptor.std);

#[cfg(unix)]
impl From<std::os::fd::OwnedFd> for File {
    fn from(fd: std::os::fd::OwnedFd) -> Self {
        Self::from_std(fd.into())
    }
}

#[cfg(unix)]
impl std::os::fd::FromRawFd for File {
    unsafe fn from_raw_fd(fd: std::os::fd::RawFd) -> Self {
        // SAFETY: the caller hands over an open descriptor that nothing else owns.
        Self::from_std(unsafe { fs::File::from_raw_fd(fd) })
    }
}

#[cfg(windows)]
impl From<std::os::windows::io::OwnedHandle> for File {
    fn from(handle: std::os::windows::io::OwnedHandle) -> Self {
        Self::from_std(handle.into())
    }
}

#[cfg(windows)]
impl std::os::windows::io::FromRawHandle for File {
    unsafe fn from_raw_handle(handle: std::os::windows::io::RawHandle) -> Self {
        // SAFETY: the caller hands over an open handle that nothing else owns.
        Self::from_std(unsafe { fs::File::from_raw_handle(handle) })
    }
}
