//! The file systems that the file rows run on.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC, statfs};
use nix::unistd::{getegid, geteuid};
use tempfile::TempDir;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum FileSystem {
    /// The one that holds this program, since the temporary folder is often in memory.
    Disk,
    Tmpfs,
    /// What a container's own files are on. Its layers are on the disk.
    Overlayfs,
}

/// An empty folder, which is removed when this is dropped.
pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    _on_disk: TempDir,
}

impl FileSystem {
    /// It may move the process to a mount namespace of its own, so there must be no other thread yet.
    pub(crate) fn folder(self) -> Result<Folder> {
        let on_disk = TempDir::new_in(env::current_exe()?.with_file_name(""))?;
        let root = on_disk.path();
        let path = root.join("files");
        fs::create_dir(&path)?;
        match self {
            FileSystem::Disk => ensure!(
                ![TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC].contains(&statfs(root)?.filesystem_type()),
                "{} is not on a disk",
                root.display()
            ),
            FileSystem::Tmpfs => mount_privately("tmpfs", &path, "")?,
            FileSystem::Overlayfs => {
                for layer in ["lower", "upper", "work"] {
                    fs::create_dir(root.join(layer))?;
                }
                // The options have no way to quote a path, so theirs are relative.
                let before = env::current_dir()?;
                env::set_current_dir(root)?;
                mount_privately(
                    "overlay",
                    &path,
                    "lowerdir=lower,upperdir=upper,workdir=work",
                )?;
                env::set_current_dir(before)?;
            }
        }
        Ok(Folder {
            path,
            _on_disk: on_disk,
        })
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // This fails if nothing is mounted there.
        let _ = umount2(&self.path, MntFlags::MNT_DETACH);
    }
}

impl fmt::Display for FileSystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().expect("no value is hidden");
        f.write_str(value.get_name())
    }
}

/// Mounts a file system that no other process sees, and that ends with this one.
fn mount_privately(kind: &str, at: &Path, options: &str) -> Result<()> {
    let (user, group) = (geteuid(), getegid());
    if !user.is_root() {
        unshare(CloneFlags::CLONE_NEWUSER).context("cannot make a user namespace")?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("0 {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("0 {group} 1"))?;
    }
    unshare(CloneFlags::CLONE_NEWNS).context("cannot make a mount namespace")?;
    let (none, private) = (None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE);
    mount(none, "/", none, private, none).context("cannot make the mounts private")?;
    mount(Some(kind), at, Some(kind), MsFlags::empty(), Some(options))
        .with_context(|| format!("cannot mount {kind}"))
}
