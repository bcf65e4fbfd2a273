//! Reading or writing all of a file in one call.

use std::fs;
use std::io;
use std::path::Path;

use super::by_path::{Links, by_path, finish_writes_to};
use super::cached::Found;
use super::offload;

/// Reads a whole file. Dropping the future loses nothing, unless the file is a stream.
#[doc = example!(
    r#"fs::write(dir.join("data"), [1, 2]).await?;"#,
    r#"assert_eq!(fs::read(dir.join("data")).await?, [1, 2]);"#,
)]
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

/// Like [`read`], for a file that must be UTF-8.
#[doc = example!(
    r#"fs::write(dir.join("text"), "hello").await?;"#,
    r#"assert_eq!(fs::read_to_string(dir.join("text")).await?, "hello");"#,
)]
pub async fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    let path = path.as_ref();
    let on_the_spot = |found: Found| String::from_utf8(found.read(path)?).ok();
    by_path(path, Links::Followed, on_the_spot, |path| {
        fs::read_to_string(path)
    })
    .await
}

/// Creates or replaces a file, with the given contents.
#[doc = example!(r#"fs::write(dir.join("greeting"), "hello").await?;"#)]
///
/// # Cancel safety
///
/// If the future is dropped the file may still be written, and an error goes unreported.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let (path, contents) = (path.as_ref().to_owned(), contents.as_ref().to_owned());
    offload(move || {
        finish_writes_to(&path, Links::Followed);
        fs::write(path, contents)
    })
    .await
}
