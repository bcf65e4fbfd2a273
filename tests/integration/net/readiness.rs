//! Waiting for readiness and doing the operation oneself.

use std::io::{ErrorKind, Write};
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use filch::io::{self, AsyncWriteExt, Interest, Ready};
use filch::net::TcpListener;

use super::{ANY_PORT, connection, connection_to_std, must_wait, run};

#[test]
fn readiness_lasts_until_an_operation_would_block() {
    run(1, async {
        let (near, mut far) = connection_to_std()?;
        let both = Interest::READABLE | Interest::WRITABLE;
        assert_eq!(near.ready(both).await?, Ready::WRITABLE);
        let unready = near.try_io::<()>(Interest::READABLE, || unreachable!());
        assert_eq!(unready.unwrap_err().kind(), ErrorKind::WouldBlock);

        far.write_all(b"abc")?;
        assert_eq!(near.ready(Interest::READABLE).await?, Ready::READABLE);
        let mut received = Vec::with_capacity(8);
        assert_eq!(near.try_read_buf(&mut received)?, 3);
        assert_eq!(received, b"abc");
        assert!(!must_wait(near.readable()).await);
        let drained = near.try_read(&mut [0]).unwrap_err();
        assert_eq!(drained.kind(), ErrorKind::WouldBlock);
        assert!(must_wait(near.readable()).await);

        drop(far);
        let closed = near.ready(Interest::READABLE).await?;
        assert!(closed.is_read_closed() && closed.is_readable());
        assert_eq!(near.try_read(&mut [0])?, 0);
        Ok(())
    });
}

#[test]
fn a_full_stream_becomes_writable_when_the_peer_reads() {
    run(1, async {
        let (client, mut server) = connection().await?;
        let mut sent = 0;
        while let Ok(count) = client.try_write(&[0; 1 << 16]) {
            sent += count as u64;
        }
        assert!(must_wait(client.writable()).await);
        let reader = filch::spawn(async move { io::copy(&mut server, &mut io::sink()).await });
        client.writable().await?;
        drop(client);
        assert_eq!(reader.await??, sent);
        Ok(())
    });
}

#[test]
fn async_io_retries_an_operation_that_would_block() {
    run(1, async {
        let (near, mut far) = connection_to_std()?;
        far.write_all(b"a")?;
        let socket = socket2::SockRef::from(&near);
        let mut received = Vec::new();
        let two_bytes = near.async_io(Interest::READABLE, || {
            while received.len() < 2 {
                let mut byte = [0];
                std::io::Read::read_exact(&mut &*socket, &mut byte).inspect_err(|_| {
                    far.write_all(b"b").unwrap();
                })?;
                received.extend(byte);
            }
            Ok(())
        });
        two_bytes.await?;
        assert_eq!(received, b"ab");
        Ok(())
    });
}

#[test]
fn an_accepted_stream_is_written_without_waiting_for_an_event() {
    run(1, async {
        let (_client, mut server) = connection().await?;
        assert!(!must_wait(server.write_u8(1)).await);
        Ok(())
    });
}

#[test]
fn an_accepted_stream_is_read_without_waiting_for_an_event() {
    run(1, async {
        let listener = TcpListener::bind(ANY_PORT).await?;
        let mut client = std::net::TcpStream::connect(listener.local_addr()?)?;
        client.write_all(b"x")?;
        let (server, _) = listener.accept().await?;
        // This holds the only worker, so no event is delivered.
        let mut unseen = [std::mem::MaybeUninit::uninit()];
        crate::support::eventually(|| socket2::SockRef::from(&server).peek(&mut unseen).is_ok());
        assert_eq!(server.try_read(&mut [0; 2])?, 1);
        assert_eq!(
            server.try_read(&mut [0]).unwrap_err().kind(),
            ErrorKind::WouldBlock
        );
        Ok(())
    });
}

#[test]
fn waiting_for_readiness_is_free() {
    run(1, async {
        let (_client, server) = connection().await?;
        for _ in 0..1000 {
            assert!(futures::poll!(Box::pin(server.writable())).is_ready());
            assert!(futures::poll!(Box::pin(server.readable())).is_ready());
        }
        Ok(())
    });
}

#[test]
fn every_task_that_waits_on_one_listener_is_served() {
    run(2, async {
        let listener = Arc::new(TcpListener::bind(ANY_PORT).await?);
        let mut acceptors = Vec::new();
        let (waiting, mut all_waiting) = filch::sync::mpsc::channel::<()>(1);
        for _ in 0..50 {
            let (listener, waiting) = (listener.clone(), waiting.clone());
            acceptors.push(filch::spawn(async move {
                let mut accept = Box::pin(listener.accept());
                assert!(must_wait(&mut accept).await);
                drop(waiting);
                accept.await.map(drop)
            }));
        }
        drop(waiting);
        all_waiting.recv().await;
        for _ in 0..50 {
            std::net::TcpStream::connect(listener.local_addr()?)?;
        }
        for acceptor in acceptors {
            acceptor.await??;
        }
        Ok(())
    });
}

#[test]
fn a_cancelled_wait_lets_go_of_its_waker() {
    struct Idle;
    impl Wake for Idle {
        fn wake(self: Arc<Self>) {}
    }

    run(1, async {
        let (client, _server) = connection().await?;
        let idle = Arc::new(Idle);
        let mut wait = Box::pin(client.readable());
        let waker = Waker::from(idle.clone());
        assert!(
            wait.as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        );
        drop(waker);
        assert_eq!(Arc::strong_count(&idle), 2);
        drop(wait);
        assert_eq!(Arc::strong_count(&idle), 1);
        Ok(())
    });
}

#[test]
fn interests_and_readiness_combine_as_sets() {
    let both = Interest::READABLE.add(Interest::WRITABLE);
    assert!(both.is_readable() && both.is_writable() && !both.is_error());
    assert_eq!(both.remove(Interest::READABLE), Some(Interest::WRITABLE));
    assert_eq!(both.remove(both | Interest::ERROR), None);
    assert_eq!(format!("{both:?}"), "READABLE | WRITABLE");

    let ready = Ready::READ_CLOSED | Ready::ERROR;
    assert!(ready.is_readable() && ready.is_error() && !ready.is_writable());
    assert_eq!(ready - Ready::ERROR, Ready::ALL & Ready::READ_CLOSED);
    assert!((ready - Ready::ALL).is_empty());
}
