//! The options of a UDP socket.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};

use super::UdpSocket;
use crate::net::options::socket_options;

socket_options!(UdpSocket, [io.socket()]: ttl, tos, traffic_class, device, error);

impl UdpSocket {
    /// Joins a multicast group on the interface with that address. With
    /// [`Ipv4Addr::UNSPECIFIED`] the OS chooses one.
    pub fn join_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.io
            .socket()
            .on_real_network("a multicast group")?
            .join_multicast_v4(&group, &interface)
    }

    /// Joins a multicast group on the interface with that index. With 0 the OS chooses one.
    pub fn join_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.io
            .socket()
            .on_real_network("a multicast group")?
            .join_multicast_v6(group, interface)
    }

    /// Undoes [`join_multicast_v4`](Self::join_multicast_v4).
    pub fn leave_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.io
            .socket()
            .on_real_network("a multicast group")?
            .leave_multicast_v4(&group, &interface)
    }

    /// Undoes [`join_multicast_v6`](Self::join_multicast_v6).
    pub fn leave_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.io
            .socket()
            .on_real_network("a multicast group")?
            .leave_multicast_v6(group, interface)
    }

    /// Reads `IP_MULTICAST_LOOP`: whether this host hears its own IPv4 multicasts.
    pub fn multicast_loop_v4(&self) -> io::Result<bool> {
        self.io.options().multicast_loop_v4()
    }

    /// Sets the option that [`multicast_loop_v4`](Self::multicast_loop_v4) reads.
    pub fn set_multicast_loop_v4(&self, value: bool) -> io::Result<()> {
        self.io.options().set_multicast_loop_v4(value)
    }

    /// Reads `IPV6_MULTICAST_LOOP`: whether this host hears its own IPv6 multicasts.
    pub fn multicast_loop_v6(&self) -> io::Result<bool> {
        self.io.options().multicast_loop_v6()
    }

    /// Sets the option that [`multicast_loop_v6`](Self::multicast_loop_v6) reads.
    pub fn set_multicast_loop_v6(&self, value: bool) -> io::Result<()> {
        self.io.options().set_multicast_loop_v6(value)
    }

    /// Reads `IP_MULTICAST_TTL`: how many hops an IPv4 multicast may make.
    pub fn multicast_ttl_v4(&self) -> io::Result<u32> {
        self.io.options().multicast_ttl_v4()
    }

    /// Sets the option that [`multicast_ttl_v4`](Self::multicast_ttl_v4) reads.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let socket = UdpSocket::bind("127.0.0.1:0").await?;
    /// assert_eq!(socket.multicast_ttl_v4()?, 1, "by default no router passes them on");
    /// socket.set_multicast_ttl_v4(4)?;
    /// assert_eq!(socket.multicast_ttl_v4()?, 4);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn set_multicast_ttl_v4(&self, value: u32) -> io::Result<()> {
        self.io.options().set_multicast_ttl_v4(value)
    }

    /// Reads `SO_BROADCAST`: whether datagrams may go to a broadcast address.
    pub fn broadcast(&self) -> io::Result<bool> {
        self.io.options().broadcast()
    }

    /// Sets the option that [`broadcast`](Self::broadcast) reads.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let socket = UdpSocket::bind("127.0.0.1:0").await?;
    /// assert!(!socket.broadcast()?, "it is off by default");
    /// socket.set_broadcast(true)?;
    /// assert!(socket.broadcast()?);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn set_broadcast(&self, value: bool) -> io::Result<()> {
        self.io.options().set_broadcast(value)
    }
}
