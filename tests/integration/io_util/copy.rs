//! The sizes in which a copy moves bytes, and the memory that it holds meanwhile.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use filch::io::{
    AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf, copy, copy_bidirectional,
    copy_bidirectional_with_sizes,
};
use filch::task::coop::unconstrained;
use futures::FutureExt;

use super::script::poll_up_to;

const SMALL: usize = 8 << 10;
const LARGE: usize = 256 << 10;

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

/// Gives `source`, and notes the room that each read offers. Takes what `takes` says of each write, and
/// waits if that is `None`.
struct Stream<F> {
    source: Vec<u8>,
    given: usize,
    rooms: Vec<usize>,
    takes: F,
    received: Vec<u8>,
}

fn stream<F: FnMut(usize) -> Option<usize>>(length: usize, takes: F) -> Stream<F> {
    Stream {
        source: noise(length),
        given: 0,
        rooms: Vec::new(),
        takes,
        received: Vec::new(),
    }
}

impl<F: Unpin> AsyncRead for Stream<F> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.rooms.push(buf.remaining());
        let count = buf.remaining().min(self.source.len() - self.given);
        buf.put_slice(&self.source[self.given..][..count]);
        self.given += count;
        Poll::Ready(Ok(()))
    }
}

impl<F: FnMut(usize) -> Option<usize> + Unpin> AsyncWrite for Stream<F> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Some(count) = (self.takes)(buf.len()) else {
            return Poll::Pending;
        };
        self.received.extend(&buf[..count]);
        Poll::Ready(Ok(count))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[test]
fn bulk_data_moves_in_large_pieces() {
    let [mut a, mut b, mut c] = [(); 3].map(|()| stream(32 * LARGE, Some));
    poll_up_to(1, copy_bidirectional(&mut a, &mut b))
        .unwrap()
        .unwrap();
    assert!(a.received == b.source && b.received == a.source);
    poll_up_to(1, copy(&mut c, &mut filch::io::sink()))
        .unwrap()
        .unwrap();
    for reader in [a, b, c] {
        assert_eq!(reader.rooms.iter().max(), Some(&LARGE));
        assert!(reader.rooms.len() < 40, "{:?}", reader.rooms);
    }
}

#[test]
fn given_sizes_are_kept_to() {
    for sizes in [[100, SMALL], [SMALL, 2 * LARGE]] {
        let [mut a, mut b] = [(); 2].map(|()| stream(4 * LARGE, Some));
        let both_ways = copy_bidirectional_with_sizes(&mut a, &mut b, sizes[0], sizes[1]);
        poll_up_to(1, both_ways).unwrap().unwrap();
        for (reader, size) in [a, b].iter().zip(sizes) {
            assert!(reader.rooms.iter().all(|&room| room == size));
        }
    }
}

#[test]
fn a_writer_that_takes_little_at_a_time_is_not_read_far_ahead_of() {
    let mut reader = stream(4 * LARGE, Some);
    let mut writer = stream(0, |offered| Some(offered.min(1000)));
    poll_up_to(1, copy(&mut reader, &mut writer))
        .unwrap()
        .unwrap();
    assert_eq!(reader.rooms.iter().max(), Some(&SMALL));
}

#[test]
fn of_many_copies_whose_writers_stall_only_a_few_hold_a_large_piece() {
    let stalling = || {
        let mut room = 2 * LARGE;
        stream(0, move |offered| {
            let count = offered.min(room);
            room -= count;
            (count > 0).then_some(count)
        })
    };
    let mut pairs = Vec::from_iter((0..40).map(|_| (stream(4 * LARGE, Some), stalling())));
    let copies = pairs.iter_mut().map(|(from, to)| Box::pin(copy(from, to)));
    let mut copies = Vec::from_iter(copies);
    assert!(copies.iter_mut().all(|copy| copy.now_or_never().is_none()));
    drop(copies);
    let holds_much = |(from, to): &&(Stream<_>, Stream<_>)| from.given - to.received.len() > SMALL;
    assert_eq!(pairs.iter().filter(holds_much).count(), 8);
}

/// If they held what they borrowed, the last copy would find nothing left to borrow.
#[test]
fn copies_that_wait_for_their_readers_give_their_memory_back() {
    let (mut copies, mut ends) = (Vec::new(), Vec::new());
    for _ in 0..20 {
        let (quiet, end) = filch::io::duplex(1);
        let mut reader = stream(2 * LARGE, Some).chain(quiet);
        let mut idle = Box::pin(async move { copy(&mut reader, &mut filch::io::sink()).await });
        assert!(poll_up_to(1, &mut idle).is_none());
        copies.push(idle);
        ends.push(end);
    }
    let mut reader = stream(4 * LARGE, Some);
    poll_up_to(1, copy(&mut reader, &mut filch::io::sink()))
        .unwrap()
        .unwrap();
    assert_eq!(reader.rooms.iter().max(), Some(&LARGE));
}

#[test]
fn copies_that_take_turns_under_back_pressure_keep_their_bytes_apart() {
    let erratic = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        stream(0, move |offered| match rng.u8(..8) {
            0 | 1 => None,
            2 => Some(rng.usize(1..=offered)),
            3 => Some(offered.saturating_sub(rng.usize(..SMALL)).max(1)),
            _ => Some(offered),
        })
    };
    let pair = |seed| (stream(8 * LARGE + seed as usize, Some), erratic(seed));
    let mut pairs = Vec::from_iter((0..20).map(pair));
    let copies = pairs.iter_mut().map(|(from, to)| copy(from, to));
    // Few enough that `join_all` polls each, although none is woken.
    poll_up_to(10_000, futures::future::join_all(copies)).unwrap();
    assert!(pairs.iter().all(|(from, to)| from.source == to.received));
}

#[test]
fn a_writer_may_run_a_copy_of_its_own() {
    let mut reader = stream(4 * LARGE, Some);
    let mut writer = stream(0, |offered| {
        let (mut reader, mut received) = (stream(LARGE, Some), Vec::new());
        poll_up_to(1, copy(&mut reader, &mut received))?.unwrap();
        assert!(received == reader.source);
        Some(offered)
    });
    poll_up_to(1, copy(&mut reader, &mut writer))
        .unwrap()
        .unwrap();
    assert!(reader.source == writer.received);
}

#[test]
fn a_reader_that_claims_bytes_without_writing_them_passes_on_none_of_another_copy() {
    struct Claims(usize);

    impl AsyncRead for Claims {
        fn poll_read(
            mut self: Pin<&mut Self>,
            _: &mut Context<'_>,
            buf: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            let count = buf.remaining().min(self.0);
            self.0 -= count;
            buf.advance(count);
            Poll::Ready(Ok(()))
        }
    }

    let (mut secret, mut received) = (stream(4 * LARGE, Some), Vec::new());
    poll_up_to(1, copy(&mut secret, &mut filch::io::sink()))
        .unwrap()
        .unwrap();
    poll_up_to(1, copy(&mut Claims(4 * LARGE), &mut received))
        .unwrap()
        .unwrap();
    assert!(received == vec![0; 4 * LARGE]);
}

#[test]
fn large_pieces_do_not_make_a_poll_long() {
    let runtime = filch::runtime::LocalRuntime::new().unwrap();
    let moved = runtime.block_on(runtime.spawn_local(async {
        let (mut reader, mut sink) = (stream(64 * LARGE, Some), filch::io::sink());
        assert!(copy(&mut reader, &mut sink).now_or_never().is_none());
        let moved = reader.given;
        unconstrained(copy(&mut reader, &mut sink)).await.unwrap();
        moved
    }));
    assert!(moved.unwrap() <= 9 * LARGE);
}

#[test]
fn idle_copies_hold_no_buffer() {
    crate::support::in_child_process(&[], || {
        let mut streams = Vec::from_iter((0..1000).map(|_| filch::io::duplex(1)));
        let before = crate::runtime::memory::live_bytes();
        let copies = streams
            .iter_mut()
            .map(|(a, b)| Box::pin(copy_bidirectional(a, b)));
        let mut copies = Vec::from_iter(copies);
        assert!(copies.iter_mut().all(|copy| copy.now_or_never().is_none()));
        let held = crate::runtime::memory::live_bytes() - before;
        assert!(held < LARGE + 1000 * 1024, "{held}");
    });
}

#[test]
fn a_write_that_was_pending_is_tried_again_from_the_same_address() {
    /// Refuses each write once, and takes only half of some.
    struct Fussy(Option<usize>, usize);

    impl AsyncWrite for Fussy {
        fn poll_write(
            mut self: Pin<&mut Self>,
            _: &mut Context<'_>,
            buf: &[u8],
        ) -> Poll<io::Result<usize>> {
            let Some(address) = self.0.take() else {
                self.0 = Some(buf.as_ptr().addr());
                return Poll::Pending;
            };
            assert_eq!(address, buf.as_ptr().addr());
            self.1 += 1;
            Poll::Ready(Ok(if self.1.is_multiple_of(5) {
                buf.len().div_ceil(2)
            } else {
                buf.len()
            }))
        }

        fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }

        fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }
    }

    for length in [100, SMALL, 3 * SMALL + 100, LARGE] {
        let (source, mut writer) = (noise(length), Fussy(None, 0));
        let mut reader = &source[..];
        let mut copying = std::pin::pin!(copy(&mut reader, &mut writer));
        let copied = (0..1000).find_map(|_| copying.as_mut().now_or_never());
        assert_eq!(copied.unwrap().unwrap(), length as u64);
    }
}
