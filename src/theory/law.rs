//! The exact law of one neuron's summand V = φ(X)φ(Y), in logarithms.
//!
//! For unit variances XY = E·(cos ψ + ρ), where E is exponential with mean 1 and ψ is uniform: E is half
//! the squared radius of the pair in polar form. So P(XY > s) = (1/π) ∫ exp(−s / (cos ψ + ρ)) dψ, over the
//! ψ from 0 to acos(−ρ). That serves any power or ReLU. Other activations are integrated over X.

use std::f64::consts::{LN_2, PI};

use super::gaussian::{marks, pair_mean, single_mean};
use super::kernel::polar_gain;
use super::level_sets::{LevelSets, REACH};
use super::plane::Plane;
use crate::math::quadrature::{Integral, ln_integrate};
use crate::math::special::{ln_add, ln_complement};
use crate::math::{bisect, largest, linspace, sorted};
use crate::model::expr::Homogeneous;
use crate::model::growth::{Certainty, Growth};
use crate::model::{Activation, Pair};

/// The relative error of a probability that is given as exact.
pub const ACCURACY: f64 = 1e-8;

pub struct Law<'a> {
    phi: &'a Activation,
    pair: Pair,
    form: Form<'a>,
    /// 2 for the summand, and 1 for φ alone.
    factors: f64,
}

enum Form<'a> {
    /// V is a power of XY in each quadrant.
    Homogeneous(Homogeneous),
    /// V is a function of one normal.
    Line(LevelSets<'a>),
    /// Given X, V is a function of one normal.
    Plane(Box<Plane<'a>>),
}

impl<'a> Law<'a> {
    /// The law of φ(X)φ(Y), or `None` if φ oscillates too fast at this scale to integrate.
    pub fn of_summand(phi: &'a Activation, pair: Pair) -> Option<Self> {
        let [x, y] = pair.std;
        let form = match phi.homogeneous() {
            Some(form) if x * y > 0.0 => Form::Homogeneous(form),
            _ if x * y == 0.0 || pair.rho.abs() == 1.0 => {
                let y = y.copysign(pair.rho);
                let marks = marks(phi, 0.0, x, REACH).chain(marks(phi, 0.0, y, REACH));
                Form::Line(LevelSets::new(move |z| phi.eval(x * z) * phi.eval(y * z), marks)?)
            }
            _ => Form::Plane(Box::new(Plane::new(phi, pair)?)),
        };
        Some(Self { phi, pair, form, factors: 2.0 })
    }

    /// The law of φ(std·G) alone.
    pub fn of_activation(phi: &'a Activation, std: f64) -> Option<Self> {
        let sets = LevelSets::new(move |z| phi.eval(std * z), marks(phi, 0.0, std, REACH))?;
        Some(Self { phi, pair: Pair::diagonal(std), form: Form::Line(sets), factors: 1.0 })
    }

    /// A scale s below which E exp(|V / s|^α) diverges, as φ's leading terms show; else 0.
    pub fn critical_scale(&self, alpha: f64) -> f64 {
        let (degree, Pair { std, rho }) = (2.0 / (self.factors * alpha), self.pair);
        let [right, left] = [1.0, -1.0].map(|direction| self.leading_factor(direction, degree));
        // In each quadrant, |XY| has an exponential tail.
        let quadrants = [(right.max(left).powi(2), 1.0 + rho), (right * left, 1.0 - rho)];
        largest(quadrants.map(|(gain, mean)| gain * (std[0] * std[1] * mean).powf(degree))).powf(self.factors / 2.0)
    }

    /// The c for which |φ(x)| keeps coming back to c·|x|^`degree` in one direction, or 0.
    fn leading_factor(&self, direction: f64, degree: f64) -> f64 {
        let side = Growth::of(self.phi.expr(), direction);
        let is_power = side.rate == 0.0 && side.logs == 0.0 && (side.degree - degree).abs() < 1e-12;
        match side.certainty {
            Certainty::Exact if is_power => side.factor.abs(),
            // The envelope's own factor is only a bound, so the peaks are looked at.
            Certainty::Envelope if is_power => {
                let far =
                    linspace(1e7, 1e7 + 100.0, 20_001).map(|x| self.phi.eval(direction * x).abs() / x.powf(degree));
                Some(largest(far)).filter(|&seen| seen < 0.9999 * side.factor.abs()).unwrap_or(side.factor.abs())
            }
            _ => 0.0,
        }
    }

    /// The summand at two independent standard normals, if it turns so often that its law is slow to follow.
    pub fn winding_summand(&self) -> Option<impl Fn(f64, f64) -> f64 + Sync> {
        let winds = matches!(&self.form, Form::Plane(plane) if plane.turns() > 12);
        winds.then_some(|u, v| self.pair.summand(self.phi, u, v))
    }

    /// The smallest ln P at which this law is accurate.
    pub fn depth(&self) -> f64 {
        if matches!(self.form, Form::Homogeneous(_)) { -1e6 } else { -850.0 }
    }

    /// ln P(|V − centre| ≥ t), or NaN if its quadrature does not reach [`ACCURACY`].
    pub fn ln_survival(&self, centre: f64, t: f64) -> f64 {
        self.ln_survival_within(centre, t, ACCURACY)
    }

    pub fn ln_survival_within(&self, centre: f64, t: f64, accuracy: f64) -> f64 {
        let found = self.estimate(centre, t, 0.03 * accuracy);
        // Beyond the law's depth, all that is claimed is that P is as small as that.
        if found.value < self.depth() { found.value } else { found.within(accuracy) }
    }

    fn estimate(&self, centre: f64, t: f64, tolerance: f64) -> Integral {
        let both = ln_sum_of(self.ln_beyond(1.0, centre + t, tolerance), self.ln_beyond(-1.0, t - centre, tolerance));
        Integral { value: both.value.min(0.0), ..both }
    }

    /// The t at which the survival of |V − centre| falls to exp(`ln_p`).
    pub fn quantile(&self, centre: f64, ln_p: f64) -> f64 {
        bisect(-690.0, 700.0, 42, |ln_t| self.estimate(centre, ln_t.exp(), ACCURACY).value > ln_p).exp()
    }

    /// ln P(sign·V > level).
    fn ln_beyond(&self, sign: f64, level: f64, tolerance: f64) -> Integral {
        let Pair { std, rho } = self.pair;
        match &self.form {
            Form::Homogeneous(_) if level < 0.0 => {
                let Integral { value, error } = self.ln_beyond(-sign, -level, tolerance);
                Integral { value: ln_complement(value), error: error / (-value).exp_m1().max(f64::MIN_POSITIVE) }
            }
            Form::Homogeneous(Homogeneous { degree, right, left }) => {
                let quadrants = [(right * right, rho, -LN_2), (left * left, rho, -LN_2), (right * left, -rho, 0.0)];
                let reached = quadrants.into_iter().filter(|(gain, ..)| sign * gain > 0.0);
                reached.fold(NEVER, |total, (gain, rho, ln_share)| {
                    let tail = ln_product_tail((level / gain.abs()).powf(degree.recip()) / (std[0] * std[1]), rho);
                    ln_sum_of(total, Integral { value: ln_share + tail.value, ..tail })
                })
            }
            Form::Line(sets) => Integral { value: sets.ln_beyond(sign, level, 0.0, 1.0), error: 0.0 },
            Form::Plane(plane) => plane.ln_beyond(sign, level, tolerance),
        }
    }

    /// E f(V), by quadrature.
    pub fn mean(&self, aim: f64, f: impl Fn(f64) -> f64) -> f64 {
        if self.factors == 1.0 {
            single_mean(self.phi, self.pair.std[0], f)
        } else {
            pair_mean(self.phi, self.pair, aim, f)
        }
    }

    pub fn is_bounded(&self) -> bool {
        self.phi.growth().is_bounded()
    }
}

const NEVER: Integral = Integral { value: f64::NEG_INFINITY, error: 0.0 };

/// The sum of two probabilities in logarithms, with each one's error weighted by its share.
fn ln_sum_of(a: Integral, b: Integral) -> Integral {
    let value = ln_add(a.value, b.value);
    let part = |term: Integral| if term.value > value - 50.0 { term.error * (term.value - value).exp() } else { 0.0 };
    Integral { value, error: if a.value.is_nan() || b.value.is_nan() { f64::INFINITY } else { part(a) + part(b) } }
}

/// ln P(XY > s) for unit variances and s ≥ 0, from XY = Exp(1) · (cos ψ + ρ) with ψ uniform.
fn ln_product_tail(s: f64, rho: f64) -> Integral {
    let end = (-rho).acos();
    if end == 0.0 || s > 1e9 * (1.0 + rho) {
        return NEVER;
    }
    // A large s makes a narrow peak at 0, and a small one a steep fall at the end.
    let ln_peak = -s / (1.0 + rho);
    let near_ends = if ln_peak < -1.0 {
        [3.0, 8.0].map(|widths| widths / (-ln_peak).sqrt())
    } else {
        [1e-2, 1e-5].map(|gap| 1.0 - gap)
    };
    let shares = near_ends.into_iter().filter(|&share| share < 1.0).chain([0.0, 0.5, 1.0]);
    // 1 / (cos ψ + ρ) less its value at 0, in a form with no cancellation.
    let ln_fall = |psi: f64| ln_peak * 2.0 * (0.5 * psi).sin().powi(2) / polar_gain(psi, end).max(1e-290);
    let integral = ln_integrate(&sorted(shares.map(|share| share * end)), 0.0, 1e-11, ln_fall);
    Integral { value: integral.value + ln_peak - PI.ln(), ..integral }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::LN_10;

    use super::*;
    use crate::math::geomspace;
    use crate::stats::survival::weibull_slope;
    use crate::testing::{assert_close, reference};
    use crate::theory::kernel::kernel;

    fn log10_survival(phi: &Activation, pair: Pair, t: f64) -> f64 {
        Law::of_summand(phi, pair).unwrap().ln_survival(kernel(phi, pair), t) / LN_10
    }

    #[test]
    fn survival_matches_the_reference_table() {
        for row in reference("survival") {
            let (phi, expected) = (row.activation(), row.number(5));
            let tolerance = if phi.homogeneous().is_some() { 1e-8 * expected.abs() } else { 1e-4 };
            assert_close(log10_survival(&phi, row.pair(), row.number(4)), expected, tolerance, &row);
        }
    }

    #[test]
    fn the_general_integral_reproduces_the_closed_laws() {
        for row in reference("survival").iter().filter(|row| ["relu", "x^2", "x^3"].contains(&row.0[0].as_str())) {
            let hidden = Activation::built_in(&format!("{}+0*tanh", row.0[0]));
            assert_close(
                log10_survival(&hidden, row.pair(), row.number(4)),
                row.number(5),
                1e-8 * row.number(5).abs().max(1.0),
                row,
            );
        }
    }

    #[test]
    fn the_law_is_right_where_the_integrand_has_steps() {
        let (gelu, erf) = (Activation::built_in("gelu"), Activation::built_in("erf"));
        assert_close(log10_survival(&gelu, Pair::unit(-0.99999), 0.0705), -0.723, 3e-3, "as sampling gives");
        assert_close(
            10f64.powf(log10_survival(&erf, Pair::unit(0.5), 0.734_489_440_917_968_8)),
            0.086_888_71,
            1e-8,
            "erf",
        );
    }

    /// Exchanging X and Y changes every integrand and edge, and must not change the law.
    #[test]
    fn the_law_is_the_same_to_1e_minus_8_whichever_variable_is_integrated() {
        for name in ["erf", "gelu", "sin", "softplus", "max(min(x,1),-1)", "x*exp(-x^2)", "relu+0*tanh"] {
            let phi = Activation::built_in(name);
            for (scale, rho) in
                [(1.0, 0.5), (1.0, -0.99999), (0.01, 0.9), (1.0, 1.0 - 1e-9), (4.0, -0.3), (300.0, 0.99)]
            {
                let pairs = [[1.0, 0.7], [0.7, 1.0]].map(|stds| Pair { std: stds.map(|std| scale * std), rho });
                let [Some(first), Some(second)] = pairs.map(|pair| Law::of_summand(&phi, pair)) else {
                    assert!(name == "sin" && scale > 1.0);
                    continue;
                };
                let centre = kernel(&phi, pairs[0]);
                let ends = [-0.5, -14.0].map(|ln_p| first.quantile(centre, ln_p));
                for t in geomspace(1.01 * ends[0], 0.99 * ends[1], 12).filter(|t| (t / centre.abs() - 1.0).abs() > 1e-4)
                {
                    let [a, b] = [&first, &second].map(|law| law.ln_survival(centre, t));
                    assert!(
                        a == b || (a - b).abs() <= 1e-8 || a.max(b) < first.depth(),
                        "{name} {scale} {rho} {t}: {a} {b}"
                    );
                }
            }
        }
    }

    #[test]
    fn slopes_match_the_reference_table() {
        for row in reference("slopes") {
            let (phi, pair) = (row.activation(), Pair::unit(row.number(1)));
            let (law, centre) = (Law::of_summand(&phi, pair).unwrap(), kernel(&phi, pair));
            let [first, last] = [2, 3].map(|column| law.quantile(centre, row.number(column) * LN_10));
            let points: Vec<_> = geomspace(first, last, 50).map(|t| (t, law.ln_survival(centre, t))).collect();
            assert_close(weibull_slope(&points).unwrap(), row.number(4), 5e-4, &row);
            assert_close(pair.summand_class(&phi).order().unwrap(), row.number(5), 1e-12, &row);
        }
    }
}
