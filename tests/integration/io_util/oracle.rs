//! Random operations give the same results on our types as on Tokio's.
#![allow(
    clippy::duplicate_mod,
    reason = "one source is compiled for each family of traits"
)]

#[path = "."]
mod ours {
    use filch::{io, join as join_all, try_join as try_join_all};
    #[path = "scenarios.rs"]
    pub(super) mod scenarios;
}

#[path = "."]
mod theirs {
    use tokio::{io, join as join_all, try_join as try_join_all};
    #[path = "scenarios.rs"]
    pub(super) mod scenarios;
}

use fastrand::Rng;

const SEEDS: u64 = 1500;

/// A scenario writes a line for everything that it observes.
type Scenario = fn(&mut Rng, &mut Vec<String>);

fn compare(ours: Scenario, theirs: Scenario) {
    for seed in 0..SEEDS {
        let [ours, theirs] = [ours, theirs].map(|scenario| {
            let mut log = Vec::new();
            scenario(&mut Rng::with_seed(seed), &mut log);
            log
        });
        assert!(!theirs.is_empty());
        for (line, (our, their)) in ours.iter().zip(&theirs).enumerate() {
            assert_eq!(our, their, "seed {seed}, after {:#?}", &ours[..line]);
        }
        assert_eq!(ours.len(), theirs.len(), "seed {seed}");
    }
}

macro_rules! same_as_tokio {
    ($($scenario:ident),+) => {$(
        #[test]
        fn $scenario() {
            compare(ours::scenarios::$scenario, theirs::scenarios::$scenario);
        }
    )+};
}

same_as_tokio!(
    read_buf, reading, segments, writing, seeking, copying, pipes, joins
);
