//! Whole layers on many points: weights, features and their sums over neurons, on one device.

use super::draw::Draw;
use super::features::FeatureMap;
use super::matrix::{Host, MatrixOps, Shaders, with_matrix_ops};
use crate::backend::Device;
use crate::error::Result;
use crate::model::expr::Expr;
use crate::rng::counter::{Key, Purpose};
use crate::rng::draws::Recipe;

/// The most trials in one batch, which a shader's third grid dimension must hold.
const MOST_TRIALS: usize = 1 << 15;

pub struct LayerJob {
    pub key: Key,
    /// Points by `rank`, in row order. Times a neuron's draws it gives standardised pre-activations.
    pub factor: Vec<f32>,
    pub rank: usize,
    pub recipe: Recipe,
    /// Each activation, with each point's gain and scale.
    pub maps: Vec<(Expr, Vec<[f32; 2]>)>,
    /// Increasing. A narrower layer is the first neurons of a wider one.
    pub widths: Vec<usize>,
    /// Whether to sum features times a normal readout weight, and not products of features.
    pub readout: bool,
}

/// One trial's sums over the first `widths[width]` neurons, for one activation.
pub struct Sums<'a> {
    pub trial: u64,
    pub width: usize,
    pub activation: usize,
    /// The lower triangle of a P × P matrix in row order, or with a readout P values.
    pub values: &'a [f64],
}

/// Cuts at 0, at every width and at every multiple of `segment` between.
pub fn cuts(widths: &[usize], segment: usize) -> Vec<usize> {
    let widest = widths.last().copied().unwrap_or(0);
    let mut cuts: Vec<usize> = (0..widest).step_by(segment).chain(widths.iter().copied()).collect();
    cuts.sort_unstable();
    cuts.dedup();
    cuts
}

/// The most neurons in one f32 partial sum.
fn segment<O: MatrixOps>(points: usize, rank: usize) -> usize {
    1 << ((1 << 22) / points.max(rank)).clamp(16, O::LONGEST_SUM).ilog2()
}

/// The memory that one thread needs for layers on this many points.
pub fn bytes_per_thread(points: usize, rank: usize, activations: usize) -> f64 {
    let (points, rank, segment) = (points as f64, rank as f64, segment::<Host>(points, rank) as f64);
    8.0 * points * points * (activations + 2) as f64 + 4.0 * (segment * (rank + 2.0 * points) + points * rank)
}

impl LayerJob {
    pub fn points(&self) -> usize {
        self.factor.len() / self.rank
    }

    pub fn bytes_per_thread(&self, device: Device<'_>) -> f64 {
        // A GPU holds a batch of weights, of pre-activations, of features and of sums.
        let batches = device.gpu.map_or(0, |_| 4 * 4 * Shaders::BATCH_FLOATS);
        bytes_per_thread(self.points(), self.rank, self.maps.len()) + batches as f64
    }

    pub fn trials_to_fill_a_gpu(&self) -> usize {
        self.trials_at_once::<Shaders<'_>>()
    }

    fn cuts<O: MatrixOps>(&self) -> Vec<usize> {
        cuts(&self.widths, segment::<O>(self.points(), self.rank))
    }

    fn sums_each(&self) -> usize {
        if self.readout { self.points() } else { self.points().pow(2) }
    }

    fn trials_at_once<O: MatrixOps>(&self) -> usize {
        let longest = self.cuts::<O>().windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(1).max(16);
        (O::BATCH_FLOATS / self.sums_each().max(longest * self.points().max(self.rank))).clamp(1, MOST_TRIALS)
    }

    pub fn run(&self, device: Device<'_>, trials: &[u64], visit: &mut dyn FnMut(Sums<'_>)) -> Result<()> {
        with_matrix_ops!(device, ops => self.run_with(&ops, device, trials, visit))
    }

    fn run_with<O: MatrixOps>(
        &self,
        ops: &O,
        device: Device<'_>,
        trials: &[u64],
        visit: &mut dyn FnMut(Sums<'_>),
    ) -> Result<()> {
        let (cuts, each) = (self.cuts::<O>(), self.sums_each());
        let factor = ops.upload(&self.factor, self.rank)?;
        for trials in trials.chunks(self.trials_at_once::<O>()) {
            let mut totals = vec![vec![0.0; trials.len() * each]; self.maps.len()];
            for ends in cuts.windows(2) {
                device.check_stop()?;
                let neurons =
                    Draw { neurons: ends[0]..ends[1], ..Draw::normal(self.key, Purpose::Readout, trials, 1, 0) };
                let weights =
                    Draw { purpose: Purpose::Weights, rows: self.rank, recipe: self.recipe, ..neurons.clone() };
                let pre = ops.product(&factor, &ops.draw(&weights)?)?;
                let readout = self.readout.then(|| ops.draw(&neurons)).transpose()?;
                for (activation, ((expr, scalings), totals)) in self.maps.iter().zip(&mut totals).enumerate() {
                    let features = ops.features(&pre, &FeatureMap::Activation { expr, scalings })?;
                    let sums = match &readout {
                        Some(readout) => ops.product(readout, &features.transposed())?,
                        None => ops.gram(&features)?,
                    };
                    totals.iter_mut().zip(ops.download(&sums)?).for_each(|(total, sum)| *total += f64::from(sum));
                    if let Ok(width) = self.widths.binary_search(&ends[1]) {
                        trials
                            .iter()
                            .zip(totals.chunks_exact(each))
                            .for_each(|(&trial, values)| visit(Sums { trial, width, activation, values }));
                    }
                }
            }
        }
        Ok(())
    }
}
