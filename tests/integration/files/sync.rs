//! A sync or the like that is asked for while a write is queued shares that write's trip to the pool.

use std::io::SeekFrom;
use std::pin::{Pin, pin};

use filch::io::AsyncSeek;
use futures::{FutureExt, poll};

use crate::files::{file_with, open, runtime_with_a_busy_pool};
use crate::support::finishes;

#[test]
fn a_sync_is_done_by_the_job_of_the_write_before_it() {
    finishes(|| {
        let (runtime, release) = runtime_with_a_busy_pool();
        let temporary = file_with(b"");
        let mut file = open(&temporary);
        runtime.block_on(async {
            file.write_all(b"record").await.unwrap();
            let mut sync = pin!(file.sync_data());
            assert!(poll!(&mut sync).is_pending());
            drop(release);
            // The pool's one thread takes jobs in order, and the sync is not polled meanwhile.
            filch::task::spawn_blocking(|| {}).await.unwrap();
            sync.now_or_never().expect("no second job").unwrap();
        });
        assert_eq!(std::fs::read(&temporary).unwrap(), b"record");
    });
}

#[test]
fn operations_behind_a_queued_write_keep_their_order_when_dropped() {
    finishes(|| {
        let (runtime, release) = runtime_with_a_busy_pool();
        let temporary = file_with(b"");
        let mut file = open(&temporary);
        runtime.block_on(async {
            file.write_all(b"long").await.unwrap();
            assert!(file.set_len(2).now_or_never().is_none());
            let mut metadata = pin!(file.metadata());
            assert!(poll!(&mut metadata).is_pending());
            drop(release);
            assert_eq!(metadata.await.unwrap().len(), 2);
        });
    });
}

#[test]
fn a_seek_behind_a_queued_write_is_not_overtaken() {
    finishes(|| {
        let (runtime, release) = runtime_with_a_busy_pool();
        let temporary = file_with(b"");
        let mut file = open(&temporary);
        runtime.block_on(async {
            file.write_all(b"long").await.unwrap();
            Pin::new(&mut file).start_seek(SeekFrom::End(0)).unwrap();
            {
                let mut cut = pin!(file.set_len(2));
                assert!(poll!(&mut cut).is_pending());
                drop(release);
                cut.await.unwrap();
            }
            assert_eq!(file.stream_position().await.unwrap(), 4);
        });
    });
}

#[test]
fn a_sync_behind_a_queued_write_ends_when_the_runtime_shuts_down() {
    finishes(|| {
        let (runtime, release) = runtime_with_a_busy_pool();
        let temporary = file_with(b"");
        let mut file = open(&temporary);
        runtime.block_on(file.write_all(b"record")).unwrap();
        let mut sync = pin!(file.sync_all());
        assert!(runtime.block_on(async { poll!(&mut sync) }).is_pending());
        runtime.shutdown_background();
        drop(release);
        futures::executor::block_on(sync).unwrap();
        assert_eq!(std::fs::read(&temporary).unwrap(), b"record");
    });
}
