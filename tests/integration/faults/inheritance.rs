//! The process starts with signals blocked or ignored, or is the child of a fork.

use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{fs, mem, ptr};

use filch::io::{AsyncReadExt, AsyncWriteExt};
use filch::process::Command;
use filch::signal::unix::{SignalKind, signal};
use futures::FutureExt;

use super::refusals::refuse;
use super::{Limit, holdings};
use crate::processes::{cat, exists};
use crate::support::{eventually, in_child_process, in_prepared_child_process, runtime};

/// Runs `body` in a process of which every thread blocks `number`.
pub(super) fn with_blocked(number: libc::c_int, body: impl FnOnce()) {
    let block = move || {
        // SAFETY: all zeroes is a valid set, and the old mask may be null.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigaddset(&mut set, number);
            libc::sigprocmask(libc::SIG_BLOCK, &set, ptr::null_mut());
        }
        Ok(())
    };
    let prepare = |command: &mut std::process::Command| {
        // SAFETY: both calls are safe in a signal handler.
        unsafe { std::os::unix::process::CommandExt::pre_exec(command, block) };
    };
    in_prepared_child_process(prepare, body);
}

/// How many threads are not asleep, including this one.
fn threads_awake() -> usize {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let stats = tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("stat")).ok());
    stats.filter(|stat| !stat.contains(") S ")).count()
}

/// Runs `body` in a fork of this process, and fails if it does or hangs.
pub(super) fn in_fork(body: impl FnOnce()) {
    // A thread that is just starting holds a lock of the standard library's, which the fork's threads would need.
    eventually(|| threads_awake() == 1);
    // SAFETY: the C library's allocator survives a fork, and no other thread is doing anything.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(50);
            libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into());
        }
        let mut status = 0;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        assert_eq!(status, 0, "the forked child failed");
    }
}

pub(super) fn signal_this_process(kind: SignalKind) {
    // SAFETY: the calls take no pointer.
    assert_eq!(unsafe { libc::kill(libc::getpid(), kind.into()) }, 0);
}

fn caught_signals() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("SigCgt"));
    line.unwrap().to_owned()
}

/// Awaits one child and drops another, each while it is still running.
fn await_and_reap_children() {
    runtime(1).block_on(async {
        let mut child = cat(false);
        let stdin = child.stdin.take();
        assert!(child.wait().now_or_never().is_none());
        drop(stdin);
        assert!(child.wait().await.unwrap().success());

        let mut child = cat(false);
        let (id, stdin) = (child.id().unwrap(), child.stdin.take());
        drop((child, stdin));
        eventually(|| !exists(id));
    });
}

/// Has many tasks await a child each, and ends the children one by one. Returns the polls per task.
fn polls_per_child(count: usize) -> usize {
    let (runtime, polls) = (runtime(2), Arc::new(AtomicUsize::new(0)));
    let start = |_| {
        let mut child = Command::new("sleep")
            .arg("100")
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let (id, polls) = (child.id().unwrap(), polls.clone());
        let task = runtime.spawn(async move {
            let mut wait = pin!(child.wait());
            poll_fn(|cx| {
                let poll = wait.as_mut().poll(cx);
                polls.fetch_add(1, SeqCst);
                poll
            })
            .await
        });
        (id, task)
    };
    let children: Vec<_> = (0..count).map(start).collect();
    eventually(|| polls.load(SeqCst) >= count);
    for (id, task) in children {
        // SAFETY: the call takes no pointer. The child has not been reaped, so the id is still its.
        unsafe { libc::kill(id as libc::pid_t, libc::SIGKILL) };
        assert!(!task.join().unwrap().unwrap().success());
    }
    polls.load(SeqCst).div_ceil(count)
}

#[test]
fn children_need_no_signal_and_leave_nothing_behind() {
    with_blocked(libc::SIGCHLD, || {
        let before = (holdings(), caught_signals());
        await_and_reap_children();
        eventually(|| holdings() == before.0);
        assert_eq!(caught_signals(), before.1);
    });
}

#[test]
fn without_pidfds_children_are_heard_through_a_mask() {
    with_blocked(libc::SIGCHLD, || {
        refuse(libc::SYS_pidfd_open, libc::ENOSYS);
        await_and_reap_children();
    });
}

#[test]
fn a_status_is_kept_although_the_process_ignores_sigchld() {
    in_child_process(&[], || {
        // SAFETY: ignoring a signal runs no code.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        await_and_reap_children();
    });
}

#[test]
fn an_exit_wakes_only_its_own_waiter() {
    in_child_process(&[], || assert_eq!(polls_per_child(100), 2));
}

#[test]
fn without_pidfds_an_exit_wakes_only_its_own_waiter() {
    in_child_process(&[], || {
        refuse(libc::SYS_pidfd_open, libc::EPERM);
        assert_eq!(polls_per_child(100), 2);
    });
}

#[test]
fn waiting_for_children_leaves_the_last_descriptors_to_the_program() {
    in_child_process(&[], || {
        let _limit = Limit::new(libc::RLIMIT_NOFILE, 64);
        runtime(1).block_on(async {
            let mut sleep = Command::new("sleep");
            sleep.arg("100").stdin(Stdio::null()).kill_on_drop(true);
            let mut children = Vec::new();
            for _ in 0..100 {
                let mut child = sleep.spawn().unwrap();
                let wait = filch::task::coop::unconstrained(child.wait());
                assert!(wait.now_or_never().is_none());
                children.push(child);
            }
            for child in &mut children {
                child.kill().await.unwrap();
            }
        });
    });
}

#[test]
fn a_signal_is_heard_through_a_mask() {
    with_blocked(libc::SIGTERM, || {
        let mut requests = signal(SignalKind::terminate()).unwrap();
        signal_this_process(SignalKind::terminate());
        assert_eq!(runtime(1).block_on(requests.recv()), Some(()));
    });
}

#[test]
fn children_can_be_awaited_after_a_fork() {
    in_child_process(&[], || {
        await_and_reap_children();
        // A dropped child is still running when the process forks.
        let _stdin = runtime(1).block_on(async { cat(false).stdin.take() });
        in_fork(await_and_reap_children);
    });
}

#[test]
fn without_pidfds_children_can_be_awaited_after_a_fork() {
    in_child_process(&[], || {
        refuse(libc::SYS_pidfd_open, libc::ENOSYS);
        await_and_reap_children();
        in_fork(await_and_reap_children);
    });
}

#[test]
fn old_and_new_streams_hear_signals_after_a_fork() {
    in_child_process(&[], || {
        let kind = SignalKind::hangup();
        let mut old = signal(kind).unwrap();
        in_fork(|| {
            let runtime = runtime(1);
            // SAFETY: the call takes no pointer. It returns once the handler has run.
            unsafe { libc::raise(kind.into()) };
            assert_eq!(old.recv().now_or_never(), Some(Some(())));
            let mut new = signal(kind).unwrap();
            runtime.block_on(async {
                let send = async { signal_this_process(kind) };
                futures::join!(old.recv(), new.recv(), send);
            });
        });
        assert_eq!(old.recv().now_or_never(), None);
    });
}

#[test]
fn the_standard_streams_work_after_a_fork() {
    in_child_process(&[], || {
        let ((stdin, mut input), (mut output, stdout)) = (io::pipe().unwrap(), io::pipe().unwrap());
        for (end, number) in [(stdin.as_raw_fd(), 0), (stdout.as_raw_fd(), 1)] {
            // SAFETY: both descriptors are open.
            assert_eq!(unsafe { libc::dup2(end, number) }, number);
        }
        let (mut stdin, mut stdout) = (filch::io::stdin(), filch::io::stdout());
        let mut echo = |byte| {
            input.write_all(&[byte]).unwrap();
            runtime(1).block_on(async {
                stdout.write_u8(stdin.read_u8().await?).await?;
                stdout.flush().await
            })
        };
        echo(1).unwrap();
        in_fork(|| echo(2).unwrap());
        echo(3).unwrap();
        let mut echoed = [0; 3];
        output.read_exact(&mut echoed).unwrap();
        assert_eq!(echoed, [1, 2, 3]);
    });
}

#[test]
fn the_default_runtime_starts_afresh_after_a_fork() {
    // The child's threads reuse the stacks of workers that were asleep.
    in_child_process(&[("FILCH_WORKER_THREADS", "4")], || {
        let use_it = || {
            filch::spawn(filch::time::sleep(std::time::Duration::from_millis(1)))
                .join()
                .unwrap()
        };
        use_it();
        let metrics = filch::runtime::Handle::current().metrics();
        // A fork is safe only while no other thread holds a lock.
        crate::support::await_parked_workers(&metrics);
        (0..30).for_each(|_| in_fork(use_it));
        use_it();
    });
}
