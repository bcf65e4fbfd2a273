//! Takes the place of `ring` where there is no io_uring. No value of its public types is ever made.

#![expect(missing_docs, reason = "the items are those of `ring`")]

use std::fs::File;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use crate::io::Sources;

#[derive(Debug)]
pub enum Ring {}

#[derive(Debug)]
pub enum Operation {}

#[derive(Debug)]
pub enum Request {
    Read { offset: u64, length: u32 },
    Write { offset: u64, length: u32 },
}

#[derive(Debug)]
pub struct Completion {
    pub result: io::Result<usize>,
    pub buffer: Vec<u8>,
    pub was_immediate: bool,
}

#[derive(Default)]
pub(crate) struct OnDemand(());

impl Ring {
    pub fn start(&self, _: &Arc<File>, _: Request, _: Vec<u8>) -> Operation {
        match *self {}
    }

    pub(crate) fn turn(&self, _: &mut Vec<Waker>) {}

    pub(crate) fn is_busy(&self) -> bool {
        match *self {}
    }

    pub(crate) fn is_open(&self) -> bool {
        match *self {}
    }
}

impl Operation {
    pub fn end_now(&mut self) {}
}

impl Future for Operation {
    type Output = Completion;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Completion> {
        match *self {}
    }
}

impl OnDemand {
    #[inline]
    pub(crate) fn get(&self) -> Option<&Arc<Ring>> {
        None
    }

    pub(crate) fn get_or_make(&self, _: &Sources) -> Option<&Arc<Ring>> {
        None
    }

    pub(crate) fn forbid(&self) {}

    pub(crate) fn is_forbidden(&self) -> bool {
        true
    }

    pub(crate) fn shut_down(&self, _: &mut Vec<Waker>) {}
}
