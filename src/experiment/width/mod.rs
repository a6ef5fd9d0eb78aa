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
mod options;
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

use super::layer::FirstLayer;
use super::network_spec::NetworkSpec;
use super::network_spec::reach::strayed;
use super::require_activations;
use super::sweep::{self, Sweepable};
use crate::backend::Device;
use crate::command::perform;
use crate::compute::width::sampler::WidthSampler;
use crate::compute::width::tally::WidthTally;
use crate::data::Table;
use crate::error::{Error, Result, require};
use crate::math::sorted;
use crate::model::{Activation, KernelKind, Stat};
use crate::report::{Findings, Report};
use crate::run::{Devices, Experiment, Loaded, Pace, RunOptions};
use crate::setting::{
    AT, FAILURE, KERNEL_NTK, OUTPUT_NOISE, PAIR, READOUT_SCALE, ROWS, STAT, STAT_OUTPUT, Setting, TOLERANCE, TRIALS,
    WIDTHS,
};
use crate::stored::as_stored;
use crate::watch::{Phase, Watch};
use job::new_job;
pub use options::Width;
use plan::WidthPlan;
pub use settings::Settings;
use settings::{Goal, View};

const MAX_WIDTHS: usize = 256;
/// The output's covariance is stored whole, for every width.
const MAX_OUTPUT_POINTS: usize = 128;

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
        self.require_ranges()?;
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
        let of_output = self.stat == Stat::Output;
        require!(
            of_output || self.readout_scale.or(self.output_noise).is_none(),
            "{READOUT_SCALE} and {OUTPUT_NOISE} need {STAT_OUTPUT}"
        );
        require!(
            !of_output || self.kernel == KernelKind::Nngp,
            "{STAT_OUTPUT} is about the network's output, so it takes no {KERNEL_NTK}"
        );

        let (texts, activations) =
            (self.network.iter().chain(&self.networks), [&self.activations[..], &Self::default().activations]);
        let networks = NetworkSpec::compared(texts, &self.depths, self.kernel, activations, &self.layer)?;
        let (variants, loaded) = self.layer.resolve_each(networks, options)?;
        let (_, (layer, _)) = &variants[0];
        require!(
            !of_output || layer.rows <= MAX_OUTPUT_POINTS,
            "{STAT_OUTPUT} takes up to {MAX_OUTPUT_POINTS} points, not {}; use {ROWS}",
            layer.rows
        );
        let stat = match self.stat {
            Stat::Auto if goal.is_some() && layer.rows > 2 && self.layer.pair.is_none() => Stat::Operator,
            Stat::Auto => Stat::Entry,
            chosen => chosen,
        };
        let stored = as_stored(&Width {
            stat,
            widths,
            at: sorted(self.at.iter().copied()),
            readout_scale: Some(self.readout_scale()),
            output_noise: Some(self.output_noise()),
            ..self.clone()
        });
        let settings = |(spec, (layer, activations))| Settings {
            options: Width { activations, ..stored.clone() },
            layer,
            goal,
            spec,
        };
        let (variants, view) = (variants.into_iter().map(settings).collect::<Vec<_>>(), View { down_to: self.down_to });
        let activations = variants.iter().map(|settings| settings.activations.len()).sum();
        for of_network in variants.chunk_by(|a, b| a.spec == b.spec) {
            of_network[0].require_drawable(activations)?;
        }
        for settings in variants.iter().filter(|_| view.down_to.is_some()) {
            view.check(settings)?;
            WidthPlan::new(settings, &loaded.tables, &options.watch)?.require_laws(settings)?;
        }
        Ok((variants, view, loaded))
    }

    fn goal(&self) -> Result<Option<Goal>> {
        require!(self.tolerance.is_some() || self.failure.is_none(), "{FAILURE} needs {TOLERANCE}");
        let Some(tolerance) = self.tolerance else { return Ok(None) };
        let failure = self.failure.unwrap_or(0.05);
        require!(
            self.widths.is_empty() && self.at.is_empty(),
            "{TOLERANCE} chooses its own widths, so it takes neither {WIDTHS} nor {AT}"
        );
        require!(self.stat != Stat::Output, "{TOLERANCE} is for the kernel's deviation, not for {STAT_OUTPUT}");
        Ok(Some(Goal { tolerance, failure }))
    }
}

impl Settings {
    /// `activations` counts those of all the run's variants.
    fn require_drawable(&self, activations: usize) -> Result<()> {
        let Self { spec, layer, .. } = self;
        let outline = spec.outline_with_limit(&self.activations[0], layer)?;
        require!(
            self.widths.iter().all(|width| (1..=spec.widest()).contains(width)),
            "{WIDTHS} must be from 1 to {}",
            spec.widest()
        );
        require!(
            !outline.has_masks || self.stat != Stat::Entry || layer.pair[0] != layer.pair[1],
            "dropout gives each input its own mask, so {PAIR} must name two different rows; for one point with itself, use {ROWS} 1 and {STAT} max"
        );
        spec.require_room(layer, self.rows().len(), activations, 0)
    }
}

impl Experiment for Settings {
    const COMMAND: &'static str = "width";
    const COUNTED: Setting = TRIALS;
    type Plan = WidthPlan;
    type Tally = WidthTally;
    type View = View;
    type Job = WidthSampler;

    fn plan(&self, tables: &[Arc<Table>], _: Device<'_>, options: &RunOptions) -> Result<WidthPlan> {
        WidthPlan::new(self, tables, &options.watch)
    }

    fn needs_pilots(&self, plan: &WidthPlan) -> bool {
        self.goal.is_some() && plan.search.as_ref().is_none_or(|search| search.next.is_some())
    }

    fn pilot(&self, plan: &mut WidthPlan, tables: &[Arc<Table>], devices: &mut Devices<'_>) -> Result<()> {
        self.goal.map_or(Ok(()), |goal| pilot::step(self, goal, plan, tables, devices))
    }

    fn pace(&self, plan: &WidthPlan) -> Pace {
        Pace { block_len: job::block_len(self, &plan.widths), units_each: 1 }
    }

    fn default_count(&self, plan: &WidthPlan, timed: bool) -> Option<u64> {
        let usual = if self.stat.is_of_matrix() {
            1000
        } else if self.spec.network.is_some() {
            10_000
        } else {
            100_000
        };
        match self.goal {
            Some(_) => plan.search.as_ref().filter(|search| search.next.is_none()).map(|search| search.trials as u64),
            None => (!timed).then_some(usual),
        }
    }

    fn plans_agree(first: &WidthPlan, second: &WidthPlan) -> bool {
        let layout = |plan: &WidthPlan| {
            plan.channels.iter().map(|channel| (channel.unit, channel.places_in(&plan.widths))).collect::<Vec<_>>()
        };
        first.widths == second.widths && layout(first) == layout(second)
    }

    fn job(&self, plan: &WidthPlan, tables: &[Arc<Table>], watch: &Arc<Watch>) -> Result<WidthSampler> {
        new_job(self, plan, tables, watch).map(WidthSampler::new)
    }

    fn findings(&self, plan: &WidthPlan, tally: &WidthTally, view: &View, phase: &Phase<'_>) -> Result<Findings> {
        view.check(self)?;
        if view.down_to.is_some() {
            plan.require_laws(self)?;
        }
        Ok(match self.goal {
            Some(goal) => answer::findings(self, goal, plan, tally, phase),
            None => findings::findings(self, plan, tally, view, phase),
        })
    }

    fn needs_samples(&self, plan: &WidthPlan) -> bool {
        !plan.widths.is_empty()
    }

    fn require_a_result(&self, plan: &WidthPlan, batch: &WidthTally) -> Result<()> {
        let mut cells = batch.iter().flatten().filter(|cell| cell.trials() > 0);
        if cells.all(|cell| cell.overflowed > 0) && self.needs_samples(plan) {
            return Err(strayed(&self.activations[0]));
        }
        Ok(())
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

    fn own_names(&self) -> Vec<String> {
        Vec::from_iter(self.spec.label.clone())
    }

    /// A search needs as many trials as any of its ladders does. Otherwise the slowest network sets the number.
    fn shared_count(variants: &[Self], plans: &[WidthPlan], timed: bool) -> Option<u64> {
        let counts = variants.iter().zip(plans).filter_map(|(variant, plan)| variant.default_count(plan, timed));
        if variants[0].goal.is_some() { counts.max() } else { counts.min() }
    }

    fn overflow_of(&self, phi: &Activation, tables: &[Arc<Table>], watch: &Watch) -> Result<Option<Error>> {
        if self.stat == Stat::Entry {
            self.layer.require_pair()?;
        }
        let points = self.layer.points(tables, self.rows())?;
        Ok(self.spec.first(1).reach(phi, &self.layer, &points, Some(1), watch)?.cause)
    }

    fn joined(variants: &[Self], view: &View, parts: &[Findings]) -> Findings {
        match variants[0].goal {
            Some(goal) => answer::presented(variants, goal, sweep::all_results(parts)),
            None => findings::presented(variants, view, sweep::all_results(parts)),
        }
    }
}
