//! The table of all hosts' sockets.

use std::ops::{Index, IndexMut};

use slab::Slab;

use super::kernel::Socket;

/// Names one socket for ever, since packets may outlive it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SocketId {
    index: usize,
    serial: u64,
}

#[derive(Default)]
pub(super) struct Sockets {
    pub(super) slab: Slab<Socket>,
    serial: u64,
}

impl Sockets {
    /// Adds the socket that `make` returns for a new serial number.
    pub(super) fn insert(&mut self, make: impl FnOnce(u64) -> Socket) -> SocketId {
        self.serial += 1;
        let serial = self.serial;
        let index = self.slab.insert(make(serial));
        SocketId { index, serial }
    }

    pub(super) fn get(&mut self, id: SocketId) -> Option<&mut Socket> {
        (self.slab.get_mut(id.index)).filter(|socket| socket.serial == id.serial)
    }

    pub(super) fn remove(&mut self, id: SocketId) {
        self.slab.remove(id.index);
    }

    pub(super) fn ids(&self, wanted: impl Fn(&Socket) -> bool) -> Vec<SocketId> {
        let id = |(index, socket): (usize, &Socket)| SocketId {
            index,
            serial: socket.serial,
        };
        self.slab
            .iter()
            .filter(|(_, socket)| wanted(socket))
            .map(id)
            .collect()
    }
}

impl Index<SocketId> for Sockets {
    type Output = Socket;

    fn index(&self, id: SocketId) -> &Socket {
        debug_assert_eq!(self.slab[id.index].serial, id.serial);
        &self.slab[id.index]
    }
}

impl IndexMut<SocketId> for Sockets {
    fn index_mut(&mut self, id: SocketId) -> &mut Socket {
        debug_assert_eq!(self.slab[id.index].serial, id.serial);
        &mut self.slab[id.index]
    }
}
