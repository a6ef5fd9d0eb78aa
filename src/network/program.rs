//! A design on some points, prepared for drawing. Its kernel is read out as f = v·h / √width.

use std::sync::Arc;

use faer::Mat;

use super::cut_down;
use super::design::Design;
use super::layer::{Backward, Forward, Layer};
use super::limit::units_of;
use super::planner::Planner;
use super::state::{State, Trial};
use super::weight_gradients::{OfOneOutput, Tangent, WeightGradients};
use crate::compute::network::model::{FULL_RANGE, can_grow_back};
use crate::compute::ops::constants::{Constant, Constants};
use crate::compute::ops::interface::{Matrix, Ops, Program, Random, Visit, VisitStates};
use crate::compute::pivoted::{self, Resolution};
use crate::error::{Result, require};
use crate::math::largest;
use crate::model::Points;
use crate::model::expr::Expr;
use crate::rng::counter::Purpose;
use crate::rng::draws::Recipe;
use crate::setting::{KERNEL_NTK, ROWS};
use crate::watch::Watch;

/// The most floats in a segment that is longer than it has to be.
const SEGMENT_FLOATS: usize = 1 << 22;
/// Every two backward passes through attention are multiplied together.
const MAX_PASSES: usize = 128;

/// A network's inputs, and how its first weights are drawn.
#[derive(Clone)]
pub struct Inputs {
    /// A unit column for each point, or zeros.
    pub directions: Mat<f64>,
    pub lengths: Vec<f64>,
    /// `None` for normal weights, which need not be drawn one by one.
    pub weights: Option<Recipe>,
    /// How many standard deviations a pre-activation can reach.
    pub reach: f64,
}

impl Inputs {
    /// Normal weights cannot tell points from any others with the same inner products, so unless the network `needs_coordinates`,
    /// the fewest coordinates serve.
    pub fn new(
        points: &Points,
        weights: Option<Recipe>,
        reach: f64,
        needs_coordinates: bool,
        watch: &Watch,
    ) -> Result<Self> {
        let (points, count) = (points.unweighted(), points.lengths.len());
        let directions = if needs_coordinates || weights.is_some() || points.dim <= count {
            points.as_columns(0..count, |_, _| 1.0)
        } else {
            let correlations = points.correlations(watch)?;
            watch.in_one_step("factoring the covariance", move || {
                let factors = pivoted::on_cpu(correlations.as_ref(), FULL_RANGE, Resolution::F64, false);
                factors.expect("correlations are in range").root
            })?
        };
        Ok(Self { directions, lengths: points.lengths, weights, reach })
    }

    /// Some of the points.
    pub fn only(&self, points: &[usize]) -> Self {
        let directions =
            Mat::from_fn(self.directions.nrows(), points.len(), |row, at| self.directions[(row, points[at])]);
        Self { directions, lengths: points.iter().map(|&point| self.lengths[point]).collect(), ..*self }
    }

    /// Each point, over the root of its mean square.
    pub fn as_constant(&self, constants: &mut Constants) -> Constant {
        let root_dim = (self.directions.nrows() as f64).sqrt();
        constants.matrix(self.directions.nrows(), |row, point| root_dim * self.directions[(row, point)])
    }

    /// Of unit length, and at 60° to the first.
    pub(super) fn well_conditioned(points: usize) -> Self {
        let factor = crate::compute::cut_down::factor(points, 1.0);
        let directions = Mat::from_fn(points, points, |row, point| factor[point * points + row].into());
        Self { directions, ..Self::of_lengths(&vec![1.0; points], 9.5) }
    }

    /// Parallel ones.
    pub fn of_lengths(lengths: &[f64], reach: f64) -> Self {
        Self { directions: Mat::full(1, lengths.len(), 1.0), lengths: lengths.into(), weights: None, reach }
    }
}

struct Stage {
    depth: usize,
    forward: Forward,
    /// The readout's number in the counter.
    number: usize,
    /// The shares of the readout's own weights, and of all the others, in the root of the tangent kernel.
    shares: [Constant; 2],
}

pub struct Prepared {
    constants: Constants,
    inputs: Constant,
    ones: Constant,
    networks: Vec<Vec<Stage>>,
    is_tangent: bool,
    first_weights: Option<Recipe>,
    is_plain: bool,
    mixes_columns: bool,
    /// Where each output needs a backward pass of its own, which starts from its row.
    identity: Option<Constant>,
    probes: Vec<(Expr, f64)>,
    /// At each depth, the product of two points' units is what 1 stands for in their kernel.
    pub units: Vec<Vec<f64>>,
}

impl Prepared {
    /// Refuses networks that f32 cannot hold even at their usual size.
    pub fn new(design: &Design, inputs: &Inputs, watch: &Watch) -> Result<Self> {
        let Inputs { lengths, weights, reach, .. } = inputs;
        let floor_is_fatal = match &design.plain {
            Some(net) => can_grow_back(net, &design.trajectories(&[largest(lengths.iter().copied())], watch)?),
            None => true,
        };
        let (mixes_columns, points) = (design.outline.mixes_columns, lengths.len());
        require!(
            !(mixes_columns && design.is_tangent) || points <= MAX_PASSES,
            "with attention, {KERNEL_NTK} takes a backward pass for each point, and up to {MAX_PASSES} points, not {points}; use {ROWS}"
        );
        let mut planner = Planner::new(design.walk(watch), points, *reach);
        planner.range.floor_is_fatal = floor_is_fatal;
        planner.draws_first_weights = weights.is_some();
        planner.constants.first_recipe = weights.unwrap_or(Recipe::NORMAL);
        let identity =
            (mixes_columns && design.is_tangent).then(|| planner.constants.matrix(points, |i, j| f64::from(i == j)));
        let inputs = inputs.as_constant(&mut planner.constants);
        let (ones, mut networks, mut units) = (planner.constants.row(|_| 1.0), Vec::new(), Vec::new());
        for stages in &design.networks {
            let (mut limit, mut prepared) = (design.on_lengths(lengths, design.is_tangent), Vec::new());
            planner.walk.draws = 0;
            for stage in stages {
                let (output, forward) = stage.layers.prepare(limit, &mut planner)?;
                let (last, whole) = (output.units(), units_of(&output.read_out()));
                let shares = [last.state, last.gradient].map(|part| planner.ratios(&part, &whole));
                prepared.push(Stage { depth: stage.depth, forward, number: planner.walk.draws, shares });
                units.push(whole);
                limit = output;
            }
            networks.push(prepared);
        }
        let Planner { constants, probes, .. } = planner;
        let (is_tangent, is_plain) = (design.is_tangent, design.plain.is_some());
        Ok(Self {
            constants,
            inputs,
            ones,
            networks,
            is_tangent,
            first_weights: *weights,
            is_plain,
            mixes_columns,
            identity,
            probes,
            units,
        })
    }
}

impl Stage {
    fn tangent_kernel(
        &self,
        state: &State,
        steps_back: &[Backward],
        identity: Option<Constant>,
        trial: &Trial<'_>,
    ) -> Result<Matrix> {
        let ops = trial.ops;
        let [own, of_others] = self.shares.map(|row| ops.constant(row));
        let of_readout = ops.multiply(state.covariance(trial)?, &ops.inner(&own, &own, 1.0, None)?, None)?;
        let readout = Random::normal(Purpose::Readout, self.number, 1);
        let go_back = |outputs: Matrix, weights: &mut dyn WeightGradients| {
            let gradient = State::drawn(state.width, readout).times(outputs, 1.0, None);
            steps_back.iter().rev().try_fold(gradient, |gradient, step| step(&gradient, trial, weights))
        };
        let Some(identity) = identity else {
            let mut tangent = Tangent(of_readout);
            return go_back(of_others, &mut tangent).map(|_| tangent.0);
        };
        let mut passes = Vec::from_iter((0..identity.rows).map(|_| OfOneOutput::default()));
        for (point, pass) in passes.iter_mut().enumerate() {
            go_back(ops.multiply(&of_others, &ops.constant(identity.part(point..point + 1)), None)?, pass)?;
        }
        let rows = passes.iter().map(|pass| pass.products_with(&passes, trial)).collect::<Result<_>>()?;
        ops.multiply(&State::of_parts(rows).values(trial)?, &ops.constant(trial.ones), Some(&of_readout))
    }
}

impl Prepared {
    /// Goes forward, and visits each of the depths with its last state and the steps back from there.
    fn forward(
        &self,
        ops: &dyn Ops,
        width: usize,
        depths: &[usize],
        mut visit: impl FnMut(&Stage, &State, &[Backward], &Trial<'_>) -> Result<()>,
    ) -> Result<()> {
        let points = self.constants.columns;
        let longest = (SEGMENT_FLOATS / points.max(self.first_weights.map_or(0, |_| self.inputs.rows))).max(16);
        let few = 2 * points.min(longest);
        let trial = Trial {
            goes_backward: self.is_tangent,
            // A matrix that is revealed can serve only one backward pass.
            draws_all_up_to: if self.identity.is_some() { usize::MAX } else { few },
            ..Trial::new(ops, width, ops.segment_len(few..=longest.max(few)), self.ones)
        };
        for stages in &self.networks {
            let wanted = stages.iter().rposition(|stage| depths.contains(&stage.depth)).map_or(0, |last| last + 1);
            let (mut state, mut steps_back) = (State::constant(self.inputs), Vec::new());
            for stage in &stages[..wanted] {
                let (output, step_back) = (stage.forward)(&state, &trial)?;
                state = output;
                steps_back.push(step_back);
                if depths.contains(&stage.depth) {
                    visit(stage, &state, &steps_back, &trial)?;
                }
            }
        }
        Ok(())
    }
}

impl Program for Prepared {
    fn constants(&self) -> &Constants {
        &self.constants
    }

    fn draw(&self, ops: &dyn Ops, width: usize, depths: &[usize], visit: &mut Visit<'_>) -> Result<()> {
        self.forward(ops, width, depths, |stage, state, steps_back, trial| match self.is_tangent {
            true => visit(stage.depth, &stage.tangent_kernel(state, steps_back, self.identity, trial)?),
            false => visit(stage.depth, state.covariance(trial)?),
        })
    }

    fn draw_states(&self, ops: &dyn Ops, width: usize, depths: &[usize], visit: &mut VisitStates<'_>) -> Result<()> {
        self.forward(ops, width, depths, |stage, state, _, trial| {
            let mut segments = trial.segments(state.width);
            segments.try_for_each(|segment| visit(stage.depth, segment.neurons.start, &state.at(&segment)?))
        })
    }

    fn cut_down(&self, points: usize) -> Vec<(Arc<dyn Program>, f64)> {
        let inputs = Inputs { weights: self.first_weights, ..Inputs::well_conditioned(points) };
        let prepared = |(design, margin): (Design, f64)| {
            let program = Self::new(&design, &inputs, &Watch::default()).expect("well-conditioned networks fit in f32");
            (Arc::new(program) as Arc<dyn Program>, margin)
        };
        cut_down::designs(&self.probes, self.is_tangent, self.is_plain, self.mixes_columns)
            .into_iter()
            .map(prepared)
            .collect()
    }
}
