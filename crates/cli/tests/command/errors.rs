//! What cannot work gets an error that says what to do.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::process::{Output, Stdio};

use super::{Program, again, assert_has, filch, printed, runtime, sockets_in};

#[track_caller]
fn assert_fails(output: Output, advice: &str) {
    assert!(
        !output.status.success() && output.stdout.is_empty(),
        "{output:?}"
    );
    assert_has(&String::from_utf8(output.stderr).unwrap(), advice);
}

#[test]
fn a_process_that_does_not_listen_has_no_socket_and_is_told_how_to() {
    let program = Program::run(
        again(runtime).env_remove("FILCH_ATTACH"),
        tempfile::tempdir().unwrap(),
    );
    assert!(!sockets_in(&program.folder).exists());
    for subcommand in ["top", "dump"] {
        assert_fails(
            filch(&program.folder, &[subcommand, &program.pid()]),
            "Start it with FILCH_ATTACH=1",
        );
    }
}

#[test]
fn a_wrong_pid_points_to_ps_which_clears_a_killed_processs_socket_away() {
    let mut program = Program::start(runtime);
    program.child.kill().unwrap();
    program.child.wait().unwrap();
    assert!(program.socket().exists());
    let missing = format!("there is no process {}. `filch ps`", program.pid());
    assert_fails(filch(&program.folder, &["dump", &program.pid()]), &missing);
    for wrong in ["0", "web", "4294967295"] {
        assert_fails(filch(&program.folder, &["dump", wrong]), "`filch ps`");
    }
    assert_eq!(printed(filch(&program.folder, &["ps"])).lines().count(), 1);
    assert!(!program.socket().exists());
}

#[test]
fn a_process_of_another_version_and_an_answer_that_is_cut_off_are_errors() {
    let (folder, pid) = (tempfile::tempdir().unwrap(), std::process::id().to_string());
    DirBuilder::new()
        .mode(0o700)
        .create(sockets_in(&folder))
        .unwrap();
    let listener = UnixListener::bind(sockets_in(&folder).join(format!("{pid}.sock"))).unwrap();
    let ours = concat!("filch ", env!("CARGO_PKG_VERSION"));
    for (said, advice) in [
        (
            "filch 9.8.7\n".to_owned(),
            "cargo install filch-cli --version 9.8.7",
        ),
        ("filch 1; echo\n".to_owned(), "is not filch"),
        (
            format!("{ours}\nok\nhalf a du"),
            "before the end of its answer",
        ),
        (
            format!("{ours}\nrefused: busy\u{1b}[2J\n"),
            "refused: busy\\u{1b}[2J",
        ),
    ] {
        std::thread::scope(|scope| {
            let asked = scope.spawn(|| filch(&folder, &["dump", &pid]));
            let (mut stream, _) = listener.accept().unwrap();
            stream.write_all(said.as_bytes()).unwrap();
            stream.shutdown(std::net::Shutdown::Write).unwrap();
            assert_fails(asked.join().unwrap(), advice);
        });
    }
}

#[test]
fn a_trace_with_a_bad_length_or_file_is_refused_and_leaves_the_file_alone() {
    let program = Program::start(runtime);
    let (pid, kept) = (program.pid(), program.folder.path().join("kept.json"));
    fs::write(&kept, "earlier").unwrap();
    let trace = |pid: &str, seconds, file| {
        filch(
            &program.folder,
            &["trace", pid, "--seconds", seconds, "--output", file],
        )
    };
    for seconds in ["0", "NaN", "1e30", "3601", "soon"] {
        assert_fails(
            trace(&pid, seconds, kept.to_str().unwrap()),
            "from 0.001 to 3600",
        );
    }
    assert_fails(
        trace(&std::process::id().to_string(), "1", kept.to_str().unwrap()),
        "does not listen",
    );
    assert_fails(
        trace(&pid, "3600", "no/such/folder"),
        "cannot write \"no/such/folder\"",
    );
    assert_eq!(fs::read_to_string(kept).unwrap(), "earlier");
}

#[test]
fn a_bad_switch_and_a_folder_that_is_not_private_fail_the_start() {
    let mut command = again(|| eprintln!("{}", filch::runtime::Runtime::new().unwrap_err()));
    let folder = tempfile::tempdir().unwrap();
    let mut error = |switch| {
        let output = command
            .env("FILCH_ATTACH", switch)
            .env("TMPDIR", folder.path())
            .stdin(Stdio::null())
            .output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    assert_has(&error("maybe"), "FILCH_ATTACH must be 0 or 1");

    let sockets = sockets_in(&folder);
    std::os::unix::fs::symlink(folder.path(), &sockets).unwrap();
    assert_has(&error("1"), "is not a folder");
    fs::remove_file(&sockets).unwrap();
    fs::create_dir(&sockets).unwrap();
    fs::set_permissions(&sockets, PermissionsExt::from_mode(0o755)).unwrap();
    assert_has(&error("1"), "is open to other users");
    assert_fails(filch(&folder, &["ps"]), "is open to other users");
}
