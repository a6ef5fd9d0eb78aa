//! From one channel's tally at one width to its result, and what a reader of it must be told.

use super::channel::Channel;
use super::curves::Curves;
use super::entry_law::EntryLaw;
use super::moments::{CellNeeds, Deviations, Exact};
use super::output;
use super::plan::WidthPlan;
use super::rounding_error::RoundingError;
use super::settings::Settings;
use crate::compute::width::tally::DeviationTally;
use crate::experiment::audit::Audit;
use crate::experiment::curve::Point;
use crate::message::{Message, message};
use crate::model::Stat;
use crate::report::{brief, known};
use crate::results::{EntryShift, WidthResult};
use crate::setting::DOWN_TO;

pub struct Measurement<'a> {
    pub settings: &'a Settings,
    pub plan: &'a WidthPlan,
    /// The channel's number.
    pub at: usize,
    pub channel: &'a Channel,
    pub rounding_error: RoundingError,
    pub width: usize,
    pub cell: &'a DeviationTally,
    pub curves: Curves<'a>,
    pub law: Option<EntryLaw<'a>>,
    pub down_to: Option<f64>,
    pub needs: CellNeeds,
}

impl Measurement<'_> {
    /// With its warnings. The bounds and the rate need all the widths, and come later.
    pub fn result(&self) -> (WidthResult, Vec<Message>) {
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

    /// Var Q / K² at one point, where it is known.
    fn relative_variance(&self) -> Option<f64> {
        let ((phi, depth), Channel { kernel, variance, deep, .. }) = (self.settings.channels()[self.at], self.channel);
        match deep {
            Some(_) => self.settings.product_neuron(phi)?.variance(self.width, depth),
            None => Some(variance / (self.width as f64 * kernel.powi(2))),
        }
    }

    /// Whether E Q = K at the plan's pair, or with `on_diagonal` at any one point. A layer of degree 1 keeps a variance's mean.
    fn is_unbiased(&self, on_diagonal: bool) -> bool {
        let (phi, depth) = self.settings.channels()[self.at];
        let is_linear =
            phi.homogeneous().is_some_and(|form| form.degree == 1.0 && (on_diagonal || form.left == -form.right));
        let is_plain = self.settings.layer.is_gaussian() && self.settings.spec.network.is_none();
        is_plain && (depth == 1 || (is_linear && !self.settings.spec.is_tangent()))
    }

    fn exact_rms(&self) -> Option<f64> {
        if self.settings.stat == Stat::Output {
            let is_exact = self.channel.deep.is_none() || self.is_unbiased(true);
            return is_exact.then(|| self.settings.measure().output_variances(self.channel.kernel)[0].sqrt());
        }
        if self.channel.deep.is_some() {
            self.plan.product_neuron(self.settings, self.settings.channels()[self.at].0)?;
            return Some(self.channel.kernel * self.relative_variance()?.sqrt());
        }
        self.channel.mean_square.map(|mean_square| (mean_square / self.width as f64).sqrt())
    }

    fn exact_mean(&self) -> Option<f64> {
        let neuron = self.plan.product_neuron(self.settings, self.settings.channels()[self.at].0)?;
        self.law.as_ref().filter(|_| neuron.is_unbiased())?.mean_size()
    }

    fn sampled(&self, points: &[Point], audit: &mut Audit) -> WidthResult {
        let Self { settings, channel, cell, width, needs, .. } = *self;
        let rounding = self.rounding_error.of_size(width, cell.squares.mean().unwrap_or(0.0).sqrt() * channel.unit);
        let (rms_exact, is_gaussian) = (known(self.exact_rms()), settings.layer.is_gaussian());
        let is_unbiased = self.is_unbiased(self.plan.pair.rho == 1.0);
        let exact = Exact { is_unbiased, mean: &|| self.exact_mean(), rms: rms_exact.filter(|_| is_gaussian) };
        let deviations = Deviations { cell, needs, exact, unit: channel.unit, rounding };
        let (mean, rms) = (deviations.mean(audit), deviations.rms(audit));
        let entry = (settings.stat == Stat::Entry).then(|| {
            let (shift, spread) = (deviations.shift(channel.kernel), deviations.spread());
            EntryShift {
                kernel_exact: channel.kernel,
                shift: shift.value,
                shift_se: shift.se,
                shift_low: shift.low,
                spread: spread.value,
                spread_se: spread.se,
                spread_low: spread.low,
            }
        });
        let outputs = output::Known {
            needs,
            spread: self.relative_variance(),
            is_unbiased: [self.is_unbiased(false), self.is_unbiased(true)],
            rounding: self.rounding_error.relative(),
        };
        let (quantiles, slope) = (self.curves.quantiles(), self.curves.slope(self.law.as_ref()));
        WidthResult {
            trials: cell.sizes.count,
            mean: mean.value,
            mean_se: mean.se,
            mean_low: mean.low,
            rms: rms.value,
            rms_se: rms.se,
            rms_low: rms.low,
            rounding: known(rounding),
            rms_exact,
            quantile_99: quantiles.iter().find(|quantile| quantile.level == 0.99).map(|quantile| quantile.value),
            quantiles,
            slope: slope.value,
            slope_se: slope.se(),
            slope_exact: slope.exact,
            curve: points.iter().map(Point::reported).collect(),
            entry,
            output: output::shape(settings, channel, &cell.output, outputs),
            ..WidthResult::blank(settings, self.plan, self.at, width)
        }
    }

    fn here(&self, warning: impl std::fmt::Display) -> Message {
        message!("{}, N = {}: {warning}", self.settings.name(self.at), self.width)
    }

    fn is_constant(&self) -> bool {
        self.channel.variance == 0.0 && self.settings.stat == Stat::Entry
    }

    fn warnings(&self, result: &WidthResult, points: &[Point], mut audit: Audit) -> Vec<Message> {
        let scale = self.channel.scale(self.settings);
        let (resolved, unresolved): (Vec<f64>, Vec<f64>) =
            self.settings.at.iter().partition(|&&t| self.curves.resolves(t * scale));
        let cause = "it is below f32's rounding, or deviations pile up on it, as they do at |K|; move it by 0.1%";
        let mut warnings: Vec<Message> =
            unresolved.iter().map(|t| self.here(message!("t = {t} is left out: {cause}"))).collect();
        warnings.extend(self.about_variance().map(|warning| message!("{}: {warning}", self.settings.name(self.at))));

        let slack = self.rounding_error.slack().at(self.width);
        for t in resolved.into_iter().filter(|&t| slack > 0.0 && self.curves.has_atom_at(t * scale)) {
            let counted = format!("those within {} below t count as reaching it", brief(slack / scale));
            warnings.push(
                self.here(message!("many networks have exactly the same deviation, at or next to t = {t}; {counted}")),
            );
        }
        let unknown = points.iter().filter(|point| point.exact.is_none() && point.count >= 10).count();
        if self.law.is_some() && unknown > 0 && self.down_to.is_none() {
            let failure =
                message!("{unknown} thresholds have no exact value, because it cannot be computed to 1% there");
            warnings.push(self.here(failure));
        }

        let is_gaussian = self.settings.layer.is_gaussian();
        audit.curve(points, is_gaussian);
        // Only with ample trials is the RMS normal out to where the audit looks.
        if let (Some(rms), Some(exact), Some(se)) = (result.rms, self.exact_rms(), result.rms_se)
            && is_gaussian
            && se > 0.0
            && result.trials as f64 >= 10.0 * self.needs.rms.plain
        {
            audit.compare((rms - exact) / se, || "the RMS".into());
        }
        warnings.extend(audit.warnings().filter(|_| !self.is_constant()).map(|warning| self.here(warning)));
        warnings
    }

    fn about_variance(&self) -> Option<&'static str> {
        if self.is_constant() {
            Some("the summand is constant, so there is no deviation")
        } else {
            (self.channel.deep.is_none() && self.channel.variance.is_infinite())
                .then_some("the summand's variance is infinite or beyond f64, so there is no exact law, and moments get only lower bounds")
        }
    }

    /// Puts the convolved curve in the counted one's place, with a warning if it falls short.
    fn convolve(&self, result: &mut WidthResult, law: &EntryLaw<'_>, down_to: f64) -> Option<Message> {
        let (curve, whole) = self.curves.convolved(law, down_to);
        let deepest = curve.iter().filter_map(|point| point.log10_p).fold(0.0, f64::min);
        (result.method, result.sampled_curve) = ("convolution", Some(std::mem::replace(&mut result.curve, curve)));
        let cause = message!("the summand ends, they lie beyond {DOWN_TO}, or the convolution's error is over 10%");
        (!whole || (self.settings.at.is_empty() && deepest > down_to.log10())).then(|| {
            self.here(message!("the curve reaches 1e{}, with points left out where {cause}", brief(deepest.round())))
        })
    }
}
