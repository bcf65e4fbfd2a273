//! Telling whether a file of an overlay is local, and whether its bytes are in the page cache.
//!
//! An overlay hides its layers, and a lower one may be on a server, as when a container's image is fetched on
//! demand. It gives its files its own device number in two cases only: if all layers are on one file system, or if
//! it puts the layer's file system in the top bits of the inode's number (`xino`).

use std::fs::{self, File};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr;

use crate::sys::inode::{FileId, Inode};

/// Whether `inode`, which is no directory, has the device number of its overlay. This may block.
///
/// `xino=on` does not count, since only that allows a layer on 9p, which asks its server whatever it is told.
pub(super) fn has_one_device(inode: &Inode) -> bool {
    let (Some(FileId(device, _)), Ok(mounts)) = (inode.id, fs::read("/proc/thread-self/mountinfo"))
    else {
        return false;
    };
    let device = format!("{}:{}", libc::major(device), libc::minor(device));
    String::from_utf8_lossy(&mounts).lines().any(|mount| {
        mount.split(' ').nth(2) == Some(&device)
            && mount.contains(" - overlay ")
            && !mount.contains(",xino=on")
    })
}

/// For an overlay that [has one device](has_one_device), whether the file is local, and was not copied up from a
/// layer on another file system.
pub(super) fn is_on_first_file_system(inode: &Inode) -> bool {
    inode.is_stored && inode.id.is_some_and(|FileId(_, number)| number >> 48 == 0)
}

/// Whether the kernel tells this process what is cached of the file. To others it claims that everything is.
pub(super) fn shows_its_cache(inode: &Inode) -> bool {
    // SAFETY: the call takes no pointer.
    let user = unsafe { libc::geteuid() };
    user == 0 || user == inode.owner
}

/// Returns the offset up to which `bytes` are cached, which may be past their end.
///
/// An overlay refuses a read that must not wait, and has no cache of its own for `cachestat` to describe. But a
/// mapping of it is one of the file underneath.
pub(super) fn cached_until(file: &File, bytes: Range<u64>) -> Option<u64> {
    if bytes.is_empty() {
        return Some(bytes.end);
    }
    // SAFETY: the call takes no pointer.
    let page = u64::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?;
    let start = bytes.start / page * page;
    let length = usize::try_from(bytes.end - start).ok()?;
    let offset = libc::off_t::try_from(start).ok()?;
    let mut pages = vec![0_u8; length.div_ceil(page as usize)];
    // SAFETY: the mapping is a new one, which is never accessed, and is removed again. `pages` has a byte for each
    // of its pages.
    let outcome = unsafe {
        let (access, sharing) = (libc::PROT_NONE, libc::MAP_PRIVATE);
        let mapping = libc::mmap(
            ptr::null_mut(),
            length,
            access,
            sharing,
            file.as_raw_fd(),
            offset,
        );
        if mapping == libc::MAP_FAILED {
            return None;
        }
        let outcome = libc::mincore(mapping, length, pages.as_mut_ptr());
        libc::munmap(mapping, length);
        outcome
    };
    let cached = pages.iter().take_while(|&state| state & 1 == 1).count();
    (outcome == 0).then_some(start + cached as u64 * page)
}
