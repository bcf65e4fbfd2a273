//! The `tour`, `counter`, `diagnose` and `race` examples, built by cargo and run to their end.

use std::process::Command;

use super::assert_contains;
use crate::support::finishes;

#[test]
#[cfg(unix)]
fn tour_counts_what_it_can_read_and_names_the_rest() {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    for name in ["deep/er", "target", ".git"] {
        fs::create_dir_all(path(name)).unwrap();
    }
    fs::write(path("a.txt"), "one\ntwo\n").unwrap();
    fs::write(path("deep/er/b.rs"), [b'\n', 0xff].repeat(50_000)).unwrap();
    for name in ["target/CACHEDIR.TAG", ".git/HEAD"] {
        fs::write(path(name), "not counted\n").unwrap();
    }
    symlink(folder.path(), path("deep/loop")).unwrap();
    symlink("nowhere", path("dangling")).unwrap();
    std::os::unix::net::UnixListener::bind(path("socket")).unwrap();
    fs::write(path("secret"), "").unwrap();
    fs::set_permissions(path("secret"), fs::Permissions::from_mode(0o000)).unwrap();
    // The superuser reads it all the same.
    let is_denied = fs::read(path("secret")).is_err();

    let mut tour = example("tour");
    tour.current_dir(&folder).env("FILCH_WORKER_THREADS", "1");
    let (stdout, stderr) = run(tour, true);
    let files = 3 - usize::from(is_denied);
    assert_contains(
        &stdout,
        &format!("{files} files, 50002 lines and 100008 bytes"),
    );
    assert_contains(&stdout, "2 different extensions");
    assert_contains(
        &stdout,
        "on 1 thread(s); their outputs add up to 500000500000",
    );
    let mut left_out = vec!["target", ".git", "loop", "dangling", "socket"];
    left_out.extend(is_denied.then_some("secret"));
    assert_eq!(stderr.lines().count(), left_out.len(), "{stderr}");
    left_out
        .iter()
        .for_each(|name| assert_contains(&stderr, name));
}

#[cfg(unix)]
#[test]
fn tour_only_counts_most_of_what_it_leaves_out() {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..100 {
        std::os::unix::fs::symlink("nowhere", folder.path().join(number.to_string())).unwrap();
    }
    let mut tour = example("tour");
    tour.arg(folder.path());
    let (_, stderr) = run(tour, true);
    assert_eq!(stderr.lines().count(), 7, "{stderr}");
    assert_contains(stderr, "left out 94 more");
}

#[test]
fn tour_names_a_folder_that_it_cannot_list() {
    for not_a_folder in ["no such folder", "Cargo.toml"] {
        let mut tour = example("tour");
        tour.arg(not_a_folder);
        let (_, stderr) = run(tour, false);
        assert_contains(stderr, &format!("cannot list the folder {not_a_folder:?}"));
    }
}

#[test]
fn counter_is_ready_on_its_nth_poll() {
    let (stdout, _) = run(example("counter"), true);
    let numbers = stdout
        .split(' ')
        .filter_map(|word| word.parse::<u32>().ok());
    itertools::assert_equal(numbers, [3, 10, 23]);
}

#[test]
fn diagnose_finds_the_blocking_call_and_the_hung_task() {
    let (stdout, _) = run(example("diagnose"), true);
    let (stalls, dump) = stdout.split_once("shutdown hangs").unwrap();
    assert_contains(stalls, "\"thumbnail\", spawned at ");
    let logger = dump.lines().find(|line| line.contains("\"logger\""));
    assert_contains(logger.unwrap(), "diagnose.rs:");
}

#[test]
fn race_is_found_and_its_seed_replays() {
    let (found, _) = run(example("race"), true);
    assert_contains(&found, "the cache keeps the old price");
    let (_, command) = found.split_once("FILCH_SEED=").unwrap();
    let mut replay = example("race");
    replay.env("FILCH_SEED", command.split(' ').next().unwrap());
    assert_eq!(run(replay, true).0, found);
}

fn example(name: &str) -> Command {
    let build = crate::support::cargo_build().example(name);
    let build = if name == "race" {
        build.features("sim")
    } else {
        build
    };
    build.run().unwrap().command()
}

/// Its stdout and stderr.
fn run(mut command: Command, succeeds: bool) -> (String, String) {
    let output = finishes(move || command.output().unwrap());
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.success(), succeeds, "{stderr}");
    (stdout, stderr)
}
