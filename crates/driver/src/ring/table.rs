//! The slots of a ring's operations, and the line of those that are not yet submitted.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::{Arc, Weak};
use std::task::Waker;

use io_uring::types::Fd;
use io_uring::{opcode, squeue};
use slab::Slab;

use super::{Completion, Request};

#[derive(Default)]
pub(super) struct Table {
    slots: Slab<Slot>,
    queued: VecDeque<usize>,
    in_flight: usize,
    /// An empty list, kept for its allocation.
    pub(super) spare_keys: Vec<usize>,
}

pub(super) struct Slot {
    stage: Stage,
    request: Request,
    /// Its heap memory stays where it is when the slab grows.
    buffer: Vec<u8>,
    /// Weak, since nobody may come to submit an operation whose future has been forgotten.
    target: Weak<File>,
    /// Held while it is in flight, when the kernel may still look the descriptor up.
    file: Option<Arc<File>>,
    waker: Option<Waker>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Queued,
    InFlight,
    /// In flight, and its future has been dropped.
    Abandoned,
    Done {
        result: i32,
        was_immediate: bool,
    },
}

/// What completions have released. It is woken or dropped once the lock is free.
#[derive(Default)]
pub(super) struct Reaped {
    pub(super) wakers: Vec<Waker>,
    /// Closing a file may block.
    files: Vec<File>,
}

impl Table {
    pub(super) fn queue(&mut self, file: &Arc<File>, request: Request, buffer: Vec<u8>) -> usize {
        let key = self.slots.insert(Slot {
            stage: Stage::Queued,
            request,
            buffer,
            target: Arc::downgrade(file),
            file: None,
            waker: None,
        });
        self.queued.push_back(key);
        key
    }

    pub(super) fn has_queued(&self) -> bool {
        !self.queued.is_empty()
    }

    pub(super) fn in_flight(&self) -> usize {
        self.in_flight
    }

    pub(super) fn is_idle(&self) -> bool {
        self.in_flight == 0 && self.queued.is_empty()
    }

    pub(super) fn is_queued(&self, key: usize) -> bool {
        self.slots[key].stage == Stage::Queued
    }

    pub(super) fn is_in_flight(&self, key: usize) -> bool {
        self.slots[key].stage == Stage::InFlight
    }

    /// Returns the waker that it replaces.
    pub(super) fn set_waker(&mut self, key: usize, waker: Waker) -> Option<Waker> {
        self.slots[key].waker.replace(waker)
    }

    /// Counts the oldest queued operation as in flight, and describes it for the kernel.
    pub(super) fn launch_next(&mut self) -> Option<(usize, squeue::Entry)> {
        let key = self.queued.pop_front()?;
        self.in_flight += 1;
        let slot = &mut self.slots[key];
        slot.stage = Stage::InFlight;
        slot.file = slot.target.upgrade();
        // If the file has been closed meanwhile, the kernel fails the operation.
        let file = Fd(slot.file.as_ref().map_or(-1, AsRawFd::as_raw_fd));
        let entry = match slot.request {
            Request::Read { offset, length } => {
                let room = &mut slot.buffer.spare_capacity_mut()[..length as usize];
                let read = opcode::Read::new(file, room.as_mut_ptr().cast(), length);
                read.offset(offset).build()
            }
            Request::Write { offset, length } => {
                let bytes = &slot.buffer[slot.buffer.len() - length as usize..];
                let write = opcode::Write::new(file, bytes.as_ptr(), length);
                write.offset(offset).build()
            }
        };
        Some((key, entry.user_data(key as u64)))
    }

    /// Records that the kernel is done with an operation, or will never see it.
    pub(super) fn complete(
        &mut self,
        key: usize,
        result: i32,
        was_immediate: bool,
        reaped: &mut Reaped,
    ) {
        let slot = &mut self.slots[key];
        self.in_flight -= usize::from(slot.stage != Stage::Queued);
        reaped.wakers.extend(slot.waker.take());
        (reaped.files).extend(slot.file.take().and_then(Arc::into_inner));
        if slot.stage == Stage::Abandoned {
            self.slots.remove(key);
        } else {
            slot.stage = Stage::Done {
                result,
                was_immediate,
            };
        }
    }

    pub(super) fn cancel_queued(&mut self, reaped: &mut Reaped) {
        while let Some(key) = self.queued.pop_front() {
            self.complete(key, -libc::ECANCELED, false, reaped);
        }
    }

    /// Frees the slot if its operation is done.
    pub(super) fn collect(&mut self, key: usize) -> Option<Completion> {
        let Stage::Done {
            result,
            was_immediate,
        } = self.slots[key].stage
        else {
            return None;
        };
        let Slot {
            request,
            mut buffer,
            ..
        } = self.slots.remove(key);
        let result = usize::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result));
        if let (Request::Read { length, .. }, Ok(count)) = (request, &result) {
            assert!(
                *count <= length as usize,
                "the kernel read more than it was asked"
            );
            // SAFETY: the kernel has written `count` bytes at the start of the spare capacity.
            unsafe { buffer.set_len(buffer.len() + count) };
        }
        Some(Completion {
            result,
            buffer,
            was_immediate,
        })
    }

    /// Gives up an operation. What this returns is to be dropped once the lock is free.
    pub(super) fn abandon(&mut self, key: usize) -> (Option<Waker>, Option<Slot>) {
        let slot = &mut self.slots[key];
        match slot.stage {
            Stage::InFlight => {
                slot.stage = Stage::Abandoned;
                return (slot.waker.take(), None);
            }
            Stage::Queued => self.queued.retain(|&other| other != key),
            _ => {}
        }
        (None, Some(self.slots.remove(key)))
    }
}
