//! Stands in for `ring` where there is no io_uring.

use std::fs::File;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::transfer::Plan;

pub(super) enum Operation {}

pub(super) struct Completion {
    pub(super) result: io::Result<usize>,
    pub(super) buffer: Vec<u8>,
    pub(super) was_immediate: bool,
}

impl Operation {
    pub(super) fn end_now(&mut self) {
        match *self {}
    }
}

impl Future for Operation {
    type Output = Completion;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Completion> {
        match *self {}
    }
}

pub(super) fn can_be_awaited_by(_: &Waker) -> bool {
    false
}

pub(super) fn start(_: &Arc<File>, _: Plan, buffer: Vec<u8>) -> Result<Operation, Vec<u8>> {
    Err(buffer)
}
