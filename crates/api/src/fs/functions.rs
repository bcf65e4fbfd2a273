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
    #[doc = example!(
        r#"fs::write(dir.join("a"), "hello").await?;"#,
        r#"assert_eq!(fs::copy(dir.join("a"), dir.join("b")).await?, 5);"#,
    )]
    fn copy(from, to) -> u64 = copy_written;

    /// Moves a file or directory within its file system, replacing `to`.
    #[doc = example!(
        r#"fs::write(dir.join("draft"), "hello").await?;"#,
        r#"fs::rename(dir.join("draft"), dir.join("final")).await?;"#,
    )]
    fn rename(from, to) -> () = rename_written;

    /// Removes a file or a symbolic link.
    #[doc = example!(
        r#"fs::write(dir.join("scratch"), "").await?;"#,
        r#"fs::remove_file(dir.join("scratch")).await?;"#,
    )]
    fn remove_file(path) -> () = fs::remove_file;

    /// Creates a directory, whose parent must exist.
    #[doc = example!(r#"fs::create_dir(dir.join("logs")).await?;"#)]
    fn create_dir(path) -> () = fs::create_dir;

    /// Creates a directory and its parents, where they do not exist yet.
    #[doc = example!(r#"fs::create_dir_all(dir.join("var/logs")).await?;"#)]
    fn create_dir_all(path) -> () = fs::create_dir_all;

    /// Removes an empty directory.
    #[doc = example!(
        r#"fs::create_dir(dir.join("logs")).await?;"#,
        r#"fs::remove_dir(dir.join("logs")).await?;"#,
    )]
    fn remove_dir(path) -> () = fs::remove_dir;

    /// Removes a directory with all that is in it, without following symbolic links.
    #[doc = example!(
        r#"fs::create_dir_all(dir.join("var/logs")).await?;"#,
        r#"fs::remove_dir_all(dir.join("var")).await?;"#,
    )]
    fn remove_dir_all(path) -> () = fs::remove_dir_all;

    /// Returns the absolute form of an existing path, with no symbolic link, `.` or `..` in it.
    #[doc = example!("assert!(fs::canonicalize(dir).await?.is_absolute());")]
    fn canonicalize(path) -> PathBuf = fs::canonicalize;

    /// Gives an existing file a second name.
    #[doc = example!(
        r#"fs::write(dir.join("a"), "hello").await?;"#,
        r#"fs::hard_link(dir.join("a"), dir.join("b")).await?;"#,
    )]
    fn hard_link(original, link) -> () = fs::hard_link;

    /// Returns the path that a symbolic link holds.
    #[doc = example!(
        "# #[cfg(unix)] {",
        r#"fs::symlink("v2", dir.join("current")).await?;"#,
        r#"assert_eq!(fs::read_link(dir.join("current")).await?.as_os_str(), "v2");"#,
        "# }",
    )]
    fn read_link(path) -> PathBuf = fs::read_link;

    /// Creates a symbolic link to `original`.
    #[doc = example!(r#"fs::symlink("v2", dir.join("current")).await?;"#)]
    #[cfg(unix)]
    fn symlink(original, link) -> () = std::os::unix::fs::symlink;

    /// Creates a symbolic link to the file `original`.
    #[doc = example!(r#"fs::symlink_file("v2.txt", dir.join("current.txt")).await?;"#)]
    #[cfg(windows)]
    fn symlink_file(original, link) -> () = std::os::windows::fs::symlink_file;

    /// Creates a symbolic link to the directory `original`.
    #[doc = example!(r#"fs::symlink_dir("v2", dir.join("current")).await?;"#)]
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

/// Describes what a path leads to, following symbolic links. Dropping the future loses nothing.
#[doc = example!("assert!(fs::metadata(dir).await?.is_dir());")]
pub async fn metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    let path = path.as_ref();
    by_path(path, Links::Followed, Found::metadata, Path::metadata).await
}

/// Like [`metadata`], but describes a symbolic link itself.
#[doc = example!("assert!(!fs::symlink_metadata(dir).await?.is_symlink());")]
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

/// Tells whether a path leads to anything, and fails if that cannot be found out. Dropping the future loses nothing.
#[doc = example!(r#"assert!(!fs::try_exists(dir.join("missing")).await?);"#)]
pub async fn try_exists(path: impl AsRef<Path>) -> io::Result<bool> {
    let path = path.as_ref();
    match by_path(path, Links::Followed, |_| Some(true), Path::try_exists).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        outcome => outcome,
    }
}

/// Changes the permissions of a file or directory.
#[doc = example!(
    r#"let path = dir.join("archive");"#,
    r#"fs::write(&path, "").await?;"#,
    "let mut permissions = fs::metadata(&path).await?.permissions();",
    "permissions.set_readonly(true);",
    "fs::set_permissions(&path, permissions).await?;",
)]
///
/// # Cancel safety
///
/// If the future is dropped the change may still be made.
pub async fn set_permissions(path: impl AsRef<Path>, perm: Permissions) -> io::Result<()> {
    let path = path.as_ref().to_owned();
    offload(move || fs::set_permissions(path, perm)).await
}
