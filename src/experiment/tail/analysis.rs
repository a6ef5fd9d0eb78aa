//! From one activation's counts to its curve, slope and kernel estimate.

use std::f64::consts::LN_10;

use super::curve::Curve;
use super::plan::{Channel, TailPlan};
use super::settings::{Settings, View};
use crate::compute::tail::{StratumTally, TailTally};
use crate::experiment::audit::Audit;
use crate::experiment::curve::{FEWEST_HITS, PAPER_WINDOW, Point, counted_rounding, rounding_of};
use crate::experiment::point_masses::PointMasses;
use crate::experiment::rounding::Rounding;
use crate::experiment::slope::{Counts, Threshold, ln_window};
use crate::math::special::ln_sum;
use crate::message::{Message, message};
use crate::model::Activation;
use crate::model::growth::TailClass;
use crate::report::known;
use crate::report::summary::Moment;
use crate::results::TailResult;
use crate::rng::draws::WeightLaw;
use crate::stats::histogram::at_or_above;
use crate::stats::survival::{Estimate, Stratum, estimate, fit_slope, ln_interval};
use crate::theory::law::{ACCURACY, Law};
use crate::theory::skewness::SummandShape;
use crate::watch::Phase;

/// A stratified estimate that rests on fewer equally weighted hits than this is left out.
const FEWEST_EFFECTIVE_HITS: f64 = 25.0;

pub struct Analysis<'a> {
    settings: &'a Settings,
    plan: &'a TailPlan,
    phi: &'a Activation,
    channel: &'a Channel,
    /// The strata that have samples, each with its cell.
    cells: Vec<&'a StratumTally>,
    strata: Vec<Stratum>,
    /// ln of the probability of the strata that have none.
    ln_unsampled: f64,
    estimates: Vec<Estimate>,
    rounding: Rounding,
    audit: Audit,
    warnings: Vec<Message>,
}

/// The counts, with the exact law for as long as there is time for it.
struct WithLaw<'a> {
    analysis: &'a Analysis<'a>,
    law: Option<Law<'a>>,
    phase: &'a Phase<'a>,
}

impl Counts for WithLaw<'_> {
    fn ln_p(&self, bin: usize) -> f64 {
        self.analysis.estimates[bin].ln_p
    }

    fn is_solid(&self, bin: usize) -> bool {
        self.analysis.estimates[bin].effective_hits >= FEWEST_HITS
    }

    fn sampled_slope(&self, thresholds: &[Threshold]) -> Option<(f64, f64)> {
        fit_slope(&self.analysis.strata, thresholds)
    }

    fn point(&self, threshold: Threshold) -> Point {
        self.analysis.point(threshold, self.phase.if_time(|| self.law.as_ref()).flatten())
    }
}

impl<'a> Analysis<'a> {
    pub fn new(settings: &'a Settings, plan: &'a TailPlan, tally: &'a TailTally, at: usize) -> Self {
        let (mut cells, mut strata, mut unsampled) = (Vec::new(), Vec::new(), Vec::new());
        for stratum in 0..plan.strata {
            let ln_weight = plan.ln_weight(stratum);
            match tally.get(stratum).and_then(|cells| cells.get(at)) {
                Some(cell) => {
                    cells.push(cell);
                    strata.push(Stratum { ln_weight, samples: cell.moments.count, hits: at_or_above(&cell.counts) });
                }
                None => unsampled.push(ln_weight),
            }
        }
        let estimates = (0..plan.bin_count).map(|bin| estimate(&strata, bin)).collect();
        let (phi, channel) = (&settings.activations[at], &plan.channels[at]);
        let (reach, built_ins) = (TailPlan::reach(settings, plan.strata), cells.iter().any(|cell| cell.built_in > 0));
        Self {
            rounding: Rounding::new(phi, plan.pair, channel.kernel, reach, built_ins),
            audit: Audit::default(),
            settings,
            plan,
            phi,
            channel,
            cells,
            strata,
            ln_unsampled: ln_sum(&unsampled),
            estimates,
            warnings: Vec::new(),
        }
    }

    fn warn(&mut self, warning: &str) {
        self.warnings.push(message!("{}: {warning}", self.phi));
    }

    fn ln_p(&self, threshold: &Threshold) -> f64 {
        self.estimates[threshold.0].ln_p
    }

    /// With its warnings.
    pub fn result(mut self, view: &View, phase: &Phase<'_>) -> (TailResult, Vec<Message>) {
        let kernel = self.kernel_estimate().unwrap_or_default();
        let (curve, class) = (self.curve(view, phase), self.tail_class());
        let result = TailResult {
            activation: self.phi.to_string(),
            samples: self.strata.iter().map(|stratum| stratum.samples).sum(),
            kernel_exact: self.channel.kernel,
            kernel_estimate: kernel.value,
            kernel_se: kernel.se,
            kernel_estimate_low: kernel.low,
            kernel_rounding: known(self.rounding.of_mean),
            kernel_shift: known(kernel.value.map(|estimate| estimate - self.channel.kernel)),
            slope_limit: known(class.order()),
            tail_class: class.name(),
            exact_is_comparison: !self.settings.layer.is_gaussian(),
            method: if self.plan.strata > 1 { "radial strata" } else { "plain sampling" },
            functions: self.functions(),
            rho: self.settings.layer.rho,
            sigma: self.settings.layer.sigma,
            bias: self.settings.layer.bias,
            ..curve.into_result(&mut self.audit, |_| None)
        };
        self.warnings.extend(self.audit.warnings().map(|warning| message!("{}: {warning}", self.phi)));
        (result, self.warnings)
    }

    fn curve(&mut self, view: &View, phase: &Phase<'_>) -> Curve {
        let usable = self.usable_thresholds();
        let deepest = usable.last().map_or(0.0, |last| self.ln_p(last));
        let window =
            view.window.or((self.plan.strata == 1).then_some(PAPER_WINDOW)).map_or([deepest / 3.0, deepest], ln_window);
        let law = Law::of_summand(self.phi, self.plan.pair);
        let has_law = law.is_some();
        let curve = Curve::new(&WithLaw { analysis: self, law, phase }, &usable, window, self.channel.kernel.abs());

        let (samples, needed) =
            (self.strata.first().map_or(0, |stratum| stratum.samples), FEWEST_HITS / window[1].exp());
        if self.channel.variance == 0.0 {
            self.warn("the summand is constant, so it has no tail and no slope");
        } else if let Some(warning) =
            curve.shortfall((self.plan.strata == 1 && (samples as f64) < needed).then_some(needed))
        {
            self.warn(&warning);
        }
        let failed = curve.points.iter().filter(|point| point.exact.is_none()).count();
        if !has_law {
            self.warn("there is no exact law, because at this scale it oscillates too fast or overflows f64");
        } else if failed > 0 && !phase.was_cut_short() {
            self.warn(&format!("the exact law's quadrature failed at {failed} thresholds, which have no exact value"));
        }
        self.audit.curve(&curve.points, self.settings.layer.is_gaussian());
        curve
    }

    fn point(&self, (bin, t): Threshold, law: Option<&Law<'_>>) -> Point {
        let (Channel { kernel, centring, bins, .. }, rounding_error) =
            (self.channel.clone(), self.rounding.of_threshold(t));
        let exact = law.map(|law| law.ln_survival(kernel, t)).filter(|ln_p| !ln_p.is_nan());
        // The law's slope is the better one, as beside a pile the curve bends within a bin.
        let rounding = match law.zip(exact).filter(|(_, exact)| self.settings.layer.is_gaussian() && exact.is_finite())
        {
            Some((law, exact)) => {
                rounding_of(|at| if at == t { exact } else { law.ln_survival(kernel, at) }, t, rounding_error, 1e-5 * t)
            }
            None => {
                let ln_p_at = |bin: usize| self.estimates.get(bin).map_or(f64::NAN, |estimate| estimate.ln_p);
                counted_rounding(ln_p_at, (bin, t), rounding_error, bins.threshold(bin + 1) * centring.unit() - t)
            }
        };
        let (Estimate { hits, ln_p, .. }, interval) = (self.estimates[bin], ln_interval(&self.strata, bin));
        let samples = (self.plan.strata == 1).then(|| self.strata[0].samples);
        Point { t, count: hits, samples, ln_p, interval, rounding, exact: exact.map(|exact| (exact, ACCURACY)) }
    }

    /// The class under the weights' own law, which for a finite dimension decides the limit.
    fn tail_class(&self) -> TailClass {
        match (self.settings.layer.weights, self.plan.pair.summand_class(self.phi)) {
            _ if self.channel.variance == 0.0 => TailClass::Bounded,
            (WeightLaw::Rademacher | WeightLaw::Uniform, _) => TailClass::Bounded,
            (WeightLaw::Laplace, TailClass::Weibull(order)) => TailClass::Weibull(order / 2.0),
            (_, class) => class,
        }
    }

    fn kernel_estimate(&mut self) -> Option<Moment> {
        if self.ln_unsampled > -100.0 {
            return None;
        }
        let Channel { kernel, variance, centring, .. } = *self.channel;
        let weighted = || self.strata.iter().map(|stratum| stratum.ln_weight.exp()).zip(&self.cells);
        let mean: f64 = weighted().map(|(weight, cell)| weight * cell.moments.mean().unwrap_or(0.0)).sum();
        let sampled: Option<f64> = weighted().map(|(weight, cell)| Some((weight * cell.moments.se()?).powi(2))).sum();
        let sampled = sampled.map(|variance| variance.sqrt() * centring.unit());
        let exact = (variance / self.strata[0].samples as f64).sqrt();
        let has_exact_error = self.plan.has_exact_error(self.settings);
        let (seen, estimate) = (if has_exact_error { self.binned_se() } else { sampled }, centring.mean(mean));
        let Some(widening) = self.widening() else {
            self.warn("a few rare samples account for most of the mean, and this run is too small to estimate it");
            // The rare ones have the sign of K.
            let low = seen.map(|se| estimate - 2.0 * se - self.rounding.of_mean).filter(|_| kernel >= 0.0);
            return Some(Moment::instead(None, low));
        };
        let se = if has_exact_error { Some(exact) } else { sampled.map(|se| widening * se) };
        let rough =
            kernel.abs() > 1e-9 * variance.sqrt() && se.is_some_and(|se| se > 0.2 * estimate.abs().max(kernel.abs()));
        if rough {
            self.warn("the kernel estimate means little: its error is over a fifth of K, so draw more samples");
        }
        // A constant summand's error is all rounding, and it has a warning of its own.
        let rounding = self.rounding.of_mean;
        let se = if variance > 0.0 { self.audit.error("K", se, rounding) } else { se.map(|se| se.hypot(rounding)) };
        if has_exact_error {
            self.audit.compare((estimate - kernel) / se.unwrap_or(f64::NAN), || "the estimate of K".into());
        }
        Some(Moment::estimated(Some(estimate), se))
    }

    /// The factor that makes the mean's standard error hold, or `None` if none does. An exact error and strata need none.
    fn widening(&self) -> Option<f64> {
        let (layer, samples) = (&self.settings.layer, self.strata[0].samples);
        if layer.is_gaussian() {
            return self.channel.variance.is_finite().then_some(1.0);
        }
        let [needs, _] = SummandShape::new(self.phi, self.plan.pair, layer.has_laplace_tails()).needs(1, samples);
        needs.factor(samples)
    }

    /// The most that a plain run's own standard error could be, from its histogram.
    fn binned_se(&self) -> Option<f64> {
        let (Channel { centring, bins, .. }, cell) = (self.channel, self.cells.first()?);
        let below = cell.moments.count - cell.counts.iter().sum::<u64>();
        let counts = [below].into_iter().chain(cell.counts.iter().copied()).enumerate().filter(|&(_, count)| count > 0);
        let squares: f64 = counts.map(|(edge, count)| count as f64 * bins.edge(edge).powi(2)).sum();
        (cell.moments.count > 1).then(|| squares.sqrt() / cell.moments.count as f64 * centring.unit())
    }

    /// Whose logarithm, sine and cosine made the normals.
    fn functions(&self) -> &'static str {
        let [built_in, all] = self
            .cells
            .iter()
            .fold([0; 2], |[built_in, all], cell| [built_in + cell.built_in, all + cell.moments.count]);
        match built_in {
            0 => "own",
            _ if built_in == all => "built-in",
            _ => "both",
        }
    }

    /// The edges that can be reported, up to the first at or beyond `down_to`.
    fn usable_thresholds(&mut self) -> Vec<Threshold> {
        let Channel { kernel, centring, bins, variance } = *self.channel;
        let point_masses = PointMasses::new(self.phi, kernel);
        let fewest = if self.plan.strata > 1 { FEWEST_EFFECTIVE_HITS } else { 1.0 };
        let trusted = |&(bin, t): &Threshold| {
            let Estimate { effective_hits, ln_p, .. } = self.estimates[bin];
            point_masses.resolves(t) && effective_hits >= fewest && ln_p > self.ln_unsampled + 7.0
        };
        let mut usable: Vec<Threshold> =
            (0..self.plan.bin_count).map(|bin| (bin, bins.threshold(bin) * centring.unit())).filter(trusted).collect();
        let Some(down_to) = self.settings.down_to.filter(|_| variance > 0.0) else { return usable };
        match usable.iter().position(|threshold| self.ln_p(threshold) <= down_to.ln()) {
            Some(last) => usable.truncate(last + 1),
            None => {
                let reached = usable
                    .last()
                    .map_or("has no point".into(), |last| format!("stops at 1e{:.0}", self.ln_p(last) / LN_10));
                let bounded = self.tail_class() == TailClass::Bounded;
                let cause = if bounded {
                    "the summand is bounded and has reached its end"
                } else {
                    "beyond that the estimate would rest on too few samples; draw more"
                };
                self.warn(&format!("the curve {reached}: {cause}"));
            }
        }
        usable
    }
}
