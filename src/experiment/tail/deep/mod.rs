//! The tail of one neuron's summand in the last state of a finite network, less the limit K.

mod analysis;
mod plan;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::findings::{self};
use super::options::Tail;
use super::settings::View;
use crate::backend::Device;
use crate::compute::network::SHARED_FROM;
use crate::compute::network_tail::{GroupedCounts, NetworkTailJob};
use crate::data::Table;
use crate::error::{Error, Result, require};
use crate::experiment::layer::FirstLayer;
use crate::experiment::network_spec::NetworkSpec;
use crate::experiment::network_spec::captions::shared_activation;
use crate::experiment::network_spec::reach::strayed;
use crate::experiment::sweep::{self, Sweepable};
use crate::math::lanes::LANES;
use crate::model::{Activation, KernelKind, Sampler};
use crate::report::Findings;
use crate::run::{Experiment, Loaded, Pace, RunOptions};
use crate::setting::{DEPTH, DOWN_TO, NETWORK, PAIR, PRECISION, SAMPLER, SAMPLES, Setting, WEIGHTS, WIDTH};
use crate::watch::{Phase, Watch};
use plan::DeepTailPlan;

const USUAL_WIDTH: usize = 256;
const MAX_WIDTHS: usize = 32;
/// The neurons to draw by default, in plain chains and in other networks. Wide ones get enough for this many networks.
const USUAL_SAMPLES: [u64; 2] = [50_000_000, 5_000_000];
const FEWEST_USUAL_NETWORKS: u64 = 100;

/// One network at one width, with its depths and activations.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub activations: Vec<Activation>,
    pub layer: FirstLayer,
    #[serde(flatten)]
    pub spec: NetworkSpec,
    pub width: usize,
    /// The percentile where the histogram starts.
    pub floor: f64,
    pub seed: u64,
}

impl Tail {
    pub(crate) fn is_deep(&self) -> bool {
        !(self.depths.is_empty() && self.networks.is_empty())
    }

    /// One for each network, ρ, σ and width.
    pub(crate) fn deep_variants(&self, options: &RunOptions) -> Result<(Vec<Settings>, View, Loaded)> {
        let (view, floor) = self.checked_view()?;
        require!(
            self.down_to.is_none(),
            "{DOWN_TO} uses stratified sampling, which works only for one layer, so it cannot go with {DEPTH} or {NETWORK}"
        );
        let mut widths = if self.widths.is_empty() { vec![USUAL_WIDTH] } else { self.widths.clone() };
        widths.sort_unstable();
        widths.dedup();
        require!(widths.len() <= MAX_WIDTHS, "{WIDTH} takes up to {MAX_WIDTHS} values");
        let activations = [&self.activations[..], &Self::default().activations];
        let networks = NetworkSpec::compared(&self.networks, &self.depths, KernelKind::Nngp, activations, &self.layer)?;
        let (settings, loaded) = self.layer.resolve_each(networks, options)?;
        let mut variants = Vec::new();
        for (spec, (layer, activations)) in settings {
            require!(
                layer.sampler == Sampler::Projected,
                "a network is drawn with no weight matrix, which is exact only for Gaussian weights in f32; with a {DEPTH} or a {NETWORK}, leave out {WEIGHTS}, {PRECISION} and {SAMPLER}"
            );
            layer.require_pair()?;
            let has_masks = spec.outline_with_limit(&activations[0], &layer)?.has_masks;
            require!(
                !has_masks || layer.pair[0] != layer.pair[1],
                "dropout gives each input its own mask, so {PAIR} must name two different rows"
            );
            let one = Settings { activations, layer, spec, width: 0, floor, seed: self.seed };
            variants.extend(widths.iter().map(|&width| Settings { width, ..one.clone() }));
        }
        Ok((variants, view, loaded))
    }
}

impl Settings {
    fn is_plain(&self) -> bool {
        self.spec.network.is_none()
    }

    fn context(variants: &[Self], view: &View) -> Context {
        let hiddens = Vec::from_iter(variants.iter().map(|variant| &variant.spec));
        let mut context = Context::new(variants, view);
        let is_one_width = variants.iter().all(|variant| variant.width == variants[0].width);
        context.setting += &shared_activation(variants.iter().flat_map(|variant| &variant.activations));
        context.setting += &NetworkSpec::shared_caption(&hiddens);
        context.setting += &if is_one_width { format!(", width N = {}", variants[0].width) } else { String::new() };
        Context { definitions: NetworkSpec::definitions(&hiddens), ..context }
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

    fn own_names(&self) -> Vec<String> {
        vec![self.spec.label.clone().unwrap_or_default(), format!("N = {}", self.width)]
    }

    fn overflow_of(&self, phi: &Activation, tables: &[Arc<Table>], watch: &Watch) -> Result<Option<Error>> {
        let points = self.layer.points(tables, self.layer.pair)?;
        Ok(self.spec.first(1).reach(phi, &self.layer, &points, Some(self.width), watch)?.cause)
    }

    fn shared_count(variants: &[Self], plans: &[DeepTailPlan], timed: bool) -> Option<u64> {
        let usual = USUAL_SAMPLES[usize::from(!variants.iter().all(Self::is_plain))];
        (!timed).then(|| plans.iter().map(|plan| FEWEST_USUAL_NETWORKS * plan.neurons()).fold(usual, u64::max))
    }

    fn joined(variants: &[Self], view: &View, parts: &[Findings]) -> Findings {
        findings::presented(&Self::context(variants, view), sweep::all_results(parts))
    }
}

impl Experiment for Settings {
    const COMMAND: &'static str = "tail";
    const STORED_AS: &'static str = "network-tail";
    const COUNTED: Setting = SAMPLES;
    type Plan = DeepTailPlan;
    type Tally = Vec<GroupedCounts>;
    type View = View;
    type Job = NetworkTailJob;

    fn plan(&self, tables: &[Arc<Table>], host: Device<'_>, options: &RunOptions) -> Result<DeepTailPlan> {
        DeepTailPlan::new(self, tables, Device { gpu: None, ..host }, &options.watch)
    }

    /// A power of two, for some milliseconds of work and at least the networks that the CPU draws at once.
    fn pace(&self, plan: &DeepTailPlan) -> Pace {
        let (neurons, cost) = (plan.neurons(), self.spec.cost(&self.activations[0], &self.layer) as u64);
        let together = if self.is_plain() && self.width < SHARED_FROM { LANES as u64 } else { 1 };
        let by_work = (1 << 20) * neurons / ((neurons + 32) * cost);
        Pace { block_len: by_work.max(together * neurons).next_power_of_two(), units_each: 1 }
    }

    fn default_count(&self, plan: &DeepTailPlan, timed: bool) -> Option<u64> {
        Self::shared_count(std::slice::from_ref(self), std::slice::from_ref(plan), timed)
    }

    fn plans_agree(first: &DeepTailPlan, second: &DeepTailPlan) -> bool {
        first.counts_like(second)
    }

    fn job(&self, plan: &DeepTailPlan, tables: &[Arc<Table>], watch: &Arc<Watch>) -> Result<NetworkTailJob> {
        plan.job(self, tables, watch)
    }

    fn require_a_result(&self, _: &DeepTailPlan, batch: &Self::Tally) -> Result<()> {
        let mut drawn = batch.iter().filter(|cell| cell.networks.iter().any(|&count| count > 0)).peekable();
        if drawn.peek().is_some() && drawn.all(|cell| cell.strayed > 0) {
            Err(strayed(&self.activations[0]))
        } else {
            Ok(())
        }
    }

    fn findings(&self, plan: &DeepTailPlan, tally: &Self::Tally, view: &View, phase: &Phase<'_>) -> Result<Findings> {
        view.check(self.floor)?;
        let (results, warnings) = analysis::results(self, plan, tally, view, phase);
        let notes = analysis::notes(self, &results);
        let context = Self::context(std::slice::from_ref(self), view);
        Ok(Findings { notes, warnings, ..findings::presented(&context, results) })
    }
}
