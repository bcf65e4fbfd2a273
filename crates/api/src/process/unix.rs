//! Exits and pipes on Unix: `SIGCHLD` tells of the first, and the driver watches the second.

use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::OwnedFd;
use std::process::Child;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};

use filch_driver::{Direction, Interest, Registration};
use parking_lot::Mutex;
use socket2::SockRef;
use tokio::io::ReadBuf;

use crate::io::blocking_read::MAX_STREAM_READ;
use crate::io::wait;
use crate::runtime::driver::with_driver;
use crate::signal::event::Listener;
use crate::signal::handler;

/// Tells when a child may have exited. Made before the child, so that no exit is missed.
#[derive(Debug)]
pub(super) struct Exits(Listener);

impl Exits {
    pub(super) fn new() -> io::Result<Exits> {
        handler::listen(libc::SIGCHLD).map(Exits)
    }

    pub(super) fn poll(&mut self, _: &Child, waker: &Waker) -> Poll<io::Result<()>> {
        self.0.poll_uncharged(waker).map(Ok)
    }

    /// Sees to it that `child` leaves no zombie, with or without a runtime.
    pub(super) fn reap_later(self, child: Child) {
        // Otherwise the orphan would drop its last owner's waker under its lock.
        self.0.forget_waker();
        Arc::new(Orphan(Mutex::new(Some((child, self))))).wake();
    }
}

/// A dropped child. It is its own waker, and so is kept alive by its listener until it is reaped.
struct Orphan(Mutex<Option<(Child, Exits)>>);

impl Wake for Orphan {
    fn wake(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        let mut orphan = self.0.lock();
        while let Some((child, exits)) = &mut *orphan {
            if !matches!(child.try_wait(), Ok(None)) {
                *orphan = None;
            } else if exits.poll(child, &waker).is_pending() {
                return;
            }
        }
    }
}

/// Our end of a pipe.
#[derive(Debug)]
pub(super) struct Pipe(Registration<File>);

impl Pipe {
    pub(super) fn new(fd: OwnedFd) -> io::Result<Pipe> {
        set_nonblocking(&fd, true)?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        with_driver(|driver, _| driver.register(File::from(fd), interest)).map(Pipe)
    }

    pub(super) fn std(&self) -> &File {
        self.0.get_ref()
    }

    pub(super) fn into_owned(self) -> io::Result<OwnedFd> {
        let fd = self.0.into_inner().into();
        set_nonblocking(&fd, false)?;
        Ok(fd)
    }

    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // Initialising more of the buffer would be wasted.
        let room = buf.remaining().min(MAX_STREAM_READ);
        self.poll_io(cx, Direction::Read, |mut file| {
            let count = file.read(buf.initialize_unfilled_to(room))?;
            buf.advance(count);
            Ok(())
        })
    }

    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_io(cx, Direction::Write, |mut file| file.write_vectored(bufs))
    }

    pub(super) fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_io<T>(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
        mut operation: impl FnMut(&File) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        loop {
            let event = ready!(wait::poll(&self.0, cx, direction))?;
            let outcome = operation(self.0.get_ref());
            if !wait::would_block(&outcome) {
                return Poll::Ready(outcome);
            }
            self.0.clear(event);
        }
    }
}

fn set_nonblocking(fd: &OwnedFd, nonblocking: bool) -> io::Result<()> {
    // This is `fcntl`, which takes any descriptor.
    SockRef::from(fd).set_nonblocking(nonblocking)
}
