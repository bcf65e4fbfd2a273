//! The socket is private, goes with its process, and no client can hold the program up.

use std::fs::{self, DirBuilder};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::{UnixListener, UnixStream};

use filch_diagnose::attach::address;

use super::{
    PATIENCE, Program, assert_has, await_first_polls, eventually, filch, runtime, sockets_in,
};

/// A connection that has been greeted.
fn connect(program: &Program) -> BufReader<UnixStream> {
    let mut stream = BufReader::new(UnixStream::connect(program.socket()).unwrap());
    stream.get_ref().set_read_timeout(Some(PATIENCE)).unwrap();
    assert!(next_line(&mut stream).starts_with("filch "));
    stream
}

fn next_line(stream: &mut BufReader<UnixStream>) -> String {
    stream.lines().next().unwrap().unwrap()
}

fn ask(program: &Program, request: &[u8]) -> (BufReader<UnixStream>, String) {
    let mut stream = connect(program);
    // A refusal may come before all of it has been read.
    _ = stream.get_mut().write_all(request);
    let status = next_line(&mut stream);
    (stream, status)
}

#[test]
fn it_takes_a_stale_sockets_place_in_a_private_folder_and_is_gone_at_exit() {
    let mut program = Program::start(|| {
        DirBuilder::new()
            .mode(0o700)
            .create(address::folder())
            .unwrap();
        drop(UnixListener::bind(address::socket(&address::folder(), std::process::id())).unwrap());
        runtime()
    });
    assert_has(&program.show("dump", &[]), "0 tasks");
    program.exit();
    assert_eq!(
        fs::read_dir(sockets_in(&program.folder)).unwrap().count(),
        0
    );
}

#[test]
fn a_request_that_is_too_long_unknown_or_never_sent_gets_a_refusal() {
    let program = Program::start(runtime);
    assert_eq!(
        sockets_in(&program.folder).metadata().unwrap().mode() & 0o777,
        0o700
    );
    let mut silent = connect(&program);
    for (request, reason) in [
        (&vec![b'a'; 1 << 20][..], "at most 4096 bytes"),
        (b"\xff\0\x1b\n", "no such request"),
        (
            b"frame 99999999999999999999999\n",
            "from 0 to 5000 milliseconds",
        ),
        (b"trace 3600001\n", "from 0 to 3600000 milliseconds"),
    ] {
        let status = ask(&program, request).1;
        assert!(
            status.starts_with("refused: ") && status.contains(reason),
            "{status}"
        );
    }
    assert_has(&next_line(&mut silent), "sent within 5s");
    assert_has(&program.show("dump", &[]), "0 tasks");
}

#[test]
fn clients_that_do_not_read_hold_up_nobody_and_those_that_vanish_free_their_places() {
    let program = Program::start(|| {
        // SAFETY: it gives the signal the effect that it has in a program which is not Rust's.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        let runtime = runtime();
        // Their JSON is more than a socket holds.
        (0..5000).for_each(|_| drop(runtime.spawn(std::future::pending::<()>())));
        await_first_polls(&runtime);
        runtime
    });
    let (mut unread, _) = ask(&program, b"dump json\n");
    unread.read_exact(&mut [0]).unwrap();
    assert_has(&program.show("dump", &[]), "5000 tasks");

    // The command's own connection may still count.
    let mut tracers = Vec::new();
    eventually(|| {
        let (stream, status) = ask(&program, b"trace 3600000\n");
        tracers.extend((status == "ok").then_some(stream));
        tracers.len() == 7
    });
    let refused = filch(&program.folder, &["dump", &program.pid()]);
    assert_has(
        &String::from_utf8_lossy(&refused.stderr),
        "serving 8 other requests",
    );
    drop((unread, tracers));
    eventually(|| {
        let again = [(); 8].map(|()| ask(&program, b"trace 3600000\n"));
        again.iter().all(|(_, status)| status == "ok")
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_client_of_another_user_is_refused_even_if_it_reaches_the_socket() {
    const NOBODY: libc::uid_t = 65534;
    // SAFETY: it takes no arguments.
    if unsafe { libc::geteuid() } != 0 {
        return eprintln!("skipped: only root can start a process as another user");
    }
    let mut command = super::again(|| {
        // SAFETY: it takes no pointers.
        assert_eq!(unsafe { libc::setuid(NOBODY) }, 0);
        runtime()
    });
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::chown(folder.path(), Some(NOBODY), None).unwrap();
    let program = Program::run(&mut command, folder);
    let socket = program
        .folder
        .path()
        .join(format!("filch-{NOBODY}/{}.sock", program.pid()));
    let mut said = String::new();
    UnixStream::connect(socket)
        .unwrap()
        .read_to_string(&mut said)
        .unwrap();
    assert_has(&said, "refused: only the user");
}

#[test]
#[cfg(target_os = "linux")]
fn with_nobody_attached_its_one_thread_never_wakes() {
    let program = Program::start(runtime);
    program.show("top", &["--once"]);
    let threads = || {
        let threads = fs::read_dir(format!("/proc/{}/task", program.pid())).unwrap();
        let statuses = threads
            .filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("status")).ok());
        let ours = statuses.filter(|status| status.contains("filch-attach"));
        Vec::from_iter(ours.map(|status| {
            let wanted = status
                .lines()
                .filter(|line| line.starts_with("State") || line.contains("ctxt_switches"));
            String::from_iter(wanted)
        }))
    };
    eventually(|| matches!(&threads()[..], [listener] if listener.contains("sleeping")));
    let before = threads();
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(threads(), before);
}
