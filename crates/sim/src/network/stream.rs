//! One end of a TCP or Unix connection.
//!
//! A write is cut into segments at once. They wait in the writer's outbox, and arrive in order. The
//! writer may be [`WINDOW`] bytes ahead of what it knows the peer to have read, so a slow reader, a
//! connection that is not accepted and a partition all hold it back.

use std::collections::VecDeque;
use std::mem;

use super::error::Errno;
use super::kernel::{Kernel, State, failed};
use super::table::SocketId;
use super::wire::Packet;
use super::{Address, Happening, HostId, Protocol};
use crate::decisions::Kind;
use crate::random::Rng;
use filch_driver::Nanos;
use filch_driver::Ready;

/// Stands for the send buffer and the peer's receive buffer together.
const WINDOW: usize = 128 << 10;

/// A reader reports its progress in steps of this size, and no segment is longer.
const STEP: usize = WINDOW / 4;

/// One piece of data in this many is cut in two.
const CUT_ONE_IN: u8 = 3;

pub(super) struct Stream {
    /// `None` until the connection is made.
    pub(super) peer: Option<SocketId>,
    peer_host: HostId,
    pub(super) peer_address: Address,
    /// The segments under way, each with the earliest time at which it arrives, and their data.
    outbox: VecDeque<(Nanos, Segment)>,
    outgoing: VecDeque<u8>,
    /// How much more may be written.
    room: usize,
    incoming: VecDeque<u8>,
    /// How much has been read that the peer has not been told of.
    unreported: usize,
    has_sent_end: bool,
    has_received_end: bool,
    /// By either end.
    is_reset: bool,
    /// The program has let go of it.
    pub(super) is_closed: bool,
    /// Its host has crashed.
    pub(super) is_dead: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Segment {
    Open,
    Opened,
    /// This many bytes of `outgoing`.
    Data(usize),
    /// This many more bytes have been read.
    Read(usize),
    End,
    Reset,
}

impl Stream {
    pub(super) fn new(peer: Option<SocketId>, peer_host: HostId, peer_address: Address) -> Stream {
        Stream {
            peer,
            peer_host,
            peer_address,
            outbox: VecDeque::new(),
            outgoing: VecDeque::new(),
            room: WINDOW,
            incoming: VecDeque::new(),
            unreported: 0,
            has_sent_end: false,
            has_received_end: false,
            is_reset: false,
            is_closed: false,
            is_dead: false,
        }
    }

    pub(super) fn is_sending(&self) -> bool {
        !self.outbox.is_empty()
    }

    pub(super) fn is_connected(&self) -> bool {
        self.peer.is_some() && !self.is_reset
    }

    /// Whether both ends have finished writing.
    pub(super) fn has_ended(&self) -> bool {
        self.has_sent_end && self.has_received_end
    }

    pub(super) fn readiness(&self) -> Ready {
        let when = |holds, ready| if holds { ready } else { Ready::EMPTY };
        when(self.is_reset, failed())
            | when(!self.incoming.is_empty(), Ready::READABLE)
            | when(self.has_received_end, Ready::READABLE | Ready::READ_CLOSED)
            | when(
                self.peer.is_some() && (self.room > 0 || self.has_sent_end),
                Ready::WRITABLE,
            )
            | when(self.has_ended(), Ready::WRITE_CLOSED)
    }
}

impl Kernel {
    /// Takes as much of `parts` as there is room for.
    pub(super) fn write<'a>(
        &mut self,
        id: SocketId,
        parts: impl Iterator<Item = &'a [u8]> + Clone,
    ) -> Result<usize, Errno> {
        self.sockets[id].error.take().map_or(Ok(()), Err)?;
        let is_unheard =
            self.sockets[id].protocol == Protocol::Unix && self.open_peer(id).is_none();
        let stream = self.stream(id).map_err(|_| Errno::BrokenPipe)?;
        if is_unheard || stream.is_reset || stream.has_sent_end {
            return Err(Errno::BrokenPipe);
        }
        if parts.clone().all(<[u8]>::is_empty) {
            return Ok(0);
        }
        if stream.room == 0 || stream.peer.is_none() {
            return Err(Errno::WouldBlock);
        }
        let mut written = 0;
        for part in parts {
            let taken = &part[..part.len().min(stream.room)];
            stream.outgoing.extend(taken);
            stream.room -= taken.len();
            written += taken.len();
        }
        let sends = Happening::Sends(written, stream.peer_address.clone());
        let host = self.sockets[id].host;
        self.record(host, sends);

        let mut left = written;
        while left > 0 {
            let mut len = left.min(STEP);
            let draw = |rng: &mut Rng| match len > 1 && rng.one_in(CUT_ONE_IN) {
                true => rng.within(1..len as u64),
                false => 0,
            };
            let describe = |cut| format!("{len} B that {host} sends are cut after {cut} B");
            match self.wire.decide(Kind::CUT, host, draw, describe) {
                0 => {}
                cut => len = cut.min(len as u64) as usize,
            }
            self.transmit(id, Segment::Data(len));
            left -= len;
        }
        Ok(written)
    }

    /// Hands up to `most` bytes to `sink`. What arrived before a reset is read before its error.
    pub(super) fn read(
        &mut self,
        id: SocketId,
        most: usize,
        peeks: bool,
        mut sink: impl FnMut(&[u8]),
    ) -> Result<usize, Errno> {
        let stream = self.stream(id)?;
        if stream.incoming.is_empty() {
            return match (stream.has_received_end, stream.is_reset || stream.is_dead) {
                (true, _) => Ok(0),
                (false, true) => self.sockets[id].error.take().map_or(Ok(0), Err),
                (false, false) => Err(Errno::WouldBlock),
            };
        }
        let len = most.min(stream.incoming.len());
        front(&stream.incoming, len).into_iter().for_each(&mut sink);
        if !peeks {
            stream.incoming.drain(..len);
            stream.unreported += len;
            if stream.unreported >= STEP && !stream.is_reset {
                let read = mem::take(&mut stream.unreported);
                self.transmit(id, Segment::Read(read));
            }
        }
        Ok(len)
    }

    pub(super) fn close_writing(&mut self, id: SocketId) -> Result<(), Errno> {
        let stream = self.stream(id)?;
        if !stream.is_connected() {
            return Err(Errno::NotConnected);
        }
        if !mem::replace(&mut stream.has_sent_end, true) {
            let ready = stream.readiness();
            if !stream.has_received_end {
                self.begin_time_wait(id);
            }
            self.transmit(id, Segment::End);
            self.notify(id, ready);
        }
        Ok(())
    }

    /// Tells the peer that this end is gone. Data that was left unread makes that a reset.
    pub(super) fn end_stream(&mut self, id: SocketId, resets: bool) {
        // Within a host, Linux would have delivered at once what is still under way here.
        let host = self.sockets[id].host;
        let is_under_way = self.stream(id).is_ok_and(|stream| stream.peer_host == host)
            && self
                .open_peer(id)
                .is_some_and(|peer| !peer.outgoing.is_empty());
        let Ok(stream) = self.stream(id) else { return };
        let is_unread = !mem::take(&mut stream.incoming).is_empty() || is_under_way;
        if !(resets || is_unread) {
            // A failure says that there is nobody to tell.
            let _ = self.close_writing(id);
        } else if !mem::replace(&mut stream.is_reset, true) && stream.peer.is_some() {
            self.transmit(id, Segment::Reset);
        }
    }

    pub(super) fn transmit(&mut self, id: SocketId, segment: Segment) {
        let from = self.sockets[id].host;
        let Ok(to) = self.stream(id).map(|stream| stream.peer_host) else {
            return;
        };
        let due = self.wire.draw_arrival(from, to);
        let Ok(stream) = self.stream(id) else { return };
        stream.outbox.push_back((due, segment));
        if stream.outbox.len() == 1 {
            self.wire.send_for(due, from, to, Packet::Segment(id));
        }
    }

    /// The first segment in the outbox of `sender` arrives, and the next one sets out.
    pub(super) fn segment_arrives(&mut self, sender: SocketId) {
        // A reset empties the outbox, and may so have let the socket go.
        let Ok(stream) = self.stream(sender) else {
            return;
        };
        let Some((_, segment)) = stream.outbox.pop_front() else {
            return;
        };
        let (peer, to) = (stream.peer, stream.peer_host);
        let next = stream.outbox.front().map(|(due, _)| *due);
        let (is_closed, target) = (stream.is_closed, stream.peer_address.clone());
        let mut outgoing = mem::take(&mut stream.outgoing);
        let from = self.sockets[sender].host;

        let len = if let Segment::Data(len) = segment {
            len
        } else {
            0
        };
        match peer.filter(|peer| self.stream(*peer).is_ok()) {
            Some(peer) => self.receive(peer, sender, segment, front(&outgoing, len)),
            None => match segment {
                Segment::Open => self.open_arrives(sender, to, target),
                Segment::Opened | Segment::Data(_) => {
                    self.wire.send(to, from, Packet::Rejection(sender))
                }
                Segment::Read(_) | Segment::End | Segment::Reset => {}
            },
        }
        outgoing.drain(..len);
        if let Ok(stream) = self.stream(sender) {
            stream.outgoing = outgoing;
        }
        match next {
            Some(due) => self.wire.send_for(due, from, to, Packet::Segment(sender)),
            None if is_closed => self.sockets.remove(sender),
            None => {}
        }
    }

    fn receive(&mut self, id: SocketId, sender: SocketId, segment: Segment, data: [&[u8]; 2]) {
        let host = self.sockets[id].host;
        let Ok(stream) = self.stream(id) else { return };
        let from = stream.peer_address.clone();
        match segment {
            Segment::Reset => self.reset_arrives(id),
            // It crashed while connecting, and so could not tell the peer.
            Segment::Opened if stream.is_reset => {
                stream.peer = Some(sender);
                self.transmit(id, Segment::Reset);
            }
            _ if stream.is_reset => {}
            Segment::Data(_) if stream.is_closed || stream.is_dead => self.end_stream(id, true),
            Segment::Open => {}
            Segment::Opened => {
                stream.peer = Some(sender);
                self.notify(id, Ready::WRITABLE);
            }
            Segment::Data(len) => {
                data.into_iter()
                    .for_each(|part| stream.incoming.extend(part));
                self.notify(id, Ready::READABLE);
                self.record(host, Happening::Receives(len, from));
            }
            Segment::Read(len) => {
                stream.room += len;
                self.notify(id, Ready::WRITABLE);
            }
            Segment::End => {
                stream.has_received_end = true;
                let ready = stream.readiness();
                self.notify(id, ready);
                self.record(host, Happening::ReceivesEnd(from));
            }
        }
    }

    pub(super) fn reset_arrives(&mut self, id: SocketId) {
        let Ok(stream) = self.stream(id) else { return };
        if mem::replace(&mut stream.is_reset, true) {
            return;
        }
        stream.outbox.clear();
        let error = match stream.peer {
            None => Errno::Refused,
            Some(_) if stream.has_received_end => Errno::BrokenPipe,
            Some(_) => Errno::Reset,
        };
        if stream.is_closed {
            return self.sockets.remove(id);
        }
        let what = Happening::ReceivesReset(stream.peer_address.clone());
        self.sockets[id].error = Some(error);
        self.notify(id, failed());
        self.record(self.sockets[id].host, what);
    }

    /// The other end of a connection, while its program has it.
    fn open_peer(&mut self, id: SocketId) -> Option<&mut Stream> {
        let peer = self.stream(id).ok()?.peer?;
        self.stream(peer)
            .ok()
            .filter(|peer| !peer.is_closed && !peer.is_dead)
    }

    pub(super) fn stream(&mut self, id: SocketId) -> Result<&mut Stream, Errno> {
        match self.sockets.get(id).map(|socket| &mut socket.state) {
            Some(State::Stream(stream)) => Ok(stream),
            _ => Err(Errno::NotConnected),
        }
    }
}

/// The first `len` bytes.
fn front(bytes: &VecDeque<u8>, len: usize) -> [&[u8]; 2] {
    let (first, second) = bytes.as_slices();
    let first = &first[..first.len().min(len)];
    [first, &second[..len - first.len()]]
}
