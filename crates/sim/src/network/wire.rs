//! Packets on their way, and the partitions that hold them.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;
use std::time::Duration;

use crate::decisions::{Decisions, Kind};
use crate::random::Rng;

use super::HostId;
use super::datagram::Datagram;
use super::table::SocketId;
use filch_driver::Nanos;

/// That of one data centre: enough to reorder packets, too little for a time-out to notice.
const DEFAULT_LATENCY: Range<Nanos> = 10_000..250_000;

/// A partition holds this many packets, and then loses datagrams.
const MOST_HELD: usize = 4096;

pub(super) struct Wire {
    pub(super) now: Nanos,
    rng: Rng,
    decisions: Decisions,
    pub(super) latency: Range<Nanos>,
    pub(super) loss: f64,
    flights: BinaryHeap<Flight>,
    sent: u64,
    /// For each pair of hosts that is cut, from and to, the packets that have come up against it.
    held: BTreeMap<(HostId, HostId), Vec<Packet>>,
}

pub(super) enum Packet {
    /// The first segment in this stream's outbox. A stream has one such packet at a time, and so
    /// keeps its order.
    Segment(SocketId),
    /// For this socket, whose packet found no taker.
    Rejection(SocketId),
    Datagram(Box<Datagram>),
}

struct Flight {
    due: Nanos,
    /// Orders those that are due together.
    number: u64,
    route: (HostId, HostId),
    packet: Packet,
}

impl Wire {
    pub(super) fn new(seed: u64, decisions: Decisions) -> Wire {
        Wire {
            now: 0,
            rng: Rng::with_seed(seed),
            decisions,
            latency: DEFAULT_LATENCY,
            loss: 0.0,
            flights: BinaryHeap::new(),
            sent: 0,
            held: BTreeMap::new(),
        }
    }

    /// Takes a decision that concerns `host`. See [`Decisions::take`].
    #[inline]
    pub(super) fn decide(
        &mut self,
        kind: Kind,
        host: HostId,
        draw: impl FnOnce(&mut Rng) -> u64,
        describe: impl FnOnce(u64) -> String,
    ) -> u64 {
        (self.decisions).take((kind, host.0 as u32), || draw(&mut self.rng), describe)
    }

    /// When a packet that is sent now would arrive.
    pub(super) fn draw_arrival(&mut self, from: HostId, to: HostId) -> Nanos {
        let spread = self.latency.end.saturating_sub(self.latency.start);
        let draw = |rng: &mut Rng| if spread > 0 { rng.within(0..spread) } else { 0 };
        let describe = |delay| {
            let delay = Duration::from_nanos(delay);
            format!("a packet from {from} to {to} is {delay:?} slower than it could be")
        };
        let delay = self.decide(Kind::LATENCY, from, draw, describe).min(spread);
        self.now.saturating_add(self.latency.start + delay)
    }

    pub(super) fn send(&mut self, from: HostId, to: HostId, packet: Packet) {
        let due = self.draw_arrival(from, to);
        self.send_for(due, from, to, packet);
    }

    pub(super) fn send_for(&mut self, due: Nanos, from: HostId, to: HostId, packet: Packet) {
        self.sent += 1;
        self.flights.push(Flight {
            due: due.max(self.now),
            number: self.sent,
            route: (from, to),
            packet,
        });
    }

    pub(super) fn next_arrival(&self) -> Option<Nanos> {
        // The clock cannot reach the end of its range.
        (self.flights.peek().map(|flight| flight.due)).filter(|due| *due < Nanos::MAX)
    }

    /// The next packet that is due and not held.
    pub(super) fn arrival(&mut self) -> Option<Packet> {
        while self.next_arrival()? <= self.now {
            let Flight { route, packet, .. } = self.flights.pop()?;
            match self.held.get_mut(&route) {
                None => return Some(packet),
                Some(held) if held.len() >= MOST_HELD && matches!(packet, Packet::Datagram(_)) => {}
                Some(held) => held.push(packet),
            }
        }
        None
    }

    pub(super) fn cut(&mut self, from: HostId, to: HostId) {
        self.held.entry((from, to)).or_default();
    }

    pub(super) fn heal(&mut self, from: HostId, to: HostId) {
        for packet in self.held.remove(&(from, to)).unwrap_or_default() {
            self.send(from, to, packet);
        }
    }

    pub(super) fn cuts(&self) -> impl Iterator<Item = (HostId, HostId)> {
        self.held.keys().copied()
    }
}

/// The earliest is the greatest, and so at the top of the heap.
impl Ord for Flight {
    fn cmp(&self, other: &Flight) -> Ordering {
        (other.due, other.number).cmp(&(self.due, self.number))
    }
}

impl PartialOrd for Flight {
    fn partial_cmp(&self, other: &Flight) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Flight {
    fn eq(&self, other: &Flight) -> bool {
        self.number == other.number
    }
}

impl Eq for Flight {}
