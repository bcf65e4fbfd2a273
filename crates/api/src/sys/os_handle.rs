//! Lending out the descriptor or handle of a file, a pipe or a standard stream.

/// `AsFd` and `AsRawFd`, or their Windows counterparts, for a type that wraps `$inner`.
macro_rules! borrow_os_handle {
    ($type:ty, |$this:ident| $inner:expr) => {
        #[cfg(unix)]
        const _: () = {
            use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

            impl AsFd for $type {
                fn as_fd(&self) -> BorrowedFd<'_> {
                    let $this = self;
                    $inner.as_fd()
                }
            }

            impl AsRawFd for $type {
                fn as_raw_fd(&self) -> RawFd {
                    self.as_fd().as_raw_fd()
                }
            }
        };

        #[cfg(windows)]
        const _: () = {
            use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, RawHandle};

            impl AsHandle for $type {
                fn as_handle(&self) -> BorrowedHandle<'_> {
                    let $this = self;
                    $inner.as_handle()
                }
            }

            impl AsRawHandle for $type {
                fn as_raw_handle(&self) -> RawHandle {
                    self.as_handle().as_raw_handle()
                }
            }
        };
    };
}
pub(crate) use borrow_os_handle;
