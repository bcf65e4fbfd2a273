//! Reading or writing all of a file in one call.

use std::fs;
use std::io;
use std::path::Path;

use super::by_path::{Links, by_path, finish_writes_to};
use super::cached::Found;
use super::offload;

/// Reads a whole file.
///
/// # Cancel safety
///
/// Dropping the future loses nothing, unless the path leads to a pipe or a terminal: what was read
/// from that is gone.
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
/// fs::write(dir.join("image"), [0x89, b'P', b'N', b'G']).await?;
/// assert!(fs::read(dir.join("image")).await?.ends_with(b"PNG"));
/// assert_eq!(fs::read(dir.join("other")).await.unwrap_err().kind(), ErrorKind::NotFound);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub async fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let path = path.as_ref();
    by_path(
        path,
        Links::Followed,
        |found| found.read(path),
        |path| fs::read(path),
    )
    .await
}

/// Reads a whole file as text. A file that is not UTF-8 gives `InvalidData`.
///
/// # Cancel safety
///
/// As for [`read`].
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
/// fs::write(dir.join("utf8"), "café").await?;
/// assert_eq!(fs::read_to_string(dir.join("utf8")).await?, "café");
///
/// fs::write(dir.join("latin1"), b"caf\xe9").await?;
/// let error = fs::read_to_string(dir.join("latin1")).await.unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidData);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub async fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    let path = path.as_ref();
    let on_the_spot = |found: Found| String::from_utf8(found.read(path)?).ok();
    by_path(path, Links::Followed, on_the_spot, |path| {
        fs::read_to_string(path)
    })
    .await
}

/// Creates or replaces a file, with the given contents.
///
/// # Cancel safety
///
/// If the future is dropped the file may still be written, and an error goes unreported.
///
/// # Examples
///
/// ```
/// use filch::fs;
///
/// # filch::block_on(async {
/// # let temporary = tempfile::tempdir()?;
/// # let dir = temporary.path();
/// let path = dir.join("status");
/// fs::write(&path, "starting up").await?;
/// fs::write(&path, "ready").await?;
/// assert_eq!(fs::read_to_string(&path).await?, "ready");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let (path, contents) = (path.as_ref().to_owned(), contents.as_ref().to_owned());
    offload(move || {
        finish_writes_to(&path, Links::Followed);
        fs::write(path, contents)
    })
    .await
}
