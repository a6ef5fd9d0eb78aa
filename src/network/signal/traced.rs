//! A network's blocks, prepared for drawing with a reading after each.

use super::embedding::{Embedding, Table};
use super::gauge::Gauge;
use super::head::Head;
use super::language_model::{Kind, LanguageModel};
use crate::backend::gpu::Demand;
use crate::compute::ops::constants::{Constant, Constants, Map};
use crate::compute::ops::demand::demand_of;
use crate::compute::ops::interface::{Matrix, Ops, Random};
use crate::error::Result;
use crate::math::largest;
use crate::memory::room_for;
use crate::model::Activation;
use crate::model::expr::Expr;
use crate::network::entries::Entries;
use crate::network::grammar::{self, Bindings};
use crate::network::layer::{Chain, Forward, Layer};
use crate::network::limit::{Limit, Walk, Width};
use crate::network::planner::Planner;
use crate::network::program::Inputs;
use crate::network::reading::Reading;
use crate::network::state::{KEPT_COST, State, Trial};
use crate::network::weight_gradients::{Ignored, SquaredNorms};
use crate::rng::counter::Purpose;
use crate::rng::draws::Recipe;
use crate::watch::Watch;

/// How many standard deviations a normal can reach.
pub const REACH: f64 = 9.5;
/// A network that needs no more than this with every state kept draws nothing twice.
const MAX_KEPT_BYTES: f64 = 1.25e9;
/// Products are fastest on segments about as long as the tokens are many, up to this.
const LONGEST_SEGMENT: usize = 1024;

/// What the blocks are given.
pub enum Source<'a> {
    Points(&'a Inputs),
    /// This many columns of standard normals.
    RandomTokens(usize),
    Tokens(&'a LanguageModel, &'a [usize]),
}

enum Start {
    Points(Constant),
    RandomTokens,
    Embedding(Embedding),
}

enum End {
    /// The mean over the columns of f = v·h/√width, with the row that v is multiplied by.
    Readout(Constant),
    /// After a last norm.
    Head(Forward, Box<Head>),
}

/// Each comes with the number of its layer.
pub type Readings = Vec<(usize, Reading, Matrix)>;

pub struct Traced {
    pub constants: Constants,
    width: usize,
    start: Start,
    /// The first leads to layer 0.
    pub(super) blocks: Vec<(Forward, Gauge)>,
    end: End,
    /// What gradients start times, beyond their units.
    pub(super) gradient_factor: f64,
    pub has_gradients: bool,
    keeps_all: bool,
    pub demand: Demand,
    /// The multiply-adds of one network if it draws nothing twice, which is the same on every machine.
    pub least_work: f64,
    /// The layers that draw random numbers.
    pub draws: usize,
    ones: Constant,
    /// 0 for the columns that stay zero to the end, whose gradients meet no weights and may grow without bound.
    is_live: Constant,
    inverse_root: Map,
    pub(super) probes: Vec<(Expr, f64)>,
}

fn fixed_layers(text: &str) -> Result<Chain> {
    let bindings = Bindings { depth: 1, activation: &Activation::built_in("x"), sigma: 1.0, bias: 0.0 };
    Ok(grammar::parse(text, bindings)?.chain())
}

impl Source<'_> {
    fn columns(&self) -> usize {
        match self {
            Self::Points(inputs) => inputs.lengths.len(),
            Self::RandomTokens(count) => *count,
            Self::Tokens(_, ids) => ids.len(),
        }
    }

    fn prepare(&self, has_gradients: bool, planner: &mut Planner<'_>) -> (Start, Limit) {
        // Tokens count as the output of a dense layer, so the next one divides by its fan-in.
        let (start, variances, width, depth) = match *self {
            Self::Points(inputs) => {
                let dim = inputs.directions.nrows();
                planner.walk.input_dim = dim;
                let variances = inputs.lengths.iter().map(|length| length * length / dim as f64).collect();
                (Start::Points(inputs.as_constant(&mut planner.constants)), variances, Width::Count(dim), 0)
            }
            Self::RandomTokens(count) => (Start::RandomTokens, vec![1.0; count], Width::Multiple(1.0), 1),
            Self::Tokens(model, ids) => {
                let (embedding, variances) = Embedding::new(model, ids, &mut planner.constants);
                (Start::Embedding(embedding), variances, Width::Multiple(1.0), 1)
            }
        };
        let (means, kernel) = (vec![0.0; variances.len()], Entries::of_points(variances));
        let tangent = has_gradients.then(|| kernel.clone());
        (start, Limit { width, depth, is_gaussian: depth > 0, kernel, tangent, means, covariances: None })
    }
}

impl Traced {
    /// `width` is N.
    pub fn new(
        source: &Source<'_>,
        blocks: &[Chain],
        width: usize,
        has_gradients: bool,
        watch: &Watch,
    ) -> Result<Self> {
        let mut planner = Planner::new(Walk { width, ..Walk::new(watch) }, source.columns(), REACH);
        let (start, mut limit) = source.prepare(has_gradients, &mut planner);
        let leading_zeros = limit.kernel.diagonal().iter().take_while(|&&variance| variance == 0.0).count();
        let entry = match source {
            Source::Tokens(model, _) if model.kind == Kind::Encoder => fixed_layers(&model.norm)?,
            _ => Chain::default(),
        };
        let (phase, mut prepared) = (watch.begin("preparing the layers", blocks.len() + 1), Vec::new());
        for block in [&entry].into_iter().chain(blocks) {
            let (output, forward) = block.prepare(limit, &mut planner)?;
            prepared.push((forward, Gauge::new(&output, &mut planner)));
            limit = output;
            phase.advance(1)?;
        }
        planner.walk.require_numbers()?;
        let (end, gradient_factor, silent) = match *source {
            Source::Tokens(model @ &LanguageModel { kind: Kind::Decoder { is_tied }, .. }, ids) => {
                let (normed, norm) = fixed_layers(&model.norm)?.prepare(limit, &mut planner)?;
                let head = Head::new(model, is_tied, ids, normed, &mut planner)?;
                let factor = head.gradient_factor;
                (End::Head(norm, Box::new(head)), factor, leading_zeros)
            }
            _ => {
                let units = limit.units().gradient;
                let top = largest(units.iter().copied());
                (End::Readout(planner.constants.row(|column| units[column] / top)), units.len() as f64 / top, 0)
            }
        };
        let mut traced = Self {
            ones: planner.constants.row(|_| 1.0),
            is_live: planner.constants.row(|column| f64::from(column >= silent)),
            inverse_root: planner.function("1/sqrt(max(x,1e-30))"),
            draws: planner.walk.draws,
            constants: planner.constants,
            probes: planner.probes,
            width,
            start,
            blocks: prepared,
            end,
            gradient_factor,
            has_gradients,
            keeps_all: true,
            demand: Demand { bytes: 0.0, largest: 0.0, work: 0.0 },
            least_work: 0.0,
        };
        traced.demand = traced.dry_run();
        traced.least_work = traced.demand.work;
        if traced.demand.bytes > MAX_KEPT_BYTES || room_for(4.0 * traced.demand.bytes).is_err() {
            traced.keeps_all = false;
            traced.demand = traced.dry_run();
        }
        Ok(traced)
    }

    /// Counting layer 0.
    pub fn layers(&self) -> usize {
        self.blocks.len()
    }

    fn dry_run(&self) -> Demand {
        demand_of(self.constants.columns, |ops| self.draw(ops, &|| Ok(())).map(drop))
    }

    fn trial<'a>(&self, ops: &'a dyn Ops) -> Trial<'a> {
        let columns = self.constants.columns;
        let trial = Trial::new(ops, self.width, ops.segment_len(columns.min(LONGEST_SEGMENT)..=usize::MAX), self.ones);
        Trial {
            goes_backward: self.has_gradients,
            max_cost: if self.keeps_all { KEPT_COST } else { trial.max_cost },
            // Factoring takes a time of T³, at a small part of a product's speed.
            draws_all_up_to: columns * (columns / 64).max(2),
            ..trial
        }
    }

    /// `advance` is called twice for each layer.
    pub fn draw(&self, ops: &dyn Ops, advance: &dyn Fn() -> Result<()>) -> Result<Readings> {
        let (trial, mut readings, mut steps_back) = (&self.trial(ops), Readings::new(), Vec::new());
        let mut collect = |layer: usize| {
            readings.extend(trial.readings.take().into_iter().map(|(reading, values)| (layer, reading, values)));
        };
        let mut state = match &self.start {
            Start::Points(points) => State::constant(*points),
            Start::RandomTokens => Table::Words.drawn(self.width, self.constants.columns),
            Start::Embedding(embedding) => embedding.state(trial),
        };
        for (layer, (forward, gauge)) in self.blocks.iter().enumerate() {
            let (output, step_back) = forward(&state, trial)?;
            state = output.kept(trial)?;
            steps_back.push(step_back);
            gauge.read(&state, self.inverse_root, trial)?;
            collect(layer);
            advance()?;
        }
        let mut gradient = self.first_gradient(&state, trial)?;
        collect(self.layers() - 1);
        for (layer, step_back) in steps_back.into_iter().enumerate().rev() {
            if let Some(incoming) = gradient.filter(|_| layer > 0) {
                gradient = Some(step_back(&self.rescaled(&incoming, trial)?, trial, &mut SquaredNorms)?);
                collect(layer);
            } else {
                gradient = None;
            }
            advance()?;
        }
        Ok(readings)
    }

    fn first_gradient(&self, last: &State, trial: &Trial<'_>) -> Result<Option<State>> {
        match &self.end {
            End::Readout(shares) => {
                let readout = Random { purpose: Purpose::Readout, layer: 0, columns: 1, recipe: Recipe::NORMAL };
                Ok(self
                    .has_gradients
                    .then(|| State::drawn(last.width, readout).times(trial.ops.constant(*shares), 1.0, None)))
            }
            End::Head(norm, head) => {
                let (normed, step_back) = norm(last, trial)?;
                head.apply(&normed, trial)?.map(|gradient| step_back(&gradient, trial, &mut Ignored)).transpose()
            }
        }
    }

    /// At a mean square of 1, so that f32 holds a gradient however it explodes or vanishes with depth.
    fn rescaled(&self, gradient: &State, trial: &Trial<'_>) -> Result<State> {
        let gradient = gradient.scaled(trial.ops.constant(self.is_live), None).kept(trial)?;
        let [squares] = trial.column_means([&gradient.multiplied(&gradient)])?;
        let factor = trial.ops.map(&trial.total(&squares, 1.0 / squares.columns as f64)?, self.inverse_root)?;
        trial.note(Reading::Rescaling, factor.clone());
        Ok(gradient.scaled(factor, None))
    }
}
