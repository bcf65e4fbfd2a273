//! What kind of file a descriptor is open on, and which one.

use super::try_later::OsHandle;

/// The numbers of a file's device and inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId(pub(crate) u64, pub(crate) u64);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum Kind {
    Regular,
    Directory,
    BlockDevice,
    Pipe,
    Socket,
    /// Linux's `/dev/null`, `zero`, `full`, `random` or `urandom`, which never keep a caller waiting.
    MemoryDevice,
    /// A terminal or another device, or anything that could not be found out.
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(any(not(target_os = "linux"), miri), allow(dead_code))]
pub(crate) struct Inode {
    pub(crate) id: Option<FileId>,
    pub(crate) kind: Kind,
    /// On Linux, that its own file system is one that stores bytes locally. That of an overlay's layer counts.
    /// Other files, such as those of `/sys`, may take each write for a command.
    pub(crate) is_stored: bool,
    /// That it is known to be a regular file which is not `is_stored`, so that a write may wait for a server.
    pub(crate) may_be_remote: bool,
    pub(crate) length: u64,
    pub(crate) owner: u32,
    /// From Linux 6.8 no other mount ever has this number. Before, it is left out unless the file `is_stored`, so
    /// that a server's mount is never taken for an earlier one. It is known only where short cuts are allowed.
    pub(crate) mount: Option<u64>,
}

impl Inode {
    /// Where short cuts are allowed on Linux, this asks no server but that of 9p.
    #[cfg(unix)]
    pub(crate) fn of(file: &impl OsHandle) -> Self {
        use std::os::fd::{AsRawFd, FromRawFd};

        #[cfg(all(target_os = "linux", not(miri)))]
        if super::short_cuts::are_allowed()
            && let Some(inode) = Self::cached(file)
        {
            return inode;
        }
        let descriptor = file.as_fd().as_raw_fd();
        // Miri stops when it is asked for the metadata of a standard stream.
        if cfg!(miri) && descriptor <= libc::STDERR_FILENO {
            return Self::default();
        }
        // SAFETY: the descriptor is open, and is not closed through this.
        let file = std::mem::ManuallyDrop::new(unsafe { std::fs::File::from_raw_fd(descriptor) });
        (file.metadata()).map_or_else(|_| Self::default(), |metadata| Self::from(&metadata))
    }

    /// Any question put to a Windows pipe waits behind an operation that is stuck, so none is put here.
    #[cfg(windows)]
    pub(crate) fn of(_: &impl OsHandle) -> Self {
        Self::default()
    }

    /// What the kernel has in memory.
    #[cfg(all(target_os = "linux", not(miri)))]
    pub(crate) fn cached(file: &impl OsHandle) -> Option<Self> {
        use rustix::fs::{AtFlags, StatxAttributes, StatxFlags, makedev, statx};

        const MNT_ID_UNIQUE: StatxFlags = StatxFlags::from_bits_retain(0x4000);

        let basics = StatxFlags::TYPE | StatxFlags::INO | StatxFlags::SIZE | StatxFlags::UID;
        let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
        let status = statx(file, c"", flags, basics | MNT_ID_UNIQUE).ok()?;
        // Local file systems have the attribute of `chattr +d`, and NFS, SMB, Ceph, 9p, FUSE and the kernel's
        // own have not. GFS2 has, and is told apart by offering encryption without fs-verity.
        let offers = |attribute| status.stx_attributes_mask.contains(attribute);
        let is_stored = offers(StatxAttributes::NODUMP)
            && (offers(StatxAttributes::VERITY) || !offers(StatxAttributes::ENCRYPTED));
        let device = makedev(status.stx_dev_major, status.stx_dev_minor);
        let stands_for = makedev(status.stx_rdev_major, status.stx_rdev_minor);
        let kind = Kind::of(status.stx_mode.into(), stands_for);
        let mount_is_unique = status.stx_mask & MNT_ID_UNIQUE.bits() != 0;
        Some(Self {
            id: Some(FileId(device, status.stx_ino)),
            kind,
            is_stored,
            may_be_remote: kind == Kind::Regular && !is_stored,
            length: status.stx_size,
            owner: status.stx_uid,
            mount: (mount_is_unique || is_stored).then_some(status.stx_mnt_id),
        })
    }

    /// Its identity, if it has contents that a write changes and a read sees.
    pub(crate) fn contents(&self) -> Option<FileId> {
        (self.id).filter(|_| matches!(self.kind, Kind::Regular | Kind::BlockDevice))
    }
}

#[cfg(unix)]
impl From<&std::fs::Metadata> for Inode {
    fn from(metadata: &std::fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;

        Self {
            id: Some(FileId(metadata.dev(), metadata.ino())),
            kind: Kind::of(metadata.mode(), metadata.rdev()),
            is_stored: cfg!(not(any(target_os = "linux", target_os = "android"))),
            may_be_remote: false,
            length: metadata.len(),
            owner: metadata.uid(),
            mount: None,
        }
    }
}

#[cfg(windows)]
impl From<&std::fs::Metadata> for Inode {
    fn from(_: &std::fs::Metadata) -> Self {
        Self::default()
    }
}

#[cfg(unix)]
impl Kind {
    /// `device` is the one that a special file stands for.
    fn of(mode: u32, device: u64) -> Self {
        // Major number 1, with the minor numbers 3, 5, 7, 8 and 9.
        let is_memory =
            cfg!(target_os = "linux") && matches!(device, 0x103 | 0x105 | 0x107..=0x109);
        match mode as libc::mode_t & libc::S_IFMT {
            libc::S_IFREG => Self::Regular,
            libc::S_IFDIR => Self::Directory,
            libc::S_IFBLK => Self::BlockDevice,
            libc::S_IFIFO => Self::Pipe,
            libc::S_IFSOCK => Self::Socket,
            libc::S_IFCHR if is_memory => Self::MemoryDevice,
            _ => Self::Other,
        }
    }
}

/// The flags of an open file that change how it must be read and written.
#[derive(Clone, Copy, Default)]
pub(crate) struct OpenFlags {
    /// `O_DIRECT`: the transfers of a file must be aligned, and each write to a pipe is a packet.
    pub(crate) is_direct: bool,
    /// `O_SYNC` or `O_DSYNC`: a write is on the device when it is over.
    pub(crate) is_synced: bool,
    pub(crate) is_non_blocking: bool,
}

impl OpenFlags {
    #[cfg(all(unix, not(miri)))]
    pub(crate) fn of(file: &impl OsHandle) -> Self {
        #[cfg(target_os = "linux")]
        let (direct, synced) = (libc::O_DIRECT, libc::O_DSYNC);
        #[cfg(not(target_os = "linux"))]
        let (direct, synced) = (0, libc::O_SYNC);
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(&file.as_fd());
        // SAFETY: the call takes no pointer.
        let flags = unsafe { libc::fcntl(descriptor, libc::F_GETFL) }.max(0);
        Self {
            is_direct: flags & direct != 0,
            is_synced: flags & synced != 0,
            is_non_blocking: flags & libc::O_NONBLOCK != 0,
        }
    }

    #[cfg(not(all(unix, not(miri))))]
    pub(crate) fn of(_: &impl OsHandle) -> Self {
        Self::default()
    }
}
