//! Telling a stream from a file on Windows, where only a read can wait for input.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::sys::spool::is_regular_file;

pub(crate) fn is_stream(file: &File) -> bool {
    !is_regular_file(file)
}

#[derive(Default)]
pub(super) struct Input(());

impl Input {
    pub(super) fn poll(
        &mut self,
        _: &mut Context<'_>,
        _: &Arc<File>,
        _: bool,
    ) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
