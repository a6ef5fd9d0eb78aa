//! Networks on many points on a GPU, where every layer's matrices stay.

use std::ops::Range;

use super::job::{BIAS_NEURON, Case, Inputs, NetworkJob, TrialGroup};
use super::matrix_cpu::first_covariance;
use super::model::{Model, WIDE_RANGE};
use crate::backend::gpu::{Demand, Gpu, Recorder, Shader};
use crate::compute::blend::Blend;
use crate::compute::combine::combine;
use crate::compute::draw::{self, Draw};
use crate::compute::features::{self, DeviceMap, transpose};
use crate::compute::layer::segment;
use crate::compute::pivoted::{self, Factors};
use crate::compute::product::{self, Finish, Product};
use crate::compute::stack::{Stack, bytes};
use crate::error::Result;
use crate::rng::draws::Recipe;

const LONGEST_SEGMENT: usize = 1 << 12;

/// The rows that each layer has among the constants. A map reads a row of gains and the row after it.
#[derive(Clone, Copy)]
enum Row {
    FeatureMap = 0,
    SlopeMap = 2,
    Bias = 4,
    Share = 5,
    NextShare = 6,
}

const ROWS_A_LAYER: usize = 7;

/// What one activation keeps on a device.
pub struct DeviceMatrices {
    /// For the first layer's weights, and for all the others.
    draws: [Shader; 2],
    activate: product::Shaders,
    /// For φ and for φ′.
    maps: [Shader; 2],
    constants: Stack,
    first: Handover,
    /// The readout's `from_fresh`, but for a factor of 1/√N.
    readout: Stack,
}

/// A layer's inputs X.
#[derive(Clone)]
struct Handover {
    root: Stack,
    /// XᵀX.
    covariance: Stack,
    /// Wᵀ and Z̃ᵀX, if the backward pass goes on below this layer.
    backward: Option<[Stack; 2]>,
}

fn first_rank(job: &NetworkJob) -> usize {
    job.seen(0, 0..0).rows
}

fn segment_len(job: &NetworkJob) -> usize {
    segment(job.points, first_rank(job), LONGEST_SEGMENT)
}

pub fn demand(job: &NetworkJob) -> Demand {
    let (points, widest) = (job.points, job.cases.iter().map(|case| case.neurons).max().unwrap_or(1));
    let (neurons, rows) = (widest.min(segment_len(job)), points.max(first_rank(job)));
    let (long, square) = (bytes(neurons, rows).max(bytes(rows, neurons)), bytes(points, points));
    let kept = NetworkJob::matrices_kept(job.deepest(), job.is_tangent());
    let (segments_kept, products) = if job.is_tangent() { (8.0, 4.0) } else { (2.0, 2.0) };
    Demand {
        bytes: segments_kept * long + kept as f64 * square,
        largest: long.max(square),
        work: job.neurons_a_trial() * products * (points as f64 + draw::NORMAL_WORK) * points as f64,
    }
}

impl DeviceMatrices {
    pub fn new(gpu: &Gpu, job: &NetworkJob, model: &Model) -> Result<Self> {
        let Inputs::Matrix { factor, rank, recipe } = &job.inputs else { unreachable!("a pair has its own shader") };
        let constant = |row: usize, point: usize| {
            let own = model.layers[row / ROWS_A_LAYER].points[point];
            [own.gain, own.scale, own.gain, own.slope_scale, own.bias, own.share, own.next_share][row % ROWS_A_LAYER]
        };
        let (points, covariance) = (job.points, first_covariance(job));
        let first = Handover {
            root: Stack::constant(gpu, *rank, points, |row, point| factor[point * rank + row])?,
            covariance: Stack::constant(gpu, points, points, |i, j| covariance[(i, j)] as f32)?,
            backward: None,
        };
        Ok(Self {
            draws: [recipe, &Recipe::NORMAL].map(|recipe| draw::shader(recipe, gpu.tuning.int64)),
            activate: product::Shaders::new(Some(&model.phi)),
            maps: [&model.phi, model.slope.as_ref().unwrap_or(&model.phi)].map(|expr| features::shader(Some(expr))),
            constants: Stack::constant(gpu, ROWS_A_LAYER * model.layers.len(), points, constant)?,
            first,
            readout: Stack::constant(gpu, points, points, |row, _| f32::from(row == 0))?,
        })
    }

    /// Calls `visit` with each of the case's depths, and the trials' kernels there.
    pub fn record(
        &self,
        recorder: &mut Recorder<'_>,
        trial_group: TrialGroup<'_>,
        case: &Case,
        mut visit: impl FnMut(&mut Recorder<'_>, (usize, usize), &Stack) -> Result<()>,
    ) -> Result<()> {
        let (networks, is_tangent) = (Networks { cache: self, trial_group, case }, trial_group.job.is_tangent());
        let mut history = vec![self.first.clone()];
        for layer in 0..case.deepest() {
            let (kernels, overlap) = networks.forward(recorder, layer, &history[history.len() - 1])?;
            if let Some(&depth) = case.depths.iter().find(|(depth, _)| *depth == layer + 1) {
                let wanted =
                    Blend { a: &kernels, b: None, factors: Some(&self.row(layer, Row::NextShare)) }.record(recorder)?;
                if is_tangent {
                    networks.backward(recorder, &history, &wanted)?;
                }
                visit(recorder, depth, &wanted)?;
            }
            if layer + 1 < case.deepest() {
                history.retain(|_| is_tangent);
                history.push(networks.hand_over(recorder, layer, &kernels, overlap)?);
            }
        }
        Ok(())
    }

    fn row(&self, layer: usize, row: Row) -> Stack {
        let (first, len) =
            (ROWS_A_LAYER * layer + row as usize, if matches!(row, Row::FeatureMap | Row::SlopeMap) { 2 } else { 1 });
        self.constants.part(first..first + len, 0..self.constants.columns)
    }
}

/// One case's trials.
struct Networks<'a> {
    cache: &'a DeviceMatrices,
    trial_group: TrialGroup<'a>,
    case: &'a Case,
}

impl Networks<'_> {
    fn width(&self) -> f64 {
        self.case.neurons as f64
    }

    fn segments(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (len, neurons) = (segment_len(self.trial_group.job), self.case.neurons);
        (0..neurons).step_by(len).map(move |start| start..neurons.min(start + len))
    }

    fn square(&self, recorder: &mut Recorder<'_>) -> Result<Stack> {
        Stack::blank(
            recorder,
            [self.trial_group.trials.count, self.trial_group.job.points, self.trial_group.job.points],
        )
    }

    /// With a neuron in each column or, `in_rows`, in each row.
    fn draw(&self, recorder: &mut Recorder<'_>, draw: Draw<'_>, in_rows: bool) -> Result<Stack> {
        let ([rows, neurons], count) = ([draw.rows, draw.neurons.len()], self.trial_group.trials.count);
        let out = Stack::blank(recorder, if in_rows { [count, neurons, rows] } else { [count, rows, neurons] })?;
        let shader = &self.cache.draws[usize::from(draw.recipe == Recipe::NORMAL)];
        draw.record_into(recorder, shader, self.trial_group.trials, &out, in_rows).map(|()| out)
    }

    /// The features with a neuron in each column, or the slopes with one in each row.
    fn mapped(&self, recorder: &mut Recorder<'_>, layer: usize, pre: &Stack, map: Row) -> Result<Stack> {
        let ([count, neurons, points], is_slope) = (pre.shape(), matches!(map, Row::SlopeMap));
        let out = Stack::blank(recorder, if is_slope { [count, neurons, points] } else { [count, points, neurons] })?;
        let (shader, scalings) = (&self.cache.maps[usize::from(is_slope)], self.cache.row(layer, map));
        DeviceMap::Activation { shader, scalings: Some(&scalings) }
            .record_into(recorder, pre, &out, !is_slope)
            .map(|()| out)
    }

    /// For the layer's features F, FᵀF / N and, if a backward pass will need it, Z̃ᵀF / √N.
    fn forward(&self, recorder: &mut Recorder<'_>, layer: usize, inputs: &Handover) -> Result<(Stack, Option<Stack>)> {
        let (job, scalings) = (self.trial_group.job, self.cache.row(layer, Row::FeatureMap));
        let (products, needs_overlap) = (self.square(recorder)?, job.is_tangent() && layer + 1 < self.case.deepest());
        let overlap = needs_overlap.then(|| self.square(recorder)).transpose()?;
        for neurons in self.segments() {
            let (seen, carried) = (self.draw(recorder, job.seen(layer, neurons.clone()), false)?, neurons.start > 0);
            let features = Product::new(&seen, &inputs.root)
                .finish(Finish::Activate(&self.cache.activate, &scalings))
                .record(recorder)?;
            Product::gram(&features).weighted(self.width().recip()).record_into(recorder, &products, carried)?;
            if let Some(overlap) = &overlap {
                let fresh = self.draw(recorder, job.fresh(layer, neurons), true)?;
                Product::new(&fresh, &features)
                    .weighted(self.width().sqrt().recip())
                    .record_into(recorder, overlap, carried)?;
            }
        }
        Ok((products, overlap))
    }

    fn hand_over(
        &self,
        recorder: &mut Recorder<'_>,
        layer: usize,
        kernels: &Stack,
        overlap: Option<Stack>,
    ) -> Result<Handover> {
        let (TrialGroup { job, alarm, .. }, bias) = (self.trial_group, self.cache.row(layer, Row::Bias));
        let biases = Product::gram(&bias).record(recorder)?;
        let covariance = combine(recorder, kernels.count, [(1.0, kernels), (1.0, &biases)], None)?;
        let range = job.models[self.case.model].layers[layer + 1].range;
        let Factors { root, undo } = pivoted::record(recorder, &covariance, range, alarm, overlap.is_some())?;
        if let Some(overlap) = &overlap {
            let fresh = self.draw(recorder, job.fresh(layer, BIAS_NEURON..BIAS_NEURON + 1), true)?;
            Product::new(&fresh, &bias).record_into(recorder, overlap, true)?;
        }
        Ok(Handover { root, covariance, backward: undo.zip(overlap).map(Into::into) })
    }

    /// Adds each layer's part to the kernels. A neuron's signal is Z̃ · `from_fresh` / √N + F · `from_features`.
    fn backward(&self, recorder: &mut Recorder<'_>, history: &[Handover], kernels: &Stack) -> Result<()> {
        let TrialGroup { job, alarm, .. } = self.trial_group;
        let (mut from_fresh, mut from_features) = (self.cache.readout.clone(), None::<Stack>);
        for (layer, inputs) in history.iter().enumerate().rev() {
            let (gradients, seen) = (self.square(recorder)?, self.square(recorder)?);
            for neurons in self.segments() {
                let (normals, carried) =
                    (self.draw(recorder, job.seen(layer, neurons.clone()), false)?, neurons.start > 0);
                let (pre, fresh) = (
                    Product::new(&normals, &inputs.root).record(recorder)?,
                    self.draw(recorder, job.fresh(layer, neurons), false)?,
                );
                let signal =
                    Product::new(&fresh, &from_fresh).weighted(self.width().sqrt().recip()).record(recorder)?;
                if let Some(from_features) = &from_features {
                    let features = self.mapped(recorder, layer, &pre, Row::FeatureMap)?;
                    Product::new(&features, from_features).record_into(recorder, &signal, true)?;
                }
                let slopes = self.mapped(recorder, layer, &pre, Row::SlopeMap)?;
                let gradient = Blend { a: &signal, b: Some(&slopes), factors: None }.record(recorder)?;
                Product::gram(&gradient).record_into(recorder, &gradients, carried)?;
                if inputs.backward.is_some() {
                    Product::new(&transpose(recorder, &normals)?, &gradient).record_into(recorder, &seen, carried)?;
                }
            }
            let shares = self.cache.row(layer, Row::Share);
            Blend { a: &gradients, b: Some(&inputs.covariance), factors: Some(&shares) }
                .record_into(recorder, kernels, true)?;
            let Some([undo, overlap]) = &inputs.backward else { break };
            from_fresh = pivoted::record(recorder, &gradients, WIDE_RANGE, alarm, false)?.root;
            let (spread, inverse) = (Product::new(overlap, &from_fresh).record(recorder)?, transpose(recorder, undo)?);
            let both = Product::new(&inverse, &spread).finish(Finish::TakeFrom(&seen)).record(recorder)?;
            from_features = Some(Product::new(undo, &both).weighted(self.width().recip()).record(recorder)?);
        }
        Ok(())
    }
}
