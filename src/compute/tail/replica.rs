//! The tail job on a few short blocks, by which a GPU is checked.

use super::{PairSource, StratumTally, TailJob, TailTally};
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::replica::{Expected, Replica};
use crate::backend::{Device, Pending};
use crate::error::Result;
use crate::math::largest;
use crate::rng::counter::RESERVED_INDICES;
use crate::stats::histogram::{Bins, at_or_above};

/// About this many weights are drawn, in this many blocks, which lie in different strata.
const WEIGHTS: u64 = 1 << 17;
const BLOCKS: u64 = 8;
/// This many samples may be further off than the margin, as one is at a jump.
const STRAYS: f64 = 2.0;

pub struct TailReplica {
    job: TailJob,
    /// For each activation.
    margins: Vec<f64>,
}

impl TailJob {
    fn with_bins(&self, bins: Vec<Bins>) -> Self {
        let (source, summands, bands) = (self.source.clone(), self.summands.clone(), self.bands.clone());
        Self { source, summands, bins, bands, cache: Default::default(), steps: Default::default(), ..*self }
    }
}

impl TailReplica {
    pub fn new(job: &TailJob) -> Self {
        // A band starts at half its squared radius.
        let reach = (20.0 + 2.0 * largest(job.bands.iter().map(|band| band.start.into()))).sqrt();
        let margins = job.summands.iter().map(|summand| summand.margin(reach)).collect();
        Self { job: job.with_bins(job.bins.clone()), margins }
    }

    /// Whole blocks, with a part of one at each end, since those take other loops.
    fn batch(&self, draw: u64) -> Batch {
        let weights =
            if let PairSource::Weights { inputs, .. } = &self.job.source { inputs[0].len() as u64 } else { 2 };
        let block_len = 1 << (WEIGHTS / BLOCKS / weights).max(1).ilog2();
        let blocks = (WEIGHTS / (weights * block_len)).clamp(2, BLOCKS);
        let (first, stride) =
            (RESERVED_INDICES / block_len + 1024 * draw, (self.job.bands.len() as u64).div_ceil(BLOCKS));
        let (last, cut) = (first + (blocks - 1) * stride, block_len / 3);
        Batch { block_len, first, stride, blocks, within: first * block_len + cut..(last + 1) * block_len - cut }
    }

    /// The counts, with every edge lowered (`side` −1) or raised (1) by as much as rounding can move a sample.
    fn with_edges_moved(&self, host: Device<'_>, draw: u64, side: f64) -> Result<TailTally> {
        let moved = |(at, bins): (usize, &Bins)| {
            let centre = f64::from(self.job.summands[at].centring.centre).abs();
            // One step in a float's bits moves it by 2⁻²⁴ of itself at least.
            let steps = self.margins[at] * (1.0 + centre / bins.edge(0)) * f64::from(1 << 24);
            Bins { floor: (f64::from(bins.floor) + side * steps).clamp(1.0, Bins::NONE.floor.into()) as u32, ..*bins }
        };
        self.job.with_bins(self.job.bins.iter().enumerate().map(moved).collect()).sample(host, &self.batch(draw))
    }
}

/// The sum, the root of the sum of squares, and the count at or above each edge.
fn readings(cell: &StratumTally) -> impl Iterator<Item = f64> {
    let counts = at_or_above(&cell.counts).into_iter().map(|count| count as f64);
    [cell.moments.sum, cell.moments.squares.sqrt()].into_iter().chain(counts)
}

impl Replica for TailReplica {
    fn expected(&self, host: Device<'_>, draw: u64) -> Result<Vec<Expected>> {
        let (lowered, raised) = (self.with_edges_moved(host, draw, -1.0)?, self.with_edges_moved(host, draw, 1.0)?);
        let mut expected = Vec::new();
        for (most, fewest) in lowered.iter().zip(&raised) {
            for (at, (most, fewest)) in most.iter().zip(fewest).enumerate() {
                let (bins, margin, moments) = (self.job.bins[at], self.margins[at], most.moments);
                let (samples, root) = (moments.count as f64, moments.squares.sqrt());
                let usual = 1.0 + f64::from(self.job.summands[at].centring.centre).abs();
                let binned = fewest.counts.iter().enumerate().filter(|&(_, &count)| count > 0);
                let sizes = binned.map(|(bin, &count)| count as f64 * bins.edge(bin)).sum::<f64>();
                expected.extend([
                    Expected::around(moments.sum, margin * (samples * usual + sizes + moments.sum.abs() + root)),
                    Expected::around(root, margin * (samples.sqrt() * usual + root)),
                ]);
                // Where the summand is all but constant, rounding alone decides whether it passes the floor.
                let is_resolved = bins.edge(0) > 2.0 * margin * usual;
                expected.extend(readings(fewest).zip(readings(most)).skip(2).map(|(low, high)| match is_resolved {
                    true => Expected { low: low - STRAYS, high: high + STRAYS },
                    false => Expected::ANYTHING,
                }));
            }
        }
        Ok(expected)
    }

    fn submit<'a>(&'a self, device: Device<'a>, draw: u64) -> Result<Pending<'a, Vec<f64>>> {
        let tally = self.job.submit(device, &self.batch(draw))?;
        Ok(Box::new(move || Ok(tally()?.iter().flatten().flat_map(readings).collect())))
    }
}
