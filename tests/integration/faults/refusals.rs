//! A system call is refused, as by an old kernel, a container's policy or a file system.

use std::io;
use std::sync::{Arc, Barrier};

use filch::fs::File;
use futures::FutureExt;

use crate::files::runtime_with_a_busy_pool;
use crate::support::{in_child_process, runtime, runtime_with_defaults};

/// Has `call` fail with `code` on this thread, and on those that it starts from here on.
pub(crate) fn refuse(call: libc::c_long, code: i32) {
    filter(call, libc::SECCOMP_RET_ERRNO | code as u32);
}

/// Has any of `calls` end the process, on the same threads.
pub(crate) fn kill_for(calls: &[libc::c_long]) {
    for &call in calls {
        filter(call, libc::SECCOMP_RET_KILL_PROCESS);
    }
}

/// The same for each `write` of exactly `length` bytes.
pub(super) fn refuse_writes_of_length(length: u32, code: i32) {
    /// Where a filter finds the low half of the third argument.
    const LENGTH: u32 = if cfg!(target_endian = "little") {
        32
    } else {
        36
    };

    let action = libc::SECCOMP_RET_ERRNO | code as u32;
    filter_if(libc::SYS_write, (LENGTH, length), action);
}

fn filter(call: libc::c_long, action: u32) {
    filter_if(call, (0, call as u32), action);
}

/// Takes `action` for `call` if the filter's input has `value` at `offset`.
fn filter_if(call: libc::c_long, (offset, value): (u32, u32), action: u32) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};

    let step = |code: u32, k, jf| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, call as u32, 3),
        step(BPF_LD | BPF_W | BPF_ABS, offset, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, value, 1),
        step(BPF_RET | BPF_K, action, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    // SAFETY: the one pointer is to a live program, which the kernel copies.
    unsafe {
        assert_eq!(
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64),
            0
        );
        let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, mode, &program), 0);
    }
}

fn code_of(outcome: io::Result<()>) -> Option<i32> {
    outcome.err().map(|error| error.raw_os_error().unwrap())
}

#[test]
fn a_sync_that_is_not_supported_leaves_the_file_working() {
    in_child_process(&[], || {
        // The last is what macOS calls ENOTSUP. The latest filter decides the code.
        for code in [libc::ENOTTY, libc::EOPNOTSUPP, libc::EINVAL, 45] {
            refuse(libc::SYS_fsync, code);
            runtime(1).block_on(async {
                let mut file = File::from_std(tempfile::tempfile().unwrap());
                assert_eq!(code_of(file.sync_all().await), Some(code));
                file.write_all(b"fine").await.unwrap();
                file.flush().await.unwrap();
                file.sync_data().await.unwrap();
            });
        }
    });
}

#[test]
fn a_sync_that_the_device_fails_is_a_loss() {
    in_child_process(&[], || {
        refuse(libc::SYS_fsync, libc::EIO);
        runtime(1).block_on(async {
            let mut file = File::from_std(tempfile::tempfile().unwrap());
            assert_eq!(code_of(file.sync_all().await), Some(libc::EIO));
            file.write_all(b"more").await.unwrap();
            assert_eq!(code_of(file.flush().await), Some(libc::EIO));
            assert_eq!(code_of(file.flush().await), None);
        });

        // The system would not repeat what a dropped call was told.
        let (runtime, release) = runtime_with_a_busy_pool();
        runtime.block_on(async {
            let file = File::from_std(tempfile::tempfile().unwrap());
            assert!(file.sync_all().now_or_never().is_none());
            drop(release);
            assert_eq!(code_of(file.sync_data().await), Some(libc::EIO));
            assert_eq!(code_of(file.sync_data().await), None);
        });
    });
}

#[test]
fn without_timerfd_timers_still_fire_and_a_stuck_workers_task_is_still_rescued() {
    in_child_process(&[], || {
        refuse(libc::SYS_timerfd_create, libc::ENOSYS);
        let task = async {
            let (start, nap) = (
                std::time::Instant::now(),
                std::time::Duration::from_millis(150),
            );
            filch::time::sleep(nap).await;
            assert!(start.elapsed() >= nap);
            let (ran, has_run) = std::sync::mpsc::channel();
            filch::spawn(async move { ran.send(()) });
            has_run.recv().unwrap();
        };
        runtime(3).spawn(task).join().unwrap();
    });
}

/// As systemd's `SystemCallFilter=~@resources` does.
#[test]
fn a_filter_that_kills_for_a_change_of_scheduling_is_not_set_off() {
    in_child_process(&[], || {
        kill_for(&[libc::SYS_sched_getattr, libc::SYS_sched_setattr]);
        // The third needs a standby thread, and so the sentinel at work.
        let (runtime, meeting) = (runtime_with_defaults(2), Arc::new(Barrier::new(3)));
        let meet = |meeting: Arc<Barrier>| runtime.spawn(async move { meeting.wait().is_leader() });
        let tasks = Vec::from_iter(vec![meeting; 3].into_iter().map(meet));
        let leaders = tasks
            .into_iter()
            .map(|task| usize::from(task.join().unwrap()));
        assert_eq!(leaders.sum::<usize>(), 1);
    });
}
