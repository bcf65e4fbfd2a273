//! Making connections: listening, connecting and accepting.
//!
//! A TCP client sends `Open`. The listener's host makes the far end and queues it, and answers
//! `Opened` once that is within the backlog. A Unix connection is made at once.

use std::collections::VecDeque;

use super::error::Errno;
use super::kernel::{Kernel, State};
use super::stream::{Segment, Stream};
use super::table::SocketId;
use super::wire::Packet;
use super::{Address, Happening, HostId, Protocol};
use filch_driver::Ready;

/// Linux's default limit on a backlog.
const LONGEST_BACKLOG: usize = 4096;

pub(super) struct Listener {
    /// The far ends that are not yet accepted. Those beyond `room` have not been answered.
    pub(super) queue: VecDeque<SocketId>,
    room: usize,
}

impl Kernel {
    pub(super) fn listen(&mut self, id: SocketId, backlog: usize) -> Result<(), Errno> {
        self.ensure_new(id)?;
        self.ensure_bound(id)?;
        let socket = &mut self.sockets[id];
        socket.state = State::Listener(Listener {
            queue: VecDeque::new(),
            // Linux, too, takes one more than it is asked to.
            room: backlog.min(LONGEST_BACKLOG) + 1,
        });
        let (host, local) = (socket.host, socket.local.clone());
        self.record(host, Happening::Listens(local));
        Ok(())
    }

    pub(super) fn accept(&mut self, id: SocketId) -> Result<(SocketId, Address), Errno> {
        let accepted = self
            .listener(id)?
            .queue
            .pop_front()
            .ok_or(Errno::WouldBlock)?;
        // That makes room for the next client that has not given up.
        let last = self.listener(id)?.room - 1;
        while let Some(&next) = self.listener(id)?.queue.get(last) {
            let client = self
                .stream(next)?
                .peer
                .and_then(|peer| self.stream(peer).ok());
            if client.is_some_and(|client| !client.is_closed) {
                self.transmit(next, Segment::Opened);
                break;
            }
            self.listener(id)?.queue.remove(last);
            self.sockets.remove(next);
        }
        Ok((accepted, self.stream(accepted)?.peer_address.clone()))
    }

    pub(super) fn connect_stream(&mut self, id: SocketId, target: Address) -> Result<(), Errno> {
        self.ensure_new(id)?;
        let host = self.sockets[id].host;
        self.record(host, Happening::Connects(target.clone()));
        if self.sockets[id].protocol == Protocol::Unix {
            return self.connect_by_name(id, target);
        }
        let route = self.route(id, target.ip()?)?;
        let far_host = route.host.ok_or(Errno::Unreachable)?;
        let socket = &mut self.sockets[id];
        let target = Address::Ip(socket.local.view_of(route.target));
        socket.local = Address::Ip(socket.local.view_of(route.source));
        socket.state = State::Stream(Stream::new(None, far_host, target));
        self.transmit(id, Segment::Open);
        Ok(())
    }

    fn connect_by_name(&mut self, id: SocketId, name: Address) -> Result<(), Errno> {
        let host = self.sockets[id].host;
        let Some(listener) = self.find(host, Protocol::Unix, &name, |_| true) else {
            let is_abstract = matches!(&name, Address::Unix(name) if name.starts_with(b"\0"));
            return Err(if is_abstract {
                Errno::Refused
            } else {
                Errno::NotFound
            });
        };
        let waiting = self.listener(listener).map_err(|_| Errno::Refused)?;
        if waiting.queue.len() >= waiting.room {
            return Err(Errno::WouldBlock);
        }
        let far = self.pair_with(id, name);
        self.listener(listener)?.queue.push_back(far);
        self.notify(listener, Ready::READABLE);
        Ok(())
    }

    /// Connects a new Unix socket to another, which this makes with the address `name`.
    pub(super) fn pair_with(&mut self, near: SocketId, name: Address) -> SocketId {
        let (host, near_name) = (self.sockets[near].host, self.sockets[near].local.clone());
        let far = self.open(host, Protocol::Unix, name.clone());
        self.sockets[far].state = State::Stream(Stream::new(Some(near), host, near_name));
        self.sockets[near].state = State::Stream(Stream::new(Some(far), host, name));
        self.notify(near, Ready::WRITABLE);
        far
    }

    /// The `Open` of `client` reaches the host `here`, for its address `target`.
    pub(super) fn open_arrives(&mut self, client: SocketId, here: HostId, target: Address) {
        let (client_host, source) = (
            self.sockets[client].host,
            self.sockets[client].local.clone(),
        );
        let listens = |state: &State| matches!(state, State::Listener(_));
        let listener = self.find(here, Protocol::Tcp, &target, listens);
        let (Some(listener), Address::Ip(from), Address::Ip(to)) = (listener, &source, &target)
        else {
            self.record(here, Happening::Refuses(source));
            return self.wire.send(here, client_host, Packet::Rejection(client));
        };
        let [from, to] =
            [from, to].map(|addr| Address::Ip(self.sockets[listener].local.view_of(*addr)));
        let far = self.open(here, Protocol::Tcp, to);
        self.sockets[far].state = State::Stream(Stream::new(Some(client), client_host, from));
        self.record(here, Happening::Admits(source));

        let waiting = self
            .listener(listener)
            .expect("it was chosen for listening");
        waiting.queue.push_back(far);
        if waiting.queue.len() <= waiting.room {
            self.transmit(far, Segment::Opened);
            self.notify(listener, Ready::READABLE);
        }
    }

    fn ensure_new(&self, id: SocketId) -> Result<(), Errno> {
        match self.sockets[id].state {
            State::New => Ok(()),
            State::Dead => Err(Errno::Aborted),
            _ => Err(Errno::Invalid),
        }
    }

    fn listener(&mut self, id: SocketId) -> Result<&mut Listener, Errno> {
        match &mut self.sockets[id].state {
            State::Listener(listener) => Ok(listener),
            _ => Err(Errno::Invalid),
        }
    }
}
