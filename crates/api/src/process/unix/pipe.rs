//! Our end of a pipe to a child, which the driver watches.

use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::OwnedFd;
use std::task::{Context, Poll};

use crate::io::ReadBuf;
use filch_driver::{Direction, Interest, Registration};
use socket2::SockRef;

use crate::runtime::driver::with_driver;
use crate::sys::blocking_read::MAX_STREAM_READ;
use crate::sys::wait;

#[derive(Debug)]
pub(crate) struct Pipe(Registration<File>);

impl Pipe {
    pub(crate) fn new(fd: OwnedFd) -> io::Result<Pipe> {
        set_nonblocking(&fd, true)?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        with_driver(|driver, _| driver.register(File::from(fd), interest)).map(Pipe)
    }

    pub(crate) fn std(&self) -> &File {
        self.0.get_ref()
    }

    pub(crate) fn into_owned(self) -> io::Result<OwnedFd> {
        let fd = self.0.into_inner().into();
        set_nonblocking(&fd, false)?;
        Ok(fd)
    }

    pub(crate) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // Initialising more of the buffer would be wasted.
        let room = buf.remaining().min(MAX_STREAM_READ);
        wait::poll_io(&self.0, cx, Direction::Read, |mut file| {
            let count = file.read(buf.initialize_unfilled_to(room))?;
            buf.advance(count);
            Ok(())
        })
    }

    pub(crate) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        wait::poll_io(&self.0, cx, Direction::Write, |mut file| {
            file.write_vectored(bufs)
        })
    }

    pub(crate) fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

fn set_nonblocking(fd: &OwnedFd, nonblocking: bool) -> io::Result<()> {
    // This is `fcntl`, which takes any descriptor.
    SockRef::from(fd).set_nonblocking(nonblocking)
}
