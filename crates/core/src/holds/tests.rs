//! Slots are reused, and readers keep their values.

use super::*;

#[test]
fn slots_are_reused_however_long_others_stay_filled() {
    let lock = usize::MAX;
    let begin = || {
        Slot::occupy(
            lock,
            Site::NONE,
            Mode {
                is_shared: true,
                is_owned: false,
            },
        )
    };
    let held = || holders().filter(|holder| holder.lock == lock).count();
    let kept = Vec::from_iter((0..1000).map(|_| begin()));
    for _ in 0..100_000 {
        [begin(), begin()].into_iter().for_each(Slot::vacate);
    }
    assert_eq!(held(), 1000);
    assert!(CURSOR.with_borrow(|cursor| cursor.block.len()) <= 4096);
    std::thread::spawn(|| kept.into_iter().for_each(Slot::vacate))
        .join()
        .unwrap();
    assert_eq!(held(), 0);
}

#[test]
fn readers_keep_their_values_even_on_a_thread_that_is_ending() {
    struct ReadsWhenDropped;

    impl Drop for ReadsWhenDropped {
        fn drop(&mut self) {
            read_many();
        }
    }

    fn read_many() {
        let bytes = [0_u8; 100];
        let tail = |start: usize| ptr::from_ref(&bytes[start..]);
        let begin =
            |start| SharedHold::begin(1, Site::NONE, false, tail(0)).with_value(tail(start));
        let holds = Vec::from_iter((0..100).map(begin));
        assert!((0..100).all(|start| ptr::eq(holds[start].value(), tail(start))));
    }

    // Whichever way round destructors run, one of these comes after the cursor's.
    thread_local!(static BEFORE: ReadsWhenDropped = const { ReadsWhenDropped });
    thread_local!(static AFTER: ReadsWhenDropped = const { ReadsWhenDropped });
    let thread = std::thread::spawn(|| BEFORE.with(|_| (read_many(), AFTER.with(|_| {}))));
    thread.join().unwrap();
    assert_eq!(holders().filter(|holder| holder.lock == 1).count(), 0);
}
