//! Each trouble is placed by its line from the output of the `filch` command alone.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Instant;

use super::{IN_A_HANDLER, PATIENCE, Service, assert_names, entry_with, line, request, under_load};

fn start() -> Service {
    // The build can take minutes, which must not count against a wait.
    command();
    Service::start(&[("FILCH_ATTACH", "1")])
}

fn command() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        let build = escargot::CargoBuild::new()
            .package("filch-cli")
            .bin("filch");
        build.run().unwrap().path().to_owned()
    })
}

impl Service {
    fn filch(&self, subcommand: &str, options: &[&str]) -> String {
        let mut filch = Command::new(command());
        filch
            .args([subcommand, &self.process.id().to_string()])
            .args(options);
        let output = filch.env("TMPDIR", self.folder.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The first entry of `filch dump` to have all of `parts`.
    fn dumped_with(&self, parts: &[&str]) -> String {
        let without_heading = || {
            self.filch("dump", &[])
                .split_once('\n')
                .unwrap()
                .1
                .to_owned()
        };
        entry_with(parts, without_heading)
    }

    /// The words of the first row under the column `title` of `filch top`, once it has all of `parts`.
    fn top_row(&self, sort: &str, title: &str, parts: &[&str]) -> Vec<String> {
        let start = Instant::now();
        loop {
            let frame = self.filch("top", &["--once", "--sort", sort]);
            let row = frame.lines().skip_while(|row| !row.contains(title)).nth(1);
            if let Some(row) = row.filter(|row| parts.iter().all(|part| row.contains(part))) {
                println!("{frame}");
                return row.split_whitespace().map(str::to_owned).collect();
            }
            assert!(
                start.elapsed() < PATIENCE,
                "no {parts:?} under {title} in:\n{frame}"
            );
        }
    }

    fn get(&self, path: &str) {
        request(&self.address, path)
            .read_to_end(&mut Vec::new())
            .unwrap();
    }
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn a_hog_of_short_polls() {
    let service = start();
    service.get("/reindex");
    let row = service.top_row("cpu", "POLL/S", &[&line("reindex spawns")]);
    assert!(
        row[4].ends_with(['k', 'M']) && row[5].ends_with('%'),
        "{row:?}"
    );
    service.dumped_with(&[&line("reindex spawns"), &(line("spin yields") + "\n")]);
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn a_leak() {
    let service = start();
    let (leaking, stop) = std::sync::mpsc::channel::<()>();
    let address = service.address.clone();
    let client = std::thread::spawn(move || {
        while stop.recv_timeout(PATIENCE / 6000) == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
        {
            request(&address, "/subscribe")
                .read_to_end(&mut Vec::new())
                .unwrap();
        }
    });
    // In a frame that has seen no growth, the line is first by its number of tasks alone.
    let row = service.top_row("growth", "GROW/S", &[&line("subscribe spawns"), " +"]);
    drop(leaking);
    client.join().unwrap();
    assert!(row[2].starts_with('+') && row[8] == "Notify", "{row:?}");
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn a_slow_dependency() {
    let service = start();
    let _requests = [(); 4].map(|()| request(&service.address, "/quote"));
    let backend = service.backend.local_addr().unwrap().to_string();
    let frames = std::iter::repeat_with(|| service.filch("top", &["--once", "--filter", &backend]));
    let has_all_four =
        |row: &str| row.contains(&backend) && row.split_whitespace().nth(1) == Some("4.0");
    assert!(frames.take(60).any(|frame| frame.lines().any(has_all_four)));
    service.dumped_with(&["4 tasks", &(line("quote asks") + "\n")]);
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn an_exhausted_pool() {
    let service = start();
    let _requests = [(); 5].map(|()| request(&service.address, "/checkout"));
    let acquires = line("checkout acquires");
    service.top_row("tasks", "WAITS FOR", &[&format!("permit 60% ({acquires})")]);
    let waiters = service.dumped_with(&["3 tasks", &format!("a Semaphore permit at {acquires}:")]);
    assert_names(&waiters, ["checkout acquires"; 2]);
    let holds = format!("others wait for what was taken at {acquires}:");
    service.dumped_with(&["2 tasks", &holds, &(line("checkout asks") + "\n")]);
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn a_cycle_through_channels() {
    let service = start();
    service.get("/replicate");
    let cycle = service.dumped_with(&["deadlock"]);
    assert_names(&cycle, ["forward sends", "replicate makes one"]);
    assert_names(&cycle, ["forward sends", "replicate makes other"]);
    assert!(service.filch("top", &["--once"]).contains(cycle.trim_end()));
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn an_abandoned_lock_future() {
    let service = start();
    let _request = request(&service.address, "/configure");
    let cycle = service.dumped_with(&[IN_A_HANDLER, "stopped polling"]);
    assert_names(&cycle, ["configure wants", "configure abandons"]);
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn a_hang_in_main() {
    let service = start();
    writeln!(service.process.stdin.as_ref().unwrap()).unwrap();
    let joins = line("main joins");
    service.dumped_with(&["1 block_on", &format!("a join at {joins}:")]);
    let frame = service.filch("top", &["--once", "--filter", "block_on"]);
    assert!(frame.contains(&format!("join ({joins})")), "{frame}");
}

#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn a_std_mutex_held_across_a_blocking_call() {
    let service = start();
    let _requests = [(); 3].map(|()| request(&service.address, "/receipt"));
    service.dumped_with(&[
        "1 task (1 running)",
        "sleep",
        &(line("receipt blocks") + "\n"),
    ]);
    service.dumped_with(&[
        "2 tasks (2 running)",
        "lock_contended",
        &(line("receipt locks") + "\n"),
    ]);
    assert!(service.filch("top", &["--once"]).contains("[stuck"));
}

/// It asks the socket itself for frames of no length. Each searches for cycles as a dump does, but takes no stacks.
#[test]
#[ignore = "needs the patched tree of `cargo xtask interop`"]
fn a_healthy_service_under_load_shows_no_deadlock_in_10_000_looks() {
    let service = start();
    let folder = std::fs::read_dir(service.folder.path())
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let (socket, mut contended) = (folder.join(format!("{}.sock", service.process.id())), 0);
    under_load(&service, || {
        let (mut stream, mut frame) = (UnixStream::connect(&socket).unwrap(), String::new());
        stream.write_all(b"frame 0\n").unwrap();
        stream.read_to_string(&mut frame).unwrap();
        assert!(
            frame.contains(r#""deadlocks":0,"possible_deadlocks":0,"#),
            "{frame}"
        );
        contended += usize::from(frame.contains("a Mutex lock"));
        contended < 10_000
    });
}
