//! Takes the place of `cached` where no operation can be told not to wait. It declines them all.

use std::fs::{File, Metadata};
use std::path::Path;

use super::by_path::{Links, Lookup};
use crate::io::ReadBuf;
use crate::sys::inode::Inode;

pub(super) fn look_up(_: &Path, _: Links) -> Lookup {
    Lookup::Declined
}

pub(super) fn learn_mount(_: &Path, _: Links) {}

pub(super) enum Found {}

impl Found {
    pub(super) fn metadata(self) -> Option<Metadata> {
        match self {}
    }

    pub(super) fn is_in_memory(&self) -> bool {
        match *self {}
    }

    pub(super) fn open(self, _: &Path) -> Option<(File, Inode)> {
        match self {}
    }

    pub(super) fn read(self, _: &Path) -> Option<Vec<u8>> {
        match self {}
    }
}

pub(super) struct CachedReads;

impl CachedReads {
    pub(super) fn new(_: Inode) -> Self {
        Self
    }

    pub(super) fn is_local(&self) -> bool {
        false
    }

    pub(super) fn may_serve(&self) -> bool {
        false
    }

    pub(super) fn note_shared_position(&self) {}

    pub(super) fn learn(&self, _: &File) {}

    pub(super) fn read(&self, _: &File, _: &mut ReadBuf<'_>, _: usize, _: Option<u64>) -> bool {
        false
    }
}
