//! The reads and writes of a [`File`] that name their offset, and so can run side by side.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::task::{Poll, ready};

use super::File;
use super::descriptor::Descriptor;
use super::transfer::{Moved, Transfer};
use crate::io::ReadBuf;
use crate::sys::short_cuts::GiveWay;

/// Reads and writes of a [`File`] that name their offset, and so can run side by side.
///
/// They are in a trait so that they do not hide other crates' extension methods of the same names.
/// Only `File` can implement it.
pub trait FileExt: sealed::Sealed {
    /// Reads from `offset`, and returns how many bytes. Zero means the end of the file, or that `buf`
    /// is empty. The position is left alone.
    ///
    /// Any number of these and of [`write_at`](Self::write_at) may run at once, in no order among
    /// themselves. Each comes after every operation on this handle that has returned or been dropped.
    ///
    /// On Windows the call moves the file's position while it runs, so a clone of the handle must
    /// not read, write or seek meanwhile.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing, and `buf` is not written to afterwards.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs::{self, File, FileExt};
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::write(dir.join("digits"), "0123456789").await?;
    /// let file = File::open(dir.join("digits")).await?;
    ///
    /// let (mut low, mut high) = ([0; 2], [0; 2]);
    /// filch::try_join!(file.read_at(&mut low, 1), file.read_at(&mut high, 8))?;
    /// assert_eq!((&low, &high), (b"12", b"89"));
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn read_at(
        &self,
        buf: &mut [u8],
        offset: u64,
    ) -> impl Future<Output = io::Result<usize>> + Send;

    /// Fills `buf` from `offset`, or fails with `UnexpectedEof` if the file ends first.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, or the call fails, part of `buf` may have been filled.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::fs::{self, File, FileExt};
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::write(dir.join("records"), "aaaabbbbcc").await?;
    /// let file = File::open(dir.join("records")).await?;
    ///
    /// let mut record = [0; 4];
    /// file.read_exact_at(&mut record, 4).await?;
    /// assert_eq!(&record, b"bbbb");
    /// let torn = file.read_exact_at(&mut record, 8).await;
    /// assert_eq!(torn.unwrap_err().kind(), ErrorKind::UnexpectedEof);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn read_exact_at(
        &self,
        buf: &mut [u8],
        offset: u64,
    ) -> impl Future<Output = io::Result<()>> + Send;

    /// Writes at `offset`, and returns how many bytes. The position is left alone.
    ///
    /// Unlike `write`, this returns only when the system has the bytes, and reports its own error. On
    /// Linux a file that is open for appending ignores the offset.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped the bytes may still be written, but before any later operation on this
    /// handle, and never after the handle's drop has returned. Clones do not wait for that, so `flush`
    /// first if it matters.
    ///
    /// # Examples
    ///
    /// A header is filled in once the body has been written:
    ///
    /// ```
    /// use filch::fs::{self, File, FileExt};
    /// use filch::io::{AsyncSeekExt, AsyncWriteExt};
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let mut file = File::create(dir.join("frame")).await?;
    /// file.write_all(b"?abc").await?;
    /// assert_eq!(file.write_at(b"3", 0).await?, 1);
    ///
    /// assert_eq!(file.stream_position().await?, 4);
    /// assert_eq!(fs::read_to_string(dir.join("frame")).await?, "3abc");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn write_at(&self, buf: &[u8], offset: u64) -> impl Future<Output = io::Result<usize>> + Send;

    /// Writes all of `buf` at `offset`.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, or the call fails, part of `buf` may have been written.
    ///
    /// # Examples
    ///
    /// The parts of a download are stored in whatever order they come:
    ///
    /// ```
    /// use filch::fs::{self, File, FileExt};
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let file = File::create(dir.join("download")).await?;
    /// filch::try_join!(file.write_all_at(b"second", 6), file.write_all_at(b"first ", 0))?;
    /// assert_eq!(fs::read_to_string(dir.join("download")).await?, "first second");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn write_all_at(&self, buf: &[u8], offset: u64) -> impl Future<Output = io::Result<()>> + Send;
}

mod sealed {
    pub trait Sealed {}

    impl Sealed for super::File {}
}

impl FileExt for File {
    async fn read_at(&self, buf: &mut [u8], offset: u64) -> io::Result<usize> {
        self.prepare(offset, false).await?;
        let (file, wanted) = (&*self.descriptor, buf.len().min(self.max_buf_size()));
        if wanted == 0 {
            GiveWay::once().await;
            return Ok(0);
        }
        let mut buffer = ReadBuf::new(buf);
        if file.may_read_on_the_spot()
            && (file.cached).read(&file.std, &mut buffer, wanted, Some(offset))
        {
            let count = buffer.filled().len();
            GiveWay::once().await;
            return Ok(count);
        }
        let moved = self.finish(Transfer::read(file, offset, wanted)).await?;
        buf[..moved.bytes().len()].copy_from_slice(moved.bytes());
        Ok(moved.bytes().len())
    }

    async fn read_exact_at(&self, mut buf: &mut [u8], mut offset: u64) -> io::Result<()> {
        while !buf.is_empty() {
            let count = self.read_at(buf, offset).await?;
            if count == 0 {
                let cause = format!("the file has no byte at offset {offset}");
                return Err(io::Error::new(ErrorKind::UnexpectedEof, cause));
            }
            (buf, offset) = (&mut buf[count..], offset + count as u64);
        }
        Ok(())
    }

    async fn write_at(&self, buf: &[u8], offset: u64) -> io::Result<usize> {
        self.prepare(offset, true).await?;
        let bytes = &buf[..buf.len().min(self.max_buf_size())];
        if bytes.is_empty() {
            GiveWay::once().await;
            return Ok(0);
        }
        let write = Transfer::write(&self.descriptor, offset, bytes);
        Ok(self.finish(write).await?.bytes().len())
    }

    async fn write_all_at(&self, mut buf: &[u8], mut offset: u64) -> io::Result<()> {
        while !buf.is_empty() {
            match self.write_at(buf, offset).await? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => (buf, offset) = (&buf[count..], offset + count as u64),
            }
        }
        Ok(())
    }
}

impl File {
    /// Refuses what cannot be done, and waits for the operations that must come first.
    async fn prepare(&self, offset: u64, is_write: bool) -> io::Result<()> {
        // Linux would take the largest of all for the file's position.
        if i64::try_from(offset).is_err() {
            let cause = format!("the offset {offset} is beyond the end of any file");
            return Err(io::Error::new(ErrorKind::InvalidInput, cause));
        }
        // Unix refuses by itself, where Windows would ignore the offset.
        if cfg!(windows) && self.descriptor.is_stream {
            return Err(ErrorKind::NotSeekable.into());
        }
        // A write has a clone's losses to report, of which nothing else tells.
        if is_write || self.descriptor.is_unsettled() {
            let mut state = self.state.lock().await;
            poll_fn(|cx| state.poll_settle(cx)).await?;
            if is_write {
                state.losses().report_to_write()?;
            }
            if !state.losses().has_unreported() {
                self.descriptor.mark_settled();
            }
        }
        Ok(())
    }

    async fn finish(&self, transfer: Transfer) -> io::Result<Moved> {
        /// Hands the transfer over to the file if the future is dropped.
        struct Running<'a>(&'a Descriptor, Option<Transfer>);

        impl Drop for Running<'_> {
            fn drop(&mut self) {
                if let Some(transfer) = self.1.take() {
                    self.0.abandon(transfer);
                }
            }
        }

        let mut running = Running(&self.descriptor, Some(transfer));
        poll_fn(|cx| {
            let transfer = running.1.as_mut().expect("it has not finished");
            let outcome = ready!(transfer.poll(cx));
            running.1 = None;
            Poll::Ready(outcome)
        })
        .await
    }
}
