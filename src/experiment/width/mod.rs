//! How far is a width-N kernel from its limit, and how wide must the layer be?

mod blur;
mod bounds;
mod curves;
mod figures;
mod findings;
mod gpu;
mod gpu_output;
mod output;
mod plan;
mod sampling;
mod search;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::layer::{Layer, Network, Sampler};
use super::{DEFAULT_SEED, built_ins, require_activations, require_depth};
use crate::backend::batch::Batch;
use crate::backend::{Device, Pending};
use crate::data::table::Table;
use crate::error::{Result, require};
use crate::math::sorted;
use crate::model::activation::Activation;
use crate::report::{Findings, Report};
use crate::rng::counter::MAX_NEURONS;
use crate::run::inputs::Loaded;
use crate::run::options::RunOptions;
use crate::run::{Experiment, Pace, driver};
use crate::watch::Watch;
use plan::Plan;
use sampling::{Job, WidthTally};

const MOST_WIDTHS: usize = 256;
/// The output's covariance is stored whole, for every width.
const MOST_OUTPUT_POINTS: usize = 128;

/// What is measured of a layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stat {
    /// |Q − K| for one pair of points.
    #[default]
    Entry,
    /// The largest entry of |Q − K|.
    Max,
    /// The Frobenius norm of Q − K.
    Frobenius,
    /// The operator norm of Q − K.
    Operator,
    /// The network's output f, against its Gaussian-process limit.
    Output,
}

/// The deviation of a width-N kernel from its limit, over many independent layers.
///
/// ```
/// use widetail::{RunOptions, Width};
///
/// let mut width = Width::default();
/// width.widths = vec![64];
/// let report = width.run(&RunOptions::default())?;
/// let result = report.results()[0];
/// assert!((result.number("rms").unwrap() / result.number("rms_exact").unwrap() - 1.0).abs() < 0.02);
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
        let (settings, view, loaded) = self.resolve(options)?;
        driver::start(settings, view, self.trials, loaded, options)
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
            "--widths must be from 1 to {MAX_NEURONS}"
        );
        require!(
            widths.len().max(self.at.len()) <= MOST_WIDTHS,
            "--widths and --at each take up to {MOST_WIDTHS} values"
        );
        require!(self.at.iter().all(|t| *t > 0.0 && t.is_finite()), "--at takes positive, finite thresholds");
        let of_output = self.stat == Stat::Output;
        require!(
            of_output || self.readout_scale.or(self.output_noise).is_none(),
            "--readout-scale and --output-noise need --stat output"
        );
        let (readout_scale, output_noise) = (self.readout_scale.unwrap_or(1.0), self.output_noise.unwrap_or(0.0));
        require!(
            (1e-30..=1e30).contains(&readout_scale),
            "--readout-scale must be from 1e-30 to 1e30, not {readout_scale}"
        );
        require!((0.0..=1e30).contains(&output_noise), "--output-noise must be from 0 to 1e30, not {output_noise}");

        let (layer, loaded) = self.layer.resolve(options)?;
        require!(
            !of_output || layer.rows <= MOST_OUTPUT_POINTS,
            "--stat output takes up to {MOST_OUTPUT_POINTS} points, not {}; use --rows",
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
            view.check_plan(&settings, &Plan::new(&settings, &loaded.tables, &options.watch)?)?;
        }
        Ok((settings, view, loaded))
    }

    fn goal(&self) -> Result<Option<Goal>> {
        require!(self.tolerance.is_some() || self.failure.is_none(), "--failure needs --tolerance");
        let Some(tolerance) = self.tolerance else { return Ok(None) };
        let failure = self.failure.unwrap_or(0.05);
        require!(tolerance > 0.0 && tolerance.is_finite(), "--tolerance must be positive and finite, not {tolerance}");
        require!(
            (1e-300..=0.5).contains(&failure),
            "--failure must be a probability above 0 and up to 0.5, not {failure}"
        );
        require!(
            self.widths.is_empty() && self.at.is_empty(),
            "--tolerance chooses its own widths, so it takes neither --widths nor --at"
        );
        require!(self.stat != Stat::Output, "--tolerance is for the kernel's deviation, not for --stat output");
        Ok(Some(Goal { tolerance, failure }))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Goal {
    tolerance: f64,
    failure: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    activations: Vec<Activation>,
    layer: Network,
    seed: u64,
    stat: Stat,
    widths: Vec<usize>,
    at: Vec<f64>,
    goal: Option<Goal>,
    readout_scale: f64,
    output_noise: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    pub down_to: Option<f64>,
}

impl View {
    fn check(&self, settings: &Settings) -> Result<()> {
        let Some(down_to) = self.down_to else { return Ok(()) };
        require!(
            settings.stat == Stat::Entry && settings.goal.is_none(),
            "--down-to follows one entry: it needs --stat entry, and no --tolerance"
        );
        require!(
            settings.layer.is_gaussian(),
            "--down-to convolves the Gaussian one-neuron law, so it covers only Gaussian weights in f32"
        );
        require_depth(down_to)
    }

    fn check_plan(&self, settings: &Settings, plan: &Plan) -> Result<()> {
        for (phi, channel) in settings.activations.iter().zip(&plan.channels) {
            require!(
                self.down_to.is_none() || channel.variance.is_finite(),
                "--down-to needs the summand's variance, and that of '{phi}' is infinite or beyond f64"
            );
        }
        Ok(())
    }
}

impl Settings {
    /// The rows that the statistic is about.
    fn rows(&self) -> Vec<usize> {
        if self.stat == Stat::Entry { self.layer.pair.to_vec() } else { (0..self.layer.rows).collect() }
    }

    /// Whether the single-pass entry kernel serves, and no matrices are formed.
    fn is_fused(&self) -> bool {
        self.stat == Stat::Entry && self.layer.sampler == Sampler::Projected
    }
}

impl Experiment for Settings {
    const COMMAND: &'static str = "width";
    const COUNTED: &'static str = "trials";
    type Plan = Plan;
    type Tally = WidthTally;
    type View = View;
    type Job = Job;

    fn plan(&self, tables: &[Arc<Table>], device: Device<'_>, options: &RunOptions) -> Result<Plan> {
        let plan = Plan::new(self, tables, &options.watch)?;
        self.goal.map_or(Ok(plan.clone()), |goal| search::bracket(self, goal, plan, tables, device, options))
    }

    fn pace(&self, plan: &Plan) -> Pace {
        Pace { block_len: sampling::block_len(self, &plan.widths), units_each: 1 }
    }

    fn default_count(&self, plan: &Plan, timed: bool) -> Option<u64> {
        let usual = if matches!(self.stat, Stat::Entry | Stat::Output) { 100_000 } else { 1000 };
        plan.search.as_ref().map(|search| search.trials as u64).or((!timed).then_some(usual))
    }

    fn plans_agree(first: &Plan, second: &Plan) -> bool {
        first.widths == second.widths && first.channels.iter().zip(&second.channels).all(|(a, b)| a.unit == b.unit)
    }

    fn job(&self, plan: &Plan, tables: &[Arc<Table>], watch: &Watch) -> Result<Job> {
        Job::new(self, plan, tables, watch)
    }

    fn submit<'a>(job: &'a Job, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, WidthTally>> {
        job.submit(device, batch)
    }

    fn findings(&self, plan: &Plan, tally: &WidthTally, view: &View) -> Result<Findings> {
        view.check(self)?;
        view.check_plan(self, plan)?;
        Ok(self.goal.map_or_else(
            || findings::findings(self, plan, tally, view),
            |goal| search::findings(self, goal, plan, tally),
        ))
    }

    fn answer_without_sampling(&self, plan: &Plan) -> Option<Findings> {
        let goal = self.goal.filter(|_| plan.widths.is_empty())?;
        Some(search::findings(self, goal, plan, &WidthTally::new()))
    }
}
