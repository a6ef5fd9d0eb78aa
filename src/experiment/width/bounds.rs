//! Which of the concentration paper's bounds applies to a run, with its constant.

use std::f64::consts::LN_10;

use super::plan::WidthPlan;
use super::settings::Settings;
use crate::compute::statistic::Scope;
use crate::math::{geomspace, largest, linspace};
use crate::model::expr::Homogeneous;
use crate::model::{Activation, Stat};
use crate::report::{brief, known, or_nan};
use crate::results::{BoundPoint, BoundSource, CurvePoint, PointBounds, WidthResult};
use crate::theory::bounds::{Bound, Exponent, HOEFFDING_CONSTANT, PAPER_CONSTANT, Union};
use crate::theory::law::Law;
use crate::theory::orlicz;
use crate::watch::Phase;

#[derive(Default)]
pub struct Bounds {
    /// As proved for a bounded activation; otherwise with the constant that the curves allow.
    pub paper: Option<Bound>,
    pub hoeffding: Option<Bound>,
    source: &'static str,
}

/// The heading for a column of these results' bounds.
pub fn heading(sources: impl Iterator<Item = BoundSource> + Clone) -> &'static str {
    let any = |fitted: bool| sources.clone().any(|source| source.bound_is_measured == Some(fitted));
    match (any(true), any(false)) {
        (false, _) => "theorem's bound",
        (true, false) => "fitted bound",
        (true, true) => "bound (fitted if unbounded)",
    }
}

impl Bounds {
    /// `curves` holds each width with its points.
    pub fn new(
        settings: &Settings,
        plan: &WidthPlan,
        phi: &Activation,
        curves: &[(usize, &[CurvePoint])],
        phase: &Phase<'_>,
    ) -> Self {
        let points = settings.layer.rows as f64;
        let union = match settings.stat.scope() {
            Scope::Matrix(norm) => Union { entries: points * points, stretch: points.powi(norm.traits().growth) },
            Scope::Entry | Scope::Output => Union { entries: 1.0, stretch: 1.0 },
        };
        let [theorem, corollary] = match (phi.formula(), phi.homogeneous()) {
            ("erf", _) => ["Theorem 4", "Corollary 5"],
            _ if phi.growth().is_bounded() => ["Theorem 8", "Corollary 9"],
            (_, Some(Homogeneous { degree: 1.0, left: 0.0, .. })) => ["Theorem 12", "Corollary 13"],
            (name, Some(_)) if name.starts_with("x^") => ["Theorem 31", "Corollary 32"],
            _ => ["Theorem 1", "Theorem 1 with a union bound"],
        };
        let source = if settings.stat == Stat::Entry { theorem } else { corollary };
        // The theorems centre Q on its own mean, which for other weights is not K, and are for one layer.
        if settings.stat == Stat::Output || !settings.layer.is_gaussian() || !settings.spec.is_one_layer() {
            return Self::default();
        }
        if phi.growth().is_bounded() {
            let line = linspace(0.0, 20.0, 20_001).chain(geomspace(20.0, 1e15, 200));
            let size = largest(line.flat_map(|x| [x, -x]).map(|x| phi.eval(x).powi(2)));
            let bound =
                |constant| (size > 0.0).then_some(Bound { exponent: Exponent::Bounded { size }, constant, union });
            return Self { paper: bound(PAPER_CONSTANT), hoeffding: bound(HOEFFDING_CONSTANT), source };
        }
        let measured = || {
            let alpha = plan.pair.summand_class(phi).order()?.min(2.0);
            let norm = orlicz::norm(&Law::of_summand(phi, plan.pair)?, 0.0, alpha, phase).filter(|&norm| norm > 0.0)?;
            let points = curves.iter().flat_map(|&(width, curve)| curve.iter().map(move |point| (width, point)));
            let observed = points.filter_map(|(width, point)| {
                // A point with few trials behind it would set the constant by chance, so only its lower limit counts.
                let (low, high) = (point.log10_p_low?, or_nan(point.log10_p_high));
                let log10_p = if high - low < 0.6 { or_nan(point.log10_p) } else { low };
                Some((width as f64, point.t, LN_10 * log10_p))
            });
            Bound::measured(Exponent::SubWeibull { alpha, norm }, union, observed)
        };
        Self { paper: measured(), hoeffding: None, source }
    }

    pub fn source(&self) -> BoundSource {
        let weibull = self.paper.and_then(|bound| match bound.exponent {
            Exponent::SubWeibull { alpha, norm } => Some((alpha, norm)),
            Exponent::Bounded { .. } => None,
        });
        BoundSource {
            bound: self.paper.map(|_| self.source),
            bound_constant: known(self.paper.map(|bound| bound.constant)),
            bound_is_measured: self.paper.map(|_| weibull.is_some()),
            summand_tail_order: weibull.map(|(alpha, _)| alpha),
            summand_orlicz_norm: weibull.map(|(_, norm)| norm),
        }
    }

    /// A number from the paper's bound, and the same from Hoeffding's.
    pub fn both(&self, number: impl Fn(Bound) -> f64) -> [Option<f64>; 2] {
        [self.paper, self.hoeffding].map(|bound| known(bound.map(&number)))
    }

    pub fn add_to(&self, result: &mut WidthResult) {
        let width = result.width as f64;
        result.bound = self.source();
        [result.bound_99, result.hoeffding_99] = self.both(|bound| bound.threshold_for(width, 0.01));
        for point in &mut result.curve {
            let [log10_bound, log10_hoeffding] = self.both(|bound| bound.ln_p(width, point.t) / LN_10);
            point.bounds = Some(PointBounds { log10_bound, log10_hoeffding });
        }
        // A loose bound says nothing at the measured thresholds, so it also gets a curve of its own.
        let deepest = result.curve.iter().filter_map(|point| point.log10_p).fold(-1.0, f64::min).max(-305.0);
        let at_level = |log10_p: f64| {
            let [t, t_hoeffding] = self.both(|bound| bound.threshold_for(width, 10f64.powf(log10_p)));
            BoundPoint { log10_p, t, t_hoeffding }
        };
        let shares = linspace(0.0, 1.0, 30).filter(|_| self.paper.is_some());
        result.bound_curve = shares.map(|share| at_level(deepest * share * share)).collect();
    }

    /// A line for under the table.
    pub fn note(&self, phi: &Activation) -> Option<String> {
        let (bound, source) = (self.paper?, self.source);
        Some(match bound.exponent {
            Exponent::Bounded { .. } => format!(
                "{phi}: the bound is {source} of Ganguly et al. Hoeffding's bound is tighter, with 4 times the exponent."
            ),
            Exponent::SubWeibull { alpha, norm } => format!(
                "{phi}: the bound is {source} of Ganguly et al., with order {} and Orlicz norm {}. They give no constant, so {} is measured, not proved.",
                brief(alpha),
                brief(norm),
                brief(bound.constant)
            ),
        })
    }
}
