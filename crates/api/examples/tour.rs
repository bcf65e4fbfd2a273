//! A tour: counts the lines of a folder's files in parallel, then runs a million tasks.
//!
//! ```text
//! cargo run --release --example tour -- [FOLDER]
//! ```

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use anyhow::Context;
use clap::Parser;
use filch::runtime::Builder;
use filch::task::{JoinError, JoinHandle, spawn_blocking};
use walkdir::{DirEntry, WalkDir};

const TASKS: u64 = 1_000_000;

/// How many paths were left out. Only the first few are named.
static LEFT_OUT: AtomicUsize = AtomicUsize::new(0);
const NAMED: usize = 6;

/// Counts the files of a folder in parallel, then runs a million tasks.
#[derive(Parser)]
struct Args {
    /// The folder. Links, `.git` and caches such as cargo's `target` are left out.
    #[arg(default_value = ".")]
    folder: PathBuf,
}

fn main() -> anyhow::Result<()> {
    let Args { folder } = Args::parse();
    fs::read_dir(&folder).with_context(|| format!("cannot list the folder {folder:?}"))?;

    // The cap also bounds how many files are open at once.
    let runtime = Builder::new().max_blocking_threads(16).build()?;
    runtime.block_on(async {
        survey(folder).await?;
        filch::spawn(swarm()).await?
    })?;
    Ok(())
}

/// Blocking work goes to the blocking pool, and each handle has its own task's output type.
async fn survey(folder: PathBuf) -> Result<(), JoinError> {
    let start = Instant::now();
    let listing: JoinHandle<Vec<PathBuf>> = spawn_blocking(move || list(&folder));
    let files = listing.await?;

    let names = files.clone();
    let kinds: JoinHandle<usize> = filch::spawn(async move {
        let extensions: HashSet<_> = names.iter().filter_map(|path| path.extension()).collect();
        extensions.len()
    });
    let totals: JoinHandle<Result<Totals, JoinError>> = filch::spawn(add_up(files));

    let Totals {
        files,
        lines,
        bytes,
    } = totals.await??;
    if let more @ 1.. = LEFT_OUT.load(Relaxed).saturating_sub(NAMED) {
        eprintln!("left out {more} more");
    }
    println!(
        "counted {files} files, {lines} lines and {bytes} bytes in {:.1?}",
        start.elapsed()
    );
    println!("found {} different extensions", kinds.await?);
    Ok(())
}

#[derive(Default)]
struct Totals {
    files: usize,
    lines: usize,
    bytes: usize,
}

async fn add_up(files: Vec<PathBuf>) -> Result<Totals, JoinError> {
    let start_job = |path: PathBuf| spawn_blocking(move || (count(&path), path));
    let jobs: Vec<_> = files.into_iter().map(start_job).collect();

    let mut totals = Totals::default();
    for job in jobs {
        match job.await? {
            (Ok((lines, bytes)), _) => {
                totals.files += 1;
                totals.lines += lines;
                totals.bytes += bytes;
            }
            (Err(error), path) => leave_out(&path, error),
        }
    }
    Ok(totals)
}

/// Tasks are cheap, and the pool does not grow with them.
async fn swarm() -> Result<(), JoinError> {
    let start = Instant::now();
    let spawn = |n| filch::spawn(async move { (n, thread::current().id()) });
    let tasks: Vec<_> = (1..=TASKS).map(spawn).collect();

    let (mut sum, mut threads) = (0, HashSet::new());
    for task in tasks {
        let (n, thread) = task.await?;
        sum += n;
        threads.insert(thread);
    }
    println!(
        "ran {TASKS} tasks in {:.1?} on {} thread(s); their outputs add up to {sum}",
        start.elapsed(),
        threads.len(),
    );
    Ok(())
}

/// The regular files under `folder`. No link is followed, so none can lead in a circle.
fn list(folder: &Path) -> Vec<PathBuf> {
    let is_wanted = |entry: &DirEntry| {
        let reason = reason_to_leave_out(entry);
        reason
            .inspect(|reason| leave_out(entry.path(), reason))
            .is_none()
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder)
        .min_depth(1)
        .into_iter()
        .filter_entry(is_wanted)
    {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => files.push(entry.into_path()),
            Err(error) => leave_out(error.path().unwrap_or(folder), &error),
        }
    }
    files
}

fn reason_to_leave_out(entry: &DirEntry) -> Option<&'static str> {
    match entry.file_type() {
        kind if kind.is_file() => None,
        kind if kind.is_symlink() => Some("a symbolic link"),
        kind if !kind.is_dir() => Some("not a regular file"),
        _ if entry.file_name() == ".git" => Some("version control"),
        _ if entry.path().join("CACHEDIR.TAG").exists() => Some("marked as a cache"),
        _ => None,
    }
}

fn leave_out(path: &Path, reason: impl Display) {
    if LEFT_OUT.fetch_add(1, Relaxed) < NAMED {
        eprintln!("left out {path:?}: {reason}");
    }
}

/// A file's line feeds and bytes.
fn count(path: &Path) -> io::Result<(usize, usize)> {
    let mut file = BufReader::with_capacity(64 * 1024, File::open(path)?);
    let (mut lines, mut bytes) = (0, 0);
    while let chunk @ [_, ..] = file.fill_buf()? {
        let len = chunk.len();
        lines += chunk.iter().filter(|&&byte| byte == b'\n').count();
        bytes += len;
        file.consume(len);
    }
    Ok((lines, bytes))
}
