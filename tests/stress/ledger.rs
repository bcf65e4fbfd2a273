//! A record of everything that a round hands to the runtime, kept apart from the things themselves.
//!
//! Ordering: a drop is Release and pairs with the Acquire in [`outstanding`]. All else is Relaxed, so
//! that the ledger does not supply an ordering that the runtime forgot.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::task::{Context, Poll};

use filch::runtime::Handle;

/// Well above what the largest round needs.
const CAPACITY: usize = 1 << 21;

// An entry is a `Kind` in the low bits, and these flags.
const KIND: u8 = 0b111;
const STARTED: u8 = 1 << 3;
const POLLING: u8 = 1 << 4;
const ENDED: u8 = 1 << 5;
const DROPPED: u8 = 1 << 6;

static ENTRIES: [AtomicU8; CAPACITY] = [const { AtomicU8::new(0) }; CAPACITY];
static ISSUED: AtomicUsize = AtomicUsize::new(0);

/// What a [`Token`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// The future of a task that ends without the help of shutdown.
    Future,
    /// The future of a task that only shutdown ends.
    Lingerer,
    /// An output, or the payload of a panic.
    Output,
    /// A closure for the blocking pool or an outsider.
    Job,
    /// Held by the runtime's settings, so it goes when the last reference to the runtime does.
    Runtime,
}

impl Kind {
    pub(crate) const ALL: [Kind; 5] = [
        Kind::Future,
        Kind::Lingerer,
        Kind::Output,
        Kind::Job,
        Kind::Runtime,
    ];
}

/// Must be dropped exactly once before its round can end.
#[derive(Debug)]
pub(crate) struct Token(usize);

impl Token {
    pub(crate) fn new(kind: Kind) -> Self {
        let index = ISSUED.fetch_add(1, Relaxed);
        ENTRIES[index].store(kind as u8, Relaxed);
        Self(index)
    }

    /// Sets `flags`, and returns the entry as it was.
    fn mark(&self, flags: u8) -> u8 {
        ENTRIES[self.0].fetch_or(flags, Relaxed)
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        let entry = ENTRIES[self.0].fetch_or(DROPPED, Release);
        assert!(entry & DROPPED == 0, "{:?} dropped twice", kind(entry));
        assert!(entry & POLLING == 0, "a future was dropped in its poll");
    }
}

pin_project_lite::pin_project! {
    /// A task's future, with checks on how it is polled and dropped.
    pub(crate) struct Probe<F> {
        #[pin]
        future: F,
        // After the future, so that whatever its destructor issues is on the ledger by then.
        token: Token,
    }

    impl<F> PinnedDrop for Probe<F> {
        fn drop(_this: Pin<&mut Self>) {
            assert!(Handle::try_current().is_ok(), "a future was dropped outside its runtime");
        }
    }
}

pub(crate) fn probe<F>(kind: Kind, future: F) -> Probe<F> {
    let token = Token::new(kind);
    Probe { future, token }
}

impl<F: Future> Future for Probe<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        /// Ends the poll. Unless told otherwise, as after a panic, it ends the future too.
        struct Polling<'a>(&'a Token, u8);
        impl Drop for Polling<'_> {
            fn drop(&mut self) {
                ENTRIES[self.0.0].fetch_xor(POLLING | self.1, Relaxed);
            }
        }

        let this = self.project();
        let entry = this.token.mark(STARTED | POLLING);
        assert!(entry & POLLING == 0, "two polls of one future overlap");
        assert!(
            entry & (ENDED | DROPPED) == 0,
            "a future was polled after its end"
        );
        let mut polling = Polling(this.token, ENDED);
        let poll = this.future.poll(cx);
        if poll.is_pending() {
            polling.1 = 0;
        }
        poll
    }
}

/// The kinds of the tokens that have not been dropped. Whatever can still issue a token holds an
/// older one, so this reads on until it has caught up.
pub(crate) fn outstanding() -> impl Iterator<Item = Kind> {
    let entries = (0..).take_while(|&index| index < ISSUED.load(Relaxed));
    entries
        .map(|index| ENTRIES[index].load(Acquire))
        .filter(|entry| entry & DROPPED == 0)
        .map(kind)
}

pub(crate) fn count_outstanding() -> BTreeMap<Kind, usize> {
    let mut counts = BTreeMap::new();
    outstanding().for_each(|kind| *counts.entry(kind).or_default() += 1);
    counts
}

/// Empties the ledger, in which nothing is outstanding. Returns how many futures were polled.
pub(crate) fn close() -> usize {
    ENTRIES[..ISSUED.swap(0, Relaxed)]
        .iter()
        .filter(|entry| entry.swap(0, Relaxed) & STARTED != 0)
        .count()
}

fn kind(entry: u8) -> Kind {
    Kind::ALL[usize::from(entry & KIND)]
}
