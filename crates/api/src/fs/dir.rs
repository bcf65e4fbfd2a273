//! Listing and creating directories.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, FileType, Metadata};
use std::future::poll_fn;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;

use super::by_path::{Links, by_path};
use super::cached::Found;
use super::{job_outcome, offload};
use crate::sys::inode::{FileId, Inode};
use crate::sys::short_cuts;
use crate::task::{JoinHandle, spawn_blocking};

/// Entries fetched in one trip to the pool: a guess at enough to make the trip's cost vanish.
const BATCH_SIZE: usize = 256;

/// Lists a directory, in no particular order and without `.` and `..`.
///
/// # Cancel safety
///
/// Dropping the future loses nothing.
///
/// # Examples
///
/// ```
/// use filch::fs;
///
/// # filch::block_on(async {
/// # let temporary = tempfile::tempdir()?;
/// # let dir = temporary.path();
/// fs::write(dir.join("b.txt"), "").await?;
/// fs::write(dir.join("a.txt"), "").await?;
///
/// let mut names = Vec::new();
/// let mut entries = fs::read_dir(dir).await?;
/// while let Some(entry) = entries.next_entry().await? {
///     names.push(entry.file_name());
/// }
/// names.sort();
/// assert_eq!(names, ["a.txt", "b.txt"]);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub async fn read_dir(path: impl AsRef<Path>) -> io::Result<ReadDir> {
    let path = path.as_ref();
    let on_the_spot = |found: Found| found.is_in_memory().then(|| begin_listing(path).ok())?;
    by_path(path, Links::Followed, on_the_spot, begin_listing).await
}

fn begin_listing(path: &Path) -> io::Result<ReadDir> {
    let mut std = fs::read_dir(path)?;
    let is_of_use = cfg!(target_os = "linux") && short_cuts::are_allowed();
    let metadata = is_of_use.then(|| path.metadata().ok()).flatten();
    let directory = metadata.and_then(|metadata| Inode::from(&metadata).id);
    let fetched = fetch(&mut std, directory);
    Ok(ReadDir {
        std: (fetched.len() == BATCH_SIZE).then(|| Arc::new(Mutex::new(std))),
        directory,
        fetched,
        job: None,
    })
}

/// The entries of a directory, from [`read_dir`].
#[derive(Debug)]
#[must_use = "entries are listed by calling `next_entry`"]
pub struct ReadDir {
    /// `None` once exhausted. It is lent to a job rather than moved, to outlast a cancelled one.
    std: Option<Arc<Mutex<fs::ReadDir>>>,
    directory: Option<FileId>,
    fetched: Batch,
    job: Option<JoinHandle<io::Result<Batch>>>,
}

type Batch = VecDeque<io::Result<DirEntry>>;

impl ReadDir {
    /// Returns the next entry, or `None` after the last.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses no entry.
    ///
    /// # Examples
    ///
    /// This walks a tree without recursion:
    ///
    /// ```
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::create_dir_all(dir.join("src/net")).await?;
    /// fs::write(dir.join("src/net/tcp.rs"), "").await?;
    ///
    /// let (mut unlisted, mut files) = (vec![dir.to_owned()], Vec::new());
    /// while let Some(directory) = unlisted.pop() {
    ///     let mut entries = fs::read_dir(directory).await?;
    ///     while let Some(entry) = entries.next_entry().await? {
    ///         match entry.file_type().await?.is_dir() {
    ///             true => unlisted.push(entry.path()),
    ///             false => files.push(entry.path()),
    ///         }
    ///     }
    /// }
    /// assert_eq!(files, [dir.join("src/net/tcp.rs")]);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn next_entry(&mut self) -> io::Result<Option<DirEntry>> {
        poll_fn(|cx| self.poll_next_entry(cx)).await
    }

    /// The polling form of [`next_entry`](Self::next_entry).
    pub fn poll_next_entry(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<DirEntry>>> {
        if self.fetched.is_empty()
            && let Some(std) = &self.std
        {
            let job = self.job.get_or_insert_with(|| {
                let (std, directory) = (std.clone(), self.directory);
                spawn_blocking(move || Ok(fetch(&mut std.lock(), directory)))
            });
            let joined = ready!(Pin::new(job).poll(cx));
            self.job = None;
            self.fetched = job_outcome(joined)?;
            if self.fetched.len() < BATCH_SIZE {
                self.std = None;
            }
        }
        Poll::Ready(self.fetched.pop_front().transpose())
    }
}

fn fetch(entries: &mut fs::ReadDir, directory: Option<FileId>) -> Batch {
    let wrap = |std: fs::DirEntry| DirEntry {
        id: directory.and_then(|directory| entry_id(directory, &std)),
        file_type: std.file_type().ok(),
        std: Arc::new(std),
    };
    entries
        .take(BATCH_SIZE)
        .map(|entry| entry.map(wrap))
        .collect()
}

#[cfg(unix)]
fn entry_id(FileId(device, _): FileId, entry: &fs::DirEntry) -> Option<FileId> {
    let inode = std::os::unix::fs::DirEntryExt::ino(entry);
    (inode != 0).then_some(FileId(device, inode))
}

#[cfg(not(unix))]
fn entry_id(_: FileId, _: &fs::DirEntry) -> Option<FileId> {
    None
}

/// One entry of a directory, from [`ReadDir::next_entry`].
///
/// # Examples
///
/// ```
/// use filch::fs;
///
/// # filch::block_on(async {
/// # let temporary = tempfile::tempdir()?;
/// # let dir = temporary.path();
/// fs::write(dir.join("segment"), [0; 100]).await?;
///
/// let entry = fs::read_dir(dir).await?.next_entry().await?.unwrap();
/// assert_eq!(entry.file_name(), "segment");
/// assert_eq!(entry.path(), dir.join("segment"));
/// assert_eq!(entry.metadata().await?.len(), 100);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct DirEntry {
    std: Arc<fs::DirEntry>,
    /// Most file systems list it with the name, which saves a trip to the pool.
    file_type: Option<FileType>,
    /// The file that was listed, if it may be described on the spot.
    id: Option<FileId>,
}

impl DirEntry {
    /// The path given to [`read_dir`], joined with this entry's name.
    pub fn path(&self) -> PathBuf {
        self.std.path()
    }

    /// The entry's name within its directory.
    pub fn file_name(&self) -> OsString {
        self.std.file_name()
    }

    /// The entry's inode number.
    #[cfg(unix)]
    pub fn ino(&self) -> u64 {
        std::os::unix::fs::DirEntryExt::ino(&*self.std)
    }

    /// Describes the entry, without following a symbolic link.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        // The path leads elsewhere if the directory has been moved, and std still finds the entry then.
        if self.id.is_some() {
            let (path, std) = (self.path(), self.std.clone());
            let is_listed = |metadata: &Metadata| Inode::from(metadata).id == self.id;
            let on_the_spot = |found: Found| found.metadata().filter(is_listed);
            match by_path(&path, Links::NotFollowed, on_the_spot, move |_| {
                std.metadata()
            })
            .await
            {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                outcome => return outcome,
            }
        }
        let std = self.std.clone();
        offload(move || std.metadata()).await
    }

    /// The entry's type, without following a symbolic link.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    pub async fn file_type(&self) -> io::Result<FileType> {
        match self.file_type {
            Some(file_type) => Ok(file_type),
            None => Ok(self.metadata().await?.file_type()),
        }
    }
}

/// Creates directories with the options of [`std::fs::DirBuilder`].
///
/// # Examples
///
/// ```
/// use filch::fs::{self, DirBuilder};
///
/// # filch::block_on(async {
/// # let temporary = tempfile::tempdir()?;
/// # let dir = temporary.path();
/// DirBuilder::new().recursive(true).create(dir.join("var/logs")).await?;
/// assert!(fs::metadata(dir.join("var/logs")).await?.is_dir());
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Debug, Default)]
pub struct DirBuilder {
    recursive: bool,
    #[cfg(unix)]
    mode: Option<u32>,
}

impl DirBuilder {
    /// Starts with the behaviour of [`create_dir`](super::create_dir).
    pub fn new() -> Self {
        Self::default()
    }

    /// Also creates missing parents, and accepts a directory that exists.
    pub fn recursive(&mut self, recursive: bool) -> &mut Self {
        self.recursive = recursive;
        self
    }

    /// Sets the permission bits of new directories, before the umask. The default is `0o777`.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::os::unix::fs::MetadataExt;
    /// use filch::fs::{self, DirBuilder};
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// DirBuilder::new().mode(0o700).create(dir.join("keys")).await?;
    /// assert_eq!(fs::metadata(dir.join("keys")).await?.mode() & 0o777, 0o700);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    #[cfg(unix)]
    pub fn mode(&mut self, mode: u32) -> &mut Self {
        self.mode = Some(mode);
        self
    }

    /// Creates the directory.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped the directory may still be created.
    pub async fn create(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        builder.recursive(self.recursive);
        #[cfg(unix)]
        if let Some(mode) = self.mode {
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, mode);
        }
        let path = path.as_ref().to_owned();
        offload(move || builder.create(path)).await
    }
}
