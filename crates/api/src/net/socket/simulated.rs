//! The back end of a simulation: a [`SimSocket`], behind the signatures of the OS's.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::Shutdown;
use std::sync::OnceLock;
use std::time::Duration;

use bytes::BufMut;
use filch_driver::Registration;
use filch_sim::network::{Address, Protocol, SimSocket};
use socket2::{Domain, SockAddr, Type};

use super::{Receive, Socket};
use filch_sim::World;

#[derive(Debug)]
pub(in crate::net) struct Simulated {
    socket: SimSocket,
    domain: Domain,
    kind: Type,
    /// A real socket that is never bound or connected, made when somebody first wants an option or
    /// the handle. Of its options, `SO_REUSEADDR`, `SO_REUSEPORT` and a zero `SO_LINGER` have an effect.
    option_holder: OnceLock<socket2::Socket>,
}

impl Simulated {
    pub(super) fn open(domain: Domain, kind: Type) -> io::Result<Simulated> {
        let protocol = match (domain, kind) {
            (Domain::IPV4 | Domain::IPV6, Type::STREAM) => Protocol::Tcp,
            (Domain::IPV4 | Domain::IPV6, Type::DGRAM) => Protocol::Udp,
            (Domain::UNIX, Type::STREAM) => Protocol::Unix,
            _ => {
                return Err(unsupported(
                    "a simulation has only TCP, UDP and Unix streams",
                ));
            }
        };
        let world = World::try_current()?;
        let (network, host) = (&world.network, world.host_for_socket()?);
        Ok(Simulated {
            socket: SimSocket::open(network, host, protocol, domain == Domain::IPV6),
            domain,
            kind,
            option_holder: OnceLock::new(),
        })
    }

    #[cfg(unix)]
    pub(super) fn pair(kind: Type) -> io::Result<(Simulated, Simulated)> {
        let one = Simulated::open(Domain::UNIX, kind)?;
        let other = one.sibling(one.socket.pair());
        Ok((one, other))
    }

    /// Takes the place of a real socket, and its address. Gives it back if it is connected, or of a
    /// kind or at an address that the current host cannot have.
    pub(super) fn adopt(real: socket2::Socket) -> Result<Simulated, socket2::Socket> {
        let replace = || {
            if real.peer_addr().is_ok() {
                return None;
            }
            // Windows refuses to name a socket that is not bound.
            let local = real.local_addr().ok();
            let unnamed_domain = if real.only_v6().is_ok() {
                Domain::IPV6
            } else {
                Domain::IPV4
            };
            let domain = local.as_ref().map_or(unnamed_domain, SockAddr::domain);
            let adopted = Simulated::open(domain, real.r#type().ok()?).ok()?;
            let address = local
                .and_then(|local| to_simulated(&local).ok())
                .filter(Address::is_bound);
            if let Some(address) = &address {
                // The real socket has shown that the address can be had.
                adopted.socket.allow_rebinding();
                adopted
                    .socket
                    .bind(address.clone(), shares_port(&real))
                    .ok()?;
            }
            Some((adopted, address.is_some()))
        };
        let Some((mut adopted, was_bound)) = replace() else {
            return Err(real);
        };
        // A bound one is closed, so that the real port is free and takes no traffic.
        if !was_bound {
            adopted.option_holder = real.into();
        }
        Ok(adopted)
    }

    pub(super) fn registrar(&self) -> impl FnOnce(Socket) -> Registration<Socket> + use<> {
        self.socket.registrar()
    }

    pub(super) fn options(&self) -> &socket2::Socket {
        self.option_holder.get_or_init(|| {
            let made = socket2::Socket::new(self.domain, self.kind, None);
            made.and_then(|socket| socket.set_nonblocking(true).map(|()| socket))
                .unwrap_or_else(|error| panic!("cannot make a simulated socket's handle: {error}"))
        })
    }

    pub(super) fn into_os(mut self) -> socket2::Socket {
        self.options();
        self.option_holder.take().expect("it has just been made")
    }

    pub(super) fn allow_rebinding(&self) -> io::Result<()> {
        self.socket.allow_rebinding();
        Ok(())
    }

    pub(super) fn bind(&self, addr: &SockAddr) -> io::Result<()> {
        if let Some(Ok(true)) = self.option_holder.get().map(socket2::Socket::reuse_address) {
            self.socket.allow_rebinding();
        }
        let is_shared = self.option_holder.get().is_some_and(shares_port);
        self.socket.bind(to_simulated(addr)?, is_shared)
    }

    pub(super) fn listen(&self, backlog: u32) -> io::Result<()> {
        self.socket.listen(backlog)
    }

    pub(super) fn connect(&self, addr: &SockAddr) -> io::Result<()> {
        self.socket.connect(to_simulated(addr)?)
    }

    pub(super) fn accept(&self) -> io::Result<(Simulated, SockAddr)> {
        let (socket, peer) = self.socket.accept()?;
        Ok((self.sibling(socket), to_os(peer)?))
    }

    pub(super) fn local_addr(&self) -> io::Result<SockAddr> {
        to_os(self.socket.local_address())
    }

    pub(super) fn peer_addr(&self) -> io::Result<SockAddr> {
        to_os(self.socket.peer_address()?)
    }

    pub(super) fn take_error(&self) -> io::Result<Option<io::Error>> {
        Ok(self.socket.take_error())
    }

    pub(super) fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        match how {
            Shutdown::Write => self.socket.close_writing(),
            _ => Err(unsupported(
                "a socket of a simulation can only be shut down for writing",
            )),
        }
    }

    pub(super) fn recv(&self, buf: impl BufMut, mode: Receive) -> io::Result<usize> {
        Ok(self.receive(buf, mode)?.0)
    }

    pub(super) fn recv_from(
        &self,
        buf: impl BufMut,
        mode: Receive,
    ) -> io::Result<(usize, SockAddr)> {
        let (count, sender) = self.receive(buf, mode)?;
        Ok((count, sender.map_or_else(|| self.peer_addr(), to_os)?))
    }

    pub(super) fn peek_sender(&self) -> io::Result<SockAddr> {
        Ok(self.recv_from(&mut [0_u8; 0][..], Receive::Peek)?.1)
    }

    pub(super) fn recv_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let mut data = Vec::new();
        let room = bufs.iter().map(|buf| buf.len()).sum();
        self.socket.receive(room, false, |part| data.extend(part))?;
        io::Read::read_vectored(&mut &data[..], bufs)
    }

    pub(super) fn send(&self, buf: &[u8]) -> io::Result<usize> {
        self.socket.send(buf)
    }

    pub(super) fn send_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        self.socket.send_vectored(bufs)
    }

    pub(super) fn send_to(&self, buf: &[u8], target: &SockAddr) -> io::Result<usize> {
        self.socket.send_to(buf, to_simulated(target)?)
    }

    fn receive(&self, mut buf: impl BufMut, mode: Receive) -> io::Result<(usize, Option<Address>)> {
        let (spare, mut filled) = (buf.chunk_mut(), 0);
        let received = self
            .socket
            .receive(spare.len(), mode == Receive::Peek, |part| {
                spare[filled..filled + part.len()].copy_from_slice(part);
                filled += part.len();
            })?;
        // SAFETY: that many leading bytes have just been written.
        unsafe { buf.advance_mut(filled) };
        Ok(received)
    }

    fn sibling(&self, socket: SimSocket) -> Simulated {
        Simulated {
            socket,
            domain: self.domain,
            kind: self.kind,
            option_holder: OnceLock::new(),
        }
    }
}

impl Drop for Simulated {
    fn drop(&mut self) {
        let linger = self
            .option_holder
            .get()
            .and_then(|socket| socket.linger().ok()?);
        self.socket.resets_on_close = linger == Some(Duration::ZERO);
    }
}

fn shares_port(_socket: &socket2::Socket) -> bool {
    #[cfg(all(
        unix,
        not(any(target_os = "solaris", target_os = "illumos", target_os = "cygwin"))
    ))]
    if let Ok(is_set) = _socket.reuse_port() {
        return is_set;
    }
    false
}

fn to_simulated(addr: &SockAddr) -> io::Result<Address> {
    #[cfg(unix)]
    if addr.is_unix() {
        use std::os::unix::ffi::OsStrExt;
        return Ok(Address::Unix(
            match (addr.as_pathname(), addr.as_abstract_namespace()) {
                (Some(path), _) => path.as_os_str().as_bytes().into(),
                (None, Some(name)) => [b"\0", name].concat().into(),
                (None, None) => Default::default(),
            },
        ));
    }
    crate::net::addr::ip_addr(addr.clone()).map(Address::Ip)
}

fn to_os(address: Address) -> io::Result<SockAddr> {
    match address {
        Address::Ip(addr) => Ok(addr.into()),
        #[cfg(unix)]
        Address::Unix(name) => {
            SockAddr::unix(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(&name))
        }
        #[cfg(not(unix))]
        Address::Unix(_) => Err(unsupported("this system has no Unix sockets")),
    }
}

fn unsupported(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, cause)
}
