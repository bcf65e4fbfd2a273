//! TCP streams, their halves, listeners and options.

use std::io::{ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::time::Duration;

use filch::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use filch::net::{TcpListener, TcpSocket, TcpStream, UdpSocket, tcp};

use super::{
    ANY_PORT, connection, connection_to_std, must_wait, on_both_networks, refusing_port, run,
};
use crate::support::{finishes, runtime};

#[test]
fn many_clients_get_back_more_than_the_buffers_hold() {
    on_both_networks(2, || async {
        let listener = TcpListener::bind(ANY_PORT).await?;
        let addr = listener.local_addr()?;
        filch::spawn(async move {
            loop {
                let (mut reader, mut writer) = listener.accept().await.unwrap().0.into_split();
                filch::spawn(async move { io::copy(&mut reader, &mut writer).await.unwrap() });
            }
        });
        let clients = (0..8).map(|seed| {
            filch::spawn(async move {
                let mut sent = vec![0; 2 << 20];
                fastrand::Rng::with_seed(seed).fill(&mut sent);
                let socket = TcpSocket::new_v4()?;
                socket.set_send_buffer_size(64 << 10)?;
                let mut stream = socket.connect(addr).await?;
                let (mut reader, mut writer) = stream.split();
                let send = async {
                    writer.write_all(&sent).await?;
                    writer.shutdown().await
                };
                let mut received = Vec::new();
                futures::try_join!(send, reader.read_to_end(&mut received))?;
                io::Result::Ok(received == sent)
            })
        });
        for client in clients.collect::<Vec<_>>() {
            assert!(client.await??);
        }
        Ok(())
    });
}

#[test]
fn a_half_closed_stream_still_receives() {
    on_both_networks(1, || async {
        let (mut client, mut server) = connection().await?;
        client.shutdown().await?;
        assert_eq!(server.read(&mut [0]).await?, 0);
        server.write_u8(7).await?;
        assert_eq!(client.read_u8().await?, 7);
        let error = client.write(b"late").await.unwrap_err();
        // Windows's own network gives `WSAESHUTDOWN`, to which the standard library gives no kind.
        if !(cfg!(windows) && error.raw_os_error() == Some(10058)) {
            assert_eq!(error.kind(), ErrorKind::BrokenPipe);
        }
        Ok(())
    });
}

#[test]
fn data_and_end_of_stream_that_arrive_together_are_both_read() {
    run(1, async {
        for _ in 0..200 {
            let (mut near, mut far) = connection_to_std()?;
            far.write_all(b"last words")?;
            far.shutdown(Shutdown::Write)?;
            assert_eq!(near.read(&mut [0; 64]).await?, 10);
            assert_eq!(near.read(&mut [0; 64]).await?, 0);
            assert_eq!(near.read(&mut [0; 64]).await?, 0);
        }
        Ok(())
    });
}

/// A read stops at the urgent mark although more data is waiting.
#[cfg(target_os = "linux")]
#[test]
fn data_behind_an_urgent_byte_is_read() {
    run(1, async {
        let (mut near, mut far) = connection_to_std()?;
        far.write_all(b"before ")?;
        socket2::SockRef::from(&far).send_out_of_band(b"!")?;
        far.write_all(b"after")?;
        let mut received = Vec::with_capacity(64);
        while received != b"before after" {
            assert_ne!(near.read_buf(&mut received).await?, 0);
        }
        Ok(())
    });
}

#[test]
fn a_read_initialises_only_what_it_fills() {
    run(1, async {
        let (mut client, mut server) = connection().await?;
        client.write_all(b"abc").await?;
        let mut space = [MaybeUninit::uninit(); 1024];
        let mut buf = ReadBuf::uninit(&mut space);
        std::future::poll_fn(|cx| Pin::new(&mut server).poll_read(cx, &mut buf)).await?;
        assert_eq!(buf.filled(), b"abc");
        assert_eq!(buf.initialized(), b"abc");
        Ok(())
    });
}

#[test]
fn a_read_into_no_room_loses_nothing() {
    run(1, async {
        let (mut client, mut server) = connection().await?;
        client.write_u8(7).await?;
        assert_eq!(server.read(&mut []).await?, 0);
        assert_eq!(server.read_u8().await?, 7);
        Ok(())
    });
}

#[test]
fn vectored_calls_take_any_number_of_slices() {
    run(1, async {
        let (mut client, server) = connection().await?;
        assert!(client.is_write_vectored());
        let mut slices = vec![IoSlice::new(b""); 2000];
        slices.extend([IoSlice::new(b"ab"); 2000]);
        assert_eq!(client.write_vectored(&slices).await?, 2 * 1024);

        // An accepted stream counts as readable before any byte has arrived.
        server.peek(&mut [0]).await?;
        let (mut first, mut second) = ([0; 1], [0; 2]);
        let mut slices: Vec<_> = (0..2000).map(|_| IoSliceMut::new(&mut [])).collect();
        slices.extend([IoSliceMut::new(&mut first), IoSliceMut::new(&mut second)]);
        assert_eq!(server.try_read_vectored(&mut slices)?, 3);
        assert_eq!((&first, &second), (b"a", b"ba"));
        Ok(())
    });
}

#[test]
fn peeking_leaves_the_data() {
    run(1, async {
        let (mut client, mut server) = connection().await?;
        client.write_all(b"abc").await?;
        let mut buf = [0; 8];
        assert_eq!(server.peek(&mut buf).await?, 3);
        assert_eq!(server.split().0.peek(&mut buf[3..]).await?, 3);
        assert_eq!(server.read(&mut buf[6..]).await?, 2);
        assert_eq!(&buf, b"abcabcab");
        Ok(())
    });
}

#[test]
fn dropping_an_owned_write_half_ends_the_stream_unless_it_is_forgotten() {
    on_both_networks(1, || async {
        let (client, mut server) = connection().await?;
        let (_reader, writer) = client.into_split();
        drop(writer);
        assert_eq!(server.read(&mut [0]).await?, 0);

        let (client, mut server) = connection().await?;
        let (reader, writer) = client.into_split();
        writer.forget();
        reader.as_ref().try_write(b"x")?;
        assert_eq!(server.read_u8().await?, b'x');
        Ok(())
    });
}

#[test]
fn only_halves_of_one_stream_reunite() {
    on_both_networks(1, || async {
        let (client, server) = connection().await?;
        let (client_reader, client_writer) = client.into_split();
        let (server_reader, server_writer) = server.into_split();
        let tcp::ReuniteError(client_reader, server_writer) =
            client_reader.reunite(server_writer).unwrap_err();
        let mut client = client_reader.reunite(client_writer).unwrap();
        let mut server = server_writer.reunite(server_reader).unwrap();
        client.write_u8(7).await?;
        assert_eq!(server.read_u8().await?, 7);
        Ok(())
    });
}

#[test]
fn os_errors_reach_the_caller() {
    on_both_networks(1, || async {
        let (_reserved, refusing) = refusing_port();
        let error = TcpStream::connect(refusing).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
        let error = TcpListener::bind(refusing).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AddrInUse);

        let (mut client, server) = connection().await?;
        server.set_zero_linger()?;
        drop(server);
        let error = client.read(&mut [0]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
        client.shutdown().await
    });
}

#[test]
fn std_sockets_come_in_non_blocking_and_go_back_out() {
    run(1, async {
        let listener = TcpListener::try_from(std::net::TcpListener::bind(ANY_PORT)?)?;
        let error = listener.into_std()?.accept().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);

        let (near, mut far) = connection_to_std()?;
        let mut near = near.into_std()?;
        assert_eq!(
            near.read(&mut [0]).unwrap_err().kind(),
            ErrorKind::WouldBlock
        );
        let mut near = TcpStream::from_std(near)?;
        far.write_all(&[7])?;
        assert_eq!(near.read_u8().await?, 7);

        let blocking = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None)?;
        let socket = TcpSocket::from_std_stream(blocking.into());
        socket.bind(ANY_PORT.parse().unwrap())?;
        let error = socket.listen(u32::MAX)?.into_std()?.accept().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
        Ok(())
    });
}

#[test]
fn options_read_back_as_they_were_set() {
    on_both_networks(1, || async {
        let socket = TcpSocket::new_v4()?;
        for on in [true, false] {
            socket.set_keepalive(on)?;
            socket.set_reuseaddr(!on)?;
            socket.set_nodelay(on)?;
            let read = (socket.keepalive()?, socket.reuseaddr()?, socket.nodelay()?);
            assert_eq!(read, (on, !on, on));
        }
        socket.set_recv_buffer_size(8 << 10)?;
        socket.set_send_buffer_size(64 << 10)?;
        assert!((8 << 10..=16 << 10).contains(&socket.recv_buffer_size()?));
        assert!((64 << 10..=128 << 10).contains(&socket.send_buffer_size()?));
        #[expect(deprecated)]
        socket.set_linger(Some(Duration::MAX))?;
        assert!(socket.linger()? > Some(Duration::from_secs(3600)));

        let (stream, _peer) = connection().await?;
        stream.set_ttl(17)?;
        assert_eq!(stream.ttl()?, 17);
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn listeners_that_share_a_port_both_get_connections() {
    on_both_networks(1, || async {
        let listen = |addr| {
            let socket = TcpSocket::new_v4()?;
            socket.set_reuseport(true)?;
            socket.bind(addr)?;
            socket.listen(128)
        };
        let first = listen(ANY_PORT.parse().unwrap())?;
        let second = listen(first.local_addr()?)?;
        for _ in 0..64 {
            TcpStream::connect(first.local_addr()?).await?;
        }
        futures::try_join!(first.accept(), second.accept()).map(drop)
    });
}

#[test]
fn a_cancelled_accept_takes_no_connection() {
    on_both_networks(1, || async {
        let listener = TcpListener::bind(ANY_PORT).await?;
        let mut cancelled = Box::pin(listener.accept());
        assert!(must_wait(&mut cancelled).await);
        let client = TcpStream::connect(listener.local_addr()?).await?;
        drop(cancelled);
        let (_, peer) = std::future::poll_fn(|cx| listener.poll_accept(cx)).await?;
        assert_eq!(peer, client.local_addr()?);
        Ok(())
    });
}

#[cfg(unix)]
#[test]
fn accepting_resumes_when_descriptors_come_back() {
    crate::support::in_child_process(&[], || {
        super::limit_descriptors(128);
        run(1, async {
            let listener = TcpListener::bind(ANY_PORT).await?;
            let client = std::net::TcpStream::connect(listener.local_addr()?)?;
            let hoard: Vec<_> = std::iter::from_fn(|| client.try_clone().ok()).collect();
            for _ in 0..3 {
                let error = listener.accept().await.unwrap_err();
                assert_eq!(error.raw_os_error(), Some(libc::EMFILE));
            }
            // Nobody else connects, so no further event announces the waiting client.
            drop(hoard);
            assert_eq!(listener.accept().await?.1, client.local_addr()?);
            Ok(())
        });
    });
}

#[cfg(unix)]
#[test]
fn writing_to_a_closed_stream_raises_no_signal() {
    crate::support::in_child_process(&[], || {
        // SAFETY: this restores the default action, in a process that runs only this test.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        run(1, async {
            let (mut client, _server) = connection().await?;
            client.shutdown().await?;
            assert!(client.write(b"x").await.is_err());
            assert!(client.write_vectored(&[IoSlice::new(b"x")]).await.is_err());
            Ok(())
        });
    });
}

#[test]
fn a_waiting_read_fails_when_its_runtime_shuts_down() {
    finishes(|| {
        let runtime = runtime(1);
        let (mut client, _server) = runtime.block_on(connection()).unwrap();
        futures::executor::block_on(async {
            let mut read = Box::pin(client.read_u8());
            assert!(must_wait(&mut read).await);
            std::thread::spawn(|| drop(runtime));
            let error = read.await.unwrap_err();
            assert!(error.to_string().contains("shut"), "{error}");
        });
        assert!(client.into_std().is_ok());
    });
}

#[test]
fn sockets_work_on_a_thread_with_no_runtime() {
    finishes(|| {
        futures::executor::block_on(async {
            let (mut client, mut server) = connection().await.unwrap();
            client.write_u8(7).await.unwrap();
            assert_eq!(server.read_u8().await.unwrap(), 7);
        });
    });
}

const _: fn() = || {
    fn has_auto_traits<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    has_auto_traits::<(TcpListener, TcpStream, TcpSocket, UdpSocket)>();
    has_auto_traits::<(tcp::ReadHalf, tcp::WriteHalf, tcp::ReuniteError)>();
};

#[test]
fn a_child_process_keeps_no_connection_open() {
    use std::process::{Command, Stdio};
    run(1, async {
        let (mut client, server) = connection().await?;
        let reader = if cfg!(windows) { "cmd" } else { "cat" };
        let mut child = Command::new(reader)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()?;
        drop(server);
        assert_eq!(client.read(&mut [0]).await?, 0);
        child.wait().map(drop)
    });
}
