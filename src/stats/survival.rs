//! Survival curves from stratified counts, and the slope of ln(−ln P) on ln t.
//! Plain sampling is the case of one stratum.

use super::interval::{Z_95, binomial};
use super::slope_weights;
use crate::math::special::ln_sum;

pub struct Stratum {
    pub ln_weight: f64,
    pub samples: u64,
    /// For each threshold, the samples at or above it.
    pub hits: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub hits: u64,
    /// How many equally weighted hits would give the same accuracy.
    pub effective_hits: f64,
    pub ln_p: f64,
}

impl Stratum {
    /// ln of what one hit adds to the estimate.
    fn ln_step(&self) -> f64 {
        self.ln_weight - (self.samples as f64).ln()
    }
}

/// The unbiased estimate Σ wⱼ kⱼ / nⱼ at one threshold. Every stratum has samples.
pub fn estimate(strata: &[Stratum], at: usize) -> Estimate {
    let reached = || strata.iter().filter(|stratum| stratum.hits[at] > 0);
    let sum_of =
        |power: f64| ln_sum(&reached().map(|s| power * s.ln_step() + (s.hits[at] as f64).ln()).collect::<Vec<_>>());
    let (ln_p, hits) = (sum_of(1.0).min(0.0), reached().map(|stratum| stratum.hits[at]).sum());
    let effective_hits = if strata.len() == 1 || hits == 0 { hits as f64 } else { (2.0 * ln_p - sum_of(2.0)).exp() };
    Estimate { hits, effective_hits, ln_p }
}

/// The 95% interval of ln P at one threshold.
pub fn ln_interval(strata: &[Stratum], at: usize) -> [f64; 2] {
    if let [only] = strata {
        return binomial(only.hits[at], only.samples).map(f64::ln);
    }
    let ln_p = estimate(strata, at).ln_p;
    let margin = Z_95 * relative_variance(strata, &[(at, ln_p, 1.0)]).sqrt();
    [ln_p - margin, (ln_p + margin).min(0.0)]
}

/// Var Σ gᵢ P̂ᵢ / Pᵢ over `(threshold, ln Pᵢ, gᵢ)` in increasing order. The points share samples,
/// so this follows each stratum's multinomial counts between one threshold and the next.
fn relative_variance(strata: &[Stratum], terms: &[(usize, f64, f64)]) -> f64 {
    let of_stratum = |stratum: &Stratum| {
        let (mut effect, mut sum, mut squares) = (0.0, 0.0, 0.0);
        for (i, &(at, ln_p, weight)) in terms.iter().enumerate().take_while(|(_, term)| stratum.hits[term.0] > 0) {
            effect += weight * (stratum.ln_step() - ln_p).exp();
            let between = (stratum.hits[at] - terms.get(i + 1).map_or(0, |next| stratum.hits[next.0])) as f64;
            sum += between * effect;
            squares += between * effect * effect;
        }
        (squares - sum * sum / stratum.samples as f64).max(0.0)
    };
    strata.iter().map(of_stratum).sum()
}

/// The unweighted least-squares slope of ln(−ln P) on ln t, over `(t, ln P)`.
pub fn weibull_slope(points: &[(f64, f64)]) -> Option<f64> {
    let weights = slope_weights(points.iter().map(|(t, _)| t.ln()))?;
    Some(weights.iter().zip(points).map(|(weight, (_, ln_p))| weight * (-ln_p).ln()).sum::<f64>())
        .filter(|slope| slope.is_finite())
}

/// The slope over increasing `(threshold, t)`, and its standard error.
pub fn fit_slope(strata: &[Stratum], thresholds: &[(usize, f64)]) -> Option<(f64, f64)> {
    let points: Vec<(f64, f64)> = thresholds.iter().map(|&(at, t)| (t, estimate(strata, at).ln_p)).collect();
    let weights = slope_weights(points.iter().map(|(t, _)| t.ln()))?;
    let terms: Vec<_> = (0..points.len()).map(|i| (thresholds[i].0, points[i].1, weights[i] / points[i].1)).collect();
    Some((weibull_slope(&points)?, relative_variance(strata, &terms).sqrt()))
}

/// The most that these errors in ln P can move the slope over `(t, ln P, error)`.
pub fn slope_error(points: &[(f64, f64, f64)]) -> f64 {
    let weights = slope_weights(points.iter().map(|(t, ..)| t.ln())).unwrap_or_default();
    weights.iter().zip(points).map(|(weight, (_, ln_p, error))| (weight * error / ln_p).abs()).sum()
}

/// For `count` geometric steps from the first to the last of `thresholds`, the nearest of each.
pub fn spread_geometrically(thresholds: &[(usize, f64)], count: usize) -> Vec<(usize, f64)> {
    let (Some(first), Some(last)) = (thresholds.first(), thresholds.last()) else { return Vec::new() };
    let nearest = |wanted: f64| {
        let after = thresholds.partition_point(|&(_, t)| t < wanted).min(thresholds.len() - 1);
        let (below, above) = (thresholds[after.saturating_sub(1)], thresholds[after]);
        if wanted / below.1 < above.1 / wanted { below } else { above }
    };
    let mut chosen: Vec<_> = crate::math::geomspace(first.1, last.1, count).map(nearest).collect();
    chosen.dedup();
    chosen
}
