//! Deep networks of finite width, drawn with no weight matrix.
//!
//! Let X be a layer's inputs, neurons by points, with the bias as one more neuron, and X = UR with U orthonormal.
//! Its pre-activations are WX = ZR, where Z = WU is N × P standard normals. Backward, for gradients G and SᵀS = GᵀG,
//!
//! ```text
//! WᵀG = U ZᵀG + (I − UUᵀ) Z̃ S
//! ```
//!
//! in law, where Z̃ is fresh normals, and the layer adds GᵀG ⊙ XᵀX to the tangent kernel. So only P × P matrices pass
//! between layers, and the backward pass draws each neuron's Z and Z̃ again.

mod device;
mod matrix_cpu;
mod matrix_gpu;
pub mod model;
mod pair_algebra;
mod pair_cpu;
pub(super) mod pair_gpu;
mod pair_terms;

use faer::{Mat, MatRef};

use super::draw::Draw;
use super::layer::Sums;
use super::pivoted;
pub use super::pivoted::MAX_POINTS;
use crate::backend::Device;
use crate::error::Result;
use crate::model::pair::Pair;
use crate::rng::counter::{Key, Purpose};
use crate::rng::draws::Recipe;
pub use device::DeviceNetworks;
use model::Model;
pub use pair_cpu::SHARED_FROM;

/// The counter has room for a layer's number up to 4,095.
pub const MAX_LAYERS: usize = 4000;
/// A layer must fit in one workgroup's loops.
pub const MAX_DEEP_NEURONS: usize = 1 << 22;
/// The bias draws as the neuron with this number.
const BIAS_NEURON: usize = 1 << 25;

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
    fn deepest(&self) -> usize {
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
    fn is_tangent(&self) -> bool {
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
    fn seen(&self, layer: usize, neurons: std::ops::Range<usize>) -> Draw<'static> {
        let (rows, recipe) = match self.inputs {
            Inputs::Matrix { rank, recipe, .. } if layer == 0 => (rank, recipe),
            _ => (self.points, Recipe::NORMAL),
        };
        Draw { layer, neurons, recipe, ..Draw::normal(self.key, Purpose::Weights, rows, 0) }
    }

    /// And its Z̃. At the last layer, the first of those is its readout weight.
    fn fresh(&self, layer: usize, neurons: std::ops::Range<usize>) -> Draw<'static> {
        Draw { layer, neurons, ..Draw::normal(self.key, Purpose::Readout, self.points, 0) }
    }

    /// Runs on this thread. The sums are the width times each kernel, or with a readout its root times the outputs.
    /// They are NaN for a network that has strayed so far from its limit that f32 cannot hold it.
    pub fn run_on_cpu(&self, device: Device<'_>, trials: &[u64], visit: &mut dyn FnMut(Sums<'_>)) -> Result<()> {
        let mut values = Vec::new();
        let mut deliver = |trial: u64, case: &Case, (depth, channel): (usize, usize), kernel: MatRef<'_, f64>| {
            let (kernel, neurons) = (kernel.submatrix(0, 0, self.points, self.points), case.neurons as f64);
            values.clear();
            if self.readout {
                // Given the kernel Q = RᵀR, the outputs are Rᵀz.
                let factors = pivoted::on_cpu(kernel, model::WIDE_RANGE, false);
                let root = factors.map_or_else(|| strayed(self.points), |factors| factors.root);
                let normals = self.fresh(depth, 0..1).on_cpu(&[trial]).values();
                let output = |column: &[f64]| column.iter().zip(&normals).map(|(r, &z)| r * f64::from(z)).sum::<f64>();
                values.extend((0..self.points).map(|point| neurons.sqrt() * output(root.col_as_slice(point))));
            } else {
                values.extend(kernel.col_iter().flat_map(|column| column.iter().map(|entry| neurons * entry)));
            }
            visit(Sums { trial, width: case.width, activation: channel, values: &values });
        };
        match &self.inputs {
            Inputs::Pair(pair) => pair_cpu::run(self, *pair, device, trials, &mut deliver),
            Inputs::Matrix { .. } => matrix_cpu::run(self, device, trials, &mut deliver),
        }
    }
}

/// Takes a trial's kernel, for one of a case's depths.
type Deliver<'a> = dyn FnMut(u64, &Case, (usize, usize), MatRef<'_, f64>) + 'a;

fn strayed(points: usize) -> Mat<f64> {
    Mat::full(points, points, f64::NAN)
}
