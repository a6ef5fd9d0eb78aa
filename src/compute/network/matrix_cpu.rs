//! Networks on many points on the host. Neurons go by in f32, a segment at a time, and what passes between layers is f64.
//!
//! A matrix of neurons has a row for each point here, so it is the transpose of the one in the formulas.

use std::ops::Range;

use faer::{Mat, MatRef};

use super::job::{BIAS_NEURON, Case, Deliver, Inputs, NetworkJob, strayed};
use super::model::{Model, Rescaling, WIDE_RANGE};
use crate::backend::Device;
use crate::compute::features::FeatureMap;
use crate::compute::layer::segment;
use crate::compute::matrix::Matrix;
use crate::compute::pivoted::{self, Factors};
use crate::error::Result;
use crate::math::linalg::{gram, product};
use crate::model::expr::Expr;

/// Few enough that a segment's matrices stay in cache.
const LONGEST_SEGMENT: usize = 256;

/// A layer's inputs X.
struct Handover {
    /// Rᵀ.
    factor: Matrix,
    /// XᵀX.
    covariance: Mat<f64>,
    /// Wᵀ and XᵀZ̃, if the backward pass goes on below this layer.
    backward: Option<[Mat<f64>; 2]>,
}

struct Network<'a> {
    job: &'a NetworkJob,
    device: Device<'a>,
    model: &'a Model,
    case: &'a Case,
    trial: u64,
}

pub fn run(job: &NetworkJob, device: Device<'_>, trials: &[u64], deliver: &mut Deliver<'_>) -> Result<()> {
    let Inputs::Matrix { factor, rank, .. } = &job.inputs else { unreachable!("a pair has its own loop") };
    let covariance = if job.is_tangent() { first_covariance(job) } else { Mat::new() };
    let first = Handover { factor: Matrix::from_rows(factor, *rank), covariance, backward: None };
    for (&trial, case) in trials.iter().flat_map(|trial| std::iter::repeat(trial).zip(&job.cases)) {
        Network { job, device, model: &job.models[case.model], case, trial }.run(&first, deliver)?;
    }
    Ok(())
}

pub fn first_covariance(job: &NetworkJob) -> Mat<f64> {
    let Inputs::Matrix { factor, rank, recipe } = &job.inputs else { unreachable!("a pair has its own loop") };
    gram(
        Mat::from_fn(job.points, *rank, |point, at| f64::from(factor[point * rank + at]) * f64::from(recipe.scale))
            .as_ref(),
    )
}

/// In f32, transposed.
fn narrowed(matrix: MatRef<'_, f64>, weight: f64) -> Matrix {
    let values: Vec<f32> =
        matrix.col_iter().flat_map(|column| column.iter().map(|entry| (weight * entry) as f32)).collect();
    Matrix::from_rows(&values, matrix.nrows())
}

/// Adds a product, or with `is_gram` the symmetric matrix whose lower triangle it is.
fn add(total: &mut Mat<f64>, part: &Matrix, is_gram: bool) {
    let part = part.item(0);
    for j in 0..total.ncols() {
        for (i, total) in total.col_as_slice_mut(j).iter_mut().enumerate() {
            *total += f64::from(if is_gram && i < j { part[(j, i)] } else { part[(i, j)] });
        }
    }
}

impl Network<'_> {
    fn run(&self, first: &Handover, deliver: &mut Deliver<'_>) -> Result<()> {
        let mut later: Vec<Handover> = Vec::new();
        for layer in 0..self.case.deepest() {
            let (kernel, overlap) = self.forward(layer, later.last().unwrap_or(first))?;
            if let Some(&depth) = self.case.depths.iter().find(|(depth, _)| *depth == layer + 1) {
                let mut wanted = self.weighted(layer, |own| own.next_share, |i, j| kernel[(i, j)]);
                if self.job.is_tangent() {
                    self.backward(&[first].into_iter().chain(&later).collect::<Vec<_>>(), &mut wanted)?;
                }
                deliver(self.trial, self.case, depth, wanted.as_ref());
            }
            if layer + 1 < self.case.deepest() {
                later.retain(|_| self.job.is_tangent());
                let Some(next) = self.hand_over(layer, &kernel, &overlap) else {
                    let deeper = self.case.depths.iter().filter(|(depth, _)| *depth > layer + 1);
                    deeper.for_each(|&depth| deliver(self.trial, self.case, depth, strayed(self.job.points).as_ref()));
                    break;
                };
                later.push(next);
            }
        }
        Ok(())
    }

    fn width(&self) -> f64 {
        self.case.neurons as f64
    }

    fn segments(&self, inputs: &Handover) -> impl Iterator<Item = Range<usize>> + use<> {
        let (len, neurons) = (segment(self.job.points, inputs.factor.columns, LONGEST_SEGMENT), self.case.neurons);
        (0..neurons).step_by(len).map(move |start| start..neurons.min(start + len))
    }

    fn zeros(&self) -> Mat<f64> {
        Mat::zeros(self.job.points, self.job.points)
    }

    /// A matrix's entries, times one of the layer's values at each of their two points.
    fn weighted(&self, layer: usize, value: fn(&Rescaling) -> f32, entry: impl Fn(usize, usize) -> f64) -> Mat<f64> {
        let (points, size) = (&self.model.layers[layer].points, self.job.points);
        Mat::from_fn(size, size, |i, j| entry(i, j) * (f64::from(value(&points[i])) * f64::from(value(&points[j]))))
    }

    fn mapped(&self, layer: usize, pre: &Matrix, expr: &Expr, scale: fn(&Rescaling) -> f32) -> Matrix {
        let scalings: Vec<[f32; 2]> =
            self.model.layers[layer].points.iter().map(|own| [own.gain, scale(own)]).collect();
        pre.features(&FeatureMap::Activation { expr, scalings: &scalings })
    }

    /// For the layer's features F, FᵀF / N and, if a backward pass will need it, FᵀZ̃.
    fn forward(&self, layer: usize, inputs: &Handover) -> Result<(Mat<f64>, Mat<f64>)> {
        let (mut products, mut overlap) = (self.zeros(), self.zeros());
        for neurons in self.segments(inputs) {
            self.device.check_stop()?;
            let pre = inputs.factor.times(&self.job.seen(layer, neurons.clone()).on_cpu(&[self.trial]));
            let features = self.mapped(layer, &pre, &self.model.phi, |own| own.scale);
            add(&mut products, &features.gram(), true);
            if self.job.is_tangent() && layer + 1 < self.case.deepest() {
                add(
                    &mut overlap,
                    &features.times(&self.job.fresh(layer, neurons).on_cpu(&[self.trial]).transposed()),
                    false,
                );
            }
        }
        Ok((products / self.width(), overlap))
    }

    /// `None` if a variance is out of range.
    fn hand_over(&self, layer: usize, kernel: &Mat<f64>, overlap: &Mat<f64>) -> Option<Handover> {
        let covariance = kernel + self.weighted(layer, |own| own.bias, |_, _| 1.0);
        let factors = pivoted::on_cpu(covariance.as_ref(), self.model.layers[layer + 1].range, self.job.is_tangent());
        let Factors { root, undo } = factors?;
        let backward = undo.map(|undo| {
            let (points, size) = (&self.model.layers[layer].points, self.job.points);
            let fresh = self.job.fresh(layer, BIAS_NEURON..BIAS_NEURON + 1).on_cpu(&[self.trial]).values();
            let entry =
                |i: usize, j: usize| overlap[(i, j)] / self.width().sqrt() + f64::from(points[i].bias * fresh[j]);
            [undo, Mat::from_fn(size, size, entry)]
        });
        Some(Handover { factor: narrowed(root.as_ref(), 1.0), covariance, backward })
    }

    /// Adds each layer's part to the kernel. A neuron's signal is Z̃ · `from_fresh` + F · `from_features`.
    fn backward(&self, history: &[&Handover], kernel: &mut Mat<f64>) -> Result<()> {
        let (size, slope) = (self.job.points, self.model.slope.as_ref().expect("a backward pass has a slope"));
        let readout = Mat::from_fn(size, size, |row, _| f64::from(row == 0));
        let (mut from_fresh, mut from_features) =
            (narrowed(readout.as_ref(), self.width().sqrt().recip()), None::<Matrix>);
        for (layer, inputs) in history.iter().enumerate().rev() {
            let (mut gradients, mut seen) = (self.zeros(), self.zeros());
            for neurons in self.segments(inputs) {
                self.device.check_stop()?;
                let normals = self.job.seen(layer, neurons.clone()).on_cpu(&[self.trial]);
                let pre = inputs.factor.times(&normals);
                let mut signal = from_fresh.times(&self.job.fresh(layer, neurons).on_cpu(&[self.trial]));
                if let Some(from_features) = &from_features {
                    let features = self.mapped(layer, &pre, &self.model.phi, |own| own.scale);
                    signal = signal.zip_with(&from_features.times(&features), |a, b| a + b);
                }
                let gradient = signal.zip_with(&self.mapped(layer, &pre, slope, |own| own.slope_scale), |a, b| a * b);
                add(&mut gradients, &gradient.gram(), true);
                if inputs.backward.is_some() {
                    add(&mut seen, &normals.times(&gradient.transposed()), false);
                }
            }
            *kernel += self.weighted(layer, |own| own.share, |i, j| gradients[(i, j)] * inputs.covariance[(i, j)]);
            let Some([undo, overlap]) = &inputs.backward else { break };
            let Some(Factors { root, .. }) = pivoted::on_cpu(gradients.as_ref(), WIDE_RANGE, false) else {
                *kernel = strayed(size);
                break;
            };
            let unseen = product(undo.as_ref(), product(overlap.as_ref(), root.as_ref()).as_ref());
            from_fresh = narrowed(root.as_ref(), self.width().sqrt().recip());
            from_features =
                Some(narrowed(product(undo.transpose(), (seen - unseen).as_ref()).as_ref(), self.width().recip()));
        }
        Ok(())
    }
}
