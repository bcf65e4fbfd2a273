//! Reads that miss the cache, and `O_DIRECT`.

use std::future::poll_fn;
use std::os::fd::AsFd;
use std::task::Poll;
use std::{fs, io, thread};

use filch::fs::{File, FileExt};
use filch::io::AsyncReadExt;
use filch::runtime::LocalRuntime;
use futures::FutureExt;
use tempfile::NamedTempFile;

use crate::files::{both_ways, descriptors, evict, file_with, open};
use crate::support::{eventually, finishes, forget, in_child_process, runtime};

const BLOCK: usize = 4096;

/// More than the pool has threads.
const BLOCKS: usize = 1000;

fn block(number: usize) -> Vec<u8> {
    number.to_le_bytes().repeat(BLOCK / size_of::<usize>())
}

/// A file of numbered blocks, none of which is cached.
fn uncached() -> NamedTempFile {
    let temporary = file_with(&Vec::from_iter((0..BLOCKS).flat_map(block)));
    evict(temporary.as_file(), 0);
    temporary
}

/// Opens a file so that every read waits for the device.
fn direct(temporary: &NamedTempFile) -> File {
    let mut options = fs::File::options();
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_DIRECT);
    options
        .read(true)
        .write(true)
        .open(temporary)
        .unwrap()
        .into()
}

async fn check_block(file: &File, number: usize) {
    let (mut bytes, offset) = (vec![0; BLOCK], (number * BLOCK) as u64);
    file.read_exact_at(&mut bytes, offset).await.unwrap();
    assert!(bytes == block(number), "block {number} is wrong");
}

async fn check_all_at_once(file: &File) {
    futures::future::join_all((0..BLOCKS).rev().map(|number| check_block(file, number))).await;
}

/// Starts a read of each block, and returns the futures of those that are not over at once.
async fn in_flight(file: &File) -> Vec<impl Future<Output = ()>> {
    let start = |number| Box::pin(filch::task::coop::unconstrained(check_block(file, number)));
    let mut reads = Vec::new();
    // On a busy machine the device may finish each before this thread goes on.
    while reads.is_empty() {
        evict(&file.as_fd().try_clone_to_owned().unwrap().into(), 0);
        reads.extend((0..BLOCKS).rev().map(start));
        poll_fn(|cx| {
            reads.retain_mut(|read| read.poll_unpin(cx).is_pending());
            Poll::Ready(())
        })
        .await;
    }
    reads
}

#[test]
fn many_uncached_reads_at_once_all_arrive() {
    both_ways(|| async {
        check_all_at_once(&open(&uncached())).await;
        check_all_at_once(&direct(&uncached())).await;
        Ok(())
    });
}

#[test]
fn direct_files_take_any_buffer_and_any_read() {
    both_ways(|| async {
        let temporary = file_with(b"");
        let mut file = direct(&temporary);
        // One byte in, so that the caller's memory is not aligned.
        let bytes = [&[0][..], &block(1), &block(2)].concat();
        file.write_all(&bytes[1..=BLOCK]).await?;
        file.write_all_at(&bytes[BLOCK + 1..], BLOCK as u64).await?;
        file.flush().await?;
        assert!(fs::read(&temporary)? == bytes[1..]);
        assert_eq!(
            file.write_at(b"odd", 0).await.unwrap_err().kind(),
            io::ErrorKind::InvalidInput
        );

        let mut across = [0; 16];
        file.read_exact_at(&mut across, BLOCK as u64 - 8).await?;
        assert_eq!(across[..], bytes[BLOCK - 7..BLOCK + 9]);
        assert_eq!(file.read_at(&mut across, 2 * BLOCK as u64 + 1).await?, 0);
        let (mut file, mut all) = (direct(&temporary), Vec::new());
        let mut first = [0; 100];
        if let Some(count) = file.read(&mut first).now_or_never() {
            all.extend(&first[..count?]);
        }
        all.push(file.read_u8().await?);
        file.read_to_end(&mut all).await?;
        assert!(all == bytes[1..]);
        Ok(())
    });
}

#[test]
fn dropping_forgetting_closing_and_shutting_down_in_flight_leak_no_descriptor() {
    in_child_process(&[], || {
        let (temporary, before) = (uncached(), descriptors());
        for is_forgotten in [false, true] {
            for waits in [false, true] {
                let runtime = runtime(1);
                let file = direct(&temporary);
                runtime.block_on(check_block(&file, 0));
                let with_file = descriptors();
                let reads = runtime.block_on(in_flight(&file));
                if is_forgotten {
                    forget(reads)
                } else {
                    drop(reads)
                }
                drop(file);
                if waits {
                    eventually(|| descriptors() == with_file - 1);
                }
                drop(runtime);
                eventually(|| descriptors() == before);
            }
        }
    });
}

#[test]
fn dropped_direct_writes_do_not_land_after_the_file_is_dropped() {
    finishes(|| {
        let (runtime, temporary) = (runtime(1), file_with(b""));
        runtime.block_on(filch::task::coop::unconstrained(async {
            let file = direct(&temporary);
            for number in 0..BLOCKS {
                let offset = (number * BLOCK) as u64;
                let _maybe_done = file.write_at(&block(number), offset).now_or_never();
            }
        }));
        temporary.as_file().set_len(0).unwrap();
        drop(runtime);
        assert_eq!(temporary.as_file().metadata().unwrap().len(), 0);
    });
}

#[test]
fn reads_outlive_the_thread_that_started_them() {
    finishes(|| {
        let runtime = runtime(1);
        for file in [open(&uncached()), direct(&uncached())] {
            let start = || runtime.block_on(in_flight(&file));
            let reads = thread::scope(|scope| scope.spawn(start).join().unwrap());
            runtime.block_on(futures::future::join_all(reads));
        }
    });
}

#[test]
fn a_read_under_another_executor_does_not_wait_for_the_thread_that_it_blocks() {
    async fn read_blocking() {
        let mut file = direct(&uncached());
        assert_eq!(futures::executor::block_on(file.read_u64_le()).unwrap(), 0);
    }

    finishes(|| {
        let pool = runtime(1);
        pool.spawn(read_blocking()).join().unwrap();
        LocalRuntime::new().unwrap().block_on(read_blocking());
    });
}

#[test]
fn clones_that_read_at_once_get_each_block_once() {
    both_ways(|| async {
        async fn read_all(mut file: File) -> Vec<u8> {
            let mut all = Vec::new();
            let mut piece = vec![0; BLOCK];
            while let count @ 1.. = file.read(&mut piece).await.unwrap() {
                all.extend(&piece[..count]);
            }
            all
        }

        let file = open(&uncached());
        let (first, second) = futures::join!(read_all(file.try_clone().await?), read_all(file));
        let all = [first, second].concat();
        let mut blocks = Vec::from_iter(all.chunks(BLOCK));
        blocks.sort_by_key(|block| usize::from_le_bytes(*block.first_chunk().unwrap()));
        assert!(blocks.into_iter().eq((0..BLOCKS).map(block)));
        Ok(())
    });
}

#[test]
fn a_read_that_was_dropped_does_not_outlast_a_seek_of_a_clone() {
    finishes(|| {
        let runtime = runtime(1);
        let task = runtime.spawn(async {
            let mut file = direct(&uncached());
            let mut clone = file.try_clone().await?;
            let _ = futures::poll!(std::pin::pin!(file.read(&mut [0; BLOCK])));
            clone.seek(io::SeekFrom::Start(7 * BLOCK as u64)).await?;
            file.read_u64_le().await
        });
        assert_eq!(task.join().unwrap().unwrap(), 7);
    });
}
