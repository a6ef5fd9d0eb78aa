//! From each channel's counts to its curve and slopes.

use rayon::prelude::*;

use super::Settings;
use super::plan::{Channel, DeepTailPlan};
use crate::compute::network_tail::{GROUPS, GroupedCounts};
use crate::experiment::audit::Audit;
use crate::experiment::curve::{FEWEST_HITS, PAPER_WINDOW, Point, counted_rounding};
use crate::experiment::network_spec::reach::strayed;
use crate::experiment::point_masses::PointMasses;
use crate::experiment::slope::{Counts, Threshold, ln_window};
use crate::experiment::tail::curve::Curve;
use crate::experiment::tail::settings::View;
use crate::message::{Message, Name, message};
use crate::model::growth::TailClass;
use crate::model::{Activation, Architecture, KernelKind};
use crate::report::known;
use crate::results::TailResult;
use crate::stats::clustered::Clustered;
use crate::stats::histogram::at_or_above;
use crate::stats::interval::{Z_95, ln_poisson_ratios, student_95};
use crate::theory::law::{self, Law};
use crate::theory::product_law::{self, Neuron, ProductLaw};
use crate::watch::Phase;

/// An exact law is tabulated down to this ln P, which no run reaches.
const LAW_DEPTH: f64 = -60.0;

enum Exact<'a> {
    /// One layer's neurons do not depend on the width.
    OneLayer(Box<Law<'a>>),
    /// Of the summand over K, on one input.
    Product(ProductLaw),
}

/// One channel's counts.
struct Counted<'a> {
    channel: &'a Channel,
    groups: Clustered,
    /// For each bin, the networks that have a neuron at or above it.
    networks: Vec<u64>,
    exact: Option<Exact<'a>>,
    phase: &'a Phase<'a>,
}

impl Counted<'_> {
    /// The standard errors that a 95% interval needs, as a multiple of a normal law's, where few networks have hits.
    fn widening(&self, bin: usize) -> f64 {
        student_95(self.networks[bin].min(self.groups.clusters) as f64) / Z_95
    }

    fn ln_exact(&self, t: f64) -> Option<(f64, f64)> {
        let (ln_p, error) = self.phase.if_time(|| match self.exact.as_ref()? {
            Exact::OneLayer(law) => Some((law.ln_survival(self.channel.kernel, t), law::ACCURACY)),
            Exact::Product(law) => Some((law.ln_survival(t / self.channel.kernel), product_law::ACCURACY * -LAW_DEPTH)),
        })??;
        (ln_p > LAW_DEPTH).then_some((ln_p, error))
    }
}

impl Counts for Counted<'_> {
    fn ln_p(&self, bin: usize) -> f64 {
        self.groups.ln_p(bin)
    }

    fn is_solid(&self, bin: usize) -> bool {
        self.networks[bin] as f64 >= FEWEST_HITS
    }

    fn sampled_slope(&self, thresholds: &[Threshold]) -> Option<(f64, f64)> {
        let (slope, se) = self.groups.slope(thresholds)?;
        // The error itself is no surer than the deepest count, which may rest on a few networks with many hits each.
        let (deepest, _) = thresholds[thresholds.len() - 1];
        let effective_hits =
            self.groups.covariance(deepest, deepest).recip().clamp(3.0, self.groups.clusters.max(3) as f64);
        Some((slope, se? * student_95(effective_hits) / Z_95))
    }

    fn point(&self, (bin, t): Threshold) -> Point {
        let (channel, ln_p) = (self.channel, self.ln_p(bin));
        // Where a few networks hold many of the hits, the count is skewed, like that of a few independent hits.
        let effective_hits = (self.groups.covariance(bin, bin) * self.widening(bin).powi(2)).recip();
        let ([low, high], [below, above]) = (self.groups.ln_interval(bin), ln_poisson_ratios(effective_hits));
        let rounding_error = channel.rounding * (t + channel.size) + channel.unresolved;
        let step = channel.bins.threshold(bin + 1) * channel.unit() - t;
        let ln_p_at = |bin: usize| if bin < self.networks.len() { self.ln_p(bin) } else { f64::NAN };
        Point {
            t,
            count: self.groups.counts[bin] as u64,
            samples: None,
            ln_p,
            interval: [low.min(ln_p + below), high.max(ln_p + above)],
            rounding: counted_rounding(ln_p_at, (bin, t), rounding_error, step),
            exact: self.ln_exact(t),
        }
    }
}

/// With their warnings.
pub fn results(
    settings: &Settings,
    plan: &DeepTailPlan,
    tally: &[GroupedCounts],
    view: &View,
    phase: &Phase<'_>,
) -> (Vec<TailResult>, Vec<Message>) {
    let (channels, empty) = (settings.spec.channels(&settings.activations), GroupedCounts::default());
    let of_channel = |(at, &(phi, depth)): (usize, &(&Activation, usize))| {
        let analysis =
            Analysis { settings, plan, phi, depth, channel: &plan.channels[at], cell: tally.get(at).unwrap_or(&empty) };
        let (result, warnings) = analysis.result(view, phase);
        let name = settings.spec.channel_name(phi, depth);
        (result, Vec::from_iter(warnings.into_iter().map(|warning| message!("{name}: {warning}"))))
    };
    let (results, warnings): (Vec<_>, Vec<_>) = channels.par_iter().enumerate().map(of_channel).unzip();
    (results, warnings.concat())
}

pub fn notes(settings: &Settings, results: &[TailResult]) -> Vec<Message> {
    let network = settings.spec.network.as_ref().map(|text| message!("The network is {text}."));
    let method = "The tail is that of one last-layer neuron's contribution to the kernel, less the infinite network's kernel K. Errors come from the variation between networks, and at least ten of them reach each threshold.";
    let is_far =
        |result: &TailResult| result.slope.zip(result.slope_limit).is_some_and(|(slope, limit)| slope > 1.1 * limit);
    let far = "A smaller slope is a heavier tail. The limit is the slope at this width as the probability tends to 0. In a wide network the slope nears it only far beyond these thresholds.";
    let fixed = [Some(method), results.iter().any(is_far).then_some(far)];
    network
        .into_iter()
        .chain(settings.layer.pair_note())
        .chain(fixed.into_iter().flatten().map(Message::from))
        .collect()
}

struct Analysis<'a> {
    settings: &'a Settings,
    plan: &'a DeepTailPlan,
    phi: &'a Activation,
    depth: usize,
    channel: &'a Channel,
    cell: &'a GroupedCounts,
}

impl<'a> Analysis<'a> {
    fn result(&self, view: &View, phase: &'a Phase<'a>) -> (TailResult, Vec<Message>) {
        let obstacle = self.channel.obstacle(self.settings.width);
        if let Some(cause) = obstacle.or_else(|| (self.cell.strayed > 0).then(|| strayed(self.phi).message())) {
            let blank = TailResult { overflow: Some(cause.spelled(&Name::in_shell)), ..TailResult::default() };
            return (self.described(blank), vec![message!("there is no result: {cause}")]);
        }
        let (counted, window) = (self.counted(phase), ln_window(view.window.unwrap_or(PAPER_WINDOW)));
        let (usable, mut audit) = (self.usable_thresholds(&counted), Audit::default());
        let curve = Curve::new(&counted, &usable, window, self.channel.kernel.abs());
        audit.curve(&curve.points, true);
        let shortfall = match self.channel.size > 0.0 {
            true => curve.shortfall(self.samples_needed(&counted, window[1])),
            false => Some("the summand is constant, so it has no tail and no slope".into()),
        };
        let result = self.described(curve.into_result(&mut audit, |bin| Some(counted.networks[bin])));
        (result, shortfall.map(Message::from).into_iter().chain(audit.warnings()).collect())
    }

    fn counted(&self, phase: &'a Phase<'a>) -> Counted<'a> {
        let of_group = |(group, &networks): (usize, &u64)| {
            let counts = Vec::from_iter(self.cell.counts.iter().skip(group).step_by(GROUPS).copied());
            (networks > 0).then(|| (networks * self.channel.neurons, at_or_above(&counts)))
        };
        let groups = Clustered::of_unequal(&Vec::from_iter(self.cell.networks.iter().enumerate().filter_map(of_group)));
        Counted {
            channel: self.channel,
            groups,
            networks: at_or_above(&self.cell.peaks),
            exact: self.exact(phase),
            phase,
        }
    }

    fn exact(&self, phase: &Phase<'_>) -> Option<Exact<'a>> {
        let Settings { layer, width, .. } = self.settings;
        match (self.settings.is_plain() && self.channel.size > 0.0, self.depth) {
            (false, _) => None,
            (true, 1) => Law::of_summand(self.phi, self.plan.pair).map(|law| Exact::OneLayer(Box::new(law))),
            (true, depth) => {
                let neuron = Neuron::new(self.phi).filter(|_| layer.bias == 0.0 && self.plan.pair.rho == 1.0)?;
                neuron.summand_law(*width, depth, LAW_DEPTH, phase).map(Exact::Product)
            }
        }
    }

    /// That of the network's last layer, if it is an activation.
    fn last_activation(&self) -> Option<Activation> {
        self.settings.spec.design(self.phi, &self.settings.layer).ok()?.last_activation().cloned()
    }

    fn usable_thresholds(&self, counted: &Counted<'_>) -> Vec<Threshold> {
        let last = self.last_activation().unwrap_or_else(|| Activation::built_in("x"));
        let point_masses = PointMasses::new(&last, self.channel.kernel);
        let solid = (0..counted.networks.len()).take_while(|&bin| counted.is_solid(bin));
        let thresholds = solid.map(|bin| (bin, self.channel.bins.threshold(bin) * self.channel.unit()));
        thresholds.filter(|&(_, t)| point_masses.resolves(t)).collect()
    }

    /// About how many would bring the curve to the bottom of the window, if there are too few. That takes more than for
    /// independent neurons, by the hits that a network has if it has any.
    fn samples_needed(&self, counted: &Counted<'_>, bottom: f64) -> Option<f64> {
        let last_solid = (0..counted.networks.len()).rfind(|&bin| counted.is_solid(bin));
        let hits_each = last_solid.map_or(1.0, |bin| counted.groups.counts[bin] / counted.networks[bin] as f64);
        let needed = (FEWEST_HITS * hits_each / bottom.exp()).max(10.0 * FEWEST_HITS * self.channel.neurons as f64);
        let is_reached = last_solid.is_some_and(|bin| counted.ln_p(bin) <= bottom);
        let needed = 10f64.powf(needed.log10().floor()) * (needed / 10f64.powf(needed.log10().floor())).ceil();
        (!is_reached && (counted.groups.values as f64) < needed).then_some(needed)
    }

    fn tail_class(&self) -> TailClass {
        let layer = &self.settings.layer;
        match Architecture::new(self.phi, KernelKind::Nngp, layer.sigma, layer.bias) {
            _ if self.settings.is_plain() && self.depth == 1 => self.plan.pair.summand_class(self.phi),
            Ok(chain) if self.settings.is_plain() => chain.tail_class(self.depth),
            _ if self.last_activation().is_some_and(|last| last.growth().is_bounded()) => TailClass::Bounded,
            _ => TailClass::Unknown,
        }
    }

    /// With all that it is of.
    fn described(&self, result: TailResult) -> TailResult {
        let (Settings { layer, spec, width, .. }, class) = (self.settings, self.tail_class());
        let trials: u64 = self.cell.networks.iter().sum();
        TailResult {
            activation: self.phi.to_string(),
            network: Some(spec.text(self.phi, self.depth)),
            label: spec.label.clone(),
            depth: (spec.has_depth() || spec.network.is_none()).then_some(self.depth),
            width: Some(*width),
            trials: Some(trials),
            samples: trials * self.channel.neurons,
            kernel_exact: self.channel.kernel,
            limit_size: known(self.channel.size).filter(|_| self.channel.overflow.is_none()),
            slope_limit: known(class.order()),
            tail_class: class.name(),
            method: "independent networks",
            functions: "own",
            rho: layer.rho,
            sigma: layer.sigma,
            bias: layer.bias,
            ..result
        }
    }
}
