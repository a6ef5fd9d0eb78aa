//! Do nonlinear random features beat a linear model on this data?

mod figures;
mod findings;
mod gpu;
mod job;
mod model;
mod moments;
mod real;
mod schedule;
mod solver;
mod sweep;
mod synthetic;
mod tally;
mod trial;
mod tuning;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{DEFAULT_SEED, built_ins, require_activations};
use crate::backend::batch::Batch;
use crate::backend::cpu::{require_memory, workers_for};
use crate::backend::{Device, Pending};
use crate::compute::draw::Draw;
use crate::data::table::Table;
use crate::error::{Result, require};
use crate::math::sorted;
use crate::model::activation::Activation;
use crate::report::{Findings, Report};
use crate::rng::counter::{Purpose, key};
use crate::run::inputs::{Input, Loaded};
use crate::run::options::RunOptions;
use crate::run::{Experiment, Pace, driver};
use crate::theory::kernel::checked_scaling;
use crate::watch::Watch;
use job::Job;
pub use model::Model;
use sweep::{Data, Spike, Sweep};
use tally::RidgeTally;

const LARGEST_SIDE: usize = 1 << 20;
const MOST_ROWS: f64 = 200_000.0;
const USUAL_TEST_ROWS: usize = 2500;
/// A spike stretches some features to several standard deviations.
const FEATURE_REACH: f64 = 20.0;

/// Ridge regression on random features, on spiked Gaussian data or on one's own.
/// The run sweeps the product of all the lists. An empty list takes its default.
///
/// ```
/// use widetail::{Model, Ridge, RunOptions};
///
/// let mut ridge = Ridge::default();
/// (ridge.dim, ridge.train, ridge.features) = (vec![50], vec![100], vec![200]);
/// ridge.models = vec![Model::Rfm, Model::NoisyLinear];
/// let report = ridge.run(&RunOptions::default())?;
/// assert_eq!(report.results()[0].text("verdict"), Some("nonlinear"));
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

fn sizes(flag: &str, given: &[usize], default: usize) -> Result<Vec<usize>> {
    let values = numbers(
        flag,
        &given.iter().map(|&size| size as f64).collect::<Vec<_>>(),
        default as f64,
        1.0,
        LARGEST_SIDE as f64,
    )?;
    Ok(values.into_iter().map(|size| size as usize).collect())
}

fn numbers(flag: &str, given: &[f64], default: f64, low: f64, high: f64) -> Result<Vec<f64>> {
    for value in given {
        require!(
            (low..=high).contains(value),
            "--{flag} must be from {low} to {}, not {value}",
            crate::report::brief(high)
        );
    }
    Ok(if given.is_empty() { vec![default] } else { sorted(given.iter().copied()) })
}

impl Ridge {
    /// Samples and reports, or continues the same experiment if `options.out` holds it.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        let (settings, loaded) = self.resolve(options)?;
        driver::start(settings, View {}, self.trials, loaded, options)
    }

    pub(crate) fn resolve(&self, options: &RunOptions) -> Result<(Settings, Loaded)> {
        let activations = or_default(&self.activations, built_ins(&["relu"]));
        require_activations(&activations)?;
        let surrogates = (3..=5).map(Model::NoisyPoly);
        let models = or_default(&self.models, [Model::Rfm, Model::NoisyLinear].into_iter().chain(surrogates).collect());
        models.iter().try_for_each(|model| model.check())?;
        let (train, lambda) = (sizes("train", &self.train, 500)?, numbers("lambda", &self.lambda, 0.01, 0.0, 1e12)?);
        require!(
            lambda[0] > 0.0 || !models.iter().any(|model| model.is_oracle()),
            "the oracles tune their scale against the penalty, so they need --lambda above 0"
        );
        require!(
            self.test_samples.is_none_or(|rows| (1..=LARGEST_SIDE).contains(&rows)),
            "--test-samples must be from 1 to {LARGEST_SIDE}"
        );
        require!(
            !self.moment_gaps || models.contains(&Model::Rfm),
            "--moment-gaps compares with the rfm model, so --model must include it"
        );
        let (data, loaded) =
            if self.inputs.is_some() { self.real_data(options)? } else { (self.synthetic_data()?, Loaded::default()) };
        let features = sizes("features", &self.features, loaded.tables.first().map_or(500, |table| table.columns()))?;
        let test_samples = self.test_samples.or(self.inputs.as_ref().map(|_| USUAL_TEST_ROWS));
        let Self { theory, moment_gaps, seed, .. } = *self;
        let settings =
            Settings { activations, models, train, features, lambda, data, test_samples, theory, moment_gaps, seed };

        let rows = Sweep::count_rows(&settings);
        require!(rows <= MOST_ROWS, "this sweep has {rows} results, over the limit of {MOST_ROWS}");
        require_memory(settings.bytes_per_trial(), "use fewer --features or --train rows")?;
        settings.activations.iter().try_for_each(|sigma| checked_scaling(sigma, 1.0, FEATURE_REACH).map(drop))?;
        Ok((settings, loaded))
    }

    fn synthetic_data(&self) -> Result<Data> {
        let only_real =
            self.labels.is_some() || self.classes.is_some() || self.rows.is_some() || self.raw || self.normalize;
        let only_real = only_real || !self.flip.is_empty() || !self.input_noise.is_empty();
        require!(!only_real, "--labels, --classes, --flip, --input-noise, --rows, --raw and --normalize need --inputs");
        require!(
            self.spikes.is_empty() || (self.theta.is_empty() && self.alpha.is_empty()),
            "--spike takes the place of --theta and --alpha"
        );
        let (spike_thetas, spike_alphas): (Vec<f64>, Vec<f64>) =
            self.spikes.iter().map(|&[theta, alpha]| (theta, alpha)).unzip();
        let theta = numbers("theta", &[&self.theta[..], &spike_thetas].concat(), 0.0, 0.0, 1e9)?;
        let alpha = numbers("alpha", &[&self.alpha[..], &spike_alphas].concat(), 1.0, -1.0, 1.0)?;
        let aligned: f64 = spike_alphas.iter().map(|alpha| alpha * alpha).sum();
        require!(aligned <= 1.0 + 1e-12, "the spikes' squared alphas sum to {aligned}, and may not pass 1");
        let dim = sizes("dim", &self.dim, 400)?;
        require!(dim[0] > self.spikes.len().max(1), "--dim must be larger than the number of spikes");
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
            "--dim, --theta, --alpha, --spike and --teacher describe synthetic data, and cannot go with --inputs"
        );
        require!(
            !self.theory && !self.moment_gaps,
            "--theory and --moment-gaps need the exact moments of synthetic data"
        );
        let distinct = |[first, second]: [f64; 2]| first != second && (first + second).is_finite();
        require!(self.classes.is_none_or(distinct), "--classes takes two different labels");
        let (flip, input_noise) =
            (numbers("flip", &self.flip, 0.0, 0.0, 1.0)?, numbers("input-noise", &self.input_noise, 0.0, 0.0, 1e9)?);
        let loaded = Loaded::read(self.inputs.iter().chain(&self.labels), options)?;
        let (dim, Self { classes, rows, raw, normalize, .. }) = (loaded.tables[0].columns(), self);
        require!(dim <= LARGEST_SIDE, "the inputs have {dim} columns, over the limit of {LARGEST_SIDE}");
        let selection = real::Selection { classes: *classes, rows: *rows, raw: *raw, normalize: *normalize };
        Ok((Data::Real { dim, selection, flip, input_noise }, loaded))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    activations: Vec<Activation>,
    models: Vec<Model>,
    train: Vec<usize>,
    features: Vec<usize>,
    lambda: Vec<f64>,
    data: Data,
    test_samples: Option<usize>,
    theory: bool,
    moment_gaps: bool,
    seed: u64,
}

impl Settings {
    fn most_features(&self) -> usize {
        self.features[self.features.len() - 1]
    }

    /// F before it is scaled.
    fn weights(&self, dim: usize) -> Draw<'static> {
        Draw::normal(key(self.seed), Purpose::Weights, dim, self.most_features())
    }

    /// Whether a trial needs the covariance of its pre-activations.
    fn needs_population(&self) -> bool {
        self.test_samples.is_none() || self.theory || self.moment_gaps
    }

    fn is_tuned(&self) -> bool {
        self.models.iter().any(|model| model.is_tuned())
    }

    fn bytes_per_trial(&self) -> f64 {
        let (m, k, n) =
            (self.train[self.train.len() - 1] as f64, self.most_features() as f64, self.data.largest_dim() as f64);
        let rows = m + self.test_samples.unwrap_or(USUAL_TEST_ROWS) as f64;
        let population =
            if matches!(self.data, Data::Synthetic { .. }) { 12.0 + 24.0 * f64::from(self.moment_gaps) } else { 0.0 };
        let tuning = if self.is_tuned() { tuning::FLOATS_KEPT } else { 0.0 };
        4.0 * (n * (2.0 * rows + k) + (6.0 + tuning) * rows * k) + 32.0 * m.min(k).powi(2) + population * k * k
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// For each scene and row, what tuning chose: λ, or the coefficients of (16) or (17).
    tuned: Vec<Vec<Vec<f64>>>,
    /// For each scene of real data, its spike's size and alignment.
    spikes: Vec<[Option<f64>; 2]>,
    /// What the real data call for, kept since a report does not read them again.
    warnings: Vec<String>,
}

impl Experiment for Settings {
    const COMMAND: &'static str = "ridge";
    const COUNTED: &'static str = "trials";
    type Plan = Plan;
    type Tally = RidgeTally;
    type View = View;
    type Job = Job;

    fn plan(&self, tables: &[Arc<Table>], device: Device<'_>, options: &RunOptions) -> Result<Plan> {
        let job = Job::new(self, Vec::new(), tables)?;
        let spikes = job.pool.iter().flat_map(|pool| pool.spikes(&job.sweep.scenes, self.seed)).collect();
        let warnings = job.pool.iter().flat_map(|pool| pool.warnings(self)).collect();
        if self.is_tuned() {
            options.note("tuning on draws of its own");
        }
        Ok(Plan {
            tuned: if self.is_tuned() { tuning::tune(&job, device, &options.watch)? } else { Vec::new() },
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

    fn job(&self, plan: &Plan, tables: &[Arc<Table>], _: &Watch) -> Result<Job> {
        Job::new(self, plan.tuned.clone(), tables)
    }

    fn submit<'a>(job: &'a Job, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, RidgeTally>> {
        if let Some(gpu) = device.gpu {
            return gpu::submit(job, device, gpu, batch);
        }
        let (scenes, workers) = (job.sweep.scenes.len() as u64, workers_for(job.settings.bytes_per_trial()));
        let tally = device.cpu.tally(batch.blocks, workers, |tally: &mut RidgeTally, nth| {
            let (trial, scene) = (batch.block(nth) / scenes, (batch.block(nth) % scenes) as usize);
            tally.resize(scenes as usize, Vec::new());
            job.add_trial_on_host(device, scene, trial, &mut tally[scene])
        })?;
        Ok(Box::new(|| Ok(tally)))
    }

    fn findings(&self, plan: &Plan, tally: &RidgeTally, _: &View) -> Result<Findings> {
        Ok(findings::findings(self, plan, tally))
    }
}
