//! A file reaches the largest size allowed, in the middle of a write.

use std::io;

use filch::fs::{self, File};

use super::{Limit, noise};
use crate::support::{in_child_process, runtime};

const LARGEST: usize = 10_000;

fn limit_files() -> Limit {
    // SAFETY: ignoring a signal runs no code. By default this one would end the process.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    Limit::new(libc::RLIMIT_FSIZE, LARGEST as u64)
}

#[track_caller]
fn assert_too_large<T: std::fmt::Debug>(outcome: io::Result<T>) {
    assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::FileTooLarge);
}

#[test]
fn a_write_that_was_cut_short_stays_an_error_when_there_is_room_again() {
    in_child_process(&[], || {
        let (on_disk, bytes) = (tempfile::NamedTempFile::new().unwrap(), noise(LARGEST + 1));
        runtime(1).block_on(async {
            let mut file = File::create(&on_disk).await.unwrap();
            let limit = limit_files();
            assert_too_large(file.write_all(&bytes).await.and(file.flush().await));
            drop(limit);
            assert_too_large(file.write_all(b"after a gap").await);
            assert_too_large(file.sync_all().await);
        });
        assert!(std::fs::read(&on_disk).unwrap() == bytes[..LARGEST]);
    });
}

#[test]
fn whole_file_operations_report_it() {
    in_child_process(&[], || {
        let (folder, bytes) = (tempfile::tempdir().unwrap(), noise(LARGEST + 1));
        let (large, new) = (folder.path().join("large"), folder.path().join("new"));
        runtime(1).block_on(async {
            fs::write(&large, &bytes).await.unwrap();
            let _limit = limit_files();
            assert_too_large(fs::write(&new, &bytes).await);
            assert_too_large(fs::copy(&large, &new).await);

            let mut source = File::open(&large).await.unwrap();
            let mut copy = File::create(&new).await.unwrap();
            assert_too_large(copy.set_len(LARGEST as u64 + 1).await);
            assert_too_large(filch::io::copy(&mut source, &mut copy).await);
        });
    });
}
