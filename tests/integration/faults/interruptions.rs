//! Signals, or a stop of the whole process, interrupt the system calls of every thread.

use std::os::fd::OwnedFd;
use std::process::{self, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, io, mem, ptr, thread};

use filch::fs::File;
use filch::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use filch::net::{TcpListener, TcpStream};
use filch::process::Command;
use filch::{task, time};

use super::noise;
use crate::support::{in_child_process, runtime};

/// More than a pipe holds.
const LENGTH: usize = 200_000;

#[test]
fn signals_that_interrupt_every_thread_lose_nothing() {
    extern "C" fn handler(_: libc::c_int) {}

    in_child_process(&[], || {
        // SAFETY: all zeroes is a valid `sigaction`, and the handler does nothing. Without SA_RESTART,
        // every call that it interrupts fails.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = handler as *const () as usize;
            assert_eq!(libc::sigaction(libc::SIGUSR1, &action, ptr::null_mut()), 0);
        }
        work_despite(200, || {
            for thread in fs::read_dir("/proc/self/task").unwrap() {
                let name = thread.unwrap().file_name();
                let id: libc::pid_t = name.to_str().unwrap().parse().unwrap();
                // SAFETY: the call takes only numbers. It fails if the thread has ended.
                unsafe { libc::syscall(libc::SYS_tgkill, process::id(), id, libc::SIGUSR1) };
            }
            thread::sleep(Duration::from_micros(200));
        });
    });
}

#[test]
fn being_stopped_and_continued_loses_nothing() {
    in_child_process(&[], || {
        work_despite(10, || {
            let script = "kill -STOP $PPID; sleep 0.03; kill -CONT $PPID";
            let shell = process::Command::new("sh").args(["-c", script]).status();
            assert!(shell.unwrap().success());
        });
    });
}

/// Starts, uses and stops one runtime after another, until `disturb` has run at least `times` times.
fn work_despite(times: usize, disturb: impl Fn()) {
    let has_had_enough = AtomicBool::new(false);
    thread::scope(|scope| {
        let work = scope.spawn(|| {
            while !has_had_enough.load(SeqCst) {
                let runtime = runtime(2);
                let all = async { filch::try_join!(waits(), socket(), pipe(), child()) };
                runtime.spawn(all).join().unwrap().unwrap();
            }
        });
        for count in (1..).take_while(|_| !work.is_finished()) {
            disturb();
            has_had_enough.store(count >= times, SeqCst);
        }
    });
}

async fn waits() -> io::Result<()> {
    let (start, duration) = (Instant::now(), Duration::from_millis(3));
    time::sleep(duration).await;
    task::spawn_blocking(move || filch::block_on(time::sleep(duration))).await?;
    filch::block_on(time::sleep(duration));
    assert!(start.elapsed() >= 3 * duration, "a wait ended early");
    Ok(())
}

async fn socket() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let writer = TcpStream::connect(listener.local_addr()?).await?;
    transfer(listener.accept().await?.0, writer).await
}

/// As files, the ends of a pipe wait in system calls on the blocking pool.
async fn pipe() -> io::Result<()> {
    let as_file = |end: OwnedFd| File::from_std(end.into());
    let (reader, writer) = io::pipe()?;
    transfer(as_file(reader.into()), as_file(writer.into())).await
}

async fn child() -> io::Result<()> {
    let mut cat = Command::new("cat");
    let mut cat = cat.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    transfer(cat.stdout.take().unwrap(), cat.stdin.take().unwrap()).await?;
    assert!(cat.wait().await?.success());
    Ok(())
}

/// Pauses at both ends, so that each has to wait for the other.
async fn transfer(
    mut reader: impl AsyncRead + Unpin,
    mut writer: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let pause = || time::sleep(Duration::from_millis(2));
    let (sent, mut received) = (&noise(LENGTH), Vec::new());
    let write = async move {
        pause().await;
        writer.write_all(sent).await?;
        writer.flush().await
    };
    let read = async {
        received.push(reader.read_u8().await?);
        pause().await;
        reader.read_to_end(&mut received).await
    };
    filch::try_join!(write, read)?;
    assert!(received == *sent, "other bytes arrived than were sent");
    Ok(())
}
