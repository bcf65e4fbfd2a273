//! Reading or writing all of a file in one call.

use std::fs;
use std::future::poll_fn;
use std::io;
use std::path::{Path, PathBuf};
use std::task::Poll;

use super::cached_read::{read_cached, spend_budget};
use super::{cached_path, offload};
use crate::io::ReadBuf;

/// A longer file takes more time to copy than a trip to the pool does.
const MOST_ON_THE_SPOT: u64 = 256 << 10;

/// Reads a whole file. Dropping the future loses nothing, unless the file is a stream.
#[doc = example!(
    r#"fs::write(dir.join("data"), [1, 2]).await?;"#,
    r#"assert_eq!(fs::read(dir.join("data")).await?, [1, 2]);"#,
)]
pub async fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let path = path.as_ref().to_owned();
    read_as(path, Ok).await
}

/// Like [`read`], for a file that must be UTF-8.
#[doc = example!(
    r#"fs::write(dir.join("text"), "hello").await?;"#,
    r#"assert_eq!(fs::read_to_string(dir.join("text")).await?, "hello");"#,
)]
pub async fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    // The second attempt is for the error that std gives.
    let decode = |bytes| String::from_utf8(bytes).or_else(|bad| io::read_to_string(bad.as_bytes()));
    let path = path.as_ref().to_owned();
    read_as(path, decode).await
}

/// Creates or replaces a file, with the given contents.
#[doc = example!(r#"fs::write(dir.join("greeting"), "hello").await?;"#)]
///
/// # Cancel safety
///
/// If the future is dropped the file may still be written, and an error goes unreported.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let (path, contents) = (path.as_ref().to_owned(), contents.as_ref().to_owned());
    offload(move || fs::write(path, contents)).await
}

/// Calls `decode` on the thread that has read the bytes.
async fn read_as<T: Send + 'static>(
    path: PathBuf,
    decode: fn(Vec<u8>) -> io::Result<T>,
) -> io::Result<T> {
    match read_on_the_spot(&path).await {
        Some(bytes) => decode(bytes),
        // It opens the file again, so that the jobs in a long queue hold no descriptors.
        None => offload(move || decode(fs::read(path)?)).await,
    }
}

async fn read_on_the_spot(path: &Path) -> Option<Vec<u8>> {
    let (file, length) = cached_path::open(path, MOST_ON_THE_SPOT).await?;
    // One byte more shows whether it has grown meanwhile.
    let room = length as usize + 1;
    let mut bytes = vec![0; room];
    let count = read_cached(&file, &mut ReadBuf::new(&mut bytes), room, None).ok()?;
    bytes.truncate(count);
    poll_fn(|cx| {
        spend_budget(cx, count);
        Poll::Ready(())
    })
    .await;
    (count as u64 == length).then_some(bytes)
}
