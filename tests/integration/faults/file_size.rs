//! A file reaches the largest size allowed, in the middle of a write.

use std::io;

use filch::fs::{self, File};
use filch::io::AsyncWriteExt;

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
fn a_write_that_was_cut_short_is_reported_to_each_kind_of_call_and_then_the_file_works() {
    async fn call(file: &mut File, kind: char) -> io::Result<()> {
        match kind {
            'w' => file.write_all(b"+").await,
            'f' => file.flush().await,
            'c' => file.shutdown().await,
            's' => file.sync_all().await,
            _ => file.sync_data().await,
        }
    }

    in_child_process(&[], || {
        // A capital letter is a call that must fail.
        for calls in ["WwFfwSsdc", "FwcDsf", "SwdCfw", "CSwfs"] {
            let (on_disk, bytes) = (tempfile::NamedTempFile::new().unwrap(), noise(LARGEST + 1));
            runtime(1).block_on(async {
                let mut file = File::options().append(true).open(&on_disk).await.unwrap();
                let limit = limit_files();
                file.write_all(&bytes).await.unwrap();
                file.metadata().await.unwrap();
                drop(limit);
                for kind in calls.chars() {
                    let outcome = call(&mut file, kind.to_ascii_lowercase()).await;
                    match kind.is_uppercase() {
                        true => assert_too_large(outcome),
                        false => outcome.unwrap(),
                    }
                }
            });
            let appended = "+".repeat(calls.matches('w').count());
            assert!(
                std::fs::read(&on_disk).unwrap()
                    == [&bytes[..LARGEST], appended.as_bytes()].concat()
            );
        }
    });
}

#[test]
fn writes_that_have_gathered_behind_one_that_fails_leave_no_hole() {
    in_child_process(&[], || {
        let (runtime, release) = crate::files::runtime_with_a_busy_pool();
        let on_disk = tempfile::NamedTempFile::new().unwrap();
        let mut file = File::from_std(on_disk.reopen().unwrap());
        // Each write is a batch of its own, and only the second fails.
        file.set_max_buf_size(3);
        crate::faults::refusals::refuse_writes_of_length(3, libc::ENOSPC);
        runtime.block_on(async {
            for piece in ["ab", "cde", "fg"] {
                file.write_all(piece.as_bytes()).await.unwrap();
            }
        });
        drop((file, release));
        assert_eq!(std::fs::read(&on_disk).unwrap(), b"ab");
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
