//! Making a call on a disk's real folder, and telling the model what it has done.
//!
//! What is on a disk is known by its inode, and a name by the inode of its folder. So the kernel resolves each
//! path, with its symbolic links and `..`, and nothing outside a disk is ever taken to be on it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::decode::{Descriptor, Operation, bytes_to_write, is_unnamed};
use super::folder::inode;
use super::model::{Inode, Model, Node, Place};
use crate::linux::failure;
use crate::linux::trap::Call;

/// The inode by which the disk that an operation is on can be found. For a change of two names it is the new one's.
pub(super) fn target(operation: &Operation) -> Option<Inode> {
    use Operation::*;
    match operation {
        Read(file) | Write { to: file, .. } | SetLen(file, _) | Allocate { file, .. } => {
            file.inode()
        }
        CopyInto(file) | Map(file) | Sync(file) | SyncAll(Some(file)) => file.inode(),
        SetLenOf(path, _) => inode_at(path),
        Open(path, _) => inode_at(path).or_else(|| parent(&through_dangling_links(path))),
        MakeFolder(path) | Symlink(path) | Remove(path) => parent(path),
        Link(_, path) | Rename { to: path, .. } => parent(path),
        SyncMap(address) => mapped_at(*address),
        SyncAll(None) => None,
    }
}

/// The file that has a shared map at `address`.
fn mapped_at(address: u64) -> Option<Inode> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let hex = |text| u64::from_str_radix(text, 16).ok();
    maps.split(|byte| *byte == b'\n').find_map(|line| {
        // A line has the range, the permissions, the offset, the device, the inode's number and the path.
        let mut fields = line.splitn(6, |byte| *byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (range, permissions, _, device, number) = (text()?, text()?, text()?, text()?, text()?);
        let (start, end) = range.split_once('-')?;
        if !(hex(start)?..hex(end)?).contains(&address) || !permissions.ends_with('s') {
            return None;
        }
        // The path comes first, since btrfs and overlayfs give another device here than they do to `stat`.
        let path = OsStr::from_bytes(fields.next()?.trim_ascii_start());
        inode_at(path.as_ref()).or_else(|| {
            let (major, minor) = device.split_once(':')?;
            let device = libc::makedev(hex(major)? as u32, hex(minor)? as u32);
            Some((device, number.parse().ok()?))
        })
    })
}

pub(super) fn parent(path: &Path) -> Option<Inode> {
    inode_at(path.parent()?)
}

fn inode_at(path: &Path) -> Option<Inode> {
    Some(inode(&fs::metadata(path).ok()?))
}

/// Where opening `path` would make a file. The bound is Linux's on a chain of links.
fn through_dangling_links(path: &Path) -> std::path::PathBuf {
    let next = |link: &std::path::PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), next)
        .take(41)
        .last()
        .unwrap_or_default()
}

impl Model {
    /// The result of the call, or `None` if it has not been made and does not concern the model.
    pub(super) fn apply(
        &mut self,
        operation: &Operation,
        on: Inode,
        call: &Call,
        capacity: u64,
    ) -> Option<i64> {
        let node = self.inodes.get(&on)?.clone();
        let len = match &node {
            Node::File(file) => file.lock().contents.len(),
            _ => 0,
        };
        let longest = len.saturating_add(capacity.saturating_sub(self.used));
        match *operation {
            Operation::Read(_) => None,
            Operation::Write { to, offset, flags } => {
                self.write(call, (to, on), offset, flags, (len, longest))
            }
            Operation::SetLen(_, new) | Operation::SetLenOf(_, new) => {
                self.resize(call, on, new, longest)
            }
            Operation::Allocate { mode: 0, end, .. } => {
                self.resize(call, on, end.max(len), longest)
            }
            Operation::Allocate {
                mode: libc::FALLOC_FL_KEEP_SIZE,
                ..
            } => None,
            // As on a file system that lacks them. Programs then write the bytes themselves.
            Operation::Allocate { .. } => failure(libc::EOPNOTSUPP),
            Operation::Open(_, flags) if is_unnamed(flags) => failure(libc::EOPNOTSUPP),
            Operation::CopyInto(_) => failure(match call.number {
                libc::SYS_sendfile | libc::SYS_splice => libc::EINVAL,
                _ => libc::EXDEV,
            }),
            Operation::Map(file) => self.map(call, file, node),
            // Nothing needs the real disk to be synced, which would take time.
            Operation::Sync(_) | Operation::SyncMap(_) => {
                self.sync(&node);
                Some(0)
            }
            Operation::SyncAll(_) => {
                self.sync_all();
                Some(0)
            }
            Operation::Open(_, flags) if matches!(node, Node::File(_)) => {
                match flags & libc::O_TRUNC {
                    0 => None,
                    _ => self.resize(call, on, 0, longest),
                }
            }
            _ => self.change_name(operation, call),
        }
    }

    fn write(
        &mut self,
        call: &Call,
        (file, on): (Descriptor, Inode),
        offset: Option<u64>,
        call_flags: i32,
        (len, longest): (u64, u64),
    ) -> Option<i64> {
        let flags = file.flags();
        let mut offset = match flags & libc::O_APPEND | call_flags & libc::RWF_APPEND {
            0 => offset.unwrap_or_else(|| file.offset()),
            _ => len,
        };
        let parts = bytes_to_write(call);
        let total = parts
            .iter()
            .fold(0_u64, |sum, part| sum.saturating_add(part.len() as u64));
        if total > 0 && offset.saturating_add(total) > longest {
            return failure(libc::ENOSPC);
        }
        let result = call.make();
        let mut left = result.max(0) as usize;
        for part in parts {
            let part = &part[..part.len().min(left)];
            self.edit(on, |contents| contents.write(offset, part));
            (offset, left) = (offset + part.len() as u64, left - part.len());
        }
        if flags & libc::O_DSYNC | call_flags & (libc::RWF_DSYNC | libc::RWF_SYNC) != 0 {
            self.sync(&self.inodes[&on].clone());
        }
        Some(result)
    }

    fn resize(&mut self, call: &Call, on: Inode, len: u64, longest: u64) -> Option<i64> {
        if len > longest {
            return failure(libc::ENOSPC);
        }
        let result = call.make();
        if result >= 0 {
            self.edit(on, |contents| contents.set_len(len));
        }
        Some(result)
    }

    fn map(&mut self, call: &Call, descriptor: Descriptor, node: Node) -> Option<i64> {
        let (Node::File(file), libc::O_RDWR) = (node, descriptor.flags() & libc::O_ACCMODE) else {
            return None;
        };
        let result = call.make();
        if result >= 0 {
            // It stays open, since closing any descriptor of a file would drop the program's locks on it.
            let mapped = &mut file.lock().mapped;
            if mapped.is_none() {
                *mapped = fs::File::open(descriptor.path()).ok();
            }
        }
        Some(result)
    }

    fn change_name(&mut self, operation: &Operation, call: &Call) -> Option<i64> {
        use Operation::*;
        let (path, from) = match operation {
            Open(path, _) if inode_at(path).is_none() => (through_dangling_links(path), None),
            MakeFolder(path) | Symlink(path) | Remove(path) => (path.clone(), None),
            Link(from, to) | Rename { from, to, .. } => (to.clone(), Some(from)),
            _ => return None,
        };
        let place = self.place(&path)?;
        let replaced = fs::symlink_metadata(&path).ok();
        let moved = from.and_then(|from| fs::symlink_metadata(from).ok());
        let from = from.and_then(|from| self.place(from));
        let result = call.make();
        if result < 0 {
            return Some(result);
        }
        let made = fs::symlink_metadata(&path).ok().map(|made| inode(&made));
        // Where none of these fits, the comparison at the next crash reports an escape.
        match (operation, made, from) {
            (Open(..), Some(made), _) => self.create_file(place, made),
            (MakeFolder(_), Some(made), _) => self.create_folder(place, made),
            (Symlink(_) | Link(..), Some(made), _) => {
                let symlink = || fs::read_link(&path).ok().map(Node::Symlink);
                if let Some(node) = symlink().or_else(|| self.inodes.get(&made).cloned()) {
                    self.create(place, None, node);
                }
            }
            (Remove(_), ..) => self.remove(place),
            // A rename of one name of a file to another of its names does nothing.
            (Rename { .. }, ..) if replaced.as_ref().map(inode) == moved.as_ref().map(inode) => {
                return Some(result);
            }
            (Rename { exchanges, .. }, _, Some(from)) => self.rename(from, place, *exchanges),
            _ => {}
        }
        let is_gone = matches!(
            operation,
            Remove(_)
                | Rename {
                    exchanges: false,
                    ..
                }
        );
        if let Some(gone) = replaced.filter(|it| is_gone && (it.is_dir() || it.nlink() == 1)) {
            self.forget(inode(&gone));
        }
        Some(result)
    }

    fn place(&self, path: &Path) -> Option<Place> {
        match self.inodes.get(&parent(path)?)? {
            Node::Folder(folder) => Some((*folder, path.file_name()?.to_owned())),
            _ => None,
        }
    }
}
