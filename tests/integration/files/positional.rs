//! Reads and writes at an offset, on the spot and on the pool.

use std::io::{self, ErrorKind, Read, Seek};
use std::sync::Arc;

use filch::fs::{File, FileExt};
use filch::io::AsyncReadExt;
use futures::FutureExt;

use crate::files::{both_ways, file_with, open, runtime_with_a_busy_pool};
use crate::support::{finishes, forget};

#[test]
fn transfers_go_to_their_offsets_and_leave_the_position() {
    both_ways(|| async {
        let temporary = file_with(b"0123456789");
        let mut file = open(&temporary);
        assert_eq!(file.read_u8().await?, b'0');
        file.write_all_at(b"xy", 12).await?;
        let mut bytes = [1; 8];
        assert_eq!(file.read_at(&mut bytes, 8).await?, 6);
        assert_eq!(&bytes[..6], b"89\0\0xy");
        assert_eq!(file.read_at(&mut bytes, 14).await?, 0);
        assert_eq!(file.read_at(&mut [], 0).await?, 0);
        assert_eq!(file.write_at(&[], 99).await?, 0);
        let short = file.read_exact_at(&mut bytes, 7).await.unwrap_err();
        assert_eq!(short.kind(), ErrorKind::UnexpectedEof);
        assert_eq!(file.read_u8().await?, b'1');
        assert_eq!(file.metadata().await?.len(), 14);
        Ok(())
    });
}

#[test]
fn the_exact_methods_go_on_past_the_largest_transfer() {
    both_ways(|| async {
        let mut file = open(&file_with(b""));
        file.set_max_buf_size(3);
        assert_eq!(file.write_at(b"abcdefgh", 0).await?, 3);
        file.write_all_at(b"abcdefgh", 1).await?;
        let mut bytes = [0; 9];
        assert_eq!(file.read_at(&mut bytes, 0).await?, 3);
        file.read_exact_at(&mut bytes, 0).await?;
        assert_eq!(&bytes, b"aabcdefgh");
        Ok(())
    });
}

#[test]
fn many_tasks_share_one_file() {
    both_ways(|| async {
        let file = Arc::new(open(&file_with(b"")));
        let start = |number: u32| {
            let file = file.clone();
            filch::spawn(async move {
                let (mut bytes, offset) = ([0; 4], u64::from(number) * 4);
                file.write_all_at(&number.to_le_bytes(), offset).await?;
                file.read_exact_at(&mut bytes, offset).await?;
                assert_eq!(u32::from_le_bytes(bytes), number);
                io::Result::Ok(())
            })
        };
        for task in Vec::from_iter((0..300).map(start)) {
            task.await??;
        }
        let mut std = Arc::into_inner(file).unwrap().into_std().await;
        assert_eq!(std.stream_position()?, 0);
        Ok(())
    });
}

#[test]
fn impossible_offsets_and_the_systems_errors_reach_the_caller() {
    both_ways(|| async {
        let temporary = file_with(b"text");
        let file = File::open(&temporary).await?;
        for offset in [u64::MAX, 1 << 63] {
            let refusal = file.read_at(&mut [0], offset).await.unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::InvalidInput);
        }
        let expected = io::Write::write(&mut std::fs::File::open(&temporary)?, b"x").unwrap_err();
        let error = file.write_at(b"x", 0).await.unwrap_err();
        assert_eq!(error.raw_os_error(), expected.raw_os_error());

        let (reader, _writer) = io::pipe()?;
        let pipe = cfg_select! {
            unix => File::from(std::os::fd::OwnedFd::from(reader)),
            windows => File::from(std::os::windows::io::OwnedHandle::from(reader)),
        };
        assert_eq!(
            pipe.read_at(&mut [0], 0).await.unwrap_err().kind(),
            ErrorKind::NotSeekable
        );
        Ok(())
    });
}

#[test]
fn a_transfer_waits_for_an_accepted_write_and_for_a_dropped_one() {
    finishes(|| {
        for is_positional in [false, true] {
            let (runtime, release) = runtime_with_a_busy_pool();
            let mut file = open(&file_with(b"old"));
            runtime.block_on(async {
                match is_positional {
                    true => assert!(file.write_at(b"new", 0).now_or_never().is_none()),
                    false => file.write_all(b"new").await.unwrap(),
                }
                let mut bytes = [0; 3];
                assert!(file.read_at(&mut bytes, 0).now_or_never().is_none());
                drop(release);
                file.read_exact_at(&mut bytes, 0).await.unwrap();
                assert_eq!(&bytes, b"new");
            });
        }
    });
}

#[test]
fn a_dropped_write_does_not_land_after_the_file_is_dropped() {
    finishes(|| {
        let (runtime, release) = runtime_with_a_busy_pool();
        let temporary = file_with(b"old");
        runtime.block_on(async {
            let file = open(&temporary);
            assert!(file.write_at(b"late", 0).now_or_never().is_none());
            drop(file);
            std::fs::write(&temporary, "newer").unwrap();
            drop(release);
            // The pool has one thread, so this comes after the write's job.
            assert_eq!(filch::fs::read(&temporary).await.unwrap(), b"newer");
        });
    });
}

#[test]
fn a_file_with_a_forgotten_transfer_can_be_given_up() {
    finishes(|| {
        let (runtime, release) = runtime_with_a_busy_pool();
        let file = open(&file_with(b"text"));
        let mut std = runtime.block_on(async {
            let mut write = Box::pin(file.write_at(b"text", 0));
            assert!(futures::poll!(&mut write).is_pending());
            forget(write);
            file.into_std().await
        });
        let mut text = String::new();
        std.read_to_string(&mut text).unwrap();
        assert_eq!(text, "text");
        drop(release);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_write_at_an_offset_reports_an_earlier_loss() {
    both_ways(|| async {
        let file = File::options()
            .read(true)
            .write(true)
            .open("/dev/full")
            .await?;
        let mut clone = file.try_clone().await?;
        file.read_exact_at(&mut [0], 0).await?;
        clone.write_all(b"lost").await?;
        clone.read_exact_at(&mut [0], 0).await?;
        assert_eq!(
            file.write_at(&[], 0).await.unwrap_err().kind(),
            ErrorKind::StorageFull
        );
        file.write_at(&[], 0).await.map(drop)
    });
}
