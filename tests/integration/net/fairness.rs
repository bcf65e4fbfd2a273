//! Busy sockets and busy tasks do not keep others from their turn.

use std::io::{IoSlice, Write};
use std::sync::mpsc;
use std::time::Duration;

use filch::io::{AsyncReadExt, AsyncWriteExt};
use filch::net::TcpStream;
use filch::{task, time};

use super::{connection_to_std, run};
use crate::support::PATIENCE;

/// Repeats an operation that never waits, on the only worker, until a timer has woken another task.
macro_rules! lets_a_timer_fire {
    ($operation:expr) => {
        let timer = filch::spawn(time::sleep(Duration::from_millis(1)));
        while !timer.is_finished() {
            $operation;
        }
    };
}

#[test]
fn a_socket_that_is_always_ready_lets_others_run() {
    run(1, async {
        let (mut near, far) = connection_to_std()?;
        drop(far);
        near.readable().await?;
        lets_a_timer_fire!(assert_eq!(near.read(&mut [0]).await?, 0));
        lets_a_timer_fire!(assert_eq!(near.peek(&mut [0]).await?, 0));
        lets_a_timer_fire!(near.readable().await?);
        lets_a_timer_fire!(std::future::poll_fn(|cx| near.poll_write_ready(cx)).await?);
        lets_a_timer_fire!(near.shutdown().await?);
        Ok(())
    });
}

#[test]
fn a_socket_that_always_fails_lets_others_run() {
    run(1, async {
        let (mut near, _far) = connection_to_std()?;
        near.shutdown().await?;
        near.writable().await?;
        lets_a_timer_fire!(near.write(b"x").await.unwrap_err());
        lets_a_timer_fire!(
            near.write_vectored(&[IoSlice::new(b"x")])
                .await
                .unwrap_err()
        );

        let none: &[std::net::SocketAddr] = &[];
        lets_a_timer_fire!(TcpStream::connect(none).await.unwrap_err());
        let taken = near.local_addr()?;
        let socket = filch::net::UdpSocket::bind((taken.ip(), 0)).await?;
        lets_a_timer_fire!(socket.send(b"no peer").await.unwrap_err());
        let taken = socket.local_addr()?;
        lets_a_timer_fire!(filch::net::UdpSocket::bind(taken).await.unwrap_err());
        #[cfg(unix)]
        {
            let folder = tempfile::tempdir()?;
            let missing = folder.path().join("missing");
            lets_a_timer_fire!(filch::net::UnixStream::connect(&missing).await.unwrap_err());
        }
        Ok(())
    });
}

#[test]
fn a_socket_of_a_stopped_runtime_lets_others_run() {
    let (mut near, _far) = crate::support::runtime(1)
        .block_on(async { connection_to_std() })
        .unwrap();
    run(1, async move {
        lets_a_timer_fire!(near.read(&mut [0]).await.unwrap_err());
        lets_a_timer_fire!(near.readable().await.unwrap_err());
        Ok(())
    });
}

#[test]
fn a_ready_socket_is_served_between_the_long_polls_of_another_task() {
    run(1, async {
        let (mut near, mut far) = connection_to_std()?;
        let reader = filch::spawn(async move { near.read_u8().await });
        let compute = || std::thread::sleep(Duration::from_millis(5));
        // The worker paces its driver turns by the length of recent polls.
        for _ in 0..70 {
            compute();
            task::yield_now().await;
        }
        far.write_all(&[7])?;
        let mut turns = 0;
        while !reader.is_finished() {
            compute();
            task::yield_now().await;
            turns += 1;
        }
        assert!(turns <= 3, "the reader waited for {turns} turns");
        assert_eq!(reader.await??, 7);
        Ok(())
    });
}

#[test]
fn a_task_that_a_socket_woke_blocks_and_other_sockets_still_fire() {
    run(2, async {
        for _ in 0..20 {
            let (mut first, mut first_far) = connection_to_std()?;
            let (mut second, mut second_far) = connection_to_std()?;
            let (served, wait) = mpsc::channel();
            let blocker = filch::spawn(async move {
                first.read_u8().await.unwrap();
                second_far.write_all(&[2]).unwrap();
                wait.recv_timeout(PATIENCE)
            });
            filch::spawn(async move { served.send(second.read_u8().await.unwrap()) });
            time::sleep(Duration::from_millis(2)).await;
            first_far.write_all(&[1])?;
            assert_eq!(blocker.await?, Ok(2));
        }
        Ok(())
    });
}

/// More sockets than one driver turn reports become ready while the only worker is held.
#[cfg(target_os = "linux")]
#[test]
fn thousands_of_ready_sockets_are_served_oldest_first() {
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
    use std::sync::{Arc, Mutex};

    use super::must_wait;

    const SOCKETS: usize = 2000;
    crate::support::in_child_process(&[], || {
        super::limit_descriptors(4096);
        run(1, async {
            let order = Arc::new(Mutex::new(Vec::new()));
            let waiting = Arc::new(AtomicUsize::new(0));
            let stop = Arc::new(AtomicBool::new(false));
            let (mut senders, mut readers) = (Vec::new(), Vec::new());
            for index in 0..SOCKETS {
                let (near, far) = std::os::unix::net::UnixStream::pair()?;
                let mut near = filch::net::UnixStream::from_std(near)?;
                let (order, waiting, stop) = (order.clone(), waiting.clone(), stop.clone());
                senders.push(far);
                readers.push(filch::spawn(async move {
                    // This takes the socket's first event, which would otherwise hold its place.
                    near.writable().await.unwrap();
                    let mut read = Box::pin(near.read_u8());
                    assert!(must_wait(&mut read).await);
                    waiting.fetch_add(1, SeqCst);
                    read.await.unwrap();
                    order.lock().unwrap().push(index);
                    while index == 0 && !stop.load(SeqCst) {
                        task::yield_now().await;
                    }
                }));
            }
            while waiting.load(SeqCst) < SOCKETS {
                task::yield_now().await;
            }
            for sender in &mut senders {
                sender.write_all(&[0])?;
            }
            // The first reader stays busy, so the rest are found by a worker that is never idle.
            for reader in readers.drain(1..) {
                reader.await?;
            }
            stop.store(true, SeqCst);
            let order = order.lock().unwrap();
            assert!(order.iter().copied().eq(0..SOCKETS), "{order:?}");
            Ok(())
        });
    });
}
