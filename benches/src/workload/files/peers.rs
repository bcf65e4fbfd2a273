//! Each file workload as a user of each runtime would write it.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::{BLOCK, is_block};
use crate::runtime::{Driven, Filch, Runtime, Tokio};
use crate::workload::{Setup, sum_of_tasks};

pub(super) trait Files {
    fn start_for_files(setup: Setup) -> Self;
    /// Has a task read each share of the block numbers. Returns how many blocks were right.
    fn read_blocks(&self, file: File, shares: Vec<Vec<usize>>) -> usize;
    fn copy(&self, from: &Path, to: &Path, piece: usize);
    fn append(&self, path: &Path, record: [u8; 100], count: usize);
    /// Returns the total length.
    fn read_folder(&self, folder: &Path) -> usize;
}

/// filch with every operation on its blocking pool.
pub(super) struct FilchOnPool(Filch);

/// The methods in which filch and Tokio do not differ. `$this` is the runtime's wrapper.
macro_rules! like_tokio {
    ($api:ident, |$self:ident| $this:expr) => {
        fn copy(&$self, from: &Path, to: &Path, piece: usize) {
            #[allow(unused_imports, reason = "with `futures-io`, filch's methods are inherent")]
            use $api::io::{AsyncReadExt, AsyncWriteExt};
            let (from, to) = (from.to_owned(), to.to_owned());
            $this.run(async move {
                let mut from = $api::fs::File::open(from).await.unwrap();
                let (mut to, mut bytes) = ($api::fs::File::create(to).await.unwrap(), vec![0; piece]);
                while let count @ 1.. = from.read(&mut bytes).await.unwrap() {
                    to.write_all(&bytes[..count]).await.unwrap();
                }
                to.flush().await.unwrap();
            });
        }

        fn append(&$self, path: &Path, record: [u8; 100], count: usize) {
            #[allow(unused_imports, reason = "with `futures-io`, filch's methods are inherent")]
            use $api::io::AsyncWriteExt;
            let path = path.to_owned();
            $this.run(async move {
                let mut options = $api::fs::File::options();
                let mut log = options.create(true).append(true).open(path).await.unwrap();
                for _ in 0..count {
                    log.write_all(&record).await.unwrap();
                    log.sync_data().await.unwrap();
                }
            });
        }

        fn read_folder(&$self, folder: &Path) -> usize {
            let folder = folder.to_owned();
            $this.run(async move {
                let (mut entries, mut total) = ($api::fs::read_dir(folder).await.unwrap(), 0);
                while let Some(entry) = entries.next_entry().await.unwrap() {
                    total += $api::fs::read(entry.path()).await.unwrap().len();
                }
                total
            })
        }
    };
}

#[cfg(feature = "full")]
impl Files for Filch {
    fn start_for_files(setup: Setup) -> Self {
        Filch::start_driven(setup)
    }

    fn read_blocks(&self, file: File, mut shares: Vec<Vec<usize>>) -> usize {
        use filch::fs::FileExt;
        let file = Arc::new(filch::fs::File::from_std(file));
        self.run(sum_of_tasks::<Filch, _>(shares.len(), move |_| {
            let (file, share) = (file.clone(), shares.pop().unwrap());
            async move {
                let (mut bytes, mut right) = (vec![0; BLOCK], 0);
                for number in share {
                    let offset = (number * BLOCK) as u64;
                    file.read_exact_at(&mut bytes, offset).await.unwrap();
                    right += usize::from(is_block(&bytes, number));
                }
                right
            }
        }))
    }

    like_tokio!(filch, |self| self);
}

#[cfg(feature = "full")]
impl Files for FilchOnPool {
    fn start_for_files(setup: Setup) -> Self {
        let mut builder = filch::runtime::Builder::new();
        builder.worker_threads(setup.workers).io_uring(false);
        FilchOnPool(Filch(builder.build().unwrap()))
    }

    fn read_blocks(&self, file: File, shares: Vec<Vec<usize>>) -> usize {
        self.0.read_blocks(file, shares)
    }

    like_tokio!(filch, |self| self.0);
}

impl Files for Tokio {
    fn start_for_files(setup: Setup) -> Self {
        Tokio::start_driven(setup)
    }

    /// Tokio has no positional methods. One job for each read is cheaper than a seek and a read.
    fn read_blocks(&self, file: File, mut shares: Vec<Vec<usize>>) -> usize {
        use std::os::unix::fs::FileExt;
        let file = Arc::new(file);
        self.run(sum_of_tasks::<Tokio, _>(shares.len(), move |_| {
            let (file, share) = (file.clone(), shares.pop().unwrap());
            async move {
                let (mut bytes, mut right) = (vec![0; BLOCK], 0);
                for number in share {
                    let file = file.clone();
                    bytes = Tokio::spawn_blocking(move || {
                        file.read_exact_at(&mut bytes, (number * BLOCK) as u64)
                            .unwrap();
                        bytes
                    })
                    .await;
                    right += usize::from(is_block(&bytes, number));
                }
                right
            }
        }))
    }

    like_tokio!(tokio, |self| self);
}

#[cfg(feature = "compio")]
pub(super) struct Compio(compio::runtime::Runtime);

#[cfg(feature = "compio")]
const _: () = {
    use std::os::fd::{FromRawFd, IntoRawFd};

    use compio::io::{AsyncReadAt, AsyncWriteAtExt};

    impl Files for Compio {
        fn start_for_files(_: Setup) -> Self {
            Compio(compio::runtime::Runtime::new().unwrap())
        }

        fn read_blocks(&self, file: File, shares: Vec<Vec<usize>>) -> usize {
            self.0.block_on(async {
                // SAFETY: the descriptor is open, and has just been given up.
                let file = unsafe { compio::fs::File::from_raw_fd(file.into_raw_fd()) };
                let read = |share: Vec<usize>| {
                    let file = file.clone();
                    compio::runtime::spawn(async move {
                        let (mut bytes, mut right) = (Vec::with_capacity(BLOCK), 0);
                        for number in share {
                            (_, bytes) =
                                file.read_at(bytes, (number * BLOCK) as u64).await.unwrap();
                            right += usize::from(is_block(&bytes, number));
                        }
                        right
                    })
                };
                let mut right = 0;
                for task in Vec::from_iter(shares.into_iter().map(read)) {
                    right += task.await.unwrap();
                }
                right
            })
        }

        fn copy(&self, from: &Path, to: &Path, piece: usize) {
            self.0.block_on(async {
                let from = compio::fs::File::open(from).await.unwrap();
                let mut to = compio::fs::File::create(to).await.unwrap();
                let (mut bytes, mut offset) = (Vec::with_capacity(piece), 0);
                loop {
                    bytes.clear();
                    (_, bytes) = from.read_at(bytes, offset).await.unwrap();
                    if bytes.is_empty() {
                        break;
                    }
                    ((), bytes) = to.write_all_at(bytes, offset).await.unwrap();
                    offset += bytes.len() as u64;
                }
            });
        }

        fn append(&self, path: &Path, record: [u8; 100], count: usize) {
            self.0.block_on(async {
                let mut log = compio::fs::File::create(path).await.unwrap();
                for number in 0..count {
                    log.write_all_at(record, (number * record.len()) as u64)
                        .await
                        .unwrap();
                    log.sync_data().await.unwrap();
                }
            });
        }

        /// compio cannot list a folder.
        fn read_folder(&self, folder: &Path) -> usize {
            self.0.block_on(async {
                let mut total = 0;
                for entry in std::fs::read_dir(folder).unwrap() {
                    total += compio::fs::read(entry.unwrap().path()).await.unwrap().len();
                }
                total
            })
        }
    }
};
