//! The choice between the calling thread and the blocking pool, for an operation that only looks at a path.

use std::io;
use std::path::Path;

use super::cached::{self, Found};
use super::offload;
use crate::sys::inode::Inode;
use crate::sys::short_cuts::GiveWay;
use crate::sys::spool;

/// What a symbolic link at the end of a path stands for.
#[derive(Clone, Copy)]
pub(super) enum Links {
    Followed,
    NotFollowed,
}

/// What could be found out about a path without waiting.
#[cfg_attr(any(not(target_os = "linux"), miri), allow(dead_code))]
pub(super) enum Lookup {
    Found(Found),
    Missing(io::Error),
    /// It might have been found, if it were known that its mount is local.
    UnknownMount,
    Declined,
}

/// Runs `on_the_spot` if the path is cached and local, and `on_the_pool` if not, or if that gives up.
pub(super) async fn by_path<T: Send + 'static>(
    path: &Path,
    links: Links,
    on_the_spot: impl FnOnce(Found) -> Option<T>,
    on_the_pool: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (outcome, is_mount_unknown) = match cached::look_up(path, links) {
        Lookup::Found(found) => (on_the_spot(found).map(Ok), false),
        Lookup::Missing(error) => (Some(Err(error)), false),
        Lookup::UnknownMount => (None, true),
        Lookup::Declined => (None, false),
    };
    if let Some(outcome) = outcome {
        GiveWay::once().await;
        return outcome;
    }
    // The job looks the path up again, so that those in a long queue hold no descriptors.
    let path = path.to_owned();
    offload(move || {
        if is_mount_unknown {
            cached::learn_mount(&path, links);
        }
        finish_writes_to(&path, links);
        on_the_pool(&path)
    })
    .await
}

/// Blocks until the writes that any handle has accepted for the file at `path` are over.
pub(super) fn finish_writes_to(path: &Path, links: Links) {
    if !spool::has_any_writes() {
        return;
    }
    let metadata = match links {
        Links::Followed => path.metadata(),
        Links::NotFollowed => path.symlink_metadata(),
    };
    if let Some(file) = (metadata.ok()).and_then(|metadata| Inode::from(&metadata).contents()) {
        spool::finish_writes(file);
    }
}
