//! The fused pass of the tail experiment: draw, activate, sum and count.

mod cpu;
pub(super) mod gpu;
mod powers;
mod replica;
mod scorer;

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::summand::{Mixing, Summand};
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::gpu::DeviceCache;
use crate::backend::replica::Replicas;
use crate::backend::{Device, Pending};
use crate::error::Result;
use crate::rng::counter::Key;
use crate::rng::draws::Recipe;
use crate::rng::words::Band;
use crate::stats::histogram::Bins;
use crate::stats::moments::Moments;
use crate::stats::tally_fields;

/// Four histograms of this size, and the partial sums, fit in 16 KiB of workgroup memory.
pub const MAX_BINS: usize = 760;
const LONGEST_BLOCK: u64 = 1 << 15;
/// Above this dimension, lanes and invocations share one sample's weights.
const SHARED_ABOVE: usize = 4096;
/// Summands are capped here before squaring. Only strata of negligible weight reach it.
const SQUARE_CAP: f32 = (1u64 << 50) as f32;

#[derive(Clone)]
pub enum PairSource {
    Projected(Mixing),
    /// Each input is scaled so that its pre-activation has unit variance.
    Weights {
        inputs: [Vec<f32>; 2],
        recipe: Recipe,
    },
}

pub struct TailJob {
    pub key: Key,
    pub source: PairSource,
    pub summands: Vec<Summand>,
    pub bins: Vec<Bins>,
    pub bin_count: usize,
    /// Block b lies in stratum b mod the number of bands.
    pub bands: Vec<Band>,
    /// Whether to sum squares. A run whose variance is known exactly does not.
    pub squares: bool,
    pub cache: DeviceCache<gpu::OnDevice>,
    pub steps: OnceLock<Option<powers::Steps>>,
}

/// One activation in one stratum: the centred summand's sums, and the histogram of its size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StratumTally {
    pub moments: Moments,
    pub counts: Vec<u64>,
    /// The samples that were drawn with a GPU's own logarithm, sine and cosine.
    #[serde(default)]
    pub built_in: u64,
}

tally_fields!(StratumTally: moments, counts, built_in);

/// By stratum, then by activation.
pub type TailTally = Vec<Vec<StratumTally>>;

/// Samples in a block, when each draws `weights` weights: a power of two.
pub fn block_len(weights: usize) -> u64 {
    (1 << ((1 << 22) / weights as u64).max(1).ilog2()).min(LONGEST_BLOCK)
}

impl BatchJob for TailJob {
    type Tally = TailTally;

    fn needs_subnormals(&self) -> bool {
        self.summands.iter().any(Summand::needs_subnormals)
    }

    fn replicas(&self) -> Result<Replicas> {
        Ok(vec![Box::new(replica::TailReplica::new(self))])
    }

    fn submit<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, TailTally>> {
        if let Some(gpu) = device.gpu {
            return gpu::submit(self, gpu, device.stop, batch, gpu::MAX_SAMPLES);
        }
        let tally = cpu::tally(self, device.cpu, batch)?;
        Ok(Box::new(|| Ok(tally)))
    }
}

impl TailJob {
    fn stratum(&self, batch: &Batch, nth: u64) -> usize {
        (batch.block(nth) % self.bands.len() as u64) as usize
    }

    /// A stratum's cells, made on first use.
    fn cells<'a>(&self, tally: &'a mut TailTally, stratum: usize) -> &'a mut [StratumTally] {
        tally.resize(self.bands.len(), Vec::new());
        tally[stratum].resize_with(self.summands.len(), || StratumTally {
            counts: vec![0; self.bin_count],
            ..StratumTally::default()
        });
        &mut tally[stratum]
    }
}
