//! How far is a width-N kernel from its limit, and how wide must the network be?

mod answer;
mod bounds;
mod bracket;
mod channel;
mod curves;
mod deep;
#[cfg(test)]
mod deep_tests;
mod depth_figures;
mod effort;
mod entry_law;
mod figures;
mod findings;
mod job;
mod measurement;
mod moments;
mod output;
mod pilot;
mod plan;
mod rounding_error;
mod search;
mod search_figures;
mod settings;
mod setup;
#[cfg(test)]
mod tests;
mod wording;

use std::sync::Arc;

use super::hidden::{Hidden, strayed};
use super::layer::{FirstLayer, Layer, Lists};
use super::sweep::{self, Sweepable};
use super::{DEFAULT_SEED, built_ins, require_activations};
use crate::backend::Device;
use crate::command::perform;
use crate::compute::width::sampler::WidthSampler;
use crate::compute::width::tally::WidthTally;
use crate::data::table::Table;
use crate::error::{Error, Result, require};
use crate::math::sorted;
use crate::model::activation::Activation;
use crate::model::network::KernelKind;
use crate::model::stat::Stat;
use crate::report::{Findings, Report};
use crate::run::devices::Devices;
use crate::run::inputs::Loaded;
use crate::run::options::RunOptions;
use crate::run::{Experiment, Pace};
use crate::setting::{
    AT, FAILURE, KERNEL, OUTPUT_NOISE, READOUT_SCALE, ROWS, STAT, Setting, TOLERANCE, TRIALS, WIDTHS,
};
use crate::watch::{Phase, Watch};
use job::new_job;
use plan::Plan;
pub use settings::Settings;
use settings::{Goal, View};

const MAX_WIDTHS: usize = 256;
/// The output's covariance is stored whole, for every width.
const MAX_OUTPUT_POINTS: usize = 128;

/// The deviation of a width-N kernel from its limit, over many independent networks.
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
    /// More values of `layer.rho`. The run sweeps every pairing of a ρ with a σ, on the same draws.
    pub rhos: Vec<f64>,
    /// More values of `layer.sigma`.
    pub sigmas: Vec<f64>,
    /// The numbers of hidden layers, which share their first layers. If empty, 1.
    pub depths: Vec<usize>,
    /// Which of the network's kernels.
    pub kernel: KernelKind,
    /// Whether deviations, `at` and `tolerance` are shares of the limit's size.
    pub relative: bool,
    /// They share draws. If empty, 16, 64, 256 and 1024.
    pub widths: Vec<usize>,
    /// Independent networks. By default 1e5, or 1e3 for a statistic of the whole matrix.
    pub trials: Option<u64>,
    /// What is measured. By default, [`Stat::Auto`].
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
            rhos: Vec::new(),
            sigmas: Vec::new(),
            depths: Vec::new(),
            kernel: KernelKind::Nngp,
            relative: false,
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
        perform(options, |cpu, options| sweep::start(self.variants(options)?, self.trials, cpu, options))
    }

    /// The first variant.
    pub(crate) fn resolve(&self, options: &RunOptions) -> Result<(Settings, View, Loaded)> {
        self.variants(options).map(|(mut variants, view, loaded)| (variants.remove(0), view, loaded))
    }

    fn variants(&self, options: &RunOptions) -> Result<(Vec<Settings>, View, Loaded)> {
        require_activations(&self.activations)?;
        let goal = self.goal()?;
        let mut widths =
            if self.widths.is_empty() && goal.is_none() { vec![16, 64, 256, 1024] } else { self.widths.clone() };
        widths.sort_unstable();
        widths.dedup();
        require!(
            widths.len().max(self.at.len()) <= MAX_WIDTHS,
            "{WIDTHS} and {AT} each take up to {MAX_WIDTHS} values"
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

        require!(
            !of_output || self.kernel == KernelKind::Nngp,
            "{STAT} output is about the network's output, so it takes no {KERNEL} ntk"
        );

        let lists = Lists { rhos: &self.rhos, sigmas: &self.sigmas };
        let (variants, loaded) = self.layer.resolve(&self.activations, lists, options)?;
        let layer = &variants[0].0;
        let hidden = Hidden::new(&self.depths, self.kernel, layer)?;
        require!(
            widths.iter().all(|width| (1..=hidden.widest()).contains(width)),
            "{WIDTHS} must be from 1 to {}",
            hidden.widest()
        );
        require!(
            !of_output || layer.rows <= MAX_OUTPUT_POINTS,
            "{STAT} output takes up to {MAX_OUTPUT_POINTS} points, not {}; use {ROWS}",
            layer.rows
        );
        let stat = match self.stat {
            Stat::Auto if goal.is_some() && layer.rows > 2 && self.layer.pair.is_none() => Stat::Operator,
            Stat::Auto => Stat::Entry,
            chosen => chosen,
        };
        let settings = |(layer, activations)| Settings {
            activations,
            layer,
            seed: self.seed,
            stat,
            widths: widths.clone(),
            at: sorted(self.at.iter().copied()),
            goal,
            readout_scale,
            output_noise,
            hidden: hidden.clone(),
            relative: self.relative,
        };
        let (variants, view) = (variants.into_iter().map(settings).collect::<Vec<_>>(), View { down_to: self.down_to });
        let activations = variants.iter().map(|settings| settings.activations.len()).sum();
        hidden.require_room(&variants[0].layer, variants[0].rows().len(), activations, 0)?;
        for settings in variants.iter().filter(|_| view.down_to.is_some()) {
            view.check(settings)?;
            Plan::new(settings, &loaded.tables, &options.watch)?.require_laws(settings)?;
        }
        Ok((variants, view, loaded))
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

    fn needs_pilots(&self, plan: &Plan) -> bool {
        self.goal.is_some() && plan.search.as_ref().is_none_or(|search| search.next.is_some())
    }

    fn pilot(&self, plan: &mut Plan, tables: &[Arc<Table>], devices: &mut Devices<'_>) -> Result<()> {
        self.goal.map_or(Ok(()), |goal| pilot::step(self, goal, plan, tables, devices))
    }

    fn pace(&self, plan: &Plan) -> Pace {
        Pace { block_len: job::block_len(self, &plan.widths), units_each: 1 }
    }

    fn default_count(&self, plan: &Plan, timed: bool) -> Option<u64> {
        let usual = if self.stat.is_of_matrix() { 1000 } else { 100_000 };
        match self.goal {
            Some(_) => plan.search.as_ref().filter(|search| search.next.is_none()).map(|search| search.trials as u64),
            None => (!timed).then_some(usual),
        }
    }

    fn plans_agree(first: &Plan, second: &Plan) -> bool {
        let layout = |plan: &Plan| {
            plan.channels.iter().map(|channel| (channel.unit, channel.places_in(&plan.widths))).collect::<Vec<_>>()
        };
        first.widths == second.widths && layout(first) == layout(second)
    }

    fn job(&self, plan: &Plan, tables: &[Arc<Table>], watch: &Watch) -> Result<WidthSampler> {
        new_job(self, plan, tables, watch).map(WidthSampler::new)
    }

    fn findings(&self, plan: &Plan, tally: &WidthTally, view: &View, phase: &Phase<'_>) -> Result<Findings> {
        view.check(self)?;
        if view.down_to.is_some() {
            plan.require_laws(self)?;
        }
        Ok(match self.goal {
            Some(goal) => answer::findings(self, goal, plan, tally, phase),
            None => findings::findings(self, plan, tally, view, phase),
        })
    }

    fn needs_samples(&self, plan: &Plan) -> bool {
        !plan.widths.is_empty()
    }

    fn require_a_result(&self, plan: &Plan, batch: &WidthTally) -> Result<()> {
        let mut cells = batch.iter().flatten().filter(|cell| cell.trials() > 0);
        if cells.all(|cell| cell.overflowed > 0) && self.needs_samples(plan) {
            return Err(strayed(&self.activations[0]));
        }
        Ok(())
    }

    fn format(&self, plan: &Plan, tally: &WidthTally) -> u64 {
        let overflows = plan.channels.iter().any(|channel| channel.overflow.is_some())
            || tally.iter().flatten().any(|cell| cell.overflowed > 0);
        if overflows || self.needs_pilots(plan) {
            return 3;
        }
        1 + u64::from(self.hidden.is_deep_or_tangent() || self.relative || self.layer.bias > 0.0)
    }
}

impl Sweepable for Settings {
    fn layer(&self) -> &FirstLayer {
        &self.layer
    }

    fn activations(&self) -> &[Activation] {
        &self.activations
    }

    fn activations_mut(&mut self) -> &mut Vec<Activation> {
        &mut self.activations
    }

    fn overflow_of(&self, phi: &Activation, tables: &[Arc<Table>], watch: &Watch) -> Result<Option<Error>> {
        if self.stat == Stat::Entry {
            self.layer.require_pair()?;
        }
        let points = self.layer.points(tables, self.rows())?;
        Ok(self.hidden.first(1).reach(phi, &self.layer, &points, true, watch)?.cause)
    }

    fn joined(variants: &[Self], view: &View, parts: &[Findings]) -> Findings {
        match variants[0].goal {
            Some(goal) => answer::presented(variants, goal, sweep::all_results(parts)),
            None => findings::presented(variants, view, sweep::all_results(parts)),
        }
    }
}
