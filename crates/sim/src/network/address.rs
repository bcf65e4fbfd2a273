//! Hosts, their addresses, and which socket is bound where.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::error::Errno;
use super::table::SocketId;

/// The first hosts are in 192.0.2.0/24 (RFC 5737), and the rest in 198.18.0.0/15 (RFC 2544). Both
/// are reserved for tests. Each entry is a first address, and how many there are.
const RANGES: [(Ipv4Addr, u32); 2] = [
    (Ipv4Addr::new(192, 0, 2, 1), 254),
    (Ipv4Addr::new(198, 18, 0, 1), (1 << 17) - 2),
];

/// Linux's default.
const EPHEMERAL: RangeInclusive<u16> = 32768..=60999;

/// A host's number. They count up from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostId(pub usize);

impl HostId {
    /// The host that a network starts with.
    pub const MAIN: HostId = HostId(0);

    /// Its address, unless its number is too high to have one.
    pub fn ip(self) -> Option<IpAddr> {
        let mut offset = u32::try_from(self.0).ok()?;
        for (first, count) in RANGES {
            if offset < count {
                return Some(Ipv4Addr::from_bits(first.to_bits() + offset).into());
            }
            offset -= count;
        }
        None
    }

    /// The host that would have the address `ip`.
    pub(super) fn at(ip: IpAddr) -> Option<HostId> {
        let IpAddr::V4(ip) = ip else { return None };
        let mut before = 0;
        for (first, count) in RANGES {
            let offset = ip.to_bits().wrapping_sub(first.to_bits());
            if offset < count {
                return Some(HostId((before + offset) as usize));
            }
            before += count;
        }
        None
    }
}

/// Shows its address, as the events of a report do.
impl fmt::Display for HostId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ip().map_or(Ok(()), |ip| ip.fmt(f))
    }
}

/// What a socket carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    /// TCP.
    Tcp,
    /// UDP.
    Udp,
    /// A stream within one host, whose address is a name.
    Unix,
}

/// The address of a socket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// Of TCP or UDP.
    Ip(SocketAddr),
    /// A path, or an abstract name with its leading zero byte. An unnamed socket's is empty.
    Unix(Arc<[u8]>),
}

impl Address {
    /// The address of a socket that is not bound.
    pub fn unbound(protocol: Protocol, is_ipv6: bool) -> Address {
        match protocol {
            Protocol::Unix => Address::Unix(Arc::default()),
            _ if is_ipv6 => Address::Ip((Ipv6Addr::UNSPECIFIED, 0).into()),
            _ => Address::Ip((Ipv4Addr::UNSPECIFIED, 0).into()),
        }
    }

    /// Whether it has a port or a name.
    pub fn is_bound(&self) -> bool {
        match self {
            Address::Ip(addr) => addr.port() != 0,
            Address::Unix(name) => !name.is_empty(),
        }
    }

    pub(super) fn ip(&self) -> Result<SocketAddr, Errno> {
        match self {
            Address::Ip(addr) => Ok(*addr),
            Address::Unix(_) => Err(Errno::Invalid),
        }
    }

    /// `other` as a socket with this address shows it: an IPv6 socket maps IPv4 addresses.
    pub(super) fn view_of(&self, other: SocketAddr) -> SocketAddr {
        match (self, other.ip().to_canonical()) {
            (Address::Ip(SocketAddr::V6(_)), IpAddr::V4(ip)) => {
                (ip.to_ipv6_mapped(), other.port()).into()
            }
            (_, ip) => (ip, other.port()).into(),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Ip(addr) => addr.fmt(f),
            Address::Unix(name) => write!(f, "\"{}\"", name.escape_ascii()),
        }
    }
}

/// The addresses that are bound on one host.
#[derive(Default)]
pub(super) struct Bindings {
    places: BTreeMap<Place, Vec<Binding>>,
    /// How many ephemeral ports have been tried. Going round makes a port's reuse rare.
    ports_tried: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Port(Protocol, u16),
    Name(Arc<[u8]>),
}

struct Binding {
    socket: SocketId,
    /// `None` for a name.
    ip: Option<IpAddr>,
    is_shared: bool,
}

impl Bindings {
    /// Returns `address`, with a port chosen if it had none. `is_shared` is `SO_REUSEPORT`.
    pub(super) fn bind(
        &mut self,
        socket: SocketId,
        protocol: Protocol,
        mut address: Address,
        is_shared: bool,
    ) -> Result<Address, Errno> {
        if let Address::Ip(addr) = &mut address
            && addr.port() == 0
        {
            addr.set_port(self.free_port(protocol)?);
        }
        let (place, ip) = split(protocol, &address);
        let others = self.places.entry(place).or_default();
        let clashes = |other: &Binding| covers(other.ip, ip) || covers(ip, other.ip);
        if (others.iter()).any(|other| clashes(other) && !(is_shared && other.is_shared)) {
            return Err(Errno::AddrInUse);
        }
        others.push(Binding {
            socket,
            ip,
            is_shared,
        });
        Ok(address)
    }

    /// Does nothing unless `socket` is bound there.
    pub(super) fn unbind(&mut self, socket: SocketId, protocol: Protocol, address: &Address) {
        let (place, _) = split(protocol, address);
        if let Some(bindings) = self.places.get_mut(&place) {
            bindings.retain(|binding| binding.socket != socket);
            if bindings.is_empty() {
                self.places.remove(&place);
            }
        }
    }

    /// The sockets that a packet for `address` could be meant for.
    pub(super) fn find(
        &self,
        protocol: Protocol,
        address: &Address,
    ) -> impl Iterator<Item = SocketId> + use<'_> {
        let (place, ip) = split(protocol, address);
        let bindings = self.places.get(&place).into_iter().flatten();
        bindings.filter_map(move |binding| covers(binding.ip, ip).then_some(binding.socket))
    }

    fn free_port(&mut self, protocol: Protocol) -> Result<u16, Errno> {
        for _ in EPHEMERAL {
            let port = EPHEMERAL.start() + (self.ports_tried % EPHEMERAL.len()) as u16;
            self.ports_tried += 1;
            if !self.places.contains_key(&Place::Port(protocol, port)) {
                return Ok(port);
            }
        }
        Err(Errno::AddrNotAvailable)
    }
}

fn split(protocol: Protocol, address: &Address) -> (Place, Option<IpAddr>) {
    match address {
        Address::Ip(addr) => (
            Place::Port(protocol, addr.port()),
            Some(addr.ip().to_canonical()),
        ),
        Address::Unix(name) => (Place::Name(name.clone()), None),
    }
}

/// Whether a socket bound to `bound` gets packets for `ip`. IPv6's wildcard takes IPv4 too.
pub(super) fn covers(bound: Option<IpAddr>, ip: Option<IpAddr>) -> bool {
    match (bound, ip) {
        (Some(bound), Some(ip)) if bound.is_unspecified() => bound.is_ipv6() || ip.is_ipv4(),
        _ => bound == ip,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_host_has_an_address_of_its_own_until_they_run_out() {
        let hosts = (0..).map(HostId).map_while(|host| Some((host, host.ip()?)));
        let found = hosts.inspect(|(host, ip)| assert_eq!(HostId::at(*ip), Some(*host)));
        assert_eq!(found.count(), 254 + (1 << 17) - 2);
    }
}
