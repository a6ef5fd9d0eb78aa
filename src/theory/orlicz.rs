//! Orlicz norms: the least s with E exp((|V − centre| / s)^α) ≤ 2.
//!
//! A finite norm means that P(|V − centre| > t) ≤ 2 exp(−(t/s)^α). See Vershynin, *High-Dimensional
//! Probability*, section 2.7.

use std::f64::consts::{LN_2, TAU};

use rayon::prelude::*;

use super::law::Law;
use crate::math::quadrature::{nodes, roughness};
use crate::math::special::ln_sum;
use crate::math::{bisect, geomspace, linspace, sorted};
use crate::watch::Phase;

/// The ψ_α norm of V − centre, or `None` if it is infinite, hangs on more tail than the law has, or
/// fails its quadrature, or if `phase` has no time for it.
///
/// With w = |V − centre|^α and σ = s^α, the mean is 1 + ∫ P(w > v) exp(v/σ) dv / σ.
pub fn norm(law: &Law<'_>, centre: f64, alpha: f64, phase: &Phase<'_>) -> Option<f64> {
    if law.is_bounded() {
        return bounded_norm(law, centre, alpha, phase);
    }
    if let Some(summand) = law.winding_summand() {
        return phase.if_time(|| {
            norm_on_grid(|u, v| (summand(u, v) - centre).abs().powf(alpha), alpha, law.critical_scale(alpha))
        })?;
    }
    let top = phase.if_time(|| law.quantile(centre, law.depth()))?.powf(alpha);
    if top.powf(alpha.recip()) <= 1e-12 * centre.abs() + 1e-290 {
        return Some(0.0);
    }
    // The survival is singular at 0, where V = 0, and at the end of a bounded V.
    let pile = centre.abs().powf(alpha);
    let gaps = || geomspace(1e-8, 0.5, 12);
    let around_pile = gaps().flat_map(|gap| [pile * (1.0 - gap), pile * (1.0 + gap)]).chain([pile]);
    let edges =
        geomspace(1e-12 * top, top, 56).chain(linspace(0.0, top, 17)).chain(gaps().map(|gap| top * (1.0 - gap)));
    let edges = sorted(edges.chain(around_pile).filter(|&v| v <= top));
    let ln_survival =
        |v: f64| phase.if_time(|| law.ln_survival_within(centre, v.powf(alpha.recip()), 1e-5)).unwrap_or(f64::NAN);
    let mut unmeasured: Vec<[f64; 2]> = edges.windows(2).map(|ends| [ends[0], ends[1]]).collect();
    let mut panels: Vec<Panel> = Vec::new();
    // Each turning point of φ puts a corner in the survival, so the panels that hold one are halved.
    for _ in 0..MAX_HALVINGS {
        panels.par_extend(unmeasured.par_iter().map(|&ends| Panel::new(ends, ln_survival)));
        if panels.iter().flat_map(|panel| panel.ln_terms(0.0)).any(f64::is_nan) {
            return None;
        }
        let ln_sigma = bisect(top.ln() - 30.0, top.ln() + 2.0, 55, |ln_sigma| {
            ln_sum(&panels.iter().flat_map(|panel| panel.ln_terms(ln_sigma)).collect::<Vec<f64>>()) > 0.0
        });
        // Centring can leave the mean under 2 right up to the scale where it becomes infinite.
        let ln_sigma = ln_sigma.max(alpha * law.critical_scale(alpha).ln());
        if panels.iter().map(|panel| panel.roughness(ln_sigma)).sum::<f64>() < MAX_ROUGHNESS {
            let cut_off = law.depth() + top / ln_sigma.exp();
            return (cut_off < -12.0).then(|| (ln_sigma / alpha).exp());
        }
        let share = MAX_ROUGHNESS / panels.len() as f64;
        let rough = panels.extract_if(.., |panel| panel.roughness(ln_sigma) >= share);
        unmeasured = rough.flat_map(|panel| panel.halves()).collect();
    }
    None
}

const MAX_HALVINGS: usize = 5;
/// As a share of the integral, which is 1 at the norm.
const MAX_ROUGHNESS: f64 = 0.02;

/// A stretch of the integral over v.
struct Panel {
    ends: [f64; 2],
    /// Each node, with the logarithm of its weight times P(w > v).
    ln_masses: Vec<(f64, f64)>,
}

impl Panel {
    fn new(ends: [f64; 2], ln_survival: impl Fn(f64) -> f64) -> Self {
        Self { ends, ln_masses: nodes(&ends).map(|(v, weight)| (v, weight.ln() + ln_survival(v))).collect() }
    }

    fn ln_terms(&self, ln_sigma: f64) -> impl Iterator<Item = f64> {
        let rate = (-ln_sigma).exp();
        self.ln_masses.iter().map(move |(v, ln_mass)| ln_mass + v * rate - ln_sigma)
    }

    fn roughness(&self, ln_sigma: f64) -> f64 {
        roughness(&self.ln_terms(ln_sigma).map(f64::exp).collect::<Vec<f64>>())
    }

    fn halves(&self) -> [[f64; 2]; 2] {
        let [low, high] = self.ends;
        let middle = 0.5 * (low + high);
        [[low, middle], [middle, high]]
    }
}

/// By the trapezoid rule over the two normals, of which `power` gives w. A summand that oscillates has a corner in its
/// survival for each pair of its turns, and the rule needs none of them. The norm is `least` or more.
fn norm_on_grid(power: impl Fn(f64, f64) -> f64 + Sync, alpha: f64, least: f64) -> Option<f64> {
    const REACH: f64 = 40.0;
    /// Fine enough for a peak that far out. Near the middle every node counts, and further out only peaks do.
    const STEP: f64 = 0.04;
    const BULK: f64 = 7.0;
    let line = Vec::from_iter(linspace(-REACH, REACH, (2.0 * REACH / STEP) as usize + 1));
    let most_rate = least.powf(-alpha);
    let row = |&u: &f64| {
        let inside = line.iter().map(|&v| (v, 0.5 * (u * u + v * v))).filter(|&(_, fall)| fall < 0.5 * REACH * REACH);
        let nodes = inside.map(|(v, fall)| (power(u, v), fall));
        Vec::from_iter(nodes.filter(|&(w, fall)| fall < 0.5 * BULK * BULK || w * most_rate > fall - 20.0))
    };
    let nodes: Vec<(f64, f64)> = line.par_iter().flat_map_iter(row).collect();
    let mean_beyond = |rate: f64, radius: f64| {
        let terms = nodes.par_chunks(1 << 14).map(|nodes| {
            nodes
                .iter()
                .filter(|(_, fall)| *fall >= 0.5 * radius * radius)
                .map(|(w, fall)| (rate * w - fall).exp())
                .sum::<f64>()
        });
        terms.collect::<Vec<f64>>().iter().sum::<f64>() * STEP * STEP / TAU
    };
    // At the least scale the peaks add as 1/r², and those beyond the grid as much as those in its outer half.
    if most_rate.is_finite() && mean_beyond(most_rate, 0.0) + mean_beyond(most_rate, 0.5 * REACH) <= 2.0 {
        return Some(least);
    }
    let ln_rate = bisect(-60.0, most_rate.ln().min(60.0), 32, |ln_rate| mean_beyond(ln_rate.exp(), 0.0) <= 2.0);
    let is_settled = mean_beyond(ln_rate.exp(), 0.8 * REACH) < 1e-4 || ln_rate > most_rate.ln() - 2e-3;
    is_settled.then(|| (-ln_rate / alpha).exp())
}

/// Straight from the definition, since a bounded V has no tail to follow.
fn bounded_norm(law: &Law<'_>, centre: f64, alpha: f64, phase: &Phase<'_>) -> Option<f64> {
    const AIM: f64 = 1e-9;
    let power = |value: f64| (value - centre).abs().powf(alpha);
    let typical = law.mean(AIM, power);
    if typical.powf(alpha.recip()) <= 1e-12 * centre.abs() + 1e-290 {
        return Some(0.0);
    }
    // ln E exp(r·w) is convex in the rate r, and Jensen's inequality puts its root below this.
    let excess = |rate: f64| (0.5 * law.mean(AIM, |value| (rate * power(value)).exp())).ln();
    let (mut low, mut high) = ((0.0, -LN_2), (LN_2 / typical, excess(LN_2 / typical)));
    for _ in 0..80 {
        let is_near = high.1 < 1.0;
        let rate = if is_near { high.0 - high.1 * (high.0 - low.0) / (high.1 - low.1) } else { 0.5 * (low.0 + high.0) };
        let found = (rate, phase.if_time(|| excess(rate))?);
        if found.1.abs() < 100.0 * AIM {
            return Some(rate.powf(-alpha.recip()));
        }
        // The Illinois step: false position on a convex function would never move the upper end.
        (low, high) =
            if found.1 < 0.0 { (found, (high.0, if is_near { 0.5 * high.1 } else { high.1 })) } else { (low, found) };
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::activation::Activation;
    use crate::model::pair::Pair;
    use crate::testing::{assert_close, reference};
    use crate::theory::kernel::kernel;
    use crate::watch::Watch;

    fn norm(law: &Law<'_>, centre: f64, alpha: f64) -> Option<f64> {
        super::norm(law, centre, alpha, &Watch::default().begin("testing", 0))
    }

    #[test]
    fn summand_norms_match_the_reference_table() {
        for row in reference("orlicz") {
            let (phi, pair) = (row.activation(), Pair::unit(row.number(1)));
            let law = Law::of_summand(&phi, pair).unwrap();
            let alpha = pair.summand_class(&phi).order().unwrap();
            for (centre, expected) in [(0.0, row.number(3)), (kernel(&phi, pair), row.number(4))] {
                assert_close(norm(&law, centre, alpha).unwrap(), expected, 1e-5 * expected, &row);
            }
        }
    }

    #[test]
    fn a_centred_norm_can_lie_where_the_mean_becomes_infinite() {
        // E exp((φ − μ)² / 2) is 1.62 for ReLU and 1.37 for |x|, and any smaller scale diverges.
        for (name, mean) in [("relu", 0.5), ("abs", 1.0)] {
            let (phi, mean) = (Activation::built_in(name), mean * (2.0 / std::f64::consts::PI).sqrt());
            assert_close(norm(&Law::of_activation(&phi, 1.0).unwrap(), mean, 2.0).unwrap(), 2f64.sqrt(), 1e-12, name);
        }
    }

    #[test]
    fn a_bounded_summand_has_the_norm_that_a_plain_sum_gives() {
        let (phi, pair) = (Activation::built_in("sin"), Pair::unit(0.5));
        let scale = norm(&Law::of_summand(&phi, pair).unwrap(), 0.2, 2.0).unwrap();
        let grid = || linspace(-9.0, 9.0, 181);
        let term = |u: f64, v: f64| (((pair.summand(&phi, u, v) - 0.2) / scale).powi(2) - 0.5 * (u * u + v * v)).exp();
        let sum: f64 = grid().flat_map(|u| grid().map(move |v| term(u, v))).sum();
        assert_close(0.01 * sum / std::f64::consts::TAU, 2.0, 1e-6, "E exp");
    }

    #[test]
    fn an_activation_with_many_turning_points_has_the_norm_that_a_plain_sum_gives() {
        let phi = Activation::built_in("x*sin(x)");
        let scale = norm(&Law::of_activation(&phi, 1.0).unwrap(), 0.0, 2.0).unwrap();
        let term = |x: f64| ((x * x.sin() / scale).powi(2) - 0.5 * x * x).exp();
        let mean = 1e-3 * linspace(-60.0, 60.0, 120_001).map(term).sum::<f64>() / std::f64::consts::TAU.sqrt();
        assert_close(mean, 2.0, 2e-3, "E exp");
    }

    #[test]
    fn a_summand_that_oscillates_has_the_norm_of_its_definition() {
        // At X = Y = π/2 + kπ the summand is X², and the density exp(−X²/(1 + ρ)), so no smaller scale has a mean.
        let phi = Activation::built_in("x*sin(x)");
        assert_eq!(norm(&Law::of_summand(&phi, Pair::unit(0.5)).unwrap(), 0.0, 1.0), Some(1.5));
        // Far from the summand's mean, the bulk decides.
        let pair = Pair::unit(-0.3);
        let scale = norm(&Law::of_summand(&phi, pair).unwrap(), -2.0, 1.0).unwrap();
        let grid = || linspace(-12.0, 12.0, 1601);
        let term = |u: f64, v: f64| ((pair.summand(&phi, u, v) + 2.0).abs() / scale - 0.5 * (u * u + v * v)).exp();
        let sum: f64 = grid().flat_map(|u| grid().map(move |v| term(u, v))).sum();
        assert_close(0.015 * 0.015 * sum / TAU, 2.0, 2e-5, "E exp");
    }

    #[test]
    fn a_gaussian_and_a_constant_have_their_known_norms() {
        let of = |name: &str| norm(&Law::of_activation(&Activation::built_in(name), 3.0).unwrap(), 0.0, 2.0).unwrap();
        assert_close(of("x"), (8.0f64 * 9.0 / 3.0).sqrt(), 1e-7, "Gaussian");
        assert_close(of("x^0"), 2f64.ln().sqrt().recip(), 1e-7, "constant");
    }
}
