//! Unix streams, listeners and datagram sockets.

use std::io::ErrorKind;

use filch::io::{AsyncReadExt, AsyncWriteExt};
use filch::net::{UnixDatagram, UnixListener, UnixStream};

use super::{must_wait, run};

#[test]
fn a_listener_knows_its_path_and_its_peer() {
    run(1, async {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path)?;
        assert_eq!(listener.local_addr()?.as_pathname(), Some(&*path));
        let client = UnixStream::connect(&path).await?;
        assert_eq!(client.peer_addr()?.as_pathname(), Some(&*path));
        let (mut server, peer) = listener.accept().await?;
        assert!(peer.is_unnamed());

        let peer = server.peer_cred()?;
        // SAFETY: these calls have no preconditions.
        let ours = unsafe { (libc::geteuid(), libc::getegid(), Some(libc::getpid())) };
        assert_eq!((peer.uid(), peer.gid(), peer.pid()), ours);

        let (mut reader, mut writer) = client.into_split();
        writer.write_u8(1).await?;
        drop(writer);
        assert_eq!(server.read_to_end(&mut Vec::new()).await?, 1);
        server.split().1.write_u8(2).await?;
        assert_eq!(reader.read_u8().await?, 2);
        Ok(())
    });
}

#[test]
fn a_bad_path_is_an_error() {
    run(1, async {
        let folder = tempfile::tempdir()?;
        let kind = |name: &str| {
            UnixListener::bind(folder.path().join(name))
                .err()
                .map(|e| e.kind())
        };
        assert_eq!(kind("cut\0short"), Some(ErrorKind::InvalidInput));
        assert_eq!(kind(&"long".repeat(50)), Some(ErrorKind::InvalidInput));
        assert_eq!(kind("once"), None);
        assert_eq!(kind("once"), Some(ErrorKind::AddrInUse));
        let missing = UnixStream::connect(folder.path().join("missing")).await;
        assert_eq!(missing.unwrap_err().kind(), ErrorKind::NotFound);
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_leading_zero_byte_means_an_abstract_name() {
    run(1, async {
        let name = format!("filch-test-{}", fastrand::u64(..));
        let addr = UnixListener::bind(format!("\0{name}"))?.local_addr()?;
        assert_eq!(addr.as_abstract_name(), Some(name.as_bytes()));

        use std::os::linux::net::SocketAddrExt;
        let addr = std::os::unix::net::SocketAddr::from_abstract_name(format!("{name}-2"))?.into();
        let _listener = UnixListener::bind_addr(&addr)?;
        let peer = UnixStream::connect_addr(&addr).await?.peer_addr()?;
        assert_eq!(peer.as_abstract_name(), addr.as_abstract_name());
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_stream_that_delivers_one_packet_per_read_is_drained() {
    use socket2::{Domain, Socket, Type};

    run(1, async {
        let (near, far) = Socket::pair(Domain::UNIX, Type::SEQPACKET, None)?;
        for _ in 0..3 {
            far.send(b"packet")?;
        }
        let mut near = UnixStream::from_std(near.into())?;
        for _ in 0..3 {
            assert_eq!(near.read(&mut [0; 64]).await?, 6);
        }
        Ok(())
    });
}

#[test]
fn datagrams_carry_their_senders_address() {
    run(1, async {
        let folder = tempfile::tempdir()?;
        let [here, there] = ["here", "there"].map(|name| folder.path().join(name));
        let (sender, receiver) = (UnixDatagram::bind(&here)?, UnixDatagram::bind(&there)?);
        let mut buf = [0; 8];

        sender.send_to(b"named", &there).await?;
        let (count, from) = receiver.recv_from(&mut buf).await?;
        assert_eq!(
            (&buf[..count], from.as_pathname()),
            (&b"named"[..], Some(&*here))
        );

        let unbound = UnixDatagram::unbound()?;
        unbound.connect(&there)?;
        unbound.send(b"").await?;
        let (count, from) = receiver.recv_from(&mut buf).await?;
        assert!(count == 0 && from.is_unnamed());
        Ok(())
    });
}

#[test]
fn a_new_pair_can_be_written_without_waiting() {
    run(1, async {
        let (streams, datagrams) = (UnixStream::pair()?, UnixDatagram::pair()?);
        assert_eq!(streams.0.try_write(b"a")?, 1);
        assert_eq!(datagrams.0.try_send(b"a")?, 1);
        Ok(())
    });
}

#[test]
fn a_datagram_sender_waits_for_room() {
    run(1, async {
        let (sender, receiver) = UnixDatagram::pair()?;
        sender.writable().await?;
        let queued = std::iter::from_fn(|| sender.try_send(b"filler").ok()).count();
        assert!(must_wait(sender.send(b"never")).await);
        let last = filch::spawn(async move { sender.send(b"end").await });
        for _ in 0..queued {
            assert_eq!(receiver.recv(&mut [0; 8]).await?, 6);
        }
        assert_eq!(receiver.recv(&mut [0; 8]).await?, 3);
        last.await?.map(drop)
    });
}

#[cfg(target_os = "linux")]
#[test]
fn receiving_on_a_datagram_socket_that_was_shut_down_ends() {
    run(1, async {
        let (socket, _peer) = UnixDatagram::pair()?;
        socket.shutdown(std::net::Shutdown::Read)?;
        let error = socket.recv(&mut [0]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotConnected);
        let would_block = || Err::<(), _>(ErrorKind::WouldBlock.into());
        let error = socket
            .async_io(filch::io::Interest::READABLE, would_block)
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotConnected);
        Ok(())
    });
}

#[test]
fn a_socket_is_set_up_before_it_is_used() {
    use filch::net::UnixSocket;
    run(1, async {
        let folder = tempfile::tempdir()?;
        let [service, client, datagrams] = ["s", "c", "d"].map(|name| folder.path().join(name));
        let bound = |socket: UnixSocket, path| socket.bind(path).map(|()| socket);
        let listener = bound(UnixSocket::new_stream()?, &service)?.listen(8)?;
        let _stream = bound(UnixSocket::new_stream()?, &client)?
            .connect(&service)
            .await?;
        assert_eq!(listener.accept().await?.1.as_pathname(), Some(&*client));
        let socket = bound(UnixSocket::new_datagram()?, &datagrams)?.datagram()?;
        assert_eq!(socket.send_to(b"me", &datagrams).await?, 2);

        UnixSocket::new_stream()?.datagram().unwrap_err();
        UnixSocket::new_datagram()?.listen(8).unwrap_err();
        UnixSocket::new_datagram()?
            .connect(&datagrams)
            .await
            .unwrap_err();
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn permissions_are_chosen_before_the_file_is_made() -> std::io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("socket");
    let socket = filch::net::UnixSocket::new_stream()?;
    let private = filch::net::unix::Permissions::from_mode(0o600);
    socket.set_permissions(private)?;
    socket.bind(&path)?;
    assert_eq!(path.metadata()?.mode() & 0o777, 0o600);
    socket.set_permissions(private).unwrap_err();
    Ok(())
}
