//! Whole layers on many points: weights, features and their sums over neurons.

mod cpu;
mod gpu;

pub use cpu::{Sums, bytes_per_thread};
pub use gpu::{DeviceLayer, Frame};

use crate::model::expr::Expr;
use crate::rng::counter::Key;
use crate::rng::draws::Recipe;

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

impl LayerJob {
    pub fn points(&self) -> usize {
        self.factor.len() / self.rank
    }
}

/// Cuts at 0, at every width and at every multiple of `segment` between.
pub fn cuts(widths: &[usize], segment: usize) -> Vec<usize> {
    let widest = widths.last().copied().unwrap_or(0);
    let mut cuts: Vec<usize> = (0..widest).step_by(segment).chain(widths.iter().copied()).collect();
    cuts.sort_unstable();
    cuts.dedup();
    cuts
}

/// The neurons that are drawn together: a power of two, up to `longest`.
pub(super) fn segment(points: usize, rank: usize, longest: usize) -> usize {
    1 << ((1 << 22) / points.max(rank)).clamp(16, longest).ilog2()
}

fn longest_stretch(cuts: &[usize]) -> usize {
    cuts.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(1)
}
