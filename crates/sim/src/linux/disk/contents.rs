//! The bytes of one file: what is safely on the disk, and what has been written since.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::random::Rng;

/// What a disk writes whole or not at all.
pub(super) const SECTOR: usize = 512;
const SECTOR_LEN: u64 = SECTOR as u64;

type Sector = [u8; SECTOR];
const ZEROES: &Sector = &[0; SECTOR];

/// A sector that is in neither map holds zeroes, and so does a sector's part beyond the end of the file.
#[derive(Default)]
pub(super) struct Contents {
    synced: BTreeMap<u64, Box<Sector>>,
    synced_len: u64,
    unsynced: BTreeMap<u64, Box<Sector>>,
    len: u64,
    /// The shortest that it has been since the last sync. What was synced beyond that no longer shows.
    shortest: u64,
    /// The lengths that it has grown through since then. A write passes through each sector, but `set_len` jumps.
    growth: Vec<RangeInclusive<u64>>,
}

/// What a loss of power does to a file's unsynced changes.
pub(super) enum Fate {
    Kept,
    Lost,
    /// Each sector is kept or lost by itself, and the file may end where it did at some time since the sync.
    Torn(Rng),
}

impl Contents {
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn is_synced(&self) -> bool {
        self.unsynced.is_empty() && self.len == self.synced_len && self.shortest == self.len
    }

    pub(super) fn sector(&self, index: u64) -> &Sector {
        let synced = || {
            self.synced
                .get(&index)
                .filter(|_| index * SECTOR_LEN < self.shortest)
        };
        self.unsynced
            .get(&index)
            .or_else(synced)
            .map_or(ZEROES, |sector| sector)
    }

    /// The offsets and bytes of all that may not be zero, in order.
    pub(super) fn written(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let indices =
            std::collections::BTreeSet::from_iter(self.synced.keys().chain(self.unsynced.keys()));
        indices.into_iter().filter_map(|&index| {
            let len = self.len.checked_sub(index * SECTOR_LEN)?.min(SECTOR_LEN);
            Some((index * SECTOR_LEN, &self.sector(index)[..len as usize]))
        })
    }

    pub(super) fn write(&mut self, mut offset: u64, mut bytes: &[u8]) {
        let end = offset + bytes.len() as u64;
        if !bytes.is_empty() && end > self.len {
            self.set_len(self.len.max(offset));
            self.growth.push(self.len..=end);
        }
        while !bytes.is_empty() {
            let (index, start) = (offset / SECTOR_LEN, (offset % SECTOR_LEN) as usize);
            let (part, rest) = bytes.split_at(bytes.len().min(SECTOR - start));
            self.change(index)[start..start + part.len()].copy_from_slice(part);
            (offset, bytes) = (offset + part.len() as u64, rest);
            self.len = self.len.max(offset);
        }
    }

    pub(super) fn set_len(&mut self, len: u64) {
        if len < self.len {
            self.unsynced.split_off(&len.div_ceil(SECTOR_LEN));
            if !len.is_multiple_of(SECTOR_LEN) {
                self.change(len / SECTOR_LEN)[(len % SECTOR_LEN) as usize..].fill(0);
            }
            self.shortest = self.shortest.min(len);
            self.growth.retain(|lengths| *lengths.end() <= len);
        } else if len > self.len {
            self.growth.push(self.len..=self.len);
        }
        self.len = len;
    }

    pub(super) fn sync(&mut self) {
        cut(&mut self.synced, self.shortest);
        self.synced.extend(std::mem::take(&mut self.unsynced));
        self.growth.clear();
        (self.synced_len, self.shortest) = (self.len, self.len);
    }

    pub(super) fn lose_power(&mut self, fate: Fate) {
        match fate {
            Fate::Kept => {}
            Fate::Lost => {
                self.unsynced.clear();
                (self.len, self.shortest) = (self.synced_len, self.synced_len);
            }
            Fate::Torn(mut rng) => {
                self.unsynced.retain(|_, _| rng.one_in(2));
                if !self.growth.is_empty() && rng.one_in(2) {
                    let lengths = &self.growth[rng.index(self.growth.len())];
                    let end = rng.within(*lengths.start()..lengths.end() + 1);
                    self.len = (end - end % SECTOR_LEN).max(*lengths.start());
                    cut(&mut self.unsynced, self.len);
                }
            }
        }
        self.sync();
    }

    fn change(&mut self, index: u64) -> &mut Sector {
        let before = *self.sector(index);
        self.unsynced
            .entry(index)
            .or_insert_with(|| Box::new(before))
    }
}

/// Clears all from `len` on.
fn cut(sectors: &mut BTreeMap<u64, Box<Sector>>, len: u64) {
    sectors.split_off(&len.div_ceil(SECTOR_LEN));
    if let Some(last) = sectors.get_mut(&(len / SECTOR_LEN)) {
        last[(len % SECTOR_LEN) as usize..].fill(0);
    }
}
