//! K for nearly parallel pairs and an activation of straight pieces, such as a hard tanh.
//!
//! A derivative of K in the covariance is the kernel of φ′ (Price, *A Useful Theorem for Nonlinear Devices Having
//! Gaussian Inputs*, 1958), and φ″ is a spike of weight wⱼ at each knot. So Taylor's formula about ρ = 1 gives, for
//! standard deviations a and b and the angle θ,
//!
//! ```text
//! K = E φ(az)φ(bz) − ab (1 − cos θ) E φ′(az)φ′(bz) + (ab/2π) Σ wⱼwₖ ∫ (cos t − cos θ) e(t) dt
//! ```
//!
//! from t = 0 to θ, with e(t) = exp(−(x − y)² / 2sin²t − xy / (1 + cos t)) for the knots at x = xⱼ/a and y = xₖ/b. For a
//! staircase with steps wⱼ, one derivative does: K = E φ(az)φ(bz) − (1/2π) Σ wⱼwₖ ∫ e(t) dt. A negative ρ turns b round.

use std::f64::consts::TAU;

use crate::math::quadrature::{Terms, integrate};
use crate::math::special::{ln_normal_density, normal_tail};
use crate::model::{Activation, Pair};
use crate::theory::polyline::{Line, Polyline};

/// Further from parallel, the Hermite series is short.
const LEAST_RHO: f64 = 0.9;
/// An integral whose exponent stays below minus this is left out.
const NEGLIGIBLE: f64 = 36.0;
/// An entry below this share of its terms has lost too many digits.
const LEAST_SHARE: f64 = 1e-5;

pub struct Straight {
    knots: Vec<f64>,
    lines: Vec<Line>,
    /// Each knot at which it bends or steps, with by how much.
    spikes: Vec<(f64, f64)>,
    is_staircase: bool,
}

impl Straight {
    /// `None` unless φ is made of straight pieces that either all meet or are all flat.
    pub fn new(phi: &Activation) -> Option<Self> {
        let (knots, lines) = Polyline::new(phi.expr())?.into_pieces();
        let is_staircase = lines.iter().all(|line| line[1] == 0.0);
        let changes =
            lines.windows(2).map(|both| both[1][usize::from(!is_staircase)] - both[0][usize::from(!is_staircase)]);
        let spikes = knots.iter().copied().zip(changes).filter(|&(_, change)| change != 0.0).collect();
        (is_staircase || phi.jump().is_none()).then_some(Self { knots, lines, spikes, is_staircase })
    }

    /// `None` where the formula is not accurate, or would take an integral and `may_integrate` is not set.
    pub fn kernel(&self, pair: Pair, may_integrate: bool) -> Option<f64> {
        if pair.rho.abs() < LEAST_RHO || pair.std.contains(&0.0) {
            return None;
        }
        let (a, b, sine) = (pair.std[0], pair.std[1].copysign(pair.rho), pair.residual());
        let (angle, gap) = (sine.asin(), 1.0 - pair.rho.abs());
        let mut remainder = 0.0;
        for (&(first, of_first), &(second, of_second)) in
            self.spikes.iter().flat_map(|j| self.spikes.iter().map(move |k| (j, k)))
        {
            let (x, y) = (first / a, second / b);
            if sine == 0.0 || 0.5 * ((x - y) / sine).powi(2) + 0.5 * x * y > NEGLIGIBLE {
                continue;
            }
            let integrand = |t: f64| {
                let weight = if self.is_staircase {
                    -b.signum()
                } else {
                    2.0 * a * b.abs() * (0.5 * (angle + t)).sin() * (0.5 * (angle - t)).sin()
                };
                weight * (-0.5 * ((x - y) / t.sin()).powi(2) - x * y / (1.0 + t.cos())).exp()
            };
            // The integrand rises from 0 where t passes the knots' distance.
            let rises = [0.25, 1.0, 8.0, 100.0, 1e4].map(|times| times * (x - y).abs());
            let edges = [0.0].into_iter().chain(rises.into_iter().filter(|&t| 0.0 < t && t < angle)).chain([angle]);
            remainder += of_first
                * of_second
                * may_integrate.then(|| integrate(&Vec::from_iter(edges), 1e-11, integrand))?.within(1e-10);
        }
        let [values, slopes] = self.parallel_kernels(a, b);
        let Terms { value, size } = [values, slopes.times(-gap), (remainder / TAU).into()].into_iter().sum();
        (value.abs() > LEAST_SHARE * size).then_some(value)
    }

    /// E φ(az)φ(bz) and ab E φ′(az)φ′(bz), from the moments of z over each stretch in which both are straight.
    fn parallel_kernels(&self, a: f64, b: f64) -> [Terms; 2] {
        let count = self.knots.len();
        // Along rising z, the second factor meets its knots backwards if b is negative.
        let turned = |passed: usize, last: usize| if b > 0.0 { passed } else { last - passed };
        let (mut passed, mut below, mut sums) = ([0, 0], [0.0; 3], [Terms::from(0.0); 2]);
        loop {
            let next = [
                self.knots.get(passed[0]).map_or(f64::INFINITY, |knot| knot / a),
                if passed[1] < count { self.knots[turned(passed[1], count - 1)] / b } else { f64::INFINITY },
            ];
            let z = next[0].min(next[1]);
            let (mass, density) = (normal_tail(-z), ln_normal_density(z).exp());
            // E 1, E z and E z² over all below z.
            let up_to = if z.is_finite() { [mass, -density, mass - z * density] } else { [1.0, 0.0, 1.0] };
            let ([p, q], [r, s]) = (self.lines[passed[0]], self.lines[turned(passed[1], count)]);
            let part = |weight: f64, power: usize| Terms {
                value: weight * (up_to[power] - below[power]),
                size: weight.abs() * (up_to[0] + up_to[power].abs()),
            };
            let slopes = q * a * s * b;
            sums[0] = [sums[0], part(p * r, 0), part(p * s * b + q * a * r, 1), part(slopes, 2)].into_iter().sum();
            sums[1] = [sums[1], part(slopes, 0)].into_iter().sum();
            if !z.is_finite() {
                return [sums[0], sums[1]];
            }
            below = up_to;
            passed[usize::from(next[1] < next[0])] += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;
    use crate::theory::kernel::summand_moment;

    #[test]
    fn the_formula_matches_quadrature() {
        for phi in
            ["hardtanh", "relu6", "leaky_relu(x-1,0.2)", "step(1-abs(x))", "2*sign(x-0.5)+1"].map(Activation::built_in)
        {
            let straight = Straight::new(&phi).unwrap();
            for (std, rho) in [[1.0, 1.0], [3.0, 3.1], [0.7, 20.0], [40.0, 41.0]]
                .into_iter()
                .flat_map(|std| [0.92, 0.9999, 1.0, -0.95, -0.999999].map(|rho| (std, rho)))
            {
                let (pair, expected) = (Pair { std, rho }, summand_moment(&phi, Pair { std, rho }, 1));
                match straight.kernel(pair, true) {
                    Some(found) => assert_close(found, expected, 1e-10 * expected.abs(), (&phi, pair)),
                    None => assert!(phi.name() != "hardtanh", "{pair:?}"),
                }
            }
        }
    }
}
