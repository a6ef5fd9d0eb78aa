//! Which networks are to be drawn.

use faer::{Mat, MatRef};

use super::model::Model;
use super::pair_algebra;
use crate::backend::gpu::Buffer;
use crate::compute::draw::Draw;
use crate::compute::pivoted;
use crate::compute::trials::Numbered;
use crate::model::Pair;
use crate::rng::counter::{Key, Purpose};
use crate::rng::draws::Recipe;

/// The counter has room for a layer's number up to 4,095.
pub const MAX_LAYERS: usize = 4000;
/// A layer must fit in one workgroup's loops.
pub const MAX_DEEP_NEURONS: usize = 1 << 22;
/// The bias draws as the neuron with this number.
pub const BIAS_NEURON: usize = 1 << 25;

/// The first layer's standardised pre-activations, which also say how the later layers are drawn.
pub enum Inputs {
    /// One or two points, whose whole network is one fused loop.
    Pair(Pair),
    /// Any points, through matrix products. `factor` is points by `rank` in row order, and multiplies a neuron's draws.
    Matrix { factor: Vec<f32>, rank: usize, recipe: Recipe },
}

/// One activation's networks of one width. Their depths share the first layers.
pub struct Case {
    pub model: usize,
    /// The width, and its number among a run's.
    pub neurons: usize,
    pub width: usize,
    /// Rising, each with the number of its channel.
    pub depths: Vec<(usize, usize)>,
}

pub struct NetworkJob {
    pub key: Key,
    pub inputs: Inputs,
    pub points: usize,
    /// One for each activation. All have a slope, for the tangent kernel, or none has.
    pub models: Vec<Model>,
    pub cases: Vec<Case>,
    /// Whether to give the outputs f at the points, and not their kernel.
    pub readout: bool,
}

impl Case {
    pub fn deepest(&self) -> usize {
        self.depths[self.depths.len() - 1].0
    }
}

impl Inputs {
    /// The share of a point's variance below which it cannot be told from its neighbours.
    pub fn resolution(of_pair: bool) -> f64 {
        if of_pair { pair_algebra::RESOLVED } else { pivoted::RESOLVED }.into()
    }
}

impl NetworkJob {
    pub fn is_tangent(&self) -> bool {
        self.models[0].slope.is_some()
    }

    pub fn deepest(&self) -> usize {
        self.models.iter().map(|model| model.layers.len()).max().unwrap_or(0)
    }

    /// The layers that a case passes through, forward and backward.
    fn passes(&self, case: &Case) -> usize {
        case.deepest() + if self.is_tangent() { case.depths.iter().map(|&(depth, _)| depth).sum() } else { 0 }
    }

    /// The neurons that one trial of every case visits.
    pub fn neurons_a_trial(&self) -> f64 {
        self.cases.iter().map(|case| (case.neurons * self.passes(case)) as f64).sum()
    }

    /// The P × P matrices that a trial keeps at once.
    pub fn matrices_kept(deepest: usize, is_tangent: bool) -> usize {
        12 + if is_tangent { 4 * deepest } else { 0 }
    }

    pub fn bytes_per_thread(&self) -> f64 {
        let kept = Self::matrices_kept(self.deepest(), self.is_tangent());
        8.0 * (self.points * self.points) as f64 * kept as f64 + 1e8
    }

    /// A neuron's Z has a column of these.
    pub fn seen(&self, layer: usize, neurons: std::ops::Range<usize>) -> Draw<'static> {
        let (rows, recipe) = match self.inputs {
            Inputs::Matrix { rank, recipe, .. } if layer == 0 => (rank, recipe),
            _ => (self.points, Recipe::NORMAL),
        };
        Draw { layer, neurons, recipe, ..Draw::normal(self.key, Purpose::Weights, rows, 0) }
    }

    /// And its Z̃. At the last layer, the first of those is its readout weight.
    pub fn fresh(&self, layer: usize, neurons: std::ops::Range<usize>) -> Draw<'static> {
        Draw { layer, neurons, ..Draw::normal(self.key, Purpose::Readout, self.points, 0) }
    }
}

/// Takes a trial's kernel, for one of a case's depths.
pub type Deliver<'a> = dyn FnMut(u64, &Case, (usize, usize), MatRef<'_, f64>) + 'a;

pub fn strayed(points: usize) -> Mat<f64> {
    Mat::full(points, points, f64::NAN)
}

/// The networks to draw, so that a channel has the widths for which `is_wanted` holds of its number and theirs.
pub fn cases(
    depths: &[usize],
    activations: usize,
    widths: &[usize],
    is_wanted: impl Fn(usize, usize) -> bool,
) -> Vec<Case> {
    let case = |model: usize, (width, &neurons): (usize, &usize)| {
        let all = depths.iter().copied().zip(model * depths.len()..);
        Case { model, neurons, width, depths: all.filter(|&(_, channel)| is_wanted(channel, width)).collect() }
    };
    let all = (0..activations).flat_map(|model| widths.iter().enumerate().map(move |width| case(model, width)));
    all.filter(|case| !case.depths.is_empty()).collect()
}

/// The trials that are recorded together.
#[derive(Clone, Copy)]
pub(super) struct TrialGroup<'a> {
    pub job: &'a NetworkJob,
    pub trials: &'a Numbered,
    /// Set by a network that leaves f32's range.
    pub alarm: &'a Buffer,
}

/// A tangent kernel takes all four normals of a counter for one neuron.
pub(super) fn purpose(is_tangent: bool) -> Purpose {
    if is_tangent { Purpose::Weights } else { Purpose::Pairs }
}
