//! When each queued task became ready. It is kept here so that no task needs room for it.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use crossbeam_utils::CachePadded;
use filch_core::{Id, id};
use parking_lot::Mutex;

use crate::clock::Instant;
use crate::tuning::KEPT_CAPACITY;

/// Enough that two workers seldom want the same one at once.
const SHARDS: u64 = 64;

/// Tasks that were spawned together tend to run on one worker, so this many ids in a row share a shard.
const IDS_IN_A_ROW: u64 = 16;

type Shard = Mutex<HashMap<u64, Instant, BuildHasherDefault<IdHasher>>>;

pub(super) struct ReadyTimes(Box<[CachePadded<Shard>]>);

impl ReadyTimes {
    pub(super) fn new() -> Self {
        Self((0..SHARDS).map(|_| CachePadded::default()).collect())
    }

    pub(super) fn insert(&self, task: Id, time: Instant) {
        self.shard(task).lock().insert(id::number(task), time);
    }

    pub(super) fn remove(&self, task: Id) -> Option<Instant> {
        let mut shard = self.shard(task).lock();
        let time = shard.remove(&id::number(task));
        if shard.is_empty() && shard.capacity() > KEPT_CAPACITY {
            shard.shrink_to_fit();
        }
        time
    }

    fn shard(&self, task: Id) -> &Shard {
        &self.0[(id::number(task) / IDS_IN_A_ROW % SHARDS) as usize]
    }
}

/// We make the ids ourselves, so one multiplication spreads them well enough.
#[derive(Default)]
struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("the keys are of type u64");
    }

    fn write_u64(&mut self, id: u64) {
        self.0 = id.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(26);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
