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
        let behind = self.unfinished(end, block_len).map(|shard| Reverse((self.frontier(shard), shard))).collect();
        Backlog { shards: self.shards, end, block_len, behind }
    }

    pub fn record(&mut self, shard: u64, batch: &Batch, device: DeviceInfo) {
        let stretches = self.finished.entry(shard).or_default();
        match stretches.last_mut() {
            Some(last) if last.device == device => last.end = batch.within.end,
            _ => stretches.push(Stretch { start: batch.within.start, end: batch.within.end, device }),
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
    /// Each unfinished shard, after its frontier.
    behind: BinaryHeap<Reverse<(u64, u64)>>,
}

impl Backlog {
    /// Up to `most` further blocks of the shard that is furthest behind, with that shard.
    pub fn next_batch(&mut self, most: u64) -> Option<(u64, Batch)> {
        let (Reverse((start, shard)), Self { shards, end, block_len, .. }) = (self.behind.pop()?, &*self);
        let (shards, end, block_len) = (*shards, *end, *block_len);
        let first = start / block_len + (shard + shards - start / block_len % shards) % shards;
        let left = (end.div_ceil(block_len) - first).div_ceil(shards);
        let blocks = left.min(most);
        let reached = end.min((first + (blocks - 1) * shards + 1) * block_len);
        self.behind.extend((blocks < left).then_some(Reverse((reached, shard))));
        Some((shard, Batch { block_len, first, stride: shards, blocks, within: start..reached }))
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
    use crate::testing::property_config;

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
                    let mut backlog = coverage.backlog(end, block_len);
                    while let Some((shard, batch)) = backlog.next_batch(most) {
                        seen.extend((0..batch.blocks).flat_map(|nth| batch.units(nth)));
                        coverage.record(shard, &batch, crate::backend::cpu::info());
                    }
                }
                prop_assert!(seen[before..].iter().all(|unit| unit / block_len % shards == index));
                prop_assert_eq!(coverage.done(block_len), (seen.len() - before) as u64);
                prop_assert_eq!(coverage.refined(3 * shards, block_len).done(block_len), coverage.done(block_len));
            }
            seen.sort_unstable();
            prop_assert_eq!(seen, (0..total).collect::<Vec<_>>());
        }
    }
}
