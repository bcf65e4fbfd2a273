//! Exits and pipes on Windows: the system's thread pool waits for a process, and the blocking pool
//! serves its pipes.

use std::ffi::c_void;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::pin::Pin;
use std::process::Child;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Waker};
use std::{io, ptr};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use windows_sys::Win32::System::Threading::{
    INFINITE, RegisterWaitForSingleObject, UnregisterWait, WT_EXECUTEONLYONCE,
};

use crate::fs::File;
use crate::signal::event::{Event, Listener};

/// Raised when any child that is waited for exits, so that the callback needs no pointer.
static EXITED: LazyLock<Arc<Event>> = LazyLock::new(Arc::default);

/// Tells when a child may have exited.
#[derive(Debug)]
pub(super) struct Exits {
    listener: Listener,
    /// The handle of the registered wait, as a number so that it is `Send`.
    wait: Option<usize>,
    /// Keeps the process's handle open until the wait is unregistered.
    process: Option<OwnedHandle>,
}

impl Exits {
    pub(super) fn new() -> io::Result<Exits> {
        Ok(Exits {
            listener: EXITED.listen(),
            wait: None,
            process: None,
        })
    }

    pub(super) fn poll(&mut self, child: &Child, waker: &Waker) -> Poll<io::Result<()>> {
        if self.wait.is_none() {
            let process = self.process.insert(child.as_handle().try_clone_to_owned()?);
            let mut wait = ptr::null_mut();
            // SAFETY: `wait` outlives the call, the process's handle outlives the wait, and the
            // callback ignores its context.
            let registered = unsafe {
                RegisterWaitForSingleObject(
                    &mut wait,
                    process.as_raw_handle(),
                    Some(on_exit),
                    ptr::null(),
                    INFINITE,
                    WT_EXECUTEONLYONCE,
                )
            };
            if registered == 0 {
                return Poll::Ready(Err(io::Error::last_os_error()));
            }
            self.wait = Some(wait.expose_provenance());
        }
        self.listener.poll_uncharged(waker).map(Ok)
    }

    /// Windows keeps nothing of a process once its handles are closed.
    pub(super) fn reap_later(self, _: Child) {}
}

impl Drop for Exits {
    fn drop(&mut self) {
        if let Some(wait) = self.wait {
            // SAFETY: the wait was registered, and is unregistered only here.
            unsafe { UnregisterWait(ptr::with_exposed_provenance_mut(wait)) };
        }
    }
}

extern "system" fn on_exit(_context: *mut c_void, _timed_out: bool) {
    EXITED.raise();
    EXITED.wake();
}

/// Our end of a pipe.
#[derive(Debug)]
pub(super) struct Pipe {
    file: File,
    handle: OwnedHandle,
}

impl Pipe {
    pub(super) fn new(handle: OwnedHandle) -> io::Result<Pipe> {
        let file = File::from_std(handle.try_clone()?.into());
        Ok(Pipe { file, handle })
    }

    pub(super) fn std(&self) -> &OwnedHandle {
        &self.handle
    }

    pub(super) fn into_owned(self) -> io::Result<OwnedHandle> {
        Ok(self.handle)
    }

    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.file).poll_read(cx, buf)
    }

    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.file).poll_write_vectored(cx, bufs)
    }

    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.file).poll_flush(cx)
    }
}
