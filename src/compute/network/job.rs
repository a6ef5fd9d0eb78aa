//! Which networks are to be drawn.

use std::sync::Arc;

use faer::{Mat, MatRef};

use super::SHARED_FROM;
use super::model::Model;
use crate::backend::gpu::Buffer;
use crate::compute::draw::Draw;
use crate::compute::ops::interface::{Arithmetic, Program};
use crate::compute::trials::Numbered;
use crate::math::lanes::LANES;
use crate::model::Pair;
use crate::model::subnormals::are_needed;
use crate::rng::counter::{Key, Purpose};

/// The counter has room for a layer's number up to 4,095.
pub const MAX_LAYERS: usize = 4000;
/// A layer must fit in one workgroup's loops.
pub const MAX_DEEP_NEURONS: usize = 1 << 22;
/// The bias draws as the neuron with this number.
pub const BIAS_NEURON: usize = 1 << 25;

/// How the networks are drawn. Each has a model or a program for each activation.
pub enum Path {
    /// Plain chains on one or two points, whose whole network is one fused loop. The pair is the first layer's
    /// standardised pre-activations. All models have a slope, for the tangent kernel, or none has.
    Pair(Pair, Vec<Model>),
    /// Through matrices.
    Layers { programs: Vec<Arc<dyn Program>>, arithmetic: Arithmetic },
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
    pub path: Path,
    pub points: usize,
    pub cases: Vec<Case>,
    /// Whether to give the outputs f at the points, and not their kernel.
    pub readout: bool,
}

impl Case {
    pub fn deepest(&self) -> usize {
        self.depths[self.depths.len() - 1].0
    }

    pub fn depth_numbers(&self) -> Vec<usize> {
        self.depths.iter().map(|&(depth, _)| depth).collect()
    }

    /// One of its depths, with the number of its channel.
    pub fn at_depth(&self, depth: usize) -> (usize, usize) {
        *self.depths.iter().find(|(own, _)| *own == depth).expect("a program visits the depths that it is asked for")
    }
}

impl NetworkJob {
    pub fn activations(&self) -> usize {
        match &self.path {
            Path::Pair(_, models) => models.len(),
            Path::Layers { programs, .. } => programs.len(),
        }
    }

    pub fn needs_subnormals(&self) -> bool {
        match &self.path {
            Path::Pair(_, models) => models.iter().any(|model| {
                let points = || model.layers.iter().flat_map(|layer| &layer.points);
                let of_slope = |slope| are_needed(slope, points().map(|point| [point.gain, point.slope_scale]));
                are_needed(&model.phi, points().map(|point| [point.gain, point.scale]))
                    || model.slope.iter().any(of_slope)
            }),
            Path::Layers { programs, .. } => programs.iter().any(|program| program.constants().needs_subnormals),
        }
    }

    /// The CPU draws aligned runs of this many trials at once, with one in each lane if there are several.
    pub fn trials_together(&self) -> usize {
        let are_small = self.cases.iter().all(|case| case.neurons < SHARED_FROM);
        if matches!(self.path, Path::Pair(..)) && are_small { LANES } else { 1 }
    }

    /// Those of a pair.
    pub(super) fn models(&self) -> &[Model] {
        if let Path::Pair(_, models) = &self.path { models } else { &[] }
    }

    pub(super) fn is_tangent(&self) -> bool {
        self.models()[0].slope.is_some()
    }

    pub(super) fn deepest(&self) -> usize {
        self.models().iter().map(|model| model.layers.len()).max().unwrap_or(0)
    }

    /// The layers that a case passes through, forward and backward.
    fn passes(&self, case: &Case) -> usize {
        case.deepest() + if self.is_tangent() { case.depths.iter().map(|&(depth, _)| depth).sum() } else { 0 }
    }

    /// The neurons that one trial of every case visits.
    pub(super) fn neurons_a_trial(&self) -> f64 {
        self.cases.iter().map(|case| (case.neurons * self.passes(case)) as f64).sum()
    }

    /// Given a kernel Q = RᵀR, the outputs are Rᵀz for these normals.
    pub(super) fn readout_normals(&self, depth: usize) -> Draw<'static> {
        Draw { layer: depth, ..Draw::normal(self.key, Purpose::Readout, self.points, 1) }
    }
}

/// Takes a trial's kernel, for one of a case's depths.
pub type Deliver<'a> = dyn FnMut(u64, &Case, (usize, usize), MatRef<'_, f64>) + 'a;

/// For some neurons of a last state on two points, the product of their two values, in the kernel's units.
pub struct Products<'a> {
    pub channel: usize,
    pub first_trial: u64,
    /// The trials whose neurons take turns: one, or one for each lane.
    pub trials: usize,
    pub values: &'a [f32],
}

impl Products<'_> {
    /// The trial that the value in this place belongs to.
    pub fn trial_in(&self, place: usize) -> u64 {
        self.first_trial + (place % self.trials) as u64
    }
}

pub type VisitProducts<'a> = dyn FnMut(Products<'_>) + 'a;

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
