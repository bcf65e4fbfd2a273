//! Either end of a pipe. mio keeps a read and a write in flight, and reports them as readiness.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::windows::io::{AsHandle, BorrowedHandle, RawHandle};
use std::task::{Context, Poll};

use bytes::BufMut;
use filch_driver::{self as driver, Direction, MioPipe, NamedPipe, Registration};

use crate::io::{Interest, Ready};
use crate::runtime::context::refuse_in_simulation;
use crate::runtime::driver::with_driver;
use crate::sys::blocking_read::MAX_STREAM_READ;
use crate::sys::wait::{self, would_block};

#[derive(Debug)]
pub(super) struct End(Registration<NamedPipe>);

impl End {
    /// # Safety
    /// `handle` must be a pipe that is open for overlapped operations, and owned by nothing else.
    pub(super) unsafe fn from_raw_handle(handle: RawHandle) -> io::Result<End> {
        // SAFETY: the caller gives the same promise.
        let pipe = unsafe { NamedPipe::from_raw_handle(handle) };
        refuse_in_simulation("a named pipe")?;
        let interest = driver::Interest::READABLE | driver::Interest::WRITABLE;
        with_driver(|driver, _| driver.register(pipe, interest)).map(End)
    }

    pub(super) fn with_pipe<R>(&self, f: impl FnOnce(&MioPipe) -> R) -> R {
        self.0.get_ref().with_mio(f)
    }

    pub(super) async fn connect(&self) -> io::Result<()> {
        let attempt = || {
            self.with_pipe(|pipe| match pipe.take_error()? {
                Some(error) => Err(error),
                None => pipe.connect(),
            })
        };
        wait::charge().await;
        match attempt() {
            outcome if would_block(&outcome) => self.async_io(Interest::WRITABLE, attempt).await,
            outcome => outcome,
        }
    }

    pub(super) async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        Ok(wait::readiness(&self.0, interest).await?.ready)
    }

    pub(super) fn try_io<R>(
        &self,
        interest: Interest,
        operation: impl FnOnce() -> io::Result<R>,
    ) -> io::Result<R> {
        self.0.try_io(interest, operation)
    }

    pub(super) async fn async_io<R>(
        &self,
        interest: Interest,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        loop {
            wait::until(&self.0, interest).await?;
            let outcome = self.try_io(interest, &mut operation);
            if !would_block(&outcome) {
                return outcome;
            }
        }
    }

    pub(super) fn poll_io<R>(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        wait::poll_io(&self.0, cx, direction, |_| operation())
    }

    /// Reads into memory that may be uninitialised.
    pub(super) fn read_buf(mut self: &Self, buf: &mut impl BufMut) -> io::Result<usize> {
        let chunk = buf.chunk_mut();
        let room = chunk.len().min(MAX_STREAM_READ);
        // SAFETY: the chunk has `room` bytes, which are initialised before they are borrowed.
        let bytes = unsafe {
            chunk.as_mut_ptr().write_bytes(0, room);
            std::slice::from_raw_parts_mut(chunk.as_mut_ptr(), room)
        };
        let count = self.read(bytes)?;
        // SAFETY: `count` is at most `room`, and so many bytes are initialised.
        unsafe { buf.advance_mut(count) };
        Ok(count)
    }
}

impl Read for &End {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        self.with_pipe(|mut pipe| pipe.read(buf))
    }

    fn read_vectored(&mut self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        self.with_pipe(|mut pipe| pipe.read_vectored(bufs))
    }
}

impl Write for &End {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        self.with_pipe(|mut pipe| pipe.write(buf))
    }

    fn write_vectored(&mut self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        self.with_pipe(|mut pipe| pipe.write_vectored(bufs))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsHandle for End {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        let handle = self.with_pipe(std::os::windows::io::AsRawHandle::as_raw_handle);
        // SAFETY: the pipe keeps its handle open for as long as it lives.
        unsafe { BorrowedHandle::borrow_raw(handle) }
    }
}
