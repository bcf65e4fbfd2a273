//! A `File` loses no bytes, reports those that the system loses, and keeps its position.

use std::io::{self, IoSlice, Read, Seek, SeekFrom, Write};
use std::sync::mpsc;
use std::task::Context;
use std::time::UNIX_EPOCH;

use filch::fs::File;
use filch::io::{AsyncReadExt, AsyncWriteExt};
use futures::FutureExt;

use super::{both_ways, evict, file_with, open, runtime_with_a_busy_pool};
use crate::support::finishes;

#[filch::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_write_is_visible_once_the_file_is_dropped() -> io::Result<()> {
    let temporary = file_with(b"");
    for round in 0..10_000_u32 {
        let mut file = open(&temporary);
        file.write_all(&round.to_le_bytes()).await?;
        drop(file);
        assert_eq!(std::fs::read(&temporary)?, round.to_le_bytes());
    }
    Ok(())
}

#[test]
fn drop_does_a_queued_write_and_closes_the_file() {
    finishes(|| {
        let (runtime, _release) = runtime_with_a_busy_pool();
        let temporary = file_with(b"");
        let locked = temporary.reopen().unwrap();
        locked.lock().unwrap();
        let mut file = File::from_std(locked);
        runtime.block_on(file.write_all(b"queued")).unwrap();
        assert_eq!(std::fs::read(&temporary).unwrap(), b"");
        drop(file);
        assert_eq!(std::fs::read(&temporary).unwrap(), b"queued");
        // Not `try_lock`: another test's child process may briefly share the descriptor.
        temporary.as_file().lock().unwrap();
    });
}

#[test]
fn shutdown_does_not_discard_a_queued_write() {
    finishes(|| {
        let (runtime, release) = runtime_with_a_busy_pool();
        let temporary = file_with(b"");
        let mut file = open(&temporary);
        runtime.block_on(file.write_all(b"before ")).unwrap();
        let handle = runtime.handle().clone();
        runtime.shutdown_background();
        drop(release);
        crate::support::eventually(|| std::fs::read(&temporary).unwrap() == b"before ");

        let _context = handle.enter();
        futures::executor::block_on(async {
            file.write_all(b"after").await.unwrap();
            file.flush().await.unwrap();
        });
        assert_eq!(std::fs::read(&temporary).unwrap(), b"before after");
    });
}

#[cfg(target_os = "linux")]
#[filch::test]
async fn a_write_that_finds_no_space_is_reported_by_every_clone() -> io::Result<()> {
    let mut file = File::options()
        .read(true)
        .write(true)
        .open("/dev/full")
        .await?;
    let mut clone = file.try_clone().await?;
    file.write_all(b"lost").await?;
    // Operations that do not report the error must not swallow it either.
    file.metadata().await?;
    file.read_u8().await?;
    for handle in [&mut file, &mut clone] {
        let outcomes = [
            handle.write_all(b"more").await,
            handle.flush().await,
            handle.sync_all().await,
        ];
        assert_eq!(
            outcomes.map(|it| it.unwrap_err().raw_os_error()),
            [Some(libc::ENOSPC); 3]
        );
        handle.flush().await?;
    }
    Ok(())
}

#[cfg(target_os = "linux")]
#[filch::test]
async fn a_file_that_cannot_be_synced_can_still_be_written() -> io::Result<()> {
    let mut file = File::create("/dev/null").await?;
    assert_eq!(
        file.sync_all().await.unwrap_err().kind(),
        io::ErrorKind::InvalidInput
    );
    file.write_all(b"fine").await?;
    file.flush().await
}

#[cfg(unix)]
#[filch::test]
async fn errors_of_the_system_reach_the_caller() -> io::Result<()> {
    let temporary = file_with(b"text");
    assert_eq!(
        File::create_new(&temporary).await.unwrap_err().kind(),
        io::ErrorKind::AlreadyExists
    );
    let mut file = File::options().write(true).open(&temporary).await?;
    assert_eq!(
        file.read_u8().await.unwrap_err().raw_os_error(),
        Some(libc::EBADF)
    );
    for target in [SeekFrom::Current(-1), SeekFrom::End(-5)] {
        assert_eq!(
            file.seek(target).await.unwrap_err().kind(),
            io::ErrorKind::InvalidInput
        );
    }
    assert_eq!(file.stream_position().await?, 0);
    Ok(())
}

#[filch::test]
async fn a_queued_write_comes_before_later_operations() -> io::Result<()> {
    let temporary = file_with(b"");
    let mut file = open(&temporary);
    file.set_max_buf_size(5);
    let parts = [IoSlice::new(b"abc"), IoSlice::new(b"defg")];
    assert_eq!(file.write_vectored(&parts).await?, 5);
    assert_eq!(file.metadata().await?.len(), 5);
    file.write_all(b"f").await?;
    file.set_modified(UNIX_EPOCH).await?;
    assert_eq!(temporary.as_file().metadata()?.modified()?, UNIX_EPOCH);
    file.write_all(b"g").await?;
    assert_eq!(file.into_std().await.stream_position()?, 7);
    Ok(())
}

#[test]
fn try_into_std_refuses_while_a_write_is_queued() {
    let (runtime, release) = runtime_with_a_busy_pool();
    let mut file = open(&file_with(b""));
    runtime.block_on(file.write_all(b"abc")).unwrap();
    let mut file = file.try_into_std().unwrap_err();
    drop(release);
    runtime.block_on(file.flush()).unwrap();
    assert_eq!(file.try_into_std().unwrap().stream_position().unwrap(), 3);
}

#[test]
fn both_halves_of_a_split_file_are_woken_by_the_job_that_they_wait_for() {
    finishes(|| {
        let (runtime, release) = runtime_with_a_busy_pool();
        let _context = runtime.enter();
        let (mut reader, mut writer) = filch::io::split(open(&file_with(b"abc")));
        runtime.block_on(writer.write_all(b"A")).unwrap();
        let (polled, has_polled) = mpsc::channel();
        let reading = runtime
            .spawn(async move { futures::join!(reader.read_u8(), async { polled.send(()) }).0 });
        has_polled.recv().unwrap();
        // The writer waits last, and then gives up.
        let mut nobody = Context::from_waker(std::task::Waker::noop());
        assert!(
            Box::pin(writer.flush())
                .poll_unpin(&mut nobody)
                .is_pending()
        );
        drop(release);
        assert_eq!(reading.join().unwrap().unwrap(), b'b');
    });
}

/// Mirrors random operations, half of them dropped after one poll, on a file of `std`'s. If `is_cold`,
/// reads miss the cache.
async fn agrees_with_std(seed: u64, is_cold: bool) -> io::Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    let contents: Vec<_> = (0..=255).collect();
    let (ours, theirs) = (file_with(&contents), file_with(&contents));
    let (mut file, mut model) = (open(&ours), theirs.reopen()?);
    for _ in 0..100 {
        let mut bytes = vec![random.u8(..); random.usize(..40)];
        let is_patient = random.bool();
        match random.u8(..6) {
            0..=2 => {
                if is_cold {
                    evict(ours.as_file(), 0);
                }
                let count = attempt(is_patient, file.read(&mut bytes)).await?;
                let mut expected = vec![0; count.unwrap_or(0)];
                model.read_exact(&mut expected)?;
                assert_eq!(bytes[..expected.len()], expected);
                if count == Some(0) && !bytes.is_empty() {
                    assert_eq!(model.read(&mut bytes)?, 0, "a false end of file");
                }
            }
            3 => {
                let count = attempt(is_patient, file.write(&bytes)).await?;
                model.write_all(&bytes[..count.unwrap_or(0)])?;
            }
            4 => {
                // On a settled file, the first poll is sure to start the operation.
                assert_eq!(file.stream_position().await?, model.stream_position()?);
                let target = [SeekFrom::Start(7), SeekFrom::Current(3), SeekFrom::End(-60)];
                let target = random.choice(target).unwrap();
                let position = model.seek(target)?;
                let sought = attempt(is_patient, file.seek(target)).await?;
                assert!(sought.is_none_or(|sought| sought == position));
            }
            _ => {
                assert_eq!(file.metadata().await?.len(), model.metadata()?.len());
                let length = random.u64(100..300);
                attempt(is_patient, file.set_len(length)).await?;
                model.set_len(length)?;
            }
        }
    }
    assert_eq!(
        file.into_std().await.stream_position()?,
        model.stream_position()?
    );
    assert_eq!(std::fs::read(ours)?, std::fs::read(theirs)?);
    Ok(())
}

async fn attempt<T>(
    is_patient: bool,
    future: impl Future<Output = io::Result<T>>,
) -> io::Result<Option<T>> {
    match is_patient {
        true => future.await.map(Some),
        false => filch::task::coop::unconstrained(future)
            .now_or_never()
            .transpose(),
    }
}

#[test]
fn dropped_operations_leave_contents_and_position_right() {
    both_ways(|| async {
        for seed in 0..50 {
            agrees_with_std(seed, seed % 10 == 0).await?;
        }
        Ok(())
    });
}

#[filch::test(seeds = 200)]
async fn that_also_holds_when_every_read_is_a_job() -> io::Result<()> {
    agrees_with_std(filch::sim::random(), false).await
}

#[test]
fn in_a_simulation_a_cached_read_is_a_job() {
    let mut file = open(&file_with(b"cached"));
    let mut attempt = move || file.read_u8().now_or_never();
    let at_once = filch::sim::run(0, async move { attempt().or_else(attempt) });
    assert!(at_once.unwrap().is_none());
}

#[cfg(target_os = "linux")]
#[test]
fn a_cached_read_needs_no_thread_and_does_not_read_ahead() {
    let (runtime, release) = runtime_with_a_busy_pool();
    let mut std = file_with(b"cached bytes").reopen().unwrap();
    let mut file = File::from_std(std.try_clone().unwrap());
    let mut bytes = [0; 6];
    let (count, bytes) = finishes(move || {
        let count = runtime.block_on(file.read(&mut bytes));
        drop(release);
        (count, bytes)
    });
    assert_eq!((count.unwrap(), &bytes), (6, b"cached"));
    assert_eq!(std.stream_position().unwrap(), 6);
}

#[cfg(target_os = "linux")]
#[test]
fn bytes_that_are_not_cached_are_read_too() {
    both_ways(|| async {
        let contents: Vec<_> = (0..1_000_000_u32).flat_map(u32::to_le_bytes).collect();
        let temporary = file_with(&contents);
        evict(temporary.as_file(), 1 << 20);
        let mut bytes = Vec::new();
        open(&temporary).read_to_end(&mut bytes).await?;
        assert!(bytes == contents);

        let mut text = String::new();
        let mut name = File::open("/proc/self/comm").await?;
        name.read_to_string(&mut text).await?;
        assert_eq!(text, std::fs::read_to_string("/proc/self/comm")?);
        Ok(())
    });
}

#[filch::test]
async fn a_loop_of_cached_reads_lets_other_tasks_run() {
    let mut file = open(&file_with(&[0; 10_000]));
    let reader = filch::spawn(async move {
        let other = filch::spawn(async {});
        for _ in 0..10_000 {
            file.read_u8().await.unwrap();
        }
        other.is_finished()
    });
    assert!(reader.await.unwrap());
}

#[filch::test]
async fn the_traits_of_futures_io_work_too() -> io::Result<()> {
    use futures::io::{AsyncReadExt as Read, AsyncSeekExt as Seek, AsyncWriteExt as Write};

    let mut file = open(&file_with(b""));
    Write::write_all(&mut file, b"abcdef").await?;
    Write::close(&mut file).await?;
    let _dropped = Seek::seek(&mut file, SeekFrom::End(-1)).now_or_never();
    assert_eq!(Seek::seek(&mut file, SeekFrom::End(-4)).await?, 2);
    let mut text = String::new();
    Read::read_to_string(&mut file, &mut text).await?;
    assert_eq!(text, "cdef");
    Ok(())
}
