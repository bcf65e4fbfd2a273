//! An open file, what is known about it, and its transfers whose futures were dropped.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::Mutex;

use super::cached::CachedReads;
use super::stream::is_stream;
use super::transfer::Transfer;
use crate::sys::inode::{Inode, OpenFlags};
use crate::sys::{short_cuts, spool};

pub(super) struct Descriptor {
    pub(super) std: Arc<File>,
    pub(super) inode: Inode,
    pub(super) flags: OpenFlags,
    pub(super) is_stream: bool,
    /// The program has asked for `O_NONBLOCK` itself, and so expects reads of a stream to fail with `WouldBlock`.
    /// A mode that came with the descriptor may be another process's doing.
    pub(super) reports_would_block: bool,
    pub(super) cached: Arc<CachedReads>,
    /// Something may be under way that a positional operation has to wait for.
    ///
    /// Ordering: it is cleared only under both the file's lock and that of `abandoned`, and set under
    /// one of them. The caller's own order of operations makes the store visible where it must be.
    /// Clearing pairs with `is_unsettled`, so that what was waited for happens before.
    is_unsettled: AtomicBool,
    abandoned: Mutex<Vec<Transfer>>,
}

impl Descriptor {
    /// For a file of which there may be other descriptors.
    pub(super) fn adopted(std: File) -> Self {
        let mut this = Self::opened(std);
        this.reports_would_block = false;
        this.cached.note_shared_position();
        this
    }

    /// For a file that we have just opened.
    pub(super) fn opened(std: File) -> Self {
        let (inode, flags) = (Inode::of(&std), OpenFlags::of(&std));
        Self::new(is_stream(&std, &inode), std, inode, flags)
    }

    /// For a local regular file that we have just opened for reading.
    pub(super) fn found(std: File, inode: Inode) -> Self {
        Self::new(false, std, inode, OpenFlags::default())
    }

    /// For `std`, which is a duplicate of this one.
    pub(super) fn duplicate(&self, std: File) -> Self {
        self.cached.note_shared_position();
        Self {
            reports_would_block: self.reports_would_block,
            cached: self.cached.clone(),
            ..Self::new(self.is_stream, std, self.inode, self.flags)
        }
    }

    fn new(is_stream: bool, std: File, inode: Inode, flags: OpenFlags) -> Self {
        Self {
            std: Arc::new(std),
            inode,
            flags,
            is_stream,
            reports_would_block: flags.is_non_blocking,
            cached: Arc::new(CachedReads::new(inode)),
            is_unsettled: AtomicBool::new(false),
            abandoned: Mutex::default(),
        }
    }

    /// Whether its transfers must be aligned.
    pub(super) fn is_direct(&self) -> bool {
        self.flags.is_direct && !self.is_stream
    }

    pub(super) fn may_read_on_the_spot(&self) -> bool {
        !self.is_stream
            && !self.flags.is_direct
            && self.cached.may_serve()
            && self.may_skip_the_pool()
    }

    pub(super) fn may_describe_on_the_spot(&self) -> bool {
        self.cached.is_local() && self.may_skip_the_pool()
    }

    /// Only a job can wait for the writes of other handles.
    fn may_skip_the_pool(&self) -> bool {
        short_cuts::are_allowed() && !self.inode.contents().is_some_and(spool::has_writes)
    }

    /// Makes a job that runs `operation` after the writes that any handle on the file has accepted.
    pub(super) fn job<T, F>(&self, operation: F) -> impl FnOnce() -> T + Send + use<T, F>
    where
        F: FnOnce(&File) -> T + Send,
    {
        let (file, contents, cached) =
            (self.std.clone(), self.inode.contents(), self.cached.clone());
        move || {
            if let Some(contents) = contents {
                spool::finish_writes(contents);
            }
            cached.learn(&file);
            operation(&file)
        }
    }

    pub(super) fn is_unsettled(&self) -> bool {
        self.is_unsettled.load(Acquire)
    }

    pub(super) fn mark_unsettled(&self) {
        self.is_unsettled.store(true, Relaxed);
    }

    /// For the holder of the file's lock, once it has waited for all that it knows of.
    pub(super) fn mark_settled(&self) {
        let abandoned = self.abandoned.lock();
        (self.is_unsettled).store(!abandoned.is_empty(), Release);
    }

    /// Keeps a transfer whose future was dropped, if later operations must wait for it.
    pub(super) fn abandon(&self, transfer: Transfer) {
        if transfer.holds_up_others() {
            let mut abandoned = self.abandoned.lock();
            self.mark_unsettled();
            abandoned.push(transfer);
        }
    }

    /// Moves the abandoned transfers to `taken`, for whoever is to wait for them.
    pub(super) fn take_abandoned(&self, taken: &mut Vec<Transfer>) {
        taken.append(&mut self.abandoned.lock());
    }
}
