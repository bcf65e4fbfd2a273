//! The operations that take paths.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::path::{Path, PathBuf};

use super::by_path::{Links, by_path, finish_writes_to};
use super::cached::Found;
use super::offload;

/// Defines async functions that copy their paths and pass them to a blocking function.
macro_rules! offloaded {
    ($($(#[$attribute:meta])* fn $name:ident($($path:ident),+) -> $output:ty = $blocking:path;)*) => {$(
        $(#[$attribute])*
        ///
        /// # Cancel safety
        ///
        /// If the future is dropped the operation may still happen, and its result is lost.
        pub async fn $name($($path: impl AsRef<Path>),+) -> io::Result<$output> {
            $(let $path = $path.as_ref().to_owned();)+
            offload(move || $blocking($($path),+)).await
        }
    )*};
}

offloaded! {
    /// Copies a file's contents and permissions, replacing `to`, and returns its length.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::write(dir.join("scores"), "3 1 4").await?;
    /// assert_eq!(fs::copy(dir.join("scores"), dir.join("backup")).await?, 5);
    ///
    /// fs::write(dir.join("scores"), "").await?;
    /// assert_eq!(fs::read_to_string(dir.join("backup")).await?, "3 1 4");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn copy(from, to) -> u64 = copy_written;

    /// Moves a file or directory within its file system, replacing `to`.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::write(dir.join("log.1"), "last week").await?;
    /// fs::write(dir.join("log"), "this week").await?;
    /// fs::rename(dir.join("log"), dir.join("log.1")).await?;
    ///
    /// assert_eq!(fs::read_to_string(dir.join("log.1")).await?, "this week");
    /// assert!(!fs::try_exists(dir.join("log")).await?);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn rename(from, to) -> () = rename_written;

    /// Removes a file or a symbolic link.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let path = dir.join("scratch");
    /// fs::write(&path, "").await?;
    /// fs::remove_file(&path).await?;
    /// assert_eq!(fs::remove_file(&path).await.unwrap_err().kind(), ErrorKind::NotFound);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn remove_file(path) -> () = fs::remove_file;

    /// Creates a directory, whose parent must exist.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let logs = dir.join("logs");
    /// assert!(fs::create_dir(logs.join("june")).await.is_err(), "its parent is missing");
    /// fs::create_dir(&logs).await?;
    /// assert_eq!(fs::create_dir(&logs).await.unwrap_err().kind(), ErrorKind::AlreadyExists);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn create_dir(path) -> () = fs::create_dir;

    /// Creates a directory and its parents, where they do not exist yet.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let cache = dir.join("var/cache");
    /// fs::create_dir_all(&cache).await?;
    /// assert!(fs::metadata(&cache).await?.is_dir());
    /// assert!(fs::create_dir_all(&cache).await.is_ok(), "it may exist already");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn create_dir_all(path) -> () = fs::create_dir_all;

    /// Removes an empty directory.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::create_dir_all(dir.join("var/cache")).await?;
    /// assert!(fs::remove_dir(dir.join("var")).await.is_err(), "it is not empty");
    /// fs::remove_dir(dir.join("var/cache")).await?;
    /// assert!(fs::remove_dir(dir.join("var")).await.is_ok());
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn remove_dir(path) -> () = fs::remove_dir;

    /// Removes a directory with all that is in it, without following symbolic links.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::create_dir_all(dir.join("build/objects")).await?;
    /// fs::write(dir.join("build/objects/main.o"), "").await?;
    /// fs::remove_dir_all(dir.join("build")).await?;
    /// assert!(!fs::try_exists(dir.join("build")).await?);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn remove_dir_all(path) -> () = fs::remove_dir_all;

    /// Returns the absolute form of an existing path, with no symbolic link, `.` or `..` in it.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::create_dir(dir.join("public")).await?;
    /// fs::write(dir.join("secret"), "").await?;
    ///
    /// // This path begins with the public directory, but leads out of it.
    /// let public = fs::canonicalize(dir.join("public")).await?;
    /// let asked = fs::canonicalize(dir.join("public/../secret")).await?;
    /// assert!(!asked.starts_with(public));
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn canonicalize(path) -> PathBuf = fs::canonicalize;

    /// Gives an existing file a second name.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::write(dir.join("upload"), "data").await?;
    /// fs::hard_link(dir.join("upload"), dir.join("kept")).await?;
    /// fs::remove_file(dir.join("upload")).await?;
    /// assert_eq!(fs::read_to_string(dir.join("kept")).await?, "data");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn hard_link(original, link) -> () = fs::hard_link;

    /// Returns the path that a symbolic link holds.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs;
    ///
    /// # #[cfg(unix)]
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// // The link's target need not exist.
    /// fs::symlink("v2", dir.join("current")).await?;
    /// assert_eq!(fs::read_link(dir.join("current")).await?.as_os_str(), "v2");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    fn read_link(path) -> PathBuf = fs::read_link;

    /// Creates a symbolic link to `original`. A relative `original` counts from the link's
    /// directory.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::write(dir.join("v2"), "new").await?;
    /// fs::symlink("v2", dir.join("current")).await?;
    /// assert_eq!(fs::read_to_string(dir.join("current")).await?, "new");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    #[cfg(unix)]
    fn symlink(original, link) -> () = std::os::unix::fs::symlink;

    /// Creates a symbolic link to the file `original`.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::write(dir.join("v2.txt"), "new").await?;
    /// fs::symlink_file("v2.txt", dir.join("current.txt")).await?;
    /// assert_eq!(fs::read_to_string(dir.join("current.txt")).await?, "new");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    #[cfg(windows)]
    fn symlink_file(original, link) -> () = std::os::windows::fs::symlink_file;

    /// Creates a symbolic link to the directory `original`.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::fs;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// fs::create_dir(dir.join("v2")).await?;
    /// fs::symlink_dir("v2", dir.join("current")).await?;
    /// assert!(fs::metadata(dir.join("current")).await?.is_dir());
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    #[cfg(windows)]
    fn symlink_dir(original, link) -> () = std::os::windows::fs::symlink_dir;
}

fn copy_written(from: PathBuf, to: PathBuf) -> io::Result<u64> {
    finish_writes_to(&from, Links::Followed);
    finish_writes_to(&to, Links::Followed);
    fs::copy(from, to)
}

/// A file is often renamed to show others that it is complete.
fn rename_written(from: PathBuf, to: PathBuf) -> io::Result<()> {
    finish_writes_to(&from, Links::NotFollowed);
    fs::rename(from, to)
}

/// Describes what a path leads to, following symbolic links.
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
/// fs::write(dir.join("page"), [0; 512]).await?;
/// let page = fs::metadata(dir.join("page")).await?;
/// assert!(page.is_file());
/// assert_eq!(page.len(), 512);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub async fn metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    let path = path.as_ref();
    by_path(path, Links::Followed, Found::metadata, Path::metadata).await
}

/// Like [`metadata`], but describes a symbolic link itself.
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
/// # #[cfg(unix)]
/// # filch::block_on(async {
/// # let temporary = tempfile::tempdir()?;
/// # let dir = temporary.path();
/// let link = dir.join("broken");
/// fs::symlink("nowhere", &link).await?;
/// assert!(fs::metadata(&link).await.is_err());
/// assert!(fs::symlink_metadata(&link).await?.is_symlink());
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub async fn symlink_metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    let path = path.as_ref();
    by_path(
        path,
        Links::NotFollowed,
        Found::metadata,
        Path::symlink_metadata,
    )
    .await
}

/// Tells whether a path leads to anything, and fails if that cannot be found out.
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
/// let marker = dir.join("migrated");
/// assert!(!fs::try_exists(&marker).await?);
/// fs::write(&marker, "").await?;
/// assert!(fs::try_exists(&marker).await?);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub async fn try_exists(path: impl AsRef<Path>) -> io::Result<bool> {
    let path = path.as_ref();
    match by_path(path, Links::Followed, |_| Some(true), Path::try_exists).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        outcome => outcome,
    }
}

/// Changes the permissions of a file or directory.
///
/// # Cancel safety
///
/// If the future is dropped the change may still be made.
///
/// # Examples
///
/// ```
/// use filch::fs;
///
/// # filch::block_on(async {
/// # let temporary = tempfile::tempdir()?;
/// # let dir = temporary.path();
/// let path = dir.join("archive");
/// fs::write(&path, "").await?;
/// let mut permissions = fs::metadata(&path).await?.permissions();
/// permissions.set_readonly(true);
/// fs::set_permissions(&path, permissions).await?;
/// assert!(fs::metadata(&path).await?.permissions().readonly());
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub async fn set_permissions(path: impl AsRef<Path>, perm: Permissions) -> io::Result<()> {
    let path = path.as_ref().to_owned();
    offload(move || fs::set_permissions(path, perm)).await
}
