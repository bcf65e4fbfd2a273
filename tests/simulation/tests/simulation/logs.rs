//! Small storage programs: the correct ones pass, and each broken one is found.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use filch::sim::{self, Host};
use filch::task::spawn_blocking;
use filch::time::sleep;

use crate::{assert_contains, run_subject};

/// Spans several sectors, so that it can be torn.
const RECORD: usize = 1300;

/// Stores the number, so that the next can rely on it.
type Store = fn(&Path, u8) -> io::Result<()>;

/// Stores 1, 2, 3 and so on until the power fails. Returns the last that was acknowledged, and the file "data".
async fn until_power_fails(store: Store) -> (usize, Vec<u8>) {
    let host = Host::start("db", || async {});
    let (disk, acknowledged) = (host.disk(), Arc::new(AtomicUsize::new(0)));
    let (folder, count) = (disk.path().to_owned(), acknowledged.clone());
    let work = move || {
        (1..=5).try_for_each(|number| {
            store(&folder, number).map(|()| count.store(number.into(), SeqCst))
        })
    };
    host.spawn(async { spawn_blocking(work).await });
    sleep(Duration::from_micros(sim::random() % 1200)).await;
    host.power_off();
    (
        acknowledged.load(SeqCst),
        fs::read(disk.path().join("data")).unwrap_or_default(),
    )
}

async fn check_log(store: Store) {
    let (acknowledged, data) = until_power_fails(store).await;
    let records = data.chunks_exact(RECORD).zip(1..);
    let intact = records.take_while(|(record, number)| **record == [*number; RECORD]);
    assert!(intact.count() >= acknowledged, "a record is lost");
}

async fn check_replacement(store: Store) {
    let (acknowledged, data) = until_power_fails(store).await;
    let number = data.first().copied().unwrap_or(0);
    assert!(
        data.is_empty() || data == [number; RECORD],
        "the file is torn"
    );
    assert!(usize::from(number) >= acknowledged, "a version is lost");
}

fn append<const SYNCS: bool>(folder: &Path, number: u8) -> io::Result<()> {
    let mut log = File::options()
        .create(true)
        .append(true)
        .open(folder.join("data"))?;
    log.write_all(&[number; RECORD])?;
    if SYNCS { log.sync_data() } else { Ok(()) }
}

/// `persist` makes raw system calls.
fn replace<const SYNCS_FILE: bool, const SYNCS_FOLDER: bool>(
    folder: &Path,
    number: u8,
) -> io::Result<()> {
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(&[number; RECORD])?;
    if SYNCS_FILE {
        new.as_file().sync_all()?;
    }
    new.persist(folder.join("data"))?;
    if SYNCS_FOLDER {
        File::open(folder)?.sync_all()
    } else {
        Ok(())
    }
}

#[filch::test(seeds = 1000)]
async fn a_log_that_syncs_loses_nothing() {
    check_log(append::<true>).await;
}

#[filch::test(seeds = 1000)]
async fn an_atomic_replacement_loses_nothing() {
    check_replacement(replace::<true, true>).await;
}

#[test]
fn each_missing_sync_is_found_and_cut_down() {
    for (found, step) in [
        (
            sim::explore(0..100, || check_log(append::<false>)),
            "db loses",
        ),
        (
            sim::explore(0..100, || check_replacement(replace::<false, true>)),
            "not synced of \"data\"",
        ),
        (
            sim::explore(0..100, || check_replacement(replace::<true, false>)),
            "each later change of a name",
        ),
    ] {
        let failure = found.unwrap_err();
        assert_contains(&failure, "db loses power, at ");
        assert_contains(&failure, step);
    }
}

#[filch::test(seeds = 1000)]
#[ignore = "another test runs it"]
async fn subject_that_prints_what_is_left() {
    let (acknowledged, data) = until_power_fails(append::<false>).await;
    let sum: usize = data.iter().map(|byte| usize::from(*byte)).sum();
    println!("\nleft: {acknowledged} {} {sum}", data.len());
}

#[test]
fn a_thousand_seeds_with_threads_and_disks_repeat_in_other_processes() {
    let [first, second] = [(); 2].map(|()| {
        let (passed, text) = run_subject("logs::subject_that_prints_what_is_left", &[]);
        assert!(passed, "{text}");
        Vec::from_iter(
            text.lines()
                .filter(|it| it.starts_with("left:"))
                .map(str::to_owned),
        )
    });
    assert!(first.len() == 1000 && first == second);
    assert!(std::collections::BTreeSet::from_iter(first).len() > 30);
}
