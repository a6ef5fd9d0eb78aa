//! Do nonlinear random features beat a linear model on this data?

mod draws;
mod figures;
mod findings;
mod gpu;
mod job;
mod model;
mod moments;
mod parameter;
mod phase_diagram;
mod real;
pub mod results;
mod sampler;
mod schedule;
mod settings;
mod solver;
mod sweep;
mod synthetic;
mod tally;
mod trial;
mod tuning;

use std::sync::Arc;

use super::{DEFAULT_SEED, built_ins, require_activations};
use crate::backend::Device;
use crate::backend::cpu::require_memory;
use crate::command::perform;
use crate::data::table::Table;
use crate::error::{Result, require};
use crate::math::sorted;
use crate::model::activation::Activation;
use crate::report::{Findings, Report};
use crate::run::inputs::{Input, Loaded};
use crate::run::options::RunOptions;
use crate::run::{Experiment, Pace, driver};
use crate::setting::{
    ALPHA, CLASSES, DIM, FEATURES, FLIP, INPUT_NOISE, INPUTS, LABELS, LAMBDA, MODEL, MOMENT_GAPS, NORMALIZE, RAW, ROWS,
    SPIKE, Setting, TEACHER, TEST_SAMPLES, THEORY, THETA, TRAIN, TRIALS,
};
use crate::theory::kernel::checked_scaling;
use crate::watch::{Phase, Watch};
use job::Job;
pub use model::Model;
pub use phase_diagram::BOUNDARY;
use sampler::RidgeSampler;
pub use settings::Settings;
use settings::{Data, Plan, Selection, Spike, USUAL_TEST_ROWS, View};
use sweep::Sweep;
use tally::RidgeTally;

const LARGEST_SIDE: usize = 1 << 20;
const MOST_ROWS: f64 = 200_000.0;
/// A spike stretches some features to several standard deviations.
const FEATURE_REACH: f64 = 20.0;

/// Ridge regression on random features, on spiked Gaussian data or on one's own.
/// The run sweeps the product of all the lists. An empty list takes its default.
///
/// ```
/// use widetail::results::SurrogateVerdict;
/// use widetail::{Model, Ridge, RunOptions};
///
/// let mut ridge = Ridge::default();
/// (ridge.dim, ridge.train, ridge.features) = (vec![50], vec![100], vec![200]);
/// ridge.models = vec![Model::Rfm, Model::NoisyLinear];
/// let report = ridge.run(&RunOptions::default())?;
/// assert_eq!(report.ridge_results().unwrap()[0].verdict, Some(SurrogateVerdict::Nonlinear));
/// # Ok::<(), widetail::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ridge {
    /// The features' activations; ReLU by default.
    pub activations: Vec<Activation>,
    /// By default `rfm`, `noisy-linear` and `noisy-poly-3` to `-5`.
    pub models: Vec<Model>,
    /// Training rows m; 500 by default.
    pub train: Vec<usize>,
    /// Features k; 500 by default, or with `inputs` their dimension.
    pub features: Vec<usize>,
    /// The penalty λ; 0.01 by default.
    pub lambda: Vec<f64>,
    /// The dimension n of synthetic data; 400 by default.
    pub dim: Vec<usize>,
    /// The spike's size θ; √n by default.
    pub theta: Vec<f64>,
    /// The spike's alignment α with the teacher; 1 by default.
    pub alpha: Vec<f64>,
    /// Several orthonormal spikes as `[θ, α]`, in place of `theta` and `alpha`.
    pub spikes: Vec<[f64; 2]>,
    /// The teacher's activation; ReLU by default.
    pub teachers: Vec<Activation>,
    /// Real data, in place of the synthetic.
    pub inputs: Option<Input>,
    /// One label a row of `inputs`. CIFAR-10 batches carry their own.
    pub labels: Option<Input>,
    /// Keep only these two labels, as −1 and +1.
    pub classes: Option<[f64; 2]>,
    /// The probability of flipping each label; 0 by default.
    pub flip: Vec<f64>,
    /// The standard deviation of noise added to the inputs; 0 by default.
    pub input_noise: Vec<f64>,
    /// Keep only this many leading rows of `inputs`.
    pub rows: Option<usize>,
    /// Leave the inputs' channels unstandardised.
    pub raw: bool,
    /// Scale each row of `inputs` to unit length first.
    pub normalize: bool,
    /// Test on this many sampled rows. By default synthetic data use the exact risk, and real
    /// data up to 2,500 unused rows.
    pub test_samples: Option<usize>,
    /// Add the deterministic equivalent, an approximation to the test error.
    pub theory: bool,
    /// Add the gaps between each surrogate's moments and its activation's.
    pub moment_gaps: bool,
    /// By default 50, or as many as a time budget allows.
    pub trials: Option<u64>,
    /// The generator's key.
    pub seed: u64,
}

impl Default for Ridge {
    fn default() -> Self {
        Self {
            activations: Vec::new(),
            models: Vec::new(),
            train: Vec::new(),
            features: Vec::new(),
            lambda: Vec::new(),
            dim: Vec::new(),
            theta: Vec::new(),
            alpha: Vec::new(),
            spikes: Vec::new(),
            teachers: Vec::new(),
            inputs: None,
            labels: None,
            classes: None,
            flip: Vec::new(),
            input_noise: Vec::new(),
            rows: None,
            raw: false,
            normalize: false,
            test_samples: None,
            theory: false,
            moment_gaps: false,
            trials: None,
            seed: DEFAULT_SEED,
        }
    }
}

/// The list without repeats, or the default if it is empty.
fn or_default<T: Clone + PartialEq>(given: &[T], default: Vec<T>) -> Vec<T> {
    let firsts = given.iter().enumerate().filter(|&(at, item)| !given[..at].contains(item));
    if given.is_empty() { default } else { firsts.map(|(_, item)| item.clone()).collect() }
}

fn sizes(setting: Setting, given: &[usize], default: usize) -> Result<Vec<usize>> {
    let values = numbers(
        setting,
        &given.iter().map(|&size| size as f64).collect::<Vec<_>>(),
        default as f64,
        1.0,
        LARGEST_SIDE as f64,
    )?;
    Ok(values.into_iter().map(|size| size as usize).collect())
}

fn numbers(setting: Setting, given: &[f64], default: f64, low: f64, high: f64) -> Result<Vec<f64>> {
    for value in given {
        require!(
            (low..=high).contains(value),
            "{setting} must be from {low} to {}, not {value}",
            crate::report::brief(high)
        );
    }
    Ok(if given.is_empty() { vec![default] } else { sorted(given.iter().copied()) })
}

impl Ridge {
    /// Samples and reports, or continues the same experiment if `options.out` holds it.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        perform(options, |cpu, options| driver::start(self.resolve(options)?, self.trials, cpu, options))
    }

    pub(crate) fn resolve(&self, options: &RunOptions) -> Result<(Settings, View, Loaded)> {
        let activations = or_default(&self.activations, built_ins(&["relu"]));
        require_activations(&activations)?;
        let surrogates = (3..=5).map(Model::NoisyPoly);
        let models = or_default(&self.models, [Model::Rfm, Model::NoisyLinear].into_iter().chain(surrogates).collect());
        models.iter().try_for_each(|model| model.check())?;
        let (train, lambda) = (sizes(TRAIN, &self.train, 500)?, numbers(LAMBDA, &self.lambda, 0.01, 0.0, 1e12)?);
        require!(
            lambda[0] > 0.0 || !models.iter().any(|model| model.is_oracle()),
            "the oracles tune their scale against the penalty, so they need {LAMBDA} above 0"
        );
        require!(
            self.test_samples.is_none_or(|rows| (1..=LARGEST_SIDE).contains(&rows)),
            "{TEST_SAMPLES} must be from 1 to {LARGEST_SIDE}"
        );
        require!(
            !self.moment_gaps || models.contains(&Model::Rfm),
            "{MOMENT_GAPS} compares with the rfm model, so {MODEL} must include it"
        );
        let (data, loaded) =
            if self.inputs.is_some() { self.real_data(options)? } else { (self.synthetic_data()?, Loaded::default()) };
        let features = sizes(FEATURES, &self.features, loaded.tables.first().map_or(500, |table| table.columns()))?;
        let test_samples = self.test_samples.or(self.inputs.as_ref().map(|_| USUAL_TEST_ROWS));
        let Self { theory, moment_gaps, seed, .. } = *self;
        let settings =
            Settings { activations, models, train, features, lambda, data, test_samples, theory, moment_gaps, seed };

        let rows = Sweep::count_rows(&settings);
        require!(rows <= MOST_ROWS, "this sweep has {rows} results, over the limit of {MOST_ROWS}");
        require_memory(settings.bytes_per_trial(), &format!("use fewer {FEATURES} or {TRAIN} rows"))?;
        settings.activations.iter().try_for_each(|sigma| checked_scaling(sigma, 1.0, FEATURE_REACH).map(drop))?;
        Ok((settings, View {}, loaded))
    }

    fn synthetic_data(&self) -> Result<Data> {
        let only_real =
            self.labels.is_some() || self.classes.is_some() || self.rows.is_some() || self.raw || self.normalize;
        let only_real = only_real || !self.flip.is_empty() || !self.input_noise.is_empty();
        require!(!only_real, "{LABELS}, {CLASSES}, {FLIP}, {INPUT_NOISE}, {ROWS}, {RAW} and {NORMALIZE} need {INPUTS}");
        require!(
            self.spikes.is_empty() || (self.theta.is_empty() && self.alpha.is_empty()),
            "{SPIKE} takes the place of {THETA} and {ALPHA}"
        );
        let (spike_thetas, spike_alphas): (Vec<f64>, Vec<f64>) =
            self.spikes.iter().map(|&[theta, alpha]| (theta, alpha)).unzip();
        let theta = numbers(THETA, &[&self.theta[..], &spike_thetas].concat(), 0.0, 0.0, 1e9)?;
        let alpha = numbers(ALPHA, &[&self.alpha[..], &spike_alphas].concat(), 1.0, -1.0, 1.0)?;
        let aligned: f64 = spike_alphas.iter().map(|alpha| alpha * alpha).sum();
        require!(aligned <= 1.0 + 1e-12, "the spikes' squared alphas sum to {aligned}, and may not pass 1");
        let dim = sizes(DIM, &self.dim, 400)?;
        require!(dim[0] > self.spikes.len().max(1), "{DIM} must be larger than the number of spikes");
        let teachers = or_default(&self.teachers, built_ins(&["relu"]));
        require_activations(&teachers)?;
        teachers.iter().try_for_each(|teacher| checked_scaling(teacher, 1.0, 9.5).map(drop))?;
        let spikes = self.spikes.iter().map(|&[theta, alpha]| Spike { theta, alpha }).collect();
        let (theta, alpha) = (
            if self.theta.is_empty() { Vec::new() } else { theta },
            if self.spikes.is_empty() { alpha } else { Vec::new() },
        );
        Ok(Data::Synthetic { dim, theta, alpha, spikes, teachers })
    }

    fn real_data(&self, options: &RunOptions) -> Result<(Data, Loaded)> {
        let synthetic = self.dim.len() + self.theta.len() + self.alpha.len() + self.spikes.len() + self.teachers.len();
        require!(
            synthetic == 0,
            "{DIM}, {THETA}, {ALPHA}, {SPIKE} and {TEACHER} describe synthetic data, and cannot go with {INPUTS}"
        );
        require!(
            !self.theory && !self.moment_gaps,
            "{THEORY} and {MOMENT_GAPS} need the exact moments of synthetic data"
        );
        let distinct = |[first, second]: [f64; 2]| first != second && (first + second).is_finite();
        require!(self.classes.is_none_or(distinct), "{CLASSES} takes two different labels");
        let (flip, input_noise) =
            (numbers(FLIP, &self.flip, 0.0, 0.0, 1.0)?, numbers(INPUT_NOISE, &self.input_noise, 0.0, 0.0, 1e9)?);
        let loaded = Loaded::read(self.inputs.iter().chain(&self.labels), options)?;
        let (dim, Self { classes, rows, raw, normalize, .. }) = (loaded.tables[0].columns(), self);
        require!(dim <= LARGEST_SIDE, "the inputs have {dim} columns, over the limit of {LARGEST_SIDE}");
        let selection = Selection { classes: *classes, rows: *rows, raw: *raw, normalize: *normalize };
        Ok((Data::Real { dim, selection, flip, input_noise }, loaded))
    }
}

impl Experiment for Settings {
    const COMMAND: &'static str = "ridge";
    const COUNTED: Setting = TRIALS;
    type Plan = Plan;
    type Tally = RidgeTally;
    type View = View;
    type Job = RidgeSampler;

    fn plan(&self, tables: &[Arc<Table>], device: Device<'_>, options: &RunOptions) -> Result<Plan> {
        let job = Job::new(self, Vec::new(), tables)?;
        let spikes = job.pool.iter().flat_map(|pool| pool.spikes(&job.sweep.scenes, self.seed)).collect();
        let warnings = job.pool.iter().flat_map(|pool| pool.warnings(self)).collect();
        if self.is_tuned() {
            options.note("tuning on draws of its own");
        }
        Ok(Plan {
            tuned: if self.is_tuned() { tuning::tune(job, device, &options.watch)? } else { Vec::new() },
            spikes,
            warnings,
        })
    }

    /// A block is one trial of one scene, so that a wide sweep still saves often.
    fn pace(&self, _: &Plan) -> Pace {
        Pace { block_len: 1, units_each: Sweep::new(self).scenes.len() as u64 }
    }

    fn default_count(&self, _: &Plan, timed: bool) -> Option<u64> {
        (!timed).then_some(50)
    }

    /// Other machines' tuning differs only by rounding, around a flat optimum.
    fn plans_agree(_: &Plan, _: &Plan) -> bool {
        true
    }

    fn job(&self, plan: &Plan, tables: &[Arc<Table>], _: &Watch) -> Result<RidgeSampler> {
        Job::new(self, plan.tuned.clone(), tables).map(RidgeSampler::new)
    }

    fn findings(&self, plan: &Plan, tally: &RidgeTally, _: &View, _: &Phase<'_>) -> Result<Findings> {
        Ok(findings::findings(self, plan, tally))
    }
}
