//! The options of a UDP socket.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};

use super::UdpSocket;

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
    pub fn set_multicast_ttl_v4(&self, value: u32) -> io::Result<()> {
        self.io.options().set_multicast_ttl_v4(value)
    }

    /// Reads `SO_BROADCAST`: whether datagrams may go to a broadcast address.
    pub fn broadcast(&self) -> io::Result<bool> {
        self.io.options().broadcast()
    }

    /// Sets the option that [`broadcast`](Self::broadcast) reads.
    pub fn set_broadcast(&self, value: bool) -> io::Result<()> {
        self.io.options().set_broadcast(value)
    }

    /// Reads `IP_TTL`: how many hops a packet may make.
    pub fn ttl(&self) -> io::Result<u32> {
        self.io.options().ttl_v4()
    }

    /// Sets the option that [`ttl`](Self::ttl) reads.
    pub fn set_ttl(&self, value: u32) -> io::Result<()> {
        self.io.options().set_ttl_v4(value)
    }

    /// Reads `IP_TOS`: the type of service that IPv4 packets carry.
    #[cfg(not(any(target_os = "solaris", target_os = "illumos")))]
    pub fn tos_v4(&self) -> io::Result<u32> {
        self.io.options().tos_v4()
    }

    /// Sets the option that [`tos_v4`](Self::tos_v4) reads.
    #[cfg(not(any(target_os = "solaris", target_os = "illumos")))]
    pub fn set_tos_v4(&self, value: u32) -> io::Result<()> {
        self.io.options().set_tos_v4(value)
    }

    /// The former name of [`tos_v4`](Self::tos_v4).
    #[cfg(not(any(target_os = "solaris", target_os = "illumos")))]
    #[deprecated = "it is now named `tos_v4`"]
    pub fn tos(&self) -> io::Result<u32> {
        self.tos_v4()
    }

    /// The former name of [`set_tos_v4`](Self::set_tos_v4).
    #[cfg(not(any(target_os = "solaris", target_os = "illumos")))]
    #[deprecated = "it is now named `set_tos_v4`"]
    pub fn set_tos(&self, value: u32) -> io::Result<()> {
        self.set_tos_v4(value)
    }

    /// Reads `IPV6_TCLASS`: the traffic class that IPv6 packets carry.
    #[cfg(any(
        target_os = "linux",
        target_os = "android",
        target_os = "macos",
        target_os = "freebsd"
    ))]
    pub fn tclass_v6(&self) -> io::Result<u32> {
        self.io.options().tclass_v6()
    }

    /// Sets the option that [`tclass_v6`](Self::tclass_v6) reads.
    #[cfg(any(
        target_os = "linux",
        target_os = "android",
        target_os = "macos",
        target_os = "freebsd"
    ))]
    pub fn set_tclass_v6(&self, value: u32) -> io::Result<()> {
        self.io.options().set_tclass_v6(value)
    }

    /// Reads `SO_BINDTODEVICE`: the name of the one interface that the socket uses, if any.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn device(&self) -> io::Result<Option<Vec<u8>>> {
        self.io.options().device()
    }

    /// Sets `SO_BINDTODEVICE`, which ties the socket to one interface. `None` unties it.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn bind_device(&self, interface: Option<&[u8]>) -> io::Result<()> {
        self.io.options().bind_device(interface)
    }

    /// Takes the error that is waiting on the socket (`SO_ERROR`), if there is one.
    pub fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.io.socket().take_error()
    }
}
