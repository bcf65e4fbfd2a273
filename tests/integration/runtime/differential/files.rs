//! The steps on files, on whichever runtime the parent module calls `tokio`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, SeekFrom};
use std::path::Path;

use super::super::program::FileStep;
use super::tokio;
use super::tokio::fs;
#[allow(unused_imports, reason = "filch's `File` has these methods itself")]
use super::tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

pub(super) fn digest(bytes: &[u8]) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes);
    format!("{} bytes, {hash:x}", bytes.len())
}

/// Opens the file, and returns what each step gave. The last write is flushed only if `flushes`.
pub(super) async fn run(path: &Path, steps: &[FileStep], flushes: bool) -> io::Result<Vec<String>> {
    let mut options = fs::OpenOptions::new();
    let mut file = options
        .read(true)
        .write(true)
        .create(true)
        .open(path)
        .await?;
    let mut results = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        // Tokio's unflushed write would race with a call that names the path.
        if let FileStep::Flush | FileStep::ReadWhole | FileStep::Metadata = step {
            file.flush().await?;
        }
        match *step {
            FileStep::Write { bytes, times } => {
                for time in 0..times {
                    file.write_all(&vec![time ^ (index * 37) as u8; bytes])
                        .await?;
                }
            }
            FileStep::Flush => {}
            FileStep::Read(bytes) => {
                let mut buffer = vec![0; bytes];
                let read = file.read(&mut buffer).await?;
                results.push(digest(&buffer[..read]));
            }
            FileStep::Seek(to) => results.push(file.seek(SeekFrom::Start(to)).await?.to_string()),
            FileStep::SetLen(to) => file.set_len(to).await?,
            FileStep::ReadWhole => results.push(digest(&fs::read(path).await?)),
            FileStep::Metadata => results.push(fs::metadata(path).await?.len().to_string()),
            FileStep::Copy(size) => {
                let mut copy = fs::File::create(path.with_extension("copy")).await?;
                let (mut near, mut far) = tokio::io::duplex(size);
                let source = &mut file;
                let send = async move { tokio::io::copy(source, &mut near).await };
                let copied = tokio::try_join!(send, tokio::io::copy(&mut far, &mut copy))?;
                results.push(format!("{copied:?}"));
            }
        }
    }
    if flushes {
        file.flush().await?;
    }
    Ok(results)
}
