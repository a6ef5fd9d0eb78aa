//! The networks that are tried.

use std::f64::consts::SQRT_2;

use serde::{Deserialize, Serialize};

use super::options::Predict;
use crate::data::Table;
use crate::error::{Result, require};
use crate::experiment::layer::{FirstLayer, Layer};
use crate::experiment::network_spec::NetworkSpec;
use crate::experiment::require_activations;
use crate::math::sorted;
use crate::model::{Activation, Sampler};
use crate::results::PredictResult;
use crate::setting::{ACTIVATION, BIAS, DEPTH, SIGMA};
use crate::theory::phase::require_critical_sigma;

const USUAL_DEPTH: usize = 3;
const MAX_CANDIDATES: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// With one depth.
    #[serde(rename = "hidden")]
    pub spec: NetworkSpec,
    pub phi: Activation,
    pub sigma: f64,
    pub bias: f64,
}

impl Predict {
    /// Every pairing of the lists.
    pub(super) fn candidates(&self) -> Result<Vec<Candidate>> {
        require_activations(&self.activations)?;
        let has_depth = self.network.as_ref().is_none_or(|text| text.contains('L'));
        let depths = if self.depths.is_empty() && has_depth { &[USUAL_DEPTH] } else { &self.depths[..] };
        let layer = Layer { critical: self.critical, ..Layer::default() };
        let (spec, activations) =
            NetworkSpec::new(self.network.as_ref(), depths, self.kernel, &self.activations, &layer)?;
        let biases = if self.biases.is_empty() { vec![1.0] } else { sorted(self.biases.iter().copied()) };
        let count = activations.len()
            * spec.depths.len()
            * biases.len()
            * (self.sigmas.len() + usize::from(self.critical)).max(1);
        require!(
            count <= MAX_CANDIDATES,
            "{ACTIVATION}, {DEPTH}, {SIGMA} and {BIAS} may make {MAX_CANDIDATES} networks, not {count}"
        );
        let mut candidates = Vec::new();
        for (phi, depth) in spec.channels(&activations) {
            for &bias in &biases {
                let critical = self.critical.then(|| require_critical_sigma(phi, bias)).transpose()?;
                let usual = (self.sigmas.is_empty() && !self.critical).then_some(SQRT_2);
                for sigma in sorted(self.sigmas.iter().copied().chain(critical).chain(usual)) {
                    candidates.push(Candidate {
                        spec: NetworkSpec { depths: vec![depth], ..spec.clone() },
                        phi: phi.clone(),
                        sigma,
                        bias,
                    });
                }
            }
        }
        Ok(candidates)
    }
}

impl Candidate {
    /// The kernel x·y + `offset`², whose predictions are plain ridge's.
    pub fn linear(offset: f64) -> Self {
        Self { spec: NetworkSpec::default(), phi: Activation::built_in("x"), sigma: 1.0, bias: offset }
    }

    pub fn layer(&self, points: &Table) -> FirstLayer {
        FirstLayer {
            rho: None,
            dim: points.columns(),
            rows: points.rows(),
            pair: [0, 0],
            normalize: false,
            sigma: self.sigma,
            bias: self.bias,
            sampler: Sampler::Projected,
            weights: Default::default(),
            precision: Default::default(),
        }
    }

    /// A result that only names it.
    pub fn blank(&self) -> PredictResult {
        PredictResult {
            network: Some(self.spec.text(&self.phi, self.spec.deepest())),
            activation: Some(self.phi.name().into()),
            depth: Some(self.spec.deepest()),
            sigma: Some(self.sigma),
            bias: Some(self.bias),
            ..PredictResult::default()
        }
    }
}
