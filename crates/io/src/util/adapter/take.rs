//! The start of a reader.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::{AsyncBufRead, AsyncRead, ReadBuf};

pin_project_lite::pin_project! {
    /// A reader that ends after a given number of bytes.
    /// [`AsyncReadExt::take`](crate::AsyncReadExt::take) makes one.
    #[derive(Debug)]
    #[must_use = "a reader does nothing unless it is read"]
    pub struct Take<R> {
        #[pin]
        inner: R,
        left: u64,
    }
}

impl<R: AsyncRead> Take<R> {
    pub(crate) fn new(inner: R, left: u64) -> Self {
        Self { inner, left }
    }

    /// How many more bytes may be read.
    ///
    /// # Examples
    ///
    /// Telling a body that was cut short from a whole one:
    ///
    /// ```
    /// use filch::io::AsyncReadExt;
    ///
    /// # filch::block_on(async {
    /// let mut body = "only this".as_bytes().take(20);
    /// body.read_to_end(&mut Vec::new()).await?;
    /// assert_eq!(body.limit(), 11);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn limit(&self) -> u64 {
        self.left
    }

    /// Allows `limit` bytes from now on, whatever was read before.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::AsyncReadExt;
    ///
    /// # filch::block_on(async {
    /// let mut record = "2027Jan".as_bytes().take(4);
    /// let (mut year, mut month) = (String::new(), String::new());
    /// record.read_to_string(&mut year).await?;
    /// record.set_limit(3);
    /// record.read_to_string(&mut month).await?;
    /// assert_eq!([year, month], ["2027", "Jan"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn set_limit(&mut self, limit: u64) {
        self.left = limit;
    }

    /// The reader inside.
    pub fn get_ref(&self) -> &R {
        &self.inner
    }

    /// The reader inside. What is read from it directly does not count towards the limit.
    pub fn get_mut(&mut self) -> &mut R {
        &mut self.inner
    }

    /// The reader inside, pinned.
    pub fn get_pin_mut(self: Pin<&mut Self>) -> Pin<&mut R> {
        self.project().inner
    }

    /// Gives the reader back.
    pub fn into_inner(self) -> R {
        self.inner
    }

    fn allowed(&self, wanted: usize) -> usize {
        usize::try_from(self.left).map_or(wanted, |left| left.min(wanted))
    }
}

impl<R: AsyncRead> AsyncRead for Take<R> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let limit @ 1.. = self.allowed(usize::MAX) {
            let this = self.project();
            *this.left -= ready!(buf.poll_append(this.inner, cx, limit))? as u64;
        }
        Poll::Ready(Ok(()))
    }
}

impl<R: AsyncBufRead> AsyncBufRead for Take<R> {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        match self.allowed(usize::MAX) {
            // The reader is not asked, since it might wait.
            0 => Poll::Ready(Ok(&[])),
            limit => self
                .get_pin_mut()
                .poll_fill_buf(cx)
                .map_ok(|all| &all[..limit.min(all.len())]),
        }
    }

    fn consume(self: Pin<&mut Self>, amt: usize) {
        let count = self.allowed(amt);
        let this = self.project();
        *this.left -= count as u64;
        this.inner.consume(count);
    }
}
