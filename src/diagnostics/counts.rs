//! Checks that a device counts each sample once, and in the right bin.

use super::direct::prepare;
use super::outcome::{Outcome, worst};
use crate::backend::Device;
use crate::backend::batch::{Batch, BatchJob};
use crate::compute::tail::{PairSource, TailJob};
use crate::error::Result;
use crate::rng::counter::{Purpose, counter};
use crate::rng::plain::stream_normals;
use crate::run::Experiment;
use crate::stats::Tally;
use crate::stats::histogram::at_or_above;
use crate::{Activation, Layer, RunOptions, Sampler, Tail};

/// f32 may put a summand on either side of an edge that it is this near to, relatively.
const NEAR_AN_EDGE: f64 = 2e-5;

pub fn tail(sampler: Sampler, dim: usize) -> Tail {
    let activations = ["x^2", "x^5", "relu", "erf", "tanh"].map(Activation::built_in).into();
    Tail { activations, layer: Layer { sampler: Some(sampler), dim: Some(dim), ..Layer::default() }, ..Tail::default() }
}

/// A job, and its block length.
fn job(device: Device<'_>, tail: &Tail) -> Result<(TailJob, u64)> {
    let settings = tail.resolve(&RunOptions::default())?.0;
    prepare(&settings, &[], device).map(|(plan, job)| (job, settings.pace(&plan).block_len))
}

/// A GPU against the CPU, or the CPU against plain f64, on a range that starts inside a block and crosses 2³³.
pub fn twins(device: Device<'_>, sampler: Sampler, dim: usize, samples: u64) -> Result<Outcome> {
    // Plain code is slow, so it gets fewer.
    let (tail, samples) = (tail(sampler, dim), if device.gpu.is_some() { samples } else { samples / 10 + 1 });
    let ((job, block_len), first) = (job(device, &tail)?, (1 << 33) - samples / 2 - 1);
    let batch = Batch::covering(first..first + samples, block_len);
    let expected: Vec<Vec<[u64; 2]>> = if device.gpu.is_some() {
        let cells = job.sample(Device { gpu: None, ..device }, &batch)?.swap_remove(0);
        cells.iter().map(|cell| at_or_above(&cell.counts).into_iter().map(|count| [count; 2]).collect()).collect()
    } else {
        let pairs: Vec<[f64; 2]> =
            batch.within.clone().map(|index| plain_pair(&job.source, tail.seed, index)).collect();
        (0..job.summands.len()).map(|activation| plain_counts(&job, activation, &pairs)).collect()
    };
    let cells = job.sample(device, &batch)?.swap_remove(0);
    let errors = cells.iter().zip(expected).flat_map(|(cell, expected)| {
        let counts = at_or_above(&cell.counts).into_iter().zip(expected);
        let moved = counts.map(|(count, [least, most])| count.abs_diff(count.clamp(least, most)) as f64);
        moved.chain([if cell.moments.count == samples { 0.0 } else { f64::INFINITY }])
    });
    worst(errors, 2.0 + 1e-5 * samples as f64, "samples across an edge")
}

/// One sample's two pre-activations, at unit variance.
fn plain_pair(source: &PairSource, seed: u64, index: u64) -> [f64; 2] {
    match source {
        PairSource::Projected(mixing) => {
            let [x, free] =
                stream_normals(seed, counter(Purpose::Pairs, index / 2, 0, 0)).as_chunks().0[index as usize % 2];
            [x, f64::from(mixing.rho) * x + f64::from(mixing.residual) * free]
        }
        PairSource::Weights { inputs: [x, y], .. } => {
            let weights = (0..).flat_map(|quad| stream_normals(seed, counter(Purpose::Weights, index, 0, quad)));
            let terms = x.iter().zip(y).zip(weights);
            terms.fold([0.0; 2], |sums, ((&x, &y), w)| [sums[0] + f64::from(x) * w, sums[1] + f64::from(y) * w])
        }
    }
}

/// For each edge, the fewest and the most samples that may count as reaching it.
fn plain_counts(job: &TailJob, activation: usize, pairs: &[[f64; 2]]) -> Vec<[u64; 2]> {
    let summand = &job.summands[activation];
    let feature = |side: usize, pre: f64| {
        let scaling = summand.centring.scalings[side];
        f64::from(scaling.scale) * summand.expr.eval(f64::from(scaling.gain) * pre)
    };
    let size = |&[x, y]: &[f64; 2]| (feature(0, x) * feature(1, y) - f64::from(summand.centring.centre)).abs();
    let mut sizes: Vec<f64> = pairs.iter().map(size).collect();
    sizes.sort_by(f64::total_cmp);
    let reaching = |t: f64| (sizes.len() - sizes.partition_point(|&size| size < t)) as u64;
    let edges = (0..job.bin_count).map(|bin| job.bins[activation].edge(bin));
    edges.map(|edge| [1.0 + NEAR_AN_EDGE, 1.0 - NEAR_AN_EDGE].map(|stretch| reaching(stretch * edge))).collect()
}

/// Whole blocks and parts of them take different loops, which must round alike.
pub fn pieces(device: Device<'_>) -> Result<Outcome> {
    let (job, block_len) = job(device, &tail(Sampler::Projected, 100))?;
    let sample = |range| job.sample(device, &Batch::covering(range, block_len));
    let (whole, mut cut) = (sample(0..32 * block_len)?, Vec::new());
    for start in (0..32 * block_len).step_by(block_len as usize / 2) {
        cut.merge(&sample(start..start + block_len / 2)?);
    }
    let bins = whole[0].iter().zip(&cut[0]).flat_map(|(whole, cut)| whole.counts.iter().zip(&cut.counts));
    worst(bins.map(|(whole, cut)| whole.abs_diff(*cut) as f64), 0.0, "samples in another bin")
}
