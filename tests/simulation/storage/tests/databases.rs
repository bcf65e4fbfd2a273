//! Unmodified databases on a disk that loses power.
#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use filch::sim::{self, Host};
use filch::task::spawn_blocking;
use filch::time::sleep;
use redb::{Database, Durability, ReadableDatabase, ReadableTableMetadata, TableDefinition};
use rusqlite::Connection;

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

/// About how many microseconds it takes to fill a database, and for redb to make an empty one.
const FILLING: u64 = 6000;
const CREATION: u64 = 2000;

const COMMITS: u32 = 5;
const TABLE: TableDefinition<'_, u32, &[u8]> = TableDefinition::new("rows");

/// Makes a database with `create`, and cuts the power at some time during `fill`, which counts its commits.
/// Returns the database's path, and that count.
async fn lose_power(
    span_in_micros: u64,
    create: impl FnOnce(&Path) -> Outcome,
    fill: impl FnOnce(&Path, &AtomicU32) -> Outcome + Send + 'static,
) -> (PathBuf, u32) {
    let host = Host::start("db", || async {});
    let (path, commits) = (host.disk().path().join("db"), Arc::new(AtomicU32::new(0)));
    create(&path).unwrap();
    let (their_path, count) = (path.clone(), commits.clone());
    host.spawn(async { spawn_blocking(move || fill(&their_path, &count).unwrap()).await });
    sleep(Duration::from_micros(sim::random() % span_in_micros)).await;
    host.power_off();
    (path, commits.load(SeqCst))
}

async fn sqlite(journal: &'static str, synchronous: &'static str) {
    let fill = move |path: &Path, commits: &AtomicU32| {
        let db = Connection::open(path)?;
        db.execute_batch(&format!(
            "PRAGMA journal_mode = {journal}; PRAGMA synchronous = {synchronous}; CREATE TABLE rows (bytes)"
        ))?;
        for _ in 0..COMMITS {
            db.execute("INSERT INTO rows VALUES (?)", [vec![7_u8; 3000]])?;
            commits.fetch_add(1, SeqCst);
        }
        Ok(())
    };
    let (path, commits) = lose_power(FILLING, |_| Ok(()), fill).await;
    let db = Connection::open(path).unwrap();
    let check = db.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0));
    assert!(check.is_ok_and(|it| it == "ok"), "the database is corrupt");
    let rows = db.query_row("SELECT count(*) FROM rows", [], |row| row.get(0));
    assert!(rows.unwrap_or(0_u32) >= commits, "a commit is lost");
}

#[filch::test(seeds = 1000)]
async fn sqlite_with_wal_and_full_syncs_loses_nothing() {
    sqlite("WAL", "FULL").await;
}

#[filch::test(seeds = 1000)]
async fn sqlite_with_a_journal_and_extra_syncs_loses_nothing() {
    sqlite("DELETE", "EXTRA").await;
}

#[test]
fn sqlite_with_fewer_syncs_loses_commits_and_with_none_is_corrupted() {
    for (journal, synchronous) in [("WAL", "NORMAL"), ("DELETE", "FULL"), ("DELETE", "OFF")] {
        let failures =
            (0..100).filter_map(|seed| sim::run(seed, sqlite(journal, synchronous)).err());
        let failures = Vec::from_iter(failures.map(|failure| failure.to_string()));
        let count = |cause| failures.iter().filter(|it| it.contains(cause)).count();
        let (lost, corrupt) = (count("a commit is lost"), count("is corrupt"));
        println!("{journal} with {synchronous}: {lost} lose a commit, and {corrupt} are corrupt");
        assert!(lost > 0 && lost + corrupt == failures.len());
        assert_eq!(corrupt > 0, synchronous == "OFF");
    }
}

async fn redb(durability: Durability) {
    let fill = move |path: &Path, commits: &AtomicU32| {
        let db = Database::open(path)?;
        for key in 0..COMMITS {
            let mut transaction = db.begin_write()?;
            transaction.set_durability(durability)?;
            transaction.open_table(TABLE)?.insert(key, &[7; 3000][..])?;
            transaction.commit()?;
            commits.fetch_add(1, SeqCst);
            std::thread::sleep(Duration::from_micros(500));
        }
        Ok(())
    };
    // A crash while redb makes a database can leave one that it will not open, so that comes first.
    let create = |path: &Path| Ok(Database::create(path).map(drop)?);
    let (path, commits) = lose_power(FILLING, create, fill).await;
    let db = Database::open(path).unwrap();
    let table = db.begin_read().unwrap().open_table(TABLE);
    assert!(
        table.map_or(0, |it| it.len().unwrap()) >= commits.into(),
        "a commit is lost"
    );
}

#[filch::test(seeds = 1000)]
async fn redb_loses_no_durable_commit() {
    redb(Durability::Immediate).await;
}

#[test]
fn redb_loses_commits_that_are_not_durable() {
    let failure = (0..100).find_map(|seed| sim::run(seed, redb(Durability::None)).err());
    assert!(failure.unwrap().to_string().contains("a commit is lost"));
}

/// Loses power while redb makes its file, and returns whether that can be used afterwards. With `is_atomic`,
/// the file is made under another name, and gets its own when it is whole.
async fn create_redb(is_atomic: bool) -> Outcome {
    let create = move |path: &Path, is_made: &AtomicU32| {
        let first_name = if is_atomic {
            path.with_extension("new")
        } else {
            path.to_owned()
        };
        drop(Database::create(&first_name)?);
        fs::rename(first_name, path)?;
        File::open(path.parent().unwrap())?.sync_all()?;
        is_made.store(1, SeqCst);
        Ok(())
    };
    let (path, is_made) = lose_power(CREATION, |_| Ok(()), create).await;
    match is_made {
        0 => Database::create(path)?,
        _ => Database::open(path)?,
    };
    Ok(())
}

/// redb writes its magic number last, and refuses a file that is not empty and has none.
#[test]
fn a_loss_of_power_while_redb_makes_its_file_can_leave_one_that_it_will_not_open() {
    let errors = (0..100).filter_map(|seed| sim::run(seed, create_redb(false)).unwrap().err());
    let errors = Vec::from_iter(errors.map(|error| error.to_string()));
    assert!((1..100).contains(&errors.len()));
    assert!(
        errors.iter().all(|it| it.contains("magic number")),
        "{errors:?}"
    );
}

#[filch::test(seeds = 1000)]
async fn redb_made_under_another_name_always_opens() {
    create_redb(true).await.unwrap();
}
