//! What a disk does with each kind of call, and what it leaves alone.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, IoSlice, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Instant;

use filch::sim::{self, Host};
use filch::task::spawn_blocking;
use filch::time::sleep;

use crate::{HOUR, assert_contains};

fn host() -> (Host, PathBuf) {
    let host = Host::start("db", || async {});
    let folder = host.disk().path().to_owned();
    (host, folder)
}

/// Each path with its mode, its number of links and what it holds.
fn listing(folder: &Path) -> Vec<(PathBuf, u32, u64, Vec<u8>)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (name, metadata) = (PathBuf::from(entry.file_name()), entry.metadata().unwrap());
        if metadata.is_dir() {
            let inner = listing(&entry.path()).into_iter();
            found.extend(
                inner.map(|(path, mode, links, bytes)| (name.join(path), mode, links, bytes)),
            );
        }
        found.push((
            name,
            metadata.mode(),
            metadata.nlink(),
            fs::read(entry.path()).unwrap_or_default(),
        ));
    }
    found.sort();
    found
}

fn use_every_call(folder: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, FallocateFlags, RenameFlags};
    let at = |name: &str| folder.join(name);
    fs::create_dir_all(at("a/b/"))?;
    let mut file = File::create(at("a/b/../one"))?;
    assert_eq!(
        file.write_vectored(&[IoSlice::new(&[1; 700]), IoSlice::new(&[2; 700])])?,
        1400
    );
    file.sync_all()?;
    file.set_len(600)?;
    file.write_all_at(b"beyond a hole", 5000)?;
    file.seek(io::SeekFrom::Start(510))?;
    file.write_all(b"across")?;
    rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, 6000)?;
    File::options()
        .append(true)
        .open(at("a/one"))?
        .write_all(b"end")?;
    fs::copy(at("a/one"), at("copy"))?;
    fs::set_permissions(at("copy"), fs::Permissions::from_mode(0o600))?;
    fs::hard_link(at("copy"), at("a/b/link"))?;
    fs::rename(at("copy"), at("a/b/link"))?;
    symlink("made through a link", at("dangling"))?;
    fs::write(at("dangling"), "long at first")?;
    fs::write(at("dangling"), "short")?;
    fs::write(at("replaced"), "old")?;
    fs::write(at("new"), "new")?;
    fs::rename(at("new"), at("replaced"))?;
    rustix::fs::renameat_with(CWD, at("replaced"), CWD, at("a/one"), RenameFlags::EXCHANGE)?;
    fs::rename(at("a"), at("moved"))?;
    fs::create_dir_all(at("gone/too"))?;
    fs::write(at("gone/too/file"), "gone")?;
    fs::remove_dir_all(at("gone"))?;
    tempfile::tempfile_in(folder)?.write_all(b"it has no name")?;
    assert_eq!(
        fs::create_dir(at("moved")).unwrap_err().kind(),
        ErrorKind::AlreadyExists
    );
    Ok(())
}

#[test]
fn the_model_ends_up_with_what_the_kernel_does() {
    let real = tempfile::tempdir().unwrap();
    use_every_call(real.path()).unwrap();
    let expected = listing(real.path());
    let found = sim::explore(0..20, || async {
        let (host, folder) = host();
        use_every_call(&folder).unwrap();
        // Each builds the folder anew from the model.
        host.crash();
        assert!(listing(&folder) == expected);
        rustix::fs::syncfs(File::open(&folder).unwrap()).unwrap();
        host.power_off();
        assert!(listing(&folder) == expected);
    });
    found.unwrap();
}

/// All that the file "data" can hold after `write` and a loss of power.
fn outcomes(write: impl AsyncFn(&Path)) -> BTreeSet<Option<Vec<u8>>> {
    let outcome = |seed| {
        let program = async {
            let (host, folder) = host();
            write(&folder.join("data")).await;
            host.power_off();
            fs::read(folder.join("data")).ok()
        };
        sim::run(seed, program).unwrap()
    };
    (0..80).map(outcome).collect()
}

#[test]
fn unsynced_sectors_are_lost_one_by_one() {
    let found = outcomes(async |path| {
        let file = File::create(path).unwrap();
        file.write_all_at(&[1; 1024], 0).unwrap();
        file.sync_all().unwrap();
        file.write_all_at(&[2; 1024], 0).unwrap();
    });
    let expected =
        [(1, 1), (1, 2), (2, 1), (2, 2)].map(|(a, b)| Some([[a; 512], [b; 512]].concat()));
    assert!(found == expected.into());
}

#[test]
fn an_append_can_be_cut_short_but_a_change_of_length_cannot() {
    let lengths = |grow: fn(&File)| {
        let found = outcomes(async |path| {
            let file = File::create(path).unwrap();
            file.sync_all().unwrap();
            grow(&file);
        });
        BTreeSet::from_iter(found.iter().map(|data| data.as_ref().unwrap().len()))
    };
    assert_eq!(
        lengths(|file| file.set_len(1100).unwrap()),
        [0, 1100].into()
    );
    let appended = lengths(|file| file.write_all_at(&[1; 1024], 0).unwrap());
    assert_eq!(appended, [0, 512, 1024].into());
}

#[test]
fn our_own_files_and_synchronous_ones_are_on_the_disk() {
    let unsynced = outcomes(async |path| filch::fs::write(path, "x").await.unwrap());
    assert!(unsynced.contains(&None) && unsynced.contains(&Some(b"x".into())));
    let synced = outcomes(async |path| {
        let mut file = filch::fs::File::create(path).await.unwrap();
        filch::io::AsyncWriteExt::write_all(&mut file, b"x")
            .await
            .unwrap();
        file.sync_all().await.unwrap();
    });
    let synchronous = outcomes(async |path| {
        let file = File::options()
            .create_new(true)
            .write(true)
            .custom_flags(libc::O_DSYNC)
            .open(path);
        file.unwrap().write_all(b"x").unwrap();
    });
    assert_eq!(
        [synced, synchronous],
        [(); 2].map(|()| [Some(b"x".into())].into())
    );
}

#[test]
fn writes_to_a_map_are_safe_only_after_msync() {
    let found = outcomes(async |path| {
        let file = File::create_new(path).unwrap();
        file.set_len(1).unwrap();
        // SAFETY: it maps a byte that the file has, and uses only that until it is unmapped.
        unsafe {
            let map = libc::mmap(
                std::ptr::null_mut(),
                1,
                libc::PROT_WRITE,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                0,
            );
            assert_ne!(map, libc::MAP_FAILED);
            map.cast::<u8>().write(1);
            assert_eq!(libc::msync(map, 1, libc::MS_SYNC), 0);
            map.cast::<u8>().write(2);
            libc::munmap(map, 1);
        }
    });
    assert_eq!(found, [Some(vec![1]), Some(vec![2])].into());
}

#[filch::test(seeds = 10)]
async fn nothing_that_a_dead_host_does_reaches_a_file() -> io::Result<()> {
    let ((host, folder), outside) = (host(), tempfile::tempdir()?);
    let paths = [folder.join("log"), outside.path().join("log")];
    for path in paths.clone() {
        host.spawn(async move {
            let mut log = BufWriter::new(File::create(&path).unwrap());
            log.write_all(b"never flushed").unwrap();
            log.get_ref().try_lock().unwrap();
            let locked = log.get_ref().try_clone().unwrap();
            spawn_blocking(move || {
                std::thread::sleep(2 * HOUR);
                filch::spawn(async { panic!("a dead host has spawned a task") });
                fs::remove_file(path).unwrap();
                drop(locked);
            });
            std::future::pending::<()>().await;
        });
    }
    sleep(HOUR).await;
    host.restart();
    File::open(&paths[0])?.try_lock().unwrap();
    sleep(2 * HOUR).await;
    assert_eq!(paths.map(|path| fs::read(path).unwrap()), [b""; 2]);
    Ok(())
}

#[test]
fn nothing_outside_the_folder_is_rolled_back_or_removed() {
    let outside = tempfile::tempdir().unwrap();
    let at = |name: &str| outside.path().join(name);
    for seed in 0..20 {
        let program = async {
            let (host, folder) = host();
            symlink(outside.path(), folder.join("out"))?;
            symlink(at("linked"), folder.join("dangling"))?;
            fs::write(folder.join("out/through"), [seed])?;
            fs::write(folder.join("dangling"), [seed])?;
            fs::write(
                folder
                    .join("..")
                    .join(outside.path().file_name().unwrap())
                    .join("above"),
                [seed],
            )?;
            fs::write(folder.join("own"), [seed])?;
            for moved in [
                fs::rename(at("above"), folder.join("in")),
                fs::hard_link(at("above"), folder.join("in")),
                fs::rename(folder.join("own"), at("own")),
            ] {
                assert_eq!(moved.unwrap_err().kind(), ErrorKind::CrossesDevices);
            }
            assert_eq!(
                fs::rename(&folder, at("root")).unwrap_err().kind(),
                ErrorKind::ResourceBusy
            );
            host.power_off();
            io::Result::Ok(folder)
        };
        assert!(!sim::run(seed.into(), program).unwrap().unwrap().exists());
        assert_eq!(
            ["through", "linked", "above"].map(|name| fs::read(at(name)).unwrap()),
            [[seed]; 3]
        );
    }
}

#[test]
fn a_write_that_escapes_fails_the_run() {
    let failure = sim::run(0, async {
        let (host, folder) = host();
        fs::write(folder.join("data"), "a\n").unwrap();
        let mut child = std::process::Command::new("sh");
        child
            .args(["-c", "echo b > data"])
            .current_dir(folder)
            .status()
            .unwrap();
        host.power_off();
    });
    assert_contains(
        failure.unwrap_err(),
        "\"data\" on the disk of db has escaped",
    );
}

#[filch::test(seeds = 5)]
async fn a_disk_can_be_full_fail_and_be_slow() -> io::Result<()> {
    let (host, folder) = host();
    let (disk, file) = (host.disk(), File::create(folder.join("data"))?);
    disk.set_capacity(100);
    fs::write(folder.join("other"), [0; 60])?;
    file.write_all_at(&[0; 40], 0)?;
    assert_eq!(
        file.write_all_at(&[0], 40).unwrap_err().kind(),
        ErrorKind::StorageFull
    );
    fs::remove_file(folder.join("other"))?;
    file.write_all_at(&[0; 60], 40)?;

    disk.set_error_rate(0.5);
    let errors = (0..100).filter_map(|_| file.sync_all().err()?.raw_os_error());
    assert!((20..80).contains(&errors.filter(|code| *code == libc::EIO).count()));
    disk.set_error_rate(0.0);

    disk.set_latency(HOUR..HOUR);
    let start = Instant::now();
    file.sync_all()?;
    spawn_blocking(move || file.sync_all()).await??;
    assert_eq!(start.elapsed(), 2 * HOUR);
    Ok(())
}

#[test]
fn msync_syncs_the_file_that_is_mapped_now() {
    let program = || async {
        let hosts = ["first", "second"].map(|name| Host::start(name, || async {}));
        let path = |host: &Host| host.disk().path().join("data");
        let mut map = std::ptr::null_mut::<libc::c_void>();
        for host in &hosts {
            let file = File::create_new(path(host)).unwrap();
            file.set_len(1).unwrap();
            file.sync_all().unwrap();
            let flags = libc::MAP_SHARED | if map.is_null() { 0 } else { libc::MAP_FIXED };
            // SAFETY: it maps a byte that the file has, and replaces no map but its own first one.
            map = unsafe { libc::mmap(map, 1, libc::PROT_WRITE, flags, file.as_raw_fd(), 0) };
            assert_ne!(map, libc::MAP_FAILED);
        }
        // SAFETY: that byte is mapped.
        unsafe {
            map.cast::<u8>().write(1);
            assert_eq!(libc::msync(map, 1, libc::MS_SYNC), 0);
            libc::munmap(map, 1);
        }
        hosts[1].power_off();
        assert_eq!(fs::read(path(&hosts[1])).unwrap(), [1]);
    };
    (0..20).for_each(|seed| sim::run(seed, program()).unwrap());
}

#[test]
fn a_thread_that_outlives_its_run_can_change_all_files_but_its_disks() {
    let outside = tempfile::tempdir().unwrap();
    let (sender, receiver) = std::sync::mpsc::channel::<PathBuf>();
    let program = async {
        let (_, folder) = host();
        let mut open = File::create(folder.join("open")).unwrap();
        std::thread::spawn(move || {
            let outside = fs::write(receiver.recv().unwrap(), "x");
            let inside = [fs::create_dir_all(folder.join("a")), open.write_all(b"x")];
            (
                outside,
                inside.map(|it| it.unwrap_err().raw_os_error()),
                folder.exists(),
            )
        })
    };
    let thread = sim::run(0, program).unwrap();
    sender.send(outside.path().join("log")).unwrap();
    let (written, refused, is_back) = thread.join().unwrap();
    written.unwrap();
    assert_eq!((refused, is_back), ([Some(libc::EIO); 2], false));
}
