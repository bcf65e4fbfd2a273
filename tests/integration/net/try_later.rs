//! "Try later" from the OS is waited out, with no error and no spin.

use std::future::poll_fn;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net as std_unix;
use std::path::Path;
use std::pin::pin;

use filch::io::Interest;
use filch::net::{UdpSocket, UnixDatagram, UnixSocket, UnixStream};
use socket2::{SockAddr, SockRef};

use super::{ANY_PORT, connection_to_std, must_wait, run, stays_asleep};

/// A receiver at `path` that takes no more.
fn full_receiver(path: &Path) -> io::Result<std_unix::UnixDatagram> {
    let receiver = std_unix::UnixDatagram::bind(path)?;
    // A sender's own buffer may fill first, so go on until a new sender is refused.
    loop {
        let sender = std_unix::UnixDatagram::unbound()?;
        sender.set_nonblocking(true)?;
        if sender.send_to(b"x", path).is_err() {
            return Ok(receiver);
        }
        while sender.send_to(b"x", path).is_ok() {}
    }
}

async fn send_in_way(way: u32, sender: &UnixDatagram, path: &Path) -> io::Result<usize> {
    match way {
        0 => sender.send_to(b"last", path).await,
        1 => poll_fn(|cx| sender.poll_send_to(cx, b"last", path)).await,
        2 => loop {
            sender.writable().await?;
            match sender.try_send_to(b"last", path) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => break outcome,
            }
        },
        _ => {
            let own_call = || SockRef::from(sender).send_to(b"last", &SockAddr::unix(path)?);
            sender.async_io(Interest::WRITABLE, own_call).await
        }
    }
}

#[test]
fn an_unconnected_datagram_sender_waits_for_a_full_receiver() {
    run(1, async {
        let folder = tempfile::tempdir()?;
        for way in 0..4 {
            let path = folder.path().join(way.to_string());
            let receiver = full_receiver(&path)?;
            let sender = UnixDatagram::unbound()?;
            let mut send = pin!(send_in_way(way, &sender, &path));
            stays_asleep(&mut send).await;
            receiver.recv(&mut [0])?;
            assert_eq!(send.await?, 4);
        }
        Ok(())
    });
}

#[test]
fn a_full_receiver_holds_up_no_datagram_to_another() {
    run(1, async {
        let folder = tempfile::tempdir()?;
        let (full, free) = (folder.path().join("full"), folder.path().join("free"));
        let _receivers = (full_receiver(&full)?, UnixDatagram::bind(&free)?);
        let sender = UnixDatagram::unbound()?;
        let mut stuck = pin!(sender.send_to(b"x", &full));
        stays_asleep(&mut stuck).await;
        assert!(!must_wait(sender.send_to(b"x", &free)).await);
        assert!(must_wait(stuck).await);
        assert_eq!(sender.try_send_to(b"x", &free)?, 1);
        Ok(())
    });
}

#[test]
fn connecting_waits_for_room_in_a_unix_backlog() {
    run(1, async {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("socket");
        let socket = UnixSocket::new_stream()?;
        socket.bind(&path)?;
        let listener = socket.listen(0)?;
        let _first = UnixStream::connect(&path).await?;
        let mut second = pin!(UnixStream::connect(&path));
        stays_asleep(&mut second).await;
        listener.accept().await?;
        let _second = second.await?;

        let mut third = pin!(UnixSocket::new_stream()?.connect(&path));
        stays_asleep(&mut third).await;
        drop(listener);
        assert_eq!(
            third.await.unwrap_err().kind(),
            ErrorKind::ConnectionRefused
        );
        Ok(())
    });
}

#[test]
fn a_writer_waits_after_a_half_close_with_a_queued_error() {
    run(1, async {
        let (mut near, mut far) = connection_to_std()?;
        far.shutdown(std::net::Shutdown::Write)?;
        assert!(near.ready(Interest::READABLE).await?.is_read_closed());
        let stamp = |flags: libc::c_uint| {
            let (fd, value) = (near.as_raw_fd(), (&raw const flags).cast());
            // SAFETY: the option is an integer, and `flags` outlives the call.
            let set =
                unsafe { libc::setsockopt(fd, libc::SOL_SOCKET, libc::SO_TIMESTAMPING, value, 4) };
            assert_eq!(set, 0);
        };
        stamp(libc::SOF_TIMESTAMPING_TX_SOFTWARE | libc::SOF_TIMESTAMPING_SOFTWARE);
        near.try_write(b"x")?;
        stamp(0);
        near.ready(Interest::ERROR).await?;

        let data = vec![0; 32 << 20];
        let mut write = Box::pin(near.write_all(&data));
        stays_asleep(&mut write).await;
        let reader = std::thread::spawn(move || far.read_exact(&mut vec![0; 1 + (32 << 20)]));
        write.await?;
        reader.join().unwrap()
    });
}

#[test]
fn a_lack_of_buffers_is_waited_out() {
    run(2, async {
        let udp = UdpSocket::bind(ANY_PORT).await?;
        let (mut tcp, _far) = connection_to_std()?;
        let mut sends = Box::pin(async move {
            futures::try_join!(udp.send_to(b"udp", udp.local_addr()?), tcp.write(b"stream"))
        });
        let short_of_buffers = std::thread::spawn(move || {
            crate::faults::refusals::refuse(libc::SYS_sendto, libc::ENOBUFS);
            filch::block_on(stays_asleep(&mut sends));
            sends
        });
        let sends = filch::task::spawn_blocking(|| short_of_buffers.join().unwrap()).await?;
        assert_eq!(sends.await?, (3, 6));
        Ok(())
    });
}

#[test]
fn a_datagram_that_can_never_be_sent_is_an_error() {
    run(1, async {
        let (near, _far) = UnixDatagram::pair()?;
        // Where the limit on this allows, the refusal is `ENOBUFS` rather than `EMSGSIZE`.
        SockRef::from(&near).set_send_buffer_size(64 << 20)?;
        near.send(&vec![0; 7 << 20]).await.unwrap_err();
        Ok(())
    });
}

#[test]
fn connecting_gives_up_on_a_listener_that_never_accepts() {
    run(1, async {
        let folder = tempfile::tempdir()?;
        let (path, socket) = (folder.path().join("socket"), UnixSocket::new_stream()?);
        socket.bind(&path)?;
        let _listener = socket.listen(0)?;
        let _first = UnixStream::connect(&path).await?;
        let error = UnixStream::connect(&path).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
        Ok(())
    });
}

#[test]
fn a_lasting_lack_of_buffers_is_an_error_and_leaves_the_socket_usable() {
    run(2, async {
        let udp = UdpSocket::bind(ANY_PORT).await?;
        let itself = udp.local_addr()?;
        let short_of_buffers = std::thread::spawn(move || {
            crate::faults::refusals::refuse(libc::SYS_sendto, libc::ENOBUFS);
            (filch::block_on(udp.send_to(b"udp", itself)), udp)
        });
        let (sent, udp) = filch::task::spawn_blocking(|| short_of_buffers.join().unwrap()).await?;
        assert_eq!(sent.unwrap_err().raw_os_error(), Some(libc::ENOBUFS));
        assert_eq!(udp.send_to(b"udp", itself).await?, 3);
        Ok(())
    });
}
