//! How heavy is one neuron's contribution to the kernel?

mod analysis;
mod context;
mod curve;
pub mod deep;
mod figures;
mod findings;
mod options;
mod plan;
mod settings;

use std::sync::Arc;

use super::layer::FirstLayer;
use super::require_activations;
use super::sweep::{self, Sweepable};
use crate::backend::Device;
use crate::command::perform;
use crate::compute::tail::{TailJob, TailTally};
use crate::data::Table;
use crate::error::{Error, Result, require};
use crate::model::{Activation, Sampler};
use crate::report::{Findings, Report};
use crate::run::{Experiment, Loaded, Pace, RunOptions};
use crate::setting::{DEPTH, DOWN_TO, NETWORK, SAMPLER_PROJECTED, SAMPLES, Setting, WIDTH};
use crate::stored::as_stored;
use crate::theory::kernel::checked_scaling;
use crate::watch::{Phase, Watch};
pub use figures::paper_panel;
pub use options::Tail;
use plan::TailPlan;
pub use settings::Settings;
use settings::View;

const USUAL_FLOOR: f64 = 80.0;

impl Tail {
    /// Samples and reports, or continues the same experiment if `options.out` holds it.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        perform(options, |cpu, options| match self.is_deep() {
            true => sweep::start(self.deep_variants(options)?, self.samples, cpu, options),
            false => sweep::start(self.variants(options)?, self.samples, cpu, options),
        })
    }

    /// The first variant.
    pub(crate) fn resolve(&self, options: &RunOptions) -> Result<(Settings, View, Loaded)> {
        self.variants(options).map(|(mut variants, view, loaded)| (variants.remove(0), view, loaded))
    }

    /// With the percentile where the histograms start.
    fn checked_view(&self) -> Result<(View, f64)> {
        self.require_ranges()?;
        require_activations(&self.activations)?;
        let view = View { window: self.window };
        let floor = self.window.map_or(USUAL_FLOOR, |[low, _]| low.min(USUAL_FLOOR));
        view.check(floor).map(|()| (view, floor))
    }

    fn variants(&self, options: &RunOptions) -> Result<(Vec<Settings>, View, Loaded)> {
        let (view, floor) = self.checked_view()?;
        require!(
            self.widths.is_empty(),
            "one layer's neuron has the same law at every width, so {WIDTH} needs a {DEPTH} or a {NETWORK}"
        );
        let (variants, loaded) = self.layer.resolve(&self.activations, options)?;
        let layer = &variants[0].0;
        if self.down_to.is_some() {
            require!(
                layer.is_gaussian(),
                "{DOWN_TO} uses stratified sampling, which works only for Gaussian weights in f32"
            );
            require!(
                layer.sampler == Sampler::Projected,
                "{DOWN_TO} needs {SAMPLER_PROJECTED}, which has the same law"
            );
        }
        let stored = as_stored(self);
        let settings =
            |(layer, activations)| Settings { options: Tail { activations, ..stored.clone() }, layer, floor };
        Ok((variants.into_iter().map(settings).collect(), view, loaded))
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
        &mut self.options.activations
    }

    fn overflow_of(&self, phi: &Activation, tables: &[Arc<Table>], _: &Watch) -> Result<Option<Error>> {
        let (pair, reach) = (self.layer.gaussian_pair(tables)?, TailPlan::reach(self, TailPlan::strata(self)));
        Ok(pair.std.iter().find_map(|&std| checked_scaling(phi, std, reach).err()))
    }

    fn joined(variants: &[Self], view: &View, parts: &[Findings]) -> Findings {
        findings::presented(&Self::context(variants, view), sweep::all_results(parts))
    }
}

impl Experiment for Settings {
    const COMMAND: &'static str = "tail";
    const COUNTED: Setting = SAMPLES;
    type Plan = TailPlan;
    type Tally = TailTally;
    type View = View;
    type Job = TailJob;

    fn plan(&self, tables: &[Arc<Table>], device: Device<'_>, _: &RunOptions) -> Result<TailPlan> {
        TailPlan::new(self, tables, device)
    }

    fn pace(&self, _: &TailPlan) -> Pace {
        Pace { block_len: self.block_len(), units_each: 1 }
    }

    fn default_count(&self, _: &TailPlan, timed: bool) -> Option<u64> {
        (!timed).then_some(if self.down_to.is_some() { 100_000_000 } else { 50_000_000 })
    }

    fn plans_agree(first: &TailPlan, second: &TailPlan) -> bool {
        first.counts_like(second)
    }

    fn job(&self, plan: &TailPlan, tables: &[Arc<Table>], _: &Arc<Watch>) -> Result<TailJob> {
        plan.job(self, tables)
    }

    fn findings(&self, plan: &TailPlan, tally: &TailTally, view: &View, phase: &Phase<'_>) -> Result<Findings> {
        view.check(self.floor)?;
        Ok(findings::findings(self, plan, tally, view, phase))
    }
}
