//! The tail of one neuron's summand in the last state of finite networks on two points.
//!
//! A network's neurons are not independent. So the networks are dealt into groups with a histogram each, and errors come
//! from how those differ.

mod cpu;
pub(super) mod gpu;
mod replica;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::network::{DeviceNetworks, NetworkJob};
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::gpu::DeviceCache;
use crate::backend::replica::Replicas;
use crate::backend::{Device, Pending};
use crate::error::Result;
use crate::stats::histogram::Bins;
use crate::stats::tally_fields;

pub const BINS: usize = 768;
pub const GROUPS: usize = 64;
/// Fibonacci hashing deals trials evenly into the groups, also where a shard takes only some of them.
const GROUP_MULTIPLIER: u32 = 0x9e37_79b9;
const GROUP_SHIFT: u32 = 32 - GROUPS.ilog2();

fn group_of(trial: u64) -> usize {
    ((trial as u32).wrapping_mul(GROUP_MULTIPLIER) >> GROUP_SHIFT) as usize
}

/// How a channel counts. A neuron with the states a and b at the two points has the size |`factor`·ab − `centre`|.
#[derive(Clone, Copy)]
pub struct Counting {
    pub factor: f32,
    pub centre: f32,
    pub bins: Bins,
}

pub struct NetworkTailJob {
    /// With one width.
    pub networks: NetworkJob,
    /// A run's units are neurons, this many for each network.
    pub neurons: u64,
    pub channels: Vec<Counting>,
    pub cache: DeviceCache<DeviceNetworks>,
}

/// One channel's. Its lists end at the last bin that was reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GroupedCounts {
    /// In each group.
    pub networks: Vec<u64>,
    /// The neurons in each bin of each group, by bin and then by group.
    pub counts: Vec<u64>,
    /// The networks whose largest summand is in each bin.
    pub peaks: Vec<u64>,
    /// Not 0 if a network left f32's range. The counts then mean nothing.
    pub strayed: u64,
}

tally_fields!(GroupedCounts: networks, counts, peaks, strayed);

impl GroupedCounts {
    fn trim(&mut self) {
        let bins = self.peaks.iter().rposition(|&networks| networks > 0).map_or(0, |last| last + 1);
        self.peaks.truncate(bins);
        self.counts.truncate(bins * GROUPS);
    }
}

impl NetworkTailJob {
    /// The networks whose first neuron is in the batch, in as few ranges as there can be.
    fn trials_of(&self, batch: &Batch) -> Vec<Range<u64>> {
        let networks = |units: Range<u64>| units.start.div_ceil(self.neurons)..units.end.div_ceil(self.neurons);
        let mut ranges: Vec<Range<u64>> = match batch.stride {
            1 => std::iter::once(networks(batch.units(0).start..batch.units(batch.blocks - 1).end)).collect(),
            _ => (0..batch.blocks).map(|nth| networks(batch.units(nth))).collect(),
        };
        ranges.retain(|range| !range.is_empty());
        ranges
    }

    fn start<'a>(&'a self, device: Device<'a>, trials: &[Range<u64>]) -> Result<Pending<'a, Vec<GroupedCounts>>> {
        if let Some(gpu) = device.gpu.filter(|_| !trials.is_empty()) {
            return gpu::submit(self, device, gpu, trials);
        }
        let tally = cpu::tally(self, device, trials)?;
        Ok(Box::new(|| Ok(tally)))
    }
}

impl BatchJob for NetworkTailJob {
    type Tally = Vec<GroupedCounts>;

    fn needs_subnormals(&self) -> bool {
        self.networks.needs_subnormals()
    }

    fn needs_f64(&self) -> bool {
        self.networks.needs_f64()
    }

    fn replicas(&self) -> Result<Replicas> {
        Ok(vec![Box::new(replica::NetworkTailReplica::new(self))])
    }

    fn submit<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, Self::Tally>> {
        self.start(device, &self.trials_of(batch))
    }
}
