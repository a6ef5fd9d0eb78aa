//! The survival curve of |h|/rms. One network's values are not independent, so every error comes from how the counts
//! vary between networks.

use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};

use crate::compute::columns::SIZES;
use crate::experiment::curve::{FEWEST_FIT_POINTS, FEWEST_HITS, PAPER_WINDOW, Point, USUAL_LEVEL};
use crate::math::special::ln_normal_tail;
use crate::report::known;
use crate::results::CurvePoint;
use crate::stats::interval::{Z_95, binomial, student_95};
use crate::stats::survival::{Stratum, fit_slope, weibull_slope};
use crate::stats::tail_order::{Cell, OrderFit, normal_order};
use crate::stats::{slope_weights, tally_fields};

/// Over networks, up to the last edge that any has reached.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tails {
    networks: u64,
    values: u64,
    counts: Vec<f64>,
    /// Of the counts at each edge with those at the edges up to it, row by row.
    products: Vec<f64>,
}

tally_fields!(Tails: networks, values, counts, products);

#[derive(Default)]
pub struct Fit {
    pub value: Option<f64>,
    pub se: Option<f64>,
    pub of_normal: Option<f64>,
}

fn place(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

impl Tails {
    pub fn add(&mut self, values: u64, counts: &[f64]) {
        let counts = &counts[..counts.partition_point(|&count| count > 0.0)];
        let edges = self.counts.len().max(counts.len());
        self.counts.resize(edges, 0.0);
        self.products.resize(place(edges, 0), 0.0);
        for (edge, count) in counts.iter().enumerate() {
            self.counts[edge] += count;
            self.products[place(edge, 0)..]
                .iter_mut()
                .zip(&counts[..=edge])
                .for_each(|(sum, other)| *sum += count * other);
        }
        self.networks += 1;
        self.values += values;
    }

    fn ln_p(&self, edge: usize) -> f64 {
        (self.counts[edge] / self.values as f64).ln()
    }

    /// Of the estimates of ln P at two edges, to first order.
    fn covariance(&self, first: usize, second: usize) -> f64 {
        let (product, networks) = (self.products[place(first.max(second), first.min(second))], self.networks as f64);
        (networks * product / (self.counts[first] * self.counts[second]) - 1.0) / (networks - 1.0)
    }

    fn fitted_edges(&self) -> Vec<usize> {
        let [most, least] = PAPER_WINDOW.map(|percentile| (1.0 - percentile / 100.0).ln());
        let is_inside = |&edge: &usize| (least..=most).contains(&self.ln_p(edge)) && self.counts[edge] >= FEWEST_HITS;
        Some(Vec::from_iter((0..self.counts.len()).filter(is_inside)))
            .filter(|edges| edges.len() >= FEWEST_FIT_POINTS)
            .unwrap_or_default()
    }

    /// The slope is Σ wᵢ ln(−ln Pᵢ), and so moves by wᵢ / ln Pᵢ times the error of each ln Pᵢ.
    pub fn slope(&self) -> Fit {
        let edges = self.fitted_edges();
        let Some(weights) = slope_weights(edges.iter().map(|&edge| SIZES.edge(edge).ln())) else {
            return Fit::default();
        };
        let effects = Vec::from_iter(edges.iter().zip(weights).map(|(&edge, weight)| (edge, weight / self.ln_p(edge))));
        // A few networks can agree by chance, so the error is never less than that of independent values.
        let pooled = Stratum {
            ln_weight: 0.0,
            samples: self.values,
            hits: self.counts.iter().map(|&count| count as u64).collect(),
        };
        let thresholds = Vec::from_iter(edges.iter().map(|&edge| (edge, SIZES.edge(edge))));
        let (slope, least_se) = fit_slope(&[pooled], &thresholds).unzip();
        Fit {
            value: slope,
            se: self.se_of(&effects).zip(least_se).map(|(se, least)| se.max(least)),
            of_normal: weibull_slope(&Vec::from_iter(thresholds.iter().map(|&(_, t)| (t, LN_2 + ln_normal_tail(t))))),
        }
    }

    /// Above the edge that is nearest to the 0.95 quantile, as `fit` finds it.
    pub fn order(&self) -> Option<Fit> {
        let miss = |edge: &usize| (self.ln_p(*edge) - (1.0 - USUAL_LEVEL).ln()).abs();
        let first = (0..self.counts.len()).min_by(|a, b| miss(a).total_cmp(&miss(b)))?;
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

    /// Of an estimate that moves by these multiples of the errors of ln P at these edges.
    fn se_of(&self, effects: &[(usize, f64)]) -> Option<f64> {
        let terms = effects.iter().flat_map(|&(i, a)| effects.iter().map(move |&(j, b)| a * b * self.covariance(i, j)));
        known(terms.sum::<f64>().abs().sqrt())
    }

    pub fn curve(&self) -> Vec<CurvePoint> {
        let fitted = self.fitted_edges();
        let point = |edge: usize| {
            let (count, ln_p) = (self.counts[edge] as u64, self.ln_p(edge));
            let margin = student_95(self.networks as f64) * self.covariance(edge, edge).abs().sqrt();
            let [low, high] = binomial(count, self.values).map(f64::ln);
            let interval =
                if self.networks > 1 { [low.min(ln_p - margin), high.max(ln_p + margin)] } else { [f64::NAN; 2] };
            let point = Point { t: SIZES.edge(edge), count, samples: None, ln_p, interval, rounding: 0.0, exact: None };
            CurvePoint { in_fit: Some(fitted.contains(&edge)), log10_p_rounding: None, ..point.reported() }
        };
        (0..self.counts.len()).map(point).collect()
    }
}
