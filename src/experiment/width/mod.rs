//! How far is a width-N kernel from its limit, and how wide must the layer be?

mod blur;
mod bounds;
mod curves;
mod entry_law;
mod figures;
mod findings;
mod gpu;
mod gpu_output;
mod job;
mod launch;
mod measurement;
mod output;
mod pilot;
mod plan;
pub mod results;
mod sampler;
mod search;
mod settings;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::layer::Layer;
use super::{DEFAULT_SEED, built_ins, require_activations};
use crate::backend::Device;
use crate::command::perform;
use crate::data::table::Table;
use crate::error::{Result, require};
use crate::math::sorted;
use crate::model::activation::Activation;
use crate::report::{Findings, Report};
use crate::rng::counter::MAX_NEURONS;
use crate::run::devices::Devices;
use crate::run::inputs::Loaded;
use crate::run::options::RunOptions;
use crate::run::{Experiment, Pace, driver};
use crate::setting::{AT, FAILURE, OUTPUT_NOISE, READOUT_SCALE, ROWS, STAT, Setting, TOLERANCE, TRIALS, WIDTHS};
use crate::watch::{Phase, Watch};
use job::{Job, WidthTally};
use plan::Plan;
use sampler::WidthSampler;
use settings::{Goal, View};
pub use settings::{Settings, Stat};

const MOST_WIDTHS: usize = 256;
/// The output's covariance is stored whole, for every width.
const MOST_OUTPUT_POINTS: usize = 128;

/// The deviation of a width-N kernel from its limit, over many independent layers.
///
/// ```
/// use widetail::{RunOptions, Width};
///
/// let mut width = Width::default();
/// width.widths = vec![64];
/// let report = width.run(&RunOptions::default())?;
/// let result = &report.width_results().unwrap()[0];
/// assert!((result.rms.unwrap() / result.rms_exact.unwrap() - 1.0).abs() < 0.02);
/// # Ok::<(), widetail::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Width {
    /// They share one set of draws. By default, ReLU.
    pub activations: Vec<Activation>,
    /// The points and the weights.
    pub layer: Layer,
    /// They share neurons. If empty, 16, 64, 256 and 1024.
    pub widths: Vec<usize>,
    /// Independent layers. By default 1e5, or 1e3 for a statistic of the whole matrix.
    pub trials: Option<u64>,
    /// What is measured.
    pub stat: Stat,
    /// The survival curve's thresholds. If empty, they follow the samples.
    pub at: Vec<f64>,
    /// Follow one entry's curve down to this probability, by convolution.
    pub down_to: Option<f64>,
    /// Find the smallest width whose deviation reaches this with probability `failure` at most.
    pub tolerance: Option<f64>,
    /// Goes with `tolerance`; 0.05 by default.
    pub failure: Option<f64>,
    /// τ for [`Stat::Output`], whose readout weights have variance τ²/N; 1 by default.
    pub readout_scale: Option<f64>,
    /// For [`Stat::Output`], the standard deviation of the noise in y; 0 by default.
    pub output_noise: Option<f64>,
    /// The generator's key.
    pub seed: u64,
}

impl Default for Width {
    fn default() -> Self {
        Self {
            activations: built_ins(&["relu"]),
            layer: Layer::default(),
            widths: Vec::new(),
            trials: None,
            stat: Stat::default(),
            at: Vec::new(),
            down_to: None,
            tolerance: None,
            failure: None,
            readout_scale: None,
            output_noise: None,
            seed: DEFAULT_SEED,
        }
    }
}

impl Width {
    /// Samples and reports, or continues the same experiment if `options.out` holds it.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        perform(options, |cpu, options| driver::start(self.resolve(options)?, self.trials, cpu, options))
    }

    pub(crate) fn resolve(&self, options: &RunOptions) -> Result<(Settings, View, Loaded)> {
        require_activations(&self.activations)?;
        let goal = self.goal()?;
        let mut widths =
            if self.widths.is_empty() && goal.is_none() { vec![16, 64, 256, 1024] } else { self.widths.clone() };
        widths.sort_unstable();
        widths.dedup();
        require!(
            widths.iter().all(|width| (1..=MAX_NEURONS).contains(width)),
            "{WIDTHS} must be from 1 to {MAX_NEURONS}"
        );
        require!(
            widths.len().max(self.at.len()) <= MOST_WIDTHS,
            "{WIDTHS} and {AT} each take up to {MOST_WIDTHS} values"
        );
        require!(self.at.iter().all(|t| *t > 0.0 && t.is_finite()), "{AT} takes positive, finite thresholds");
        let of_output = self.stat == Stat::Output;
        require!(
            of_output || self.readout_scale.or(self.output_noise).is_none(),
            "{READOUT_SCALE} and {OUTPUT_NOISE} need {STAT} output"
        );
        let (readout_scale, output_noise) = (self.readout_scale.unwrap_or(1.0), self.output_noise.unwrap_or(0.0));
        require!(
            (1e-30..=1e30).contains(&readout_scale),
            "{READOUT_SCALE} must be from 1e-30 to 1e30, not {readout_scale}"
        );
        require!((0.0..=1e30).contains(&output_noise), "{OUTPUT_NOISE} must be from 0 to 1e30, not {output_noise}");

        let (layer, loaded) = self.layer.resolve(options)?;
        require!(
            !of_output || layer.rows <= MOST_OUTPUT_POINTS,
            "{STAT} output takes up to {MOST_OUTPUT_POINTS} points, not {}; use {ROWS}",
            layer.rows
        );
        let (activations, at) = (self.activations.clone(), sorted(self.at.iter().copied()));
        let settings = Settings {
            activations,
            layer,
            seed: self.seed,
            stat: self.stat,
            widths,
            at,
            goal,
            readout_scale,
            output_noise,
        };
        settings.layer.require_memory(settings.rows().len(), settings.activations.len(), 4)?;
        let view = View { down_to: self.down_to };
        view.check(&settings)?;
        if view.down_to.is_some() {
            Plan::new(&settings, &loaded.tables, &options.watch)?.require_variances(&settings)?;
        }
        Ok((settings, view, loaded))
    }

    fn goal(&self) -> Result<Option<Goal>> {
        require!(self.tolerance.is_some() || self.failure.is_none(), "{FAILURE} needs {TOLERANCE}");
        let Some(tolerance) = self.tolerance else { return Ok(None) };
        let failure = self.failure.unwrap_or(0.05);
        require!(tolerance > 0.0 && tolerance.is_finite(), "{TOLERANCE} must be positive and finite, not {tolerance}");
        require!(
            (1e-300..=0.5).contains(&failure),
            "{FAILURE} must be a probability above 0 and up to 0.5, not {failure}"
        );
        require!(
            self.widths.is_empty() && self.at.is_empty(),
            "{TOLERANCE} chooses its own widths, so it takes neither {WIDTHS} nor {AT}"
        );
        require!(self.stat != Stat::Output, "{TOLERANCE} is for the kernel's deviation, not for {STAT} output");
        Ok(Some(Goal { tolerance, failure }))
    }
}

impl Experiment for Settings {
    const COMMAND: &'static str = "width";
    const COUNTED: Setting = TRIALS;
    type Plan = Plan;
    type Tally = WidthTally;
    type View = View;
    type Job = WidthSampler;

    fn plan(&self, tables: &[Arc<Table>], _: Device<'_>, options: &RunOptions) -> Result<Plan> {
        Plan::new(self, tables, &options.watch)
    }

    fn pilot(&self, plan: Plan, tables: &[Arc<Table>], devices: &mut Devices<'_>) -> Result<Plan> {
        match self.goal {
            Some(goal) => pilot::bracket(self, goal, plan, tables, devices),
            None => Ok(plan),
        }
    }

    fn pace(&self, plan: &Plan) -> Pace {
        Pace { block_len: job::block_len(self, &plan.widths), units_each: 1 }
    }

    fn default_count(&self, plan: &Plan, timed: bool) -> Option<u64> {
        let usual = if matches!(self.stat, Stat::Entry | Stat::Output) { 100_000 } else { 1000 };
        plan.search.as_ref().map(|search| search.trials as u64).or((!timed).then_some(usual))
    }

    fn plans_agree(first: &Plan, second: &Plan) -> bool {
        first.widths == second.widths && first.channels.iter().zip(&second.channels).all(|(a, b)| a.unit == b.unit)
    }

    fn job(&self, plan: &Plan, tables: &[Arc<Table>], watch: &Watch) -> Result<WidthSampler> {
        Job::new(self, plan, tables, watch).map(WidthSampler::new)
    }

    fn findings(&self, plan: &Plan, tally: &WidthTally, view: &View, phase: &Phase<'_>) -> Result<Findings> {
        view.check(self)?;
        if view.down_to.is_some() {
            plan.require_variances(self)?;
        }
        Ok(match self.goal {
            Some(goal) => search::findings(self, goal, plan, tally, phase),
            None => findings::findings(self, plan, tally, view, phase),
        })
    }

    fn answer_without_sampling(&self, plan: &Plan, phase: &Phase<'_>) -> Option<Findings> {
        let goal = self.goal.filter(|_| plan.widths.is_empty())?;
        Some(search::findings(self, goal, plan, &WidthTally::new(), phase))
    }
}
