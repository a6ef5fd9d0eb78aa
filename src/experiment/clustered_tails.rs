//! A survival curve that is pooled over networks, with its slope and order. A network's values are one cluster.

use std::f64::consts::LN_2;

use crate::compute::counts::SIZES;
use crate::experiment::curve::{FEWEST_FIT_POINTS, FEWEST_HITS, PAPER_WINDOW, Point, USUAL_LEVEL};
use crate::math::special::ln_normal_tail;
use crate::results::CurvePoint;
use crate::stats::clustered::Clustered;
use crate::stats::interval::{Z_95, upper_limit};
use crate::stats::survival::weibull_slope;
use crate::stats::tail_order::{Cell, OrderFit, normal_order};

/// An edge that more than this share of the values reach lies below a pile of equal ones, and is no start for a tail.
const ABOVE_A_PILE: f64 = 0.3;

/// Counts at the edges of [`SIZES`], and what an edge of 1 stands for.
pub struct Tails<'a>(pub &'a Clustered, pub f64);

impl std::ops::Deref for Tails<'_> {
    type Target = Clustered;

    fn deref(&self) -> &Clustered {
        self.0
    }
}

#[derive(Default)]
pub struct Fit {
    pub value: Option<f64>,
    pub se: Option<f64>,
    pub of_normal: Option<f64>,
}

impl Tails<'_> {
    fn fitted_edges(&self) -> Vec<usize> {
        let [most, least] = PAPER_WINDOW.map(|percentile| (1.0 - percentile / 100.0).ln());
        let is_inside = |&edge: &usize| (least..=most).contains(&self.ln_p(edge)) && self.counts[edge] >= FEWEST_HITS;
        Some(Vec::from_iter((0..self.counts.len()).filter(is_inside)))
            .filter(|edges| edges.len() >= FEWEST_FIT_POINTS)
            .unwrap_or_default()
    }

    pub fn slope(&self) -> Fit {
        let thresholds = Vec::from_iter(self.fitted_edges().into_iter().map(|edge| (edge, SIZES.edge(edge))));
        let (value, se) = self.0.slope(&thresholds).unzip();
        Fit {
            value,
            se: se.flatten(),
            of_normal: weibull_slope(&Vec::from_iter(thresholds.iter().map(|&(_, t)| (t, LN_2 + ln_normal_tail(t))))),
        }
    }

    /// Above the edge that is nearest to the 0.95 quantile, as `fit` finds it.
    pub fn order(&self) -> Option<Fit> {
        let miss = |edge: &usize| (self.ln_p(*edge) - (1.0 - USUAL_LEVEL).ln()).abs();
        let first = (0..self.counts.len())
            .filter(|&edge| self.ln_p(edge) < ABOVE_A_PILE.ln())
            .min_by(|a, b| miss(a).total_cmp(&miss(b)))?;
        let fit = self.order_above(first)?;
        // Where another sample could find a neighbouring edge the nearer, the step to its order is an error too.
        let is_rival = |&edge: &usize| {
            edge < self.counts.len()
                && miss(&edge) - miss(&first) < 2.0 * Z_95 * self.covariance(edge, edge).abs().sqrt()
        };
        let rivals = [first.wrapping_sub(1), first + 1].into_iter().filter(is_rival);
        let steps = rivals.filter_map(|edge| Some((self.order_above(edge)?.value? - fit.value?).abs()));
        let step = steps.fold(0.0, f64::max);
        Some(Fit { se: fit.se.map(|se| se.hypot(step / Z_95)), ..fit })
    }

    fn order_above(&self, first: usize) -> Option<Fit> {
        let cell = |edge: usize| {
            let count = self.counts[edge] - self.counts.get(edge + 1).unwrap_or(&0.0);
            Cell { start: SIZES.edge(first), low: SIZES.edge(edge), high: SIZES.edge(edge + 1), count }
        };
        let cells = Vec::from_iter((first..self.counts.len()).map(cell));
        let fit = OrderFit::new(&cells).filter(|_| cells.iter().filter(|cell| cell.count > 0.0).count() >= 3)?;
        let of_cells = fit.effects();
        // A value at an edge gains its own cell's effect, and loses that of the cell before.
        let steps = of_cells.iter().zip([&0.0].into_iter().chain(&of_cells)).map(|(here, before)| here - before);
        let effects = Vec::from_iter((first..).zip(steps).map(|(edge, step)| (edge, step * self.counts[edge])));
        // A sample that lacks its largest values shows too small an error. The family's own does not depend on them.
        let independent = fit.variance(&cells).sqrt();
        let se = self.se_of(&effects).map(|se| se.max(independent) * (fit.model_se() / independent).max(1.0));
        Some(Fit { value: Some(fit.order), se, of_normal: normal_order(self.ln_p(first).exp()) })
    }

    pub fn curve(&self) -> Vec<CurvePoint> {
        let fitted = self.fitted_edges();
        let point = |edge: usize| CurvePoint {
            in_fit: Some(fitted.contains(&edge)),
            ..self.point(edge, self.1 * SIZES.edge(edge))
        };
        (0..self.counts.len()).map(point).collect()
    }

    /// With the threshold that this edge stands for. Past the last edge that was reached, it has only an upper limit.
    pub fn point(&self, edge: usize, t: f64) -> CurvePoint {
        let (count, ln_p, interval) = match self.counts.get(edge) {
            Some(&count) => (count as u64, self.ln_p(edge), self.ln_interval(edge)),
            // A network's values may all get there together.
            None => (0, f64::NEG_INFINITY, [f64::NEG_INFINITY, upper_limit(0, self.clusters).ln()]),
        };
        let point = Point { t, count, samples: None, ln_p, interval, rounding: 0.0, exact: None };
        CurvePoint { log10_p_rounding: None, ..point.reported() }
    }
}
