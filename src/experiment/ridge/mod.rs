//! Do nonlinear random features beat a linear model on this data?

mod answer;
mod baseline;
mod draws;
mod figures;
mod findings;
mod gpu;
mod infinite;
mod job;
mod labels;
mod leave_one_out;
mod model;
mod moments;
mod parameter;
mod phase_diagram;
mod real;
mod replica;
pub mod results;
mod sampler;
mod schedule;
mod settings;
mod solver;
mod sources;
mod standardise;
mod sweep;
mod synthetic;
mod tally;
mod trial;
mod tuned_each_trial;
mod tuning;

use std::sync::Arc;

use super::{DEFAULT_SEED, built_ins, require_activations};
use crate::backend::Device;
use crate::command::perform;
use crate::data::table::Table;
use crate::error::{Error, Result, require};
use crate::math::sorted;
use crate::memory::require_memory;
use crate::model::activation::Activation;
use crate::report::{Findings, Report};
use crate::run::inputs::{Input, Loaded};
use crate::run::options::RunOptions;
use crate::run::{Experiment, Pace, driver};
use crate::setting::{
    CLASSES, FEATURES, INTERCEPT, LAMBDA, MODEL, MOMENT_GAPS, OUT, Setting, TEST_SAMPLES, THEORY, TRAIN, TRIALS,
};
use crate::theory::kernel::checked_scaling;
use crate::watch::{Phase, Watch};
use job::Job;
pub use model::Model;
use moments::THEORY_FEATURES;
pub use phase_diagram::BOUNDARY;
use real::Pool;
use sampler::RidgeSampler;
pub use settings::Settings;
use settings::{Plan, USUAL_TEST_ROWS, View};
use sweep::Sweep;
use tally::{OVERFLOWED, RidgeTally};

const LARGEST_SIDE: usize = 1 << 20;
/// Of training rows, and of features.
const USUAL_SIDE: usize = 500;
const MAX_ROWS: f64 = 200_000.0;
/// Its tally, its result, and their text while they are written.
const BYTES_A_RESULT: f64 = 6000.0;
/// A spike stretches some features to several standard deviations.
const FEATURE_REACH: f64 = 20.0;
const LEAKED: &str = "this run's splits leaked: rows with equal features were both trained and tested on";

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
    /// On real data `rfm-best` by default, and `rfm` too if `lambda` is given. Otherwise `rfm`, `noisy-linear` and
    /// `noisy-poly-3` to `-5`.
    pub models: Vec<Model>,
    /// Training rows m. By default 500, or three quarters of a small table, and at least one for each class.
    pub train: Vec<usize>,
    /// Features k. By default 500, or one for each column of `inputs` up to 4,096 if that is more.
    pub features: Vec<usize>,
    /// The penalty λ of the models that do not choose their own; 0.01 by default.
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
    /// One label a row of `inputs`: numbers, words or booleans. libsvm files and CIFAR-10 batches carry their own.
    pub labels: Option<Input>,
    /// The column of `inputs` that holds the labels, or of `labels` if that is given. It is a name, or a number from 0,
    /// or from −1 at the end.
    pub label_column: Option<String>,
    /// Keep only these two labels, as −1 and +1.
    pub classes: Option<[f64; 2]>,
    /// Or these, by name. More than two are each fitted against the rest.
    pub class_names: Vec<String>,
    /// Whether all the labels are classes. By default words are, and so are a few whole numbers.
    pub classify: Option<bool>,
    /// Give the features an unpenalised intercept. Plain ridge always has one.
    pub intercept: bool,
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
            label_column: None,
            classes: None,
            class_names: Vec::new(),
            classify: None,
            intercept: false,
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
        perform(options, |cpu, options| driver::start(self.resolve(options)?, Vec::new(), self.trials, cpu, options))
    }

    fn usual_models(&self) -> Vec<Model> {
        match self.inputs {
            None => [Model::Rfm, Model::NoisyLinear].into_iter().chain((3..=5).map(Model::NoisyPoly)).collect(),
            // `rfm-best` chooses its own penalty, so one that is given needs another model to act on.
            Some(_) if !self.lambda.is_empty() => vec![Model::RfmBest, Model::Rfm],
            Some(_) => vec![Model::RfmBest],
        }
    }

    pub(crate) fn resolve(&self, options: &RunOptions) -> Result<(Settings, View, Loaded)> {
        let activations = or_default(&self.activations, built_ins(&["relu"]));
        require_activations(&activations)?;
        let models = or_default(&self.models, self.usual_models());
        models.iter().try_for_each(|model| model.check())?;
        let lambda = numbers(LAMBDA, &self.lambda, 0.01, 0.0, 1e12)?;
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
        let (data, loaded, [train, features]) = match &self.inputs {
            Some(inputs) => self.real_data(inputs, &models, options)?,
            None => (self.synthetic_data()?, Loaded::default(), [USUAL_SIDE; 2]),
        };
        let (train, features) = (sizes(TRAIN, &self.train, train)?, sizes(FEATURES, &self.features, features)?);
        require!(
            !models.iter().any(|model| model.is_oracle()) || (!self.intercept && data.outputs() == 1),
            "the oracles choose their own constant for one output, so they take neither {INTERCEPT} nor over two {CLASSES}"
        );
        require!(!self.theory || !self.intercept, "{THEORY} is for a fit with no {INTERCEPT}");
        require!(
            !self.theory || features[0] <= THEORY_FEATURES,
            "{THEORY} is for up to {THEORY_FEATURES} {FEATURES}, not {}",
            features[0]
        );
        let test_samples = self.test_samples.or(self.inputs.as_ref().map(|_| USUAL_TEST_ROWS));
        let Self { theory, moment_gaps, seed, intercept, .. } = *self;
        let settings = Settings {
            activations,
            models,
            train,
            features,
            lambda,
            data,
            test_samples,
            theory,
            moment_gaps,
            seed,
            intercept,
        };

        let rows = Sweep::count_rows(&settings);
        require!(rows <= MAX_ROWS, "this sweep has {rows} results, over the limit of {MAX_ROWS}");
        require_memory(rows * BYTES_A_RESULT, "sweep fewer values")?;
        require_memory(settings.bytes_per_trial(), &format!("use fewer {FEATURES} or {TRAIN} rows"))?;
        settings.activations.iter().try_for_each(|sigma| checked_scaling(sigma, 1.0, FEATURE_REACH).map(drop))?;
        Ok((settings, View {}, loaded))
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
        let job = Arc::new(Job::new(self, &Plan::default(), tables)?);
        let (notes, warnings) = job.pool.as_ref().map(|pool| (pool.notes(), pool.warnings(self))).unwrap_or_default();
        let test_pool = job.pool.as_ref().map(|pool| pool.test_pool());
        let copies = job.pool.as_ref().map(Pool::mean_copies);
        let (spikes, linear_penalties) = (job.spikes(), Some(job.choose_linear_penalties(device)?));
        if self.is_tuned() {
            options.note("tuning on draws of its own");
        }
        let tuned = if self.is_tuned() { tuning::tune(job, device, &options.watch)? } else { Vec::new() };
        Ok(Plan { tuned, spikes, warnings, notes, test_pool, copies, linear_penalties })
    }

    /// A block is one trial of one dataset, so that a wide sweep still saves often.
    fn pace(&self, _: &Plan) -> Pace {
        Pace { block_len: 1, units_each: Sweep::new(self).datasets.len() as u64 }
    }

    fn default_count(&self, _: &Plan, timed: bool) -> Option<u64> {
        (!timed).then_some(50)
    }

    /// Other machines' tuning differs only by rounding, around a flat optimum.
    fn plans_agree(first: &Plan, second: &Plan) -> bool {
        first.spikes_agree(second) && first.copies.unwrap_or(1.0) == second.copies.unwrap_or(1.0)
    }

    fn job(&self, plan: &Plan, tables: &[Arc<Table>], _: &Watch) -> Result<RidgeSampler> {
        let job = Job::new(self, plan, tables)?;
        // The first release did not record its channels, but its spikes show them.
        require!(
            plan.linear_penalties.is_some() || plan.spikes_agree(&Plan { spikes: job.spikes(), ..Plan::default() }),
            "this run's inputs were standardised otherwise, for another shape or with rounding noise scaled up, so it cannot be extended; use another {OUT}"
        );
        require!(!job.has_leaked(plan), "{LEAKED}, so it cannot be extended; start again with another {OUT}");
        Ok(RidgeSampler::new(job))
    }

    fn second_look(&self, plan: &Plan, inputs: &dyn Fn() -> Result<Loaded>) -> Option<String> {
        let loaded = (plan.copies.is_none() && self.data.selection().is_some()).then(inputs)?.ok()?;
        let has_leaked = Job::new(self, plan, &loaded.tables).ok()?.has_leaked(plan);
        has_leaked.then(|| format!("{LEAKED}, and its test errors are too low; run it again"))
    }

    fn format(&self, plan: &Plan, tally: &RidgeTally) -> u64 {
        let has_overflowed = tally.iter().flatten().any(|cell| cell.overflowed > 0);
        if has_overflowed || plan.copies.is_some() || self.models.contains(&Model::RfmBest) {
            return 3;
        }
        let has_new_classes =
            self.data.selection().is_some_and(|kept| !kept.all_classes.is_empty() || !kept.class_names.is_empty());
        1 + u64::from(self.intercept || has_new_classes || self.has_fits_apart())
    }

    fn require_a_result(&self, _: &Plan, batch: &RidgeTally) -> Result<()> {
        let is_whole = batch.len() == Sweep::new(self).datasets.len() && batch.iter().all(|cells| !cells.is_empty());
        match is_whole && batch.iter().flatten().all(|cell| cell.overflowed > 0) {
            true => Err(Error::Numerical(OVERFLOWED.into())),
            false => Ok(()),
        }
    }

    fn findings(&self, plan: &Plan, tally: &RidgeTally, _: &View, _: &Phase<'_>) -> Result<Findings> {
        Ok(findings::findings(self, plan, tally))
    }
}
