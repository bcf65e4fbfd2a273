//! Other crates add methods to Tokio's types through traits. An inherent method of ours with the same name
//! would be called in their place.

use filch::fs::File;
use filch::task::JoinHandle;

/// What the extensions here return, and no method of ours does.
#[derive(Debug, PartialEq)]
struct Theirs;

#[filch::test]
async fn another_crates_abort_on_drop_is_the_one_called() {
    trait Extension: Sized {
        fn abort_on_drop(self) -> Theirs {
            Theirs
        }
    }
    impl<T> Extension for JoinHandle<T> {}

    assert_eq!(filch::spawn(async {}).abort_on_drop(), Theirs);
}

#[test]
fn another_crates_positional_methods_are_the_ones_called() {
    trait Extension {
        fn read_at(&self) -> Theirs {
            Theirs
        }
        fn read_exact_at(&self) -> Theirs {
            Theirs
        }
        fn write_at(&self) -> Theirs {
            Theirs
        }
        fn write_all_at(&self) -> Theirs {
            Theirs
        }
    }
    impl Extension for File {}

    let file = File::from_std(tempfile::tempfile().unwrap());
    assert_eq!([file.read_at(), file.read_exact_at()], [Theirs, Theirs]);
    assert_eq!([file.write_at(), file.write_all_at()], [Theirs, Theirs]);
}
