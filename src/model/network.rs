//! A network of hidden layers of one width N, in which every W, b and v is standard normal:
//!
//! ```text
//! h¹ = σ W¹x + σ_b b¹      hˡ⁺¹ = (σ/√N) Wˡ⁺¹ φ(hˡ) + σ_b bˡ⁺¹      f = v·φ(hᴸ)/√N
//! ```

use serde::{Deserialize, Serialize};

use super::activation::Activation;
use super::growth::TailClass;
use crate::error::Result;

/// How pre-activations are drawn. With Gaussian weights both have the same law.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Sampler {
    /// Draw the pre-activations directly.
    Projected,
    /// Draw every weight.
    Weights,
}

/// Which of a network's two kernels is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum KernelKind {
    /// The mean product of the last hidden layer's features, which is the output's covariance.
    #[default]
    Nngp,
    /// The neural tangent kernel: the product of the output's gradients in all weights and biases.
    Ntk,
}

/// How a trained network's output is scaled with its width N. The output is divided by γ, and the steps are multiplied by γ².
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scaling {
    /// γ is the richness. Training is lazy: features move as 1/√N.
    Ntk,
    /// γ is the richness times √N. Features move as much at any width.
    #[default]
    Mup,
}

/// All that sets a network's law, but for its inputs, width and depth.
#[derive(Clone)]
pub struct Architecture {
    pub phi: Activation,
    /// φ′, if the tangent kernel is wanted.
    pub slope: Option<Activation>,
    pub sigma: f64,
    pub bias: f64,
}

impl Architecture {
    pub fn new(phi: &Activation, kind: KernelKind, sigma: f64, bias: f64) -> Result<Self> {
        let slope = (kind == KernelKind::Ntk).then(|| phi.slope()).transpose()?;
        Ok(Self { phi: phi.clone(), slope, sigma, bias })
    }

    /// The next layer's covariance, from this layer's kernel.
    pub fn next_covariance(&self, kernel: f64) -> f64 {
        self.sigma * self.sigma * kernel + self.bias * self.bias
    }

    /// The tail of an entry of the kernel at a finite width. If φ grows as |x|ᵖ, the entry grows as the weights
    /// to the power 2(p + p² + … + pᴸ). A gradient has a factor for each layer's weights, however slowly φ grows.
    pub fn tail_class(&self, depth: usize) -> TailClass {
        let degree_of = |phi: &Activation| match phi.growth().tail_class() {
            TailClass::Bounded => Ok(0.0),
            TailClass::Weibull(order) => Ok(2.0 / order),
            other => Err(other),
        };
        let degree = match (degree_of(&self.phi), self.slope.as_ref().map(degree_of)) {
            (Err(class), _) | (_, Some(Err(class))) => return class,
            (Ok(0.0), None) => return TailClass::Bounded,
            (Ok(degree), None) => degree,
            (Ok(degree), Some(Ok(of_slope))) if of_slope <= (degree - 1.0).max(0.0) + 1e-9 => degree.max(1.0),
            _ => return TailClass::Unknown,
        };
        TailClass::Weibull((1..=depth).map(|layer| degree.powi(layer as i32)).sum::<f64>().recip())
    }
}
