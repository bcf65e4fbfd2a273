//! Reading the arguments of the system calls that concern files. All of the disks' use of pointers is here.

use std::ffi::{CStr, OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{mem, slice};

use libc::{AT_FDCWD, iovec};

use super::model::Inode;
use crate::linux::trap::Call;

/// What a call does to files. Each path can be used as it is, with no descriptor to start from.
pub(super) enum Operation {
    Read(Descriptor),
    /// With no offset, it is at the descriptor's. The flags are those of `pwritev2`.
    Write {
        to: Descriptor,
        offset: Option<u64>,
        flags: c_int,
    },
    SetLen(Descriptor, u64),
    SetLenOf(PathBuf, u64),
    Allocate {
        file: Descriptor,
        mode: c_int,
        end: u64,
    },
    /// The kernel would copy or clone into this file bytes that we do not see.
    CopyInto(Descriptor),
    Map(Descriptor),
    Sync(Descriptor),
    SyncMap(u64),
    /// Of the disk that this file is on, or else of the caller's own.
    SyncAll(Option<Descriptor>),
    /// With flags that may make a file or empty one.
    Open(PathBuf, c_int),
    MakeFolder(PathBuf),
    Symlink(PathBuf),
    Link(PathBuf, PathBuf),
    Rename {
        from: PathBuf,
        to: PathBuf,
        exchanges: bool,
    },
    Remove(PathBuf),
}

impl Operation {
    /// Whether it may change a file. The standard streams do not count.
    pub(super) fn is_change(&self) -> bool {
        match self {
            Operation::Read(_) => false,
            Operation::Map(file) => file.flags() & libc::O_ACCMODE == libc::O_RDWR,
            Operation::Write { to, .. } => to.0 > libc::STDERR_FILENO && to.inode().is_some(),
            _ => true,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Descriptor(pub(super) c_int);

/// Allocators read files and map memory, so this allocates only for the calls that change names.
pub(super) fn decode(call: &Call) -> Option<Operation> {
    use Operation::*;
    let args = call.args;
    let file = |index: usize| Descriptor(args[index] as c_int);
    let path = |index| path_at(call, AT_FDCWD, index);
    let at = |index: usize| path_at(call, args[index] as c_int, index + 1);
    let write = |offset: i64, flags| Write {
        to: file(0),
        offset: offset.try_into().ok(),
        flags,
    };
    let changes = |flags: i64| {
        let flags = flags as c_int;
        let is_change = flags & (libc::O_CREAT | libc::O_TRUNC) != 0 || is_unnamed(flags);
        is_change.then_some(flags)
    };
    let rename = |from, to, flags: i64| Rename {
        from,
        to,
        exchanges: flags as u32 & libc::RENAME_EXCHANGE != 0,
    };
    Some(match call.number {
        libc::SYS_read
        | libc::SYS_pread64
        | libc::SYS_readv
        | libc::SYS_preadv
        | libc::SYS_preadv2 => Read(file(0)),
        libc::SYS_write | libc::SYS_writev => write(-1, 0),
        libc::SYS_pwrite64 | libc::SYS_pwritev => write(args[3], 0),
        libc::SYS_pwritev2 => write(args[3], args[5] as c_int),
        libc::SYS_ftruncate => SetLen(file(0), args[1].try_into().ok()?),
        libc::SYS_truncate => SetLenOf(path(0)?, args[1].try_into().ok()?),
        libc::SYS_fallocate => Allocate {
            file: file(0),
            mode: args[1] as c_int,
            end: args[2].checked_add(args[3])?.try_into().ok()?,
        },
        libc::SYS_copy_file_range | libc::SYS_splice => CopyInto(file(2)),
        libc::SYS_sendfile => CopyInto(file(0)),
        libc::SYS_ioctl if [libc::FICLONE, libc::FICLONERANGE].contains(&(args[1] as _)) => {
            CopyInto(file(0))
        }
        libc::SYS_mmap
            if args[3] as c_int & (libc::MAP_SHARED | libc::MAP_ANONYMOUS) == libc::MAP_SHARED =>
        {
            Map(file(4))
        }
        libc::SYS_fsync | libc::SYS_fdatasync => Sync(file(0)),
        libc::SYS_msync if args[2] as c_int & libc::MS_SYNC != 0 => SyncMap(args[0] as u64),
        libc::SYS_syncfs => SyncAll(Some(file(0))),
        libc::SYS_sync => SyncAll(None),
        libc::SYS_open => changes(args[1]).and_then(|flags| Some(Open(path(0)?, flags)))?,
        libc::SYS_openat => changes(args[2]).and_then(|flags| Some(Open(at(0)?, flags)))?,
        libc::SYS_creat => Open(path(0)?, libc::O_CREAT | libc::O_TRUNC),
        libc::SYS_mkdir => MakeFolder(path(0)?),
        libc::SYS_mkdirat => MakeFolder(at(0)?),
        libc::SYS_symlink => Symlink(path(1)?),
        libc::SYS_symlinkat => Symlink(at(1)?),
        libc::SYS_link => Link(path(0)?, path(1)?),
        libc::SYS_linkat => Link(at(0)?, at(2)?),
        libc::SYS_rename => rename(path(0)?, path(1)?, 0),
        libc::SYS_renameat => rename(at(0)?, at(2)?, 0),
        libc::SYS_renameat2 => rename(at(0)?, at(2)?, args[4]),
        libc::SYS_unlink | libc::SYS_rmdir => Remove(path(0)?),
        libc::SYS_unlinkat => Remove(at(0)?),
        _ => return None,
    })
}

pub(super) fn is_unnamed(open_flags: c_int) -> bool {
    open_flags & libc::O_TMPFILE == libc::O_TMPFILE
}

fn path_at(call: &Call, folder: c_int, index: usize) -> Option<PathBuf> {
    let path = call.pointer::<libc::c_char>(index);
    // SAFETY: `decode` asks only for an argument that the kernel would read as a C string.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    let start = match folder {
        AT_FDCWD => PathBuf::from("."),
        folder => Descriptor(folder).path(),
    };
    Some(start.join(Path::new(OsStr::from_bytes(path.to_bytes()))))
}

/// The bytes that a call was given, if it is an [`Operation::Write`].
pub(super) fn bytes_to_write(call: &Call) -> Vec<&[u8]> {
    let (start, count) = (call.pointer(1), call.args[2] as usize);
    let whole = [iovec {
        iov_base: start,
        iov_len: count,
    }];
    let parts: &[iovec] = match call.number {
        libc::SYS_write | libc::SYS_pwrite64 => &whole,
        libc::SYS_writev | libc::SYS_pwritev | libc::SYS_pwritev2
            if !start.is_null() && count <= libc::UIO_MAXIOV as usize =>
        {
            // SAFETY: the caller has lent the kernel this many parts to be read.
            unsafe { slice::from_raw_parts(start.cast(), count) }
        }
        _ => &[],
    };
    let parts = parts
        .iter()
        .filter(|it| !it.iov_base.is_null() && isize::try_from(it.iov_len).is_ok());
    // SAFETY: and likewise the bytes of each part, until the call returns.
    Vec::from_iter(parts.map(|it| unsafe {
        slice::from_raw_parts(it.iov_base.cast::<u8>().cast_const(), it.iov_len)
    }))
}

impl Descriptor {
    pub(super) fn path(self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0).into()
    }

    /// `None` unless it is of a regular file or a folder.
    pub(super) fn inode(self) -> Option<Inode> {
        // SAFETY: zeroes are a valid `stat`, and the pointer is to that. Any number may be tried as a descriptor.
        let status = unsafe {
            let mut status: libc::stat = mem::zeroed();
            (libc::fstat(self.0, &raw mut status) == 0).then_some(status)?
        };
        matches!(status.st_mode & libc::S_IFMT, libc::S_IFREG | libc::S_IFDIR)
            .then_some((status.st_dev, status.st_ino))
    }

    pub(super) fn flags(self) -> c_int {
        // SAFETY: it takes no pointer, and changes nothing.
        unsafe { libc::fcntl(self.0, libc::F_GETFL) }.max(0)
    }

    pub(super) fn offset(self) -> u64 {
        // SAFETY: it takes no pointer, and changes nothing.
        unsafe { libc::lseek(self.0, 0, libc::SEEK_CUR) }.max(0) as u64
    }
}
