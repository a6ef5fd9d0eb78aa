//! Gauss–Legendre quadrature on panels, fixed or adaptive. Callers put edges at the kinks.

use std::cell::Cell;
use std::f64::consts::PI;
use std::sync::LazyLock;

const ORDER: usize = 12;

/// The Legendre polynomials of one degree less, and of this degree.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    let degrees = (2..=degree).map(|k| k as f64);
    degrees.fold((1.0, x), |(previous, value), k| (value, ((2.0 * k - 1.0) * x * value - (k - 1.0) * previous) / k))
}

/// Nodes on [−1, 1] with their weights, by Newton's method on the Legendre polynomial.
static RULE: LazyLock<[(f64, f64); ORDER]> = LazyLock::new(|| {
    std::array::from_fn(|i| {
        let n = ORDER as f64;
        let mut x = -(PI * (i as f64 + 0.75) / (n + 0.5)).cos();
        let mut slope = 0.0;
        for _ in 0..8 {
            let (previous, value) = legendre(ORDER, x);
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

/// For the weighted values at [`nodes`], the size of each panel's two highest Legendre terms,
/// summed. The rule's own error comes from terms of twice their degree, and is far smaller.
pub fn roughness(weighted: &[f64]) -> f64 {
    let of_panel = |values: &[f64]| {
        let moments = values.iter().zip(*RULE).fold([0.0; 2], |[lower, higher], (value, (x, _))| {
            let (previous, last) = legendre(ORDER - 1, x);
            [lower + value * previous, higher + value * last]
        });
        (2 * ORDER) as f64 * (moments[0].abs() + moments[1].abs())
    };
    weighted.chunks(ORDER).map(of_panel).sum()
}

/// An integral, with an estimate of its error as a share of the integral of the integrand's size.
#[derive(Clone, Copy, Debug)]
pub struct Integral {
    pub value: f64,
    pub error: f64,
}

impl Integral {
    /// The value, or NaN if its error is larger than this.
    pub fn within(self, error: f64) -> f64 {
        if self.error <= error || self.value.is_infinite() { self.value } else { f64::NAN }
    }
}

/// A sum with the sum of its terms' sizes, beside which its rounding is small even where they cancel.
#[derive(Clone, Copy)]
pub struct Terms {
    pub value: f64,
    pub size: f64,
}

impl From<f64> for Terms {
    fn from(value: f64) -> Self {
        Self { value, size: value.abs() }
    }
}

impl Terms {
    pub fn times(self, weight: f64) -> Self {
        Self { value: weight * self.value, size: weight * self.size }
    }
}

impl std::iter::Sum for Terms {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(0.0.into(), |sum: Self, term| Self { value: sum.value + term.value, size: sum.size + term.size })
    }
}

struct Piece {
    low: f64,
    high: f64,
    /// The rule on each half.
    halves: [f64; 2],
    size: f64,
    error: f64,
}

/// The integral of `f` over `edges`. The panel that agrees least with its halves is split, until
/// the disagreements sum to `tolerance`. The work is capped, so noise cannot make it hang.
pub fn integrate(edges: &[f64], tolerance: f64, f: impl Fn(f64) -> f64) -> Integral {
    integrate_terms(edges, tolerance, |x| Terms::from(f(x))).0
}

/// The same for an integrand that is itself a sum, with the integral of its size.
pub fn integrate_terms(edges: &[f64], tolerance: f64, f: impl Fn(f64) -> Terms) -> (Integral, f64) {
    const MAX_SPLITS: usize = 1000;
    let rule = |low, high| {
        let Terms { value, size } = panel(low, high).map(|(x, weight)| f(x).times(weight)).sum();
        (value, size)
    };
    let halved = |low: f64, high: f64, whole: f64| {
        let (left, right) = (rule(low, 0.5 * (low + high)), rule(0.5 * (low + high), high));
        Piece { low, high, halves: [left.0, right.0], size: left.1 + right.1, error: (left.0 + right.0 - whole).abs() }
    };
    let wholes: Vec<(f64, f64)> = edges.windows(2).map(|ends| rule(ends[0], ends[1])).collect();
    let negligible = 1e-3 * tolerance * wholes.iter().map(|(_, size)| size).sum::<f64>();
    let first_look = |(ends, (whole, size)): (&[f64], (f64, f64))| match size < negligible {
        true => Piece { low: ends[0], high: ends[1], halves: [0.5 * whole; 2], size, error: size },
        false => halved(ends[0], ends[1], whole),
    };
    let mut pieces: Vec<Piece> = edges.windows(2).zip(wholes).map(first_look).collect();
    let mut splits = 0;
    loop {
        let total = |part: fn(&Piece) -> f64| pieces.iter().map(part).sum::<f64>();
        // Values next to underflow have few digits, and need no more.
        let error = total(|piece| piece.error) / (total(|piece| piece.size) + 1e-290);
        let worst = (0..pieces.len()).max_by(|&a, &b| pieces[a].error.total_cmp(&pieces[b].error));
        let Some(worst) = worst.filter(|_| error > tolerance && splits < MAX_SPLITS) else {
            return (
                Integral { value: total(|piece| piece.halves[0] + piece.halves[1]), error },
                total(|piece| piece.size),
            );
        };
        let Piece { low, high, halves, .. } = pieces.swap_remove(worst);
        pieces.extend([halved(low, 0.5 * (low + high), halves[0]), halved(0.5 * (low + high), high, halves[1])]);
        splits += 1;
    }
}

/// ln ∫ exp(`ln_f`), for integrands far below the smallest f64 whose largest logarithm is about
/// `peak`. Nodes crowd towards the edges, where the integrand may start as a square root or a step.
pub fn ln_integrate(edges: &[f64], peak: f64, tolerance: f64, ln_f: impl Fn(f64) -> f64) -> Integral {
    if peak == f64::NEG_INFINITY || edges.len() < 2 {
        return Integral { value: f64::NEG_INFINITY, error: 0.0 };
    }
    let numbers: Vec<f64> = (0..edges.len()).map(|number| number as f64).collect();
    let highest = Cell::new(peak);
    let scaled = |peak: f64| {
        integrate(&numbers, tolerance, |place| {
            let panel = (place as usize).min(edges.len() - 2);
            let (s, length) = (place - panel as f64, edges[panel + 1] - edges[panel]);
            let ln_value = ln_f(edges[panel] + length * s * s * (3.0 - 2.0 * s));
            highest.set(highest.get().max(ln_value));
            6.0 * length * s * (1.0 - s) * (ln_value - peak).exp()
        })
    };
    // An overflow shows a higher peak, and so the scale for another try.
    for _ in 0..4 {
        let peak = highest.get();
        let Integral { value, error } = scaled(peak);
        if value.is_normal() {
            return Integral { value: peak + value.ln(), error };
        }
    }
    Integral { value: highest.get(), error: f64::INFINITY }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unannounced_kink_is_resolved() {
        let integral = integrate(&[-1.0, 2.0], 1e-13, |x: f64| (x - 0.3).abs()).within(1e-13);
        assert!((integral - (1.3f64.powi(2) + 1.7f64.powi(2)) / 2.0).abs() < 1e-11);
    }

    #[test]
    fn a_fixed_rule_is_rough_only_across_a_step() {
        let of =
            |f: fn(f64) -> f64| roughness(&nodes(&[0.0, 1.0]).map(|(x, weight)| weight * f(x)).collect::<Vec<_>>());
        assert!(of(f64::exp) < 1e-10 && of(|x| f64::from(x > 0.3)) > 0.05);
    }

    #[test]
    fn integrals_below_the_smallest_float_keep_their_accuracy() {
        let edges: Vec<f64> = (2000..2100).map(f64::from).collect();
        assert!((ln_integrate(&edges, -2000.0, 1e-12, |x| -x).within(1e-12) + 2000.0).abs() < 1e-10);
    }
}
