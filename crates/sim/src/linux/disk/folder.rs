//! The real folder of a disk: making it, comparing it with the model, building it anew, and removing it.
//!
//! Of a disk's code, only this file removes or writes anything of its own accord. It stays inside the folder:
//!
//! 1. It first checks that the path still leads to the folder that it made.
//! 2. It removes only what listing that folder gives, with calls that follow no symbolic link.
//! 3. It writes only to files that it has just made, in folders that it has just made. The model's names are
//!    those of successful calls, so none is `..` or has a slash.

use std::collections::BTreeMap;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::contents::{Contents, SECTOR};
use super::model::{File, Inode, Model, Node, ROOT};

/// How much is read or written with one call.
const CHUNK: usize = 128 * SECTOR;

pub(super) struct Folder {
    pub(super) path: PathBuf,
    pub(super) inode: Inode,
}

pub(super) fn inode(metadata: &Metadata) -> Inode {
    (metadata.dev(), metadata.ino())
}

impl Folder {
    pub(super) fn new() -> io::Result<Folder> {
        let path = crate::seed_process::new_folder("filch-disk")?;
        let inode = inode(&fs::symlink_metadata(&path)?);
        Ok(Folder { path, inode })
    }

    /// Everything in it, by its path from here.
    pub(super) fn list(&self) -> io::Result<BTreeMap<PathBuf, Metadata>> {
        let root = fs::symlink_metadata(&self.path)?;
        if inode(&root) != self.inode || !root.is_dir() {
            return Err(io::Error::other("the folder has been replaced"));
        }
        let (mut found, mut folders) = (BTreeMap::new(), vec![(PathBuf::new(), root)]);
        while let Some((folder, metadata)) = folders.pop() {
            // What is in a folder that its owner may not change could not be removed.
            if metadata.mode() & 0o700 != 0o700 {
                fs::set_permissions(self.path.join(&folder), Permissions::from_mode(0o700))?;
            }
            for entry in fs::read_dir(self.path.join(&folder))? {
                let entry = entry?;
                let (path, metadata) = (folder.join(entry.file_name()), entry.metadata()?);
                if metadata.is_dir() {
                    folders.push((path.clone(), metadata.clone()));
                }
                found.insert(path, metadata);
            }
        }
        Ok(found)
    }

    /// The first path at which `real` is not what the model says.
    pub(super) fn find_escape(
        &self,
        model: &Model,
        real: &BTreeMap<PathBuf, Metadata>,
    ) -> Option<PathBuf> {
        let modelled = BTreeMap::from_iter(model.walk());
        let is_same = |path: &Path, node: &Node| {
            let (metadata, path) = (real.get(path)?, self.path.join(path));
            Some(match node {
                Node::Folder(_) => metadata.is_dir(),
                Node::Symlink(target) => fs::read_link(path).ok()? == *target,
                Node::File(file) => {
                    let contents = &file.lock().contents;
                    let has_same_bytes = || match fs::File::open(path) {
                        Ok(real) => differences(&real, contents).is_ok_and(|it| it.is_empty()),
                        Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
                    };
                    metadata.is_file() && metadata.len() == contents.len() && has_same_bytes()
                }
            })
        };
        let unknown = real.keys().find(|path| !modelled.contains_key(*path));
        let changed = || {
            modelled
                .iter()
                .find(|(path, node)| is_same(path, node) != Some(true))
        };
        unknown.or_else(|| changed().map(|(path, _)| path)).cloned()
    }

    /// Replaces `real`, which is its listing, with what the model holds. The files are new ones, so the locks,
    /// maps and descriptors that a dead host has left do not reach them.
    pub(super) fn rebuild(
        &self,
        model: &mut Model,
        real: &BTreeMap<PathBuf, Metadata>,
    ) -> io::Result<()> {
        self.empty(real)?;
        (model.inodes, model.used) = ([(self.inode, Node::Folder(ROOT))].into(), 0);
        let (mut first_names, mut modes) = (BTreeMap::new(), Vec::new());
        for (relative, node) in model.walk() {
            let path = self.path.join(&relative);
            match &node {
                Node::Symlink(target) => {
                    symlink(target, &path)?;
                    continue;
                }
                Node::Folder(_) => fs::create_dir(&path)?,
                Node::File(file) => {
                    if let Some(other) = first_names.insert(Arc::as_ptr(file), path.clone()) {
                        fs::hard_link(other, &path)?;
                        continue;
                    }
                    let mut file = file.lock();
                    file.mapped = None;
                    write_new(&path, &file.contents)?;
                    model.used += file.contents.len();
                }
            }
            let made = fs::symlink_metadata(&path)?;
            let before = real
                .get(&relative)
                .filter(|it| it.file_type() == made.file_type());
            modes.extend(
                before
                    .filter(|it| it.mode() != made.mode())
                    .map(|it| (path, it.permissions())),
            );
            model.inodes.insert(inode(&made), node);
        }
        (modes.into_iter().rev()).try_for_each(|(path, mode)| fs::set_permissions(path, mode))
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        self.empty(&self.list()?)?;
        fs::remove_dir(&self.path)
    }

    fn empty(&self, real: &BTreeMap<PathBuf, Metadata>) -> io::Result<()> {
        let mut outermost = real.iter().filter(|(path, _)| path.iter().count() == 1);
        outermost.try_for_each(|(name, metadata)| match metadata.is_dir() {
            true => fs::remove_dir_all(self.path.join(name)),
            false => fs::remove_file(self.path.join(name)),
        })
    }
}

/// Tells the model what has been written through a map.
pub(super) fn read_back_map(file: &mut File) {
    let changed = (file.mapped.as_ref()).and_then(|real| differences(real, &file.contents).ok());
    for (offset, bytes) in changed.into_iter().flatten() {
        file.contents.write(offset, &bytes);
    }
}

/// The offsets and bytes of the sectors in which `real` differs from `contents`.
fn differences(real: &fs::File, contents: &Contents) -> io::Result<Vec<(u64, Vec<u8>)>> {
    let (mut found, mut buffer) = (Vec::new(), vec![0; CHUNK]);
    for start in (0..contents.len()).step_by(CHUNK) {
        let chunk = &mut buffer[..(contents.len() - start).min(CHUNK as u64) as usize];
        real.read_exact_at(chunk, start)?;
        for (index, sector) in (start / SECTOR as u64..).zip(chunk.chunks(SECTOR)) {
            if *sector != contents.sector(index)[..sector.len()] {
                found.push((index * SECTOR as u64, sector.to_vec()));
            }
        }
    }
    Ok(found)
}

fn write_new(path: &Path, contents: &Contents) -> io::Result<()> {
    let file = fs::File::create_new(path)?;
    let (mut start, mut chunk) = (0, Vec::new());
    for (offset, bytes) in contents.written() {
        if offset != start + chunk.len() as u64 || chunk.len() >= CHUNK {
            file.write_all_at(&chunk, start)?;
            chunk.clear();
            start = offset;
        }
        chunk.extend_from_slice(bytes);
    }
    file.write_all_at(&chunk, start)?;
    file.set_len(contents.len())
}
