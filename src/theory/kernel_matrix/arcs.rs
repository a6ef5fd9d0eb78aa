//! The commonest closed forms of `theory::kernel`, a row at a time and with no branches, so that they vectorise.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, TAU};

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

/// For x from 0 to ½, (asin x)/x is this polynomial in x², to 2e-18. It too is the Chebyshev fit.
const ARCSINE: [f64; 14] = [
    1.0,
    0.16666666666666796,
    0.07499999999966611,
    0.04464285717686322,
    0.030381942642327187,
    0.022372216106072148,
    0.017351600625343435,
    0.01398088299217101,
    0.011398850408440755,
    0.010778675120995992,
    0.0037180577483250537,
    0.02166805886905636,
    -0.02093065831518245,
    0.03257934796692842,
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

    /// What the formula needs of each point, beside its standard deviation.
    pub fn factor(self, std: f64) -> f64 {
        match self {
            Self::Kinked(_) | Self::TwoValued(_) => std,
            Self::Erf | Self::SlopeOfErf => (0.5 + std * std).sqrt().recip(),
        }
    }

    /// Sets `out` to K between a point and some others, or to NaN where the correlation is not served.
    pub fn fill_row(self, std: f64, others: Others<'_>, out: &mut [f64]) {
        vectorized!(simd => self.fill_row_with(simd, std, others, out))
    }

    #[inline(always)]
    fn fill_row_with<S: Simd>(self, simd: S, std: f64, others: Others<'_>, out: &mut [f64]) {
        let (own, splat) = (self.factor(std), |value: f64| f64x8::splat(simd, value));
        macro_rules! each {
            (|$rho:pat_param, $covariance:pat_param, $factors:pat_param| $entry:expr) => {
                each_vector(
                    simd,
                    others,
                    out,
                    #[inline(always)]
                    |stds, factors, covariance| {
                        let rho = covariance / (stds * std);
                        let ($rho, $covariance, $factors) = (rho, covariance, factors * own);
                        (rho.simd_gt(LEAST_RHO) & rho.simd_lt(MAX_RHO)).select($entry, splat(f64::NAN))
                    },
                )
            };
        }
        match self {
            // With the bend g = sin θ − θ cos θ at cos θ = |ρ|, ReLU's kernel is g/2π + max(ρ, 0)/2 times the two
            // standard deviations.
            Self::Kinked([alike, unlike]) => each!(|rho, _, size| {
                let gap = splat(1.0) - rho.abs();
                let bend = polynomial(&BEND, gap) * gap * gap.sqrt();
                let slope = rho.simd_gt(0.0).select(splat(0.5 * alike), splat(-0.5 * unlike));
                bend.mul_add((alike + unlike) / TAU, slope * rho) * size
            }),
            Self::TwoValued([alike, unlike]) => {
                each!(|rho, _, _| arcsine(rho).mul_add((alike - unlike) / TAU, 0.25 * (alike + unlike)))
            }
            // With x = c/√((½ + a)(½ + b)) for the variances a and b, erf's kernel is (2/π) asin x. That of its slope is
            // the derivative of this in the covariance c.
            Self::Erf => each!(|_, covariance, factors| arcsine(covariance * factors) * FRAC_2_PI),
            Self::SlopeOfErf => each!(|_, covariance, factors| {
                let x = covariance * factors;
                factors * FRAC_2_PI / ((splat(1.0) - x) * (x + 1.0)).sqrt()
            }),
        }
    }
}

/// The points of a row's columns.
#[derive(Clone, Copy)]
pub struct Others<'a> {
    pub stds: &'a [f64],
    /// By [`Arc::factor`].
    pub factors: &'a [f64],
    /// With the row's own point.
    pub covariances: &'a [f64],
}

/// Sets `out` to `entry` of the three fields of `others`, eight columns at a time.
#[inline(always)]
fn each_vector<S: Simd>(
    simd: S,
    others: Others<'_>,
    out: &mut [f64],
    entry: impl Fn(f64x8<S>, f64x8<S>, f64x8<S>) -> f64x8<S>,
) {
    let (whole, rest) = out.as_chunks_mut::<8>();
    let inputs = [others.stds, others.factors, others.covariances];
    let [stds, factors, covariances] = inputs.map(|values| &values.as_chunks::<8>().0[..whole.len()]);
    for (at, place) in whole.iter_mut().enumerate() {
        let load = f64x8::load_array_ref;
        *place = entry(load(simd, &stds[at]), load(simd, &factors[at]), load(simd, &covariances[at])).to_array();
    }
    if !rest.is_empty() {
        let mut padded = [[1.0; 8]; 3];
        for (padded, values) in padded.iter_mut().zip(inputs) {
            padded[..rest.len()].copy_from_slice(&values[8 * whole.len()..][..rest.len()]);
        }
        let load = f64x8::load_array_ref;
        let last = entry(load(simd, &padded[0]), load(simd, &padded[1]), load(simd, &padded[2]));
        rest.copy_from_slice(&last.to_array()[..rest.len()]);
    }
}

/// There is an even number of coefficients, from the constant up.
#[inline(always)]
fn polynomial<S: Simd, const LEN: usize>(coefficients: &[f64; LEN], x: f64x8<S>) -> f64x8<S> {
    let square = x * x;
    let (mut even, mut odd) =
        (f64x8::splat(x.simd, coefficients[LEN - 2]), f64x8::splat(x.simd, coefficients[LEN - 1]));
    // Two chains, which a CPU runs side by side.
    for pair in (0..LEN / 2 - 1).rev() {
        even = even.mul_add(square, coefficients[2 * pair]);
        odd = odd.mul_add(square, coefficients[2 * pair + 1]);
    }
    odd.mul_add(x, even)
}

/// Beyond ½ it uses asin x = π/2 − 2 asin √((1 − x)/2).
#[inline(always)]
fn arcsine<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let size = x.abs();
    let is_steep = size.simd_gt(0.5);
    let folded = size.mul_add(-0.5, 0.5);
    let (square, sine) = (is_steep.select(folded, size * size), is_steep.select(folded.sqrt(), size));
    let angle = sine * polynomial(&ARCSINE, square);
    is_steep.select(angle.mul_add(-2.0, FRAC_PI_2), angle).copysign(x)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::{largest, linspace};
    use crate::model::pair::Pair;
    use crate::testing::assert_close;
    use crate::theory::kernel::kernel;

    #[test]
    fn rows_match_the_plain_formulas() {
        let rhos: Vec<f64> = linspace(-0.98, 0.999, 1002).chain([1e-9]).collect();
        let activations = ["relu", "leaky_relu(0.3)", "abs", "erf"].map(Activation::built_in);
        // Where erf saturates, the rounding of the covariance itself is magnified by up to 1/(1 − ρ).
        for (std, share) in [([0.3, 7.0], 4e-15), ([2.0, 3.0], 1e-14), ([1e-60, 1e60], 1e-14), ([3e3, 1e60], 1e-12)] {
            for phi in activations.iter().flat_map(|phi| [phi.clone(), phi.slope().unwrap()]) {
                let (arc, mut row) = (Arc::of(&phi).unwrap(), vec![0.0; rhos.len()]);
                let [stds, factors] = &[std[1], arc.factor(std[1])].map(|value| vec![value; rhos.len()]);
                let covariances = &Vec::from_iter(rhos.iter().map(|rho| std[0] * std[1] * rho));
                arc.fill_row(std[0], Others { stds, factors, covariances }, &mut row);
                let size = largest(row.iter().map(|entry| entry.abs()));
                for (&found, &rho) in row.iter().zip(&rhos) {
                    assert_close(found, kernel(&phi, Pair { std, rho }), share * size, (phi.name(), std, rho));
                }
            }
        }
    }
}
