//! The record of what happened last, for the report of a failure.

use std::fmt;
use std::time::Duration;

use super::{Address, HostId};

/// Something that happened on a host.
#[derive(Clone, Debug)]
pub struct Event {
    /// Since the simulation began.
    pub time: Duration,
    /// Where.
    pub host: HostId,
    /// What.
    pub what: Happening,
}

/// What an [`Event`] was. An address is that of the other end, but for `Listens`.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "`Display` says what each means")]
pub enum Happening {
    Listens(Address),
    Connects(Address),
    Admits(Address),
    Refuses(Address),
    Sends(usize, Address),
    Receives(usize, Address),
    Loses(usize, Address),
    ReceivesEnd(Address),
    ReceivesReset(Address),
    Other(String),
}

impl fmt::Display for Happening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Happening::Listens(at) => write!(f, "listens on {at}"),
            Happening::Connects(to) => write!(f, "connects to {to}"),
            Happening::Admits(from) => write!(f, "gets a connection from {from}"),
            Happening::Refuses(from) => write!(f, "refuses {from}"),
            Happening::Sends(len, to) => write!(f, "sends {len} B to {to}"),
            Happening::Receives(len, from) => write!(f, "gets {len} B from {from}"),
            Happening::Loses(len, from) => write!(f, "misses a datagram of {len} B from {from}"),
            Happening::ReceivesEnd(from) => write!(f, "gets the end of the stream from {from}"),
            Happening::ReceivesReset(from) => write!(f, "gets a reset from {from}"),
            Happening::Other(text) => f.write_str(text),
        }
    }
}
