//! UDP. Each datagram has a latency of its own, so they overtake one another.

use std::collections::VecDeque;
use std::net::SocketAddr;

use super::error::Errno;
use super::kernel::{Kernel, State};
use super::table::SocketId;
use super::wire::Packet;
use super::{Address, Happening, HostId, Protocol};
use crate::decisions::Kind;
use filch_driver::Ready;

/// The most that IPv4 can carry.
const LONGEST: usize = 65_507;

/// The receive buffer, and what each datagram takes of it besides its data. Both are near Linux's.
const CAPACITY: usize = 208 << 10;
const OVERHEAD: usize = 768;

#[derive(Default)]
pub(super) struct Mailbox {
    /// Set by `connect`.
    pub(super) peer: Option<SocketAddr>,
    queue: VecDeque<Datagram>,
    used: usize,
}

pub(super) struct Datagram {
    sender: SocketId,
    hosts: (HostId, HostId),
    source: SocketAddr,
    target: SocketAddr,
    data: Vec<u8>,
}

impl Kernel {
    pub(super) fn connect_mailbox(&mut self, id: SocketId, peer: SocketAddr) -> Result<(), Errno> {
        let route = self.route(id, peer)?;
        self.mailbox(id)?.peer = Some(route.target);
        let socket = &mut self.sockets[id];
        socket.local = Address::Ip(socket.local.view_of(route.source));
        Ok(())
    }

    /// With no `target`, it goes to the connected peer.
    pub(super) fn send_datagram(
        &mut self,
        id: SocketId,
        data: &[u8],
        target: Option<SocketAddr>,
    ) -> Result<usize, Errno> {
        let target = target
            .or(self.mailbox(id)?.peer)
            .ok_or(Errno::NoDestination)?;
        if target.port() == 0 {
            return Err(Errno::Invalid);
        }
        let route = self.route(id, target)?;
        if data.len() > LONGEST {
            return Err(Errno::TooLong);
        }
        self.sockets[id].error.take().map_or(Ok(()), Err)?;
        let from = self.sockets[id].host;
        self.record(
            from,
            Happening::Sends(data.len(), Address::Ip(route.target)),
        );
        let loss = self.wire.loss;
        let describe = |_| {
            format!(
                "a datagram from {} to {} is lost",
                route.source, route.target
            )
        };
        let is_lost = (self.wire).decide(
            Kind::LOST_DATAGRAM,
            from,
            |rng| rng.chance(loss).into(),
            describe,
        );
        match route.host {
            Some(to) if is_lost != 0 => {
                self.record(to, Happening::Loses(data.len(), Address::Ip(route.source)));
            }
            Some(to) => {
                let datagram = Datagram {
                    sender: id,
                    hosts: (from, to),
                    source: route.source,
                    target: route.target,
                    data: data.to_vec(),
                };
                self.wire
                    .send(from, to, Packet::Datagram(Box::new(datagram)));
            }
            None => {}
        }
        Ok(data.len())
    }

    /// Hands up to `most` bytes of the next datagram to `sink`.
    pub(super) fn receive_datagram(
        &mut self,
        id: SocketId,
        most: usize,
        peeks: bool,
        mut sink: impl FnMut(&[u8]),
    ) -> Result<(usize, SocketAddr), Errno> {
        self.sockets[id].error.take().map_or(Ok(()), Err)?;
        let mailbox = self.mailbox(id)?;
        let Datagram { data, source, .. } = mailbox.queue.front().ok_or(Errno::WouldBlock)?;
        let (len, source) = (data.len().min(most), *source);
        sink(&data[..len]);
        if !peeks {
            mailbox.used -= data.len() + OVERHEAD;
            mailbox.queue.pop_front();
        }
        Ok((len, self.sockets[id].local.view_of(source)))
    }

    pub(super) fn datagram_arrives(&mut self, datagram: Datagram) {
        let ((from, here), source) = (datagram.hosts, datagram.source);
        let takes = |state: &State| matches!(state, State::Mailbox(mailbox) if mailbox.peer.is_none_or(|peer| peer == source));
        let found = self.find(here, Protocol::Udp, &Address::Ip(datagram.target), takes);
        let (len, source) = (datagram.data.len(), Address::Ip(source));
        let what = match found.and_then(|id| Some((id, self.mailbox(id).ok()?))) {
            Some((_, mailbox)) if mailbox.used >= CAPACITY => Happening::Loses(len, source),
            Some((id, mailbox)) => {
                mailbox.used += len + OVERHEAD;
                mailbox.queue.push_back(datagram);
                self.notify(id, Ready::READABLE);
                Happening::Receives(len, source)
            }
            None => {
                // Only a sender that is connected to this address gets to hear of it.
                let sender = self.mailbox(datagram.sender);
                if sender.is_ok_and(|sender| sender.peer == Some(datagram.target)) {
                    self.wire
                        .send(here, from, Packet::Rejection(datagram.sender));
                }
                Happening::Refuses(source)
            }
        };
        self.record(here, what);
    }

    pub(super) fn refusal_arrives(&mut self, id: SocketId) {
        self.sockets[id].error = Some(Errno::Refused);
        self.notify(id, Ready::ERROR | Ready::WRITABLE);
    }

    fn mailbox(&mut self, id: SocketId) -> Result<&mut Mailbox, Errno> {
        match self.sockets.get(id).map(|socket| &mut socket.state) {
            Some(State::Mailbox(mailbox)) => Ok(mailbox),
            _ => Err(Errno::Aborted),
        }
    }
}
