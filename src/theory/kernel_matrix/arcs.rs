//! The commonest closed forms of `theory::kernel`, a row at a time and with no branches, so that they vectorise.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2, TAU};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::math::lanes::vectorized;
use crate::model::Activation;
use crate::model::expr::{Expr, Homogeneous};
use crate::model::function::Function;

/// The correlations that are served. The others need the care that the plain formulas take.
const LEAST_RHO: f64 = -0.99;
const MAX_RHO: f64 = 1.0 - 1e-13;

/// For t = 1 − cos θ from 0 to 1, (sin θ − θ cos θ)/t^1.5 is this polynomial in t, to 1e-17. It is the Chebyshev fit.
const BEND: [f64; 18] = [
    0.9428090415820634,
    0.04714045207910578,
    0.007576144083861955,
    0.00175373706836867,
    0.0004882560753931928,
    0.00015211419937221656,
    5.109425451483351e-05,
    1.8349126840902954e-05,
    5.836728647220442e-06,
    5.465788068162058e-06,
    -6.112860617506946e-06,
    1.3534533881869324e-05,
    -1.7948915243909495e-05,
    1.851914883560857e-05,
    -1.3478121029425438e-05,
    6.7650531547287e-06,
    -2.0764150855211867e-06,
    3.065898678597087e-07,
];

#[derive(Clone, Copy)]
pub enum Arc {
    /// ReLU and its like, and their slopes: with the summand's weight where X and Y have one sign, and where they differ.
    Kinked([f64; 2]),
    TwoValued([f64; 2]),
    Erf,
    SlopeOfErf,
}

impl Arc {
    pub fn of(phi: &Activation) -> Option<Self> {
        let weights = |Homogeneous { right, left, .. }| [right * right + left * left, 2.0 * right * left];
        match (phi.homogeneous(), phi.expr().two_valued()) {
            (Some(form), _) => (form.degree == 1.0 && form.left != -form.right).then(|| Self::Kinked(weights(form))),
            (_, Some(form)) => Some(Self::TwoValued(weights(form))),
            _ if *phi.expr() == Expr::call(Function::Erf, Expr::X) => Some(Self::Erf),
            _ => (*phi.expr() == Function::Erf.derivative_at(&Expr::X)).then_some(Self::SlopeOfErf),
        }
    }

    /// Sets `out` to K between a point and some others, or to NaN where the correlation is not served.
    pub fn fill_row(self, std: f64, others: &[f64], covariances: &[f64], out: &mut [f64]) {
        macro_rules! each {
            (|$other:ident, $rho:ident, $sine:ident| $entry:expr) => {
                vectorized!(_ => for ((place, &$other), covariance) in out.iter_mut().zip(others).zip(covariances) {
                    let $rho = covariance / (std * $other);
                    let $sine = ((1.0 - $rho) * (1.0 + $rho)).sqrt();
                    let entry = $entry;
                    *place = if (LEAST_RHO < $rho) & ($rho < MAX_RHO) { entry } else { f64::NAN };
                })
            };
        }
        match self {
            Self::Kinked(weights) => vectorized!(simd => kinked_row(simd, weights, std, [others, covariances], out)),
            Self::TwoValued([alike, unlike]) => {
                each!(|other, rho, sine| 0.5 * unlike + (alike - unlike) * angle(sine, -rho) * TAU.recip())
            }
            Self::Erf => {
                each!(|other, rho, sine| FRAC_2_PI
                    * angle(2.0 * rho.abs() * std * other, erf_root(std, other, sine)).copysign(rho))
            }
            Self::SlopeOfErf => each!(|other, rho, sine| 2.0 * FRAC_2_PI / erf_root(std, other, sine)),
        }
    }
}

/// With the bend g = sin θ − θ cos θ at cos θ = |ρ|, ReLU's kernel is g/2π + max(ρ, 0)/2 times the standard deviations.
#[inline(always)]
fn kinked_row<S: Simd>(simd: S, [alike, unlike]: [f64; 2], std: f64, inputs: [&[f64]; 2], out: &mut [f64]) {
    let (whole, rest) = out.as_chunks_mut::<8>();
    let [others, covariances] = inputs.map(|values| values.as_chunks::<8>().0);
    let weights = [(alike + unlike) / TAU, 0.5 * alike, -0.5 * unlike];
    for ((place, others), covariances) in whole.iter_mut().zip(others).zip(covariances) {
        *place = kinked_lanes(simd, weights, std, others, covariances);
    }
    let [mut others, mut covariances] = [[1.0; 8]; 2];
    for (padded, values) in [&mut others, &mut covariances].into_iter().zip(inputs) {
        padded[..rest.len()].copy_from_slice(&values[8 * whole.len()..][..rest.len()]);
    }
    rest.copy_from_slice(&kinked_lanes(simd, weights, std, &others, &covariances)[..rest.len()]);
}

/// The weights are those of the bend, and of ρ where it is positive and where it is negative.
#[inline(always)]
fn kinked_lanes<S: Simd>(simd: S, weights: [f64; 3], std: f64, others: &[f64; 8], covariances: &[f64; 8]) -> [f64; 8] {
    let size = f64x8::load_array_ref(simd, others) * std;
    let rho = f64x8::load_array_ref(simd, covariances) / size;
    let gap = f64x8::splat(simd, 1.0) - rho.abs();
    let (square, [.., even, odd]) = (gap * gap, BEND);
    let (mut even, mut odd) = (f64x8::splat(simd, even), f64x8::splat(simd, odd));
    // Two chains, which a CPU runs side by side.
    for pair in (0..BEND.len() / 2 - 1).rev() {
        even = even.mul_add(square, BEND[2 * pair]);
        odd = odd.mul_add(square, BEND[2 * pair + 1]);
    }
    let bend = odd.mul_add(gap, even) * gap * gap.sqrt();
    let slope = rho.simd_gt(0.0).select(f64x8::splat(simd, weights[1]), f64x8::splat(simd, weights[2]));
    let entry = bend.mul_add(weights[0], slope * rho) * size;
    (rho.simd_gt(LEAST_RHO) & rho.simd_lt(MAX_RHO)).select(entry, f64x8::splat(simd, f64::NAN)).to_array()
}

/// √((1 + 2a)(1 + 2b) − 4c²), from the two standard deviations and √(1 − ρ²).
#[inline(always)]
fn erf_root(first: f64, second: f64, sine: f64) -> f64 {
    (1.0 + 2.0 * (first * first + second * second) + (2.0 * first * second * sine).powi(2)).sqrt()
}

/// atan2(y, x) for y ≥ 0. Symmetries bring the tangent within tan π/8, where 20 terms of its series are exact in f64.
#[inline(always)]
fn angle(y: f64, x: f64) -> f64 {
    let is_steep = y > x.abs();
    let (small, large) = if is_steep { (x.abs(), y) } else { (y, x.abs()) };
    let is_turned = small > (SQRT_2 - 1.0) * large;
    let (above, below, start) = if is_turned { (small - large, small + large, FRAC_PI_4) } else { (small, large, 0.0) };
    let tangent = above / below;
    let (square, mut even, mut odd) = (tangent * tangent, 0.0, 0.0);
    // Two chains, which a CPU runs side by side.
    for pair in (0..10).rev() {
        even = even * (square * square) + f64::from(4 * pair + 1).recip();
        odd = odd * (square * square) + f64::from(4 * pair + 3).recip();
    }
    let within_octant = start + tangent * (even - square * odd);
    let within_quadrant = if is_steep { FRAC_PI_2 - within_octant } else { within_octant };
    if x < 0.0 { PI - within_quadrant } else { within_quadrant }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::linspace;
    use crate::model::pair::Pair;
    use crate::testing::assert_close;
    use crate::theory::kernel::kernel;

    #[test]
    fn rows_match_the_plain_formulas() {
        let rhos: Vec<f64> = linspace(-0.98, 0.999, 999).chain([1e-9]).collect();
        let (others, covariances) = (vec![7.0; 1000], rhos.iter().map(|rho| 2.1 * rho).collect::<Vec<_>>());
        let (activations, mut row) =
            (["relu", "leaky_relu(0.3)", "abs", "erf"].map(Activation::built_in), vec![0.0; 1000]);
        for phi in activations.iter().flat_map(|phi| [phi.clone(), phi.slope().unwrap()]) {
            Arc::of(&phi).unwrap().fill_row(0.3, &others, &covariances, &mut row);
            for (&found, &rho) in row.iter().zip(&rhos) {
                assert_close(found, kernel(&phi, Pair { std: [0.3, 7.0], rho }), 1e-14, (phi.name(), rho));
            }
        }
    }
}
