//! Which units are done, and on which device. Each shard is done from its start onwards, so this
//! does not grow with the samples.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use serde::{Deserialize, Serialize};

use super::options::Shard;
use crate::backend::DeviceInfo;
use crate::backend::batch::Batch;

/// Of the units from `start` up to `end`, those in the shard's blocks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stretch {
    pub start: u64,
    pub end: u64,
    pub device: DeviceInfo,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coverage {
    pub shards: u64,
    /// The one shard that this folder is to do, or `None` for all of them.
    pub only: Option<u64>,
    pub finished: BTreeMap<u64, Vec<Stretch>>,
}

impl Coverage {
    pub fn new(shard: Option<Shard>) -> Self {
        Self {
            shards: shard.map_or(1, |shard| shard.count),
            only: shard.map(|shard| shard.index),
            finished: BTreeMap::new(),
        }
    }

    fn owned(&self) -> std::ops::Range<u64> {
        self.only.map_or(0..self.shards, |only| only..only + 1)
    }

    /// All of a shard's units below this are done.
    pub fn frontier(&self, shard: u64) -> u64 {
        self.finished.get(&shard).and_then(|stretches| stretches.last()).map_or(0, |last| last.end)
    }

    pub fn furthest(&self) -> u64 {
        self.finished.keys().map(|&shard| self.frontier(shard)).max().unwrap_or(0)
    }

    /// How many of the units below `end` belong to a shard.
    pub fn share(&self, shard: u64, end: u64, block_len: u64) -> u64 {
        let round = self.shards * block_len;
        end / round * block_len + (end % round).saturating_sub(shard * block_len).min(block_len)
    }

    pub fn done(&self, block_len: u64) -> u64 {
        self.finished.keys().map(|&shard| self.share(shard, self.frontier(shard), block_len)).sum()
    }

    /// The units that this folder will hold once it has reached `end`.
    pub fn due(&self, end: u64, block_len: u64) -> u64 {
        self.owned().map(|shard| self.share(shard, end.max(self.frontier(shard)), block_len)).sum()
    }

    /// The shards that still have units below `end` to do.
    pub fn unfinished(&self, end: u64, block_len: u64) -> impl Iterator<Item = u64> {
        self.owned().filter(move |&shard| {
            self.share(shard, self.frontier(shard), block_len) < self.share(shard, end, block_len)
        })
    }

    /// What is left to do below `end`.
    pub fn backlog(&self, end: u64, block_len: u64) -> Backlog {
        let rest = |shard: u64| {
            let (start, shards) = (self.frontier(shard), self.shards);
            let block = start / block_len;
            Reverse(Rest { block: block + (shard + shards - block % shards) % shards, start })
        };
        Backlog { shards: self.shards, end, block_len, behind: self.unfinished(end, block_len).map(rest).collect() }
    }

    /// Takes a batch of one shard's blocks, or of one block from each of several shards.
    pub fn record(&mut self, batch: &Batch, device: &DeviceInfo) {
        let skipped = if batch.stride == self.shards { batch.blocks.saturating_sub(1) } else { 0 };
        for last_of_its_shard in skipped..batch.blocks {
            let stretches = self.finished.entry(batch.block(last_of_its_shard) % self.shards).or_default();
            let (start, end) = (stretches.last().map_or(0, |last| last.end), batch.units(last_of_its_shard).end);
            match stretches.last_mut() {
                Some(last) if last.device == *device => last.end = end,
                _ => stretches.push(Stretch { start, end, device: device.clone() }),
            }
        }
    }

    /// The same units, told in a multiple of the shards.
    pub fn refined(&self, shards: u64, block_len: u64) -> Self {
        let mut refined = Self { shards, only: None, finished: BTreeMap::new() };
        for (&shard, stretches) in &self.finished {
            let reached =
                (shard..shards).step_by(self.shards as usize).filter(|part| part * block_len < self.frontier(shard));
            refined.finished.extend(reached.map(|part| (part, stretches.clone())));
        }
        refined
    }

    /// Each device once, in the order of use.
    pub fn devices(&self) -> Vec<DeviceInfo> {
        self.finished.values().flatten().fold(Vec::new(), |mut devices, stretch| {
            devices.extend((!devices.contains(&stretch.device)).then(|| stretch.device.clone()));
            devices
        })
    }
}

/// Hands out the unfinished blocks, in a time that hardly grows with the shards.
pub struct Backlog {
    shards: u64,
    end: u64,
    block_len: u64,
    behind: BinaryHeap<Reverse<Rest>>,
}

/// What is left of a shard: its next block, and its frontier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rest {
    block: u64,
    start: u64,
}

impl Backlog {
    /// Up to `most` further blocks, from the first that is unfinished. They are one shard's, unless the shards are so
    /// many and short that a block from each makes a larger batch.
    pub fn next_batch(&mut self, most: u64) -> Option<Batch> {
        let (Reverse(first), block_len) = (self.behind.pop()?, self.block_len);
        let along = (self.end.div_ceil(block_len) - first.block).div_ceil(self.shards).min(most);
        let neighbours = self.take_neighbours(first.block, if along < most { most - 1 } else { 0 });
        let across = 1 + neighbours.len() as u64;
        let (stride, blocks) = if across > along { (1, across) } else { (self.shards, along) };
        let last = first.block + (blocks - 1) * stride;
        if across > along {
            (first.block..=last).for_each(|block| self.go_on_after(block));
        } else {
            self.behind.extend(neighbours);
            self.go_on_after(last);
        }
        let within = first.start..self.end.min((last + 1) * block_len);
        Some(Batch { block_len, first: first.block, stride, blocks, within })
    }

    /// The shards whose next blocks follow this one with no gap, and have not been begun.
    fn take_neighbours(&mut self, block: u64, most: u64) -> Vec<Reverse<Rest>> {
        let take = |wanted: u64| {
            let fits = |Reverse(rest): &Reverse<Rest>| rest.block == wanted && rest.start <= wanted * self.block_len;
            self.behind.peek().is_some_and(fits).then(|| self.behind.pop())?
        };
        (block + 1..).take(most as usize).map_while(take).collect()
    }

    fn go_on_after(&mut self, block: u64) {
        if block + self.shards < self.end.div_ceil(self.block_len) {
            self.behind.push(Reverse(Rest { block: block + self.shards, start: (block + 1) * self.block_len }));
        }
    }
}

/// Increasing numbers as `0-3, 7`.
pub fn list_numbers(numbers: &[u64]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::backend::cpu;
    use crate::testing::property_config;

    /// The batches that take a coverage to `end`.
    fn finish(coverage: &mut Coverage, end: u64, block_len: u64, most: u64) -> Vec<Batch> {
        let mut backlog = coverage.backlog(end, block_len);
        let batches = std::iter::from_fn(|| backlog.next_batch(most));
        batches.inspect(|batch| coverage.record(batch, &cpu::info())).collect()
    }

    fn units_of(batches: Vec<Batch>) -> Vec<u64> {
        let units = |batch: Batch| {
            let units: Vec<u64> = (0..batch.blocks).flat_map(|nth| batch.units(nth)).collect();
            assert_eq!(batch.unit_count(), units.len() as u64);
            units
        };
        batches.into_iter().flat_map(units).collect()
    }

    #[test]
    fn many_short_shards_still_fill_their_batches() {
        let mut coverage = Coverage::new(Shard::new(0, 5000).ok());
        finish(&mut coverage, 150_000, 10, 100);
        coverage.only = None;
        // Each of the three rounds has 4,999 blocks left.
        assert_eq!(finish(&mut coverage, 150_000, 10, 100).len(), 3 * 50);
    }

    proptest! {
        #![proptest_config(property_config(300))]

        #[test]
        fn shards_extended_in_any_steps_do_each_unit_once(
            shards in 1u64..8,
            block_len in 1u64..9,
            steps in prop::collection::vec((1u64..70, 1u64..5), 1..5),
        ) {
            let total: u64 = steps.iter().map(|(more, _)| more).sum();
            let mut seen = Vec::new();
            for index in 0..shards {
                let (mut coverage, mut end, before) = (Coverage::new(Shard::new(index, shards).ok()), 0, seen.len());
                for &(more, most) in &steps {
                    end += more;
                    seen.extend(units_of(finish(&mut coverage, end, block_len, most)));
                }
                prop_assert!(seen[before..].iter().all(|unit| unit / block_len % shards == index));
                prop_assert_eq!(coverage.done(block_len), (seen.len() - before) as u64);
                prop_assert_eq!(coverage.refined(3 * shards, block_len).done(block_len), coverage.done(block_len));
            }
            seen.sort_unstable();
            prop_assert_eq!(seen, (0..total).collect::<Vec<_>>());
        }

        #[test]
        fn a_merge_of_uneven_shards_resumes_to_each_unit_once(
            reaches in prop::collection::vec(prop_oneof![Just(0), 0u64..90], 1..14),
            block_len in 1u64..6,
            steps in prop::collection::vec((1u64..60, 1u64..12), 1..4),
        ) {
            let mut coverage = Coverage::new(Shard::new(0, reaches.len() as u64).ok());
            let mut seen = Vec::new();
            for (shard, &reach) in (0..).zip(&reaches) {
                coverage.only = Some(shard);
                seen.extend(units_of(finish(&mut coverage, reach, block_len, 3)));
            }
            coverage.only = None;
            let mut end = 0;
            for (more, most) in steps.into_iter().chain([(90, 7)]) {
                end += more;
                seen.extend(units_of(finish(&mut coverage, end, block_len, most)));
                prop_assert_eq!(coverage.done(block_len), seen.len() as u64);
            }
            seen.sort_unstable();
            prop_assert_eq!(seen, (0..end).collect::<Vec<_>>());
        }
    }
}
