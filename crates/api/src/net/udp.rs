//! UDP sockets.

use std::future::ready;
use std::io;
use std::net::{self, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::{Context, Poll};

use bytes::BufMut;
use socket2::{Domain, Socket, Type};

use super::addr::{ToSocketAddrs, lookup_host, no_address, try_each};
use super::datagram::{datagram_methods, receives};
use super::evented::{Evented, Kind, READ, WRITE, wraps_evented};
use super::options::socket_options;
use super::sys;
use crate::io::ReadBuf;

/// A UDP socket.
///
/// It talks to anyone through [`send_to`](Self::send_to) and [`recv_from`](Self::recv_from), or
/// to one peer after [`connect`](Self::connect). Every method takes `&self`, so tasks can share
/// it in an `Arc`.
///
/// # Examples
///
/// ```
/// use filch::net::UdpSocket;
///
/// # filch::block_on(async {
/// let server = UdpSocket::bind("127.0.0.1:0").await?;
/// let client = UdpSocket::bind("127.0.0.1:0").await?;
/// client.send_to(b"ping", server.local_addr()?).await?;
///
/// let mut buf = [0; 1500];
/// let (count, sender) = server.recv_from(&mut buf).await?;
/// assert_eq!((&buf[..count], sender), (&b"ping"[..], client.local_addr()?));
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct UdpSocket {
    io: Evented,
}

wraps_evented!(UdpSocket, net::UdpSocket, Kind::Datagram);

impl UdpSocket {
    /// Binds to the first of the addresses that works. Port 0 lets the OS choose.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was bound.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<UdpSocket> {
        try_each(addr, async |addr| {
            let socket = sys::open(Domain::for_address(addr), Type::DGRAM)?;
            socket.bind(&addr.into())?;
            UdpSocket::register(socket)
        })
        .await
    }

    /// Makes the first of the addresses that works the only peer: [`send`](Self::send) goes to it,
    /// and datagrams from others are discarded.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the peer is unchanged.
    pub async fn connect<A: ToSocketAddrs>(&self, addr: A) -> io::Result<()> {
        try_each(addr, |addr| ready(self.socket().connect(&addr.into()))).await
    }

    /// Sends one datagram to the first of the addresses, and returns its length.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the datagram was not sent.
    pub async fn send_to<A: ToSocketAddrs>(&self, buf: &[u8], addr: A) -> io::Result<usize> {
        let target = lookup_host(addr).await?.next().ok_or_else(no_address)?;
        self.io
            .async_io(WRITE, |socket| socket.send_to(buf, &target.into()))
            .await
    }

    /// The `poll` form of [`send_to`](Self::send_to).
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        self.io
            .poll_io(cx, WRITE, |socket| socket.send_to(buf, &target.into()))
    }

    /// As [`send_to`](Self::send_to), but fails with `WouldBlock` rather than wait.
    pub fn try_send_to(&self, buf: &[u8], target: SocketAddr) -> io::Result<usize> {
        self.io
            .try_io(WRITE, |socket| socket.send_to(buf, &target.into()))
    }

    datagram_methods!(SocketAddr, sys::ip_addr);

    receives! {
        /// As [`recv`](Self::recv), but leaves the datagram to be received again.
        peek, try_peek -> usize = sys::peek;
        /// The `poll` form of [`peek`](Self::peek).
        poll_peek -> () = drop;
    }

    receives! {
        /// As [`recv_from`](Self::recv_from), but leaves the datagram to be received again.
        peek_from, try_peek_from -> (usize, SocketAddr) = |socket, buf| {
            let (count, sender) = sys::peek_from(socket, buf)?;
            Ok((count, sys::ip_addr(sender)?))
        };
        /// The `poll` form of [`peek_from`](Self::peek_from).
        poll_peek_from -> SocketAddr = |(_, sender)| sender;
    }

    /// Waits for a datagram and says who sent it, leaving it to be received.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost.
    pub async fn peek_sender(&self) -> io::Result<SocketAddr> {
        self.io.async_io(READ, next_sender).await
    }

    /// The `poll` form of [`peek_sender`](Self::peek_sender).
    pub fn poll_peek_sender(&self, cx: &mut Context<'_>) -> Poll<io::Result<SocketAddr>> {
        self.io.poll_io(cx, READ, next_sender)
    }

    /// As [`peek_sender`](Self::peek_sender), but fails with `WouldBlock` rather than wait.
    pub fn try_peek_sender(&self) -> io::Result<SocketAddr> {
        self.io.try_io(READ, next_sender)
    }

    /// Joins a multicast group on the interface with that address. With
    /// [`Ipv4Addr::UNSPECIFIED`] the OS chooses one.
    pub fn join_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.socket().join_multicast_v4(&group, &interface)
    }

    /// Joins a multicast group on the interface with that index. With 0 the OS chooses one.
    pub fn join_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.socket().join_multicast_v6(group, interface)
    }

    /// Undoes [`join_multicast_v4`](Self::join_multicast_v4).
    pub fn leave_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.socket().leave_multicast_v4(&group, &interface)
    }

    /// Undoes [`join_multicast_v6`](Self::join_multicast_v6).
    pub fn leave_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.socket().leave_multicast_v6(group, interface)
    }

    socket_options!(broadcast, multicast, ttl, tos_v4, tclass_v6, device, error);
}

fn next_sender(socket: &Socket) -> io::Result<SocketAddr> {
    sys::ip_addr(socket.peek_sender()?)
}
