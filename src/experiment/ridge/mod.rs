//! Do nonlinear random features beat a linear model on this data?

mod answer;
mod figures;
mod findings;
#[cfg(test)]
mod gpu_tests;
mod infinite;
mod moments;
mod on_host;
pub mod options;
mod parameter;
mod phase_diagram;
mod plan;
mod pool;
pub mod selection;
mod sources;
#[cfg(test)]
mod tests;
mod tuned_each_trial;
mod tuning;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{built_ins, require_activations};
use crate::backend::Device;
use crate::command::perform;
use crate::compute::ridge::job::Job;
use crate::compute::ridge::sampler::RidgeSampler;
use crate::compute::ridge::settings::{Data, Settings, USUAL_TEST_ROWS};
use crate::compute::ridge::sweep::Sweep;
use crate::compute::ridge::tally::RidgeTally;
use crate::data::Table;
use crate::error::{Error, Result, require};
use crate::memory::require_memory;
use crate::message::{Message, message};
use crate::model::Model;
use crate::report::{Findings, Report};
use crate::run::{Experiment, Loaded, Pace, RunOptions, driver};
use crate::setting::{CLASSES, FEATURES, INTERCEPT, LAMBDA, MODEL, MOMENT_GAPS, OUT, Setting, THEORY, TRAIN, TRIALS};
use crate::stored::as_stored;
use crate::theory::kernel::checked_scaling;
use crate::watch::{Phase, Watch};
use moments::THEORY_FEATURES;
use options::{BYTES_A_RESULT, FEATURE_REACH, MAX_ROWS, Ridge, USUAL_SIDE, or_default, rising};
pub use phase_diagram::BOUNDARY;
use plan::{RidgePlan, View};
use pool::Pool;
use selection::Selection;

const OVERFLOWED: &str = "a fit overflowed; use a tamer activation, a smaller spike, or rows without far outliers";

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

    pub(crate) fn resolve(&self, options: &RunOptions) -> Result<(StoredRidge, View, Loaded)> {
        self.require_ranges()?;
        let activations = or_default(&self.activations, built_ins(&["relu"]));
        require_activations(&activations)?;
        let models = or_default(&self.models, self.usual_models());
        models.iter().try_for_each(|model| model.check())?;
        let lambda = rising(&self.lambda, 0.01);
        require!(
            lambda[0] > 0.0 || !models.iter().any(|model| model.is_oracle()),
            "the oracles tune their scale against the penalty, so they need {LAMBDA} above 0"
        );
        require!(
            !self.moment_gaps || models.contains(&Model::Rfm),
            "{MOMENT_GAPS} compares with the rfm model, so {MODEL} must include it"
        );
        let (data, loaded, [train, features]) = match &self.inputs {
            Some(inputs) => self.real_data(inputs, &models, options)?,
            None => (Source { data: self.synthetic_data()?, selection: None }, Loaded::default(), [USUAL_SIDE; 2]),
        };
        let (train, features) = (rising(&self.train, train), rising(&self.features, features));
        require!(
            !models.iter().any(|model| model.is_oracle()) || (!self.intercept && data.outputs() == 1),
            "the oracles choose their own constant for one output, so they take neither {INTERCEPT} nor over two {CLASSES}, nor several outputs"
        );
        require!(!self.theory || !self.intercept, "{THEORY} is for a fit with no {INTERCEPT}");
        require!(
            !self.theory || features[0] <= THEORY_FEATURES,
            "{THEORY} is for up to {THEORY_FEATURES} {FEATURES}, not {}",
            features[0]
        );
        let test_samples = self.test_samples.or(self.inputs.as_ref().map(|_| USUAL_TEST_ROWS));
        let options = as_stored(&Self { activations, models, train, features, lambda, test_samples, ..self.clone() });
        let stored = StoredRidge { options, data };

        let settings = stored.settings();
        let rows = Sweep::count_rows(&settings);
        require!(rows <= MAX_ROWS, "this sweep has {rows} results, over the limit of {MAX_ROWS}");
        require_memory(rows * BYTES_A_RESULT, "sweep fewer values".into())?;
        require_memory(settings.bytes_per_trial(), message!("use fewer {FEATURES} or {TRAIN} rows"))?;
        settings.activations.iter().try_for_each(|sigma| checked_scaling(sigma, 1.0, FEATURE_REACH).map(drop))?;
        Ok((stored, View {}, loaded))
    }
}

/// A run's options with their defaults filled in, and the data that they describe, as a run file holds them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredRidge {
    #[serde(flatten)]
    options: Ridge,
    data: Source,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Source {
    #[serde(flatten)]
    data: Data,
    /// Of real data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    selection: Option<Selection>,
}

impl Source {
    fn classes(&self) -> usize {
        self.selection.as_ref().map_or(0, |selection| selection.kept().len())
    }

    fn outputs(&self) -> usize {
        let of_values = self.selection.as_ref().and_then(|selection| selection.outputs);
        of_values.or(Some(self.classes()).filter(|&classes| classes > 2)).unwrap_or(1)
    }
}

impl StoredRidge {
    /// What the fits need.
    pub fn settings(&self) -> Settings {
        let Ridge { activations, models, train, features, lambda, test_samples, .. } = self.options.clone();
        let Ridge { theory, moment_gaps, seed, intercept, .. } = self.options;
        let Source { data, selection } = self.data.clone();
        Settings {
            activations,
            models,
            train,
            features,
            lambda,
            data,
            classes: self.data.classes(),
            outputs: self.data.outputs(),
            tunes_each_trial: selection.is_some_and(|selection| selection.tunes_each_trial),
            test_samples,
            theory,
            moment_gaps,
            seed,
            intercept,
        }
    }

    fn pool(&self, tables: &[Arc<Table>]) -> Result<Option<Arc<Pool>>> {
        self.data
            .selection
            .iter()
            .map(|selection| Pool::new(&self.settings(), selection, tables).map(Arc::new))
            .next()
            .transpose()
    }

    fn job_on(&self, pool: Option<Arc<Pool>>, plan: &RidgePlan) -> Result<Job> {
        let mut job = Job::new(&self.settings())?;
        (job.pool, job.host_work) = (pool.map(|pool| pool as _), on_host::finish);
        (job.tuned, job.linear_penalties) = (plan.tuned.clone(), plan.linear_penalties.clone());
        Ok(job)
    }

    /// For each dataset of real data, θ and α.
    fn spikes(&self, pool: Option<&Pool>) -> Vec<[Option<f64>; 2]> {
        pool.map_or(Vec::new(), |pool| pool.spikes(&Sweep::new(&self.settings()).datasets, self.options.seed))
    }
}

/// Whether a plan's trials parted rows that are now kept together.
fn has_leaked(plan: &RidgePlan, pool: Option<&Pool>) -> bool {
    pool.is_some_and(|pool| pool.mean_copies() != plan.copies.unwrap_or(1.0))
}

const LEAKED: &str =
    "this run's splits leaked: rows with equal or nearly equal features were both trained and tested on";

impl Experiment for StoredRidge {
    const COMMAND: &'static str = "ridge";
    const COUNTED: Setting = TRIALS;
    type Plan = RidgePlan;
    type Tally = RidgeTally;
    type View = View;
    type Job = RidgeSampler;

    fn plan(&self, tables: &[Arc<Table>], device: Device<'_>, options: &RunOptions) -> Result<RidgePlan> {
        let (settings, pool) = (self.settings(), self.pool(tables)?);
        let job = Arc::new(self.job_on(pool.clone(), &RidgePlan::default())?);
        let (kept, pool) = (pool.clone(), pool.as_deref());
        let (notes, warnings) = pool.map(|pool| (pool.notes(), pool.warnings(&settings, tables))).unwrap_or_default();
        let (test_pool, copies) = (pool.map(Pool::test_pool), pool.map(Pool::mean_copies));
        let (spikes, linear_penalties) = (self.spikes(pool), Some(job.choose_linear_penalties(device)?));
        if settings.is_tuned() {
            options.note("tuning on draws of its own");
        }
        let tuned = if settings.is_tuned() { tuning::tune(job, device, &options.watch)? } else { Vec::new() };
        Ok(RidgePlan {
            tuned,
            spikes,
            warnings,
            notes,
            test_pool,
            copies,
            counts_near_copies: true,
            linear_penalties,
            pool: kept,
        })
    }

    /// A block is one trial of one dataset, so that a wide sweep still saves often.
    fn pace(&self, _: &RidgePlan) -> Pace {
        Pace { block_len: 1, units_each: Sweep::new(&self.settings()).datasets.len() as u64 }
    }

    fn default_count(&self, _: &RidgePlan, timed: bool) -> Option<u64> {
        (!timed).then_some(50)
    }

    /// Other machines' tuning differs only by rounding, around a flat optimum.
    fn plans_agree(first: &RidgePlan, second: &RidgePlan) -> bool {
        first.spikes_agree(second) && first.copies.unwrap_or(1.0) == second.copies.unwrap_or(1.0)
    }

    fn job(&self, plan: &RidgePlan, tables: &[Arc<Table>], _: &Arc<Watch>) -> Result<RidgeSampler> {
        let pool = if plan.pool.is_some() { plan.pool.clone() } else { self.pool(tables)? };
        require!(
            !has_leaked(plan, pool.as_deref()),
            "{LEAKED}, so it cannot be extended; start again with another {OUT}"
        );
        // The first release did not record its channels, but its spikes show them.
        require!(
            plan.linear_penalties.is_some()
                || plan.spikes_agree(&RidgePlan { spikes: self.spikes(pool.as_deref()), ..RidgePlan::default() }),
            "this run's inputs were standardised differently from how they would be now, so it cannot be extended; use another {OUT}"
        );
        self.job_on(pool, plan).map(RidgeSampler::new)
    }

    fn second_look(&self, plan: &RidgePlan, inputs: &dyn Fn() -> Result<Loaded>) -> Option<Message> {
        let loaded = (!plan.counts_near_copies && self.data.selection.is_some()).then(inputs)?.ok()?;
        has_leaked(plan, self.pool(&loaded.tables).ok()?.as_deref())
            .then(|| message!("{LEAKED}, and its test errors are too low; run it again"))
    }

    fn require_a_result(&self, _: &RidgePlan, batch: &RidgeTally) -> Result<()> {
        let is_whole =
            batch.len() == Sweep::new(&self.settings()).datasets.len() && batch.iter().all(|cells| !cells.is_empty());
        match is_whole && batch.iter().flatten().all(|cell| cell.overflowed > 0) {
            true => Err(Error::Numerical(OVERFLOWED.into())),
            false => Ok(()),
        }
    }

    fn findings(&self, plan: &RidgePlan, tally: &RidgeTally, _: &View, _: &Phase<'_>) -> Result<Findings> {
        Ok(findings::findings(&self.settings(), self.data.selection.as_ref(), plan, tally))
    }
}
