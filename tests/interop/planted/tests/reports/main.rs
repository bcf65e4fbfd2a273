//! Each planted bug is found by its line, from what the service prints when the environment asks, or from what
//! the `filch` command prints.

#![cfg(target_os = "linux")]

mod attached;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::thread;
use std::time::{Duration, Instant};

/// How long a test waits for something that must happen. Only a hang should ever reach it.
const PATIENCE: Duration = Duration::from_secs(60);

struct Service {
    process: Child,
    address: String,
    stderr: Receiver<String>,
    /// It accepts connections, and never answers.
    backend: TcpListener,
    /// Its `TMPDIR`.
    folder: tempfile::TempDir,
}

impl Service {
    fn start(variables: &[(&str, &str)]) -> Self {
        let backend = TcpListener::bind("127.0.0.1:0").unwrap();
        let folder = tempfile::tempdir().unwrap();
        let mut process = Command::new(env!("CARGO_BIN_EXE_planted"))
            .arg(format!("http://{}", backend.local_addr().unwrap()))
            .env("FILCH_DUMP_SIGNAL", "USR1")
            .env("TMPDIR", folder.path())
            .envs(variables.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdout = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines();
        let (printed, stderr) = channel();
        thread::spawn(move || lines.try_for_each(|line| printed.send(line.unwrap())));
        Self {
            process,
            address: stdout.next().unwrap().unwrap(),
            stderr,
            backend,
            folder,
        }
    }

    fn next_line(&self) -> String {
        self.stderr.recv_timeout(PATIENCE).expect("no report")
    }

    fn dump(&self) -> String {
        // SAFETY: it takes no pointers. The process is our child, and has not been waited for.
        let sent = unsafe { libc::kill(self.process.id() as _, libc::SIGUSR1) };
        assert_eq!(sent, 0);
        while !self.next_line().starts_with("filch: dump") {}
        let lines = std::iter::repeat_with(|| self.next_line() + "\n");
        lines.take_while(|line| line != "\n").collect()
    }

    /// The first entry of a dump to have all of `parts`: a cycle, or a group of tasks.
    fn entry_with(&self, parts: &[&str]) -> String {
        entry_with(parts, || self.dump())
    }
}

/// The same for the dumps that `take` gives.
fn entry_with(parts: &[&str], take: impl Fn() -> String) -> String {
    let start = Instant::now();
    loop {
        let dump = take();
        let has_all = |entry: &String| parts.iter().all(|part| entry.contains(part));
        if let Some(entry) = entries(&dump).into_iter().find(has_all) {
            println!("{dump}");
            return entry;
        }
        assert!(start.elapsed() < PATIENCE, "no {parts:?} in:\n{dump}");
        thread::sleep(Duration::from_millis(20));
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn entries(dump: &str) -> Vec<String> {
    let (mut entries, mut is_in_cycles) = (Vec::<String>::new(), true);
    for line in dump.split_inclusive('\n') {
        is_in_cycles &= !line.starts_with(char::is_numeric);
        match line.starts_with(if is_in_cycles { " " } else { "   " }) {
            true => entries.last_mut().unwrap().push_str(line),
            false => entries.push(line.to_owned()),
        }
    }
    entries
}

/// Sends a request. Dropping the connection cancels its handler.
fn request(address: &str, path: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let request = format!("GET {path} HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

/// The file and number of the service's line that ends with this comment.
fn line(comment: &str) -> String {
    let mut source = include_str!("../../src/main.rs").lines();
    let place = source.position(|line| line.ends_with(&format!("// {comment}")));
    format!("tests/interop/planted/src/main.rs:{}", place.unwrap() + 1)
}

/// How a cycle through a request's handler begins. The client can end it by hanging up.
const IN_A_HANDLER: &str = "possible deadlock (a member also waits for something else";

/// Asserts that a line of `report` names those lines of the service, in that order.
#[track_caller]
fn assert_names(report: &str, comments: [&str; 2]) {
    let [first, second] = comments.map(|comment| line(comment) + ":");
    let names =
        |text: &str| (text.split_once(&first)).is_some_and(|(_, rest)| rest.contains(&second));
    assert!(report.lines().any(names), "no {comments:?} in:\n{report}");
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn two_locks_taken_in_two_orders() {
    let service = Service::start(&[]);
    let _requests = ["/sell", "/refund"].map(|path| request(&service.address, path));
    let cycle = service.entry_with(&["deadlock"]);
    assert!(cycle.starts_with(IN_A_HANDLER), "{cycle}");
    assert_names(&cycle, ["sell wants", "refund takes"]);
    assert_names(&cycle, ["refund wants", "sell takes"]);
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn a_lock_held_across_a_join() {
    let service = Service::start(&[]);
    let _request = request(&service.address, "/refresh");
    let cycle = service.entry_with(&["deadlock"]);
    assert!(cycle.starts_with(IN_A_HANDLER), "{cycle}");
    assert_names(&cycle, ["reload wants", "refresh takes"]);
    assert!(
        cycle.contains(&format!("a join at {}:", line("refresh joins"))),
        "{cycle}"
    );
    assert!(
        cycle.contains(&format!("spawned at {}:", line("refresh spawns"))),
        "{cycle}"
    );
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn a_backend_that_never_answers() {
    let service = Service::start(&[]);
    let _request = request(&service.address, "/quote");
    let backend = service.backend.local_addr().unwrap();
    service.entry_with(&[&format!("to read: {backend} ")]);
    let [inner, outer] = ["ask sends", "quote asks"].map(|comment| line(comment) + "\n");
    let handler = service.entry_with(&[&inner, &outer, "reqwest"]);
    assert!(handler.find(&inner) < handler.find(&outer), "{handler}");
    assert!(!handler.contains("/crates/"), "{handler}");
    assert!(
        handler.contains(" more in ") && handler.contains("... as above"),
        "{handler}"
    );
    assert!(handler.lines().count() < 30, "{handler}");
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn a_blocking_call() {
    let service = Service::start(&[("FILCH_STALL_MS", "50"), ("FILCH_STALL_STACKS", "1")]);
    let _request = request(&service.address, "/thumbnail");
    let mut frames =
        std::iter::repeat_with(|| service.next_line()).inspect(|line| println!("{line}"));
    frames.find(|frame| frame.ends_with(&line("resize blocks")));
    let caller = frames.next().unwrap();
    assert!(caller.ends_with(&line("thumbnail resizes")), "{caller}");
    service.entry_with(&["axum", "(1 running)"]);
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn a_full_channel_that_nobody_reads() {
    let service = Service::start(&[]);
    let _request = request(&service.address, "/login");
    let sends = line("login sends");
    service.entry_with(&[
        &format!("a full mpsc channel at {sends}:"),
        &format!("{sends}\n"),
    ]);
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn a_healthy_service_under_load_never_shows_a_deadlock() {
    let service = Service::start(&[]);
    let mut contended = 0;
    under_load(&service, || {
        let dump = service.dump();
        assert!(!dump.contains("deadlock"), "{dump}");
        contended += usize::from(dump.contains("held by task"));
        contended < 300
    });
}

/// Has eight clients ask for the healthy route until `step` returns false.
fn under_load(service: &Service, mut step: impl FnMut() -> bool) {
    let (address, start) = (&service.address, Instant::now());
    thread::scope(|scope| {
        // Each client goes on for as long as its sender is there.
        let _running = [(); 8].map(|()| {
            let (running, stop) = channel::<()>();
            scope.spawn(move || {
                while stop.try_recv() == Err(TryRecvError::Empty) {
                    let mut response = String::new();
                    request(address, "/healthy")
                        .read_to_string(&mut response)
                        .unwrap();
                    assert!(response.ends_with("pong"), "{response}");
                }
            });
            running
        });
        while step() {
            assert!(
                start.elapsed() < 5 * PATIENCE,
                "too few dumps have met a lock that was waited for"
            );
        }
    });
}
