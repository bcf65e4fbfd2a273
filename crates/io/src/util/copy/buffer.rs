//! The memory between a copy's reader and its writer.
//!
//! A copy for which the caller gave no size borrows a large buffer from its thread for the length of
//! a poll. So one that waits for its reader holds no memory at all. A small piece moves to a buffer
//! of its own, so one that waits for its writer keeps the large one only for a large piece. A thread lends
//! only [`MAX_LOANS`] at a time, and copies that find none left work with their own 8 KiB.

use std::cell::RefCell;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use crate::util::DEFAULT_CAPACITY;

/// Large enough that the system calls cost little beside the copying, and small enough to stay in a
/// core's cache.
const LARGE: usize = 256 << 10;

/// With this, writers that are slow hold up at most 2 MiB for each thread, however many they are.
const MAX_LOANS: usize = 8;

/// How many unused buffers a thread keeps: one for each direction of a connection.
const MAX_SPARES: usize = 2;

thread_local! {
    static LENDER: RefCell<Lender> = RefCell::default();
}

pub(super) struct Buffer {
    /// Empty until it is needed, and then of `own_size`.
    own: Vec<u8>,
    own_size: usize,
    /// Takes the place of `own`.
    loan: Option<Loan>,
    /// How much the next read into a loan asks for. `None` if the caller chose the size.
    piece: Option<usize>,
    unwritten: Range<usize>,
}

impl Buffer {
    /// One that follows what the streams can take.
    pub(super) fn adaptive() -> Self {
        Self {
            piece: Some(DEFAULT_CAPACITY),
            ..Self::fixed(DEFAULT_CAPACITY)
        }
    }

    /// One that never holds more than `size` bytes.
    pub(super) fn fixed(size: usize) -> Self {
        assert!(size > 0, "a copy's buffer size must be greater than zero");
        Self {
            own: Vec::new(),
            own_size: size,
            loan: None,
            piece: None,
            unwritten: 0..0,
        }
    }

    #[inline]
    pub(super) fn unwritten(&self) -> &[u8] {
        let memory = (self.loan.as_ref()).map_or(&*self.own, |loan| &loan.memory);
        &memory[self.unwritten.clone()]
    }

    /// Whether more may be read although the writer has not taken everything.
    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.unwritten.end < self.own_size
    }

    /// Where the next read goes. The buffer must be empty or [have room](Self::has_room).
    #[inline]
    pub(super) fn room(&mut self) -> &mut [u8] {
        let mut end = self.own_size;
        if self.unwritten.is_empty()
            && let Some(piece) = self.piece
        {
            self.loan = self.loan.take().or_else(Loan::new);
            end = if self.loan.is_some() { piece } else { end };
        }
        let start = self.unwritten.end;
        match self.loan {
            Some(ref mut loan) => &mut loan.memory[start..end],
            None => &mut self.own_memory()[start..end],
        }
    }

    /// Notes that a read has put `count` bytes into the [room](Self::room).
    #[inline]
    pub(super) fn filled(&mut self, count: usize) {
        self.unwritten.end += count;
        if let Some(loan) = &mut self.loan {
            loan.used = loan.used.max(self.unwritten.end);
        }
        // Before the first write, since OpenSSL may refuse a retry from another address.
        let is_small = self.unwritten == (0..count) && (1..=self.own_size).contains(&count);
        if let Some(loan) = self.loan.take_if(|_| is_small) {
            // The rest is zeroed only if a read needs it, and is reserved now so that the piece never moves.
            self.own.clear();
            self.own.reserve_exact(self.own_size);
            self.own.extend_from_slice(&loan.memory[..count]);
        }
    }

    /// Notes that a write has taken `count` bytes.
    ///
    /// Pieces double while one read fills them and one write takes them. They halve when the writer takes
    /// only a part, so a copy reads little further ahead than its writer has shown that it can follow.
    #[inline]
    pub(super) fn written(&mut self, count: usize) {
        self.unwritten.start += count;
        self.piece = self.piece.map(|piece| match count {
            _ if !self.unwritten.is_empty() => (piece / 2).max(DEFAULT_CAPACITY),
            _ if count >= piece => (piece * 2).min(LARGE),
            _ => piece,
        });
        if self.unwritten.is_empty() {
            self.unwritten = 0..0;
        }
    }

    /// Gives up the memory that a wait does not need.
    pub(super) fn shrink(&mut self) {
        if self.unwritten.is_empty() && self.loan.take().is_some() {
            self.own = Vec::new();
        }
    }

    fn own_memory(&mut self) -> &mut [u8] {
        if self.own.is_empty() {
            self.own = vec![0; self.own_size];
        }
        self.own.resize(self.own_size, 0);
        &mut self.own
    }
}

#[derive(Default)]
struct Lender {
    /// They hold only zeroes.
    spares: Vec<Box<[u8]>>,
    /// Each loan holds a clone, since it may end on another thread.
    loans: Arc<()>,
}

/// A large buffer. When it is dropped, it becomes a spare of the thread that drops it.
struct Loan {
    memory: Box<[u8]>,
    /// How far it has been filled.
    used: usize,
    _counted: Arc<()>,
}

impl Loan {
    /// `None` if this thread has lent all that it may, or is ending.
    fn new() -> Option<Loan> {
        let lend = |lender: &RefCell<Lender>| {
            let Lender { spares, loans } = &mut *lender.borrow_mut();
            (Arc::strong_count(loans) <= MAX_LOANS).then(|| Loan {
                memory: spares.pop().unwrap_or_else(|| vec![0; LARGE].into()),
                used: 0,
                _counted: loans.clone(),
            })
        };
        LENDER.try_with(lend).ok().flatten()
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let _ = LENDER.try_with(|lender| {
            let spares = &mut lender.borrow_mut().spares;
            if spares.len() < MAX_SPARES {
                // A reader that claims bytes which it did not write must not pass on another copy's.
                self.memory[..self.used].fill(0);
                spares.push(mem::take(&mut self.memory));
            }
        });
    }
}
