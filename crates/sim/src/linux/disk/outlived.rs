//! A thread that has outlived its run must not bring back, or go on filling, the folder of one of that run's disks.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use super::decode::{Descriptor, Operation, decode};
use crate::World;
use crate::linux::failure;
use crate::linux::trap::Call;
use crate::world::WAS_REFUSED;

/// The real time that a refusal takes, so that a thread which tries again for ever does not spin.
const TIME_OF_A_REFUSAL: Duration = Duration::from_millis(10);

thread_local! {
    /// It has no destructor, since those of other thread-locals make calls. The call `exit` empties it.
    static FOLDERS: ManuallyDrop<RefCell<Vec<PathBuf>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// This thread is leaving a run that has ended.
pub(in crate::linux) fn note_folders(world: &World) {
    let folders = Vec::from_iter(world.disks.lock().values().map(|it| it.path().to_owned()));
    FOLDERS.with(|it| it.replace(folders));
}

/// The result of a call by a thread that is in no run, or `None` if the kernel is to answer it.
pub(in crate::linux) fn answer(call: &Call) -> Option<i64> {
    if call.number == libc::SYS_exit {
        FOLDERS.with(|folders| folders.take());
    }
    if FOLDERS.with(|folders| folders.borrow().is_empty()) {
        return None;
    }
    let path = changed_path(&decode(call).filter(Operation::is_change)?)?;
    if !FOLDERS.with(|folders| folders.borrow().iter().any(|it| path.starts_with(it))) {
        return None;
    }
    thread::sleep(TIME_OF_A_REFUSAL);
    WAS_REFUSED.set(true);
    failure(libc::EIO)
}

/// The kernel still gives the path of an open file that has been removed.
fn changed_path(operation: &Operation) -> Option<PathBuf> {
    use Operation::*;
    let of = |file: &Descriptor| fs::read_link(file.path()).ok();
    match operation {
        Write { to: file, .. } | SetLen(file, _) | Allocate { file, .. } => of(file),
        CopyInto(file) | Map(file) | Sync(file) | SyncAll(Some(file)) => of(file),
        SetLenOf(path, _) | Open(path, _) | MakeFolder(path) | Symlink(path) => resolve(path),
        Remove(path) | Link(_, path) | Rename { to: path, .. } => resolve(path),
        Read(_) | SyncMap(_) | SyncAll(None) => None,
    }
}

/// Follows the links in as much of `path` as exists.
fn resolve(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|start| {
        let rest = path.strip_prefix(start).ok()?;
        Some(fs::canonicalize(start).ok()?.join(rest))
    })
}
