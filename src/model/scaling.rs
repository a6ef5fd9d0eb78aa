//! Keeps features inside f32's range, or refuses them.

use serde::{Deserialize, Serialize};

use super::activation::Activation;
use super::tiled::Evaluator;
use crate::error::{Result, require};
use crate::math::lanes::{TILE, Tile};
use crate::math::{geomspace, linspace, nearest_power_of_two};
use crate::message::message;
use crate::setting::{NORMALIZE, SIGMA};

/// For a standardised pre-activation z, φ(std·z) = `unit` · `scale` · φ(`gain`·z).
/// Devices compute the part after `unit`, whose root mean square is near 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    pub gain: f32,
    pub scale: f32,
    pub unit: f64,
}

impl Scaling {
    /// `rms(s)` is the root mean square of φ(s·z).
    pub fn new(phi: &Activation, std: f64, rms: impl Fn(f64) -> f64) -> Self {
        let (gain, outside) = match phi.homogeneous() {
            Some(form) if std > 0.0 => (1.0, libm::pow(std, form.degree)),
            _ => (std, 1.0),
        };
        let size = Some(rms(gain)).filter(|&size| size > 0.0).map_or(1.0, nearest_power_of_two);
        Self { gain: gain as f32, scale: size.recip() as f32, unit: outside * size }
    }

    /// Refuses φ unless its f32 form agrees with f64, with room for products and their sums,
    /// for |z| up to `reach`.
    pub fn check(&self, phi: &Activation, std: f64, reach: f64) -> Result<()> {
        const LARGEST_FEATURE: f64 = (1u64 << 56) as f64;
        let remedy = message!("use {NORMALIZE} or a smaller {SIGMA}, or rewrite the activation");
        require!(
            self.unit.powi(4).is_normal() && self.scale.is_normal(),
            "activation '{phi}' overflows f32, or vanishes in it, on pre-activations of size {std:.3e}; {remedy}"
        );
        let (mut evaluator, mut z, mut out) = (Evaluator::default(), Tile::<f32>::default(), Tile::<f32>::default());
        for sign in [1.0, -1.0] {
            let points = linspace(0.0, reach, TILE * 3 / 4).chain(geomspace(1e-4, 0.5, TILE / 4));
            z.iter_mut().zip(points).for_each(|(z, point)| *z = (sign * point) as f32);
            // Shaders have no reliable infinity, even in a step. The last node is the whole of φ.
            let mut finite = [true; TILE];
            for node in phi.expr().nodes() {
                evaluator.apply(node, self.gain, &z[..], &mut out[..]);
                finite.iter_mut().zip(out.iter()).for_each(|(finite, value)| *finite &= value.is_finite());
            }
            for ((&z, &value), finite) in z.iter().zip(out.iter()).zip(finite) {
                let x = std * f64::from(z);
                let (exact, computed) = (phi.eval(x) / self.unit, f64::from(value * self.scale));
                require!(
                    finite && exact.abs() <= LARGEST_FEATURE && (computed - exact).abs() <= 1e-3 * (exact.abs() + 1.0),
                    "activation '{phi}' overflows f32 or loses its accuracy at x = {x:.4e}, which this run can reach; {remedy}"
                );
            }
        }
        Ok(())
    }
}
