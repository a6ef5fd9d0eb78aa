//! One network's whole training, ready to be drawn.

use faer::Mat;

use super::course::Reading;
use super::gauge::{Gauge, Gauging};
use crate::backend::gpu::Demand;
use crate::compute::ops::constants::{Constant, Constants};
use crate::compute::ops::demand::demand_of;
use crate::compute::ops::interface::{Matrix, Ops};
use crate::compute::ops::runner::Reads;
use crate::error::Result;
use crate::math::largest;
use crate::model::expr::Expr;
use crate::network::design::Design;
use crate::network::layer::{Chain, Forward, Layer};
use crate::network::layers::dense::{Dense, Weights};
use crate::network::planner::Planner;
use crate::network::program::Inputs;
use crate::network::state::{KEPT_COST, State, Trial};
use crate::network::weight_gradients::Ignored;
use crate::network::weights::{self, Form, Parameters, Schedule};
use crate::watch::Watch;

/// Every step is recorded up to this many, and beyond that about this many are.
const RECORDED: usize = 50;
/// The steps that a dry run takes. The later ones hold no more.
const DRY_STEPS: usize = 2;
/// The products of a revealed matrix with one side's bases and steps, in one pass.
const REVEALED_PRODUCTS: f64 = 11.0;

/// What is to be learnt.
pub struct Task {
    /// The training points, and then any test points.
    pub inputs: Inputs,
    pub training_points: usize,
    /// A row for each output, and a column for each point.
    pub labels: Mat<f64>,
    /// The training points whose summand is counted, and the user's own thresholds for it.
    pub pair: [usize; 2],
    pub thresholds: Vec<f64>,
}

impl Task {
    /// Only its first training points, of which there must be two.
    pub fn on_first(&self, points: usize) -> Self {
        let inputs = self.inputs.only(&Vec::from_iter(0..points));
        Self {
            inputs,
            training_points: points,
            labels: self.labels.subcols(0, points).to_owned(),
            pair: [0, 1],
            thresholds: Vec::new(),
        }
    }
}

/// A step is u ← μu + ∇loss and θ ← θ − ηγ²u.
#[derive(Clone, Copy)]
pub struct Descent {
    pub gamma: f64,
    /// η and μ.
    pub rate: f64,
    pub momentum: f64,
    pub steps: usize,
}

/// They rise from 0 to the last. The first step is always among them, since it shows whether f32 can resolve a step.
pub fn recorded_steps(steps: usize) -> Vec<usize> {
    let mut recorded =
        Vec::from_iter([0, steps.min(1)].into_iter().chain((1..=RECORDED).map(|nth| (nth * steps).div_ceil(RECORDED))));
    recorded.dedup();
    recorded
}

pub struct Training {
    pub constants: Constants,
    inputs: Constant,
    ones: Constant,
    width: usize,
    hidden: Forward,
    readout: Forward,
    /// A residual is the readout's state times the first, plus the second.
    to_residuals: [Constant; 2],
    /// From residuals to the gradient in that state. It is 0 on test points.
    to_gradients: Constant,
    /// What 1 stands for in a loss.
    pub loss_unit: f64,
    pub(super) outputs: usize,
    pub(in crate::network) schedule: Schedule,
    pub steps: usize,
    pub recorded: Vec<usize>,
    pub gauge: Gauge,
    pub(super) probes: Vec<(Expr, f64)>,
    pub(super) has_attention: bool,
    /// Of the weight matrices.
    shapes: Vec<[usize; 2]>,
    pub demand: Demand,
}

impl Training {
    /// The design has one network, with its tangent kernel, and the width that is trained.
    pub fn new(design: &Design, task: &Task, descent: Descent, watch: &Watch) -> Result<Self> {
        Self::in_form(None, design, task, descent, watch)
    }

    pub(in crate::network) fn in_form(
        form: Option<Form>,
        design: &Design,
        task: &Task,
        descent: Descent,
        watch: &Watch,
    ) -> Result<Self> {
        let (Descent { gamma, rate, momentum, steps }, Task { inputs, training_points, labels, .. }) = (descent, task);
        let (outputs, points) = labels.shape();
        let mut planner = Planner::new(design.walk(watch), points, inputs.reach);
        let layers = Chain(design.networks[0].iter().flat_map(|stage| stage.layers.0.clone()).collect());
        let (last, hidden) = layers.prepare(design.on_lengths(&inputs.lengths, true), &mut planner)?;
        let gauge = Gauge::new(task, &last.units().state, last.width.at(design.width));
        let (output, readout) = Dense::matrix(outputs, Weights::Sigma(1.0)).prepare(last, &mut planner)?;

        // The readout's state is γf, and the gradient in it is (f − y)/γ over the number of labels.
        let (units, tangents) = (output.units().state, output.tangent.as_ref().expect("it was asked for").stds());
        let sizes = output.kernel.stds().into_iter().map(|std| std / gamma).chain([labels.norm_max()]);
        let [residual_unit, gradient_unit] = [largest(sizes), largest(tangents[..*training_points].iter().copied())]
            .map(|unit| if unit > 0.0 { unit } else { 1.0 });
        let rate = rate * gamma * residual_unit * gradient_unit / ((outputs as f64).sqrt() * *training_points as f64);
        let schedule =
            Schedule { rate, momentum, columns: (steps + 1) * points, form, is_new: weights::is_new(&mut planner) };
        let Planner { mut constants, probes, .. } = planner;
        let mut training = Self {
            inputs: inputs.as_constant(&mut constants),
            ones: constants.row(|_| 1.0),
            to_residuals: [
                constants.row(|point| units[point] / gamma / residual_unit),
                constants.matrix(outputs, |output, point| -labels[(output, point)] / residual_unit),
            ],
            to_gradients: constants
                .row(|point| if point < *training_points { tangents[point] / gradient_unit } else { 0.0 }),
            constants,
            width: design.width,
            hidden,
            readout,
            loss_unit: residual_unit * residual_unit,
            outputs,
            schedule,
            steps,
            recorded: recorded_steps(steps),
            gauge,
            probes,
            has_attention: design.outline.mixes_columns,
            shapes: Vec::new(),
            demand: Demand { bytes: 0.0, largest: 0.0, work: 0.0 },
        };
        training.find_demand();
        Ok(training)
    }

    fn find_demand(&mut self) {
        let (parameters, points, taken) =
            (Parameters::new(self.schedule), self.constants.columns, self.steps.min(DRY_STEPS));
        let dry = demand_of(points, |ops| self.descend(ops, &parameters, taken, &|| Ok(())).map(drop));
        self.shapes = parameters.shapes();
        // On average a basis is half full.
        let neurons: usize = self.shapes_in(Form::Revealed).map(|[rows, columns]| rows + columns).sum();
        let on_bases = REVEALED_PRODUCTS * (neurons * points) as f64 * self.schedule.columns as f64 / 2.0;
        self.demand = Demand {
            bytes: dry.bytes + 8.0 * self.floats_read() as f64,
            work: (self.steps + 1) as f64 * (dry.work / (taken + 1) as f64 + on_bases),
            ..dry
        };
    }

    fn shapes_in(&self, form: Form) -> impl Iterator<Item = [usize; 2]> {
        self.shapes.iter().copied().filter(move |&shape| self.schedule.form_of(shape) == form)
    }

    pub(super) fn reveals(&self) -> bool {
        self.shapes_in(Form::Revealed).next().is_some()
    }

    /// In its unit, the loss below which rounding to this share of a value may stop the descent, or hide it. A stored weight takes no
    /// step that is smaller than its own rounding.
    pub fn loss_floor(&self, rounding: f64) -> f64 {
        const IN_OUTPUTS: f64 = 30.0;
        let by_steps = |[rows, columns]: [usize; 2]| 3.0 * (rows as f64 * columns as f64).sqrt() / self.schedule.rate;
        let in_steps = largest(self.shapes_in(Form::Stored).map(by_steps)) / self.gauge.training_points as f64;
        // Where steps are so small that the loss hardly moves, losing them changes nothing.
        let most = (self.steps as f64 * self.schedule.rate).min(1.0);
        (rounding * in_steps).min(most).max(rounding * IN_OUTPUTS).powi(2)
    }

    pub(in crate::network) fn descend(
        &self,
        ops: &dyn Ops,
        parameters: &Parameters,
        steps: usize,
        mark_progress: &dyn Fn() -> Result<()>,
    ) -> Result<Vec<(Reading, Matrix)>> {
        // Each state is read by several products in turn, so it is held whole.
        let segment_len = ops.segment_len(usize::MAX..=usize::MAX);
        let inputs = State::whole(ops.constant(self.inputs));
        let ([scales, offsets], to_gradients) =
            (self.to_residuals.map(|rows| ops.constant(rows)), ops.constant(self.to_gradients));
        let (mut gauging, mut readings) = (Gauging::new(&self.gauge, ops)?, Vec::new());
        for pass in 0..=steps {
            let trial = Trial {
                goes_backward: pass < steps,
                max_cost: KEPT_COST,
                pass,
                parameters: Some(parameters),
                ..Trial::new(ops, self.width, segment_len, self.ones)
            };
            let (state, back_through_hidden) = (self.hidden)(&inputs, &trial)?;
            let (outputs, back_through_readout) = (self.readout)(&state, &trial)?;
            let residuals = ops.multiply(&outputs.values(&trial)?, &scales, Some(&offsets))?;
            readings.push((Reading::SquaredResiduals, ops.column_sums(&residuals, Some(&residuals), 1.0, None)?));
            if self.recorded.binary_search(&pass).is_ok() {
                readings.push((Reading::Strays, ops.strays()?));
                gauging.read(&state.values(&trial)?, pass == 0 || pass == steps, &mut readings)?;
            }
            if pass < steps {
                let gradient = State::whole(ops.multiply(&residuals, &to_gradients, None)?);
                back_through_hidden(&back_through_readout(&gradient, &trial, &mut Ignored)?, &trial, &mut Ignored)?;
            }
            mark_progress()?;
        }
        Ok(readings)
    }
}

impl Reads for Training {
    type Label = Reading;
    const READS_STRAYS: bool = true;

    fn constants(&self) -> &Constants {
        &self.constants
    }

    fn demand(&self) -> Demand {
        self.demand
    }

    fn floats_read(&self) -> usize {
        (self.steps + 1 + 5 * self.recorded.len()) * self.constants.columns.next_multiple_of(4)
            + 2 * self.gauge.counts_read()
    }

    fn read(&self, ops: &dyn Ops, step: &dyn Fn() -> Result<()>) -> Result<Vec<(Reading, Matrix)>> {
        self.descend(ops, &Parameters::new(self.schedule), self.steps, step)
    }
}
