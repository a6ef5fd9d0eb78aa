//! From one activation's tally at one width to its result, and what a reader of it must be told.

use super::blur::Blur;
use super::curves::Curves;
use super::entry_law::EntryLaw;
use super::job::Cell;
use super::output;
use super::plan::Channel;
use super::results::{EntryShift, WidthResult};
use super::settings::{Settings, Stat};
use crate::experiment::audit::Audit;
use crate::experiment::curve::Point;
use crate::model::activation::Activation;
use crate::report::{brief, known};
use crate::stats::moments::Moments;

/// A sampled RMS below this share of the exact one has missed the rare large deviations.
const LEAST_RMS_SHARE: f64 = 0.7;

pub struct Measurement<'a> {
    pub settings: &'a Settings,
    pub phi: &'a Activation,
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

    fn exact_rms(&self) -> Option<f64> {
        self.channel.mean_square.map(|mean_square| (mean_square / self.width as f64).sqrt())
    }

    fn sampled(&self, points: &[Point], audit: &mut Audit) -> WidthResult {
        let Self { settings, channel, cell, width, .. } = *self;
        let rms = cell.squares.mean().map(f64::sqrt);
        let rms_se = cell.squares.se().zip(rms).map(|(se, rms)| if se == 0.0 { 0.0 } else { se / (2.0 * rms) });
        let rounding = self.blur.of_size(width, self.scaled(rms).unwrap_or(0.0));
        let signed = Moments { sum: cell.shift, ..cell.sizes };
        let entry = (settings.stat == Stat::Entry).then(|| EntryShift {
            kernel_exact: channel.kernel,
            shift: known(self.scaled(signed.mean())),
            shift_se: known(self.scaled(signed.se()).map(|se| se.hypot(rounding))),
        });
        let output = output::shape(settings, channel, &cell.output, width as f64, self.blur.relative());
        let rms_exact =
            if output.is_some() { Some(output::variances(settings, channel)[0].sqrt()) } else { self.exact_rms() };
        let quantiles = self.curves.quantiles();
        WidthResult {
            activation: self.phi.to_string(),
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
            ..WidthResult::default()
        }
    }

    fn here(&self, warning: &str) -> String {
        format!("{}, N = {}: {warning}", self.phi, self.width)
    }

    fn is_constant(&self) -> bool {
        self.channel.variance == 0.0 && self.settings.stat == Stat::Entry
    }

    fn warnings(&self, result: &WidthResult, points: &[Point], mut audit: Audit) -> Vec<String> {
        let (resolved, unresolved): (Vec<f64>, Vec<f64>) =
            self.settings.at.iter().partition(|&&t| self.curves.resolves(t));
        let cause = "it is below f32's rounding, or deviations pile up on it, as they do at |K|; move it by 0.1%";
        let mut warnings: Vec<String> =
            unresolved.iter().map(|t| self.here(&format!("t = {t} is left out: {cause}"))).collect();
        warnings.extend(self.about_variance(result).map(|warning| format!("{}: {warning}", self.phi)));

        let slack = self.blur.slack(self.width);
        for t in resolved.into_iter().filter(|&t| slack > 0.0 && self.curves.has_atom_at(t)) {
            let counted = format!("those within {} below t count as reaching it", brief(slack));
            warnings.push(self.here(&format!("many layers have one deviation at or next to t = {t}; {counted}")));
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
            && rms >= LEAST_RMS_SHARE * exact
        {
            audit.compare((rms - exact) / se, || "the RMS".into());
        }
        warnings.extend(audit.warnings().filter(|_| !self.is_constant()).map(|warning| self.here(&warning)));
        warnings
    }

    fn about_variance(&self, result: &WidthResult) -> Option<&'static str> {
        let too_small = result.rms.zip(self.exact_rms()).is_some_and(|(rms, exact)| rms < LEAST_RMS_SHARE * exact);
        if self.is_constant() {
            Some("the summand is constant, so there is no deviation")
        } else if !self.settings.layer.is_gaussian() {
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
