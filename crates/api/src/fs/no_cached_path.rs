//! Takes the place of `cached_path` where no lookup can be told not to wait.

use std::fs::{File, Metadata};
use std::path::Path;

pub(super) async fn open(_: &Path, _: u64) -> Option<(File, u64)> {
    None
}

pub(super) async fn metadata(_: &Path) -> Option<Metadata> {
    None
}
