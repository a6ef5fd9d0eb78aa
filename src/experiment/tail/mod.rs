//! How heavy is one neuron's contribution to the kernel?

mod analysis;
mod figures;
mod findings;
mod plan;
mod settings;

use std::sync::Arc;

use super::layer::{FirstLayer, Layer, Lists};
use super::sweep::{self, Sweepable};
use super::{DEFAULT_SEED, built_ins, require_activations, require_depth};
use crate::backend::Device;
use crate::command::perform;
use crate::compute::tail::{TailJob, TailTally};
use crate::data::table::Table;
use crate::error::{Error, Result, require};
use crate::model::activation::Activation;
use crate::model::network::Sampler;
use crate::report::{Findings, Report};
use crate::run::inputs::Loaded;
use crate::run::options::RunOptions;
use crate::run::{Experiment, Pace};
use crate::setting::{DOWN_TO, SAMPLER, SAMPLES, Setting};
use crate::theory::kernel::checked_scaling;
use crate::watch::{Phase, Watch};
use plan::Plan;
pub use settings::Settings;
use settings::View;

const USUAL_FLOOR: f64 = 80.0;

/// The survival curve of Z = |φ(X)φ(Y) − K| for one neuron, and the slope of ln(−ln P) on ln t.
/// The default is section 5 of the concentration paper.
///
/// ```
/// use widetail::{RunOptions, Tail};
///
/// let mut tail = Tail::default();
/// tail.activations = vec!["x^2".parse()?];
/// tail.samples = Some(20_000_000);
/// let report = tail.run(&RunOptions::default())?;
/// let slope = report.tail_results().unwrap()[0].slope.unwrap();
/// assert!((slope - 0.38).abs() < 0.01);
/// # Ok::<(), widetail::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tail {
    /// They share one set of draws. By default x² to x⁵.
    pub activations: Vec<Activation>,
    /// The inputs and the weights.
    pub layer: Layer,
    /// More values of `layer.rho`. The run sweeps every pairing of a ρ with a σ, on the same draws.
    pub rhos: Vec<f64>,
    /// More values of `layer.sigma`.
    pub sigmas: Vec<f64>,
    /// By default 5e7, or 1e8 with `down_to`, or as many as a time budget allows.
    pub samples: Option<u64>,
    /// The percentiles to fit between. By default 95 to 99.9995, or with `down_to` the deepest
    /// two thirds of the range of ln P.
    pub window: Option<[f64; 2]>,
    /// Sample in radial strata, to follow the curve down to this probability.
    pub down_to: Option<f64>,
    /// The generator's key.
    pub seed: u64,
}

impl Default for Tail {
    fn default() -> Self {
        let activations = built_ins(&["x^2", "x^3", "x^4", "x^5"]);
        Self {
            activations,
            layer: Layer::default(),
            rhos: Vec::new(),
            sigmas: Vec::new(),
            samples: None,
            window: None,
            down_to: None,
            seed: DEFAULT_SEED,
        }
    }
}

impl Tail {
    /// Samples and reports, or continues the same experiment if `options.out` holds it.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        perform(options, |cpu, options| sweep::start(self.variants(options)?, self.samples, cpu, options))
    }

    /// The first variant.
    pub(crate) fn resolve(&self, options: &RunOptions) -> Result<(Settings, View, Loaded)> {
        self.variants(options).map(|(mut variants, view, loaded)| (variants.remove(0), view, loaded))
    }

    fn variants(&self, options: &RunOptions) -> Result<(Vec<Settings>, View, Loaded)> {
        require_activations(&self.activations)?;
        let view = View { window: self.window };
        let floor = self.window.map_or(USUAL_FLOOR, |[low, _]| low.min(USUAL_FLOOR));
        view.check(floor)?;
        let lists = Lists { rhos: &self.rhos, sigmas: &self.sigmas };
        let (variants, loaded) = self.layer.resolve(&self.activations, lists, options)?;
        let layer = &variants[0].0;
        if let Some(down_to) = self.down_to {
            require_depth(down_to)?;
            require!(
                layer.is_gaussian(),
                "{DOWN_TO} stratifies a Gaussian radius, so it covers only Gaussian weights in f32"
            );
            require!(
                layer.sampler == Sampler::Projected,
                "{DOWN_TO} needs {SAMPLER} projected, which has the same law"
            );
        }
        let settings =
            |(layer, activations)| Settings { activations, layer, seed: self.seed, down_to: self.down_to, floor };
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
        &mut self.activations
    }

    fn overflow_of(&self, phi: &Activation, tables: &[Arc<Table>], _: &Watch) -> Result<Option<Error>> {
        let (pair, reach) = (self.layer.gaussian_pair(tables)?, Plan::reach(self, Plan::strata(self)));
        Ok(pair.std.iter().find_map(|&std| checked_scaling(phi, std, reach).err()))
    }

    fn joined(variants: &[Self], _: &View, parts: &[Findings]) -> Findings {
        findings::presented(variants, sweep::all_results(parts))
    }
}

impl Experiment for Settings {
    const COMMAND: &'static str = "tail";
    const COUNTED: Setting = SAMPLES;
    type Plan = Plan;
    type Tally = TailTally;
    type View = View;
    type Job = TailJob;

    fn format(&self, _: &Plan, _: &TailTally) -> u64 {
        1 + u64::from(self.layer.bias > 0.0)
    }

    fn plan(&self, tables: &[Arc<Table>], device: Device<'_>, _: &RunOptions) -> Result<Plan> {
        Plan::new(self, tables, device)
    }

    fn pace(&self, _: &Plan) -> Pace {
        Pace { block_len: self.block_len(), units_each: 1 }
    }

    fn default_count(&self, _: &Plan, timed: bool) -> Option<u64> {
        (!timed).then_some(if self.down_to.is_some() { 100_000_000 } else { 50_000_000 })
    }

    fn plans_agree(first: &Plan, second: &Plan) -> bool {
        first.counts_like(second)
    }

    fn job(&self, plan: &Plan, tables: &[Arc<Table>], _: &Watch) -> Result<TailJob> {
        plan.job(self, tables)
    }

    fn findings(&self, plan: &Plan, tally: &TailTally, view: &View, phase: &Phase<'_>) -> Result<Findings> {
        view.check(self.floor)?;
        Ok(findings::findings(self, plan, tally, view, phase))
    }
}
