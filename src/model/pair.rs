//! The two pre-activations of one neuron.

use serde::{Deserialize, Serialize};

use super::activation::Activation;
use super::growth::{Growth, TailClass};
use crate::math::{largest, linspace};

/// A centred Gaussian pair (X, Y).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    pub std: [f64; 2],
    /// The correlation; 0 if either variable is constant.
    pub rho: f64,
}

impl Pair {
    pub fn unit(rho: f64) -> Self {
        Self { std: [1.0; 2], rho }
    }

    /// One variable, twice.
    pub fn diagonal(std: f64) -> Self {
        Self { std: [std; 2], rho: 1.0 }
    }

    pub fn from_covariance(a: f64, b: f64, c: f64) -> Self {
        Self::from_stds([a.sqrt(), b.sqrt()], c)
    }

    pub fn from_stds(std: [f64; 2], covariance: f64) -> Self {
        let rho = if std[0] == 0.0 || std[1] == 0.0 { 0.0 } else { covariance / std[0] / std[1] };
        // Parallel rows miss ±1 by rounding, and the law at ±1 is of another kind.
        Self { std, rho: if rho.abs() > 1.0 - 1e-14 { rho.signum() } else { rho } }
    }

    /// √(1 − ρ²), the part of Y that X does not explain.
    pub fn residual(&self) -> f64 {
        ((1.0 - self.rho) * (1.0 + self.rho)).sqrt()
    }

    /// φ(X)φ(Y) at the point (u, v) of two independent standard normals.
    pub fn summand(&self, phi: &Activation, u: f64, v: f64) -> f64 {
        phi.eval(self.std[0] * u) * phi.eval(self.std[1] * (self.rho * u + self.residual() * v))
    }

    /// The growth of φ(X)φ(Y) in the direction where it is fastest.
    pub fn summand_growth(&self, phi: &Activation) -> Growth {
        let [right, left] = phi.growths();
        let [x, y] = self.std.map(|std| if std == 0.0 { Growth::constant(phi.eval(0.0)) } else { phi.growth() });
        if self.rho == -1.0 { right.times(left) } else { x.times(y) }
    }

    /// Only growth as exp(cx²) can outrun the density, in the quadrants that ρ favours.
    pub fn summand_has_variance(&self, phi: &Activation) -> bool {
        let [right, left] = phi.growths().map(|side| if side.reach == 2.0 { 4.0 * side.rate.max(0.0) } else { 0.0 });
        let quadrants = if self.rho < 0.0 { [[right, left], [left, right]] } else { [[right; 2], [left; 2]] };
        quadrants.into_iter().all(|rates| {
            let [a, b] = [0, 1].map(|at| rates[at] * self.std[at].powi(2));
            (1.0 - a) * (1.0 - b) > self.rho.powi(2) * a * b
        })
    }

    /// The largest |φ(X)φ(Y) − centre| within `reach` standard deviations, on a grid.
    pub fn summand_extent(&self, phi: &Activation, centre: f64, reach: f64) -> f64 {
        let ray = |angle: f64| {
            linspace(0.0, reach, 65).map(move |r| (self.summand(phi, r * angle.cos(), r * angle.sin()) - centre).abs())
        };
        largest(linspace(0.0, std::f64::consts::TAU, 97).flat_map(ray))
    }

    pub fn summand_class(&self, phi: &Activation) -> TailClass {
        self.summand_growth(phi).tail_class()
    }
}
