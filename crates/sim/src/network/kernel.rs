//! What is the same for every kind of socket: binding, routing, closing.

use std::collections::VecDeque;
use std::mem;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::Waker;
use std::time::Duration;

use super::address::{Bindings, covers};
use super::datagram::Mailbox;
use super::error::Errno;
use super::listener::Listener;
use super::stream::Stream;
use super::table::{SocketId, Sockets};
use super::wire::{Packet, Wire};
use super::{Address, Event, Happening, HostId, Protocol};
use crate::decisions::{Decisions, Kind};
use filch_driver::{Nanos, Notifier, Ready};

/// How many events are kept: about a screen.
const RECENT_EVENTS: usize = 30;

/// How long the end of a TCP connection that closed first keeps its port, as on Linux.
const TIME_WAIT: Nanos = 60_000_000_000;

pub(super) struct Kernel {
    pub(super) wire: Wire,
    pub(super) sockets: Sockets,
    pub(super) hosts: Vec<Host>,
    pub(super) events: VecDeque<Event>,
    /// To be woken once the lock is released.
    pub(super) woken: Vec<Waker>,
}

#[derive(Default)]
pub(super) struct Host {
    pub(super) bindings: Bindings,
    has_crashed: bool,
    /// The addresses of connections that were closed here first, each with the time until which it is taken.
    closed: VecDeque<(Nanos, SocketAddr)>,
}

pub(super) struct Socket {
    pub(super) serial: u64,
    pub(super) host: HostId,
    pub(super) protocol: Protocol,
    pub(super) local: Address,
    /// Present while a [`SimSocket`](super::SimSocket) has the socket. That holds a clone, so no
    /// waker is ever dropped under the lock.
    pub(super) notifier: Option<Notifier>,
    /// What the next call reports, once.
    pub(super) error: Option<Errno>,
    /// `SO_REUSEADDR`.
    pub(super) may_rebind: bool,
    pub(super) state: State,
}

pub(super) enum State {
    /// Not yet a listener or a stream.
    New,
    Listener(Listener),
    Stream(Stream),
    Mailbox(Mailbox),
    /// Its host has crashed.
    Dead,
}

impl Kernel {
    pub(super) fn new(seed: u64, decisions: Decisions) -> Kernel {
        Kernel {
            wire: Wire::new(seed, decisions),
            sockets: Sockets::default(),
            hosts: vec![Host::default()],
            events: VecDeque::with_capacity(RECENT_EVENTS),
            woken: Vec::new(),
        }
    }

    pub(super) fn add_host(&mut self) -> Option<(HostId, IpAddr)> {
        let host = HostId(self.hosts.len());
        let ip = host.ip()?;
        self.hosts.push(Host::default());
        Some((host, ip))
    }

    pub(super) fn open(&mut self, host: HostId, protocol: Protocol, local: Address) -> SocketId {
        let state = match protocol {
            _ if self.hosts[host.0].has_crashed => State::Dead,
            Protocol::Udp => State::Mailbox(Mailbox::default()),
            Protocol::Tcp | Protocol::Unix => State::New,
        };
        self.sockets.insert(|serial| Socket {
            serial,
            host,
            protocol,
            local,
            notifier: None,
            error: None,
            may_rebind: false,
            state,
        })
    }

    /// Has `notifier` hear of the socket's events, starting with its present state.
    pub(super) fn attach(&mut self, id: SocketId, notifier: Notifier) {
        let socket = &mut self.sockets[id];
        socket.notifier = Some(notifier);
        let ready = match &socket.state {
            State::New | State::Listener(_) => Ready::EMPTY,
            State::Stream(stream) => stream.readiness(),
            State::Mailbox(_) => Ready::WRITABLE,
            State::Dead => failed(),
        };
        self.notify(id, ready);
    }

    pub(super) fn notify(&mut self, id: SocketId, ready: Ready) {
        if let Some(notifier) = &self.sockets[id].notifier {
            notifier.deliver(ready, &mut self.woken);
        }
    }

    pub(super) fn bind(&mut self, id: SocketId, to: Address, is_shared: bool) -> Result<(), Errno> {
        if !is_shared && self.is_kept_by_connection(id, &to) {
            return Err(Errno::AddrInUse);
        }
        let socket = &mut self.sockets[id];
        match (&socket.local, &to) {
            _ if matches!(socket.state, State::Dead) => return Err(Errno::Aborted),
            _ if socket.local.is_bound() => return Err(Errno::Invalid),
            (Address::Ip(own), Address::Ip(to)) if own.is_ipv4() == to.is_ipv4() => {
                let ip = to.ip().to_canonical();
                if !(ip.is_unspecified() || ip.is_loopback() || Some(ip) == socket.host.ip()) {
                    return Err(Errno::AddrNotAvailable);
                }
            }
            (Address::Unix(_), Address::Unix(_)) if to.is_bound() => {}
            _ => return Err(Errno::Invalid),
        }
        let bindings = &mut self.hosts[socket.host.0].bindings;
        socket.local = bindings.bind(id, socket.protocol, to, is_shared)?;
        Ok(())
    }

    /// Whether a connection, open or lately closed, keeps this socket from binding to `to`.
    fn is_kept_by_connection(&self, id: SocketId, to: &Address) -> bool {
        let socket = &self.sockets[id];
        let Ok(to) = to.ip() else { return false };
        if socket.may_rebind || socket.protocol != Protocol::Tcp || to.port() == 0 {
            return false;
        }
        let open = (self.sockets.slab.iter())
            .filter(|(_, other)| {
                other.host == socket.host && matches!(other.state, State::Stream(_))
            })
            .filter_map(|(_, other)| other.local.ip().ok());
        let closed = self.hosts[socket.host.0].closed.iter();
        let closed = closed.filter_map(|(until, local)| (*until > self.wire.now).then_some(*local));
        let ip = |address: SocketAddr| Some(address.ip().to_canonical());
        (open.chain(closed)).any(|taken| taken.port() == to.port() && covers(ip(to), ip(taken)))
    }

    /// This end of a connection is the first to close, and so keeps its address for a while.
    pub(super) fn begin_time_wait(&mut self, id: SocketId) {
        let (socket, now) = (&self.sockets[id], self.wire.now);
        let closed = &mut self.hosts[socket.host.0].closed;
        closed.drain(..closed.partition_point(|(until, _)| *until <= now));
        closed.extend(
            socket
                .local
                .ip()
                .map(|local| (now.saturating_add(TIME_WAIT), local)),
        );
    }

    /// Gives an IP socket an ephemeral port, unless it has a port.
    pub(super) fn ensure_bound(&mut self, id: SocketId) -> Result<(), Errno> {
        match &self.sockets[id].local {
            local if local.is_bound() => Ok(()),
            local => self.bind(id, local.clone(), false),
        }
    }

    /// How a packet from this socket gets to `target`.
    pub(super) fn route(&mut self, id: SocketId, target: SocketAddr) -> Result<Route, Errno> {
        self.ensure_bound(id)?;
        let socket = &self.sockets[id];
        let local = socket.local.ip()?;
        if local.is_ipv4() && target.is_ipv6() {
            return Err(Errno::WrongFamily);
        }
        let ip = match target.ip().to_canonical() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            ip if ip.is_multicast() || ip == Ipv4Addr::BROADCAST => return Err(Errno::Unsupported),
            ip => ip,
        };
        let host = match ip.is_loopback() {
            true => Some(socket.host),
            false => HostId::at(ip).filter(|host| host.0 < self.hosts.len()),
        };
        let source = match local.ip().to_canonical() {
            bound if bound.is_loopback() && host != Some(socket.host) => {
                return Err(Errno::Invalid);
            }
            bound if !bound.is_unspecified() => bound,
            _ if ip.is_loopback() && ip.is_ipv4() => Ipv4Addr::LOCALHOST.into(),
            _ if ip.is_loopback() => ip,
            _ => socket.host.ip().ok_or(Errno::AddrNotAvailable)?,
        };
        Ok(Route {
            host,
            source: (source, local.port()).into(),
            target: (ip, target.port()).into(),
        })
    }

    /// The socket at `address` that `takes` packets. The seed chooses among those that share it.
    pub(super) fn find(
        &mut self,
        host: HostId,
        protocol: Protocol,
        address: &Address,
        takes: impl Fn(&State) -> bool,
    ) -> Option<SocketId> {
        let bound = self.hosts[host.0].bindings.find(protocol, address);
        let takers = Vec::from_iter(bound.filter(|id| takes(&self.sockets[*id].state)));
        if takers.len() < 2 {
            return takers.first().copied();
        }
        let count = takers.len() as u64;
        let describe =
            |index| format!("of the sockets that share {address}, number {index} gets a packet");
        let index = (self.wire).decide(
            Kind::SHARED_PORT,
            host,
            |rng| rng.within(0..count),
            describe,
        );
        Some(takers[(index % count) as usize])
    }

    /// Closes a socket. A stream stays in the table until its last segment has arrived.
    pub(super) fn close(&mut self, id: SocketId, resets: bool) {
        self.sockets[id].notifier = None;
        self.release(id, resets);
        match &mut self.sockets[id].state {
            State::Stream(stream) if stream.is_sending() => stream.is_closed = true,
            _ => self.sockets.remove(id),
        }
    }

    /// Frees the socket's address and ends its connections.
    fn release(&mut self, id: SocketId, resets: bool) {
        let socket = &mut self.sockets[id];
        (self.hosts[socket.host.0].bindings).unbind(id, socket.protocol, &socket.local);
        match &mut socket.state {
            State::Stream(_) => self.end_stream(id, resets),
            state => {
                if let State::Listener(listener) = mem::replace(state, State::Dead) {
                    (listener.queue.into_iter()).for_each(|queued| self.close(queued, true));
                }
            }
        }
    }

    pub(super) fn crash(&mut self, host: HostId) {
        self.hosts[host.0].has_crashed = true;
        let is_open_there = |socket: &Socket| socket.host == host && socket.notifier.is_some();
        for id in self.sockets.ids(is_open_there) {
            // The kernel of a killed process closes its sockets as the process would have. A machine that has
            // lost them answers with a reset.
            let peer = self.stream(id).ok().filter(|stream| stream.is_connected());
            let ends_cleanly = peer
                .map(|stream| stream.peer_address.clone())
                .is_some_and(|peer| {
                    let describe =
                        |_| format!("the connection of {host} with {peer} ends with no reset");
                    (self.wire).decide(Kind::CLEAN_END, host, |rng| rng.one_in(2).into(), describe)
                        != 0
                });
            self.release(id, !ends_cleanly);
            if let Ok(stream) = self.stream(id) {
                stream.is_dead = true;
            }
            self.sockets[id].error = Some(Errno::Aborted);
            self.notify(id, failed());
        }
    }

    pub(super) fn boot(&mut self, host: HostId) {
        self.hosts[host.0].has_crashed = false;
    }

    pub(super) fn deliver(&mut self) {
        while let Some(packet) = self.wire.arrival() {
            match packet {
                Packet::Segment(sender) => self.segment_arrives(sender),
                Packet::Rejection(id) => match self.sockets.get(id).map(|socket| &socket.state) {
                    Some(State::Stream(_)) => self.reset_arrives(id),
                    Some(State::Mailbox(_)) => self.refusal_arrives(id),
                    _ => {}
                },
                Packet::Datagram(datagram) => self.datagram_arrives(*datagram),
            }
            if !self.woken.is_empty() && !self.delivers_another() {
                break;
            }
        }
    }

    fn delivers_another(&mut self) -> bool {
        let describe = |_| "two packets arrive before any task runs".to_owned();
        self.wire
            .next_arrival()
            .is_some_and(|due| due <= self.wire.now)
            && (self.wire).decide(
                Kind::DELIVERY,
                HostId::MAIN,
                |rng| rng.one_in(4).into(),
                describe,
            ) != 0
    }

    pub(super) fn record(&mut self, host: HostId, what: Happening) {
        if self.events.len() == RECENT_EVENTS {
            self.events.pop_front();
        }
        let time = Duration::from_nanos(self.wire.now);
        self.events.push_back(Event { time, host, what });
    }

    pub(super) fn shut_down(&mut self) {
        for (_, socket) in &self.sockets.slab {
            if let Some(notifier) = &socket.notifier {
                notifier.shut_down(&mut self.woken);
            }
        }
    }
}

/// What a socket reports once nothing works any more.
pub(super) fn failed() -> Ready {
    Ready::READABLE | Ready::WRITABLE | Ready::READ_CLOSED | Ready::WRITE_CLOSED | Ready::ERROR
}

pub(super) struct Route {
    /// `None` if no host has the address.
    pub(super) host: Option<HostId>,
    pub(super) source: SocketAddr,
    pub(super) target: SocketAddr,
}
