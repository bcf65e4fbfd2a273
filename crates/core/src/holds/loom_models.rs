//! A slot against dumps, and against its next user.

use super::*;

#[test]
fn a_new_lock_is_never_read_with_an_earlier_holder() {
    loom::model(|| {
        let slot: &'static Slot = Box::leak(Box::default());
        let holder = |lock: usize| Holder {
            lock,
            task: crate::id::from_number(lock as u64),
            stamp: Stamp::default(),
            site: Site::NONE,
            mode: Mode {
                is_shared: false,
                is_owned: false,
            },
            granted_to: None,
            next_task: None,
        };
        slot.fill(holder(1));
        let threads = [
            loom::thread::spawn(move || slot.vacate()),
            loom::thread::spawn(move || _ = slot.is_free().then(|| slot.fill(holder(2)))),
            // Loom would never try a read on the main thread after the others' stores.
            loom::thread::spawn(move || {
                let seen = slot.read();
                assert!(seen.is_none_or(|seen| seen.lock == 1 || seen == holder(2)));
            }),
        ];
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn a_reader_has_its_value_until_it_vacates() {
    loom::model(|| {
        let (slot, values): (&'static Slot, &'static [u8]) = (Box::leak(Box::default()), &[1, 2]);
        let mode = Mode {
            is_shared: true,
            is_owned: false,
        };
        let holder = Holder {
            lock: 1,
            task: None,
            stamp: Stamp::default(),
            site: Site::NONE,
            mode,
            granted_to: None,
            next_task: None,
        };
        let hold = SharedHold::in_slot(slot.fill(holder), &values[0]);
        // No load in a model sees a later store, so a checked cell shows whether one could.
        let value_word = std::rc::Rc::new(loom::cell::Cell::new(0));
        let same_word = value_word.clone();
        let next = loom::thread::spawn(move || {
            if slot.is_free() {
                same_word.set(1);
                let hold = SharedHold::in_slot(slot.fill(holder), &values[1]);
                assert!(ptr::eq(hold.value(), &values[1]));
            }
        });
        assert!(ptr::eq(hold.value(), &values[value_word.get()]));
        drop(hold);
        next.join().unwrap();
    });
}
