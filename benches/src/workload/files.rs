//! Files, on filch with its short cuts and without, on Tokio and on compio.
//!
//! Each runs on one task or on several, as its runtime would have it. compio has one thread.

mod peers;

use std::fs::File;
use std::hint::black_box;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use tempfile::TempDir;

#[cfg(feature = "compio")]
use self::peers::Compio;
use self::peers::{FilchOnPool, Files};
use super::{Setup, Workload};
use crate::meter::Sample;
use crate::runtime::{Filch, Kind, Tokio};

macro_rules! on_all {
    ($run:ident) => {
        &[
            #[cfg(feature = "full")]
            (Kind::Filch, $run::<Filch>),
            #[cfg(feature = "full")]
            (Kind::FilchPool, $run::<FilchOnPool>),
            #[cfg(feature = "peers")]
            (Kind::Tokio, $run::<Tokio>),
            #[cfg(feature = "compio")]
            (Kind::Compio, $run::<Compio>),
        ]
    };
}

pub(crate) const ALL: &[Workload] = &[
    Workload::new("random_reads", "ns per read", 16_384, on_all!(random_reads)),
    Workload::new("large_copy", "ns per MiB", 128, on_all!(large_copy)),
    Workload::new(
        "synced_appends",
        "ns per append",
        200,
        on_all!(synced_appends),
    ),
    Workload::new("small_files", "ns per file", 3_000, on_all!(small_files)),
];

const BLOCK: usize = 4096;
const IN_FLIGHT: usize = 32;

/// Reads each of `size` blocks once, in random order and from the device.
fn random_reads<F: Files>(setup: Setup) -> Sample {
    let (_folder, path) = uncached_file(setup.size);
    let mut blocks = Vec::from_iter(0..setup.size);
    fastrand::Rng::with_seed(0).shuffle(&mut blocks);
    let shares = Vec::from_iter((blocks.chunks(setup.size.div_ceil(IN_FLIGHT))).map(<[_]>::to_vec));
    let file = File::open(path).unwrap();
    // Otherwise the kernel would read neighbours ahead, and later reads would find them cached.
    posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_RANDOM).unwrap();
    let runtime = F::start_for_files(setup);
    Sample::time(setup.size, || {
        assert_eq!(runtime.read_blocks(file, shares), setup.size);
    })
}

/// Copies `size` MiB that are not cached, in pieces of 256 KiB.
fn large_copy<F: Files>(setup: Setup) -> Sample {
    let (folder, from) = uncached_file((setup.size << 20) / BLOCK);
    let (runtime, to) = (F::start_for_files(setup), folder.path().join("copy"));
    // A virtual machine may have given its free memory back to its host. Getting that again for the
    // cache costs more than the copy, and falls on some samples and not on others.
    drop(black_box(vec![1_u8; (3 * setup.size) << 20]));
    let sample = Sample::time(setup.size, || runtime.copy(&from, &to, 256 << 10));
    assert!(fs::read(from).unwrap() == fs::read(to).unwrap());
    sample
}

/// Appends `size` records of 100 bytes, and syncs after each.
fn synced_appends<F: Files>(setup: Setup) -> Sample {
    let (folder, runtime) = (folder(), F::start_for_files(setup));
    let log = folder.path().join("log");
    let sample = Sample::time(setup.size, || runtime.append(&log, [7; 100], setup.size));
    assert!(fs::read(log).unwrap() == vec![7; 100 * setup.size]);
    sample
}

/// Lists a folder of `size` cached files of 1,000 bytes, and reads one after another.
fn small_files<F: Files>(setup: Setup) -> Sample {
    let (folder, runtime) = (folder(), F::start_for_files(setup));
    for number in 0..setup.size {
        fs::write(folder.path().join(number.to_string()), [7; 1000]).unwrap();
    }
    Sample::time(setup.size, || {
        assert_eq!(runtime.read_folder(folder.path()), 1000 * setup.size);
    })
}

/// Whether `bytes` are block `number` of an [`uncached_file`].
fn is_block(bytes: &[u8], number: usize) -> bool {
    bytes.len() == BLOCK && bytes.starts_with(&number.to_le_bytes())
}

fn uncached_file(blocks: usize) -> (TempDir, PathBuf) {
    let folder = folder();
    let path = folder.path().join("blocks");
    let (mut file, mut block) = (File::create(&path).unwrap(), [1; BLOCK]);
    for number in 0..blocks {
        block[..size_of::<usize>()].copy_from_slice(&number.to_le_bytes());
        file.write_all(&block).unwrap();
    }
    file.sync_all().unwrap();
    posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
    (folder, path)
}

/// Beside this program, since the temporary folder is often in memory rather than on a disk.
fn folder() -> TempDir {
    let program = env::current_exe().unwrap();
    TempDir::new_in(program.parent().unwrap_or(Path::new("."))).unwrap()
}
