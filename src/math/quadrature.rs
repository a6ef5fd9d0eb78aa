//! Gauss–Legendre quadrature on panels, fixed or adaptive. Callers put edges at the kinks.

use std::f64::consts::PI;
use std::sync::LazyLock;

use super::largest;

const ORDER: usize = 12;

/// Nodes on [−1, 1] with their weights, by Newton's method on the Legendre polynomial.
static RULE: LazyLock<[(f64, f64); ORDER]> = LazyLock::new(|| {
    std::array::from_fn(|i| {
        let n = ORDER as f64;
        let mut x = -(PI * (i as f64 + 0.75) / (n + 0.5)).cos();
        let mut slope = 0.0;
        for _ in 0..8 {
            let (mut previous, mut value) = (1.0, x);
            for k in (2..=ORDER).map(|k| k as f64) {
                (previous, value) = (value, ((2.0 * k - 1.0) * x * value - (k - 1.0) * previous) / k);
            }
            slope = n * (x * value - previous) / (x * x - 1.0);
            x -= value / slope;
        }
        (x, 2.0 / ((1.0 - x * x) * slope * slope))
    })
});

fn panel(low: f64, high: f64) -> impl Iterator<Item = (f64, f64)> {
    let half = 0.5 * (high - low);
    RULE.iter().map(move |&(x, weight)| (low + half * (x + 1.0), half * weight))
}

/// Nodes and weights on every panel between increasing `edges`.
pub fn nodes(edges: &[f64]) -> impl Iterator<Item = (f64, f64)> {
    edges.windows(2).flat_map(|ends| panel(ends[0], ends[1]))
}

/// The integral of `f` over `edges`, halving panels until each agrees with its halves to
/// `tolerance` times the integral of |f|. The work is capped, so noise cannot make it hang.
pub fn integrate(edges: &[f64], tolerance: f64, f: impl Fn(f64) -> f64) -> f64 {
    const MOST_SPLITS: usize = 2000;
    let rule = |low, high| {
        panel(low, high)
            .map(|(x, weight)| weight * f(x))
            .fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()))
    };
    let mut open = std::collections::VecDeque::new();
    let mut size = 0.0;
    for ends in edges.windows(2) {
        let (sum, magnitude) = rule(ends[0], ends[1]);
        size += magnitude;
        open.push_back((ends[0], ends[1], sum, magnitude));
    }
    let (mut total, mut splits) = (0.0, 0);
    while let Some((low, high, whole, magnitude)) = open.pop_front() {
        let negligible = magnitude < 1e-3 * tolerance * size && splits < edges.len();
        splits += 1;
        if negligible || splits > MOST_SPLITS + edges.len() {
            total += whole;
            continue;
        }
        let middle = 0.5 * (low + high);
        let (left, right) = (rule(low, middle), rule(middle, high));
        if (left.0 + right.0 - whole).abs() > tolerance * size {
            open.extend([(low, middle, left.0, left.1), (middle, high, right.0, right.1)]);
        } else {
            total += left.0 + right.0;
        }
    }
    total
}

/// ln ∫ exp(`ln_f`), for integrands far below the smallest f64. Panels that hold a negligible
/// share, judged by their edges, are skipped.
pub fn ln_integrate(edges: &[f64], tolerance: f64, ln_f: impl Fn(f64) -> f64) -> f64 {
    let heights: Vec<f64> = edges.iter().map(|&x| ln_f(x)).collect();
    let peak = largest(heights.iter().copied());
    if peak == f64::NEG_INFINITY {
        return peak;
    }
    let matters = |&height: &f64| height > peak - 30.0;
    let first = heights.iter().position(matters).map_or(0, |i| i.saturating_sub(1));
    let last = heights.iter().rposition(matters).map_or(0, |i| (i + 1).min(edges.len() - 1));
    peak + integrate(&edges[first..=last], tolerance, |x| (ln_f(x) - peak).min(600.0).exp()).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unannounced_kink_is_resolved() {
        let integral = integrate(&[-1.0, 2.0], 1e-13, |x: f64| (x - 0.3).abs());
        assert!((integral - (1.3f64.powi(2) + 1.7f64.powi(2)) / 2.0).abs() < 1e-11);
    }

    #[test]
    fn integrals_below_the_smallest_float_keep_their_accuracy() {
        let edges: Vec<f64> = (2000..2100).map(f64::from).collect();
        assert!((ln_integrate(&edges, 1e-12, |x| -x) + 2000.0).abs() < 1e-10);
    }
}
