//! Which of the paper's bounds applies to a run, with its constant.

use std::f64::consts::LN_10;

use serde_json::{Value, json};

use super::plan::Plan;
use super::{Settings, Stat};
use crate::math::{geomspace, largest, linspace};
use crate::model::activation::Activation;
use crate::model::expr::Homogeneous;
use crate::report::Record;
use crate::theory::bounds::{Bound, Exponent, HOEFFDING_CONSTANT, PAPER_CONSTANT, Union};
use crate::theory::law::Law;
use crate::theory::orlicz;

#[derive(Default)]
pub struct Bounds {
    /// As proved for a bounded activation; otherwise with the constant that the curves allow.
    pub paper: Option<Bound>,
    pub hoeffding: Option<Bound>,
    source: &'static str,
}

/// The heading for a column of these results' bounds.
pub fn heading(results: &[Value]) -> &'static str {
    let any = |fitted: bool| results.iter().any(|result| Record(result).flag("bound_is_measured") == Some(fitted));
    match (any(true), any(false)) {
        (false, _) => "paper's bound",
        (true, false) => "fitted bound",
        (true, true) => "bound (fitted if unbounded)",
    }
}

impl Bounds {
    /// `curves` holds each width with its points.
    pub fn new(settings: &Settings, plan: &Plan, phi: &Activation, curves: &[(usize, &[Value])]) -> Self {
        let points = if settings.stat == Stat::Entry { 1.0 } else { settings.layer.rows as f64 };
        let union = Union { entries: points * points, stretch: if settings.stat == Stat::Max { 1.0 } else { points } };
        let [theorem, corollary] = match (phi.name(), phi.homogeneous()) {
            ("erf", _) => ["Theorem 4", "Corollary 5"],
            _ if phi.growth().is_bounded() => ["Theorem 8", "Corollary 9"],
            (_, Some(Homogeneous { degree: 1.0, left: 0.0, .. })) => ["Theorem 12", "Corollary 13"],
            (name, Some(_)) if name.starts_with("x^") => ["Theorem 31", "Corollary 32"],
            _ => ["Theorem 1", "Theorem 1 with a union bound"],
        };
        let source = if settings.stat == Stat::Entry { theorem } else { corollary };
        // The theorems centre Q on its own mean, which for other weights is not K.
        if settings.stat == Stat::Output || !settings.layer.is_gaussian() {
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
            let norm = orlicz::norm(&Law::of_summand(phi, plan.pair)?, 0.0, alpha).filter(|&norm| norm > 0.0)?;
            let points =
                curves.iter().flat_map(|&(width, curve)| curve.iter().map(move |point| (width, Record(point))));
            let observed = points.filter_map(|(width, point)| {
                // A point with few trials behind it would set the constant by chance, so only its lower limit counts.
                let (low, high) = (point.number("log10_p_low")?, point.plotted("log10_p_high"));
                let log10_p = if high - low < 0.6 { point.plotted("log10_p") } else { low };
                Some((width as f64, point.plotted("t"), LN_10 * log10_p))
            });
            Bound::measured(Exponent::SubWeibull { alpha, norm }, union, observed)
        };
        Self { paper: measured(), hoeffding: None, source }
    }

    pub fn fields(&self) -> Value {
        let weibull = self.paper.and_then(|bound| match bound.exponent {
            Exponent::SubWeibull { alpha, norm } => Some((alpha, norm)),
            Exponent::Bounded { .. } => None,
        });
        json!({
            "bound": self.paper.map(|_| self.source),
            "bound_constant": self.paper.map(|bound| bound.constant),
            "bound_is_measured": self.paper.map(|_| weibull.is_some()),
            "summand_tail_order": weibull.map(|(alpha, _)| alpha),
            "summand_orlicz_norm": weibull.map(|(_, norm)| norm),
        })
    }

    /// A line for under the table.
    pub fn note(&self, phi: &Activation) -> Option<String> {
        let (bound, source, brief) = (self.paper?, self.source, crate::report::brief);
        Some(match bound.exponent {
            Exponent::Bounded { .. } => format!("{phi}: the bound is {source}; Hoeffding's has 4 times its exponent."),
            Exponent::SubWeibull { alpha, norm } => format!(
                "{phi}: the bound is {source} with order {} and Orlicz norm {}; its constant {} is measured, not proved.",
                brief(alpha),
                brief(norm),
                brief(bound.constant)
            ),
        })
    }
}
