//! Socket options and OS handles, written once for the types that share them.
//!
//! Each macro serves a type with a method `socket(&self) -> &socket2::Socket`.

/// A getter and a setter for each option named.
macro_rules! socket_options {
    ($($option:ident),+) => { $($crate::net::options::socket_options!(@ $option);)+ };

    (@ nodelay) => { socket_options!(@pair nodelay = tcp_nodelay, set_nodelay = set_tcp_nodelay, bool,
        "`TCP_NODELAY`: whether small writes are sent at once rather than gathered"); };
    (@ quickack) => { socket_options!(@pair #[cfg(any(target_os = "linux", target_os = "android"))]
        quickack = tcp_quickack, set_quickack = set_tcp_quickack, bool,
        "`TCP_QUICKACK`: whether data is acknowledged at once. The kernel may change it again"); };
    (@ keepalive) => { socket_options!(@pair keepalive = keepalive, set_keepalive = set_keepalive, bool,
        "`SO_KEEPALIVE`: whether an idle connection is probed"); };
    (@ reuseaddr) => { socket_options!(@pair reuseaddr = reuse_address, set_reuseaddr = set_reuse_address, bool,
        "`SO_REUSEADDR`: whether an address that closed connections still hold can be bound"); };
    (@ reuseport) => { socket_options!(@pair
        #[cfg(all(unix, not(any(target_os = "solaris", target_os = "illumos", target_os = "cygwin"))))]
        reuseport = reuse_port, set_reuseport = set_reuse_port, bool,
        "`SO_REUSEPORT`: whether several sockets can bind one port. Each must set it first"); };
    (@ ttl) => { socket_options!(@pair ttl = ttl_v4, set_ttl = set_ttl_v4, u32,
        "`IP_TTL`: how many hops a packet may make"); };
    (@ tos_v4) => { socket_options!(@pair #[cfg(not(any(target_os = "solaris", target_os = "illumos")))]
        tos_v4 = tos_v4, set_tos_v4 = set_tos_v4, u32,
        "`IP_TOS`: the type of service that IPv4 packets carry"); };
    (@ tclass_v6) => { socket_options!(@pair
        #[cfg(any(target_os = "linux", target_os = "android", target_os = "macos", target_os = "freebsd"))]
        tclass_v6 = tclass_v6, set_tclass_v6 = set_tclass_v6, u32,
        "`IPV6_TCLASS`: the traffic class that IPv6 packets carry"); };
    (@ broadcast) => { socket_options!(@pair broadcast = broadcast, set_broadcast = set_broadcast, bool,
        "`SO_BROADCAST`: whether datagrams may go to a broadcast address"); };
    (@ multicast) => {
        socket_options!(@pair multicast_loop_v4 = multicast_loop_v4,
            set_multicast_loop_v4 = set_multicast_loop_v4, bool,
            "`IP_MULTICAST_LOOP`: whether this host hears its own IPv4 multicasts");
        socket_options!(@pair multicast_loop_v6 = multicast_loop_v6,
            set_multicast_loop_v6 = set_multicast_loop_v6, bool,
            "`IPV6_MULTICAST_LOOP`: whether this host hears its own IPv6 multicasts");
        socket_options!(@pair multicast_ttl_v4 = multicast_ttl_v4,
            set_multicast_ttl_v4 = set_multicast_ttl_v4, u32,
            "`IP_MULTICAST_TTL`: how many hops an IPv4 multicast may make");
    };

    (@ device) => {
        /// Reads `SO_BINDTODEVICE`: the name of the one interface that the socket uses, if any.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        pub fn device(&self) -> std::io::Result<Option<Vec<u8>>> {
            self.socket().device()
        }

        /// Sets `SO_BINDTODEVICE`, which ties the socket to one interface. `None` unties it.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        pub fn bind_device(&self, interface: Option<&[u8]>) -> std::io::Result<()> {
            self.socket().bind_device(interface)
        }
    };

    (@ linger) => {
        /// Reads `SO_LINGER`: how long closing waits for unsent data.
        pub fn linger(&self) -> std::io::Result<Option<std::time::Duration>> {
            self.socket().linger()
        }

        /// Sets `SO_LINGER`, in whole seconds and at most the longest that the OS can hold.
        #[deprecated = "dropping a lingering socket blocks the thread; see `set_zero_linger`"]
        pub fn set_linger(&self, linger: Option<std::time::Duration>) -> std::io::Result<()> {
            let seconds = if cfg!(target_os = "linux") { i32::MAX } else { i16::MAX.into() };
            let longest = std::time::Duration::from_secs(seconds.unsigned_abs().into());
            self.socket().set_linger(linger.map(|linger| linger.min(longest)))
        }

        /// Makes closing the socket discard unsent data and reset the connection.
        pub fn set_zero_linger(&self) -> std::io::Result<()> {
            self.socket().set_linger(Some(std::time::Duration::ZERO))
        }
    };

    (@ error) => {
        /// Takes the error that is waiting on the socket (`SO_ERROR`), if there is one.
        pub fn take_error(&self) -> std::io::Result<Option<std::io::Error>> {
            self.socket().take_error()
        }
    };

    (@pair $(#[$platforms:meta])? $get:ident = $os_get:ident, $set:ident = $os_set:ident,
        $value:ty, $meaning:literal) => {
        #[doc = concat!("Reads ", $meaning, ".")]
        $(#[$platforms])?
        pub fn $get(&self) -> std::io::Result<$value> {
            self.socket().$os_get()
        }

        #[doc = concat!("Sets ", $meaning, ".")]
        $(#[$platforms])?
        pub fn $set(&self, value: $value) -> std::io::Result<()> {
            self.socket().$os_set(value)
        }
    };
}
pub(super) use socket_options;

/// `AsFd` and `AsRawFd`, or their Windows counterparts.
macro_rules! borrow_handle {
    ($socket:ty) => {
        #[cfg(unix)]
        impl std::os::fd::AsFd for $socket {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.socket().as_fd()
            }
        }

        #[cfg(unix)]
        impl std::os::fd::AsRawFd for $socket {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                self.socket().as_raw_fd()
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::AsSocket for $socket {
            fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
                self.socket().as_socket()
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::AsRawSocket for $socket {
            fn as_raw_socket(&self) -> std::os::windows::io::RawSocket {
                self.socket().as_raw_socket()
            }
        }
    };
}
pub(super) use borrow_handle;
