//! The options that several kinds of IP socket have.

/// Gives `$type` the methods of each named group of options. Its `Socket` is at `self.$socket`.
macro_rules! socket_options {
    ($type:ident, $socket:tt: $($group:ident),+) => {
        impl $type {
            $($crate::net::options::socket_options!(@at $socket $group);)+
        }
    };
    // Only some systems have these three groups.
    (@at [$($socket:tt)+] tos) => {
        #[cfg(not(any(
            target_os = "fuchsia",
            target_os = "haiku",
            target_os = "illumos",
            target_os = "redox",
            target_os = "solaris"
        )))]
        $crate::net::options::socket_options!(@tos $($socket)+);
    };
    (@at [$($socket:tt)+] traffic_class) => {
        #[cfg(any(
            target_os = "android",
            target_os = "cygwin",
            target_os = "dragonfly",
            target_os = "freebsd",
            target_os = "fuchsia",
            target_os = "linux",
            target_os = "macos",
            target_os = "netbsd",
            target_os = "openbsd"
        ))]
        $crate::net::options::socket_options!(@traffic_class $($socket)+);
    };
    (@at [$($socket:tt)+] device) => {
        #[cfg(any(target_os = "android", target_os = "fuchsia", target_os = "linux"))]
        $crate::net::options::socket_options!(@device $($socket)+);
    };
    (@at [$($socket:tt)+] $group:ident) => {
        $crate::net::options::socket_options!(@$group $($socket)+);
    };
    (@ttl $($socket:tt)+) => {
        /// Reads `IP_TTL`: how many hops a packet may make.
        pub fn ttl(&self) -> std::io::Result<u32> {
            self.$($socket)+.options().ttl_v4()
        }

        /// Sets the option that [`ttl`](Self::ttl) reads.
        pub fn set_ttl(&self, value: u32) -> std::io::Result<()> {
            self.$($socket)+.options().set_ttl_v4(value)
        }
    };
    (@tos $($socket:tt)+) => {
        /// Reads `IP_TOS`: the type of service that IPv4 packets carry.
        pub fn tos_v4(&self) -> std::io::Result<u32> {
            self.$($socket)+.options().tos_v4()
        }

        /// Sets the option that [`tos_v4`](Self::tos_v4) reads.
        pub fn set_tos_v4(&self, value: u32) -> std::io::Result<()> {
            self.$($socket)+.options().set_tos_v4(value)
        }

        /// The former name of [`tos_v4`](Self::tos_v4).
        #[deprecated = "it is now named `tos_v4`"]
        pub fn tos(&self) -> std::io::Result<u32> {
            self.tos_v4()
        }

        /// The former name of [`set_tos_v4`](Self::set_tos_v4).
        #[deprecated = "it is now named `set_tos_v4`"]
        pub fn set_tos(&self, value: u32) -> std::io::Result<()> {
            self.set_tos_v4(value)
        }
    };
    (@traffic_class $($socket:tt)+) => {
        /// Reads `IPV6_TCLASS`: the traffic class that IPv6 packets carry.
        pub fn tclass_v6(&self) -> std::io::Result<u32> {
            self.$($socket)+.options().tclass_v6()
        }

        /// Sets the option that [`tclass_v6`](Self::tclass_v6) reads.
        pub fn set_tclass_v6(&self, value: u32) -> std::io::Result<()> {
            self.$($socket)+.options().set_tclass_v6(value)
        }
    };
    (@device $($socket:tt)+) => {
        /// Reads `SO_BINDTODEVICE`: the name of the one interface that the socket uses, if any.
        pub fn device(&self) -> std::io::Result<Option<Vec<u8>>> {
            self.$($socket)+.options().device()
        }

        /// Sets `SO_BINDTODEVICE`, which ties the socket to one interface. `None` unties it.
        pub fn bind_device(&self, interface: Option<&[u8]>) -> std::io::Result<()> {
            self.$($socket)+.options().bind_device(interface)
        }
    };
    (@error $($socket:tt)+) => {
        /// Takes the error that is waiting on the socket (`SO_ERROR`), if there is one.
        pub fn take_error(&self) -> std::io::Result<Option<std::io::Error>> {
            self.$($socket)+.take_error()
        }
    };
    (@nodelay $($socket:tt)+) => {
        /// Reads `TCP_NODELAY`: whether small writes are sent at once rather than gathered.
        pub fn nodelay(&self) -> std::io::Result<bool> {
            self.$($socket)+.options().tcp_nodelay()
        }

        /// Sets the option that [`nodelay`](Self::nodelay) reads.
        pub fn set_nodelay(&self, value: bool) -> std::io::Result<()> {
            self.$($socket)+.options().set_tcp_nodelay(value)
        }
    };
    (@linger $($socket:tt)+) => {
        /// Reads `SO_LINGER`: how long closing waits for unsent data.
        pub fn linger(&self) -> std::io::Result<Option<std::time::Duration>> {
            self.$($socket)+.options().linger()
        }

        /// Sets `SO_LINGER`, in whole seconds and at most the longest that the OS can hold.
        #[deprecated = "dropping a lingering socket blocks the thread; see `set_zero_linger`"]
        pub fn set_linger(&self, linger: Option<std::time::Duration>) -> std::io::Result<()> {
            self.$($socket)+.set_linger(linger)
        }

        /// Makes closing the socket discard unsent data and reset the connection.
        pub fn set_zero_linger(&self) -> std::io::Result<()> {
            self.$($socket)+.set_linger(Some(std::time::Duration::ZERO))
        }
    };
}
pub(super) use socket_options;
