//! An activation's Hermite expansion as a function of its scale s.
//!
//! It is smooth in ln s, so each panel of ln s is integrated at a few Chebyshev nodes, once, and
//! every feature of every trial is interpolated from those.

use std::collections::BTreeMap;
use std::f64::consts::PI;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::hermite::Series;
use crate::model::Activation;

pub const MAX_ORDERS: usize = 96;
pub const PANEL_WIDTH: f64 = 0.25;
pub const NODES: usize = 16;
/// A panel is used only if its last Chebyshev coefficients are below this share of φ's size.
const TOLERANCE: f64 = 1e-7;

/// The coefficients of T₀ to T₁₅ across a panel.
type Chebyshev = [f64; NODES];

pub struct Panel {
    pub energy: Chebyshev,
    /// The energy less that of order 0.
    pub variance: Chebyshev,
    pub orders: Vec<Chebyshev>,
}

/// `None` once it is known that the panel cannot be interpolated.
type Shared = Arc<OnceLock<Option<Arc<Panel>>>>;

pub struct ScaledSeries {
    activation: Activation,
    panels: Mutex<BTreeMap<i32, Shared>>,
}

pub fn panel_of(std: f64) -> i32 {
    (std.ln() / PANEL_WIDTH).floor() as i32
}

impl Panel {
    fn new(activation: &Activation, number: i32) -> Option<Self> {
        let angles: [f64; NODES] = std::array::from_fn(|node| PI * (node as f64 + 0.5) / NODES as f64);
        let std_at = |angle: f64| (PANEL_WIDTH * (f64::from(number) + 0.5 + 0.5 * angle.cos())).exp();
        let series = angles.map(|angle| Series::new(activation, std_at(angle), MAX_ORDERS));
        let weights: [[f64; NODES]; NODES] = std::array::from_fn(|degree| {
            angles.map(|angle| (degree as f64 * angle).cos() * if degree == 0 { 1.0 } else { 2.0 } / NODES as f64)
        });
        let fit =
            |value: &dyn Fn(&Series) -> f64| weights.map(|weights| inner(&weights, &series.each_ref().map(value)));
        let energy = fit(&|series| series.energy);
        let variance = fit(&|series| series.residual(1));
        let orders: Vec<Chebyshev> = (0..MAX_ORDERS).map(|order| fit(&|series| series.coefficient(order))).collect();
        let settled = |fit: &Chebyshev, size: f64| fit[NODES - 2..].iter().all(|last| last.abs() <= TOLERANCE * size);
        let sound = series.iter().all(Series::is_sound) && energy[0].is_finite() && settled(&energy, energy[0]);
        (sound && orders.iter().all(|fit| settled(fit, energy[0].sqrt()))).then_some(Self { energy, variance, orders })
    }
}

fn inner(a: &Chebyshev, b: &Chebyshev) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// T₀ to T₁₅ at a scale's place in its panel.
fn basis(std: f64) -> Chebyshev {
    let x = 2.0 * (std.ln() / PANEL_WIDTH - f64::from(panel_of(std))) - 1.0;
    let mut values = [1.0; NODES];
    values[1] = x;
    (2..NODES).for_each(|degree| values[degree] = 2.0 * x * values[degree - 1] - values[degree - 2]);
    values
}

impl ScaledSeries {
    pub fn new(activation: &Activation) -> Self {
        Self { activation: activation.clone(), panels: Mutex::default() }
    }

    pub fn panel(&self, number: i32) -> Option<Arc<Panel>> {
        let shared = self.panels.lock().unwrap_or_else(PoisonError::into_inner).entry(number).or_default().clone();
        shared.get_or_init(|| Panel::new(&self.activation, number).map(Arc::new)).clone()
    }

    /// The first `orders` coefficients at each scale, by order, and the energy at each.
    pub fn at(&self, stds: &[f64], orders: usize) -> (Vec<Vec<f64>>, Vec<f64>) {
        let (mut coefficients, mut energies) = (vec![vec![0.0; stds.len()]; orders], Vec::new());
        let mut panels = BTreeMap::new();
        for (at, &std) in stds.iter().enumerate() {
            if let Some(panel) = panels.entry(panel_of(std)).or_insert_with_key(|&number| self.panel(number)) {
                let basis = basis(std);
                coefficients.iter_mut().zip(&panel.orders).for_each(|(all, fit)| all[at] = inner(fit, &basis));
                energies.push(inner(&panel.energy, &basis));
            } else {
                let series = Series::new(&self.activation, std, orders);
                coefficients.iter_mut().enumerate().for_each(|(order, all)| all[at] = series.coefficient(order));
                energies.push(series.energy);
            }
        }
        (coefficients, energies)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::geomspace;
    use crate::testing::assert_close;

    #[test]
    fn interpolation_matches_quadrature_at_each_scale() {
        let stds: Vec<f64> = geomspace(0.03, 5.0, 23).collect();
        for phi in ["relu", "tanh", "softplus", "sin(9*x)", "exp(x)"].map(Activation::built_in) {
            let (coefficients, energies) = ScaledSeries::new(&phi).at(&stds, MAX_ORDERS);
            for (at, &std) in stds.iter().enumerate() {
                let direct = Series::new(&phi, std, MAX_ORDERS);
                assert_close(energies[at] / direct.energy, 1.0, 1e-6, (&phi, std));
                for (order, all) in coefficients.iter().enumerate() {
                    assert_close(all[at], direct.coefficient(order), 1e-7 * direct.energy.sqrt(), (&phi, std, order));
                }
            }
        }
    }
}
