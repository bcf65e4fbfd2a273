//! Reading or writing all of a file in one call.

use std::fs::{self, File};
use std::future::poll_fn;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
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
    read_as(&path, Ok).await
}

/// Like [`read`], for a file that must be UTF-8.
#[doc = example!(
    r#"fs::write(dir.join("text"), "hello").await?;"#,
    r#"assert_eq!(fs::read_to_string(dir.join("text")).await?, "hello");"#,
)]
pub async fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    let path = path.as_ref().to_owned();
    // The error is the one that std gives.
    let invalid = |_| io::Error::new(ErrorKind::InvalidData, "stream did not contain valid UTF-8");
    read_as(&path, move |bytes| {
        String::from_utf8(bytes).map_err(invalid)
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
    offload(move || fs::write(path, contents)).await
}

/// Calls `decode` on the thread that has read the bytes.
async fn read_as<T: Send + 'static>(
    path: &Path,
    decode: impl FnOnce(Vec<u8>) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let Some((mut file, length)) = cached_path::open(path).await else {
        let path = path.to_owned();
        return offload(move || decode(fs::read(path)?)).await;
    };
    let mut bytes = Vec::new();
    if length <= MOST_ON_THE_SPOT {
        bytes = read_cached_start(&file, length as usize).await;
        if bytes.len() as u64 == length {
            return decode(bytes);
        }
    }
    offload(move || file.read_to_end(&mut bytes).and_then(|_| decode(bytes))).await
}

/// As many of the next `length` bytes as are cached. The file's position moves past them.
async fn read_cached_start(file: &File, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    let count = read_cached(file, &mut ReadBuf::new(&mut bytes), length, None).unwrap_or(0);
    bytes.truncate(count);
    poll_fn(|cx| Poll::Ready(spend_budget(cx, count))).await;
    bytes
}
