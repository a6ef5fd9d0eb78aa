//! The exact law of one neuron's summand V = φ(X)φ(Y), in logarithms.

use std::f64::consts::{LN_2, PI};

use super::kernel::marks;
use super::level_sets::{LevelSets, REACH};
use crate::math::quadrature::ln_integrate;
use crate::math::special::{ln_add, ln_complement, ln_normal_density};
use crate::math::{bisect, geomspace, largest, linspace, sorted};
use crate::model::activation::Activation;
use crate::model::expr::Homogeneous;
use crate::model::growth::Certainty;
use crate::model::pair::Pair;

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
    /// Given X, V is a function of one normal. The edges are those of the integral over X.
    Plane(LevelSets<'a>, Vec<f64>),
}

impl<'a> Law<'a> {
    /// The law of φ(X)φ(Y), or `None` if φ oscillates too fast at this scale to integrate.
    pub fn of_summand(phi: &'a Activation, pair: Pair) -> Option<Self> {
        let [x, y] = pair.std;
        let sets = |std: f64| LevelSets::new(move |z| phi.eval(std * z), marks(phi, 0.0, std, REACH));
        let form = match phi.homogeneous() {
            Some(form) if x * y > 0.0 => Form::Homogeneous(form),
            _ if x * y == 0.0 || pair.rho.abs() == 1.0 => {
                let y = y.copysign(pair.rho);
                let marks = marks(phi, 0.0, x, REACH).chain(marks(phi, 0.0, y, REACH));
                Form::Line(LevelSets::new(move |z| phi.eval(x * z) * phi.eval(y * z), marks)?)
            }
            _ => {
                let outer = sets(x)?;
                let edges = linspace(-REACH, REACH, 181).chain(marks(phi, 0.0, x, REACH)).chain(outer.turning_points());
                Form::Plane(sets(y)?, sorted(edges))
            }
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
        let [right, left] = self.phi.growths().map(|side| {
            let plain = side.certainty == Certainty::Exact && side.rate == 0.0 && side.logs == 0.0;
            if plain && (side.degree - degree).abs() < 1e-12 { side.factor.abs() } else { 0.0 }
        });
        // In each quadrant, |XY| has an exponential tail.
        let quadrants = [(right.max(left).powi(2), 1.0 + rho), (right * left, 1.0 - rho)];
        largest(quadrants.map(|(gain, mean)| gain * (std[0] * std[1] * mean).powf(degree))).powf(self.factors / 2.0)
    }

    /// The smallest ln P at which this law is accurate.
    pub fn depth(&self) -> f64 {
        if matches!(self.form, Form::Homogeneous(_)) { -1e6 } else { -850.0 }
    }

    /// ln P(|V − centre| ≥ t).
    pub fn ln_survival(&self, centre: f64, t: f64) -> f64 {
        ln_add(self.ln_beyond(1.0, centre + t), self.ln_beyond(-1.0, t - centre)).min(0.0)
    }

    /// The t at which the survival of |V − centre| falls to exp(`ln_p`).
    pub fn quantile(&self, centre: f64, ln_p: f64) -> f64 {
        bisect(-690.0, 700.0, 42, |ln_t| self.ln_survival(centre, ln_t.exp()) > ln_p).exp()
    }

    /// ln P(sign·V > level).
    fn ln_beyond(&self, sign: f64, level: f64) -> f64 {
        let Pair { std, rho } = self.pair;
        match &self.form {
            Form::Homogeneous(_) if level < 0.0 => ln_complement(self.ln_beyond(-sign, -level)),
            Form::Homogeneous(Homogeneous { degree, right, left }) => {
                let quadrants = [(right * right, rho, -LN_2), (left * left, rho, -LN_2), (right * left, -rho, 0.0)];
                let reached = quadrants.into_iter().filter(|(gain, ..)| sign * gain > 0.0);
                reached.fold(f64::NEG_INFINITY, |total, (gain, rho, ln_share)| {
                    let product = (level / gain.abs()).powf(degree.recip()) / (std[0] * std[1]);
                    ln_add(total, ln_share + ln_product_tail(product, rho))
                })
            }
            Form::Line(sets) => sets.ln_beyond(sign, level, 0.0, 1.0),
            Form::Plane(sets, edges) => ln_integrate(edges, 1e-8, |u| {
                let factor = sign * self.phi.eval(std[0] * u);
                let given_x = match factor {
                    0.0 if level < 0.0 => 0.0,
                    0.0 => f64::NEG_INFINITY,
                    _ => sets.ln_beyond(factor.signum(), level / factor.abs(), rho * u, self.pair.residual()),
                };
                ln_normal_density(u) + given_x
            }),
        }
    }
}

/// ln P(XY > s) for unit variances and s ≥ 0, from XY = Exp(1) · (cos ψ + ρ) with ψ uniform.
fn ln_product_tail(s: f64, rho: f64) -> f64 {
    let end = (-rho).acos();
    if end == 0.0 || s > 1e9 {
        return f64::NEG_INFINITY;
    }
    let shares = geomspace(1e-3, 0.5, 7).chain(geomspace(0.1, 1e-9, 9).map(|gap| 1.0 - gap)).chain([0.0, 1.0]);
    let gain = |psi: f64| ((1.0 + rho) - 2.0 * (0.5 * psi).sin().powi(2)).max(1e-290);
    ln_integrate(&sorted(shares.map(|share| share * end)), 1e-11, |psi| -s / gain(psi)) - PI.ln()
}

#[cfg(test)]
mod tests {
    use std::f64::consts::LN_10;

    use super::*;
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
            assert_close(log10_survival(&hidden, row.pair(), row.number(4)), row.number(5), 1e-4, row);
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
