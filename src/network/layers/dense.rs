//! `dense`: (S/√fan-in) W h + B b, drawn with no weight matrix.
//!
//! Let X = UR, with U orthonormal. Then WX = ZR, where Z = WU has a column of standard normals for each point.
//! Backward, for gradients G and any S with SᵀS = GᵀG,
//!
//! ```text
//! WᵀG = U ZᵀG + (I − UUᵀ) Z̃ S
//! ```
//!
//! in law, where Z̃ is fresh normals. With few inputs, U is the identity:
//! Z is W itself, and nothing is left for Z̃. That serves one pass. In training, the layer takes [weights](crate::network::weights) that last.

use std::ops::RangeInclusive;

use crate::compute::network::model::FULL_RANGE;
use crate::compute::ops::constants::{Constant, Map};
use crate::compute::ops::interface::{Matrix, Random};
use crate::compute::pivoted::{Factors, Range};
use crate::error::{Result, bad_input};
use crate::math::largest;
use crate::network::arguments::Arguments;
use crate::network::layer::{Backward, Forward, Layer};
use crate::network::limit::{Limit, Walk, Width};
use crate::network::planner::Planner;
use crate::network::state::{State, Trial};
use crate::network::weight_gradients::{AtDense, Shares, WeightGradients};
use crate::network::weights::{Parameters, Site};
use crate::rng::counter::Purpose;
use crate::rng::draws::Recipe;

pub const SCALES: RangeInclusive<f64> = 0.0..=1e30;

pub struct Dense {
    width: Width,
    weights: Weights,
    bias: f64,
}

#[derive(Clone, Copy)]
pub enum Weights {
    /// S.
    Sigma(f64),
    /// Each weight's standard deviation, whatever the fan-in.
    Std(f64),
}

pub fn build(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    let width = arguments.width()?.unwrap_or(Width::Multiple(1.0));
    let sigma = arguments.number("sigma", SCALES)?;
    let bias = arguments.number("bias", SCALES)?.unwrap_or(arguments.usual_scales()[1]);
    Ok(Box::new(Dense { width, weights: Weights::given(sigma, arguments)?, bias }))
}

impl Weights {
    /// By this σ, or by the argument `std`, or else by the run's σ.
    pub fn given(sigma: Option<f64>, arguments: &mut dyn Arguments) -> Result<Self> {
        match (sigma, arguments.number("std", SCALES)?) {
            (Some(_), Some(_)) => Err(bad_input!("it takes sigma or std, not both")),
            (_, Some(std)) => Ok(Self::Std(std)),
            _ => Ok(Self::Sigma(sigma.unwrap_or(arguments.usual_scales()[0]))),
        }
    }
}

impl Dense {
    pub fn new(sigma: f64, bias: f64) -> Self {
        Self { width: Width::Multiple(1.0), weights: Weights::Sigma(sigma), bias }
    }

    /// With no bias.
    pub fn matrix(width: usize, weights: Weights) -> Self {
        Self { width: Width::Count(width), weights, bias: 0.0 }
    }

    /// S², where the inputs' kernel is a mean over their neurons. The first dense layer does not divide by its fan-in.
    fn gain(&self, input: &Limit, walk: &Walk<'_>) -> f64 {
        match (&self.weights, input.depth) {
            (Weights::Sigma(scale) | Weights::Std(scale), 0) => scale * scale * walk.input_dim as f64,
            (Weights::Sigma(sigma), _) => sigma * sigma,
            (Weights::Std(std), _) => std * std * input.width.at(walk.width) as f64,
        }
    }
}

impl Layer for Dense {
    fn is_independent(&self) -> bool {
        true
    }

    fn limit(&self, input: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        if matches!((&self.weights, input.width), (Weights::Std(_), Width::Multiple(_))) {
            walk.has_no_limit("fixes std on a fan-in that grows with N");
        }
        walk.draws += 1;
        let gain = self.gain(&input, walk);
        let kernel = input.kernel.affine(gain, self.bias * self.bias);
        let output = Limit {
            width: self.width,
            depth: input.depth + 1,
            is_gaussian: true,
            tangent: input.tangent.map(|tangent| tangent.scaled_plus(gain, &kernel)),
            kernel,
            means: vec![0.0; input.means.len()],
            covariances: None,
        };
        walk.note_width(&output);
        Ok(output)
    }

    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        let (before, is_first, layer) = (input.units(), input.depth == 0, planner.walk.draws);
        let sigma = self.gain(&input, &planner.walk).sqrt();
        let output = self.limit(input, &mut planner.walk)?;
        let (after, guards) = (output.units(), [planner.range, FULL_RANGE].map(|range| planner.guard(range)));
        let unscaled: Vec<f64> =
            before.state.iter().zip(&after.gradient).map(|(state, gradient)| state / gradient).collect();
        let (unit, constants) = (largest(unscaled.iter().copied()), &mut planner.constants);
        let mut over = |units: &[f64]| Shares {
            of_inputs: constants.row(|point| sigma * before.state[point] / units[point]),
            of_bias: (self.bias > 0.0).then(|| constants.row(|point| self.bias / units[point])),
        };
        let step = Step {
            width: self.width,
            layer,
            is_first,
            must_draw_all: is_first && planner.draws_first_weights,
            in_output: over(&after.state),
            in_tangent: over(&after.gradient),
            unscaled: (constants.row(|point| unscaled[point] / unit), unit),
            back: constants.row(|point| sigma * before.gradient[point] / after.gradient[point]),
            recipe: if is_first { constants.first_recipe } else { Recipe::NORMAL },
            range: planner.range,
            guards,
        };
        let forward: Forward = Box::new(move |input, trial| match trial.parameters {
            Some(parameters) => step.forward_in_training(input, parameters, trial),
            None => step.forward(input, trial),
        });
        Ok((output, forward))
    }
}

#[derive(Clone, Copy)]
struct Step {
    width: Width,
    /// Its number in the counter.
    layer: usize,
    /// Whether no weights come before it, so that no gradient goes on from it.
    is_first: bool,
    must_draw_all: bool,
    in_output: Shares,
    in_tangent: Shares,
    unscaled: (Constant, f64),
    back: Constant,
    recipe: Recipe,
    range: Range,
    /// For the variances of inputs and of gradients that are not factored.
    guards: [Map; 2],
}

/// What the backward pass needs of a W that was seen only on U.
struct Unseen {
    /// Z̃.
    normals: State,
    /// XᵀZ̃ over the fan-in.
    overlap: Matrix,
    /// With U = X `undo`ᵀ over the root of the fan-in.
    undo: Matrix,
}

impl Step {
    fn drawn(self, width: usize, purpose: Purpose, columns: usize) -> State {
        State::drawn(width, Random { recipe: self.recipe, ..Random::normal(purpose, self.layer, columns) })
    }

    fn draws_all(self, input: &State, trial: &Trial<'_>) -> bool {
        self.must_draw_all || input.width <= trial.draws_all_up_to
    }

    fn forward(self, input: &State, trial: &Trial<'_>) -> Result<(State, Backward)> {
        let (ops, width) = (trial.ops, self.width.at(trial.width));
        let (root, weight, unseen) = if self.draws_all(input, trial) {
            let whole = input.values(trial)?;
            if !self.is_first {
                guard(&whole, self.guards[0], trial)?;
            }
            (whole, (input.width as f64).sqrt().recip(), None)
        } else {
            let (root, unseen) = self.factor(input, trial)?;
            (root, 1.0, unseen)
        };
        let seen = self.drawn(width, Purpose::Weights, root.rows);
        // Weights that are rounded are drawn at their own scale.
        let unscaled = f64::from(self.recipe.scale).recip();
        let biases = |row| self.drawn(width, Purpose::LayerBiases, 1).times(ops.constant(row), unscaled, None);
        ops.keep(&root);
        let scales = ops.constant(self.in_output.of_inputs);
        let output = seen.times_scaled(root, weight * unscaled, scales, self.in_output.of_bias.map(biases));
        let input = input.clone();
        let backward: Backward = Box::new(move |gradient, trial, weights| {
            self.backward([&input, &seen, gradient], unseen.as_ref(), trial, weights)
        });
        Ok((output, backward))
    }

    /// The way back takes a step of gradient descent, once it has used the weights as they were.
    fn forward_in_training(
        self,
        input: &State,
        parameters: &Parameters,
        trial: &Trial<'_>,
    ) -> Result<(State, Backward)> {
        let (ops, width, inputs) = (trial.ops, self.width.at(trial.width), input.values(trial)?);
        let site = Site { layer: self.layer, shape: [width, input.width], is_first: self.is_first };
        let (weights, ones) = (parameters.weights(site, ops)?, ops.constant(trial.ones));
        let biases = self.in_output.of_bias.map(|_| parameters.biases(site, ops)).transpose()?;
        let of_biases = biases.as_ref().zip(self.in_output.of_bias);
        let shifts = of_biases.map(|(biases, row)| biases.times(ops, [&ones, &ops.constant(row)], None)).transpose()?;
        let output = weights.times(ops, [&inputs, &ops.constant(self.in_output.of_inputs)], shifts.as_ref())?;
        let backward: Backward = Box::new(move |gradient, trial, _| {
            let (ops, gradient) = (trial.ops, gradient.values(trial)?);
            let in_inputs = match self.is_first {
                // Only layers with no weights are left, so any state of the right shape will do.
                true => inputs.clone(),
                false => weights.transposed_times(ops, [&gradient, &ops.constant(self.back)])?,
            };
            weights.descend(ops, [&gradient, &inputs], &ops.constant(self.in_tangent.of_inputs))?;
            if let Some((biases, row)) = biases.as_ref().zip(self.in_tangent.of_bias) {
                biases.descend(ops, [&gradient, &ones], &ops.constant(row))?;
            }
            Ok(State::whole(in_inputs))
        });
        Ok((State::whole(output), backward))
    }

    /// R, with RᵀR the inputs' covariance. One pass over the inputs finds all that is missing.
    fn factor(self, input: &State, trial: &Trial<'_>) -> Result<(Matrix, Option<Unseen>)> {
        let points = trial.ops.constant(trial.ones).columns;
        let normals =
            (trial.goes_backward && !self.is_first).then(|| self.drawn(input.width, Purpose::UnseenWeights, points));
        let others = normals.iter().chain(input.covariance.get().is_none().then_some(input));
        let mut means = trial.mean_products(&Vec::from_iter(others.map(|other| [input, other])))?;
        if input.covariance.get().is_none() {
            let found = trial.within_same_weights(means.pop().expect("it was asked for"))?;
            input.covariance.get_or_init(|| found);
        }
        let covariance = input.covariance(trial)?;
        if input.factors.get().is_none() {
            let factors = trial.ops.factor(covariance, self.range, trial.goes_backward)?;
            input.factors.get_or_init(|| factors);
        }
        let Factors { root, undo } = input.factors.get().expect("they were just found");
        let unseen = || Some(Unseen { normals: normals?, overlap: means.pop()?, undo: undo.clone()? });
        Ok((root.clone(), unseen()))
    }

    fn backward(
        self,
        [input, seen, gradient]: [&State; 3],
        unseen: Option<&Unseen>,
        trial: &Trial<'_>,
        weights: &mut dyn WeightGradients,
    ) -> Result<State> {
        let (ops, draws_all) = (trial.ops, self.draws_all(input, trial));
        let at_dense = AtDense { input, gradient, shares: self.in_tangent, unscaled: self.unscaled, draws_all };
        if self.is_first {
            // Only layers with no weights are left, so any state of the right shape will do.
            return weights.add(at_dense, trial).map(|()| input.clone());
        }
        let (back, root_width) = (ops.constant(self.back), (gradient.width as f64).sqrt());
        let Some(Unseen { normals, overlap, undo }) = unseen else {
            weights.add(at_dense, trial)?;
            let whole = trial.sum_as_state([seen, gradient], root_width.recip(), &back)?;
            guard(&whole, self.guards[1], trial)?;
            return Ok(State::whole(whole));
        };
        let means = trial.mean_products(&[[gradient, gradient], [seen, gradient]])?;
        let covariance = trial.within_same_weights(means[0].clone())?;
        gradient.covariance.get_or_init(|| covariance.clone());
        weights.add(at_dense, trial)?;
        let (spread, root_fan_in) = (ops.factor(&covariance, FULL_RANGE, false)?.root, (input.width as f64).sqrt());
        let along_unseen = ops.product(overlap, &spread, 1.0, None)?;
        let along = ops.product(undo, &along_unseen, -root_fan_in / root_width, Some(&means[1]))?;
        let of_inputs = trial.within_same_weights(ops.inner(undo, &along, 1.0, None)?)?;
        let from_inputs = input.times_scaled(of_inputs, root_width / root_fan_in, back.clone(), None);
        Ok(normals.times_scaled(spread, 1.0, back, Some(from_inputs)))
    }
}

/// Has a trial stray if a column's mean square is outside the guard's bounds.
fn guard(values: &Matrix, bounds: Map, trial: &Trial<'_>) -> Result<()> {
    let ops = trial.ops;
    let squares = ops.column_sums(values, Some(values), 1.0 / values.rows as f64, None)?;
    ops.map(&squares, bounds).map(drop)
}
