//! Cached files on each file system, and the standard output.

use std::io::{ErrorKind, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::Result;
use nix::unistd::dup2_stdout;
use tokio::fs::{self, File};
use tokio::io::{self, AsyncWrite, AsyncWriteExt};

use super::Place::{CurrentThread, Main, Task, Thread};
use super::io::{BYTE, KIB, MIB, drain_in_pieces};
use super::{Rows, join};
use crate::file_system::FileSystem::{Disk, Overlayfs, Tmpfs};
use crate::sample::{Sample, Stopwatch};

/// Each folder of a [`tree`] has this many files, of [`SMALL`] bytes.
const FILES: usize = 100;
const SMALL: usize = 1000;

pub(super) fn add(rows: &mut Rows) {
    for (area, on) in [
        ("fs_disk", Disk),
        ("fs_tmpfs", Tmpfs),
        ("fs_overlayfs", Overlayfs),
    ] {
        rows.area = area;
        rows.add_on(on, "write_100b", Task, |folder| write(folder, 100, 3_000));
        rows.add_on(on, "write_8k", Task, |folder| write(folder, 8 * KIB, 2_000));
        rows.add_on(on, "read_8k", Task, |folder| read(folder, 8 * KIB, 2));
        rows.add_on(on, "read_1m", Task, |folder| read(folder, MIB, 20));
        rows.add_on(on, "read_small_files", Task, read_small_files);
        rows.add_on(on, "write_small_files", Task, write_small_files);
        rows.add_on(on, "metadata", Task, metadata);
        rows.add_on(on, "missing_paths", Task, missing_paths);
        rows.add_on(on, "list", Task, list);
        rows.add_on(on, "walk", Task, walk);
        rows.add_on(on, "copy_large_file", Task, copy_large_file);
        if on == Disk {
            rows.add_on(on, "write_100b", CurrentThread, |folder| {
                write(folder, 100, 3_000)
            });
            rows.add_on(on, "read_8k", Main, |folder| read(folder, 8 * KIB, 2));
            rows.add_on(on, "read_small_files", CurrentThread, read_small_files);
            rows.add_on(on, "metadata", Thread, metadata);
        }
    }
    rows.area = "stdio";
    rows.add("stdout_100b_to_pipe", &[Task, Main], || {
        stdout_to_pipe(3_000)
    });
}

/// Makes `folders` folders in `root`, and returns the paths of their files.
fn tree(root: &Path, folders: usize) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for folder in (0..folders).map(|number| root.join(number.to_string())) {
        std::fs::create_dir(&folder)?;
        for path in (0..FILES).map(|number| folder.join(number.to_string())) {
            std::fs::write(&path, [BYTE; SMALL])?;
            paths.push(path);
        }
    }
    Ok(paths)
}

async fn time_writes(
    mut writer: impl AsyncWrite + Unpin,
    piece: &[u8],
    count: usize,
) -> Result<Sample> {
    let watch = Stopwatch::start();
    for _ in 0..count {
        writer.write_all(piece).await?;
    }
    writer.flush().await?;
    Ok(watch.stop())
}

async fn write(folder: PathBuf, length: usize, count: usize) -> Result<Sample> {
    let path = folder.join("log");
    let sample = time_writes(File::create(&path).await?, &vec![BYTE; length], count).await?;
    assert!(std::fs::read(path)? == vec![BYTE; length * count]);
    Ok(sample)
}

async fn stdout_to_pipe(count: usize) -> Result<Sample> {
    let (mut reader, writer) = std::io::pipe()?;
    let real = std::io::stdout().as_fd().try_clone_to_owned()?;
    dup2_stdout(writer)?;
    let received = thread::spawn(move || {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map(|_| bytes)
    });
    let line = format!("{:99}\n", "a line");
    let sample = time_writes(io::stdout(), line.as_bytes(), count).await?;
    dup2_stdout(real)?;
    assert!(join(received)? == line.repeat(count).as_bytes());
    Ok(sample)
}

/// Reads a file of 8 MiB, `passes` times.
async fn read(folder: PathBuf, piece: usize, passes: usize) -> Result<Sample> {
    let (path, length) = (folder.join("data"), 8 * MIB);
    std::fs::write(&path, vec![BYTE; length])?;
    let watch = Stopwatch::start();
    for _ in 0..passes {
        drain_in_pieces(File::open(&path).await?, piece, length).await?;
    }
    Ok(watch.stop())
}

async fn read_small_files(folder: PathBuf) -> Result<Sample> {
    let (paths, watch) = (tree(&folder, 2)?, Stopwatch::start());
    for number in 0..2_000 {
        assert_eq!(fs::read(&paths[number % paths.len()]).await?, [BYTE; SMALL]);
    }
    Ok(watch.stop())
}

async fn write_small_files(folder: PathBuf) -> Result<Sample> {
    let (count, watch) = (800, Stopwatch::start());
    for number in 0..count {
        fs::write(folder.join(number.to_string()), [BYTE; SMALL]).await?;
    }
    let sample = watch.stop();
    assert_eq!(std::fs::read_dir(folder)?.count(), count);
    Ok(sample)
}

async fn metadata(folder: PathBuf) -> Result<Sample> {
    let (paths, watch) = (tree(&folder, 2)?, Stopwatch::start());
    for number in 0..2_500 {
        assert_eq!(
            fs::metadata(&paths[number % paths.len()]).await?.len(),
            SMALL as u64
        );
    }
    Ok(watch.stop())
}

async fn missing_paths(folder: PathBuf) -> Result<Sample> {
    let watch = Stopwatch::start();
    for number in 0..1_200 {
        let path = folder.join((number % FILES).to_string());
        assert!(!fs::try_exists(&path).await?);
        assert!(
            File::open(path)
                .await
                .is_err_and(|it| it.kind() == ErrorKind::NotFound)
        );
    }
    Ok(watch.stop())
}

async fn list(folder: PathBuf) -> Result<Sample> {
    tree(&folder, 1)?;
    let watch = Stopwatch::start();
    for _ in 0..300 {
        let (mut entries, mut count) = (fs::read_dir(folder.join("0")).await?, 0);
        while let Some(entry) = entries.next_entry().await? {
            count += usize::from(entry.file_type().await?.is_file());
        }
        assert_eq!(count, FILES);
    }
    Ok(watch.stop())
}

/// Adds up the sizes of all files, as `du` does.
async fn walk(root: PathBuf) -> Result<Sample> {
    let (paths, watch) = (tree(&root, 4)?, Stopwatch::start());
    for _ in 0..5 {
        let (mut folders, mut total) = (vec![root.clone()], 0);
        while let Some(folder) = folders.pop() {
            let mut entries = fs::read_dir(folder).await?;
            while let Some(entry) = entries.next_entry().await? {
                match entry.metadata().await? {
                    metadata if metadata.is_dir() => folders.push(entry.path()),
                    metadata => total += metadata.len() as usize,
                }
            }
        }
        assert_eq!(total, paths.len() * SMALL);
    }
    Ok(watch.stop())
}

async fn copy_large_file(folder: PathBuf) -> Result<Sample> {
    let (from, to, bytes) = (folder.join("from"), folder.join("to"), vec![BYTE; 16 * MIB]);
    std::fs::write(&from, &bytes)?;
    let watch = Stopwatch::start();
    io::copy(&mut File::open(from).await?, &mut File::create(&to).await?).await?;
    let sample = watch.stop();
    assert!(std::fs::read(to)? == bytes);
    Ok(sample)
}
