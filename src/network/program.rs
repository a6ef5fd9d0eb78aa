//! A design on some points, prepared for drawing. Its kernel is read out as f = v·h / √width.

use std::sync::Arc;

use faer::Mat;

use super::cut_down;
use super::design::Design;
use super::layer::{Backward, Forward, Layer};
use super::limit::units_of;
use super::planner::Planner;
use super::state::{State, Trial};
use crate::compute::ceilings::Ceilings;
use crate::compute::network::model::{WIDE_RANGE, can_grow_back};
use crate::compute::ops::constants::{Constant, Constants};
use crate::compute::ops::interface::{Matrix, Ops, Program, Random, Visit};
use crate::compute::pivoted::{self, Range, Resolution};
use crate::error::Result;
use crate::math::largest;
use crate::model::Points;
use crate::model::expr::Expr;
use crate::rng::counter::Purpose;
use crate::rng::draws::Recipe;
use crate::watch::Watch;

/// The most floats in a segment that is longer than it has to be.
const SEGMENT_FLOATS: usize = 1 << 22;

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
                let factors = pivoted::on_cpu(correlations.as_ref(), WIDE_RANGE, Resolution::WIDE, false);
                factors.expect("correlations are in range").root
            })?
        };
        Ok(Self { directions, lengths: points.lengths, weights, reach })
    }

    /// Of unit length, and at 60° to the first.
    fn tame(points: usize) -> Self {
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
    probes: Vec<(Expr, f64)>,
    /// At each depth, the product of two points' units is what 1 stands for in their kernel.
    pub units: Vec<Vec<f64>>,
}

impl Prepared {
    /// Refuses networks that f32 cannot hold even at their usual size.
    pub fn new(design: &Design, inputs: &Inputs, watch: &Watch) -> Result<Self> {
        let Inputs { directions, lengths, weights, reach } = inputs;
        let floor_is_fatal = match &design.plain {
            Some(net) => can_grow_back(net, &design.trajectories(&[largest(lengths.iter().copied())], watch)?),
            None => true,
        };
        let mut planner = Planner {
            walk: design.walk(watch),
            constants: Constants::new(lengths.len(), weights.unwrap_or(Recipe::NORMAL)),
            ceilings: Ceilings::new(*reach),
            range: Range { floor_is_fatal, ..WIDE_RANGE },
            draws_first_weights: weights.is_some(),
            probes: Vec::new(),
        };
        let root_dim = (directions.nrows() as f64).sqrt();
        let inputs = planner.constants.matrix(directions.nrows(), |row, point| root_dim * directions[(row, point)]);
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
        Ok(Self { constants, inputs, ones, networks, is_tangent, first_weights: *weights, is_plain, probes, units })
    }
}

impl Stage {
    fn tangent_kernel(&self, state: &State, steps_back: &[Backward], trial: &Trial<'_>) -> Result<Matrix> {
        let ops = trial.ops;
        let [own, of_others] = self.shares.map(|row| ops.constant(row));
        let mut tangent = ops.multiply(state.covariance(trial)?, &ops.inner(&own, &own, 1.0, None)?, None)?;
        let readout = Random { purpose: Purpose::Readout, layer: self.number, columns: 1, recipe: Recipe::NORMAL };
        let gradient = State::drawn(state.width, readout).times(of_others, 1.0, None);
        steps_back.iter().rev().try_fold(gradient, |gradient, step| step(&gradient, trial, &mut tangent))?;
        Ok(tangent)
    }
}

impl Program for Prepared {
    fn constants(&self) -> &Constants {
        &self.constants
    }

    fn draw(&self, ops: &dyn Ops, width: usize, depths: &[usize], visit: &mut Visit<'_>) -> Result<()> {
        let points = self.constants.columns;
        let longest = (SEGMENT_FLOATS / points.max(self.first_weights.map_or(0, |_| self.inputs.rows))).max(16);
        let draws_all_up_to = 2 * points.min(longest);
        let segment_len = ops.segment_len(draws_all_up_to..=longest.max(draws_all_up_to));
        let trial = Trial { ops, width, is_tangent: self.is_tangent, draws_all_up_to, segment_len, ones: self.ones };
        for stages in &self.networks {
            let wanted = stages.iter().rposition(|stage| depths.contains(&stage.depth)).map_or(0, |last| last + 1);
            let (mut state, mut steps_back) = (State::constant(self.inputs), Vec::new());
            for stage in &stages[..wanted] {
                let (output, step_back) = (stage.forward)(&state, &trial)?;
                state = output;
                steps_back.push(step_back);
                match (depths.contains(&stage.depth), self.is_tangent) {
                    (false, _) => {}
                    (true, false) => visit(stage.depth, state.covariance(&trial)?)?,
                    (true, true) => visit(stage.depth, &stage.tangent_kernel(&state, &steps_back, &trial)?)?,
                }
            }
        }
        Ok(())
    }

    fn cut_down(&self, points: usize) -> Vec<(Arc<dyn Program>, f64)> {
        let inputs = Inputs { weights: self.first_weights, ..Inputs::tame(points) };
        let prepared = |(design, margin): (Design, f64)| {
            let program = Self::new(&design, &inputs, &Watch::default()).expect("tame networks fit in f32");
            (Arc::new(program) as Arc<dyn Program>, margin)
        };
        cut_down::designs(&self.probes, self.is_tangent, self.is_plain).into_iter().map(prepared).collect()
    }
}
