//! From one channel's tally at one width to its result, and what a reader of it must be told.

use super::blur::Blur;
use super::curves::Curves;
use super::entry_law::EntryLaw;
use super::job::Cell;
use super::output;
use super::plan::{Channel, Plan};
use super::results::{EntryShift, Setup, WidthResult};
use super::settings::{Settings, Stat};
use crate::experiment::audit::Audit;
use crate::experiment::curve::Point;
use crate::experiment::hidden::unresolved_warning;
use crate::math::{largest, linspace};
use crate::model::network::KernelKind;
use crate::report::{brief, known, or_nan};
use crate::stats::moments::Moments;

/// A sampled RMS below this share of the exact one has missed the rare large deviations.
const LEAST_RMS_SHARE: f64 = 0.7;

pub const DOMINATED: &str = "in layers this narrow for their depth, rare networks can carry the means, which then come out too small with their errors; the curve and quantiles hold";

pub struct Measurement<'a> {
    pub settings: &'a Settings,
    pub plan: &'a Plan,
    /// The channel's number.
    pub at: usize,
    pub channel: &'a Channel,
    pub blur: Blur,
    pub width: usize,
    pub cell: &'a Cell,
    pub curves: Curves<'a>,
    pub law: Option<EntryLaw<'a>>,
    pub down_to: Option<f64>,
}

impl Measurement<'_> {
    /// With its warnings. The bounds and the rate need all the widths, and come later.
    pub fn result(&self) -> (WidthResult, Vec<String>) {
        let (mut audit, points) = (Audit::default(), self.curves.counted(self.law.as_ref()));
        let mut result = self.sampled(&points, &mut audit);
        let mut warnings = self.warnings(&result, &points, audit);
        if let (Some(law), Some(down_to)) = (&self.law, self.down_to) {
            warnings.extend(self.convolve(&mut result, law, down_to));
        }
        if let Some(last) = result.curve.last() {
            (result.last_t, result.last_log10_p) = (Some(last.t), last.log10_p);
        }
        (result, warnings)
    }

    /// From the tally's unit to the kernel's.
    fn scaled(&self, value: Option<f64>) -> Option<f64> {
        Some(value? * self.channel.unit)
    }

    /// Var Q / K² at one point, where it is known.
    fn relative_variance(&self) -> Option<f64> {
        let ((phi, depth), Channel { kernel, variance, deep, .. }) = (self.settings.channels()[self.at], self.channel);
        match deep {
            Some(_) => self.settings.product_neuron(phi)?.variance(self.width, depth),
            None => Some(variance / (self.width as f64 * kernel.powi(2))),
        }
    }

    fn exact_rms(&self) -> Option<f64> {
        if self.channel.deep.is_some() {
            self.plan.product_neuron(self.settings, self.settings.channels()[self.at].0)?;
            return Some(self.channel.kernel * self.relative_variance()?.sqrt());
        }
        self.channel.mean_square.map(|mean_square| (mean_square / self.width as f64).sqrt())
    }

    /// With d = Q − K and its mean m, the variance's error is that of the mean of d² − 2md.
    fn entry(&self, rounding: f64) -> EntryShift {
        let signed = Moments { sum: self.cell.shift, ..self.cell.sizes };
        let spread = signed.se().map(|se| se * (signed.count as f64).sqrt());
        let of_variance = || Some(self.cell.squares.se()? + 2.0 * signed.mean()?.abs() * signed.se()?);
        let spread_se = spread.zip(of_variance()).map(|(spread, error)| (error / (2.0 * spread)).min(error.sqrt()));
        let with_rounding = |se: Option<f64>| known(self.scaled(se)?.hypot(rounding));
        EntryShift {
            kernel_exact: self.channel.kernel,
            shift: known(self.scaled(signed.mean())),
            shift_se: with_rounding(signed.se()),
            spread: known(self.scaled(spread)),
            spread_se: with_rounding(spread_se),
        }
    }

    fn sampled(&self, points: &[Point], audit: &mut Audit) -> WidthResult {
        let Self { settings, channel, cell, width, .. } = *self;
        let rms = cell.squares.mean().map(f64::sqrt);
        let rms_se = cell.squares.se().zip(rms).map(|(se, rms)| if se == 0.0 { 0.0 } else { se / (2.0 * rms) });
        let rounding = self.blur.of_size(width, self.scaled(rms).unwrap_or(0.0));
        let entry = (settings.stat == Stat::Entry).then(|| self.entry(rounding));
        let output = output::shape(settings, channel, &cell.output, self.relative_variance(), self.blur.relative());
        let rms_exact =
            if output.is_some() { Some(output::variances(settings, channel)[0].sqrt()) } else { self.exact_rms() };
        let quantiles = self.curves.quantiles();
        WidthResult {
            activation: settings.channels()[self.at].0.to_string(),
            width,
            trials: cell.sizes.count,
            stat: settings.stat,
            mean: known(self.scaled(cell.sizes.mean())),
            mean_se: known(audit.error("the mean", self.scaled(cell.sizes.se()), rounding)),
            rms: known(self.scaled(rms)),
            rms_se: known(audit.error("the RMS", self.scaled(rms_se), rounding)),
            rounding: known(rounding),
            rms_exact: known(rms_exact),
            quantile_99: quantiles.iter().find(|quantile| quantile.level == 0.99).map(|quantile| quantile.value),
            exact_is_comparison: !settings.layer.is_gaussian(),
            method: "plain sampling",
            quantiles,
            curve: points.iter().map(Point::reported).collect(),
            entry,
            output,
            setup: Setup::new(settings, self.plan, self.at),
            ..WidthResult::default()
        }
    }

    fn here(&self, warning: &str) -> String {
        format!("{}, N = {}: {warning}", self.settings.name(self.at), self.width)
    }

    fn is_constant(&self) -> bool {
        self.channel.variance == 0.0 && self.settings.stat == Stat::Entry
    }

    fn warnings(&self, result: &WidthResult, points: &[Point], mut audit: Audit) -> Vec<String> {
        let scale = self.channel.scale(self.settings);
        let (resolved, unresolved): (Vec<f64>, Vec<f64>) =
            self.settings.at.iter().partition(|&&t| self.curves.resolves(t * scale));
        let cause = "it is below f32's rounding, or deviations pile up on it, as they do at |K|; move it by 0.1%";
        let mut warnings: Vec<String> =
            unresolved.iter().map(|t| self.here(&format!("t = {t} is left out: {cause}"))).collect();
        warnings
            .extend(self.about_variance(result).map(|warning| format!("{}: {warning}", self.settings.name(self.at))));
        warnings.extend(self.is_dominated(result).then(|| self.here(DOMINATED)));
        warnings.extend(self.about_kurtosis(result));
        let unresolved = self.channel.deep.as_ref().map_or(0.0, |deep| deep.unresolved);
        warnings.extend(unresolved_warning(unresolved, self.entry_size(), self.width).map(|doubt| self.here(&doubt)));

        let slack = self.blur.slack(self.width);
        for t in resolved.into_iter().filter(|&t| slack > 0.0 && self.curves.has_atom_at(t * scale)) {
            let counted = format!("those within {} below t count as reaching it", brief(slack / scale));
            warnings.push(self.here(&format!("many networks have one deviation at or next to t = {t}; {counted}")));
        }
        let unknown = points.iter().filter(|point| point.exact.is_none() && point.count >= 10).count();
        if self.law.is_some() && unknown > 0 && self.down_to.is_none() {
            let failure =
                format!("the convolution is not good to 1% at {unknown} thresholds, which have no exact value");
            warnings.push(self.here(&failure));
        }

        let is_gaussian = self.settings.layer.is_gaussian();
        audit.curve(points, is_gaussian);
        // An RMS that is too small has its own warning, and few trials do not show their own error.
        if let (Some(rms), Some(exact), Some(se)) = (result.rms, self.exact_rms(), result.rms_se)
            && is_gaussian
            && result.trials >= 100
            && !self.is_dominated(result)
            && rms >= LEAST_RMS_SHARE * exact
        {
            audit.compare((rms - exact) / se, || "the RMS".into());
        }
        warnings.extend(audit.warnings().filter(|_| !self.is_constant()).map(|warning| self.here(&warning)));
        warnings
    }

    /// √(KᵢᵢKⱼⱼ) at the plan's pair.
    fn entry_size(&self) -> f64 {
        self.channel.size.filter(|_| self.settings.stat == Stat::Entry).unwrap_or(self.channel.kernel)
    }

    /// Whether the activation's own bound is so near that the kernel has no room for a heavy tail.
    fn is_capped(&self, setup: Setup) -> bool {
        let phi = self.settings.channels()[self.at].0;
        let cap = largest(linspace(-50.0, 50.0, 201).map(|x| phi.eval(x).powi(2)));
        phi.growth().is_bounded() && setup.kernel == KernelKind::Nngp && cap < 30.0 * self.entry_size()
    }

    /// Whether a deep network's moments rest on draws too rare to have been seen. Its kernel is roughly lognormal,
    /// with a variance of 5L/N in its logarithm for ReLU, so a mean square takes about exp(20 L/N) trials.
    fn is_dominated(&self, result: &WidthResult) -> bool {
        let (rms, depth) = (or_nan(result.rms), result.setup.depth);
        let is_narrow = 20.0 * (depth - 1) as f64 > self.width as f64 * (result.trials.max(100) as f64).ln();
        let is_noisy = result.trials >= 100 && self.cell.squares.se() > self.cell.squares.mean().map(|mean| 0.3 * mean);
        let is_short = rms < LEAST_RMS_SHARE * or_nan(self.exact_rms());
        self.channel.deep.is_some() && !self.is_capped(result.setup) && (is_narrow || is_noisy || is_short)
    }

    fn about_kurtosis(&self, result: &WidthResult) -> Option<String> {
        let needed = output::trials_for_kurtosis(result.output.as_ref().filter(|shape| shape.kurtosis.is_some())?);
        ((result.trials as f64) < needed).then(|| {
            let cause = "rare draws carry it, so it tends to come out too small with its error";
            self.here(&format!("the kurtosis needs {needed:.0e} trials or more: {cause}"))
        })
    }

    fn about_variance(&self, result: &WidthResult) -> Option<&'static str> {
        let too_small = result.rms.zip(self.exact_rms()).is_some_and(|(rms, exact)| rms < LEAST_RMS_SHARE * exact);
        if self.is_constant() {
            Some("the summand is constant, so there is no deviation")
        } else if !self.settings.layer.is_gaussian() || self.channel.deep.is_some() {
            None
        } else if self.channel.variance.is_infinite() {
            Some(
                "the summand's variance is infinite or beyond f64, so there is no exact law, and the RMS and standard errors mean nothing",
            )
        } else {
            too_small.then_some(
                "the sampled RMS and the errors are too small, because rare large deviations have not been drawn",
            )
        }
    }

    /// Puts the convolved curve in the counted one's place, with a warning if it falls short.
    fn convolve(&self, result: &mut WidthResult, law: &EntryLaw<'_>, down_to: f64) -> Option<String> {
        let (curve, whole) = self.curves.convolved(law, down_to);
        let deepest = curve.iter().filter_map(|point| point.log10_p).fold(0.0, f64::min);
        (result.method, result.sampled_curve) = ("convolution", Some(std::mem::replace(&mut result.curve, curve)));
        let cause = "the summand ends, they lie beyond --down-to, or the convolution's error is over 10%";
        (!whole || (self.settings.at.is_empty() && deepest > down_to.log10())).then(|| {
            self.here(&format!("the curve reaches 1e{}, with points left out where {cause}", brief(deepest.round())))
        })
    }
}
