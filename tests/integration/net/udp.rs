//! UDP sockets.

use std::future::poll_fn;
use std::io::ErrorKind;

#[cfg(target_os = "linux")]
use filch::io::Interest;
use filch::io::{self, ReadBuf};
use filch::net::UdpSocket;

use super::{ANY_PORT, must_wait, run};

async fn two_sockets() -> io::Result<(UdpSocket, UdpSocket)> {
    futures::try_join!(UdpSocket::bind(ANY_PORT), UdpSocket::bind(ANY_PORT))
}

#[test]
fn queued_datagrams_are_received_one_by_one_in_every_form() {
    run(1, async {
        let (sender, receiver) = two_sockets().await?;
        let (from, to) = (sender.local_addr()?, receiver.local_addr()?);
        sender.send_to(b"", to).await?;
        sender.send_to(b"a", to.to_string()).await?;
        sender.try_send_to(b"b", to)?;
        poll_fn(|cx| sender.poll_send_to(cx, b"c", to)).await?;
        sender.connect(to).await?;
        assert_eq!(sender.peer_addr()?, to);
        sender.send(b"d").await?;
        sender.try_send(b"e")?;
        poll_fn(|cx| sender.poll_send(cx, b"f")).await?;

        let mut got = Vec::with_capacity(16);
        assert_eq!(receiver.recv(&mut [0; 8]).await?, 0);
        assert_eq!(receiver.recv_buf_from(&mut got).await?, (1, from));
        assert_eq!(receiver.recv_buf(&mut got).await?, 1);
        assert_eq!(receiver.try_recv_buf(&mut got)?, 1);
        assert_eq!(receiver.try_recv_buf_from(&mut got)?, (1, from));
        assert_eq!(got, b"abcd");
        let mut space = [0; 8];
        let mut buf = ReadBuf::new(&mut space);
        poll_fn(|cx| receiver.poll_recv(cx, &mut buf)).await?;
        assert_eq!(
            poll_fn(|cx| receiver.poll_recv_from(cx, &mut buf)).await?,
            from
        );
        assert_eq!(buf.filled(), b"ef");
        let error = receiver.try_recv(&mut space).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
        Ok(())
    });
}

#[test]
fn peeking_leaves_a_datagram_and_a_small_buffer_cuts_it() {
    run(1, async {
        let (sender, receiver) = two_sockets().await?;
        let from = sender.local_addr()?;
        sender.send_to(b"abcdef", receiver.local_addr()?).await?;
        let mut buf = [0; 8];
        assert_eq!(receiver.peek_sender().await?, from);
        assert_eq!(receiver.peek(&mut buf).await?, 6);
        assert_eq!(receiver.peek_from(&mut buf).await?, (6, from));
        assert_eq!(receiver.recv_from(&mut buf[6..]).await?, (2, from));
        assert_eq!(&buf, b"abcdefab");
        assert!(must_wait(receiver.recv(&mut buf)).await);
        Ok(())
    });
}

/// The OS reports a refusal as an error alone, not as readability.
#[cfg(target_os = "linux")]
#[test]
fn a_refusal_wakes_the_receiver_and_leaves_the_socket_usable() {
    run(1, async {
        let (socket, peer) = two_sockets().await?;
        // A socket that is connected to itself refuses everybody else.
        peer.connect(peer.local_addr()?).await?;
        socket.connect(peer.local_addr()?).await?;
        let mut buf = [0; 8];

        let (refused, sent) = futures::join!(socket.recv(&mut buf), socket.send(b"x"));
        sent?;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::ConnectionRefused);
        assert!(must_wait(socket.recv(&mut buf)).await);
        // The error is used up, so a loop that waits for errors too does not spin.
        let would_block = || Err::<(), _>(ErrorKind::WouldBlock.into());
        assert!(must_wait(socket.ready(Interest::ERROR)).await);
        socket.send(b"x").await?;
        // A reader of the error queue does not take the next one from the receiver.
        socket.ready(Interest::ERROR).await?;
        socket.try_io(Interest::ERROR, would_block).unwrap_err();
        let refused = poll_fn(|cx| socket.poll_recv(cx, &mut ReadBuf::new(&mut buf))).await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::ConnectionRefused);

        // Loopback never fills the send buffer, so this stands in for a send that would block.
        let full = socket.try_io(Interest::WRITABLE, would_block);
        assert_eq!(full.unwrap_err().kind(), ErrorKind::WouldBlock);
        assert!(must_wait(socket.writable()).await, "a sender would spin");

        peer.connect(socket.local_addr()?).await?;
        peer.send(b"ok").await?;
        assert_eq!(socket.recv(&mut buf).await?, 2);
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_receiver_leaves_a_queued_error_to_the_reader_of_the_queue() {
    run(1, async {
        let (socket, peer) = two_sockets().await?;
        peer.connect(peer.local_addr()?).await?;
        socket.connect(peer.local_addr()?).await?;
        let (fd, on) = (std::os::fd::AsRawFd::as_raw_fd(&socket), 1_i32);
        // SAFETY: the option is an integer, and `on` outlives the call.
        let set = unsafe {
            libc::setsockopt(
                fd,
                libc::SOL_IP,
                libc::IP_RECVERR,
                (&raw const on).cast(),
                4,
            )
        };
        assert_eq!(set, 0);
        socket.send(b"x").await?;
        socket.recv(&mut [0]).await.unwrap_err();
        assert!(must_wait(socket.recv(&mut [0])).await);
        assert!(!must_wait(socket.ready(Interest::ERROR)).await);
        Ok(())
    });
}

#[test]
fn options_read_back_as_they_were_set() {
    run(1, async {
        let socket = UdpSocket::from_std(std::net::UdpSocket::bind(ANY_PORT)?)?;
        socket.set_broadcast(true)?;
        socket.set_ttl(9)?;
        socket.set_multicast_ttl_v4(3)?;
        socket.set_multicast_loop_v4(false)?;
        socket.set_tos_v4(0x10)?;
        assert!(socket.broadcast()? && !socket.multicast_loop_v4()?);
        assert_eq!((socket.ttl()?, socket.multicast_ttl_v4()?), (9, 3));
        assert_eq!(socket.tos_v4()?, 0x10);
        let error = socket.into_std()?.recv(&mut [0]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
        Ok(())
    });
}

#[cfg(unix)]
#[test]
#[expect(deprecated, reason = "they are under test")]
fn the_former_names_of_the_type_of_service_still_work() {
    run(1, async {
        let (udp, tcp) = (
            UdpSocket::bind(ANY_PORT).await?,
            filch::net::TcpSocket::new_v4()?,
        );
        udp.set_tos(16)?;
        tcp.set_tos(32)?;
        assert_eq!(
            [udp.tos()?, udp.tos_v4()?, tcp.tos()?, tcp.tos_v4()?],
            [16, 16, 32, 32]
        );
        Ok(())
    });
}
