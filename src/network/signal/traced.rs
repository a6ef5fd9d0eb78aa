//! A network's blocks, prepared for drawing with a reading after each.

use super::embedding::{Embedding, Table, TableGradient};
use super::gauge::Gauge;
use super::head::Head;
use super::language_model::{Kind, LanguageModel};
use crate::backend::gpu::Demand;
use crate::compute::counts::EDGES;
use crate::compute::ops::constants::{Constant, Constants, Map};
use crate::compute::ops::demand::demand_of;
use crate::compute::ops::interface::{Matrix, Ops, Random};
use crate::compute::ops::runner::Reads;
use crate::compute::pivoted::MAX_POINTS;
use crate::error::Result;
use crate::math::largest;
use crate::memory::room_for;
use crate::model::Activation;
use crate::model::expr::Expr;
use crate::network::entries::Entries;
use crate::network::grammar::{self, Bindings};
use crate::network::layer::{Backward, Chain, Forward, Layer};
use crate::network::limit::{Limit, Walk, Width};
use crate::network::planner::Planner;
use crate::network::program::Inputs;
use crate::network::reading::Reading;
use crate::network::state::{KEPT_COST, State, Trial};
use crate::network::weight_gradients::{Ignored, SquaredNorms};
use crate::rng::counter::Purpose;
use crate::watch::Watch;

/// How many standard deviations a normal can reach.
pub const REACH: f64 = 9.5;
/// A network that needs no more than this with every state kept draws nothing twice.
const MAX_KEPT_BYTES: f64 = 1.25e9;
/// A state with this many values is cut into segments of this length, so that several cores can share each operation.
const LARGE_STATE: usize = 1 << 17;
const LONG_SEGMENT: usize = 4096;

/// What a network holds on to for its backward pass, from the fastest to the smallest.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    Everything,
    /// Each block's input. The block is drawn again, from the same counters, when the backward pass reaches it.
    Inputs,
    /// The same, and within a block only what its layers must.
    Least,
}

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
    Embedding(Box<Embedding>),
}

enum End {
    /// The mean over the columns of f = v·h/√width, with the row that v is multiplied by.
    Readout(Constant),
    /// After a last norm.
    Head(Forward, Box<Head>),
}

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
    keeping: Keeping,
    pub demand: Demand,
    /// The multiply-adds of one network if it draws nothing twice, which is the same on every machine.
    pub least_work: f64,
    /// The layers that draw random numbers.
    pub draws: usize,
    pub(super) has_experts: bool,
    ones: Constant,
    /// 0 for any leading pads, which stay zero to the end. Their gradients meet no weights and may grow without bound.
    is_live: Option<Constant>,
    inverse_root: Map,
    pub(super) probes: Vec<(Expr, f64)>,
}

fn fixed_layers(text: &str) -> Result<Chain> {
    let identity = Activation::built_in("x");
    let bindings = Bindings::of(&identity);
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
                (Start::Embedding(Box::new(embedding)), variances, Width::Multiple(1.0), 1)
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
                (End::Head(norm, Box::new(head)), factor, ids.iter().take_while(|&&id| Some(id) == model.pad).count())
            }
            _ => {
                let units = limit.units().gradient;
                let top = largest(units.iter().copied());
                (End::Readout(planner.constants.row(|column| units[column] / top)), units.len() as f64 / top, 0)
            }
        };
        let mut traced = Self {
            ones: planner.constants.row(|_| 1.0),
            is_live: (silent > 0).then(|| planner.constants.row(|column| f64::from(column >= silent))),
            inverse_root: planner.function("1/sqrt(max(x,1e-30))"),
            draws: planner.walk.draws,
            has_experts: planner.walk.has_experts,
            constants: planner.constants,
            probes: planner.probes,
            width,
            start,
            blocks: prepared,
            end,
            gradient_factor,
            has_gradients,
            keeping: Keeping::Everything,
            demand: Demand { bytes: 0.0, largest: 0.0, work: 0.0 },
            least_work: 0.0,
        };
        traced.least_work = traced.keep(Keeping::Everything).work;
        let fits = |bytes: f64, most: f64| bytes <= most && room_for(4.0 * bytes).is_ok();
        if !fits(traced.demand.bytes, MAX_KEPT_BYTES) {
            let least = traced.keep(Keeping::Least).bytes;
            if !fits(traced.keep(Keeping::Inputs).bytes, MAX_KEPT_BYTES.max(2.0 * least)) {
                traced.keep(Keeping::Least);
            }
        }
        Ok(traced)
    }

    /// Counting layer 0.
    pub fn layers(&self) -> usize {
        self.blocks.len()
    }

    /// Gives what it then needs.
    pub fn keep(&mut self, keeping: Keeping) -> Demand {
        self.keeping = keeping;
        self.demand = demand_of(self.constants.columns, |ops| self.read(ops, &|| Ok(())).map(drop));
        self.demand
    }

    fn trial<'a>(&self, ops: &'a dyn Ops, goes_backward: bool) -> Trial<'a> {
        let columns = self.constants.columns;
        // Products are fastest on segments that are longer than the tokens are many.
        let shortest = if self.width * columns >= LARGE_STATE { LONG_SEGMENT } else { (4 * columns).min(LONG_SEGMENT) };
        let trial = Trial::new(ops, self.width, ops.segment_len(shortest..=usize::MAX), self.ones);
        Trial {
            goes_backward,
            max_cost: if self.keeping == Keeping::Least { trial.max_cost } else { KEPT_COST },
            // Factoring takes a time of T³, at a small part of a product's speed.
            draws_all_up_to: if columns > MAX_POINTS { usize::MAX } else { columns * (columns / 64).max(2) },
            ..trial
        }
    }

    fn first_state(&self, trial: &Trial<'_>) -> Result<State> {
        Ok(match &self.start {
            Start::Points(points) => State::constant(*points),
            Start::RandomTokens => Table::Words.drawn(self.width, self.constants.columns),
            Start::Embedding(embedding) => embedding.state(trial)?,
        })
    }

    /// With that in the embedding's table as the head, if it is tied.
    fn first_gradient(&self, last: &State, trial: &Trial<'_>) -> Result<(Option<State>, Option<TableGradient>)> {
        match &self.end {
            End::Readout(shares) => {
                let readout = State::drawn(last.width, Random::normal(Purpose::Readout, 0, 1));
                Ok((self.has_gradients.then(|| readout.times(trial.ops.constant(*shares), 1.0, None)), None))
            }
            End::Head(norm, head) => {
                let (normed, step_back) = norm(last, trial)?;
                let (gradient, in_table) = head.apply(&normed, self.keeping == Keeping::Everything, trial)?.unzip();
                let gradient = gradient.map(|gradient| step_back(&gradient, trial, &mut Ignored)).transpose()?;
                Ok((gradient, in_table.filter(|_| head.is_tied())))
            }
        }
    }

    /// At a mean square of 1, so that f32 holds a gradient however it explodes or vanishes with depth.
    fn rescaled(&self, gradient: &State, trial: &Trial<'_>) -> Result<State> {
        let live = self.is_live.map(|is_live| gradient.scaled(trial.ops.constant(is_live), None));
        let gradient = live.as_ref().unwrap_or(gradient).kept(trial)?;
        let [squares] = trial.column_products([[&gradient; 2]])?;
        let factor = trial.ops.map(&trial.total(&squares, 1.0 / squares.columns as f64)?, self.inverse_root)?;
        trial.note(Reading::Rescaling, factor.clone());
        Ok(gradient.scaled(factor, None))
    }
}

/// How the backward pass gets through a block.
enum WayBack {
    Kept(Backward),
    /// By drawing the block again on this input.
    Again(State),
}

impl Reads for Traced {
    /// With the number of its layer.
    type Label = (usize, Reading);

    fn constants(&self) -> &Constants {
        &self.constants
    }

    fn demand(&self) -> Demand {
        self.demand
    }

    fn floats_read(&self) -> usize {
        self.layers() * (EDGES + 16 * self.constants.most_columns())
    }

    /// It takes two steps for each layer.
    fn read(&self, ops: &dyn Ops, step: &dyn Fn() -> Result<()>) -> Result<Vec<(Self::Label, Matrix)>> {
        let (keeps_all, mut readings, mut ways_back) = (self.keeping == Keeping::Everything, Vec::new(), Vec::new());
        let mut collect = |layer: usize, trial: &Trial<'_>| {
            readings.extend(trial.readings.take().into_iter().map(|(reading, values)| ((layer, reading), values)));
        };
        let trial = &self.trial(ops, self.has_gradients && keeps_all);
        let mut state = self.first_state(trial)?;
        for (layer, (forward, gauge)) in self.blocks.iter().enumerate() {
            let (output, step_back) = forward(&state, trial)?;
            if self.has_gradients && (layer > 0 || matches!(self.start, Start::Embedding(_))) {
                ways_back.push(if keeps_all { WayBack::Kept(step_back) } else { WayBack::Again(state.kept(trial)?) });
            }
            state = output.kept(trial)?;
            gauge.read(&state, self.inverse_root, trial)?;
            collect(layer, trial);
            step()?;
        }
        let trial = &self.trial(ops, self.has_gradients);
        let (mut gradient, as_head) = self.first_gradient(&state, trial)?;
        collect(self.layers() - 1, trial);
        for layer in (0..self.layers()).rev() {
            if let Some((incoming, way_back)) = gradient.take().zip(ways_back.pop()) {
                let rescaled = self.rescaled(&incoming, trial)?;
                drop(incoming);
                collect(layer, trial);
                let step_back = match way_back {
                    WayBack::Kept(step_back) => step_back,
                    WayBack::Again(input) => self.blocks[layer].0(&input, trial)?.1,
                };
                // What a block reads on its way forward has been collected already.
                trial.readings.take();
                gradient =
                    Some(step_back(&rescaled, trial, &mut SquaredNorms(&|unit| Reading::SquaredGradient { unit }))?);
                collect(layer, trial);
            }
            step()?;
        }
        if let (Start::Embedding(embedding), Some(gradient)) = (&self.start, gradient) {
            embedding.note_gradients(&gradient, as_head, trial)?;
            collect(0, trial);
        }
        Ok(readings)
    }
}
