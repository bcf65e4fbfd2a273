//! What each subcommand shows.

use std::future::pending;
use std::time::Duration;

use filch::task::{self, yield_now};
use filch_diagnose::attach::frame::{Frame, LineRow};
use serde_json::Value;

use super::{Program, assert_has, await_first_polls, eventually, filch, printed, runtime};

const HOUR: Duration = Duration::from_secs(3600);

/// The words of the row that has the task called `name`.
fn row<'a>(frame: &'a str, name: &str) -> Vec<&'a str> {
    let row = frame.lines().find(|row| row.contains(&format!("{name:?}")));
    row.unwrap_or_else(|| panic!("no {name} in:\n{frame}"))
        .split_whitespace()
        .collect()
}

fn named(name: &'static str) -> task::Builder {
    task::Builder::new().name(name)
}

async fn spin() {
    loop {
        yield_now().await;
    }
}

/// The line with the task `name`, in a frame of `millis`.
fn measure(program: &Program, millis: u32, name: &str) -> (Frame, LineRow) {
    use std::io::{Read, Write};
    let (mut stream, mut answer) = (
        std::os::unix::net::UnixStream::connect(program.socket()).unwrap(),
        String::new(),
    );
    stream
        .write_all(format!("frame {millis}\n").as_bytes())
        .unwrap();
    stream.read_to_string(&mut answer).unwrap();
    let json = answer
        .split_once("\nok\n")
        .unwrap()
        .1
        .trim_end_matches('\0');
    let frame = json.parse::<nojson::Json<Frame>>().unwrap().0;
    let line = frame
        .lines
        .iter()
        .find(|line| line.label == format!("{name:?}"))
        .expect(json)
        .clone();
    (frame, line)
}

#[test]
fn ps_lists_the_process_with_its_runtimes_and_tasks() {
    let program = Program::start(|| {
        let runtimes = [runtime(), runtime()];
        (0..3).for_each(|_| drop(runtimes[1].spawn(pending::<()>())));
        runtimes
    });
    let listed = printed(filch(&program.folder, &["ps"]));
    let words = Vec::from_iter(listed.lines().nth(1).unwrap().split_whitespace());
    assert_eq!(words[..4], [&program.pid(), "2", "4", "3"]);
    assert_eq!(program.show("dump", &["--json"]).lines().count(), 2);
}

#[test]
fn top_sorts_filters_and_sums_waits_by_line_and_by_peer() {
    let program = Program::start(|| {
        let (runtime, backend) = (
            runtime(),
            std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
        );
        let (entered, address) = (runtime.enter(), backend.local_addr().unwrap());
        (0..100).for_each(|_| drop(named("sleeper").spawn(filch::time::sleep(HOUR))));
        named("hog").spawn(spin());
        for _ in 0..3 {
            named("client").spawn(async move {
                filch::net::TcpStream::connect(address)
                    .await?
                    .peek(&mut [0])
                    .await
            });
        }
        drop(entered);
        await_first_polls(&runtime);
        eventually(|| {
            let dump = runtime.dump();
            let waits = dump.tasks().iter().flat_map(|task| task.waits());
            let waits = Vec::from_iter(waits.map(ToString::to_string));
            let count = |what| waits.iter().filter(|wait| wait.contains(what)).count();
            (count("a timer"), count("to read")) == (100, 3)
        });
        (runtime, backend)
    });
    let first = |frame: &str| {
        frame
            .lines()
            .skip_while(|line| !line.contains("POLL/S"))
            .nth(1)
            .unwrap()
            .to_owned()
    };
    let frame = program.show("top", &["--once"]);
    assert_has(&first(&frame), "\"hog\"");
    let sleeper = row(&frame, "sleeper");
    assert_eq!(
        [sleeper[2], sleeper[3], sleeper[5], sleeper[9]],
        ["100", "-", "-", "timer"]
    );
    let has_wait = |tasks, what| {
        frame
            .lines()
            .any(|line| line.contains(what) && line.split_whitespace().nth(1) == Some(tasks))
    };
    assert!(
        has_wait("100", "a timer") && has_wait("3.0", "127.0.0.1:"),
        "{frame}"
    );

    assert_has(
        &first(&program.show("top", &["--once", "--sort", "Tasks"])),
        "\"sleeper\"",
    );
    let filtered = program.show("top", &["--filter", "CLIENT"]);
    assert!(
        first(&filtered).contains("\"client\"") && !filtered.contains("hog"),
        "{filtered}"
    );
}

#[test]
fn polls_are_counted_and_timed_whether_they_are_tiny_compute_or_sleep() {
    const POLL: Duration = Duration::from_millis(20);
    let program = Program::start(|| {
        let runtime = filch::runtime::Builder::new()
            .worker_threads(1)
            .build()
            .unwrap();
        let sleepy = async {
            loop {
                std::thread::sleep(POLL);
                yield_now().await;
            }
        };
        named("sleepy").spawn_on(sleepy, runtime.handle());
        let ticks = async {
            loop {
                for _ in 0..10_000 {
                    yield_now().await;
                }
                task::spawn_blocking(|| {}).await.unwrap();
            }
        };
        let other = super::runtime();
        named("tiny").spawn_on(ticks, other.handle());
        await_first_polls(&runtime);
        await_first_polls(&other);
        (runtime, other)
    });
    let (frame, sleepy) = measure(&program, 2000, "sleepy");
    assert!(
        sleepy.polls > 0 && sleepy.polls as f64 <= frame.seconds / POLL.as_secs_f64() + 1.0,
        "{sleepy:?}"
    );
    assert!(
        sleepy.longest_poll > 0.9 * POLL.as_secs_f64() && sleepy.delay.is_some(),
        "{sleepy:?}"
    );
    assert!(
        !cfg!(target_os = "linux") || sleepy.cpu < frame.seconds / 4.0,
        "{sleepy:?}"
    );

    // Most of the tiny polls are not sampled, but all are counted: there are 10,001 to each job.
    let line = |is_it: fn(&LineRow) -> bool| {
        frame
            .lines
            .iter()
            .filter(|line| is_it(line))
            .map(|line| line.polls)
            .sum::<u64>()
    };
    let (tiny, jobs) = (
        line(|line| line.label == "\"tiny\""),
        line(|line| !line.label.starts_with('"')),
    );
    assert!(
        tiny > 0 && tiny.abs_diff(jobs * 10_001) < 2 * 10_001,
        "{tiny} polls for {jobs} jobs"
    );
}

#[test]
fn it_answers_while_every_worker_is_stuck_and_shows_a_deadlock() {
    static LOCK: filch::sync::Mutex<()> = filch::sync::Mutex::const_new(());
    let program = Program::start(|| {
        let runtime = runtime();
        runtime.spawn(async { drop((LOCK.lock().await, LOCK.lock().await)) });
        eventually(|| runtime.dump().deadlocks().len() == 1);
        let stuck = std::sync::Arc::new(std::sync::Barrier::new(3));
        for stuck in [stuck.clone(), stuck.clone()] {
            named("stuck").spawn_on(
                async move { (stuck.wait(), std::thread::sleep(HOUR)) },
                runtime.handle(),
            );
        }
        stuck.wait();
        runtime.spawn(async {});
        runtime
    });
    let frame = program.show("top", &["--once"]);
    assert_eq!(frame.matches("[stuck ").count(), 2, "{frame}");
    assert_has(&frame, "1 not started");
    assert_has(&frame, "\ndeadlock:\n");
    assert_eq!(row(&frame, "stuck").last(), Some(&"running"));
    assert!(measure(&program, 0, "stuck").1.longest_poll >= 1.0);
    assert_has(&program.show("dump", &[]), "2 tasks (2 running)");
}

#[test]
fn one_frame_shows_a_leak_beside_so_many_tasks_that_it_counts_them_only_once() {
    let program = Program::start(|| {
        let runtime = runtime();
        (0..20_000).for_each(|_| drop(runtime.spawn(std::future::pending::<()>())));
        runtime.spawn(async {
            loop {
                named("leaked").spawn(std::future::pending::<()>());
                filch::time::sleep(Duration::from_millis(1)).await;
            }
        });
        eventually(|| (runtime.dump().tasks().iter()).any(|task| task.name() == Some("leaked")));
        runtime
    });
    let frame = program.show("top", &["--once"]);
    assert!(row(&frame, "leaked")[3].starts_with('+'), "{frame}");
}

#[test]
fn names_stay_text() {
    const NAME: &str = "a\n\u{1b}[2J\u{9b}\"}";
    let program = Program::start(|| {
        let runtime = filch::runtime::Builder::new().name(NAME).build().unwrap();
        named(NAME).spawn_on(spin(), runtime.handle());
        await_first_polls(&runtime);
        runtime
    });
    let file = program.folder.path().join("trace.json");
    program.show(
        "trace",
        &["--seconds", "0.05", "--output", file.to_str().unwrap()],
    );
    let (json, trace) = (
        program.show("dump", &["--json"]),
        std::fs::read_to_string(file).unwrap(),
    );
    for text in [
        &program.show("top", &["--once"]),
        &program.show("dump", &[]),
        &json,
        &trace,
    ] {
        assert!(
            text.contains("[2J") && !text.replace('\n', "").contains(char::is_control),
            "{text:?}"
        );
    }
    assert_eq!(
        serde_json::from_str::<Value>(&json).unwrap()["tasks"][0]["name"],
        NAME
    );
}

#[test]
fn a_trace_has_each_runtime_and_only_its_own_seconds() {
    let program = Program::start(|| {
        let runtimes = [
            runtime(),
            filch::runtime::Builder::new()
                .record_timeline(1 << 20)
                .build()
                .unwrap(),
        ];
        for runtime in &runtimes {
            named("before")
                .spawn_on(async {}, runtime.handle())
                .join()
                .unwrap();
            let ticks = async {
                loop {
                    filch::time::sleep(Duration::from_millis(5)).await;
                }
            };
            named("ticker").spawn_on(ticks, runtime.handle());
        }
        assert!(runtimes[0].handle().write_timeline(Vec::new()).is_err());
        runtimes
    });
    let file = program.folder.path().join("trace.json");
    for _ in 0..2 {
        let start = std::time::Instant::now();
        program.show(
            "trace",
            &["--seconds", "0.5", "--output", file.to_str().unwrap()],
        );
        let (micros, trace) = (
            start.elapsed().as_micros() as f64,
            std::fs::read(&file).unwrap(),
        );
        let trace: Value = serde_json::from_slice(&trace).unwrap();
        let polls = Vec::from_iter(
            trace["traceEvents"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|event| event["cat"] == "poll"),
        );
        assert!(
            polls
                .iter()
                .all(|poll| poll["name"] == "ticker" && poll["ts"].as_f64() < Some(micros))
        );
        for process in [1, 2] {
            assert!(
                polls
                    .iter()
                    .any(|poll| poll["pid"] == process && poll["args"]["ready_us"].is_number())
            );
        }
    }
}

#[test]
fn one_long_poll_among_very_many_short_ones_shows_and_is_counted_once() {
    const LONG: Duration = Duration::from_millis(15);
    fn compute(time: Duration) {
        let start = std::time::Instant::now();
        while start.elapsed() < time {}
    }
    let program = Program::start(|| {
        let runtime = runtime();
        let busy = async {
            for poll in 1_u64.. {
                compute(Duration::from_micros(5));
                // It is too short for the looks at the threads to find.
                if poll.is_multiple_of(4000) {
                    std::thread::sleep(LONG);
                }
                yield_now().await;
            }
        };
        named("busy").spawn_on(busy, runtime.handle());
        await_first_polls(&runtime);
        runtime
    });
    let mut frames = 0;
    eventually(|| {
        let (frame, busy) = measure(&program, 500, "busy");
        assert!(busy.cpu <= frame.seconds, "{busy:?}");
        // With so many polls, a long one began and ended in the frame.
        if busy.polls > 2 * 4000 {
            assert!(busy.longest_poll > 0.9 * LONG.as_secs_f64(), "{busy:?}");
            assert!(busy.delay.is_some(), "{busy:?}");
            frames += 1;
        }
        frames == 3
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_fork_during_a_frame_holds_up_no_client_and_the_child_can_be_watched() {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::os::unix::net::UnixStream;

    fn live_as_child() -> ! {
        let runtime = runtime();
        named("child").spawn_on(spin(), runtime.handle());
        await_first_polls(&runtime);
        let (pid, folder) = (std::process::id(), std::env::temp_dir());
        std::fs::write(folder.join("child"), format!("{pid}\n")).unwrap();
        // SAFETY: the buffer has the one byte. Std's lock of stdin is held by a thread of the parent.
        unsafe {
            libc::read(0, [0_u8].as_mut_ptr().cast(), 1);
            libc::_exit(0)
        }
    }
    let mut program = Program::start(|| {
        std::thread::spawn(|| {
            eventually(|| std::env::temp_dir().join("fork").exists());
            // SAFETY: the child uses only the allocator and a runtime of its own.
            if unsafe { libc::fork() } == 0 {
                live_as_child();
            }
        });
        runtime()
    });
    let mut stream = BufReader::new(UnixStream::connect(program.socket()).unwrap());
    (stream.get_ref().set_read_timeout(Some(super::PATIENCE))).unwrap();
    stream.get_mut().write_all(b"frame 2000\n").unwrap();
    assert!((&mut stream).lines().any(|line| line.unwrap() == "ok"));
    std::thread::sleep(Duration::from_millis(200));
    std::fs::write(program.folder.path().join("fork"), "").unwrap();
    stream.read_to_end(&mut Vec::new()).unwrap();

    let mut child = String::new();
    eventually(|| {
        child = std::fs::read_to_string(program.folder.path().join("child")).unwrap_or_default();
        child.ends_with('\n')
    });
    let frame = printed(filch(&program.folder, &["top", child.trim(), "--once"]));
    assert_ne!(row(&frame, "child")[5], "-", "{frame}");

    // The child lives until its stdin closes.
    let _stdin = program.child.stdin.take();
    program.child.kill().unwrap();
    program.child.wait().unwrap();
    assert!(UnixStream::connect(program.socket()).is_err());
}
