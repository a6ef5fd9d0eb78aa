//! The commonest closed forms of `theory::kernel`, a row at a time and with no branches, so that they vectorise.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2, TAU};

use crate::math::lanes::vectorized;
use crate::model::Activation;
use crate::model::expr::{Expr, Homogeneous};
use crate::model::function::Function;

/// The correlations that are served. The others need the care that the plain formulas take.
const LEAST_RHO: f64 = -0.99;
const MAX_RHO: f64 = 1.0 - 1e-13;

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
            Self::Kinked([alike, unlike]) => each!(|other, rho, sine| {
                std * other * ((alike + unlike) * (sine + rho * angle(sine, -rho)) - unlike * PI * rho) * TAU.recip()
            }),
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
