//! Telling a stream from a file on Windows, where only a read can wait for input.

use std::fs::File;
use std::os::windows::io::AsRawHandle;
use std::task::{Context, Poll};

use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType};

use crate::fs::descriptor::Descriptor;
use crate::sys::inode::Inode;

pub(crate) fn is_stream(file: &File, _: &Inode) -> bool {
    // SAFETY: the handle is open.
    unsafe { GetFileType(file.as_raw_handle()) != FILE_TYPE_DISK }
}

#[derive(Default)]
pub(super) struct Input(());

impl Input {
    pub(super) fn poll(&mut self, _: &mut Context<'_>, _: &Descriptor, _: bool) -> Poll<()> {
        Poll::Ready(())
    }
}
