//! Layers on the host, where short f32 sums are merged in f64.

use super::{LayerJob, cuts, longest_stretch, segment};
use crate::backend::Device;
use crate::compute::draw::Draw;
use crate::compute::features::FeatureMap;
use crate::compute::matrix::Matrix;
use crate::error::Result;
use crate::rng::counter::Purpose;

/// The most neurons in one f32 partial sum.
const LONGEST_SUM: usize = 1 << 10;
/// Small layers are done several at a time, in this many floats, which stay in cache.
const BATCH_FLOATS: usize = 1 << 14;

/// One trial's sums over the first `widths[width]` neurons, for one activation. In a deep network,
/// `activation` numbers a channel, which is an activation at a depth.
pub struct Sums<'a> {
    pub trial: u64,
    pub width: usize,
    pub activation: usize,
    /// The lower triangle of a P × P matrix in row order, or with a readout P values.
    pub values: &'a [f64],
}

/// The memory that one thread needs for layers on this many points.
pub fn bytes_per_thread(points: usize, rank: usize, activations: usize) -> f64 {
    let (points, rank, segment) = (points as f64, rank as f64, segment(points, rank, LONGEST_SUM) as f64);
    8.0 * points * points * (activations + 2) as f64 + 4.0 * (segment * (rank + 2.0 * points) + points * rank)
}

impl LayerJob {
    pub fn bytes_per_thread(&self) -> f64 {
        bytes_per_thread(self.points(), self.rank, self.maps.len())
    }

    /// Runs on this thread, whatever the device.
    pub fn run_on_cpu(&self, device: Device<'_>, trials: &[u64], visit: &mut dyn FnMut(Sums<'_>)) -> Result<()> {
        let (points, cuts) = (self.points(), cuts(&self.widths, segment(self.points(), self.rank, LONGEST_SUM)));
        let each = if self.readout { points } else { points * points };
        let at_once = BATCH_FLOATS / each.max(longest_stretch(&cuts).max(16) * points.max(self.rank));
        let factor = Matrix::from_rows(&self.factor, self.rank);
        for trials in trials.chunks(at_once.max(1)) {
            let mut totals = vec![vec![0.0; trials.len() * each]; self.maps.len()];
            for ends in cuts.windows(2) {
                device.check_stop()?;
                let neurons = Draw { neurons: ends[0]..ends[1], ..Draw::normal(self.key, Purpose::Readout, 1, 0) };
                let weights =
                    Draw { purpose: Purpose::Weights, rows: self.rank, recipe: self.recipe, ..neurons.clone() };
                let pre = factor.times(&weights.on_cpu(trials));
                let readout = self.readout.then(|| neurons.on_cpu(trials));
                for (activation, ((expr, scalings), totals)) in self.maps.iter().zip(&mut totals).enumerate() {
                    let features = pre.features(&FeatureMap::Activation { expr, scalings });
                    let sums = match &readout {
                        Some(readout) => readout.times(&features.transposed()),
                        None => features.gram(),
                    };
                    totals.iter_mut().zip(sums.values()).for_each(|(total, sum)| *total += f64::from(sum));
                    if let Ok(width) = self.widths.binary_search(&ends[1]) {
                        let layers = trials.iter().zip(totals.chunks_exact(each));
                        layers.for_each(|(&trial, values)| visit(Sums { trial, width, activation, values }));
                    }
                }
            }
        }
        Ok(())
    }
}
