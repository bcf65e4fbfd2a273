//! Finds, describes, opens or reads a file by its path.
//!
//! `RESOLVE_CACHED` keeps the lookup from waiting, but not what follows it: a network file system or FUSE
//! still asks its server to open the file, and a device may do anything. So the path is first opened with
//! `O_PATH`, which tells the file's mount and involves no server.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, fcntl_setfl, openat2};
use rustix::io::Errno;

use super::overlay;
use super::read::{Waiting, read_once};
use super::storage::{BY_SHORT_MOUNT_ID, Storage};
use crate::fs::by_path::{Links, Lookup};
use crate::io::ReadBuf;
use crate::sys::inode::{Inode, Kind};
use crate::sys::{short_cuts, spool};

/// A longer file takes more time to copy than a trip to the pool does.
const MOST_ON_THE_SPOT: u64 = 256 << 10;

/// A local file that has no write under way.
pub(in crate::fs) struct Found {
    /// It is open with `O_PATH`.
    descriptor: OwnedFd,
    inode: Inode,
    storage: Storage,
}

pub(in crate::fs) fn look_up(path: &Path, links: Links) -> Lookup {
    if !short_cuts::are_allowed() {
        return Lookup::Declined;
    }
    match open_cached(path, path_flags(links)) {
        Ok(descriptor) => identify(descriptor),
        Err(Errno::NOENT) => Lookup::Missing(Errno::NOENT.into()),
        Err(Errno::AGAIN) => look_for_absence(path).unwrap_or(Lookup::Declined),
        Err(_) => Lookup::Declined,
    }
}

/// tmpfs does not remember what is missing, but can be asked without waiting.
fn look_for_absence(path: &Path) -> Option<Lookup> {
    let (parent, name) = (parent(path)?, path.file_name()?);
    let parent = match identify(open_cached(parent, OFlags::PATH).ok()?) {
        Lookup::Found(parent) if parent.is_in_memory() => parent.descriptor,
        Lookup::UnknownMount => return Some(Lookup::UnknownMount),
        _ => return None,
    };
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let error = openat2(parent, name, flags, Mode::empty(), ResolveFlags::NO_XDEV).err()?;
    (error == Errno::NOENT).then(|| Lookup::Missing(error.into()))
}

fn parent(path: &Path) -> Option<&Path> {
    let parent = path.parent()?;
    Some(if parent == Path::new("") {
        Path::new(".")
    } else {
        parent
    })
}

fn identify(descriptor: OwnedFd) -> Lookup {
    // This comes first, because 9p asks its server for a file's status even when told not to.
    match short_mount_id(&descriptor).map(|id| BY_SHORT_MOUNT_ID.get(id)) {
        None | Some(Some(Storage::Elsewhere)) => return Lookup::Declined,
        Some(None) => return Lookup::UnknownMount,
        Some(Some(_)) => {}
    }
    let Some(inode) = Inode::cached(&descriptor) else {
        return Lookup::Declined;
    };
    match Storage::of(&inode) {
        None => Lookup::UnknownMount,
        Some(Storage::Elsewhere) => Lookup::Declined,
        Some(_) if inode.contents().is_some_and(spool::has_writes) => Lookup::Declined,
        Some(storage) => Lookup::Found(Found {
            descriptor,
            inode,
            storage,
        }),
    }
}

/// Finds out about the mount of `path`, or else of its parent. This may block.
pub(in crate::fs) fn learn_mount(path: &Path, links: Links) {
    let of_parent = || open_cached(parent(path)?, OFlags::PATH).ok();
    if let Some(found) = (open_cached(path, path_flags(links)).ok()).or_else(of_parent)
        && let (Some(id), Some(inode)) = (short_mount_id(&found), Inode::cached(&found))
        && let Some(storage) = Storage::learn(found, &inode)
    {
        BY_SHORT_MOUNT_ID.set(id, storage);
    }
}

impl Found {
    pub(in crate::fs) fn metadata(self) -> Option<Metadata> {
        File::from(self.descriptor).metadata().ok()
    }

    pub(in crate::fs) fn is_in_memory(&self) -> bool {
        self.storage == Storage::Memory
    }

    /// Opens it for reading, if it is a regular file. `path` is the one that it was found by.
    pub(in crate::fs) fn open(self, path: &Path) -> Option<(File, Inode)> {
        let (file, inode) = self.open_non_blocking(path)?;
        fcntl_setfl(&file, OFlags::empty()).ok()?;
        Some((file, inode))
    }

    /// Reads all of it, if it is a short regular file whose bytes are cached.
    pub(in crate::fs) fn read(self, path: &Path) -> Option<Vec<u8>> {
        let (storage, length) = (self.storage, self.inode.length);
        let is_overlay = storage == Storage::Overlay;
        if length > MOST_ON_THE_SPOT || is_overlay && !overlay::shows_its_cache(&self.inode) {
            return None;
        }
        let (file, _) = self.open_non_blocking(path)?;
        if is_overlay && overlay::cached_until(&file, 0..length)? < length {
            return None;
        }
        let waiting = match storage {
            Storage::Disk => Waiting::Refused,
            _ => Waiting::NotExpected,
        };
        // One byte more shows whether it has grown meanwhile.
        let room = length as usize + 1;
        let mut bytes = Vec::with_capacity(room);
        let mut buffer = ReadBuf::uninit(bytes.spare_capacity_mut());
        let count = read_once(&file, &mut buffer, room, None, waiting).ok()?;
        // SAFETY: the read has initialised so many bytes at the start of the vector's memory.
        unsafe { bytes.set_len(count) };
        (count as u64 == length).then_some(bytes)
    }

    fn open_non_blocking(self, path: &Path) -> Option<(File, Inode)> {
        if self.inode.kind != Kind::Regular {
            return None;
        }
        // The flag is for a file with a lease on it, or a FIFO that has taken its name meanwhile.
        let file = open_cached(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY).ok()?;
        let inode = Inode::cached(&file).filter(|inode| inode.id == self.inode.id)?;
        Some((file.into(), inode))
    }
}

fn path_flags(links: Links) -> OFlags {
    match links {
        Links::Followed => OFlags::PATH,
        Links::NotFollowed => OFlags::PATH | OFlags::NOFOLLOW,
    }
}

fn open_cached(path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
    let flags = flags | OFlags::CLOEXEC;
    openat2(CWD, path, flags, Mode::empty(), ResolveFlags::CACHED)
}

/// The only way to learn a file's mount that does not ask its file system for its status.
fn short_mount_id(file: &OwnedFd) -> Option<u64> {
    /// From Linux 6.5. Without it, most overlays refuse the call.
    const AT_HANDLE_FID: libc::c_int = 0x200;

    let attempt = |flags| {
        // A `file_handle` with no room, so that the call fails with `EOVERFLOW` where it could work.
        let (mut handle, mut mount_id) = ([0_u32; 2], 0_u32);
        // SAFETY: the descriptor is open, the name ends in a zero, and the kernel writes only the handle's two
        // fields and the id.
        let returned = unsafe {
            libc::syscall(
                libc::SYS_name_to_handle_at,
                libc::c_long::from(file.as_raw_fd()),
                c"".as_ptr(),
                &raw mut handle,
                &raw mut mount_id,
                libc::c_long::from(libc::AT_EMPTY_PATH | flags),
            )
        };
        let has_id =
            returned < 0 && io::Error::last_os_error().raw_os_error() == Some(libc::EOVERFLOW);
        // The tables take zero for an empty entry.
        has_id.then_some(u64::from(mount_id) + 1)
    };
    attempt(AT_HANDLE_FID).or_else(|| attempt(0))
}
