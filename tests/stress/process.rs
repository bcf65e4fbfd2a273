//! Steps that start child processes, and that signal this one.

use std::mem::MaybeUninit;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use filch::process::Command;
use filch::signal::unix::{SignalKind, signal};
use futures::FutureExt;

use crate::io::{descriptors, transfer};
use crate::ledger::{Kind, probe};
use crate::program::Program;

const SIGNALS: [SignalKind; 2] = [SignalKind::user_defined1(), SignalKind::user_defined2()];

/// Starting a child takes about as long as this many tasks.
const FUEL_PER_CHILD: usize = 50;

/// Starts a child that copies its input. It is talked to and awaited, killed, or dropped.
pub(crate) async fn child(program: &mut Program, fuel: usize) -> Option<()> {
    if program.rng.usize(..FUEL_PER_CHILD) >= fuel {
        return None;
    }
    let (permit, round) = (descriptors(program)?, program.round.clone());
    let mut cat = Command::new("cat");
    cat.stdin(Stdio::piped()).stdout(Stdio::piped());
    let fate = program.rng.u8(..5);
    let mut child = round.unless_closing(cat.kill_on_drop(fate == 0).spawn())?;
    let (input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    if program.rng.bool() {
        assert!(child.wait().now_or_never().is_none(), "a child ended early");
    }
    match fate {
        0 | 1 => drop(child),
        2 => {
            child.kill().await.unwrap();
            assert_eq!(child.wait().await.unwrap().signal(), Some(libc::SIGKILL));
        }
        _ => {
            let exit = filch::spawn(probe(Kind::Future, async move { child.wait().await }));
            transfer(program, fuel, output, input, permit).await?;
            assert!(round.output(exit.await)?.unwrap().success());
        }
    }
    Some(())
}

/// Sends signals to this process, each of which two tasks must hear.
pub(crate) async fn signals(program: &mut Program, fuel: usize) -> Option<()> {
    for _ in 0..program.up_to(fuel.min(20)) {
        let kind = program.rng.choice(SIGNALS).unwrap();
        let [mut ours, mut theirs] = [(); 2].map(|()| signal(kind).unwrap());
        let other = filch::spawn(probe(Kind::Future, async move { theirs.recv().await }));
        // SAFETY: the calls take no pointer, and the signal has a handler.
        unsafe {
            // ThreadSanitizer holds a signal back if it reaches a thread that is asleep.
            match cfg!(filch_sanitize) || program.rng.bool() {
                true => libc::raise(kind.into()),
                false => libc::kill(libc::getpid(), kind.into()),
            };
        }
        assert_eq!(ours.recv().await, Some(()));
        assert_eq!(program.round.output(other.await)?, Some(()));
    }
    Some(())
}

/// Opens the sockets that carry signals, which stay.
pub(crate) fn catch_signals() {
    let default_runtime = filch::runtime::Handle::current();
    let _entered = default_runtime.enter();
    for kind in SIGNALS {
        drop(signal(kind).unwrap());
    }
}

/// Whether any child is running or unreaped. A sanitizer's symbolizer would count, so there it is
/// never so.
pub(crate) fn has_children() -> bool {
    let (mut info, options) = (
        MaybeUninit::zeroed(),
        libc::WEXITED | libc::WNOHANG | libc::WNOWAIT,
    );
    // SAFETY: the pointer is to a live `siginfo_t`.
    !cfg!(filch_sanitize)
        && unsafe { libc::waitid(libc::P_ALL, 0, info.as_mut_ptr(), options) } == 0
}
