//! A program's handle to a simulated socket: the calls of a non-blocking one.

use std::io::{self, IoSlice};

use super::error::Errno;
use super::kernel::{Kernel, State};
use super::table::SocketId;
use super::{Address, HostId, Network, Protocol};
use filch_driver::{Notifier, Registration};

/// A socket on a [`Network`]. Dropping it closes it.
#[derive(Debug)]
pub struct SimSocket {
    network: Network,
    id: SocketId,
    protocol: Protocol,
    notifier: Notifier,
    /// Whether closing resets the connection, as with `SO_LINGER` at zero.
    pub resets_on_close: bool,
}

impl SimSocket {
    /// Makes a socket on `host`.
    pub fn open(network: &Network, host: HostId, protocol: Protocol, is_ipv6: bool) -> SimSocket {
        let local = Address::unbound(protocol, is_ipv6);
        network.with(|kernel| {
            let id = kernel.open(host, protocol, local);
            SimSocket::attach(network, kernel, id)
        })
    }

    /// Connects a new Unix socket to an unnamed one, which it returns.
    pub fn pair(&self) -> SimSocket {
        self.network.with(|kernel| {
            let far = kernel.pair_with(self.id, Address::unbound(Protocol::Unix, false));
            SimSocket::attach(&self.network, kernel, far)
        })
    }

    fn attach(network: &Network, kernel: &mut Kernel, id: SocketId) -> SimSocket {
        let notifier = Notifier::default();
        kernel.attach(id, notifier.clone());
        SimSocket {
            network: network.clone(),
            id,
            protocol: kernel.sockets[id].protocol,
            notifier,
            resets_on_close: false,
        }
    }

    /// What takes the place of [`Driver::register`](filch_driver::Driver::register), for the source that
    /// holds this socket.
    pub fn registrar<S>(&self) -> impl FnOnce(S) -> Registration<S> + use<S> {
        let notifier = self.notifier.clone();
        move |source| Registration::notified_by(notifier, source)
    }

    /// Sets `SO_REUSEADDR`.
    pub fn allow_rebinding(&self) {
        (self.network).with(|kernel| kernel.sockets[self.id].may_rebind = true);
    }

    /// Port 0 chooses one. `is_shared` is `SO_REUSEPORT`.
    pub fn bind(&self, address: Address, is_shared: bool) -> io::Result<()> {
        self.call(|kernel, id| kernel.bind(id, address, is_shared))
    }

    /// Starts to listen.
    pub fn listen(&self, backlog: u32) -> io::Result<()> {
        self.call(|kernel, id| kernel.listen(id, backlog as usize))
    }

    /// A TCP socket only starts to connect, and becomes writable when the outcome is known.
    pub fn connect(&self, peer: Address) -> io::Result<()> {
        self.call(|kernel, id| match self.protocol {
            Protocol::Udp => kernel.connect_mailbox(id, peer.ip()?),
            Protocol::Tcp | Protocol::Unix => kernel.connect_stream(id, peer),
        })
    }

    /// Takes a connection, with its peer's address.
    pub fn accept(&self) -> io::Result<(SimSocket, Address)> {
        self.call(|kernel, id| {
            let (accepted, peer) = kernel.accept(id)?;
            Ok((SimSocket::attach(&self.network, kernel, accepted), peer))
        })
    }

    /// The address of this end.
    pub fn local_address(&self) -> Address {
        self.network
            .with(|kernel| kernel.sockets[self.id].local.clone())
    }

    /// The address of the other end.
    pub fn peer_address(&self) -> io::Result<Address> {
        self.call(|kernel, id| {
            let socket = &kernel.sockets[id];
            let peer = match &socket.state {
                State::Stream(stream) if self.protocol == Protocol::Tcp && stream.has_ended() => {
                    None
                }
                State::Stream(stream) if stream.is_connected() => Some(stream.peer_address.clone()),
                State::Mailbox(mailbox) => mailbox
                    .peer
                    .map(|peer| Address::Ip(socket.local.view_of(peer))),
                _ => None,
            };
            peer.ok_or(Errno::NotConnected)
        })
    }

    /// Takes the error that the next call would report.
    pub fn take_error(&self) -> Option<io::Error> {
        self.network
            .with(|kernel| kernel.sockets[self.id].error.take().map(io::Error::from))
    }

    /// Ends the stream in this direction.
    pub fn close_writing(&self) -> io::Result<()> {
        self.call(Kernel::close_writing)
    }

    /// Hands up to `most` bytes to `sink`, in pieces, and returns how many. A datagram comes with
    /// its sender. `sink` is called under a lock, and must only copy.
    pub fn receive(
        &self,
        most: usize,
        peeks: bool,
        sink: impl FnMut(&[u8]),
    ) -> io::Result<(usize, Option<Address>)> {
        self.call(|kernel, id| match self.protocol {
            Protocol::Udp => (kernel.receive_datagram(id, most, peeks, sink))
                .map(|(len, sender)| (len, Some(Address::Ip(sender)))),
            Protocol::Tcp | Protocol::Unix => Ok((kernel.read(id, most, peeks, sink)?, None)),
        })
    }

    /// Sends to the connected peer.
    pub fn send(&self, data: &[u8]) -> io::Result<usize> {
        self.call(|kernel, id| match self.protocol {
            Protocol::Udp => kernel.send_datagram(id, data, None),
            Protocol::Tcp | Protocol::Unix => kernel.write(id, [data].into_iter()),
        })
    }

    /// Writes to a stream.
    pub fn send_vectored(&self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        self.call(|kernel, id| kernel.write(id, parts.iter().map(|part| &**part)))
    }

    /// Sends a datagram.
    pub fn send_to(&self, data: &[u8], target: Address) -> io::Result<usize> {
        self.call(|kernel, id| kernel.send_datagram(id, data, Some(target.ip()?)))
    }

    fn call<R>(
        &self,
        call: impl FnOnce(&mut Kernel, SocketId) -> Result<R, Errno>,
    ) -> io::Result<R> {
        Ok(self.network.with(|kernel| call(kernel, self.id))?)
    }
}

impl Drop for SimSocket {
    fn drop(&mut self) {
        (self.network).with(|kernel| kernel.close(self.id, self.resets_on_close));
    }
}
