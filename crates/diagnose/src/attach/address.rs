//! Where a process's socket is: `filch-UID/PID.sock` in the folder for temporary files.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The folder of this user's sockets, which may not exist.
pub fn folder() -> PathBuf {
    std::env::temp_dir().join(format!("filch-{}", own_user()))
}

/// The socket of the process `pid` in `folder`.
pub fn socket(folder: &Path, pid: u32) -> PathBuf {
    folder.join(format!("{pid}.sock"))
}

/// The process whose [`socket`] this is.
pub fn pid_of(socket: &Path) -> Option<u32> {
    socket
        .file_name()?
        .to_str()?
        .strip_suffix(".sock")?
        .parse()
        .ok()
}

/// Fails unless `folder` is one that only this user can enter. Anybody may have made it first.
pub fn check_private(folder: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(folder)?;
    let fault = if !found.is_dir() {
        "is not a folder"
    } else if found.uid() != own_user() {
        "belongs to another user"
    } else if found.mode() & 0o077 != 0 {
        "is open to other users"
    } else {
        return Ok(());
    };
    let message = format!("{folder:?} {fault}. Remove it, or set TMPDIR to another folder");
    Err(io::Error::new(io::ErrorKind::PermissionDenied, message))
}

pub(super) fn own_user() -> libc::uid_t {
    // SAFETY: it takes no arguments, and cannot fail.
    unsafe { libc::geteuid() }
}
