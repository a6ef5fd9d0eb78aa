//! The exact law of a deep network's NNGP kernel on one input, for a homogeneous activation and no bias.
//!
//! If φ(cx) = cᵖφ(x) for c > 0, a layer turns the ratio R = Q/K into RᵖY, where Y is the mean of N independent
//! φ(z)² / E φ². So ln R = Σₗ pᴸ⁻ˡ ln Yₗ. The density of ln Y comes from one neuron's by convolutions that double the
//! width, and that of ln R from ln Y's by convolutions that double the depth. For ReLU, see Hanin and Nica,
//! *Products of Many Large Random Matrices and Gradients in Deep Neural Networks* (2020).

use std::f64::consts::LN_2;

use super::kernel::energy;
use crate::math::log_density::{FLOOR_STEP, LogDensity, ln_integral};
use crate::math::quadrature::integrate;
use crate::math::special::{ln_add, ln_complement, ln_normal_density, ln_sum};
use crate::math::{bisect, linspace, sorted};
use crate::model::Activation;
use crate::watch::Phase;

/// The error in ln P, as a share of its size or of 1.
pub const ACCURACY: f64 = 1e-6;

/// One neuron's φ(z)² / E φ², which is a weight on each side times |z|²ᵖ.
#[derive(Clone, Copy)]
pub struct Neuron {
    degree: f64,
    weights: [f64; 2],
}

/// The law of a ratio that may be exactly 0.
#[derive(Clone)]
pub struct ProductLaw {
    /// Of its logarithm, given that it is not 0.
    density: LogDensity,
    ln_alive: f64,
}

impl Neuron {
    pub fn new(phi: &Activation) -> Option<Self> {
        let form = phi.homogeneous().filter(|form| form.degree > 0.0)?;
        let weights = [form.right, form.left].map(|side| side * side / energy(phi, 1.0));
        weights.iter().all(|weight| weight.is_finite()).then_some(Self { degree: form.degree, weights })
    }

    /// Whether E R = 1 at every width and depth.
    pub fn is_unbiased(self) -> bool {
        self.degree == 1.0
    }

    /// Var R = (1 + Var Y)ᴸ − 1, which holds for degree 1.
    pub fn variance(self, width: usize, depth: usize) -> Option<f64> {
        let of_one = 1.5 * (self.weights[0].powi(2) + self.weights[1].powi(2)) - 1.0;
        (self.degree == 1.0).then(|| (depth as f64 * (of_one / width as f64).ln_1p()).exp_m1())
    }

    /// R's, down to probabilities of exp(`ln_depth`). `None` if there was no time, or a table failed.
    pub fn law(self, width: usize, depth: usize, ln_depth: f64, phase: &Phase<'_>) -> Option<ProductLaw> {
        let steps = |count: usize| f64::from(count.ilog2() + count.count_ones() - 1);
        let one = self.own_law(ln_depth - FLOOR_STEP * (1.0 + steps(width) + steps(depth)));
        let layer =
            by_doubling(&one, width, phase, |(a, of_a), (b, of_b)| a.mean_with(b, of_a as f64 / (of_a + of_b) as f64))?;
        by_doubling(&layer, depth, phase, |(below, _), (above, layers)| {
            below.raised_times(self.degree.powi(layers as i32), above)
        })
    }

    /// The law of one neuron's φ(h)² / K in the last layer, which is Rᵖ of the layers below times a neuron's own ratio.
    /// There are at least two layers.
    pub fn summand_law(self, width: usize, depth: usize, ln_depth: f64, phase: &Phase<'_>) -> Option<ProductLaw> {
        let below = self.law(width, depth - 1, ln_depth - FLOOR_STEP, phase)?;
        let own = self.own_law(ln_depth - 2.0 * FLOOR_STEP);
        phase.if_time(|| below.raised_times(self.degree, &own)).filter(|law| law.density.is_sound)
    }

    fn own_law(self, floor: f64) -> ProductLaw {
        let sides: Vec<f64> = self.weights.into_iter().filter(|&weight| weight > 0.0).map(f64::ln).collect();
        let (power, ln_alive) = (2.0 * self.degree, if sides.len() == 1 { -LN_2 } else { 0.0 });
        let ln_density = |u: f64| {
            let of_side = |ln_z: f64| ln_normal_density(ln_z.exp()) + ln_z - power.ln() - ln_alive;
            sides.iter().map(|ln_weight| of_side((u - ln_weight) / power)).reduce(ln_add).unwrap_or(f64::NAN)
        };
        ProductLaw { density: LogDensity::new(ln_density, sides[0], power, floor), ln_alive }
    }
}

/// Joins `count` copies of a law. `join` takes two laws, each with the copies in it.
fn by_doubling(
    one: &ProductLaw,
    count: usize,
    phase: &Phase<'_>,
    join: impl Fn((&ProductLaw, usize), (&ProductLaw, usize)) -> ProductLaw,
) -> Option<ProductLaw> {
    let checked = |a: (&ProductLaw, usize), b: (&ProductLaw, usize)| {
        phase.if_time(|| join(a, b)).filter(|law| law.density.is_sound)
    };
    let mut law = Some(one.clone()).filter(|law| law.density.is_sound)?;
    for bit in (0..count.ilog2()).rev() {
        let copies = count >> (bit + 1);
        law = checked((&law, copies), (&law, copies))?;
        if (count >> bit) % 2 == 1 {
            law = checked((&law, 2 * copies), (one, 1))?;
        }
    }
    Some(law)
}

impl ProductLaw {
    /// The law of `share` · A + (1 − `share`) · B.
    ///
    /// Where that is eʷ, its two parts are eʷ / (1 + e⁻ᵛ) and eʷ / (1 + eᵛ) for some v. The Jacobian from their
    /// logarithms to (w, v) is 1, so the density of w is the integral over v of the product of theirs.
    fn mean_with(&self, other: &Self, share: f64) -> Self {
        /// Where the parts' logarithms bend.
        const BENDS: [f64; 7] = [0.0, 3.0, -3.0, 9.0, -9.0, 27.0, -27.0];
        let (a, b, [ln_a, ln_b]) = (&self.density, &other.density, [share.ln(), (-share).ln_1p()]);
        let [a_dead, b_dead] = [self.ln_alive, other.ln_alive].map(ln_complement);
        let ln_alive = ln_complement(a_dead + b_dead);
        let ln_density = |w: f64| {
            let logit = |ln_part: f64| if ln_part < 0.0 { ln_part - ln_complement(ln_part) } else { f64::INFINITY };
            let (v_of_a, v_of_b) = (|u: f64| logit(u + ln_a - w), |u: f64| -logit(u + ln_b - w));
            let ([a_low, a_high], [b_high, b_low]) = (a.range().map(v_of_a), b.range().map(v_of_b));
            let landmarks = a.landmarks().map(v_of_a).chain(b.landmarks().map(v_of_b)).chain(BENDS);
            let both = ln_integral([a_low.max(b_low), a_high.min(b_high)], landmarks, |v| {
                let ln_sum = ln_add(0.0, v);
                [a.near(w - ln_a + (v - ln_sum)), b.near(w - ln_b - ln_sum)]
            });
            let (only_a, only_b) = (self.ln_alive + b_dead + a.at(w - ln_a), other.ln_alive + a_dead + b.at(w - ln_b));
            ln_sum(&[self.ln_alive + other.ln_alive + both, only_a, only_b]) - ln_alive
        };
        let (inside, floor) = (ln_add(a.mode + ln_a, b.mode + ln_b), a.floor.max(b.floor) + FLOOR_STEP);
        Self { density: LogDensity::new(ln_density, inside, a.scale(), floor), ln_alive }
    }

    /// The law of Aᶜ · B.
    fn raised_times(&self, c: f64, other: &Self) -> Self {
        let (a, b) = (&self.density, &other.density);
        let ln_density = |w: f64| {
            let u_of_b = |x: f64| (w - x) / c.max(f64::MIN_POSITIVE);
            let ([a_low, a_high], [b_high, b_low]) = (a.range(), b.range().map(u_of_b));
            let landmarks = a.landmarks().chain(b.landmarks().map(u_of_b));
            ln_integral([a_low.max(b_low), a_high.min(b_high)], landmarks, |u| [a.near(u), b.near(w - c * u)])
        };
        let (scale, floor) = ((c * a.scale()).hypot(b.scale()), a.floor.max(b.floor) + FLOOR_STEP);
        Self {
            density: LogDensity::new(ln_density, c * a.mode + b.mode, scale, floor),
            ln_alive: self.ln_alive + other.ln_alive,
        }
    }

    /// ln P(|R − 1| ≥ `gap`), which is too low where it is below the depth that was asked for.
    pub fn ln_survival(&self, gap: f64) -> f64 {
        let above = self.density.ln_between(gap.ln_1p(), f64::INFINITY);
        if gap > 1.0 {
            return self.ln_alive + above;
        }
        let below = self.density.ln_between(f64::NEG_INFINITY, (-gap).ln_1p());
        ln_add(self.ln_alive + ln_add(above, below), ln_complement(self.ln_alive)).min(0.0)
    }

    /// E |R − 1| for a ratio of mean 1, which is twice the mean of its shortfall: 2 ∫ P(R < r) dr over r below 1.
    pub fn mean_gap(&self) -> f64 {
        let edges =
            sorted(self.density.landmarks().filter(|u| (-40.0..0.0).contains(u)).chain(linspace(-40.0, 0.0, 11)));
        let alive = integrate(&edges, 1e-8, |u| (u + self.density.ln_between(f64::NEG_INFINITY, u)).exp()).value;
        2.0 * (alive * self.ln_alive.exp() - self.ln_alive.exp_m1())
    }

    /// The gap with this survival, up to `most`.
    pub fn quantile(&self, ln_p: f64, most: f64) -> f64 {
        bisect(-30.0, most.ln(), 45, |ln_gap| self.ln_survival(ln_gap.exp()) > ln_p).exp()
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::LN_10;

    use rayon::prelude::*;
    use statrs::function::gamma::{gamma_lr, gamma_ur};

    use super::*;
    use crate::testing::{assert_close, reference};
    use crate::watch::Watch;

    fn law(name: &str, width: usize, depth: usize, ln_depth: f64) -> ProductLaw {
        let neuron = Neuron::new(&Activation::built_in(name)).unwrap();
        neuron.law(width, depth, ln_depth, &Watch::default().begin("testing", 0)).expect(name)
    }

    #[test]
    fn upper_tails_match_the_reference_table() {
        let rows = reference("network_survival");
        rows.par_chunk_by(|a, b| [1, 2].iter().all(|&at| a.number(at) == b.number(at))).for_each(|rows| {
            let [width, depth] = [1, 2].map(|at| rows[0].number(at) as usize);
            let law = law(rows[0].activation().name(), width, depth, LN_10 * rows[rows.len() - 1].number(4));
            for row in rows {
                let found = (law.ln_alive + law.density.ln_between(row.number(3).ln(), f64::INFINITY)) / LN_10;
                assert_close(found / row.number(4), 1.0, 1e-5, row);
            }
        });
    }

    #[test]
    fn one_linear_layer_is_chi_squared_on_both_sides() {
        for (width, gaps) in [(1, [0.01, 0.999, 900.0]), (37, [0.1, 0.9, 30.0]), (1_000_000, [1e-4, 0.01, 0.05])] {
            let (law, shape) = (law("x", width, 1, -700.0), 0.5 * width as f64);
            for gap in gaps {
                let below = if gap < 1.0 { gamma_lr(shape, shape * (1.0 - gap)) } else { 0.0 };
                let expected = (gamma_ur(shape, shape * (1.0 + gap)) + below).ln();
                assert_close(law.ln_survival(gap), expected, ACCURACY * expected.abs().max(1.0), (width, gap));
            }
        }
    }

    #[test]
    fn the_mean_gap_of_one_linear_layer_is_that_of_a_gamma_law() {
        for width in [1, 30, 5000] {
            let shape = 0.5 * width as f64;
            let expected = 2.0 * ((shape - 1.0) * shape.ln() - shape - libm::lgamma(shape)).exp();
            assert_close(law("x", width, 1, -30.0).mean_gap() / expected, 1.0, 1e-5, width);
        }
    }

    #[test]
    fn moments_match_their_closed_forms() {
        let moment = |law: &ProductLaw, n: f64| {
            let weighted = |u: f64| (n * u + law.density.near(u) + law.ln_alive).exp();
            integrate(&sorted(law.density.landmarks()), 1e-10, weighted).value
        };
        for (name, width, depth) in [("leaky_relu(0.1)", 5, 3), ("relu", 3000, 1000)] {
            let (law, neuron) = (law(name, width, depth, -60.0), Neuron::new(&Activation::built_in(name)).unwrap());
            assert_close(moment(&law, 1.0), 1.0, ACCURACY, name);
            assert_close(moment(&law, 2.0) / (1.0 + neuron.variance(width, depth).unwrap()), 1.0, ACCURACY, name);
        }
        // R = Y₁²Y₂, and Var z⁴ / (E z⁴)² = 96 / 9.
        assert_close(moment(&law("x^2", 6, 2, -100.0), 1.0), 1.0 + 96.0 / 54.0, ACCURACY, "x^2");
    }
}
