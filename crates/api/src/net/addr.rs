//! Turning what a caller names into socket addresses, without blocking a worker.

use std::io;
use std::net::{self, IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use socket2::SockAddr;

#[cfg(feature = "sim")]
use crate::runtime::context::is_simulated;
use crate::sys::wait;
use crate::task::spawn_blocking;
use sealed::{Sealed, Target};

/// Finds the addresses of a host.
///
/// A name goes to the system's resolver, on the blocking pool. A literal address needs neither.
/// In a simulation, only its hosts and `localhost` are found.
///
/// # Cancel safety
///
/// Nothing is lost. A lookup that has started runs to its end, and its answer is discarded.
///
/// # Examples
///
/// ```
/// # filch::block_on(async {
/// let mut found = filch::net::lookup_host("localhost:8080").await?;
/// assert!(found.any(|addr| addr.ip().is_loopback() && addr.port() == 8080));
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
///
/// A literal address is only parsed:
///
/// ```
/// use filch::net::lookup_host;
///
/// # filch::block_on(async {
/// let found: Vec<_> = lookup_host(("::1", 443)).await?.collect();
/// assert_eq!(found.len(), 1);
/// assert_eq!(found[0].to_string(), "[::1]:443");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub async fn lookup_host<T: ToSocketAddrs>(
    host: T,
) -> io::Result<impl Iterator<Item = SocketAddr>> {
    let (literal, list) = match host.target() {
        Target::Literal(addr) => (Some(addr), Vec::new()),
        Target::List(addrs) => (None, addrs),
        #[cfg(feature = "sim")]
        Target::Name(name) if is_simulated() => {
            (Some(simulated::resolve_with_port(&name)?), Vec::new())
        }
        #[cfg(feature = "sim")]
        Target::Host(host, port) if is_simulated() => {
            (Some((simulated::resolve(&host)?, port).into()), Vec::new())
        }
        Target::Name(name) => (None, resolve(name).await?),
        Target::Host(host, port) => (None, resolve((host, port)).await?),
    };
    Ok(literal.into_iter().chain(list))
}

/// Something that stands for socket addresses: an address, a slice of them, a `"host:port"`
/// string or a `(host, port)` pair.
///
/// A string is taken as it is, so spaces around it are an error. The trait is sealed;
/// [`lookup_host`] yields the addresses.
///
/// # Examples
///
/// ```
/// use std::net::{Ipv4Addr, SocketAddr};
/// use filch::net::lookup_host;
///
/// # filch::block_on(async {
/// let expected = Some(SocketAddr::from(([127, 0, 0, 1], 80)));
/// assert_eq!(lookup_host("127.0.0.1:80").await?.next(), expected);
/// assert_eq!(lookup_host((Ipv4Addr::LOCALHOST, 80)).await?.next(), expected);
/// assert!(lookup_host("127.0.0.1").await.is_err(), "the port is missing");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub trait ToSocketAddrs: Sealed {}

mod sealed {
    use std::net::SocketAddr;

    pub trait Sealed {
        fn target(&self) -> Target;
    }

    #[derive(Debug)]
    pub enum Target {
        Literal(SocketAddr),
        List(Vec<SocketAddr>),
        /// A host and a port, in one string.
        Name(String),
        Host(String, u16),
    }
}

macro_rules! targets {
    ($($($kind:ty),+ => |$value:ident| $target:expr;)*) => {$($(
        impl ToSocketAddrs for $kind {}

        impl Sealed for $kind {
            fn target(&self) -> Target {
                let $value = self;
                $target
            }
        }
    )+)*};
}

targets! {
    SocketAddr => |addr| Target::Literal(*addr);
    SocketAddrV4, SocketAddrV6, (IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16)
        => |addr| Target::Literal(SocketAddr::from(*addr));
    &[SocketAddr] => |addrs| Target::List(addrs.to_vec());
    str, String => |name| match name.parse() {
        Ok(addr) => Target::Literal(addr),
        Err(_) => Target::Name(name.to_owned()),
    };
    (&str, u16), (String, u16) => |pair| match pair.0.parse() {
        Ok(ip) => Target::Literal(SocketAddr::new(ip, pair.1)),
        Err(_) => Target::Host(pair.0.to_owned(), pair.1),
    };
}

impl<T: ToSocketAddrs + ?Sized> ToSocketAddrs for &T {}

impl<T: Sealed + ?Sized> Sealed for &T {
    fn target(&self) -> Target {
        (**self).target()
    }
}

/// Tries each address in turn. Returns the first success, or else the last error.
pub(super) async fn try_each<T, F: Future<Output = io::Result<T>>>(
    addrs: impl ToSocketAddrs,
    mut attempt: impl FnMut(SocketAddr) -> F,
) -> io::Result<T> {
    wait::charge().await;
    let mut last_error = None;
    for addr in lookup_host(addrs).await? {
        match attempt(addr).await {
            Ok(value) => return Ok(value),
            Err(error) => last_error = Some(error),
        }
    }
    Err(last_error.unwrap_or_else(no_address))
}

pub(super) fn ip_addr(addr: SockAddr) -> io::Result<SocketAddr> {
    addr.as_socket()
        .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "this is not an IP socket"))
}

pub(super) fn no_address() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "there is no address to use")
}

async fn resolve<N>(name: N) -> io::Result<Vec<SocketAddr>>
where
    N: net::ToSocketAddrs + std::fmt::Debug + Send + 'static,
{
    spawn_blocking(move || match name.to_socket_addrs() {
        Ok(addrs) => Ok(addrs.collect()),
        // An OS error stays whole, so that its code can be read.
        Err(error) if error.raw_os_error().is_some() => Err(error),
        Err(error) => {
            let cause = format!("cannot resolve {name:?}: {error}");
            Err(io::Error::new(error.kind(), cause))
        }
    })
    .await?
}

/// Names in a simulation.
#[cfg(feature = "sim")]
mod simulated {
    use std::io;
    use std::net::{IpAddr, SocketAddr};

    use filch_sim::World;

    /// The address of a host of the current simulation.
    pub(super) fn resolve(name: &str) -> io::Result<IpAddr> {
        World::try_current()?.resolve(name).ok_or_else(|| {
            let cause = format!("cannot resolve {name:?}: the simulation has no such host");
            io::Error::new(io::ErrorKind::NotFound, cause)
        })
    }

    /// As [`resolve`], for `host:port`.
    pub(super) fn resolve_with_port(text: &str) -> io::Result<SocketAddr> {
        match text
            .rsplit_once(':')
            .map(|(name, port)| (name, port.parse()))
        {
            Some((name, Ok(port))) => Ok((resolve(name)?, port).into()),
            _ => {
                let cause = format!("cannot resolve {text:?}: it does not end in a port");
                Err(io::Error::new(io::ErrorKind::InvalidInput, cause))
            }
        }
    }
}
