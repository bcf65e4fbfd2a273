//! Exits and pipes on Windows: the system's thread pool waits for each process, and its pipes are
//! served as any [`File`] that is a stream.

use std::ffi::c_void;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::pin::Pin;
use std::process::Child;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::{io, ptr};

use crate::io::{AsyncRead, AsyncWrite, ReadBuf};
use windows_sys::Win32::System::Threading::{
    INFINITE, RegisterWaitForSingleObject, UnregisterWait, WT_EXECUTEONLYONCE,
};

use crate::fs::File;
use crate::sys::signal::event::{Event, Listener};

pub(super) fn prepare_to_spawn() -> io::Result<()> {
    Ok(())
}

/// Windows keeps nothing of a process once its handles are closed.
pub(super) fn reap_later(_: Child) {}

/// Tells when a child has exited.
#[derive(Debug, Default)]
pub(super) struct Exit(Option<Wait>);

impl Exit {
    pub(super) fn poll(&mut self, child: &Child, waker: &Waker) -> Poll<io::Result<()>> {
        let wait = match &mut self.0 {
            Some(wait) => wait,
            None => self.0.insert(Wait::register(child)?),
        };
        wait.listener.poll_uncharged(waker).map(Ok)
    }
}

/// A wait of the system's thread pool. Its callback owns a reference to the listener's event.
#[derive(Debug)]
struct Wait {
    /// The wait's handle and the callback's context, as numbers so that they are `Send`.
    handle: usize,
    context: usize,
    listener: Listener,
    /// Hears of the callback and is never polled, so it tells whether that has run.
    witness: Listener,
    /// Stays open until the wait is unregistered.
    _process: OwnedHandle,
}

impl Wait {
    fn register(child: &Child) -> io::Result<Wait> {
        let process = child.as_handle().try_clone_to_owned()?;
        let event = Arc::<Event>::default();
        let (listener, witness) = (event.listen(), event.listen());
        let (context, mut handle) = (Arc::into_raw(event), ptr::null_mut());
        // SAFETY: `handle` outlives the call, the process's handle outlives the wait, and the context
        // is what the callback expects.
        let registered = unsafe {
            RegisterWaitForSingleObject(
                &mut handle,
                process.as_raw_handle(),
                Some(on_exit),
                context.cast(),
                INFINITE,
                WT_EXECUTEONLYONCE,
            )
        };
        if registered == 0 {
            let error = io::Error::last_os_error();
            // SAFETY: there is no callback to take the reference.
            drop(unsafe { Arc::from_raw(context) });
            return Err(error);
        }
        Ok(Wait {
            handle: handle.expose_provenance(),
            context: context.expose_provenance(),
            listener,
            witness,
            _process: process,
        })
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        // It does not wait for the callback, which may be what is dropping this.
        // SAFETY: the wait was registered, and is unregistered only here.
        let is_over = unsafe { UnregisterWait(ptr::with_exposed_provenance_mut(self.handle)) } != 0;
        if is_over && !self.witness.is_behind() {
            // SAFETY: the callback has not run and never will, so its reference is left to us.
            drop(unsafe { Arc::<Event>::from_raw(ptr::with_exposed_provenance(self.context)) });
        }
    }
}

/// # Safety
/// `context` must be a reference from `Arc::<Event>::into_raw`, which this takes over.
unsafe extern "system" fn on_exit(context: *mut c_void, _timed_out: bool) {
    // SAFETY: the caller promises it.
    let event = unsafe { Arc::<Event>::from_raw(context.cast()) };
    event.raise();
    event.wake();
}

/// Our end of a pipe.
#[derive(Debug)]
pub(super) struct Pipe(File);

impl Pipe {
    pub(super) fn new(handle: OwnedHandle) -> io::Result<Pipe> {
        Ok(Pipe(handle.into()))
    }

    pub(super) fn std(&self) -> &File {
        &self.0
    }

    pub(super) fn into_owned(self) -> io::Result<OwnedHandle> {
        self.0.as_handle().try_clone_to_owned()
    }

    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buf)
    }

    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(cx, bufs)
    }

    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }
}
