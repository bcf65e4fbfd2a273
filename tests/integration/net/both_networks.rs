//! What the simulated network must do as the kernel does. `tcp` has more such tests.

use std::io::{ErrorKind, IoSlice, IoSliceMut};
use std::net::SocketAddr;

#[cfg_attr(not(unix), allow(unused_imports))]
use filch::io::{self, AsyncReadExt, AsyncWriteExt, Interest};
#[cfg_attr(not(unix), allow(unused_imports))]
use filch::net::{TcpListener, TcpSocket, TcpStream, UdpSocket};
use filch::time::{Duration, sleep, timeout};

use super::{ANY_PORT, connection, must_wait, on_both_networks};

const A_WHILE: Duration = Duration::from_millis(100);

fn kind<T: std::fmt::Debug>(outcome: io::Result<T>) -> ErrorKind {
    outcome.unwrap_err().kind()
}

#[test]
fn both_ends_agree_on_the_addresses() {
    on_both_networks(1, || async {
        let listener = TcpListener::bind("localhost:0").await?;
        let addr = listener.local_addr()?;
        assert!(addr.ip().is_loopback() && addr.port() >= 1024);
        let clients = [
            TcpStream::connect(addr).await?,
            TcpStream::connect(addr).await?,
        ];
        assert_ne!(clients[0].local_addr()?, clients[1].local_addr()?);
        for client in &clients {
            let (server, peer) = listener.accept().await?;
            assert_eq!([peer, server.peer_addr()?], [client.local_addr()?; 2]);
            assert_eq!([server.local_addr()?, client.peer_addr()?], [addr; 2]);
        }
        Ok(())
    });
}

#[test]
fn a_port_is_taken_until_its_listener_closes() {
    on_both_networks(1, || async {
        // Below the ephemeral ports, where no other test's client can land.
        let mut free = None;
        for port in 20_000..21_000 {
            free = free.or(TcpListener::bind(("127.0.0.1", port)).await.ok());
            if free.is_some() {
                break;
            }
        }
        let listener = free.unwrap();
        let addr = listener.local_addr()?;
        assert_eq!(kind(TcpListener::bind(addr).await), ErrorKind::AddrInUse);
        let _other_protocol = UdpSocket::bind(addr).await?;
        drop(listener);
        // A child process that another test is just starting may still have the old listener.
        while TcpListener::bind(addr).await.is_err() {
            sleep(A_WHILE).await;
        }
        Ok(())
    });
}

#[test]
fn buffers_fill_before_the_accept_and_lose_nothing() {
    on_both_networks(1, || async {
        let listener = TcpListener::bind(ANY_PORT).await?;
        let mut client = TcpStream::connect(listener.local_addr()?).await?;
        let mut sent = 0;
        while let Ok(count) = timeout(A_WHILE, client.write(&[7; 1 << 14])).await {
            sent += count? as u64;
        }
        assert!(sent >= 64 << 10, "{sent}");
        let (mut server, _) = listener.accept().await?;
        let finish = async move { client.write_all(&[7; 1000]).await };
        let (_, received) = futures::try_join!(finish, async {
            io::copy(&mut server, &mut io::sink()).await
        })?;
        assert_eq!(received, sent + 1000);
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_backlog_makes_a_client_wait() {
    on_both_networks(1, || async {
        let socket = TcpSocket::new_v4()?;
        socket.bind(ANY_PORT.parse().unwrap())?;
        let listener = socket.listen(1)?;
        let addr = listener.local_addr()?;
        let _queued = [
            TcpStream::connect(addr).await?,
            TcpStream::connect(addr).await?,
        ];
        timeout(A_WHILE, TcpStream::connect(addr))
            .await
            .unwrap_err();
        let mut late = Box::pin(TcpStream::connect(addr));
        timeout(A_WHILE, &mut late).await.unwrap_err();
        listener.accept().await?;
        listener.accept().await?;
        let late = late.await?;
        assert_eq!(listener.accept().await?.1, late.local_addr()?);
        Ok(())
    });
}

#[cfg(unix)]
#[test]
fn closing_with_unread_data_or_before_the_accept_resets() {
    on_both_networks(1, || async {
        let (mut client, server) = connection().await?;
        client.write_u8(1).await?;
        server.peek(&mut [0]).await?;
        drop(server);
        assert_eq!(
            kind(client.read(&mut [0]).await),
            ErrorKind::ConnectionReset
        );
        // The error is reported once.
        assert_eq!(client.read(&mut [0]).await?, 0);
        assert_eq!(kind(client.write(b"x").await), ErrorKind::BrokenPipe);
        client.peer_addr().unwrap_err();

        let listener = TcpListener::bind(ANY_PORT).await?;
        let mut queued = TcpStream::connect(listener.local_addr()?).await?;
        drop(listener);
        assert_eq!(
            kind(queued.read(&mut [0]).await),
            ErrorKind::ConnectionReset
        );
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_closed_peer_takes_one_write_and_then_breaks_the_pipe() {
    on_both_networks(1, || async {
        let (mut client, mut server) = connection().await?;
        server.write_all(b"bye").await?;
        drop(server);
        let mut last_words = Vec::new();
        client.read_to_end(&mut last_words).await?;
        assert_eq!(last_words, b"bye");
        assert_eq!(client.write(b"x").await?, 1);
        assert!(client.ready(Interest::ERROR).await?.is_error());
        assert_eq!(client.read(&mut [0]).await?, 0);
        assert_eq!(kind(client.write(b"x").await), ErrorKind::BrokenPipe);
        Ok(())
    });
}

#[test]
fn vectored_calls_peeking_and_readiness_agree() {
    on_both_networks(1, || async {
        let (mut client, server) = connection().await?;
        assert_eq!(kind(server.try_read(&mut [0])), ErrorKind::WouldBlock);
        assert!(must_wait(server.readable()).await);
        let parts = [&b""[..], b"ab", b"cde"].map(IoSlice::new);
        assert_eq!(client.write_vectored(&parts).await?, 5);
        while server.peek(&mut [0; 5]).await? < 5 {
            sleep(Duration::from_millis(1)).await;
        }
        let (mut first, mut second) = ([0; 3], [0; 3]);
        let mut bufs = [IoSliceMut::new(&mut first), IoSliceMut::new(&mut second)];
        assert_eq!(server.try_read_vectored(&mut bufs)?, 5);
        assert_eq!((&first, &second), (b"abc", b"de\0"));
        assert_eq!(kind(server.try_read(&mut [0])), ErrorKind::WouldBlock);
        drop(client);
        while !server.ready(Interest::READABLE).await?.is_read_closed() {
            _ = server.try_read(&mut [0]);
        }
        assert_eq!(server.try_read(&mut [0])?, 0);
        Ok(())
    });
}

#[test]
fn datagrams_keep_their_bounds_and_a_connected_socket_hears_only_its_peer() {
    on_both_networks(1, || async {
        let bind = || UdpSocket::bind(ANY_PORT);
        let (near, far, stranger) = (bind().await?, bind().await?, bind().await?);
        let (to, from): (SocketAddr, _) = (near.local_addr()?, far.local_addr()?);
        far.send(b"no peer").await.unwrap_err();
        far.send_to(&[0; 70_000], to).await.unwrap_err();
        far.send_to(b"abcdef", to).await?;
        let mut buf = [0; 4];
        assert_eq!(near.peek_sender().await?, from);
        assert_eq!(near.recv_from(&mut buf).await?, (4, from));
        assert!(must_wait(near.recv(&mut buf)).await);

        near.connect(from).await?;
        assert_eq!(near.peer_addr()?, from);
        stranger.send_to(b"noise", to).await?;
        far.send_to(b"", to).await?;
        assert_eq!(near.recv(&mut buf).await?, 0);
        timeout(A_WHILE, near.recv(&mut buf)).await.unwrap_err();

        // `near` refuses all but its peer.
        if cfg!(target_os = "linux") {
            stranger.connect(to).await?;
            stranger.send(b"noise").await?;
            assert_eq!(
                kind(stranger.recv(&mut buf).await),
                ErrorKind::ConnectionRefused
            );
        }
        Ok(())
    });
}

#[cfg(unix)]
#[test]
fn unix_streams_have_names_and_credentials() {
    use filch::net::{UnixListener, UnixStream};
    on_both_networks(1, || async {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("socket");
        assert_eq!(kind(UnixStream::connect(&path).await), ErrorKind::NotFound);
        let listener = UnixListener::bind(&path)?;
        assert_eq!(kind(UnixListener::bind(&path)), ErrorKind::AddrInUse);
        let client = UnixStream::connect(&path).await?;
        let (server, peer) = listener.accept().await?;
        assert!(peer.is_unnamed());
        assert_eq!(client.peer_addr()?.as_pathname(), Some(&*path));
        assert_eq!(server.peer_cred()?.pid(), Some(std::process::id() as i32));

        for (mut near, mut far) in [(client, server), UnixStream::pair()?] {
            near.write_all(b"question").await?;
            near.shutdown().await?;
            let mut heard = String::new();
            far.read_to_string(&mut heard).await?;
            assert_eq!(heard, "question");
            far.write_u8(42).await?;
            assert_eq!(near.read_u8().await?, 42);
        }
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn closing_right_after_the_peer_has_written_resets_the_connection() {
    on_both_networks(1, || async {
        let (mut client, server) = connection().await?;
        client.write_all(b"unread").await?;
        // The kernel may put off the delivery, and a simulation does. An accepted stream counts as readable before it.
        if !filch::sim::is_simulated() {
            server.peek(&mut [0]).await?;
        }
        drop(server);
        assert_eq!(
            kind(client.read(&mut [0]).await),
            ErrorKind::ConnectionReset
        );
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn the_first_write_to_a_closed_unix_peer_fails() {
    on_both_networks(1, || async {
        let (mut near, far) = filch::net::UnixStream::pair()?;
        drop(far);
        let mut written = near.write(b"x").await;
        // A child process that another test is just starting may still have the real socket.
        while written.is_ok() && !filch::sim::is_simulated() {
            sleep(A_WHILE).await;
            written = near.write(b"x").await;
        }
        // Such a child leaves those bytes unread, which makes it a reset.
        assert!(matches!(
            kind(written),
            ErrorKind::BrokenPipe | ErrorKind::ConnectionReset
        ));
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_connection_keeps_its_port_from_a_socket_without_reuseaddr() {
    on_both_networks(1, || async {
        let (mut client, server) = connection().await?;
        let addr = server.local_addr()?;
        assert_eq!(kind(TcpSocket::new_v4()?.bind(addr)), ErrorKind::AddrInUse);
        drop(server);
        assert_eq!(client.read(&mut [0]).await?, 0);
        drop(client);
        sleep(A_WHILE).await;
        assert_eq!(kind(TcpSocket::new_v4()?.bind(addr)), ErrorKind::AddrInUse);
        if filch::sim::is_simulated() {
            let reusing = TcpSocket::new_v4()?;
            reusing.set_reuseaddr(true)?;
            reusing.bind(addr)?;
            drop(reusing);
            sleep(Duration::from_secs(60)).await;
            TcpSocket::new_v4()?.bind(addr)?;
        }
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_connection_that_both_ends_have_finished_has_no_peer() {
    on_both_networks(1, || async {
        let (mut client, mut server) = connection().await?;
        client.shutdown().await?;
        assert_eq!(server.read(&mut [0]).await?, 0);
        client.peer_addr()?;
        server.shutdown().await?;
        assert_eq!(client.read(&mut [0]).await?, 0);
        assert_eq!(kind(client.peer_addr()), ErrorKind::NotConnected);
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_datagram_to_port_zero_is_refused() {
    on_both_networks(1, || async {
        let socket = UdpSocket::bind(ANY_PORT).await?;
        assert_eq!(
            kind(socket.send_to(b"x", ANY_PORT).await),
            ErrorKind::InvalidInput
        );
        Ok(())
    });
}
