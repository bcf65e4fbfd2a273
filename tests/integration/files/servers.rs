//! The calling thread never waits for a file system's server, even one that an overlay hides.

use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use filch::fs::File;
use filch::runtime::Builder;

use super::mounts::{skip, with_mounts};

const CONTENTS: &[u8] = b"served";

/// The opcodes of the FUSE protocol.
const LOOKUP: u32 = 1;
const FORGET: u32 = 2;
const GETATTR: u32 = 3;
const OPEN: u32 = 14;
const READ: u32 = 15;
const WRITE: u32 = 16;
const STATFS: u32 = 17;
const RELEASE: u32 = 18;
const FLUSH: u32 = 25;
const INIT: u32 = 26;
const BATCH_FORGET: u32 = 42;

/// The thread and the opcode of each request.
type Requests = Arc<Mutex<Vec<(u32, u32)>>>;

/// Mounts a FUSE file system that has one file, named `file`. Its names stay cached, and its attributes do not.
fn mount_server(at: &Path) -> Requests {
    let mut device = fs::File::options()
        .read(true)
        .write(true)
        .open("/dev/fuse")
        .unwrap();
    let text = |text: String| std::ffi::CString::new(text).unwrap();
    let options = text(format!(
        "fd={},rootmode=40000,user_id=0,group_id=0",
        device.as_raw_fd()
    ));
    let (at, fuse) = (text(at.to_str().unwrap().into()), c"fuse".as_ptr());
    // SAFETY: the pointers are to live strings that end in a zero.
    let outcome = unsafe { libc::mount(fuse, at.as_ptr(), fuse, 0, options.as_ptr().cast()) };
    assert_eq!(outcome, 0);
    let requests = Requests::default();
    let log = requests.clone();
    thread::spawn(move || {
        let mut request = vec![0; 1 << 20];
        while let Ok(length) = device.read(&mut request) {
            let word = |at: usize| u32::from_ne_bytes(*request[at..].first_chunk().unwrap());
            let (opcode, node, thread) = (word(4), word(16), word(32));
            log.lock().unwrap().push((thread, opcode));
            let (error, body) = match opcode {
                FORGET | BATCH_FORGET => continue,
                INIT => (0, words(&[7, 23, 0, 0, 0, 4096], 16)),
                LOOKUP if &request[40..length] == b"file\0" => {
                    (0, [words(&[2, 0, 0, 0, 3600], 10), attributes(2)].concat())
                }
                LOOKUP => (-libc::ENOENT, Vec::new()),
                GETATTR => (0, [words(&[], 4), attributes(node)].concat()),
                OPEN => (0, words(&[], 4)),
                READ => (
                    0,
                    CONTENTS
                        .get(word(48) as usize..)
                        .unwrap_or_default()
                        .to_vec(),
                ),
                STATFS => (0, words(&[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4096, 255], 20)),
                _ => (-libc::ENOSYS, Vec::new()),
            };
            let header = words(
                &[16 + body.len() as u32, error as u32, word(8), word(12)],
                4,
            );
            drop(device.write(&[header, body].concat()));
        }
    });
    requests
}

/// The bytes of `first`, padded with zeros to `count` words.
fn words(first: &[u32], count: usize) -> Vec<u8> {
    let padded = first.iter().chain(std::iter::repeat(&0)).take(count);
    padded.flat_map(|word| word.to_ne_bytes()).collect()
}

fn attributes(node: u32) -> Vec<u8> {
    let mode = if node == 1 {
        libc::S_IFDIR | 0o755
    } else {
        libc::S_IFREG | 0o644
    };
    [
        words(&[node, 0, CONTENTS.len() as u32], 15),
        words(&[mode, 1], 7),
    ]
    .concat()
}

async fn use_every_way(folder: &Path) -> std::io::Result<()> {
    let path = folder.join("file");
    assert!(filch::fs::metadata(folder).await?.is_dir());
    assert_eq!(
        filch::fs::metadata(&path).await?.len(),
        CONTENTS.len() as u64
    );
    assert!(!filch::fs::try_exists(folder.join("missing")).await?);
    assert_eq!(filch::fs::read(&path).await?, CONTENTS);
    let (file, mut bytes) = (File::open(&path).await?, Vec::new());
    file.metadata().await?;
    File::from_std(file.into_std().await)
        .read_to_end(&mut bytes)
        .await?;
    assert_eq!(bytes, CONTENTS);
    Ok(())
}

fn with_fuse(test: fn(&Path)) {
    match fs::File::options().read(true).write(true).open("/dev/fuse") {
        Ok(_) => with_mounts(test),
        Err(_) => skip("FUSE cannot be used", "FILCH_TEST_NEEDS_FUSE"),
    }
}

#[test]
fn dropping_a_file_leaves_its_writes_to_the_pool() {
    with_fuse(|root| {
        let requests = mount_server(&root.join("disk"));
        let file = fs::File::options()
            .write(true)
            .open(root.join("disk/file"))
            .unwrap();
        let writes = || {
            requests
                .lock()
                .unwrap()
                .iter()
                .filter(|request| request.1 == WRITE)
                .count()
        };
        let (runtime, release) = super::runtime_with_a_busy_pool();
        runtime.block_on(async { File::from_std(file).write_all(b"later").await.unwrap() });
        assert_eq!(writes(), 0);
        drop((release, runtime));
        assert_eq!(writes(), 1);
    });
}

#[test]
fn no_request_to_a_server_comes_from_the_calling_thread() {
    with_fuse(|root| {
        let requests = mount_server(&root.join("disk"));
        let mut folders = vec![root.join("disk")];
        for xino in ["off", "auto", "on"] {
            let script = format!(
                "mkdir {xino} upper-{xino} work-{xino} && mount -t overlay overlay {xino} \
                 -o userxattr,xino={xino},lowerdir=disk,upperdir=upper-{xino},workdir=work-{xino} \
                 && echo local > {xino}/local"
            );
            assert!(
                Command::new("sh")
                    .args(["-c", &script])
                    .status()
                    .unwrap()
                    .success()
            );
            folders.push(root.join(xino));
        }
        requests.lock().unwrap().clear();
        Builder::new_current_thread()
            .build()
            .unwrap()
            .block_on(async {
                for folder in folders.iter().cycle().take(4 * folders.len()) {
                    // A file of the upper layer must not make the whole overlay pass for local.
                    drop(filch::fs::read(folder.join("local")).await);
                    use_every_way(folder).await.unwrap();
                }
            });
        // SAFETY: the call takes no pointer.
        let me = unsafe { libc::gettid() } as u32;
        let requests = requests.lock().unwrap();
        assert!(
            requests
                .iter()
                .any(|&(thread, opcode)| thread != 0 && opcode == READ)
        );
        // A file is closed by whoever drops it, as on Tokio.
        let mine = requests
            .iter()
            .filter(|&&(thread, opcode)| thread == me && ![FLUSH, RELEASE].contains(&opcode));
        assert_eq!(Vec::from_iter(mine), [&(0, 0); 0]);
    });
}
